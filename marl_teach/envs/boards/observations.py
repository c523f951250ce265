"""Recognising the two board games, whether they are this kit's or PettingZoo's."""

from typing import Any

import numpy as np

from marl_teach.envs.boards.board_game import BoardGame, Position
from marl_teach.envs.boards.connect_four import ConnectFourPosition
from marl_teach.envs.boards.tictactoe import TicTacToePosition

_BY_SHAPE = {(3, 3, 2): TicTacToePosition, (6, 7, 2): ConnectFourPosition}
PETTINGZOO_TWINS = ("pettingzoo.classic.tictactoe.", "pettingzoo.classic.connect_four.")


def read_position(observation: Any) -> Position:
    """The position that a tic-tac-toe or Connect Four observation shows.

    >>> read_position(TicTacToePosition().play(4).observation())
    <TicTacToePosition .../.X./...>
    """
    planes = observation.get("observation") if isinstance(observation, dict) else observation
    shape = planes.shape if isinstance(planes, np.ndarray) else None
    if shape not in _BY_SHAPE:
        raise ValueError(
            "This needs a tic-tac-toe or Connect Four observation, whose planes have shape "
            f"(3, 3, 2) or (6, 7, 2), but it got {shape or type(observation).__name__}. "
            "For another game, write a policy of your own or use agents.Random."
        )
    return _BY_SHAPE[shape].from_observation(planes)


def position_of(env: Any) -> Position | None:
    """The position in an environment that has been reset, or None if it is some other game."""
    game = getattr(env, "unwrapped", env)
    if isinstance(game, BoardGame):
        return game.position
    if not type(game).__module__.startswith(PETTINGZOO_TWINS):
        return None
    first = read_position(game.observe(game.possible_agents[0]))
    first_to_move = first.mine.bit_count() == first.theirs.bit_count()
    return first if first_to_move else type(first)(first.theirs, first.mine)
