"""Littman's grid soccer (1994): the small game in which the best policy has to be random."""

from collections.abc import Mapping
from functools import cache
from itertools import permutations, product
from typing import Any

import numpy as np
from gymnasium import spaces

from marl_teach.drawing import AGENT_COLORS, Circle, Rect, Scene, Shape, Text
from marl_teach.envs.base.game import metadata_for, whole_number
from marl_teach.envs.base.parallel import Simultaneous
from marl_teach.envs.state_grid import DOWN, LEFT, RIGHT, STAY, UP, Cell, StateGrid, tile
from marl_teach.runtime.arguments import require_count

State = tuple[int, int, int, int, int]  # each player's row and column, then who has the ball
Outcome = tuple[float, State, tuple[float, float], bool]  # probability, state, rewards, terminated

PLAYERS = ("player_0", "player_1")
ROWS, COLUMNS, GOAL_ROWS = 4, 5, (1, 2)
MOVES = (UP, RIGHT, DOWN, LEFT, STAY)
TARGETS = (COLUMNS, -1)  # by seat, the column of the goal that it attacks
KICK_OFFS: list[State] = [(2, 1, 1, 3, 0), (2, 1, 1, 3, 1)]


def play_in_order(state: State, moves: tuple[int, int], first: int) -> tuple[State, int | None]:
    """The state after both have moved, with seat `first` moving first; and who scored."""
    cells, ball, scorer = [state[:2], state[2:4]], state[4], None
    for seat in (first, 1 - first):
        row, column = _beside(cells[seat], moves[seat])
        if seat == ball and column == TARGETS[seat] and row in GOAL_ROWS:
            scorer = seat
            break
        if (row, column) == cells[1 - seat]:
            ball = 1 - seat  # whoever was run into has the ball
        elif 0 <= row < ROWS and 0 <= column < COLUMNS:
            cells[seat] = row, column
    return (*cells[0], *cells[1], ball), scorer


@cache
def outcomes(state: State, moves: tuple[int, int]) -> tuple[Outcome, ...]:
    """What a joint action can lead to. There are two outcomes if it matters who moves first."""
    results = dict.fromkeys(play_in_order(state, moves, first) for first in (0, 1))
    rewards = {None: (0.0, 0.0), 0: (1.0, -1.0), 1: (-1.0, 1.0)}
    return tuple((1 / len(results), after, rewards[by], by is not None) for after, by in results)


class Soccer(Simultaneous):
    """Two players, one ball and a pitch of 4 rows by 5 columns, as a `ParallelEnv`.

    Both choose at once, and the two moves are then made in a random order. A player who runs into
    the other stays put, and the one who was run into has the ball. A coin gives it at kick-off.

    Agents: "player_0" (blue) attacks the goal on the right, and "player_1" (orange) the left.
    Actions: 0 up, 1 right, 2 down, 3 left, 4 stand. Walking into the edge leaves you where you are.
    Observation: the whole state, the same for both: player_0's row and column, player_1's row and
        column, and who has the ball, 0 or 1.
    Rewards: +1 for carrying the ball into the other's goal, and -1 to the other.
    Ending: both terminate at a goal, and are truncated after `max_steps`.

    `P` is its transition model, in the form that `learn.value_iteration` describes.
    `reset(options={"state": (2, 3, 2, 4, 0)})` starts from any state.

    >>> env = Soccer()
    >>> observations, infos = env.reset(options={"state": (2, 4, 0, 0, 0)})
    >>> env.step({"player_0": 1, "player_1": 4})[1]
    {'player_0': 1.0, 'player_1': -1.0}
    >>> len(env.P), env.P[2, 1, 1, 3, 0][1, 4]
    (760, [(1.0, (2, 2, 1, 3, 0), (0.0, 0.0), False)])
    """

    metadata = metadata_for("soccer_v0", fps=3, kind="competitive", hidden=False)
    action_names = ["up", "right", "down", "left", "stand"]
    initial_state_distrib = dict.fromkeys(KICK_OFFS, 0.5)

    def __init__(self, *, max_steps: int = 100, render_mode: str | None = None) -> None:
        max_steps = require_count("max_steps", max_steps)
        self.state_space = seen = spaces.MultiDiscrete([ROWS, COLUMNS, ROWS, COLUMNS, 2])
        super().__init__(PLAYERS, seen, spaces.Discrete(len(MOVES)), render_mode, max_steps)
        self._state, self._scored = KICK_OFFS[0], False

    @property
    def P(self) -> dict[State, dict[Any, list[Outcome]]]:
        """`P[state][joint action]` lists each (probability, next state, rewards, terminated)."""
        return _model()

    def state(self) -> np.ndarray:
        """The five numbers that both players observe."""
        return np.array(self._state, np.int64)

    def _start(self, options: Mapping[str, Any]) -> None:
        if options.get("state") is None:
            self._state = KICK_OFFS[self.np_random.random() < 0.5]
        else:
            self._state = _as_state(options["state"])
        self._scored = False

    def _play(self, actions: list[int]) -> tuple[tuple[float, float], bool]:
        possible = outcomes(self._state, tuple(actions))
        second = len(possible) == 2 and self.np_random.random() < 0.5
        _, self._state, rewards, self._scored = possible[second]
        return rewards, self._scored

    def _observe(self, seat: int) -> np.ndarray:
        return self.state()

    def scene(self, agent: str | None = None) -> Scene:
        """The pitch. An `agent` clicks a cell beside it, or its own to stand, or uses the keys."""
        cells, ball = [self._state[:2], self._state[2:4]], self._state[4]
        if self._scored:
            cells[ball] = cells[ball][0], TARGETS[ball]
        shapes = [tile(cell, color="board") for cell in product(range(ROWS), range(COLUMNS))]
        shapes += [*_goals(), _player(0, cells[0]), _player(1, cells[1])]
        shapes += _ball(ball, cells[ball])
        if agent is not None and self.agents:
            seat = self._seat(agent)
            for move, name in enumerate(self.action_names):
                row, column = cell = _beside(cells[seat], move)
                in_goal = column == TARGETS[seat] and row in GOAL_ROWS
                if in_goal or (0 <= row < ROWS and 0 <= column < COLUMNS):
                    shapes.append(tile(cell, color="none", action=move, label=name))
        keys = ["ArrowUp", "ArrowRight", "ArrowDown", "ArrowLeft", "s"]
        return Scene(shapes, (-1, 0, COLUMNS + 1, ROWS), {key: n for n, key in enumerate(keys)})

    def state_grid(self) -> StateGrid:
        """For `mt.watch_values`: each cell that blue could be in, with all else as it is now."""
        orange, ball = self._state[2:4], self._state[4]
        cells = [cell for cell in product(range(ROWS), range(COLUMNS)) if cell != orange]
        shapes = [
            *_goals(),
            tile(orange, color="board"),
            _player(1, orange),
            *(_ball(1, orange) if ball else []),
        ]
        caption = f"Blue in each cell, {'without' if ball else 'with'} the ball"
        return StateGrid({cell: (*cell, *orange, ball) for cell in cells}, MOVES, shapes, caption)

    def text(self) -> str:
        """The pitch, with b for blue and o for orange. Whoever has the ball is a capital."""
        cells = np.full((ROWS, COLUMNS), ".")
        cells[self._state[:2]], cells[self._state[2:4]] = "bO" if self._state[4] else "Bo"
        edges = [" " if row in GOAL_ROWS else "|" for row in range(ROWS)]
        return "\n".join(" ".join([e, *row, e]) for e, row in zip(edges, cells, strict=True))


@cache
def _states() -> list[State]:
    pairs = permutations(product(range(ROWS), range(COLUMNS)), 2)
    return [(*blue, *orange, ball) for blue, orange in pairs for ball in (0, 1)]


@cache
def _model() -> dict[State, dict[Any, list[Outcome]]]:
    joint = list(product(range(len(MOVES)), repeat=2))
    return {state: {each: list(outcomes(state, each)) for each in joint} for state in _states()}


def _as_state(state: Any) -> State:
    numbers: Any = tuple(map(whole_number, np.ravel(state)))
    if numbers not in _states():
        raise ValueError(
            "A state is player_0's row (0 to 3) and column (0 to 4), another cell for player_1, "
            f"and who has the ball (0 or 1), as in {KICK_OFFS[0]}; not {state!r:.80}."
        )
    return numbers


def _beside(cell: Cell, move: int) -> Cell:
    return cell[0] + MOVES[move][0], cell[1] + MOVES[move][1]


def _goals() -> list[Shape]:
    """Each in the colour of the player who scores there."""
    shapes: list[Shape] = []
    for x, color in zip(TARGETS, AGENT_COLORS, strict=False):
        shapes += [
            Rect(x + 0.04, GOAL_ROWS[0] + 0.04, 0.92, 1.92, corner=0.12, color=color, opacity=0.2),
            Text(x + 0.5, ROWS / 2 - 0.13, color, size=0.2, color=color, bold=True),
            Text(x + 0.5, ROWS / 2 + 0.13, "scores", size=0.2, color=color),
        ]
    return shapes


def _player(seat: int, cell: Cell) -> Shape:
    return Circle(cell[1] + 0.5, cell[0] + 0.5, 0.3, color=AGENT_COLORS[seat], key=PLAYERS[seat])


def _ball(seat: int, cell: Cell) -> list[Shape]:
    """At the carrier's feet, on the side of the goal that it attacks."""
    x, y = cell[1] + (0.26 if seat else 0.74), cell[0] + 0.72
    return [
        Circle(x, y, 0.16, color="white", key="ball"),
        Circle(x, y, 0.16, stroke=0.04, color="black", key="ball's edge"),
    ]
