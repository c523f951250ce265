"""Making instances of the environment, and playing or replaying episodes on them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from gymnasium.wrappers import NormalizeObservation, NormalizeReward, PassiveEnvChecker

from marl_teach.doctor import interface
from marl_teach.doctor.aec import AECVisit
from marl_teach.doctor.apis import GymnasiumVisit, ParallelVisit
from marl_teach.doctor.budget import Budget
from marl_teach.doctor.crashes import name_crash, read_crash
from marl_teach.doctor.findings import Fault, Finding
from marl_teach.doctor.runs import Run, moments_differ
from marl_teach.doctor.surroundings import GlobalGenerators
from marl_teach.doctor.visit import Visit, used_global

VISITS = {visit.api: visit for visit in (GymnasiumVisit, AECVisit, ParallelVisit)}
MAKE_COST = 25  # in steps


class Clinic:
    """The source of instances, and the place where the findings about them are kept."""

    def __init__(self, make_env: Callable[[], Any], budget: Budget) -> None:
        self.make_env, self.budget = make_env, budget
        self.findings: dict[str, Finding] = {}
        self.visit: Visit | None = None  # the one that was last put to work
        self.shared_at_first: dict[str, Any] = {}  # what instances had in common, before any play
        self._made = 0

    def add(self, finding: Finding | None) -> None:
        if finding is not None and self.is_news(finding):
            finding._make_env = self.make_env
            self.findings[finding.kind] = finding

    def is_news(self, finding: Finding) -> bool:
        known = self.findings.get(finding.kind)
        return known is None or finding.certain > known.certain

    def make(self, **keywords: Any) -> Any:
        self.budget.spent += MAKE_COST
        generators = GlobalGenerators(0)
        self.budget.enter("make")
        try:
            env = self.make_env(**keywords)
        except (Exception, SystemExit) as error:
            raise Fault(name_crash(read_crash(error), "make")) from None
        finally:
            self.budget.leave()
        self._made += 1
        if self._made == 2 and (name := generators.used()):  # the first time, it may be an import
            finding = used_global(name)
            finding.key = "while it is being made"
            self.add(finding)
        for layer in interface.layers(env):  # these wrappers remember earlier episodes on purpose
            if isinstance(layer, NormalizeObservation | NormalizeReward):
                layer.update_running_mean = False
            elif isinstance(layer, PassiveEnvChecker):
                vars(layer).update({name: True for name in vars(layer) if "checked" in name})
        return env

    @contextmanager
    def fresh(self, **keywords: Any) -> Iterator[Visit]:
        """A visit to a new instance."""
        self.budget.check_time()
        env = self.make(**keywords)
        try:
            self.visit = VISITS[interface.api_of(env)](env, self.budget)
            yield self.visit
        finally:
            if not self.budget.hung:  # or else it is in no state to be closed
                self.close(env)

    def close(self, env: Any) -> None:
        self.budget.enter("close")
        with suppress(Exception):
            env.close()
        self.budget.leave()

    def follow(self, visit: Visit, run: Run, steps: int | None = None) -> Iterator[int]:
        """Play a run again for as long as it goes the same way, yielding after each call."""
        self.visit = visit
        visit.begin(run.seed)
        yield 0
        for step, action in enumerate(run.actions[:steps]):
            if not visit.acting or moments_differ(run.moments[step], visit.now):
                return
            self.visit = visit
            visit.advance(action)
            yield step + 1

    def replay(self, visit: Visit, run: Run, steps: int | None = None) -> Run:
        for _ in self.follow(visit, run, steps):
            pass
        return visit.finish()

    def replay_fresh(self, run: Run, steps: int | None = None) -> Run:
        with self.fresh() as visit:
            return self.replay(visit, run, steps)

    def locate(self, finding: Finding, run: Run) -> bool:
        """Play up to a fault again, looking harder, for its step and line. False if it is gone."""
        if finding.line:
            return True
        is_noticed_late = finding.kind in ("global-rng", "observation-aliased")
        for trace in [False, True] if is_noticed_late else [True]:
            with self.fresh() as visit:
                visit.careful, visit.trace_step = is_noticed_late, finding.step if trace else None
                self.replay(visit, run, finding.step)
                draws = finding.kind in ("render-mode", "global-rng") and not visit.run.broke
                if draws and isinstance(getattr(visit.env, "render_mode", None), str):
                    visit.render()
                if (again := visit.finish().findings.get(finding.kind)) is None:
                    return False
            vars(finding).update(vars(again) | {"_make_env": finding._make_env})
        return True
