"""Generated games for judging a recurrent learner: a cue, a wait, and then a choice."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from marl_teach.checks.support.tensors import StepBudget
from marl_teach.envs.base.parallel import ByAgent, Simultaneous

CUES = 3
WAIT, NOW = CUES, CUES + 1  # what else an agent may be shown
SIGHTS = np.eye(CUES + 2, dtype=np.float32)
STAKE = 10.0  # of the coin toss


class Errands(Simultaneous):
    """Each agent sees a cue in the first step. In the last, its right action earns the team 1."""

    metadata = {"name": "errands", "render_modes": []}

    def __init__(self, seed: int, steps: int, lengths: tuple[int, ...]) -> None:
        names = ["agent_0", "agent_1"]
        super().__init__(names, spaces.Box(0, 1, (len(SIGHTS),)), spaces.Discrete(CUES))
        self.np_random = np.random.default_rng(seed)
        self.right = [self.np_random.permutation(CUES) for _ in names]  # [seat][cue]
        self.budget, self.lengths = StepBudget(steps), lengths
        self._cues: list[int] = []
        self._sights: list[int | None] = []  # those still to come; None is the agent's cue

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """Play a joint action, if the answer has steps left."""
        self.budget.in_play = bool(self.agents)
        self.budget.spend()
        return super().step(actions)

    def _start(self, options: Mapping[str, Any]) -> None:
        self._cues = self.np_random.integers(CUES, size=2).tolist()
        self._sights = [None, *[WAIT] * (self.np_random.choice(self.lengths) - 2), NOW, WAIT]

    def _play(self, actions: list[int]) -> tuple[list[float], bool]:
        over = self._sights.pop(0) == NOW
        errands = zip(self.right, self._cues, actions, strict=True)
        reward = over * sum(right[cue] == action for right, cue, action in errands)
        return [reward, reward], over

    def _observe(self, seat: int) -> Any:
        sight = self._sights[0]
        return SIGHTS[self._cues[seat] if sight is None else sight].copy()


class CoinToss(Errands):
    """The first step wins or loses a stake, by chance. The second shows which, and pays nothing.

    So every value of the second step is 0. But a gradient that flows into the targets explains the
    luck away: it lowers those values after a win, and raises them after a loss. In a game with no
    such luck, it does no harm.
    """

    WON, LOST = 0, 1  # what the second step shows
    histories = SIGHTS[np.array([[WAIT, WAIT], [WON, LOST]])]

    def __init__(self, steps: int) -> None:
        super().__init__(0, steps, (2,))

    def _start(self, options: Mapping[str, Any]) -> None:
        self._sights = [WAIT, self.WON if self.np_random.random() < 0.5 else self.LOST, WAIT]

    def _play(self, actions: list[int]) -> tuple[list[float], bool]:
        over = self._sights.pop(0) != WAIT
        reward = 0 if over else STAKE if self._sights[0] == self.WON else -STAKE
        return [reward, reward], over


def histories(length: int) -> np.ndarray:
    """What an agent sees in an episode, for each cue: [time, cue, number]."""
    return SIGHTS[np.array([range(CUES), *[[WAIT] * CUES] * (length - 2), [NOW] * CUES])]
