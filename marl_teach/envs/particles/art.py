"""How the particle games look. The world's y points up and a picture's down, so y is negated."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from marl_teach.drawing import Circle, Line, Rect, Scene, Shape, Text
from marl_teach.envs.particles.batch import MOVES, PUSHES
from marl_teach.envs.particles.world import ParticleWorld

KEYS = (" ", "ArrowLeft", "ArrowRight", "ArrowDown", "ArrowUp")  # in the order of MOVES
ARROWS = "·←→↓↑"
LOOK_AHEAD = 0.2  # a velocity is drawn as the ground that it would cover in this many seconds
WIDEST = 1.9  # from the middle of the view to its edge. Any further, and a particle is a speck.
ROOM = 0.6  # kept in sight beyond the agent that the view follows


class Canvas:
    """One picture of a world. A game adds its landmarks, then calls `add_agents` and `scene`.

    There are no walls. The view widens a little for a stray, and then moves with the agent that
    it is to `follow`. Marks at its edge show the way to whatever it has left out.
    """

    def __init__(self, world: ParticleWorld, follow: str | None = None) -> None:
        world.require_reset()
        self.world, self.physics = world, world.batch.physics
        self.places = _on_page(self.physics.position)  # by body
        furthest = max(map(abs, self.physics.position.ravel().tolist()))
        self.edge = min(max(1.3, furthest + 0.25), WIDEST)
        self.zoom = self.edge / 1.3  # sizes in units of this look the same however wide the view
        x, y = (0, 0) if follow is None else self.places[world.batch.seat(follow)]
        self.x, self.y = x - _within(x, WIDEST - ROOM), y - _within(y, WIDEST - ROOM)  # the middle
        self.shapes: list[Shape] = [Rect(-1, -1, 2, 2, corner=0.06, color="board", key="floor")]
        self.keys: dict[str, Any] = {}

    def add_agents(self, colors: Sequence[str], marks: Sequence[str] = ()) -> None:
        """Each agent with its trail, velocity and number or mark, and a red ring if it collides."""
        physics, add = self.physics, self.shapes.append
        past = [_on_page(then[:, : len(colors)]) for then in list(self.world.trail)[::-2]]
        for seat, color in enumerate(colors):
            for age, (newer, older) in enumerate(pairwise(past)):
                (x, y), (x2, y2) = newer[seat], older[seat]
                width, key = 0.04 - 0.012 * age, f"trail{seat}.{age}"
                add(Line(x, y, x2, y2, stroke=width, color=color, opacity=0.35, key=key))
        overlaps = physics.overlap[:, :, 0].tolist()  # [agent][body]
        for seat, (vx, vy) in enumerate(_on_page(physics.velocity)):
            (x, y), body, color = self.places[seat], physics.bodies[seat], colors[seat]
            name, radius, speed = body.name, body.radius, math.hypot(vx, vy)
            reach = LOOK_AHEAD + radius / speed if speed > 0.01 else 0  # measured from the rim
            x2, y2 = x + vx * reach, y + vy * reach
            add(Line(x, y, x2, y2, stroke=0.016, color=color, key=f"velocity{seat}"))
            # Keyed by the agent's name, which is how a viewer knows that this is the agent.
            add(Circle(x, y, radius, color=color, opacity=0.85, key=name, label=name))
            number = marks[seat] if marks else name.split("_")[1]
            add(Text(x, y, number, size=0.05 + radius / 2, color="paper", key=f"n{seat}"))
            if max(overlaps[seat]) > 0:
                ring: dict[str, Any] = {"stroke": 0.025, "color": "red", "label": "a collision"}
                add(Circle(x, y, radius + 0.03, key=f"collision{seat}", **ring))
            self._point_to(x, y, name, color)

    def _point_to(self, x: float, y: float, name: str, color: str) -> None:
        """If (x, y) is out of view, a mark at the edge on the way to it, with the distance."""
        dx, dy, size = x - self.x, y - self.y, 0.08 * self.zoom
        if (far := max(abs(dx), abs(dy))) <= self.edge:
            return
        share = (self.edge - 3 * size) / far
        at, distance = (self.x + dx * share, self.y + dy * share), math.hypot(dx, dy)
        label = f"{name} is out of view, {distance:.1f} this way"
        self.shapes += [
            Circle(*at, 1.3 * size, stroke=size / 5, color=color, label=label, key=f"to {name}"),
            Text(*at, f"{distance:.0f}", size=1.3 * size, color=color, key=f"how far {name}"),
        ]

    def add_controls(self, agent: str, word: int = 0) -> None:
        """Mark the learner's own particle, with an arrow to click and a key for each move."""
        seat = self.world.batch.seat(agent)
        (x, y), size = self.places[seat], 0.075 * self.zoom
        away = self.physics.bodies[seat].radius + 1.6 * size
        for move, name in enumerate(MOVES):
            action = self.keys[KEYS[move]] = self.action(move, word)
            at = x + away * PUSHES[0, move], y - away * PUSHES[1, move]
            self.shapes += [
                Circle(*at, size, color="none", action=action, label=name, key=f"button {name}"),
                Text(*at, ARROWS[move] if move else "", size=1.6 * size, key=f"arrow {name}"),
            ]

    def action(self, move: int, word: int = 0) -> Any:
        """The action that makes this move and says this word."""
        batch = self.world.batch
        if not batch.continuous_actions:
            return move + len(MOVES) * word
        speech = np.eye(batch.words)[word].tolist() if batch.words > 1 else []
        return np.eye(len(MOVES))[move].tolist() + speech

    def scene(self, caption: str) -> Scene:
        """The finished picture, with a caption above it."""
        edge, size = self.edge, 0.095 * self.zoom
        self._point_to(0, 0, "the floor's middle", "muted")
        x, y = self.x, self.y
        words = Text(x, y + size - edge, caption, size=size, color="muted", key="caption")
        bounds = x - edge, y - edge, x + edge, y + edge
        return Scene([*self.shapes, words], bounds=bounds, keys=self.keys)


def _within(value: float, limit: float) -> float:
    return max(-limit, min(limit, value))


def _on_page(vectors: np.ndarray) -> list[tuple[float, float]]:
    """From [xy, body, world] to an (x, y) for each body. Three decimals are enough."""
    # With so few numbers, plain Python is quicker than NumPy, and this than round(x, 3).
    return [(round(x * 1000) / 1000, round(-y * 1000) / 1000) for x, y in vectors.T.tolist()[0]]
