"""Freezing a value as it was, and telling how two frozen values differ."""

import math
import zlib
from collections import deque
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from marl_teach.doctor.report.wording import brief

KEPT_BYTES = 4096  # of a larger array we keep only a checksum
ROUNDING = 1e-6  # physics engines differ by less than this from one run to the next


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
        return FrozenArray(value.dtype, value.shape, kept)
    if value is None or isinstance(value, (int, str, bytes)):
        return value
    if isinstance(value, (float, np.generic)):
        return value if value == value else "NaN"  # NaN is not equal to itself
    if depth and isinstance(value, (dict, Mapping)):
        return DictSnapshot([(key, freeze(item, depth - 1)) for key, item in value.items()])
    if depth and isinstance(value, (tuple, list, deque)):
        return tuple([freeze(item, depth - 1) for item in value])
    if isinstance(value, set | frozenset):
        return frozenset(value)
    return f"<{type(value).__name__}>"  # its repr may hold an address, which differs between runs


def same(first: Any, second: Any) -> bool:
    """Whether two frozen values are equal."""
    try:
        return bool(first == second)
    except (ValueError, TypeError):  # NumPy compares a scalar with a tuple entry by entry
        return False


def difference(first: Any, second: Any, path: str = "") -> Difference | None:
    """Where two frozen values first differ, or None."""
    if same(first, second):
        return None
    if isinstance(first, FrozenArray) and isinstance(second, FrozenArray):
        return _array_difference(first, second, path)
    parts = None
    if isinstance(first, DictSnapshot) and isinstance(second, DictSnapshot):
        others = dict(second)
        if others.keys() == dict(first).keys():
            parts = [(key, item, others[key]) for key, item in first]
    elif type(first) is type(second) is tuple and len(first) == len(second):
        parts = list(zip(range(len(first)), first, second, strict=True))
    if parts is not None:
        found = [d for key, a, b in parts if (d := difference(a, b, f"{path}[{key!r}]"))]
        return min(found, key=lambda each: each.is_rounding, default=None)
    are_floats = all(isinstance(each, float | np.floating) for each in (first, second))
    close = are_floats and math.isclose(first, second, rel_tol=ROUNDING, abs_tol=ROUNDING / 100)
    return Difference(path, brief(thaw(first)), brief(thaw(second)), close)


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
