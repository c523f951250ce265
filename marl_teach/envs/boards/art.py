"""How the two board games look. One cell is one unit."""

import numpy as np

from marl_teach.drawing import AGENT_COLORS, Circle, Line, Rect, Scene, Shape, Text
from marl_teach.envs.boards.board_game import Cell, Position

FIRST, SECOND = AGENT_COLORS[:2]


def draw_tictactoe(position: Position, last: Cell | None) -> Scene:
    """The board, with the `last` move outlined. A free square can be clicked."""
    shapes: list[Shape] = []
    playing = position.outcome() is None
    for (row, column), piece in np.ndenumerate(position.seats()):
        square, x, y = 3 * row + column, column + 0.5, row + 0.5
        box = (x - 0.47, y - 0.47, 0.94, 0.94)
        action = square if playing and not piece else None
        label = f"square {square}: row {row}, column {column}"
        shapes.append(Rect(*box, corner=0.1, color="board", action=action, label=label))
        if (row, column) == last:
            shapes.append(Rect(*box, corner=0.1, color="muted", stroke=0.02, key="last"))
        shapes.append(Text(x - 0.35, y - 0.34, str(square), size=0.14, color="muted"))
        if piece == 1:
            shapes += [
                Line(x - 0.22, y - dy, x + 0.22, y + dy, stroke=0.1, color=FIRST, key=key)
                for dy, key in [(0.22, f"x{square}a"), (-0.22, f"x{square}b")]
            ]
        elif piece == -1:
            shapes.append(Circle(x, y, 0.25, stroke=0.1, color=SECOND, key=f"o{square}"))
    return Scene(shapes + _winning_line(position, 0.05), bounds=(0, 0, 3, 3))


def draw_connect_four(position: Position, last: Cell | None) -> Scene:
    """The board, with a dot on the `last` disc. A column with room can be clicked."""
    shapes: list[Shape] = [Rect(0, 0, 7, 6, corner=0.2, color="board")]
    seats = position.seats()
    shapes += [Circle(x + 0.5, y + 0.5, 0.4, color="paper") for y, x in np.ndindex(6, 7)]
    for (row, column), piece in np.ndenumerate(seats):
        x, y = column + 0.5, row + 0.5
        if piece:
            color, key = FIRST if piece == 1 else SECOND, f"disc{row}{column}"
            shapes.append(Circle(x, y, 0.4, color=color, key=key, enter_from=(x, -0.3)))
        if (row, column) == last:
            key = f"last{row}{column}"
            shapes.append(Circle(x, y, 0.1, color="paper", key=key, enter_from=(x, -0.3)))
    shapes += [Text(x + 0.5, 6.25, str(x), size=0.28, color="muted") for x in range(7)]
    if position.outcome() is None:
        shapes += [
            Rect(x, -0.5, 1, 7, corner=0.2, color="none", action=x, label=f"column {x}")
            for x in position.moves()
        ]
    return Scene(shapes + _winning_line(position, 0.12), bounds=(-0.05, -0.55, 7.05, 6.55))


def _winning_line(position: Position, stroke: float) -> list[Shape]:
    ends = position.winning_line()
    if ends is None:
        return []
    (y, x), (y2, x2) = ends
    return [Line(x + 0.5, y + 0.5, x2 + 0.5, y2 + 0.5, stroke=stroke, opacity=0.8, key="win")]
