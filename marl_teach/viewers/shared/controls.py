"""Buttons and sliders made from an action space. `controls.js` is the page's half."""

import copy
from typing import Any

import numpy as np
from gymnasium import spaces

from marl_teach.arena.actions import as_action, legal_actions, why_illegal
from marl_teach.arena.driver import Agent, Driver
from marl_teach.arena.rendering import action_label
from marl_teach.drawing.pictures import plain

MOST_BUTTONS = 64
MOST_SLIDERS = 12


def controls_for(driver: Driver, agent: Agent) -> dict[str, Any]:
    """What the page needs to let a person choose for `agent`."""
    space, mask = driver.action_space(agent), driver.mask(agent)
    legal = legal_actions(space, mask)
    if legal is not None:
        shown = legal_actions(space, None) or []
        shown = shown if len(shown) <= MOST_BUTTONS else legal
        labels = [[action, action_label(driver, agent, action)] for action in shown]
        return {
            "kind": "buttons" if len(shown) <= MOST_BUTTONS else "menu",
            "options": labels,
            "legal": legal,
        }
    is_short_row = len(space.shape or ()) == 1 and np.prod(space.shape or 0) <= MOST_SLIDERS
    if isinstance(space, spaces.Box) and is_short_row and space.is_bounded():
        low, high = plain(space.low, 6), plain(space.high, 6)
        return {"kind": "sliders", "low": low, "high": high, "whole": space.low.dtype.kind != "f"}
    sampler = copy.deepcopy(space)
    sampler.seed(0)
    return {"kind": "text", "space": f"{space!s:.200}", "example": plain(sampler.sample(mask), 2)}


def read_choice(driver: Driver, agent: Agent, value: Any) -> Any:
    """The action that the page sent, if it is legal."""
    space = driver.action_space(agent)
    if reason := why_illegal(space, driver.mask(agent), value):
        raise ValueError(f"{agent} cannot play {value!r:.80}: {reason}")
    return as_action(space, value)
