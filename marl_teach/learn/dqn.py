"""Deep Q-learning (Mnih and others, 2015), for one agent or for several that learn independently.

    repeat:
        play a few epsilon-greedy steps in every world
        keep them in a replay buffer                                        `DQNLearner.remember`
        draw minibatches, and move Q(o, a) towards r + gamma max Q'(o', a')   `DQNLearner.learn`
        now and then, copy Q to the target network Q'

To each agent, the others are part of its environment (Tampuu and others, 2017). With `memory=True`
the network has a GRU and episodes are replayed in order, as in DRQN (Hausknecht and Stone, 2015).
The short version is the last exercise of exercises/23_tables_to_networks.ipynb.

Departures from the paper, each with the setting that undoes it:

    double Q-learning (van Hasselt and others, 2016)    double=False
    the hidden layers and observations are normalised   layer_norm=False, normalise=False
    a shared network is told which agent it plays       identify=False
    rewards are divided by the largest so far           scale_rewards=False (the paper clips them)
    the Q-values start alike, at the mean value         small_head=False, centre=False
    the gradient is clipped, and not the TD error       max_norm=inf, huber=True
    Adam, with a learning rate that falls to 0          optimiser=torch.optim.RMSprop, anneal=False
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marl_teach.learn.toolkit import (
    Amount,
    Centring,
    EpisodeBuffer,
    NetworkPolicy,
    QNetwork,
    ReplayBuffer,
    Rollout,
    Run,
    RunSettings,
    Samples,
    Training,
    Width,
    Worlds,
    adam,
    as_tensor,
    descend,
    epsilon_at,
    epsilon_greedy,
    frozen_copy,
    seeded,
    soft_update,
)

TRANSITION = ("observations", "actions", "rewards", "next_observations", "next_masks", "terminated")
STEPS, ROUND = 60_000, 256  # by default: in a run, and between two rounds of learning
RIVALS_STEPS, RIVALS_ROUND = 200_000, 2048  # self-play needs more games, and reuses each less
CAPACITY, TEAM_CAPACITY = 100_000, 7000  # by default; the second is for each of several agents
WITH_INIT = {"epsilon": (0.2, 0.05), "learning_rate": 3e-4}  # a new buffer soon makes it forget


@dataclass(frozen=True)
class Settings(RunSettings):
    """What `dqn` takes as keywords. None means that it is chosen to suit the batch."""

    share: bool = True  # parameter sharing: one network for all the agents of a kind
    hidden: Width = 128  # units in each of the two hidden layers
    memory: bool = False  # whether the second is a GRU
    learning_rate: float = 3e-3
    gamma: float = 0.98  # the discount, for each of an agent's own turns
    epsilon: float | tuple[float, float] = (1.0, 0.05)  # fixed, or at the start and from halfway on
    replay: bool = True  # without it, each round of learning has only the latest rollout
    capacity: int | None = None  # how many transitions the replay buffer holds
    target_network: bool = True  # without it, the targets come from the network in training
    target_every: int = 16  # gradient steps between two copies to the target network
    rollout: int | None = None  # steps in each world between two rounds of learning
    updates: int = 32  # gradient steps in a round of learning
    minibatch: Samples = 128  # transitions in each
    episodes: Samples = 16  # or with memory, episodes in each
    sequence: int = 64  # the most steps of an episode that are replayed in one piece
    double: bool = True  # whether Q picks the next action for Q' to value
    layer_norm: bool = True  # which steadies the values
    scale_rewards: bool = True  # so that rewards of any size will do
    centre: bool = True  # see `Centring`
    small_head: bool = True  # whether the last layer starts at a hundredth of its usual size
    huber: bool = False  # whether a TD error beyond 1 counts linearly
    max_norm: Amount = 10  # of a gradient
    optimiser: Callable[..., torch.optim.Optimizer] = adam


def capacity(run: Run[Settings]) -> int:
    """How much to keep. While teammates learn, old steps show what they no longer do.

    Between rivals those steps are useful: an agent should still beat what they once played.
    """
    agents = len(run.batch.agents)
    if agents > 1 and run.batch.traits.kind == "cooperative":
        return run.settings.capacity or min(TEAM_CAPACITY * agents, CAPACITY)
    return run.settings.capacity or CAPACITY


class DQNLearner:
    """One Q-network, with its target network and its replay buffer."""

    def __init__(self, run: Run[Settings], seats: list[int], episodes: EpisodeBuffer) -> None:
        self.settings = settings = run.settings
        self.network = QNetwork(run, seats)
        layers = self.network.layers
        self.target = frozen_copy(layers) if settings.target_network else layers
        self.optimiser = settings.optimiser(layers.parameters())
        self.buffer = ReplayBuffer(capacity(run))
        self.episodes = episodes  # used in its place with memory, and shared by all the learners
        self.reward_unit = self.network.first_unit
        self.updates = 0
        heads = [layers.head, self.target.head] if settings.centre else []
        self.centring = Centring(heads, settings.gamma, is_new=settings.init is None)

    def remember(self, rollout: Rollout) -> None:
        """Keep the transitions of the agents that play by this network."""
        seats = self.network.seats
        valid = rollout.valid[:, :, seats]
        if not valid.any():
            return
        columns = {name: getattr(rollout, name)[:, :, seats][valid] for name in TRANSITION}
        if not self.network.memory:
            if not self.settings.replay:
                self.buffer = ReplayBuffer(valid.sum())
            self.buffer.add(**columns, places=valid.nonzero()[2])
        self.network.preprocessor.update(columns["observations"])
        if self.settings.scale_rewards:
            self.reward_unit = max(self.reward_unit, float(abs(columns["rewards"]).max()))
        parts = self.network.decoder.size  # of an action, whose values are added up
        self.centring.update(columns["rewards"] / parts, columns["terminated"], self.reward_unit)

    def td_errors(
        self, step: Mapping[str, Tensor], q_values: Tensor, next_q: Tensor, target_q: Tensor
    ) -> Tensor:
        """For some transitions, given Q(o, .), Q(o', .) and the target network's Q'(o', .)."""
        network, settings = self.network, self.settings
        with torch.no_grad():
            best = network.greedy(next_q if settings.double else target_q, step["next_masks"])
            bootstrap = network.value_of(target_q, best) * ~step["terminated"]  # even if truncated
            targets = step["rewards"] / (self.reward_unit or 1) + settings.gamma * bootstrap
        return targets - network.value_of(q_values, step["actions"])

    def replay_transitions(self, rng: np.random.Generator) -> Tensor:
        """The TD errors of a minibatch."""
        network, minibatch = self.network, self.buffer.sample(self.settings.minibatch, rng)
        places = minibatch.places.numpy()
        inputs = network.inputs(minibatch.observations.numpy(), places)
        next_inputs = network.inputs(minibatch.next_observations.numpy(), places)
        with torch.no_grad():
            next_q, target_q = network(next_inputs), self.target(next_inputs)
        return self.td_errors(vars(minibatch), network(inputs), next_q, target_q)

    def replay_episodes(self, rng: np.random.Generator) -> Tensor:
        """The TD errors of some episodes, through which each network keeps its own hidden state."""
        network, episodes = self.network, self.episodes.sample(self.settings.episodes, rng)
        q_values, hidden = network.unroll(episodes)
        next_q = network.next_q_values(episodes, hidden=hidden)
        target_q = network.next_q_values(episodes, self.target)
        names = (*TRANSITION, "valid")
        step = {name: as_tensor(getattr(episodes, name)[:, :, network.seats]) for name in names}
        return self.td_errors(step, q_values, next_q, target_q)[step["valid"]]

    def learn(self, rate: float, rng: np.random.Generator) -> float | None:
        """One gradient step on the mean squared TD error. Returns that, if there was any data."""
        settings, has_memory = self.settings, self.network.memory
        if not (self.episodes if has_memory else self.buffer):
            return None
        errors = self.replay_episodes(rng) if has_memory else self.replay_transitions(rng)
        if not len(errors):  # its agents took no part in those episodes
            return None
        if settings.huber:
            loss = torch.nn.functional.huber_loss(errors, torch.zeros_like(errors))
        else:
            loss = errors.square().mean()
        descend(self.optimiser, loss, rate, settings.max_norm)
        self.updates += 1
        if settings.target_network and self.updates % settings.target_every == 0:
            soft_update(self.target, self.network.layers, tau=1)
        return loss.item()


def dqn(
    env: Any,
    steps: int | None = None,
    seed: int | None = 0,
    *,
    seconds: float | None = None,
    show: bool = True,
    **keywords: Any,
) -> Training[NetworkPolicy]:
    """Train every agent of a game with discrete actions by DQN, each for its own reward.

    `env` is a Gymnasium, AEC or Parallel environment, its class, a function that makes one, a
    registered id or a batch. Training ends after `steps`, summed over all the copies of the game,
    or after `seconds`; with neither, after 60,000 steps, or 200,000 in longer rollouts between
    rivals. Only a count of steps repeats exactly.

    `replay=False` and `target_network=False` take away DQN's two ideas, to show what they are for.
    Agents of one kind share a network, which is told whose observation it reads; `share=False`
    gives each its own. `Settings` in this file explains the other keywords, such as `hidden`,
    `learning_rate`, `gamma`, `epsilon`, `capacity`, `target_every`, `updates` and `minibatch`.
    `memory=True` gives the network a GRU, for a game in which the past matters.
    It takes `init`, `fixed`, `checkpoints` and `callback` as `learn.ppo` does.

    The `.curve` is that of `learn.ppo`, and includes the exploring. The `.policy` plays its best
    legal action, and `policy.outputs(observation, agent)` gives its Q-values.

    >>> from marl_teach import envs
    >>> game = envs.MatrixGame("prisoners_dilemma", rounds=1)
    >>> policy, (observations, _) = dqn(game, steps=1000).policy, game.reset()
    >>> game.action_names[policy(observations["player_0"], "player_0")]
    'defect'
    """
    if keywords.get("init") is not None:
        keywords = WITH_INIT | keywords
    run = Run("dqn", Settings, env, steps, seed, seconds, show, keywords, usual_steps=STEPS)
    settings, round_steps = run.settings, ROUND
    if steps is None and run.total == STEPS and run.batch.is_contest:
        run.total, round_steps = RIVALS_STEPS, RIVALS_ROUND
    length = settings.rollout or max(4, round_steps // run.batch.worlds)
    with seeded(seed) as rng:
        episodes = EpisodeBuffer(capacity(run), settings.sequence)
        keep = episodes.add if settings.replay else episodes.replace
        learners = [DQNLearner(run, seats, episodes) for seats in run.batch.sharing(settings.share)]
        networks = [learner.network for learner in learners]

        def act(batch: Worlds) -> np.ndarray:
            return epsilon_greedy(networks, batch, epsilon_at(settings.epsilon, run.progress), rng)

        with run.start(lambda: [each.network.actor(each.reward_unit) for each in learners]):
            for rollout in run.rollouts(act, length):
                if any(network.memory for network in networks):
                    keep(rollout)
                losses = []
                for learner in learners:
                    learner.remember(rollout)
                    for _ in range(0 if run.warming_up else settings.updates):
                        losses.append(learner.learn(settings.learning_rate * run.annealing, rng))
                run.log(*({"TD loss": loss} for loss in losses if loss is not None))
    return run.finish()
