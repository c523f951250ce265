"""The classic matrix games, and reading a payoff table in whichever way it was written."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

PLAYERS = ("player_0", "player_1")  # the first chooses the row, and the second the column
MAX_ACTIONS = 100
MAX_PAYOFF = 1e100

# name: the actions, the layout, and the row player's payoffs
CLASSICS: dict[str, tuple[list[str], str, list[list[int]]]] = {
    "prisoners_dilemma": (["cooperate", "defect"], "symmetric", [[3, 0], [5, 1]]),
    "stag_hunt": (["stag", "hare"], "symmetric", [[4, 0], [3, 3]]),
    "chicken": (["swerve", "straight"], "symmetric", [[0, -1], [1, -10]]),
    "matching_pennies": (["heads", "tails"], "zero_sum", [[1, -1], [-1, 1]]),
    "rock_paper_scissors": (
        ["rock", "paper", "scissors"],
        "zero_sum",
        [[0, -1, 1], [1, 0, -1], [-1, 1, 0]],
    ),
    "climbing": (["a", "b", "c"], "shared", [[11, -30, 0], [-30, 7, 6], [0, 0, 5]]),
}
LAYOUTS = ("cells", "players", "zero_sum", "shared", "symmetric")
EXAMPLE = "[[(3, 3), (0, 5)], [(5, 0), (1, 1)]]"


@dataclass
class Table:
    """A payoff table in one standard form."""

    numbers: np.ndarray  # [player, row, column]
    labels: Any = None  # the names of the actions, if the table came with any


def read_table(payoffs: Any, layout: str | None) -> Table:
    """Read any of the forms that `MatrixGame` lists."""
    if layout is not None and layout not in LAYOUTS:
        raise ValueError(f"layout is one of {LAYOUTS} or None, not {layout!r}.")
    if isinstance(payoffs, str):
        if layout is not None:
            raise ValueError(f"{payoffs!r} names a whole game, so leave out layout={layout!r}.")
        actions, layout, payoffs = CLASSICS[_classic_name(payoffs)]
        return Table(_by_player(payoffs, layout), actions)
    if isinstance(payoffs, Mapping):
        return _read_dict(payoffs, layout)
    return Table(_by_player(payoffs, layout))


def _classic_name(name: str) -> str:
    """The key in `CLASSICS`, however the name was punctuated."""

    def letters(text: str) -> str:
        return re.sub("[^a-z]", "", text.lower()).removeprefix("the").removesuffix("game")

    for known in CLASSICS:
        if letters(known) == letters(name):
            return known
    raise ValueError(f"There is no game called {name!r:.60}. Choose from {list(CLASSICS)}.")


def read_action_names(names: Any, shape: tuple[int, ...]) -> list[list[str]]:
    """A list of names for each player, from one list for both, or from one each."""
    if names is None:
        return [[str(action) for action in range(count)] for count in shape]
    if isinstance(names, np.ndarray):
        names = names.tolist()
    if isinstance(names, Mapping) and set(names) == set(PLAYERS):
        names = [names[agent] for agent in PLAYERS]
    if isinstance(names, Sequence) and not isinstance(names, str):
        one_each = all(isinstance(each, list | tuple) for each in names)
        both = [[str(name) for name in each] for each in (names if one_each else [names, names])]
        if [len(each) for each in both] == [len(set(each)) for each in both] == list(shape):
            return both
    raise ValueError(
        f"The table has {shape[0]} rows and {shape[1]} columns, and each needs a name of its own, "
        f"but action_names is {names!r:.80}. Give one list for both players, or a list for each."
    )


def _read_dict(payoffs: Mapping[Any, Any], layout: str | None) -> Table:
    if payoffs and all(isinstance(row, Mapping) for row in payoffs.values()):
        payoffs = {(r, c): cell for r, row in payoffs.items() for c, cell in row.items()}
    for row, column in [PLAYERS, ("row", "column"), ("row", "col")]:
        if set(payoffs) == {row, column}:
            return Table(_by_player([payoffs[row], payoffs[column]], layout or "players"))
    if not payoffs or not all(isinstance(key, tuple) and len(key) == 2 for key in payoffs):
        raise ValueError(
            "The keys of a dict of payoffs are pairs of actions, as in {('stag', 'hare'): (0, 3), "
            f"...}}, or the two players {PLAYERS}; not {list(payoffs)!r:.80}."
        )
    rows, columns = (list(dict.fromkeys(side)) for side in zip(*payoffs, strict=True))
    if set(rows) == set(columns):
        columns = rows  # so that an action has one number, whoever plays it
    rows, columns = _in_order(rows), _in_order(columns)
    _limit_size(len(rows), len(columns))
    if missing := [(r, c) for r in rows for c in columns if (r, c) not in payoffs]:
        raise ValueError(f"Every pair of actions needs payoffs, and {missing[0]} has none.")
    cells = [[payoffs[r, c] for c in columns] for r in rows]
    if layout is None and _numbers(cells).ndim == 3:
        layout = "cells"
    return Table(_by_player(cells, layout), [rows, columns])


def _in_order(actions: list[Any]) -> list[Any]:
    """Numbered actions go by their numbers, and named ones in the order they were written."""
    return sorted(actions) if all(isinstance(a, int | np.integer) for a in actions) else actions


def _by_player(payoffs: Any, layout: str | None) -> np.ndarray:
    table = _numbers(payoffs)
    layout = layout or _evident_layout(payoffs, table)
    if layout == "cells" and table.ndim == 3 and table.shape[2] == 2:
        both = np.moveaxis(table, 2, 0)
    elif layout == "players" and table.ndim == 3 and len(table) == 2:
        both = table
    elif layout == "zero_sum" and table.ndim == 2:
        both = np.stack([table, -table])
    elif layout == "shared" and table.ndim == 2:
        both = np.stack([table, table])
    elif layout == "symmetric" and table.ndim == 2 and table.shape == table.T.shape:
        both = np.stack([table, table.T])
    else:
        shapes = {"cells": "rows, columns, 2", "players": "2, rows, columns", "symmetric": "n, n"}
        wanted = shapes.get(layout, "rows, columns")
        raise ValueError(f"With layout={layout!r} a table has shape ({wanted}), not {table.shape}.")
    _limit_size(*both.shape[1:])
    return both + 0.0  # a copy, with -0.0 turned into 0.0


def _evident_layout(payoffs: Any, table: np.ndarray) -> str:
    """The layout, if the shape or the brackets leave no doubt. We never guess."""
    if table.ndim == 2:
        raise ValueError(
            "With one number in each cell, the column player's payoffs are ambiguous. Add "
            "layout='zero_sum' (they get minus that number), layout='shared' (they get the same) "
            "or layout='symmetric' (they get what you would in their place). "
            f"Or write a pair in each cell: {EXAMPLE}."
        )
    as_cells, as_players = table.shape[2] == 2, table.shape[0] == 2
    if as_cells and as_players:
        tuples = [isinstance(part, tuple) for part in (payoffs, payoffs[0], payoffs[0][0])]
        arrays = not isinstance(payoffs, np.ndarray) and isinstance(payoffs[0], np.ndarray)
        if arrays or tuples == [True, False, False]:
            return "players"
        if (tuples[2] and not tuples[1]) or np.array_equal(table, np.moveaxis(table, 2, 0)):
            return "cells"
        raise ValueError(
            f"A table of shape {table.shape} is ambiguous. Add layout='cells' if "
            "payoffs[row][column] is the pair that the two players get, or layout='players' if "
            "payoffs[0] and payoffs[1] are a matrix for each. "
            f"Or write the pairs as tuples in lists: {EXAMPLE}."
        )
    if not (as_cells or as_players):
        raise ValueError(
            "A MatrixGame has two players, so a table has shape (rows, columns, 2) or "
            f"(2, rows, columns), not {table.shape}."
        )
    return "cells" if as_cells else "players"


def _numbers(payoffs: Any) -> np.ndarray:
    try:
        table = np.asarray(payoffs)
        if table.dtype.kind not in "biufO":
            raise TypeError("text and complex numbers are not payoffs")
        table = table.astype(float)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(
            "A payoff table holds only numbers, with every row as long as the others and every "
            f"cell written alike, as in {EXAMPLE}. This is {payoffs!r:.80}."
        ) from None
    if table.ndim not in (2, 3) or table.size == 0:
        raise ValueError(
            f"A MatrixGame has two players, and a table of rows and columns such as {EXAMPLE}, "
            f"but {payoffs!r:.80} has shape {table.shape}."
        )
    if not (np.abs(table) <= MAX_PAYOFF).all():
        raise ValueError(f"Each payoff is a finite number within ±{MAX_PAYOFF:g}: no NaN or None.")
    return table


def _limit_size(rows: int, columns: int) -> None:
    if max(rows, columns) > MAX_ACTIONS:
        raise ValueError(
            f"A player can have up to {MAX_ACTIONS} actions, and this table is {rows} by {columns}."
        )
