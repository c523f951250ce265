"""Any AEC environment as a `GameState`: each move is tried on a private copy.

`arena/sandbox.py` keeps the copy. A game that offers its own state needs none of this.
"""

import itertools
import math
import random
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from marl_teach.arena.driver import SEE_DOCTOR, selected_agent
from marl_teach.arena.sandbox import Sandbox, isolated
from marl_teach.envs.base.game_state import LONGEST_ROLLOUT, GameState
from marl_teach.envs.base.masks import (
    action_from,
    allowed_options,
    choice_sizes,
    find_mask,
    flat_mask,
)

MOST_MOVES = 100_000  # in one turn


class Simulator:
    """Steps a copy of `env`. Use it, and any state that it makes, inside `running`."""

    def __init__(self, env: Any) -> None:
        if not hasattr(env, "possible_agents"):
            raise ValueError("A search needs the game's possible_agents, to know who is playing.")
        self.agents = list(env.possible_agents)
        self.steps = 0  # taken on the copy so far, which is the measure of a search's work
        self._spaces = {agent: _listable(env.action_space(agent)) for agent in self.agents}
        self.sandbox = Sandbox(env)
        self.has_unseen_dice = False  # which are not the sandbox's, such as those of `secrets`
        self._env = self.sandbox.env
        self._at: bytes | None = None  # the snapshot that the copy is known to match

    @contextmanager
    def running(self, seed: int) -> Iterator[None]:
        """While this lasts, the copy's dice follow from `seed`."""
        with isolated(seed):
            before = self._look_at_the_real_game()
            self.sandbox.seed(seed)
            try:
                yield
            finally:
                if self._look_at_the_real_game() != before:
                    raise RuntimeError(
                        "Moves on a copy of the game changed the game itself, so it keeps part of "
                        "its state in a global or on its class. Make that in reset(), on self."
                    )

    def present(self) -> "CopiedState":
        """The real game, as it stands."""
        self.sandbox.catch_up()
        return self.state([0.0] * len(self.agents))

    def new_game(self, seed: int) -> "CopiedState":
        """The start of a game. The real one is not reset."""
        self.sandbox.catch_up()
        self._env.reset(seed=seed)
        state = self.state([0.0] * len(self.agents))
        self._at = None  # restoring will replace the generator that reset() has made
        return state

    def copy_at(self, state: "CopiedState") -> Any:
        """The copy of the environment, put into a state. Only `step` may change it."""
        if self._at is not state.snapshot:
            self.sandbox.restore(state.snapshot)
            self._at = state.snapshot
        return self._env

    def state(self, rewards: list[float], by_chance: bool = False) -> "CopiedState":
        """The copy as it stands."""
        if not self._env.agents:  # all finished games have the same future
            self._at = None
            return CopiedState(self, b"", None, rewards, by_chance)
        self._at = self.sandbox.snapshot()
        seat = self.agents.index(self._env.agent_selection)
        return CopiedState(self, self._at, seat, rewards, by_chance)

    def moves(self) -> list[Any]:
        """The copy's legal moves: numbers for a `Discrete` space, and else tuples of options."""
        agent = self._env.agent_selection
        observation, *_, info = self._env.last()
        space = self._spaces[agent]
        mask = flat_mask(space, find_mask(observation, info, self._env, agent))
        allowed = allowed_options(space, mask)
        if not all(allowed):
            raise RuntimeError(
                f"The search reached a turn on which {agent} must act, but its mask allows "
                f"nothing. {SEE_DOCTOR}"
            )
        if not isinstance(space, spaces.Discrete):
            return list(itertools.product(*allowed))
        return [int(space.start) + option for option in allowed[0]] if space.start else allowed[0]

    def action(self, agent: Any, move: Any) -> Any:
        """A move, as `env.step` takes it."""
        return action_from(self._spaces[agent], iter(move)) if type(move) is tuple else move

    def step(self, move: Any, returns: list[float]) -> None:
        """Play a move, add what it pays to `returns`, and see off whoever has finished."""
        env, self._at = self._env, None
        self.steps += 1
        try:
            env.step(self.action(env.agent_selection, move))
        except Exception as error:
            error.add_note(
                f"A search was trying the action {move} on a copy of the game. It tries all that "
                "the action mask allows, and every action if there is no mask."
            )
            raise
        for agent, reward in env.rewards.items():
            if reward:
                returns[self.agents.index(agent)] += float(reward)
        for _ in self.agents:
            if not env.agents:
                break
            selected_agent(env)  # which explains what `last` would give as a bare KeyError
            if not any(env.last(observe=False)[2:4]):
                break
            env.step(None)

    def rolls_dice(self) -> bool:
        """Whether any move does, in a few random games. Ask before searching."""
        with self.running(0):
            start = self.new_game(0)
            games = [self._random_game(start, seed) for seed in range(4)]
            seen = [_seen(game) for game in games]
            self.has_unseen_dice = any(
                seen[seed] != _seen(self._random_game(start, seed)) for seed in range(4)
            )
        return self.has_unseen_dice or any(state.by_chance for game in games for state in game)

    def _random_game(self, start: "CopiedState", seed: int) -> list["CopiedState"]:
        """The first states of a game, whose moves and dice follow `seed`."""
        self.sandbox.seed(seed)
        self._at, game, rng = None, [start], random.Random(seed)
        while not game[-1].is_over() and len(game) < 50:
            game.append(game[-1].play(rng.choice(game[-1].moves())))
        return game

    def _look_at_the_real_game(self) -> str:
        self.sandbox.seed(0)
        self.sandbox.catch_up()
        self._at = None
        try:
            return repr(plain(self._env.last()[0]))
        except Exception:  # it has not been reset, or its game is over
            return ""


@dataclass(slots=True, eq=False, repr=False)
class CopiedState(GameState):
    """A snapshot of the copy, and what is known of it without restoring it."""

    simulator: Simulator
    snapshot: bytes
    seat: int | None  # None once the game is over
    last_rewards: list[float]
    by_chance: bool

    def player(self) -> int:
        return self.seat or 0

    def moves(self) -> list[Any]:
        self.simulator.copy_at(self)
        return self.simulator.moves()

    def play(self, move: Any) -> "CopiedState":
        simulator, rewards = self.simulator, [0.0] * len(self.last_rewards)
        simulator.copy_at(self)
        dice = simulator.sandbox.dice()
        simulator.step(move, rewards)
        by_chance = simulator.has_unseen_dice or dice != simulator.sandbox.dice()
        return simulator.state(rewards, by_chance)

    def is_over(self) -> bool:
        return self.seat is None

    def rewards(self) -> Sequence[float]:
        return self.last_rewards

    def observation(self) -> Any:
        return self.simulator.copy_at(self).last()[0]

    def key(self) -> Hashable:
        return self.snapshot

    def rollout(self, rng: random.Random) -> Sequence[float]:
        """It is quicker than the usual one, since it takes no snapshots."""
        returns = [0.0] * len(self.last_rewards)
        if self.is_over():
            return returns
        env = self.simulator.copy_at(self)
        for _ in range(LONGEST_ROLLOUT):
            if not env.agents:
                break
            self.simulator.step(rng.choice(self.simulator.moves()), returns)
        return returns


def _seen(game: list[CopiedState]) -> str:
    return repr([(s.seat, s.last_rewards, s.is_over() or plain(s.observation())) for s in game])


def plain(observation: Any) -> Any:
    """An observation as lists, dicts and numbers, which `==` and `repr` see the whole of."""
    if isinstance(observation, dict):
        return {key: plain(part) for key, part in observation.items()}
    if isinstance(observation, list | tuple):
        return [plain(part) for part in observation]
    is_numpy = isinstance(observation, np.ndarray | np.generic)
    return observation.tolist() if is_numpy else observation


def _listable(space: Any) -> Any:
    def is_discrete(part: Any) -> bool:
        if isinstance(part, spaces.Dict | spaces.Tuple):
            return all(map(is_discrete, part.values() if isinstance(part, spaces.Dict) else part))
        return bool(choice_sizes(part))

    if not is_discrete(space) or math.prod(choice_sizes(space)) > MOST_MOVES:
        raise ValueError(
            f"A search lists every action, so it needs a discrete space of at most {MOST_MOVES:,}, "
            f"not {space}. learn.ppo can learn such a game instead."
        )
    return space
