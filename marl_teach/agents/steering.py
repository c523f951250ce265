"""From "I want to be over there" to an action, for the agents of the particle games."""

from typing import Any

import numpy as np

STAY, LEFT, RIGHT, DOWN, UP = range(5)
DAMPING = 0.3  # aim off by this times the velocity; left alone, a particle slides 0.4 times it
ONE_PUSH = 0.2  # how far one full push carries a particle in the end


def steer(way: np.ndarray, continuous: bool, near_enough: float = 0.05) -> Any:
    """The action that pushes along `way`, an (x, y). It rests once `way` is short enough."""
    x, y = way
    if continuous:
        x, y = way / max(ONE_PUSH, abs(x), abs(y))
        return np.array([0, -x, x, -y, y], np.float32).clip(0, 1)
    if max(abs(x), abs(y)) <= near_enough:
        return STAY
    if abs(x) > abs(y):
        return RIGHT if x > 0 else LEFT
    return UP if y > 0 else DOWN


def read(observation: Any, fits: bool, policy: object, wanted: str) -> np.ndarray:
    """The observation as floats if it `fits` the policy's game, and otherwise a clear error."""
    if not fits:
        shape = getattr(observation, "shape", None)
        found = f"has shape {shape}" if shape is not None else f"is {observation!r:.60}"
        raise ValueError(f"{type(policy).__name__} plays {wanted}, but this observation {found}.")
    return np.asarray(observation, float)


def length(observation: Any) -> int:
    """How many numbers a flat observation has; 0 for any other kind."""
    return len(observation) if np.ndim(observation) == 1 else 0
