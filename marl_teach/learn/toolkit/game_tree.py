"""A small game for two as arrays, in sequence form (von Stengel, 1996), and its policies.

An information set is all that a player has seen at its own turns, and all that it has done. A
sequence is an information set with one of its actions. A strategy is an array of [information set,
action], where an action's column is its place among the legal ones, and sequences are numbered in
the order of that array. An array by sequence has one more entry, last, for `START`.

A game may list its own playouts, through `game_tree()`. Otherwise `playouts.py` finds them.
"""

import json
from collections import OrderedDict, defaultdict
from collections.abc import Hashable, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from marl_teach.agents.choosing import Sampling
from marl_teach.arena.driver import Agent, drive
from marl_teach.envs.base.masks import layers
from marl_teach.envs.base.turn import current_turn, mask_to_obey
from marl_teach.learn.toolkit.playouts import Explorer, NoTree, key_of
from marl_teach.learn.toolkit.storage import Arrays, SavablePolicy, Settings, as_name
from marl_teach.learn.toolkit.tables import Columns
from marl_teach.runtime.seeds import TRAINING_SEEDS

Strategies = Sequence[np.ndarray]  # by seat

START, LOST = -1, -2  # the sequence before a first move, and after a turn that is not in the tree
MOST_EPISODES = 4096  # that a policy follows side by side


class InformationSet(NamedTuple):
    """One turn of one player, with all that it knows."""

    parent: int  # the sequence that the player's last move made
    key: Hashable  # of its observation
    legal: tuple[int, ...]
    words: tuple[Any, ...]  # for those actions
    name: Hashable  # the game's own, or None
    observation: Any = None  # which a file does not keep


class Seat:
    """One player's information sets, each after its parent."""

    def __init__(self, agent: Agent, columns: Columns, sets: list[InformationSet]) -> None:
        self.agent, self.columns, self.sets = agent, columns, sets
        counts = np.array([len(each.legal) for each in sets], int)
        self.width = int(counts.max(initial=1))
        self.legal = np.arange(self.width) < counts[:, None]  # [set, action]
        self.uniform = self.legal / counts[:, None]
        self.parents = np.array([each.parent for each in sets], int)
        depths = np.zeros(len(sets), int)
        for row, each in enumerate(sets):
            depths[row] = 0 if each.parent == START else depths[each.parent // self.width] + 1
        # The sets at each depth, and their parents: NumPy then does a whole level at once.
        levels = (np.flatnonzero(depths == depth) for depth in np.unique(depths))
        self._levels = [(rows, self.parents[rows]) for rows in levels]

    def plan(self, strategy: np.ndarray) -> np.ndarray:
        """The realisation plan: by sequence, the product of this player's own probabilities."""
        plan = np.ones(self.legal.size + 1)
        by_set = plan[:-1].reshape(self.legal.shape)
        by_set[:] = strategy
        for rows, parents in self._levels[1:]:
            by_set[rows] *= plan[parents, None]
        return plan

    def action_values(self, payoffs: np.ndarray, strategy: np.ndarray) -> np.ndarray:
        """The counterfactual value of each [set, action], given `GameTree.payoffs`."""
        values = payoffs.copy()
        by_set = values[:-1].reshape(self.legal.shape)
        for rows, parents in reversed(self._levels[1:]):
            np.add.at(values, parents, np.einsum("sa,sa->s", by_set[rows], strategy[rows]))
        return by_set

    def best_response(self, payoffs: np.ndarray) -> tuple[float, np.ndarray]:
        """The most that can be won, and how. Of actions that tie, it takes the first."""
        values, rounding = payoffs.copy(), 1e-13 * np.abs(payoffs).max()
        by_set = values[:-1].reshape(self.legal.shape)
        by_set[~self.legal] = -np.inf
        for rows, parents in reversed(self._levels):
            np.add.at(values, parents, by_set[rows].max(axis=1))
        is_best = by_set >= by_set.max(axis=1, keepdims=True) - rounding
        return float(values[START]), np.eye(self.width)[is_best.argmax(axis=1)]

    def mix(self, strategies: Sequence[np.ndarray], weights: Any) -> np.ndarray:
        """The one strategy that plays as a draw of one of these for each episode would.

        By Kuhn's theorem, each has a say in proportion to its weight and its reach. Where none of
        them ever comes, they count by weight alone.
        """
        drawn = np.flatnonzero(weights)
        members = np.array([strategies[int(n)] for n in drawn])  # [member, set, action]
        reach = np.array([self.plan(member)[self.parents] for member in members])
        say = np.asarray(weights)[drawn, None] * np.where(reach.any(axis=0), reach, 1)
        return np.einsum("ms,msa->sa", say, members) / say.sum(axis=0)[:, None]

    def sequence(self, row: int, number: int) -> int:
        """The sequence that a set makes with the action that has this number."""
        return row * self.width + self.sets[row].legal.index(number)

    def label(self, row: int) -> tuple[Any, ...]:
        """The game's name for a set, or else (agent, observation, action, ..., observation)."""
        each = self.sets[row]
        if each.name is not None:
            return each.name if isinstance(each.name, tuple) else (each.name,)
        if each.parent == START:
            return self.agent, each.key
        before, action = divmod(each.parent, self.width)
        return *self.label(before), self.sets[before].words[action], each.key

    @cached_property
    def rows(self) -> dict[Hashable, list[int]]:
        """The sets that have each observation, by its key."""
        rows = defaultdict(list)
        for row, each in enumerate(self.sets):
            rows[each.key].append(row)
        return dict(rows)


class GameTree:
    """Two `seats`, and for each playout their last sequences and their returns.

    `sampled` is the number of deals that stand for all of them, or 0 if chance is exact.
    """

    def __init__(self, rules: Any, agents: Sequence[Agent], columns: Sequence[Columns]) -> None:
        rows: list[dict[Any, int]] = [{}, {}]  # by seat: (last move, name) -> its set
        endings, probabilities, returns = [], [], []
        for probability, moves, paid in rules.playouts():
            last: list[Any] = [None, None]  # by seat: (set, action)
            for seat, name, action in moves:
                row = rows[seat].setdefault((last[seat], name), len(rows[seat]))
                last[seat] = row, action
            endings.append(last)
            probabilities.append(probability)
            returns.append(paid)

        self.seats, self._endings = [], []
        for n, found in enumerate(rows):
            sets, sequences = _information_sets(rules, list(found))
            self.seats.append(Seat(agents[n], columns[n], sets))
            ends = np.array([sequences[last[n]] for last in endings])
            self._endings.append(ends % (self.seats[n].legal.size + 1))  # START is the last entry

        self.name: str = getattr(rules, "name", type(rules).__name__)
        self.sampled: int = rules.sampled if isinstance(rules, Explorer) else 0
        self.returns = np.array(returns, float)  # [playout, seat]
        self._weighted = np.ascontiguousarray(self.returns.T * probabilities)

    def payoffs(self, seat: int, their_plan: np.ndarray) -> np.ndarray:
        """By `seat`'s sequence: its return from the playouts that end there, each weighted by how
        likely the dice and the other player are to lead there.
        """
        weighted = self._weighted[seat] * their_plan[self._endings[1 - seat]]
        return np.bincount(self._endings[seat], weighted, self.seats[seat].legal.size + 1)

    def respond(self, strategies: Strategies) -> tuple[float, list[np.ndarray]]:
        """The exploitability, and each seat's best response to the other's strategy."""
        plans = [seat.plan(each) for seat, each in zip(self.seats, strategies, strict=True)]
        gain, responses = 0.0, []
        for n, seat in enumerate(self.seats):
            payoffs = self.payoffs(n, plans[1 - n])
            best, response = seat.best_response(payoffs)
            gain += best - float(payoffs @ plans[n])
            responses.append(response)
        return max(0.0, gain / 2), responses

    def policy(self, strategies: Strategies, seed: int | None) -> "TreePolicy":
        """The strategies as a policy for the environment."""
        return TreePolicy(self.name, self.seats, strategies, bool(self.sampled), seed)

    def title(self, method: str) -> str:
        """A method's name, which says so if its figures rest on a sample."""
        return f"{method} on {self.sampled:,} sampled deals" if self.sampled else method


def _information_sets(rules: Any, found: list[Any]) -> tuple[list[InformationSet], dict[Any, int]]:
    """A seat's sets, from each one's (last move, name); and the sequence of each (set, action)."""
    described = [rules.information_set(name) for _, name in found]
    width = max((len(words) for _, words in described), default=1)
    sequences: dict[Any, int] = {None: START}
    sets = []
    for row, (last, name) in enumerate(found):
        observation, word_for = described[row]
        legal = tuple(sorted(word_for))
        sequences |= {(row, action): row * width + n for n, action in enumerate(legal)}
        words = tuple(word_for[action] for action in legal)
        name = None if isinstance(rules, Explorer) else name  # whose names are only numbers
        key = key_of(observation)
        sets.append(InformationSet(sequences[last], key, legal, words, name, observation))
    return sets, sequences


def tree_of(env: Any, method: str, *, scoring: bool = False) -> GameTree:
    """The tree of an environment. If deals are sampled, those for `scoring` are not training's."""
    agents = tuple(getattr(env, "possible_agents", ()))
    if drive(env).api != "aec" or len(agents) != 2:
        raise NoTree(
            f"{method} is for an AEC game with two possible_agents, not this "
            f"{type(env.unwrapped).__name__}. pettingzoo.utils.parallel_to_aec converts a Parallel "
            "game. For a table of payoffs, use its nash_equilibria() and best_responses()."
        )
    try:
        columns = [Columns(env.action_space(agent), agent) for agent in agents]
    except (TypeError, ValueError) as error:
        raise NoTree(f"{method} lists every action. {error}") from None
    *wrappers, game = layers(env)  # any wrapper but PettingZoo's may have changed the game
    is_plain = all(type(each).__module__.startswith("pettingzoo.") for each in wrappers)
    rules = game.game_tree() if is_plain and hasattr(game, "game_tree") else None
    if rules is not None:
        return listed(rules, agents, json.dumps([each.description for each in columns]))
    first = TRAINING_SEEDS if scoring else 0
    return GameTree(Explorer(env, range(first, first + TRAINING_SEEDS)), agents, columns)


@lru_cache(8)
def listed(rules: Any, agents: tuple[Agent, ...], actions: str) -> GameTree:
    """The tree that a game offers. It is built once and shared, so do not change it."""
    return GameTree(rules, agents, [Columns.described_by(each) for each in json.loads(actions)])


class TreePolicy(Sampling, SavablePolicy):
    """What `cfr` and `best_response` give: the probability of each action in each information set.

    It remembers what each agent has seen and done in this episode. The kit's tools tell it when one
    begins; in a loop of your own, call `reset()`. If it was made from sampled deals, it plays at
    random where none of them led.

    >>> from marl_teach import envs, learn
    >>> table = learn.cfr(envs.KuhnPoker()).policy.table()
    >>> round(table["Q", None, "b"]["call"], 2)
    0.33
    """

    kind = "tree"

    def __init__(
        self, name: str, seats: list[Seat], strategies: Strategies, sampled: bool, seed: int | None
    ) -> None:
        super().__init__(seed)
        self.agents = [as_name(seat.agent) for seat in seats]
        self._name, self._seats, self._strategies, self._sampled = name, seats, strategies, sampled
        # Each seat's latest sequence: in a loop of your own, and in each of the kit's episodes.
        self._own_loop: list[int] | None = None
        self._episodes: OrderedDict[object, list[int]] = OrderedDict()

    @property
    def recurrent(self) -> bool:
        """Whether it needs its memory, because some observation is made in several sets."""
        return any(len(seat.rows) < len(seat.sets) for seat in self._seats)

    def reset(self, seed: int | None = None) -> None:
        """Begin an episode. With a `seed`, the choices in it are the same each time."""
        super().reset(seed)
        self._own_loop = [START, START]

    def __call__(self, observation: Any, agent: Agent, mask: Any = None) -> Any:
        """An action, drawn by its probability."""
        n, row, shares = self._look_up(observation, agent, mask)
        left, number = self._rng.random(), max(shares, key=shares.__getitem__)  # if rounding errs
        for candidate, share in shares.items():
            left -= share
            if left < 0:
                number = candidate
                break
        self._remember(n, LOST if row is None else self._seats[n].sequence(row, number))
        return self._seats[n].columns.action(number)

    def follow(self, observation: Any, agent: Agent, action: Any) -> None:
        """Take it that `action` was played at a turn for which this policy was not called."""
        self._rng.random()  # as a call would, so that an undo changes no later choice
        n, rows = self._find(observation, agent, None)
        seat = self._seats[n]
        legal = seat.sets[rows[0]].legal if len(rows) == 1 else ()
        played = [each for each in legal if key_of(seat.columns.action(each)) == key_of(action)]
        self._remember(n, seat.sequence(rows[0], played[0]) if played else LOST)

    def probabilities(self, observation: Any, agent: Agent, mask: Any = None) -> dict[Any, float]:
        """The probability of each legal action, at the agent's next turn."""
        seat, _, shares = self._look_up(observation, agent, mask)
        return {self._seats[seat].columns.name(n): share for n, share in shares.items()}

    def values(self, observation: Any, agent: Agent) -> dict[Any, str]:
        """The same as percentages, for `mt.play` to draw; none if it may have missed a turn."""
        seat, rows = self._find(observation, agent, None)
        if not rows:
            return {}
        sets = self._seats[seat].sets
        alike = self._seats[seat].rows[key_of(observation)]
        if sets[rows[0]].parent == START and any(sets[row].parent != START for row in alike):
            return {}
        return {a: f"{p:.0%}" for a, p in self.probabilities(observation, agent).items()}

    def table(self) -> dict[Any, dict[Any, float]]:
        """The whole strategy, as {(agent, observation, action, ..., observation): {action: p}}.

        A game may have its own words, as in poker: {(card, board or None, betting): {move: p}}.
        """
        table: dict[Any, dict[Any, float]] = {}
        for seat, strategy in zip(self._seats, self._strategies, strict=True):
            for row, (each, shares) in enumerate(zip(seat.sets, strategy.tolist(), strict=True)):
                label = tuple(seat.label(row))
                while label in table:  # only a mask tells them apart
                    label += (each.legal,)
                table[label] = dict(zip(each.words, shares, strict=False))
        return table

    def __repr__(self) -> str:
        count = sum(len(seat.sets) for seat in self._seats)
        return f"<{type(self).__name__} for {self._name}, {count:,} information sets>"

    def _find(self, observation: Any, agent: Agent, mask: Any) -> tuple[int, list[int]]:
        """The seat, and its sets that fit all that is known."""
        key = key_of(observation)
        found = [seat.rows.get(key, []) for seat in self._seats]
        seats = [n for n in (0, 1) if found[n]]
        if (self._sampled or len(seats) != 1) and as_name(agent) in self.agents:
            seats = [self.agents.index(as_name(agent))]
        if len(seats) != 1:
            raise ValueError(f"This policy plays {self._name} as {self.agents}, not as {agent!r}.")
        seat, rows = self._seats[seats[0]], found[seats[0]]
        needs_mask = len(rows) > 1 or self._sampled
        mask = mask_to_obey(seat.columns.space, observation, agent, mask) if needs_mask else None
        if mask is not None:
            legal = tuple(seat.columns.legal(mask))
            rows = [row for row in rows if seat.sets[row].legal == legal]
        if len(rows) > 1:  # the observation alone does not say
            latest = self._latest()
            if latest is None:
                raise RuntimeError(
                    "This policy remembers each agent's turns, but it has not been told that an "
                    "episode began. Call policy.reset() after each env.reset()."
                )
            rows = [row for row in rows if seat.sets[row].parent == latest[seats[0]]]
        return seats[0], rows

    def _look_up(
        self, observation: Any, agent: Agent, mask: Any
    ) -> tuple[int, int | None, dict[int, float]]:
        """The seat, its set, and the probability of each action by its number."""
        n, rows = self._find(observation, agent, mask)
        seat = self._seats[n]
        if len(rows) == 1:
            shares = self._strategies[n][rows[0]].tolist()
            return n, rows[0], dict(zip(seat.sets[rows[0]].legal, shares, strict=False))
        if rows:
            raise ValueError("This turn needs its mask: policy(observation, agent, mask=...).")
        legal = self._sampled and seat.columns.legal(
            mask_to_obey(seat.columns.space, observation, agent, mask)
        )
        if not legal:
            raise ValueError(
                f"This policy plays {self._name}, in which {agent} has no such turn. If that is "
                "the game, call policy.reset() after each env.reset(), and play what it chooses."
            )
        return n, None, dict.fromkeys(legal, 1 / len(legal))

    def _latest(self) -> list[int] | None:
        """Each seat's latest sequence, in the episode that is being played."""
        turn = current_turn.get()
        if turn is None or turn.episode is None:
            return self._own_loop
        if len(self._episodes) > MOST_EPISODES:
            self._episodes.popitem(last=False)
        return self._episodes.setdefault(turn.episode, [START, START])

    def _remember(self, n: int, sequence: int) -> None:
        latest = self._latest()
        if latest is not None:
            latest[n] = sequence

    def _pack(self) -> tuple[Settings, Arrays]:
        seats = [
            {
                "agent": agent,
                "actions": seat.columns.description,
                "sets": [as_name(each[:-1]) for each in seat.sets],
            }
            for agent, seat in zip(self.agents, self._seats, strict=True)
        ]
        arrays = {f"seat_{n}": strategy for n, strategy in enumerate(self._strategies)}
        return {"game": self._name, "sampled": self._sampled, "seats": seats}, arrays

    @classmethod
    def _unpack(cls, settings: Settings, arrays: Arrays, seed: int | None) -> Self:
        seats = []
        for saved in settings["seats"]:
            sets = [InformationSet(*as_name(each)) for each in saved["sets"]]
            columns = Columns.described_by(saved["actions"])
            seats.append(Seat(as_name(saved["agent"]), columns, sets))
        strategies = checked_strategies(seats, [arrays["seat_0"], arrays["seat_1"]])
        return cls(settings["game"], seats, strategies, settings["sampled"], seed)


def checked_strategies(seats: list[Seat], strategies: Strategies) -> Strategies:
    """Strategies from a file, if they fit the seats."""
    for seat, strategy in zip(seats, strategies, strict=True):
        is_whole = strategy.shape == seat.legal.shape and (strategy >= 0).all()
        if not (is_whole and np.allclose((strategy * seat.legal).sum(axis=1), 1)):
            raise ValueError("some probabilities do not add up to 1")
    return strategies


def require_constant_sum(method: str, returns: Any) -> None:
    """Refuse a game unless the two `returns` add up to the same in every row."""
    totals = np.sum(returns, axis=1)
    if not np.ptp(totals) <= 1e-5 * np.abs(returns).max():
        raise ValueError(
            f"{method} is for zero-sum games, in which one player wins what the other loses, but "
            f"here their returns add up to anything from {totals.min():g} to {totals.max():g}. "
            "learn.ppo and learn.q_learning take any game."
        )
