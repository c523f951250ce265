"""A run of a trainer of networks: its settings, its batch, and the experience that it collects.

A trainer has this shape:

    run = Run("mine", Settings, env, steps, seed, seconds, show, keywords, usual_steps=100_000)
    with run.start(actors):
        for rollout in run.rollouts(act, length=32):
            ...  # learn from it
    return run.finish()
"""

import copy
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Self, TypeVar

import numpy as np

from marl_teach.arena.driver import SEE_DOCTOR
from marl_teach.learn.toolkit.batches import Worlds, as_batch, stem, take_rows
from marl_teach.learn.toolkit.encoding import Encoder, VectorEncoder
from marl_teach.learn.toolkit.fixed import WithFixedSeats
from marl_teach.learn.toolkit.monitor import Monitor, Training, policy_of, step_limit
from marl_teach.learn.toolkit.networks import Network, Normaliser
from marl_teach.learn.toolkit.policies import Actor, NetworkPolicy, Preprocessor
from marl_teach.learn.toolkit.scoring import AGAINST_RANDOM, against_random, return_measures
from marl_teach.runtime.arguments import generator, pick_seed, read_settings

# From a batch to actions[world, agent, number], or to those and their log_probs[world, agent].
Act = Callable[[Worlds], np.ndarray | tuple[np.ndarray, np.ndarray]]
S = TypeVar("S", bound="RunSettings")

MAX_NUMBERS = 50_000_000  # observed in one rollout, at 4 bytes each and a few copies


@dataclass(frozen=True)
class RunSettings:
    """The keywords that every trainer of networks takes."""

    init: Any = None  # a result or a policy to go on from
    warm_up: float = 0.1  # the share of such a run that is spent on its new critics or buffers
    fixed: Mapping[Any, Any] | None = None  # by agent, a policy that does not learn, or a list
    checkpoints: Annotated[int, 0] = 0  # how many policies to keep, evenly spaced
    callback: Callable[[Training[Any]], Any] | None = None  # given the run after each round
    worlds: int | None = None  # how many copies of a single environment are played
    suggested: bool = True  # whether the game's `suggested_settings(trainer)` become the defaults
    normalise: bool = True  # whether observations are normalised by their running mean and variance
    identify: bool = True  # whether a shared network is given a one-hot ID of the agent
    vectors: Mapping[Any, Any] | None = None  # by agent, the `runs` of a `VectorEncoder`
    prepare: bool = True  # whether those vectors are sorted and split
    anneal: bool = True  # whether the learning rate falls evenly to 0
    shaping: float = 0  # the share of the run over which the game's `shaped_rewards()` fade out


@dataclass
class Rollout:
    """Transitions, as arrays of [time, world, agent, ...]. Learn only from those that are `valid`.

    A transition runs from an agent's decision to its next one, or to its ending, and has all the
    rewards in between. It is filed at the time when it is complete. So where agents act together,
    each time and world holds one joint step.
    """

    observations: np.ndarray
    masks: np.ndarray
    actions: np.ndarray
    log_probs: np.ndarray
    first: np.ndarray  # it was the agent's first decision in its episode
    hidden: np.ndarray  # a recurrent network's state before the decision, unless that was the first
    rewards: np.ndarray
    next_observations: np.ndarray  # at a time limit, the last of the episode that was cut off
    next_masks: np.ndarray
    terminated: np.ndarray  # nothing follows, so the next observation is worth 0
    truncated: np.ndarray  # the episode stops, but the next observation keeps its value
    valid: np.ndarray
    next_acting: np.ndarray  # who must choose next in the same episode, newcomers included
    over: np.ndarray  # [time, world]: where the step ended an episode
    states: np.ndarray  # [time, world, number], before each step; empty unless asked for
    next_states: np.ndarray
    returns: np.ndarray  # [episode, agent], for the episodes that ended
    return_worlds: np.ndarray  # [episode]: where each was played
    lengths: np.ndarray  # [episode]: its steps
    steps: int  # of an environment, summed over the worlds


class Collector:
    """Plays a batch, carrying unfinished transitions and episodes from one rollout to the next."""

    def __init__(self, batch: Worlds, seed: int | None, states: bool = False) -> None:
        batch.reset(pick_seed(seed))
        self.batch = batch
        self.shaping = 0.0  # the weight of shaped rewards: they are learnt from, and never scored
        self._states = batch.states if states else lambda: np.zeros((batch.worlds, 0), np.float32)
        self._waiting = np.zeros(batch.shape, bool)  # who has acted, and not yet seen what follows
        self._decisions: dict[str, np.ndarray] = {}  # what each saw and did then
        self._rewards, self._returns = np.zeros((2, *batch.shape))
        self._lengths = np.zeros(batch.worlds, int)

    def collect(self, act: Act, length: int, most_steps: float = np.inf) -> Rollout:
        """Step every world `length` times, or until `most_steps` have been taken in all."""
        batch, steps = self.batch, 0
        rows: list[dict[str, np.ndarray]] = []
        returns, worlds, lengths = [], [], []
        while len(rows) < length and steps < most_steps:
            playing = batch.playing
            steps += int(playing.sum())
            self._lengths += playing
            rows.append(self._step(act))
            ended = np.flatnonzero(batch.over)
            returns.append(self._returns[ended])
            worlds.append(ended)
            lengths.append(self._lengths[ended])
            self._returns[ended] = self._lengths[ended] = 0
            batch.restart()
        width = max(row["hidden"].shape[-1] for row in rows)
        for row in rows:
            row["hidden"] = _widened(row["hidden"], width)
        return Rollout(
            **{name: np.array([row[name] for row in rows]) for name in rows[0]},
            returns=np.concatenate(returns),
            return_worlds=np.concatenate(worlds),
            lengths=np.concatenate(lengths),
            steps=steps,
        )

    def _step(self, act: Act) -> dict[str, np.ndarray]:
        """One time of a `Rollout`."""
        batch = self.batch
        hidden = batch.hidden
        chosen = act(batch)
        actions, log_probs = (
            chosen if isinstance(chosen, tuple) else (chosen, np.zeros(batch.shape))
        )
        actions = actions.reshape(*batch.shape, -1)
        self._remember(
            observations=batch.observations,
            masks=batch.masks,
            actions=actions,
            log_probs=log_probs,
            first=batch.first,
            hidden=_widened(hidden, batch.hidden.shape[-1]),
        )
        states = self._states()
        rewards, terminated, truncated = batch.step(actions)
        if not np.isfinite(rewards).all():
            raise ValueError(f"The game paid a reward that is NaN or infinite. {SEE_DOCTOR}")
        self._rewards += rewards
        self._returns += rewards
        if self.shaping:
            self._rewards += self.shaping * batch.shaped_rewards()
        valid = self._waiting & (batch.acting | terminated | truncated)
        self._waiting &= ~valid
        return self._decisions | {
            "rewards": self._rewards * valid,
            "next_observations": batch.observations,
            "next_masks": batch.masks,
            "terminated": terminated & valid,
            "truncated": truncated & valid,
            "valid": valid,
            "next_acting": batch.acting,
            "over": batch.over.copy(),
            "states": states,
            "next_states": self._states(),
        }

    def _remember(self, **decisions: np.ndarray) -> None:
        waiting = self._waiting
        if waiting.any():  # for its turn to come round
            decisions = {name: new.copy() for name, new in decisions.items()}
            width = decisions["hidden"].shape[-1]
            self._decisions["hidden"] = _widened(self._decisions["hidden"], width)
            for name, new in decisions.items():
                new[waiting] = self._decisions[name][waiting]
        self._decisions = decisions
        self._rewards *= waiting
        self._waiting = waiting | self.batch.acting


def _widened(hidden: np.ndarray, width: int) -> np.ndarray:
    """A batch makes room for a hidden state only when a network first asks for one."""
    missing = width - hidden.shape[-1]
    return np.pad(hidden, [(0, 0), (0, 0), (0, missing)]) if missing else hidden


class Trajectories:
    """Some seats' transitions in a rollout, laid end to end: agent by agent, in order of time."""

    def __init__(self, rollout: Rollout, members: np.ndarray) -> None:
        valid = (rollout.valid & members).reshape(len(rollout.valid), -1)  # [time, world and agent]
        player, time = np.nonzero(valid.T)
        self.rows = time * valid.shape[1] + player  # for `take_rows`
        self.players = player  # each row's world and agent, as one number
        ended = (rollout.terminated | rollout.truncated).take(self.rows)
        self.last = ended | (np.diff(player, append=-1) != 0)  # which rows end a trajectory

    def sequences(self, length: int) -> np.ndarray:
        """Places in `rows`, as [time, sequence]: each player's, cut into pieces of `length`.

        A piece may run on into the player's next episode. Shorter ones end in -1s.
        """
        places = np.arange(len(self.rows))
        time = (places - np.searchsorted(self.players, self.players)) % length
        sequence = np.cumsum(time == 0) - 1
        result = np.full((time.max() + 1, sequence[-1] + 1), -1)
        result[time, sequence] = places
        return result

    def advantages(
        self,
        estimate: Callable[[np.ndarray, np.ndarray], np.ndarray],
        rewards: np.ndarray,
        values: np.ndarray,
        bootstrap: np.ndarray,
    ) -> np.ndarray:
        """Each row's advantage, by `estimate(rewards[time, trajectory], values[time + 1, ...])`.

        `bootstrap` has the value that follows each trajectory. All of them are made to end at the
        last time. An advantage depends only on what comes later, so zeros before it do no harm.
        """
        column = self.last.cumsum() - self.last
        still_to_come = np.flatnonzero(self.last)[column] - np.arange(len(self.last))
        time = still_to_come.max() - still_to_come
        all_rewards, all_values = np.zeros((2, time.max() + 2, len(bootstrap)))
        all_rewards[time, column] = rewards
        all_values[time, column] = values
        all_values[-1] = bootstrap
        return estimate(all_rewards[:-1], all_values)[time, column]


class CriticExtras:
    """What a centralised critic sees and its actor does not: the others' observations, and any
    `state()` of the game's. For an independent critic, its `size` is 0.
    """

    def __init__(self, batch: Worlds, centralised: bool) -> None:
        agents, self.size = len(batch.agents), 0
        if centralised:
            batch.require_simultaneous(
                "A centralised critic", "learn.ippo, or learn.ppo with no critic="
            )
            self.size = (agents - 1) * batch.features + (batch.state_size if batch.has_state else 0)
        self._others = np.array([np.delete(range(agents), seat) for seat in range(agents)])
        self._normaliser = Normaliser(np.ones(self.size, bool))

    def __call__(
        self, observations: np.ndarray, states: np.ndarray, rows: np.ndarray, update: bool
    ) -> np.ndarray:
        """Extras[row, number] for some rows of a rollout. `update` first refits the normaliser."""
        step, seat = np.divmod(rows, len(self._others))
        others = take_rows(observations, (rows - seat)[:, None] + self._others[seat])
        extras = np.hstack([others.reshape(len(rows), -1), take_rows(states, step)])
        if update:
            self._normaliser.update(extras)
        return self._normaliser(extras)


def horizon(batch: Worlds, rollout: int | None, critic_inputs: int) -> int:
    """PPO's steps in each world between two rounds of learning, if so many fit in memory.

    Without a `rollout` it is 32, or more if that would make fewer than about 1,000 samples.
    """
    agents = len(batch.agents)
    length = rollout or max(32, 1024 // (batch.worlds * (agents if batch.simultaneous else 1)))
    if length * batch.worlds * agents * critic_inputs > MAX_NUMBERS:
        raise ValueError(
            f"{batch.worlds:,} worlds of {agents} agents, whose critics read "
            f"{critic_inputs:,} numbers each, are too many to learn from at once. Use "
            "fewer worlds and a short rollout, such as worlds=2 and rollout=16."
        )
    return length


def act_together(learners: Sequence[Any]) -> Act:
    """One `Act` from learners whose `act(batch, actions, log_probs)` fills in their seats."""

    def act(batch: Worlds) -> tuple[np.ndarray, np.ndarray]:
        actions = np.zeros((*batch.shape, batch.action_size), np.float32)
        log_probs = np.zeros(batch.shape, np.float32)
        for learner in learners:
            learner.act(batch, actions, log_probs)
        return actions, log_probs

    return act


def checked_array(name: str, result: Any, like: np.ndarray) -> np.ndarray:
    """What a function that may be the learner's own returned, if training can use it."""
    if np.shape(result) != like.shape or not np.isfinite(result).all():
        raise ValueError(
            f"{name}() must return finite numbers in shape {like.shape}, but gave "
            f"{'None' if result is None else f'shape {np.shape(result)}, or NaN'}."
        )
    return np.asarray(result, like.dtype)


class Run(Monitor, Generic[S]):
    """A `Monitor` with the `settings` and the `batch` that a trainer's arguments ask for."""

    def __init__(
        self,
        trainer: str,
        kind: type[S],
        env: Any,
        steps: int | None,
        seed: int | None,
        seconds: float | None,
        show: bool,
        keywords: Mapping[str, Any],
        usual_steps: int,
    ) -> None:
        given = read_settings(trainer, kind, keywords)
        self.seed, self._keywords = seed, keywords
        batch = as_batch(env, given.worlds)
        self.batch = batch = WithFixedSeats(batch, given.fixed) if given.fixed else batch
        offered = dict(batch.suggested_settings(trainer)) if given.suggested else {}
        super().__init__(
            trainer.upper(),
            step_limit(steps, seconds, offered.pop("steps", usual_steps)),
            "world steps",
            seconds=seconds,
            show=show,
            checkpoints=given.checkpoints,
            callback=given.callback,
            snapshot=self._policy,
        )
        self.suggested = {name: offered[name] for name in offered if name not in keywords}
        self.settings = read_settings(trainer, kind, {**offered, **keywords})
        self._init = policy_of(given.init)
        if not isinstance(self._init, NetworkPolicy | None):
            raise TypeError(
                f"init is a result or a policy from a trainer of networks, such as {trainer}, not "
                f"{given.init!r:.80}. For a file, pass learn.load_policy(path)."
            )
        batch.encode_with([self._encoder(seat) for seat in range(len(batch.agents))])

    def _encoder(self, seat: int) -> Encoder:
        agent, plain = self.batch.agents[seat], self.batch.encoders[seat]
        runs = (self.settings.vectors or {}).get(agent)
        if runs is not None and not self.settings.prepare:
            runs = []
        if self._init:
            actor, decoder = self._init.seat(agent)[0], self.batch.decoders[seat]
            old = actor.preprocessor.encoder
            sizes = Encoder(old.space).size, actor.decoder.choices, actor.decoder.continuous
            if sizes != (plain.size, decoder.choices, decoder.continuous):
                raise ValueError(
                    f"init learnt to play from {old.space!s:.80} to {actor.decoder.space!s:.80}, "
                    f"but {agent!r} has {plain.space!s:.80} and {decoder.space!s:.80}. It can go "
                    "on only in a game whose spaces have the same sizes."
                )
            runs = getattr(old, "runs", None)
        return plain if runs is None else VectorEncoder(plain.space, list(runs))

    def resumed(self, seats: Sequence[int], outputs: str) -> Actor | None:
        """A copy of the network that `init` has for these seats; see `Actor.outputs`."""
        if not self._init:
            return None
        agents = [str(self.batch.agents[seat]) for seat in seats]
        actors, places = zip(*map(self._init.seat, agents), strict=True)
        old = actors[0]
        if any(actor is not old for actor in actors):
            raise ValueError(f"init has separate networks for {agents}. Pass share=False.")
        if old.outputs != outputs:
            raise ValueError(
                f"{self.method} trains a network of {outputs}, but init is from "
                f"{self._init.__name__}, whose outputs are {old.outputs}. Go on with that trainer."
            )
        network = old.network
        if type(network) is not Network and not hasattr(self.settings, "memory"):
            raise ValueError(
                f"init has memory, convolutions or a module of your own, which {self.method} "
                f"cannot train. Go on with {self._init.__name__}."
            )
        shape = {"hidden": network.sizes[1], "layer_norm": network.layer_norm}
        shape["memory"] = bool(network.memory)
        shape["last_action"] = bool(old.last_action)
        shape["convolution"] = bool(getattr(network, "image", None))
        for name, has in shape.items():
            if self._keywords.get(name, has) != has:
                raise ValueError(f"init has {name}={has}, which cannot change. Leave {name} out.")
        actor = old.copy_for(agents, list(places), self.settings.identify and len(seats) > 1)
        actor.preprocessor.encoder = self.batch.encoders[seats[0]]
        actor.decoder = self.batch.decoders[seats[0]]
        return actor

    @property
    def warming_up(self) -> bool:
        """Whether the networks from `init` should wait, since a new critic would mislead them."""
        return bool(self._init) and self.progress < self.settings.warm_up

    @property
    def annealing(self) -> float:
        """What to multiply a learning rate by now."""
        return 1 - self.progress if self.settings.anneal else 1

    def preprocessor(self, seats: Sequence[int]) -> Preprocessor:
        """For a new network that these seats share."""
        agents = [str(self.batch.agents[seat]) for seat in seats]
        encoder = self.batch.encoders[seats[0]]
        normaliser = Normaliser(encoder.has_units) if self.settings.normalise else None
        return Preprocessor(agents, encoder, normaliser, self.settings.identify and len(seats) > 1)

    def start(self, actors: Callable[[], Sequence[Actor]]) -> Self:
        """For the `with` statement. `actors()` gives the networks as they are at the time."""
        self._actors = actors
        self._rivals = set(map(stem, self.batch.fixed_rivals))  # whose part they never play
        return self

    def log(self, *diagnostics: Mapping[str, float]) -> None:
        """Note a round's losses and the like for the curve: their means, if there are several."""
        for name in dict.fromkeys(name for each in diagnostics for name in each):
            values = [each[name] for each in diagnostics if name in each]
            self.diagnostics[name] = sum(values) / len(values)

    def rollouts(self, act: Act, length: int, states: bool = False) -> Iterator[Rollout]:
        """Rollouts until the run is over. One in which episodes end adds to the curve.

        The curve has the "mean return" per agent; where sides are or may be opposed, each side's.
        Between rivals those say little however much they learn, so there the "return against random
        play" comes first, and there is a point only for each test of that.
        """

        def actions(batch: Worlds) -> np.ndarray:
            chosen = act(batch)
            return chosen[0] if isinstance(chosen, tuple) else chosen

        spare = self.batch.another() if self.batch.is_contest else None
        groups = _curve_groups(self.batch, is_tested=bool(spare))
        collector = Collector(self.batch, self.seed, states)
        rng = generator(pick_seed(self.seed) + 1)
        any_reward, next_test = False, 0.0
        while self.running:
            if fade := self.settings.shaping:
                collector.shaping = max(0, 1 - self.progress / fade)
            rollout = collector.collect(act, length, self.total - self.steps)
            returns = rollout.returns
            if len(returns):
                means = {name: returns[:, seats].mean() for name, seats in groups.items()}
                self.log({"episode length": rollout.lengths.mean()})
            any_reward |= bool(returns.any())
            yield rollout
            self.advance(self.steps + rollout.steps)
            if not spare and len(returns):
                self.record(self.steps, means)
            elif not any_reward and len(returns):  # so nothing has been learnt that needs a test
                self.record(self.steps, {AGAINST_RANDOM: 0} | means)
            elif spare and any_reward and (self.steps >= next_test or not self.running):
                score, cost = against_random(spare, actions, rng)
                self.record(self.steps, {AGAINST_RANDOM: score} | means)
                next_test = self.steps + max(2 * cost, self.steps / 10)  # so tests never take over
            else:
                self.call_back()
        if not self.curve.steps and self.steps >= 1000 * self.batch.worlds:
            print(
                "No episode ended, so the curve is empty. Give the game a time limit, which also "
                "lets the agents practise from the start more than once.",
                file=sys.stderr,
            )

    def finish(self, kind: Any = Training) -> Any:
        """The trainer's `result`, with a test of its policy."""
        return self.result(self._policy(), kind, score_in=self.batch, suggested=self.suggested)

    def _policy(self) -> NetworkPolicy:
        actors = copy.deepcopy(self._actors())
        for actor in actors:
            actor.newcomers = stem(actor.agents[0]) not in self._rivals
        return NetworkPolicy(actors, self.seed, self.method)


def _curve_groups(batch: Worlds, is_tested: bool) -> dict[str, list[int]]:
    """The seats that each mean return of the curve is over."""
    groups = return_measures(batch.traits, batch.agents)
    if any(len(seats) > 1 for seats in groups.values()):
        return groups
    everybody = {"mean return": list(range(len(batch.agents)))}
    return everybody if is_tested and batch.traits.kind != "unknown" else groups | everybody
