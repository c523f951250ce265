"""Putting a value into a few words, which are the same on every run."""

import re
import reprlib
from typing import Any

import numpy as np


def brief(value: Any) -> str:
    """A short repr, without NumPy's wrapping, that is the same on every run."""
    if isinstance(value, np.number | np.bool_):
        return str(value)
    if isinstance(value, np.ndarray):
        text = np.array2string(value, separator=", ", threshold=12, edgeitems=2, precision=4)
    elif isinstance(value, dict) and not any(isinstance(item, dict) for item in value.values()):
        text = "{" + ", ".join(f"{key!r}: {brief(item)}" for key, item in value.items()) + "}"
    else:
        text = reprlib.repr(value)
    text = " ".join(without_addresses(text).split())
    return text if len(text) <= 100 else f"{text[:97]}..."


def without_addresses(text: str) -> str:
    """Text without the " at 0x7f3a..." of a default repr."""
    return re.sub(r"(?: at )?(?:\.\.\.\w*|0x)[0-9a-fA-F]{8,}", "", text)


def describe(value: Any) -> str:
    """A value together with what sort of thing it is."""
    if value is None:
        return "None"
    if isinstance(value, np.ndarray):
        return f"an array of dtype {value.dtype} and shape {value.shape}"
    return f"the {type(value).__name__} {brief(value)}"
