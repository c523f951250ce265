"""Noticing when an environment changes an object that its caller also holds."""

import copy
from collections import deque
from collections.abc import Iterable
from typing import Any

import numpy as np

from marl_teach.arena.driver import Agent
from marl_teach.doctor.experiments.snapshots import Difference, difference, freeze
from marl_teach.doctor.report.findings import Finding

HELD = 12  # how many of each we keep hold of, to see whether they change

Held = tuple[Agent, Any, Any]  # whose it is, the very object, and a frozen copy


class HandedOut:
    """The latest observations, or the latest infos, kept as a trainer's buffer would keep them."""

    def __init__(self, name: str) -> None:
        self.name, self.kind = name, f"{name}-aliased"
        self.held: deque[Held] = deque(maxlen=HELD)
        self.first: list[Held] = []  # what the reset gave, held for longer

    def changed(self, held: Iterable[Held] | None = None) -> tuple[Finding, Agent] | None:
        """The finding for the first of these, or of all, that is not as it was, and whose it is."""
        for agent, value, frozen in [*self.held, *self.first] if held is None else held:
            if type(value) is dict and not (value or frozen):
                continue  # most infos are empty, and stay so
            if change := difference(frozen, freeze(value), self.name):
                summary = f"An {self.name} that had already been handed out was changed afterwards."
                return _changed(self.kind, summary, change), agent
        return None

    def forget(self) -> None:
        """Let go of them all."""
        self.held.clear()
        self.first = []


class LentAction:
    """An action for `step`, which is `given` a copy so that our own record cannot be changed."""

    def __init__(self, action: Any) -> None:
        self.given, self._frozen = _copy(action), freeze(action)

    def changed(self) -> Finding | None:
        """A suspicion, if it is not as it was. Neither API forbids that."""
        if change := difference(self._frozen, freeze(self.given), "action"):
            summary = "step() changed the action that it was given."
            return _changed("action-changed-in-place", summary, change, certain=False)
        return None


def _changed(kind: str, summary: str, change: Difference, certain: bool = True) -> Finding:
    expected, actual = f"still {change.first}", f"now {change.second}"
    return Finding(kind, summary, expected, actual, certain, key=change.path)


def _copy(action: Any) -> Any:
    if isinstance(action, dict):
        return {key: _copy(part) for key, part in action.items()}
    return action if isinstance(action, np.generic) else copy.deepcopy(action)
