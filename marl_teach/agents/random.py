"""The agent that every other is first measured against."""

from typing import Any

import numpy as np

from marl_teach.agents.choosing import pick
from marl_teach.runtime.arguments import generator


class Random:
    """Any legal action, each as likely as the next, in a game whose observation has a mask.

    For any other game, leave the agent out of `policies`: it then samples its action space.

    >>> Random(seed=0)({"action_mask": [0, 0, 1]}, "player_1")
    2
    """

    def __init__(self, seed: int | None = None) -> None:
        self._rng = generator(seed)

    def __call__(self, observation: Any, agent: str) -> int:
        """One of the legal actions."""
        return pick(list(self.probabilities(observation, agent)), self._rng)

    def probabilities(self, observation: Any, agent: str) -> dict[int, float]:
        """The chance of each action that it may play."""
        if not isinstance(observation, dict) or "action_mask" not in observation:
            raise ValueError(
                "agents.Random needs an observation with an 'action_mask'. For this game, "
                "pass None as the policy: the agent then plays at random in its action space."
            )
        legal = np.flatnonzero(observation["action_mask"]).tolist()
        return {action: 1 / len(legal) for action in legal}
