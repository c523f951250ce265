"""Two ways to play `Spread`: every agent for itself, or with the landmarks shared out."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from marl_teach.agents.steering import DAMPING, length, read, steer


@dataclass(frozen=True, kw_only=True)
class NearestLandmark:
    """Heads for the landmark nearest to itself, whatever the others do. It plays `Spread`.

    It aims off by `damping` times its velocity. At 0 it never brakes, and overshoots.

    >>> import marl_teach as mt
    >>> round(mt.record(mt.envs.Spread(), NearestLandmark(), seed=0).returns["agent_0"])
    -14
    """

    damping: float = 0.0
    continuous_actions: bool = False

    def __call__(self, observation: Any, agent: str) -> Any:
        """A push towards the nearest landmark."""
        velocity, landmarks, _ = _unpack(observation, self)
        way = landmarks[np.linalg.norm(landmarks, axis=1).argmin()]
        return steer(way - self.damping * velocity, self.continuous_actions)


@dataclass(frozen=True, kw_only=True)
class BestAssignment:
    """Heads for its own landmark in the pairing with the least total distance. It plays `Spread`.

    Every agent sees the same distances and works out the same pairing, so they need not talk.
    It aims off by `damping` times its velocity, which makes it coast to a stop on the spot.

    >>> import marl_teach as mt
    >>> round(mt.record(mt.envs.Spread(), BestAssignment(), seed=0).returns["agent_0"])
    -7
    """

    damping: float = DAMPING
    continuous_actions: bool = False

    def __call__(self, observation: Any, agent: str) -> Any:
        """A push towards this agent's own landmark."""
        velocity, landmarks, others = _unpack(observation, self)
        # List the agents in seat order, so that all of them break a tie in the same way.
        number = str(agent).rpartition("_")[2]
        seat = min(int(number), len(others)) if number.isdecimal() else 0
        agents = np.insert(others, seat, 0, axis=0)
        distances = np.linalg.norm(agents[:, None] - landmarks, axis=2).round(5)
        way = landmarks[cheapest_pairing(distances)[seat]]
        return steer(way - self.damping * velocity, self.continuous_actions)


def cheapest_pairing(costs: np.ndarray) -> list[int]:
    """A different column for each row of a square table, with the least total cost.

    This is the Hungarian method (Kuhn, 1955), told as an auction. Each new row takes its cheapest
    column; that column's price rises until some row is as happy elsewhere, and so on along a chain
    that ends at a free column. Trying every pairing would take n! steps; this takes n cubed.
    """
    n = len(costs)
    price, owner = np.zeros(n), np.full(n, -1)  # by column
    for new_row in range(n):
        extra = costs[new_row] + price  # the cost of the cheapest chain that ends at each column
        before, settled = np.full(n, -1), np.zeros(n, bool)
        while True:
            column = int(np.where(settled, np.inf, extra).argmin())
            if owner[column] < 0:
                break
            settled[column] = True
            offers = costs[owner[column]] + price
            moved = extra[column] + offers - offers[column]
            better = ~settled & (moved < extra)
            extra[better], before[better] = moved[better], column
        price[settled] += extra[column] - extra[settled]
        while before[column] >= 0:  # everybody on the chain moves along by one
            owner[column], column = owner[before[column]], before[column]
        owner[column] = new_row
    return np.argsort(owner).tolist()


def _unpack(observation: Any, policy: object) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """My velocity, the way to each landmark, and the way to each other agent."""
    N, left_over = divmod(length(observation), 6)
    wanted = "Spread, where an agent observes 6 numbers for each agent"
    pairs = read(observation, N > 0 and not left_over, policy, wanted).reshape(-1, 2)
    return pairs[0], pairs[2 : 2 + N], pairs[2 + N : 1 + 2 * N]
