"""Where a search gets its `GameState`: from the game that it was given, or from an observation.

`GameModel` takes the game's own `game_state()` if it has one. For any other, `Simulator` makes
states by stepping the private copy that `arena/sandbox.py` keeps.
"""

import itertools
import math
import random
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import wrappers

from marl_teach.agents.choosing import NO_MOVE, position_to_play
from marl_teach.arena.driver import SEE_DOCTOR, notes_on, selected_agent
from marl_teach.arena.sandbox import Sandbox, isolated
from marl_teach.arena.traits import traits
from marl_teach.envs.base.game_state import LONGEST_ROLLOUT, GameState
from marl_teach.envs.base.masks import (
    action_from,
    allowed_options,
    choice_sizes,
    find_mask,
    flat_mask,
)
from marl_teach.envs.base.turn import current_turn
from marl_teach.envs.boards import PETTINGZOO_TWINS, BoardGame, position_of, read_position

_ONLY_CHECK = (  # these wrappers change nothing for a player who keeps to the rules
    wrappers.OrderEnforcingWrapper,
    wrappers.AssertOutOfBoundsWrapper,
    wrappers.TerminateIllegalWrapper,
    wrappers.CaptureStdoutWrapper,
)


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
            self._refuse_a_lookalike()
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
        simulator = self.simulator or Simulator(_unchecked(self.game))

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
        simulator = None if offers_its_state(game) else Simulator(_unchecked(game))
        has_dice = simulator is not None and simulator.rolls_dice()
        if not _is_a_known_board(game):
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
        if _unchecked(turn.env) is not _unchecked(self.game):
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

    def _refuse_a_lookalike(self) -> None:
        turn = current_turn.get()
        if turn is None or not isinstance(turn.env, AECEnv) or _is_a_known_board(turn.env):
            return
        notes = notes_on(turn.env)
        if "keeps the rules" not in notes:
            notes["keeps the rules"] = True  # unless it can be copied, and shown not to
            with suppress(Exception):
                notes["keeps the rules"] = _plays_as_it_looks(turn.env)
        if not notes["keeps the rules"]:
            raise ValueError(
                f"{_name(turn.env)} looks like tic-tac-toe or Connect Four, but its rules differ, "
                f"so {self.name} would be playing the wrong game. Give it this one: "
                f"agents.{self.name}(game=env)."
            )


def _name(env: Any) -> str:
    return type(env.unwrapped).__name__


def _unchecked(env: Any) -> Any:
    while type(env) in _ONLY_CHECK:
        env = env.env
    return env


def _is_a_known_board(env: Any) -> bool:
    """Whether it is the kit's or PettingZoo's own, with no wrapper or subclass to change a rule."""
    game = _unchecked(env)
    module = type(game).__module__
    is_ours = isinstance(game, BoardGame) and module.startswith("marl_teach.envs.boards")
    is_twin = module.startswith(PETTINGZOO_TWINS)
    return (is_ours or is_twin) and "step" not in vars(game)


def offers_its_state(env: Any) -> bool:
    """An inherited `game_state` does not count, since the subclass may have changed the rules."""
    return _is_a_known_board(env) or "game_state" in vars(type(_unchecked(env)))


def own_state(env: Any) -> GameState:
    """The present state of a game that offers it."""
    state = position_of(env) if _is_a_known_board(env) else _unchecked(env).game_state()
    if not isinstance(state, GameState):
        raise TypeError(f"game_state() must return an envs.GameState, not {state!r:.80}.")
    return state


def _plays_as_it_looks(env: Any, games: int = 20) -> bool:
    """Whether random games on a copy go as they would on the board that its observations show."""
    simulator, rng = Simulator(_unchecked(env)), random.Random(0)
    with simulator.running(0):
        for seed in range(games):
            state, lead = simulator.new_game(seed), 0.0
            try:
                position = read_position(state.observation())
            except ValueError:
                return True  # it looks like neither, so a policy is translating for the search
            first = state.player()
            while not state.is_over():
                if position.outcome() is not None or read_position(state.observation()) != position:
                    return False
                moves = [move for move in state.moves() if move in position.moves()]
                if not moves:
                    return False
                mover, move = state.player(), rng.choice(moves)
                state, position = state.play(move), position.play(move)
                lead += 2 * state.rewards()[first] - sum(state.rewards())
            outcome = position.outcome()
            if outcome is None or (outcome and np.sign(lead) != (1 if mover == first else -1)):
                return False
    return True


# Any AEC environment as a `GameState`: each move is tried on a private copy.

MOST_MOVES = 100_000  # in one turn


class Simulator:
    """Steps a copy of `env`. Use it, and any state that it makes, inside `running`."""

    def __init__(self, env: Any) -> None:
        if not hasattr(env, "possible_agents"):
            raise ValueError("A search needs the game's possible_agents, to know who is playing.")
        self.agents = list(env.possible_agents)
        self.steps = 0  # taken on the copy so far, which is the measure of a search's work
        self._spaces = {agent: _listable(env.action_space(agent)) for agent in self.agents}
        self.sandbox = Sandbox(env)
        self.has_unseen_dice = False  # which are not the sandbox's, such as those of `secrets`
        self._env = self.sandbox.env
        self._at: bytes | None = None  # the snapshot that the copy is known to match

    @contextmanager
    def running(self, seed: int) -> Iterator[None]:
        """While this lasts, the copy's dice follow from `seed`."""
        with isolated(seed):
            before = self._look_at_the_real_game()
            self.sandbox.seed(seed)
            try:
                yield
            finally:
                if self._look_at_the_real_game() != before:
                    raise RuntimeError(
                        "Moves on a copy of the game changed the game itself, so it keeps part of "
                        "its state in a global or on its class. Make that in reset(), on self."
                    )

    def present(self) -> "CopiedState":
        """The real game, as it stands."""
        self.sandbox.catch_up()
        return self.state([0.0] * len(self.agents))

    def new_game(self, seed: int) -> "CopiedState":
        """The start of a game. The real one is not reset."""
        self.sandbox.catch_up()
        self._env.reset(seed=seed)
        state = self.state([0.0] * len(self.agents))
        self._at = None  # restoring will replace the generator that reset() has made
        return state

    def copy_at(self, state: "CopiedState") -> Any:
        """The copy of the environment, put into a state. Only `step` may change it."""
        if self._at is not state.snapshot:
            self.sandbox.restore(state.snapshot)
            self._at = state.snapshot
        return self._env

    def state(self, rewards: list[float], by_chance: bool = False) -> "CopiedState":
        """The copy as it stands."""
        if not self._env.agents:  # all finished games have the same future
            self._at = None
            return CopiedState(self, b"", None, rewards, by_chance)
        self._at = self.sandbox.snapshot()
        seat = self.agents.index(self._env.agent_selection)
        return CopiedState(self, self._at, seat, rewards, by_chance)

    def moves(self) -> list[Any]:
        """The copy's legal moves: numbers for a `Discrete` space, and else tuples of options."""
        agent = self._env.agent_selection
        observation, *_, info = self._env.last()
        space = self._spaces[agent]
        mask = flat_mask(space, find_mask(observation, info, self._env, agent))
        allowed = allowed_options(space, mask)
        if not all(allowed):
            raise RuntimeError(
                f"The search reached a turn on which {agent} must act, but its mask allows "
                f"nothing. {SEE_DOCTOR}"
            )
        if not isinstance(space, spaces.Discrete):
            return list(itertools.product(*allowed))
        return [int(space.start) + option for option in allowed[0]] if space.start else allowed[0]

    def action(self, agent: Any, move: Any) -> Any:
        """A move, as `env.step` takes it."""
        return action_from(self._spaces[agent], iter(move)) if type(move) is tuple else move

    def step(self, move: Any, returns: list[float]) -> None:
        """Play a move, add what it pays to `returns`, and see off whoever has finished."""
        env, self._at = self._env, None
        self.steps += 1
        try:
            env.step(self.action(env.agent_selection, move))
        except Exception as error:
            error.add_note(
                f"A search was trying the action {move} on a copy of the game. It tries all that "
                "the action mask allows, and every action if there is no mask."
            )
            raise
        for agent, reward in env.rewards.items():
            if reward:
                returns[self.agents.index(agent)] += float(reward)
        for _ in self.agents:
            if not env.agents:
                break
            selected_agent(env)  # which explains what `last` would give as a bare KeyError
            if not any(env.last(observe=False)[2:4]):
                break
            env.step(None)

    def rolls_dice(self) -> bool:
        """Whether any move does, in a few random games. Ask before searching."""
        with self.running(0):
            start = self.new_game(0)
            games = [self._random_game(start, seed) for seed in range(4)]
            seen = [_seen(game) for game in games]
            self.has_unseen_dice = any(
                seen[seed] != _seen(self._random_game(start, seed)) for seed in range(4)
            )
        return self.has_unseen_dice or any(state.by_chance for game in games for state in game)

    def _random_game(self, start: "CopiedState", seed: int) -> list["CopiedState"]:
        """The first states of a game, whose moves and dice follow `seed`."""
        self.sandbox.seed(seed)
        self._at, game, rng = None, [start], random.Random(seed)
        while not game[-1].is_over() and len(game) < 50:
            game.append(game[-1].play(rng.choice(game[-1].moves())))
        return game

    def _look_at_the_real_game(self) -> str:
        self.sandbox.seed(0)
        self.sandbox.catch_up()
        self._at = None
        try:
            return repr(plain(self._env.last()[0]))
        except Exception:  # it has not been reset, or its game is over
            return ""


@dataclass(slots=True, eq=False, repr=False)
class CopiedState(GameState):
    """A snapshot of the copy, and what is known of it without restoring it."""

    simulator: Simulator
    snapshot: bytes
    seat: int | None  # None once the game is over
    paid: list[float]
    by_chance: bool

    def player(self) -> int:
        return self.seat or 0

    def moves(self) -> list[Any]:
        self.simulator.copy_at(self)
        return self.simulator.moves()

    def play(self, move: Any) -> "CopiedState":
        simulator, rewards = self.simulator, [0.0] * len(self.paid)
        simulator.copy_at(self)
        dice = simulator.sandbox.dice()
        simulator.step(move, rewards)
        by_chance = simulator.has_unseen_dice or dice != simulator.sandbox.dice()
        return simulator.state(rewards, by_chance)

    def is_over(self) -> bool:
        return self.seat is None

    def rewards(self) -> Sequence[float]:
        return self.paid

    def observation(self) -> Any:
        return self.simulator.copy_at(self).last()[0]

    def key(self) -> Hashable:
        return self.snapshot

    def rollout(self, rng: random.Random) -> Sequence[float]:
        """It is quicker than the usual one, since it takes no snapshots."""
        returns = [0.0] * len(self.paid)
        if self.is_over():
            return returns
        env = self.simulator.copy_at(self)
        for _ in range(LONGEST_ROLLOUT):
            if not env.agents:
                break
            self.simulator.step(rng.choice(self.simulator.moves()), returns)
        return returns


def _seen(game: list[CopiedState]) -> str:
    return repr([(s.seat, s.paid, s.is_over() or plain(s.observation())) for s in game])


def plain(observation: Any) -> Any:
    """An observation as lists, dicts and numbers, which `==` and `repr` see the whole of."""
    if isinstance(observation, dict):
        return {key: plain(part) for key, part in observation.items()}
    if isinstance(observation, list | tuple):
        return [plain(part) for part in observation]
    is_numpy = isinstance(observation, np.ndarray | np.generic)
    return observation.tolist() if is_numpy else observation


def _listable(space: Any) -> Any:
    def is_discrete(part: Any) -> bool:
        if isinstance(part, spaces.Dict | spaces.Tuple):
            return all(map(is_discrete, part.values() if isinstance(part, spaces.Dict) else part))
        return bool(choice_sizes(part))

    if not is_discrete(space) or math.prod(choice_sizes(space)) > MOST_MOVES:
        raise ValueError(
            f"A search lists every action, so it needs a discrete space of at most {MOST_MOVES:,}, "
            f"not {space}. learn.ppo can learn such a game instead."
        )
    return space
