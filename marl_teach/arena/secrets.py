"""Whether a game keeps anything from a player, found by playing a copy of it.

Two moments are *lookalikes* to a player if all that it has seen, done and been paid is the same in
both: they are in one information set. A game has a secret if two lookalikes go on differently,
although they are given the same moves and the same dice.

    repeat:
        play a random game                                                   `_line`
        play it again with one move, one die or one card changed             `_twin`
        if a player did not notice, play on from both moments, and compare   `_matters`

Dice yet to be rolled are no secret, since both moments get the same. Nor is a count of the moves,
since lookalikes have had the same turns. A trial cannot prove that there is nothing to find: it
can miss a secret that random play rarely meets.
"""

import copy
import itertools
import random
import time
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from gymnasium.spaces import Discrete
from numpy.random import set_bit_generator  # type: ignore[attr-defined]

from marl_teach.arena.driver import Agent, Driver, drive
from marl_teach.arena.sandbox import Sandbox, isolated
from marl_teach.envs.base.masks import action_from, allowed_options
from marl_teach.runtime.watchdog import call_within

T = TypeVar("T")

STEPS = 600  # after which no new game is begun
FAMILIAR = 12  # comparisons, after which one kind of difference is only sampled
FEWEST_GAMES = 3
LONGEST_GAME = 500  # steps
LONGEST_TWIN = 30
DEALS = 120  # for a game whose deal can only be changed as a whole
ENOUGH_PAIRS = 30  # of such deals
SECONDS = 1.5  # of processor time; only a game that is slow to copy or to step needs it all
PATIENCE = 6  # seconds, for a step that never returns
SURE = 4  # standard errors
WORDS = 624  # in the state of a Mersenne Twister


def has_secrets(env: Any) -> bool | None:
    """Whether something that has happened, and that matters, is kept from a player.

    It is None if the game cannot be copied, or crashes, or if the trial leaves a doubt.

    >>> from marl_teach import envs
    >>> has_secrets(envs.KuhnPoker()), has_secrets(envs.Nim())
    (True, False)
    """
    return _on_a_copy(env, _Trial.has_secrets)


def turns_until_shown(env: Any, seat: Agent) -> int | None:
    """How many moves a seat makes before its observations tell it what another player did.

    It is 0 in poker, whose bets are open, and 1 for the second seat at rock, paper, scissors.
    It is None if some move stays secret for longer, or if there is no telling.
    """
    return _on_a_copy(env, lambda trial: trial.turns_until_shown(seat))


def _on_a_copy(env: Any, question: Callable[["_Trial"], T]) -> T | None:
    with isolated(0), warnings.catch_warnings(action="ignore"):
        try:
            return call_within(PATIENCE, lambda: question(_Trial(env)))
        except Exception:  # a crash is for the real game, or the doctor, to show
            return None


class _Luck(NamedTuple):
    """All that is random in a step. Equal luck in equal games gives an equal step."""

    moves: int  # a seed
    dice: int  # another
    other_move: tuple[Agent, int] | None = None  # who chooses by another seed, and that seed
    other_die: tuple[int, int] | None = None  # the place on the tape of another number, and that


@dataclass(frozen=True)
class _Moment:
    """A point in a game, at which somebody must act or all is over."""

    driver: Driver
    options: Mapping[Agent, list[list[int]]]  # what each agent who must act may choose
    views: Mapping[Agent, int]  # a hash of all that each agent has seen, done and been paid
    moves: tuple[dict[Agent, str], ...]  # all that led here
    rolled: tuple[int, ...]  # the places on the tape that the latest step read
    snapshot: bytes = b""

    @property
    def lookers(self) -> list[Agent]:
        """Those who have just been shown something."""
        return self.driver.acting or list(self.driver.observations)


class _Outcome(NamedTuple):
    """How a step came out, and what one player saw of it."""

    options: Mapping[Agent, list[list[int]]]
    returns: np.ndarray  # by seat, since the comparison began
    seen: np.ndarray

    def differs(self, other: "_Outcome") -> bool:
        if self.options != other.options or self.seen.shape != other.seen.shape:
            return True
        return not (_close(self.returns, other.returns) and _close(self.seen, other.seen))


class _Table:
    """A copy of a game, whose dice read their numbers from a tape.

    A Mersenne Twister's next 624 numbers are its state, word for word. So to change one word is to
    change one roll, or a few cards of a shuffle, and nothing else. A new seed would change it all.
    """

    def __init__(self, env: Any) -> None:
        self.steps, self.metadata = 0, getattr(env, "metadata", {})
        self.bits = np.random.MT19937(0)
        self._sandbox = Sandbox(env, self.bits)
        self._sandbox.catch_up()
        self._driver = drive(self._sandbox.env)
        self._driver.reset(0)
        self._origin = self._sandbox.snapshot()
        self._spaces: dict[Agent, Any] = {}
        self._at: _Moment | None = None
        self._tapes = np.random.default_rng(0).integers(2**32, size=50_000).tolist()

    def deal(self, seed: Any, luck: _Luck) -> _Moment:
        """The start of a game, saved."""
        self.steps += 1
        self._sandbox.restore(self._origin)
        self._load_dice(luck)
        self._driver = _copy_of(self._driver)
        self._driver.reset(seed)
        env, views = self._driver.env, {}
        if self._driver.api == "aec":  # everybody looks at the table, and not only the first mover
            with suppress(Exception):  # a game need not answer out of turn
                views = {a: hash(_numbers(env.observe(a)).tobytes()) for a in env.agents}
        start = self.saved(self._arrive(views, ()))
        self._at = None  # restoring will replace any generator that reset() has made
        return start

    def step(self, moment: _Moment, luck: _Luck) -> _Moment:
        """What follows a moment, which is either the latest or a saved one."""
        if self._at is not moment:
            self._sandbox.restore(moment.snapshot)
        self.steps += 1
        choices = self.choose(moment, luck)
        self._load_dice(luck)
        self._driver = _copy_of(moment.driver)
        self._driver.step(self._driver.combine(choices))
        moves = {agent: repr(choice) for agent, choice in choices.items()}
        return self._arrive(moment.views, (*moment.moves, moves))

    def saved(self, latest: _Moment) -> _Moment:
        """The latest moment, with the snapshot that is needed to return to it."""
        self._at = replace(latest, snapshot=self._sandbox.snapshot())
        return self._at

    def differences(self, first: _Moment, second: _Moment) -> set[str]:
        """The names of the attributes in which two saved moments differ."""
        self._at = None
        found: set[tuple[str, bytes]] = set()
        for moment in (first, second):
            self._sandbox.restore(moment.snapshot)
            found ^= self._sandbox.attributes()
        return {name for name, _ in found}

    def choose(self, moment: _Moment, luck: _Luck) -> dict[Agent, Any]:
        """A legal choice for each agent who must act."""
        choices = {}
        for number, (agent, allowed) in enumerate(moment.options.items()):
            seed = luck.moves + number
            if luck.other_move and luck.other_move[0] == agent:
                seed = luck.other_move[1]
            if agent not in self._spaces:
                self._spaces[agent] = copy.deepcopy(moment.driver.action_space(agent))
            space = self._spaces[agent]
            if not isinstance(space, Discrete):
                space.seed(seed)
            choices[agent] = action_from(space, map(random.Random(seed).choice, allowed))
        return choices

    def _load_dice(self, luck: _Luck) -> None:
        """The tape has a part for NumPy, one for Python's generators, and one for its global."""
        start = luck.dice % (len(self._tapes) - 3 * WORDS)
        tape = self._tapes[start : start + 3 * WORDS]
        if luck.other_die:
            place, number = luck.other_die
            tape[place] = number
        self._sandbox.legacy.set_state(("MT19937", tape[:WORDS], 0, 0, 0.0))
        set_bit_generator(self.bits)
        self._sandbox.python.setstate((3, (*tape[WORDS : 2 * WORDS], 0), None))
        random.setstate((3, (*tape[2 * WORDS :], 0), None))

    def _places_read(self) -> tuple[int, ...]:
        pythons = self._sandbox.python.getstate(), random.getstate()
        counts = [self.bits.state["state"]["pos"], *(state[1][-1] for state in pythons)]
        return tuple(part * WORDS + n for part, count in enumerate(counts) for n in range(count))

    def _arrive(self, before: Mapping[Agent, int], moves: tuple[dict[Agent, str], ...]) -> _Moment:
        driver, latest = self._driver, moves[-1] if moves else {}
        options = {
            agent: allowed_options(driver.action_space(agent), driver.mask(agent))
            for agent in driver.acting
        }
        turn = hash(tuple(driver.acting))  # everybody knows whose turn it is
        views = {a: hash((before.get(a), turn, latest.get(a))) for a in driver.agents}
        self._at = _Moment(driver, options, views, moves, self._places_read())
        for agent in self._at.lookers:
            seen = _numbers(driver.observations[agent]).tobytes()
            paid = round(driver.returns.get(agent, 0.0), 9)
            # Not the number itself, since hash(-1) == hash(-2).
            views[agent] = hash((views.get(agent), seen, repr((options.get(agent), paid + 0.0))))
        return self._at


Lookalikes = tuple[Agent, _Moment, _Moment]


class _Trial:
    """One search for lookalikes. It repeats exactly, unless the game is slow."""

    def __init__(self, env: Any) -> None:
        self._began = time.process_time()
        self._table, self._rng = _Table(env), random.Random(0)
        self._budget, self._changes_dice = STEPS, True
        self._met: dict[tuple[Agent, int], _Moment] = {}  # by player and view
        self._in_doubt = False
        self._has_own_dice = False  # which no tape reaches, such as those of the module `secrets`
        self._seeds_that_read_the_tape = [*filter(self._reads_the_tape, [None, self._table.bits])]

    def has_secrets(self) -> bool | None:
        tried: Counter[str] = Counter()  # how often each attribute has been among the differences
        for agent, first, second in self._lookalikes(turns=1):
            if not first.driver.acting or first.snapshot == second.snapshot:
                continue
            names = self._table.differences(first, second)
            if not names:
                continue
            # A log that nobody reads differs all the time, and must not take all the effort.
            tried.update(names)
            times = min(tried[name] for name in names)
            if times == 1:
                self._budget = self._table.steps + 2 * STEPS
            is_sampled = self._rng.random() < FAMILIAR / times
            if is_sampled and self._matters(agent, first, second, steps=20 + 100 // times):
                return True
        return None if self._in_doubt and not self._has_own_dice else False

    def turns_until_shown(self, seat: Agent) -> int | None:
        turns, self._budget, self._changes_dice = 0, STEPS // 2, False
        in_rounds = self._table.metadata.get("is_parallelizable")
        for agent, first, second in self._lookalikes(turns=2):
            pairs = enumerate(zip(first.moves, second.moves, strict=True))
            unnoticed = next((step for step, (one, other) in pairs if one != other), None)
            if agent != seat or unnoticed is None:
                continue
            is_over = not first.driver.acting
            if is_over and unnoticed == len(first.moves) - 1:
                continue  # nobody has to act without knowing a game's last move
            if any(seat in moves for moves in first.moves[unnoticed:]):
                return None
            if not is_over:
                if not in_rounds:
                    return None
                turns = 1  # it is shown once the round is complete
        return turns

    # Finding lookalikes

    def _lookalikes(self, turns: int) -> Iterator[Lookalikes]:
        """Pairs of them. Each player is given so many `turns` to notice a change."""
        for game in itertools.count(1):
            line, lucks = self._line(prolong=game % 2 == 0)
            for moment in line:
                yield from self._meet(moment)
            yield from self._twins(line, lucks, turns)
            has_spent = game >= FEWEST_GAMES and self._table.steps > self._budget
            if has_spent or self._is_late(SECONDS):
                break
        if self._changes_dice and not self._seeds_that_read_the_tape:
            yield from itertools.islice(self._whole_deals(line, lucks, turns), ENOUGH_PAIRS)

    def _twins(self, line: list[_Moment], lucks: list[_Luck], turns: int) -> Iterator[Lookalikes]:
        """Change each step of a line, from both ends inwards, in case time runs out."""
        for step in sorted(range(len(line)), key=lambda n: min(n, len(line) - n)):
            for luck in self._changes(line, step, lucks[step]):
                if self._is_late(SECONDS):
                    return
                start = self._table.step(line[step - 1], luck) if step else self._deal(luck)
                mover = luck.other_move[0] if luck.other_move else None
                yield from self._twin(start, line[step:], lucks[step:], turns, mover)

    def _line(self, prolong: bool) -> tuple[list[_Moment], list[_Luck]]:
        """A random game, and the luck that led to each moment. `prolong` puts off its end."""
        table, lucks = self._table, [self._luck()]
        line = [self._deal(lucks[0])]
        half_time = (time.process_time() - self._began + SECONDS) / 2  # the rest is for its twins
        while line[-1].driver.acting and len(line) < LONGEST_GAME:
            for _ in range(8 if prolong and len(line) < LONGEST_GAME / 10 else 1):
                luck = self._luck()
                moment = table.step(line[-1], luck)
                if moment.driver.acting:
                    break
            line.append(table.saved(moment))
            lucks.append(luck)
            if self._is_late(half_time):
                break
        return line, lucks

    def _changes(self, line: list[_Moment], step: int, luck: _Luck) -> Iterator[_Luck]:
        """A step's luck with one die changed, a few times over, and then with one move changed."""
        rng, rolled = self._rng, line[step].rolled if self._changes_dice else ()
        for _ in range(min(3 * len(rolled), 3 if step else 40)):
            yield luck._replace(other_die=(rng.choice(rolled), rng.getrandbits(32)))
        for _ in range(8 if step else 0):
            mover = rng.choice(line[step - 1].driver.acting)
            other = luck._replace(other_move=(mover, rng.getrandbits(31)))
            choice = self._table.choose(line[step - 1], other)[mover]
            if repr(choice) != line[step].moves[-1][mover]:
                yield other
                return

    def _twin(
        self, moment: _Moment, line: list[_Moment], lucks: list[_Luck], turns: int, mover: Agent
    ) -> list[Lookalikes]:
        """Follow a line from a changed start, until every player but the `mover` has looked."""
        found, looks_left = [], {agent: turns for agent in moment.views if agent != mover}
        for step, original in enumerate(line[:LONGEST_TWIN]):
            if step:
                moment = self._table.step(moment, lucks[step])
            if moment.driver.acting != original.driver.acting:
                break
            for agent in [agent for agent in moment.lookers if looks_left.get(agent)]:
                looks_left[agent] -= 1
                if moment.views[agent] != original.views.get(agent):
                    looks_left[agent] = 0
                known = self._met.get((agent, moment.views[agent]))
                if known is not None:
                    moment = moment if moment.snapshot else self._table.saved(moment)
                    found.append((agent, known, moment))
            if not any(looks_left.values()):
                break
        return found

    def _meet(self, moment: _Moment) -> Iterator[Lookalikes]:
        for agent in moment.lookers:
            key = agent, moment.views[agent]
            if key in self._met:
                yield agent, self._met[key], moment
            self._met[key] = moment

    def _whole_deals(
        self, line: list[_Moment], lucks: list[_Luck], turns: int
    ) -> Iterator[Lookalikes]:
        """For a deal that the tape does not reach: try many, and see whether two look alike."""
        deals, views = {line[0].snapshot}, set()
        for count in range(DEALS):
            if count >= 8 and (len(deals) == 1 or self._is_late(1.5 * SECONDS)):
                break
            start = self._deal(self._luck())
            if start.snapshot not in deals:
                deals.add(start.snapshot)
                views.add(tuple(start.views[agent] for agent in start.lookers))
                yield from self._twin(start, line, lucks, turns, None)
                self._met |= {(agent, start.views[agent]): start for agent in start.lookers}
        self._in_doubt |= len(views) > 0.9 * count  # with so many, none would look alike

    def _reads_the_tape(self, seed: Any) -> bool:
        """Whether `reset(seed)` deals from the tape: the same from one tape, and not from all."""
        lucks = [self._luck() for _ in range(5)]
        try:
            deals = [self._table.deal(seed, luck).snapshot for luck in lucks * 2]
        except Exception:  # few games take a generator for a seed
            return False
        return deals[:5] == deals[5:] and len(set(deals)) > 1

    def _deal(self, luck: _Luck) -> _Moment:
        return self._table.deal([*self._seeds_that_read_the_tape, luck.dice][0], luck)

    # Comparing them

    def _matters(self, agent: Agent, first: _Moment, second: _Moment, steps: int) -> bool:
        """Whether the two go on differently, in as many games as take about so many `steps`."""
        enough = self._table.steps + steps
        while self._table.steps < enough:
            seed = self._rng.getrandbits(31)
            expected = list(self._outcomes(agent, first, seed))
            pairs = zip(expected, self._outcomes(agent, second, seed), strict=False)
            for length, (one, other) in enumerate(pairs, 1):
                if one.differs(other):
                    return self._is_no_accident(agent, first, second, seed, expected[:length])
                if one.seen.tobytes() != other.seen.tobytes():
                    return False  # they differ only by rounding, which chaos would make grow
        return False

    def _is_no_accident(
        self, agent: Agent, first: _Moment, second: _Moment, seed: int, expected: list[_Outcome]
    ) -> bool:
        """Whether a difference holds on average over the dice, by a paired test.

        A bag that is shuffled before each draw gives other tiles if it lay in another order, but
        its order is no secret.
        """

        def last(start: _Moment, dice: int) -> _Outcome:
            *_, outcome = itertools.islice(self._outcomes(agent, start, seed, dice), len(expected))
            return outcome

        def measures(outcome: _Outcome) -> np.ndarray:
            return np.append(outcome.returns, not outcome.differs(expected[-1]))

        total, squares = np.zeros((2, len(expected[-1].returns) + 1))
        for count in range(1, 100):
            dice = self._rng.getrandbits(31)
            difference = measures(last(first, dice)) - measures(last(second, dice))
            difference[abs(difference) < 1e-6] = 0
            total, squares = total + difference, squares + difference**2
            errors = max(abs(total) / np.sqrt(squares + 1e-30))
            if errors > SURE:
                return True
            if count >= 12 and errors < SURE * (count / 100) ** 0.5:  # it is not on its way there
                break
        self._in_doubt = True
        self._has_own_dice |= any(last(first, seed).differs(expected[-1]) for _ in range(8))
        return False

    def _outcomes(
        self, agent: Agent, start: _Moment, moves: int, dice: int | None = None
    ) -> Iterator[_Outcome]:
        """Play on to the end. The dice follow the seed of the moves, unless they have their own."""
        moment, for_moves = start, random.Random(moves)
        for_dice = random.Random(f"dice {moves if dice is None else dice}")
        while moment.driver.acting and len(moment.moves) <= LONGEST_GAME:
            luck = _Luck(for_moves.getrandbits(31), for_dice.getrandbits(31))
            moment = self._table.step(moment, luck)
            driver, before = moment.driver, start.driver.returns
            gains = [driver.returns.get(each, 0.0) - before.get(each, 0.0) for each in start.views]
            seen = driver.observations[agent] if agent in driver.acting else ()
            yield _Outcome(moment.options, np.array(gains), _numbers(seen))

    def _luck(self) -> _Luck:
        return _Luck(self._rng.getrandbits(31), self._rng.getrandbits(31))

    def _is_late(self, seconds: float) -> bool:
        return time.process_time() - self._began > seconds


def _copy_of(driver: Driver) -> Driver:
    """A driver of the same game, with records of its own."""
    twin = copy.copy(driver)
    vars(twin).update({k: v.copy() for k, v in vars(driver).items() if type(v) is dict})
    return twin


def _numbers(observation: Any) -> np.ndarray:
    """Any observation, as one row of floats."""
    if isinstance(observation, Mapping):
        observation = list(observation.values())
    if isinstance(observation, list | tuple):
        return np.concatenate([np.zeros(0), *map(_numbers, observation)])
    array = np.asarray(observation)
    if array.dtype.kind not in "biuf":
        array = np.array(list(zlib.crc32(repr(observation).encode()).to_bytes(4)))
    return array.ravel().astype(float)


def _close(first: np.ndarray, second: np.ndarray) -> bool:
    if first.tobytes() == second.tobytes():
        return True
    return np.allclose(first, second, rtol=1e-5, atol=1e-6, equal_nan=True)
