"""Whether one value that an environment returned is valid, and if not, exactly why.

For a space, `space.contains` gives the verdict and we find the reason. A mask is read by
`envs/base/masks.py`, and judged by the rules of whoever will use it:

    in the observation or info    PettingZoo's tests `sample` with it; Gymnasium has no rule
    from `action_masks()`         sb3-contrib wants it flat, with any dtype
"""

import io
import math
import numbers
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces

from marl_teach.doctor.blame import REFUSAL
from marl_teach.doctor.findings import Fault, Finding, brief, describe
from marl_teach.doctor.trajectories import Allowed
from marl_teach.envs.base.masks import MaskError, allowed_options, choice_sizes, flat_mask


class Mismatch(NamedTuple):
    """One way in which a value misses its space."""

    aspect: str  # "dtype", "shape" or "bounds"
    path: str  # how to reach the part at fault, such as "['position'][2]"
    problem: str  # finishes a sentence that starts with the part's name
    expected: str
    actual: str


NUMERIC = spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary


def why_not_in(space: Space[Any], value: Any) -> str | None:
    """Say why `value` is not in `space`, a line for each part at fault; None if it is in it.

    >>> import numpy as np
    >>> from gymnasium.spaces import Box, Dict, Discrete
    >>> space = Dict(position=Box(0, 4, (2,)), lives=Discrete(3))
    >>> why_not_in(space, {"position": np.float32([1, 7]), "lives": 2})
    "value['position'][1] is 7.0, above the upper bound 4.0."
    >>> why_not_in(space, {"position": np.float32([1, 3]), "lives": 2}) is None
    True
    """
    if not isinstance(space, Space):
        raise TypeError(f"The first argument is a Gymnasium space, not {describe(space)}.")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Box warns when it is asked about a list
        lines = [f"value{found.path} {found.problem}." for found in mismatches(space, value)]
    return "\n".join(lines) or None


def mismatches(space: Space[Any], value: Any, path: str = "") -> list[Mismatch]:
    """The first thing wrong with each part of a value. Empty just when the space contains it."""
    with suppress(Exception):  # some spaces raise when a value is far from what they expect
        if is_plainly_in(space, value) or space.contains(value):
            return []
    refused = Mismatch("bounds", path, f"is refused by {space}", str(space), describe(value))
    return list(_reasons(space, value, path)) or [refused]


def is_plainly_in(space: Space[Any], value: Any) -> bool:
    """A quick yes for the commonest cases. False means only that `contains` must decide."""
    if type(space) is spaces.Dict:
        parts = space.spaces
        has_keys = type(value) is dict and value.keys() == parts.keys()
        return has_keys and all(is_plainly_in(parts[key], value[key]) for key in parts)
    if type(space) is spaces.Discrete:
        fits = type(value) is int or type(value) is space.dtype.type
        return fits and 0 <= int(value) - int(space.start) < int(space.n)
    if type(space) not in (spaces.Box, spaces.MultiBinary) or type(value) is not np.ndarray:
        return False
    if value.dtype != space.dtype or value.shape != space.shape:
        return False
    if isinstance(space, spaces.Box):
        return b"\0" not in ((value >= space.low) & (value <= space.high)).tobytes()
    return not value.tobytes().strip(b"\0\1")


def _reasons(space: Space[Any], value: Any, path: str) -> Iterator[Mismatch]:
    if isinstance(space, spaces.Dict):
        yield from _dict(space, value, path)
    elif isinstance(space, spaces.Tuple):
        yield from _tuple(space, value, path)
    elif isinstance(space, spaces.Discrete):
        yield from _discrete(space, value, path)
    elif isinstance(space, spaces.Box | spaces.MultiDiscrete | spaces.MultiBinary):
        yield from _array(space, value, path)
    elif isinstance(space, spaces.Text):
        yield from _text(space, value, path)
    elif isinstance(space, spaces.Sequence) and not space.stack:
        if not isinstance(value, tuple):
            yield _needs("dtype", path, "a tuple", describe(value))
            return
        for index, item in enumerate(value):
            yield from mismatches(space.feature_space, item, f"{path}[{index}]")
    elif isinstance(space, spaces.OneOf):
        if not (isinstance(value, tuple) and len(value) == 2):
            yield _needs("shape", path, "a pair (which space, value)", describe(value))
            return
        wrong_choice = mismatches(spaces.Discrete(len(space.spaces)), value[0], f"{path}[0]")
        yield from wrong_choice or mismatches(space.spaces[value[0]], value[1], f"{path}[1]")


def _needs(aspect: str, path: str, expected: str, actual: str) -> Mismatch:
    return Mismatch(aspect, path, f"is {actual}, but the space needs {expected}", expected, actual)


def _has(aspect: str, path: str, expected: str, actual: str) -> Mismatch:
    return Mismatch(aspect, path, f"has {actual}, but the space has {expected}", expected, actual)


def _dict(space: spaces.Dict, value: Any, path: str) -> Iterator[Mismatch]:
    keys = f"the keys {list(space.spaces)}"
    if not isinstance(value, dict):
        aspect = "dtype" if isinstance(value, Mapping) else "shape"
        yield _needs(aspect, path, f"a dict with {keys}", describe(value))
        return
    actual = f"the keys {list(value)}"
    for key in value:
        if key not in space.spaces:
            yield Mismatch("shape", path, f"has a key {key!r} that the space lacks", keys, actual)
    for key, part in space.spaces.items():
        if key in value:
            yield from mismatches(part, value[key], f"{path}[{key!r}]")
        else:
            yield Mismatch("shape", path, f"lacks the key {key!r}", keys, actual)


def _tuple(space: spaces.Tuple, value: Any, path: str) -> Iterator[Mismatch]:
    if not (isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.ndim)):
        yield _needs("shape", path, f"a tuple of length {len(space)}", describe(value))
    elif len(value) != len(space):
        yield _has("shape", path, f"length {len(space)}", f"length {len(value)}")
    else:
        for index, part in enumerate(space.spaces):
            yield from mismatches(part, value[index], f"{path}[{index}]")


def _discrete(space: spaces.Discrete, value: Any, path: str) -> Iterator[Mismatch]:
    first, last = int(space.start), int(space.start) + int(space.n) - 1
    is_numpy = isinstance(value, np.ndarray | np.generic)
    if isinstance(value, list | tuple) or (is_numpy and value.shape != ()):
        yield _needs("shape", path, "one whole number", describe(value))
    elif not (isinstance(value, int) or (is_numpy and value.dtype.kind in "iu")):
        yield _needs("dtype", path, "an int", describe(value))
    elif not first <= int(value) <= last:
        yield _needs("bounds", path, f"a number from {first} to {last}", str(int(value)))
    elif is_numpy:
        yield _has("dtype", path, f"dtype {space.dtype}", f"dtype {value.dtype}")


def _array(space: Any, value: Any, path: str) -> Iterator[Mismatch]:
    array = _as_array(space, value)
    if array is None:
        is_ragged = isinstance(value, list | tuple) and any(np.iterable(item) for item in value)
        aspect = "shape" if is_ragged or isinstance(value, Mapping) else "dtype"
        yield _needs(aspect, path, f"an array of numbers, of shape {space.shape}", describe(value))
    elif array.shape != space.shape:
        yield _has("shape", path, f"shape {space.shape}", f"shape {array.shape}")
    elif isinstance(space, spaces.MultiBinary):
        for index in np.argwhere((array != 0) & (array != 1))[:1].tolist():
            yield _needs("bounds", f"{path}{index}", "0 or 1", brief(array[tuple(index)]))
    elif not np.can_cast(array.dtype, space.dtype):
        found = _has("dtype", path, f"dtype {space.dtype}", f"dtype {array.dtype}")
        yield found._replace(problem=found.problem + _on_converting(space, array))
    else:
        yield from _bounds(array, *limits(space), path)


def limits(space: Any) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest that each entry of a numeric space may be."""
    if isinstance(space, spaces.Box):
        return space.low, space.high
    if isinstance(space, spaces.MultiBinary):
        return np.zeros(space.shape, int), np.ones(space.shape, int)
    count = space.n if isinstance(space, spaces.Discrete) else space.nvec
    return np.array(space.start), np.array(space.start + (count - 1))


def _on_converting(space: Any, array: np.ndarray) -> str:
    """Advise `astype`, but only where it would be a cure. This ends a sentence about the dtype."""
    if array.dtype.kind not in "biuf":
        return ", and holds only real numbers"
    with np.errstate(all="ignore"):
        converted = array.astype(space.dtype)
    if not (np.allclose(converted, array) and space.contains(converted)):
        for outside in _bounds(array, *limits(space), ""):
            entry = f"entry {outside.path}" if outside.path else "it"
            return f". Converting is no cure, since {entry} {outside.problem}"
        if space.dtype.kind != "f":
            return ", which holds no fractions: round first, and then convert"
        return ", which cannot hold numbers so large"
    return f", which cannot hold every {array.dtype}: convert with .astype(np.{space.dtype})"


def _as_array(space: Any, value: Any) -> np.ndarray | None:
    """The array that `contains` would judge: a Box converts other things to its own dtype."""
    if isinstance(value, np.ndarray):
        return value
    if value is None or isinstance(value, str):
        return None
    try:
        array = np.asarray(value)
        if array.dtype.kind not in "biuf":
            return None
    except (ValueError, TypeError):
        return None
    if not isinstance(space, spaces.Box):
        return array
    with np.errstate(all="ignore"):
        return array.astype(space.dtype)


def _bounds(array: np.ndarray, low: np.ndarray, high: np.ndarray, path: str) -> Iterator[Mismatch]:
    outside = np.argwhere(~((array >= low) & (array <= high)))  # written so that NaN is outside
    if not len(outside):
        return
    index = tuple(outside[0].tolist())
    number, least, most = brief(array[index]), brief(low[index]), brief(high[index])
    if array[index] > high[index]:
        problem = f"is {number}, above the upper bound {most}"
    elif array[index] < low[index]:
        problem = f"is {number}, below the lower bound {least}"
    else:
        problem = "is NaN, which is within no bounds"
    if len(outside) > 1:
        problem += f" ({len(outside)} of the {array.size} entries are out of bounds)"
    place = f"{path}{list(index)}" if index else path
    yield Mismatch("bounds", place, problem, f"a number from {least} to {most}", number)


def _text(space: spaces.Text, value: Any, path: str) -> Iterator[Mismatch]:
    if not isinstance(value, str):
        yield _needs("dtype", path, "a str", describe(value))
    elif not space.min_length <= len(value) <= space.max_length:
        lengths = f"lengths from {space.min_length} to {space.max_length}"
        yield _has("shape", path, lengths, f"length {len(value)}")
    else:
        for index, letter in enumerate(value):
            if letter not in space.character_set:
                wanted = f"one of {space.characters!r}"
                yield _needs("bounds", f"{path}[{index}]", wanted, repr(letter))
                break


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
        return [Finding("observation-dtype", summary, expected, describe(observation), False)]
    return findings


def check_state(space: Space[Any], state: Any) -> Finding | None:
    """PettingZoo's `state()` is in `state_space`."""
    for found in mismatches(space, state, "state()"):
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
    expected = "no wrapping round"
    return Finding("reward-overflow", summary, expected, str(reward), False, key="reward")


def check_reward(reward: Any) -> Finding | None:
    """A reward is one finite real number."""
    if not isinstance(reward, (float, int, numbers.Real)):
        # float() takes these two, and so most trainers will.
        passable = isinstance(reward, np.ndarray | np.bool_) and reward.shape == ()
        passable = passable and reward.dtype.kind in "biuf"
        summary = f"The reward is {describe(reward)}, not a real number."
        expected, actual = "an int or a float", describe(reward)
        return Finding("reward-type", summary, expected, actual, not passable, key="reward")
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
    # PettingZoo lets two dicts carry something for everybody, usually under "common".
    strangers = [] if name == "infos" else [key for key in entries if key not in known]
    if name == "observations" and not missing:
        strangers = [key for key in strangers if key != "common"]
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


Note = Callable[[Finding | None], None]

_APPROVAL = re.compile(r"(is_|was_)?((action|move)_)?(legal|valid)(_action|_move)?", re.I)


def read_mask(space: Space[Any], mask: Any, note: Note) -> Allowed:
    """What the mask allows. Faults go to `note`, or are raised if no action can be chosen."""
    try:
        flat = flat_mask(space, mask)
    except MaskError as error:
        raise Fault(_wrong_shape(error.expected, error.actual)) from None
    if flat is None:
        return None
    allowed = allowed_options(space, flat)
    if not allowed[0]:
        summary = "The agent has to act, but its mask allows no action."
        raise Fault(_finding("mask-empty", summary, "at least one 1", brief(mask)))
    if len(allowed) > 1:
        has_option = np.logical_or.reduceat(flat, np.cumsum([0, *choice_sizes(space)[:-1]]))
        if not has_option.all():  # rightly so, if this move does not use that part
            summary = f"The mask allows nothing for part {has_option.argmin()} of the action."
            note(_finding("mask-empty", summary, "a 1 in every part", brief(mask), certain=False))
    return tuple(map(tuple, allowed))


def as_sb3_reads_it(space: Space[Any], mask: Any, is_ones_own: bool, note: Note) -> Any:
    """What `action_masks()` gave. Unless it `is_ones_own`, it may be meant for several agents."""
    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        return mask  # sb3-contrib takes no other space, so it sets no rule
    total = sum(choice_sizes(space))
    try:
        numbers = np.asarray(mask, float)
    except (TypeError, ValueError, OverflowError):
        raise Fault(_wrong_shape(f"shape ({total},)", describe(mask), is_ones_own)) from None
    if numbers.shape != (total,):
        found = f"shape ({total},) from action_masks()", f"shape {numbers.shape}"
        if numbers.size != total:
            raise Fault(_wrong_shape(*found, is_ones_own))
        note(_wrong_shape(*found, certain=False))  # sb3-contrib happens to reshape it
    return numbers.ravel()


def check_for_sampling(space: Space[Any], mask: Any) -> Finding | None:
    """Whether `space.sample` takes a mask that fits. It may draw from the space, so give a copy."""
    is_int8 = isinstance(mask, np.ndarray) and mask.dtype == np.int8
    if is_int8 and isinstance(space, spaces.Discrete) and not mask.tobytes().strip(b"\0\1"):
        return None
    try:
        space.sample(mask)
    except (AssertionError, TypeError, ValueError, AttributeError) as error:
        if is_int8 and not isinstance(space, spaces.Discrete) and mask.max() <= 1:
            expected = f"the form that sample() takes for {space}"
            return _wrong_shape(expected, f"shape {mask.shape}", certain=False)  # RLlib's form
        summary = f"The action mask is {describe(mask)}, which action_space.sample refuses."
        actual = f"{brief(mask)}: {error!s:.200}"
        return _finding("mask-dtype", summary, "an int8 array of 0 and 1", actual)
    return None


def _wrong_shape(expected: str, actual: str, certain: bool = True) -> Finding:
    summary = f"The action mask does not fit the action space, which needs {expected}."
    return _finding("mask-shape", summary, expected, actual, certain)


def _finding(kind: str, summary: str, expected: str, actual: str, certain: bool = True) -> Finding:
    return Finding(kind, summary, expected, actual, certain, key="action_mask")


def complaints(info: Any) -> dict[Any, Any]:
    """The entries of an info dict that say that a move was illegal."""
    found: dict[Any, Any] = {}
    for key, value in info.items() if isinstance(info, dict) else ():
        if isinstance(value, bool | np.bool_):
            if _refuses(str(key)) if value else _APPROVAL.fullmatch(str(key)):
                found[key] = value
        elif isinstance(value, str) and value and (_refuses(value) or _refuses(str(key))):
            found[key] = value
    return found


def _refuses(text: str) -> bool:
    return bool(REFUSAL.search(text.replace("_", " "))) and "mask" not in text
