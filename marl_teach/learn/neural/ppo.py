"""Proximal policy optimisation (Schulman and others, 2017) for the batched particle games.

    repeat:
        play a short stretch in every world                              `_play`
        ask the critic how much better than expected each action went    `advantages`
        make the better actions likelier, but not by much                `actor_gradient`
        make the critic's expectations more accurate                     `critic_gradient`

An actor sees one agent's observation. A centralised critic sees everybody's, which is fair because
critics are thrown away when training ends: centralised training, decentralised execution.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from itertools import groupby
from typing import Any, Literal

import numpy as np

from marl_teach.envs.particles.batch import ParticleBatch
from marl_teach.learn.neural.network import Adam, Network, softmax
from marl_teach.learn.neural.network_policy import Actor, NetworkPolicy, count_arrows, sample
from marl_teach.learn.training import Monitor, Training
from marl_teach.runtime.arguments import generator, require_between, require_count

STRETCH = 25  # the most steps that are played between two rounds of learning
MAX_NUMBERS = 50_000_000  # observed in one stretch, at 4 bytes each and a few copies


def advantages(rewards: np.ndarray, values: np.ndarray, gamma: float, lam: float) -> np.ndarray:
    """Generalised advantage estimation: the critic's later surprises, added up as they fade.

    Time is the first axis. `values` has one more row than `rewards`, for where the stretch ended.
    A time limit is not a real ending, so that last value counts as any other does.
    """
    result = rewards + gamma * values[1:] - values[:-1]
    for t in reversed(range(len(result) - 1)):
        result[t] += gamma * lam * result[t + 1]
    return result


def clipped_slope(ratio: np.ndarray, advantage: np.ndarray, clip: float) -> np.ndarray:
    """The slope, in `ratio`, of min(ratio * advantage, clipped ratio * advantage)."""
    far_enough = np.where(advantage > 0, ratio > 1 + clip, ratio < 1 - clip)
    return np.where(far_enough, 0, advantage)


@dataclass(frozen=True)
class Settings:
    """What `ppo` takes as keywords. The defaults suit the particle games."""

    critic: Literal["independent", "centralised"] = "independent"  # whose observations it sees
    share: bool = True  # one actor and critic for all the agents of a kind, or one for each agent
    prepare: bool = True  # whether observations are made easier first: see `Actor.features`
    hidden: int = 32  # units in each of the two hidden layers
    learning_rate: float = 6e-3  # at the start; it falls evenly to 0
    gamma: float = 0.9  # the discount
    lam: float = 0.7  # 0 trusts the critic after one step, and 1 waits for the real rewards
    clip: float = 0.2  # how far a probability's ratio to its old self is encouraged to go
    entropy: float = 0.01  # the bonus for staying undecided, which keeps the agents exploring
    epochs: int = 2  # how often each sample is learnt from
    minibatch: int = 800  # samples in each gradient step
    advantages: Callable[..., np.ndarray] = advantages  # to try your own
    clipped_slope: Callable[..., np.ndarray] = clipped_slope  # likewise

    def __post_init__(self) -> None:
        if self.critic not in ("independent", "centralised", "centralized"):
            raise ValueError(f"critic is 'independent' or 'centralised', not {self.critic!r}.")
        for name, most in [("hidden", 1024), ("epochs", math.inf), ("minibatch", math.inf)]:
            object.__setattr__(self, name, require_count(name, getattr(self, name), most=most))
        for name in ("learning_rate", "gamma", "lam", "entropy"):
            require_between(name, getattr(self, name))
        require_between("clip", self.clip, high=math.inf)


def actor_gradient(
    network: Network,
    features: np.ndarray,
    actions: np.ndarray,
    old_chances: np.ndarray,
    advantage: np.ndarray,
    settings: Settings,
) -> np.ndarray:
    """The gradient of the actor's loss: minus the mean of (clipped objective + entropy bonus)."""
    activity = network.forward(features)
    p, taken = softmax(activity[-1]), (np.arange(len(actions)), actions)
    ratio = p[taken] / old_chances
    slope = settings.clipped_slope(ratio, advantage, settings.clip)
    weight = ratio * _checked("clipped_slope", slope, ratio)
    # The slope of the ratio in logit k is ratio * ([k is the action] - p[k]).
    uphill = -p * weight[:, None]
    uphill[taken] += weight
    # The slope of the entropy H in logit k is -p[k] * (log p[k] + H).
    p_log_p = p * np.log(p)
    uphill -= settings.entropy * (p_log_p - p * p_log_p.sum(axis=1, keepdims=True))
    return network.backward(activity, uphill / -len(actions))


def critic_gradient(network: Network, inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The gradient of the critic's loss: half its mean squared error."""
    activity = network.forward(inputs)
    return network.backward(activity, (activity[-1] - targets[:, None]) / len(targets))


class Team:
    """Agents that share an actor and a critic. Their experience is pooled, as if one agent's."""

    def __init__(
        self, batch: ParticleBatch, agents: list[str], settings: Settings, rng: np.random.Generator
    ) -> None:
        self.settings, self.rng = settings, rng
        self.seats = [batch.seat(agent) for agent in agents]
        sizes = [batch.observation_space(agent).shape[0] for agent in batch.possible_agents]
        runs = _runs_of_arrows(batch, agents[0]) if settings.prepare else []
        own, hidden = sizes[self.seats[0]] + count_arrows(runs), [settings.hidden] * 2
        # Whose observations the critic sees besides an agent's own, as [agent, other].
        shown = 0 if settings.critic == "independent" else len(sizes) - 1
        self.others = np.array([np.delete(range(len(sizes)), s)[:shown] for s in self.seats])
        seen = own + shown * max(sizes)
        if STRETCH * batch.worlds * len(sizes) * seen > MAX_NUMBERS:
            raise ValueError(
                f"{batch.worlds:,} worlds of {len(sizes)} agents are too many to learn from at "
                "once. Use fewer: 128 worlds are plenty."
            )
        choices: Any = batch.action_space(agents[0])
        self.actor = Actor(agents, Network.random([own, *hidden, choices.n], rng), runs)
        self.critic = Network.random([seen, *hidden, 1], rng)
        self.optimisers = Adam(self.actor.network.parameters), Adam(self.critic.parameters)
        self.memory: list[tuple[np.ndarray, ...]] = []

    def act(self, observations: np.ndarray) -> np.ndarray:
        """Choose actions[world, agent] for this team's seats, and remember them."""
        features = self.actor.features(observations[:, self.seats])
        p = self.actor.probabilities(_rows(features))
        actions = sample(p, self.rng)
        self.memory.append((features, actions, p[np.arange(len(p)), actions]))
        return actions.reshape(features.shape[:2])

    def learn(self, observations: np.ndarray, rewards: np.ndarray, rate: float) -> float:
        """Learn from a stretch, as [time, world, agent]. Returns the critic's error beforehand."""
        settings, (actor_steps, critic_steps) = self.settings, self.optimisers
        features, actions, chances = map(np.concatenate, zip(*self.memory, strict=True))
        self.memory = []
        at_end = self.actor.features(observations[-1][:, self.seats])
        inputs = _rows(np.concatenate([features, at_end]))
        features = _rows(features)
        if self.others.size:
            inputs = np.hstack([inputs, observations[:, :, self.others].reshape(len(inputs), -1)])

        rewards = rewards[:, :, self.seats]
        values = self.critic(inputs).reshape(len(observations), *rewards.shape[1:])
        advantage = settings.advantages(rewards, values.copy(), settings.gamma, settings.lam)
        advantage = _checked("advantages", advantage, rewards).ravel()
        targets, error = advantage + values[:-1].ravel(), float(np.sqrt(np.mean(advantage**2)))
        advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)

        parts = max(1, round(len(actions) / settings.minibatch))
        for _ in range(settings.epochs):
            for some in np.array_split(self.rng.permutation(len(actions)), parts):
                lot = features.take(some, axis=0), actions[some], chances[some], advantage[some]
                actor_steps.descend(actor_gradient(self.actor.network, *lot, settings), rate)
                seen = inputs.take(some, axis=0)
                critic_steps.descend(critic_gradient(self.critic, seen, targets[some]), rate)
        return error


@dataclass(repr=False)
class PPOTraining(Training[NetworkPolicy]):
    """What `ppo` returns: a `Training`, with one more record.

    policy: the actors, which play in `Spread`, `Tag` or `Reference` as in the batch
    curve: the "mean return" of the training episodes, by world steps; in `Tag`, one for each side
    critic_errors: the critics' root-mean-square error at each point of the curve
    """

    critic_errors: list[float]


def ppo(
    batch: ParticleBatch,
    steps: int = 1_500_000,
    seed: int | None = 0,
    *,
    show: bool = True,
    **settings: Any,
) -> PPOTraining:
    """Train every agent of a batch of particle worlds. `steps` counts world steps.

    `critic="centralised"` lets the critic see every agent's observation, and `share=False` gives
    each agent networks of its own. The other keywords, which `Settings` in this file explains, are
    `prepare`, `hidden`, `learning_rate`, `gamma`, `lam`, `clip`, `entropy`, `epochs`, `minibatch`,
    and `advantages` and `clipped_slope`, for functions of your own.

    The result's `.policy` plays the single environment too. Its `.curve` has the "mean return" per
    agent of the training episodes; in `Tag`, one for each side.

    >>> from marl_teach import envs
    >>> returns = ppo(envs.SpreadBatch(64, N=1), steps=30_000, seed=0).curve["mean return"]
    >>> returns[0] < -12 and returns[-1] > -7
    True
    """
    _require_batch(batch)
    steps = require_count("steps", steps)
    known = [field.name for field in fields(Settings)]
    if unknown := settings.keys() - known:
        raise TypeError(f"ppo has no setting {min(unknown)!r}. Its settings are {known}.")
    chosen = Settings(**settings)
    observations, _ = batch.reset(seed=seed)
    rng = generator(seed).spawn(1)[0]  # not the stream that deals the worlds
    sides = {
        kind: list(agents)
        for kind, agents in groupby(batch.possible_agents, lambda name: name.rpartition("_")[0])
    }
    groups = sides.values() if chosen.share else [[agent] for agent in batch.possible_agents]
    teams = [Team(batch, agents, chosen, rng) for agents in groups]
    errors: list[float] = []
    returns = np.zeros(len(batch.possible_agents))

    with Monitor("PPO", total=steps, unit="world steps", show=show) as monitor:
        while (done := monitor.steps) < steps:
            length = min(STRETCH, math.ceil((steps - done) / batch.worlds))
            seen, rewards, over = _play(batch, teams, observations, length)
            observations = seen[-1]
            returns += rewards.sum(axis=0).mean(axis=0)
            rate = chosen.learning_rate * (1 - done / steps)
            error = float(np.mean([team.learn(seen, rewards, rate) for team in teams]))
            done += len(rewards) * batch.worlds
            if over:
                errors.append(error)
                monitor.record(done, _by_side(batch, sides, returns))
                observations, _ = batch.reset()
                returns[:] = 0
            else:
                monitor.advance(done)
    result = monitor.result(NetworkPolicy([team.actor for team in teams], seed))
    return PPOTraining(**vars(result), critic_errors=errors[: len(result.curve.steps)])


def _play(
    batch: ParticleBatch, teams: list[Team], observations: np.ndarray, length: int
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Up to `length` steps: the observations (one more), the rewards, and whether time ran out."""
    seen, paid = [observations], []
    for _ in range(length):
        actions = np.hstack([team.act(observations) for team in teams])  # teams sit in seat order
        observations, rewards, _, truncated, _ = batch.step(actions)
        seen.append(observations)
        paid.append(rewards)
        if truncated.all():
            break
    return np.array(seen), np.array(paid, np.float32), bool(truncated.all())


def _by_side(batch: ParticleBatch, sides: dict[str, list[str]], returns: np.ndarray) -> dict:
    names = [f"mean return of {kind}_*" for kind in sides] if len(sides) > 1 else ["mean return"]
    means = [returns[[batch.seat(agent) for agent in side]].mean() for side in sides.values()]
    return dict(zip(names, means, strict=True))


def _runs_of_arrows(batch: ParticleBatch, agent: str) -> list[tuple[int, int]]:
    """Where an observation points at things. Things that are interchangeable make one run."""
    runs, start = [], 0
    for name, group in groupby(batch.observation_parts(agent), lambda p: p.group or p.name):
        parts = list(group)
        stop = start + sum(part.size for part in parts)
        if parts[0].arrow and name != "velocity":
            runs.append((start, stop))
        start = stop
    return runs


def _rows(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1, array.shape[-1])


def _checked(name: str, result: Any, like: np.ndarray) -> np.ndarray:
    """What a function that may be the learner's own returned, if training can use it."""
    if np.shape(result) != like.shape or not np.isfinite(result).all():
        raise ValueError(
            f"{name}() must return finite numbers in shape {like.shape}, but gave "
            f"{'None' if result is None else f'shape {np.shape(result)}, or NaN'}."
        )
    return np.asarray(result, like.dtype)


def _require_batch(batch: Any) -> None:
    if not isinstance(batch, ParticleBatch):
        raise TypeError(
            "ppo learns from many particle worlds at once: give it envs.SpreadBatch(worlds=128), "
            f"envs.TagBatch() or envs.ReferenceBatch(), not {batch!r:.60}. For a small turn-based "
            "game there is learn.q_learning, and for anything else Stable-Baselines3 (lesson 18)."
        )
    if batch.continuous_actions:
        raise ValueError(
            "This PPO gives each action a probability, so it needs a list of actions to choose "
            "from. Make the batch with continuous_actions=False."
        )
