"""What a game's rewards say about who wants what, when the game does not declare it.

    sample_episodes   plays whole episodes at random, several from each seed
    Payoffs           reads their rewards:

    allies        are paid in fixed proportion, whatever they do. If all are allies, it is a team.
    rivals        share a fixed sum, or have no outcome that is better for both than another.
    mixed         is anything else, and unknown is too little evidence for any of these.

A small cost for each step is taken out first. It is the same for a team and for rivals, and it
would hide the prize that they are playing for.
"""

import copy
import time
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from itertools import combinations, count, product
from typing import Any, Literal, NamedTuple

import numpy as np

from marl_teach.arena.actions import why_illegal
from marl_teach.arena.driver import Agent, Driver, drive
from marl_teach.arena.policies import Players, Policies
from marl_teach.arena.timeline import muted
from marl_teach.envs.base.makers import is_batch
from marl_teach.envs.base.masks import find_mask
from marl_teach.runtime.notebook import quietly
from marl_teach.runtime.watchdog import call_within

# Play stops at any of these: so many steps, with so many episodes unlike the commonest.
ENOUGH = [(1_000, 40), (8_000, 4), (30_000, 0)]
MOST_EPISODES, MOST_SECONDS = 1_000, 4.0  # or else at these. The seconds are the processor's.
LONGEST_EPISODE = 5_000
PLAYS_OF_A_SEED = 8  # a difference between these is due to the moves, and not to the deal
REPEATING = (0.0, 0.5, 0.0, 0.9)  # the chance of repeating one's last action, in turn by episode


class Sample(NamedTuple):
    """One episode. For each step: what was paid, who acted, and who had joined and not finished."""

    seed: int
    rewards: list[dict[Agent, float]]
    acting: list[Sequence[Agent]]
    present: list[Sequence[Agent]]


def sample_episodes(
    env: Any, patience: float | None, policies: Sequence[Policies] = (), most_steps: float = np.inf
) -> list[Sample]:
    """Episodes of random play, or a few for each of `policies`. This resets `env`."""
    samples: list[Sample] = []
    outcomes: Counter[Hashable] = Counter()
    deadline = time.process_time() + MOST_SECONDS
    episodes = _batch_episodes(env) if is_batch(env) else _episodes(env, policies)

    def play() -> None:
        steps = 0
        for sample in episodes:
            samples.append(sample)
            steps += len(sample.rewards)
            outcomes[_outcome(sample)] += 1
            unusual = len(samples) - max(outcomes.values())
            if any(steps >= least and unusual >= enough for least, enough in ENOUGH):
                break
            is_spent = steps >= most_steps or time.process_time() > deadline
            if is_spent or len(samples) == MOST_EPISODES:
                break

    with quietly(), suppress(Exception):  # a crash is for a real episode, or the doctor, to show
        if patience is None:
            play()
        else:
            call_within(MOST_SECONDS + patience, play)
    return samples[:]


def _outcome(sample: Sample) -> Hashable:
    """What an episode paid. Those that paid only the same again and again count as one."""
    payments = Counter(item for step in sample.rewards for item in step.items() if item[1])
    is_monotonous = len(payments) == len({agent for agent, _ in payments})
    return frozenset(payments if is_monotonous else payments.items())


def _episodes(env: Any, policies: Sequence[Policies]) -> Iterator[Sample]:
    driver = drive(env)
    plan = product(range(PLAYS_OF_A_SEED), policies) if policies else ((n, None) for n in count())
    for number, policy in plan:
        with muted(driver):
            sample = _play(driver, policy, number)
        yield sample


def _play(driver: Driver, policy: Policies, number: int) -> Sample:
    sample = Sample(number // PLAYS_OF_A_SEED, [], [], [])
    driver.reset(sample.seed)
    players, rng = Players(driver, policy, number), np.random.default_rng(number)
    repeating = REPEATING[number % len(REPEATING)] if policy is None else 0
    last: dict[Agent, Any] = {}
    while driver.acting and len(sample.rewards) < LONGEST_EPISODE:
        for agent in driver.acting:
            repeats = agent in last and rng.random() < repeating
            if not (repeats and _is_legal(driver, agent, last[agent])):
                last[agent] = players.choose(agent)
        joined = driver.env.agents if driver.api == "aec" else driver.acting
        sample.present.append([agent for agent in joined if not driver.is_finished(agent)])
        sample.acting.append(driver.acting)
        driver.step(driver.combine({agent: last[agent] for agent in driver.acting}))
        sample.rewards.append(dict.fromkeys(driver.agents, 0.0) | driver.rewards)
    return sample


def _is_legal(driver: Driver, agent: Agent, action: Any) -> bool:
    return why_illegal(driver.action_space(agent), driver.mask(agent), action) is None


def _batch_episodes(batch: Any) -> Iterator[Sample]:
    """The first episode of each of a batch's first few worlds, again and again."""
    agents, worlds = list(batch.possible_agents), min(batch.worlds, 4)
    spaces = [copy.deepcopy(batch.action_space(agent)) for agent in agents]
    for seat, space in enumerate(spaces):
        space.seed(seat)
    for number in count():
        seed = number // PLAYS_OF_A_SEED
        samples = [Sample(seed * worlds + world, [], [], []) for world in range(worlds)]
        done = np.zeros((batch.worlds, len(agents)), bool)
        observations, info = batch.reset(seed=seed)
        for _ in range(LONGEST_EPISODE):
            actions = _batch_actions(batch, spaces, find_mask(observations, info, batch), worlds)
            observations, rewards, terminated, truncated, info = batch.step(actions)
            rewards = np.broadcast_to(np.transpose(rewards), done.T.shape).T
            for world, sample in enumerate(samples):
                present = [a for a, gone in zip(agents, done[world], strict=True) if not gone]
                if present:
                    sample.rewards.append(dict(zip(agents, rewards[world].tolist(), strict=True)))
                    sample.acting.append(present)
                    sample.present.append(present)
            done = (done.T | np.transpose(terminated) | np.transpose(truncated)).T
            if done[:worlds].all():
                break
        yield from samples


def _batch_actions(batch: Any, spaces: list[Any], masks: Any, worlds: int) -> np.ndarray:
    """Random actions[world, agent]. With no masks, those of the first `worlds` do for the rest."""
    if masks is None:
        actions = np.array([[space.sample() for space in spaces] for _ in range(worlds)])
        return actions[np.arange(batch.worlds) % worlds]
    masks = np.reshape(masks, (batch.worlds, len(spaces), -1)).astype(np.int8)
    return np.array(
        [[s.sample(mask[: s.n]) for s, mask in zip(spaces, row, strict=True)] for row in masks]
    )


class Payoffs:
    """What some episodes show. Arrays are [step, agent], with the episodes one after another."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self.samples = samples = [sample for sample in samples if sample.rewards]
        self.agents = list(dict.fromkeys(a for each in samples for a in each.rewards[-1]))
        self.kind: Literal["cooperative", "competitive", "mixed", "unknown"] = "unknown"
        self.sides: list[list[Agent]] = [[agent] for agent in self.agents]
        self.opponents: list[tuple[Agent, Agent]] = []  # pairs, of whom one gains as one loses
        self.all_can_gain = False  # whether some episode was better for everybody than another
        self.step_cost = 0.0
        if len(self.agents) > 1:
            self._read(samples)
            self._judge()

    def _read(self, samples: Sequence[Sample]) -> None:
        agents, lengths = self.agents, np.array([len(each.rewards) for each in samples])
        steps = [step for each in samples for step in each.rewards]
        rewards = np.array([[step.get(agent, 0.0) for agent in agents] for step in steps])
        rewards = np.nan_to_num(rewards, posinf=0, neginf=0)
        acting = np.array([[a in who for a in agents] for each in samples for who in each.acting])
        present = np.array([[a in who for a in agents] for each in samples for who in each.present])
        self._starts, self._present = lengths.cumsum() - lengths, present
        self._seeds = np.array([each.seed for each in samples])
        self._step_seeds = self._seeds.repeat(lengths)
        self._rewards, self._rounding = rewards, 1e-6 * abs(rewards).max()

        # A step cost is what an agent is nearly always paid, when it acts or when it waits.
        self._prizes, is_last = rewards.copy(), np.zeros(len(steps), bool)
        is_last[lengths.cumsum() - 1] = True
        for seat, acts in product(range(len(agents)), (True, False)):
            rows = present[:, seat] & (acting[:, seat] == acts)
            usual = rewards[rows & ~is_last, seat]
            if len(usual) == 0:
                continue
            cost = np.median(usual)
            if np.mean(usual == cost) >= 0.7 and 0 < abs(cost) <= abs(rewards).max() / 2:
                self._prizes[rows & (rewards[:, seat] == cost), seat] = 0
                self.step_cost = max(self.step_cost, abs(float(cost)))
        self._tolerance = self.step_cost + self._rounding  # a prize may have a step's cost in it
        self._returns = np.add.reduceat(self._prizes, self._starts)  # [episode, agent]

    def _judge(self) -> None:
        plain_returns = np.add.reduceat(self._rewards, self._starts)
        if np.ptp(plain_returns, axis=0).max() <= self._rounding:
            return  # every episode paid the same, so nothing shows what anybody wants
        sides: list[list[int]] = []
        for seat in range(len(self.agents)):
            side = next((each for each in sides if self._are_allies(each[0], seat)), None)
            if side is None:
                sides.append([seat])
            else:
                side.append(seat)
        self.sides = [[self.agents[seat] for seat in side] for side in sides]
        by_side = np.stack([self._returns[:, side].mean(axis=1) for side in sides], axis=1)
        gains = by_side[:, None] - by_side[None, :]  # [episode, other episode, side]
        self.all_can_gain = len(sides) == 1 or bool((gains > self._tolerance).all(axis=2).any())
        sizes = np.array([len(side) for side in sides])
        if len(sides) == 1:
            self.kind = "cooperative"
        elif (np.ptp(by_side, axis=0) > self._tolerance).sum() < 2:
            self.kind = "unknown"  # at most one side was seen to have anything at stake
        elif self._share_a_sum(by_side, sizes):
            self.kind = "competitive"
        elif self.all_can_gain:
            self.kind = "mixed"
        else:
            self.kind = self._without_common_gain(by_side)
        is_duel = self.kind == "competitive" and len(sides) == 2
        for one, other in combinations(range(min(len(sides), 20)), 2):
            if is_duel or self._are_opposed(sides[one][0], sides[other][0]):
                self.opponents += product(self.sides[one], self.sides[other])
        if self.kind == "competitive" and not self.opponents:
            self.opponents = [(self.sides[0][0], self.sides[1][0])]

    def _are_allies(self, first: int, second: int) -> bool:
        """Whether the two are paid in fixed proportion. Each deal may have its own."""
        returns = np.add.reduceat(self._rewards[:, [first, second]], self._starts)
        if np.ptp(returns[:, 0] - returns[:, 1]) <= self._rounding:
            return True
        varies = np.ptp(returns, axis=0).min() > self._rounding and len(set(returns[:, 0])) > 3
        if varies and np.corrcoef(returns.T)[0, 1] > 1 - 1e-9:
            return True
        both = self._present[:, first] & self._present[:, second]  # one may join late
        prizes = self._prizes[both][:, [first, second]]
        counts = abs(prizes).max(axis=1, initial=0) > self._tolerance
        prizes, seeds = prizes[counts], self._step_seeds[both][counts]
        if len(prizes) == 0 or (both.sum() == len(prizes) and np.ptp(prizes) <= self._rounding):
            return False  # they had no prize while they were both there, but for the time spent
        if (abs(prizes[:, 0] - prizes[:, 1]) <= self._tolerance).all():
            return True
        if (prizes[:, 0] * prizes[:, 1] <= 0).any():
            return False
        share = prizes[:, 0] / prizes.sum(axis=1)
        slack = 2 * self._tolerance / abs(prizes.sum(axis=1)).min()
        return all(np.ptp(share[seeds == seed]) <= slack for seed in set(seeds.tolist()))

    def _share_a_sum(self, by_side: np.ndarray, sizes: np.ndarray) -> bool:
        """Whether the sides' returns add up to the same in every episode."""
        slack = self._tolerance * sizes.sum()
        return any(np.ptp(by_side @ weights) <= slack for weights in (sizes, sizes**0))

    def _without_common_gain(
        self, by_side: np.ndarray
    ) -> Literal["competitive", "mixed", "unknown"]:
        """The kind of a game in which no episode was better than another for all the sides."""
        decided = np.ptp(by_side, axis=1) > self._tolerance
        if decided.sum() < 20:
            return "unknown"
        # That is no surprise among many, or if all can end with nothing. So look for one prize.
        is_costless = self._prizes.min() >= -self._tolerance
        can_all_fail = is_costless and (by_side.max(axis=1) <= self._tolerance).any()
        is_one_prize = np.ptp(by_side[decided].sum(axis=1)) <= self._tolerance * by_side.shape[1]
        if (by_side.shape[1] > 2 or can_all_fail) and not is_one_prize:
            return "mixed"
        # A prize that mostly goes to nobody might be one that each side could have as well.
        return "unknown" if can_all_fail and decided.mean() <= 0.5 else "competitive"

    def _are_opposed(self, first: int, second: int) -> bool:
        """Whether one's gains are the other's losses, and not just gains that it did not get."""
        prizes = self._prizes[:, [first, second]]
        if prizes.min() >= -self._tolerance or np.ptp(prizes, axis=0).min() <= self._tolerance:
            return False
        if np.corrcoef(prizes.T)[0, 1] < -0.4:
            return True
        for mine, theirs in (prizes.T, prizes.T[::-1]):
            when_i_gain = theirs[mine > self._tolerance]
            if len(when_i_gain) >= 4 and (when_i_gain < min(0, np.median(theirs))).all():
                return True
        return False
