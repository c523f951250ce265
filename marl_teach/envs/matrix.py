"""Matrix games: two players choose at the same moment, and a table gives their rewards."""

import re
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from marl_teach.drawing import AGENT_COLORS, Rect, Scene, Shape, Text
from marl_teach.envs.base.game import illegal_action, metadata_for, whole_number
from marl_teach.envs.base.parallel import Simultaneous
from marl_teach.runtime.arguments import require_between, require_count

Strategy = int | str | ArrayLike  # an action, an action's name, or a probability for each action

MAX_MEMORY = 1_000


class MatrixGame(Simultaneous):
    """A two-player game given by its payoff table, played once or for several `rounds`.

    `payoffs` is any of these, where a pair is (the row player's payoff, the column player's):

    - a name: "prisoners_dilemma", "stag_hunt", "chicken", "matching_pennies",
      "rock_paper_scissors" or "climbing"
    - rows of pairs, as textbooks print them: `[[(3, 3), (0, 5)], [(5, 0), (1, 1)]]`
    - a matrix for each player, both indexed [row, column]: `(A, B)` or
      `{"player_0": A, "player_1": B}`
    - a dict of pairs, by action: `{("stag", "hare"): (0, 3), ...}` or `{"stag": {"hare": (0, 3)}}`
    - the row player's matrix alone, with `layout="zero_sum"`, `"shared"` or `"symmetric"`

    An array of shape (2, n, 2) could be rows of pairs or two matrices, so say which, with
    `layout="cells"` or `layout="players"`. `action_names` is one list for both, or a list each.

    Agents: "player_0" chooses the row, and "player_1" the column.
    Actions: `Discrete`. With probability `noise`, one slips into another action, picked at random.
    Observation: the latest `memory` rounds (by default all, up to 1,000), oldest first, each as
        [my action, theirs]. Rounds from before the game began are [-1, -1].
    Rewards: the payoffs, every round.
    Ending: both agents terminate after the last round. Nothing truncates.

    >>> game = MatrixGame("prisoners_dilemma", rounds=3)
    >>> observations, infos = game.reset(seed=0)
    >>> observations, rewards, *_ = game.step({"player_0": 0, "player_1": 1})
    >>> rewards
    {'player_0': 0.0, 'player_1': 5.0}
    >>> observations["player_1"].tolist()
    [[-1, -1], [-1, -1], [1, 0]]
    """

    metadata = metadata_for("matrix_game_v0", fps=2)

    def __init__(
        self,
        payoffs: Any = "prisoners_dilemma",
        rounds: int = 1,
        *,
        layout: str | None = None,
        action_names: Any = None,
        memory: int | None = None,
        noise: float = 0.0,
        render_mode: str | None = None,
    ) -> None:
        if isinstance(rounds, list | tuple | np.ndarray):
            raise ValueError("Put two matrices in one pair, as in MatrixGame((A, B), rounds=1).")
        self.rounds = require_count("rounds", rounds)
        memory = min(self.rounds, MAX_MEMORY) if memory is None else memory
        self.memory = require_count("memory", memory, most=MAX_MEMORY)
        self.noise = require_between("noise", noise)

        table, labels = read_table(payoffs, layout)
        table.flags.writeable = False
        self.payoffs = (table[0], table[1])  # by player, each [row, column]
        self.metadata = self.metadata | _declarations(*self.payoffs)
        labels = labels if action_names is None else action_names
        self.labels = read_action_names(labels, self.payoffs[0].shape)  # by player, then action
        by_agent = dict(zip(PLAYERS, self.labels, strict=True))
        self.action_names = self.labels[0] if self.labels[0] == self.labels[1] else by_agent

        highest = np.tile(self.payoffs[0].shape, (self.memory, 1)) - 1
        seen = {
            "player_0": spaces.Box(-1, highest, dtype=np.int64),
            "player_1": spaces.Box(-1, highest[:, ::-1], dtype=np.int64),
        }
        chosen = {agent: spaces.Discrete(len(by_agent[agent])) for agent in PLAYERS}
        super().__init__(PLAYERS, seen, chosen, render_mode)
        self._no_rounds = np.full((self.memory, 2), -1, np.int64)
        self._start({})

    def _start(self, options: Mapping[str, Any]) -> None:
        self.history: list[tuple[int, int]] = []  # each round's (row, column), after any slips
        self._recent = self._no_rounds.copy()
        self.totals = [0.0, 0.0]  # each player's return so far

    def _play(self, actions: list[int]) -> tuple[list[float], bool]:
        row, column = actions
        if self.noise:
            row, column = self._slip(0, row), self._slip(1, column)
        cell = (row, column)
        self.history.append(cell)
        self._recent[:-1] = self._recent[1:]
        self._recent[-1, 0], self._recent[-1, 1] = cell
        rewards = [self.payoffs[0].item(cell), self.payoffs[1].item(cell)]
        self.totals = [self.totals[0] + rewards[0], self.totals[1] + rewards[1]]
        return rewards, len(self.history) == self.rounds

    def _observe(self, seat: int) -> np.ndarray:
        return self._recent[:, ::-1].copy() if seat else self._recent.copy()

    def read_action(self, agent: str, action: Any) -> int:
        move, names = whole_number(action), self.labels[PLAYERS.index(agent)]
        if not 0 <= move < len(names):
            wanted = f"one of these whole numbers, {dict(enumerate(names))!s:.200}"
            raise illegal_action(agent, action, f"an action is {wanted}")
        return move

    def _slip(self, seat: int, action: int) -> int:
        count = len(self.labels[seat])
        if count > 1 and self.np_random.random() < self.noise:
            return (action + int(self.np_random.integers(1, count))) % count
        return action

    def action_values(self, agent: str, against: Strategy) -> np.ndarray:
        """What each of an agent's actions earns on average, in one round, `against` a strategy.

        A strategy is an action, the name of one, or a probability for each. This method and the
        three below it analyse the table, so they take no account of `rounds` or `noise`.

        >>> MatrixGame("stag_hunt").action_values("player_0", against=[0.5, 0.5]).tolist()
        [2.0, 3.0]
        """
        seat = self._seat(agent)
        own = self.payoffs[1].T if seat else self.payoffs[0]
        return own @ as_probabilities(against, self.labels[1 - seat])

    def best_responses(self, agent: str, against: Strategy) -> list[int]:
        """Every action that earns an agent the most `against` the other player's strategy.

        >>> MatrixGame("rock_paper_scissors").best_responses("player_1", against="rock")
        [1]
        """
        values = self.action_values(agent, against)
        tie = TIE * np.ptp(self.payoffs[self._seat(agent)])
        return np.flatnonzero(values >= values.max() - tie).tolist()

    def nash_equilibria(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Every Nash equilibrium, pure ones first, as a pair of arrays of probabilities.

        Tied payoffs can make a whole range of equilibria; then its corners are listed. The two
        players may have 16 actions between them.

        >>> [row.tolist() for row, column in MatrixGame("stag_hunt").nash_equilibria()]
        [[1.0, 0.0], [0.0, 1.0], [0.75, 0.25]]
        """
        return nash_equilibria(*self.payoffs)

    def pareto_outcomes(self) -> list[tuple[int, int]]:
        """Each (row, column) that no other cell improves for one player without harming the other.

        >>> MatrixGame("prisoners_dilemma").pareto_outcomes()
        [(0, 0), (0, 1), (1, 0)]
        """
        return pareto_outcomes(*self.payoffs)

    def scene(self, agent: str | None = None) -> Scene:
        """The table and the latest rounds. An `agent` can click its own row or column."""
        return draw_table(self, None if agent is None else self._seat(agent))

    def text(self) -> str:
        """The table, and the latest round."""
        lines = [["", *self.labels[1]]]
        for name, *both in zip(self.labels[0], *self.payoffs, strict=True):
            lines.append([name, *(f"{a:g}, {b:g}" for a, b in zip(*both, strict=True))])
        width = max(len(entry) for line in lines for entry in line)
        table = "\n".join("  ".join(entry.rjust(width) for entry in line) for line in lines)
        if not self.history:
            return table
        row, column = self.history[-1]
        latest = f"{self.labels[0][row]}, {self.labels[1][column]}"
        totals = "totals {:g}, {:g}".format(*self.totals)
        return f"{table}\nround {len(self.history)} of {self.rounds}: {latest}; {totals}"

    def __repr__(self) -> str:
        return "<MatrixGame of {} by {}>".format(*self.payoffs[0].shape)

    def __str__(self) -> str:
        return self.text()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """A notebook shows the table."""
        printer.text(self.text())


def as_probabilities(strategy: Strategy, names: list[str]) -> np.ndarray:
    """A strategy as a probability for each of these actions."""
    if isinstance(strategy, str) and strategy in names:
        strategy = names.index(strategy)
    if isinstance(strategy, int | np.integer) and 0 <= strategy < len(names):
        return np.eye(len(names))[int(strategy)]
    try:
        mix = np.array(strategy, float)
        if mix.shape == (len(names),) and mix.min() >= -1e-9 and abs(mix.sum() - 1) < 1e-6:
            return mix.clip(0)
    except (TypeError, ValueError):
        pass
    raise ValueError(
        f"A strategy is one of the actions {names!s:.200}, by name or by number, or "
        f"{len(names)} probabilities that add up to 1; not {strategy!r:.80}."
    )


def _declarations(first: np.ndarray, second: np.ndarray) -> dict[str, bool]:
    """What kind of game two payoff tables make, by how the players rank each pair of outcomes."""
    order = np.lexsort([second.ravel(), first.ravel()])  # from the first player's worst outcome up
    mine, theirs = (np.sign(np.diff(each.ravel()[order])) for each in (first, second))
    agree = np.array_equal(mine, theirs) and (mine.any() or np.array_equal(first, second))
    competitive = not agree and np.array_equal(mine, -theirs)
    return {"cooperative": bool(agree), "competitive": competitive, "hidden_information": False}


# The classic matrix games, and reading a payoff table in whichever way it was written.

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

# The numbers as [player, row, column], and the names of the actions if the table came with any.
Table = tuple[np.ndarray, Any]


def read_table(payoffs: Any, layout: str | None) -> Table:
    """Read any of the forms that `MatrixGame` lists."""
    if layout is not None and layout not in LAYOUTS:
        raise ValueError(f"layout is one of {LAYOUTS} or None, not {layout!r}.")
    if isinstance(payoffs, str):
        if layout is not None:
            raise ValueError(f"{payoffs!r} names a whole game, so leave out layout={layout!r}.")
        actions, layout, payoffs = CLASSICS[_classic_name(payoffs)]
        return _by_player(payoffs, layout), actions
    if isinstance(payoffs, Mapping):
        return _read_dict(payoffs, layout)
    return _by_player(payoffs, layout), None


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
            return _by_player([payoffs[row], payoffs[column]], layout or "players"), None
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
    missing = [(r, c) for r in rows for c in columns if (r, c) not in payoffs]
    if missing:
        raise ValueError(f"Every pair of actions needs payoffs, and {missing[0]} has none.")
    cells = [[payoffs[r, c] for c in columns] for r in rows]
    if layout is None and _numbers(cells).ndim == 3:
        layout = "cells"
    return _by_player(cells, layout), [rows, columns]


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


# Nash equilibria and Pareto outcomes of a two-player game, given as [row, column] matrices.
#
# Equilibria are found by vertex enumeration (von Stengel, chapter 3 of Algorithmic Game Theory,
# 2007). Unlike trying supports of equal size, it stays right when payoffs are tied.

MAX_ACTIONS_TO_SOLVE = 16  # for the two players together
TIE = 1e-9  # payoffs this close, as a share of their range, count as equal


def nash_equilibria(first: np.ndarray, second: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each isolated equilibrium, and the corners of any continuum of them; pure ones first."""
    if sum(first.shape) > MAX_ACTIONS_TO_SOLVE:
        raise ValueError(
            f"Finding every equilibrium takes exponential time, so the limit is "
            f"{MAX_ACTIONS_TO_SOLVE} actions for both players together, and this game has "
            f"{sum(first.shape)}. For a big zero-sum game, learn.regret_matching gets close to one."
        )
    row_mixes, unused_rows, best_columns = _corners(second.T)
    column_mixes, unused_columns, best_rows = _corners(first)
    # An equilibrium is a pair of mixes in which each action is either unused or a best response.
    found = [
        (x, y)
        for x, unused, best in zip(row_mixes, unused_rows, best_columns, strict=True)
        for y in column_mixes[(unused | best_rows).all(1) & (unused_columns | best).all(1)]
    ]
    return sorted(found, key=_simplest_first)


def _simplest_first(equilibrium: tuple[np.ndarray, np.ndarray]) -> tuple[float, ...]:
    """Sort by how many actions are in use, and then by the weight on the earliest of them."""
    both = np.hstack(equilibrium)
    return int(np.count_nonzero(both)), *-both


def _corners(replies: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mixes worth trying, the actions that each leaves unused, and the best replies to each.

    `replies[reply, action]` is what the other player gets. Once that is made positive, the mixes
    are the corners of the shape {z >= 0, replies @ z <= 1}, scaled to add up to 1.
    """
    n = replies.shape[1]
    replies = replies - replies.min(axis=0)  # neither line changes which replies are best
    replies = 1 + replies / (replies.max() or 1)
    walls = np.vstack([-np.eye(n), replies])  # the shape is walls @ z <= limits
    limits = np.hstack([np.zeros(n), np.ones(len(replies))])

    meeting = np.array(list(combinations(range(len(walls)), n))[1:])  # [0] is only z = 0
    meeting = meeting[np.linalg.matrix_rank(walls[meeting]) == n]
    points = np.linalg.solve(walls[meeting], limits[meeting, None])[..., 0]  # [point, action]
    room = limits - points @ walls.T  # [point, wall]
    inside = (room > -TIE).all(axis=1)
    touching, once = np.unique(room[inside] < TIE, axis=0, return_index=True)
    points = np.where(touching[:, :n], 0, points[inside][once])
    mixes = np.round(points / points.sum(axis=1, keepdims=True), 14)
    return mixes, touching[:, :n], touching[:, n:]


def pareto_outcomes(first: np.ndarray, second: np.ndarray) -> list[tuple[int, int]]:
    """The cells that no other cell improves for one player without harming the other."""
    outcomes = []
    for row, column in np.ndindex(first.shape):
        a, b = first[row, column], second[row, column]
        improvements = ((first >= a) & (second > b)) | ((first > a) & (second >= b))
        if not improvements.any():
            outcomes.append((row, column))
    return outcomes


# How a matrix game looks: its payoff table, and under it the rounds played so far.

WIDE, HIGH = 1.6, 0.8  # one cell of the table
LARGEST_DRAWN = 10  # actions a player; a bigger table would be too small to read
RECENT = 12  # rounds in the strip under the table


def draw_table(game: MatrixGame, seat: int | None) -> Scene:
    """The game. The player in `seat` can click a row, or a column, while there are rounds left."""
    history = game.history
    rows, columns = game.payoffs[0].shape
    fits = max(rows, columns) <= LARGEST_DRAWN
    width, height = (columns * WIDE, rows * HIGH) if fits else (2 * WIDE, 0.0)
    shapes: list[Shape] = []
    if fits:
        shapes += _cells(game.payoffs, game.labels)
        if history:
            box = (history[-1][1] * WIDE + 0.03, history[-1][0] * HIGH + 0.03)
            shapes.append(Rect(*box, WIDE - 0.06, HIGH - 0.06, corner=0.1, stroke=0.03, key="last"))
        if seat is not None and len(history) < game.rounds:
            for action, name in enumerate(game.labels[seat]):
                row = (-WIDE, action * HIGH, width + WIDE, HIGH)
                column = (action * WIDE, -0.5, WIDE, height + 0.5)
                area = column if seat else row
                shapes.append(Rect(*area, corner=0.1, color="none", action=action, label=name))
    else:
        shapes.append(Text(WIDE / 2, -0.25, f"a table of {rows} by {columns}", color="muted"))
    shapes += _strip(game, seat, width, height + 0.35)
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


def _strip(game: MatrixGame, seat: int | None, width: float, top: float) -> list[Shape]:
    """The latest rounds, a line for each player. Action 0 is a ring, and the others are filled."""
    names, history, totals = game.labels, game.history, game.totals
    played = f"{len(history)} of {game.rounds} round{'s' * (game.rounds > 1)} played"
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
