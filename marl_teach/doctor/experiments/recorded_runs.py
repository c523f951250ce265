"""The record of an episode as the doctor played it, and where two such records part."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from marl_teach.arena.driver import Agent
from marl_teach.arena.frames import Step
from marl_teach.doctor.calls import masks
from marl_teach.doctor.calls.crashes import Crash
from marl_teach.doctor.experiments.snapshots import Difference, difference, freeze, same, thaw
from marl_teach.doctor.report.findings import Finding


class Moment(NamedTuple):
    """What a reset or a step showed. Each dict is by agent."""

    observation: dict[Agent, Any]  # frozen
    reward: dict[Agent, Any]
    ending: dict[Agent, tuple[bool, bool]]  # terminated and truncated, of those who finished
    last_reward: dict[Agent, Any]  # what an AEC game's last() reported
    allowed: dict[Agent, masks.Allowed]  # has just the agents who must act next


@dataclass
class Run:
    """An episode as the doctor played it. moments[n] came after n actions."""

    seed: int | None
    actions: list[Any] = field(default_factory=list)
    moments: list[Moment] = field(default_factory=list)
    findings: dict[str, Finding] = field(default_factory=dict)
    cast: list[Agent] = field(default_factory=list)  # the agents at the start
    ended: bool = False  # it reached the environment's own ending
    broke: bool = False  # a fault stopped it
    crash: Crash | None = None
    unfinished: Moment | None = None  # as much as the call that broke it had shown

    def first(self, steps: int) -> "Run":
        """The start of this run, with no findings: all that a replay needs."""
        return Run(self.seed, self.actions[:steps], self.moments[: steps + 1])

    def as_seen(self, steps: int) -> list[Step]:
        """The reset and the first `steps`, for a viewer."""
        moments = [*self.moments, *filter(None, [self.unfinished])][: steps + 1]
        seen: list[Step] = []
        for step, moment in enumerate(moments):
            moves: dict[Agent, Any] = {}
            if step:
                movers, action = moments[step - 1].allowed, self.actions[step - 1]
                is_joint = isinstance(action, dict) and action.keys() == movers.keys()
                moves = action if is_joint else dict.fromkeys(movers, action)
            shown = {agent: thaw(frozen) for agent, frozen in moment.observation.items()}
            rewards = {agent: float(reward) for agent, reward in moment.reward.items()}
            seen.append(Step(shown or (seen[-1].observations if seen else {}), moves, rewards))
        return seen


class Divergence(NamedTuple):
    """Where two runs with the same actions parted."""

    step: int
    difference: Difference
    run: Run  # the second of the two


def finding_at(parted: Divergence, kind: str, summary: str, when: str) -> Finding:
    """The finding for a run that went another way `when` something else had happened."""
    path, first, second, _ = parted.difference
    expected, actual = f"{first}, as on a new instance alone", f"{second}, {when}"
    step, _, run = parted
    return Finding(kind, summary, expected, actual, key=path, seed=run.seed, step=step, _run=run)


def suspect(
    kind: str, summary: str, expected: str, actual: str, run: Run, step: int, agent: Agent = None
) -> Finding:
    """A finding that is not certain, at one step of a run."""
    return Finding(kind, summary, expected, actual, False, agent, "", run.seed, step, _run=run)


def divergence(first: Run, second: Run) -> Divergence | None:
    """The first real difference between two runs, as far as both were played."""
    for step, moments in enumerate(zip(first.moments, second.moments, strict=False)):
        if found := moments_differ(*moments):
            return None if found.is_rounding else Divergence(step, found, second)
    step = min(len(first.moments), len(second.moments))
    broke = [run.broke and len(run.moments) == step for run in (first, second)]
    if broke[0] != broke[1] and len(first.moments) != len(second.moments):
        outcomes = ["a failure" if each else "normal play" for each in broke]
        return Divergence(step, Difference("", outcomes[0], outcomes[1]), second)
    return None


def moments_differ(first: Moment, second: Moment) -> Difference | None:
    """How two moments differ. A real difference is preferred to one of rounding."""
    if same(first, second):
        return None
    found = []
    for name in Moment._fields:
        ours, theirs = getattr(first, name), getattr(second, name)
        name = "action_mask" if name == "allowed" else name
        if name == "ending" and ours != theirs:
            found.append(Difference("the ending", _ending(ours), _ending(theirs)))
        elif ours.keys() != theirs.keys():
            found.append(Difference("whose turn it is", str(list(ours)), str(list(theirs))))
        else:
            prepare = freeze if name == "action_mask" else lambda value: value
            pairs = [(prepare(ours[agent]), prepare(theirs[agent])) for agent in ours]
            found += [each for a, b in pairs if (each := difference(a, b, name))]
    return min(found, key=lambda each: each.is_rounding, default=None)


def _ending(endings: dict[Any, tuple[bool, bool]]) -> str:
    words = [f"{who} {'terminated' if flags[0] else 'truncated'}" for who, flags in endings.items()]
    return ", ".join(words) or "no ending yet"
