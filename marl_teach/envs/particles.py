"""The four particle games: `Spread`, `Tag`, `Reference` and `Directions`.

Each is a batch, which has the rules for many worlds at once, and a `ParallelEnv` that is one world
of it and draws it. `base/particles.py` has the physics and all else that they share.
"""

from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

from marl_teach.drawing import AGENT_COLORS, Circle, Line, Scene, Text
from marl_teach.envs.base.game import illegal_action, metadata_for
from marl_teach.envs.base.particles import (
    MAX_COUNT,
    MOVES,
    Body,
    Canvas,
    Part,
    ParticleBatch,
    ParticleWorld,
    as_aec,
)
from marl_teach.runtime.arguments import require_between, require_count

# Spread: cover every landmark, without bumping into each other.

COVERED = 0.1  # a picture calls a landmark covered when an agent's centre is this near


class SpreadBatch(ParticleBatch):
    """Many worlds of `Spread`, stepped in one call. Arrays are [world, agent, ...].

    >>> batch = SpreadBatch(worlds=1024)
    >>> observations, info = batch.reset(seed=0)
    >>> observations, rewards, terminated, truncated, info = batch.step(np.ones((1024, 3), int))
    >>> observations.shape, rewards.shape
    ((1024, 3, 18), (1024, 3))
    """

    # Nobody sees another's velocity, so a push is not noticed until a step later.
    metadata = {"cooperative": True, "hidden_information": True}

    def __init__(
        self,
        worlds: int = 128,
        N: int = 3,
        local_ratio: float = 0.5,
        max_cycles: int = 25,
        continuous_actions: bool = False,
    ) -> None:
        self.N = N = require_count("N", N, 1, MAX_COUNT)
        self.local_ratio = require_between("local_ratio", local_ratio)
        agents = [Body(f"agent_{n}", 0.15) for n in range(N)]
        landmarks = [Body(f"landmark {n}", 0.05, solid=False) for n in range(N)]
        super().__init__(agents, landmarks, worlds, max_cycles, continuous_actions)
        self._silence = np.zeros((N, 2 * (N - 1), self.worlds), np.float32)

    def observation_parts(self, agent: str) -> list[Part]:
        others = self._other_agents(agent)
        return [
            Part("velocity", arrow=True),
            Part("position"),
            *(Part(f"landmark {n}", arrow=True, group="landmarks") for n in range(self.N)),
            *(Part(other, arrow=True, group="agents") for other in others),
            *([Part("messages (silent)", 2 * len(others))] if others else []),
        ]

    def _observe(self) -> list[np.ndarray]:
        return [*self._surroundings(), self._silence]

    def _reward(self) -> np.ndarray:
        physics, N = self.physics, self.N
        gaps = physics.distance[:, N:].min(axis=0)  # from each landmark to its nearest agent
        collisions = (physics.overlap[:, :N] > 0).sum(axis=1)
        return gaps.sum(axis=0) * (self.local_ratio - 1) - collisions * self.local_ratio


class Spread(ParticleWorld):
    """`N` agents must cover `N` landmarks. A twin of mpe2's `simple_spread`.

    Agents: `agent_0`, `agent_1`, ...
    Actions: 0 stay, 1 left, 2 right, 3 down, 4 up. With `continuous_actions`, five strengths from
        0 to 1 in that order; a number outside that range is clipped.
    Observation: 6N numbers: velocity, position, the way to each landmark, the way to each other
        agent, and 2(N - 1) zeros where messages would be. See `observation_parts`.
    Rewards: (1 - local_ratio) * shared + local_ratio * local, on every step.
        shared: minus the distance from each landmark to its nearest agent, summed
        local: minus the number of agents that this one is touching
    Ending: everybody is truncated after `max_cycles` steps.

    In every particle game, `reset(options=...)` may give the "agents" or the "landmarks" a list of
    (x, y) to start at.

    >>> env = Spread()
    >>> observations, infos = env.reset(seed=0)
    >>> observations, rewards, *_ = env.step({"agent_0": 1, "agent_1": 0, "agent_2": 4})
    >>> observations["agent_0"][:2].tolist()  # its velocity, after one push to the left
    [-0.5, 0.0]
    """

    metadata = metadata_for("spread_v0", fps=10)

    def __init__(
        self,
        N: int = 3,
        local_ratio: float = 0.5,
        max_cycles: int = 25,
        continuous_actions: bool = False,
        render_mode: str | None = None,
    ) -> None:
        super().__init__(
            SpreadBatch(1, N, local_ratio, max_cycles, continuous_actions), render_mode
        )

    def scene(self, agent: str | None = None) -> Scene:
        """The world. From an agent's seat, it has arrows to click and keys to steer with."""
        canvas, N = Canvas(self, follow=agent), len(self.possible_agents)
        covered = (canvas.physics.distance[:, N:, 0].min(axis=0) < COVERED).tolist()
        for n, (x, y) in enumerate(canvas.places[N:]):
            if covered[n]:
                key = f"covered{n}"
                halo = Circle(x, y, 0.25, color="yellow", opacity=0.6, label="covered", key=key)
                canvas.shapes.append(halo)
        canvas.add_agents([AGENT_COLORS[seat % len(AGENT_COLORS)] for seat in range(N)])
        for n, (x, y) in enumerate(canvas.places[N:]):
            canvas.shapes += [
                Circle(x, y, 0.075, stroke=0.016, key=f"landmark{n}", label=f"landmark {n}"),
                Text(x + 0.12, y - 0.1, str(n), size=0.085, color="muted", key=f"name{n}"),
            ]
        if agent is not None:
            canvas.add_controls(agent)
        return canvas.scene(f"{sum(covered)} of {N} landmarks covered")


# Tag: slow chasers hunt quicker prey among obstacles.

CATCH = 10.0  # what one touch is worth


class TagBatch(ParticleBatch):
    """Many worlds of `Tag`, stepped in one call. Arrays are [world, agent, ...].

    A prey observes two numbers fewer than a chaser, so its row ends with two zeros.

    >>> observations, info = TagBatch(worlds=64).reset(seed=0)
    >>> observations.shape
    (64, 4, 16)
    """

    scatter = 0.9

    def __init__(
        self,
        worlds: int = 128,
        num_good: int = 1,
        num_adversaries: int = 3,
        num_obstacles: int = 2,
        max_cycles: int = 25,
        continuous_actions: bool = False,
    ) -> None:
        num_good = require_count("num_good", num_good, 1, MAX_COUNT)
        num_adversaries = require_count("num_adversaries", num_adversaries, 1, MAX_COUNT)
        num_obstacles = require_count("num_obstacles", num_obstacles, 0, MAX_COUNT)
        self.num_good, self.num_adversaries = num_good, num_adversaries
        self.num_obstacles = num_obstacles
        chasers = [
            Body(f"adversary_{n}", 0.075, thrust=3.0, top_speed=1.0) for n in range(num_adversaries)
        ]
        prey = [Body(f"agent_{n}", 0.05, thrust=4.0, top_speed=1.3) for n in range(num_good)]
        obstacles = [Body(f"obstacle {n}", 0.2) for n in range(num_obstacles)]
        super().__init__(chasers + prey, obstacles, worlds, max_cycles, continuous_actions)
        sides = {
            "adversary": [each.name for each in chasers],
            "agent": [each.name for each in prey],
        }
        self.metadata = {"competitive": True, "hidden_information": True, "sides": sides}
        self._chasers = slice(num_adversaries)
        self._prey = slice(num_adversaries, num_adversaries + num_good)
        # Whose velocities each agent sees: the other prey's. For a prey, the last is the padding.
        seats = range(num_adversaries, num_adversaries + num_good)
        self._watched = np.array(
            [sorted(seats, key=lambda seat: seat == me) for me in range(seats.stop)]
        )

    def observation_parts(self, agent: str) -> list[Part]:
        others = self._other_agents(agent)
        prey = [other for other in others if other.startswith("agent")]
        return [
            Part("velocity", arrow=True),
            Part("position"),
            *(Part(f"obstacle {n}", arrow=True, group="rocks") for n in range(self.num_obstacles)),
            *(Part(name, arrow=True, group="" if name in prey else "chasers") for name in others),
            *(Part(f"{name}'s velocity") for name in prey),
        ]

    def _observe(self) -> list[np.ndarray]:
        velocities = self.physics.velocity[:, self._watched]
        velocities[:, self._prey, -1] = 0
        return [*self._surroundings(), self._flat(velocities)]

    def catches(self) -> np.ndarray:
        """How many chasers are touching each prey, as [prey, world]."""
        return (self.physics.overlap[self._prey, self._chasers] > 0).sum(axis=1)

    def _reward(self) -> np.ndarray:
        catches = self.catches()
        out = abs(self.physics.position[:, self._prey])  # [xy, prey, world]
        beyond = np.minimum(np.exp(2 * np.minimum(out, 3) - 2), 10)
        fine = np.where(out < 1, np.maximum(out - 0.9, 0) * 10, beyond)
        rewards = np.empty((self.physics.movers, self.worlds))
        rewards[self._chasers] = CATCH * catches.sum(axis=0)
        rewards[self._prey] = 0 - CATCH * catches - fine.sum(axis=0)
        return rewards


class Tag(ParticleWorld):
    """Chasers try to touch the prey, which is quicker. A twin of mpe2's `simple_tag`.

    Agents: the chasers `adversary_0`, `adversary_1`, ..., then the prey `agent_0`, ...
    Actions: 0 stay, 1 left, 2 right, 3 down, 4 up; for `continuous_actions`, see `Spread`.
    Observation: velocity, position, the way to each obstacle, the way to each other agent, and
        each other prey's velocity: by default 16 numbers for a chaser, and 14 for the prey.
    Rewards: each touch pays every chaser 10 and costs that prey 10. There are no walls, so a prey
        is also fined for x or y beyond 0.9: by 1 at the edge, and at most 10 each.
    Ending: everybody is truncated after `max_cycles` steps. A prey that is caught plays on.

    >>> observations, infos = Tag().reset(seed=0)
    >>> {agent: len(observation) for agent, observation in observations.items()}
    {'adversary_0': 16, 'adversary_1': 16, 'adversary_2': 16, 'agent_0': 14}
    """

    metadata = metadata_for("tag_v0", fps=10)
    batch: TagBatch

    def __init__(
        self,
        num_good: int = 1,
        num_adversaries: int = 3,
        num_obstacles: int = 2,
        max_cycles: int = 25,
        continuous_actions: bool = False,
        render_mode: str | None = None,
    ) -> None:
        counts = num_good, num_adversaries, num_obstacles
        super().__init__(TagBatch(1, *counts, max_cycles, continuous_actions), render_mode)

    def scene(self, agent: str | None = None) -> Scene:
        """The world. From an agent's seat, it has arrows to click and keys to steer with."""
        canvas, batch = Canvas(self, follow=agent or self.possible_agents[-1]), self.batch
        for n, (x, y) in enumerate(canvas.places[len(self.possible_agents) :]):
            name = f"obstacle {n}"
            canvas.shapes.append(Circle(x, y, 0.2, color="grid", key=name, label=name))
        chasers, prey = AGENT_COLORS[:2]  # a colour for each side, as on the learning curve
        canvas.add_agents([chasers] * batch.num_adversaries + [prey] * batch.num_good)
        if agent is not None:
            canvas.add_controls(agent)
        return canvas.scene("Caught!" if batch.catches().any() else f"{chasers} chases {prey}")


# Reference: you know where your partner should go, and your partner knows where you should.

WORDS = 10
LANDMARKS = ("red", "green", "blue")
REFERENCE_RGB = 0.25 + 0.5 * np.eye(3)  # how each landmark's colour appears in an observation


class ReferenceBatch(ParticleBatch):
    """Many worlds of `Reference`, stepped in one call. Arrays are [world, agent, ...].

    >>> observations, info = ReferenceBatch(worlds=64).reset(seed=0)
    >>> observations.shape
    (64, 2, 21)
    """

    metadata = {"cooperative": True, "hidden_information": True}
    words = WORDS

    def __init__(
        self,
        worlds: int = 128,
        local_ratio: float = 0.5,
        max_cycles: int = 25,
        continuous_actions: bool = False,
    ) -> None:
        self.local_ratio = require_between("local_ratio", local_ratio)
        agents = [Body(f"agent_{n}", 0.05, solid=False) for n in range(2)]
        landmarks = [Body(f"{color} landmark", 0.05, solid=False) for color in LANDMARKS]
        super().__init__(agents, landmarks, worlds, max_cycles, continuous_actions)
        self.wishes = np.zeros((2, self.worlds), int)  # the landmark that each wants its partner at
        self.speech = np.zeros((WORDS, 2, self.worlds))  # [word, speaker, world]

    def observation_parts(self, agent: str) -> list[Part]:
        self.seat(agent)
        return [
            Part("velocity", arrow=True),
            *(Part(f"{color} landmark", arrow=True) for color in LANDMARKS),
            Part("partner's goal (RGB)", 3),
            Part("word heard", WORDS),
        ]

    def _reset_worlds(self, rng: np.random.Generator, worlds: slice) -> None:
        wishes = self.wishes[:, worlds]
        wishes[:] = rng.integers(len(LANDMARKS), size=wishes.shape)
        self.speech[:, :, worlds] = 0
        super()._reset_worlds(rng, worlds)

    def _say(self, speech: np.ndarray) -> None:
        self.speech[:] = speech

    def _observe(self) -> list[np.ndarray]:
        return [
            self.physics.velocity.swapaxes(0, 1),
            self._flat(self.physics.offset[:, :, 2:]),
            REFERENCE_RGB[:, self.wishes].swapaxes(0, 1),
            self.speech[:, ::-1].swapaxes(0, 1),  # reversed, so that each hears the other
        ]

    def _reward(self) -> np.ndarray:
        partner = self._others
        local = -self.physics.distance[partner, 2 + self.wishes, np.arange(self.worlds)]
        return local.mean(axis=0) * (1 - self.local_ratio) + local * self.local_ratio


class Reference(ParticleWorld):
    """Each of two agents must talk the other to a landmark. A twin of mpe2's `simple_reference`.

    Agents: `agent_0` and `agent_1`.
    Actions: move + 5 * word, with the moves of `Spread` and words from 0 to 9 that mean nothing
        until the agents agree. With `continuous_actions`, 5 + 10 strengths.
    Observation: 21 numbers: velocity, the way to the red, green and blue landmarks, the colour of
        the *partner's* goal as RGB, and the word that the partner said last, one-hot.
    Rewards: (1 - local_ratio) * shared + local_ratio * local, on every step.
        local: minus the distance from the partner to its goal
        shared: the mean of the two local rewards
    Ending: both are truncated after `max_cycles` steps.

    >>> env = Reference()
    >>> observations, infos = env.reset(seed=0)
    >>> observations, *_ = env.step({"agent_0": 5 * 7, "agent_1": 0})  # stay, and say word 7
    >>> int(observations["agent_1"][11:].argmax())
    7
    """

    metadata = metadata_for("reference_v0", fps=10)
    action_names = tuple(f"{move}, say {word}" for word in range(WORDS) for move in MOVES)
    batch: ReferenceBatch

    def __init__(
        self,
        local_ratio: float = 0.5,
        max_cycles: int = 25,
        continuous_actions: bool = False,
        render_mode: str | None = None,
    ) -> None:
        super().__init__(
            ReferenceBatch(1, local_ratio, max_cycles, continuous_actions), render_mode
        )

    def scene(self, agent: str | None = None) -> Scene:
        """From an agent's seat, its own goal is left out: only its partner knows that."""
        canvas = Canvas(self, follow=agent)
        goals, speech = self.batch.wishes[::-1, 0].tolist(), self.batch.speech[:, :, 0].T
        known = [seat for seat, name in enumerate(self.possible_agents) if name != agent]
        for seat in known:
            ends = *canvas.places[seat], *canvas.places[2 + goals[seat]]
            color = LANDMARKS[goals[seat]]
            canvas.shapes.append(Line(*ends, stroke=0.008, color=color, key=f"goal{seat}"))
        for n, color in enumerate(LANDMARKS):
            gaps = canvas.physics.distance[:, 2 + n, 0]
            there = any(goals[seat] == n and gaps[seat] < 0.15 for seat in known)
            canvas.add_landmark(n, color, opacity=0.6 if there else 0.25)
        canvas.add_agents(["purple", "orange"])  # seat 0 is not blue here, because a landmark is
        for seat, said in enumerate(speech):
            if said.any():
                canvas.add_speech(seat, str(said.argmax()), width=0.24)
        if agent is not None:
            self._add_controls(canvas, agent, int(speech[self.batch.seat(agent)].argmax()))
        return canvas.scene(", ".join(f"agent_{s}'s goal is {LANDMARKS[goals[s]]}" for s in known))

    def _add_controls(self, canvas: Canvas, agent: str, saying: int) -> None:
        """Moves repeat the last word. A row of buttons, and the digit keys, change it."""
        canvas.add_controls(agent, saying)
        size = 0.1 * canvas.zoom
        for word in range(WORDS):
            x, y = canvas.x + (word - 4.5) * 2.2 * size, canvas.y + canvas.edge - 1.3 * size
            action = canvas.keys[str(word)] = canvas.action(0, word)
            color = "sky" if word == saying else "grid"
            canvas.shapes += [
                Circle(
                    x, y, size, color=color, action=action, label=f"say {word}", key=f"say{word}"
                ),
                Text(x, y, str(word), size=size, key=f"digit{word}"),
            ]


# Directions: one agent knows the goal but cannot move, and the other moves but cannot speak.

WORD_NAMES = ("ka", "mi", "zu")
DIRECTIONS_RGB = 0.15 + 0.5 * np.eye(3)  # how each landmark's colour appears in an observation
SPEAKER, LISTENER = 0, 1


class DirectionsBatch(ParticleBatch):
    """Many worlds of `Directions`, stepped in one call. Arrays are [world, agent, ...].

    The speaker's three numbers are padded with zeros to the listener's length.

    >>> observations, info = DirectionsBatch(worlds=64).reset(seed=0)
    >>> observations.shape
    (64, 2, 11)
    """

    metadata = {"cooperative": True, "hidden_information": True}

    def __init__(self, worlds: int = 32, max_cycles: int = 25) -> None:
        agents = [
            Body("speaker_0", 0.075, solid=False, thrust=0),
            Body("listener_0", 0.075, solid=False),
        ]
        landmarks = [Body(f"{color} landmark", 0.04, solid=False) for color in LANDMARKS]
        super().__init__(agents, landmarks, worlds, max_cycles, continuous_actions=False)
        self.action_spaces["speaker_0"] = spaces.Discrete(len(WORD_NAMES))
        self.goals = np.zeros(self.worlds, int)
        self.speech = np.zeros((len(WORD_NAMES), self.worlds))  # the latest word, one-hot

    def observation_parts(self, agent: str) -> list[Part]:
        if self.seat(agent) == SPEAKER:
            return [Part("goal (RGB)", 3)]
        return [
            Part("velocity", arrow=True),
            *(Part(f"{color} landmark", arrow=True) for color in LANDMARKS),
            Part("word heard", len(WORD_NAMES)),
        ]

    def advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self.speech = np.eye(len(WORD_NAMES))[:, actions[:, SPEAKER]]
        return super().advance(actions)  # where a word is a push, but the speaker has no thrust

    def _read_actions(self, given: Any) -> np.ndarray:
        actions = super()._read_actions(given)
        word = actions[:, SPEAKER].max()
        if word >= len(WORD_NAMES):
            raise illegal_action("speaker_0", word, f"its words are 0 to {len(WORD_NAMES) - 1}")
        return actions

    def _reset_worlds(self, rng: np.random.Generator, worlds: slice) -> None:
        goals = self.goals[worlds]
        goals[:] = rng.integers(len(LANDMARKS), size=goals.shape)
        self.speech[:, worlds] = 0
        super()._reset_worlds(rng, worlds)

    def _observe(self) -> list[np.ndarray]:
        landmarks = self._flat(self.physics.offset[:, :, 2:])[LISTENER]
        listener = np.concatenate([self.physics.velocity[:, LISTENER], landmarks, self.speech])
        speaker = np.zeros_like(listener)
        speaker[:3] = DIRECTIONS_RGB[:, self.goals]
        return [np.stack([speaker, listener])]

    def _reward(self) -> np.ndarray:
        distance = self.physics.distance[LISTENER, 2 + self.goals, np.arange(self.worlds)]
        return np.tile(-(distance**2), (2, 1))


class Directions(ParticleWorld):
    """A speaker must talk a listener to a landmark. A twin of mpe2's `simple_speaker_listener`.

    Agents: `speaker_0`, which cannot move, and `listener_0`, which cannot speak.
    Actions: for the speaker, one of three words, which mean nothing until the agents agree. For
        the listener, the five moves of `Spread`.
    Observation: the speaker sees 3 numbers, the goal's colour as RGB. The listener sees 11: its
        velocity, the way to the red, green and blue landmarks, and the latest word, one-hot.
    Rewards: minus the squared distance from the listener to the goal, to both, on every step.
    Ending: both are truncated after `max_cycles` steps.

    >>> env = Directions()
    >>> observations, infos = env.reset(seed=0)
    >>> observations, *_ = env.step({"speaker_0": 2, "listener_0": 0})
    >>> observations["listener_0"][8:]
    array([0., 0., 1.], dtype=float32)
    """

    metadata = metadata_for("directions_v0", fps=10)
    action_names: Any = {"speaker_0": WORD_NAMES, "listener_0": MOVES}
    batch: DirectionsBatch

    def __init__(self, max_cycles: int = 25, render_mode: str | None = None) -> None:
        super().__init__(DirectionsBatch(1, max_cycles), render_mode)

    def scene(self, agent: str | None = None) -> Scene:
        """The listener is not shown the goal. The speaker has a button for each word."""
        seat = None if agent is None else self.batch.seat(agent)
        canvas, goal = Canvas(self, follow="listener_0"), int(self.batch.goals[0])
        if seat != LISTENER:
            ends = *canvas.places[LISTENER], *canvas.places[2 + goal]
            canvas.shapes.append(Line(*ends, stroke=0.008, color=LANDMARKS[goal], key="goal"))
        for n, color in enumerate(LANDMARKS):
            canvas.add_landmark(n, color, opacity=0.3)
        canvas.add_agents(["purple", "orange"], marks="SL")
        speech = self.batch.speech[:, 0]
        if speech.any():
            canvas.add_speech(SPEAKER, WORD_NAMES[speech.argmax()], width=0.3)
        if seat == LISTENER:
            canvas.add_controls("listener_0")
            return canvas.scene("only the speaker knows the goal")
        if seat == SPEAKER:
            self._add_words(canvas)
        return canvas.scene(f"the goal is {LANDMARKS[goal]}")

    def _add_words(self, canvas: Canvas) -> None:
        """A button for each word, and its first letter as a key."""
        size = 0.15 * canvas.zoom
        for word, name in enumerate(WORD_NAMES):
            x, y = canvas.x + (word - 1) * 2.4 * size, canvas.y + canvas.edge - 1.1 * size
            canvas.keys[name[0]] = word
            canvas.shapes += [
                Circle(x, y, size, color="grid", action=word, label=name, key=f"say {name}"),
                Text(x, y, name, size=0.8 * size, key=f"word {name}"),
            ]


# For the AEC API: what `pettingzoo.make("aec", "marl_teach/spread-v0")` calls, and so on.
spread_aec = partial(as_aec, Spread)
tag_aec = partial(as_aec, Tag)
reference_aec = partial(as_aec, Reference)
