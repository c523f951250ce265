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

WINDOW_COST = 500  # in steps: "human" mode waits for the screen

Frames = dict[int, Any]  # frozen, by step


class Rendering:
    """Replays runs with `render()` called between the steps, on instances of their own."""

    def __init__(self, instances: Instances) -> None:
        self.instances = instances
        self._spent = 0.0  # in steps; a frame costs by its size
        self._leak_tests = 0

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
                elif self._leak_tests < 2 and any(frame is not None for frame in frames.values()):
                    self._leak_tests += 1
                    found.append(self._leak(checked, seen, frames))
        return [finding for finding in found if finding]

    def _replay(self, checked: CheckedEnv, run: Run, steps: int) -> Frames:
        """Render the reset, and then as many steps as can be afforded."""
        frames = {}
        for step in self.instances.follow(checked, run, steps):
            share = 0.2 if step == len(run.actions) else 0.1  # keep some for the last frame
            is_due = step < 2 and not self._leak_tests
            if not checked.run.broke and (is_due or self._spent <= share * checked.budget.spent):
                frames[step] = freeze(frame := checked.render())
                is_shown = checked.env.render_mode == "human"
                self._spent += WINDOW_COST if is_shown else 0.25 + getattr(frame, "nbytes", 0) / 1e3
        return frames

    def _changes_game(self, run: Run, parted: Divergence) -> Finding | None:
        """Blame render() only if, without it, the run comes out the same every time."""
        if any(divergence(run, self.instances.replay_fresh(run, parted.step)) for _ in range(4)):
            return None
        summary = "Calling render() changes what happens later in the episode."
        return finding_at(parted, "render-changes-game", summary, "when render() is called")

    def _leak(self, used: CheckedEnv, seen: Run, frames: Frames) -> Finding | None:
        """Play the same episode again on the same instance. Does it look the same?"""
        frames = dict(list(frames.items())[:3])
        changed = self._first_change(used, seen, frames)
        if changed is None:
            return None
        for _ in range(2):  # frames that differ anyway, as with a clock in them, prove nothing
            with self.instances.fresh() as new:
                if self._first_change(new, seen, frames):
                    return None
        summary = "The same episode is rendered differently once another has been played."
        finding = finding_at(changed, "state-leaks-across-reset", summary, "the second time")
        finding._past = [seen]
        return finding

    def _first_change(self, checked: CheckedEnv, run: Run, frames: Frames) -> Divergence | None:
        for step in self.instances.follow(checked, run, max(frames)):
            if checked.run.broke or moments_differ(run.moments[step], checked.now):
                break  # the game itself went otherwise, which other experiments explain
            if step in frames:
                change = difference(frames[step], freeze(checked.render()), "render()")
                if change:
                    return Divergence(step, change, checked.run)
        return None
