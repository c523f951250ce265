"""Perfect play, by looking at every way that the game can go on."""

from functools import lru_cache
from typing import Any

import numpy as np

from marl_teach.agents.choosing import pick, position_to_play
from marl_teach.envs.boards.board_game import Position
from marl_teach.runtime.arguments import generator

MOST_EMPTY_CELLS = 12  # each further cell about doubles the work


@lru_cache(maxsize=200_000)
def _value(position: Position) -> float:
    """What the player to move can be sure of: above 0 a win, 0 a draw, below 0 a loss."""
    outcome = position.outcome()
    if outcome is not None:
        return outcome
    # Shrinking the value with each move makes a quick win better, and a slow loss less bad.
    return 0.99 * max(-_value(position.play(move)) for move in position.moves())


class Minimax:
    """Never loses at tic-tac-toe, and wins as early as it can. It also solves Connect Four endings.

    With a `seed` it picks at random among equally good moves; with none, always the first.

    >>> from marl_teach.envs import TicTacToePosition
    >>> Minimax()(TicTacToePosition().play(0).observation(), "player_2")
    4
    """

    def __init__(self, seed: int | None = None) -> None:
        self._rng = None if seed is None else generator(seed)

    def __call__(self, observation: Any, agent: str) -> int:
        """One of the best moves."""
        return pick(list(self.probabilities(observation, agent)), self._rng)

    def values(self, observation: Any, agent: str) -> dict[int, int]:
        """What each legal move leads to if both play perfectly: 1 a win, 0 a draw, -1 a loss."""
        return {move: int(np.sign(score)) for move, score in _scores(observation).items()}

    def probabilities(self, observation: Any, agent: str) -> dict[int, float]:
        """The chance of each action that it may play."""
        scores = _scores(observation)
        best = [move for move, score in scores.items() if score == max(scores.values())]
        return {best[0]: 1.0} if self._rng is None else dict.fromkeys(best, 1 / len(best))


def _scores(observation: Any) -> dict[int, float]:
    position = position_to_play(observation)
    empty = int((position.grid() == 0).sum())
    if empty > MOST_EMPTY_CELLS:
        raise ValueError(
            f"Minimax follows every game to its end, which takes too long with {empty} empty "
            f"cells (its limit is {MOST_EMPTY_CELLS}). Use agents.AlphaBeta() or agents.MCTS()."
        )
    return {move: -_value(position.play(move)) for move in position.moves()}
