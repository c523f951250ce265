"""Judging an action mask by the rules of whoever will use it. `envs/base/masks.py` reads it.

in the observation or info    PettingZoo's tests `sample` with it; Gymnasium has no rule
from `action_masks()`         sb3-contrib wants it flat, with any dtype
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from marl_teach.doctor.report.findings import Fault, Finding
from marl_teach.doctor.report.wording import brief, describe
from marl_teach.envs.base.masks import MaskError, allowed_options, choice_sizes, flat_mask

Allowed = list[list[int]] | None  # for each choice in an action, its options; None for any
Note = Callable[[Finding | None], None]

REFUSAL = re.compile(r"illegal|invalid|not (a )?(legal|valid|allowed|permitted)|forbid|mask", re.I)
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
    return allowed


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
            name = str(key)
            if _APPROVAL.fullmatch(name) if not value else _refuses(name):
                found[key] = value
        elif isinstance(value, str) and value and (_refuses(value) or _refuses(str(key))):
            found[key] = value
    return found


def _refuses(text: str) -> bool:
    return bool(REFUSAL.search(text.replace("_", " "))) and "mask" not in text
