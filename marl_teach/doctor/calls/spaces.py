"""Exactly why a value is not in a space. `space.contains` gives the verdict; we find the reason."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces

from marl_teach.doctor.report.wording import brief, describe


class Mismatch(NamedTuple):
    """One way in which a value misses its space."""

    aspect: str  # "dtype", "shape" or "bounds"
    path: str  # how to reach the part at fault, such as "['position'][2]"
    problem: str  # finishes a sentence that starts with the part's name
    expected: str
    actual: str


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
    try:
        if space.contains(value):
            return []
    except Exception:  # some spaces raise when a value is far enough from what they expect
        pass
    refused = Mismatch("bounds", path, f"is refused by {space}", str(space), describe(value))
    return list(_reasons(space, value, path)) or [refused]


def is_plainly_in(space: Space[Any], value: Any) -> bool:
    """A quick yes for the commonest cases. False means only that `mismatches` must decide."""
    if type(space) is spaces.Dict:
        parts = space.spaces
        has_keys = type(value) is dict and value.keys() == parts.keys()
        return has_keys and all(is_plainly_in(parts[key], value[key]) for key in parts)
    if type(space) is spaces.Discrete:
        fits = type(value) is int or type(value) is space.dtype.type
        return fits and 0 <= int(value) - int(space.start) < int(space.n)
    if type(space) is spaces.Box:
        fits = (
            type(value) is np.ndarray and value.dtype == space.dtype and value.shape == space.shape
        )
        return fits and b"\0" not in ((value >= space.low) & (value <= space.high)).tobytes()
    if type(space) is spaces.MultiBinary:
        fits = type(value) is np.ndarray and value.dtype == np.int8 and value.shape == space.shape
        return fits and not value.tobytes().strip(b"\0\1")
    return False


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
        yield from _bounds(array, *_limits(space), path)


def _limits(space: spaces.Box | spaces.MultiDiscrete) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(space, spaces.Box):
        return space.low, space.high
    return space.start, space.start + (space.nvec - 1)


def _on_converting(space: Any, array: np.ndarray) -> str:
    """Advise `astype`, but only where it would be a cure. This ends a sentence about the dtype."""
    if array.dtype.kind not in "biuf":
        return ", and holds only real numbers"
    with np.errstate(all="ignore"):
        converted = array.astype(space.dtype)
    if not (np.allclose(converted, array) and space.contains(converted)):
        for outside in _bounds(array, *_limits(space), ""):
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
        for index in [i for i, letter in enumerate(value) if letter not in space.character_set][:1]:
            wanted = f"one of {space.characters!r}"
            yield _needs("bounds", f"{path}[{index}]", wanted, repr(value[index]))
