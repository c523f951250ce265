"""Read-only copies of plain data, so that what a hub holds or delivers cannot be altered."""

import copy
import dataclasses
import datetime
import enum
import numbers
from typing import Any, NoReturn

import numpy as np

_CANNOT_CHANGE: tuple[type, ...] = (int, str, float, type(None), bytes, range, enum.Enum)
_CANNOT_CHANGE += (numbers.Number, np.generic)
_CANNOT_CHANGE += (datetime.date, datetime.time, datetime.timedelta)


def _refuse(*args: Any, **kwargs: Any) -> NoReturn:
    raise TypeError(
        "What comes from a hub is read-only. Build a new value, such as old + [item] or "
        "old | {key: item}, and ask for it with hub.change(agent, key, new_value)."
    )


class FrozenList(list[Any]):
    """Reads, prints and compares like a list, and explains itself when it is written to."""

    append = extend = insert = remove = pop = clear = sort = reverse = _refuse
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse

    def __reduce__(self) -> tuple[Any, ...]:  # copy and pickle would otherwise call append
        return FrozenList, (list(self),)


class FrozenDict(dict[Any, Any]):
    """The same for a dict."""

    update = setdefault = pop = popitem = clear = _refuse
    __setitem__ = __delitem__ = __ior__ = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)


def freeze(value: Any) -> Any:
    """A copy of `value` that cannot be changed at any depth."""
    if isinstance(value, _CANNOT_CHANGE):
        return value
    if isinstance(value, dict):
        return FrozenDict({key: freeze(item) for key, item in value.items()})
    if isinstance(value, list):
        return FrozenList(map(freeze, value))
    if isinstance(value, tuple):
        make = getattr(value, "_make", tuple)  # a named tuple keeps its names
        return make(map(freeze, value))
    if isinstance(value, set | frozenset):
        return frozenset(map(freeze, value))
    if isinstance(value, np.ndarray) and value.dtype != object:
        value = value.copy()
        value.flags.writeable = False
        return value
    if getattr(getattr(type(value), "__dataclass_params__", None), "frozen", False):
        value = copy.copy(value)
        for field in dataclasses.fields(value):
            object.__setattr__(value, field.name, freeze(getattr(value, field.name)))
        return value
    raise TypeError(
        f"A hub carries plain data, and this {type(value).__name__} could be changed behind its "
        "back. Use numbers, text, lists, tuples, sets, dicts, arrays or a frozen dataclass."
    )
