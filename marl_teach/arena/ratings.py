"""Ratings from a table of results: the Bradley-Terry model, on the Elo scale.

The model says that a player rated d points above another takes 1 / (1 + 10 ** (-d / 400)) of the
points in their games. We find the ratings that make the results most likely. Unlike Elo's running
update, this does not depend on the order in which the games were played.
"""

import numpy as np
from numpy.typing import ArrayLike

AVERAGE = 1500.0
SCALE = 400 / np.log(10)  # rating points to one unit of log-odds


def ratings(points: ArrayLike) -> np.ndarray:
    """One rating a player, from `points[i][j]`: i's wins against j, plus half of their draws.

    The ratings average 1500. The diagonal is ignored, and two who never met have 0 both ways.
    Everybody gets one imaginary draw with an average player, which keeps a perfect score finite.

    >>> ratings([[0, 750], [250, 0]]).round().tolist()
    [1595.0, 1405.0]
    """
    won = np.array(points, float)
    if won.size == 0:
        return np.zeros(0)
    if won.ndim != 2 or won.shape[0] != won.shape[1]:
        raise ValueError(f"points has a row and a column for each player, not shape {won.shape}.")
    np.fill_diagonal(won, 0)
    if not np.isfinite(won).all() or (won < 0).any():
        raise ValueError("points counts wins and half draws, so each entry is a number, 0 or more.")

    games = won + won.T
    strength = np.zeros(len(won))  # in log-odds
    for _ in range(200):  # Newton's method, which seldom needs twenty
        share = _share(strength[:, None] - strength)  # [i, j]: what i should take from j
        imaginary = _share(strength)
        gradient = (won - games * share).sum(axis=1) + 0.5 - imaginary
        spread = games * share * (1 - share)
        curvature = np.diag(spread.sum(axis=1) + imaginary * (1 - imaginary) + 1e-6) - spread
        step = np.linalg.solve(curvature, gradient)
        longest = np.abs(step).max()
        strength += step / max(1.0, longest)  # a long step could overshoot
        if longest < 1e-9:
            break
    # Rounding lets players with equal results come out exactly equal.
    return np.round(AVERAGE + SCALE * (strength - strength.mean()), 6)


def _share(lead: np.ndarray) -> np.ndarray:
    """The logistic function, written so that it cannot overflow."""
    return 0.5 + 0.5 * np.tanh(lead / 2)
