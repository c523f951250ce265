"""An examination from start to finish: survey, play under a watchdog, and write the report."""

import inspect
import numbers
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from marl_teach.doctor import interface, survey
from marl_teach.doctor.budget import Budget, OutOfTime
from marl_teach.doctor.calls.checked_env import CheckedEnv
from marl_teach.doctor.experiments import inner_state, reproducibility, suspicions
from marl_teach.doctor.experiments.instances import Instances
from marl_teach.doctor.experiments.plan import Plan
from marl_teach.doctor.experiments.recorded_runs import divergence
from marl_teach.doctor.makers import MakeEnv, as_maker
from marl_teach.doctor.report.findings import Fault, Finding, Report
from marl_teach.doctor.report.kinds import EXPLAINS, KINDS, WRONG_STATE
from marl_teach.doctor.report.tracing import definition
from marl_teach.doctor.side_effects import undisturbed
from marl_teach.runtime.arguments import pick_seed, require_count
from marl_teach.runtime.watchdog import TookTooLong

STEPS, SECONDS, PATIENCE = 15_000, 10.0, 4.0
MAX_STEPS = 2_000_000  # every step is remembered, at up to a few kilobytes each
UNPLAYABLE = {"missing-method", "missing-space", "state-shared-between-instances"}


def examine(
    make_env: MakeEnv,
    seed: int | None = 0,
    *,
    steps: int = STEPS,
    seconds: float = SECONDS,
    patience: float = PATIENCE,
) -> Report:
    """`mt.diagnose`, without the notebook display. The arguments are described there."""
    steps = require_count("steps", steps, most=MAX_STEPS)
    for name, value in [("seconds", seconds), ("patience", patience)]:
        if not (isinstance(value, numbers.Real) and value > 0):
            raise ValueError(f"{name} is a number of seconds above 0, not {value!r}.")
    maker, seed = as_maker(make_env), pick_seed(seed)
    with undisturbed():
        outer = _Examination(maker, seed, Budget(steps, seconds, patience))
        report = outer.conduct()
        if outer.may_be_garbled():
            budget = Budget(steps, seconds / 2, patience)
            inner = _Examination(lambda: interface.core(maker()), seed, budget).conduct()
            if not inner.healthy:  # its suspicions may be just what the wrappers are there to mend
                kinds = {finding.kind for finding in report.findings}
                report.findings = [f for f in inner.findings if f.certain or f.kind in kinds]
    return report


class _Examination:
    """One environment, examined once. `conduct` does it all."""

    def __init__(self, make_env: Callable[..., Any], seed: int, budget: Budget) -> None:
        self.instances, self.budget, self.seed = Instances(make_env, budget), budget, seed
        self.findings = self.instances.findings
        self.env: Any = None  # one instance, kept only to be looked at
        self.api, self.cut_short = "", ""
        self.plan: Plan | None = None

    def conduct(self) -> Report:
        budget = self.budget
        try:
            budget.watch(self._work)
        except TookTooLong as hang:
            self._blame_hang(hang)
        if self.plan:
            self.plan.weigh_patterns()
        if budget.ran_out and not self.cut_short:
            self.cut_short = (
                f"The environment is slow, so play was fitted into {budget.seconds:g} s. "
                "Allow more `seconds` to cover more."
            )
        for finding in self.findings.values():
            finding.line = finding.line or definition(self.env, KINDS[finding.kind].method)
        self._merge_consequences()
        findings = sorted(self.findings.values(), key=lambda each: not each.certain)
        made = self.instances.make_env if self.env is None else type(interface.core(self.env))
        name = getattr(made, "__name__", "The environment")
        counts = budget.episodes, budget.played, budget.longest
        return Report(name, self.api, findings, *counts, self.cut_short)

    def _work(self) -> None:
        """Every call on the environment is made from here, in a thread that can be given up."""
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
        self.api = interface.api_of(self.env)
        self.budget.enter("make")
        found = list(survey.faults_before_play(self.env, self.api))
        self.budget.leave()
        found += filter(None, [reproducibility.same_instance(self.env, second)])
        instances.shared_at_first = inner_state.shared_state(self.env, second)
        for env in (self.env, second):
            instances.close(env)
        for finding in found:
            self.findings.add(finding)
        return not any(each.certain and each.kind in UNPLAYABLE for each in found)

    def _play(self) -> None:
        self.budget.start_clock()
        self.plan = Plan(self.instances, self.api, self.seed)
        with suppress(OutOfTime):
            self.plan.play()
        self.budget.seconds *= 1.1  # a little grace for the last two experiments
        with suppress(OutOfTime):
            self.plan.probe_mask()
            self._try_render_modes()
        self.budget.seconds /= 1.1

    def _try_render_modes(self) -> None:
        """If make_env takes a render_mode, see that each mode which draws off screen works."""
        make_env = self.instances.make_env
        metadata = getattr(self.env, "metadata", None)
        if self.budget.steps < STEPS or not isinstance(metadata, dict):
            return
        with suppress(Fault, ValueError):  # it may not be possible to make it in that mode here
            if "render_mode" not in inspect.signature(make_env).parameters:
                return
            for mode in metadata.get("render_modes") or ():
                if mode in ("ansi", "rgb_array") and mode != getattr(self.env, "render_mode", None):
                    self.budget.check_time()
                    with self.instances.fresh(render_mode=mode) as checked:
                        checked.begin(0)
                        if checked.acting and getattr(checked.env, "render_mode", None) == mode:
                            checked.render()
                        self.findings.add(checked.run.findings.get("render-mode"))

    def _blame_hang(self, hang: TookTooLong) -> None:
        """Report the call that never returned, or else the cause of it."""
        if self.plan and self.plan.probing:
            return
        name, checked = self.budget.hung, self.instances.latest
        self.cut_short = "The examination stopped there."
        kind = {"make": "make-fails", "reset": "reset-fails", "render": "render-mode"}.get(name)
        what = {"make": "Making the environment", "last": "observe()"}.get(name, f"{name}()")
        actual = f"still running after {self.budget.patience:g} s or more"
        finding = Finding(kind or "step-hangs", f"{what} did not return.", "it returns", actual)
        finding.line = hang.where
        if checked is not None and name != "make":
            self.budget.longest = max(self.budget.longest, len(checked.run.actions))
            checked.note(finding)
            for each in self._cause_of_hang(checked) or list(checked.run.findings.values()):
                self.findings.add(each)
        else:
            self.findings.add(finding)

    def _cause_of_hang(self, checked: CheckedEnv) -> list[Finding]:
        """A used instance may hang only because of what earlier episodes left behind."""
        instances, run = self.instances, checked.run

        def compare() -> list[Finding]:
            if parted := divergence(instances.replay_fresh(run, len(run.moments) - 1), run):
                return [reproducibility.explain_divergence(instances, checked, run, parted)]
            return []

        if self.plan and self.plan.is_repeatable and len(checked.history) > 1 and run.moments:
            self.budget.start_clock()
            with suppress(TookTooLong, OutOfTime, Fault):
                return self.budget.watch(compare)
        return []

    def _merge_consequences(self) -> None:
        """One cause, one finding: fold each likely consequence into its cause."""
        findings = self.findings
        explains = dict(EXPLAINS)
        if self.plan and self.api == "aec" and suspicions.never_hands_over(self.plan.runs):
            explains["turn-not-advanced"] = explains["turn-not-advanced"] | WRONG_STATE
        if (bounds := findings.get("observation-bounds")) and (bounds.step or 0) > 1:
            explains["never-ends"] = {"observation-bounds"}
        for cause, effects in explains.items():
            for effect in sorted(effects & findings.keys()) if cause in findings else ():
                merged = findings.pop(effect)
                findings[cause].consequences.append(merged.summary)
                findings[cause].certain |= merged.certain  # something is surely wrong

    def may_be_garbled(self) -> bool:
        """Whether what we found may be only a wrapper's reaction to a fault inside it."""
        if self.plan is None or (inner := interface.core(self.env)) is self.env:
            return False
        runs = self.plan.runs
        if interface.api_of(inner) != self.api and any(run.broke for run in runs):
            return True
        tripped = any(run.crash and run.crash.in_wrapper for run in runs)
        return tripped or "reset-return" in self.findings
