"""Tables: their rows and columns, the policies that play by them, and how they are shown."""

import copy
import json
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from gymnasium import Space, spaces

from marl_teach.agents.choosing import Sampling
from marl_teach.arena.action_names import action_label
from marl_teach.arena.actions import as_action, why_illegal
from marl_teach.arena.driver import Driver, drive
from marl_teach.arena.rendering import render_picture
from marl_teach.drawing import COLORS, paint
from marl_teach.drawing.pictures import Picture
from marl_teach.envs.base.masks import MaskError, action_from, allowed_options, choice_sizes
from marl_teach.envs.base.turn import mask_to_obey
from marl_teach.learn.toolkit.encoding import MAX_INPUTS
from marl_teach.learn.toolkit.monitor import Curve, Training
from marl_teach.learn.toolkit.storage import Arrays, SavablePolicy, Settings, as_name
from marl_teach.runtime.seeds import TRAINING_SEEDS

if TYPE_CHECKING:
    from marl_teach.drawing.plots import Chart

MOST_ACTIONS = 10_000
LONGEST_OBSERVATION = 5_000  # characters of text
USE_A_NETWORK = "learn.ppo(env) learns with a neural network, and needs no table."
_encode = json.JSONEncoder(separators=(",", ":"), sort_keys=True).encode
INHERITED_VISITS = 10  # what a value from `init` counts as: it is trusted, yet can still change
HALVING_VISITS = 3  # for each step of the horizon, by which a learning rate has halved
PIXELS = 420  # the width of a board in `ValuePicture`


class Columns:
    """An agent's actions, numbered. A `Discrete` action is its own number.

    >>> columns = Columns(spaces.MultiDiscrete([2, 3]))
    >>> columns.legal(np.array([0, 1, 1, 0, 1])), columns.name(5), columns.action(5)
    ([3, 5], (1, 2), array([1, 2]))
    """

    def __init__(self, space: Space[Any], agent: Any = "the agent") -> None:
        self.space, self.sizes = space, choice_sizes(space)
        try:
            self.description = _describe(space)
        except TypeError:
            raise TypeError(
                "A table has one column for each action, so it needs a Discrete, MultiDiscrete or "
                f"MultiBinary action space, or a Tuple or Dict of those, but {agent} has "
                f"{space!s:.200}. {USE_A_NETWORK}"
            ) from None
        count = math.prod(self.sizes)
        if count > MOST_ACTIONS:
            raise ValueError(
                f"{agent} has over {MOST_ACTIONS:,} actions, too many for a table. {USE_A_NETWORK}"
            )
        self.has_parts = not isinstance(space, spaces.Discrete)
        first = 0 if self.has_parts else self.description[0]
        self.numbers = range(first, first + count)

    def legal(self, mask: np.ndarray | None) -> list[int]:
        """The numbers of the actions that a flat mask allows, in order."""
        allowed = allowed_options(self.space, mask)
        if not self.has_parts:
            return [self.numbers[option] for option in allowed[0]]
        return [int(np.ravel_multi_index(options, self.sizes)) for options in product(*allowed)]

    def mask(self, legal: Sequence[int]) -> np.ndarray:
        """The reverse of `legal`."""
        options = np.unravel_index([number - self.numbers[0] for number in legal], self.sizes)
        choices = zip(options, self.sizes, strict=True)
        return np.concatenate([np.bincount(own, minlength=size) > 0 for own, size in choices])

    def action(self, number: int) -> Any:
        """The action as the environment takes it."""
        if not self.has_parts:
            return number
        options = np.unravel_index(number, self.sizes)
        return as_action(self.space, action_from(self.space, map(int, options)))

    def name(self, number: int) -> Any:
        """The action as a dict's key: tuples stand for arrays."""
        return hashable(self.action(number)) if self.has_parts else number

    @classmethod
    def described_by(cls, description: Any) -> "Columns":
        """The columns again, from the plain JSON in their `description`."""
        return cls(_space(description))


def _describe(space: Space[Any]) -> Any:
    match space:
        case spaces.Discrete():
            return [int(space.start), int(space.start + space.n)]
        case spaces.MultiDiscrete():
            return {"nvec": space.nvec.tolist(), "start": space.start.tolist()}
        case spaces.MultiBinary():
            return {"switches": list(space.shape)}
        case spaces.Tuple():
            return {"parts": [_describe(part) for part in space]}
        case spaces.Dict():
            return {"named": [[name, _describe(part)] for name, part in space.items()]}
    raise TypeError(space)


def _space(description: Any) -> Space[Any]:
    match description:
        case [int(start), int(stop)] if start < stop:
            return spaces.Discrete(stop - start, start=start)
        case {"nvec": nvec, "start": starts}:
            return spaces.MultiDiscrete(nvec, start=starts)
        case {"switches": shape}:
            return spaces.MultiBinary(shape)
        case {"parts": parts}:
            return spaces.Tuple(map(_space, parts))
        case {"named": parts}:
            return spaces.Dict([(as_name(name), _space(part)) for name, part in parts])
    raise ValueError(f"{description!r:.80} describes no actions")


def require_small(text: str) -> None:
    """Refuse an observation, given `as_text`, that is too long to be a table's key."""
    if len(text) > LONGEST_OBSERVATION:
        numbers, otherwise = text.count(",") + 1, USE_A_NETWORK
        if numbers > MAX_INPUTS:
            otherwise = f"shrink it to {MAX_INPUTS:,} at most, which learn.ppo(env) takes."
        raise ValueError(
            f"An observation has about {numbers:,} numbers, too many for a table. "
            f"Describe the state in a few whole numbers. Or {otherwise}"
        )


def as_text(observation: Any) -> str:
    """An observation as a saved table's key: the same on every machine, whatever its dtypes."""
    return _encode(_plain(observation))


def hashable(value: Any) -> Hashable:
    """An observation or an action as a dict's key that a person can read and type.

    >>> hashable(np.array([1.0, 2.0])), hashable({"row": 3, "column": [4]})
    ((1, 2), ((4,), 3))
    """

    def tuples(part: Any) -> Hashable:
        if isinstance(part, dict):
            part = [part[key] for key in sorted(part)]
        return tuple(map(tuples, part)) if isinstance(part, list) else part

    return tuples(_plain(value))


def _plain(value: Any) -> Any:
    if isinstance(value, (np.ndarray, np.generic)):
        if value.dtype.kind in "iu":
            return value.tolist()
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    if isinstance(value, int | float):
        return int(value) if float(value).is_integer() else value
    if value is None or isinstance(value, str):
        return value
    raise TypeError(
        f"A table can look up numbers, text and arrays, in dicts or tuples, but this observation "
        f"holds {value!r:.80}."
    )


def decayed_rate(visits: int, horizon: float) -> float:
    """A learning rate that starts at 1, and falls more slowly the further ahead a value looks.

    The `horizon` is the discounted number of steps still to come: 1 at a last move, and
    1 / (1 - discount) in a game with no end. A target is mostly made of other estimates, so an
    update removes only about rate / horizon of an error that they share. With a rate such as
    1 / visits, the 0 that they all began from would never be forgotten.
    """
    return 1 / (1 + visits / (HALVING_VISITS * horizon))


@dataclass(slots=True)
class Row:
    """One agent's numbers, in one state, for the moves that can be made there."""

    actions: list[int]
    values: list[float] = field(init=False)
    visits: list[int] = field(init=False)
    pseudo_counts: list[float] = field(init=False)  # visits, or less if a novel move lies beyond

    def __post_init__(self) -> None:
        count = len(self.actions)
        self.values = [0.0] * count
        self.visits = [0] * count
        self.pseudo_counts = [0.0] * count

    def best(self) -> int:
        """The place in `actions` of the highest value; the first, if there is a tie."""
        return self.values.index(max(self.values))


class TablePolicy(Sampling, SavablePolicy):
    """A row for each observation of each agent. Where there is none, it plays at random."""

    def __init__(self, columns: Mapping[Any, Columns], seed: int | None) -> None:
        super().__init__(seed)
        self._columns = {str(agent): each for agent, each in columns.items()}
        self._rows: dict[str, dict[str, Row]] = {agent: {} for agent in self._columns}

    def __call__(self, observation: Any, agent: Any, *, mask: Any = None) -> Any:
        """An action. In a loop of your own, pass any `mask` that is not in the observation."""
        strategy = self._strategy(self._look_up(observation, agent, mask))
        actions, weights = list(strategy), list(strategy.values())
        number = actions[0] if len(actions) == 1 else int(self._rng.choice(actions, p=weights))
        return self._columns[str(agent)].action(number)

    def probabilities(self, observation: Any, agent: Any) -> dict[Any, float]:
        """The probability of each action that it might play."""
        return self._by_name(self._strategy(self._look_up(observation, agent)), agent)

    @property
    def positions(self) -> int:
        """How many positions it has met."""
        return sum(map(len, self._rows.values()))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.positions:,} positions>"

    def row(self, seen: str, agent: Any, actions: list[int], keep: bool = True) -> Row:
        """For a trainer: the row of an observation `as_text`, or a new one, added if `keep`."""
        rows, new = self._rows[str(agent)], Row(actions)
        if seen in rows and sorted(rows[seen].actions) != sorted(actions):
            seen = f"{seen} {sorted(actions)}"  # a mask from outside the observation has changed
        return rows.setdefault(seen, new) if keep else rows.get(seen, new)

    def _strategy(self, numbers: dict[int, float | None]) -> dict[int, float]:
        """The probabilities that follow from a row's numbers, which are None if there is no row."""
        raise NotImplementedError

    def _look_up(self, observation: Any, agent: Any, mask: Any = None) -> dict[int, float | None]:
        """The row's number for each legal action."""
        if str(agent) not in self._rows:
            raise ValueError(
                f"This table was learnt for {list(self._rows)}, not for {agent!r}. "
                "Is it from another game?"
            )
        rows, columns = self._rows[str(agent)], self._columns[str(agent)]
        seen = as_text(observation)
        try:
            mask = mask_to_obey(columns.space, observation, agent, mask)
        except MaskError as error:
            raise ValueError(
                f"This table was learnt in a game with {len(columns.numbers)} actions, but this "
                f"game's mask has {error.actual}. Train one for each game."
            ) from None
        legal = columns.legal(mask)
        if not legal:
            raise ValueError(f"{agent} has no legal action here. Is it somebody else's turn?")
        row = rows.get(f"{seen} {legal}") or rows.get(seen) or Row([])
        pairs = zip(row.actions, row.values, strict=True)
        return {action: value for action, value in pairs if action in legal} or dict.fromkeys(legal)

    def _by_name(self, numbers: Mapping[int, Any], agent: Any) -> dict[Any, Any]:
        return {self._columns[str(agent)].name(each): numbers[each] for each in sorted(numbers)}

    def _pack(self) -> tuple[Settings, Arrays]:
        actions = {agent: each.description for agent, each in self._columns.items()}
        rows = {
            agent: {seen: [row.actions, row.values] for seen, row in rows.items()}
            for agent, rows in self._rows.items()
        }
        return {"actions": actions, "rows": rows}, {}

    @classmethod
    def _unpack(cls, settings: Settings, arrays: Arrays, seed: int | None) -> Self:
        described = dict(settings["actions"]).items()
        table = cls({agent: Columns.described_by(each) for agent, each in described}, seed)
        for agent, rows in dict(settings["rows"]).items():
            for seen, (actions, values) in dict(rows).items():
                if not 0 < len(actions) == len(values):
                    raise ValueError("a row does not have one value for each action")
                row = table._rows[agent][seen] = Row([int(action) for action in actions])
                row.values = [float(value) for value in values]
        return table


class QTable(TablePolicy):
    """The policy that `q_learning` returns. It plays the action of highest value.

    >>> from marl_teach import envs, learn
    >>> env = envs.Nim(heaps=(1, 2))
    >>> policy = learn.q_learning(env, games=200, discount=1).policy
    >>> env.reset()
    >>> values = policy.values(env.observe("player_0"), "player_0")
    >>> sorted(round(value) for value in values.values())
    [-1, -1, 1]
    """

    kind = "q_table"

    def __init__(self, columns: Mapping[Any, Columns], seed: int | None) -> None:
        super().__init__(columns, seed)
        if any(each.has_parts for each in columns.values()):
            self._version = 2  # which can describe an action space that is not Discrete

    def copy(self) -> Self:
        """The policy as it is now, which more training leaves alone."""
        return self._unpack(*self._pack(), self._seed)

    def start_from(self, init: Any) -> None:
        """For a trainer: take a copy of another table's values."""
        if not isinstance(init, QTable):
            raise TypeError(f"init is a result of q_learning, or its policy, not {init!r:.80}.")
        ours = {agent: each.space for agent, each in self._columns.items()}
        theirs = {agent: each.space for agent, each in init._columns.items()}
        if ours != theirs:
            raise ValueError(
                f"init was learnt with the agents and actions {theirs!s:.200}, but this game has "
                f"{ours!s:.200}. They must be the same."
            )
        self._rows = init.copy()._rows
        for rows in self._rows.values():
            for row in rows.values():
                row.visits = [INHERITED_VISITS] * len(row.actions)

    def values(self, observation: Any, agent: Any) -> dict[Any, float]:
        """The learnt value of each legal action. One that was never tried is worth 0."""
        numbers = self._look_up(observation, agent)
        return self._by_name({action: value or 0.0 for action, value in numbers.items()}, agent)

    def _strategy(self, numbers: dict[int, float | None]) -> dict[int, float]:
        if None in numbers.values():
            return dict.fromkeys(numbers, 1 / len(numbers))
        return {max(numbers, key=lambda action: numbers[action] or 0.0): 1.0}


class StrategyTable(TablePolicy):
    """The policy that `value_iteration` and `minimax_q` return: a mixed strategy in each state.

    >>> from marl_teach import envs, learn
    >>> policy = learn.value_iteration(envs.GridWorld(size=2)).policy
    >>> policy.probabilities([0, 0, 1, 1], "agent")
    {1: 0.5, 2: 0.5}
    """

    kind = "strategy_table"

    def values(self, observation: Any, agent: Any) -> dict[Any, str]:
        """The probabilities as percentages, for `mt.play` to draw."""
        return {a: f"{p:.0%}" for a, p in self.probabilities(observation, agent).items()}

    def add(self, seen: str, agent: Any, actions: Sequence[int], weights: Sequence[float]) -> None:
        """For a trainer: add weight to actions. States that look alike to the agent are summed."""
        row = self.row(seen, agent, list(actions))
        row.values = [old + float(new) for old, new in zip(row.values, weights, strict=True)]

    def _strategy(self, numbers: dict[int, float | None]) -> dict[int, float]:
        weights = {action: weight for action, weight in numbers.items() if weight and weight > 0}
        weights = weights or dict.fromkeys(numbers, 1.0)
        total = sum(weights.values())
        return {action: weight / total for action, weight in weights.items()}


class ByState(Mapping[Hashable, Any]):
    """An array with a row for each state, read by the state's name. Many can share one index."""

    def __init__(self, index: Mapping[Hashable, int], rows: np.ndarray) -> None:
        self._index, self._rows = index, rows

    def __getitem__(self, state: Hashable) -> Any:
        return self._rows[self._index[state]]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._index)

    def __len__(self) -> int:
        return len(self._index)


class Snapshot(NamedTuple):
    """The first agent's values and strategies, both by state, at one moment."""

    title: str
    values: Mapping[Hashable, float]
    strategies: Mapping[Hashable, Any]  # a probability for each action, in order


@dataclass(repr=False)
class ValueTraining(Training[StrategyTable]):
    """A `Training` that has also put a value on each state.

    values: a dict by state, of the return that the first agent expects from there
    history: snapshots of the values and strategies as they changed, for `mt.watch_values`
    env: the environment
    """

    values: dict[Hashable, float]
    history: list[Snapshot]
    env: Any


class ValuePicture:
    """Draws the table's values for the position that the actions in `opening` lead to."""

    def __init__(self, env: Any, table: QTable, opening: Sequence[Any], seed: int) -> None:
        self._driver = driver = drive(env)
        self._table = table
        driver.reset(seed % TRAINING_SEEDS)
        for action in opening:
            if driver.acting:
                _require_legal(driver, action)
                driver.step(action)
        if not driver.acting:
            raise ValueError("The game is over after this opening, so it has no values to show.")
        self.agent = driver.acting[0]
        self._observation = copy.deepcopy(driver.observations[self.agent])
        # Only a scene can say where its actions are. Anything else gets bars.
        has_scene = hasattr(env.unwrapped, "scene") or hasattr(type(env), "scene")
        self._board: Picture = {}
        if has_scene:
            with suppress(Exception):  # an unfinished scene() is no reason not to train
                self._board = render_picture(driver, self.agent)

    def __call__(self, curve: Curve) -> "Chart":
        from marl_teach.drawing.plots import chart

        figure, (left, right) = chart(8, 3.3, ncols=2, width_ratios=[2, 3])
        values = self._table.values(self._observation, self.agent)
        places = {
            shape["action"]: _centre(shape)
            for shape in self._board.get("shapes", [])
            if isinstance(shape.get("action"), int)
        }
        if values.keys() <= places.keys():
            self._draw_on_board(left, values, places)
        else:
            names = [action_label(self._driver, self.agent, action) for action in values]
            left.barh(range(len(names)), list(values.values()), tick_label=names)
            left.invert_yaxis()
        left.set_title(f"values for {self.agent}", fontsize=10)
        curve.draw(right)
        return figure

    def _draw_on_board(
        self, axes: Any, values: dict[int, float], places: dict[int, tuple[float, float]]
    ) -> None:
        left, top, right, bottom = self._board["view"]
        axes.imshow(paint(self._board, PIXELS), extent=(left, right, bottom, top))
        axes.axis("off")
        for action, value in values.items():
            shown = round(value, 2)
            color = "green" if shown > 0 else "red" if shown < 0 else "muted"
            axes.text(
                *places[action],
                f"{shown:+.2f}" if shown else "0",
                color=COLORS[color],
                size=10 if len(values) < 10 else 8,
                weight="bold",
                ha="center",
                va="center",
                bbox={"boxstyle": "round,pad=0.15", "color": COLORS["paper"]},
            )


def _require_legal(driver: Driver, action: Any) -> None:
    if driver.api == "parallel" and not isinstance(action, Mapping):
        raise ValueError(f"Each step of this opening is a dict by agent, not {action!r:.40}.")
    for agent in driver.acting:
        choice = driver.split(action).get(agent)
        reason = why_illegal(driver.action_space(agent), driver.mask(agent), choice)
        if reason:
            raise ValueError(f"The opening has {agent} play {choice!r:.40}, but {reason}")


def _centre(shape: dict[str, Any]) -> tuple[float, float]:
    x, y = shape["x"], shape["y"]
    x2, y2 = shape.get("x2", x + shape.get("width", 0)), shape.get("y2", y + shape.get("height", 0))
    return (x + x2) / 2, (y + y2) / 2
