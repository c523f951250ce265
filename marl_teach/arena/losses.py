"""Searching every line of play for one that beats a policy."""

import itertools
import math
import random
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from marl_teach.arena.actions import legal_actions
from marl_teach.arena.driver import SEE_DOCTOR, Agent, Driver, drive
from marl_teach.arena.episode import Episode, episode_of
from marl_teach.arena.matches import two_seats
from marl_teach.arena.policies import Players, Policy, require_policy, reset_policy
from marl_teach.arena.sandbox import Sandbox
from marl_teach.arena.timeline import Timeline
from marl_teach.arena.traits import traits
from marl_teach.envs.offers import offers_its_state, own_state
from marl_teach.runtime.arguments import pick_seed, require_between, require_count
from marl_teach.runtime.seeds import episode_seeds

FEWEST_QUESTIONS = 1000  # for a policy that does not state its probabilities
MOST_DEALS = 2000  # seeds to try, for chance in the game
FEW_DEALS = 50  # to look for chance in a game whose own states have shown none


def find_loss(
    env: Any,
    policy: Policy | None,
    *,
    seat: Agent | None = None,
    seed: int | None = 0,
    tries: int = 12,
    seconds: float = 30,
) -> Episode | None:
    """The shortest episode that `policy` loses, in either seat, or None if it cannot be beaten.

    Every move of the opponent is tried. So is every move that the policy may make: exactly, if it
    has a `probabilities` method, and otherwise by asking it again and again (`tries` times for
    each answer seen, and more in a small game), which can miss a rare choice. The policy must
    depend on its observation alone, unless it has `reset()` and no `probabilities`. Such a policy
    plays every line from its start, and the whole search is made `tries` times.

    A game of chance is searched with `seed`, and then with many others, up to the first that has
    a loss. Finding none proves nothing there, so it raises ValueError. A search that is not over
    after `seconds` raises TimeoutError.

    >>> import marl_teach as mt
    >>> len(find_loss(mt.envs.TicTacToe(), mt.agents.RuleBased()).actions)
    7
    >>> find_loss(mt.envs.TicTacToe(), mt.agents.Minimax()) is None
    True
    """
    require_policy(policy)
    driver, seed = drive(env), pick_seed(seed)
    seats = [each for each in two_seats(driver, "mt.find_loss") if seat in (None, each)]
    driver.require_seat(seat)
    tries = require_count("tries", tries, 0)
    seconds = require_between("seconds", seconds, 0, math.inf)
    search = _Search(driver, policy, seats, seed, tries, seconds)
    loss = search.deal(seed)
    if loss:
        return loss

    # A game has chance if it was seen to roll dice, or if another seed changes a line of play.
    has_chance, searched = search.rolled_dice, 1
    endings = random.Random(seed).sample(search.endings, min(MOST_DEALS, len(search.endings)))
    deals = zip(episode_seeds(seed, MOST_DEALS), itertools.cycle(endings))
    for number, (other, line) in enumerate(deals):
        if number == FEW_DEALS and search.has_states and not has_chance:
            break
        has_chance = has_chance or not _repeats(driver, other, line)
        if has_chance:
            try:
                loss = search.deal(other)
            except TimeoutError:
                break
            if loss:
                return loss
            searched += 1
    if has_chance:
        raise ValueError(
            f"This game has chance in it. No line beats the policy with any of {searched:,} seeds, "
            "but with another, one might. Measure how often it loses with mt.match, or how much "
            "with learn.exploitability."
        )
    return None


class Line(NamedTuple):
    """The start of an episode."""

    actions: tuple[Any, ...] = ()
    seen: tuple[Any, ...] = ()  # what the game showed before each action, and at its end


class _Search:
    def __init__(
        self, driver: Driver, policy: Any, seats: list[Agent], seed: int, tries: int, seconds: float
    ) -> None:
        self.driver, self.tries, self.seconds = driver, tries, seconds
        self.endings: list[Line] = []  # of the latest pass: where a line ended, or joined another
        self.rolled_dice = False
        self.has_states, self._sandbox = offers_its_state(driver.env), Sandbox(driver.env)
        self._game, self._rng = traits(driver.env), random.Random(seed)
        # A mixture follows one member for a whole episode, so each is searched by itself.
        draws = getattr(policy, "draws", lambda seat: [policy])
        self._seated = [(s, Players(driver, {s: each}, seed)) for s in seats for each in draws(s)]
        is_recurrent = getattr(policy, "recurrent", False)  # its probabilities depend on the line
        self._is_exact = policy is None or (hasattr(policy, "probabilities") and not is_recurrent)
        self._remembers = hasattr(policy, "reset") and not self._is_exact
        self._passes = self._questions = 0
        self._began = time.monotonic()

    def deal(self, seed: int) -> Episode | None:
        """The shortest loss with one seed for the game."""
        loss = self._pass(seed, math.inf)
        while self._should_ask_again(found=loss is not None):
            loss = self._pass(seed, len(loss.actions) - 1 if loss else math.inf) or loss
        if loss is None:
            return None
        timeline = Timeline(self.driver, seed)
        for action in loss.actions:
            timeline.step(action)
        return episode_of(timeline)

    def _should_ask_again(self, found: bool) -> bool:
        has_time = time.monotonic() - self._began < self.seconds / 4
        if self._remembers and self._passes < self.tries:
            return has_time or not found
        is_sure = self._is_exact or not self.tries or not 0 < self._questions < FEWEST_QUESTIONS
        return has_time and not (found or is_sure)

    def _pass(self, seed: int, longest: float) -> Line | None:
        """Breadth first: all lines of n moves come before any of n + 1."""
        driver, luck = self.driver, self._rng.getrandbits(31)
        self._passes, self.endings = self._passes + 1, []
        lines = deque((mine, players, Line()) for mine, players in self._seated)
        unrolled = np.random.default_rng(seed).bit_generator.state
        met: set[Any] = set()
        while lines and len(lines[0][2].actions) <= longest:
            mine, players, line = lines.popleft()
            self._replay(seed, luck, line, mine, players)
            seen = (*line.seen, _shown(driver))
            if not driver.acting and self._game.outcome(driver.returns, mine) == -1:
                return line
            if not driver.acting or self._was_met(met, players, seen[-1]):
                self.endings.append(Line(line.actions, seen))
                self.rolled_dice |= _has_rolled(driver.game, unrolled)
                continue
            options = [self._options(players, agent) for agent in driver.acting]
            for choices in itertools.product(*options):
                action = driver.combine(dict(zip(driver.acting, choices, strict=True)))
                lines.append((mine, players, Line((*line.actions, action), seen)))
        return None

    def _was_met(self, met: set[Any], players: Players, shown: Any) -> bool:
        """Whether another line has led to this very state (a transposition). It is noted if not."""
        if self._remembers:
            return False
        with suppress(TypeError):  # the state is not hashable, or the game cannot be copied
            if self.has_states:
                state = own_state(self.driver.env)
                self.rolled_dice |= state.by_chance
                key = state.key()
            else:
                key = hash(self._sandbox.snapshot_of_real())
            position = players, key, shown, tuple(self.driver.returns.values())
            if position in met:
                return True
            met.add(position)
        return False

    def _replay(self, seed: int, luck: int, line: Line, mine: Agent, players: Players) -> None:
        """Bring the game to the end of a line, and with it a policy that may remember."""
        while time.monotonic() - self._began <= self.seconds:
            self.driver.reset(seed)
            if self._remembers or not line.actions:
                reset_policy(players.policy(mine), luck)
            if all(self._steps(line, mine, players)):
                return
        raise TimeoutError(
            f"No line of under {len(line.actions)} moves beats this policy, but after "
            f"{self.seconds:g} s the search is not over. Allow more with seconds=, or sample games "
            "with mt.match."
        )

    def _steps(self, line: Line, mine: Agent, players: Players) -> Iterator[bool]:
        """Play a line, and say at each step whether the policy has kept to it."""
        driver = self.driver
        for number, action in enumerate(line.actions, 1):
            is_last = number == len(line.actions)
            if not driver.acting or (is_last and _shown(driver) != line.seen[-1]):
                raise ValueError(
                    "mt.find_loss replays lines of play, and this game went differently with the "
                    f"same seed and moves. Draw its chance from the seed. {SEE_DOCTOR}"
                )
            if self._remembers and mine in driver.acting:
                yield players.choose(mine) == driver.split(action)[mine]
            driver.step(action)

    def _options(self, players: Players, agent: Agent) -> list[int]:
        """Every action that the policy, or its opponent, may take here."""
        space, policy = self.driver.action_space(agent), players.policy(agent)
        legal = legal_actions(space, self.driver.mask(agent))
        if legal is None:
            raise ValueError(
                f"mt.find_loss tries every action, so it needs a Discrete space, not {space}. "
                "Sample games with mt.match instead."
            )
        if policy is None:
            return legal
        found, repeats = {players.choose(agent)}, 0
        self._questions += 1
        if self._remembers:  # a second question would be taken for its next turn
            return list(found)
        probabilities = getattr(policy, "probabilities", None)
        if probabilities:
            stated = self.driver.ask(probabilities, agent)
            return [action for action in legal if action in found or stated.get(action, 0) > 0]
        while repeats < self.tries * len(found) and len(found) < len(legal):
            choice = players.choose(agent)
            repeats = repeats + 1 if choice in found else 0
            found.add(choice)
            self._questions += 1
        return sorted(found)


def _shown(driver: Driver) -> tuple[Any, ...]:
    masks = map(driver.mask, driver.acting)
    return driver.fingerprint(), *(mask.tobytes() for mask in masks if mask is not None)


def _repeats(driver: Driver, seed: int, ending: Line) -> bool:
    """Whether an episode goes just the same with another seed."""
    driver.reset(seed)
    for action, seen in zip(ending.actions, ending.seen, strict=False):
        if _shown(driver) != seen:
            return False
        driver.step(action)
    return _shown(driver) == ending.seen[-1]


def _has_rolled(game: Any, unrolled: Any) -> bool:
    """Whether a game has drawn from its seed's generator, whose state was `unrolled`."""
    held = [each for each in vars(game).values() if isinstance(each, np.random.Generator)]
    states = [each.bit_generator.state["state"] for each in held]
    fresh = unrolled["state"]  # "inc" tells one seed's stream from another's
    return any(state.get("inc") == fresh["inc"] and state != fresh for state in states)
