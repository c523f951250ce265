"""The plan of an examination: which episodes to play, and which experiments to make on them."""

from contextlib import suppress
from itertools import count

from marl_teach.doctor import interface, probes, reproducibility, suspicions
from marl_teach.doctor.budget import OutOfTime
from marl_teach.doctor.clinic import Clinic
from marl_teach.doctor.runs import Run, divergence
from marl_teach.doctor.strategies import STYLES, Explorer
from marl_teach.doctor.values import freeze
from marl_teach.doctor.visit import Visit

FOLLOW_UP = 150  # steps of an episode that each costly experiment replays
MAX_BROKEN = 12  # episodes that a fault may stop before we stop looking for others


class Rounds:
    """Plays many episodes on one long-lived instance, and checks them against new instances."""

    def __init__(self, clinic: Clinic, api: str, seed: int) -> None:
        self.clinic, self.budget, self.api = clinic, clinic.budget, api
        self.explorer = Explorer(seed)
        self.runs: list[Run] = []
        self.limit: int | None = None  # a registered time limit
        self.probing = False  # we are playing illegal moves, so a hang is our own doing
        self._events: set[object] = set()
        self._was_eventful = False
        self._spent_checking = self._unfinished = self._declared = 0
        self._spent_drawing = 0.0
        self._broken: dict[str, Run] = {}

    @property
    def is_repeatable(self) -> bool:
        return not self.clinic.findings.keys() & reproducibility.UNREPEATABLE

    @property
    def leaks(self) -> bool:
        return "state-leaks-across-reset" in self.clinic.findings

    @property
    def _width(self) -> int:
        """How many agents act in one step."""
        return max([1, *(len(moment.allowed) for moment in self.runs[0].moments[:1])])

    def play(self) -> None:
        """Spend the budget."""
        with self.clinic.fresh() as veteran:
            self.limit = interface.time_limit(veteran.env)
            self._declared = interface.declared_length(veteran.env)
            for number in count():
                if self.leaks:  # a used instance would show nothing but the leak's consequences
                    with self.clinic.fresh() as visit:
                        self._round(visit, number)
                else:
                    self._round(veteran, number)
                self.budget.check_time()
                if "state-shared-between-instances" in self.clinic.findings:
                    return  # from here on, no instance can be trusted
                # However much the experiments cost, half of the budget goes on new episodes.
                spent = min(self.budget.spent, 2 * (self.budget.spent - self._spent_checking))
                is_spent = spent >= self.budget.steps and number >= 7
                if is_spent or sum(run.broke for run in self.runs[-100:]) >= MAX_BROKEN:
                    return

    def _round(self, visit: Visit, number: int) -> None:
        run = self._episode(visit, number)
        self.runs.append(run)
        is_eventful = self.explorer.learn(run) | self._is_eventful(run)
        try:
            self._check(visit, run, number, is_eventful)
        except OutOfTime:
            self._accept(run)
            raise
        self._was_eventful = is_eventful

    def _episode(self, visit: Visit, number: int) -> Run:
        explorer, budget = self.explorer, self.budget
        style = STYLES[number % len(STYLES)]
        explorer.start(style)
        self.clinic.visit = visit
        far = explorer.somewhere_far() if style == "resume" and self.is_repeatable else None
        if far:
            self.clinic.replay(visit, *far)
        else:  # seed 0 comes early, because `if seed:` is a common slip
            visit.begin(0 if number in (0, 3, 9) else explorer.random.randrange(1, 10_000))
        run, allowance = visit.run, self._allowance(number)
        if style == "abandon":  # a reset in the middle of an episode has to work too
            allowance = explorer.random.randint(1, max(1, min(len(self.runs[0].actions), 30)))
        until = budget.spent + allowance
        time_up = budget.time_used() + (0.07 if number and budget.ran_out else 0.3)
        with suppress(OutOfTime):
            while visit.acting and budget.spent < until and len(run.actions) != self.limit:
                visit.advance(explorer.choose(visit))
                if len(run.actions) % 4 == 0 and budget.time_used() > time_up:
                    budget.ran_out = True
                    break
        self._unfinished += bool(visit.acting) and style != "abandon"
        return visit.finish()

    def _allowance(self, number: int) -> int:
        """How long an episode may last. The first is given room to be a really long game."""
        steps = self.budget.steps
        if number == 0:
            return steps * 7 // 10 + 5
        left = max(steps - self.budget.spent, steps // 60, 60)
        known = (
            max((len(run.actions) for run in self.runs[:50] if run.ended), default=0) * self._width
        )
        # Where some ways of playing never end, we can afford to wait out only the first few.
        patience = steps // {0: 7, 1: 14, 2: 14}.get(self._unfinished, 60)
        return min(left, max(known * 3 // 2, patience, 20))

    def _look_at(self, run: Run) -> None:
        """Replay a run with pictures. It takes another instance: drawing may use random numbers."""
        with self.clinic.fresh() as visit:
            for step in self.clinic.follow(visit, run, self._affordable(self.budget.steps // 14)):
                share = 0.2 if step == len(run.actions) else 0.1  # keep some for the last picture
                if not visit.run.broke and self._spent_drawing <= share * self.budget.spent:
                    size = getattr(visit.render(), "nbytes", 0)  # a picture costs by its size
                    is_shown = visit.env.render_mode == "human"
                    self._spent_drawing += 500 if is_shown else 0.25 + size / 1000
        seen = visit.finish().findings
        for kind in seen.keys() - {"render-mode", "global-rng"}:
            del seen[kind]
        self._accept(visit.run)

    def _is_eventful(self, run: Run) -> bool:
        """Whether a run has a sort of reward or ending that no earlier one had."""
        events: set[object] = {freeze(moment.ending) for moment in run.moments[-1:]}
        rewards = {reward for moment in run.moments for reward in moment.reward.values()}
        if len(rewards) <= 8:  # otherwise they are continuous, and every one is new
            events |= rewards
        is_new = not events <= self._events
        self._events |= events
        return is_new

    def _check(self, visit: Visit, run: Run, number: int, is_eventful: bool) -> None:
        clinic, budget = self.clinic, self.budget
        news = [finding for finding in run.findings.values() if clinic.is_news(finding)]
        if "global-rng" in run.findings:
            self._accept(run)
            del run.findings["global-rng"]
        # An eventful run may be our only sight of a rare state, so early on it is always checked.
        is_early = budget.spent < budget.steps / 2
        share = (1 if is_early else 0.6) if is_eventful else 0.4 if self._was_eventful else 0.3
        is_due = number in (0, 1, 2, 3, 9) or self._spent_checking < share * budget.spent
        if self.is_repeatable and not self.leaks and (is_due or news):
            spent = budget.spent
            steps = self._affordable(budget.steps // 16)
            steps = max([steps, *(finding.step or 0 for finding in news)])
            parted = divergence(clinic.replay_fresh(run, steps), run)
            if not parted and is_eventful and number > 0:  # something rare may happen only once
                again = clinic.replay(visit, run, steps)
                if twice := divergence(run, again):
                    clinic.add(reproducibility.explain_divergence(clinic, visit, again, twice))
            if parted:
                clinic.add(reproducibility.explain_divergence(clinic, visit, run, parted))
                late = [k for k, found in run.findings.items() if (found.step or 0) >= parted.step]
                if self.leaks or "state-shared-between-instances" in clinic.findings:
                    for kind in late:
                        del run.findings[kind]
            self._spent_checking += budget.spent - spent
        self._accept(run)

        spent, steps = budget.spent, self._affordable(min(FOLLOW_UP, budget.steps // 80 + 10))
        if number in (0, 2, 19) and self.is_repeatable and not self.leaks and run.moments:
            clinic.add(reproducibility.side_by_side(clinic, run, self.explorer, steps * 2))
        if number in (1, 35) and self.is_repeatable and not self.leaks and run.moments:
            short = steps // (5 if budget.ran_out else 2) + 1  # it plays over a dozen episodes
            clinic.add(reproducibility.without_a_seed(clinic, run, short))
        is_due = number in (0, 1, 2) or (
            is_eventful and self._spent_checking < share * budget.spent
        )
        if is_due and isinstance(getattr(visit.env, "render_mode", None), str):
            self._look_at(run)
        if is_due and self.is_repeatable and "stale-rewards" not in clinic.findings:
            clinic.add(probes.stale_rewards(clinic, run, steps * 2))
        self._spent_checking += budget.spent - spent

    def _affordable(self, steps: int) -> int:
        """Fewer steps, if the environment is so slow that this many would take much of the time."""
        used = self.budget.time_used()
        if used < 0.1 or steps * used < 0.1 * self.budget.played:
            return steps
        self.budget.ran_out = True
        return max(2, int(0.05 * self.budget.played / used))

    def _accept(self, run: Run) -> None:
        for finding in list(run.findings.values()):
            if self.clinic.is_news(finding):
                self.clinic.add(finding)
                if run.broke:
                    self._broken[finding.kind] = run
                with suppress(OutOfTime):
                    if not self.clinic.locate(finding, run) and finding.kind == "global-rng":
                        del self.clinic.findings["global-rng"]  # an import, or another thread

    def weigh_patterns(self) -> None:
        """Add the suspicions that rest on all the episodes together."""
        if not self.runs:
            return
        if self.limit is None:
            enough = 2000 if self.budget.ran_out else 500 // self._width
            self.clinic.add(suspicions.never_ends(self.runs, max(enough, self._declared + 1)))
        if self.api == "aec":
            self.clinic.add(suspicions.turn_not_advanced(self.runs))

    def probe_mask(self) -> None:
        findings = self.clinic.findings
        if "mask-allows-illegal" in findings or not self.is_repeatable:
            return
        self.probing = True
        if run := self._broken.get(kind := "crashes-on-legal-action"):
            if probes.refused_as_illegal(self.clinic, run, self.runs, findings[kind]):
                self.clinic.add(findings.pop(kind))
        elif "stale-rewards" not in findings:  # an old fine, paid again, looks like a punishment
            self.clinic.add(probes.punished_as_illegal(self.clinic, self.runs, self.api))
        self.probing = False
