"""Dec-Tiger (Nair and others, 2003): a small game that a team cannot win without memory."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from marl_teach.drawing import AGENT_COLORS, Circle, Line, Rect, Scene, Shape, Text
from marl_teach.envs.base.game import metadata_for
from marl_teach.envs.base.parallel import Simultaneous
from marl_teach.runtime.arguments import require_count

SIDES = ("left", "right")
ACTIONS = ("open left", "open right", "listen")
LISTEN = 2
ACCURACY = 0.85  # how often a growl comes from the tiger's side, when both agents listen
REWARDS = np.array(  # [the tiger's side, agent_0's action, agent_1's action]
    [
        [[-50, -100, -101], [-100, 20, 9], [-101, 9, -2]],
        [[20, -100, 9], [-100, -50, -101], [9, -101, -2]],
    ],
    float,
)
WIDTH, ROUNDS_SHOWN = 8.0, 4


class Round(NamedTuple):
    """Where the tiger was, and by seat what each agent did and then heard."""

    tiger: int
    actions: list[int]
    growls: list[int]


class Tiger(Simultaneous):
    """Two agents who cannot talk face two doors: a tiger's, and the gold's. A `ParallelEnv`.

    If both listen, each hears a growl of its own, which is on the tiger's side 85% of the time. If
    anybody opens a door, the tiger is placed anew and that round's growls are random. Neither agent
    sees what the other did or heard. In 3 rounds the best return is 5.19, and without memory -6.

    Actions: 0 opens the left door, 1 opens the right door, and 2 listens.
    Observation: float32. The latest growl, one-hot as left or right, or zeros at the start; and
        then the round, one-hot. `state()` has the tiger's side in place of the growl.
    Rewards: the same for both. Listening together costs 2. The gold pays 20 if both open its door,
        and 9 if one listens. The tiger costs 50 if both open its door, 101 if one listens, and 100
        if they open different doors.
    Ending: terminates after `horizon` rounds.

    >>> env = Tiger()
    >>> _ = env.reset(seed=0)
    >>> observations, rewards, *_ = env.step({"agent_0": 2, "agent_1": 2})
    >>> observations["agent_0"].tolist(), rewards["agent_0"]
    ([1.0, 0.0, 0.0, 1.0, 0.0], -2.0)
    """

    metadata = metadata_for("tiger_v0", fps=1, kind="cooperative", hidden=True)
    action_names = ACTIONS

    def __init__(self, horizon: int = 3, *, render_mode: str | None = None) -> None:
        self.horizon = require_count("horizon", horizon, 1, 100)
        self.state_space = seen = spaces.Box(0, 1, (len(SIDES) + self.horizon,))
        super().__init__(["agent_0", "agent_1"], seen, spaces.Discrete(len(ACTIONS)), render_mode)
        self._tiger = 0
        self._rounds: list[Round] = []

    def _start(self, options: Mapping[str, Any]) -> None:
        self._tiger, self._rounds = int(self.np_random.random() < 0.5), []

    def _play(self, actions: list[int]) -> tuple[list[float], bool]:
        tiger, accuracy = self._tiger, ACCURACY
        if actions != [LISTEN, LISTEN]:
            self._tiger, accuracy = int(self.np_random.random() < 0.5), 0.5
        growls = [
            self._tiger if self.np_random.random() < accuracy else 1 - self._tiger for _ in actions
        ]
        self._rounds.append(Round(tiger, actions, growls))
        reward = REWARDS[tiger, actions[0], actions[1]]
        return [reward, reward], len(self._rounds) == self.horizon

    def _observe(self, seat: int) -> np.ndarray:
        return self._encode(self._rounds[-1].growls[seat] if self._rounds else None)

    def _encode(self, side: int | None) -> np.ndarray:
        vector = np.zeros(len(SIDES) + self.horizon, np.float32)
        if side is not None:
            vector[side] = 1
        if len(self._rounds) < self.horizon:
            vector[len(SIDES) + len(self._rounds)] = 1
        return vector

    def state(self) -> np.ndarray:
        """The tiger's side and the round, each one-hot: what a mixer or a critic is shown."""
        self.require_reset()
        return self._encode(self._tiger)

    def history(self, agent: str) -> list[tuple[int, int]]:
        """An agent's action and growl in each round so far, which is all that it can know."""
        seat = self._seat(agent)
        return [(each.actions[seat], each.growls[seat]) for each in self._rounds]

    def scene(self, agent: str | None = None) -> Scene:
        """The doors and the latest rounds. Until the end, `agent` sees only its own history."""
        self.require_reset()
        seat = self._seat(agent) if agent is not None and self.agents else None
        tiger = self._tiger if self.agents else self._rounds[-1].tiger
        title = f"Round {self.steps + 1} of {self.horizon}" if self.agents else "In the last round"
        shapes: list[Shape] = [Text(WIDTH / 2, 0.25, title, size=0.28, color="muted")]
        for side, x in enumerate([1.7, WIDTH - 1.7]):
            door = x - 0.9, 0.6, 1.8, 2.4
            action, label = (None, "") if seat is None else (side, ACTIONS[side])
            shapes.append(Rect(*door, corner=0.15, color="board", action=action, label=label))
            shapes.append(Rect(*door, corner=0.15, color="muted", stroke=0.04))
            if seat is None:
                shapes += _tiger(x, 1.8) if side == tiger else _gold(x, 1.8)
            else:
                shapes.append(Text(x, 1.6, "?", size=0.9, bold=True, color="muted"))
                shapes.append(Text(x, 2.6, label, size=0.26))
        if seat is not None:
            button = WIDTH / 2 - 0.9, 1.45, 1.8, 0.7
            shapes.append(Rect(*button, corner=0.35, color="grid", action=LISTEN, label="listen"))
            shapes.append(Text(WIDTH / 2, 1.8, "listen", size=0.3))
        bottom = 3.75 + 0.4 * min(self.horizon, ROUNDS_SHOWN)
        keys = {"a": 0, "d": 1, "s": LISTEN}
        return Scene(shapes + self._log(seat), bounds=(0, 0, WIDTH, bottom), keys=keys)

    def _log(self, viewer: int | None) -> list[Shape]:
        """A column for each agent, with a line for each of the latest rounds."""
        shapes: list[Shape] = []
        for seat, agent in enumerate(self.possible_agents):
            x = 2.3 + 3.7 * seat
            shapes.append(Text(x, 3.4, agent, size=0.26, bold=True, color=AGENT_COLORS[seat]))
            latest = list(enumerate(self.history(agent), 1))[-ROUNDS_SHOWN:]
            for row, (number, (action, growl)) in enumerate(latest):
                y, is_known = 3.8 + 0.4 * row, viewer in (None, seat)
                words = f"{ACTIONS[action]}, heard {SIDES[growl]}" if is_known else "?"
                shapes.append(Text(x, y, words, size=0.25, color="ink" if is_known else "muted"))
                if seat == 0:
                    shapes.append(Text(0.3, y, str(number), size=0.25, color="muted"))
        return shapes

    def text(self) -> str:
        """What both agents did and heard, and where the tiger is."""
        self.require_reset()
        lines = []
        for each in self._rounds:
            moves = zip(self.possible_agents, each.actions, each.growls, strict=True)
            told = [f"{agent}: {ACTIONS[a]}, heard {SIDES[growl]}" for agent, a, growl in moves]
            lines.append("; ".join([f"tiger on the {SIDES[each.tiger]}", *told]))
        if self.agents:
            lines.append(f"round {self.steps + 1}: the tiger is on the {SIDES[self._tiger]}")
        return "\n".join(lines)


def _tiger(x: float, y: float) -> list[Shape]:
    dark, white = "#22272e", "#ffffff"  # its own colours, in either theme
    shapes: list[Shape] = [
        Circle(x + side * 0.45, y - 0.48, 0.2, color="orange") for side in (-1, 1)
    ]
    shapes.append(Circle(x, y, 0.65, color="orange", label="the tiger"))
    for side in (-1, 1):
        shapes.append(Circle(x + side * 0.14, y + 0.3, 0.19, color=white))
        shapes.append(Circle(x + side * 0.24, y - 0.1, 0.07, color=dark))
        for down in (0.02, 0.2):
            ends = x + side * 0.6, y + down, x + side * 0.42, y + down + 0.03
            shapes.append(Line(*ends, stroke=0.06, color=dark))
    for across in (-0.16, 0, 0.16):
        shapes.append(
            Line(x + across, y - 0.6, x + across * 0.7, y - 0.36, stroke=0.06, color=dark)
        )
    return [*shapes, Circle(x, y + 0.17, 0.09, color=dark)]


def _gold(x: float, y: float) -> list[Shape]:
    shapes: list[Shape] = []
    for across, down in [(-0.29, 0.25), (0.29, 0.25), (0, -0.25)]:
        shapes.append(Circle(x + across, y + down, 0.27, color="yellow", label="the gold"))
        shapes.append(Circle(x + across, y + down, 0.27, color="orange", stroke=0.04))
    return shapes
