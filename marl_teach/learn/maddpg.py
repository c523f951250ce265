"""Multi-agent deep deterministic policy gradient (Lowe and others, 2017).

Agent i has an actor, a_i = mu_i(o_i), and a critic, Q_i(x, a_1, ..., a_N), where x is everybody's
observations. A prime marks a target network, or the next step.

    repeat:
        play a few steps in every world, and keep the joint steps in a replay buffer
        draw minibatches, and for each agent:
            move Q_i(x, a) towards r_i + gamma Q'_i(x', mu'_1(o'_1), ...)         `critic_loss`
            move mu_i up the gradient of Q_i(x, a_1, ..., mu_i(o_i), ..., a_N)    `actor_loss`
            move its target networks a little of the way to these

A critic that is told what everybody did faces a world whose rules do not change as the others
learn, so old experience stays true. Only the actors are kept, and each needs only its own o_i.
The short version is `maddpg` in notebooks/25_critics_and_language.ipynb.

Departures from the paper, each with the setting that undoes it:

    early on, an actor is penalised for habit            habit=0
    its squared outputs are penalised                    penalty=0
    play is random at first, and later now and then      random_updates=0, epsilon=0
    Gumbel-softmax is rounded to a one-hot               straight_through=False
    a critic has an output for each of its own options   per_option=False
    its values are centred                               centre=False
    observations and rewards are normalised              normalise=False, scale_rewards=False
    the gradient is clipped                              max_norm=inf
    the learning rate falls to 0                         anneal=False
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from marl_teach.learn.toolkit import (
    Actor,
    Amount,
    Centring,
    NetworkPolicy,
    Normaliser,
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
    from_numpy,
    frozen_copy,
    mlp,
    seeded,
    soft_update,
    to_numpy,
)

MAX_WEIGHTS = 20_000_000  # in the first layers of all the critics together
JOINT_STEP = ["observations", "masks", "actions", "rewards", "terminated", "valid", "states"]
JOINT_STEP += ["next_observations", "next_masks", "next_states"]


@dataclass(frozen=True)
class Settings(RunSettings):
    """What `maddpg` takes as keywords."""

    critic: Literal["centralised", "independent"] = "centralised"  # the second makes it DDPG
    hidden: Width = 64  # units in each of the two hidden layers
    learning_rate: float = 5e-3
    gamma: float = 0.95  # the discount
    tau: float = 0.05  # the share of the way that a target network moves after each update
    epsilon: float = 0.1  # the probability of a random action; it falls with the learning rate
    random_updates: Annotated[int, 0] = 300  # until these are done, there are many more of those
    noise: float = 0.2  # added to a Box action in play, where its bounds are -1 and 1
    capacity: int = 100_000  # how many joint steps the replay buffer holds
    rollout: int | None = None  # steps in each world between two rounds; by default 256 in all
    updates: int = 8  # gradient steps in a round of learning
    minibatch: Samples = 256  # joint steps in each
    penalty: float = 1e-3  # see `actor_loss`
    habit: Amount = 3.0  # likewise; this is at the start, and it is gone by half way
    straight_through: bool = True  # see `action`
    per_option: bool = True  # see `q`
    scale_rewards: bool = True  # by their root mean square, so that any size will do
    centre: bool = True  # see `Centring`
    max_norm: Amount = 10  # of a gradient


class Joint(NamedTuple):
    """A minibatch of moments in a game, as the networks read them."""

    observations: list[Tensor]  # by agent, [row, number]
    actions: list[Tensor]  # by agent, [row, number]: each choice one-hot, then a Box's numbers
    masks: Tensor  # [row, agent, option]
    present: Tensor  # [row, agent]: who is in the game
    state: Tensor  # [row, number]: the game's own `state()`; no numbers if it has none


class MADDPGAgent:
    """One agent's actor and critic, with a target network and an optimiser for each."""

    def __init__(self, run: Run[Settings], seat: int, state_size: int) -> None:
        batch, settings = run.batch, run.settings
        self.seat, self.settings = seat, settings
        self.decoder, resumed = batch.decoders[seat], run.resumed([seat], "actions")
        self.preprocessor = resumed.preprocessor if resumed else run.preprocessor([seat])
        self.sees = [seat] if settings.critic == "independent" else range(len(batch.agents))
        outputs = [decoder.options + decoder.continuous for decoder in batch.decoders]
        seen = state_size + sum(batch.encoders[each].size + outputs[each] for each in self.sees)
        if len(batch.agents) * seen * settings.hidden > MAX_WEIGHTS:
            raise ValueError(
                f"{len(batch.agents)} critics that read {seen:,} numbers each are too large to "
                "train here. Use learn.ppo, in which agents of one kind share their networks."
            )
        hidden = [settings.hidden] * 2
        sizes = [self.preprocessor.size, *hidden, outputs[seat]]
        self.actor = from_numpy(resumed.network) if resumed else mlp(sizes)
        self.per_option = settings.per_option and len(self.decoder.choices) == 1
        options = self.decoder.options if self.per_option else 0
        self.critic = mlp([seen - options, *hidden, options or 1])
        self.target_actor, self.target_critic = frozen_copy(self.actor), frozen_copy(self.critic)
        self.actor_optimiser = adam(self.actor.parameters())
        self.critic_optimiser = adam(self.critic.parameters())
        heads = [self.critic[-1], self.target_critic[-1]] if settings.centre else []
        self.centring = Centring(heads, settings.gamma)

    def action(self, outputs: Tensor, masks: Tensor) -> Tensor:
        """From an actor's outputs to an action that a gradient can pass back through.

        A choice is drawn by straight-through Gumbel-softmax (Jang and others, 2017): the critic is
        given a one-hot, and the gradient is that of the softmax which was rounded to make it.
        """
        options = self.decoder.options
        logits = outputs[:, :options].masked_fill(~masks[:, self.seat, :options], -1e9)
        hard = self.settings.straight_through
        choices = [functional.gumbel_softmax(logits[:, c], hard=hard) for c in self.decoder.slices]
        return torch.cat([*choices, outputs[:, options:].tanh()], dim=1)

    def q(self, critic: nn.Module, joint: Joint) -> Tensor:
        """Q_i(x, a)[row]. Whatever belongs to an agent that is not in the game is shown as 0.

        A network's slope at a one-hot input says little about the other options. So if this agent
        makes one discrete choice, the critic has an output for each option, and the one-hot picks
        among those. The slope is then exactly what each option is worth.
        """
        actions = list(joint.actions)
        if self.per_option:
            sizes = [self.decoder.options, self.decoder.continuous]
            one_hot, actions[self.seat] = actions[self.seat].split(sizes, dim=1)
        parts = [
            torch.cat([joint.observations[n], actions[n]], 1) * joint.present[:, n, None]
            for n in self.sees
        ]
        values = critic(torch.cat([*parts, joint.state], dim=1))
        return (values * one_hot).sum(dim=1) if self.per_option else values[:, 0]

    def critic_loss(self, now: Joint, rewards: Tensor, after: Joint) -> Tensor:
        """The squared TD error of each row. In `after`, the actions are the target actors'."""
        bootstrap = self.q(self.target_critic, after) * after.present[:, self.seat]
        targets = rewards[:, self.seat] + self.settings.gamma * bootstrap
        return (targets - self.q(self.critic, now)).square()

    def actor_loss(self, now: Joint, habit: float) -> Tensor:
        """Minus the value of each row, had this agent chosen anew while the others did the same.

        A softmax or a tanh that saturates passes no gradient. The penalty keeps the actor from
        getting there on the word of a critic that has not yet learnt anything.

        Early on there is also a penalty on `habit`. It is least when every choice is used as often,
        and the choice varies with the observation, as with a speaker who has a word for each
        thing. Without it, two things often end up sharing one word. A `Box` has no such penalty.
        """
        outputs, actions = self.actor(now.observations[self.seat]), list(now.actions)
        actions[self.seat] = self.action(outputs, now.masks)
        value = self.q(self.critic, now._replace(actions=actions))
        loss = self.settings.penalty * outputs.square().mean(dim=1)
        if options := self.decoder.options:
            choices = [outputs[:, choice].softmax(dim=1) for choice in self.decoder.slices]
            variety = sum(each.var(dim=0, correction=0).sum() for each in choices)
            sameness = actions[self.seat][:, :options].mean(dim=0).square().sum()
            sameness = sameness + 0.1 * (outputs[:, :options].mean(dim=0).square().mean() - variety)
            loss = loss + habit * sameness
        return loss - value

    def learn(
        self,
        now: Joint,
        rewards: Tensor,
        after: Joint,
        rate: float,
        habit: float,
        actor_rate: float,
    ) -> dict[str, float]:
        """One gradient step for the critic and one for the actor, on the rows where it played."""
        played = now.present[:, self.seat]
        weights = played / played.sum().clamp(min=1)
        critic_loss = weights @ self.critic_loss(now, rewards, after)
        descend(self.critic_optimiser, critic_loss, rate, self.settings.max_norm)
        actor_loss = weights @ self.actor_loss(now, habit)
        descend(self.actor_optimiser, actor_loss, actor_rate, self.settings.max_norm)
        soft_update(self.target_critic, self.critic, self.settings.tau)
        soft_update(self.target_actor, self.actor, self.settings.tau)
        return {"critic loss": critic_loss.item(), "actor loss": actor_loss.item()}

    def inputs(self, observations: np.ndarray) -> Tensor:
        """Its own part of observations[row, agent, number], normalised."""
        return as_tensor(self.preprocessor(observations[:, self.seat], 0))

    def encode(self, actions: Tensor) -> Tensor:
        """Its own part of actions[row, agent, number], in the form that `action` gives."""
        own, sizes = actions[:, self.seat, : self.decoder.size], self.decoder.choices
        choices = [functional.one_hot(own[:, n].long(), size) for n, size in enumerate(sizes)]
        return torch.cat([*choices, own[:, len(sizes) :]], dim=1)

    @torch.no_grad()
    def explore(self, batch: Worlds) -> np.ndarray:
        """Its actions[world, number] for the batch to play. Gumbel-softmax is noisy already."""
        action = self.action(self.actor(self.inputs(batch.observations)), as_tensor(batch.masks))
        numbers = action[:, self.decoder.options :]
        numbers = (numbers + self.settings.noise * torch.randn_like(numbers)).clamp(-1, 1)
        choices = [action[:, choice].argmax(1, keepdim=True) for choice in self.decoder.slices]
        return torch.cat([*choices, numbers], dim=1).numpy()


class MADDPG:
    """The agents, and the replay buffer that they share."""

    def __init__(self, run: Run[Settings], rng: np.random.Generator) -> None:
        batch, settings, seats = run.batch, run.settings, range(len(run.batch.agents))
        self.settings, self.rng = settings, rng
        self.uses_state = batch.has_state and settings.critic == "centralised"
        state_size = batch.state_size if self.uses_state else 0
        self.agents = [MADDPGAgent(run, seat, state_size) for seat in seats]
        self.buffer = ReplayBuffer(settings.capacity)
        self.states = Normaliser(np.ones(state_size, bool))
        self.rewards = Normaliser(np.ones(len(seats), bool))

    def act(self, batch: Worlds, epsilon: float) -> np.ndarray:
        """Actions[world, agent, number]: each actor's, or with probability `epsilon` any at all."""
        actions = batch.random_actions(self.rng)
        for agent in self.agents:
            own = self.rng.random(batch.worlds) >= epsilon
            actions[own, agent.seat, : agent.decoder.size] = agent.explore(batch)[own]
        return actions

    def remember(self, rollout: Rollout) -> None:
        """Keep the joint steps, and let the normalisers see them."""
        played = rollout.valid.any(axis=2)
        if not played.any():
            return
        steps = {name: getattr(rollout, name)[played] for name in JOINT_STEP}
        self.buffer.add(**steps)
        self.states.update(steps["states"])
        if self.settings.scale_rewards:
            self.rewards.update(steps["rewards"])
        for agent in self.agents:
            if (own := steps["valid"][:, agent.seat]).any():
                agent.preprocessor.update(steps["observations"][own, agent.seat])
                rewards = steps["rewards"][own, agent.seat]
                terminated = steps["terminated"][own, agent.seat]
                agent.centring.update(rewards, terminated, self.reward_units()[agent.seat])

    def reward_units(self) -> np.ndarray:
        """What each agent's rewards are divided by."""
        units = np.sqrt(self.rewards.variance + self.rewards.mean**2)
        return np.where(units > 0, units, 1)

    def sample(self) -> tuple[Joint, Tensor, Joint]:
        """A minibatch: what happened, rewards[row, agent], and what the target actors do next."""
        sample, agents = self.buffer.sample(self.settings.minibatch, self.rng), self.agents
        states = self.states if self.settings.normalise else np.asarray
        now = Joint(
            [agent.inputs(sample.observations.numpy()) for agent in agents],
            [agent.encode(sample.actions) for agent in agents],
            sample.masks,
            sample.valid,
            as_tensor(states(sample.states.numpy())),
        )
        observations = [agent.inputs(sample.next_observations.numpy()) for agent in agents]
        after = Joint(
            observations,
            [a.action(a.target_actor(observations[a.seat]), sample.next_masks) for a in agents],
            sample.next_masks,
            sample.valid & ~sample.terminated,  # after a truncation, it bootstraps
            as_tensor(states(sample.next_states.numpy())),
        )
        return now, sample.rewards / as_tensor(self.reward_units()), after


def maddpg(
    env: Any,
    steps: int | None = None,
    seed: int | None = 0,
    *,
    seconds: float | None = None,
    show: bool = True,
    **keywords: Any,
) -> Training[NetworkPolicy]:
    """Train agents that act at the same time by MADDPG, each for its own reward.

    `env` is a Parallel or Gymnasium environment, its class, a function that makes one, a registered
    id or a batch. Actions may be discrete, with or without masks, or a `Box`, and the agents may
    differ in their spaces. Training ends after `steps`, summed over all the copies of the game, or
    after `seconds`; with neither, after 100,000 steps. Only a count of steps repeats exactly.

    Each critic sees every observation and action, and `env.state()` if there is one. With
    `critic="independent"` it sees only its own agent's, which is DDPG. `Settings` in this file
    explains the other keywords, such as `hidden`, `gamma`, `tau`, `epsilon`, `noise` and `habit`.
    It takes `init`, `fixed`, `checkpoints` and `callback` as `learn.ppo` does.

    The `.curve` is that of `learn.ppo`, and includes the exploring. The `.policy` plays its
    likeliest legal action. Where sides are or may be opposed, that could be exploited, so it draws
    one. A `Box` action with no bound stays within 1 of its other bound, or of 0.

    >>> from marl_teach import envs
    >>> game = envs.MatrixGame("prisoners_dilemma", rounds=1)
    >>> policy, (observations, _) = maddpg(game, steps=1000).policy, game.reset()
    >>> game.action_names[policy(observations["player_0"], "player_0")]
    'defect'
    """
    run = Run("maddpg", Settings, env, steps, seed, seconds, show, keywords, usual_steps=100_000)
    batch, settings = run.batch, run.settings
    batch.require_simultaneous("MADDPG")
    length = settings.rollout or max(1, 256 // batch.worlds)
    greedy = batch.traits.kind != "unknown" and not batch.traits.opposed
    with seeded(seed) as rng:
        learner, updates = MADDPG(run, rng), 0

        def early() -> float:  # from 1 at the very start to 0 at half way
            return max(0, 1 - 2 * run.progress) if settings.init is None else 0

        def actors() -> list[Actor]:
            return [
                Actor(each.preprocessor, to_numpy(each.actor), each.decoder, greedy, squash=True)
                for each in learner.agents
            ]

        def act(batch: Worlds) -> np.ndarray:
            epsilon = 0.5 if run.warming_up else settings.epsilon * run.annealing
            if updates < settings.random_updates:
                epsilon = max(epsilon, min(early(), 1 - updates / settings.random_updates))
            return learner.act(batch, epsilon)

        with run.start(actors):
            for rollout in run.rollouts(act, length, learner.uses_state):
                learner.remember(rollout)
                rate, habit = settings.learning_rate * run.annealing, settings.habit * early() ** 2
                actor_rate = rate
                if settings.init is not None:  # the new critics know less than the actors do
                    actor_rate = 0 if run.warming_up else rate / 10
                losses = []
                for _ in range(settings.updates if len(learner.buffer) else 0):
                    minibatch = learner.sample()
                    for agent in learner.agents:
                        losses.append(agent.learn(*minibatch, rate, habit, actor_rate))
                    updates += 1
                run.log(*losses)
    return run.finish()
