"""The record of an episode, frozen as it was played, and where two such records differ."""

import math
import zlib
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from marl_teach.arena.driver import SOLO, Agent, drive
from marl_teach.arena.episode import Episode, episode_from
from marl_teach.arena.frames import Step
from marl_teach.arena.timeline import replay
from marl_teach.doctor.blame import Crash
from marl_teach.doctor.findings import Finding, FindingsByKind, brief

KEPT_BYTES = 4096  # of a larger array we keep only a checksum
ROUNDING = 1e-6  # physics engines differ by less than this from one run to the next

Allowed = tuple[tuple[int, ...], ...] | None  # the options for each choice in an action, or any


class FrozenArray(NamedTuple):
    """An array's bytes or, for a large one, their checksum."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    content: bytes | int


class DictSnapshot(tuple[tuple[Any, Any], ...]):
    """The items of a dict."""


class Difference(NamedTuple):
    """Where two values differ, and what each has there."""

    path: str
    first: str
    second: str
    is_rounding: bool = False


def freeze(value: Any, depth: int = 12) -> Any:
    """A hashable record of a value, which later changes to the value cannot reach."""
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject:
            return freeze(value.tolist(), depth)
        content = value.tobytes()
        kept = content if len(content) <= KEPT_BYTES else zlib.crc32(content)
        return tuple.__new__(FrozenArray, (value.dtype, value.shape, kept))  # twice as quick
    if isinstance(value, (float, np.generic)):
        return value if value == value else "NaN"  # NaN is not equal to itself
    if value is None or isinstance(value, (int, str, bytes)):
        return value
    if depth and isinstance(value, (dict, Mapping)):
        return DictSnapshot([(key, freeze(item, depth - 1)) for key, item in value.items()])
    if depth and isinstance(value, (tuple, list, deque)):
        return tuple([freeze(item, depth - 1) for item in value])
    if isinstance(value, set | frozenset):
        return frozenset(value)
    return f"<{type(value).__name__}>"  # its repr may hold an address, which differs between runs


def is_still(frozen: Any, value: Any) -> bool:
    """A quick yes, for the commonest values, to whether one is as it was when frozen."""
    if type(value) is np.ndarray:
        return type(frozen) is FrozenArray and frozen == (value.dtype, value.shape, value.tobytes())
    if type(value) is dict and type(frozen) is DictSnapshot and len(value) == len(frozen):
        return not frozen or all(key in value and is_still(old, value[key]) for key, old in frozen)
    return value is frozen


def same(first: Any, second: Any) -> bool:
    """Whether two frozen values are equal."""
    try:
        return bool(first == second)
    except (ValueError, TypeError):  # NumPy compares a scalar with a tuple entry by entry
        return False


def changed(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    """The names under which two dicts of frozen values differ."""
    return [name for name in after if name in before and not same(before[name], after[name])]


def difference(first: Any, second: Any, path: str = "") -> Difference | None:
    """Where two frozen values first differ, or None."""
    if same(first, second):
        return None
    if isinstance(first, FrozenArray) and isinstance(second, FrozenArray):
        return _array_difference(first, second, path)
    if type(first) is type(second) is tuple and len(first) == len(second):
        first, second = DictSnapshot(enumerate(first)), DictSnapshot(enumerate(second))
    if isinstance(first, DictSnapshot) and isinstance(second, DictSnapshot):
        others = dict(second)
        if others.keys() == dict(first).keys():
            return _clearest(difference(ours, others[k], f"{path}[{k!r}]") for k, ours in first)
    are_floats = all(isinstance(each, float | np.floating) for each in (first, second))
    close = are_floats and math.isclose(first, second, rel_tol=ROUNDING, abs_tol=ROUNDING / 100)
    return Difference(path, brief(thaw(first)), brief(thaw(second)), close)


def _clearest(found: Iterable[Difference | None]) -> Difference | None:
    """The first real difference, or else the first one of rounding."""
    return min(filter(None, found), key=lambda each: each.is_rounding, default=None)


def _array_difference(first: FrozenArray, second: FrozenArray, path: str) -> Difference | None:
    a, b = thaw(first), thaw(second)
    if first[:2] != second[:2]:
        forms = [f"{each.dtype} of shape {each.shape}" for each in (first, second)]
        return Difference(path, forms[0], forms[1])
    if isinstance(a, str):
        return Difference(path, a, "one with other contents")
    unequal = np.argwhere((a != b) & ((a == a) | (b == b)))
    if not len(unequal):
        return None  # only the sign of a zero, or the kind of a NaN
    index = tuple(unequal[0].tolist())
    close = a.dtype.kind == "f" and np.allclose(a, b, ROUNDING, ROUNDING / 100, equal_nan=True)
    return Difference(f"{path}{list(index) or ''}", brief(a[index]), brief(b[index]), bool(close))


def thaw(frozen: Any) -> Any:
    """The reverse of `freeze`, as far as it can be reversed."""
    if isinstance(frozen, FrozenArray):
        if isinstance(frozen.content, int):
            return f"an array of shape {frozen.shape}"
        return np.frombuffer(frozen.content, frozen.dtype).reshape(frozen.shape)
    if isinstance(frozen, DictSnapshot):
        return {key: thaw(item) for key, item in frozen}
    if isinstance(frozen, frozenset):
        return set(frozen)
    return [thaw(item) for item in frozen] if isinstance(frozen, tuple) else frozen


class TimeStep(NamedTuple):
    """What a reset or a step showed. Each dict is by agent."""

    observation: dict[Agent, Any]  # frozen
    reward: dict[Agent, Any]
    ending: dict[Agent, tuple[bool, bool]]  # terminated and truncated, of those who finished
    last_reward: dict[Agent, Any]  # what an AEC game's last() reported
    allowed: dict[Agent, Allowed]  # has just the agents who must act next


@dataclass(eq=False)
class Trajectory:
    """An episode as the doctor played it. timesteps[n] came after n actions."""

    api: str
    seed: int | None
    actions: list[Any] = field(default_factory=list)
    timesteps: list[TimeStep] = field(default_factory=list)
    findings: FindingsByKind = field(default_factory=FindingsByKind)
    agents: list[Agent] = field(default_factory=list)  # the agents at the start
    ended: bool = False  # it reached the environment's own ending
    broke: bool = False  # a fault stopped it
    crash: Crash | None = None
    unfinished: TimeStep | None = None  # as much as the call that broke it had shown
    past: Iterable["Trajectory"] = ()  # the runs that must come first, if it is to go this way

    def first(self, steps: int) -> "Trajectory":
        """The start of this run, with no findings: all that a replay needs."""
        return Trajectory(self.api, self.seed, self.actions[:steps], self.timesteps[: steps + 1])

    def rewards(self) -> set[Any]:
        """Each amount that anybody was paid."""
        return {reward for timestep in self.timesteps for reward in timestep.reward.values()}

    def place(self, finding: Finding, step: int, agent: Agent = None) -> Finding:
        """Say where in this run a finding was made. Gymnasium's one agent goes unnamed."""
        finding.seed, finding.step, finding._run = self.seed, step, self
        if finding.agent is None and (self.api, agent) != ("gymnasium", SOLO):
            finding.agent = agent
        return finding

    def suspect(
        self, step: int, kind: str, summary: str, expected: str, actual: str, agent: Agent = None
    ) -> Finding:
        """A finding that is not certain, at one step of this run."""
        return self.place(Finding(kind, summary, expected, actual, certain=False), step, agent)

    def as_episode(self, env: Any, steps: int, repeats: bool) -> Episode:
        """The first `steps`, to be played again on `env`; or unless it `repeats`, as seen."""
        seed, actions = self.seed or 0, self.actions[:steps]
        if not repeats:
            return episode_from(self._as_seen(steps), seed, actions, env)
        with suppress(Exception):  # an earlier episode may have ended in a crash
            for run in self.past:
                list(replay(drive(env), run.seed or 0, run.actions))
        return Episode(env, seed, actions, finished=False)

    def _as_seen(self, steps: int) -> list[Step]:
        """The reset and the first `steps`, for a viewer."""
        timesteps = [*self.timesteps, *filter(None, [self.unfinished])][: steps + 1]
        seen: list[Step] = []
        for step, timestep in enumerate(timesteps):
            moves: dict[Agent, Any] = {}
            if step:
                movers, action = timesteps[step - 1].allowed, self.actions[step - 1]
                is_joint = isinstance(action, dict) and action.keys() == movers.keys()
                moves = action if is_joint else dict.fromkeys(movers, action)
            shown = {agent: thaw(frozen) for agent, frozen in timestep.observation.items()}
            rewards = {agent: float(reward) for agent, reward in timestep.reward.items()}
            seen.append(Step(shown or (seen[-1].observations if seen else {}), moves, rewards))
        return seen


class Divergence(NamedTuple):
    """Where two runs with the same actions parted."""

    step: int
    difference: Difference
    run: Trajectory  # the second of the two

    def finding(self, kind: str, summary: str, when: str) -> Finding:
        """The finding for a run that went another way `when` something else had happened."""
        path, first, second, _ = self.difference
        expected, actual = f"{first}, as on a new instance alone", f"{second}, {when}"
        return self.run.place(Finding(kind, summary, expected, actual, key=path), self.step)


def divergence(first: Trajectory, second: Trajectory) -> Divergence | None:
    """The first real difference between two runs, as far as both were played."""
    for step, timesteps in enumerate(zip(first.timesteps, second.timesteps, strict=False)):
        if found := timestep_difference(*timesteps):
            return None if found.is_rounding else Divergence(step, found, second)
    step = min(len(first.timesteps), len(second.timesteps))
    broke = [run.broke and len(run.timesteps) == step for run in (first, second)]
    if broke[0] != broke[1] and len(first.timesteps) != len(second.timesteps):
        outcomes = ["a failure" if each else "normal play" for each in broke]
        return Divergence(step, Difference("", outcomes[0], outcomes[1]), second)
    return None


def timestep_difference(first: TimeStep, second: TimeStep) -> Difference | None:
    """How two timesteps differ. A real difference is preferred to one of rounding."""
    if same(first, second):
        return None
    found: list[Difference | None] = []
    for name in TimeStep._fields:
        ours, theirs = getattr(first, name), getattr(second, name)
        if name == "ending" and ours != theirs:
            found.append(Difference("the ending", _ending(ours), _ending(theirs)))
        elif ours.keys() != theirs.keys():
            found.append(Difference("whose turn it is", str(list(ours)), str(list(theirs))))
        else:
            path = "action_mask" if name == "allowed" else name
            found += [difference(ours[agent], theirs[agent], path) for agent in ours]
    return _clearest(found)


def _ending(endings: dict[Any, tuple[bool, bool]]) -> str:
    words = [f"{who} {'terminated' if flags[0] else 'truncated'}" for who, flags in endings.items()]
    return ", ".join(words) or "no ending yet"
