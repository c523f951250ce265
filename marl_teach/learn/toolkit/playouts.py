"""Every way in which a small turn-based game can go, found by playing it.

Each playout begins at a reset, and follows a `Tape`: which action to take at each turn, and what
each die shows. The tape then moves on as an odometer does, until it has been every way.

For that, a copy of the game is given `Dice` in place of its random generators, and chance is exact.
If it has any chance that those cannot list, its deals are sampled from seeds instead.
"""

import math
import operator
import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from marl_teach.arena.actions import copy_of
from marl_teach.arena.driver import SEE_DOCTOR, drive
from marl_teach.arena.sandbox import Sandbox, isolated, private_copy
from marl_teach.arena.timeline import muted
from marl_teach.envs.base.makers import as_maker
from marl_teach.envs.base.masks import layers
from marl_teach.learn.toolkit.tables import Columns, hashable
from marl_teach.runtime.notebook import progress_bar

Move = tuple[int, Hashable, int]  # a seat, the name of what it saw, and its action
Playout = tuple[float, Sequence[Move], Sequence[float]]  # the dice's probability; returns by seat

MOST_PLAYOUTS, MOST_MOVES = 200_000, 500
MOST_DEALS = 10_000  # resets, whether they are listed or sampled
SAMPLED_PLAYOUTS, FEWEST_SAMPLES = 30_000, 100  # the usual work on a sample, and its fewest deals
TRIALS = 200  # random playouts, to estimate the size and to see that the game repeats itself
INSTEAD = (
    "Try a smaller version of it. Or train with learn.q_learning or learn.psro, and compare "
    "policies with mt.cross_play or, if nothing is hidden, mt.find_loss."
)


class NoTree(TypeError, ValueError):
    """This game's tree cannot be listed."""


class Unlisted(Exception):
    """The game has chance that `Dice` do not cover."""


class Tape:
    """The picks of one playout. Where they run out it picks the first option, or else by `rng`."""

    def start(self, picks: Iterable[int], rng: random.Random | None = None) -> None:
        """Begin a playout."""
        self.picks, self._rng = list(picks), rng
        self.options: list[int] = []  # how many there were, at each pick so far
        self.probability = 1.0  # that the dice fall as they have

    def pick(self, count: int) -> int:
        """One of `count` options."""
        if len(self.options) == len(self.picks):
            self.picks.append(self._rng.randrange(count) if self._rng else 0)
        self.options.append(count)
        return self.picks[len(self.options) - 1] % count

    def roll(self, weights: Sequence[float]) -> int:
        """A pick that is made by chance."""
        possible = [n for n, weight in enumerate(weights) if weight > 0]
        outcome = possible[self.pick(len(possible))]
        self.probability *= weights[outcome] / sum(weights)
        return outcome

    def roll_evenly(self, count: int) -> int:
        """The same, where all are as likely."""
        self.probability /= count
        return self.pick(count)

    def every_way(self, first: Sequence[int] = ()) -> Iterator[None]:
        """Start each playout that begins with the picks `first`. Play it before taking the next."""
        picks = list(first)
        while True:
            self.start(picks)
            yield
            picks = self.picks
            while len(picks) > len(first) and picks[-1] + 1 == self.options[len(picks) - 1]:
                picks.pop()
            if len(picks) == len(first):
                return
            picks[-1] += 1


class Uniform:
    """A random number from 0 to 1 that is only ever compared, as in `rng.random() < 0.3`."""

    def __init__(self, tape: Tape) -> None:
        self._tape, self._low, self._high = tape, 0.0, 1.0

    def __lt__(self, bound: float) -> bool:
        bound = min(max(float(bound), self._low), self._high)
        is_below = self._tape.roll([bound - self._low, self._high - bound]) == 0
        self._low, self._high = (self._low, bound) if is_below else (bound, self._high)
        return is_below

    def __gt__(self, bound: float) -> bool:
        return not self < bound

    __le__, __ge__ = __lt__, __gt__


class Dice(np.random.Generator):
    """A generator that reads a tape. Any other method moves its `bit_generator`, which shows."""

    def __init__(self, tape: Tape) -> None:
        super().__init__(np.random.PCG64(0))
        self._tape = tape

    def integers(  # type: ignore[override]
        self, low: int, high: Any = None, size: Any = None, dtype: Any = int, endpoint: bool = False
    ) -> Any:
        low, high = map(operator.index, (0, low) if high is None else (low, high))
        drawn = np.zeros(() if size is None else size, dtype)
        for place in np.ndindex(drawn.shape):
            drawn[place] = low + self._tape.roll_evenly(high + endpoint - low)
        return drawn[()]

    def choice(  # type: ignore[override]
        self, a: Any, size: Any = None, replace: bool = True, p: Any = None
    ) -> Any:
        pool = np.asarray(a) if np.ndim(a) else np.arange(a)
        weights = [1.0] * len(pool) if p is None else list(map(float, p))
        drawn = np.zeros(() if size is None else size, int)
        for place in np.ndindex(drawn.shape):
            drawn[place] = outcome = self._tape.roll(weights)
            weights[outcome] *= replace
        return pool[drawn[()]]

    def permutation(self, x: Any) -> Any:  # type: ignore[override]
        return self.choice(x, len(x) if np.ndim(x) else x, replace=False)

    def shuffle(self, x: Any) -> None:  # type: ignore[override]
        order = self.permutation(len(x))
        x[:] = x[order] if isinstance(x, np.ndarray) else [x[place] for place in order]

    def random(self) -> Any:  # type: ignore[override]
        return Uniform(self._tape)

    randint, rand = integers, random  # as a RandomState calls them


class PythonDice(random.Random):
    """The same for Python's generator, whose `choice`, `shuffle` and the rest use these two."""

    def __init__(self, tape: Tape) -> None:
        self._tape = tape

    def _randbelow(self, count: int) -> int:
        return self._tape.roll_evenly(count)

    def random(self) -> Any:
        return Uniform(self._tape)

    def getrandbits(self, count: int) -> int:
        raise Unlisted


class Deal(NamedTuple):
    """One start of the game."""

    weight: float
    seed: Any
    picks: Sequence[int] = ()


class Explorer:
    """Offers for any game what a game's own `game_tree()` would. `seeds` are for a sample."""

    def __init__(self, env: Any, seeds: range) -> None:
        self.name, self.agents = type(env.unwrapped).__name__, list(env.possible_agents)
        self.sampled = 0  # how many deals stand for all of them; 0 if chance is exact
        self._env, self._seeds, self._tape = env, seeds, Tape()
        self._columns = [Columns(env.action_space(agent), agent) for agent in self.agents]
        self._names: dict[Hashable, int] = {}
        self._seen: list[tuple[Any, dict[int, Any]]] = []  # by name

    def information_set(self, name: Any) -> tuple[Any, dict[int, Any]]:
        """An observation, and a word for each action that is legal there."""
        return self._seen[name]

    def playouts(self) -> list[Playout]:
        """All of them, or else all of a sample of the deals."""
        self._bar = progress_bar(f"Exploring {self.name}", math.inf, "games", delay=3)
        with self._bar, isolated(0):
            for seed in (0, Dice(self._tape)):  # default_rng(dice) is dice, wherever it is kept
                try:
                    return self._exactly(seed)
                except NoTree:
                    raise
                except Exception:  # if that was the game's own fault, it comes again below
                    continue
            self._driver = drive(as_maker(self._env)())
            with muted(self._driver):
                return self._from_a_sample()

    def _exactly(self, seed: Any) -> list[Playout]:
        dice = seed or Dice(self._tape)
        unused = dice.bit_generator.state
        self._driver = drive(private_copy(self._env))
        self._driver.reset(0)
        for layer in layers(self._driver.env):
            _replace_generators(layer, dice, PythonDice(self._tape))
        # The same tape must give the same game with any seed, or some chance is not on the tape.
        count, size = self._trial([(seed or n, seed or n + TRIALS) for n in range(TRIALS)])
        if count > MOST_DEALS or dice.bit_generator.state != unused:
            raise Unlisted
        deals = self._alike(Deal(1, seed) for _ in self._tape.every_way())
        if len(deals) * size > MOST_PLAYOUTS:
            raise Unlisted
        merged = [alike[0]._replace(weight=sum(each.weight for each in alike)) for alike in deals]
        playouts = [playout for from_one in self._walk(merged) for playout in from_one]
        if dice.bit_generator.state != unused:
            raise Unlisted
        return playouts

    def _from_a_sample(self) -> list[Playout]:
        try:
            _, size = self._trial([(seed, seed) for seed in self._seeds[:TRIALS]])
        except Unlisted:
            raise NoTree(
                f"{self.name} does not repeat itself with the same seed and actions, so its tree "
                f"cannot be listed. {SEE_DOCTOR}"
            ) from None
        if size * FEWEST_SAMPLES > MOST_PLAYOUTS:
            raise self._too_large()
        most = max(FEWEST_SAMPLES, min(MOST_DEALS, round(SAMPLED_PLAYOUTS / size)))
        self._tape.start([])
        groups = self._alike((Deal(1, seed) for seed in self._seeds[:MOST_DEALS]), most)
        # A reset is cheap, so many of them weigh each start. A few of each are then played out,
        # and not just one, since their later dice may differ.
        resets, deals = sum(map(len, groups)), []
        for alike in groups:
            kept = alike[: max(1, round(most * len(alike) / resets))]
            deals += [deal._replace(weight=len(alike) / len(kept) / resets) for deal in kept]
        self.sampled, by_deal = len(deals), list(self._walk(deals))
        if _share_of_rare_histories(by_deal) > 0.1:
            raise NoTree(
                f"{self.name} has too many deals: in a sample of {len(deals):,}, a player's own "
                f"history often gives away which one it is. {INSTEAD}"
            )
        return [playout for from_one in by_deal for playout in from_one]

    def _trial(self, seeds: list[tuple[Any, Any]]) -> tuple[float, float]:
        """Knuth's estimates of the number of deals and of playouts from each, by random play."""
        rng, tape = random.Random(0), self._tape
        deals, sizes, by_actions_alone = [], [], 0
        for seed, other_seed in seeds:
            tape.start([], rng)
            self._driver.reset(seed)
            in_reset = len(tape.options)
            played = self._play()
            deals.append(math.prod(map(float, tape.options[:in_reset])))
            sizes.append(math.prod(map(float, tape.options[in_reset:])))
            names: list[Any] = [name for _, name, _ in played[0]]
            by_actions_alone += math.prod(len(self._seen[name][1]) for name in names)
            if by_actions_alone > MOST_PLAYOUTS * len(seeds):
                raise self._too_large()
            tape.start(tape.picks)
            self._driver.reset(other_seed)
            if self._play() != played:
                raise Unlisted
        return fmean(deals), fmean(sizes)

    def _alike(self, deals: Iterable[Deal], most: int = MOST_PLAYOUTS) -> list[list[Deal]]:
        """The deals, in up to `most` groups that leave the game in the same state."""
        sandbox, groups = Sandbox(self._driver.env), defaultdict[Any, list[Deal]](list)
        for deal in deals:
            self._driver.reset(deal.seed)
            state: Any = object()
            with suppress(TypeError):  # it cannot be copied
                state = sandbox.snapshot_of_real()
            groups[state].append(Deal(self._tape.probability, deal.seed, tuple(self._tape.picks)))
            if len(groups) == most:
                break
        return list(groups.values())

    def _walk(self, deals: list[Deal]) -> Iterator[list[Playout]]:
        """The playouts from each deal."""
        tape, total = self._tape, 0
        for deal in deals:
            playouts: list[Playout] = []
            for _ in tape.every_way(deal.picks):
                self._driver.reset(deal.seed)
                tape.probability = deal.weight
                moves, returns = self._play()
                playouts.append((tape.probability, moves, returns))
                self._bar.update()
                total += 1
                if total > 2 * MOST_PLAYOUTS:  # the estimate was too low
                    raise self._too_large()
            yield playouts

    def _play(self) -> tuple[list[Move], list[float]]:
        """Follow the tape from a reset to the end."""
        driver, moves = self._driver, list[Move]()
        while driver.acting:
            agent = driver.acting[0]
            seat, observation = self.agents.index(agent), driver.observations[agent]
            columns = self._columns[seat]
            legal = columns.legal(driver.mask(agent))
            if not legal:
                raise RuntimeError(f"{agent} must act, but its mask allows nothing. {SEE_DOCTOR}")
            name = self._names.setdefault((seat, key_of(observation), *legal), len(self._seen))
            if name == len(self._seen):
                self._seen.append((copy_of(observation), {n: columns.name(n) for n in legal}))
            number = legal[self._tape.pick(len(legal))]
            moves.append((seat, name, number))
            if len(moves) > MOST_MOVES:
                raise self._too_large()
            driver.step(columns.action(number))
        returns = [driver.returns[agent] for agent in self.agents]
        if not all(map(math.isfinite, returns)):
            raise ValueError(f"Nobody can win with returns of {driver.returns}. {SEE_DOCTOR}")
        return moves, returns

    def _too_large(self) -> NoTree:
        return NoTree(
            f"{self.name} is too large to solve exactly: the limits are {MOST_PLAYOUTS:,} ways for "
            f"a game to go, and {MOST_MOVES} moves. {INSTEAD}"
        )


def key_of(observation: Any) -> Hashable:
    """An observation as a dict's key, less its mask, and the same for any type of number."""
    if isinstance(observation, np.ndarray) and observation.ndim and observation.dtype != object:
        return tuple(observation.ravel().tolist())
    if isinstance(observation, Mapping):
        names = observation.keys() - {"action_mask"}
        if names == {"observation"}:
            return key_of(observation["observation"])
        return tuple(key_of(observation[name]) for name in sorted(names, key=str))
    return hashable(observation)


def _replace_generators(layer: Any, dice: Dice, python_dice: PythonDice) -> None:
    """Make each attribute that holds a generator give dice, whatever `reset` assigns to it."""
    fixed = {}
    for name, value in vars(layer).items():
        if isinstance(value, np.random.Generator | np.random.RandomState):
            fixed[name] = property(lambda _: dice, lambda *_: None)
        elif isinstance(value, random.Random):
            fixed[name] = property(lambda _: python_dice, lambda *_: None)
    layer.__class__ = type(type(layer).__name__, (type(layer),), fixed)


def _share_of_rare_histories(by_deal: list[list[Playout]]) -> float:
    """A best response could tell the other's cards from a history that few of the deals have."""
    deals = Counter[Hashable]()
    for playouts in by_deal:
        for seat in (0, 1):
            histories = ([move for move in moves if move[0] == seat] for _, moves, _ in playouts)
            deals.update(set(map(tuple, histories)))
    return sum(count for count in deals.values() if count < 10) / deals.total()
