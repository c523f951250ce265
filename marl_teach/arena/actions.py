"""Actions: which are legal, their proper types, and why a choice is refused."""

import copy
import operator
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from marl_teach.envs.base.masks import allowed_options, flat_mask, options_of


def legal_actions(space: Space[Any], mask: Any) -> list[int] | None:
    """Every action that is allowed now, or None if the space is not `Discrete`."""
    if not isinstance(space, spaces.Discrete):
        return None
    start = int(space.start)
    if mask is None:
        return list(range(start, start + int(space.n)))
    return (np.asarray(mask).nonzero()[0] + start).tolist()


def as_action(space: Space[Any], value: Any) -> Any:
    """Give a value the types that `space` uses: JSON, for one, has no arrays and no tuples."""
    if isinstance(space, spaces.Discrete):
        return operator.index(value)
    if isinstance(space, spaces.Box | spaces.MultiDiscrete | spaces.MultiBinary):
        return np.array(value, space.dtype)
    if isinstance(space, spaces.Tuple):
        return tuple(as_action(*pair) for pair in zip(space.spaces, value, strict=True))
    if isinstance(space, spaces.Dict):
        return {key: as_action(part, value[key]) for key, part in space.items()}
    return value


def why_illegal(space: Space[Any], mask: Any, value: Any) -> str | None:
    """What is wrong with an action, or None. A Box's bounds are left to the environment."""
    if value is None:
        return "that is not an action. Does every path through it end in `return`?"
    try:
        action = as_action(space, value)
    except (TypeError, ValueError, KeyError, IndexError, OverflowError):
        wanted = "one whole number" if isinstance(space, spaces.Discrete) else "a value"
        return f"an action is {wanted} in {space}."
    if isinstance(space, spaces.Discrete):
        index = action - int(space.start)
        if 0 <= index < space.n and (mask is None or mask[index]):
            return None
        return f"that is illegal here. The legal actions are {legal_actions(space, mask)!s:.200}."
    if isinstance(space, spaces.Box):
        if action.shape != space.shape:
            return f"an action has shape {space.shape}, not {action.shape}."
        return None if np.isfinite(action).all() else "an action cannot hold NaN or infinity."
    if not space.contains(action):
        return f"that is not in the action space, {space}."
    if mask is not None:
        allowed = allowed_options(space, flat_mask(space, mask))
        for part, option in enumerate(options_of(space, action)):
            if option not in allowed[part]:
                return f"part {part} of it is masked out. The mask allows {allowed!s:.200}."
    return None


def copy_of(value: Any) -> Any:
    """Like `copy.deepcopy`, and far quicker for the usual actions and observations."""
    if isinstance(value, (int, np.number)):
        return value
    if isinstance(value, np.ndarray):
        return value.copy()
    if type(value) is dict:
        return {key: copy_of(part) for key, part in value.items()}
    if type(value) is tuple:
        return tuple(map(copy_of, value))
    return copy.deepcopy(value)
