"""Two Gymnasium games with continuous actions: `SumGame` and `RobotArm`."""

import copy
from itertools import pairwise
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from marl_teach.drawing import Circle, Line, Rect, Scene, Shape, Text
from marl_teach.envs.base.game import RENDER_MODES
from marl_teach.envs.base.solo import SoloEnv, clipped
from marl_teach.runtime.arguments import require_count

# The smallest game worth learning: a test that a learning algorithm is wired up correctly.

SUM_STEPS = 4


class SumGame(SoloEnv):
    """Choose two numbers, whose sum is the reward. A `gymnasium.Env`.

    Actions: float32 (2,), each from -1 to 1. Numbers outside that are clipped.
    Observation: `Discrete(5)`, the number of steps so far.
    Rewards: the sum of the two numbers, so the best return is 8.
    Ending: terminates when the count reaches 4. Nothing truncates.

    >>> env = SumGame()
    >>> env.reset()
    (0, {})
    >>> env.step([0.5, 0.25])
    (1, 0.75, False, False, {})
    """

    metadata = {"render_modes": RENDER_MODES, "render_fps": 2, "hidden_information": False}
    action_space: spaces.Box

    def __init__(self, render_mode: str | None = None) -> None:
        self._choose_render_mode(render_mode)
        self.action_space = spaces.Box(-1, 1, (2,), np.float32)
        self.observation_space = spaces.Discrete(SUM_STEPS + 1)
        self._start()

    def _start(self) -> None:
        self._played: list[list[float]] = []

    def _play(self, action: Any) -> tuple[float, bool]:
        numbers = clipped(action, self.action_space).tolist()
        self._played.append(numbers)
        return sum(numbers), len(self._played) == SUM_STEPS

    def _observe(self) -> int:
        return len(self._played)

    def scene(self, agent: str | None = None) -> Scene:
        """One panel a step, with a bar for each number and their sum below."""
        shapes: list[Shape] = []
        for step in range(SUM_STEPS):
            shapes += [
                Rect(step + 0.05, -1.1, 0.9, 2.2, corner=0.1, color="board"),
                Line(step + 0.12, 0, step + 0.88, 0, stroke=0.015, color="muted"),
            ]
        for step, numbers in enumerate(self._played):
            for left, number, color in zip([0.2, 0.53], numbers, ["blue", "sky"], strict=True):
                box = (step + left, -max(number, 0), 0.27, abs(number))
                shapes.append(Rect(*box, color=color, label=f"{number:+.2f}"))
            shapes.append(Text(step + 0.5, 1.3, f"{sum(numbers):+.2f}", size=0.22))
        shapes.append(Circle(self._observe(), -1.4, 0.17, color="grid", key="count"))
        shapes += [Text(count, -1.4, str(count), size=0.2) for count in range(SUM_STEPS + 1)]
        return Scene(shapes, bounds=(-0.3, -1.7, SUM_STEPS + 0.3, 1.6))

    def text(self) -> str:
        earned = sum(map(sum, self._played))
        return f"step {self._observe()} of {SUM_STEPS}, {earned:+.2f} earned"


# A six-jointed arm that moves in a plane and reaches for a target.

# One entry a joint, from the shoulder to the wrist. Angles are in radians.
LENGTHS = np.array([0.25, 0.22, 0.18, 0.15, 0.12, 0.08])  # 1 in all
MAX_TURN = np.array([0.05, 0.06, 0.08, 0.10, 0.15, 0.20], np.float32)  # in one step
MAX_ANGLE = np.array([1.5, 1.5, 1.75, 1.75, 2.0, 2.0], np.float32)  # from straight, either way
NEAR_ENOUGH = 0.05


def link_ends(angles: np.ndarray) -> np.ndarray:
    """Where each link ends, as [link, xy], with the shoulder at the origin and y pointing up.

    Each angle is measured clockwise from the link before, and the first from straight up.
    """
    headings = angles.cumsum()
    return (LENGTHS * np.array([np.sin(headings), np.cos(headings)])).cumsum(axis=1).T


class RobotArm(SoloEnv):
    """Bring the tip of a six-jointed arm to a target, as a `gymnasium.Env`.

    Actions: float32 (6,), how far to turn each joint, in radians. Each has its own bounds, from
        0.05 either way at the shoulder to 0.2 at the wrist. Numbers outside them are clipped.
    Observation: float32 (10,): the six angles, the tip's x and y, and the target's x and y.
        A joint stops at its limit, and the target is always within reach.
    Rewards: minus the distance from the tip to the target.
    Ending: terminates within 0.05 of the target, and is truncated after `max_steps`.

    >>> env = RobotArm()
    >>> observation, info = env.reset(seed=0)
    >>> action = env.action_space.high
    >>> env.clone().step(action)[1] == env.step(action)[1]
    True
    """

    metadata = {"render_modes": RENDER_MODES, "render_fps": 20, "hidden_information": False}
    action_space: spaces.Box

    def __init__(self, *, max_steps: int = 100, render_mode: str | None = None) -> None:
        self._choose_render_mode(render_mode)
        self.max_steps = require_count("max_steps", max_steps, 1)
        self.action_space = spaces.Box(-MAX_TURN, MAX_TURN)
        high = np.concatenate([MAX_ANGLE, np.ones(4, np.float32)])
        self.observation_space = spaces.Box(-high, high)
        self._move_to(np.zeros(6))
        self.target = self.tip.copy()

    def clone(self) -> Self:
        """An independent arm in the same state, whose generator will draw the same numbers."""
        arm = copy.copy(self)
        arm._shown = None  # a picture in a notebook belongs to the original
        return copy.deepcopy(arm)

    def _start(self) -> None:
        self._move_to(self.np_random.uniform(-0.3, 0.3, 6))
        self.target = self.tip
        while self._distance() < 6 * NEAR_ENOUGH:  # the tip of a legal pose is sure to be in reach
            self.target = link_ends(self.np_random.uniform(-MAX_ANGLE, MAX_ANGLE) * 0.7)[-1]

    def _play(self, action: Any) -> tuple[float, bool]:
        turn = clipped(action, self.action_space)
        self._move_to((self.angles + turn).clip(-MAX_ANGLE, MAX_ANGLE))
        distance = self._distance()
        return -distance, distance < NEAR_ENOUGH

    def _move_to(self, angles: np.ndarray) -> None:
        self.angles, self.tip = angles, link_ends(angles)[-1]

    def _distance(self) -> float:
        return float(np.hypot(*(self.tip - self.target)))

    def _observe(self) -> np.ndarray:
        return np.concatenate([self.angles, self.tip, self.target], dtype=np.float32)

    def scene(self, agent: str | None = None) -> Scene:
        """The arm and its target, in the circle that it can reach."""
        points = [(0.0, 0.0)] + [(x, -y) for x, y in link_ends(self.angles).tolist()]  # y runs down
        x, y = self.target[0], -self.target[1]
        shapes: list[Shape] = [
            Circle(0, 0, 1, color="board"),
            Rect(-0.09, -0.02, 0.18, 0.1, corner=0.02, color="muted"),
            Circle(x, y, NEAR_ENOUGH, color="green", opacity=0.3, label="target"),
            Circle(x, y, NEAR_ENOUGH, color="green", stroke=0.012),
        ]
        for n, (start, end) in enumerate(pairwise(points)):
            shapes.append(
                Line(*start, *end, stroke=0.065 - 0.007 * n, color="blue", key=f"link{n}")
            )
        for n, (x, y) in enumerate(points[:-1]):
            shapes.append(Circle(x, y, 0.02 - 0.002 * n, color="paper", key=f"joint{n}"))
        shapes.append(Circle(self.tip[0], -self.tip[1], 0.025, color="orange", key="tip"))
        return Scene(shapes, bounds=(-1.07, -1.07, 1.07, 1.07))

    def text(self) -> str:
        angles = " ".join(f"{angle:+.2f}" for angle in self.angles)
        return f"angles {angles}, {self._distance():.2f} from the target"
