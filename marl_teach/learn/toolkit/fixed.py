"""A batch in which some seats are played by policies that do not learn.

To a trainer they are part of the game: it sees only the other seats.
"""

import copy
from collections.abc import Mapping, Sequence
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np

from marl_teach.agents import Random
from marl_teach.arena.driver import Agent
from marl_teach.arena.policies import Players, name_of, require_policy
from marl_teach.learn.toolkit.batches import Outcome, Worlds, take_rows
from marl_teach.learn.toolkit.encoding import Encoder
from marl_teach.learn.toolkit.policies import Actor, NetworkPolicy
from marl_teach.learn.toolkit.storage import SavablePolicy
from marl_teach.runtime.arguments import generator
from marl_teach.runtime.seeds import TRAINING_SEEDS

# How a seat is played, if not by one of the networks, which are numbered from 0.
LEARNER, AT_RANDOM, BY_CALLS = -1, -2, -3


def pools_of(fixed: Mapping[Agent, Any], agents: Sequence[Agent]) -> dict[Agent, list[Any]]:
    """A trainer's `fixed=`, checked, as a list of policies for each agent that it names."""
    pools = {}
    for agent, given in fixed.items():
        if agent not in agents:
            raise ValueError(f"fixed= names {agent!r}, but the agents are {agents}.")
        pools[agent] = list(given) if isinstance(given, list | tuple) else [given]
        if not pools[agent]:
            raise ValueError(f"fixed= has an empty list of policies for {agent!r}.")
        for policy in pools[agent]:
            require_policy(policy)
    if pools and len(pools) == len(agents):
        raise ValueError("fixed= leaves nobody to learn. Leave out the agents to be trained.")
    return pools


class WithFixedSeats(Worlds):
    """The seats of `whole` that are left when `fixed` gives agents a policy, or a list of them.

    Each episode draws one of a list, and agents with the same list get the same one. Networks and
    random play act in all the worlds at once. Any other policy is called for each world.
    """

    has_state = True  # that of the whole game, so a centralised critic sees the fixed agents too

    def __init__(self, whole: Worlds, fixed: Mapping[Agent, Any]) -> None:
        pools = pools_of(fixed, whole.agents)
        self.whole, self.simultaneous = whole, whole.simultaneous
        self.seats = [seat for seat, agent in enumerate(whole.agents) if agent not in fixed]

        self._actors: list[Actor] = []
        self._pools: dict[int, list[Any]] = {}  # by seat: the policies,
        self._ways: dict[int, np.ndarray] = {}  # and [policy, 2], how each plays and in what place
        for seat, agent in enumerate(whole.agents):
            if agent in fixed:
                self._pools[seat] = pool = pools[agent]
                self._ways[seat] = np.array([self._way(policy, seat) for policy in pool])
        self._deciding_alike: dict[Any, list[int]] = {}
        for number, actor in enumerate(self._actors):
            manner = (*actor.decoder.choices, actor.decoder.size, actor.greedy, actor.squash)
            self._deciding_alike.setdefault(manner, []).append(number)
        self._copies: dict[tuple[int, int], Any] = {}

        seat_of = {whole.agents[seat]: seat for seat in self.seats}
        super().__init__(
            whole.worlds,
            list(seat_of),
            lambda agent: whole.encoders[seat_of[agent]].space,
            lambda agent: whole.decoders[seat_of[agent]].space,
        )

    def _way(self, policy: Any, seat: int) -> tuple[int, int]:
        if policy is None or type(policy) is Random:
            return AT_RANDOM, 0
        if type(policy) is not NetworkPolicy:
            return BY_CALLS, 0
        whole, (actor, place) = self.whole, policy.seat(self.whole.agents[seat])
        encoder = actor.preprocessor.encoder
        if policy is self._pools[seat][0] and encoder.space == whole.encoders[seat].space:
            whole.encoders[seat] = encoder
        if (encoder, actor.decoder.space) != (whole.encoders[seat], whole.decoders[seat].space):
            return BY_CALLS, 0
        if not any(actor is known for known in self._actors):
            self._actors.append(actor)
        return [actor is known for known in self._actors].index(True), place

    @cached_property
    def traits(self) -> Any:  # type: ignore[override]
        """What kind of game it is among the learners: one side of rivals is a team."""
        game = self.whole.traits
        sides = {name: [a for a in side if a in self.agents] for name, side in game.sides.items()}
        sides = {name: side for name, side in sides.items() if side}
        if len(sides) > 1:
            return SimpleNamespace(kind=game.kind, sides=sides, opposed=game.opposed)
        kind = "single" if len(self.agents) == 1 else "cooperative"
        return SimpleNamespace(kind=kind, sides=sides, opposed=False)

    @property
    def fixed_rivals(self) -> list[Agent]:
        sides = self.whole.traits.sides.items()
        return [agent for name, side in sides if name not in self.traits.sides for agent in side]

    @property
    def playing(self) -> np.ndarray:
        return self.whole.playing

    def encode_with(self, encoders: Sequence[Encoder]) -> None:
        super().encode_with(encoders)
        own = dict(zip(self.seats, encoders, strict=True))
        self.whole.encode_with([own.get(n, old) for n, old in enumerate(self.whole.encoders)])

    def states(self) -> np.ndarray:
        return self.whole.states()

    def shaped_rewards(self) -> np.ndarray:
        return self.whole.shaped_rewards()[:, self.seats]

    def suggested_settings(self, trainer: str) -> Mapping[str, Any]:
        return self.whole.suggested_settings(trainer)

    def reset(self, seed: int | None) -> None:
        self.whole.reset(seed)
        self._forget()
        self._rng = generator(seed).spawn(2)[1]  # neither the worlds' stream nor the learners'
        self._drawn, self._way_of, self._place_of = np.full((3, *self.whole.shape), LEARNER)
        self._players: dict[int, Players] = {}  # by world, made when an episode first needs them
        self._draw(np.arange(self.worlds))
        self._look()

    def restart(self) -> None:
        if self.over.any():
            self._draw(np.flatnonzero(self.over))
        self.whole.restart()
        self._look()

    def step(self, actions: np.ndarray, given: Any = None) -> Outcome:
        whole = self.whole
        ways = np.where(whole.acting, self._way_of, LEARNER)
        everybody = np.zeros((*whole.shape, whole.action_size), np.float32)
        if (ways == AT_RANDOM).any():
            everybody = whole.random_actions(self._rng)
        everybody[:, self.seats, : self.action_size] = actions
        for numbers in self._deciding_alike.values():
            self._play_networks(numbers, ways, everybody)
        given = {}
        for world, seat in np.argwhere(ways == BY_CALLS).tolist():
            given[world, seat] = self._players_in(world).choose(whole.agents[seat])
        rewards, terminated, truncated = whole.step(everybody, given)
        self._look()
        return rewards[:, self.seats], terminated[:, self.seats], truncated[:, self.seats]

    def _draw(self, worlds: np.ndarray) -> None:
        """Choose the policies for new episodes in these worlds."""
        draws: dict[tuple[int, ...], np.ndarray] = {}
        for seat, pool in self._pools.items():
            anew = self._rng.integers(len(pool), size=len(worlds))
            self._drawn[worlds, seat] = drawn = draws.setdefault(tuple(map(id, pool)), anew)
            self._way_of[worlds, seat], self._place_of[worlds, seat] = self._ways[seat][drawn].T
        for world in self._players.keys() & worlds.tolist():
            del self._players[world]

    def _play_networks(self, numbers: list[int], ways: np.ndarray, actions: np.ndarray) -> None:
        """Fill in actions[world, agent, number] wherever one of these networks must act."""
        rows_of = {number: np.flatnonzero(ways == number) for number in numbers}
        decoder, outputs = self._actors[numbers[0]].decoder, []
        for number, rows in rows_of.items():
            if len(rows):
                actor, features = self._actors[number], take_rows(self.whole.observations, rows)
                inputs = actor.preprocessor(features, self._place_of.take(rows))
                scores = actor.advance(inputs, self.whole, rows)
                outputs.append(scores[:, : decoder.options + decoder.continuous])
        if outputs:
            rows = np.concatenate(list(rows_of.values()))
            chosen = actor.choose(np.vstack(outputs), take_rows(self.whole.masks, rows), self._rng)
            actions.reshape(-1, actions.shape[-1])[rows, : decoder.size] = chosen
            for number, rows in rows_of.items():
                self._actors[number].remember_actions(actions, self.whole, rows)

    def _players_in(self, world: int) -> Players:
        if world not in self._players:
            policies = {
                self.whole.agents[seat]: self._own(pool[self._drawn[world, seat]], world)
                for seat, pool in self._pools.items()
                if self._way_of[world, seat] == BY_CALLS
            }
            seed = int(self._rng.integers(TRAINING_SEEDS))
            self._players[world] = Players(self.whole.driver(world), policies, seed)
        return self._players[world]

    def _own(self, policy: Any, world: int) -> Any:
        """A policy with a `reset` may remember its episode, so each world has a copy of it."""
        if self.worlds == 1 or not hasattr(policy, "reset"):
            return policy
        if (key := (world, id(policy))) not in self._copies:
            is_table = isinstance(policy, SavablePolicy) and not hasattr(policy, "members")
            try:  # what the kit has learnt is large, and playing does not change it
                self._copies[key] = copy.copy(policy) if is_table else copy.deepcopy(policy)
            except Exception as error:
                raise TypeError(
                    f"Each world needs its own copy of {name_of(policy)}, which has a reset(), but "
                    f"copying it raised {error!r:.120}. Pass worlds=1."
                ) from error
        return self._copies[key]

    def _look(self) -> None:
        whole, seats = self.whole, self.seats
        self.observations = whole.observations[:, seats, : self.features]
        self.masks = whole.masks[:, seats, : self._all_legal.shape[-1]]
        self.acting, self.over = whole.acting[:, seats], whole.over
        self.first = whole.first[:, seats]
