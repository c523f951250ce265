"""How a matrix game looks: its payoff table, and under it the rounds played so far."""

from collections.abc import Sequence

import numpy as np

from marl_teach.drawing import AGENT_COLORS, Rect, Scene, Shape, Text

WIDE, HIGH = 1.6, 0.8  # one cell of the table
LARGEST_DRAWN = 10  # actions a player; a bigger table would be too small to read
RECENT = 12  # rounds in the strip under the table


def draw_table(
    payoffs: Sequence[np.ndarray],
    names: list[list[str]],
    history: Sequence[tuple[int, int]],
    totals: Sequence[float],
    rounds: int,
    seat: int | None,
) -> Scene:
    """The game. The player in `seat` can click a row, or a column, while there are rounds left."""
    rows, columns = payoffs[0].shape
    fits = max(rows, columns) <= LARGEST_DRAWN
    width, height = (columns * WIDE, rows * HIGH) if fits else (2 * WIDE, 0.0)
    shapes: list[Shape] = []
    if fits:
        shapes += _cells(payoffs, names)
        if history:
            box = (history[-1][1] * WIDE + 0.03, history[-1][0] * HIGH + 0.03)
            shapes.append(Rect(*box, WIDE - 0.06, HIGH - 0.06, corner=0.1, stroke=0.03, key="last"))
        if seat is not None and len(history) < rounds:
            for action, name in enumerate(names[seat]):
                row = (-WIDE, action * HIGH, width + WIDE, HIGH)
                column = (action * WIDE, -0.5, WIDE, height + 0.5)
                area = column if seat else row
                shapes.append(Rect(*area, corner=0.1, color="none", action=action, label=name))
    else:
        shapes.append(Text(WIDE / 2, -0.25, f"a table of {rows} by {columns}", color="muted"))
    shapes += _strip(names, history, totals, rounds, seat, width, height + 0.35)
    return Scene(shapes, bounds=(-WIDE - 0.05, -0.55, width + 0.05, height + 1.35))


def _cells(payoffs: Sequence[np.ndarray], names: list[list[str]]) -> list[Shape]:
    shapes: list[Shape] = [
        *(_fitted(-WIDE / 2, (r + 0.5) * HIGH, name, 0, WIDE) for r, name in enumerate(names[0])),
        *(_fitted((c + 0.5) * WIDE, -0.22, name, 1, WIDE) for c, name in enumerate(names[1])),
    ]
    for row, column in np.ndindex(payoffs[0].shape):
        x, y = column * WIDE, row * HIGH
        shapes.append(Rect(x + 0.03, y + 0.03, WIDE - 0.06, HIGH - 0.06, corner=0.1, color="board"))
        for seat, across in enumerate([0.3, 0.7]):
            number = f"{payoffs[seat][row, column]:.4g}"
            shapes.append(_fitted(x + across * WIDE, y + HIGH / 2, number, seat, 0.4 * WIDE, 0.3))
    return shapes


def _strip(
    names: list[list[str]],
    history: Sequence[tuple[int, int]],
    totals: Sequence[float],
    rounds: int,
    seat: int | None,
    width: float,
    top: float,
) -> list[Shape]:
    """The latest rounds, a line for each player. Action 0 is a ring, and the others are filled."""
    played = f"{len(history)} of {rounds} round{'s' * (rounds > 1)} played"
    shapes: list[Shape] = [Text(0.03, top - 0.1, played, size=0.16, color="muted", anchor="start")]
    slot = min(0.34, width / RECENT)
    for player, color in enumerate(AGENT_COLORS[:2]):
        y = top + 0.28 + 0.38 * player
        who = "you" if player == seat else f"player_{player}"
        shapes.append(_fitted(-WIDE / 2, y, f"{who}: {totals[player]:.6g}", player, WIDE, 0.2))
        initials = [name[:1].upper() for name in names[player]]
        if len(set(initials)) < len(initials):
            initials = [str(action) for action in range(len(initials))]
        for place, pair in enumerate(history[-RECENT:]):
            action, x, side = pair[player], (place + 0.5) * slot, 0.86 * slot
            box, stroke = (x - side / 2, y - side / 2, side, side), 0 if action else 0.015
            label = names[player][action]
            shapes.append(Rect(*box, corner=0.05, color=color, stroke=stroke, label=label))
            ink = "paper" if action else color
            shapes.append(Text(x, y, initials[action], size=0.6 * side, color=ink, bold=True))
    return shapes


def _fitted(x: float, y: float, text: str, seat: int, room: float, size: float = 0.23) -> Text:
    """Text in a player's colour, made smaller if it would not fit in `room`."""
    text = text if len(text) <= 24 else text[:23] + "…"
    size = min(size, 0.92 * room / (0.62 * max(len(text), 1)))
    return Text(x, y, text, size=size, color=AGENT_COLORS[seat], bold=True)
