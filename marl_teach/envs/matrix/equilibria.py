"""Nash equilibria and Pareto outcomes of a two-player game, given as [row, column] matrices.

Equilibria are found by vertex enumeration (von Stengel, chapter 3 of Algorithmic Game Theory,
2007). Unlike trying supports of equal size, it stays right when payoffs are tied.
"""

from itertools import combinations

import numpy as np

MAX_ACTIONS_TO_SOLVE = 16  # for the two players together
TIE = 1e-9  # payoffs this close, as a share of their range, count as equal


def nash_equilibria(first: np.ndarray, second: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each isolated equilibrium, and the corners of any continuum of them; pure ones first."""
    if sum(first.shape) > MAX_ACTIONS_TO_SOLVE:
        raise ValueError(
            f"Finding every equilibrium takes exponential time, so the limit is "
            f"{MAX_ACTIONS_TO_SOLVE} actions for both players together, and this game has "
            f"{sum(first.shape)}. For a big zero-sum game, learn.regret_matching gets close to one."
        )
    row_mixes, unused_rows, best_columns = _corners(second.T)
    column_mixes, unused_columns, best_rows = _corners(first)
    # An equilibrium is a pair of mixes in which each action is either unused or a best response.
    found = [
        (x, y)
        for x, unused, best in zip(row_mixes, unused_rows, best_columns, strict=True)
        for y in column_mixes[(unused | best_rows).all(1) & (unused_columns | best).all(1)]
    ]
    return sorted(found, key=_simplest_first)


def _simplest_first(equilibrium: tuple[np.ndarray, np.ndarray]) -> tuple[float, ...]:
    """Sort by how many actions are in use, and then by the weight on the earliest of them."""
    both = np.hstack(equilibrium)
    return int(np.count_nonzero(both)), *-both


def _corners(replies: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mixes worth trying, the actions that each leaves unused, and the best replies to each.

    `replies[reply, action]` is what the other player gets. Once that is made positive, the mixes
    are the corners of the shape {z >= 0, replies @ z <= 1}, scaled to add up to 1.
    """
    n = replies.shape[1]
    replies = replies - replies.min(axis=0)  # neither line changes which replies are best
    replies = 1 + replies / (replies.max() or 1)
    walls = np.vstack([-np.eye(n), replies])  # the shape is walls @ z <= limits
    limits = np.hstack([np.zeros(n), np.ones(len(replies))])

    meeting = np.array(list(combinations(range(len(walls)), n))[1:])  # [0] is only z = 0
    meeting = meeting[np.linalg.matrix_rank(walls[meeting]) == n]
    points = np.linalg.solve(walls[meeting], limits[meeting, None])[..., 0]  # [point, action]
    room = limits - points @ walls.T  # [point, wall]
    inside = (room > -TIE).all(axis=1)
    touching, once = np.unique(room[inside] < TIE, axis=0, return_index=True)
    points = np.where(touching[:, :n], 0, points[inside][once])
    mixes = np.round(points / points.sum(axis=1, keepdims=True), 14)
    return mixes, touching[:, :n], touching[:, n:]


def pareto_outcomes(first: np.ndarray, second: np.ndarray) -> list[tuple[int, int]]:
    """The cells that no other cell improves for one player without harming the other."""
    outcomes = []
    for row, column in np.ndindex(first.shape):
        a, b = first[row, column], second[row, column]
        improvements = ((first >= a) & (second > b)) | ((first > a) & (second >= b))
        if not improvements.any():
            outcomes.append((row, column))
    return outcomes
