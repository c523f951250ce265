"""Policies and trainers side by side, over several seeds, because one run proves little."""

import csv
import inspect
import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, product
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from marl_teach.arena.evaluation import (
    Estimate,
    Estimates,
    Returns,
    as_table,
    cells,
    drive_one,
    number_format,
    play_each_side,
    returns_of,
    seats_of,
)
from marl_teach.arena.policies import Players, Policies, PolicyError, name_of
from marl_teach.arena.saved_runs import SavedRuns
from marl_teach.arena.traits import HOW_TO_DECLARE, MEANINGS, team_score, traits
from marl_teach.drawing import AGENT_COLORS, COLORS
from marl_teach.envs.base.makers import fragile_settings, with_settings
from marl_teach.runtime.arguments import require_count
from marl_teach.runtime.files import PathLike, as_text, write_atomically
from marl_teach.runtime.notebook import progress_bar, quietly
from marl_teach.runtime.seeds import COMPARING, episode_seeds

ITSELF = "itself"
BySide = list[list[float]]  # scores[side][episode]; in self-play one side has every seat

_last_comparison: "Callable[[], Comparison] | None" = None


@dataclass
class Run:
    """One entrant with one seed: its policy, and the episodes in which that was scored."""

    name: str
    seed: int
    policy: Any
    curve: Any = None
    is_new: bool = False  # whether it has just been trained
    is_scored: bool = False
    measured: float = 0.0  # by the user's own `measure`
    in_self_play: list[Returns] = field(default_factory=list)
    by_side: BySide = field(default_factory=list)


class Comparison(Estimates):
    """The result of `mt.compare`. It prints as a table, and `.plot()` draws it.

    By name: `.returns` has a score for each seed, `.mean` and `.interval` sum those up, and
    `.policies` and `.curves` have each seed's policy and, if it was trained, its learning curve.
    Where motives are mixed or unknown, `.self_play` has the scores with the entrant in every seat.
    Where they are unknown, `.by_agent[name]` has each agent's own returns in self-play.
    `.iqm` and `.iqm_interval` are the interquartile mean, as Agarwal and others (2021) advise.
    """

    self_play: Estimates | None = None
    by_agent: Mapping[str, Estimates] | None = None

    def __init__(self, scores: Estimates, measured: str, runs: Mapping[str, list[Run]]) -> None:
        super().__init__(scores)
        self.measured = measured  # what the scores are, in words
        self.seeds = {name: [r.seed for r in each if r.is_scored] for name, each in runs.items()}
        self.policies = {name: [run.policy for run in each] for name, each in runs.items()}
        curves = {name: [run.curve for run in each if run.curve] for name, each in runs.items()}
        self.curves = {name: each for name, each in curves.items() if each}

    @property
    def iqm(self) -> dict[str, float]:
        """The mean of the middle half of the seeds' scores, by name."""
        return {name: score.iqm for name, score in self.items()}

    @property
    def iqm_interval(self) -> dict[str, tuple[float, float]]:
        """A 95% bootstrap interval for each interquartile mean, by name."""
        return {name: score.iqm_interval for name, score in self.items()}

    def probability_of_improvement(self, name: str, other: str) -> float:
        """The chance that a run of `name` scores more than a run of `other`. A tie counts half."""
        gains = np.subtract.outer(self[name].returns, self[other].returns)
        return float(np.mean(np.sign(gains)) + 1) / 2

    def to_csv(self, path: PathLike, *, overwrite: bool = False) -> Path:
        """Write a row for each entrant and seed, for a spreadsheet or for `pandas.read_csv`."""
        columns = {"score": self} | ({"self_play": self.self_play} if self.self_play else {})
        text = io.StringIO()
        writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(["entrant", "seed", *columns])
        for name in self:
            scores = (each.returns[name] for each in columns.values())
            for row in zip(self.seeds[name], *scores, strict=True):
                writer.writerow([as_text(str(name)), *row])
        return write_atomically(path, text.getvalue().encode("utf-8-sig"), overwrite=overwrite)

    def __repr__(self) -> str:
        if not self:
            return "No run has been scored."
        rows = [["", "mean", "95% interval", "lowest seed", "highest seed"]]
        rows[0] += ["in self-play", "95% interval"] if self.self_play else []
        show = number_format([*self.values(), *(self.self_play or {}).values()])
        for name, score in self.items():
            ends = min(score.returns), max(score.returns)
            rows.append([str(name), *cells(score, show), *map(show, ends)])
            rows[-1] += cells(self.self_play[name], show) if self.self_play else []
        counts = sorted({len(scores) for scores in self.returns.values()})
        seeds = f"{' or '.join(map(str, counts))} seed{'s' * (counts != [1])}"
        text = f"{self.measured}, over {seeds}\n{as_table(rows)}"
        if not self.by_agent:
            return text
        rows = [["each agent in self-play", "mean", "95% interval"]]
        for name, agents in self.by_agent.items():
            rows += [[f"{name}, as {a}", *cells(score, show)] for a, score in agents.items()]
        return f"{text}\n\n{as_table(rows)}\n{MEANINGS['unknown']}\n{HOW_TO_DECLARE}"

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
            bar = {"linewidth": 9, "alpha": 0.2, "solid_capstyle": "butt"}  # a cap would add length
            right.plot(score.interval, [row, row], color=colors[name], **bar)
            right.plot(score.returns, [row] * len(score.returns), "o", color=colors[name])
        right.set_yticks(range(len(self)), map(str, self), parse_math=False)
        right.set(ylim=(len(self) - 0.5, -0.5), title="each seed, and a 95% interval")
        right.set_xlabel(self.measured, parse_math=False)
        return figure


def compare(
    env: Any,
    entrants: Mapping[str, Any],
    seeds: int | Iterable[int] = 5,
    *,
    episodes: int = 100,
    against: Policies | str = None,
    measure: Callable[[Any], float] | None = None,
    max_steps: int | None = None,
    jobs: int = 1,
    folder: PathLike | None = None,
) -> Comparison:
    """Score each entrant once for each seed, in the same `episodes` as the others.

    `seeds` is a list of seeds, or how many to take from 0 up.

    An entrant is a policy, a dict of policies by agent, None for random play, or a trainer. A
    trainer is a function with a `seed` argument. It is called afresh for each seed, as
    `trainer(env, seed=seed)`, and returns a policy or a result that has a `.policy`. It is scored
    on episodes that it has not trained on.

    Alone or in a team, the entrant plays every seat. Otherwise it takes each side in turn, and
    `against` has the other seats: random play by default, a policy, a dict of them by agent, or
    "itself". Where motives are mixed, the score in self-play is shown too. To score a policy in
    some other way, give a function `measure(policy)`.

    `jobs` is how many processes train at once, or -1 for one to a core; the results are the same.
    After an error or an interrupt, `mt.last_comparison()` has the runs that finished. With a
    `folder` they are kept on disk too, and the same call later trains only those that are missing.

    >>> import marl_teach as mt
    >>> entrants = {"nice": lambda seen, agent: 0, "nasty": lambda seen, agent: 1}
    >>> table = compare(mt.envs.MatrixGame("prisoners_dilemma"), entrants, seeds=2)
    >>> table.mean["nice"] < table.mean["nasty"], table.self_play.mean
    (True, {'nice': 3.0, 'nasty': 1.0})
    """
    global _last_comparison
    seeds = _seed_list(seeds)
    jobs = -1 if jobs == -1 else require_count("jobs", jobs)
    if not isinstance(entrants, Mapping) or not entrants:
        raise TypeError(
            'entrants is a dict of policies or trainers by name, such as {"random": None, '
            f'"PPO": mt.learn.ppo}}, not {entrants!r:.80}.'
        )
    trainers = {name: each for name, each in entrants.items() if _is_trainer(each)}
    saved = {n: SavedRuns(folder, n, env, each) for n, each in trainers.items() if folder}
    judge = _Judge(env, episodes, against, measure, max_steps)
    runs: dict[str, dict[int, Run]] = {name: {} for name in entrants}

    def comparison() -> Comparison:
        return judge.comparison({n: [r[s] for s in seeds if s in r] for n, r in runs.items()})

    # Whatever needs no training goes first, and then a seed at a time, so a mistake shows early.
    ready = [Run(n, seed, entrants[n]) for seed in seeds for n in entrants if n not in trainers]
    untrained = []
    for seed, name in product(seeds, trainers):
        kept = saved[name].get(seed) if name in saved else None
        if kept:
            ready.append(Run(name, seed, *kept))
        else:
            untrained.append(Run(name, seed, trainers[name]))

    _last_comparison = comparison
    with progress_bar("Comparing", len(seeds) * len(entrants), "runs", delay=3) as bar, quietly():
        try:
            for run in chain(ready, _train_all(judge, untrained, jobs)):
                runs[run.name][run.seed] = run
                if run.is_new and run.name in saved:
                    saved[run.name].put(run.seed, (run.policy, run.curve))
                if not run.is_scored:
                    judge.score(run)
                bar.update()
        except (Exception, KeyboardInterrupt) as error:
            finished = sum(len(runs[name]) for name in trainers)
            if finished:
                error.add_note(f"mt.last_comparison() has the {finished} trained so far.")
            raise
        finally:
            for each in saved.values():
                each.close()
    return comparison()


def _seed_list(seeds: Any) -> list[int]:
    if not isinstance(seeds, Iterable):
        return list(range(require_count("seeds", seeds)))
    seeds = [require_count("A seed", seed, least=0) for seed in seeds]
    if not seeds or len(set(seeds)) < len(seeds):
        raise ValueError(f"seeds is a count, or a list of different seeds, not {seeds!r:.80}.")
    return seeds


def _train_all(judge: "_Judge", runs: list[Run], jobs: int) -> Iterator[Run]:
    """Each run, trained, as soon as it is ready. Until then, its `policy` is the trainer."""
    if jobs == 1 or not runs:
        yield from (_train(judge.env, run) for run in runs)
        return
    import joblib

    tasks = [joblib.delayed(_train_and_score)(judge, run) for run in runs]
    if joblib.parallel.get_active_backend()[0].supports_return_generator:
        yield from joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1)(tasks)
        return
    with joblib.Parallel(jobs) as parallel:  # Ray's back end, which returns all or nothing
        size = joblib.effective_n_jobs(jobs)
        for start in range(0, len(tasks), size):
            yield from parallel(tasks[start : start + size])


@quietly()
def _train_and_score(judge: "_Judge", run: Run) -> Run:
    """The work of another process."""
    run = _train(judge.env, run)
    with suppress(Exception):  # keep the training; scoring it again will show what is wrong
        judge.score(run)
    return run


def last_comparison() -> Comparison:
    """The runs of the latest `mt.compare`: those that finished, if it failed or was interrupted.

    >>> import marl_teach as mt
    >>> _ = compare(mt.envs.Nim, {"random": None}, seeds=2, episodes=4)
    >>> last_comparison().policies
    {'random': [None, None]}
    """
    if _last_comparison is None:
        raise LookupError("mt.compare has not been run since Python or the kernel started.")
    return _last_comparison()


class _Judge:
    """Scores a policy by playing it in the way that suits the game."""

    def __init__(
        self, env: Any, episodes: int, against: Any, measure: Any, max_steps: int | None
    ) -> None:
        self.env, self.against, self.measure = env, against, measure
        self.driver = driver = drive_one(env)
        self.episodes = require_count("episodes", episodes)
        self.max_steps = None if max_steps is None else require_count("max_steps", max_steps)
        if measure is not None:
            if not (callable(measure) and _takes(measure, "policy")):
                raise TypeError(f"measure is a function of one policy, not {measure!r:.80}.")
            return
        if isinstance(against, str) and against != ITSELF:
            raise ValueError(f'against is a policy, a dict of them or "itself", not {against!r}.')
        game = traits(driver.env)
        self.kind = game.kind
        self.sides = [] if self._plays_every_seat(self.kind) else seats_of(game)
        driver.reset(0)
        if against != ITSELF:  # try it now, and not after an hour's training
            returns_of(driver, against, 0, max_steps=10)

    def __getstate__(self) -> dict[str, Any]:
        """Another process gets a game of its own."""
        return vars(self) | {"driver": None, "settings": fragile_settings(self.env)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.driver = drive_one(with_settings(self.env, state["settings"]))

    def score(self, run: Run) -> None:
        """Play the episodes that this kind of game calls for."""
        try:
            if self.measure:
                Players(self.driver, run.policy, run.seed)  # which checks it, and resets it
                run.measured = float(self.measure(run.policy))
            else:
                self._play(run)
        except PolicyError as error:
            raise PolicyError(f"For {run.name!r}, seed {run.seed}: {error}") from error.__cause__
        run.is_scored = True

    def comparison(self, runs: Mapping[str, list[Run]]) -> Comparison:
        """The table of the runs that have been scored."""
        scored = {name: [run for run in each if run.is_scored] for name, each in runs.items()}
        scored = {name: each for name, each in scored.items() if each}

        def scores(of: Callable[[Run], BySide]) -> Estimates:
            return Estimates({name: _over_seeds(map(of, each)) for name, each in scored.items()})

        if self.measure:
            measured = name_of(self.measure).replace("<lambda>", "score").replace("_", " ")
            own = {n: Estimate([run.measured for run in each], []) for n, each in scored.items()}
            return Comparison(Estimates(own), measured, runs)

        # Where random play earns nothing, the entrants' play may show what kind of game it is.
        env = self.driver.env
        kind = traits(env, [each[0].policy for each in scored.values()]).kind

        def in_self_play(run: Run) -> BySide:
            if kind == "cooperative":
                return [[team_score(env, returns) for returns in run.in_self_play]]
            return [[fmean(returns.values()) for returns in run.in_self_play]]

        if self._plays_every_seat(kind):
            titles = {"single": "mean return", "cooperative": "team's score"}
            measured = titles.get(kind, "mean return when playing itself")
            result = Comparison(scores(in_self_play), measured, runs)
        else:
            meets = "with" if kind == "cooperative" else "against"
            measured = f"mean return {meets} {_name_of_others(self.against)}"
            result = Comparison(scores(lambda run: run.by_side), measured, runs)
            if kind in ("mixed", "unknown"):
                result.self_play = scores(in_self_play)
        if kind == "unknown":
            result.by_agent = {name: _by_agent(each) for name, each in scored.items()}
        return result

    def _plays_every_seat(self, kind: str) -> bool:
        is_own_team = kind == "cooperative" and self.against is None
        return kind == "single" or is_own_team or self.against == ITSELF

    def _play(self, run: Run) -> None:
        driver, seeds = self.driver, episode_seeds(run.seed, self.episodes, COMPARING)
        Players(driver, run.policy, run.seed)  # which refuses a seat that the game lacks
        if self._plays_every_seat(self.kind) or self.kind in ("mixed", "unknown"):
            run.in_self_play = [returns_of(driver, run.policy, s, self.max_steps) for s in seeds]
        if not self._plays_every_seat(self.kind):
            pair = run.policy, self.against
            run.by_side = play_each_side(driver, *pair, self.sides, seeds, self.max_steps)


def _name_of_others(against: Policies) -> str:
    if isinstance(against, Mapping):
        return "the given policies"
    return "random play" if against is None else name_of(against)


def _over_seeds(runs: Iterable[BySide]) -> Estimate:
    """From each seed's scores. Each side that the entrant took counts the same."""
    runs = list(runs)
    means = [fmean(map(fmean, sides)) for sides in runs]
    return Estimate(means, [score for sides in runs for side in sides for score in side])


def _by_agent(runs: Sequence[Run]) -> Estimates:
    estimates = Estimates()
    for agent in runs[0].in_self_play[0]:
        own = ([[returns.get(agent, 0.0) for returns in run.in_self_play]] for run in runs)
        estimates[agent] = _over_seeds(own)
    return estimates


def _takes(function: Callable[..., Any], *args: Any, **kwargs: Any) -> bool:
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def _is_trainer(entrant: Any) -> bool:
    """A trainer can be called as `(env, seed=...)`, and a policy as `(observation, agent)`."""
    if isinstance(entrant, type) or not callable(entrant):
        return False
    signature = inspect.signature(entrant)
    trains, plays = _takes(entrant, "env", seed=0), _takes(entrant, "observation", "agent")
    if not (trains or plays):
        raise TypeError(
            f"{name_of(entrant)}{signature} is neither a policy(observation, agent) nor a "
            "trainer(env, seed). A trainer must take a seed, so that each run differs."
        )
    named = "seed" in signature.parameters and "agent" not in signature.parameters
    return trains and (named or not plays)


def _train(env: Any, run: Run) -> Run:
    # Sums are rounded otherwise on more threads, and joblib's processes get fewer than this one.
    with threadpool_limits(1):
        result = run.policy(env, seed=run.seed)
    if not (hasattr(result, "policy") or callable(result) or isinstance(result, Mapping)):
        raise TypeError(
            f"The trainer {run.name!r} returned {result!r:.80}. It must return a policy, or a "
            "result that has a .policy."
        )
    policy = result if callable(result) else getattr(result, "policy", result)
    curve = getattr(result, "curve", None)
    curve = curve if getattr(curve, "steps", None) else None
    return Run(run.name, run.seed, policy, curve, is_new=True)


def _aligned(curves: list[Any], measure: str) -> tuple[np.ndarray, np.ndarray]:
    """Steps that every seed reached, and values[seed, step]. Seeds may measure at other steps."""
    first, last = max(c.steps[0] for c in curves), min(c.steps[-1] for c in curves)
    steps = np.linspace(first, last, 100)
    return steps, np.array([np.interp(steps, curve.steps, curve[measure]) for curve in curves])
