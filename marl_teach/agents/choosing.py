"""What the board-game agents share."""

from typing import Any

import numpy as np

from marl_teach.envs.boards.board_game import Position
from marl_teach.envs.boards.observations import read_position

NO_MOVE = (
    "There is no move to choose: the game is over, or it is not this agent's turn. "
    "When last() says terminated or truncated, call env.step(None) and do not ask the policy."
)


def position_to_play(observation: Any) -> Position:
    """The position in an observation, which must still have a move to make."""
    position = read_position(observation)
    if position.outcome() is not None:
        raise ValueError(NO_MOVE)
    return position


def pick(moves: list[int], rng: np.random.Generator | None) -> int:
    """One of some equally good moves: any of them, or with no generator the first."""
    if not moves:
        raise ValueError(NO_MOVE)
    return moves[0] if rng is None else moves[rng.integers(len(moves))]
