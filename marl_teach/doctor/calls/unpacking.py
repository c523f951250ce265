"""Taking apart what `reset` and `step` return, in the Gymnasium and Parallel APIs."""

from collections.abc import Mapping
from typing import Any

from marl_teach.arena.driver import SOLO
from marl_teach.doctor.calls.checked_env import CheckedEnv
from marl_teach.doctor.calls.spaces import mismatches
from marl_teach.doctor.report.findings import Fault, Finding
from marl_teach.doctor.report.wording import describe

FIVE = "(observation, reward, terminated, truncated, info)"


def old_step() -> Finding:
    """The finding for a step that returns four values."""
    summary = "step() returned four values, as in the old `gym`."
    return Finding("old-step-api", summary, FIVE, "(observation, reward, done, info)")


def five_values(checked: CheckedEnv, result: Any) -> tuple[Any, ...]:
    """What `step` returned. The old four values are noted, and made into five."""
    size = len(result) if isinstance(result, tuple | list) else None
    if size == 5:
        return tuple(result)
    if size != 4:
        actual = describe(result) if size is None else f"{size} values"
        raise Fault(Finding("step-return", f"step() returned {actual}.", FIVE, actual))
    observation, reward, done, info = result
    if not isinstance(info, Mapping) or isinstance(done, Mapping) != (checked.api == "parallel"):
        raise Fault(old_step())
    checked.note(old_step())  # and play on, to find what else porting it will take
    truncated = dict.fromkeys(done, False) if isinstance(done, Mapping) else False
    return observation, reward, done, truncated, info


def two_values(checked: CheckedEnv, result: Any) -> tuple[Any, Any]:
    """What `reset` returned. An observation alone is noted, and given an empty info."""
    is_pair = isinstance(result, tuple) and len(result) == 2
    is_parallel = checked.api == "parallel"
    if is_pair and all(isinstance(part, Mapping) for part in result[0 if is_parallel else 1 :]):
        return result
    actual = f"{describe(result[0])} and {describe(result[1])}" if is_pair else describe(result)
    summary = "reset() did not return an observation and an info dict."
    finding = Finding("reset-return", summary, "(observation, info)", actual)
    if is_parallel and isinstance(result, Mapping):
        checked.note(finding)
        return result, {agent: {} for agent in result}
    if not is_parallel and not mismatches(checked.space("observation_space", SOLO), result):
        checked.note(finding)
        return result, {}
    raise Fault(finding)
