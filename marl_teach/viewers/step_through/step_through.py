"""`mt.step_through`: the loop, a line at a time."""

import math
from typing import Any

from marl_teach.arena.driver import drive
from marl_teach.arena.episode import Episode
from marl_teach.arena.policies import Policies
from marl_teach.doctor.report.findings import Finding, Report
from marl_teach.drawing.pictures import Picture
from marl_teach.runtime.arguments import pick_seed, require_between
from marl_teach.viewers.shared.base import PATIENCE, Viewer, script, style
from marl_teach.viewers.step_through.walk import Walk

LONGEST_JUMP = 200  # turns that one press of "To the end" plays
TURNS_LISTED = 24


def step_through(
    env: Any,
    policies: Policies = None,
    *,
    seed: int | None = 0,
    start: int = 0,
    patience: float = PATIENCE,
) -> "StepThrough":
    """Run an environment's loop a line at a time: forward, back, or off along another action.

    In place of `env` you can give an `Episode`, or a finding of the doctor's. `start` is how many
    actions have been played when it opens. `patience` is the seconds allowed a policy or a step.

    >>> import marl_teach as mt
    >>> step_through(mt.envs.TicTacToe(), mt.agents.RuleBased(seed=0), start=2)
    <StepThrough: ...>
    """
    require_between("start", start, -math.inf, math.inf)
    if isinstance(env, Report):
        raise TypeError("Step through one of a report's findings, such as report.findings[0].")
    if isinstance(env, Finding):
        episode = env.episode  # which makes a new environment each time that it is asked for
        if episode is None:
            raise ValueError("This finding was not made during play, so it has no step to show.")
        env, start = episode, env.step or 0
    actions: list[Any] = []
    if isinstance(env, Episode):
        if env.env is None:
            raise ValueError("To step through a saved episode, use mt.Episode.load(path, env).")
        env, seed, actions = env.env, env.seed, env.actions
    seed = pick_seed(seed)
    walk = Walk(drive(env, patience=patience, retire=False), policies, seed, actions)
    return StepThrough(walk, seed, start)


class StepThrough(Viewer):
    """The widget that `step_through` returns."""

    _esm, _css = script("step_through"), style("step_through")

    def __init__(self, walk: Walk, seed: int, start: int) -> None:
        super().__init__()
        self._walk, self._at = walk, 0
        self._code = [line.replace("SEED", str(seed)) for line in walk.loop.code]
        while not walk.over and sum(not turn["closing"] for turn in walk.turns) < start:
            walk.extend()
        self.on_go(len(walk.moments) - 1)

    def on_go(self, moment: int) -> None:
        """Show a moment, playing on as far as it if need be."""
        walk = self._walk
        while moment >= len(walk.moments) and not walk.over:
            walk.extend()
        self._at = max(0, min(moment, len(walk.moments) - 1))
        self._publish()

    def on_line(self, by: int) -> None:
        """Go forward or back by lines."""
        self.on_go(self._at + by)

    def on_turn(self, by: int) -> None:
        """Go to just after the next step, or the one before; `by` may be more than 1."""
        walk = self._walk
        wanted = walk.moments[self._at].steps + min(by, LONGEST_JUMP)
        while len(walk.turns) < wanted and not walk.over:
            walk.extend()
        stops = [0, *(turn["moment"] for turn in walk.turns), len(walk.moments) - 1]
        if by < 0:
            self.on_go(max((stop for stop in stops if stop < self._at), default=0))
        else:
            self.on_go(stops[min(wanted, len(stops) - 1)])

    def on_branch(self, seat: int, action: Any, revision: int) -> None:
        """Play another action from here, and forget what followed."""
        if revision == self.view["revision"]:  # or else it was meant for a board that has changed
            self.on_go(self._walk.branch(self._walk.moments[self._at].steps, seat, action))

    def _publish(self) -> None:
        walk = self._walk
        moment = walk.moments[self._at]
        just_stepped = moment.steps > 0 and walk.turns[moment.steps - 1]["moment"] == self._at
        first = max(0, moment.steps - TURNS_LISTED // 2 - 4)
        self.view = {
            "revision": self.view.get("revision", 0) + 1,
            "code": self._code,
            "columns": walk.loop.columns,
            "moment": vars(moment),
            "state": walk.states[moment.steps],
            "before": walk.states[moment.steps - 1]["rows"] if just_stepped else None,
            "turns": walk.turns[first : first + TURNS_LISTED],
            "firstTurn": first,
            "atStart": self._at == 0,
            "atEnd": walk.over and self._at == len(walk.moments) - 1,
        }

    def _still(self) -> Picture:
        return self.view["state"]["picture"]
