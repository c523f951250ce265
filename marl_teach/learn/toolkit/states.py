"""How a tabular learner meets its states: one index of them, and three ways to play a game.

    IndependentPlay   each agent has states of its own, and the others are part of its environment
    TurnPlay          agents who take turns share one trajectory, in an AEC game
    JointPlay         agents who move at once share a state, with a table of joint actions

A *choice* is a place in the list of an agent's legal actions.
"""

import copy
import json
import math
import random
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy import ndarray  # looking it up in `np` is slow, and `_flatten` runs for every move

from marl_teach.arena.driver import SEE_DOCTOR, Agent, Driver, drive, selected_agent
from marl_teach.arena.policies import Players
from marl_teach.arena.traits import team_score, traits
from marl_teach.envs.base.makers import as_instance
from marl_teach.envs.base.masks import find_mask, flat_mask, mask_method
from marl_teach.learn.toolkit.fixed import pools_of
from marl_teach.learn.toolkit.monitor import Monitor
from marl_teach.learn.toolkit.tables import (
    MOST_ACTIONS,
    USE_A_NETWORK,
    Columns,
    QTable,
    Row,
    Snapshot,
    StrategyTable,
    ValueTraining,
    as_text,
    hashable,
    require_small,
)
from marl_teach.runtime.seeds import TRAINING_SEEDS

S = TypeVar("S")
Key = tuple[Any, ...]

POSITIONS_A_FRACTION = 200  # a table may meet one fractional number for this many positions
GAMES_A_SAMPLE = 50  # enough to estimate how many positions a game has
MOST_ENTRIES = 5_000_000  # states times joint actions
LONGEST_GAME = 10_000  # steps; a longer game is cut off there
MOST_CUT_OFF = 5  # games in a row, before we take it that they never end
TEST_GAMES = 100  # the most that one point on Q-learning's curve takes
ALIKE = 0.05  # strategies whose probabilities are this close count as the same
MOST_DRAWN = 5_000  # states; a larger table keeps no history


def state_key(values: Iterable[Any]) -> Key:
    """Observations or masks as a dict's key. Unlike `as_text`, it is quick enough to play by."""
    parts: list[Any] = []
    _flatten(values, parts)
    return tuple(parts)


def _flatten(values: Iterable[Any], parts: list[Any]) -> None:
    for value in values:
        if isinstance(value, ndarray):
            parts.append(value.tobytes())
        elif isinstance(value, dict):
            _flatten(value.values(), parts)
        elif isinstance(value, (list, tuple)):
            _flatten(value, parts)
        else:
            parts.append(value)
    parts.append(...)  # marks the end, or ([1], [2, 3]) would be the same as ([1, 2], [3])


class StateIndex(Generic[S]):
    """The states met so far. It refuses a game as soon as it is plain that they cannot fit."""

    def __init__(self, max_positions: int) -> None:
        self.max_positions = max_positions
        self.states: dict[tuple[Key, Key], S] = {}  # by what is observed, and the action masks
        self.by_observation: dict[Key, S] = {}  # since a game that is over may blank its masks
        self._fractions: set[float] = set()
        self._sample: list[int] = []  # how many different positions each of the latest games had
        self._before = 0, 0.0  # the positions and the progress when that sample began

    def add(self, observed: Key, masks: Key, state: S, texts: list[str]) -> None:
        """One more state, in which agents make these observations, given `as_text`."""
        self.states[observed, masks] = self.by_observation[observed] = state
        for text in texts:
            require_small(text)
            if "." in text:
                json.loads(text, parse_float=lambda number: self._fractions.add(float(number)))
        # A grid scaled to [0, 1] has a few fractions, met again and again. A velocity has no end.
        if len(self._fractions) > max(100, self.max_positions // POSITIONS_A_FRACTION):
            raise ValueError(
                f"The observations look continuous: {len(self.states):,} positions held "
                f"{len(self._fractions):,} different fractions, and a table learns only from "
                f"meeting a position again. Round them to a few values each. Or {USE_A_NETWORK}"
            )
        if len(self.states) > self.max_positions:
            raise self._too_many()

    def look_ahead(self, met: Iterable[Hashable], progress: float) -> None:
        """After a game that `met` these positions, refuse a table that is bound to overflow.

        It counts by mark and recapture: if one position in ten has been met before, there are ten
        times as many as we know. Where some are commoner than others, there are more still.
        """
        if len(self.states) > self.max_positions / 20:
            self._sample.append(len(set(met)))
            if len(self._sample) < GAMES_A_SAMPLE:
                return
            (known, began), sampled = self._before, sum(self._sample)
            new = len(self.states) - known
            again = max(sampled - new, 0) + 3 * max(self._sample)  # as if luck had hidden a few
            to_come = new * (1 - progress) / (progress - began)
            if known * sampled > self.max_positions * again and to_come > 2 * self.max_positions:
                raise self._too_many()
        self._sample, self._before = [], (len(self.states), progress)

    def _too_many(self) -> ValueError:
        return ValueError(
            f"This game has over {self.max_positions:,} positions, too many for a table. "
            f"Try a smaller version, or search (lesson 03). Or {USE_A_NETWORK} "
            "If you know that it has only a few more, raise max_positions."
        )


class _Play(Generic[S]):
    """An environment, with its agents' actions numbered and its states indexed."""

    def __init__(self, driver: Driver, seed: int, max_positions: int) -> None:
        driver.reset(seed % TRAINING_SEEDS)
        self.driver, self.agents = driver, driver.agents
        self.columns = {agent: Columns(driver.action_space(agent), agent) for agent in self.agents}
        self.index: StateIndex[S] = StateIndex(max_positions)
        self._rng = random.Random(seed + 1)

    def _legal(self, agent: Agent, mask: Any) -> list[int]:
        actions = self.columns[agent].legal(mask)
        if not actions:
            raise ValueError(f"{agent} must act, but its mask allows nothing. {SEE_DOCTOR}")
        return actions


@dataclass(slots=True, eq=False)
class State:
    """A moment in the game, as far as the learners' observations together tell it apart."""

    seat: int  # which learner moves
    rows: list[Row]  # by learner; the mover's is its row in the policy
    actions: list[Any]  # those of the mover's row, as the environment takes them
    successors: dict[int, "State"] = field(default_factory=dict)  # where each choice last led
    horizon: float = 1.0  # the discounted number of moves to come, if the best are played


Choose = Callable[[State], int]
Move = tuple[State, int, dict[Agent, Any]]  # a state, the choice made there, and the rewards


class Trajectory(NamedTuple):
    """Some moves in a row, and the agents who learn from them."""

    agents: list[Agent]
    moves: list[Move]
    next_state: State | None  # where a time limit cut it short; None after a real ending


class QPlay(_Play[State]):
    """Plays whole games, and finds each state's rows in a `QTable`."""

    takes_turns = False

    def __init__(self, driver: Driver, seed: int, max_positions: int) -> None:
        super().__init__(driver, seed, max_positions)
        self.table = QTable(self.columns, seed)
        self.learners = self.agents
        self.partially_observed = len(driver.acting) > 1  # another's move or observation is hidden
        self._cut_off = 0
        self._is_team = traits(driver.env).kind == "cooperative"

    @staticmethod
    def of(
        env: Any, seed: int, max_positions: int, fixed: Mapping[Agent, Any] | None = None
    ) -> "QPlay":
        """The way to play that suits an environment, and any agents in it who do not learn."""
        driver = drive(as_instance(env))
        if driver.api == "aec" and not fixed:
            return TurnPlay(driver, seed, max_positions)
        return IndependentPlay(driver, seed, max_positions, fixed or {})

    def play(self, choose: Choose) -> list[Trajectory]:
        """One game, as those who learn from it saw it."""
        raise NotImplementedError

    def measure(self, games: int, rng: random.Random) -> dict[str, float]:
        """A point for the curve of a run that is to last so many `games`."""
        raise NotImplementedError

    def _new_state(
        self, agent: Agent, text: str, mask: Any, learners: list[Agent], keep: bool = True
    ) -> State:
        legal = self._legal(agent, mask)
        self._rng.shuffle(legal)  # ties go to the first, and no action should be the favourite
        own = self.table.row(text, agent, legal, keep)
        rows = [own if each == agent else Row(own.actions) for each in learners]
        actions = [self.columns[agent].action(number) for number in own.actions]
        return State(learners.index(agent), rows, actions)

    def _note_length(self, moves: int) -> None:
        self._cut_off = self._cut_off + 1 if moves >= LONGEST_GAME else 0
        if self._cut_off == MOST_CUT_OFF:
            raise ValueError(
                f"{MOST_CUT_OFF} games in a row were still going after {LONGEST_GAME:,} moves, and "
                "Q-learning here counts in games. Truncate each after a number of moves."
            )


class IndependentPlay(QPlay):
    """Each learner has a trajectory of its own. A move earns all that comes before its next."""

    def __init__(
        self, driver: Driver, seed: int, max_positions: int, fixed: Mapping[Agent, Any]
    ) -> None:
        super().__init__(driver, seed, max_positions)
        self._pools = pools_of(fixed, self.agents)
        if fixed:
            self.learners = [agent for agent in self.agents if agent not in fixed]
            self.partially_observed = len(self.learners) > 1
        self._returns: deque[dict[Agent, float]] = deque(maxlen=TEST_GAMES)

    def play(self, choose: Choose) -> list[Trajectory]:
        driver, steps = self.driver, 0
        moves: dict[Agent, list[Move]] = {agent: [] for agent in self.learners}
        seed = self._rng.getrandbits(31)
        driver.reset(seed)
        fixed = Players(driver, self._draw(), seed) if self._pools else None
        while driver.acting and steps < LONGEST_GAME:
            actions = {}
            for agent in driver.acting:
                if fixed and agent in self._pools:
                    actions[agent] = fixed.choose(agent)
                    continue
                state = self._state(agent)
                choice = choose(state)
                actions[agent] = state.actions[choice]
                moves[agent].append((state, choice, {agent: 0.0}))
            driver.step(driver.combine(actions))
            for agent, reward in driver.rewards.items():
                if reward and moves.get(agent):
                    _, _, rewards = moves[agent][-1]
                    rewards[agent] += reward
            steps += 1
        self._note_length(steps)
        self._returns.append(driver.returns)
        return [
            Trajectory([agent], own, self._truncated_in(agent, own[-1]))
            for agent, own in moves.items()
            if own
        ]

    def measure(self, games: int, rng: random.Random) -> dict[str, float]:
        """The returns of the latest games; or beside fixed agents, those of the best moves."""
        tests = min(max(games // 50, 10), TEST_GAMES)  # a fixed agent may be slow
        returns = self._test(tests) if self._pools else self._returns
        means = {agent: fmean(each[agent] for each in returns) for agent in self.agents}
        if self._is_team:
            return {"team's score": team_score(self.driver.env, means)}
        if len(self.learners) == 1:
            return {"return": means[self.learners[0]]}
        return {f"return of {agent}": means[agent] for agent in self.learners}

    def _draw(self) -> dict[Agent, Any]:
        """A policy for each fixed agent. Those with the same list get the same one."""
        drawn: dict[Key, Any] = {}
        return {
            agent: drawn.setdefault(tuple(map(id, pool)), self._rng.choice(pool))
            for agent, pool in self._pools.items()
        }

    def _test(self, games: int) -> list[dict[Agent, float]]:
        driver = self.driver
        returns: list[dict[Agent, float]] = []
        learners = dict.fromkeys(self.learners, copy.copy(self.table))  # since a game reseeds it
        while len(returns) < games:
            seed = self._rng.getrandbits(31)
            driver.reset(seed)
            for action in Players(driver, learners | self._draw(), seed).actions(LONGEST_GAME):
                driver.step(action)
            returns.append(driver.returns)
            if driver.acting:  # one endless game is enough
                break
        return returns

    def _truncated_in(self, agent: Agent, last: Move) -> State | None:
        driver = self.driver
        if driver.terminated.get(agent) or not (driver.is_finished(agent) or driver.acting):
            return None
        state, choice, _ = last
        if driver.api == "aec":  # what it last saw may not be a turn of its own
            return state.successors.get(choice)
        observed = state_key((agent, driver.observations[agent]))
        return self.index.by_observation.get(observed) or state.successors.get(choice)

    def _state(self, agent: Agent) -> State:
        observation, mask = self.driver.observations[agent], self.driver.mask(agent)
        observed = state_key((agent, observation))
        masks = () if mask is None else (mask.tobytes(),)
        state = self.index.states.get((observed, masks))
        if state is None:
            text = as_text(observation)
            state = self._new_state(agent, text, mask, [agent])
            self.index.add(observed, masks, state, [text])
        return state


class TurnPlay(QPlay):
    """An AEC environment, with one trajectory for all. For speed, it does without the driver."""

    takes_turns = True

    def __init__(self, driver: Driver, seed: int, max_positions: int) -> None:
        super().__init__(driver, seed, max_positions)
        self.env = driver.env
        self._has_mask_method = mask_method(self.env) is not None
        self._rows_in_use: set[int] = set()

    def play(self, choose: Choose, keep: bool = True) -> list[Trajectory]:
        """Unless `keep`, the game leaves no trace in the table."""
        env, states = self.env, self.index.states
        moves: list[Move] = []
        seen: Key = ()
        unseen: dict[Agent, int] = {}  # the moves since an observation last changed
        next_state = None
        env.reset(seed=self._rng.getrandbits(31))
        while env.agents:
            agent, too_long = selected_agent(env), len(moves) == LONGEST_GAME
            if env.terminations[agent] or env.truncations[agent] or too_long:
                if all(env.terminations.values()):
                    break  # no need to see everybody out
                if too_long or all(env.terminations[a] or env.truncations[a] for a in env.agents):
                    next_state = self._truncated_in(moves[-1]) if moves else None
                    break
                env.step(None)
                continue
            before = seen
            seen = state_key(map(env.observe, env.agents))
            if seen != before or agent in unseen:
                unseen = {}
            observed = (agent, *seen, *unseen.values())
            masks: Key = ()  # one that is in the observation needs no key of its own
            if self._has_mask_method or "action_mask" in env.infos[agent]:
                masks = (hashable(find_mask(None, env.infos[agent], env, agent)),)
            state = states.get((observed, masks)) or self._meet(agent, observed, masks, keep)
            unseen[agent] = choice = choose(state)
            env.step(state.actions[choice])
            moves.append((state, choice, {**env.rewards}))
        if keep:
            self._note_length(len(moves))
        return [Trajectory(self.agents, moves, next_state)]

    def measure(self, games: int, rng: random.Random) -> dict[str, float]:
        """The mean return of the best moves against random ones, or of a team at its best."""

        def choose(state: State) -> int:
            row = state.rows[state.seat]
            is_tested = self._is_team or state.seat == seat
            return row.best() if is_tested else rng.randrange(len(row.actions))

        returns = []
        for number in range(min(games, TEST_GAMES)):
            seat = number % len(self.agents)
            moves = self.play(choose, keep=False)[0].moves
            returns.append(sum(float(rewards.get(self.agents[seat], 0)) for *_, rewards in moves))
            if len(moves) == LONGEST_GAME:
                break
        return {"team's score" if self._is_team else "return against random play": fmean(returns)}

    def _truncated_in(self, last: Move) -> State | None:
        """A game that is over need not say who was next, so try where this move led before."""
        env = self.env
        state, choice, _ = last
        observed = (env.agent_selection, *state_key(map(env.observe, env.agents)))
        return state.successors.get(choice) or self.index.states.get((observed, ()))

    def _meet(self, agent: Agent, observed: Key, masks: Key, keep: bool) -> State:
        env = self.env
        observation = env.observe(agent)
        mask = find_mask(observation, env.infos[agent], env, agent)
        mask = flat_mask(env.action_space(agent), mask)
        text = as_text(observation)
        state = self._new_state(agent, text, mask, self.agents, keep)
        if keep:
            self.index.add(observed, masks, state, [text])
            row = id(state.rows[state.seat])
            self.partially_observed |= row in self._rows_in_use  # two states look alike to it
            self._rows_in_use.add(row)
        return state


class JointState:
    """What all the agents observe, with a value for each joint action.

    The joint actions are numbered as `np.ravel_multi_index(choices, shape)` numbers them.
    """

    def __init__(
        self, name: Hashable, texts: list[str], legal: list[list[int]], value: float
    ) -> None:
        self.name = name
        self.texts, self.legal = texts, legal  # by seat: its observation, and its legal actions
        self.shape = [len(own) or 1 for own in legal]  # an agent that has left can only pass
        self.q = [value] * math.prod(self.shape)
        self.visits = [0] * len(self.q)
        self.value = value
        self.horizon = 1.0  # the discounted number of steps to come, if `strategies` are played
        self.successors: dict[int, JointState] = {}  # where each joint action last led
        self.strategies = [[1 / count] * count for count in self.shape]  # by seat, then choice

    def joint(self, choices: Sequence[int]) -> int:
        """The number of a joint action."""
        number = 0
        for count, choice in zip(self.shape, choices, strict=True):
            number = number * count + choice
        return number

    def choices(self, joint: int) -> list[int]:
        """The reverse of `joint`."""
        choices = []
        for count in reversed(self.shape):
            joint, choice = divmod(joint, count)
            choices.append(choice)
        return choices[::-1]


class JointPlay(_Play[JointState]):
    """An environment as one endless run of steps. `state` is where the next one starts from."""

    def __init__(
        self, env: Any, method: str, steps: int, seed: int, max_positions: int, value: float = 0.0
    ) -> None:
        driver = drive(as_instance(env))
        if driver.api == "aec":
            raise TypeError(
                f"{method} is for agents who move at once, in a pettingzoo.ParallelEnv. For agents "
                "who take turns, learn.q_learning does the same job."
            )
        super().__init__(driver, seed, max_positions)
        self._seed, self._initial_value = seed, value
        self._entries, self._has_masks = 0, False
        self._steps, self._played = steps, 0  # to be taken in all, and taken in finished games
        self._game: list[JointState] = []  # the states of this one so far
        self._returns: deque[dict[Any, float]] = deque(maxlen=200)
        self._history: list[Snapshot] = []
        self.state = self._find_state()

    def step(self, choices: Sequence[int]) -> tuple[list[float], JointState | None]:
        """Play, and return the rewards by seat and the next state, or None after a real ending."""
        driver = self.driver
        seats = zip(self.agents, self.state.legal, choices, strict=True)
        actions = {a: self.columns[a].action(legal[choice]) for a, legal, choice in seats if legal}
        driver.step(driver.combine(actions))
        rewards = [driver.rewards.get(agent, 0.0) for agent in self.agents]
        if not math.isfinite(sum(rewards)):
            raise ValueError(f"A step paid {driver.rewards}. Every reward must be a finite number.")
        self._game.append(self.state)
        successors, joint = self.state.successors, self.state.joint(choices)
        if driver.acting and len(self._game) < LONGEST_GAME:
            self.state = successors[joint] = self._find_state()
            return rewards, self.state

        # A time limit is not an ending: the state that it interrupts still has its value.
        cut_short = [a for a in actions if driver.truncated.get(a) and not driver.terminated.get(a)]
        going_on, next_state = driver.acting or cut_short, None
        if going_on:
            known = self.index.by_observation.get(self._observed(going_on))
            next_state = known or successors.get(joint)
        self._returns.append(driver.returns)
        self._played += len(self._game)
        self.index.look_ahead(self._game, self._played / self._steps)
        driver.reset(self._rng.getrandbits(31))
        self._game, self.state = [], self._find_state()
        return rewards, next_state

    def mean_returns(self) -> list[float]:
        """By seat, over the latest games."""
        games = self._returns or [self.driver.returns]
        return [fmean(returns[agent] for returns in games) for agent in self.agents]

    def keep_snapshot(self, steps: int) -> None:
        """Add the first agent's values and strategies to the history."""
        if len(self.index.states) > MOST_DRAWN:
            return
        numbers, values, strategies = self.columns[self.agents[0]].numbers, {}, {}
        for state in self.index.states.values():
            values[state.name], strategies[state.name] = state.value, np.zeros(len(numbers))
            for number, probability in zip(state.legal[0], state.strategies[0], strict=False):
                strategies[state.name][number - numbers.start] = probability
        self._history.append(Snapshot(f"After {steps:,} steps", values, strategies))

    def result(self, monitor: Monitor) -> ValueTraining:
        """What the trainer returns, with the strategies filed under each agent's observation."""
        policy = StrategyTable(self.columns, self._seed)
        first: dict[Hashable, list[float]] = {}  # the strategy where an agent first saw this
        for state in self.index.states.values():
            visits = sum(state.visits)
            parts = zip(self.agents, state.texts, state.legal, state.strategies, strict=True)
            for agent, seen, legal, strategy in parts:
                if not (legal and visits):
                    continue
                policy.add(seen, agent, legal, [visits * each for each in strategy])
                other = first.setdefault((agent, seen, *legal), strategy)
                if math.dist(other, strategy) > ALIKE and not monitor.interrupted:
                    raise ValueError(
                        f"{monitor.method} learns from all the observations together, but a policy "
                        f"has only its own, and {agent} cannot tell apart states in which it "
                        f"should act differently: it sees {seen:.60} in each. Show it the whole "
                        "state, or use learn.q_learning or learn.ppo, which learn from each "
                        "agent's own observation."
                    )
        values = {state.name: state.value for state in self.index.states.values()}
        env = self.driver.env
        result = monitor.result(
            policy, ValueTraining, values=values, history=self._history, env=env, score_in=env
        )
        self.driver.reset(self._seed % TRAINING_SEEDS)  # for mt.watch_values to draw
        return result

    def _observed(self, agents: list[Agent]) -> Key:
        return state_key([*agents, *map(self.driver.observations.__getitem__, agents)])

    def _find_state(self) -> JointState:
        driver = self.driver
        observed = self._observed(driver.acting)
        state = self.index.by_observation.get(observed)
        if state and not self._has_masks:
            return state
        by_agent = {agent: driver.mask(agent) for agent in driver.acting}
        masks = tuple(mask.tobytes() for mask in by_agent.values() if mask is not None)
        self._has_masks |= bool(masks)
        state = self.index.states.get((observed, masks))
        if state is None:
            state = self._new_state(by_agent)
            self.index.add(observed, masks, state, state.texts)
        return state

    def _new_state(self, masks: dict[Agent, Any]) -> JointState:
        seen = [self.driver.observations[a] if a in masks else None for a in self.agents]
        legal = [self._legal(a, masks[a]) if a in masks else [] for a in self.agents]
        count = math.prod(len(own) or 1 for own in legal)
        self._entries += count
        if count > MOST_ACTIONS or self._entries > MOST_ENTRIES:
            raise ValueError(
                f"With {count:,} joint actions in each state, this game is too big for a table of "
                f"them. learn.q_learning keeps only each agent's own actions. Or {USE_A_NETWORK}"
            )
        names = tuple(map(hashable, seen))
        name = names[0] if len(set(names)) == 1 else names
        return JointState(name, list(map(as_text, seen)), legal, self._initial_value)
