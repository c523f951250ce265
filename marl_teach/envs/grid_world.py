"""One walk to a goal, seen in three ways: as numbers, as pixels, or as both."""

from functools import lru_cache
from itertools import permutations
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from marl_teach.drawing import COLORS, Circle, Scene
from marl_teach.envs.base.game import RENDER_MODES, illegal_action, whole_number
from marl_teach.envs.base.solo import SoloEnv
from marl_teach.envs.state_grid import DOWN, LEFT, RIGHT, UP, Cell, StateGrid, landmark, tile
from marl_teach.runtime.arguments import require_count

MOVES = [UP, RIGHT, DOWN, LEFT]
PIXELS = 84
STEP_COST = 0.01
LARGEST_MODEL = 16  # cells a side; there is a state for each pair of cells
FLOOR, GOAL, WALKER = (list(bytes.fromhex(COLORS[name][1:])) for name in ("board", "green", "blue"))


class GridWorld(SoloEnv):
    """Walk to the goal on a `size` x `size` grid, as a `gymnasium.Env`. Both start at random.

    Actions: 0 up, 1 right, 2 down, 3 left. Walking into the edge leaves you where you are.
    Observation: with `observation="vector"`, float32 (4,): your row and column, then the goal's.
        With "image", uint8 (84, 84, 3): you are blue and the goal is green. With "dict", both,
        under the keys "vector" and "image".
    Rewards: +1 for the step that reaches the goal, and -0.01 for any other.
    Ending: terminates at the goal, and is truncated after `max_steps`.

    `P` is its transition model, in the form that `learn.value_iteration` describes. A state is the
    four numbers of the vector.

    >>> observation, info = GridWorld(observation="dict").reset(seed=0)
    >>> observation["vector"].shape, observation["image"].shape
    ((4,), (84, 84, 3))
    """

    metadata = {"render_modes": RENDER_MODES, "render_fps": 4, "hidden_information": False}
    action_names = ["up", "right", "down", "left"]

    def __init__(
        self,
        observation: str = "vector",
        *,
        size: int = 7,
        max_steps: int = 100,
        render_mode: str | None = None,
    ) -> None:
        self._choose_render_mode(render_mode)
        self.size = require_count("size", size, 2, PIXELS)
        self.max_steps = require_count("max_steps", max_steps, 1)
        choices: dict[str, Space[Any]] = {
            "vector": spaces.Box(0, self.size - 1, (4,), np.float32),
            "image": spaces.Box(0, 255, (PIXELS, PIXELS, 3), np.uint8),
        }
        choices["dict"] = spaces.Dict(choices)
        if observation not in list(choices):
            raise ValueError(f"observation is one of {list(choices)}, not {observation!r:.80}.")
        self._kind = observation
        self.observation_space = choices[observation]
        self.action_space = spaces.Discrete(len(MOVES))
        self.position, self.goal = (0, 0), (self.size - 1, self.size - 1)

    @property
    def P(self) -> dict[Any, dict[int, list[Any]]]:
        """`P[state][action]` lists each (probability, next state, reward, terminated)."""
        if self.size > LARGEST_MODEL:
            raise ValueError(f"GridWorld has a model up to size={LARGEST_MODEL}, not {self.size}.")
        return _model(self.size)

    @property
    def initial_state_distrib(self) -> dict[Any, float]:
        """The probability of starting in each state."""
        return dict.fromkeys(self.P, 1 / len(self.P))

    def _start(self) -> None:
        cells = self.np_random.choice(self.size**2, 2, replace=False).tolist()
        self.position, self.goal = (divmod(cell, self.size) for cell in cells)

    def _play(self, action: Any) -> tuple[float, bool]:
        move = whole_number(action)
        if not 0 <= move < len(MOVES):
            wanted = "0 (up), 1 (right), 2 (down) or 3 (left)"
            raise illegal_action("The agent", action, f"an action is {wanted}")
        self.position = _after(self.position, move, self.size)
        return _reward_and_terminated(self.position, self.goal)

    def _observe(self) -> Any:
        if self._kind == "dict":
            return {"image": self._image(), "vector": self._vector()}
        return self._image() if self._kind == "image" else self._vector()

    def _vector(self) -> np.ndarray:
        return np.array([*self.position, *self.goal], np.float32)

    def _image(self) -> np.ndarray:
        cells = np.full((self.size, self.size, 3), FLOOR, np.uint8)
        cells[self.goal], cells[self.position] = GOAL, WALKER
        cell_of_pixel = np.arange(PIXELS) * self.size // PIXELS
        return cells[:, cell_of_pixel][cell_of_pixel]

    def scene(self, agent: str | None = None) -> Scene:
        """The grid. A click on a cell beside the walker, or an arrow key, moves there."""
        shapes = [tile((y, x), color="board") for y, x in np.ndindex(self.size, self.size)]
        y, x = self.position
        shapes.append(tile(self.goal, color="green"))
        shapes.append(Circle(x + 0.5, y + 0.5, 0.32, color="blue", key="walker"))
        for move, name in enumerate(self.action_names):
            cell = _after(self.position, move, self.size)
            if not self._over and cell != self.position:
                shapes.append(tile(cell, color="none", action=move, label=name))
        keys = {f"Arrow{name.title()}": move for move, name in enumerate(self.action_names)}
        return Scene(shapes, bounds=(0, 0, self.size, self.size), keys=keys)

    def state_grid(self) -> StateGrid:
        """For `mt.watch_values`: the walker in each cell, with the goal where it is."""
        cells = [(y, x) for y, x in np.ndindex(self.size, self.size) if (y, x) != self.goal]
        states = {cell: (*cell, *self.goal) for cell in cells}
        return StateGrid(states, MOVES, landmark(self.goal, "goal", "green"))

    def text(self) -> str:
        cells = np.full((self.size, self.size), ".")
        cells[self.goal], cells[self.position] = "G", "A"
        return "\n".join(" ".join(row) for row in cells)


def _reward_and_terminated(cell: tuple[int, ...], goal: tuple[int, ...]) -> tuple[float, bool]:
    """The reward for stepping into a cell, and whether that ends the episode."""
    return (1.0, True) if cell == goal else (-STEP_COST, False)


def _after(cell: tuple[int, ...], move: int, size: int) -> Cell:
    row, column = cell[0] + MOVES[move][0], cell[1] + MOVES[move][1]
    return (row, column) if 0 <= row < size and 0 <= column < size else (cell[0], cell[1])


@lru_cache(maxsize=2)
def _model(size: int) -> dict[Any, dict[int, list[Any]]]:
    model: dict[Any, dict[int, list[Any]]] = {}
    for cell, goal in permutations(np.ndindex(size, size), 2):
        state = (*cell, *goal)
        model[state] = {}
        for move in range(len(MOVES)):
            next_cell = _after(cell, move, size)
            reward, terminated = _reward_and_terminated(next_cell, goal)
            model[state][move] = [(1.0, (*next_cell, *goal), reward, terminated)]
    return model
