"""What every trainer shares: its result, its progress and curve, and surviving an interrupt.

with Monitor("My method", total=steps, unit="steps", seconds=seconds, show=show) as monitor:
    while monitor.running:
        ...                                       # learn
        monitor.record(step, {"return": score})   # or monitor.advance(step)
return monitor.result(policy, score_in=env)
"""

import math
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import zip_longest
from types import TracebackType
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, overload

from marl_teach.learn.toolkit.scoring import Score, score
from marl_teach.runtime.arguments import require_between, require_count
from marl_teach.runtime.notebook import notebook_shell, progress_bar, quiet, quietly, wrapped

if TYPE_CHECKING:
    from marl_teach.drawing.plots import Chart

P = TypeVar("P")
T = TypeVar("T", bound="Training[Any]")

REDRAW_SECONDS = 0.4  # the shortest wait between two pictures
DRAWING_SHARE = 0.2  # the most of a run's time that may go on drawing it
TEST_SECONDS = 3  # the most that the test of a short run takes; a long one may add a quarter

clock = time.perf_counter
_last_interrupted: "Training[Any] | None" = None


@dataclass
class Curve:
    """What was measured during training: `curve.steps`, and `curve[name]` for each measure.

    `curve.measures` has those that say how well it plays, by name, and `curve.diagnostics` those
    for finding out why, such as a loss. `curve[name]` finds either.

    >>> curve = Curve("games")
    >>> curve.add(100, {"draws": 0.25})
    >>> curve.steps, curve["draws"]
    ([100], [0.25])
    """

    unit: str  # what `steps` counts
    log: bool = False  # whether it is best seen on logarithmic axes
    steps: list[int] = field(default_factory=list)
    measures: dict[str, list[float]] = field(default_factory=dict)
    diagnostics: dict[str, list[float]] = field(default_factory=dict)

    def add(self, step: int, measures: Mapping[str, float], **diagnostics: float) -> None:
        """One more point. Give the same measures every time; a diagnostic may start late."""
        for name, value in measures.items():
            self.measures.setdefault(name, []).append(float(value))
        for name, value in diagnostics.items():
            if name not in self.diagnostics:
                self.diagnostics[name] = [math.nan] * len(self.steps)
            self.diagnostics[name].append(float(value))
        self.steps.append(step)

    def __getitem__(self, name: str) -> list[float]:
        known = self.measures | self.diagnostics
        if name not in known:
            raise KeyError(f"Nothing called {name!r} was measured, only {list(known)}.")
        return known[name]

    def drop_unfinished_point(self) -> None:
        """An interrupt can land in the middle of `add`."""
        for values in (self.measures | self.diagnostics).values():
            del values[len(self.steps) :]

    def draw(self, axes: Any) -> None:
        """Draw every measure on matplotlib axes."""
        for name, values in self.measures.items():
            axes.plot(self.steps, values, label=name)
        axes.set_xlabel(self.unit)
        if self.log and any(value > 0 for values in self.measures.values() for value in values):
            axes.set(xscale="log", yscale="log")
        else:
            axes.xaxis.set_major_formatter("{x:,.10g}")
            axes.locator_params(axis="x", nbins=5)
        if len(self.measures) == 1:
            axes.set_ylabel(next(iter(self.measures)))
        elif self.measures:
            axes.legend(frameon=False)

    def plot(self) -> "Chart":
        """The curve as a figure."""
        from marl_teach.drawing.plots import chart

        figure, axes = chart()
        self.draw(axes)
        return figure

    def plot_diagnostics(self) -> "Chart":
        """A small panel for each diagnostic, since their scales differ."""
        from marl_teach.drawing.plots import chart

        if not self.diagnostics:
            raise ValueError("This curve has no diagnostics. curve.plot() shows its measures.")
        rows = math.ceil(len(self.diagnostics) / 3)
        figure, _ = chart(9, 2.1 * rows, nrows=rows, ncols=3)
        for axes, name in zip_longest(figure.axes, self.diagnostics):
            if name is None:
                axes.set_visible(False)
            else:
                Curve(self.unit, steps=self.steps, measures={name: self[name]}).draw(axes)
                axes.locator_params(axis="x", nbins=3)
        return figure


@dataclass(repr=False)
class Training(Generic[P]):
    """What a trainer returns.

    policy: what it learnt, to call as `policy(observation, agent)` or to keep with `.save(path)`
    curve: how it went; `curve[name]` lists one measure at each of `curve.steps`
    method: the name of the algorithm
    steps: how many were done, in `curve.unit`, such as games
    seconds: how long they took
    interrupted: whether it was stopped early, as the result from `last_interrupted()` was
    score: a short test of `policy` on new episodes, if the trainer makes one: `score.means`,
        `score.estimates` and `score.at_random`, by measure
    suggested: the settings that were taken from the game's own `suggested_settings`
    checkpoints: the policies that `checkpoints=` asked for, evenly spaced; the last is `policy`

    >>> with Monitor("Counting", total=3, unit="steps") as monitor:
    ...     monitor.record(3, {"score": 0.5})
    >>> monitor.result(policy=max)
    <Counting: 3 steps in ... s, score 0.5. The agent is its .policy>
    """

    policy: P
    curve: Curve
    method: str
    steps: int
    seconds: float
    interrupted: bool
    score: Score | None = field(default=None, kw_only=True)
    suggested: dict[str, Any] = field(default_factory=dict, kw_only=True)
    checkpoints: list[P] = field(default_factory=list, kw_only=True)

    def plot(self) -> "Chart":
        """The learning curve as a figure."""
        return self.curve.plot()

    def __repr__(self) -> str:
        done = f"{self.steps:,} {self.curve.unit} in {self.seconds:.1f} s"
        done += " with the game's suggested settings" if self.suggested else ""
        advice = ""
        if self.interrupted:  # the curve's last point is then not of this policy
            done = f"interrupted after {done}"
        elif self.score:
            done += f", {self.score}" if self.score.means else ""
            advice = self.score.advice and f"{self.score.advice} "
        else:
            done += "".join(f", {name} {v[-1]:.3g}" for name, v in self.curve.measures.items() if v)
        return f"<{self.method}: {done}. {advice}The agent is its .policy>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(wrapped(repr(self)))


def last_interrupted() -> Training[Any]:
    """What the latest trainer to be interrupted had learnt, as the result that it would return.

    >>> with Monitor("Counting", total=10, unit="steps") as monitor:
    ...     monitor.advance(3)
    ...     raise KeyboardInterrupt  # as the stop button does
    >>> try:
    ...     monitor.result(policy=max)
    ... except KeyboardInterrupt:
    ...     print(last_interrupted().steps)
    3
    """
    if _last_interrupted is None:
        raise LookupError("No trainer has been interrupted since Python or the kernel started.")
    return _last_interrupted


def policy_of(init: Any) -> Any:
    """The policy to go on from, given a trainer's `init=`: a result or a policy."""
    return getattr(init, "policy", init)


def step_limit(steps: int | None, seconds: float | None, default: int) -> float:
    """A Monitor's `total`, from a trainer's arguments. With `seconds` alone it is infinite."""
    if steps is None:
        return default if seconds is None else math.inf
    return require_count("steps", steps)


class Monitor:
    """Shows a training loop's progress, and keeps what was learnt if it is interrupted.

    A notebook gets one picture, redrawn in place; a terminal gets a bar once the run has proved
    slow. `show=False` gives neither. `picture(curve)` may return a figure to replace the plain one.

    An interrupt ends the `with` block quietly, so that the trainer can make its policy. `result`
    keeps that for `last_interrupted()` and raises the interrupt again, so no later statement runs.

    `snapshot()` gives a copy of the policy as it is now, for `checkpoints` and for `callback`. That
    is called with the result so far at each point of the curve, and may raise StopIteration to end
    the run. Whatever is in `diagnostics` is added to each point.
    """

    def __init__(
        self,
        method: str,
        total: float,
        unit: str,
        *,
        seconds: float | None = None,
        show: bool = True,
        log: bool = False,
        picture: "Callable[[Curve], Chart]" = Curve.plot,
        checkpoints: int = 0,
        callback: Callable[[Training[Any]], Any] | None = None,
        snapshot: Callable[[], Any] = lambda: None,
    ) -> None:
        if not (callback is None or callable(callback)):
            raise TypeError(f"callback is a function, not {callback!r:.80}.")
        self._callback, self._snapshot, self._stopped = callback, snapshot, False
        self._checkpoints = require_count("checkpoints", checkpoints, 0, 1000)
        self._kept: list[Any] = []
        self.diagnostics: dict[str, float] = {}
        self.method, self.total, self.curve = method, total, Curve(unit, log)
        self.steps, self.seconds, self.interrupted = 0, 0.0, False
        self._time_limit = math.inf
        if seconds is not None:
            self._time_limit = require_between("seconds", seconds, 0.001, math.inf)
        self._picture, self._show = picture, show
        self._in_notebook = show and not quiet.get() and notebook_shell() is not None
        self._in_terminal = show and not self._in_notebook and _has_terminal()
        self._handle: Any = None

    def __enter__(self) -> Self:
        self._bar = progress_bar(
            self.method, self.total, self.curve.unit, disable=not self._in_terminal
        )
        self._began = clock()
        self._next_drawing = self._began + REDRAW_SECONDS
        return self

    @property
    def progress(self) -> float:
        """From 0 to 1: how much of the steps or of the time is used, whichever is more."""
        return min(1, max(self.steps / self.total, (clock() - self._began) / self._time_limit))

    @property
    def running(self) -> bool:
        """Whether there are steps and time left."""
        return self.progress < 1 and not self._stopped

    def advance(self, step: int) -> None:
        """Say that `step` of the total are done."""
        self._bar.update(step - self.steps)
        self.steps = step
        if self._checkpoints:
            due = min(int(self.progress * self._checkpoints + 1e-9), self._checkpoints - 1)
            self._kept += [self._snapshot() for _ in range(due - len(self._kept))]
        if self._in_notebook and clock() >= self._next_drawing:
            self._draw(f"{step:,} {self.curve.unit}, {self.progress:.0%} done")

    def record(self, step: int, measures: Mapping[str, float]) -> None:
        """The same, with a point for the curve."""
        self.curve.add(step, measures, **self.diagnostics)
        self._bar.set_postfix(measures, refresh=False)
        self.advance(step)
        self.call_back()

    def call_back(self) -> None:
        """Show the run so far to the callback, if there is one."""
        if self._callback and not self._stopped:
            seconds = clock() - self._began
            so_far = Training(self._snapshot(), self.curve, self.method, self.steps, seconds, False)
            so_far.checkpoints = self._kept[:]
            try:
                self._callback(so_far)
            except StopIteration:
                self._stopped = True

    def __exit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> bool:
        self._bar.close()
        self.seconds = clock() - self._began
        self.interrupted = isinstance(error, KeyboardInterrupt)
        self.curve.drop_unfinished_point()
        done = f"{self.steps:,} {self.curve.unit}"
        if self._in_notebook and (kind is None or self.interrupted):
            try:
                self._draw(f"interrupted after {done}" if self.interrupted else done)
            except KeyboardInterrupt:
                self.interrupted = True
        return self.interrupted

    @overload
    def result(self, policy: P, *, score_in: Any = None) -> Training[P]: ...
    @overload
    def result(self, policy: Any, kind: type[T], *, score_in: Any = None, **more: Any) -> T: ...
    def result(
        self, policy: Any, kind: Any = Training, *, score_in: Any = None, **more: Any
    ) -> Any:
        """What the trainer returns, once the `with` block is over; or else its interrupt.

        `kind` is a subclass of `Training`, and `more` has the fields that it adds. `score_in` is an
        environment or `Worlds` to test the policy in. Leave it out only if the curve's last point
        measures this very policy, since the summary then shows that.
        """
        global _last_interrupted
        result = kind(
            policy, self.curve, self.method, self.steps, self.seconds, self.interrupted, **more
        )
        if self._checkpoints:
            is_whole = not (self._stopped or self.interrupted)
            missing = self._checkpoints - len(self._kept) if is_whole else 1
            result.checkpoints = self._kept + [policy] * missing
        if score_in is not None and not result.interrupted:
            try:
                result.score = self._score(policy, score_in)
            except KeyboardInterrupt:
                result.interrupted = True
        if not result.interrupted:
            return result
        _last_interrupted = result
        if not quiet.get():
            print(
                f"Interrupted after {self.steps:,} {self.curve.unit}. What was learnt is kept: "
                "result = mt.learn.last_interrupted()",
                file=sys.stderr,
            )
        raise KeyboardInterrupt

    def _score(self, policy: Any, game: Any) -> Score:
        if quiet.get():  # the caller, such as `mt.compare`, makes its own test
            return Score()
        seconds = max(self.seconds / 4, min(self._time_limit / 2, TEST_SECONDS))
        with quietly():
            found = score(game, policy, self.steps, seconds)
        if found.advice and self._show:
            figures = f"{found}. " if found.means else ""
            print(wrapped(f"{self.method}: {figures}{found.advice}"), file=sys.stderr)
        return found

    def _draw(self, progress: str) -> None:
        from IPython.display import display

        began = clock()
        figure = self._picture(self.curve)
        figure.suptitle(f"{self.method}: {progress}", x=0.01, ha="left", fontsize=11)
        if self._handle is None:
            self._handle = display(figure, display_id=True)
        else:
            self._handle.update(figure)
        now = clock()
        self._next_drawing = now + max(REDRAW_SECONDS, (now - began) * (1 / DRAWING_SHARE - 1))


def _has_terminal() -> bool:
    """A bar is no use in a file."""
    return hasattr(sys.stderr, "isatty") and sys.stderr.isatty()
