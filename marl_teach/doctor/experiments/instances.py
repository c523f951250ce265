"""Making instances of the environment, and playing or replaying episodes on them."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from gymnasium.wrappers import NormalizeObservation, NormalizeReward, PassiveEnvChecker

from marl_teach.doctor import interface
from marl_teach.doctor.budget import Budget
from marl_teach.doctor.calls.checked_aec import CheckedAEC
from marl_teach.doctor.calls.checked_env import CheckedEnv
from marl_teach.doctor.calls.checked_gymnasium import CheckedGymnasium
from marl_teach.doctor.calls.checked_parallel import CheckedParallel
from marl_teach.doctor.calls.crashes import name_crash, read_crash
from marl_teach.doctor.experiments.recorded_runs import Run, moments_differ
from marl_teach.doctor.report.findings import Fault, Finding, FindingsByKind
from marl_teach.doctor.side_effects import GlobalGenerators, used_global

CHECKED = {each.api: each for each in (CheckedGymnasium, CheckedAEC, CheckedParallel)}
MAKE_COST = 25  # in steps


class Instances:
    """Makes new instances, and replays runs on them."""

    def __init__(self, make_env: Callable[..., Any], budget: Budget) -> None:
        self.make_env, self.budget = make_env, budget
        self.findings = FindingsByKind(make_env)
        self.latest: CheckedEnv | None = None  # the one that was last put to work
        self.shared_at_first: dict[str, Any] = {}  # what instances had in common, before any play
        self._made = 0

    def make(self) -> Any:
        """A new environment."""
        self.budget.spent += MAKE_COST
        generators = GlobalGenerators(0)
        self.budget.enter("make")
        try:
            env = self.make_env()
        except (Exception, SystemExit) as error:
            raise Fault(name_crash(read_crash(error), "make")) from None
        finally:
            self.budget.leave()
        self._made += 1
        if self._made == 2 and (name := generators.used()):  # the first time, it may be an import
            finding = used_global(name)
            finding.key = "while it is being made"
            self.findings.add(finding)
        for layer in interface.layers(env):  # these wrappers remember earlier episodes on purpose
            if isinstance(layer, NormalizeObservation | NormalizeReward):
                layer.update_running_mean = False
            elif isinstance(layer, PassiveEnvChecker):
                vars(layer).update({name: True for name in vars(layer) if "checked" in name})
        return env

    def fresh(self) -> AbstractContextManager[CheckedEnv]:
        """A new instance, with its calls checked. It is closed when the block ends."""
        self.budget.check_time()
        return self.checking(self.make())

    @contextmanager
    def checking(self, env: Any) -> Iterator[CheckedEnv]:
        """The same for an instance that has been made."""
        try:
            self.latest = CHECKED[interface.api_of(env)](env, self.budget)
            yield self.latest
        finally:
            if not self.budget.hung:  # or else it is in no state to be closed
                self.close(env)

    def close(self, env: Any) -> None:
        """Close an environment, and overlook any error in that."""
        self.budget.enter("close")
        with suppress(Exception):
            env.close()
        self.budget.leave()

    def follow(self, checked: CheckedEnv, run: Run, steps: int | None = None) -> Iterator[int]:
        """Play a run again for as long as it goes the same way, yielding after each call."""
        self.latest = checked
        checked.begin(run.seed)
        yield 0
        for step, action in enumerate(run.actions[:steps]):
            if not checked.acting or moments_differ(run.moments[step], checked.now):
                return
            self.latest = checked
            checked.advance(action)
            yield step + 1

    def replay(self, checked: CheckedEnv, run: Run, steps: int | None = None) -> Run:
        """Play a run again, or its first `steps`, and return how it went this time."""
        for _ in self.follow(checked, run, steps):
            pass
        return checked.finish()

    def replay_fresh(self, run: Run, steps: int | None = None) -> Run:
        """The same, on a new instance."""
        with self.fresh() as checked:
            return self.replay(checked, run, steps)

    def locate(self, finding: Finding, run: Run) -> bool:
        """Play up to a fault again, looking harder, for its step and line. False if it is gone."""
        if finding.line:
            return True
        is_noticed_late = finding.kind in ("global-rng", "observation-aliased", "info-aliased")
        for trace in [False, True] if is_noticed_late else [True]:
            with self.fresh() as checked:
                checked.careful = is_noticed_late
                checked.trace_step = finding.step if trace else None
                self.replay(checked, run, finding.step)
                draws = finding.kind in ("render-mode", "global-rng") and not checked.run.broke
                if draws and isinstance(getattr(checked.env, "render_mode", None), str):
                    checked.render()
                if (again := checked.finish().findings.get(finding.kind)) is None:
                    return False
            vars(finding).update(vars(again) | {"_make_env": finding._make_env})
        return True
