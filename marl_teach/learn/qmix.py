"""Q-learning for a team: VDN (Sunehag and others, 2018), QMIX (Rashid and others, 2018) and IQL.

    each agent's network values its own actions, from its own observations   Q_i(o_i, a_i)
    a mixer joins those values into the team's                               `VDNMixer`, `QMIXMixer`
    Q_tot learns from the team's reward, and the gradient shares the credit  `TeamLearner.loss`

A mixer never lowers Q_tot when a Q_i rises. So the team's best joint action is each agent's own
best, and after training the agents play with no mixer and no state. IQL has no mixer at all. The
short version is the last exercise of exercises/24_sharing_the_credit.ipynb.

The quick default is PQN (Gallici and others, 2025) with the papers' mixers, and its results are
called PQN-VDN and PQN-QMIX. Its departures from the papers, each with the setting that undoes it:

    fresh rollouts: no replay, target network or double Q  replay=True
    the agents have no GRU                                 memory=True
    they are not shown their own last action               last_action=True, with memory
    lambda-returns, in place of one-step targets           lam=0
    the hidden layers and observations are normalised      layer_norm=False, normalise=False
    rewards are divided by the largest so far              scale_rewards=False
    the Q-values start near 0                              small_head=False
    QMIX's mixer takes means, and is centred               mixer_means=False, centre=False
    Adam                                                   optimiser=torch.optim.RMSprop
    the learning rate falls to 0                           anneal=False

With replay, the defaults are `PaperSettings`: those of PyMARL, the QMIX authors' code, which undo
all of these once you add `memory=True`. Epsilon still falls for a share of the run (`decay`), and a
very long episode is replayed in pieces (`sequence`).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import numpy as np
import torch
from torch import Tensor, nn

from marl_teach.learn.toolkit import (
    Amount,
    Centring,
    EpisodeBuffer,
    NetworkPolicy,
    Normaliser,
    QNetwork,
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
    mlp,
    seeded,
    soft_update,
)


@dataclass(frozen=True)
class Settings(RunSettings):
    """The keywords of `iql`, `vdn` and `qmix`. None means that it is chosen to suit the batch."""

    share: bool = True  # parameter sharing: one network for all the agents of a kind
    hidden: Width = 128  # units in each of the two hidden layers
    memory: bool = False  # whether the second is a GRU
    last_action: bool = False  # with memory, whether an agent is shown its own last action
    learning_rate: float = 2e-3
    gamma: float = 0.95  # the discount
    lam: float = 0.9  # lambda: 0 gives one-step targets; nearer 1, a reward reaches further back
    epsilon: float | tuple[float, float] = (0.6, 0.05)  # fixed, or its first and last values
    decay: float = 0.5  # the share of the run in which it falls
    rollout: int | None = None  # steps in each world between two rounds of learning
    layer_norm: bool = True  # which steadies the values, as a target network would
    scale_rewards: bool = True  # so that rewards of any size will do
    small_head: bool = True  # whether the last layer starts at a hundredth of its usual size
    hypernet: Annotated[int, 0, 4096] = 0  # hidden units in QMIX's hypernetworks; 0 is linear
    mixer_means: bool = True  # so that Q_tot starts near 0 for a team of any size
    centre: bool = True  # whether its last bias follows the mean value; see `Centring`
    max_norm: Amount = 10  # of a gradient
    optimiser: Callable[..., torch.optim.Optimizer] = adam
    replay: bool = False  # whether old episodes are learnt from, with target networks
    # Without replay:
    epochs: int | None = None  # how often each step is learnt from
    minibatches: int = 8  # gradient steps in an epoch
    # With replay:
    capacity: int = 100_000  # how many steps the buffer holds
    sequence: int = 500  # the most steps of an episode that are replayed in one piece
    updates: Annotated[float, 0.001, 1000] = 1  # gradient steps for each episode played
    episodes: Samples = 32  # in each gradient step
    target_every: int = 200  # gradient steps between two copies to the target networks
    double: bool = True  # whether the networks in training pick the next actions


@dataclass(frozen=True)
class PaperSettings(Settings):
    """The defaults that `replay=True` brings."""

    hidden: Width = 64
    last_action: bool = True
    learning_rate: float = 5e-4
    gamma: float = 0.99
    lam: float = 0
    epsilon: float | tuple[float, float] = (1.0, 0.05)
    layer_norm: bool = False
    normalise: bool = False
    scale_rewards: bool = False
    small_head: bool = False
    hypernet: Annotated[int, 0, 4096] = 64
    mixer_means: bool = False
    centre: bool = False
    optimiser: Callable[..., torch.optim.Optimizer] = partial(torch.optim.RMSprop, eps=1e-5)
    anneal: bool = False


# The networks. Each agent's is the toolkit's `QNetwork`.


class NoMixer(nn.Module):
    """Independent Q-learning: each agent's value is left to account for the whole reward."""

    def forward(self, q_values: Tensor, states: Tensor) -> Tensor:
        """The same q_values[..., agent]."""
        return q_values


class VDNMixer(nn.Module):
    """Q_tot = Q_1 + ... + Q_n. It has nothing to learn, and no use for the state."""

    def forward(self, q_values: Tensor, states: Tensor) -> Tensor:
        """From q_values[..., agent] to Q_tot[..., 1]."""
        return q_values.sum(-1, keepdim=True)


class QMIXMixer(nn.Module):
    """A network with one hidden layer, whose weights are computed from the state.

    The layers that compute them are called hypernetworks. No weight is negative and ELU only rises,
    so Q_tot is monotonic in each agent's value. The biases need no such care.
    """

    def __init__(
        self, agents: int, state_size: int, hidden: int = 32, means: bool = True, hypernet: int = 0
    ) -> None:
        super().__init__()
        self.pool: Callable[..., Tensor] = torch.mean if means else torch.sum
        sizes = [state_size, hypernet] if hypernet else [state_size]
        self.weights_1 = mlp([*sizes, agents * hidden])
        self.biases_1 = nn.Linear(state_size, hidden)
        self.weights_2 = mlp([*sizes, hidden])
        self.bias_2 = mlp([state_size, hidden, 1])

    def forward(self, q_values: Tensor, states: Tensor) -> Tensor:
        """From q_values[..., agent] and states[..., number] to Q_tot[..., 1]."""
        weights_1 = self.weights_1(states).abs().unflatten(-1, (q_values.shape[-1], -1))
        weights_2 = self.weights_2(states).abs()  # [..., hidden], and above [..., agent, hidden]
        mixed = self.pool(q_values[..., None] * weights_1, dim=-2)
        hidden = nn.functional.elu(mixed + self.biases_1(states))
        return self.pool(hidden * weights_2, dim=-1, keepdim=True) + self.bias_2(states)


# The loss


def lambda_returns(
    rewards: Tensor, next_values: Tensor, goes_on: Tensor, gamma: float, lam: float
) -> Tensor:
    """Targets that blend the next step's value with its own target (Peng and Williams, 1996).

    Time is the first axis. `goes_on` says whether the next row belongs to the same episode.
    """
    returns = rewards + gamma * next_values
    for t in reversed(range(len(rewards) - 1)):
        returns[t] += gamma * lam * goes_on[t] * (returns[t + 1] - next_values[t])
    return returns


class TeamLearner:
    """The agents' Q-networks and their mixer, which learn as one network.

    `steps` are arrays of [time, world, agent, ...]: a rollout, or episodes from the buffer.
    """

    def __init__(
        self, networks: list[QNetwork], mixer: nn.Module, state_size: int, settings: Settings
    ) -> None:
        self.networks, self.mixer, self.settings = networks, mixer, settings
        self.states = Normaliser(np.ones(state_size, bool))
        self.online = nn.ModuleList([*(network.layers for network in networks), mixer])
        self.target: Any = frozen_copy(self.online) if settings.replay else self.online
        self.optimiser = settings.optimiser(self.online.parameters())
        self.buffer = EpisodeBuffer(settings.capacity, settings.sequence)
        self.reward_unit = max(network.first_unit for network in networks)
        self.updates = 0
        mixers = [mixer, self.target[-1]] if settings.centre else []
        heads = [each.bias_2[-1] for each in mixers if isinstance(each, QMIXMixer)]
        self.centring = Centring(heads, settings.gamma)

    @torch.no_grad()
    def targets(self, steps: Any, epsilon: float, hiddens: list[Any]) -> Tensor:
        """What Q_tot should be: r + gamma Q_tot'(o', best actions), or its lambda-return."""
        settings, (*target_layers, target_mixer) = self.settings, self.target
        staying = steps.next_acting | steps.truncated  # whose next values are bootstrapped
        values = torch.zeros(staying.shape)
        for network, layers, hidden in zip(self.networks, target_layers, hiddens, strict=True):
            choosing_q = target_q = network.next_q_values(steps, layers)
            if settings.replay and settings.double:
                choosing_q = network.next_q_values(steps, hidden=hidden)
            best = network.greedy(choosing_q, as_tensor(steps.next_masks[:, :, network.seats]))
            values[..., network.seats] = network.value_of(target_q, best)
        next_values = target_mixer(values * as_tensor(staying), self._states(steps.next_states))
        return lambda_returns(
            as_tensor(steps.rewards.mean(axis=2, keepdims=True) / (self.reward_unit or 1)),
            next_values * self._counted(staying),
            self._counted(steps.next_acting) & self._counted(steps.valid).roll(-1, 0),
            settings.gamma,
            # The more the agents explored, the less their later rewards say about their best play.
            settings.lam * (1 - epsilon),
        )

    def loss(self, q_values: list[Tensor], targets: Tensor, steps: Any, at: Any = ...) -> Tensor:
        """The mean squared TD error of the steps `at` an index, given their Q-values."""
        actions, playing = as_tensor(steps.actions[at]), as_tensor(steps.valid[at])
        values = torch.zeros(playing.shape)  # [..., agent]: of the actions that were taken
        for network, options in zip(self.networks, q_values, strict=True):
            values[..., network.seats] = network.value_of(options, actions[..., network.seats, :])
        td_errors = targets[at] - self.mixer(values * playing, self._states(steps.states[at]))
        return td_errors[self._counted(steps.valid[at])].square().mean()

    def replayed_losses(
        self, rollout: Rollout, epsilon: float, rng: np.random.Generator
    ) -> Iterator[Tensor]:
        """The papers' way: for each new episode, a loss on some episodes from the buffer."""
        settings = self.settings
        self.buffer.add(rollout)
        while self.updates < int(self.buffer.added * settings.updates):
            episodes = self.buffer.sample(settings.episodes, rng)
            q_values, hiddens = zip(*(each.unroll(episodes) for each in self.networks), strict=True)
            yield self.loss([*q_values], self.targets(episodes, epsilon, [*hiddens]), episodes)
            self.updates += 1
            if self.updates % settings.target_every == 0:
                soft_update(self.target, self.online, tau=1)

    def fresh_losses(self, rollout: Rollout, epsilon: float) -> Iterator[Tensor]:
        """PQN's way: a few epochs of minibatches of the rollout, whose targets stay fixed."""
        networks, settings = self.networks, self.settings
        targets = self.targets(rollout, epsilon, [None] * len(networks))
        played = rollout.valid.any(axis=2)  # [time, world]
        if not played.any():
            return
        has_memory = any(network.memory for network in networks)
        # A GRU needs its steps in order, so its minibatches are of whole worlds.
        places = as_tensor(played.any(axis=0) if has_memory else played).nonzero()
        inputs = [each.inputs(rollout.observations[:, :, each.seats]) for each in networks]
        for _ in range(settings.epochs or (4 if played.sum() < 2000 else 2)):
            for minibatch in places[torch.randperm(len(places))].chunk(settings.minibatches):
                at: Any = tuple(minibatch.numpy().T)  # its times and its worlds, or only its worlds
                if has_memory:
                    at = np.s_[:, at[0]]
                    q_values = [each.unroll(rollout, worlds=at[1])[0] for each in networks]
                else:
                    q_values = [each(x[at]) for each, x in zip(networks, inputs, strict=True)]
                yield self.loss(q_values, targets, rollout, at)

    def rescale(self, rollout: Rollout) -> None:
        """Update the normalisers, the unit of reward and the centre of the values."""
        played = rollout.valid.any(axis=2)
        if not played.any():
            return
        self.states.update(rollout.states[played])
        for network in self.networks:
            network.preprocessor.update(rollout.observations[played][:, network.seats])
        if self.settings.scale_rewards:
            self.reward_unit = max(self.reward_unit, float(abs(rollout.rewards.mean(2)).max()))
        ended = ~(rollout.next_acting | rollout.truncated).any(axis=2)
        self.centring.update(rollout.rewards.mean(2)[played], ended[played], self.reward_unit)

    def _states(self, states: np.ndarray) -> Tensor:
        return as_tensor(self.states(states) if self.settings.normalise else states)

    def _counted(self, agents: np.ndarray) -> Tensor:
        """Which of the mixer's outputs these agents[..., agent] have a part in."""
        is_independent = isinstance(self.mixer, NoMixer)
        return as_tensor(agents if is_independent else agents.any(axis=-1, keepdims=True))


# The loop


def start(
    name: str, env: Any, steps: Any, seed: Any, seconds: Any, show: bool, keywords: dict[str, Any]
) -> Run[Any]:
    """A run with the papers' defaults or PQN's, named for what it is."""
    kind, usual_steps = (PaperSettings, 20_000) if keywords.get("replay") else (Settings, 200_000)
    run = Run(name, kind, env, steps, seed, seconds, show, keywords, usual_steps)
    if keywords.get("last_action") and not (run.settings.memory or run.settings.init):
        raise ValueError("last_action is an input of an agent with a GRU. Add memory=True.")
    if not run.settings.replay:
        run.method = f"PQN-{run.method}"
    return run


def train(run: Run[Settings], make_mixer: Callable[[], nn.Module]) -> Training[NetworkPolicy]:
    """Train all the agents as one team. IQL, VDN and QMIX differ only in the mixer."""
    batch, settings = run.batch, run.settings
    batch.require_simultaneous(run.method)
    batch.require_team(run.method)
    length = settings.rollout or (4 if settings.replay else max(25, 512 // batch.worlds))
    with seeded(run.seed) as rng:
        groups = batch.sharing(settings.share)
        networks = [QNetwork(run, seats, settings.last_action) for seats in groups]
        team = TeamLearner(networks, make_mixer(), batch.state_size, settings)

        def epsilon() -> float:
            return epsilon_at(settings.epsilon, run.progress, settings.decay)

        def act(batch: Worlds) -> np.ndarray:
            return epsilon_greedy(networks, batch, epsilon(), rng)

        with run.start(lambda: [network.actor(team.reward_unit) for network in networks]):
            for rollout in run.rollouts(act, length, states=True):
                team.rescale(rollout)
                if settings.replay:
                    losses = team.replayed_losses(rollout, epsilon(), rng)
                else:
                    losses = team.fresh_losses(rollout, epsilon())
                optimiser, rate = team.optimiser, settings.learning_rate * run.annealing
                if run.warming_up and (mixing := list(team.mixer.parameters())):
                    optimiser = settings.optimiser(mixing)  # the agents wait for their new mixer
                diagnostics = []
                for loss in losses:
                    descend(optimiser, loss, rate, settings.max_norm)
                    diagnostics.append({"TD loss": loss.item()})
                run.log(*diagnostics)
    return run.finish()


def vdn(
    env: Any,
    steps: int | None = None,
    seed: int | None = 0,
    *,
    seconds: float | None = None,
    show: bool = True,
    **keywords: Any,
) -> Training[NetworkPolicy]:
    """Train all the agents of a game as one team, for the mean of their rewards, by VDN.

    The agents act at the same time, with discrete actions. They may have rewards of their own, but
    no two sides may be opposed (see `mt.traits`). The default is the quick PQN-VDN, for 200,000
    `steps`. `replay=True` is the paper's VDN, for 20,000 far slower ones. `memory=True` adds a GRU.

    `epsilon=1` explores uniformly throughout, and a pair gives its first and last values.
    `Settings` in this file explains the other keywords, such as `lam`, `epochs` and `gamma`. Raise
    `gamma` if a reward comes over 20 steps after what earned it. If rewards are rare but come soon
    after, and the curve stays flat, try `gamma=0.9` and `learning_rate=0.001`.
    It takes `env`, `steps`, `seconds`, `init`, `fixed`, `checkpoints` and `callback` as `learn.ppo`
    does. With `fixed`, it can train one side of a game of rivals.

    The `.curve` has the "mean return" per agent, exploring included. The `.policy` plays each
    agent's best legal action, and `policy.outputs(observation, agent)` gives that agent's Q-values.

    >>> import marl_teach as mt
    >>> policy = vdn(mt.envs.TwoStep, steps=4000, epsilon=1, hidden=32).policy
    >>> mt.record(mt.envs.TwoStep(), policy).returns  # the best is 8, which a sum cannot see
    {'agent_0': 7.0, 'agent_1': 7.0}
    """
    return train(start("vdn", env, steps, seed, seconds, show, keywords), VDNMixer)


def qmix(
    env: Any,
    steps: int | None = None,
    seed: int | None = 0,
    *,
    seconds: float | None = None,
    show: bool = True,
    **keywords: Any,
) -> Training[NetworkPolicy]:
    """Train all the agents of a game as one team, for the mean of their rewards, by QMIX.

    The arguments and the result are those of `learn.vdn`. The mixer sees `env.state()`, or in a
    game without one, all the agents' observations. An agent's own Q-values only rank its actions:
    they are not returns.

    >>> import marl_teach as mt
    >>> policy = qmix(mt.envs.TwoStep, steps=8000, epsilon=1, hidden=32).policy
    >>> mt.record(mt.envs.TwoStep(), policy).returns
    {'agent_0': 8.0, 'agent_1': 8.0}
    """
    run = start("qmix", env, steps, seed, seconds, show, keywords)
    batch, means, hypernet = run.batch, run.settings.mixer_means, run.settings.hypernet
    return train(run, lambda: QMIXMixer(len(batch.agents), batch.state_size, 32, means, hypernet))


def iql(
    env: Any,
    steps: int | None = None,
    seed: int | None = 0,
    *,
    seconds: float | None = None,
    show: bool = True,
    **keywords: Any,
) -> Training[NetworkPolicy]:
    """Independent Q-learning (Tan, 1993): `learn.vdn` with no mixer, to show what a mixer adds.

    Each agent learns from the team's mean reward. For rewards of their own, use `learn.dqn`.

    >>> import marl_teach as mt
    >>> iql(mt.envs.TwoStep, steps=100, hidden=8).method
    'PQN-IQL'
    """
    return train(start("iql", env, steps, seed, seconds, show, keywords), NoMixer)
