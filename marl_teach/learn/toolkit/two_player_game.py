"""A game for two rivals as self-play takes it: its states, its size and its symmetries."""

import copy
import math
import random
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from itertools import accumulate, pairwise
from statistics import fmean
from typing import Any, Self, TextIO

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from marl_teach.agents.model import GameModel
from marl_teach.arena.sandbox import private_copy
from marl_teach.arena.traits import HOW_TO_DECLARE, traits
from marl_teach.envs.base.game_state import GameState
from marl_teach.envs.base.makers import as_maker, is_instance
from marl_teach.runtime.notebook import quiet, quietly
from marl_teach.runtime.seeds import global_generators_restored

LONGEST_GAME = 400  # moves; there it is stopped, since some games need never end
SURVEY = 600  # moves of random play, before training
MEMORY_BYTES = 100_000_000

Trajectory = list[tuple[GameState, Any]]  # each state of a game with its move; the last has None
Memory = dict[tuple[bytes, Any], Any]  # what followed a move in a state


def zero_sum_reward(state: GameState) -> float:
    """Half of the first seat's last reward less the second's: 1 for a plain win."""
    first, second = state.rewards()
    return (first - second) / 2


def returns_to_go(trajectory: Trajectory) -> list[float]:
    """For each move of a game, the sum of `zero_sum_reward` from there to the end."""
    return list(accumulate(zero_sum_reward(state) for state, _ in trajectory[:0:-1]))[::-1]


@contextmanager
def open_for_self_play(env: Any, seed: int, peek: bool = False) -> Iterator["TwoPlayerGame"]:
    """The game, to play inside the block. One that does not suit is refused; none is disturbed."""
    env = env if is_instance(env) else as_maker(env, prefer="aec")()
    _require_rivals(env)
    env = private_copy(env)  # which may be reset, while the real one is free for other uses
    model = GameModel("AlphaZero", env, peek=peek)
    stdout = sys.stdout
    was_quiet = quiet.get()  # a search silences everything, but the trainer has a curve to show
    with model.new_games(seed) as start, quietly(was_quiet):
        yield TwoPlayerGame(env, start, model.simulator is not None, random.Random(seed), stdout)


class TwoPlayerGame:
    """Starts games, and finds from a few random ones their length, branching and symmetries."""

    def __init__(
        self,
        env: Any,
        start: Callable[[], GameState],
        is_copied: bool,
        rng: random.Random,
        stdout: TextIO,
    ) -> None:
        self.env, self.is_copied, self.rng = env, is_copied, rng
        self._start, self._stdout = start, stdout
        self._memory: Memory = {}
        self.random_games: list[Trajectory] = []
        while sum(map(len, self.random_games)) < SURVEY:
            self.random_games.append(self.random_trajectory(LONGEST_GAME))
        self.states = [state for trajectory in self.random_games for state, _ in trajectory[:-1]]
        self._require_a_contest()
        self.length = len(self.states) / len(self.random_games)  # moves in a game
        self.branching = fmean(len(state.moves()) for state in self.states)  # legal moves
        returns = [each for trajectory in self.random_games for each in returns_to_go(trajectory)]
        self.largest_return = max(map(abs, returns))

        offered = _offered_symmetries(env)
        likely = [each for each in _likely_symmetries(env) if each not in offered]
        self.symmetries = offered + likely
        for trajectory in self.random_games:
            self.symmetric(trajectory)
        wrong = [each for each in offered if each not in self.symmetries]
        if wrong:
            raise ValueError(
                f"{list(wrong[0].values())!s:.100} is among the game's symmetries, but a game "
                "played with its moves so exchanged had other legal moves, turns or rewards, or "
                "had dice. Mend that entry, or leave it out."
            )

    def from_outside(self, callback: Any) -> Any:
        """A user's callback, made able to print, as the game is not, and kept from its dice."""

        def call(result: Any) -> Any:
            with redirect_stdout(self._stdout), global_generators_restored():
                return callback(result)

        return call if callable(callback) else callback

    def start(self) -> GameState:
        """The first state of a new game."""
        return _RememberedState(self._start(), self._memory) if self.is_copied else self._start()

    def random_trajectory(self, moves: int) -> Trajectory:
        """So many random moves from the start, or fewer if the game ends."""
        state = self.start()
        trajectory: Trajectory = []
        while len(trajectory) < moves and not state.is_over():
            trajectory.append((state, self.rng.choice(state.moves())))
            state = state.play(trajectory[-1][1])
        return [*trajectory, (state, None)]

    def against_random(self, evaluate: Callable[[list[GameState]], Any]) -> float:
        """The mean return of a network's likeliest moves, with half of the games in each seat.

        This is the measure of `scoring.against_random`, played on states, which is far quicker.
        """
        games = 2 * math.ceil(min(50, (250 if self.is_copied else 1000) / self.length))
        playing = [(self.start(), number % 2) for number in range(games)]  # a state, and our seat
        total = 0.0
        for _ in range(LONGEST_GAME):
            evaluations = evaluate([state for state, _ in playing])
            unfinished = []
            for (state, seat), (moves, priors, _) in zip(playing, evaluations, strict=True):
                best = moves[priors.index(max(priors))]
                state = state.play(best if state.player() == seat else self.rng.choice(moves))
                total += state.rewards()[seat]
                if not state.is_over():
                    unfinished.append((state, seat))
            playing = unfinished
            if not playing:
                break
        return total / games

    def symmetric(self, trajectory: Trajectory) -> list[tuple[list[GameState], dict[Any, Any]]]:
        """A game's states under each symmetry, with that symmetry. A false one is dropped."""
        found = [(_image(trajectory, mirror), mirror) for mirror in self.symmetries]
        self.symmetries = [mirror for states, mirror in found if states]
        return [(states, mirror) for states, mirror in found if states]

    def _require_a_contest(self) -> None:
        if not self.states:
            raise ValueError("The game is over as soon as it is reset. mt.diagnose(env) says why.")
        try:
            self.states[0].observation()
        except NotImplementedError:
            raise TypeError(
                f"A network has to see the board, but {type(self.states[0]).__name__} has no "
                "observation(). Write one that returns what the environment shows the mover."
            ) from None
        reached = [state for trajectory in self.random_games for state, _ in trajectory[1:]]
        rewarded = [state for state in reached if any(state.rewards())]
        pays_alike = rewarded and not any(map(zero_sum_reward, rewarded))
        if pays_alike and traits(self.env).kind != "competitive":
            cure = f"learn.ppo trains a team. Are they rivals? {HOW_TO_DECLARE.rstrip('.')}"
            raise _refusal(self.env, "paid its players alike in every random game", cure)


def _require_rivals(env: Any) -> None:
    if not isinstance(env, AECEnv):
        raise _refusal(env, "is not a turn-based AECEnv")
    players = len(getattr(env, "possible_agents", ()))
    if players != 2:
        raise _refusal(env, f"has {players} possible_agents")
    if traits(env).kind == "cooperative":
        cure = "learn.ppo trains a team"
        raise _refusal(env, "is played by a team, who win and lose alike", cure)


def _refusal(env: Any, reason: str, cure: str = "learn.ppo can learn it") -> ValueError:
    name = type(getattr(env, "unwrapped", env)).__name__
    return ValueError(f"AlphaZero is for two rivals who take turns, but {name} {reason}. {cure}.")


def _offered_symmetries(env: Any) -> list[dict[Any, Any]]:
    """A game's `symmetries`: lists that say what each `Discrete` action becomes."""
    offered, actions = getattr(env.unwrapped, "symmetries", ()), _actions(env)
    images = [np.ravel(each).tolist() for each in (offered() if callable(offered) else offered)]
    for image in images:
        if sorted(image) != actions:
            raise ValueError(
                "Each of a game's symmetries says what every Discrete action becomes, as [2, 1, 0] "
                f"does for three, so it lists each action once. {image!s:.100} does not."
            )
    return [dict(zip(actions, image, strict=True)) for image in images if image != actions]


def _likely_symmetries(env: Any) -> list[dict[Any, Any]]:
    """The actions in reverse, and each way to turn and flip the first of them as a square."""
    actions = _actions(env)
    side = math.isqrt(len(actions))
    square, others = np.reshape(actions[: side**2], (side, side)), actions[side**2 :]
    turned = [np.rot90(each, turns) for each in (square, square.T) for turns in range(4)]
    images = {(*each.ravel().tolist(), *others) for each in turned} | {tuple(actions[::-1])}
    return [dict(zip(actions, each, strict=True)) for each in sorted(images - {tuple(actions)})]


def _actions(env: Any) -> list[int]:
    first, second = map(env.action_space, env.possible_agents)
    if first != second or not isinstance(first, spaces.Discrete):
        return []
    return list(range(first.start, first.start + first.n))


def _image(trajectory: Trajectory, mirror: dict[Any, Any]) -> list[GameState]:
    """The states when each move is mirrored; none, if that turns out to be another game."""
    images = [trajectory[0][0]]
    for (state, move), (after, _) in pairwise(trajectory):
        image = images[-1]
        if image.is_over() or image.player() != state.player():
            return []
        if set(image.moves()) != {mirror[each] for each in state.moves()}:
            return []
        images.append(image.play(mirror[move]))
        if after.by_chance or images[-1].by_chance:
            return []
        if zero_sum_reward(images[-1]) != zero_sum_reward(after):
            return []
    return images if images[-1].is_over() == trajectory[-1][0].is_over() else []


class _RememberedState(GameState):
    """A copied game is slow to step, and self-play makes the same moves again and again."""

    __slots__ = ("_memory", "_moves", "_observation", "_state", "by_chance")

    def __init__(self, state: Any, memory: Memory) -> None:
        self._state, self._memory, self.by_chance = state, memory, state.by_chance
        if not state.is_over():  # ask at once, while the copy stands in this state
            self._moves, self._observation = state.moves(), copy.deepcopy(state.observation())

    def player(self) -> int:
        return self._state.player()

    def moves(self) -> list[Any]:
        return self._moves[:]

    def play(self, move: Any) -> Self:
        snapshot = self._state.snapshot
        after = self._memory.get((snapshot, move))
        if after is None:
            after = type(self)(self._state.play(move), self._memory)
            if len(self._memory) * (2 * len(snapshot) + 1000) > MEMORY_BYTES:
                self._memory.clear()
            if not after.by_chance:
                self._memory[snapshot, move] = after
        return after

    def is_over(self) -> bool:
        return self._state.is_over()

    def rewards(self) -> Sequence[float]:
        return self._state.rewards()

    def observation(self) -> Any:
        return self._observation

    def key(self) -> Hashable:
        return self._state.key()
