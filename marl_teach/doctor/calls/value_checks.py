"""Checks on single values that an environment hands back. Each gives what is wrong, if anything."""

import io
import math
import numbers
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from marl_teach.doctor.calls.spaces import is_plainly_in, mismatches
from marl_teach.doctor.report.findings import Finding
from marl_teach.doctor.report.wording import brief, describe


def check_observation(space: Space[Any], observation: Any, api: str) -> list[Finding]:
    """A finding for each part that is not in the space."""
    findings = []
    for found in mismatches(space, observation, "observation"):
        kind = f"observation-{found.aspect}"
        rules = ["shape"] if api == "gymnasium" else ["shape", "dtype"]
        if found.path == "observation['action_mask']" and found.aspect in rules:
            kind = f"mask-{found.aspect}"
        summary = f"The observation is not in its space: {found.path} {found.problem}."
        findings.append(Finding(kind, summary, found.expected, found.actual, key=found.path))
    if isinstance(observation, list | tuple) and isinstance(space, spaces.Box) and not findings:
        summary = "The observation is not an array. Box converts it, but not every trainer will."
        expected = f"an array of dtype {space.dtype}"
        findings.append(
            Finding("observation-dtype", summary, expected, describe(observation), False)
        )
    return findings


def check_state(space: Space[Any], state: Any) -> Finding | None:
    """PettingZoo's `state()` is in `state_space`."""
    for found in [] if is_plainly_in(space, state) else mismatches(space, state, "state()"):
        summary = f"The state is not in state_space: {found.path} {found.problem}."
        return Finding("state-outside-space", summary, found.expected, found.actual, key=found.path)
    return None


def check_info(info: Any, api: str) -> Finding | None:
    """An info is a dict."""
    if isinstance(info, (dict, Mapping)):
        return None
    kind = "step-return" if api == "gymnasium" else "info-type"
    summary = f"The info is {describe(info)}, not a dict."
    return Finding(kind, summary, "a dict", describe(info), key="info")


def check_jump(before: Any, reward: Any) -> Finding | None:
    """Suspect a small integer that leaps from one end of its type's range to the other."""
    if abs(int(reward) - int(before)) < 7 / 8 * 256**reward.itemsize:
        return None
    summary = f"The reward, of type {reward.dtype}, leapt from {before} to {reward}."
    return Finding(
        "reward-overflow", summary, "no wrapping round", str(reward), False, key="reward"
    )


def check_reward(reward: Any) -> Finding | None:
    """A reward is one finite real number."""
    if not isinstance(reward, (float, int, numbers.Real)):
        # float() takes these two, and so most trainers will.
        passable = isinstance(reward, np.ndarray | np.bool_) and reward.shape == ()
        passable = passable and reward.dtype.kind in "biuf"
        summary = f"The reward is {describe(reward)}, not a real number."
        expected = "an int or a float"
        return Finding(
            "reward-type", summary, expected, describe(reward), not passable, key="reward"
        )
    if not math.isfinite(as_number(reward)):
        summary = f"The reward is {brief(reward)}."
        return Finding("reward-not-finite", summary, "a finite number", brief(reward), key="reward")
    return None


def as_number(reward: Any) -> float:
    """The reward as a float, or NaN if it is no number."""
    try:
        return float(reward if isinstance(reward, (float, int)) else np.sum(reward))
    except (TypeError, ValueError, OverflowError):
        return math.nan


def check_flag(name: str, flag: Any) -> Finding | None:
    """`terminated` and `truncated` are bools."""
    if isinstance(flag, (bool, np.bool_)):
        return None
    summary = f"`{name}` is {describe(flag)}, not a bool."
    return Finding("flag-type", summary, "True or False", describe(flag), key=name)


def check_keys(
    name: str, entries: Mapping[Any, Any], needed: Collection[Any], known: Collection[Any]
) -> Finding | None:
    """Whether a dict by agent has every agent that it needs, and no stranger."""
    missing = [agent for agent in needed if agent not in entries]
    if isinstance(entries, defaultdict):
        missing = []
    strangers = [key for key in entries if key not in known]
    if strangers and name in ("observations", "infos") and (name == "infos" or not missing):
        # PettingZoo lets these two carry something for everybody, usually under "common".
        strangers = [key for key in strangers if name != "infos" and key != "common"]
    if not (missing or strangers):
        return None
    expected, actual = f"the keys {brief(list(needed))}", f"the keys {brief(list(entries))}"
    if strangers:
        summary = f"`{name}` has the key {strangers[0]!r}, which is not one of the agents."
        certain = bool(missing) or name != "observations"
        return Finding("unknown-agent-key", summary, expected, actual, certain, key=name)
    summary = f"`{name}` has no entry for {missing[0]}."
    return Finding("missing-agent-key", summary, expected, actual, agent=missing[0], key=name)


def check_frame(mode: str, frame: Any) -> Finding | None:
    """Each render mode promises a type."""
    if mode.endswith("_list"):
        if isinstance(frame, list):
            return check_frame(mode.removesuffix("_list"), frame[-1]) if frame else None
        expected, fits = "a list of frames", False
    elif mode == "rgb_array":
        expected = "an array of dtype uint8 and shape (height, width, 3)"
        fits = isinstance(frame, np.ndarray) and frame.dtype == np.uint8 and frame.shape[2:] == (3,)
    elif mode == "ansi":
        expected, fits = "a str", isinstance(frame, str | io.StringIO)
    else:  # an environment may have modes of its own, about which we know nothing
        expected, fits = "None", mode != "human" or frame is None
    if fits:
        return None
    summary = f"In {mode!r} mode, render() returned {describe(frame)}."
    return Finding("render-mode", summary, expected, describe(frame))
