# %% [markdown]
# # 16 Learning to cooperate
#
# **In lesson 09 we told the agents how to divide the landmarks among them. Can they learn that from
# the reward alone?**
#
# In about 50 minutes you will have written a policy gradient, seen what PPO adds to it and why, and
# trained a team. You will also have tested three ideas that most multi-agent methods are built on.
# You need lesson 09. The whole notebook takes under a minute to run.
#
# Here is where a learner starts, and the hand-written policy that it should match.

# %%
import numpy as np

import marl_teach as mt
from marl_teach import agents, envs, learn
from marl_teach.drawing import COLORS
from marl_teach.drawing.plots import chart

env = envs.Spread()
by_hand = mt.record(env, agents.BestAssignment(), seed=7)
mt.watch({"Random": mt.record(env, seed=7), "Written by hand": by_hand})

# %% [markdown]
# ## A policy with parameters
#
# The simplest learners keep a table, with a row for each observation, as in lesson 14. A particle
# never sees the same 18 numbers twice, so a table cannot work here. We will instead make the policy
# a formula with adjustable numbers, its **parameters**, and adjust them. This is **function
# approximation**.
#
# Begin with one agent and one landmark. The policy takes two **features**, the x and y of the
# vector to the nearest landmark, and multiplies them by a 2 × 5 table of weights, to get a score,
# or **logit**, for each action. **Softmax** turns the logits into probabilities: the probability
# $\pi(a)$ of action $a$ is proportional to $e^{\text{logit}_a}$.


# %%
def features(observations):
    """From [world, agent, number] to [world, agent, xy]."""
    worlds, team, _ = observations.shape
    vectors = observations[:, :, 4 : 4 + 2 * team].reshape(worlds, team, team, 2)
    nearest = np.linalg.norm(vectors, axis=3, keepdims=True).argmin(axis=2, keepdims=True)
    return np.take_along_axis(vectors, nearest, axis=2)[:, :, 0]


def softmax(logits):
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


alone = envs.SpreadBatch(worlds=256, N=1, max_cycles=10)
observations, info = alone.reset(seed=0)
softmax(features(observations) @ np.zeros((2, 5)))[0, 0]  # with weights of 0, it plays at random

# %% [markdown]
# ## The policy gradient
#
# Which way should the weights $w$ move? We want to raise the expected (mean) return,
# $\mathbb{E}[G]$, where the return $G$ is the sum of an episode's rewards. The direction in which a
# quantity rises fastest is its **gradient**, $\nabla_w$: the list of its derivatives, one for each
# weight.
#
# We cannot differentiate the world, but we do not need to. Play an episode, and make every action
# $a_t$ in it more likely, given its observation $o_t$, in proportion to $G$. On average that is
# exactly the gradient of the expected return. It is called the **policy gradient**:
#
# $$\nabla_w \mathbb{E}[G] = \mathbb{E}\Big[G \sum_t \nabla_w \log \pi(a_t \mid o_t)\Big]$$
#
# For our policy, $\nabla_w \log \pi$ is the features times (1 for the action taken and 0 for the
# others, minus each action's probability). `play` adds that up over an episode in each world. The
# sum is the gradient of the episode's log probability: the change of weights that would make it
# more likely.


# %%
def play(batch, weights, rng):
    """An episode in each world. Returns agent_0's returns[world] and gradients[world, 2, 5]."""
    observations, info = batch.reset(seed=int(rng.integers(2**31)))
    returns = gradients = 0
    for _ in range(batch.max_cycles):
        x = features(observations)
        p = softmax(x @ weights)
        # Draw each action by its probability: count the running totals below a random number.
        actions = (p.cumsum(axis=2)[:, :, :-1] < rng.random((*p.shape[:2], 1))).sum(axis=2)
        observations, rewards, *_ = batch.step(actions)
        returns += rewards[:, 0]
        gradients += x[:, 0, :, None] * (np.eye(5)[actions] - p)[:, 0, None, :]
    return returns, gradients


def reinforce(baseline, seed):
    weights, rng, curve = np.zeros((2, 5)), np.random.default_rng(seed), []
    for _ in range(40):
        returns, gradients = play(alone, weights, rng)
        worth = returns - returns.mean() if baseline else returns
        weights += 2.0 * (worth[:, None, None] * gradients).mean(axis=0)
        curve.append(returns.mean())
    return weights, curve


# %% [markdown]
# That is **REINFORCE**. (`play` reports on `agent_0` alone, which will matter when we give it
# teammates.) It has one option. Every return in Spread is negative, so the plain rule makes
# *everything* that was tried less likely, and differs only in how much. If we subtract a
# **baseline** from the return, what went better than usual becomes more likely. A baseline is just
# something to compare with: here, the mean return.
#
# **Predict.** The gradients of the log probabilities average to zero, so a baseline does not change
# the expected update. Can it make any difference, then?

# %%
climbs = {baseline: [reinforce(baseline, seed) for seed in range(3)] for baseline in (False, True)}

figure, axes = chart()
for baseline, color in [(False, COLORS["orange"]), (True, COLORS["blue"])]:
    lines = axes.plot(np.transpose([curve for weights, curve in climbs[baseline]]), color=color)
    lines[0].set_label("with a baseline" if baseline else "without")
axes.set(xlabel="updates", ylabel="mean return", title="Three seeds each")
axes.legend(frameon=False)
figure

# %% [markdown]
# <details><summary>Answer</summary>
#
# Yes. The updates have the same average but less noise, so the curves rise more steadily. We only
# ever have an *estimate* of the gradient, from a few episodes. Most of what follows is about making
# that estimate less noisy.
#
# </details>
#
# <details><summary>The mathematics</summary>
#
# **Notation.** The textbook writes $\phi$ for a policy's parameters (the code's `weights`), and $u$
# for the return (our $G$). Agent $i$ has the policy $\pi(a_i^t \mid o_i^t; \phi)$. An episode is a
# history $h$ of states, observations and actions, with probability $P(h; \phi)$. The goal is to
# maximise $U(\phi) = \sum_h P(h; \phi) \, u(h)$.
#
# **The policy gradient.** The derivative of a logarithm gives $\nabla P = P \, \nabla \log P$. So
#
# $$\nabla_\phi U = \sum_h P(h; \phi) \, u(h) \, \nabla_\phi \log P(h; \phi) = \mathbb{E} \big[ u \, \nabla_\phi \log P(h; \phi) \big].$$
#
# Now $P(h; \phi)$ is a product of the probabilities of the world's transitions, of the other
# agents' actions and of agent $i$'s actions. Its logarithm is a sum, and only the last kind of term
# depends on $\phi$. That is why we need no model of the world:
#
# $$\nabla_\phi U = \mathbb{E} \Big[ u \sum_t \nabla_\phi \log \pi(a_i^t \mid o_i^t; \phi) \Big].$$
#
# If several agents share $\phi$, the gradient is the sum of these terms over all of them.
#
# **A baseline adds no bias.** Let $b^t$ be any number that is not affected by the draw of $a_i^t$.
# Fix everything that happened before that draw, and take the mean over the action:
#
# $$\sum_a \pi(a \mid o_i^t; \phi) \, b^t \, \nabla_\phi \log \pi(a \mid o_i^t; \phi) = b^t \, \nabla_\phi \sum_a \pi(a \mid o_i^t; \phi).$$
#
# The probabilities always add up to 1, so this gradient is 0. So replacing $u$ with $u - b^t$ in
# term $t$ leaves the expected gradient unchanged. Only its variance changes. The baseline may
# depend on the whole state, and on the teammates' actions at the *same* step, because those are
# drawn independently of $a_i^t$. It may not depend on their later actions, which can be a response
# to $a_i^t$.
#
# (Our baseline is the mean of 256 returns, including the episode's own. That multiplies the
# expected update by 255/256, and does not change its direction.)
#
# </details>
#
# With only ten weights, we can read what it learnt.

# %%
weights, curve = climbs[True][0]
print(" " * 10, *(f"{move:>6}" for move in env.action_names))
for name, row in zip(["vector x", "vector y"], weights, strict=True):
    print(f"{name:<10}", *(f"{weight:+6.1f}" for weight in row))

# %% [markdown]
# A vector to the right raises the logit of "right" and lowers that of "left", and likewise for up
# and down. The agent has found lesson 09's `push_along`, and nobody told it what the actions do.
#
# ## From REINFORCE to PPO
#
# **Proximal policy optimisation**, or **PPO**, is a widely used policy gradient method. It differs
# from our REINFORCE in three ways.
#
# **A network.** The policy, now called the **actor**, becomes a small **neural network**. Our
# policy multiplied its inputs by one table of weights. A network does that several times, and
# replaces negative results with 0 in between. So it can represent much more complicated rules, and
# it is still trained by following a gradient. ([Lesson 23](23_tables_to_networks.ipynb) builds
# one.)
#
# **A critic.** A poor return may only mean that the landmark was far away. So a second network, the
# **critic**, learns the **value** $V(o)$: the mean return that follows the observation $o$. In this
# return, a reward $k$ steps ahead is multiplied by $\gamma^k$. The **discount** $\gamma$ is a
# little under 1, so distant rewards count for less. ([Lesson 21](21_values_and_planning.ipynb) has
# the theory of values.)
#
# The critic is a baseline that knows the situation. Before a step it expects $V(o_t)$. After the
# step we know the reward $r_t$, and it expects $V(o_{t+1})$ for the rest. The difference says how
# much better things went than expected. It is the **TD error** (temporal-difference error):
#
# $$\delta_t = r_t + \gamma V(o_{t+1}) - V(o_t)$$
#
# An action is judged by the TD errors that follow it, with less weight on later ones. The sum
# estimates its **advantage**: how much better it was than the policy's usual choice. That takes the
# place of $G$:
#
# $$A_t = \delta_t + (\gamma\lambda)\,\delta_{t+1} + (\gamma\lambda)^2\,\delta_{t+2} + \dots$$
#
# The setting $\lambda$ is between 0 and 1. With $\lambda = 0$ we trust the critic after one step.
# That has little noise, but is wrong when the critic is wrong. With $\lambda = 1$ we use the real
# rewards, with all their noise. The method is called **generalised advantage estimation**, or GAE.
# The critic learns too: it moves $V(o_t)$ towards $V(o_t) + A_t$.
#
# **A clip.** Playing takes time, so we would like several rounds of learning, or **epochs**, from
# each **rollout**: a run of steps played with the present policy. (Tree search uses that word for
# one random game.) But a rollout says little about a policy that has changed a lot since then.
#
# Let $\rho$ be an action's new probability divided by its old one. To *clip* it is to limit it to a
# range. PPO maximises the mean of this objective:
#
# $$\min\big(\rho A,\ \text{clip}(\rho,\ 0.8,\ 1.2)\, A\big)$$

# %%
ratio = np.linspace(0.4, 1.6, 121)
figure, both = chart(height=2.4, ncols=2)
for axes, advantage in zip(both, (+1, -1), strict=True):
    axes.plot(ratio, np.minimum(ratio * advantage, ratio.clip(0.8, 1.2) * advantage))
    axes.plot(1, advantage, "o")  # where learning starts
    axes.set(xlabel="new probability / old", title=f"advantage {advantage:+}")
both[0].set_ylabel("objective")
figure

# %% [markdown]
# Learning starts at the dot and goes uphill. Once a good action has become 20% more likely (or a
# bad one 20% less likely), the gradient is 0, and that sample no longer changes the policy. Other
# samples still can, so this is not a strict limit. Here is the whole loop.
#
# ```mermaid
# flowchart TB
#   accTitle: The loop of PPO
#   accDescr: The actor plays a rollout. The critic's values turn its rewards into advantages. For a few epochs, those train the actor through the clipped objective, and train the critic. Then it repeats.
#   play["the actor plays a rollout"] --> judge["rewards and values<br>give advantages (GAE)"]
#   judge --> actor["update the actor:<br>the clipped objective"]
#   judge --> critic["update the critic:<br>towards V + A"]
#   actor --> again(["after a few epochs,<br>discard the rollout"])
#   critic --> again
#   again --> play
# ```
#
# **Predict.** We give a single agent very little play, and make it learn from each rollout 40
# times. What happens if we take the clip away?

# %%
for clip in (0.2, np.inf):
    batch = envs.SpreadBatch(worlds=4, N=1)
    trials = [learn.ppo(batch, 2000, seed, clip=clip, epochs=40, show=False) for seed in range(4)]
    ends = np.array([np.mean(trial.curve["mean return"][-10:]) for trial in trials])
    entropy = np.mean([trial.curve.diagnostics["entropy"] for trial in trials])
    print(f"clip {clip}: four seeds end at {ends.round(1)}, mean {ends.mean():.1f}")
    print(f"  mean entropy in training {entropy:.2f}")

# %% [markdown]
# <details><summary>Answer</summary>
#
# On average it does worse. Some seeds lose only a little, and others can lose a lot. Without the
# clip, the actor becomes certain of whatever happened to go well in a few episodes. Then it stops
# trying the other actions, and so cannot discover that it was wrong. The **entropy** shows this. It
# measures how random a policy is, and is 0 for one that always makes the same choice.
#
# </details>
#
# ## Training a team
#
# Now for three agents. `learn.ppo` plays 25 steps in 128 worlds, learns from them, and repeats. The
# algorithm is in `marl_teach/learn/ppo.py`, and you now know its main ideas. (Its networks and
# rollouts come from `learn/toolkit/`.) The stop button ends the cell and Run All, and
# `result = learn.last_interrupted()` gives what was learnt.
#
# **Predict.** Lesson 09's policies were random, nearest landmark and best assignment. Nobody tells
# these agents about assignments. Between which two will their score be?

# %%
result = learn.ppo(envs.SpreadBatch(worlds=128), steps=300_000, seed=0)

# %% [markdown]
# A *world step* is one step of one world. The curve comes from training. A fair test uses new
# episodes, and the same ones for everybody. (Training magnifies the tiniest differences in
# rounding, so from here on your numbers may differ a little from a classmate's.)


# %%
def score(policy):
    episodes = [mt.record(env, policy, seed) for seed in range(1000, 1050)]
    return np.mean([list(episode.returns.values()) for episode in episodes])


contestants = {
    "Random": None,
    "Nearest landmark": agents.NearestLandmark(),
    "PPO": result.policy,
    "Best assignment": agents.BestAssignment(),
}
for name, policy in contestants.items():
    print(f"{name:<17} {score(policy):6.1f}")

# %% [markdown]
# <details><summary>Answer</summary>
#
# Between "nearest landmark" and "best assignment". It is far ahead of the first, in which each
# agent ignores its teammates. The curve rises quickly at first, and then slowly. How much closer
# can you get with more steps?
#
# It had some help. The game suggests settings to `learn.ppo`, which `result.suggested` lists. One
# of them sorts the landmarks and teammates nearest first, and splits each vector into a direction
# and a length. Try `prepare=False` to see how much that helps, or `suggested=False` for no help.
#
# </details>
#
# Here is the team before and after training. Try other seeds, and lesson 09's agents.

# %%
mt.watch({name: mt.record(env, contestants[name], seed=7) for name in ("Random", "PPO")})

# %% [markdown]
# The result is an ordinary policy. You can keep it with `result.policy.save("team.npz")` and
# `learn.load_policy`, or join its team. Move towards a landmark that a teammate wants. Does it go
# to another one?

# %%
mt.play(envs.Spread(max_cycles=150), result.policy, seed=7, real_time=True)

# %% [markdown]
# ## Idea 1: share the parameters
#
# There were three agents, but only one actor. Each agent ran the same network on its own
# observation, and all their experience trained it. This is **parameter sharing**. They still act
# differently, because they see different things.
#
# **Predict.** With `share=False` each agent has networks of its own, and is free to specialise.
# Will the team learn faster or slower?
#
# Two runs of the *same* method can differ a lot, so one run each would prove nothing. We draw three
# seeds of each, and believe a difference only if it is larger than the spread among them.


# %%
def train(**settings):
    batch = envs.SpreadBatch(worlds=64)
    return [learn.ppo(batch, 48_000, seed, show=False, **settings) for seed in range(3)]


def compare(groups):
    figure, axes = chart()
    for (name, runs), color in zip(groups.items(), COLORS.values(), strict=False):
        curves = np.array([run.curve["mean return"] for run in runs])
        axes.plot(runs[0].curve.steps, curves.T, color=color, linewidth=1)[0].set_label(name)
        print(f"{name:<20} ends at", curves[:, -5:].mean(axis=1).round(1))
    axes.set(xlabel="world steps", ylabel="mean return")
    axes.legend(frameon=False)
    return figure


shared = train()
compare({"shared": shared, "one each": train(share=False)})

# %% [markdown]
# <details><summary>Answer</summary>
#
# Slower, for every seed. The three have the same job, so a shared network gets three times the
# experience from each world step. Sharing suits agents that could exchange roles. In Tag,
# `learn.ppo` makes one network for the chasers and another for the prey.
#
# </details>
#
# ## Idea 2: give the credit to the right agent
#
# The reward is shared, so an agent's gradient is weighted by what *everybody* did. For one agent,
# its teammates are noise. We can measure how much, with `play` from above. Each episode gives one
# estimate of `agent_0`'s gradient. Their mean is the signal, and their variance is the noise.
# Variance divided by squared signal is the number of episodes that we must average before the
# signal is as large as the noise.
#
# **Predict.** How does that number change from one agent to four?

# %%
for team in (1, 2, 4):
    batch = envs.SpreadBatch(worlds=20_000, N=team, local_ratio=0, max_cycles=10)
    returns, gradients = play(batch, np.zeros((2, 5)), np.random.default_rng(0))
    estimates = (returns - returns.mean())[:, None, None] * gradients
    episodes = estimates.var(axis=0).sum() / (estimates.mean(axis=0) ** 2).sum()
    print(f"a team of {team}: about {episodes:,.0f} episodes")

# %% [markdown]
# <details><summary>Answer</summary>
#
# It grows about ten times. The more agents and landmarks there are, the smaller is the part of the
# return that one agent causes. This is the cost of lesson 09's credit assignment problem. One
# solution is again a better baseline: subtract what the team would have got *anyway*. You may
# subtract anything that does not depend on this agent's own action, including what its teammates
# saw and did up to the same step. What they do later may be a response to it.
# [Lesson 24](24_sharing_the_credit.ipynb) uses another method, which learns to split the team's
# value among its members.
#
# </details>
#
# ## Idea 3: let the critic see everything
#
# An actor can use only its own observation, since that is all that it will have in play. But the
# critic is used only in training, and training happens in a simulator where we can see everything.
# So give the critic every agent's observation. This is centralised training with decentralised
# execution, or **CTDE**. PPO with independent critics is known as **IPPO**, and with a
# **centralised critic** as **MAPPO**.
#
# ```mermaid
# flowchart TB
#   accTitle: Centralised training with decentralised execution
#   accDescr: Each actor turns its own observation into its action. In training only, a critic sees both observations, and gives advantages to both actors.
#   o1(["observation 1"]) --> actor1["actor 1"]
#   o1 -.-> critic["critic<br>(only in training)"]
#   o2(["observation 2"]) -.-> critic
#   o2 --> actor2["actor 2"]
#   critic -.->|"advantages"| actor1
#   critic -.->|"advantages"| actor2
#   actor1 --> a1(["action 1"])
#   actor2 --> a2(["action 2"])
# ```
#
# **Predict.** How much will it help in Spread?

# %%
compare({"independent critic": shared, "centralised critic": train(critic="centralised")})

# %% [markdown]
# <details><summary>Answer</summary>
#
# Hardly at all: the two sets of curves overlap. An agent in Spread already sees every landmark and
# every teammate. All that the centralised critic gains is the teammates' velocities, and it has
# many more inputs to learn from.
#
# </details>
#
# Lesson 09's Reference game is different: an agent's reward depends on its own goal and on where
# its partner is, and it sees neither. There a centralised critic should have smaller errors. (To
# save time this is one seed. Try others.)

# %%
for critic in ("independent", "centralised"):
    batch = envs.ReferenceBatch(worlds=32)
    run = learn.ppo(batch, 60_000, seed=0, critic=critic, minibatch=200, show=False)
    error, reached = np.mean(run.critic_errors[-15:]), np.mean(run.curve["mean return"][-15:])
    print(f"{critic:<12} critic's error {error:.2f}, mean return {reached:.1f}")

# %% [markdown]
# The centralised critic's error is smaller, and yet its team is not clearly better. Both teams
# score about what lesson 09's talkers did when they knew none of each other's words: no language
# has emerged. Speaking clearly helps only if somebody listens, and listening helps only if somebody
# speaks clearly, so at the start neither has much of a gradient to follow. A critic can only help
# to estimate the gradient. It cannot create one. [Lesson 25](25_critics_and_language.ipynb) has a
# task in which a centralised critic does help, and one in which a language does emerge.
#
# `learn.ppo` takes any environment, not only these batches.
# [Lesson 20](20_train_your_own_game.ipynb) trains one of your own, and has `mt.compare`, which runs
# a comparison over seeds for you.
#
# ## Recap
#
# - A policy gradient makes actions more likely in proportion to how well things went. A good
#   baseline reduces noise, and a critic is a baseline that knows the situation.
# - PPO's clip removes the gain from moving far, so that the same play can be learnt from several
#   times. It is no guarantee: an update can still make the policy worse.
# - Agents with the same job can learn faster with shared parameters.
# - A shared reward gets noisier as the team grows.
# - A critic may see what the actors cannot. To learn whether that helps, run an experiment with
#   several seeds.
#
# **Further reading.** Sutton and Barto, [*Reinforcement Learning: An
# Introduction*](http://incompleteideas.net/book/the-book-2nd.html) (2018), chapter 13, derives the
# policy gradient. Schulman and others, [*Proximal Policy Optimization
# Algorithms*](https://arxiv.org/abs/1707.06347) (2017), is short. Yu and others, [*The Surprising
# Effectiveness of PPO in Cooperative Multi-Agent Games*](https://arxiv.org/abs/2103.01955) (2022),
# compares the two critics on larger games. Foerster and others, [*Counterfactual Multi-Agent Policy
# Gradients*](https://arxiv.org/abs/1705.08926) (2018), is the source of exercise 4.
