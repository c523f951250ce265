"""Five rules, tried in order. Lesson 02 builds them one at a time."""

from typing import Any

from marl_teach.agents.choosing import Sampling, pick
from marl_teach.agents.reading import position_to_play
from marl_teach.envs.boards import Position

RULES = ["win", "block", "centre", "corner", "edge"]


class RuleBased(Sampling):
    """Win, else block, else the centre, else a random corner, else a random edge.

    In Connect Four the centre is the middle column, and all the others count as edges.

    >>> from marl_teach.envs import TicTacToePosition
    >>> RuleBased(seed=0)(TicTacToePosition().observation(), "player_1")
    4
    """

    def __call__(self, observation: Any, agent: str) -> int:
        """A move that meets the earliest rule that any move meets."""
        return pick(list(self.probabilities(observation, agent)), self._rng)

    def values(self, observation: Any, agent: str) -> dict[int, str]:
        """The first rule that each legal move meets."""
        position = position_to_play(observation)
        return {move: _rule_for(position, move) for move in position.moves()}

    def probabilities(self, observation: Any, agent: str) -> dict[int, float]:
        """The chance of each action that it may play."""
        rules = self.values(observation, agent)
        first = min(rules.values(), key=RULES.index)
        moves = [move for move, rule in rules.items() if rule == first]
        return dict.fromkeys(moves, 1 / len(moves))


def _rule_for(position: Position, move: int) -> str:
    if position.play(move).outcome() == -1:
        return "win"
    if type(position)(position.theirs, position.mine).play(move).outcome() == -1:
        return "block"  # they would win here, were it their turn
    if move == position.ACTIONS // 2:
        return "centre"
    return "corner" if position.ACTIONS == 9 and move in (0, 2, 6, 8) else "edge"
