"""Laying a game's states out on a grid, so that their values and policies can be drawn."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv

from marl_teach.drawing import Line, Rect, Shape, Text

Cell = tuple[int, int]  # row, column
UP, RIGHT, DOWN, LEFT, STAY = (-1, 0), (0, 1), (1, 0), (0, -1), (0, 0)
MOST_STATES = 400  # on a grid that is made up for a game that offers none


@dataclass
class StateGrid:
    """What a game's `state_grid()` method returns. The cell (row, column) is drawn 1 by 1.

    states: the state to show in each cell
    moves: for each action, its change of row and of column, or None to write its name
    shapes: whatever else belongs in the picture, such as a goal
    caption: which states these are, if they are not all of them
    """

    states: Mapping[Cell, Hashable]
    moves: Sequence[Cell | None] = ()
    shapes: Sequence[Shape] = ()
    caption: str = ""


def tile(cell: Cell, **look: Any) -> Shape:
    """A rounded square that nearly fills a cell. `look` has its colour, and any action."""
    return Rect(cell[1] + 0.04, cell[0] + 0.04, 0.92, 0.92, corner=0.12, **look)


def landmark(cell: Cell, name: str, color: str) -> list[Shape]:
    """A cell in which nobody has a choice to make."""
    y, x = cell
    return [
        Rect(x + 0.03, y + 0.03, 0.94, 0.94, corner=0.1, color=color),
        Text(x + 0.5, y + 0.5, name, size=0.24, color="paper", bold=True),
    ]


def state_grid_of(game: Any, states: Sequence[Hashable]) -> StateGrid:
    """The game's own grid, or the map of a toy-text game, or else one made from the `states`."""
    if hasattr(game, "state_grid"):
        return game.state_grid()
    if isinstance(game, FrozenLakeEnv):
        letters: np.ndarray = np.asarray(game.desc)
        return _from_map(letters == b"H", "hole", letters == b"G", [LEFT, DOWN, RIGHT, UP])
    if isinstance(game, CliffWalkingEnv):
        cliff, goal = np.zeros((2, *game.shape), bool)
        cliff[-1, 1:-1] = goal[-1, -1] = True
        return _from_map(cliff, "cliff", goal, [UP, RIGHT, DOWN, LEFT])
    if isinstance(game, TaxiEnv):
        return _taxi(game)
    caption = f"The first {MOST_STATES} states" if len(states) > MOST_STATES else ""
    shown: list[Any] = list(states[:MOST_STATES])
    if all(np.shape(state) == (2,) and set(state) <= set(range(30)) for state in shown):
        return StateGrid({state: state for state in shown}, caption=caption)
    width = max(6, round(len(shown) ** 0.5))
    cells = {divmod(number, width): state for number, state in enumerate(shown)}
    names = [
        Text(x + 0.5, y + 0.14, f"{state!s:.14}", size=0.12, color="muted")
        for (y, x), state in cells.items()
    ]
    return StateGrid(cells, shapes=names, caption=caption)


def _from_map(traps: np.ndarray, name: str, goals: np.ndarray, moves: list[Cell]) -> StateGrid:
    states: dict[Cell, Hashable] = {}
    shapes: list[Shape] = []
    for state, (row, column) in enumerate(np.ndindex(traps.shape)):
        if traps[row, column]:
            shapes += landmark((row, column), name, "muted")
        elif goals[row, column]:
            shapes += landmark((row, column), "goal", "green")
        else:
            states[row, column] = state
    return StateGrid(states, moves, shapes)


def _taxi(game: TaxiEnv) -> StateGrid:
    *_, passenger, destination = game.decode(getattr(game, "s", 1))
    states = {(y, x): game.encode(y, x, passenger, destination) for y, x in np.ndindex(5, 5)}
    walls = np.argwhere(game.desc[1:-1, 2:-1:2] == b"|").tolist()
    shapes: list[Shape] = [Line(x + 1, y, x + 1, y + 1, stroke=0.07) for y, x in walls]
    for letter, (y, x) in zip("RGYB", game.locs, strict=True):
        shapes.append(Text(x + 0.17, y + 0.18, letter, size=0.2, bold=True))
    where = ["at R", "at G", "at Y", "at B", "on board"][passenger]
    caption = f"The passenger is {where}, and wants to reach {'RGYB'[destination]}"
    return StateGrid(states, [DOWN, UP, RIGHT, LEFT], shapes, caption)
