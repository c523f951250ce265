"""What a policy may know of its turn beyond the observation, when the kit is driving the game.

A policy is called as `policy(observation, agent)`, and that is all that most need. But a mask may
be in `info`, and a random player needs the action space. So the driver sets `current_turn` while
it waits for a policy, even one inside a lambda. In a loop of your own it is None.
"""

from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space

from marl_teach.envs.base.masks import find_mask, flat_mask


class Turn(NamedTuple):
    """The game that a policy is being asked to move in."""

    env: Any
    agent: Any
    action_space: Space[Any]
    mask: np.ndarray | None  # flat; see masks.py
    episode: object = None  # a new object at each reset, for a policy that has to notice one


current_turn: ContextVar[Turn | None] = ContextVar("current_turn", default=None)


def mask_to_obey(
    space: Space[Any], observation: Any, agent: Any, given: Any = None
) -> np.ndarray | None:
    """The flat mask for a policy: the one `given`, the observation's own, or else the driver's."""
    mask, turn = find_mask(observation) if given is None else given, current_turn.get()
    if mask is None and turn is not None and turn.agent == agent:
        mask = turn.mask
    return flat_mask(space, mask)
