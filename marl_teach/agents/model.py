"""Where a search gets its `GameState`: from the game that it was given, or from an observation.

`GameModel` takes the game's own `game_state()` if it has one. For any other, `simulator.py` makes
states by stepping a copy. A search that was given no game reads a board, with `reading.py`.
"""

import random
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from pettingzoo import AECEnv, ParallelEnv

from marl_teach.agents.choosing import NO_MOVE
from marl_teach.agents.reading import position_to_play, refuse_a_lookalike
from marl_teach.agents.simulator import Simulator, plain
from marl_teach.arena.sandbox import isolated
from marl_teach.arena.traits import traits
from marl_teach.envs.base.game_state import GameState
from marl_teach.envs.base.turn import current_turn
from marl_teach.envs.offers import offers_its_state, own_state, without_checks


class GameModel:
    """The game that the agent called `name` searches. With None, tic-tac-toe or Connect Four.

    A `duel` is a game of two rivals and no chance. If that is asked for, others are refused.
    So is a game with secrets, which a search would see, unless it may `peek`.
    """

    def __init__(self, name: str, game: Any, duel: bool = False, peek: bool = False) -> None:
        self.name, self.duel, self.peek = name, duel, peek
        self.game: Any = None
        self.simulator: Simulator | None = None  # for a game that has no state of its own to offer
        self.memory: dict[Hashable, Any] = {}  # for a search to fill; a new game gets a new one
        if game is not None:
            self._learn(game)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of an agent gets a sandbox of its own, for its own copy of the game."""
        return GameModel, (self.name, self.game, self.duel, self.peek)

    @contextmanager
    def searching(self, observation: Any, agent: Any, seed: int = 0) -> Iterator[GameState]:
        """The state that an agent must move in. Search it before the `with` block ends."""
        if self.game is None:
            position = position_to_play(observation)
            refuse_a_lookalike(self.name)
            yield position
            return
        is_driven = self._follow_the_driver()
        self._require_turn(agent)
        if self.simulator is None:
            if not is_driven:
                self._require_same(observation, self.game.last()[0])
            with isolated(seed):
                yield own_state(self.game)
            return
        with self.simulator.running(seed):
            state = self.simulator.present()
            if not is_driven:
                self._require_same(observation, state.observation())
            yield state

    @contextmanager
    def new_games(self, seed: int = 0) -> Iterator[Callable[[], GameState]]:
        """A function that gives the start of a game, for self-play. The real one is not reset."""
        simulator = self.simulator or Simulator(without_checks(self.game))

        def start() -> GameState:
            state = simulator.new_game(random.getrandbits(31))
            return state if self.simulator else own_state(simulator.copy_at(state))

        with simulator.running(seed):
            yield start

    def action(self, agent: Any, move: Any) -> Any:
        """One of a state's moves, as `env.step` takes it."""
        return move if self.simulator is None else self.simulator.action(agent, move)

    def steps(self) -> int:
        """How many steps have been taken on copies of the environment."""
        return 0 if self.simulator is None else self.simulator.steps

    def refuse_dice(self) -> ValueError:
        """The error for chance in a duel."""
        return self._refusal(self.game, "has dice")

    def _refusal(self, game: Any, reason: str) -> ValueError:
        return ValueError(
            f"{self.name} is for two rivals and no chance, but {_name(game)} {reason}. "
            "agents.MCTS(game=env) can play it."
        )

    def _learn(self, game: Any) -> None:
        if not isinstance(game, AECEnv):
            advice = "Pass the very environment that you play: env = MyGame(), then game=env."
            if hasattr(game, "step") and not isinstance(game, type):
                kind = "all move at once" if isinstance(game, ParallelEnv) else "take no turns"
                advice = f"Its agents {kind}; learn.q_learning and learn.ppo can learn it."
            raise TypeError(f"game is a turn-based AECEnv, not {game!r:.80}. {advice}")
        simulator = None if offers_its_state(game) else Simulator(without_checks(game))
        has_dice = simulator is not None and simulator.rolls_dice()
        if not self.peek:
            self._refuse_secrets(game)
        if self.duel and len(game.possible_agents) != 2:
            raise self._refusal(game, f"is for {len(game.possible_agents)}")
        if self.duel and has_dice:
            raise self._refusal(game, "has dice")
        if self.duel and traits(game).kind == "cooperative":
            raise self._refusal(game, "is played as a team")
        # Only now, so that a refusal is repeated.
        self.game, self.simulator, self.memory = game, simulator, {}

    def _refuse_secrets(self, game: Any) -> None:
        is_hidden = traits(game).hidden_information
        if is_hidden:
            raise ValueError(
                f"{_name(game)} has hidden information: hidden cards, a secret move, or moves that "
                f"are meant to be made at once. {self.name} searches the whole game, so it would "
                "cheat. For fair play, train a policy that sees only its observation, as learn.ppo "
                "does. To let it cheat, give peek=True, which MCTS and every other search takes."
            )
        if is_hidden is None:
            raise ValueError(
                f"{self.name} searches the whole game, so it would see any hidden card or secret "
                f"move, and a trial could not tell whether {_name(game)} has one. If it has none, "
                'add this line to its class: metadata = {"hidden_information": False}. To search '
                "it either way, give peek=True."
            )

    def _follow_the_driver(self) -> bool:
        """Whether the kit is driving this game. It may have wrapped it, or made another like it."""
        turn = current_turn.get()
        if turn is None or not isinstance(turn.env, AECEnv):
            return False
        if type(turn.env.unwrapped) is not type(self.game.unwrapped):
            return False
        if without_checks(turn.env) is not without_checks(self.game):
            self._learn(turn.env)
        return True

    def _require_turn(self, agent: Any) -> None:
        agents = getattr(self.game, "agents", None)
        if not agents or self.game.agent_selection != agent:
            raise self._not_this_game(f"it is not {agent}'s turn there")
        if any(self.game.last(observe=False)[2:4]):
            raise ValueError(NO_MOVE)

    def _require_same(self, observation: Any, expected: Any) -> None:
        if observation is not None and plain(observation) != plain(expected):
            raise self._not_this_game("the observation is not of that game as it stands")

    def _not_this_game(self, reason: str) -> ValueError:
        return ValueError(
            f"{self.name} searches the {_name(self.game)} that it was given as game=, but "
            f"{reason}. Give it the very environment that is being played, wrappers and all."
        )


def _name(env: Any) -> str:
    return type(env.unwrapped).__name__
