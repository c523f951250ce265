"""A game's transition model, read from Gymnasium's form into arrays and compared with the game.

    env.P[state][action] == [(probability, next_state, reward, terminated), ...]

With several agents, `action` and `reward` are tuples in the order of `possible_agents`. An action
that is not legal in a state is left out. A state is what every agent observes, with tuples for
arrays, unless the game has a method `observation_of(state, agent)`. `env.initial_state_distrib`, an
array or a dict, may give each state's probability at the start; otherwise resets are counted.
"""

import math
import random
import warnings
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from marl_teach.arena.driver import Agent, drive
from marl_teach.envs.base.makers import as_instance
from marl_teach.learn.tabular.keys import Columns, SizeLimit, hashable, spell

MOST_ENTRIES = 2_000_000  # states times joint actions
TRIAL_STEPS, TRIAL_RESETS = 300, 1000
FORM = "env.P[state][action] is a list of (probability, next_state, reward, terminated)"


def has_model(env: Any) -> bool:
    """Whether an environment offers a transition model."""
    game = getattr(env, "unwrapped", env)
    return hasattr(type(game), "P") or "P" in getattr(game, "__dict__", ())


class TransitionModel:
    """The rules of an MDP or a Markov game. Below, `...` is an axis for each agent's action.

    states: their names, in the order of the arrays
    legal: by seat, bools[state, action]
    rewards: [seat, state, ...], the mean reward; NaN where the joint action is not legal
    transitions: sparse [state and joint action, next state]; an ending leads nowhere
    """

    def __init__(self, env: Any, method: str) -> None:
        self.env = as_instance(env)
        self._driver = driver = drive(self.env)
        if driver.api == "aec" or not has_model(self.env):
            raise TypeError(
                f"{method} plans with a transition model, and this {type(driver.game).__name__} is "
                f"not a Gymnasium or Parallel environment that has one: {FORM}. "
                "learn.q_learning and learn.minimax_q need no model: they learn by playing."
            )
        driver.reset(0)
        self.agents, self._rules = driver.agents, driver.game.P
        self.columns = {agent: Columns(driver.action_space(agent), agent) for agent in self.agents}
        self.states = [state for state, _ in _entries(self._rules)]
        self.index = {state: number for number, state in enumerate(self.states)}
        self.shape = len(self.states), *(len(each.numbers) for each in self.columns.values())
        if math.prod(self.shape) > MOST_ENTRIES:
            raise ValueError(
                f"This model has {math.prod(self.shape):,} pairs of a state and an action, and the "
                f"limit is {MOST_ENTRIES:,}. Try a smaller version, or learn.ppo(env)."
            )
        SizeLimit(1_000_000).admit(*(spell(driver.observations[a]) for a in driver.acting))
        self._read_rules()
        self.spelled = {
            agent: [spell(self.observation(state, agent)) for state in self.states]
            for agent in self.agents
        }
        self._seen_in = dict(
            zip(zip(*self.spelled.values(), strict=True), self.states, strict=True)
        )
        self._compare_with_game()

    def action_values(self, seat: int, values: np.ndarray, discount: float) -> np.ndarray:
        """Q[state, ...]: the reward, plus the discounted value of wherever it leads."""
        return self.rewards[seat] + discount * (self.transitions @ values).reshape(self.shape)

    def observation(self, state: Hashable, agent: Agent) -> Any:
        """What an agent sees in a state."""
        if hasattr(self._driver.game, "observation_of"):
            return self._driver.game.observation_of(state, agent)
        try:
            return _as_observation(self._driver.observation_space(agent), state)
        except (TypeError, ValueError, IndexError):
            raise _not_observed(
                f"The state {state!r:.80} is not in the observation space"
            ) from None

    def start(self) -> np.ndarray:
        """Each state's probability at the start."""
        start = np.zeros(len(self.states))
        if (given := getattr(self._driver.game, "initial_state_distrib", None)) is not None:
            for state, probability in _entries(given):
                start[self.index[state]] = probability
        else:
            for seed in range(TRIAL_RESETS):
                self._driver.reset(seed)
                start[self.index[self._state_now()]] += 1
        return start / start.sum()

    def _read_rules(self) -> None:
        from scipy import sparse

        places = [
            {columns.name(number): place for place, number in enumerate(columns.numbers)}
            for columns in self.columns.values()
        ]
        seats, size = len(self.agents), math.prod(self.shape)
        self._lines = np.arange(size).reshape(self.shape)
        listed = np.zeros(size, bool)
        found = []  # for each outcome: its line, next state, probability and rewards
        for state, actions in _entries(self._rules):
            for action, outcomes in _entries(actions):
                try:
                    joint = zip(places, action if seats > 1 else [action], strict=True)
                    line = self._lines[self.index[state], *[own[each] for own, each in joint]]
                    listed[line], total = True, 0.0
                    for probability, after, reward, terminated in outcomes:
                        paid = [*map(float, reward)] if seats > 1 else [float(reward)]
                        total += probability
                        if probability < 0 or len(paid) != seats or not math.isfinite(sum(paid)):
                            raise ValueError
                        found.append(
                            (line, -1 if terminated else self.index[after], probability, *paid)
                        )
                    if not abs(total - 1) < 1e-6:
                        raise ValueError
                except (TypeError, ValueError, KeyError):
                    several = f" Actions and rewards are tuples of {seats}." * (seats > 1)
                    raise ValueError(
                        f"env.P[{state!r:.60}][{action!r:.40}] is {outcomes!r:.200}. But {FORM}, "
                        "whose probabilities add up to 1, for an action in the action space. A "
                        f"reward is finite, and a next state is in P or ends the game.{several}"
                    ) from None

        table = np.array(found).reshape(-1, 3 + seats).T
        lines, afters, probabilities = table[0].astype(int), table[1].astype(int), table[2]
        means = [np.bincount(lines, probabilities * paid, size) for paid in table[3:]]
        self.rewards = np.where(listed, means, np.nan).reshape(seats, *self.shape)
        on = afters >= 0
        self.transitions = sparse.csr_array(
            (probabilities[on], (lines[on], afters[on])), shape=(size, len(self.states))
        )
        self._find_legal(listed.reshape(self.shape))

    def _find_legal(self, listed: np.ndarray) -> None:
        axes = set(range(1, listed.ndim))
        self.legal = [np.asarray(listed.any(axis=tuple(axes - {axis}))) for axis in sorted(axes)]
        counts = listed.sum(axis=tuple(axes))
        # A state with no action is an ending, and any action there does nothing.
        self.rewards[:, counts == 0] = 0
        combinations = np.prod([own.sum(axis=1) for own in self.legal], axis=0)
        for own in self.legal:
            own[counts == 0] = True
        if (gaps := np.flatnonzero(counts != combinations)).size:
            raise ValueError(
                f"env.P[{self.states[gaps[0]]!r:.60}] leaves out a joint action. Agents choose "
                "separately, so it must have every combination of their legal actions."
            )

    def _state_now(self) -> Hashable:
        seen = tuple(spell(self._driver.observations.get(agent)) for agent in self.agents)
        if seen not in self._seen_in:
            raise _not_observed(f"The observation {seen[0]:.80} is not a state in env.P")
        return self._seen_in[seen]

    def _compare_with_game(self) -> None:
        """A wrapper, or a rule that P leaves out, would make every value wrong in silence."""
        driver, rng = self._driver, random.Random(0)
        if len(self._seen_in) < len(self.states):
            return  # the observations do not say which state the game is in
        for step in range(TRIAL_STEPS):
            if len(driver.acting) < len(self.agents):
                driver.reset(step)
            state = self._state_now()
            choices = {a: self._any_action(state, seat, rng) for seat, a in enumerate(self.agents)}
            joint = tuple(map(hashable, choices.values()))
            action: Any = joint if len(joint) > 1 else joint[0]
            listed = dict(_entries(self._rules[state])).get(action, ())
            driver.step(driver.combine(choices))
            paid = [driver.rewards.get(agent, 0.0) for agent in self.agents]
            ended = all(driver.terminated.get(agent) for agent in self.agents)
            after = None if ended else self._state_now()
            if listed and not any(_is(outcome, after, paid) for outcome in listed):
                warnings.warn(
                    f"The game does not follow its model, so the values are the model's only. In "
                    f"state {state!r:.60}, action {action!r:.40} paid {paid} and led to "
                    f"{'the end' if ended else after!s:.60}, but env.P lists {listed!r:.200}. "
                    "Does a wrapper change the rewards?",
                    stacklevel=4,
                )
                break
        driver.reset(0)

    def _any_action(self, state: Hashable, seat: int, rng: random.Random) -> Any:
        columns = self.columns[self.agents[seat]]
        places = np.flatnonzero(self.legal[seat][self.index[state]]).tolist()
        return columns.action(columns.numbers[rng.choice(places)])


def _entries(table: Any) -> Iterable[tuple[Any, Any]]:
    """A list will do for a dict whose keys count from 0."""
    if not isinstance(table, Mapping | list | tuple | np.ndarray):
        raise ValueError(f"The model holds {table!r:.80} where a dict belongs: {FORM}.")
    return table.items() if isinstance(table, Mapping) else enumerate(table)


def _is(outcome: Any, after: Hashable, paid: list[float]) -> bool:
    probability, state, rewards, terminated = outcome
    same_place = after is None if terminated else state == after
    return bool(probability > 0 and same_place and np.allclose(rewards, paid, atol=1e-6))


def _as_observation(space: Space[Any], state: Any) -> Any:
    """The reverse of `hashable`."""
    if isinstance(space, spaces.Dict):
        parts = zip(sorted(space.keys()), state, strict=True)
        return {key: _as_observation(space[key], part) for key, part in parts}
    if isinstance(space, spaces.Tuple):
        return tuple(_as_observation(*pair) for pair in zip(space, state, strict=True))
    return np.array(state, space.dtype).reshape(space.shape) if space.shape else state


def _not_observed(problem: str) -> ValueError:
    return ValueError(
        f"{problem}. A model's states are what the agents observe, with tuples for arrays. Take "
        "off any wrapper that changes observations, or give the game a method "
        "observation_of(state, agent)."
    )
