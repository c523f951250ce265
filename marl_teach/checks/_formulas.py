"""Comparing an answer that computes numbers with the right formula, and with the usual slips."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from marl_teach.checks._values import alike, shown
from marl_teach.grading.exercise import Mistake

Slips = Mapping[str, tuple[Any, str]]  # by tag: what that slip would return, and what to say


def require_result(
    name: str,
    answer: Callable[..., Any],
    arguments: Mapping[str, Any],
    expected: Any,
    slips: Slips,
    picture: Any = None,
) -> None:
    """The answer must give `expected`, and leave its arguments as they were."""
    given = copy.deepcopy(dict(arguments))
    got = answer(*given.values())
    if not alike(got, expected):
        matches = ((tag, advice) for tag, (value, advice) in slips.items() if alike(got, value))
        tag, advice = next(matches, ("wrong", "Work this case through by hand, and compare."))
        if got is None:
            tag, advice = "no-return", "It returned None. Does it end with `return`?"
        elif isinstance(expected, np.ndarray) and getattr(got, "shape", None) != expected.shape:
            advice += f" The result must be an array of shape {expected.shape}."
        case = ", ".join(f"{key}={shown(value)}" for key, value in arguments.items())
        message = f"`{name}({case})` is wrong. {advice}"
        raise Mistake(message, tag=tag, expected=expected, got=got, picture=picture)
    for key, value in arguments.items():
        if shown(given[key]) != shown(value):
            raise Mistake(
                f"The result is right, but `{key}` was changed, and the caller still needs it. "
                "`+=` on an array, or on a slice of one, changes it in place: work on a `.copy()`.",
                tag="changes-input",
                credit=0.5,
            )
