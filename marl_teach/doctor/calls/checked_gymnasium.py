"""What a Gymnasium environment's `reset` and `step` must do."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from marl_teach.arena.driver import SOLO, Agent
from marl_teach.doctor import interface
from marl_teach.doctor.calls import masks
from marl_teach.doctor.calls.checked_env import CheckedEnv
from marl_teach.doctor.calls.unpacking import five_values, two_values
from marl_teach.doctor.report.findings import Finding
from marl_teach.doctor.report.wording import describe


class CheckedGymnasium(CheckedEnv):
    """A Gymnasium environment. Its one agent is `SOLO`."""

    api = "gymnasium"

    def _reset(self, seed: int | None) -> None:
        # sb3-contrib's convention for masks: a method, whose array may have any dtype.
        methods = [getattr(layer, "action_masks", None) for layer in interface.layers(self.env)]
        self._action_masks = next(filter(callable, methods), None)
        observation, info = two_values(self, self.call_reset(seed))
        self.see(SOLO, observation, info, acts=True)

    def _step(self, action: Any) -> None:
        result = self.call("step", self.env.step, action)
        observation, reward, terminated, truncated, info = five_values(self, result)
        finished = self.read_flags(SOLO, terminated, truncated)
        if not isinstance(info, Mapping):
            summary = f"The info that step() returned is {describe(info)}."
            self.note(Finding("step-return", summary, "a dict", describe(info), key="info"))
        self.see(SOLO, observation, info, acts=not finished)
        self.pay(SOLO, reward)

    def _allowed(self, agent: Agent, mask: Any) -> masks.Allowed:
        if mask is None and self._action_masks is not None:
            mask = np.asarray(self.call("last", self._action_masks)).astype(np.int8)
        return super()._allowed(agent, mask)
