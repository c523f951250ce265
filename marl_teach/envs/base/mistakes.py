"""The errors that the games share, so that one mistake reads the same in all of them."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np


class NotResetError(RuntimeError, AttributeError):
    """The environment was used before `reset()`. As an AttributeError, it suits `hasattr` too."""

    def __init__(self) -> None:
        super().__init__("The game has not started yet. Call env.reset() first.")


def whole_number(action: Any) -> int:
    """A Python or NumPy integer as an int, and anything else as -1, which is never legal."""
    try:
        return operator.index(action)
    except TypeError:
        return -1


def illegal_action(
    agent: str, action: Any, reason: str, legal: Sequence[int] | None = None
) -> ValueError:
    """The error for an action that cannot be played. A game with a mask gives the `legal` ones."""
    shown = int(action) if isinstance(action, np.integer) else action
    message = f"{agent} cannot play {shown!r:.80}: {reason}."
    if legal is not None:
        message += f" Choose one of {legal}, which is where observation['action_mask'] is 1."
    if action is None:
        message += " Did a policy forget `return`? None is only for an AEC agent that has finished."
    return ValueError(message)


def unknown_agent(agent: Any, agents: Sequence[str]) -> KeyError:
    """The error for a name that is not one of a game's agents."""
    return KeyError(f"There is no agent {agent!r}. The agents are {list(agents)}.")
