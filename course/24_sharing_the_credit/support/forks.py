"""Generated games for judging a QMIX: the two-step game, with other payoffs and more agents."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from marl_teach.checks.support.tensors import StepBudget
from marl_teach.envs.base.parallel import ByAgent, Simultaneous

STATES = ("the start", "the first table", "the second table")


class Forks(Simultaneous):
    """The first agent picks a table. One always pays, and one pays for just one joint action."""

    metadata = {"name": "forks", "render_modes": []}

    def __init__(self, seed: int, steps: int, agents: int) -> None:
        names, rng = [f"agent_{n}" for n in range(agents)], np.random.default_rng(seed)
        self.state_space = spaces.Box(0, 1, (len(STATES),))
        super().__init__(names, self.state_space, spaces.Discrete(2))
        self.budget, self._place = StepBudget(steps), 0
        self.payoffs = np.zeros((len(STATES), *[2] * agents))  # [state, each agent's action]
        steady, risky = rng.permutation([1, 2])
        self.payoffs[steady] = rng.integers(20, 30) / 10
        self.payoffs[(risky, *rng.integers(2, size=agents))] = rng.integers(45, 50) / 10

    def solve(self, gamma: float) -> np.ndarray:
        """The exact values, in the shape of `payoffs`."""
        values = self.payoffs.copy()
        for action in range(2):
            values[0, action] = gamma * self.payoffs[1 + action].max()
        return values

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """Play a joint action, if the answer has steps left."""
        self.budget.in_play = bool(self.agents)
        self.budget.spend()
        return super().step(actions)

    def state(self) -> np.ndarray:
        """Where the team is, one-hot."""
        return np.eye(len(STATES), dtype=np.float32)[self._place]

    def _start(self, options: Mapping[str, Any]) -> None:
        self._place = 0

    def _play(self, actions: list[int]) -> tuple[list[float], bool]:
        reward, over = self.payoffs[(self._place, *actions)], self._place > 0
        self._place = self._place or 1 + actions[0]
        return [reward] * len(actions), over

    def _observe(self, seat: int) -> Any:
        return self.state()
