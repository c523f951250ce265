"""What a game calls its actions, so that nobody has to know their numbers.

The kit's own ways are an `action_names` list, a dict of them by agent, or, for names that depend on
the position, a method `name_action(agent, action)`. Other authors' ways are read too:
`get_action_meanings()`, a list or an Enum called `actions`, and an Enum `Action` beside the class.
"""

import enum
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from marl_teach.arena.driver import Agent, Driver
from marl_teach.envs.offers import offered

Namer = Callable[[Any], str]


def action_label(driver: Driver, agent: Agent, action: Any) -> str:
    """An action that is about to be played, in a few words."""
    return namer(driver, agent)(action)


def namer(driver: Driver, agent: Agent) -> Namer:
    """A function that names an agent's actions. A name may hold only for the present position."""
    try:
        lookup = _lookup(driver, agent)
    except Exception:  # an action with no name still has its number
        return as_text

    def name(action: Any) -> str:
        if isinstance(action, int | np.integer):
            with suppress(Exception):
                return str(lookup(int(action)))
        return as_text(action)

    return name


def as_text(action: Any) -> str:
    """An action that has no name."""
    if isinstance(action, int | str):
        return f"{action!s:.60}"
    with np.printoptions(precision=2, suppress=True, threshold=12):
        return f"{action!s:.60}"


def _lookup(driver: Driver, agent: Agent) -> Callable[[int], Any]:
    game, space = driver.game, driver.action_space(agent)
    if not isinstance(space, Discrete):
        return as_text
    actions = range(space.start, space.start + space.n)
    own = getattr(game, "action_names", None)
    if isinstance(own, Mapping) and agent in own:
        own = own[agent]
    names = _by_action(own, actions)
    if names:
        return names.__getitem__
    # Names that were not written for the kit count only if there is one for every action.
    for candidate in _candidates(driver, agent):
        names = _by_action(candidate, actions)
        if all(isinstance(names.get(action), str) for action in actions):
            return names.__getitem__
    name_action = offered(game, "name_action")
    return partial(name_action, agent) if name_action else str


def _candidates(driver: Driver, agent: Agent) -> Iterator[Any]:
    game = driver.game
    if callable(getattr(game, "get_action_meanings", None)):
        names = game.get_action_meanings()
        yield names if isinstance(names[0], str) else names[driver.agents.index(agent)]
    for owner in (game, getattr(game, "env", None)):
        for name in ("action_meanings", "actions", "Actions", "ACTIONS", "Action"):
            yield getattr(owner, name, None)
    module = sys.modules.get(type(game).__module__)
    yield from (getattr(module, name, None) for name in ("Action", "Actions"))


def _by_action(names: Any, actions: range) -> Mapping[int, Any]:
    if isinstance(names, type) and issubclass(names, enum.Enum):
        return {each.value: each.name.lower().replace("_", " ") for each in names}
    if isinstance(names, list | tuple | np.ndarray):
        return dict(enumerate(names, actions.start if len(names) == len(actions) else 0))
    return names if isinstance(names, Mapping) else {}
