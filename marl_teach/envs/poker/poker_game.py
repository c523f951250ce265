"""The AEC environment around a kind of poker."""

from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from marl_teach.drawing import Scene
from marl_teach.envs.base.aec import AECGame
from marl_teach.envs.base.mistakes import NotResetError, illegal_action, whole_number
from marl_teach.envs.poker.art import draw_table, tell
from marl_teach.envs.poker.observations import Hand
from marl_teach.envs.poker.rules import WORDS, Rules
from marl_teach.runtime.arguments import generator

AGENTS = ("player_0", "player_1")


class PokerGame(AECGame):
    """Deals the cards and keeps the betting. `rules` decides everything else."""

    rules: ClassVar[Rules]
    _either_name: ClassVar[list[str]]  # what each action may be called

    def __init__(self, render_mode: str | None = None) -> None:
        self._choose_render_mode(render_mode)
        self.possible_agents = list(AGENTS)
        actions = len(self._either_name)
        self.action_spaces = {agent: spaces.Discrete(actions) for agent in AGENTS}
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=spaces.Box(0, 1, (self.rules.observation_size,), np.float32),
                action_mask=spaces.Box(0, 1, (actions,), np.int8),
            )
            for agent in AGENTS
        }
        self._rng = np.random.default_rng()
        self._cards: list[str] = []  # the deck: each seat's card, the public card, then the rest
        self._stacked: list[str] = []
        self._betting = ""

    @property
    def action_names(self) -> list[str]:
        """What each action is called now: one that checks here may fold or call elsewhere."""
        words = {a: WORDS[letter] for a, letter in self.rules.moves(self._betting).items()}
        return [words.get(action, name) for action, name in enumerate(self._either_name)]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Deal a new hand. `options={"deal": [...]}` names the cards on top of the deck."""
        deal, deck = (options or {}).get("deal", []), self.rules.deck
        is_list = isinstance(deal, list | tuple)
        if not (is_list and all(card in deck for card in deal) and len(set(deal)) == len(deal)):
            raise ValueError(f"A deal is a list of different cards from {deck}, not {deal!r:.80}.")
        self._stacked = list(deal)
        super().reset(seed, options)

    def _start(self, seed: int | None) -> None:
        if seed is not None:
            self._rng = generator(seed)
        rest = [card for card in self.rules.deck if card not in self._stacked]
        self._rng.shuffle(rest)
        self._cards, self._betting = self._stacked + rest, ""

    def _hand(self, agent: str) -> Hand:
        if not self._cards:
            raise NotResetError
        seat = AGENTS.index(self._known(agent))
        board = self._cards[2] if "/" in self._betting else None
        return Hand(seat, self._cards[seat], board, self._betting, self.rules)

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        """What this agent knows, and its action mask. `envs.read_hand` puts it into words."""
        return self._hand(agent).observation()

    def _play(self, agent: str, action: Any) -> dict[str, float] | None:
        rules, hand = self.rules, self._hand(agent)
        letter = rules.moves(self._betting).get(whole_number(action))
        if letter is None:
            choices = ", ".join(f"{move} to {word}" for word, move in hand.moves.items())
            legal = list(hand.moves.values())
            raise illegal_action(agent, action, f"the moves here are {choices}", legal)
        self._betting = rules.after(self._betting, letter)
        self.agent_selection = AGENTS[rules.seat(self._betting)]
        if not rules.is_over(self._betting):
            return None
        self.terminations = dict.fromkeys(self.agents, True)
        won = rules.winnings(self._betting, self._cards[0], self._cards[1], hand.board)
        return {AGENTS[0]: won, AGENTS[1]: -won}

    def scene(self, agent: str | None = None) -> Scene:
        """The table from `agent`'s seat, with the other card face down until a showdown.

        With no agent it is a spectator's view, with both cards face up.
        """
        hand = self._hand(AGENTS[0] if agent is None else agent)
        showdown = self.rules.is_over(hand.betting) and not hand.betting.endswith("f")
        other_card = self._cards[1 - hand.seat] if showdown or agent is None else None
        return draw_table(hand, other_card, AGENTS, spectator=agent is None)

    def text(self) -> str:
        hands = [self._hand(agent) for agent in AGENTS]
        stakes = self.rules.stakes(self._betting)
        lines = [f"{AGENTS[h.seat]} holds {h.card} and has put in {stakes[h.seat]}" for h in hands]
        lines += [f"public card: {hands[0].board}"] if hands[0].board else []
        return "\n".join([*lines, f"betting: {tell(self._betting) or 'none yet'}"])
