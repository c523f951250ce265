"""A shared pond that can be fished to death: Hardin's tragedy of the commons (1968)."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from marl_teach.drawing import AGENT_COLORS, Circle, Line, Rect, Scene, Shape, Text
from marl_teach.envs.base.game import metadata_for
from marl_teach.envs.base.parallel import Simultaneous
from marl_teach.runtime.arguments import require_between, require_count

FISH_EACH = 6  # a full pond holds this many for each player
QUOTA = 1  # the most that a player can land in a round without a fine
WIDTH, ROW = 8.0, 0.62  # of the picture, and of one player's part of it


class Commons(Simultaneous):
    """Several players fish one pond, as a `ParallelEnv`. What they leave in it breeds.

    The pond starts full, with 6 fish for each player. After each round it grows by the share
    `regrowth`, rounded down, until it is full. By default, one fish each a round can go on for
    ever. If more are wanted than there are, the last ones are handed round in a random order.

    Agents: "player_0", "player_1" and so on, up to 6 `players`.
    Actions: how many fish to take, from 0 to 3.
    Observation: the whole state, the same for all: how many fish the pond holds.
    Rewards: 1 for each fish landed, less `fine` for each after a round's first. The share
        `sharing` of everybody's reward then goes into a pool, which is split evenly.
    Ending: all terminate when the pond is empty, and are truncated after `max_steps` rounds.

    `stock` is the number of fish in the pond, and `landed` has each seat's catch so far.

    >>> env = Commons(players=2)
    >>> observations, infos = env.reset(seed=0)
    >>> env.step({"player_0": 3, "player_1": 1})[1]
    {'player_0': 3.0, 'player_1': 1.0}
    >>> env.stock  # 8 of the 12 were left, and one was born
    9
    """

    metadata = metadata_for("commons_v0", fps=2, kind="mixed", hidden=False)
    action_names = ["rest", "take 1", "take 2", "take 3"]

    def __init__(
        self,
        players: int = 4,
        *,
        regrowth: float = 0.2,
        fine: float = 0.0,
        sharing: float = 0.0,
        max_steps: int = 30,
        render_mode: str | None = None,
    ) -> None:
        players = require_count("players", players, most=len(AGENT_COLORS))
        self.regrowth = require_between("regrowth", regrowth)
        self.fine = require_between("fine", fine, 0, 1000)
        self.sharing = require_between("sharing", sharing)
        self.capacity = FISH_EACH * players
        self.metadata = self.metadata | {"cooperative": self.sharing == 1}
        agents = [f"player_{seat}" for seat in range(players)]
        seen, chosen = spaces.Discrete(self.capacity + 1), spaces.Discrete(len(self.action_names))
        super().__init__(agents, seen, chosen, render_mode, require_count("max_steps", max_steps))
        self._start({})

    def _start(self, options: Mapping[str, Any]) -> None:
        self.stock, self._born = self.capacity, 0
        self.landed = [0] * len(self.possible_agents)
        self._catches = self.landed[:]  # those of the latest round

    def _play(self, actions: list[int]) -> tuple[list[float], bool]:
        catches = actions if sum(actions) <= self.stock else self._hand_round(actions)
        left = self.stock - sum(catches)
        births = math.floor(left * self.regrowth + 1e-9)  # a float may fall just short of a whole
        self._born = min(births, self.capacity - left)
        self.stock, self._catches = left + self._born, catches
        self.landed = [before + catch for before, catch in zip(self.landed, catches, strict=True)]
        earned = [catch - self.fine * max(0, catch - QUOTA) for catch in catches]
        mean = sum(earned) / len(earned)
        return [(1 - self.sharing) * own + self.sharing * mean for own in earned], self.stock == 0

    def _hand_round(self, wanted: list[int]) -> list[int]:
        """Everybody's first fish, then everybody's second, for as long as they last."""
        order = self.np_random.permutation(len(wanted)).tolist()
        queue = [seat for fish in range(max(wanted)) for seat in order if wanted[seat] > fish]
        return [queue[: self.stock].count(seat) for seat in range(len(wanted))]

    def _observe(self, seat: int) -> np.int64:
        return np.int64(self.stock)

    def scene(self, agent: str | None = None) -> Scene:
        """The pond, with the newborn fish in green, and the catches. An `agent` has buttons."""
        players = len(self.possible_agents)
        bottom = 0.8 + ROW * players
        shapes: list[Shape] = [
            Text(0.1, 0.25, self._headline(), size=0.26, anchor="start", bold=True),
            Rect(0.1, 0.6, 4.5, bottom - 0.6, corner=0.3, color="sky", opacity=0.25),
            Text(6.55, 0.25, "last catch", size=0.2, color="muted"),
            Text(7.9, 0.25, "in all", size=0.2, color="muted", anchor="end"),
        ]
        for number in range(self.stock):
            row, column = divmod(number, FISH_EACH)
            color = "green" if number >= self.stock - self._born else "muted"
            shapes += _fish(0.68 + 0.7 * column, 0.7 + ROW * (row + 0.5), color)
        for seat, color in enumerate(AGENT_COLORS[:players]):
            y = 0.7 + ROW * (seat + 0.5)
            name = "you" if self.possible_agents[seat] == agent else self.possible_agents[seat]
            shapes.append(Text(4.75, y, name, size=0.22, color=color, anchor="start", bold=True))
            for fish in range(self._catches[seat]):
                shapes += _fish(6.2 + 0.46 * fish, y, color)
            shapes.append(Text(7.9, y, str(self.landed[seat]), size=0.28, anchor="end"))
        if agent is not None and self.agents:
            color = AGENT_COLORS[self._seat(agent)]
            for action, name in enumerate(self.action_names):
                x, y = 0.1 + 1.98 * action, bottom + 0.2
                box = x, y, 1.86, 0.6
                shapes += [
                    Rect(*box, corner=0.12, color=color, opacity=0.2),
                    Text(x + 0.93, y + 0.3, name, size=0.26, bold=True),
                    Rect(*box, corner=0.12, color="none", action=action, label=name),
                ]
        keys = {str(action): action for action in range(len(self.action_names))}
        return Scene(shapes, (0, 0, WIDTH, bottom + (0.1 if agent is None else 0.9)), keys)

    def text(self) -> str:
        """The pond, and what each player has landed."""
        return f"{self._headline()}\nlast catches {self._catches}, in all {self.landed}"

    def _headline(self) -> str:
        return f"{self.stock} of {self.capacity} fish, round {self.steps} of {self.max_steps}"


def _fish(x: float, y: float, color: str) -> list[Shape]:
    tail = [Line(x - 0.1, y, x - 0.23, y + up, stroke=0.07, color=color) for up in (-0.09, 0.09)]
    return [*tail, Circle(x, y, 0.14, color=color), Circle(x + 0.06, y - 0.03, 0.03, color="paper")]
