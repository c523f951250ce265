"""`mt.step_through`: the loop, a line at a time. `walk.py` makes the moments that it shows."""

import math
from typing import Any

from marl_teach.arena.driver import drive
from marl_teach.arena.episode import Episode, fixed_steps
from marl_teach.arena.policies import Policies
from marl_teach.arena.timeline import NotReproducible, repeats_at_random
from marl_teach.doctor.findings import Finding, Report
from marl_teach.drawing.pictures import Picture
from marl_teach.runtime.arguments import pick_seed, require_between
from marl_teach.viewers.base import MOVE_SECONDS, Viewer, script
from marl_teach.viewers.loops import loop_for, loop_of
from marl_teach.viewers.walk import NO_BRANCHING, KeptWalk, LiveWalk, Walk
from marl_teach.viewers.wording import Stakes

LONGEST_JUMP = 200  # turns that one press of "To the end" plays
TURNS_LISTED = 24


def step_through(
    env: Any,
    policies: Policies = None,
    *,
    seed: int | None = 0,
    start: int = 0,
    note: str = "",
    patience: float = MOVE_SECONDS,
) -> "StepThrough":
    """Run an environment's loop a line at a time: forward, back, or off along another action.

    In place of `env` you can give an `Episode`, or a finding of the doctor's. `start` is how many
    actions have been played when it opens, and with a `note` about that step, it is marked.
    `patience` is the seconds allowed a policy or a step.

    >>> import marl_teach as mt
    >>> step_through(mt.envs.TicTacToe(), mt.agents.RuleBased(seed=0), start=2)
    <StepThrough: ...>
    """
    require_between("start", start, -math.inf, math.inf)
    if isinstance(env, Report):
        raise TypeError("Step through one of a report's findings, such as report.findings[0].")
    episode, closing = env, 0
    if isinstance(env, Finding):
        episode = env.episode  # which makes a new environment each time that it is asked for
        if episode is None:
            raise ValueError("This finding was not made during play, so it has no step to show.")
        start, closing = env.step or 0, env.closing_turns
        note = f"{'Fault' if env.certain else 'Suspicion'}: {env.summary}"
    elif not isinstance(env, Episode):
        episode = Episode(env, pick_seed(seed), [])
        repeats_at_random(drive(env, patience=patience))  # so that it can say if branching is off
    walk = _walk_through(episode, policies, patience)
    return StepThrough(walk, episode.seed, start, note, closing)


def _walk_through(episode: Episode, policies: Policies, patience: float) -> Walk:
    steps = fixed_steps(episode)
    if not steps:
        driver = drive(episode.env, patience=patience, retire=False)
        loop = loop_of(driver.env, driver.agents)
        return loop(driver, policies, pick_seed(episode.seed), episode.actions)
    why = NO_BRANCHING
    if not episode.kept and episode.env is None:
        why = "To branch from a saved episode, load it with its game: mt.Episode.load(path, env)."
    is_whole = episode.finished and len(steps) > len(episode)
    stakes = Stakes(episode.env, patience) if is_whole else None
    return KeptWalk(steps, loop_for(episode.env, steps), stakes, why)


class StepThrough(Viewer):
    """The widget that `step_through` returns."""

    _esm = script("step_through")

    def __init__(self, walk: Walk, seed: int, start: int, note: str, closing: int) -> None:
        super().__init__()
        self._walk, self._at, self._note = walk, 0, str(note)
        self._code = [line.replace("SEED", str(seed)) for line in walk.code]
        while not walk.over and walk.played < start:
            walk.extend()
        for _ in range(closing if isinstance(walk, LiveWalk) else 0):  # turns with no action
            if not walk.over:
                walk.extend()
        self._marked = self._find_marked() if note else None  # the moment that the note is about
        self.on_go(len(walk.moments) - 1 if self._marked is None else self._marked)

    def _find_marked(self) -> int:
        """The line that shows the latest step: its own, or in an AEC game the next `last()`."""
        walk = self._walk
        if walk.moments[-1].failed:
            return len(walk.moments) - 1
        stepped = walk.turns[-1]["moment"] if walk.turns else 0
        if walk.last_line is not None and not walk.over:
            walk.extend()
        later = range(stepped, len(walk.moments))
        return next((at for at in later if walk.moments[at].line == walk.last_line), stepped)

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
        walk, steps = self._walk, self._walk.moments[self._at].steps
        if revision != self.view["revision"] or not isinstance(walk, LiveWalk):
            return  # it was meant for a board that has changed
        try:
            moment = walk.branch(steps, seat, action)
        except NotReproducible:
            self._publish()  # with branching off
            raise
        if self._marked is not None and self._marked >= walk.states[steps]["moments"]:
            self._marked = None
        self.on_go(moment)

    def _publish(self) -> None:
        walk = self._walk
        moment = walk.moments[self._at]
        just_stepped = moment.steps > 0 and walk.turns[moment.steps - 1]["moment"] == self._at
        first = max(0, moment.steps - TURNS_LISTED // 2 - 4)
        why_no_branching = walk.why_no_branching()
        marked = None if self._marked is None else walk.moments[self._marked]
        self.view = {
            "revision": self.view.get("revision", 0) + 1,
            "code": self._code,
            "columns": walk.columns,
            "moment": vars(moment),
            "state": walk.states[moment.steps] | ({"controls": {}} if why_no_branching else {}),
            "whyNoBranching": why_no_branching,
            "note": self._note if self._marked == self._at else "",
            # A step that failed was never completed, so it is not in the list.
            "markedStep": None if marked is None or marked.failed else marked.steps,
            "before": walk.states[moment.steps - 1]["rows"] if just_stepped else None,
            "turns": walk.turns[first : first + TURNS_LISTED],
            "firstTurn": first,
            "atStart": self._at == 0,
            "atEnd": walk.over and self._at == len(walk.moments) - 1,
        }

    def _still(self) -> Picture:
        return self.view["state"]["picture"]
