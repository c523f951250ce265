"""Two cooperative games that last two steps: `TwoStep` and `Signalling`."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from marl_teach.drawing import AGENT_COLORS, Circle, Line, Rect, Scene, Shape, Text
from marl_teach.envs.base.game import metadata_for
from marl_teach.envs.base.parallel import Simultaneous
from marl_teach.runtime.arguments import require_count

# The two-step game of the QMIX paper (Rashid and others, 2018).

ACTIONS = ("A", "B")
STATES = ("start", "table A", "table B")
START = 0
PAYOFFS = np.array(  # [state, agent_0's action, agent_1's action]
    [[[0, 0], [0, 0]], [[7, 7], [7, 7]], [[0, 1], [1, 8]]], float
)
LEFTS, TOP = (0.9, 4.9), 2.6  # where the two tables are drawn


class TwoStep(Simultaneous):
    """A team picks one of two payoff tables, and then plays it. A `ParallelEnv`.

    In the first step `agent_0` picks the table, and what `agent_1` plays makes no difference. Table
    A pays 7 whatever they do. Table B pays 8 if both play B, 1 if only one does, and otherwise 0.
    No sum of a value for each agent's action fits table B, which is why VDN settles for 7.

    Actions: 0 for A, 1 for B.
    Observation: float32, one-hot: at the start, at table A or at table B. `state()` is the same.
    Rewards: 0 for the first step, and then the table's payoff, to both agents.
    Ending: terminates after the second step.

    >>> env = TwoStep()
    >>> _ = env.reset()
    >>> [env.step({"agent_0": 1, "agent_1": 1})[1]["agent_0"] for _ in range(2)]
    [0.0, 8.0]
    """

    metadata = metadata_for("two_step_v0", fps=1, kind="cooperative", hidden=False)
    action_names = ACTIONS

    def __init__(self, *, render_mode: str | None = None) -> None:
        self.state_space = seen = spaces.Box(0, 1, (len(STATES),))
        super().__init__(["agent_0", "agent_1"], seen, spaces.Discrete(len(ACTIONS)), render_mode)
        self._start({})

    def _start(self, options: Mapping[str, Any]) -> None:
        self._state = START  # which of STATES
        self._last: list[int] | None = None  # what was played at the table

    def _play(self, actions: list[int]) -> tuple[list[float], bool]:
        reward = PAYOFFS[self._state, actions[0], actions[1]]
        if self._state == START:
            self._state = 1 + actions[0]
        else:
            self._last = actions
        return [reward, reward], self._last is not None

    def _observe(self, seat: int) -> np.ndarray:
        return self.state()

    def state(self) -> np.ndarray:
        """Where the team is, one-hot: what a mixer is shown."""
        self.require_reset()
        return np.eye(len(STATES), dtype=np.float32)[self._state]

    def scene(self, agent: str | None = None) -> Scene:
        """The start and both tables. `agent` clicks A or B at the fork, then a row or a column."""
        self.require_reset()
        state = self._state
        seat = self._seat(agent) if agent is not None and self.agents else None
        shapes: list[Shape] = [Text(3.9, 0.2, "agent_0 picks a table", size=0.26, color="muted")]
        for action, left in enumerate(LEFTS):
            opacity = 1.0 if state in (START, 1 + action) else 0.3
            shapes.append(Line(3.9, 0.7, left + 1, 1.45, color="muted", opacity=opacity))
            box = left + 0.2, 1.25, 1.6, 0.6
            shapes.append(Rect(*box, corner=0.3, color="board"))
            name = STATES[1 + action]
            shapes.append(Text(left + 1, 1.55, name, size=0.28, bold=True, opacity=opacity))
            if state == START and seat is not None:
                label = name if seat == 0 else f"{ACTIONS[action]}, which changes nothing"
                shapes.append(Rect(*box, corner=0.3, color="none", action=action, label=label))
            shapes += _table(PAYOFFS[1 + action], left, opacity)

        left = LEFTS[state - 1]
        here = (3.9, 0.7) if state == START else (left - 0.35, TOP - 0.3)
        shapes.append(Circle(*here, 0.16, key="team", label="the team"))
        if self._last is not None:
            cell = left + self._last[1] + 0.04, TOP + self._last[0] + 0.04, 0.92, 0.92
            shapes.append(Rect(*cell, corner=0.12, stroke=0.05, label="played"))
        elif state != START and seat is not None:
            for action, name in enumerate(ACTIONS):
                row, column = (left - 0.6, TOP + action, 2.6, 1), (left + action, TOP - 0.6, 1, 2.6)
                area = column if seat else row
                shapes.append(Rect(*area, corner=0.12, color="none", action=action, label=name))
        for n, role in enumerate(["then agent_0 picks a row,", "and agent_1 a column"]):
            shapes.append(Text(3.9, TOP + 2.3 + 0.32 * n, role, size=0.24, color=AGENT_COLORS[n]))
        return Scene(shapes, bounds=(0, -0.1, 7.6, TOP + 2.9), keys={"a": 0, "b": 1})

    def text(self) -> str:
        """Where the team is, and what it may earn there."""
        self.require_reset()
        state = self._state
        if state == START:
            return "start: agent_0 picks table A or table B"
        lines = [f"{STATES[state]}: agent_0 picks a row, and agent_1 a column", "   A  B"]
        lines += [
            f"{name}  {a:g}  {b:g}" for name, (a, b) in zip(ACTIONS, PAYOFFS[state], strict=True)
        ]
        if self._last is not None:
            lines.append("played: " + " and ".join(ACTIONS[action] for action in self._last))
        return "\n".join(lines)


def _table(payoffs: np.ndarray, left: float, opacity: float) -> list[Shape]:
    shapes: list[Shape] = []
    for n, name in enumerate(ACTIONS):
        edges = (left - 0.3, TOP + n + 0.5), (left + n + 0.5, TOP - 0.3)
        for (x, y), color in zip(edges, AGENT_COLORS, strict=False):
            shapes.append(Text(x, y, name, size=0.34, bold=True, color=color, opacity=opacity))
    for (row, column), payoff in np.ndenumerate(payoffs):
        x, y = left + column, TOP + row
        shapes.append(Rect(x + 0.04, y + 0.04, 0.92, 0.92, corner=0.12, color="board"))
        shapes.append(Text(x + 0.5, y + 0.5, f"{payoff:g}", size=0.44, bold=True, opacity=opacity))
    return shapes


# The signalling game of David Lewis (*Convention*, 1969): the smallest that has a language.

MOST = 100
THINGS = ["apple", "boat", "cloud", "drum", "egg", "fox", "gate", "hill", "ink", "jar"]
THINGS += [f"no. {n}" for n in range(len(THINGS), MOST)]
WORDS = ["kmztvlnrsbdfghjpwycx"[n % 20] + "aiuoe"[(n + n // 20) % 5] for n in range(MOST)]
SENDER, RECEIVER = 0, 1


class Signalling(Simultaneous):
    """The sender must make the receiver pick a secret thing, with one word. A `ParallelEnv`.

    In the first step the sender says a word, and in the second the receiver guesses. What an agent
    plays in the other's step is ignored. No word means anything until the two agree that it does.
    There are twice as many `words` as `meanings` unless you say otherwise: with none to spare,
    learners often get stuck with one word for two things.

    Agents: `sender` and `receiver`.
    Actions: the number of a word for the sender, and of a meaning for the receiver. Their names
        are in `word_names` and `meaning_names`.
    Observation: int8. The receiver sees the word, one-hot, or zeros before it is said. The sender
        sees the meaning, one-hot, and then the same. `state()` is the sender's observation.
    Rewards: 1 to both for a right guess, and otherwise 0.
    Ending: terminates after the second step.

    >>> env = Signalling(meanings=3, words=3)
    >>> observations, _ = env.reset(seed=0)
    >>> observations, *_ = env.step({"sender": observations["sender"].argmax(), "receiver": 0})
    >>> env.step({"sender": 0, "receiver": observations["receiver"].argmax()})[1]
    {'sender': 1.0, 'receiver': 1.0}
    """

    metadata = metadata_for("signalling_v0", fps=1, kind="cooperative", hidden=True)

    def __init__(
        self, meanings: int = 5, words: int | None = None, *, render_mode: str | None = None
    ) -> None:
        self.meanings = require_count("meanings", meanings, 2, MOST)
        usual = min(2 * self.meanings, MOST)
        self.words = usual if words is None else require_count("words", words, 2, MOST)
        self.meaning_names, self.word_names = THINGS[: self.meanings], WORDS[: self.words]
        self.state_space = spaces.Box(0, 1, (self.meanings + self.words,), np.int8)
        seen = {"sender": self.state_space, "receiver": spaces.Box(0, 1, (self.words,), np.int8)}
        chosen = {"sender": spaces.Discrete(self.words), "receiver": spaces.Discrete(self.meanings)}
        super().__init__(["sender", "receiver"], seen, chosen, render_mode)
        self._word: int | None = None
        self._guess: int | None = None

    @property
    def action_names(self) -> dict[str, list[str]]:
        """What each agent's actions are called in this step."""
        if self._word is None:
            return {"sender": self.word_names, "receiver": ["listen"] * self.meanings}
        return {"sender": ["wait"] * self.words, "receiver": self.meaning_names}

    def _start(self, options: Mapping[str, Any]) -> None:
        self._meaning = int(self.np_random.integers(self.meanings))
        self._word = self._guess = None

    def _play(self, actions: list[int]) -> tuple[list[float], bool]:
        if self._word is None:
            self._word = actions[SENDER]
        else:
            self._guess = actions[RECEIVER]
        return [self._guess == self._meaning] * 2, self._guess is not None

    def _observe(self, seat: int) -> np.ndarray:
        return self.state()[0 if seat == SENDER else self.meanings :]

    def state(self) -> np.ndarray:
        """The meaning and the word, each one-hot: what a centralised critic is shown."""
        self.require_reset()
        state = np.zeros(self.meanings + self.words, np.int8)
        state[self._meaning] = 1
        if self._word is not None:
            state[self.meanings + self._word] = 1
        return state

    def scene(self, agent: str | None = None) -> Scene:
        """The meaning, the word and the guess. The receiver sees the meaning only at the end."""
        self.require_reset()
        meaning, word, guess = self._meaning, self._word, self._guess
        seat = None if agent is None else self._seat(agent)
        secret = seat == RECEIVER and guess is None
        verdict = (
            AGENT_COLORS[RECEIVER] if guess is None else "green" if guess == meaning else "red"
        )
        cards = [
            ("the sender means", "?" if secret else THINGS[meaning], AGENT_COLORS[SENDER]),
            ("and says", "…" if word is None else f"“{WORDS[word]}”", "ink"),
            ("the receiver picks", "…" if guess is None else THINGS[guess], verdict),
        ]
        shapes: list[Shape] = []
        for n, (title, text, color) in enumerate(cards):
            shapes += [
                Text(1.25 + 2.75 * n, 0.25, title, size=0.24, color="muted"),
                Rect(2.75 * n + 0.1, 0.55, 2.3, 1.2, corner=0.2, color="board"),
                Text(1.25 + 2.75 * n, 1.15, text, size=0.5, bold=True, color=color),
            ]
        shapes += [Text(x, 1.15, "→", size=0.36, color="muted") for x in (2.625, 5.375)]
        if guess is not None:
            words = "Understood." if guess == meaning else "Misunderstood."
            shapes.append(Text(4, 2.5, words, size=0.4, bold=True, color=verdict))
        elif seat == self.steps:
            shapes += _buttons([self.word_names, self.meaning_names][seat])
        elif seat is not None:
            shapes += _buttons(["see the guess" if seat == SENDER else "listen"])
        rows = math.ceil(max(self.words, self.meanings) / 5)
        return Scene(shapes, bounds=(0, 0, 8, 2.2 + 0.8 * rows))

    def text(self) -> str:
        """The meaning, the word and the guess, so far."""
        self.require_reset()
        lines = [f"the sender means {THINGS[self._meaning]}"]
        if self._word is not None:
            lines.append(f"and says {WORDS[self._word]!r}")
        if self._guess is not None:
            lines.append(f"the receiver picks {THINGS[self._guess]}")
        return "\n".join(lines)


def _buttons(names: Sequence[str]) -> list[Shape]:
    """A button for each action, in centred rows of up to five."""
    columns, shapes = min(len(names), 5), list[Shape]()
    width = 1.58 if columns > 1 else 2.8
    for action, name in enumerate(names):
        row, column = divmod(action, columns)
        x, y = 4 + (column - columns / 2) * width, 2.15 + 0.8 * row
        box = x + 0.06, y, width - 0.12, 0.68
        shapes += [
            Rect(*box, corner=0.34, color="grid", action=action, label=name),
            Text(x + width / 2, y + 0.34, name, size=0.3),
        ]
    return shapes
