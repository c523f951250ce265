"""Both sides of `Tag`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from marl_teach.agents.steering import length, read, steer
from marl_teach.runtime.arguments import require_count


@dataclass(frozen=True, kw_only=True)
class _TagPlayer:
    """An observation does not say how many of each thing it lists, so give the game's counts."""

    num_good: int = 1
    num_adversaries: int = 3
    num_obstacles: int = 2
    continuous_actions: bool = False

    def __post_init__(self) -> None:
        for name, least in [("num_good", 1), ("num_adversaries", 1), ("num_obstacles", 0)]:
            count = require_count(name, getattr(self, name), least)
            object.__setattr__(self, name, count)  # the way to set a field of a frozen dataclass

    def _unpack(self, observation: Any, chasing: bool) -> list[np.ndarray]:
        """Velocity, position, obstacles, other chasers, other prey and their velocities."""
        chasers = self.num_adversaries - 1 if chasing else self.num_adversaries
        prey = self.num_good if chasing else self.num_good - 1
        counts = [1, 1, self.num_obstacles, chasers, prey, prey]
        wanted = (
            f"{'a chaser (adversary_0, ...)' if chasing else 'the prey (agent_0, ...)'} in Tag, "
            f"and expects {2 * sum(counts)} numbers (give it the game's num_good, num_adversaries "
            "and num_obstacles if you changed them)"
        )
        numbers = read(observation, length(observation) == 2 * sum(counts), self, wanted)
        return np.split(numbers.reshape(-1, 2), np.cumsum(counts)[:-1])


@dataclass(frozen=True, kw_only=True)
class Chase(_TagPlayer):
    """A chaser in `Tag`. It heads for where the nearest prey will be in `lead` seconds.

    Give it the game's `num_good`, `num_adversaries` and `num_obstacles` if you changed them.

    >>> import marl_teach as mt
    >>> chasers = {f"adversary_{n}": Chase() for n in range(3)}
    >>> mt.record(mt.envs.Tag(), chasers, seed=0).returns["adversary_0"] > 0
    True
    """

    lead: float = 0.3

    def __call__(self, observation: Any, agent: str) -> Any:
        """A push towards where the nearest prey is going."""
        *_, prey, velocities = self._unpack(observation, chasing=True)
        nearest = np.linalg.norm(prey, axis=1).argmin()
        return steer(prey[nearest] + self.lead * velocities[nearest], self.continuous_actions, 0)


@dataclass(frozen=True, kw_only=True)
class Flee(_TagPlayer):
    """The prey in `Tag`. Chasers repel it, the nearer the harder, and so do obstacles and the edge.

    Give it the game's `num_good`, `num_adversaries` and `num_obstacles` if you changed them.

    >>> import marl_teach as mt
    >>> mt.record(mt.envs.Tag(), {"agent_0": Flee()}, seed=0).returns["adversary_0"]
    0.0
    """

    def __call__(self, observation: Any, agent: str) -> Any:
        """A push away from danger."""
        (velocity,), (position,), obstacles, chasers, *_ = self._unpack(observation, chasing=False)
        heading = position + 0.4 * velocity
        inwards = -np.sign(heading) * np.maximum(abs(heading) - 0.6, 0)
        way = _away_from(chasers) + 0.3 * _away_from(obstacles) + 20 * inwards
        return steer(way, self.continuous_actions, 0)


def _away_from(ways: np.ndarray) -> np.ndarray:
    """The sum of a push away from each thing, of strength 1 / distance."""
    return -(ways / ((ways**2).sum(axis=1, keepdims=True) + 1e-6)).sum(axis=0)
