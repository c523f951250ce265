"""The bookkeeping that Gymnasium asks of every one-agent game, kept apart from the rules."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from marl_teach.envs.base.game import NotResetError, Rendered, illegal_action


class SoloEnv(Rendered, gymnasium.Env):
    """A `gymnasium.Env` whose mistakes explain themselves.

    A game adds `_start`, `_play` and `_observe`, and sets its two spaces in `__init__`.
    """

    max_steps: int | None = None  # the episode is truncated here
    steps = 0
    _started = False
    _over = False

    def _start(self) -> None:
        """Set up a new episode, taking any chance from `self.np_random`."""
        raise NotImplementedError

    def _play(self, action: Any) -> tuple[float, bool]:
        """Return the reward and `terminated`. A bad action must raise before anything changes."""
        raise NotImplementedError

    def _observe(self) -> Any:
        """A new observation that shares no memory with the game."""
        raise NotImplementedError

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start a new episode. Returns the first observation, and an info."""
        super().reset(seed=seed)
        self.steps, self._started, self._over = 0, True, False
        self._start()
        if self.render_mode == "human":
            self.render()
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Play an action. Returns the observation, reward, terminated, truncated and info."""
        if not self._started:
            raise NotResetError
        if self._over:
            raise RuntimeError(
                "The episode is over: the last step returned terminated or truncated. "
                "Call env.reset() to start another."
            )
        reward, terminated = self._play(action)
        self.steps += 1
        truncated = self.steps == self.max_steps and not terminated
        self._over = terminated or truncated
        if self.render_mode == "human":
            self.render()
        return self._observe(), reward, terminated, truncated, {}


def clipped(action: Any, box: spaces.Box) -> np.ndarray:
    """A continuous action, cut off at the box's bounds. Anything else is refused."""
    try:
        numbers = np.asarray(action, np.float64)
    except (TypeError, ValueError):
        numbers = np.array(np.nan)
    if numbers.shape != box.shape or not np.isfinite(numbers).all():
        wanted = f"{box.shape[0]} finite numbers in one flat array, like env.action_space.sample()"
        raise illegal_action("The agent", action, f"an action is {wanted}")
    return numbers.clip(box.low, box.high)
