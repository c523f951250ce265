"""An examination from start to finish: survey, play under a watchdog, and write the report."""

import logging
import numbers
import warnings
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from functools import cache, partial
from typing import Any, TypeVar

from marl_teach.arena.sandbox import Nowhere
from marl_teach.arena.traits import traits
from marl_teach.doctor import inspection, reproducibility, suspicions
from marl_teach.doctor.blame import definition, line_in
from marl_teach.doctor.budget import SECONDS, STEPS, TIMEOUT, Budget, OutOfTime
from marl_teach.doctor.checked_env import CheckedEnv
from marl_teach.doctor.findings import (
    BAD_VALUES,
    BREAKS_API,
    EXPLAINS,
    KINDS,
    WRONG_STATE,
    Fault,
    Finding,
    Report,
    describe,
)
from marl_teach.doctor.plan import Plan
from marl_teach.doctor.rollouts import Instances
from marl_teach.doctor.trajectories import divergence
from marl_teach.envs.base import makers
from marl_teach.runtime import watchdog
from marl_teach.runtime.arguments import pick_seed, require_count
from marl_teach.runtime.seeds import global_generators_restored
from marl_teach.runtime.watchdog import TookTooLong, call_on_main_thread

MAX_STEPS = 2_000_000  # every step is remembered, at up to a few kilobytes each
UNPLAYABLE = {"missing-method", "missing-space", "state-shared-between-instances"}
UNREADABLE = BREAKS_API | BAD_VALUES | {"reward-not-finite", "step-hangs"}

T = TypeVar("T")
MakeEnv = Callable[..., Any] | str


def examine(
    make_env: MakeEnv,
    seed: int | None = 0,
    *,
    steps: int = STEPS,
    seconds: float = SECONDS,
    patience: float = TIMEOUT,
    other_processes: bool = True,
) -> Report:
    """`mt.diagnose`, without the notebook display. The arguments are described there.

    Without `other_processes` none is started, and so `hash-order` is not looked for.
    """
    steps = require_count("steps", steps, most=MAX_STEPS)
    for name, value in [("seconds", seconds), ("patience", patience)]:
        if not (isinstance(value, numbers.Real) and value > 0):
            raise ValueError(f"{name} is a number of seconds above 0, not {value!r}.")
    maker, seed = _as_maker(make_env), pick_seed(seed)
    with undisturbed():
        outer = _Examination(maker, seed, Budget(steps, seconds, patience), other_processes)
        report = outer.conduct()
        if outer.may_be_a_wrappers_reaction():
            budget = Budget(steps, seconds / 2, patience)
            inner = _Examination(lambda: inspection.unwrapped(maker()), seed, budget, False)
            report.findings = outer.reconcile_with(inner, inner.conduct().findings)
    if outer.plays_through:
        seconds /= 20 if outer.budget.ran_out else 3  # a slow game shows only what it declares
        report._find_traits = cache(lambda: _ask_traits(maker, _describe_traits, seconds))
        contradicted = partial(_wrong_metadata, steps=steps // 5 + 200)
        finding = _ask_traits(maker, contradicted, seconds) if report.healthy else None
        if finding:
            report.findings = _certain_first([*report.findings, finding])
    return report


def assert_healthy(
    make_env: MakeEnv,
    seed: int | None = 0,
    *,
    strict: bool = False,
    ignore: Collection[str] = (),
    **budget: Any,
) -> None:
    """Raise `AssertionError`, with the doctor's report, if the environment has a certain fault.

    With `strict`, a suspicion fails too. `ignore` lists the kinds of finding that you accept.
    `steps`, `seconds` and `patience` are as for `mt.diagnose`.

    >>> import marl_teach as mt
    >>> mt.assert_healthy(mt.envs.TicTacToe, steps=500)
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    ignore = [ignore] if isinstance(ignore, str) else list(ignore)
    if unknown := [kind for kind in ignore if kind not in KINDS]:
        raise ValueError(f"{unknown[0]!r} is not a kind of finding. They are: {', '.join(KINDS)}.")
    report = examine(make_env, seed, **budget)
    report.findings = [finding for finding in report.findings if finding.kind not in ignore]
    if not report.healthy or (strict and report.findings):
        raise AssertionError(str(report))


@contextmanager
def undisturbed() -> Iterator[None]:
    """Silence thousands of steps' prints and warnings, and put the global generators back after."""
    log_level = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(), redirect_stdout(Nowhere()), redirect_stderr(Nowhere()):
            warnings.simplefilter("ignore")
            with global_generators_restored():
                yield
    finally:
        logging.disable(log_level)


def _ask_traits(
    make_env: Callable[[], Any], question: Callable[[Any], T], seconds: float
) -> T | None:
    """The answer for a new instance; None if the game fails, or if `traits` plays for too long."""

    def work() -> T:
        env = make_env()
        try:
            return question(env)
        finally:
            with suppress(Exception):
                env.close()

    timer = watchdog.Clock(watchdog.process_time, window=min(1.0, seconds))
    with undisturbed(), suppress(Exception, SystemExit):
        return call_on_main_thread(work, lambda: timer.seconds > seconds, timer)
    return None


def _describe_traits(env: Any) -> dict[str, Any]:
    found = traits(env)
    return {
        "kind": found.kind,
        "sides": {str(name): list(map(str, side)) for name, side in found.sides.items()},
        "hidden_information": found.hidden_information,
        "summary": repr(found),
    }


def _wrong_metadata(env: Any, steps: int) -> Finding | None:
    """Only a declaration that looks wrong within `steps` is worth the full probe."""
    try:
        found = traits(env)
    except ValueError as error:
        return Finding("wrong-metadata", str(error), "what mt.traits can read", "it cannot")
    sentences = found.at_a_glance(steps).contradictions() and found.contradictions()
    if sentences:
        expected, actual = "what the metadata declares", "otherwise, in random play"
        return Finding("wrong-metadata", " ".join(sentences), expected, actual, certain=False)
    return None


def _as_maker(make_env: MakeEnv) -> Callable[..., Any]:
    if makers.is_instance(make_env):
        name = type(inspection.unwrapped(make_env)).__name__
        raise TypeError(
            "The doctor compares several new instances, so it needs a way to make them, and not "
            f"one that is already made. Pass {name} without brackets, or lambda: {name}(...)."
        )
    if not (callable(make_env) or isinstance(make_env, str)):
        raise TypeError(f"make_env is a class, a function or an id, not {describe(make_env)}.")
    return makers.as_maker(make_env, prefer="aec")


def _certain_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: not finding.certain)


class _Examination:
    """One environment, examined once. `conduct` does it all."""

    def __init__(
        self, make_env: Callable[..., Any], seed: int, budget: Budget, other_processes: bool
    ) -> None:
        self.other_processes = other_processes
        self.instances, self.budget = Instances(make_env, budget), budget
        self.plan = Plan(self.instances, seed)
        self.findings, self.runs = self.instances.findings, self.plan.runs
        self.env: Any = None  # one instance, kept only to be looked at
        self.api, self.cut_short = "", ""

    def conduct(self) -> Report:
        budget = self.budget
        try:
            budget.watch(self._work)
        except TookTooLong as hang:
            self._blame_hang(hang)
        self.plan.weigh_patterns()
        if budget.ran_out and not self.cut_short:
            self.cut_short = (
                f"The environment is slow, so play was fitted into {budget.seconds:g} s. "
                "Allow more `seconds` to cover more."
            )
        # Whether a viewer, which renders as it goes, would see what we saw.
        repeats = self.plan.is_repeatable and "render-changes-game" not in self.findings
        for finding in self.findings.values():
            finding._make_env = finding._make_env or self.instances.make_env
            finding.line = finding.line or definition(self.env, KINDS[finding.kind].method)
            finding._repeats = repeats and finding.kind != "hash-order"
        spec = getattr(inspection.unwrapped(self.env), "spec", None)
        if getattr(spec, "nondeterministic", False) and "seed-ignored" in self.findings:
            self.findings["seed-ignored"].certain = False  # Gymnasium lets a game declare that
        self._merge_consequences()
        findings = _certain_first(self.findings.values())
        made = self.instances.make_env if self.env is None else type(inspection.unwrapped(self.env))
        name = getattr(made, "__name__", "The environment")
        counts = budget.episodes, budget.played, budget.longest
        return Report(name, self.api, findings, *counts, self.cut_short)

    def _work(self) -> None:
        """Every call on the environment is made from here, under the watchdog."""
        try:
            if self._survey():
                self._play()
                return
        except Fault as fault:
            self.findings.add(fault.finding)
        self.cut_short = "It cannot be played until that is mended."

    def _survey(self) -> bool:
        """Look at two new instances, and say whether they can be played."""
        instances = self.instances
        self.env, second = instances.make(), instances.make()
        self.api = inspection.api_of(self.env)
        self.budget.enter("make")
        found = list(inspection.faults_before_play(self.env, self.api, second))
        self.budget.leave()
        instances.shared_at_first = inspection.shared_state(self.env, second)
        for env in (self.env, second):
            instances.close(env)
        for finding in found:
            self.findings.add(finding)
        return not any(each.certain and each.kind in UNPLAYABLE for each in found)

    def _play(self) -> None:
        self.budget.start_timing()
        with suppress(OutOfTime):
            self.plan.play()
        self.budget.seconds *= 1.2  # a little grace for the last experiments
        with suppress(OutOfTime):
            self.plan.probe()
            self.plan.try_render_modes()
        if self.other_processes:
            self.plan.try_other_processes()
        self.budget.seconds /= 1.2

    def _blame_hang(self, hang: TookTooLong) -> None:
        """Report the call that never returned, or else the cause of it."""
        if self.plan.probing:
            return
        name, checked = self.budget.hung, self.budget.caller
        self.cut_short = "The examination stopped there."
        kind = {"make": "make-fails", "reset": "reset-fails", "render": "render-mode"}.get(name)
        what = {"make": "Making the environment", "last": "observe()"}.get(name, f"{name}()")
        actual = f"still running after {self.budget.patience:g} s or more"
        finding = Finding(kind or "step-hangs", f"{what} did not return.", "it returns", actual)
        finding.line = line_in(hang.frames)
        found = [finding]
        if checked is not None:
            self.budget.longest = max(self.budget.longest, len(checked.run.actions))
            checked.note(finding)
            cause = self._cause_of_hang(checked)
            found = [cause] if cause else list(checked.run.findings.values())
        for each in found:
            self.findings.add(each)

    def _cause_of_hang(self, checked: CheckedEnv) -> Finding | None:
        """A used instance may hang only because of what earlier episodes left behind."""
        instances, run = self.instances, checked.run

        def compare() -> Finding | None:
            parted = divergence(instances.replay(run, len(run.timesteps) - 1), run)
            return parted and reproducibility.explain_divergence(instances, checked, parted)

        if self.plan.is_repeatable and len(checked.history) > 1 and run.timesteps:
            with suppress(TookTooLong, OutOfTime, Fault):
                return self.budget.watch(compare)
        return None

    def _merge_consequences(self) -> None:
        """One cause, one finding: fold each likely consequence into its cause."""
        findings = self.findings
        explains = dict(EXPLAINS)
        if self.api == "aec" and suspicions.never_hands_over(self.runs):
            explains["turn-not-advanced"] = explains["turn-not-advanced"] | WRONG_STATE
        if "observation-bounds" in findings and (findings["observation-bounds"].step or 0) > 1:
            explains["never-ends"] = {"observation-bounds"}
        for cause, effects in explains.items():
            for effect in sorted(effects & findings.keys()) if cause in findings else ():
                merged = findings.pop(effect)
                findings[cause].consequences.append(merged.summary)
                findings[cause].certain |= merged.certain  # something is surely wrong

    @property
    def plays_through(self) -> bool:
        """Whether episodes were played with no crash or hang, and gave values that can be read."""
        certain = {kind for kind, finding in self.findings.items() if finding.certain}
        if self.budget.hung or certain & UNREADABLE:
            return False
        return bool(self.runs) and not any(run.broke for run in self.runs)

    def may_be_a_wrappers_reaction(self) -> bool:
        """Whether what we found may be only a wrapper's reaction to a fault inside it."""
        inner = inspection.unwrapped(self.env)
        if inner is self.env:
            return False
        if any(run.broke for run in self.runs) and inspection.api_of(inner) != self.api:
            return True
        tripped = any(run.crash and run.crash.in_wrapper for run in self.runs)
        return tripped or "reset-return" in self.findings

    def reconcile_with(self, inner: "_Examination", found: list[Finding]) -> list[Finding]:
        """Our findings, given what was `found` in the game without its wrappers."""
        faults = [each for each in found if each.certain and not self._mends(each, inner)]
        crashes = [(run, run.crash) for run in self.runs if run.crash and run.crash.in_wrapper]
        if crashes and not any(crash.in_library for _, crash in crashes):
            # The learner wrote this wrapper, so the error is its own unless it could not go on.
            faults = [
                f for f in faults if f.kind in BREAKS_API or inner._seen_by(f.kind) is not None
            ]
        if not faults:
            return _certain_first(self.findings.values())
        # The game's suspicions may be just what the wrappers are there to mend.
        kept = {each.kind: each for each in found if each in faults or each.kind in self.findings}
        for run, crash in crashes[:1]:
            if causes := [fault for fault in faults if self._may_be_tripped_by(fault, inner)]:
                causes[0].consequences.append(f"Perhaps also a wrapper's {crash.text}")
            else:
                kept |= {kind: each for kind, each in self.findings.items() if kind in run.findings}
        return sorted(kept.values(), key=lambda each: (not each.certain, each.step or 0))

    def _seen_by(self, kind: str) -> int | None:
        """The step by which every run has shown this kind of fault, if every run does."""
        shown = [run.findings.get(kind) for run in self.runs if len(run.actions) > 1 or run.broke]
        return max((each.step or 0 for each in shown if each), default=0) if all(shown) else None

    def _gets_past(self, step: int, kinds: Container[str]) -> bool:
        """Whether some run completed this step with no finding of these kinds."""
        return any(
            len(run.timesteps) > step
            and all((f.step or 0) > step for f in run.findings.values() if f.kind in kinds)
            for run in self.runs
        )

    def _mends(self, fault: Finding, inner: "_Examination") -> bool:
        """Whether, with the wrappers on, play gets past a fault that the game always shows."""
        step = inner._seen_by(fault.kind)
        return step is not None and inner.api == self.api and self._gets_past(step, KINDS)

    def _may_be_tripped_by(self, fault: Finding, inner: "_Examination") -> bool:
        """Not if the wrapper always crashes, and sooner than the game need show that fault."""
        if fault.kind not in BREAKS_API | BAD_VALUES:
            return False
        if fault.step is None or not all(run.crash for run in self.runs if len(run.actions) > 1):
            return True
        step = max(len(run.actions) for run in self.runs)
        if (self.api, inner.api) == ("parallel", "aec"):
            step *= len(self.runs[0].agents)
        return not inner._gets_past(step, [fault.kind])
