"""Monte Carlo tree search, with the UCT rule of Kocsis and Szepesvári (2006).

It needs only the rules: it plays many games at random, and spends more of them on the moves
that have done well so far.
"""

import math
import random
from dataclasses import dataclass, field
from typing import Any

from marl_teach.agents.choosing import position_to_play
from marl_teach.envs.boards.board_game import Position
from marl_teach.runtime.arguments import require_between, require_count


@dataclass(slots=True)
class _Node:
    position: Position
    untried: list[int]
    children: dict[int, "_Node"] = field(default_factory=dict)
    visits: int = 0
    total: float = 0.0  # the sum of results, for the player who moved into this position


class MCTS:
    """Plays `simulations` random games from the position, then the move that it tried most.

    The higher `exploration` is, the more of them go to moves that have hardly been tried.

    >>> from marl_teach.envs import TicTacToePosition
    >>> MCTS(seed=0)(TicTacToePosition().play(0).play(4).play(1).observation(), "player_2")
    2
    """

    def __init__(
        self, seed: int | None = None, simulations: int = 2000, exploration: float = 1.4
    ) -> None:
        self.simulations = require_count("simulations", simulations)
        self.exploration = require_between("exploration", exploration, -math.inf, math.inf)
        # For one number at a time, Python's generator is far quicker than NumPy's.
        self._rng = random.Random(None if seed is None else int(seed))

    def __call__(self, observation: Any, agent: str) -> int:
        """Search afresh, and return the move that was tried most."""
        children = self._search(observation).children
        return max(children, key=lambda move: children[move].visits)

    def values(self, observation: Any, agent: str) -> dict[int, float]:
        """The mean result, from -1 to 1, of the simulations that began with each move."""
        children = self._search(observation).children
        return {move: child.total / child.visits for move, child in sorted(children.items())}

    def _search(self, observation: Any) -> _Node:
        root = self._node(position_to_play(observation))
        for _ in range(self.simulations):
            node, path = root, [root]
            while node.children and not node.untried:  # select
                node = self._most_promising(node)
                path.append(node)
            if node.untried:  # expand
                move = node.untried.pop()
                child = node.children[move] = self._node(node.position.play(move))
                path.append(child)
            result = self._play_out(path[-1].position)  # simulate
            for node in reversed(path):  # back up
                result = -result
                node.visits += 1
                node.total += result
        return root

    def _node(self, position: Position) -> _Node:
        moves = position.moves() if position.outcome() is None else []
        self._rng.shuffle(moves)
        return _Node(position, moves)

    def _most_promising(self, node: _Node) -> _Node:
        bonus = self.exploration * math.sqrt(math.log(node.visits))
        return max(node.children.values(), key=lambda c: c.total / c.visits + bonus / c.visits**0.5)

    def _play_out(self, position: Position) -> int:
        """The result of one random game, for the player to move."""
        side = 1
        while (outcome := position.outcome()) is None:
            position, side = position.play(self._rng.choice(position.moves())), -side
        return side * outcome
