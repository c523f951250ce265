"""What the particle games share: physics, a batch of worlds, the Parallel API and the art.

The games themselves are in `envs/particles.py`.
"""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any, ClassVar, NamedTuple

import numpy as np
from gymnasium import Space, spaces
from pettingzoo import AECEnv
from pettingzoo.utils import BaseWrapper, parallel_to_aec

from marl_teach.drawing import Circle, Line, Rect, Scene, Shape, Text
from marl_teach.envs.base.game import illegal_action, whole_number
from marl_teach.envs.base.parallel import Batch, OneWorld, as_array
from marl_teach.runtime.arguments import generator, pick_seed, require_count

# Discs on a plane that push, slide and bounce. One world is simply a batch of one.
#
# Every array has the world as its last axis. NumPy is quickest along the last axis, so a thousand
# worlds then cost little more than one. The movers (the agents) come first among the bodies.

DT = 0.1  # seconds in one step
DRAG = 0.25  # the share of its velocity that a body loses in one step
STIFFNESS = 100.0  # the force between two bodies, per unit of overlap
SOFTNESS = 0.001  # the distance over which that force fades in, so that it has no sharp corner


@dataclass(frozen=True)
class Body:
    """One disc, of mass 1."""

    name: str
    radius: float
    solid: bool = True  # two bodies bounce only if both are solid
    thrust: float = 5.0  # the force of a full push
    top_speed: float = math.inf


class Physics:
    """Where everything is in each world, and how it moves. Here y points up."""

    def __init__(self, movers: Sequence[Body], fixed: Sequence[Body], worlds: int) -> None:
        self.bodies, self.movers = [*movers, *fixed], len(movers)
        self.position = np.zeros((2, len(self.bodies), worlds))  # [xy, body, world]
        self.velocity = np.zeros((2, self.movers, worlds))  # [xy, mover, world]
        self._thrust = np.array([[body.thrust] for body in movers])
        self._top_speed = np.array([[body.top_speed] for body in movers])
        self._has_top_speed = bool(np.isfinite(self._top_speed).any())
        # [mover, body, 1]: the distance at which two bodies touch; -1 for those that never do.
        self._reach = np.array(
            [
                [
                    [a.radius + b.radius if a.solid and b.solid and a is not b else -1.0]
                    for b in self.bodies
                ]
                for a in movers
            ]
        )
        self.measure()

    def measure(self) -> None:
        """Work out what follows from `position`, once, for forces, rewards and observations."""
        position = self.position
        self.offset = position[:, None] - position[:, : self.movers, None]  # [xy, from, to, world]
        squares = self.offset * self.offset
        self.distance = np.sqrt(squares[0] + squares[1])  # [from, to, world]
        self.overlap = self._reach - self.distance  # above 0 where two bodies collide

    def step(self, push: np.ndarray) -> None:
        """Advance by DT. `push` is [xy, mover, world], with each number from -1 to 1."""
        force = self._add_bounces(push * self._thrust)
        # Bodies move at the old velocity, so a push shows in the position one step late.
        self.position[:, : self.movers] += self.velocity * DT
        self.velocity = self.velocity * (1 - DRAG) + force * DT
        if self._has_top_speed:
            speed = np.sqrt(self.velocity[0] ** 2 + self.velocity[1] ** 2)
            slowed = self.velocity / np.maximum(speed, self._top_speed) * self._top_speed
            self.velocity = np.where(speed > self._top_speed, slowed, self.velocity)
        self.measure()

    def _add_bounces(self, force: np.ndarray) -> np.ndarray:
        # Few pairs are near enough to feel each other, so pick those out and skip the rest.
        near = np.flatnonzero(self.overlap > -40 * SOFTNESS)
        if near.size:
            mover, _, world = np.unravel_index(near, self.overlap.shape)
            depth = np.logaddexp(0, self.overlap.take(near) / SOFTNESS) * SOFTNESS
            # Bodies on the very same spot have no direction to part in: 0 / tiny is no force.
            distance = np.maximum(self.distance.take(near), 1e-300)
            for along, offset in zip(force, self.offset, strict=True):
                bounce = STIFFNESS * offset.take(near) / distance * depth
                np.subtract.at(along, (mover, world), bounce)
        return force


# A batch: actions, observations, and where everything starts.

MOVES = ("stay", "left", "right", "down", "up")
PUSHES = np.array([[0.0, -1, 1, 0, 0], [0, 0, 0, -1, 1]])  # [xy, move]
MAX_COUNT = 200  # of any one kind of body
MAX_PAIRS = 10_000_000  # worlds x agents x bodies, at about 70 bytes each
FURTHEST = 1000  # from the centre that a body may be placed
FOR_PPO = {
    "steps": 1_500_000,
    "normalise": False,  # the numbers are of the right size already
    "identify": False,  # agents of one kind are interchangeable
    "hidden": 32,
    "learning_rate": 6e-3,
    "gamma": 0.9,
    "lam": 0.7,
    "entropy": 0.01,
    "rollout": 25,
    "epochs": 2,
    "minibatch": 800,
}


class Part(NamedTuple):
    """A few numbers of an observation that belong together."""

    name: str
    size: int = 2
    arrow: bool = False  # whether it is an (x, y) that a viewer can draw from the observer
    group: str = ""  # neighbouring parts of one group could change places, and the game not notice


class ParticleBatch(Batch):
    """Many copies of one game, stepped together. A game adds its parts, observations and rewards.

    Arrays in and out are [world, agent, ...]. Inside, as in `Physics`, the world comes last.
    """

    words: ClassVar[int] = 1  # how many things an agent can say; with only one, it is silent
    scatter: ClassVar[float] = 1.0  # how far from the centre the landmarks can start

    def __init__(
        self,
        agents: Sequence[Body],
        landmarks: Sequence[Body],
        worlds: int,
        max_cycles: int,
        continuous_actions: bool,
    ) -> None:
        most = MAX_PAIRS // (len(agents) * (len(agents) + len(landmarks)))
        worlds = require_count("worlds", worlds, 1, most)
        self.max_cycles = require_count("max_cycles", max_cycles)
        self.continuous_actions = bool(continuous_actions)
        self.possible_agents = names = [body.name for body in agents]
        self.physics = Physics(agents, landmarks, worlds)
        # Indices for physics.offset[:, me, others]: each agent's view of every agent but itself.
        seats = np.arange(len(agents))
        self._me = seats[:, None]
        self._others = np.array([np.delete(seats, seat) for seat in seats])

        sizes = {name: sum(part.size for part in self.observation_parts(name)) for name in names}
        seen = {name: spaces.Box(-np.inf, np.inf, (sizes[name],), np.float32) for name in names}
        chosen: Space[Any] = spaces.Discrete(len(MOVES) * self.words)
        if self.continuous_actions:
            strengths = len(MOVES) + (self.words if self.words > 1 else 0)
            chosen = spaces.Box(0, 1, (strengths,), np.float32)
        super().__init__(worlds, names, seen, chosen, self.max_cycles)

    def observation_parts(self, agent: str) -> list[Part]:
        """What each number in an agent's observation means, in order."""
        raise NotImplementedError

    def suggested_settings(self, trainer: str) -> dict[str, Any]:
        """What `learn.ppo` takes for its defaults here. It learns about three times as quickly."""
        if trainer not in ("ppo", "ippo", "mappo"):
            return {}
        return FOR_PPO | {"vectors": {a: self._vectors(a) for a in self.possible_agents}}

    def _vectors(self, agent: str) -> list[tuple[int, int]]:
        """Where an observation points at things. Things that are interchangeable make one run."""
        runs, start = [], 0
        for name, group in groupby(self.observation_parts(agent), lambda p: p.group or p.name):
            parts = list(group)
            stop = start + sum(part.size for part in parts)
            if parts[0].arrow and name != "velocity":
                runs.append((start, stop))
            start = stop
        return runs

    def _observe(self) -> list[np.ndarray]:
        """The pieces of every agent's observation, each of them [agent, number, world]."""
        raise NotImplementedError

    def _reward(self) -> np.ndarray:
        """[agent, world]"""
        raise NotImplementedError

    def _say(self, speech: np.ndarray) -> None:
        """Take note of what is said, as [word, agent, world], in a game that has words."""

    def _reset_worlds(self, rng: np.random.Generator, worlds: slice) -> None:
        """Choose where everything starts in some of the worlds."""
        position = self.physics.position[:, :, worlds].T  # [world, body, xy]
        extent = np.full((position.shape[1], 1), self.scatter)
        extent[: self.physics.movers] = 1
        position[:] = -extent + 2 * extent * rng.random(position.shape)

    def seat(self, agent: str) -> int:
        """An agent's place along the agent axis."""
        return self._seat(agent)

    def reset(self, seed: Any = None, options: Any = None) -> tuple[np.ndarray, dict]:
        """Start every world afresh. Returns observations[world, agent, number] and an info.

        With one seed, world 0 starts as the single environment would. With a list of seeds, every
        world does. `options` may give the "agents" or the "landmarks" a list of (x, y) to start at.
        """
        physics = self.physics
        placed = self._read_places(options or {})
        if np.ndim(seed) == 0:
            if seed is not None:
                self.np_random = generator(pick_seed(seed))
            self._reset_worlds(self.np_random, slice(0, 1))
            if self.worlds > 1:
                self._reset_worlds(self.np_random, slice(1, None))
        else:
            seeds = np.asarray(seed).tolist()
            if len(seeds) != self.worlds:
                raise ValueError(f"Give one seed, or {self.worlds} of them, not {len(seeds)}.")
            for world, each in enumerate([pick_seed(each) for each in seeds]):
                self.np_random = generator(each)
                self._reset_worlds(self.np_random, slice(world, world + 1))
        for bodies, places in placed:
            physics.position[:, bodies] = places.T[:, :, None]
        physics.velocity[:] = 0
        physics.measure()
        self.steps = 0
        return self.observations(), {}

    def advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.continuous_actions:
            strengths = actions.T.clip(0, 1)  # [number, agent, world]
            push = strengths[[2, 4]] - strengths[[1, 3]]  # right less left, and up less down
            self._say(strengths[len(MOVES) :])
        elif self.words == 1:
            push = PUSHES.take(actions.T, axis=1)
        else:
            word, move = np.divmod(actions.T, len(MOVES))
            push = PUSHES.take(move, axis=1)
            self._say(np.arange(self.words)[:, None, None] == word)
        self.physics.step(push)
        self.steps += 1
        return self.observations(), self._reward().T

    def observations(self) -> np.ndarray:
        joined = np.concatenate(self._observe(), axis=1, dtype=np.float32)
        return np.ascontiguousarray(joined.transpose(2, 0, 1))

    def _surroundings(self) -> list[np.ndarray]:
        """Pieces for `_observe`: velocity, position, and the way to each landmark and agent."""
        physics, movers = self.physics, self.physics.movers
        return [
            physics.velocity.swapaxes(0, 1),
            physics.position[:, :movers].swapaxes(0, 1),
            self._flat(physics.offset[:, :, movers:]),
            self._flat(physics.offset[:, self._me, self._others]),
        ]

    def _other_agents(self, agent: str) -> list[str]:
        """Everybody else, in the order in which `agent` observes them."""
        return [self.possible_agents[seat] for seat in self._others[self.seat(agent)]]

    def _flat(self, vectors: np.ndarray) -> np.ndarray:
        """From [xy, agent, item, world] to [agent, number, world], in the order x, y, x, y..."""
        return vectors.transpose(1, 2, 0, 3).reshape(self.physics.movers, -1, self.worlds)

    def _read_actions(self, given: Any) -> np.ndarray:
        if not self.continuous_actions:
            return super()._read_actions(given)
        each = self.action_space(self.possible_agents[0]).shape
        wanted = "finite numbers from 0 to 1"
        actions = self._read_array(given, each, "iuf", wanted)
        if not np.isfinite(actions).all():
            raise self._invalid(actions, ~np.isfinite(actions), wanted)
        return as_floats(actions)

    def _read_places(self, options: Mapping[str, Any]) -> list[tuple[slice, np.ndarray]]:
        movers, placed = self.physics.movers, []
        for name, bodies in [("agents", slice(movers)), ("landmarks", slice(movers, None))]:
            if name in options:
                places, count = as_array(options[name]), len(self.physics.bodies[bodies])
                numeric = places.shape == (count, 2) and places.dtype.kind in "iuf"
                if not (numeric and (abs(places) <= FURTHEST).all()):
                    raise ValueError(
                        f"options[{name!r}] is a list of {count} places (x, y), with each number "
                        f"from -{FURTHEST} to {FURTHEST}, not {options[name]!r:.80}."
                    )
                placed.append((bodies, places))
        return placed


def as_floats(array: np.ndarray) -> np.ndarray:
    """Whole numbers as floats. Floats keep their precision, and so round as they do in mpe2."""
    return array if array.dtype.kind == "f" else array.astype(float)


# One world, for the Parallel API and for AEC.

TRAIL = 6  # how many past positions a picture shows


class ParticleWorld(OneWorld):
    """One world of a particle game. The rules are in its `batch`; a game adds only `scene`."""

    action_names: tuple[str, ...] = MOVES
    batch: ParticleBatch

    def __init__(self, batch: ParticleBatch, render_mode: str | None) -> None:
        super().__init__(batch, render_mode)
        self.metadata = batch.metadata | self.metadata
        self.max_cycles = batch.max_cycles
        self.state_space = spaces.Box(-np.inf, np.inf, (sum(self._sizes),), np.float32)
        self.trail: deque[np.ndarray] = deque(maxlen=TRAIL + 1)  # of positions, the newest last

    def observation_parts(self, agent: str) -> list[Part]:
        """What each number in an agent's observation means, in order."""
        return self.batch.observation_parts(agent)

    def _start(self, options: Mapping[str, Any]) -> None:
        super()._start(options)
        self.trail.clear()
        self.trail.append(self.batch.physics.position.copy())

    def _play(self, actions: list[Any]) -> tuple[list[float], bool]:
        outcome = super()._play(actions)
        self.trail.append(self.batch.physics.position.copy())
        return outcome

    def state(self) -> np.ndarray:
        """Every agent's observation, end to end: what a centralised critic is shown."""
        self.require_reset()
        rows = zip(self.batch.observations()[0], self._sizes, strict=True)
        return np.concatenate([row[:size] for row, size in rows])

    def read_action(self, agent: str, action: Any) -> Any:
        space: Any = self.action_spaces[agent]
        if self.batch.continuous_actions:
            array = as_array(action)
            numeric = array.shape == space.shape and array.dtype.kind in "iuf"
            if numeric and np.isfinite(array).all():
                return as_floats(array)
            wanted = f"an array of shape {space.shape}, from 0 to 1 and with no NaN or infinity"
        else:
            choice = whole_number(action)
            if 0 <= choice < space.n:
                return choice
            wanted = f"one whole number from 0 to {space.n - 1}"
            if np.size(as_array(action)) > 1:
                wanted += " (for arrays, make the environment with continuous_actions=True)"
        raise illegal_action(agent, action, f"an action is {wanted}")

    def text(self) -> str:
        self.require_reset()
        physics = self.batch.physics
        places = zip(physics.bodies, physics.position[:, :, 0].T, strict=True)
        lines = [f"{body.name:<12} at ({x:+.2f}, {y:+.2f})" for body, (x, y) in places]
        return "\n".join([f"step {self.batch.steps} of {self.max_cycles}", *lines])


class _CheckEachTurn(BaseWrapper):
    """The conversion keeps actions until all are in. This refuses a bad one when it is played."""

    def step(self, action: Any) -> None:
        world = self.unwrapped
        if world.agents:
            action = world.read_action(self.agent_selection, action)
        super().step(action.copy() if isinstance(action, np.ndarray) else action)

    def __str__(self) -> str:
        return str(self.env)


def as_aec(game: type[ParticleWorld], **arguments: Any) -> AECEnv:
    """A new game in which the agents choose in turn, by PettingZoo's own conversion."""
    return _CheckEachTurn(parallel_to_aec(game(**arguments)))


# How the particle games look. The world's y points up and a picture's down, so y is negated.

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
                ring, key = radius + 0.03, f"collision{seat}"
                add(Circle(x, y, ring, stroke=0.025, color="red", label="a collision", key=key))
            self._point_to(x, y, name, color)

    def add_landmark(self, number: int, color: str, opacity: float) -> None:
        """A landmark that is known by its colour, with that name under it."""
        (x, y), label = self.places[self.physics.movers + number], f"{color} landmark"
        self.shapes += [
            Circle(x, y, 0.13, color=color, opacity=opacity, key=color, label=label),
            Text(x, y + 0.19, color, size=0.08, color=color, key=f"name {color}"),
        ]

    def add_speech(self, seat: int, word: str, width: float) -> None:
        """A bubble beside an agent, with the word that it has said."""
        x, y = self.places[seat]
        middle = x + 0.08 + width / 2
        self.shapes += [
            Rect(x + 0.08, y - 0.24, width, 0.15, corner=0.06, key=f"bubble{seat}"),
            Text(middle, y - 0.165, f"“{word}”", size=0.1, color="paper", key=f"word{seat}"),
        ]

    def _point_to(self, x: float, y: float, name: str, color: str) -> None:
        """If (x, y) is out of view, a mark at the edge on the way to it, with the distance."""
        dx, dy, size = x - self.x, y - self.y, 0.08 * self.zoom
        far = max(abs(dx), abs(dy))
        if far <= self.edge:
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
