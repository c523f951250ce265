"""Checking the numbers and seeds that users pass in, with errors that say what would do."""

import math
import numbers
from typing import Any

import numpy as np


def require_count(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    """A setting that counts something, as an int. `1e5` will do for 100,000."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and math.isfinite(value) and value == int(value) and least <= value <= most):
        span = f"{least} or more" if most == math.inf else f"from {least} to {most:,}"
        raise ValueError(f"{name} is a whole number, {span}, not {value!r:.80}.")
    return int(value)


def require_between(name: str, value: Any, low: float = 0.0, high: float = 1.0) -> float:
    """A setting that lies in a range, ends included, as a float."""
    if not (isinstance(value, numbers.Real) and low <= float(value) <= high):
        span = f", {low:g} or more" if high == math.inf else f" from {low:g} to {high:g}"
        span = "" if (low, high) == (-math.inf, math.inf) else span
        raise ValueError(f"{name} is a number{span}, not {value!r:.80}.")
    return float(value)


def pick_seed(seed: int | None) -> int:
    """The given seed, or for None a fresh one. This is for work that must know its own seed."""
    if seed is None:
        return int(np.random.default_rng().integers(2**31))
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise _not_a_seed(seed)
    return int(seed)


def generator(seed: int | None) -> np.random.Generator:
    """`np.random.default_rng(seed)`, with an error that a learner can act on."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise _not_a_seed(seed) from None


def _not_a_seed(seed: Any) -> ValueError:
    return ValueError(f"A seed is a whole number, 0 or more, or None; not {seed!r:.80}.")
