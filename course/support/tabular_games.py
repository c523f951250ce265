"""Small generated games in the three APIs, on which lessons 14, 21 and 22 run a whole algorithm.

Each is a `Trial`, which knows its exact values and counts what is played. So when a table comes
out wrong, it can work out what each of the usual bugs would have learnt from the same play.
"""

import itertools
import random
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from marl_teach.drawing import COLORS
from marl_teach.envs.base.aec import AECGame
from marl_teach.grading import Mistake
from marl_teach.learn.toolkit.matrix_games import maximin

StateValue = Callable[[np.ndarray], np.ndarray]  # from Q[state, action] to V[state]
Bugs = Mapping[str, tuple[np.ndarray, str]]  # by tag: the table that it leads to, and what to say

TOLERANCE = 0.4
SELDOM = 60  # visits


class Trial:
    """A game's rules as arrays[state, action], and a record of its play.

    Every move has two equally likely outcomes: a last axis for `after` and `rewards`.
    """

    def __init__(self, seed: int, states: int, actions: int, discount: float, name: str) -> None:
        rng, shape = np.random.default_rng(seed), (states, actions)
        self.discount, self.name, self.time_limit, self.budget = discount, name, 0, 10**9
        self.after = np.repeat(rng.integers(states, size=(*shape, 1)), 2, axis=2)
        self.rewards = np.zeros((*shape, 2))
        self.ends, self.legal = np.zeros(shape, bool), np.ones(shape, bool)
        self.signs = np.ones(shape)  # -1 where the next state's value is a rival's
        self.tried, self.cut = np.zeros((2, *shape), int).tolist()
        self._since_start = np.zeros((states, *shape), int).tolist()  # by the episode's first state
        self.rng, self._dice, self._seeds = rng, random.Random(seed), Counter[int | None]()
        self.state, self.steps, self._first, self._length, self._over = 0, 0, 0, 0, True

    def pay(self, means: Any, dice: bool = False, noise: float = 0.45) -> None:
        """Set the rewards. With `dice`, each is `noise` more or less than its mean."""
        self.rewards[:] = np.round(means, 1)[..., None] + dice * np.array([-noise, noise])

    def start(self, seed: int | None) -> int:
        """Begin an episode, in any state."""
        self._seeds[seed] += 1
        if seed is not None:
            self._dice.seed(int(seed))
        self.state, self._length, self._over = self._dice.randrange(len(self.legal)), 0, False
        self._first = self.state
        return self.state

    def play(self, action: Any) -> tuple[float, bool, bool]:
        """The reward, terminated and truncated."""
        state, self.steps, self._length = self.state, self.steps + 1, self._length + 1
        if self._over:
            raise Mistake(
                "It stepped with no episode in progress. Call `env.reset()` first, and again when "
                "an episode is terminated or truncated.",
                tag="no-reset",
            )
        if self.steps > 1.1 * self.budget:
            raise Mistake(
                "It played for longer than it was asked to. Count every step, across episodes.",
                tag="too-many-steps",
            )
        is_number = isinstance(action, int | np.integer) and 0 <= action < self.legal.shape[1]
        if not (is_number and self.legal[state, action]):
            raise Mistake(
                f"In state {state} it played `{action!r:.40}`, and the legal actions are "
                f"`{np.flatnonzero(self.legal[state]).tolist()}`. Both exploring and the greedy "
                "choice must keep to those.",
                tag="illegal",
            )
        outcome = state, action, self._dice.getrandbits(1)
        terminated = self.ends.item(state, action)
        truncated = self._length == self.time_limit and not terminated
        self.tried[state][action] += 1
        self.cut[state][action] += truncated
        self._since_start[self._first][state][action] += 1
        self.state, self._over = self.after.item(outcome), terminated or truncated
        return self.rewards.item(outcome), terminated, truncated

    def best(self, q: np.ndarray) -> np.ndarray:
        """The highest legal value in each state."""
        return np.where(self.legal, q, -np.inf).max(axis=1)

    def as_played(self, q: np.ndarray) -> np.ndarray:
        """The mean value in each state, weighted by how often each action was tried."""
        return np.average(q, axis=1, weights=np.add(self.tried, 1e-9))

    def mask_as_index(self) -> tuple[np.ndarray, str]:
        """The bug of writing `Q[state][mask]`, with a mask of whole numbers."""
        return self.solve(lambda q: np.take_along_axis(q, 1 * self.legal, axis=1).max(axis=1)), (
            "They look ahead only to actions 0 and 1. The mask holds the numbers 0 and 1, so "
            "`Q[state][mask]` takes them for positions. Index with `mask == 1`."
        )

    def solve(self, value: StateValue, shares: Any = None, **changes: Any) -> np.ndarray:
        """Q, if `value` says what a state is worth. `changes` replace the rules' own arrays.

        `shares[row, state, action]` is for a bug that updates the wrong row: the share of that
        row's updates which really came from each state.
        """
        q = np.zeros(self.legal.shape)
        for _ in range(40):
            targets = self._targets(value(q), **changes)
            q = self.legal * (targets if shares is None else (shares * targets).sum(axis=1))
        return q

    def _targets(self, values: np.ndarray, **changes: Any) -> np.ndarray:
        """The mean TD target of each state and action, if the states are worth `values`."""
        rules = vars(self) | changes
        weight = rules["discount"] * rules["signs"] * (1 - rules["ends"])
        return rules["rewards"].mean(axis=2) + weight * values[rules["after"]].mean(axis=2)

    def usual_bugs(self, value: StateValue) -> Bugs:
        """Those that any method with a TD target can have."""
        cut = np.divide(self.cut, np.maximum(self.tried, 1))
        counts = np.array(self._since_start)
        return {
            "stale-state": (
                self.solve(value, counts / counts.sum(axis=1, keepdims=True).clip(1)),
                "They are the result of crediting every step to the episode's first state. After "
                "each update, the next state must become the state.",
            ),
            "same-state": (
                self.solve(value, after=np.indices(self.after.shape)[0]),
                "They look ahead to the state that was just left. The target takes the value of "
                "the next state.",
            ),
            "time-limit": (
                self.solve(value, ends=np.maximum(self.ends, cut)),
                "They are the result of treating the time limit as an ending. When `truncated`, "
                "reset, but keep the next state's value in the target.",
            ),
            "no-bootstrap": (
                self.solve(value, discount=0),
                "They are just the rewards. Add the next state's discounted value to the target.",
            ),
            "no-discount": (
                self.solve(value, discount=1),
                "They are the result of leaving `discount` out of the target.",
            ),
            "past-the-end": (
                self.solve(value, ends=0),
                "They count a value from after the game has ended. When `terminated`, the target "
                "is the reward alone.",
            ),
        }

    def judge(
        self, got: np.ndarray, value: StateValue, bugs: Callable[[], Bugs], names: Sequence[str]
    ) -> None:
        """Raise a `Mistake` unless got[state, action] is near the exact values."""
        exact, got = self.solve(value), np.where(self.legal, got, 0)
        errors = np.nan_to_num(np.abs(got - exact), nan=np.inf)
        if errors.max() <= TOLERANCE:
            return
        state, action = (int(n) for n in np.unravel_index(errors.argmax(), errors.shape))
        tag, why = self._likely_bug(got, value, {**bugs(), **self.usual_bugs(value)}, state, action)
        raise Mistake(
            f"In {self.name}, with `discount={self.discount}`, some values are over {TOLERANCE} "
            f"from the exact ones. The worst is for {names[action]} in state {state}. {why}",
            tag=tag,
            expected=round(exact[state, action], 2),
            got=round(got[state, action], 2),
            picture=self._chart(got, exact),
        )

    def _likely_bug(
        self, got: np.ndarray, value: StateValue, bugs: Bugs, state: int, action: int
    ) -> tuple[str, str]:
        exact = self.solve(value)

        def distance(table: np.ndarray) -> float:
            return float(np.abs(got - table)[self.legal].mean())

        if not self.steps:
            return "no-play", "It never called `env.step`. The values must be learnt by playing."
        [(seed, episodes)] = self._seeds.most_common(1)
        if seed is not None and episodes > 0.9 * self._seeds.total() > 1:
            return "same-seed", (
                f"Every episode was reset with `seed={seed}`, and so had the same start and the "
                "same dice. Give a seed to the first `reset` only."
            )
        nearest = min(bugs, key=lambda tag: distance(bugs[tag][0]))
        if distance(bugs[nearest][0]) < min(0.4 * distance(exact), 0.3):
            return nearest, bugs[nearest][1]
        if not np.abs(got).max() < 1 + 2 * np.abs(exact).max():
            return "blows-up", (
                "The values are too large. Step by the TD error, `target - old`, and not by the "
                "target; and see that the target is discounted."
            )
        # Exploring is to blame only if what was tried often has been learnt properly.
        td_errors = np.abs(self._targets(value(got)) - got)[np.array(self.tried) >= SELDOM]
        if (visits := self.tried[state][action]) < SELDOM and (td_errors < TOLERANCE / 2).all():
            return "explores-little", (
                f"That was tried only {visits} times. Every value is judged, so explore a lot, "
                "and play for as long as you are allowed."
            )
        if np.abs(got).sum() < 0.8 * np.abs(exact).sum():
            return "slow", (
                "They are still too near to 0. Is the step size too small, or does it fall "
                "too fast? Count the visits of each entry of the table separately."
            )
        if np.ptp(self.rewards, axis=2).any() and np.abs(got - exact).max() < 4 * TOLERANCE:
            return "jitter", (
                "It passed the games with no dice, so the step size is probably too large to "
                "average them out. Let it fall as an entry's visits increase."
            )
        return "wrong", (
            "Print one update, and work it through by hand. Is the reward the one that this step "
            "paid to whoever made it? Are the value ahead, and any mask on it, the next state's? "
            "Does each entry count its own visits?"
        )

    def _chart(self, got: np.ndarray, exact: np.ndarray) -> Any:
        from marl_teach.drawing.plots import chart

        figure, axes = chart(6.4, 2.6)
        states, actions = np.nonzero(self.legal)
        places = states + 0.7 * ((actions + 0.5) / self.legal.shape[1] - 0.5)
        width = 0.6 / self.legal.shape[1]
        axes.bar(places, exact[self.legal], width, alpha=0.4, label="exact")
        axes.plot(places, got[self.legal].clip(-1e3, 1e3), "o", color=COLORS["red"], label="yours")
        axes.set(xlabel="state, with its actions in order", ylabel="Q", xticks=np.unique(states))
        axes.legend(frameon=False)
        return figure


def as_table(got: Any, shape: tuple[int, ...]) -> np.ndarray:
    """What an answer returned, as Q[state, action]."""
    try:
        table = np.array(got, float)
    except (TypeError, ValueError):
        table = np.zeros(0)
    if table.shape != shape:
        raise Mistake(f"Return the table: an array of shape {shape}.", tag="not-a-table", got=got)
    return table.reshape(shape[0], -1)


class SoloTrial(gymnasium.Env):
    """A trial as an MDP, with a mask in `info`."""

    def __init__(self, trial: Trial) -> None:
        self._trial, self._masks = trial, trial.legal.astype(np.int8)
        self.observation_space, self.action_space = map(spaces.Discrete, trial.legal.shape)
        self.action_space.seed(0)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        """Start in a random state."""
        return self._trial.start(seed), self._info()

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict[str, Any]]:
        """Play an action."""
        outcome = self._trial.play(action)
        return self._trial.state, *outcome, self._info()

    def _info(self) -> dict[str, Any]:
        return {"action_mask": self._masks[self._trial.state].copy()}


class RivalsTrial(ParallelEnv):
    """A trial as a zero-sum Markov game. Its actions are the cells of a matrix of two rows."""

    metadata = {"name": "rivals"}

    def __init__(self, trial: Trial) -> None:
        states, cells = trial.legal.shape
        self._trial, self._columns = trial, cells // 2
        self.possible_agents = ["player_0", "player_1"]
        self.agents: list[str] = []
        self._seen = spaces.Discrete(states)
        self._actions = {"player_0": spaces.Discrete(2, seed=0)}
        self._actions["player_1"] = spaces.Discrete(self._columns, seed=1)

    def observation_space(self, agent: str) -> spaces.Discrete:
        """The state's number."""
        return self._seen

    def action_space(self, agent: str) -> spaces.Discrete:
        """A row for the first player, and a column for the second."""
        return self._actions[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        """Start in a random state."""
        self.agents = self.possible_agents[:]
        return self._both(self._trial.start(seed)), self._both({})

    def step(self, actions: Any) -> Any:
        """Play a row and a column."""
        try:
            cell = int(self._cell(actions["player_0"], actions["player_1"]))
        except (TypeError, KeyError, IndexError, ValueError):
            raise Mistake(
                "`env.step` takes a dict with an action for each player: 0 or 1 for `player_0`, "
                f"and 0 to {self._columns - 1} for `player_1`.",
                tag="illegal",
                got=actions,
            ) from None
        reward, terminated, truncated = self._trial.play(cell)
        if terminated or truncated:
            self.agents = []
        rewards = {"player_0": reward, "player_1": -reward}
        flags = self._both(terminated), self._both(truncated)
        return self._both(self._trial.state), rewards, *flags, self._both({})

    def _cell(self, row: int, column: int) -> int:
        return range(2).index(row) * self._columns + range(self._columns).index(column)

    def _both(self, value: Any) -> dict[str, Any]:
        return {"player_0": value, "player_1": value}


class TurnsTrial(AECGame):
    """A trial as a zero-sum game of turns, in which a sign of 1 is an extra turn."""

    metadata = {"name": "turns"}

    def __init__(self, trial: Trial) -> None:
        states, actions = trial.legal.shape
        self._trial, self._masks = trial, trial.legal.astype(np.int8)
        self.possible_agents = agents = ["player_0", "player_1"]
        seen = {"observation": spaces.Discrete(states), "action_mask": spaces.MultiBinary(actions)}
        self.observation_spaces = {agent: spaces.Dict(seen) for agent in agents}
        self.action_spaces = {agent: spaces.Discrete(actions, seed=0) for agent in agents}

    def observe(self, agent: str) -> dict[str, Any]:
        """The position's number, and its legal moves."""
        state = self._trial.state
        return {"observation": state, "action_mask": self._masks[state].copy()}

    def _start(self, seed: int | None) -> None:
        self._trial.start(seed)

    def _play(self, agent: str, action: Any) -> dict[str, float]:
        state, other = self._trial.state, self.possible_agents[agent == "player_0"]
        reward, over, _ = self._trial.play(action)
        self.agent_selection = agent if self._trial.signs[state, action] > 0 else other
        self.terminations = dict.fromkeys(self.agents, over)
        return {agent: reward, other: -reward}


def solve_any_game(matrix: Any) -> tuple[float, np.ndarray]:
    """A zero-sum game's value and the row player's best mix, by a linear program."""
    values, rows, _ = maximin(np.array([matrix], float))
    return float(values[0]), rows[0]


def solve_small_game(matrix: Any) -> tuple[float, np.ndarray]:
    """A zero-sum game's value and the row player's best mix, for two rows or two columns.

    Either way, some best mix uses only two rows, so no linear program is needed.

    >>> value, mix = solve_small_game([[3, -1], [-2, -2], [-1, 1]])
    >>> round(value, 2), mix.round(2).tolist()
    (0.33, [0.33, 0.0, 0.67])
    """
    payoffs = np.asarray(matrix, float)
    if payoffs.ndim != 2 or min(payoffs.shape) != 2:
        raise ValueError(
            "solve takes one state's matrix, such as Q[state], with two rows or two columns, and "
            f"not the shape {payoffs.shape}."
        )
    rows, mix = payoffs.tolist(), np.zeros(len(payoffs))
    pairs = itertools.combinations(range(len(rows)), 2)
    value, p, i, j = max((*_mix_two_rows(rows[i], rows[j]), i, j) for i, j in pairs)
    mix[i], mix[j] = p, 1 - p
    return value, mix


def _mix_two_rows(first: list[float], second: list[float]) -> tuple[float, float]:
    """The most that they guarantee, and the probability of the first that does it.

    Against each column, the payoff is a line in that probability. The best is 0, 1 or where two
    of those lines cross.
    """
    lines = [(bottom, top - bottom) for top, bottom in zip(first, second, strict=True)]
    crossings = [(b - a) / (up - down) for a, up in lines for b, down in lines if up > 0 >= down]
    candidates = [0.0, 1.0, *[p for p in crossings if 0 < p < 1]]
    return max([(min([a + p * rise for a, rise in lines]), p) for p in candidates])
