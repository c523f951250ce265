"""Generated team games that are small enough to solve exactly, for checking a whole learner."""

from typing import Any

import numpy as np

from marl_teach.envs.base.game import NotResetError


class Ladder:
    """A batch of worlds in which a team climbs a ladder. Every agent sees the rung, its state.

    Each agent pulls one of three levers, whose meanings differ by agent and by rung. One climbs,
    and pays well at the top; one pays a little at once, but goes down; one does nothing. The team's
    reward is the mean of its levers' pay, and one agent's lever, drawn at random, moves the team.
    So no agent's best lever depends on a teammate's choice of the moment, and a learner that keeps
    improving reaches the best policy.

    >>> batch = Ladder(seed=0)
    >>> states, info = batch.reset(seed=0)
    >>> states, rewards, terminated, truncated, info = batch.step(np.zeros((64, 2), int))
    >>> states.shape, rewards.shape
    ((64,), (64,))
    """

    worlds, max_cycles, n_actions = 64, 10, 3

    def __init__(self, seed: int, n_agents: int = 2, n_states: int = 4) -> None:
        self.n_agents, self.n_states = n_agents, n_states
        self.returns: list[float] = []  # the mean over the worlds, for each episode played
        self.episodes: list[list[tuple[np.ndarray, ...]]] = []  # the steps of each finished one
        self.first_actions: np.ndarray | None = None  # played before anything was learnt
        self._rng = rng = np.random.default_rng(seed)
        levers = rng.random((n_agents, n_states, 3)).argsort(axis=2)  # 0 is down, and 2 is up
        rungs = np.arange(n_states)[:, None]
        self._next = (rungs + levers - 1).clip(0, n_states - 1)  # [agent, state, action]
        self._pay = (levers == 0) * rng.uniform(0.05, 0.1, levers.shape)
        self._pay[:, -1] += (levers[:, -1] == 2) * rng.uniform(1, 1.5)
        self._time: int | None = None

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        """Put each world on a random rung. Returns states[world] and an info."""
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        self._states = self._rng.integers(self.n_states, size=self.worlds)
        self._time, self._total = 0, 0.0
        self._steps: list[tuple[np.ndarray, ...]] = []  # states, actions, rewards and next states
        return self._states.copy(), {}

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict]:
        """Play actions[world, agent]. Returns the usual five, as arrays of [world]."""
        if self._time is None:
            raise NotResetError
        if self._time == self.max_cycles:
            raise RuntimeError(f"An episode has {self.max_cycles} steps. Call batch.reset() again.")
        actions, shape = np.asarray(actions), (self.worlds, self.n_agents)
        if actions.shape != shape or not set(actions.ravel().tolist()) <= {0, 1, 2}:
            raise ValueError(
                f"actions is an array[world, agent] of shape {shape} that holds 0, 1 or 2, but got "
                f"one of shape {actions.shape} that holds {np.unique(actions)!s:.40}."
            )
        if self.first_actions is None:
            self.first_actions = actions.copy()
        pulled = (np.arange(self.n_agents), self._states[:, None], actions.astype(int))
        rewards, mover = self._pay[pulled].mean(axis=1), self._rng.integers(shape[1], size=shape[0])
        after = self._next[pulled][np.arange(self.worlds), mover]
        self._steps.append((self._states, actions.astype(int), rewards.copy(), after))
        self._states = after
        self._time, self._total = self._time + 1, self._total + rewards.mean()
        truncated = np.full(self.worlds, self._time == self.max_cycles)
        if truncated[0]:
            self.returns.append(self._total)
            self.episodes.append(self._steps)
        return self._states.copy(), rewards, np.zeros_like(truncated), truncated, {}

    def _model(self, policies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Under policies[agent, state, action]: rewards[state] and transitions[state, next]."""
        moves = np.einsum("isa,isan->sn", policies, np.eye(self.n_states)[self._next])
        return (policies * self._pay).sum(axis=2).mean(axis=0), moves / self.n_agents


def exact_values(game: Ladder, policies: np.ndarray, gamma: float) -> np.ndarray:
    """The discounted return from each state, with no time limit."""
    rewards, transitions = game._model(policies)
    return np.linalg.solve(np.eye(game.n_states) - gamma * transitions, rewards)


def exact_return(game: Ladder, policies: np.ndarray) -> float:
    """The mean undiscounted return of an episode."""
    rewards, transitions = game._model(policies)
    later = [np.linalg.matrix_power(transitions, t) @ rewards for t in range(game.max_cycles)]
    return float(np.sum(later, axis=0).mean())


def best_policies(game: Ladder, gamma: float) -> np.ndarray:
    """Optimal policies[agent, state, action], by policy iteration."""
    values = np.zeros(game.n_states)
    for _ in range(2 * game.n_states):
        policies = np.eye(game.n_actions)[(game._pay + gamma * values[game._next]).argmax(axis=2)]
        values = exact_values(game, policies, gamma)
    return policies
