"""Minimax to a fixed depth, skipping the lines that cannot change the choice.

See Knuth and Moore, "An analysis of alpha-beta pruning" (1975). Scores are always for the player
to move, so one player's score is minus the other's ("negamax").
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from marl_teach.agents.choosing import position_to_play
from marl_teach.agents.search import connect_four_heuristic
from marl_teach.envs.boards.board_game import Position
from marl_teach.envs.boards.connect_four import ConnectFourPosition
from marl_teach.runtime.arguments import generator, require_count

WIN = 1000  # more than any guess
ENDLESS = 2 * WIN  # more than any score


class AlphaBeta:
    """Looks `depth` moves ahead (plies: both players' moves count), then guesses who is ahead.

    With a `seed` it picks at random among equally good moves; with none, the most central.

    >>> from marl_teach.envs import ConnectFourPosition
    >>> three_in_a_column = ConnectFourPosition().play(0).play(3).play(0).play(3).play(0)
    >>> AlphaBeta(depth=4)(three_in_a_column.observation(), "player_1")
    0
    """

    def __init__(self, depth: int = 8, seed: int | None = None) -> None:
        self.depth = require_count("depth", depth)
        self._rng = None if seed is None else generator(seed)

    def __call__(self, observation: Any, agent: str) -> int:
        """The move that scores best, `depth` moves ahead."""
        position = position_to_play(observation)
        search = _Search(position)
        moves = search.moves(position)
        if self._rng is not None:
            self._rng.shuffle(moves)
        if len(moves) == 1:
            return moves[0]
        # Shallow searches cost little, and tell the deep one which moves to try first.
        for depth in range(2 - self.depth % 2, self.depth + 1, 2):
            best, alpha = moves[0], -ENDLESS
            for move in moves:
                score = -search.score(position.play(move), depth - 1, -ENDLESS, -alpha)
                if score > alpha:
                    best, alpha = move, score
            moves.sort(key=lambda move: move != best)
        return best

    def values(self, observation: Any, agent: str) -> dict[int, float]:
        """Each legal move's score: 1 or -1 where it sees a forced result, else a guess between."""
        position = position_to_play(observation)
        search = _Search(position)
        scores = {
            move: -search.score(position.play(move), self.depth - 1, -ENDLESS, ENDLESS)
            for move in position.moves()
        }
        return {
            move: float(np.sign(score)) if abs(score) >= WIN else score / (abs(score) + 10)
            for move, score in scores.items()
        }


class _Search:
    """One search, with its memory of the positions that it has met."""

    def __init__(self, root: Position) -> None:
        four = isinstance(root, ConnectFourPosition)
        self.moves: Callable[[Position], list[int]] = (
            connect_four_heuristic.sensible_moves if four else type(root).moves
        )
        self.evaluate: Callable[[Position], int] = (
            connect_four_heuristic.evaluate if four else lambda position: 0
        )
        self.bounds: dict[tuple[int, int, int], tuple[int, int]] = {}  # a score's floor and ceiling
        self.best_move: dict[tuple[int, int], int] = {}

    def score(self, position: Position, depth: int, alpha: int, beta: int) -> int:
        """The score if it lies between alpha and beta; if not, a bound on that side."""
        outcome = position.outcome()
        if outcome is not None:
            return outcome * (WIN + depth)  # the sooner, the more depth is left
        if depth == 0:
            return self.evaluate(position)

        board = position.mine, position.theirs
        floor, ceiling = self.bounds.get((*board, depth), (-ENDLESS, ENDLESS))
        if floor >= beta or floor == ceiling:
            return floor
        if ceiling <= alpha:
            return ceiling

        moves = self.moves(position)
        if (first := self.best_move.get(board)) is not None:
            moves.remove(first)
            moves.insert(0, first)
        best = -ENDLESS
        for move in moves:
            score = -self.score(position.play(move), depth - 1, -beta, -max(alpha, best))
            if score > best:
                best, self.best_move[board] = score, move
                if best >= beta:
                    break  # the opponent has a better choice earlier on, and will not come here
        self.bounds[*board, depth] = (
            best if best > alpha else floor,
            best if best < beta else ceiling,
        )
        return best
