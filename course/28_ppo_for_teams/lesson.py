# %% [markdown]
# # 28 PPO for teams
#
# **Many papers on teams of agents compare their method with MAPPO. What is in it, and which of its
# parts matter?**
#
# In about an hour you will have derived the policy gradient, built MAPPO from it one part at a
# time, and learnt to tell from a run's curves what is wrong with it. You need lessons 16 and 23,
# and the `deep` extra. Lesson 16 used PPO, and here you write it, in PyTorch. The whole notebook
# takes about a minute to run.
#
# First, join the team. Three agents must cover three landmarks. At each of 25 steps they lose the
# distance from every landmark to its nearest agent, and they lose more if they collide. Your two
# teammates move at random. When the score gets worse, can you tell whose fault it was?

# %%
import marl_teach as mt

mt.field.require("deep")

from functools import partial

import numpy as np
import torch
from torch.distributions import Categorical

from marl_teach import envs, learn
from marl_teach.drawing.plots import chart
from marl_teach.learn.toolkit import descend, mlp, seeded

game = envs.Spread()
mt.play(game, seat="agent_0", seed=0)

# %% [markdown]
# ## The policy gradient
#
# An **actor** is a network with weights $\phi$ that gives a probability $\pi_\phi(a \mid o)$ to
# each action. We want the weights with the highest expected return, $U(\phi)$. We cannot
# differentiate the game, and the **policy gradient theorem** says that we do not need to:
#
# $$\nabla U = \mathbb{E}\Big[\sum_t \sum_i A_t \,\nabla \log \pi_\phi(a^i_t \mid o^i_t)\Big], \qquad A_t = u_t - b_t$$
#
# Here $i$ is an agent, and $u_t$ is the team's return from step $t$ on. (Many papers write $J$ for
# $U$, and $G$ for $u$.) The **baseline** $b_t$ is any number that is known before the actions of
# step $t$ are chosen, and $A_t$ is the **advantage**. In words: play, and make each action likelier
# in proportion to how much better than usual things went.
#
# <details><summary>The mathematics</summary>
#
# Take episodes of a limited length, with no discount. Write $h$ for the full history of one,
# $p_\phi(h)$ for its probability and $u(h)$ for its return. Then $U = \sum_h p_\phi(h)\, u(h)$.
#
# 1. Since $\nabla p = p \,\nabla \log p$, we have $\nabla U = \mathbb{E}[u \,\nabla \log p_\phi]$.
#    That is an average over episodes, so we can estimate it by playing.
# 2. $p_\phi(h)$ is a product of the game's own probabilities, for states and observations, and of
#    every agent's $\pi_\phi(a^i_t \mid o^i_t)$. Its logarithm is a sum, and the game's terms have
#    no $\phi$ in them. So
#    $\nabla \log p_\phi = \sum_t \sum_i \nabla \log \pi_\phi(a^i_t \mid o^i_t)$. Each agent has a
#    term of its own, which needs nobody else's policy.
# 3. Fix all that happened before the actions of step $t$, and let $b$ depend only on that. The mean
#    of $b\, \nabla \log \pi$ over an agent's action is
#    $b \sum_a \pi(a)\, \nabla \log \pi(a) = b \,\nabla \sum_a \pi(a) = b \,\nabla 1 = 0$. So in the
#    terms for step $t$, we may subtract $b$ from $u$.
# 4. The sum of the rewards before step $t$ is such a $b$. Subtracting it leaves $u_t$. Then we may
#    subtract any other such $b_t$, even one that uses what the agent cannot see. That gives the
#    formula.
#
# With a discount, the term for step $t$ also has a factor $\gamma^t$. Nearly all code leaves that
# out, as ours does. It discounts only inside $u_t$, to reduce the noise, and accepts some bias.
#
# </details>
#
# Let us test that where the truth is known. Two agents each choose 0 or 1, once, and `payoff` is
# what the team gets. Here PyTorch can differentiate $U$ itself. (`Categorical` draws actions from
# logits, and gives their log probabilities.)
#
# **Predict.** Will subtracting a baseline of 11 change the mean of the estimates? Will it change
# their spread, the standard deviation?

# %%
payoff = torch.tensor([[14.0, 10.0], [10.0, 11.0]])
logits = torch.zeros(2, 2, requires_grad=True)  # [agent, action]
first, second = logits.softmax(1)
print(f"exact        {torch.autograd.grad(first @ payoff @ second, logits)[0][0, 0]:.2f}")

with seeded(0):
    copies = torch.zeros(200_000, 2, 2, requires_grad=True)  # so each game has its own gradient
    choice = Categorical(logits=copies)
    played = choice.sample()
for baseline in (0, 11):
    gains = payoff[played[:, 0], played[:, 1]] - baseline
    objective = (gains[:, None] * choice.log_prob(played)).sum()
    estimates = torch.autograd.grad(objective, copies, retain_graph=True)[0][:, 0, 0]
    print(f"baseline {baseline:>2}  {estimates.mean():.2f}, with a spread of {estimates.std():.2f}")

# %% [markdown]
# <details><summary>Answer</summary>
#
# The mean stays at the exact gradient, to within the error of sampling. The spread falls from about
# 5.7 to about 0.7. Without a baseline, every action gets the credit for the 10 that the team earns
# anyway. Even with one, the noise is larger than the gradient, partly because each agent also gets
# the credit or the blame for its partner's choice. Much of what follows is about that noise.
#
# </details>
#
# ## From REINFORCE to MAPPO
#
# All our methods play in the same way: one episode in each of 64 worlds, with one actor for all
# three agents. What is collected is a **rollout**. Its tensors are `[time, world, agent, ...]`.
#
# We import three small tools. `mlp` makes a network with layers of the given sizes, `descend` takes
# one gradient step, as in lesson 23, and `seeded` makes a run repeatable.


# %%
@torch.no_grad()
def play(batch, actor, seed):
    seen, actions, rewards = [torch.tensor(batch.reset(seed=seed)[0])], [], []
    for _ in range(batch.max_cycles):
        actions.append(Categorical(logits=actor(seen[-1])).sample())
        observations, paid, *_ = batch.step(actions[-1].numpy())
        seen.append(torch.tensor(observations))
        rewards.append(torch.tensor(paid, dtype=torch.float32))
    return torch.stack(seen), torch.stack(actions), torch.stack(rewards)


print(*(tuple(each.shape) for each in play(envs.SpreadBatch(64), mlp([18, 5]), seed=0)))

# %% [markdown]
# **Part 1: REINFORCE** uses the formula directly, with a discount $\gamma$ on later rewards. Its
# baseline is the mean over the worlds.
#
# **Part 2: a critic** is a second network, $V$, which learns what return to expect. The **TD
# error** $\delta_t = r_t + \gamma V_{t+1} - V_t$ says how much better than expected one step went.
# **Generalised advantage estimation** (GAE) adds the later ones too, with smaller and smaller
# weights: $A_t = \delta_t + \gamma \lambda A_{t+1}$. A smaller $\lambda$ gives less noise, but
# relies more on the critic being right. With $\lambda = 1$ and $V = 0$ it is the discounted return,
# so one function serves both parts.
#
# <details><summary>The mathematics</summary>
#
# Add up $k$ discounted TD errors. Each value in between appears once with each sign, and cancels:
#
# $$A_t^{(k)} = \sum_{l=0}^{k-1} \gamma^l \delta_{t+l} = \sum_{l=0}^{k-1} \gamma^l r_{t+l} + \gamma^k V_{t+k} - V_t.$$
#
# This estimate uses $k$ real rewards, and the critic for the rest. GAE is a weighted mean of all of
# them, with weights $(1 - \lambda) \lambda^{k-1}$, which add up to 1. The error $\delta_{t+l}$ is
# in every estimate with $k > l$, and their weights add up to $\lambda^l$. So
#
# $$A_t = (1 - \lambda) \sum_{k \ge 1} \lambda^{k-1} A_t^{(k)} = \sum_{l \ge 0} (\gamma \lambda)^l\, \delta_{t+l} = \delta_t + \gamma \lambda A_{t+1}.$$
#
# With $\lambda = 1$ and a whole episode, $A_t = u_t - V_t$. The critic is then only a baseline, and
# its errors add no bias. With $\lambda < 1$, the later values $V_{t+k}$ are in $A_t$ too. They
# depend on the action, so the critic's errors do add bias. In return, fewer random rewards count,
# and there is less noise.
#
# </details>


# %%
def gae(rewards, values, lam, gamma=0.9):
    """`values` has one more step than `rewards`: this game never ends, it only runs out of time."""
    advantages = rewards + gamma * values[1:] - values[:-1]
    for t in reversed(range(len(rewards) - 1)):
        advantages[t] += gamma * lam * advantages[t + 1]
    return advantages


print(gae(torch.tensor([0.0, 0.0, 1.0]), torch.zeros(4), lam=1))

# %% [markdown]
# **Part 3: many steps from one rollout.** The formula holds only for the policy that played, so it
# allows one gradient step, and then the rollout is thrown away. **Proximal policy optimisation**
# (PPO) goes through it several times (**epochs**), in pieces (**minibatches**). It follows the
# **ratio** $\rho = \pi_\phi(a \mid o) / \pi_\text{old}(a \mid o)$, and stops rewarding an action's
# change once that is $\epsilon$ away from 1:
#
# $$\text{loss} = -\min\big(\rho A,\ \text{clip}(\rho,\ 1 - \epsilon,\ 1 + \epsilon)\, A\big)$$
#
# At the first step $\rho = 1$ and $\nabla \rho = \nabla \log \pi$, so this is the policy gradient
# again, and one loss serves every part. PPO in which each agent's critic has only that agent's
# observation is **independent PPO**, or **IPPO**.
#
# **Part 4: a centralised critic.** A baseline may use what the agent cannot see, and the critic is
# not needed after training. Show it everybody's observation, and you have **multi-agent PPO**, or
# **MAPPO**. This is centralised training with decentralised execution (CTDE).
#
# ```mermaid
# flowchart TB
#     accTitle: IPPO and MAPPO
#     accDescr: In both methods an agent's actor reads only its own observation, and so does the critic in IPPO. In MAPPO the critic also reads the teammates' observations.
#     subgraph M ["MAPPO"]
#         direction TB
#         O2["my<br>observation"] --> A2["actor"]
#         O2 --> C2["critic"]
#         T2["teammates'<br>observations"] --> C2
#         C2 -. "advantage" .-> A2
#     end
#     subgraph I ["IPPO"]
#         direction TB
#         O1["my<br>observation"] --> A1["actor"]
#         O1 --> C1["critic"]
#         C1 -. "advantage" .-> A1
#     end
# ```


# %%
def clipped_loss(ratio, advantages, clip=0.2):
    return -torch.minimum(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages).mean()


def own(seen):
    return seen


def everybody(seen):
    """An agent's own observation, and then its teammates'."""
    return torch.cat([seen.roll(n, dims=-2) for n in range(seen.shape[-2])], dim=-1)


# %% [markdown]
# Here is the whole loop. `view` is what the critic sees, or `None` for no critic. Two usual details are
# in it: the advantages are scaled to a spread of 1, and a small bonus for **entropy**, which measures
# how undecided the actor is, keeps it exploring.


# %%
def train(env, seed, view=None, epochs=1, minibatches=1, rounds=60):
    batch = envs.SpreadBatch(64)
    with seeded(seed) as rng:
        actor = mlp([18, 64, 64, 5])
        critic = mlp([54 if view is everybody else 18, 64, 64, 1])
        optimiser = torch.optim.Adam([*actor.parameters(), *critic.parameters()], fused=True)
        for done in range(rounds):
            seen, actions, rewards = play(batch, actor, int(rng.integers(2**31)))
            with torch.no_grad():
                old = Categorical(logits=actor(seen[:-1])).log_prob(actions)
                values = critic(view(seen))[..., 0] if view else torch.zeros(seen.shape[:-1])
                advantages = gae(rewards, values, lam=0.7 if view else 1)
                targets = advantages + values[:-1]
                advantages -= advantages.mean(dim=1, keepdim=True)
                advantages /= advantages.std()

            columns = seen[:-1], actions, old, advantages, targets
            samples = [each.flatten(0, 1) for each in columns]  # [time and world, agent, ...]
            for _ in range(epochs):
                for rows in torch.randperm(len(samples[0])).chunk(minibatches):
                    o, a, old_log_prob, advantage, target = (each[rows] for each in samples)
                    policy = Categorical(logits=actor(o), validate_args=False)
                    ratio = (policy.log_prob(a) - old_log_prob).exp()
                    loss = clipped_loss(ratio, advantage) - 0.01 * policy.entropy().mean()
                    if view:
                        loss += (critic(view(o))[..., 0] - target).square().mean() / 2
                    descend(optimiser, loss, rate=0.008 * (1 - done / rounds))

    def player(observation, agent):  # the critic is left behind
        return int(actor(torch.tensor(observation)).argmax())

    player.score = play(envs.SpreadBatch(2000), actor, seed=2**31)[2].sum(0).mean().item()
    return player


untrained = train(game, seed=0, rounds=0)
print(f"before training: {untrained.score:.1f}")

# %% [markdown]
# **Predict.** Each method below has one more part than the one before, and all play the same 96,000
# steps. Which part will add the most? (This cell trains eight teams, in about half a minute.)

# %%
methods = {
    "REINFORCE": train,
    "with a critic": partial(train, view=own),
    "IPPO": partial(train, view=own, epochs=2, minibatches=6),
    "MAPPO": partial(train, view=everybody, epochs=2, minibatches=6),
}
race = mt.compare(game, methods, seeds=2, measure=lambda player: player.score)
for method, scores in race.returns.items():
    print(f"{method:<14} {np.mean(scores):.1f}   by seed:", *(f"{score:.1f}" for score in scores))

# %% [markdown]
# <details><summary>Answer</summary>
#
# Part 3. REINFORCE gets from -26 to about -21. A critic with GAE makes that *worse*, at about -23.
# A likely reason is that the critic gets only 60 gradient steps in all, while GAE relies on it from
# the start. With twelve steps for each rollout, IPPO reaches about -19 on the same amount of play.
#
# MAPPO is close to IPPO. In this game an agent already sees where its teammates and all the
# landmarks are, so their observations tell the critic little that is new. That is a common finding,
# and the reason to try both. The last exercise has a game in which the others do see something that
# matters.
#
# Two seeds can show only large differences, and none of these short runs has finished learning.
#
# </details>
#
# Press **Play** to compare two of these teams, from the same start.

# %%
mt.watch({name: mt.record(game, race.policies[name][0], seed=4) for name in ("REINFORCE", "IPPO")})

# %% [markdown]
# ## Sharing parameters
#
# Our three agents had one actor. This is **parameter sharing**: the network learns from three times
# the experience, and a larger team needs no more weights. The agents still act differently, because
# they see different things.
#
# But suppose that they see the same. Two agents walk up to two doors, and the team gets 1 if they
# choose different ones. Each actor below is one linear layer, and only its input changes. An
# **agent ID** is an input that says which agent the network is playing: a 1 in that agent's place,
# and 0 in the others.
#
# **Predict.** What is the best that a shared actor can do without an ID?


# %%
def doors(inputs, seed):
    with seeded(seed):
        actor = mlp([2, 2])
        optimiser = torch.optim.Adam(actor.parameters(), lr=0.05)
        for _ in range(150):
            policy = Categorical(logits=actor(inputs))  # [agent, door]
            chosen = policy.sample((256,))
            rewards = (chosen[:, :1] != chosen[:, 1:]).float()
            descend(optimiser, -((rewards - rewards.mean()) * policy.log_prob(chosen)).mean())
    return 1 - (policy.probs[0] @ policy.probs[1]).item()


for name, inputs in {"no ID": torch.ones(2, 2), "with an ID": torch.eye(2)}.items():
    print(f"{name:<11}", *(f"{doors(inputs, seed):.2f}" for seed in range(3)))

# %% [markdown]
# <details><summary>Answer</summary>
#
# A half. Both choose the first door with the same probability $p$, so they differ with probability
# $2p(1 - p)$, and no training can raise that above 0.5. With an ID, one network can play two roles.
#
# </details>
#
# So share, and add an ID. That is what `learn.ippo` and `learn.mappo` do for agents of one kind;
# `identify=False` removes the ID, and `share=False` gives each agent networks of its own.
#
# ## When a run goes wrong
#
# A poor return says that something is wrong, but not what. So PPO's users also watch other
# measurements, called **diagnostics**:
#
# | Diagnostic | What it measures |
# | :-- | :-- |
# | entropy | how undecided the actor is: $\ln 5 = 1.61$ for five equally likely actions, and 0 for certainty |
# | **KL** (Kullback-Leibler divergence) | how far one round of learning moved the actor from the one that played |
# | **clip fraction** | the share of samples whose ratio is more than $\epsilon$ from 1 |
# | **explained variance** | how much of the variation in its targets the critic predicted: 1 is all, and 0 is no better than a constant |
#
# `learn.mappo` is our loop, made to work on any game, and it records all four. It also takes the
# features and settings that the game suggests, such as landmarks sorted by distance, and learns in
# fewer steps than ours did. Here is a healthy run, and four that each have one fault: a learning
# rate that is far too high, one that is far too low, an entropy bonus that stays too large, and
# many epochs with no clipping.
#
# **Predict.** Which of A, B, C and D is which? Decide from the picture, before you open the answer.

# %% tags=["folded"]
# The five runs. This cell is folded because its settings show the answer.
faults = {
    "healthy": {},
    "A": {"entropy": 1.0, "anneal": False},
    "B": {"learning_rate": 1e-5},
    "C": {"clip": float("inf"), "epochs": 12},
    "D": {"learning_rate": 0.3},
}
runs = {
    name: learn.mappo(envs.SpreadBatch(32), 24_000, seed=0, show=False, **fault)
    for name, fault in faults.items()
}

# %%
watched = ["entropy", "KL", "clip fraction", "explained variance"]
figure, panels = chart(11, 2.6, ncols=5)
print(f"{'':<8}{'return':>8}", *(f"{title:>19}" for title in watched))
for name, run in runs.items():
    curves = {"return": run.curve["mean return"]} | {d: run.curve.diagnostics[d] for d in watched}
    for axes, (title, curve) in zip(panels, curves.items(), strict=True):
        axes.plot(curve, label=name, color="black" if name == "healthy" else None)
        axes.set(title=title, xlabel="round")
    means = (f"{np.mean(curves[title]):>19.2g}" for title in watched)
    print(f"{name:<8}{run.score.means['mean return']:>8.1f}", *means)
panels[2].set_yscale("symlog", linthresh=1e-4)
panels[4].set_ylim(-1, 1)
figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right")
figure

# %% [markdown]
# The table has each finished policy's return, and each diagnostic's mean over the run.
#
# <details><summary>Answer</summary>
#
# - **Healthy:** the entropy falls slowly, the KL is near 0.01, some samples are clipped but most
#   are not, and the critic explains most of the variance.
# - **A has too large an entropy bonus.** The critic learns well, and the actor does move, but its
#   entropy stays near the maximum. It is paid more for being undecided than for being right.
# - **B has too low a learning rate.** Its entropy stays at the maximum too, but its KL is almost 0,
#   nothing is clipped, and the critic explains nothing.
# - **C has many epochs and no clip.** Its KL is far above the healthy run's, and its entropy falls
#   early. Its return can still look good, so the return alone would not have warned you. (With no
#   clip, the clip fraction is 0.)
# - **D has too high a learning rate.** The KL is huge at the start, and the entropy collapses to
#   about 0. An actor that is certain tries nothing new, so it does not recover.
#
# </details>
#
# ## On your own game
#
# `learn.mappo(env)` takes any game whose agents act at once, and `learn.ippo(env)` also takes games
# with turns. They are one file, `marl_teach/learn/mappo.py`, whose header lists how it differs from
# the paper. `memory=True` gives the networks a memory (lesson 29). `convolution=True` uses the same
# weights at every place in a grid or a small image, and `network=` takes an actor of your own,
# given as a function of its numbers of inputs and outputs.


# %%
def narrow(inputs, outputs):
    return torch.nn.Sequential(mlp([inputs, 32]), torch.nn.Tanh(), mlp([32, outputs]))


learn.mappo(envs.SpreadBatch(32), steps=16_000, seed=0, network=narrow, show=False)

# %% [markdown]
# ## Where to go next
#
# For larger experiments, and for results that others can compare with theirs, use one of the field's
# libraries. All four have IPPO and MAPPO, with and without memory.
#
# | Library | Written in | Choose it for |
# | :-- | :-- | :-- |
# | [EPyMARL](https://github.com/uoe-agents/epymarl) | PyTorch | PPO beside IQL, VDN and QMIX; it extends PyMARL, the code of the QMIX paper |
# | [BenchMARL](https://github.com/facebookresearch/BenchMARL) | PyTorch, on TorchRL | comparing many algorithms, tasks and models from configuration files |
# | [JaxMARL](https://github.com/FLAIROx/JaxMARL) | JAX | games that run on the GPU too, and one file for each algorithm |
# | [Mava](https://github.com/instadeepai/Mava) | JAX | the same style, on several devices at once |
#
# You know their settings already, under other names. These change between versions, so look in each
# library's configuration files too.
#
# | Here | EPyMARL | BenchMARL | JaxMARL | Mava |
# | :-- | :-- | :-- | :-- | :-- |
# | `steps` | `t_max` | `max_n_frames` | `TOTAL_TIMESTEPS` | `total_timesteps` |
# | `worlds` | `batch_size_run` | `on_policy_n_envs_per_worker` | `NUM_ENVS` | `num_envs` |
# | `rollout` | whole episodes | `on_policy_collected_frames_per_batch`, over all worlds | `NUM_STEPS` | `rollout_length` |
# | `epochs` | `epochs` | `on_policy_n_minibatch_iters` | `UPDATE_EPOCHS` | `ppo_epochs` |
# | `clip` | `eps_clip` | `clip_epsilon` | `CLIP_EPS` | `clip_eps` |
# | `lam` | `q_nstep`, for n-step returns in place of GAE | `lmbda` | `GAE_LAMBDA` | `gae_lambda` |
# | `entropy` | `entropy_coef` | `entropy_coef` | `ENT_COEF` | `ent_coef` |
# | `memory` | `use_rnn` | a GRU or LSTM as the model | files named `rnn`, not `ff` | systems named `rec`, not `ff` |
#
# `identify` is `obs_agent_id` in EPyMARL and `add_agent_id` in Mava, and `share` is
# `share_policy_params` in BenchMARL.
#
# ## Recap
#
# - The policy gradient needs only the game's rewards, and each agent's own log probabilities.
# - A baseline leaves the gradient's mean as it is, and takes out noise. A critic is a learnt
#   baseline.
# - PPO's clip removes the gain from moving far, so that one rollout can be used for many steps. It
#   is no guarantee: an update can still make the policy worse.
# - IPPO and MAPPO differ only in what the critic sees. Try both.
# - Agents that share an actor need an ID, if they must act differently when they see the same.
# - When a run goes wrong, look at the entropy and the KL before you change anything.
#
# **Further reading.** Schulman and others, [*High-Dimensional Continuous Control Using Generalized
# Advantage Estimation*](https://arxiv.org/abs/1506.02438) (2016) and [*Proximal Policy Optimization
# Algorithms*](https://arxiv.org/abs/1707.06347) (2017). De Witt and others, [*Is Independent
# Learning All You Need in the StarCraft Multi-Agent Challenge?*](https://arxiv.org/pdf/2011.09533)
# (2020), is IPPO. Yu and others, [*The Surprising Effectiveness of PPO in Cooperative Multi-Agent
# Games*](https://arxiv.org/abs/2103.01955) (2022), is MAPPO.
