"""Choosing at random: `Random`, which every agent is first measured against, and its parts."""

import copy
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from marl_teach.envs.base.masks import action_from, allowed_options, find_mask, flat_mask
from marl_teach.envs.base.turn import current_turn, mask_to_obey
from marl_teach.runtime.arguments import generator
from marl_teach.runtime.seeds import policy_rng

NO_MOVE = (
    "There is no move to choose: the game is over, or it is not this agent's turn. "
    "When last() says terminated or truncated, call env.step(None) and do not ask the policy."
)


class Sampling:
    """An agent that makes some of its choices at random, with `self._rng`."""

    def __init__(self, seed: int | None = None) -> None:
        self._seed, self._rng = seed, generator(seed)

    def reset(self, seed: int | None = None) -> None:
        """Begin an episode. With a `seed`, the choices in it are the same each time."""
        if seed is not None:
            self._rng = policy_rng(self._seed, seed)


def pick(moves: list[int], rng: np.random.Generator | None) -> int:
    """One of some equally good moves: any of them, or with no generator the first."""
    if not moves:
        raise ValueError(NO_MOVE)
    return moves[0] if rng is None else moves[rng.integers(len(moves))]


class Random(Sampling):
    """Any legal action, each as likely as the next, in any space and within any mask.

    Wherever the kit plays the game, it needs nothing more. In a loop of your own it has only the
    observation to go by: so unless that has an "action_mask", give it the environment as `game`.

    >>> Random(seed=0)({"action_mask": [0, 0, 1]}, "player_1")
    2
    """

    def __init__(self, seed: int | None = None, *, game: Any = None) -> None:
        super().__init__(seed)
        self._game = game
        self._copies: dict[Any, Space[Any]] = {}

    def reset(self, seed: int | None = None) -> None:
        """Begin an episode. With a `seed`, the choices in it are the same each time."""
        super().reset(seed)
        self._copies = {}  # which are seeded from the new generator when they are next needed

    def __call__(self, observation: Any, agent: str) -> Any:
        """One of the legal actions."""
        space, mask = self._space_and_mask(observation, agent)
        options = [pick(allowed, self._rng) for allowed in allowed_options(space, mask)]
        return action_from(self._seeded(space, agent), iter(options))

    def probabilities(self, observation: Any, agent: str) -> dict[int, float]:
        """The probability of each action that it may play. It lists none unless `Discrete`."""
        space, mask = self._space_and_mask(observation, agent)
        if not isinstance(space, spaces.Discrete):
            return {}
        [legal] = allowed_options(space, mask)
        return {int(space.start) + option: 1 / len(legal) for option in legal}

    def _space_and_mask(self, observation: Any, agent: str) -> tuple[Space[Any], Any]:
        turn, game = current_turn.get(), self._game
        if turn is not None and turn.agent == agent:
            return turn.action_space, mask_to_obey(turn.action_space, observation, agent)
        if game is not None:
            space = game.action_space(agent) if callable(game.action_space) else game.action_space
            info = getattr(game, "infos", {}).get(agent)
            return space, flat_mask(space, find_mask(observation, info, game, agent))
        mask = find_mask(observation)
        if mask is None or not all(map(np.isscalar, mask)):
            raise ValueError(
                "agents.Random cannot tell the actions from an observation with no flat "
                "'action_mask'. Give it the environment: agents.Random(game=env)."
            )
        return spaces.Discrete(len(mask)), np.asarray(mask) != 0

    def _seeded(self, space: Space[Any], agent: str) -> Space[Any]:
        """A copy of a space to sample from, so that the environment's own is not reseeded."""
        if isinstance(space, spaces.Discrete):  # its one choice is never sampled
            return space
        if self._copies.get(agent) != space:
            self._copies[agent] = copy.deepcopy(space)
            self._copies[agent].seed(int(self._rng.integers(2**31)))
        return self._copies[agent]
