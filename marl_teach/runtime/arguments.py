"""Checking the numbers, settings and seeds that users pass in, with errors that give the cure."""

import math
import numbers
from collections.abc import Callable, Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

S = TypeVar("S")

# For `read_settings`, to which a plain int is 1 or more, and a plain float is from 0 to 1.
Width = Annotated[int, 1, 1024]  # of a hidden layer
Samples = Annotated[int, 1, 100_000]  # in a minibatch
Amount = Annotated[float, 0, math.inf]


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


def read_settings(trainer: str, kind: type[S], keywords: Mapping[str, Any]) -> S:
    """A dataclass of settings, made from keywords that are checked against its annotations.

    An `int` is a count, a `float` is from 0 to 1, and `Annotated[int, 0, 9]` gives another range.
    """
    types = get_type_hints(kind, include_extras=True)
    unknown = keywords.keys() - types.keys()
    if unknown:
        raise TypeError(f"{trainer} has no setting {min(unknown)!r}. Its settings are {[*types]}.")
    return kind(**{name: _setting(name, types[name], value) for name, value in keywords.items()})


def _setting(name: str, kind: Any, value: Any) -> Any:
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        if value is None and NoneType in parts:
            return None
        if tuple[float, float] in parts and isinstance(value, tuple | list) and len(value) == 2:
            return tuple(require_between(name, each) for each in value)
        return _setting(name, parts[0], value)
    if origin is Literal or kind is bool:
        options = parts or (True, False)
        spelt = value.replace("ized", "ised") if isinstance(value, str) else value
        if spelt not in options:
            raise ValueError(f"{name} is {' or '.join(map(repr, options))}, not {value!r:.80}.")
        return options[options.index(spelt)]
    if origin in (Callable, Mapping) and not isinstance(value, origin):
        wanted = "a function" if origin is Callable else "a dict"
        raise TypeError(f"{name} is {wanted}, not {value!r:.80}.")
    kind, *span = parts if origin is Annotated else [kind]
    if kind is int:
        return require_count(name, value, *span)
    return require_between(name, value, *span) if kind is float else value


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
