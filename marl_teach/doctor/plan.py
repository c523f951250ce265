"""The plan of an examination: which episodes to play, and which experiments to make on them."""

import inspect
from contextlib import suppress
from functools import partial
from itertools import count, product
from typing import Any

from marl_teach.doctor import inspection, reproducibility, suspicions
from marl_teach.doctor.budget import STEPS, OutOfTime
from marl_teach.doctor.checked_env import CheckedEnv
from marl_teach.doctor.findings import Fault
from marl_teach.doctor.reproducibility import UNREPEATABLE, Rendering, explain_divergence
from marl_teach.doctor.rollouts import STYLES, Explorer, Instances
from marl_teach.doctor.trajectories import Trajectory, divergence, freeze

FOLLOW_UP = 150  # steps of an episode that each costly experiment replays
MAX_BROKEN = 12  # episodes that a fault may stop before we stop looking for others


class Plan:
    """Plays many episodes on one long-lived instance, and checks them against new instances.

    Episodes are numbered from 0. Each experiment is made on a few fixed numbers, so that even a
    short examination has them all, and most also on further episodes as the budget allows.
    """

    def __init__(self, instances: Instances, seed: int) -> None:
        self.instances, self.budget, self.findings = instances, instances.budget, instances.findings
        self.explorer = Explorer(seed)
        self.runs: list[Trajectory] = []
        self.limit: int | None = None  # a registered time limit
        self.probing = False  # we are breaking the rules, so a hang is our own doing
        self._events: set[object] = set()
        self._env: Any = None  # an instance that has been played, kept only to be looked at
        self._was_eventful = False
        self._spent_checking = self._unfinished = self._declared = 0
        self._rendering = Rendering(instances)

    @property
    def is_repeatable(self) -> bool:
        """Whether, as far as we know, a replay on a new instance always goes the same way."""
        return not self.findings.keys() & UNREPEATABLE

    @property
    def _leaks(self) -> bool:
        return "state-leaks-across-reset" in self.findings

    @property
    def _can_compare(self) -> bool:
        """Whether a replay that goes another way would tell us anything new."""
        return self.is_repeatable and not self._leaks

    @property
    def _width(self) -> int:
        """How many agents act in one step."""
        return max([1, *(len(timestep.allowed) for timestep in self.runs[0].timesteps[:1])])

    def play(self) -> None:
        """Spend the budget."""
        with self.instances.fresh() as long_lived:
            self._env = long_lived.env
            self.limit = inspection.time_limit(long_lived.env)
            self._declared = inspection.declared_length(long_lived.env)
            for number in count():
                if self._leaks:  # a used instance would show nothing but the leak's consequences
                    with self.instances.fresh() as checked:
                        self._round(checked, number)
                else:
                    self._round(long_lived, number)
                self.budget.check_time()
                if "state-shared-between-instances" in self.findings:
                    return  # from here on, no instance can be trusted
                # However much the experiments cost, half of the budget goes on new episodes.
                spent = min(self.budget.spent, 2 * (self.budget.spent - self._spent_checking))
                is_spent = spent >= self.budget.steps and number >= 7
                if is_spent or sum(run.broke for run in self.runs[-100:]) >= MAX_BROKEN:
                    return

    def _round(self, checked: CheckedEnv, number: int) -> None:
        run = self._episode(checked, number)
        self.runs.append(run)
        is_eventful = self.explorer.learn(run) | self._is_eventful(run)
        try:
            self._check(checked, run, number, is_eventful)
        except OutOfTime:
            self._accept(run)
            raise
        self._was_eventful = is_eventful

    def _episode(self, checked: CheckedEnv, number: int) -> Trajectory:
        """Play one episode, in the style whose turn it is."""
        explorer, budget = self.explorer, self.budget
        style = STYLES[number % len(STYLES)]
        explorer.start(style)
        far = explorer.restart_point() if style == "resume" and self.is_repeatable else None
        if far:
            checked.replay(*far)
        else:  # seed 0 comes early, because `if seed:` is a common slip
            checked.begin(0 if number in (0, 3, 9) else explorer.random.randrange(1, 10_000))
        run, allowance = checked.run, self._allowance(number)
        if style == "abandon":  # a reset in the middle of an episode has to work too
            allowance = explorer.random.randint(1, max(1, min(len(self.runs[0].actions), 30)))
        until = budget.spent + allowance
        time_up = budget.time_used() + (0.07 if number and budget.ran_out else 0.3)
        with suppress(OutOfTime):
            while checked.acting and budget.spent < until and len(run.actions) != self.limit:
                checked.advance(explorer.choose(checked))
                if len(run.actions) % 4 == 0 and budget.time_used() > time_up:
                    budget.ran_out = True
                    break
        self._unfinished += bool(checked.acting) and style != "abandon"
        return checked.finish()

    def _allowance(self, number: int) -> int:
        """How long an episode may last. The first is given room to be a really long game."""
        steps = self.budget.steps
        if number == 0:
            return steps * 7 // 10 + 5
        left = max(steps - self.budget.spent, steps // 60, 60)
        longest = max((len(run.actions) for run in self.runs[:50] if run.ended), default=0)
        # Where some ways of playing never end, we can afford to wait out only the first few.
        patience = steps // {0: 7, 1: 14, 2: 14}.get(self._unfinished, 60)
        return min(left, max(longest * self._width * 3 // 2, patience, 20))

    def _render(self, rendering: Rendering, run: Trajectory, steps: int) -> None:
        """Replay the start of a run with frames, and keep what that shows."""
        instances = rendering.instances
        for finding in rendering.examine(run, self._affordable(steps), self._can_compare):
            if self.findings.is_news(finding):
                is_real = finding.kind in ("render-mode", "global-rng") and instances.locate(
                    finding
                )
                if is_real or finding.kind != "global-rng":  # or else an import drew the numbers
                    finding._make_env = instances.make_env
                    self.findings.add(finding)

    def try_render_modes(self) -> None:
        """Render a few more runs: in its own mode, and any off screen that make_env can choose."""
        if self.budget.steps < STEPS:
            return
        make_env, own_mode = self.instances.make_env, getattr(self._env, "render_mode", None)
        renderings = [self._rendering] if own_mode else []
        with suppress(Fault, ValueError):  # it may not be possible to make it in that mode here
            if "render_mode" in inspect.signature(make_env).parameters:
                metadata = getattr(self._env, "metadata", None)
                modes = metadata.get("render_modes") if isinstance(metadata, dict) else None
                for mode in sorted({"ansi", "rgb_array"}.intersection(modes or ()) - {own_mode}):
                    maker = partial(make_env, render_mode=mode)
                    renderings.append(Rendering(Instances(maker, self.budget)))
            for rendering, run in product(renderings, self.runs[:1] + self.runs[3:6]):
                self._render(rendering, run, 100)

    def _is_eventful(self, run: Trajectory) -> bool:
        """Whether a run has a sort of reward or ending that no earlier one had."""
        events: set[object] = {freeze(timestep.ending) for timestep in run.timesteps[-1:]}
        rewards = run.rewards()
        if len(rewards) <= 8:  # otherwise they are continuous, and every one is new
            events |= rewards
        is_new = not events <= self._events
        self._events |= events
        return is_new

    def _check(self, checked: CheckedEnv, run: Trajectory, number: int, is_eventful: bool) -> None:
        """Accept a run's findings, and make the experiments that are due or can be afforded."""
        instances, budget, findings = self.instances, self.budget, self.findings
        news = [finding for finding in run.findings.values() if findings.is_news(finding)]
        if "global-rng" in run.findings:
            self._accept(run)
            del run.findings["global-rng"]

        share = self._share_for_checks(is_eventful)
        is_due = number in (0, 1, 2, 3, 9) or self._spent_checking < share * budget.spent
        if self._can_compare and (is_due or news):
            before = budget.spent
            steps = max([self._affordable(budget.steps // 16), *(each.step or 0 for each in news)])
            self._compare_with_new(checked, run, steps, twice=is_eventful and number > 0)
            self._spent_checking += budget.spent - before
        self._accept(run)

        before, steps = budget.spent, self._affordable(min(FOLLOW_UP, budget.steps // 80 + 10))
        if number in (0, 2, 19) and self._can_compare and run.timesteps:
            findings.add(reproducibility.side_by_side(instances, run, self.explorer, steps * 2))
        if number in (1, 35) and self._can_compare and run.timesteps:
            short = steps // (5 if budget.ran_out else 2) + 1  # it plays over a dozen episodes
            findings.add(reproducibility.without_a_seed(instances, run, short))
        if number < 3 or (is_eventful and self._spent_checking < share * budget.spent):
            if checked.renders:
                self._render(self._rendering, run, budget.steps // 14)
            if self.is_repeatable and "stale-rewards" not in findings:
                findings.add(suspicions.stale_rewards(instances, run, steps * 2))
        self._spent_checking += budget.spent - before

    def _share_for_checks(self, is_eventful: bool) -> float:
        """How much of all that has been spent may have gone on experiments."""
        if is_eventful:  # it may be our only sight of a rare state, so early on it always is
            return 1 if self.budget.spent < self.budget.steps / 2 else 0.6
        return 0.4 if self._was_eventful else 0.3

    def _compare_with_new(
        self, checked: CheckedEnv, run: Trajectory, steps: int, twice: bool
    ) -> None:
        """Replay the start of a run on a new instance and, if `twice`, on the used one too."""
        if parted := divergence(self.instances.replay(run, steps), run):
            self.findings.add(explain_divergence(self.instances, checked, parted))
            if self._leaks or "state-shared-between-instances" in self.findings:
                for kind, finding in list(run.findings.items()):
                    if (finding.step or 0) >= parted.step:  # it may be only a consequence
                        del run.findings[kind]
        elif twice:  # something rare may happen only once
            parted = divergence(run, checked.replay(run, steps))
            if parted:
                self.findings.add(explain_divergence(self.instances, checked, parted))

    def _affordable(self, steps: int) -> int:
        """Fewer steps, if the environment is so slow that this many would take much of the time."""
        used = self.budget.time_used()
        if used < 0.1 or steps * used < 0.1 * self.budget.played:
            return steps
        self.budget.ran_out = True
        return max(2, int(0.05 * self.budget.played / used))

    def _accept(self, run: Trajectory) -> None:
        """Keep those of a run's findings that are news, and find the line for each."""
        for finding in list(run.findings.values()):
            if self.findings.is_news(finding):
                self.findings.add(finding)
                with suppress(OutOfTime):
                    if not self.instances.locate(finding) and finding.kind == "global-rng":
                        del self.findings["global-rng"]  # an import, or another thread

    def weigh_patterns(self) -> None:
        """Add the suspicions that rest on all the episodes together."""
        if not self.runs:
            return
        if self.limit is None:
            enough = 2000 if self.budget.ran_out else 500 // self._width
            self.findings.add(suspicions.never_ends(self.runs, max(enough, self._declared + 1)))
        if self.runs[0].api == "aec":
            self.findings.add(suspicions.turn_not_advanced(self.runs))

    def probe(self) -> None:
        """Make the experiments that rest on all the episodes."""
        instances, findings = self.instances, self.findings
        runs = [run for run in self.runs if run.timesteps]
        self.probing = True
        self._probe_mask()
        if runs and self._can_compare:
            findings.add(suspicions.observation_constant(instances, runs))
            if not findings.keys() & {"reward-overflow", "reward-type", "reward-not-finite"}:
                findings.add(suspicions.reward_overflow(instances, self._env, runs))
        if runs:
            run = runs[0] if self._can_compare else None
            findings.add(reproducibility.cannot_be_copied(instances, run))
        self.probing = False

    def try_other_processes(self) -> None:
        """See that a few episodes go the same way whatever the hashes of strings are.

        Processes are slow to start, so this waits until every certain fault has been mended.
        """
        if self._can_compare and not any(each.certain for each in self.findings.values()):
            steps = self._affordable(200)
            runs = [run.first(steps) for run in self.runs[:12] if not run.broke]
            libraries = self.budget.steps >= STEPS
            self.findings.add(
                reproducibility.hash_order(self.instances, self._env, runs, libraries)
            )

    def _probe_mask(self) -> None:
        """Play forbidden moves, to see whether the game treats any allowed move like them."""
        findings = self.findings
        if "mask-allows-illegal" in findings or not self.is_repeatable:
            return
        if crash := findings.get("crashes-on-legal-action"):
            if suspicions.refused_as_illegal(self.instances, self.runs, crash):
                findings.add(findings.pop("crashes-on-legal-action"))  # under its new kind
        elif "stale-rewards" not in findings:  # an old fine, paid again, looks like a punishment
            findings.add(suspicions.punished_as_illegal(self.instances, self.runs))
