"""Tic-tac-toe and Connect Four: two players, one board, and a line to make.

A game's rules are a `Position`, which a search can use alone. `BoardGame` is the environment
around one.
"""

import operator
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from gymnasium import spaces

from marl_teach.drawing import AGENT_COLORS, Circle, Line, Rect, Scene, Shape, Text
from marl_teach.envs.base.aec import AECGame, aec_metadata, with_mask
from marl_teach.envs.base.game import illegal_action, whole_number
from marl_teach.envs.base.game_state import GameState

Cell = tuple[int, int]  # row, column; row 0 is at the top


@dataclass(slots=True, unsafe_hash=True, repr=False)
class Position(GameState):
    """A board as the player about to move sees it. No method changes it: `play` makes a new one.

    Each player's pieces are the bits of one integer, a "bitboard", so that a whole line can be
    tested in one operation and a position can be a dictionary key.
    """

    mine: int = 0
    theirs: int = 0

    BITS: ClassVar[list[list[int]]]  # BITS[row][column] is the bit that stands for that cell
    ACTIONS: ClassVar[int]
    LINE: ClassVar[int]  # how many in a row win
    PIECES: ClassVar[Sequence[str]]  # what each seat plays with

    def moves(self) -> list[int]:
        """The actions for which there is room on the board."""
        raise NotImplementedError

    def play(self, action: int) -> Self:
        """The position after one of `moves()`. It is the opponent's turn, so the sides swap.

        A search calls this millions of times, so it takes on trust that the move is legal.
        """
        raise NotImplementedError

    def outcome(self) -> int | None:
        """-1 if the player to move has lost, 0 for a draw, None while the game goes on."""
        raise NotImplementedError

    def player(self) -> int:
        """0 if the player who began is to move, and 1 if the other is."""
        return (self.mine | self.theirs).bit_count() & 1

    def is_over(self) -> bool:
        """Whether there is a line, or the board is full."""
        return self.outcome() is not None

    def rewards(self) -> tuple[int, int]:
        """The last move's reward for the player who began, and for the other."""
        if not self.outcome():
            return 0, 0
        return (1, -1) if self.player() else (-1, 1)

    def states_left(self) -> int:
        """Each empty cell may stay empty, or become either player's."""
        return 3 ** (len(self.BITS) * len(self.BITS[0]) - (self.mine | self.theirs).bit_count())

    def key(self) -> tuple[int, int]:
        """The two bitboards, which hash more quickly than the position does."""
        return self.mine, self.theirs

    def rollout(self, rng: random.Random) -> tuple[int, int]:
        """Each player's return from here on, in one game of random moves."""
        position = self
        while position.outcome() is None:
            position = position.play(rng.choice(position.moves()))
        return (0, 0) if position is self else position.rewards()

    def cell(self, action: int) -> Cell:
        """Where the piece would land."""
        raise NotImplementedError

    def scene(self, last: Cell | None = None) -> Scene:
        """The board as shapes, with the `last` move marked."""
        raise NotImplementedError

    @classmethod
    def from_observation(cls, observation: Any) -> Self:
        """The position that an observation shows: plane 0 is mine, and plane 1 theirs."""
        planes = observation["observation"] if isinstance(observation, dict) else observation
        mine, theirs = np.tensordot(np.array(cls.BITS, np.int64), np.int64(planes)).tolist()
        return cls(mine, theirs)

    def grid(self) -> np.ndarray:
        """The board as an array: 1 for my pieces, -1 for theirs, 0 for empty cells."""
        bits = np.array(self.BITS, np.int64)
        return np.sign(bits & self.mine) - np.sign(bits & self.theirs)

    def observation(self) -> dict[str, np.ndarray]:
        """What the environment would show the player to move."""
        grid, mask = self.grid(), np.zeros(self.ACTIONS, np.int8)
        mask[self.moves()] = 1
        planes = np.stack([grid == 1, grid == -1], axis=2).astype(np.int8)
        return {"observation": planes, "action_mask": mask}

    @classmethod
    def observations(cls, states: Sequence[Any]) -> Any:
        """Many positions' `observation()`, made all at once, which is many times quicker."""
        if cls not in _BY_SHAPE.values():  # a subclass may show or allow something else
            return super(Position, cls).observations(states)  # slots=True breaks a bare super()
        sides = np.array([(each.mine, each.theirs) for each in states], np.int64)
        bits = np.array(cls.BITS, np.int64)
        planes = sides[:, None, None, :] & bits[:, :, None] != 0  # [position, row, column, side]
        # In both games, action n is legal while the nth cell from the top left is empty.
        is_empty = ~planes.any(axis=3).reshape(len(states), -1)
        return {"observation": planes, "action_mask": is_empty[:, : cls.ACTIONS]}

    def seats(self) -> np.ndarray:
        """The board as a spectator sees it: 1 for the first player's pieces, -1 for the other's."""
        first_to_move = self.mine.bit_count() == self.theirs.bit_count()
        return self.grid() if first_to_move else -self.grid()

    def winning_line(self) -> tuple[Cell, Cell] | None:
        """The two ends of a completed line, if there is one."""
        if self.outcome() != -1:
            return None
        taken = {(int(row), int(column)) for row, column in np.argwhere(self.grid() == -1)}
        lines = (
            [(row + n * down, column + n * right) for n in range(self.LINE)]
            for row, column in sorted(taken)
            for down, right in [(0, 1), (1, 0), (1, 1), (1, -1)]
        )
        return next((line[0], line[-1]) for line in lines if taken.issuperset(line))

    def __str__(self) -> str:
        return "\n".join(" ".join(".XO"[piece] for piece in row) for row in self.seats())

    def __repr__(self) -> str:
        rows = str(self).replace(" ", "").splitlines()
        return f"<{type(self).__name__} {'/'.join(rows)}>"

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        return self.scene()._repr_mimebundle_()


class BoardGame(AECGame):
    """The AEC environment around a kind of `Position`."""

    metadata: dict[str, Any] = {"hidden_information": False}  # so `scene` hides nothing
    _position_type: ClassVar[type[Position]]
    _names: ClassVar[tuple[str, str]]
    _taken: ClassVar[str]  # why an action that is in the space can be illegal
    _last_rows: ClassVar[frozenset[int]]  # an action that lands in one can never be played again

    def __init__(self, render_mode: str | None = None) -> None:
        self._choose_render_mode(render_mode)
        rules = self._position_type
        self._shape = (*np.shape(rules.BITS), 2)
        self.piece_names = rules.PIECES
        seen = with_mask(spaces.Box(0, 1, self._shape, np.int8), rules.ACTIONS)
        self._set_spaces(self._names, seen, spaces.Discrete(rules.ACTIONS))
        self._opponent = dict(zip(self._names, reversed(self._names), strict=True))
        self._start(None)

    def _start(self, seed: int | None) -> None:
        self.position = self._position_type()
        self._last: Cell | None = None
        # Changing one entry a move is far quicker than building the arrays for every observation.
        self._planes = {agent: np.zeros(self._shape, np.int8) for agent in self._names}
        self._mask = np.ones(self.position.ACTIONS, np.int8)

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        """The board, with this agent's pieces in plane 0, and its action mask."""
        if agent == self.agent_selection:
            return {"observation": self._planes[agent].copy(), "action_mask": self._mask.copy()}
        planes = self._planes[self._known(agent)]
        return {"observation": planes.copy(), "action_mask": np.zeros(len(self._mask), np.int8)}

    def _play(self, agent: str, action: Any) -> dict[str, float] | None:
        position, opponent = self.position, self._opponent[agent]
        try:  # whole_number(action), written out to save a call on every move
            move = operator.index(action)
        except TypeError:
            move = -1
        if not (0 <= move < position.ACTIONS and self._mask[move]):
            raise self._illegal(agent, action)

        row, column = self._last = position.cell(move)
        self._planes[agent][row, column, 0] = self._planes[opponent][row, column, 1] = 1
        if row in self._last_rows:
            self._mask[move] = 0
        position = position.play(move)
        self.position = position
        self.agent_selection = opponent

        outcome = position.outcome()
        if outcome is None:
            return None
        self.terminations = dict.fromkeys(self.agents, True)
        return {opponent: outcome, agent: -outcome}

    def _illegal(self, agent: str, action: Any) -> ValueError:
        last = self.position.ACTIONS - 1
        in_space = 0 <= whole_number(action) <= last
        reason = self._taken if in_space else f"an action is one whole number from 0 to {last}"
        return illegal_action(agent, action, reason, self.position.moves())

    def scene(self, agent: str | None = None) -> Scene:
        return self.position.scene(self._last)

    def text(self) -> str:
        return str(self.position)


# Tic-tac-toe, with the rules of PettingZoo's `classic/tictactoe-v3`.

LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]
ALL_SQUARES = 0b111_111_111

# One player's marks can lie in only 512 ways, so work out once which of those hold a line.
_LINE_BITS = [1 << a | 1 << b | 1 << c for a, b, c in LINES]
_HAS_LINE = [any(marks & line == line for line in _LINE_BITS) for marks in range(ALL_SQUARES + 1)]


class TicTacToePosition(Position):
    """The rules alone, for search. Square `n` is bit `n`.

    >>> position = TicTacToePosition().play(4).play(0)
    >>> position.moves(), position.outcome()
    ([1, 2, 3, 5, 6, 7, 8], None)
    """

    __slots__ = ()
    BITS = [[1 << (3 * row + column) for column in range(3)] for row in range(3)]
    ACTIONS = 9
    LINE = 3
    PIECES = ("X", "O")
    suggested_players = ("RuleBased", "Minimax")

    def moves(self) -> list[int]:
        taken = self.mine | self.theirs
        return [square for square in range(9) if not taken >> square & 1]

    def play(self, action: int) -> Self:
        return type(self)(self.theirs, self.mine | 1 << int(action))

    def outcome(self) -> int | None:
        if _HAS_LINE[self.theirs]:
            return -1
        return 0 if self.mine | self.theirs == ALL_SQUARES else None

    def cell(self, action: int) -> Cell:
        return divmod(action, 3)

    def scene(self, last: Cell | None = None) -> Scene:
        return draw_tictactoe(self, last)


class TicTacToe(BoardGame):
    """Three in a row on a 3 x 3 board, as a PettingZoo `AECEnv`.

    Agents: `player_1` (X, who starts) and `player_2` (O).
    Actions: a square from 0 to 8, counted row by row from the top left.
    Observation: a dict. "observation" is int8 (3, 3, 2), my marks then theirs. "action_mask" is
        int8 (9,), with 1 for each free square, and is all 0 for the player who is waiting.
    Rewards: +1 to the winner and -1 to the loser on the last move, otherwise 0.
    Ending: both players terminate on a line or a full board. Nothing truncates.

    >>> env = TicTacToe(render_mode="ansi")
    >>> env.reset()
    >>> env.step(1)
    >>> print(env.render())
    . X .
    . . .
    . . .
    """

    metadata = aec_metadata("marl_teach_tictactoe_v0", fps=3, kind="competitive", hidden=False)
    _position_type = TicTacToePosition
    _names = ("player_1", "player_2")
    _taken = "that square is taken"
    _last_rows = frozenset({0, 1, 2})

    def game_state(self) -> Position:
        """The rules alone, for a search."""
        return self.position


# Connect Four, with the rules of PettingZoo's `classic/connect_four-v3`.
#
# Each column takes seven bits, counted from the bottom. The seventh is always empty, which keeps a
# line from running off the top of one column into the next:
#
#     5 12 19 26 33 40 47
#     4 11 18 25 32 39 46
#     3 10 17 24 31 38 45
#     2  9 16 23 30 37 44
#     1  8 15 22 29 36 43
#     0  7 14 21 28 35 42

BOTTOM = [1 << 7 * column for column in range(7)]
TOP = [(column, bit << 5) for column, bit in enumerate(BOTTOM)]
COLUMN = [0b111111 * bit for bit in BOTTOM]
FULL, FLOOR, MIDDLE = sum(COLUMN), sum(BOTTOM), COLUMN[3]
CENTRE_FIRST = [(column, COLUMN[column]) for column in (3, 2, 4, 1, 5, 0, 6)]
APART = 80  # bits: a board's 49, and room to shift by 24 without reaching the other


class ConnectFourPosition(Position):
    """The rules alone, for search.

    >>> position = ConnectFourPosition().play(3).play(3)
    >>> position.cell(3), position.outcome()
    ((3, 3), None)
    """

    __slots__ = ()
    BITS = [[bit << (5 - row) for bit in BOTTOM] for row in range(6)]
    ACTIONS = 7
    LINE = 4
    PIECES = tuple(AGENT_COLORS[:2])
    suggested_players = ("RuleBased",)

    def moves(self) -> list[int]:
        taken = self.mine | self.theirs
        return [column for column, top in TOP if not taken & top]

    def play(self, action: int) -> Self:
        # Adding 1 at the foot of a column carries up through its discs to the first empty cell.
        landing = ((self.mine | self.theirs) + BOTTOM[action]) & COLUMN[action]
        return type(self)(self.theirs, self.mine | landing)

    def outcome(self) -> int | None:
        discs = self.theirs
        # Neighbours are 1 bit apart upwards, 7 across, and 6 or 8 along a diagonal.
        up, across = discs & discs >> 1, discs & discs >> 7
        fall, rise = discs & discs >> 6, discs & discs >> 8
        if up & up >> 2 or across & across >> 14 or fall & fall >> 12 or rise & rise >> 16:
            return -1  # two pairs, end to end
        return 0 if self.mine | discs == FULL else None

    def cell(self, action: int) -> Cell:
        return 5 - ((self.mine | self.theirs) & COLUMN[action]).bit_count(), action

    def scene(self, last: Cell | None = None) -> Scene:
        return draw_connect_four(self, last)

    def threats(self) -> tuple[int, int]:
        """The empty cells that would complete four of my discs, and four of theirs."""
        discs = self.mine | self.theirs << APART  # side by side, so that one pass does both
        cells = discs << 1 & discs << 2 & discs << 3  # on top of three
        for one, two, three in (7, 14, 21), (6, 12, 18), (8, 16, 24):  # across, and the diagonals
            before, after = discs << one, discs >> one
            cells |= before & discs << two & (discs << three | after)  # xxx_ and xx_x
            cells |= after & discs >> two & (discs >> three | before)  # _xxx and x_xx
        empty = FULL ^ self.mine ^ self.theirs
        return cells & empty, cells >> APART & empty

    def moves_to_search(self) -> list[int]:
        """A win, or else a block, or else what is not right under their win; centre first."""
        playable = ((self.mine | self.theirs) + FLOOR) & FULL
        wins, danger = self.threats()
        cells = wins & playable or danger & playable or playable & ~(danger >> 1) or playable
        return [column for column, bits in CENTRE_FIRST if cells & bits]

    def heuristic(self) -> int:
        """Who has more threats, and more of the middle column."""
        wins, danger = self.threats()
        middle = (self.mine & MIDDLE).bit_count() - (self.theirs & MIDDLE).bit_count()
        return 3 * (wins.bit_count() - danger.bit_count()) + middle


class ConnectFour(BoardGame):
    """Four in a row on an upright board of 6 rows and 7 columns, as a PettingZoo `AECEnv`.

    Agents: `player_0` (blue, who starts) and `player_1` (orange).
    Actions: a column from 0 to 6. The disc falls to the lowest free row; row 5 is the bottom.
    Observation: a dict. "observation" is int8 (6, 7, 2), my discs then theirs. "action_mask" is
        int8 (7,), with 1 for each column that has room, and is all 0 for the player who is waiting.
    Rewards: +1 to the winner and -1 to the loser on the last move, otherwise 0.
    Ending: both players terminate on a line or a full board. Nothing truncates.

    >>> env = ConnectFour()
    >>> env.reset()
    >>> env.step(3)
    >>> int(env.observe("player_0")["observation"][5, 3, 0])
    1
    """

    metadata = aec_metadata("marl_teach_connect_four_v0", fps=4, kind="competitive", hidden=False)
    _position_type = ConnectFourPosition
    _names = ("player_0", "player_1")
    _taken = "that column is full"
    _last_rows = frozenset({0})

    def game_state(self) -> Position:
        """The rules alone, for a search."""
        return self.position


# Reading a board from an observation, whether the game is this kit's or PettingZoo's.

_BY_SHAPE = {(3, 3, 2): TicTacToePosition, (6, 7, 2): ConnectFourPosition}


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


# How the two board games look. One cell is one unit.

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
    return Scene(shapes + _draw_winning_line(position, 0.05), bounds=(0, 0, 3, 3))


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
    return Scene(shapes + _draw_winning_line(position, 0.12), bounds=(-0.05, -0.55, 7.05, 6.55))


def _draw_winning_line(position: Position, stroke: float) -> list[Shape]:
    ends = position.winning_line()
    if ends is None:
        return []
    (y, x), (y2, x2) = ends
    return [Line(x + 0.5, y + 0.5, x2 + 0.5, y2 + 0.5, stroke=stroke, opacity=0.8, key="win")]
