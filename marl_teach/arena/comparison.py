"""Policies and trainers side by side, over several seeds, because one run proves little."""

import inspect
from collections.abc import Callable, Mapping
from itertools import chain, islice, product
from typing import Any

import numpy as np

from marl_teach.arena.driver import Driver
from marl_teach.arena.evaluation import (
    Estimates,
    as_table,
    cells,
    drive_one,
    episode_seeds,
    number_format,
    returns_of,
    team_estimate,
)
from marl_teach.arena.policies import Policies, Policy, PolicyError, name_of, require_policy
from marl_teach.arena.teams import is_team
from marl_teach.drawing import AGENT_COLORS, COLORS
from marl_teach.runtime.arguments import require_count
from marl_teach.runtime.progress_bar import progress_bar, quietly

ITSELF = "itself"


class Comparison(Estimates):
    """The result of `mt.compare`. It prints as a table, and `.plot()` draws it.

    By name: `.returns` has a score for each seed, `.mean` and `.interval` sum those up, and
    `.policies` and `.curves` have each seed's policy and, if it was trained, its learning curve.
    """

    def __init__(
        self,
        scores: Mapping[str, list[float]],
        policies: dict[str, list[Any]],
        curves: dict[str, list[Any]],
        measured: str,
    ) -> None:
        super().__init__(scores)
        self.policies, self.curves = policies, curves
        self.measured = measured  # what the scores are, in words

    def __repr__(self) -> str:
        rows = [["", "mean", "95% interval", "lowest seed", "highest seed"]]
        show = number_format(self.values())
        for name, score in self.items():
            ends = min(score.returns), max(score.returns)
            rows.append([str(name), *cells(score, show), *map(show, ends)])
        seeds = len(next(iter(self.returns.values())))
        return f"{self.measured}, over {seeds} seed{'s' * (seeds > 1)}\n{as_table(rows)}"

    def plot(self, measure: str | None = None) -> Any:
        """A figure of each seed's score, and of the trainers' curves: a line is the mean, and its
        band runs from the lowest seed to the highest. `measure` picks what a curve shows.
        """
        from marl_teach.drawing.plots import chart

        hues = [COLORS[AGENT_COLORS[n % len(AGENT_COLORS)]] for n in range(len(self))]
        colors = dict(zip(self, hues, strict=True))
        panels: dict[tuple[str, str], list[str]] = {}  # curves share axes if they share units
        for name, curves in self.curves.items():
            shared = [m for m in curves[0].measures if all(m in each.measures for each in curves)]
            if shared and measure in (None, *shared):
                panels.setdefault((curves[0].unit, measure or shared[0]), []).append(name)
        if measure is not None and not panels:
            known = {each for curves in self.curves.values() for each in curves[0].measures}
            raise KeyError(f"No curve has {measure!r}, only {sorted(known)}.")

        columns = len(panels) + 1
        figure, axes = chart(min(4.8 * columns, 11), 3.0, ncols=columns, squeeze=False)
        for left, ((unit, shown), names) in zip(axes[0], panels.items(), strict=False):
            for name in names:
                steps, values = _aligned(self.curves[name], shown)
                left.plot(steps, values.mean(axis=0), color=colors[name])
                band = values.min(axis=0), values.max(axis=0)
                left.fill_between(steps, *band, color=colors[name], alpha=0.2, linewidth=0)
            left.set(xlabel=unit, ylabel=shown, title="while training")
            left.xaxis.set_major_formatter("{x:,.10g}")
            left.locator_params(axis="x", nbins=4)
        right = axes[0, -1]
        for row, (name, score) in enumerate(self.items()):  # which is the curves' legend too
            right.plot(score.interval, [row, row], color=colors[name], linewidth=9, alpha=0.2)
            right.plot(score.returns, [row] * len(score.returns), "o", color=colors[name])
        right.set_yticks(range(len(self)), map(str, self), parse_math=False)
        right.set(ylim=(len(self) - 0.5, -0.5), title="each seed, and a 95% interval")
        right.set_xlabel(self.measured, parse_math=False)
        return figure


def compare(
    env: Any,
    entrants: Mapping[str, Any],
    seeds: int = 5,
    *,
    episodes: int = 100,
    against: Policy | str | None = None,
    measure: Callable[[Any], float] | None = None,
    max_steps: int | None = None,
) -> Comparison:
    """Score each entrant once for each seed from 0 up, in the same `episodes` as the others.

    An entrant is a policy, a dict of policies by agent, None for random play, or a trainer. A
    trainer is a function with a `seed` argument. It is called afresh for each seed, as
    `trainer(env, seed=seed)`, and returns a policy or a result that has a `.policy`.

    Alone or in a team, the entrant plays every seat. Among rivals it takes each seat in turn, and
    the policy `against` has the others: random play by default, or "itself". To score a policy in
    some other way, give a function `measure(policy)`.

    >>> import marl_teach as mt
    >>> entrants = {"nice": lambda seen, agent: 0, "nasty": lambda seen, agent: 1}
    >>> compare(mt.envs.MatrixGame("prisoners_dilemma"), entrants, seeds=2, against="itself")
    mean return when playing itself, over 2 seeds
           mean  95% interval  lowest seed  highest seed
    nice   3.00  3.00 to 3.00         3.00          3.00
    nasty  1.00  1.00 to 1.00         1.00          1.00
    """
    seeds, episodes = require_count("seeds", seeds), require_count("episodes", episodes)
    if not isinstance(entrants, Mapping) or not entrants:
        raise TypeError(
            'entrants is a dict of policies or trainers by name, such as {"random": None, '
            f'"PPO": mt.learn.ppo}}, not {entrants!r:.80}.'
        )
    for entrant in [*entrants.values(), None if against == ITSELF else against]:
        if not (_is_trainer(entrant) or isinstance(entrant, Mapping)):
            require_policy(entrant)  # now, and not after an hour's training
    driver = drive_one(env)

    policies: dict[str, list[Any]] = {name: [] for name in entrants}
    curves: dict[str, list[Any]] = {}
    scores: dict[str, list[float]] = {name: [] for name in entrants}
    with progress_bar("Training", len(entrants) * seeds, "runs", delay=3) as bar, quietly():
        for (name, entrant), seed in product(entrants.items(), range(seeds)):
            result = _train(name, entrant, env, seed) if _is_trainer(entrant) else entrant
            policies[name].append(result if callable(result) else getattr(result, "policy", result))
            if getattr(getattr(result, "curve", None), "steps", None):
                curves.setdefault(name, []).append(result.curve)
            bar.update()

    judge = _Judge(driver, policies, against, episodes, max_steps)
    with progress_bar("Scoring", len(entrants) * seeds, "runs", delay=3) as bar, quietly():
        for name, seed in product(entrants, range(seeds)):
            policy = policies[name][seed]
            try:
                scores[name].append(float(measure(policy)) if measure else judge(policy, seed))
            except PolicyError as error:
                raise PolicyError(f"For {name!r}, seed {seed}: {error}") from error.__cause__
            bar.update()
    measured = name_of(measure).replace("<lambda>", "score") if measure else judge.measured
    return Comparison(scores, policies, curves, measured.replace("_", " "))


class _Judge:
    """Scores a policy by playing it in the way that suits the game."""

    def __init__(
        self,
        driver: Driver,
        policies: Mapping[str, list[Policies]],
        against: Any,
        episodes: int,
        max_steps: int | None,
    ) -> None:
        self.driver, self.against = driver, against
        self.episodes, self.max_steps = episodes, max_steps
        team = is_team(driver)
        if team is None:  # random play earns nothing here, so see how the entrants are paid
            runs = product(episode_seeds(0, episodes), chain(*policies.values()))
            played = (returns_of(driver, policy, seed, max_steps) for seed, policy in runs)
            team = is_team(driver, islice((paid for paid in played if any(paid.values())), 1))
        other = "random play" if against is None else name_of(against)
        self.every_seat = True
        if len(driver.agents) == 1:
            self.measured = "mean return"
        elif team and against in (None, ITSELF):
            self.measured = "team's score"
        elif against == ITSELF:
            self.measured = "mean return when playing itself"
        else:
            self.every_seat = False
            self.measured = f"mean return {'with' if team else 'against'} {other}"

    def __call__(self, policy: Any, seed: int) -> float:
        driver, seeds = self.driver, episode_seeds(seed, self.episodes)
        if self.every_seat:
            played = [returns_of(driver, policy, each, self.max_steps) for each in seeds]
            return team_estimate(driver, played).mean
        by_seat = policy if isinstance(policy, Mapping) else dict.fromkeys(driver.agents, policy)
        means = []
        for n, (seat, mine) in enumerate(by_seat.items()):
            seated = dict.fromkeys(driver.agents, self.against) | {seat: mine}
            share = seeds[n :: len(by_seat)] or seeds
            returns = [returns_of(driver, seated, each, self.max_steps)[seat] for each in share]
            means.append(np.mean(returns))
        return float(np.mean(means))


def _is_trainer(entrant: Any) -> bool:
    """A trainer can be called as `(env, seed=...)`, and a policy as `(observation, agent)`."""
    if isinstance(entrant, type) or not callable(entrant):
        return False
    signature = inspect.signature(entrant)

    def takes(*args: Any, **kwargs: Any) -> bool:
        try:
            signature.bind(*args, **kwargs)
        except TypeError:
            return False
        return True

    named = "seed" in signature.parameters and "agent" not in signature.parameters
    if not (takes("env", seed=0) or takes("observation", "agent")):
        raise TypeError(
            f"{name_of(entrant)}{signature} is neither a policy(observation, agent) nor a "
            "trainer(env, seed). A trainer must take a seed, so that each run differs."
        )
    return takes("env", seed=0) and (named or not takes("observation", "agent"))


def _train(name: str, trainer: Callable[..., Any], env: Any, seed: int) -> Any:
    result = trainer(env, seed=seed)
    if getattr(result, "interrupted", False):  # a half-trained agent would make it unfair
        raise KeyboardInterrupt
    if not (hasattr(result, "policy") or callable(result) or isinstance(result, Mapping)):
        raise TypeError(
            f"The trainer {name!r} returned {result!r:.80}. It must return a policy, or a result "
            "that has a .policy."
        )
    return result


def _aligned(curves: list[Any], measure: str) -> tuple[np.ndarray, np.ndarray]:
    """Steps that every seed reached, and values[seed, step]. Seeds may measure at other steps."""
    first, last = max(c.steps[0] for c in curves), min(c.steps[-1] for c in curves)
    steps = np.linspace(first, last, 100)
    return steps, np.array([np.interp(steps, curve.steps, curve[measure]) for curve in curves])
