"""The one place that knows how Gymnasium, AEC and Parallel environments differ.

    driver = drive(env)
    driver.reset(seed)
    while driver.acting:
        driver.step(driver.combine({agent: choose(agent) for agent in driver.acting}))

Here an "action" is whatever `env.step` takes: a dict by agent for a Parallel environment, and one
agent's choice for the others.
"""

import math
import weakref
import zlib
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv

from marl_teach.arena.actions import as_action, copy_of
from marl_teach.envs.base.makers import is_batch
from marl_teach.envs.base.masks import (
    action_from,
    allowed_options,
    choice_sizes,
    find_mask,
    flat_mask,
    mask_method,
)
from marl_teach.envs.base.turn import Turn, current_turn
from marl_teach.runtime.arguments import require_between
from marl_teach.runtime.watchdog import TookTooLong, call_within

Agent = Any  # nearly always a string
SOLO = "agent"  # our name for the one agent of a Gymnasium environment
SEE_DOCTOR = "mt.diagnose(make_env) finds the cause."
_SEVERAL = (list, tuple, np.ndarray)  # a Gymnasium reward or flag may have an entry for each body

_notes: dict[int, dict[str, Any]] = {}  # by id(), since an environment need not be hashable


def notes_on(env: Any) -> dict[str, Any]:
    """What the kit has found out about one environment, kept for as long as that exists."""
    if id(env) not in _notes:
        try:
            weakref.finalize(env, _notes.pop, id(env))
        except TypeError:  # a batch with `__slots__`, whose id may pass to another unnoticed
            return {}
        _notes[id(env)] = {}
    return _notes[id(env)]


class Driver:
    """An environment in play, seen the same way whatever its API. Make one with `drive`."""

    api: ClassVar[str]

    def __init__(self, env: Any, patience: float | None = None, retire: bool = True) -> None:
        self.env = env
        self.patience = patience  # seconds that one reset or step may take; None waits for ever
        self.retire = retire  # whether finished AEC agents take their step(None) unasked
        self.acting: list[Agent] = []  # who must choose now; empty once the episode is over
        self.observations: dict[Agent, Any] = {}  # the latest that each agent was shown
        self.infos: dict[Agent, Any] = {}
        self.rewards: dict[Agent, float] = {}  # what the latest step paid
        self.returns: dict[Agent, float] = {}  # all that has been paid so far
        self.terminated: dict[Agent, bool] = {}
        self.truncated: dict[Agent, bool] = {}
        self.episode = object()  # a new one at each reset
        self._is_open = False  # whether agents may join who were not known at the reset

    @property
    def game(self) -> Any:
        """The environment inside all its wrappers."""
        return getattr(self.env, "unwrapped", self.env)

    @property
    def agents(self) -> list[Agent]:
        """Everybody who can take part, in seat order; without `possible_agents`, all met so far."""
        possible = getattr(self.env, "possible_agents", None)
        if possible is None:
            return list(self.returns | dict.fromkeys(getattr(self.env, "agents", ())))
        return list(possible)

    def may_have(self, agent: Agent) -> bool:
        """Whether this is one of the agents, or might join: a game need not list them ahead."""
        is_listed = self.api == "gymnasium" or hasattr(self.env, "possible_agents")
        return agent in self.agents or not is_listed

    def require_seat(self, seat: Agent | None) -> None:
        """Refuse a seat that is not one of the agents. None, for no seat in particular, will do."""
        if seat is not None and not self.may_have(seat):
            raise ValueError(f"There is no seat {seat!r}. The agents are {self.agents}.")

    def action_space(self, agent: Agent) -> gymnasium.Space[Any]:
        """The space that an agent chooses from."""
        return self.env.action_space(agent)

    def observation_space(self, agent: Agent) -> gymnasium.Space[Any]:
        """The space of what an agent sees."""
        return self.env.observation_space(agent)

    def mask(self, agent: Agent) -> np.ndarray | None:
        """An agent's latest action mask as one row of bools, or None if the game gives none."""
        env = self.env if self._has_mask_method and agent in self.acting else None
        mask = find_mask(self.observations[agent], self.infos.get(agent), env, agent)
        return None if mask is None else flat_mask(self.action_space(agent), mask)

    def ask(self, policy: Callable[[Any, Agent], Any], agent: Agent) -> Any:
        """Call a policy, or its `values` or `probabilities`, for an agent whose turn it is."""
        turn = Turn(self.env, agent, self.action_space(agent), self.mask(agent), self.episode)
        token = current_turn.set(turn)
        try:
            observation = copy_of(self.observations[agent])  # the policy may scribble on it
            if self.patience is None:
                return policy(observation, agent)
            return call_within(self.patience, policy, observation, agent)
        finally:
            current_turn.reset(token)

    def is_finished(self, agent: Agent) -> bool:
        """Whether an agent has been terminated or truncated."""
        return bool(self.terminated.get(agent) or self.truncated.get(agent))

    def combine(self, choices: Mapping[Agent, Any]) -> Any:
        """The action for `step`, given the choice of each agent in `acting`."""
        return choices[self.acting[0]]

    def split(self, action: Any) -> dict[Agent, Any]:
        """The reverse of `combine`."""
        return {self.acting[0]: action}

    def restore(self, action: Any) -> Any:
        """An action that has been through JSON, with its proper types again."""
        saved = {str(agent): choice for agent, choice in self.split(action).items()}
        choices = {a: as_action(self.action_space(a), saved[str(a)]) for a in self.acting}
        return self.combine(choices)

    def reset(self, seed: int | None) -> None:
        """Start an episode."""
        notes_on(self.game)["last driver"] = id(self)
        self.observations, self.infos, self.terminated, self.truncated = {}, {}, {}, {}
        self.rewards, self.returns, self.episode = {}, {}, object()
        self._reset(seed)
        self.returns = dict.fromkeys(self.agents, 0.0) | self.returns
        self._is_open = self.api != "gymnasium" and not hasattr(self.env, "possible_agents")

    def step(self, action: Any) -> None:
        """Play an action. The environment gets a copy, in case it changes what it is given."""
        self._step(copy_of(action))
        if self._is_open:
            for agent in (*self.env.agents, *self.observations):
                self.returns.setdefault(agent, 0.0)

    def is_undisturbed(self, look_again: bool = True) -> bool:
        """False if we can tell that somebody else has used the environment since we did."""
        return notes_on(self.game).get("last driver") == id(self)

    def fingerprint(self) -> int:
        """A number that two runs share for as long as they agree."""
        seen = [self.observations.get(agent) for agent in self.acting or self.observations]
        paid = [item for item in self.rewards.items() if item[1]]  # in a crowd, most get nothing
        return _checksum(seen, zlib.crc32(repr((self.acting, paid)).encode()))

    @cached_property
    def _has_mask_method(self) -> bool:
        """It is slow to look through the wrappers for `action_masks` at every turn."""
        return mask_method(self.env) is not None

    def _reset(self, seed: int | None) -> None:
        raise NotImplementedError

    def _step(self, action: Any) -> None:
        raise NotImplementedError

    def _call(self, name: str, count: int | None, *args: Any, **kwargs: Any) -> Any:
        """Make one call on the environment, and check that `count` values come back."""
        call = partial(getattr(self.env, name), *args, **kwargs)
        try:
            result = call() if self.patience is None else call_within(self.patience, call)
        except TookTooLong as error:
            raise RuntimeError(f"env.{name}() did not return. {error}") from None
        if count is not None and not (isinstance(result, tuple | list) and len(result) == count):
            raise TypeError(
                f"env.{name}() must return {count} values, but gave {result!r:.120}. {SEE_DOCTOR}"
            )
        return result

    def _pay(self, rewards: Mapping[Agent, Any]) -> None:
        self.rewards = {agent: float(reward) for agent, reward in rewards.items()}
        for agent, reward in self.rewards.items():
            if reward:
                self.returns[agent] = self.returns.get(agent, 0.0) + reward


class _GymnasiumDriver(Driver):
    api = "gymnasium"

    @cached_property
    def agents(self) -> list[Agent]:
        return [SOLO]

    def action_space(self, agent: Agent) -> gymnasium.Space[Any]:
        return self.env.action_space

    def observation_space(self, agent: Agent) -> gymnasium.Space[Any]:
        return self.env.observation_space

    def split(self, action: Any) -> dict[Agent, Any]:
        """It splits an observation or a reward in the same way."""
        return {SOLO: action}

    def _reset(self, seed: int | None) -> None:
        observation, info = self._call("reset", 2, seed=seed)
        self.observations, self.infos = self.split(observation), dict.fromkeys(self.agents, info)
        self.acting = self.agents[:]

    def _step(self, action: Any) -> None:
        observation, reward, terminated, truncated, info = self._call("step", 5, action)
        if isinstance(terminated, _SEVERAL) or isinstance(truncated, _SEVERAL):
            is_over = np.logical_or(terminated, truncated).all()
            terminated, truncated = np.all(terminated), is_over and np.any(truncated)
        self.observations, self.infos = self.split(observation), dict.fromkeys(self.agents, info)
        self.terminated = dict.fromkeys(self.agents, bool(terminated))
        self.truncated = dict.fromkeys(self.agents, bool(truncated))
        paid = self.split(reward).items()
        self._pay({a: np.sum(each) if isinstance(each, _SEVERAL) else each for a, each in paid})
        self.acting = [] if terminated or truncated else self.agents[:]


class _JointDriver(_GymnasiumDriver):
    """Several agents in one Gymnasium environment, as in lbforaging and rware.

    Observations and actions are tuples, and rewards a list, with one entry for each agent.
    """

    @cached_property
    def agents(self) -> list[Agent]:
        return joint_agents(self.env)

    def action_space(self, agent: Agent) -> gymnasium.Space[Any]:
        return self.env.action_space[self.agents.index(agent)]

    def observation_space(self, agent: Agent) -> gymnasium.Space[Any]:
        return self.env.observation_space[self.agents.index(agent)]

    def mask(self, agent: Agent) -> np.ndarray | None:
        """Its part of a mask for the joint action, or else the mask in its own observation."""
        mask = find_mask(None, self.infos[agent], self.env if self._has_mask_method else None)
        joint = None if mask is None else flat_mask(self.env.action_space, mask)
        if joint is None:
            mask = find_mask(self.observations[agent])
        else:
            sizes = [sum(choice_sizes(space)) for space in self.env.action_space]
            mask = np.split(joint, np.cumsum(sizes))[self.agents.index(agent)]
        return None if mask is None else flat_mask(self.action_space(agent), mask)

    def combine(self, choices: Mapping[Agent, Any]) -> Any:
        return tuple(choices[agent] for agent in self.agents)

    def split(self, action: Any) -> dict[Agent, Any]:
        return dict(zip(self.agents, action, strict=True))

    def pays_each_agent(self) -> bool:
        """No space declares it, so this takes one step of a new episode to find out."""
        self.reset(0)
        choices = {}
        for agent in self.agents:
            space = self.action_space(agent)
            allowed = allowed_options(space, self.mask(agent))
            choices[agent] = action_from(space, (min(each, default=0) for each in allowed))
        rewards = self._call("step", 5, self.combine(choices))[1]
        return np.shape(rewards) == (len(choices),)


def joint_agents(env: Any) -> list[Agent]:
    """The agents that a Gymnasium game has if it pays a list: one for each part of its spaces."""
    seen, chosen = getattr(env, "observation_space", None), getattr(env, "action_space", None)
    if isinstance(seen, spaces.Tuple | list) and isinstance(chosen, spaces.Tuple | list):
        return [f"{SOLO}_{seat}" for seat in range(len(chosen)) if len(seen) == len(chosen)]
    return []


class _ParallelDriver(Driver):
    api = "parallel"

    def combine(self, choices: Mapping[Agent, Any]) -> Any:
        return dict(choices)

    def split(self, action: Any) -> dict[Agent, Any]:
        return dict(action)

    def _reset(self, seed: int | None) -> None:
        observations, infos = self._call("reset", 2, seed=seed)
        self.observations, self.infos = dict(observations), dict(infos)
        self.acting = list(self.env.agents)

    def _step(self, action: Any) -> None:
        observations, rewards, terminations, truncations, infos = self._call("step", 5, action)
        self.observations |= observations
        self.infos |= infos
        self.terminated |= terminations
        self.truncated |= truncations
        self._pay(rewards)
        self.acting = [agent for agent in self.env.agents if not self.is_finished(agent)]


class _AECDriver(Driver):
    api = "aec"

    def is_undisturbed(self, look_again: bool = True) -> bool:
        if not super().is_undisturbed() or bool(self.env.agents) != bool(self.acting):
            return False
        return not look_again or all(
            agent == self.env.agent_selection
            and _checksum(self.env.observe(agent)) == _checksum(self.observations[agent])
            for agent in self.acting
        )

    def _reset(self, seed: int | None) -> None:
        self._call("reset", None, seed=seed)
        self._next_turn()

    def _step(self, action: Any) -> None:
        if self.is_finished(self.acting[0]):
            self._leave(action)
            self.rewards = {}
        else:
            self._call("step", None, action)
            self._pay(self.env.rewards)
        self._next_turn()

    def _next_turn(self) -> None:
        self.acting = []
        while self.env.agents:
            agent = selected_agent(self.env)
            observation, _, terminated, truncated, info = self.env.last()
            self.observations[agent], self.infos[agent] = observation, info
            self.terminated[agent], self.truncated[agent] = terminated, truncated
            if not (self.retire and (terminated or truncated)):
                self.acting = [agent]
                return
            self._leave(None)

    def _leave(self, action: Any) -> None:
        agent = self.env.agent_selection
        self._call("step", None, action)
        if agent in self.env.agents:
            raise RuntimeError(
                f"{agent} is finished, yet still in env.agents after its step(None), "
                f"so the loop would never end. {SEE_DOCTOR}"
            )


def selected_agent(env: Any) -> Agent:
    """An AEC game's `agent_selection`, which must be in play. For any loop while `env.agents`."""
    agent = env.agent_selection
    if agent not in env.agents:
        raise RuntimeError(
            f"agent_selection is {agent!r}, which is not in env.agents, {env.agents!r:.80}. "
            "Every step must pass the turn to an agent that is in play, even a step in which the "
            f"mover finishes. {SEE_DOCTOR}"
        )
    return agent


def drive(env: Any, *, patience: float | None = None, retire: bool = True) -> Driver:
    """The right driver for an environment."""
    if patience is not None:
        require_between("patience", patience, 0, math.inf)
    if isinstance(env, AECEnv):
        return _AECDriver(env, patience, retire)
    if isinstance(env, ParallelEnv):
        return _ParallelDriver(env, patience, retire)
    if isinstance(env, gymnasium.Env):
        notes, joint = notes_on(env), _JointDriver(env, patience, retire)
        if joint.agents and "is joint" not in notes:
            notes["is joint"] = joint.pays_each_agent()
        return joint if notes.get("is joint") else _GymnasiumDriver(env, patience, retire)
    advice = "It must inherit from gymnasium.Env, pettingzoo.AECEnv or pettingzoo.ParallelEnv."
    if callable(env):
        advice = f"Call it to make one: {getattr(env, '__name__', 'make_env')}()."
    elif is_batch(env):
        advice = (
            "It is a batch, which is for training a network, as learn.ppo does. Pass the ordinary "
            "game, such as Foraging() for ForagingBatch()."
        )
    elif isinstance(env, str):
        advice = "Make one from its id first, with gymnasium.make or pettingzoo.make."
    raise TypeError(f"Expected an environment, but got {env!r:.80}. {advice}")


def _checksum(value: Any, total: int = 0) -> int:
    if isinstance(value, np.ndarray) and value.dtype != object:
        return zlib.crc32(value.tobytes(), total)
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            total = _checksum(item, total)
        return total
    if isinstance(value, int | float | str | np.generic):
        return zlib.crc32(repr(value).encode(), total)
    return total  # any other object's repr may hold its address, which differs between runs
