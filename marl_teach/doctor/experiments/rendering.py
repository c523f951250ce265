"""Experiments on `render()`: it gives what its mode promises, and only shows the game as it is."""

from typing import Any

from marl_teach.doctor.calls.checked_env import CheckedEnv
from marl_teach.doctor.experiments.instances import Instances
from marl_teach.doctor.experiments.recorded_runs import (
    Divergence,
    Run,
    divergence,
    finding_at,
    moments_differ,
)
from marl_teach.doctor.experiments.snapshots import difference, freeze
from marl_teach.doctor.report.findings import Finding

EARLY = 20  # steps in which a leak is looked for
WINDOW_COST = 500  # in steps: "human" mode waits for the screen

Frames = dict[int, Any]  # frozen, by step


class Rendering:
    """Replays runs with `render()` called between the steps, on instances of their own."""

    def __init__(self, instances: Instances) -> None:
        self.instances = instances
        self._spent = 0.0  # in steps; a frame costs by its size

    def examine(self, run: Run, steps: int, can_compare: bool) -> list[Finding]:
        """What the start of a run shows. It takes `can_compare` to blame any change on render()."""
        with self.instances.fresh() as checked:
            if not isinstance(getattr(checked.env, "render_mode", None), str):
                return []
            frames = self._replay(checked, run, steps)
            seen = checked.finish()
            found = [seen.findings.get(kind) for kind in ("render-mode", "global-rng")]
            if can_compare and not any(found):
                if parted := divergence(run, seen):
                    found.append(self._changes_game(run, parted))
                elif early := {n: f for n, f in frames.items() if n < EARLY and f is not None}:
                    found.append(self._leak(checked, seen, early))
        return [finding for finding in found if finding]

    def _replay(self, checked: CheckedEnv, run: Run, steps: int) -> Frames:
        """Render the reset, and then as many steps as can be afforded."""
        frames, is_first = {}, not self._spent
        for step in self.instances.follow(checked, run, steps):
            share = 0.2 if step == len(run.actions) else 0.1  # keep some for the last frame
            is_due = step < 2 and is_first
            if not checked.run.broke and (is_due or self._spent <= share * checked.budget.spent):
                frames[step] = self._render(checked)
        return frames

    def _render(self, checked: CheckedEnv) -> Any:
        frame, is_shown = checked.render(), checked.env.render_mode == "human"
        self._spent += WINDOW_COST if is_shown else 0.25 + getattr(frame, "nbytes", 0) / 1000
        return freeze(frame)

    def _changes_game(self, run: Run, parted: Divergence) -> Finding | None:
        """Blame render() only if, without it, the run comes out the same every time."""
        if any(divergence(run, self.instances.replay_fresh(run, parted.step)) for _ in range(4)):
            return None
        summary = "Calling render() changes what happens later in the episode."
        return finding_at(parted, "render-changes-game", summary, "when render() is called")

    def _leak(self, used: CheckedEnv, seen: Run, frames: Frames) -> Finding | None:
        """Start another episode on the same instance, then this one. Does it look the same?"""
        other = used.begin((seen.seed or 0) + 1)
        if not other.broke:
            self._render(used)
        changed = self._first_change(used, seen, frames)
        if changed is None:
            return None
        for _ in range(2):  # frames that differ anyway, as with a clock in them, prove nothing
            with self.instances.fresh() as new:
                if self._first_change(new, seen, frames):
                    return None
        summary = "The same episode is rendered differently once another has been played."
        finding = finding_at(changed, "state-leaks-across-reset", summary, "the second time")
        finding._past = [seen, other]
        return finding

    def _first_change(self, checked: CheckedEnv, run: Run, frames: Frames) -> Divergence | None:
        for step in self.instances.follow(checked, run, max(frames)):
            if checked.run.broke or moments_differ(run.moments[step], checked.now):
                break  # the game itself went otherwise, which other experiments explain
            if step in frames:
                change = difference(frames[step], self._render(checked), "render()")
                if change:
                    return Divergence(step, change, checked.run)
        return None
