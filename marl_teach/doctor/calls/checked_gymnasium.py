"""What a Gymnasium environment's `reset` and `step` must do."""

from typing import Any

from marl_teach.arena.driver import SOLO
from marl_teach.doctor.calls.checked_env import CheckedEnv


class CheckedGymnasium(CheckedEnv):
    """A Gymnasium environment. Its one agent is `SOLO`."""

    api = "gymnasium"

    def _reset(self, seed: int | None) -> None:
        observation, info = self.two_values(self.call_reset(seed))
        self.see(SOLO, observation, info, acts=True)

    def _step(self, action: Any) -> None:
        result = self.call("step", self.env.step, action)
        observation, reward, terminated, truncated, info = self.five_values(result)
        finished = self.read_flags(SOLO, terminated, truncated)
        self.see(SOLO, observation, info, acts=not finished)
        self.pay(SOLO, reward)
