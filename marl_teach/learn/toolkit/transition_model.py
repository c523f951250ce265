"""A game's transition model, read from Gymnasium's form into arrays and compared with the game.

    env.P[state][action] == [(probability, next_state, reward, terminated), ...]

With several agents, `action` and `reward` are tuples in the order of `possible_agents`. An action
that is not legal in a state is left out. A state is what every agent observes, with tuples for
arrays, unless the game has a method `observation_of(state, agent)`. `env.initial_state_distrib`, an
array or a dict, may give each state's probability at the start; otherwise resets are counted.
"""

import random
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from math import isfinite, prod
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from marl_teach.arena.driver import Agent, drive
from marl_teach.envs.base.makers import as_instance
from marl_teach.learn.toolkit.tables import Columns, as_text, hashable, require_small

MOST_ENTRIES = 2_000_000  # states times joint actions
TRIAL_STEPS, TRIAL_RESETS = 300, 1000
FORM = "env.P[state][action] is a list of (probability, next_state, reward, terminated)"


def has_model(env: Any) -> bool:
    """Whether an environment offers a transition model."""
    game = getattr(env, "unwrapped", env)
    return hasattr(type(game), "P") or "P" in getattr(game, "__dict__", ())


def against(q: np.ndarray, strategies: list[np.ndarray], seat: int) -> np.ndarray:
    """Q[state, my action], from Q[state, everybody's actions] averaged over the others' choices."""
    q = np.moveaxis(np.where(np.isnan(q), 0, q), 1 + seat, 1)
    for other in reversed(strategies[:seat] + strategies[seat + 1 :]):
        q = np.einsum("s...a,sa->s...", q, other)
    return q


class TransitionModel:
    """The rules of an MDP or a Markov game. Below, `...` is an axis for each agent's action.

    states: their names, in the order of the arrays
    legal: by seat, bools[state, action]
    rewards: [seat, state, ...], the mean reward; NaN where the joint action is not legal
    transitions: sparse [state and joint action, next state]; an ending leads nowhere
    is_over: bools[state]; no action there pays anything, or leads to another state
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
        if prod(self.shape) > MOST_ENTRIES:
            raise ValueError(
                f"This model has {prod(self.shape):,} pairs of a state and an action, and the "
                f"limit is {MOST_ENTRIES:,}. Try a smaller version, or learn.ppo(env)."
            )
        for agent in driver.acting:
            require_small(as_text(driver.observations[agent]))
        self._read_rules()
        self.texts = {
            agent: [as_text(self.observation(state, agent)) for state in self.states]
            for agent in self.agents
        }
        self._seen_in = defaultdict(list)  # the states in which the agents make these observations
        for state, *seen in zip(self.states, *self.texts.values(), strict=True):
            self._seen_in[tuple(seen)].append(state)
        self._compare_with_game()

    def action_values(self, seat: int, values: np.ndarray, discount: float) -> np.ndarray:
        """Q[state, ...]: the reward, plus the discounted value of wherever it leads."""
        return self.rewards[seat] + discount * (self.transitions @ values).reshape(self.shape)

    def steps_to_end(self, played: np.ndarray) -> np.ndarray:
        """[state, ...]: the fewest steps in which the game can end, if only `played` is played."""
        from scipy import sparse
        from scipy.sparse.csgraph import dijkstra

        end = len(self.states)  # one more state, to which every ending leads
        outcomes = self.transitions.tocoo()
        endings = np.flatnonzero(self.transitions.sum(axis=1) < 1 - 1e-5)
        lines = np.concatenate([outcomes.row, endings])
        afters = np.concatenate([outcomes.col, np.full(len(endings), end)])
        lines, afters = lines[played.flat[lines]], afters[played.flat[lines]]
        befores = lines // prod(self.shape[1:])
        backwards = sparse.csr_matrix((np.ones(len(lines)), (afters, befores)), (end + 1, end + 1))
        goals = [end, *np.flatnonzero(self.is_over)]
        distances = dijkstra(backwards, indices=goals, unweighted=True, min_only=True)
        steps = np.full(played.size, np.inf)
        np.minimum.at(steps, lines, 1 + distances[afters])
        return steps.reshape(self.shape)

    def as_seen(self, seat: int, strategy: np.ndarray) -> np.ndarray:
        """A strategy[state, action] as an agent can play it, knowing only what it observes.

        In states that look alike it keeps the actions that all of them play, or refuses.
        """
        _, looks = np.unique(self.texts[self.agents[seat]], return_inverse=True)
        if looks.max() + 1 == len(looks):
            return strategy
        legal = self.legal[seat]
        shared = np.ones((looks.max() + 1, legal.shape[1]))  # [observation, action]
        np.minimum.at(shared, looks, np.where(legal & ~self.is_over[:, None], strategy, 1))
        playable = shared[looks] * legal
        playable[self.is_over] = 0  # so that no policy takes after them
        totals = playable.sum(axis=1)
        self.require_seen(seat, (totals > 0) | self.is_over)
        return playable / np.where(totals > 0, totals, 1)[:, None]

    def require_seen(self, seat: int, is_playable: np.ndarray) -> None:
        """Refuse a plan unless, in every state, it needs only what the agent observes."""
        if not is_playable.all():
            agent, row = self.agents[seat], int(is_playable.argmin())
            raise ValueError(
                f"{agent} observes {self.texts[agent][row]:.60} in the state "
                f"{self.states[row]!r:.60}, and in another where it should act differently. A plan "
                "made from the model would need the hidden state, so no policy could earn its "
                "values. Show the whole state, or use learn.q_learning or learn.ppo, which learn "
                "from each agent's own observation."
            )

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
        given = getattr(self._driver.game, "initial_state_distrib", None)
        if given is not None:
            for state, probability in _entries(given):
                start[self.index[state]] = probability
        else:
            for seed in range(TRIAL_RESETS):
                self._driver.reset(seed)
                state, *alike = self._states_now()
                if alike:
                    raise ValueError(
                        "The observations do not show which state the game starts in. Give it "
                        "initial_state_distrib, a dict of each state's probability at the start."
                    )
                start[self.index[state]] += 1
        return start / start.sum()

    def _read_rules(self) -> None:
        from scipy import sparse

        places = [
            {columns.name(number): place for place, number in enumerate(columns.numbers)}
            for columns in self.columns.values()
        ]
        seats, size = len(self.agents), prod(self.shape)
        line_of = np.arange(size).reshape(self.shape)
        listed = np.zeros(size, bool)
        found = []  # for each outcome: its line, next state, probability and rewards
        for state, actions in _entries(self._rules):
            for action, outcomes in _entries(actions):
                try:
                    joint = zip(places, action if seats > 1 else [action], strict=True)
                    line = line_of[self.index[state], *[own[each] for own, each in joint]]
                    listed[line], total = True, 0.0
                    for probability, after, reward, terminated in outcomes:
                        rewards = [*map(float, reward)] if seats > 1 else [float(reward)]
                        total += probability
                        if probability < 0 or len(rewards) != seats or not isfinite(sum(rewards)):
                            raise ValueError
                        next_state = -1 if terminated else self.index[after]
                        found.append((line, next_state, probability, *rewards))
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
        means = [np.bincount(lines, probabilities * own, size) for own in table[3:]]
        self._largest_reward = np.abs(table[3:]).max(initial=0)
        self.rewards = np.where(listed, means, np.nan).reshape(seats, *self.shape)
        on = (afters >= 0) & (probabilities > 0)
        self.transitions = sparse.csr_array(
            (probabilities[on], (lines[on], afters[on])), shape=(size, len(self.states))
        )
        befores = lines // prod(self.shape[1:])
        matters = (on & (afters != befores)) | table[3:].any(axis=0)
        self.is_over = np.bincount(befores, matters, len(self.states)) == 0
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
        gaps = np.flatnonzero(counts != combinations)
        if gaps.size:
            raise ValueError(
                f"env.P[{self.states[gaps[0]]!r:.60}] leaves out a joint action. Agents choose "
                "separately, so it must have every combination of their legal actions."
            )

    def _states_now(self) -> list[Hashable]:
        """Those that the game may be in, by what the agents observe."""
        seen = tuple(as_text(self._driver.observations.get(agent)) for agent in self.agents)
        if seen not in self._seen_in:
            raise _not_observed(f"The observation {seen[0]:.80} is not a state in env.P")
        return self._seen_in[seen]

    def _compare_with_game(self) -> None:
        """A wrapper, or a rule that P leaves out, would make every value wrong in silence."""
        driver, rng = self._driver, random.Random(0)
        for step in range(TRIAL_STEPS):
            if len(driver.acting) < len(self.agents):
                driver.reset(step)
            states = self._states_now()
            legal = [own[[self.index[state] for state in states]].all(axis=0) for own in self.legal]
            if not all(own.any() for own in legal):  # no action is sure to be legal
                driver.reset(step)
                continue
            choices = {}
            for (agent, columns), own in zip(self.columns.items(), legal, strict=True):
                choices[agent] = columns.action(rng.choice(np.array(columns.numbers)[own]))
            joint = tuple(map(hashable, choices.values()))
            action: Any = joint if len(joint) > 1 else joint[0]
            listed = [
                each for s in states for each in dict(_entries(self._rules[s])).get(action, ())
            ]
            driver.step(driver.combine(choices))
            rewards = [driver.rewards.get(agent, 0.0) for agent in self.agents]
            ended = all(driver.terminated.get(agent) for agent in self.agents)
            afters = [] if ended else self._states_now()
            if listed and not any(self._matches(outcome, afters, rewards) for outcome in listed):
                raise ValueError(
                    f"The game does not follow its model, so the values would be wrong. In state "
                    f"{states[0]!r:.60}, action {action!r:.40} paid {rewards} and led to "
                    f"{'the end' if ended else afters[0]!s:.60}, but env.P lists {listed!r:.200}. "
                    "Take off any wrapper that changes the rewards, or correct P. A time limit "
                    "must truncate the game, not terminate it. learn.q_learning needs no model."
                )
        driver.reset(0)

    def _matches(self, outcome: Any, afters: list[Hashable], rewards: list[float]) -> bool:
        """Whether a step gave these rewards and led to one of `afters`, or with none to the end."""
        probability, state, listed, terminated = outcome
        if afters:
            same_place = state in afters and (not terminated or self.is_over[self.index[state]])
        else:
            same_place = terminated or self.is_over[self.index[state]]
        rounding = 1e-6 * min(1, self._largest_reward)
        return bool(probability > 0 and same_place and np.allclose(listed, rewards, atol=rounding))


def _entries(table: Any) -> Iterable[tuple[Any, Any]]:
    """A list will do for a dict whose keys count from 0."""
    if not isinstance(table, Mapping | list | tuple | np.ndarray):
        raise ValueError(f"The model holds {table!r:.80} where a dict belongs: {FORM}.")
    return table.items() if isinstance(table, Mapping) else enumerate(table)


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
