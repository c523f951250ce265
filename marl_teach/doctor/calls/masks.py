"""Reading an action mask: what it allows, and what is wrong with it."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from marl_teach.doctor.report.findings import Fault, Finding
from marl_teach.doctor.report.wording import brief, describe

# What a mask allows: for a Discrete space the list of allowed indices, for a space with parts a
# tuple with one of these for each part, and None for "anything".
Allowed = Any

REFUSAL = re.compile(r"illegal|invalid|not (a )?(legal|valid|allowed|permitted)|forbid|mask", re.I)
_APPROVAL = re.compile(r"(is_|was_)?((action|move)_)?(legal|valid)(_action|_move)?", re.I)


def read_mask(space: Space[Any], mask: Any, note: Callable[[Finding], None]) -> Allowed:
    """What the mask allows. Faults go to `note`, or are raised if no action can be chosen."""
    allowed = _read(space, mask, note)
    if _is_empty(allowed):
        summary = "The agent has to act, but its mask allows no action."
        raise Fault(
            Finding("mask-empty", summary, "at least one 1", brief(mask), key="action_mask")
        )
    return allowed


def _is_empty(allowed: Allowed) -> bool:
    return all(map(_is_empty, allowed)) if isinstance(allowed, tuple) else allowed == []


def _read(space: Space[Any], mask: Any, note: Callable[[Finding], None]) -> Allowed:
    if mask is None:
        return None
    if isinstance(space, spaces.Discrete):
        return _read_flat(int(space.n), mask, note)
    if isinstance(space, spaces.MultiDiscrete) and space.nvec.ndim == 1:
        sizes = space.nvec.tolist()
        if isinstance(mask, tuple | list | np.ndarray) and np.ndim(mask[0] if len(mask) else 0):
            if len(mask) != len(sizes):
                raise _wrong_shape(f"{len(sizes)} masks, one for each part", f"{len(mask)} masks")
            return tuple(_read_flat(n, part, note) for n, part in zip(sizes, mask, strict=True))
        # Stable-Baselines3 lays the parts' masks end to end.
        flat, starts = _read_flat(sum(sizes), mask, note), np.cumsum([0, *sizes]).tolist()
        ranges = zip(starts, starts[1:], strict=False)
        return tuple([i - start for i in flat if start <= i < end] for start, end in ranges)
    if isinstance(space, spaces.Tuple) and isinstance(mask, tuple) and len(mask) == len(space):
        return tuple(_read(part, mask[i], note) for i, part in enumerate(space.spaces))
    if isinstance(space, spaces.Dict) and isinstance(mask, Mapping):
        return tuple(_read(part, mask.get(key), note) for key, part in space.spaces.items())
    return None


def _read_flat(size: int, mask: Any, note: Callable[[Finding], None]) -> list[int]:
    if not (isinstance(mask, np.ndarray) and mask.dtype == np.int8):
        summary = f"The action mask is {describe(mask)}, not an int8 array."
        finding = Finding("mask-dtype", summary, "an int8 array", describe(mask), key="action_mask")
        try:
            mask = np.asarray(mask, float) != 0
        except (TypeError, ValueError, OverflowError):
            raise Fault(finding) from None
        if mask.shape == (size,):
            note(finding)
    elif mask.tobytes().strip(b"\0\1"):
        summary = "The action mask holds something other than 0 and 1."
        raise Fault(Finding("mask-dtype", summary, "0 and 1", brief(mask), key="action_mask"))
    if mask.shape != (size,):
        raise _wrong_shape(f"shape ({size},)", f"shape {mask.shape}")
    return mask.nonzero()[0].tolist()


def _wrong_shape(expected: str, actual: str) -> Fault:
    summary = f"The action mask has {actual}, but the action space needs {expected}."
    return Fault(Finding("mask-shape", summary, expected, actual, key="action_mask"))


def complaints(info: Any) -> dict[Any, Any]:
    """The entries of an info dict that say that a move was illegal."""
    found: dict[Any, Any] = {}
    for key, value in info.items() if isinstance(info, dict) else ():
        if isinstance(value, bool | np.bool_):
            name = str(key)
            if _APPROVAL.fullmatch(name) if not value else _refuses(name):
                found[key] = value
        elif isinstance(value, str) and value and (_refuses(value) or _refuses(str(key))):
            found[key] = value
    return found


def _refuses(text: str) -> bool:
    return bool(REFUSAL.search(text.replace("_", " "))) and "mask" not in text
