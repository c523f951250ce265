"""Noticing when an environment changes an object that its caller also holds."""

import copy
from collections import deque
from collections.abc import Iterable
from typing import Any

import numpy as np

from marl_teach.arena.driver import Agent
from marl_teach.doctor.experiments.snapshots import difference, freeze
from marl_teach.doctor.report.findings import Finding

HELD = 12  # how many observations we keep hold of, to see whether they change

Held = tuple[Agent, Any, Any]  # whose observation, the very object, and a frozen copy


class SharedObjects:
    """The latest observations that came out of an environment, and the action that went in."""

    def __init__(self) -> None:
        self.observations: deque[Held] = deque(maxlen=HELD)
        self._action: tuple[Any, Any] | None = None  # the very object, and a frozen copy

    def hold(self, agent: Agent, observation: Any, frozen: Any) -> None:
        """Keep an observation, as a trainer's buffer would."""
        self.observations.append((agent, observation, frozen))

    def lend(self, action: Any) -> Any:
        """A copy of the action to give to `step`, so that our own record cannot be changed."""
        if isinstance(action, np.generic):  # nothing can change one of these
            return action
        self._action = (given := _copy(action)), freeze(action)
        return given

    def forget_action(self) -> None:
        """A new episode has had no action yet."""
        self._action = None

    def changed_action(self) -> Finding | None:
        """The finding, if the action that was lent is not as it was."""
        if self._action is None:
            return None
        given, frozen = self._action
        if not (change := difference(frozen, freeze(given), "action")):
            return None
        summary = "step() changed the action that it was given."
        expected, actual = f"still {change.first}", f"now {change.second}"
        return Finding("action-changed-in-place", summary, expected, actual, key=change.path)


def changed_observation(held: Iterable[Held]) -> tuple[Finding, Agent] | None:
    """The finding for the first of these that is not as it was, and whose it is."""
    for agent, observation, frozen in held:
        if change := difference(frozen, freeze(observation), "observation"):
            summary = "An observation that had already been handed out was changed afterwards."
            expected, actual = f"still {change.first}", f"now {change.second}"
            return Finding("observation-aliased", summary, expected, actual, key=change.path), agent
    return None


def _copy(action: Any) -> Any:
    if isinstance(action, dict):
        return {key: _copy(part) for key, part in action.items()}
    return action if isinstance(action, np.generic) else copy.deepcopy(action)
