"""How well policies do in any game: mean returns, and how far they can be trusted."""

import math
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from statistics import fmean
from typing import Any

import numpy as np

from marl_teach.arena.driver import SEE_DOCTOR, Agent, Driver, drive
from marl_teach.arena.policies import Players, Policies
from marl_teach.arena.traits import Traits, team_score, traits
from marl_teach.envs.base.makers import as_instance
from marl_teach.runtime.arguments import require_count
from marl_teach.runtime.notebook import progress_bar
from marl_teach.runtime.seeds import episode_seeds

Returns = dict[Agent, float]  # of one episode
Summary = Callable[[list[Any]], float]  # from the values that an agent had in an episode


@dataclass(frozen=True, repr=False)
class Estimate:
    """The mean of independent `returns`, with a 95% confidence interval.

    Where each return is itself a mean, as a seed's is, `episodes` has what those were made from.

    >>> Estimate([1.0, 2.0, 3.0, 6.0])
    3.00 (95% interval -0.44 to 6.46)
    """

    returns: list[float]
    episodes: list[float] | None = None

    @property
    def mean(self) -> float:
        """The mean of the returns."""
        return fmean(self.returns)

    @property
    def interval(self) -> tuple[float, float]:
        """Low and high: Student's t interval, widened for an outcome that is too rare to show."""
        if len(self.returns) == 1:
            return -math.inf, math.inf
        low, high = _t_interval(self.returns)
        episodes = self.returns if self.episodes is None else self.episodes
        if episodes:
            below, above = _margins(episodes)
            low, high = min(low, self.mean - below), max(high, self.mean + above)
        return low, high

    @property
    def iqm(self) -> float:
        """The interquartile mean: that of the middle half, which one odd run does not move."""
        from scipy.stats import trim_mean

        return float(trim_mean(self.returns, 0.25))

    @property
    def iqm_interval(self) -> tuple[float, float]:
        """A 95% interval for that, by the percentile bootstrap.

        With few runs the plain one is too narrow, so it is widened as Student's t widens z.
        """
        from scipy.special import ndtr, stdtrit
        from scipy.stats import trim_mean

        count = len(self.returns)
        if count == 1:
            return -math.inf, math.inf
        resampled = np.random.default_rng(0).choice(self.returns, (2_000, count))
        tail = ndtr(math.sqrt(count / (count - 1)) * stdtrit(count - 1, 0.025))
        low, high = np.quantile(trim_mean(resampled, 0.25, axis=1), [tail, 1 - tail])
        return float(low), float(high)

    def __repr__(self) -> str:
        return "{} (95% interval {})".format(*cells(self, number_format([self])))


def _t_interval(values: list[float]) -> tuple[float, float]:
    from scipy.special import stdtrit

    mean, count = fmean(values), len(values)
    half = float(stdtrit(count - 1, 0.975) * np.std(values, ddof=1)) / math.sqrt(count)
    return mean - half, mean + half


def _margins(returns: list[float]) -> tuple[float, float]:
    """How far an interval must reach below and above the mean, if one more episode were extreme.

    An agent that loses one game in a hundred wins all of a hundred 37% of the time, and Student's
    t then has no width. So, as Agresti and Coull do for a proportion, each end is worked out with
    one more return: the worst or the best seen. If the returns are all much alike, they do not
    show how bad a loss is, and it is taken to be as far from them as -1 is from 1.
    """
    mean, worst, best = fmean(returns), min(returns), max(returns)
    size = max(-worst, best)
    if best - worst <= size / 2:
        worst, best = mean - (2 * size or 1), mean + (2 * size or 1)
    return mean - _t_interval([*returns, worst])[0], _t_interval([*returns, best])[1] - mean


def number_format(estimates: Iterable[Estimate]) -> Callable[[float], str]:
    """Writes numbers with one count of decimals, which suits the largest of these."""
    size = max(max(abs(each.mean), float(np.std(each.returns))) for each in estimates) or 1
    return f"{{:z,.{max(0, 2 - math.floor(math.log10(size)))}f}}".format


def cells(estimate: Estimate, show: Callable[[float], str]) -> list[str]:
    """A mean and its interval, as text."""
    return [show(estimate.mean), " to ".join(map(show, estimate.interval))]


class Estimates(dict[Any, Estimate]):
    """An `Estimate` for each name. `result[name].mean` is also `result.mean[name]`."""

    @property
    def returns(self) -> dict[Any, list[float]]:
        """What each was made from, by name."""
        return {name: estimate.returns for name, estimate in self.items()}

    @property
    def mean(self) -> dict[Any, float]:
        """Each mean, by name."""
        return {name: estimate.mean for name, estimate in self.items()}

    @property
    def interval(self) -> dict[Any, tuple[float, float]]:
        """Each 95% confidence interval as (low, high), by name."""
        return {name: estimate.interval for name, estimate in self.items()}

    def __missing__(self, name: Any) -> Estimate:
        raise KeyError(f"There is no {name!r} here, only {list(self)}.")


class Evaluation(Estimates):
    """The result of `mt.evaluate`: `.mean`, `.interval` and `.returns` are dicts by agent.

    In a cooperative game `.team` has the same three for the team's score; otherwise it is None.
    `.lengths` has them for the steps in an episode, and `.info[key]` for each measure asked for.
    """

    team: Estimate | None
    lengths: Estimate
    info: dict[str, Estimate]

    def __repr__(self) -> str:
        episodes = len(self.lengths.returns)
        rows = [[f"{episodes:,} episode{'s' * (episodes > 1)}", "mean return", "95% interval"]]
        estimates = {**self, "team's score": self.team} if self.team else self
        show = number_format(estimates.values())
        rows += [[str(name), *cells(each, show)] for name, each in estimates.items()]
        measures = [f"{name}: {each}" for name, each in self.info.items()]
        return "\n".join(
            [as_table(rows), f"steps in an episode: {self.lengths.mean:,.1f}", *measures]
        )


def evaluate(
    env: Any,
    policies: Policies = None,
    episodes: int = 100,
    seed: int | None = 0,
    *,
    max_steps: int | None = None,
    info: Iterable[str] | Mapping[str, Summary] = (),
) -> Evaluation:
    """Play a game of any number of agents many times, and give each agent's mean return.

    `env` is an environment, its class, a function that makes one or a registered id. `policies` is
    one for everybody, or a dict by agent; None, or an agent left out, plays at random. `max_steps`
    cuts off episodes that might never end.

    `info` names keys of the game's `info` to measure too. A flag, such as "crashed", gives the
    share of episodes in which any agent had it, and a number gives the agents' mean last value. For
    anything else give a function of an agent's list of values, as in `info={"fuel": sum}`.

    >>> import marl_teach as mt
    >>> score = evaluate(mt.envs.TicTacToe, {"player_1": mt.agents.Minimax(seed=0)}, episodes=20)
    >>> low, high = score.interval["player_1"]
    >>> 0 < low <= score.mean["player_1"] <= high, score.team
    (True, None)
    """
    episodes = require_count("episodes", episodes)
    max_steps = None if max_steps is None else require_count("max_steps", max_steps)
    info = [info] if isinstance(info, str) else info
    summaries = dict(info) if isinstance(info, Mapping) else dict.fromkeys(info)
    driver = drive_one(env)
    played, logs = [], []
    with progress_bar("Playing", episodes, "episodes", delay=3) as bar:
        for each in episode_seeds(seed, episodes):
            logs.append(_Log(driver, summaries))
            played.append(returns_of(driver, policies, each, max_steps, logs[-1].after_step))
            bar.update()
    agents = dict.fromkeys(agent for returns in played for agent in returns)
    result = Evaluation({a: Estimate([returns.get(a, 0.0) for returns in played]) for a in agents})
    result.team = team_estimate(driver, played, traits(driver.env, [policies]))
    result.lengths = Estimate([log.steps for log in logs])
    result.info = {key: _measure(logs, key, summary) for key, summary in summaries.items()}
    return result


class _Log:
    """An episode's length, and what its `info` held for some keys."""

    def __init__(self, driver: Driver, keys: Iterable[str]) -> None:
        self.driver, self.steps = driver, 0
        self.values: dict[str, dict[Agent, list[Any]]] = {key: {} for key in keys}
        self._finished: set[Agent] = set()

    def after_step(self) -> None:
        self.steps += 1
        if not self.values:
            return
        driver = self.driver
        finishing = [a for a in driver.infos if driver.is_finished(a) and a not in self._finished]
        self._finished.update(finishing)
        for agent, key in product([*driver.acting, *finishing], self.values):
            info = driver.infos.get(agent) or {}
            if key in info:
                self.values[key].setdefault(agent, []).append(info[key])


def _measure(logs: Sequence[_Log], key: str, summary: Summary | None) -> Estimate:
    episodes = [list(log.values[key].values()) for log in logs]  # [episode][agent][step]
    values = [value for episode in episodes for agent in episode for value in agent]
    if not values:
        known = sorted({str(key) for info in logs[-1].driver.infos.values() for key in info})
        raise KeyError(f"No info had the key {key!r}. At the end, the keys were {known}.")
    if summary is not None:
        return Estimate([fmean(map(summary, each)) if each else 0.0 for each in episodes])
    if all(isinstance(value, bool | np.bool_) for value in values):
        return Estimate([float(any(map(any, each))) for each in episodes])
    if not all(isinstance(value, numbers.Real) for value in values):
        raise TypeError(
            f"info[{key!r}] is neither a flag nor a number. Give a function that turns a list of "
            f"them into a number: info={{{key!r}: function}}."
        )
    return Estimate([fmean(agent[-1] for agent in each) for each in episodes if each])


def drive_one(env: Any) -> Driver:
    """A driver for an environment, however it is named."""
    return drive(as_instance(env))


def returns_of(
    driver: Driver,
    policies: Policies,
    seed: int,
    max_steps: int | None = None,
    after_step: Callable[[], None] | None = None,
) -> Returns:
    """The returns of one episode. Like `record`, but quicker, since it keeps nothing to replay."""
    driver.reset(seed)
    for action in Players(driver, policies, seed).actions(max_steps):
        driver.step(action)
        if after_step:
            after_step()
    if not all(map(math.isfinite, driver.returns.values())):
        raise ValueError(f"Nobody can win with returns of {driver.returns}. {SEE_DOCTOR}")
    return dict(driver.returns)


def seats_of(game: Traits) -> list[list[Agent]]:
    """What one policy takes when another has the rest: each side, or in a team each seat."""
    sides = list(game.sides.values())
    return [[agent] for agent in sides[0]] if len(sides) == 1 else sides


def play_each_side(
    driver: Driver,
    policies: Policies,
    others: Policies,
    sides: Sequence[Sequence[Agent]],
    seeds: Sequence[int],
    max_steps: int | None,
    as_team: bool = False,
) -> list[list[float]]:
    """scores[side][episode]: the mean return of the side that `policies` took, or the team's score.

    It takes each side in turn, for an equal share of the seeds, and `others` has the rest.
    """
    agents = [agent for side in sides for agent in side]
    mine, theirs = (
        dict(each) if isinstance(each, Mapping) else dict.fromkeys(agents, each)
        for each in (policies, others)
    )
    my_seats = [[agent for agent in side if agent in mine] for side in sides]
    taken = [seats for seats in my_seats if seats]
    share = max(1, len(seeds) // max(1, len(taken)))
    scores: list[list[float]] = [[] for _ in taken]
    for number, seats in enumerate(taken):
        seated = theirs | {seat: mine[seat] for seat in seats}
        for seed in seeds[number * share : (number + 1) * share] or seeds[:1]:
            returns = returns_of(driver, seated, seed, max_steps)
            own = fmean(returns.get(seat, 0.0) for seat in seats)
            scores[number].append(team_score(driver.env, returns) if as_team else own)
    return scores


def team_estimate(driver: Driver, played: Sequence[Returns], game: Traits) -> Estimate | None:
    """The team's score over some episodes, or None if the agents are not a team."""
    if game.kind != "cooperative":
        return None
    return Estimate([team_score(driver.env, returns) for returns in played])


def as_table(rows: Sequence[Sequence[str]]) -> str:
    """Rows of text in columns: names to the left, and numbers to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
        for name, *cells in rows
    )
