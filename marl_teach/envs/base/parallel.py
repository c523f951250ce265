"""The Parallel API's bookkeeping, for games in which everybody picks a move at the same time.

A game builds on `Simultaneous`. One that is written for many worlds at once builds on `Batch`,
and `OneWorld` is then its `ParallelEnv`.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from pettingzoo import ParallelEnv

from marl_teach.envs.base.game import (
    NotResetError,
    Rendered,
    Seats,
    Spaces,
    illegal_action,
    whole_number,
)
from marl_teach.runtime.arguments import generator

ByAgent = dict[str, Any]
Step = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]  # of a batch


class Simultaneous(Seats, Rendered, ParallelEnv):
    """A game adds `_start`, `_play`, `_observe`, `scene` and `text`.

    All the agents stay until the end. Chance comes from `self.np_random`, which `reset` seeds.
    Actions are `Discrete`, unless the game has a `read_action` of its own.
    """

    def __init__(
        self,
        agents: Sequence[str],
        observation_space: Spaces,
        action_space: Spaces,
        render_mode: str | None = None,
        max_steps: int | None = None,
    ) -> None:
        self._choose_render_mode(render_mode)
        self._set_spaces(agents, observation_space, action_space)
        self.agents: list[str] = []
        self.max_steps = max_steps  # after which the game is truncated
        self.steps = 0
        self.np_random = np.random.default_rng()

    def _start(self, options: Mapping[str, Any]) -> None:
        """Set up a new game. Bad `options` must raise before anything is changed."""
        raise NotImplementedError

    def _play(self, actions: list[Any]) -> tuple[Sequence[float], bool]:
        """Play an action for each seat. Return a reward for each, and whether the game is over."""
        raise NotImplementedError

    def _observe(self, seat: int) -> Any:
        """What the agent in a seat sees."""
        raise NotImplementedError

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        """Start a new game. Returns observations and infos, each a dict by agent."""
        if seed is not None:
            self.np_random = generator(seed)
        self._start(options or {})
        self.agents, self.steps = self.possible_agents[:], 0
        return self._render_and_observe(), {agent: {} for agent in self.agents}

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """Play a dict with an action for each agent.

        Returns observations, rewards, terminations, truncations and infos, each a dict by agent.
        """
        agents = self.agents
        if not agents:
            self.require_reset()
            raise RuntimeError(
                "The game is over (env.agents is empty). Call env.reset() to start another, "
                "and loop with `while env.agents:`."
            )
        if not isinstance(actions, Mapping) or actions.keys() != self.action_spaces.keys():
            raise self._wrong_agents(actions)
        joint_action = [self.read_action(agent, actions[agent]) for agent in agents]
        rewards, terminated = self._play(joint_action)
        self.steps += 1
        truncated = not terminated and self.steps == self.max_steps
        if terminated or truncated:
            self.agents = []
        return (
            self._render_and_observe(),
            dict(zip(agents, map(float, rewards), strict=True)),
            dict.fromkeys(agents, bool(terminated)),
            dict.fromkeys(agents, truncated),
            {agent: {} for agent in agents},
        )

    def require_reset(self) -> None:
        """Raise an error if `reset` has never been called."""
        if not self.agents and not self.steps:
            raise NotResetError

    def read_action(self, agent: str, action: Any) -> Any:
        """One agent's action in its plain form, or an error that says what is wrong with it."""
        space: Any = self.action_spaces[agent]
        move = whole_number(action)
        if 0 <= move < space.n:
            return move
        raise illegal_action(agent, action, f"an action is a whole number from 0 to {space.n - 1}")

    def _wrong_agents(self, actions: Any) -> Exception:
        example = dict.fromkeys(self.agents, 0)
        cure = f"Everybody acts at once, so step takes a dict such as {example}."
        if not isinstance(actions, Mapping):
            return TypeError(f"{cure} It was given {actions!r:.80}.")
        missing = [agent for agent in self.agents if agent not in actions]
        unknown = [agent for agent in actions if agent not in self.agents]
        problems = [f"There is no action for {missing}."] if missing else []
        problems += [f"There is no agent {unknown[0]!r:.60}."] if unknown else []
        return ValueError(" ".join([*problems, cure]))

    def _render_and_observe(self) -> ByAgent:
        if self.render_mode == "human":
            self.render()
        return {agent: self._observe(seat) for seat, agent in enumerate(self.possible_agents)}


class Batch(Seats):
    """Many worlds of one game, stepped in one call. Arrays in and out are [world, agent, ...].

    A game adds `_start`, `advance` and `observations`. Actions are `Discrete`, unless the game has
    a `_read_actions` of its own.
    """

    metadata: dict[str, Any]  # what kind of game it is; see arena/traits.py

    def __init__(
        self,
        worlds: int,
        agents: Sequence[str],
        observation_space: Spaces,
        action_space: Spaces,
        max_steps: int,
    ) -> None:
        self._set_spaces(agents, observation_space, action_space)
        self.worlds, self.max_steps = worlds, max_steps
        self.steps: Any = None  # since the last reset, if there has been one
        self.np_random = np.random.default_rng()

    def _start(self) -> None:
        """Set up a new game in every world."""
        raise NotImplementedError

    def advance(self, actions: np.ndarray) -> Any:
        """The heart of `step`, for actions known to be valid: returns observations and rewards."""
        raise NotImplementedError

    def observations(self) -> np.ndarray:
        """What everybody sees now, as [world, agent, number]."""
        raise NotImplementedError

    def suggested_settings(self, trainer: str) -> dict[str, Any]:
        """What a trainer, such as "ppo", takes for its defaults here."""
        return {}

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        """Start every world afresh. Returns observations[world, agent, number] and an info."""
        if seed is not None:
            self.np_random = generator(seed)
        self.steps = 0
        self._start()
        return self.observations(), {}

    def step(self, actions: Any) -> Step:
        """Play actions[world, agent]. Returns the usual five, as arrays of [world, agent, ...].

        All the worlds run out of time together. As in Gymnasium's vector environments, one more
        step then resets them: it ignores its actions and its rewards are 0.
        """
        if self.steps is None:
            raise NotResetError
        actions = self._read_actions(actions)
        if self.steps < self.max_steps:
            observations, rewards = self.advance(actions)
        else:
            observations, rewards = self.reset()[0], np.zeros(actions.shape[:2])
        truncated = np.full(rewards.shape, self.steps == self.max_steps)
        return observations, rewards, np.zeros(rewards.shape, bool), truncated, {}

    @cached_property
    def _most_actions(self) -> int:
        return max(int(self.action_space(agent).n) for agent in self.possible_agents)

    def _read_actions(self, given: Any) -> np.ndarray:
        """Valid actions[world, agent], or an error that says what is wrong with those given."""
        count = self._most_actions
        wanted = f"whole numbers from 0 to {count - 1}"
        actions = self._read_array(given, (), "iu", wanted)
        if actions.min() < 0 or actions.max() >= count:
            raise self._invalid(actions, (actions < 0) | (actions >= count), wanted)
        return actions.astype(np.intp, copy=False)

    def _read_array(self, given: Any, each: tuple[int, ...], kinds: str, wanted: str) -> np.ndarray:
        """An array with one of NumPy's `kinds` of dtype, in which `each` action has this shape."""
        actions, shape = as_array(given), (self.worlds, len(self.possible_agents), *each)
        if actions.shape != shape:
            axes = "world, agent, number" if each else "world, agent"
            found = f"shape {actions.shape}" if actions.ndim else f"{given!r:.60}"
            raise ValueError(f"actions is an array[{axes}] of shape {shape}, but got {found}.")
        if actions.dtype.kind not in kinds:
            raise ValueError(f"actions must hold {wanted}, but its dtype is {actions.dtype}.")
        return actions

    def _invalid(self, actions: np.ndarray, where: np.ndarray, wanted: str) -> ValueError:
        world, seat, *_ = np.argwhere(where)[0]
        return ValueError(
            f"actions must hold {wanted}, but in world {world}, "
            f"{self.possible_agents[seat]} has {actions[world, seat]}."
        )

    def __repr__(self) -> str:
        kind, agents = type(self).__name__, len(self.possible_agents)
        return f"<{kind} of {self.worlds:,} worlds, {agents} agents each>"


def as_array(value: Any) -> np.ndarray:
    """`value` as an array. A ragged list becomes an array that no check will accept."""
    try:
        return np.asarray(value)
    except (ValueError, TypeError):
        return np.array(None)


class OneWorld(Simultaneous):
    """The Parallel API around a batch of one world: dicts by agent in place of arrays.

    The rules are in its `batch`, so a game adds only `scene` and `text`.
    """

    def __init__(self, batch: Batch, render_mode: str | None) -> None:
        agents, seen, chosen = batch.possible_agents, batch.observation_spaces, batch.action_spaces
        super().__init__(agents, seen, chosen, render_mode, batch.max_steps)
        self.batch = batch
        self.state_space = batch.observation_space(agents[0])
        self._sizes = [batch.observation_space(agent).shape[0] for agent in agents]

    def _start(self, options: Mapping[str, Any]) -> None:
        self.batch.np_random = self.np_random
        self._observations, _ = self.batch.reset(options=options)

    def _play(self, actions: list[Any]) -> tuple[list[float], bool]:
        self._observations, rewards = self.batch.advance(np.array([actions]))
        return rewards[0].tolist(), False

    def _observe(self, seat: int) -> np.ndarray:
        return self._observations[0, seat, : self._sizes[seat]].copy()  # without any padding

    def state(self) -> np.ndarray:
        """Everything, as the first agent sees it: what a mixer or a centralised critic is shown."""
        self.require_reset()
        return self._observe(0)

    def suggested_settings(self, trainer: str) -> dict[str, Any]:
        """The batch's, except for its number of steps, which would take minutes here."""
        settings = self.batch.suggested_settings(trainer)
        return {name: value for name, value in settings.items() if name != "steps"}
