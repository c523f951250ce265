"""What tic-tac-toe and Connect Four share: two players, one board, and a line to make."""

import operator
import random
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from gymnasium import spaces

from marl_teach.drawing import Scene
from marl_teach.envs.base.aec import AECGame
from marl_teach.envs.base.game_state import GameState
from marl_teach.envs.base.mistakes import illegal_action, whole_number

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
        """What the last move paid to the player who began, and to the other."""
        if not self.outcome():
            return 0, 0
        return (1, -1) if self.player() else (-1, 1)

    def key(self) -> tuple[int, int]:
        """The two bitboards, which hash more quickly than the position does."""
        return self.mine, self.theirs

    def rollout(self, rng: random.Random) -> tuple[int, int]:
        """What each player is paid from here on, in one game of random moves."""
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

    def _repr_png_(self) -> bytes:
        return self.scene()._repr_png_()


class BoardGame(AECGame):
    """The AEC environment around a kind of `Position`."""

    _position_type: ClassVar[type[Position]]
    _names: ClassVar[tuple[str, str]]
    _taken: ClassVar[str]  # why an action that is in the space can be illegal
    _last_rows: ClassVar[frozenset[int]]  # an action that lands in one can never be played again

    def __init__(self, render_mode: str | None = None) -> None:
        self._choose_render_mode(render_mode)
        rules = self._position_type
        self._shape = (*np.shape(rules.BITS), 2)
        self.possible_agents = list(self._names)
        self.action_spaces = {agent: spaces.Discrete(rules.ACTIONS) for agent in self._names}
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=spaces.Box(0, 1, self._shape, np.int8),
                action_mask=spaces.Box(0, 1, (rules.ACTIONS,), np.int8),
            )
            for agent in self._names
        }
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
        self.position = position = position.play(move)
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
