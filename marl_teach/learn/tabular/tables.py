"""A table of action values, and the policy that plays the best of them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from marl_teach.envs.base.masks import find_mask
from marl_teach.learn.storage import Arrays, SavablePolicy, Settings
from marl_teach.runtime.arguments import generator


@dataclass(slots=True)
class Row:
    """One agent's values, in one situation, for the moves that can be made there."""

    actions: list[int]
    values: list[float] = field(init=False)
    visits: list[int] = field(init=False)
    known: list[float] = field(init=False)  # its visits, or less if something new lies beyond it

    def __post_init__(self) -> None:
        count = len(self.actions)
        self.values, self.visits, self.known = [0.0] * count, [0] * count, [0.0] * count

    def best(self) -> int:
        """The place in `actions` of the highest value; the first, if there is a tie."""
        return self.values.index(max(self.values))


class QTable(SavablePolicy):
    """The policy that `q_learning` returns. In a position that it never met, it plays at random.

    >>> from marl_teach import envs, learn
    >>> env = envs.Nim(heaps=(1, 2))
    >>> policy = learn.q_learning(env, games=200, discount=1).policy
    >>> env.reset()
    >>> values = policy.values(env.observe("player_0"), "player_0")
    >>> sorted(round(value) for value in values.values())
    [-1, -1, 1]
    """

    kind = "q_table"

    def __init__(self, actions: Mapping[Any, range], seed: int | None) -> None:
        self._actions = {str(agent): each for agent, each in actions.items()}
        self._rows: dict[str, dict[str, Row]] = {agent: {} for agent in self._actions}
        self._rng = generator(seed)

    def __call__(self, observation: Any, agent: Any) -> int:
        """The action of highest value."""
        choices = list(self.probabilities(observation, agent))
        return choices[self._rng.integers(len(choices))]

    def probabilities(self, observation: Any, agent: Any) -> dict[int, float]:
        """The chance of each action that it might play."""
        row = self._rows_of(agent).get(_spell(observation))
        choices = [row.actions[row.best()]] if row else self._legal(observation, agent)
        return {action: 1 / len(choices) for action in choices}

    def values(self, observation: Any, agent: Any) -> dict[int, float]:
        """The learnt value of each legal action. One that was never tried is worth 0."""
        row = self._rows_of(agent).get(_spell(observation)) or Row(self._legal(observation, agent))
        return dict(sorted(zip(row.actions, row.values, strict=True)))

    @property
    def positions(self) -> int:
        """How many positions it has met."""
        return sum(map(len, self._rows.values()))

    def __repr__(self) -> str:
        return f"<QTable of {self.positions:,} positions>"

    def row(self, observation: Any, agent: Any, actions: list[int], keep: bool) -> Row:
        """For the trainer: an observation's row, or a new one, which joins the table if `keep`."""
        rows, seen, new = self._rows_of(agent), _spell(observation), Row(actions)
        return rows.setdefault(seen, new) if keep else rows.get(seen, new)

    def _rows_of(self, agent: Any) -> dict[str, Row]:
        if str(agent) not in self._rows:
            raise ValueError(
                f"This table was learnt for {list(self._rows)}, not for {agent!r}. "
                "Is it from another game?"
            )
        return self._rows[str(agent)]

    def _legal(self, observation: Any, agent: Any) -> list[int]:
        actions, mask = self._actions[str(agent)], find_mask(observation, None)
        if mask is None:
            return list(actions)
        if len(mask) != len(actions):
            raise ValueError(
                f"This table was learnt in a game with {len(actions)} actions, but this game has "
                f"{len(mask)}. Train one for each game."
            )
        if not np.any(mask):
            raise ValueError(f"{agent} has no legal action here. Is it somebody else's turn?")
        return [actions[index] for index in np.flatnonzero(mask)]

    def _pack(self) -> tuple[Settings, Arrays]:
        actions = {agent: [each.start, each.stop] for agent, each in self._actions.items()}
        rows = {
            agent: {seen: [row.actions, row.values] for seen, row in rows.items()}
            for agent, rows in self._rows.items()
        }
        return {"actions": actions, "rows": rows}, {}

    @classmethod
    def _unpack(cls, settings: Settings, arrays: Arrays, seed: int | None) -> Self:
        table = cls({a: range(*ends) for a, ends in dict(settings["actions"]).items()}, seed)
        for agent, rows in dict(settings["rows"]).items():
            for seen, (actions, values) in dict(rows).items():
                if not 0 < len(actions) == len(values):
                    raise ValueError("a row does not have one value for each action")
                row = table._rows[agent][seen] = Row([int(action) for action in actions])
                row.values = [float(value) for value in values]
        return table


def _spell(observation: Any) -> str:
    """An observation as text, the same on every machine and whatever its dtypes."""
    return json.dumps(_plain(observation), separators=(",", ":"), sort_keys=True)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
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
