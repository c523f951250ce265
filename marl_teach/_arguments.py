"""Checking the numbers that users pass in, with errors that say what would do."""

import math
import numbers
from typing import Any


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
        raise ValueError(f"{name} is a number from {low:g} to {high:g}, not {value!r:.80}.")
    return float(value)
