"""Many worlds of any game, as arrays of [world, agent, ...] for a network to learn from.

    batch = as_batch(env)
    batch.reset(seed)
    while True:
        rewards, terminated, truncated = batch.step(choose(batch.observations, batch.masks))
        ...                # where an episode has ended, batch.observations holds its last
        batch.restart()    # and this starts the next

A game can step its own worlds, which is far quicker than a loop over environments. It is then a
`gymnasium.vector.VectorEnv` or, for several agents, it is shaped like `envs.ForagingBatch`.
"""

import copy
import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import Space, spaces, wrappers
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate
from pettingzoo import AECEnv, ParallelEnv

from marl_teach.arena.driver import SEE_DOCTOR, SOLO, Agent, Driver, drive
from marl_teach.arena.traits import Traits, traits
from marl_teach.envs.base.makers import Maker, as_maker, is_batch, is_instance
from marl_teach.envs.base.masks import choice_sizes, find_mask, flat_mask, layers, mask_method
from marl_teach.learn.toolkit.encoding import MAX_INPUTS, Decoder, Encoder
from marl_teach.runtime.arguments import generator, require_count
from marl_teach.runtime.notebook import quietly
from marl_teach.runtime.seeds import TRAINING_SEEDS

WORLDS = 32  # copies of an environment, unless it has many agents
FEW = 8  # of them are enough for a short test
SEATS = 256  # the most agents that there are, by default, in all the copies together
BATCH_NEEDS = ("worlds", "possible_agents", "observation_space", "action_space", "reset", "step")
NORMALISERS = (wrappers.NormalizeObservation, wrappers.vector.NormalizeObservation)
RUNNING_MEAN = (
    "NormalizeObservation keeps a running mean that starts again in each new environment, so a "
    "policy trained behind it would be shown other numbers when it plays. Leave the wrapper out: "
    "the kit's networks normalise what they see, and keep that in the policy."
)

Outcome = tuple[np.ndarray, np.ndarray, np.ndarray]  # rewards, terminated and truncated
Given = Mapping[tuple[int, int], Any] | None  # actions as the game takes them, by world and seat


class Worlds:
    """A batch in play. Make one with `as_batch`. An array that it has handed out never changes.

    Where agents differ in their spaces, the shorter rows are padded at the end.
    """

    simultaneous = True  # whether all the agents in play act at every step
    has_state = False  # whether `states` comes from the game's own `state()`
    traits: Traits  # what kind of game it is

    observations: np.ndarray  # [world, agent, feature]: the latest that each agent was shown
    masks: np.ndarray  # [world, agent, option]: what is legal; all true if the game has no masks
    acting: np.ndarray  # [world, agent]: who must choose now
    first: np.ndarray  # [world, agent]: who has not yet chosen in this episode
    over: np.ndarray  # [world]: where the latest step ended the episode
    hidden: np.ndarray  # [world, agent, number]: what `remember` has kept

    def __init__(
        self,
        worlds: int,
        agents: Sequence[Agent],
        observation_space: Callable[[Agent], Space[Any]],
        action_space: Callable[[Agent], Space[Any]],
    ) -> None:
        self.worlds, self.agents = worlds, list(agents)
        self.shape = (worlds, len(self.agents))
        self.decoders = [Decoder(action_space(agent)) for agent in self.agents]
        self.action_size = max(decoder.size for decoder in self.decoders)
        options = np.array([decoder.options for decoder in self.decoders])
        self._all_legal = np.tile(np.arange(options.max()) < options[:, None], (worlds, 1, 1))
        self.encode_with([Encoder(observation_space(agent)) for agent in self.agents])

    def encode_with(self, encoders: Sequence[Encoder]) -> None:
        """Choose how each seat's observations become features. Do it before `reset`."""
        self.encoders = list(encoders)
        self.features = max(encoder.size for encoder in encoders)
        self._alike = _grouped(self.encoders)

    @property
    def playing(self) -> np.ndarray:
        """[world]: where the next step is one of an episode."""
        return np.asarray(self.acting.any(axis=1))

    @property
    def fixed_rivals(self) -> list[Agent]:
        """The game's agents that have no seat here, and are on no side that has one."""
        return []

    @property
    def is_contest(self) -> bool:
        """Whether this is like a board game, in which self-play's returns say little of skill."""
        if not self.simultaneous:
            return self.traits.kind not in ("single", "cooperative")
        is_competitive = self.traits.kind == "competitive"
        return is_competitive and len({len(side) for side in self.traits.sides.values()}) == 1

    def require_simultaneous(self, method: str, instead: str = "learn.ppo or learn.dqn") -> None:
        """Refuse a game whose agents take turns, for a method that learns from joint steps."""
        if not self.simultaneous:
            raise ValueError(
                f"{method} needs agents that act at the same time, and these take turns. Pass the "
                f"game's Parallel form if it has one, or use {instead}."
            )

    def require_team(self, method: str) -> None:
        """Refuse a game with opposed sides, for a method that maximises the mean reward."""
        if self.traits.opposed:
            sides = ", ".join(map(str, self.traits.sides))
            raise ValueError(
                f"{method} trains all the agents as one team, for their mean reward. But this game "
                f"has opposed sides, as a zero-sum game has: {sides}. One would learn to help the "
                "other. For rivals, use learn.dqn or learn.ppo, or give the other side its "
                "policies with fixed=. If they are one team after all, give the game "
                'metadata = {"cooperative": True}.'
            )

    def sharing(self, share: bool = True) -> list[list[int]]:
        """The seats that share a network: their spaces agree, and so do their names' stems.

        Such agents need not be teammates, since the network is told whose observation it reads.
        Those with no stem, such as "cat" and "mouse", share only with their own side.
        """
        if not share or len(self.agents) == 1:
            return [[seat] for seat in range(len(self.agents))]
        kinds: list[Any] = [stem(agent) for agent in self.agents]
        for seat, agent in enumerate(self.agents):
            if kinds[seat] is None:
                kinds[seat] = [side for side in self.traits.sides.values() if agent in side]
        chosen = [decoder.space for decoder in self.decoders]
        return _grouped(list(zip(kinds, self.encoders, chosen, strict=True)))

    def random_actions(self, rng: np.random.Generator) -> np.ndarray:
        """Legal actions for `step`, chosen uniformly."""
        actions = np.zeros((*self.shape, self.action_size), np.float32)
        for seat, decoder in enumerate(self.decoders):
            actions[:, seat, : decoder.size] = decoder.random(self.masks[:, seat], rng)
        return actions

    def recall(self, where: Any, width: int) -> np.ndarray:
        """The hidden states of the recurrent networks that play at an index of [world, agent].

        Each is 0 until its agent's first turn in an episode.
        """
        if (missing := width - self.hidden.shape[-1]) > 0:
            self.hidden = np.pad(self.hidden, [(0, 0), (0, 0), (0, missing)])
        return self.hidden[..., :width][where] * ~self.first[where][..., None]

    def remember(self, where: Any, hidden: np.ndarray) -> None:
        """Replace the states that were recalled, for those of the agents who are `acting`."""
        if width := hidden.shape[-1]:
            self.hidden = self.hidden.copy()
            kept = self.hidden[..., :width]
            kept[where] = np.where(self.acting[where][..., None], hidden, kept[where])

    def _forget(self) -> None:
        self.first, self.hidden = np.ones(self.shape, bool), np.zeros((*self.shape, 0), np.float32)

    def states(self) -> np.ndarray:
        """[world, number]: the game's `state()`, or without one everybody's observations."""
        return self.observations.reshape(self.worlds, -1)

    @cached_property
    def state_size(self) -> int:
        """How many numbers a state has. Asking for it first resets the worlds."""
        self.reset(0)
        return self.states().shape[1]

    def suggested_settings(self, trainer: str) -> Mapping[str, Any]:
        """The keywords that the game itself suggests for a trainer, such as "ppo"."""
        return {}

    def shaped_rewards(self) -> np.ndarray:
        """[world, agent]: the game's `shaped_rewards()` for the latest step."""
        raise NotImplementedError

    def another(self) -> "Worlds | None":
        """Separate worlds of the same game, if there is a way to make them."""
        return None

    def few(self) -> "Worlds":
        """Some of these worlds, if that makes a step quicker. They must be reset."""
        return self

    def driver(self, world: int) -> Driver:
        """For asking a policy what to do in one world's present episode."""
        raise NotImplementedError

    def reset(self, seed: int | None) -> None:
        """Start an episode in every world."""
        raise NotImplementedError

    def step(self, actions: np.ndarray, given: Given = None) -> Outcome:
        """Play actions[world, agent, number], rows as `Decoder` reads them, for those `acting`."""
        raise NotImplementedError

    def restart(self) -> None:
        """Start new episodes where they are over. A world may sit idle for one step first."""
        raise NotImplementedError


class EnvironmentList(Worlds):
    """Ordinary environments of any API, stepped one after another."""

    def __init__(
        self, envs: Sequence[Any], make: Maker | None = None, original: Any = None
    ) -> None:
        for env in envs:
            _require_trainable(env)
        self._drivers, self._make = [drive(env) for env in envs], make
        first = self._drivers[0]
        # What `traits` finds is kept for an instance, so it is asked about the user's own.
        self._original = first.env if original is None else original
        if getattr(first.env, "render_mode", None) == "human":
            raise ValueError(
                "With render_mode='human' every step of training would be drawn. Make the "
                "environment without it, and afterwards use mt.watch(mt.record(env, policy))."
            )
        with quietly():
            first.reset(0)  # some games only then know their agents, or their state
        super().__init__(len(envs), first.agents, first.observation_space, first.action_space)
        self._seat = {agent: seat for seat, agent in enumerate(self.agents)}
        self._has_mask_method = mask_method(first.env) is not None  # looking is slow
        self.simultaneous = first.api != "aec" or len(self.agents) == 1
        with suppress(Exception):  # a state is optional, and games decline in many ways
            state = self._state(first.env)
            self.has_state = bool(0 < len(state) <= MAX_INPUTS and np.isfinite(state).all())

    def states(self) -> np.ndarray:
        if not self.has_state:
            return super().states()
        return np.array([self._state(driver.env) for driver in self._drivers], np.float32)

    def suggested_settings(self, trainer: str) -> Mapping[str, Any]:
        outer = self._drivers[0]
        game = getattr(outer.env, "unwrapped", outer.env)
        if not hasattr(game, "suggested_settings"):
            return {}
        if game is not outer.env:  # they are not for observations that a wrapper has changed
            inner = drive(game)
            inner.reset(0)
            seen = copy.deepcopy(inner.observations.get(inner.acting[0]))
            outer.reset(0)
            if not data_equivalence(seen, outer.observations.get(inner.acting[0])):
                return {}
        return game.suggested_settings(trainer)

    def shaped_rewards(self) -> np.ndarray:
        return np.array([_shaped_rewards(driver.env) for driver in self._drivers])

    def another(self) -> Worlds | None:
        return self._make and EnvironmentList([self._make() for _ in range(self.worlds)])

    @cached_property
    def traits(self) -> Traits:  # type: ignore[override]
        return traits(self._original)

    def few(self) -> Worlds:
        if not self._make:  # the user listed them, so they may differ
            return self
        some = copy.copy(self)
        some._drivers, some._all_legal = self._drivers[:FEW], self._all_legal[:FEW]
        some.worlds = len(some._drivers)
        some.shape = (some.worlds, len(self.agents))
        return some

    def driver(self, world: int) -> Driver:
        return self._drivers[world]

    def reset(self, seed: int | None) -> None:
        self._rng = generator(seed)
        self.observations = np.zeros((*self.shape, self.features), np.float32)
        self.masks, self.acting = self._all_legal, np.zeros(self.shape, bool)
        self.over = np.ones(self.worlds, bool)
        self._forget()
        self.restart()

    @quietly()  # a game may start a progress bar for its episode
    def restart(self) -> None:
        if worlds := np.flatnonzero(self.over).tolist():
            # A seed for every episode: some games forget theirs at an unseeded reset.
            seeds = self._rng.integers(TRAINING_SEEDS, size=len(worlds)).tolist()
            for world, seed in zip(worlds, seeds, strict=True):
                self._drivers[world].reset(seed)
                if not self._drivers[world].acting:
                    raise ValueError(f"After reset() there is no agent to act. {SEE_DOCTOR}")
            self.first = self.first | self.over[:, None]
            self._look(worlds)

    def step(self, actions: np.ndarray, given: Given = None) -> Outcome:
        rewards = np.zeros(self.shape)
        terminated, truncated = np.zeros((2, *self.shape), bool)
        chosen: dict[tuple[int, int], Any] = {}  # by world and seat
        for seat in np.flatnonzero(self.acting.any(axis=0)).tolist():
            worlds = np.flatnonzero(self.acting[:, seat])
            decoded = self.decoders[seat].many(actions[worlds, seat].astype(float))
            if isinstance(self.decoders[seat].space, spaces.Discrete):
                decoded = decoded.tolist()  # plain ints
            chosen |= {(w, seat): each for w, each in zip(worlds.tolist(), decoded, strict=True)}
        chosen |= given or {}
        seat_of = self._seat
        for world, driver in enumerate(self._drivers):
            choices = {agent: chosen[world, seat_of[agent]] for agent in driver.acting}
            driver.step(driver.combine(choices))
            for agent, seat in seat_of.items():
                rewards[world, seat] = driver.rewards.get(agent, 0)
                if driver.terminated.get(agent):
                    terminated[world, seat] = True
                elif driver.truncated.get(agent):
                    truncated[world, seat] = True
                elif not driver.acting:  # it has left without a word
                    terminated[world, seat] = True
        self.first = self.first & ~self.acting
        self._look(range(self.worlds))
        return rewards, terminated, truncated

    def _look(self, worlds: Sequence[int]) -> None:
        """Bring the arrays up to date for those who must act, or were cut off by a time limit."""
        observations, masks = self.observations.copy(), self.masks.copy()
        acting = self.acting.copy()
        acting[worlds], masks[worlds] = False, self._all_legal[0]
        seen: list[dict[int, Any]] = [{} for _ in self.agents]  # by seat, and then by world
        for world in worlds:
            driver = self._drivers[world]
            for agent in driver.acting:
                if agent not in self._seat:
                    raise ValueError(
                        f"{agent!r} has joined the game, but is not one of {self.agents}. List "
                        "every agent that can ever take part in env.possible_agents."
                    )
                if driver.observations.get(agent) is None:
                    raise ValueError(f"{agent!r} must act, but has no observation. {SEE_DOCTOR}")
                acting[world, self._seat[agent]] = True
            for agent, seat in self._seat.items():
                observation = driver.observations.get(agent)
                if observation is not None and (acting[world, seat] or driver.truncated.get(agent)):
                    seen[seat][world] = observation
                    has_mask = find_mask(observation, driver.infos.get(agent)) is not None
                    mask = driver.mask(agent) if has_mask or self._has_mask_method else None
                    if mask is not None:
                        masks[world, seat, : len(mask)] = mask
        for seat, (encode, by_world) in enumerate(zip(self.encoders, seen, strict=True)):
            if by_world:
                observations[list(by_world), seat, : encode.size] = encode(list(by_world.values()))
        self.observations, self.masks, self.acting = observations, masks, acting
        self.over = np.logical_not(acting.any(axis=1))

    @staticmethod
    def _state(env: Any) -> np.ndarray:
        state, space = env.state(), getattr(env, "state_space", None)
        if space is None or isinstance(space, spaces.Box):
            return np.array(state, np.float32).ravel()
        return Encoder(space)([state])[0]


class VectorisedGame(Worlds):
    """A game that steps all its worlds in one call, with arrays of [world, agent, ...].

    A finished world starts again at the next step, which ignores its actions. If all finish
    together, or the game never restarts them, they are all reset when the last one is over.
    """

    def __init__(self, game: Any) -> None:
        if missing := [name for name in BATCH_NEEDS if not hasattr(game, name)]:
            raise TypeError(
                f"{type(game).__name__} looks like a batch, but has no {missing[0]!r}. A batch has "
                f"{', '.join(BATCH_NEEDS)}, as envs.ForagingBatch has. One with a single agent can "
                "be a gymnasium.vector.VectorEnv instead, as in lesson 08."
            )
        self.game = game
        self.has_state = callable(getattr(game, "state", None))
        self._original = game.env if isinstance(game, OneAgent) else game
        agents = game.possible_agents
        super().__init__(game.worlds, agents, game.observation_space, game.action_space)
        self.traits = traits(self._original)

    def suggested_settings(self, trainer: str) -> Mapping[str, Any]:
        suggest = getattr(self._original, "suggested_settings", None)
        return suggest(trainer) if suggest else {}

    def states(self) -> np.ndarray:
        if not self.has_state:
            return super().states()
        return np.array(self.game.state(), np.float32).reshape(self.worlds, -1)

    def shaped_rewards(self) -> np.ndarray:
        return self._by_seat(_shaped_rewards(self._original), float)

    def driver(self, world: int) -> Driver:
        return _OneWorld(self, world)

    def reset(self, seed: int | None) -> None:
        if seed is not None:  # each world may be given the seed plus its own number
            seed %= TRAINING_SEEDS - self.worlds
        self._forget()
        self._look(*self.game.reset(seed=seed))
        self.acting, self.over = np.ones(self.shape, bool), np.zeros(self.worlds, bool)
        self._idle = self.over

    def restart(self) -> None:
        if self._idle.all():
            self.reset(None)

    def step(self, actions: np.ndarray, given: Given = None) -> Outcome:
        by_seat = [decoder.many(actions[:, seat]) for seat, decoder in enumerate(self.decoders)]
        decoded = np.stack(by_seat, axis=1)
        for place, action in (given or {}).items():
            decoded[place] = action
        observations, *outcome, info = self.game.step(decoded)
        rewards, terminated, truncated = map(self._by_seat, outcome, (float, bool, bool))
        rewards[self._idle] = 0
        self._look(observations, info)
        self.first = np.repeat(self._idle[:, None], len(self.agents), axis=1)
        self.acting = (self.acting | self._idle[:, None]) & ~(terminated | truncated)
        idle = ~self.acting.any(axis=1)
        self.over, self._idle = idle & ~self._idle, idle
        return rewards, terminated, truncated & ~terminated

    def _by_seat(self, values: Any, dtype: type) -> np.ndarray:
        """A copy as [world, agent]. One value for a world holds for all its agents."""
        array: np.ndarray = np.array(values, dtype)
        if array.shape == self.shape:
            return array
        if array.shape not in [(), (self.worlds,), (self.worlds, 1)]:
            raise ValueError(
                "A batch's rewards, terminated and truncated are arrays[world, agent] of shape "
                f"{self.shape}, but step() gave one of shape {array.shape}."
            )
        return np.full(self.shape, array.reshape(-1, 1))

    def _look(self, observations: Any, info: Any) -> None:
        self.raw_observations = observations
        self.observations = np.zeros((*self.shape, self.features), np.float32)
        for seats in self._alike:
            encode = self.encoders[seats[0]]
            features = encode(self._of_seats(observations, seats, encode.space))
            features = features.reshape(self.worlds, len(seats), -1)
            self.observations[:, seats, : encode.size] = features
        mask = find_mask(observations, info, self.game)
        self.masks = self._all_legal
        if mask is not None and self.masks.size:
            if np.size(mask) != self.masks.size:
                raise ValueError(
                    f"A batch's action mask is an array[world, agent, option] of shape "
                    f"{self.masks.shape}, not {np.shape(mask)}."
                )
            self.masks = (np.reshape(mask, self.masks.shape) != 0) & self._all_legal

    def _of_seats(self, values: Any, seats: list[int], space: Any) -> Any:
        """From [world, agent, ...] to [world and agent, ...], in each part of an observation."""
        if isinstance(values, Mapping):
            return {key: self._of_seats(values[key], seats, part) for key, part in space.items()}
        if isinstance(values, tuple):
            return tuple(self._of_seats(each, seats, space[n]) for n, each in enumerate(values))
        values = np.asarray(values)
        if values.shape[:2] != self.shape:
            raise ValueError(
                "A batch's observations are an array[world, agent, ...] whose shape starts with "
                f"{self.shape}, not {values.shape}."
            )
        if len(seats) < len(self.agents):
            values = values[:, seats]
            if values.ndim == 3 and isinstance(space, spaces.Box):
                values = values[:, :, : space.low.size]  # without the padding
        values = values.reshape(-1, *values.shape[2:])
        return list(values) if values.dtype == object else values


class _OneWorld(Driver):
    """One world of a game's own batch, as a policy sees it."""

    api = "parallel"

    def __init__(self, batch: VectorisedGame, world: int) -> None:
        super().__init__(batch.game)
        self._batch, self._world = batch, world

    def mask(self, agent: Agent) -> np.ndarray | None:
        seat = self._batch.agents.index(agent)
        options = self._batch.decoders[seat].options
        return self._batch.masks[self._world, seat, :options] if options else None

    def ask(self, policy: Callable[[Any, Agent], Any], agent: Agent) -> Any:
        seat = self._batch.agents.index(agent)
        space = self._batch.encoders[seat].space
        self.observations[agent] = self._own(self._batch.raw_observations, seat, space)
        return super().ask(policy, agent)

    def _own(self, values: Any, seat: int, space: Any) -> Any:
        if isinstance(values, Mapping):
            return {key: self._own(values[key], seat, part) for key, part in space.items()}
        if isinstance(values, tuple):
            return tuple(self._own(each, seat, space[n]) for n, each in enumerate(values))
        value = np.asarray(values)[self._world, seat]
        may_be_padded = isinstance(space, spaces.Box) and value.ndim == 1
        return value[: space.low.size] if may_be_padded else value


class OneAgent:
    """A Gymnasium vector environment, with the agent axis and the masks that a batch has."""

    possible_agents = (SOLO,)

    def __init__(self, env: Any) -> None:
        self.env, self.worlds, self._inner = env, env.num_envs, getattr(env, "unwrapped", env)
        declared = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        mode = getattr(self._inner, "autoreset_mode", declared)
        if AutoresetMode(mode) != AutoresetMode.NEXT_STEP:
            raise ValueError(
                f"This vector environment resets by {mode}. Make it with Gymnasium's default, "
                "AutoresetMode.NEXT_STEP, or pass a function that makes one environment."
            )
        self._options = sum(choice_sizes(env.single_action_space))
        self._copies_have_masks = False  # whether the copies inside have `action_masks()`
        if isinstance(self._inner, SyncVectorEnv):
            self._copies_have_masks = any(map(mask_method, self._inner.envs))
        elif isinstance(self._inner, AsyncVectorEnv):
            have = self._inner.call("has_wrapper_attr", "action_masks")
            if any(have) != all(have):
                raise ValueError("Only some of these environments have action_masks(). All must.")
            self._copies_have_masks = all(have)

    def observation_space(self, agent: Agent) -> Space[Any]:
        """That of one world."""
        return self.env.single_observation_space

    def action_space(self, agent: Agent) -> Space[Any]:
        """That of one world."""
        return self.env.single_action_space

    def reset(self, seed: int | None) -> tuple[Any, ...]:
        """Start every world again. Without a seed, this is only called when all have ended."""
        if seed is None and isinstance(self._inner, AsyncVectorEnv):
            # Without shared memory, it would follow this reset with its own at the next step.
            observations, *_, info = self.env.step(self.env.action_space.sample())
        else:
            observations, info = self.env.reset(seed=seed)
        return self._with_agent_axis(observations, info, np.zeros(self.worlds, bool))

    def step(self, actions: np.ndarray) -> tuple[Any, ...]:
        """Play actions[world, agent]."""
        space = self.env.single_action_space
        rows: Any = actions[:, 0]
        if rows.dtype == object:  # a Dict or Tuple, which is wanted part by part
            empty: Any = create_empty_array(space, self.worlds)
            rows = concatenate(space, list(rows), empty)
        observations, rewards, terminated, truncated, info = self.env.step(rows)
        ended = np.logical_or(terminated, truncated)
        observations, info = self._with_agent_axis(observations, info, ended)
        return observations, rewards, terminated, truncated, info

    def _with_agent_axis(self, observations: Any, info: Any, ended: np.ndarray) -> tuple[Any, Any]:
        if not isinstance(observations, np.ndarray):
            space = batch_space(self.env.single_observation_space, self.worlds)
            observations = np.fromiter(iterate(space, observations), object)
        masks = self._masks(observations, info, ended) if self._options else None
        return observations[:, None], {"action_mask": masks}

    def _masks(self, observations: np.ndarray, info: Any, ended: np.ndarray) -> np.ndarray | None:
        """Masks[world, option], from wherever `find_mask` would find each in a single world."""
        places: list[Any] = []  # each has a mask, or None, for every world; the later ones win
        if (own := find_mask(None, None, self.env)) is not None:
            places.append(own)
        elif self._copies_have_masks and isinstance(self._inner, AsyncVectorEnv):
            places.append(self._inner.call("action_masks"))
        elif self._copies_have_masks:
            copies = zip(self._inner.envs, ended, strict=True)
            places.append([None if over else find_mask(None, None, env) for env, over in copies])
        if isinstance(info, list):  # from the wrapper DictInfoToList
            places.append([find_mask(each) for each in info])
        elif isinstance(info.get("action_mask"), np.ndarray) and all(info.get("_action_mask", [])):
            places.append(info["action_mask"])
        elif "action_mask" in info:
            places.append([_of_world(info, "action_mask", world) for world in range(self.worlds)])
        if observations.dtype == object:
            places.append([find_mask(observation) for observation in observations])
        return self._flat(places) if places else None

    def _flat(self, places: list[Any]) -> np.ndarray:
        masks = np.ones((self.worlds, self._options), bool)
        for given in places:
            if len(given) != self.worlds:
                raise ValueError(f"{self.worlds} worlds need a mask each, not {len(given)} in all.")
            if getattr(given, "shape", None) == masks.shape and given.dtype != object:
                masks = given != 0  # the usual form, made quick
                continue
            for world, mask in enumerate(given):
                if mask is not None:
                    masks[world] = flat_mask(self.env.single_action_space, mask)
        return masks


def _of_world(info: Mapping[Any, Any], key: Any, world: int) -> Any:
    """One world's `info[key]`, or None. Gymnasium says in `info["_key"]` which worlds gave one."""
    if f"_{key}" in info and not info[f"_{key}"][world]:
        return None
    value = info[key]
    if isinstance(value, Mapping):
        return {part: _of_world(value, part, world) for part in value}
    return None if value is None else value[world]


def _shaped_rewards(env: Any) -> Any:
    game = getattr(env, "unwrapped", env)
    if not hasattr(game, "shaped_rewards"):
        raise TypeError(
            f"shaping= needs a game with a method shaped_rewards(), which {type(game).__name__} "
            "lacks. It gives each agent's extra reward for the latest step, as envs.Kitchen's does."
        )
    is_converted = isinstance(env, AECEnv) and isinstance(game, ParallelEnv)
    if is_converted and env.agents and env.agent_selection != env.agents[0]:
        return np.zeros(len(env.possible_agents))  # the game steps only when all have chosen
    return game.shaped_rewards()


def _require_trainable(env: Any) -> None:
    """Refuse an environment, single or vector, if any layer of it would spoil what is learnt."""
    for layer in layers(env):
        if isinstance(layer, NORMALISERS) and layer.update_running_mean:
            raise ValueError(RUNNING_MEAN)
        packages = {kind.__module__.partition(".")[0] for kind in type(layer).__mro__}
        if "supersuit" in packages and hasattr(layer, "num_envs"):
            raise TypeError(
                f"{type(layer).__name__} is one of SuperSuit's vector environments, which are for "
                "Stable-Baselines3 and do not keep to Gymnasium's rules. Pass the PettingZoo game "
                "itself, or a function that makes it: the trainer makes its own copies."
            )
        if isinstance(layer, SyncVectorEnv):
            for each in layer.envs:
                _require_trainable(each)
        elif isinstance(layer, AsyncVectorEnv):  # whose wrappers are in other processes
            normalised = layer.call("has_wrapper_attr", "obs_rms")
            if any(normalised) and (not all(normalised) or any(layer.call("update_running_mean"))):
                raise ValueError(RUNNING_MEAN)


def as_batch(env: Any, worlds: int | None = None) -> Worlds:
    """A batch, from an environment, a way to make one, a list of them, or a game's own batch.

    `worlds` is how many copies to make of a single environment.

    >>> batch = as_batch("CartPole-v1", worlds=5)
    >>> batch.reset(seed=0)
    >>> batch.observations.shape
    (5, 1, 4)
    """
    if isinstance(env, Worlds):
        return env
    if isinstance(env, list | tuple) and env:
        envs = [each if is_instance(each) else as_maker(each)() for each in env]
        return EnvironmentList(_distinct(envs))
    make = as_maker(env)
    first = env if is_instance(env) else make()
    _require_trainable(first)
    if is_batch(first):
        if worlds is not None:
            raise TypeError("A batch has its own number of worlds. Set it where you make it.")
        if isinstance(first, SyncVectorEnv):
            return EnvironmentList(first.envs)
        is_gymnasiums = isinstance(first, VectorEnv) or hasattr(first, "single_action_space")
        return VectorisedGame(OneAgent(first) if is_gymnasiums else first)
    drive(first)  # which explains, if this is no environment
    if first is env:
        try:
            first = make()  # a copy, so that a game in progress is not disturbed
        except TypeError:
            return EnvironmentList([env])  # it cannot be copied, and one world will do
    agents = len(EnvironmentList([first]).agents)  # what is refused is refused before any copies
    if worlds is None:
        worlds = min(WORLDS, max(2, SEATS // agents))
    others = [make() for _ in range(require_count("worlds", worlds, 1, 4096) - 1)]
    envs = _distinct([first, *others])
    return EnvironmentList(envs, make if len(envs) > 1 else None, env)


def take_rows(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Some rows of an array, with all its axes but the last flattened into one."""
    return array.reshape(math.prod(array.shape[:-1]), array.shape[-1]).take(rows, axis=0)


def stem(agent: Agent) -> str | None:
    """A name up to its last "_", or else up to a final number.

    >>> stem("red_cat_0"), stem("player2"), stem("mouse")
    ('red_cat', 'player', None)
    """
    match = re.fullmatch(r"(.*)_.*|(.*?)\d+\W*", str(agent))
    return None if match is None else match[1] or match[2] or ""


def _distinct(envs: list[Any]) -> list[Any]:
    """Each game once: `lambda: env` gives the same one every time."""
    return list({id(getattr(env, "unwrapped", env)): env for env in envs}.values())


def _grouped(items: Sequence[Any]) -> list[list[int]]:
    """The places of equal items."""
    groups: dict[int, list[int]] = {}
    for place, item in enumerate(items):
        groups.setdefault(items.index(item), []).append(place)
    return list(groups.values())
