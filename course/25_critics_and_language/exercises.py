# %% [markdown]
# # 25 Critics and language: exercises
#
# You will measure cross-play, build Gumbel-softmax, and write the paper's MADDPG: first its two
# formulas, and then all of it, for rivals with continuous actions.
#
# Your answers must not change the arrays and tensors that they are given.

# %% [markdown] tags=["starter"]
# **How to work.** Run the cell below first. Then, for each exercise, write your answer in its cell,
# run that, and run the check under it. Check as often as you like: your best score is kept, and
# hints are free. Calling the kit's own version of what is asked earns nothing.

# %% [markdown] tags=["solution"]
# **These are the worked solutions.** Run the cell below first. Each answer is followed by the
# reasons for it. A check that is run here does not add to your points.

# %%
import marl_teach as mt

mt.field.require("deep")

import gymnasium
import numpy as np
import torch
from torch import nn

from marl_teach.checks.support.orchard import Orchard
from marl_teach.learn.deep.networks import descend, frozen_copy, seeded, soft_update
from marl_teach.learn.deep.replay import ReplayBuffer

# %% [markdown]
# ## 1. Who understands whom
#
# {{exercise cross_play_table}}
#
# Some things are talked about more than others: meaning `m` comes up with probability `prior[m]`.
# Sender `i` then says word `w` with probability `senders[i, m, w]`, and receiver `j`, hearing `w`,
# picks `m` with probability `receivers[j, w, m]`. All three are NumPy arrays.
#
# Return an array whose entry `[i, j]` is the probability that receiver `j` understands sender `i`.


# %%
def cross_play_table(senders, receivers, prior):
    # BEGIN SOLUTION
    return np.array([[prior @ np.diag(s @ r) for r in receivers] for s in senders])
    # END SOLUTION


# %%
check_1 = mt.check(cross_play_table)

# %% [markdown]
# **Try it.** Once that check passes, the next cell compares a perfect language, another one, and a
# receiver who does not listen and always picks the most common meaning. Which is the best partner
# for a stranger?

# %%
if check_1.passed:
    ours, theirs, deaf = np.eye(3), np.eye(3)[[1, 2, 0]], np.eye(3)[[0, 0, 0]]
    hearers = np.array([ours.T, theirs.T, deaf])
    print(cross_play_table(np.array([ours, theirs]), hearers, np.array([0.6, 0.3, 0.1])))
else:
    print("First pass the check of exercise 1.")

# %% [markdown] tags=["solution"]
# `s @ r` adds up over the words, and its diagonal is where the guess is the meaning. The deaf receiver
# gets 60% with anybody, so a score above one in three does not show that anything was communicated.

# %% [markdown]
# ## 2. A gradient through a choice
#
# {{exercise straight_through}}
#
# The lesson called `gumbel_softmax(logits, hard=True)`. Write it. `logits` and `noise` are tensors of
# `[row, option]`, and the Gumbel noise is drawn for you. The blurred draw is
#
# $$\text{softmax}\big((\text{logits} + \text{noise}) \,/\, \text{temperature}\big)$$
#
# Return a tensor whose *value* is a one-hot of the largest entry in each row of that, and whose
# *gradient* with respect to `logits` is that of the blurred draw.


# %%
def straight_through(logits, noise, temperature):
    # BEGIN SOLUTION
    soft = ((logits + noise) / temperature).softmax(dim=1)
    hard = nn.functional.one_hot(soft.argmax(dim=1), soft.shape[1])
    return hard + soft - soft.detach()
    # END SOLUTION


# %%
check_2 = mt.check(straight_through)

# %% [markdown]
# **Try it.** Once that check passes, the next cell sends a gradient from a receiver's loss, through
# your function, into a sender. It needs no reward and no sampling of guesses.

# %%
if check_2.passed:
    with seeded(0) as dice:
        mouth, ear = torch.zeros(5, 8, requires_grad=True), nn.Linear(8, 5)
        adam = torch.optim.Adam([mouth, *ear.parameters()], lr=0.05)
        for _ in range(300):
            meant = torch.randint(5, (64,))
            said = straight_through(
                mouth[meant], torch.tensor(dice.gumbel(size=(64, 8))).float(), 1
            )
            descend(adam, nn.functional.cross_entropy(ear(said), meant))
    print("the word for each meaning:", mouth.argmax(dim=1).tolist())
else:
    print("First pass the check of exercise 2.")

# %% [markdown] tags=["solution"]
# `soft - soft.detach()` is 0 going forwards, so the value is `hard`. Going backwards, `hard` and the
# detached copy are constants, so the gradient is that of `soft`. It is not the true gradient of the
# expected value: we accept some bias for much less noise than REINFORCE has.

# %% [markdown]
# ## 3. The critic's target
#
# {{exercise maddpg_targets}}
#
# The lesson's team had one reward, and a game that never ended. In the paper each agent $i$ has its own
# reward and its own critic:
#
# $$y_i = r_i + \gamma\, Q'_i\big(x',\ \mu'_1(o'_1), \dots, \mu'_N(o'_N)\big)$$
#
# Where the game has terminated, $y_i$ is just $r_i$. From here on an action is one number from -1 to
# 1, so there is no Gumbel-softmax, and these are the shapes:
#
# | What | Shape |
# | :-- | :-- |
# | observations | `[row, agent, number]` |
# | actions, rewards | `[row, agent]` |
# | `terminated` | `[row]`, of booleans |
# | `actors[n](observations[:, n])` | `[row, 1]` |
# | `critic(observations, actions)` | `[row]` |
#
# `target_critic` is agent `i`'s. Return $y_i$ as a tensor of `[row]` that carries no gradient.


# %%
def maddpg_targets(i, target_actors, target_critic, rewards, next_observations, terminated, gamma):
    # BEGIN SOLUTION
    with torch.no_grad():
        chosen = [actor(next_observations[:, n]) for n, actor in enumerate(target_actors)]
        future = target_critic(next_observations, torch.cat(chosen, dim=1))
        return rewards[:, i] + gamma * ~terminated * future
    # END SOLUTION


# %%
mt.check(maddpg_targets)

# %% [markdown] tags=["solution"]
# Every agent's next action comes from its target actor, and none from the buffer. That is how an
# old step is valued by the present policies. It also means that training needs the others'
# policies, even a rival's, which is what "centralised" costs.

# %% [markdown]
# ## 4. The actor's loss
#
# {{exercise maddpg_actor_loss}}
#
# In the lesson's code both actors chose again, and improved one critic's value together. Rivals
# cannot: my critic would teach you to let me win. So, as in the paper, agent $i$ asks what it would
# have got by choosing again while the others did just what the buffer says:
#
# $$L_i = -\,\text{mean}\ Q_i\big(x,\ a_1, \dots, \mu_i(o_i), \dots, a_N\big)$$
#
# `critic` is agent `i`'s, and the shapes are those of exercise 3. Return $L_i$ as a tensor with no
# axes, whose gradient reaches `actors[i]`.


# %%
def maddpg_actor_loss(i, actors, critic, observations, actions):
    # BEGIN SOLUTION
    joint = actions.clone()
    joint[:, i] = actors[i](observations[:, i])[:, 0]
    return -critic(observations, joint).mean()
    # END SOLUTION


# %%
mt.check(maddpg_actor_loss)

# %% [markdown] tags=["solution"]
# The action in the buffer is only a number, and no gradient leads from it to an actor, so column
# `i` has to be computed again. The clone matters because the next agent learns from the same
# minibatch.

# %% [markdown]
# ## 5. All of MADDPG
#
# {{exercise my_maddpg}}
#
# In an `Orchard`, each grower waters its trees in spring and sets a price in autumn. Only autumn pays.
# The right watering depends on the grower's soil, and the right price on its neighbour's price. They
# are rivals, and there is one Nash equilibrium. Find it.
#
# | Use | For |
# | :-- | :-- |
# | `game.n_agents` | how many growers there are |
# | `game.n_observations`, `game.max_cycles` | 3 numbers in an observation, and 2 steps in a year; read them from `game`, and your answer will suit other games too |
# | `game.reset(worlds)` | a new year in each world; returns `observations[world, agent, 3]` |
# | `game.step(actions)` | `actions[world, agent]`, from -1 to 1; returns the next observations, `rewards[world, agent]` and `terminated[world]` |
#
# All are tensors. After two steps every world has terminated, and you reset. A grower observes the
# season, its own soil and its neighbour's last action, so each critic must read everybody's
# observations. Each update uses the gradient of its own minibatch only.
#
# A game this small can be learnt with parts of MADDPG missing, but that earns half the points. Play
# must explore, each critic must read everybody's actions, and the targets must come from target
# networks, all of which you update.
#
# Return a list with an actor for each grower, as in exercise 3. The check tries two and three growers.
# In each season, every actor must be within 0.25 of the equilibrium, as a root mean square over the
# soils. You have 90 seconds, and should need about ten. These settings work:
#
# - two hidden layers of 32, each followed by `nn.SiLU()`, a smooth ReLU (with the plain one, a
#   grower sometimes never learns to water), and `nn.Tanh()` at the end of an actor;
# - 500 years of 32 worlds, with Gaussian noise of 0.5 on the actions, clamped;
# - after each year, one update of every agent on a minibatch of 128, with $\gamma = 0.95$;
# - Adam at 0.01 for a critic and 0.002 for an actor, and `soft_update` with `tau=0.1`.
#
# You may use exercises 3 and 4, and all that the first cell imports. `ReplayBuffer.add` takes NumPy
# arrays. Write the rest yourself: calling the kit's trainers earns nothing.


# %%
def my_maddpg(game, seed):
    # BEGIN SOLUTION
    def network(inputs):
        hidden = [nn.Linear(inputs, 32), nn.SiLU(), nn.Linear(32, 32), nn.SiLU()]
        return nn.Sequential(*hidden, nn.Linear(32, 1))

    class Critic(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = network((game.n_observations + 1) * game.n_agents)

        def forward(self, observations, actions):
            return self.layers(torch.cat([observations.flatten(1), actions], dim=1))[:, 0]

    agents, buffer = range(game.n_agents), ReplayBuffer(20_000)
    with seeded(seed) as rng:
        inputs = game.n_observations
        actors = nn.ModuleList(nn.Sequential(network(inputs), nn.Tanh()) for _ in agents)
        critics = nn.ModuleList(Critic() for _ in agents)
        target_actors, target_critics = frozen_copy(actors), frozen_copy(critics)
        for_actor = [torch.optim.Adam(each.parameters(), 0.002, fused=True) for each in actors]
        for_critic = [torch.optim.Adam(each.parameters(), 0.01, fused=True) for each in critics]

        for _ in range(500):
            seen = game.reset(32)
            for _ in range(game.max_cycles):
                actions = torch.cat([actors[n](seen[:, n]) for n in agents], dim=1).detach()
                actions = (actions + 0.5 * torch.randn_like(actions)).clamp(-1, 1)
                after, rewards, ended = game.step(actions)
                step = {"seen": seen, "actions": actions, "rewards": rewards}
                step |= {"after": after, "ended": ended}
                buffer.add(**{name: rows.numpy() for name, rows in step.items()})
                seen = after

            b = buffer.sample(128, rng)
            for i, (critic, target) in enumerate(zip(critics, target_critics, strict=True)):
                y = maddpg_targets(i, target_actors, target, b.rewards, b.after, b.ended, 0.95)
                descend(for_critic[i], (y - critic(b.seen, b.actions)).square().mean())
                descend(for_actor[i], maddpg_actor_loss(i, actors, critic, b.seen, b.actions))
            soft_update(target_critics, critics, tau=0.1)
            soft_update(target_actors, actors, tau=0.1)
    return list(actors)
    # END SOLUTION


# %%
check_5 = mt.check(my_maddpg)

# %% [markdown]
# **Try it.** Once that check passes, the next cell compares your growers with a *cartel*: two that
# have agreed to charge 0.4 more than the equilibrium. Who earns more? Why does MADDPG not learn to
# do that?

# %%
if check_5.passed:
    orchard = Orchard(seed=1)
    _, watering, prices = orchard.choices(my_maddpg(orchard, seed=0))
    for name, offers in {"yours": prices.mean(0), "a cartel": orchard.prices + 0.4}.items():
        soils = orchard.reset(1000)[:, :, 1]
        orchard.step(orchard.best_choices(soils)[0])
        profit = orchard.step(offers.expand(1000, 2))[1].mean()
        print(f"{name:<9} prices {offers.numpy().round(2)}, mean reward {profit:.2f}")
else:
    print("First pass the check of exercise 5.")

# %% [markdown] tags=["solution"]
# Spring pays nothing, so the watering is learnt only through the target: the critic first learns
# what autumn pays, its target network passes that back a step, and the actor climbs it. The noise
# shows the critic several actions in each situation, which helps it to learn in which direction an
# action should change.
#
# The cartel earns more, but each of its members would gain by charging less than the other, and
# that is the gradient which each actor follows. A centralised critic *sees* everybody. It still
# serves one agent.

# %% [markdown]
# **Try it** on any game. `mt.field.for_maddpg` gives the form above to a Gymnasium game or a
# `ParallelEnv` in which each agent chooses one number, and scales the actions to the game's range.
# An episode may be longer than a year, so there `reset` lets each world go on from where it was,
# and your answer must count `game.max_cycles` steps. Here one agent, for which MADDPG is DDPG,
# tries to swing up Gymnasium's pendulum, with its rewards divided by 10. A return nearer to 0 is
# better. Does it beat random play with other seeds too?
#
# A real task needs more than the exercise did: a target that looks past a time limit, actions of
# several numbers, inputs and rewards of a steady scale, and many thousands of updates.
# `learn.maddpg` is the full version.

# %%
if check_5.passed:
    pendulum = gymnasium.wrappers.TransformReward(gymnasium.make("Pendulum-v1"), lambda r: r / 10)
    game = pendulum  # <- your own game goes here
    in_tensors = mt.field.for_maddpg(game)
    player = in_tensors.policy(my_maddpg(in_tensors, seed=1))
    print("Yours:", mt.evaluate(game, player, episodes=10), sep="\n")
    print("At random:", mt.evaluate(game, mt.agents.Random(), episodes=10), sep="\n")
else:
    print("First pass the check of exercise 5.")

# %% [markdown]
# ## On paper
#
# These are not graded.
#
# **A. Strangers.** Two teams each have a perfect language for $n$ things with $n$ words. Each chose
# it at random, independently, from all $n!$ such languages. What is the expected cross-play score?
# How likely is it to be perfect, for $n = 5$?
#
# BEGIN SOLUTION
#
# Whatever word the sender says, the other team's receiver is equally likely to have given it any of
# the $n$ meanings. So each thing is understood with probability $1/n$, as with a guess. The score
# is perfect only if the two languages are the same, which has probability $1/120$.
#
# END SOLUTION

# %% [markdown]
# **B. Whose action?** A game has one step, and pays both agents $Q(a_1, a_2) = -(a_1 + a_2 - 1)^2$.
# The critic is exact. Each actor is one number, $a_i = \phi_i$, and now $\phi = (0.2, 0.3)$. What
# is the true gradient for $\phi_1$? What does MADDPG's actor loss give, if the partner's actions in
# the buffer have a mean of 0.9?
#
# BEGIN SOLUTION
#
# $\partial Q / \partial a_1 = -2(a_1 + a_2 - 1)$. With the partner's present action, that is
# $-2(0.2 + 0.3 - 1) = 1$, so $\phi_1$ should rise. With the buffer's actions, its mean is
# $-2(0.2 + 0.9 - 1) = -0.2$, so $\phi_1$ falls. A centralised critic stays true when the partner
# changes, but the paper's actor still responds to the partner of the past.
#
# END SOLUTION

# %% [markdown]
# ## Your points

# %%
mt.progress()
