# %% [markdown]
# # 28 PPO for teams: exercises
#
# The lesson's loop suited one game: every action was legal, and all the episodes ran out of time
# together. You will write the pieces that other games need, and then all of MAPPO, for PettingZoo's
# Parallel API.
#
# Your answers must not change the tensors that they are given.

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

from functools import partial

import numpy as np
import pettingzoo
import torch
from torch.distributions import Categorical

from marl_teach.checks.support.harvest import Harvest
from marl_teach.learn.toolkit import descend, mlp, seeded

# %% [markdown]
# ## 1. Only the legal actions
#
# {{exercise masked_log_probs}}
#
# `logits` is `[row, option]`, and `masks`, of the same shape, is `True` where an option is legal. The
# policy is the softmax of the legal logits alone. `actions[row]` are the legal options that were
# played. Return the log probability of each, as a tensor of `[row]` whose gradient reaches `logits`.


# %%
def masked_log_probs(logits, masks, actions):
    # BEGIN SOLUTION
    return Categorical(logits=logits.masked_fill(~masks, -torch.inf)).log_prob(actions)
    # END SOLUTION


# %%
mt.check(masked_log_probs)

# %% [markdown] tags=["solution"]
# A logit of minus infinity has probability 0, and a logit of 0 does not. Use the same mask in play and
# in learning. Otherwise the old and the new probabilities are of different policies, and PPO's ratio
# is far from 1 before any step has been taken.

# %% [markdown]
# ## 2. Advantages, when episodes end anywhere
#
# {{exercise gae_with_endings}}
#
# In most games episodes differ in length, so a rollout runs through the end of one and into the next.
# All five tensors are `[time, column]`, with a column for each agent in each world. `values[t]` is the
# critic's value of what was seen before step `t`, and `next_values[t]` of what that step returned,
# before any reset. `terminated` and `truncated` are booleans. Return the advantages:
#
# $$\delta_t = r_t + \gamma\, V^\text{next}_t - V_t, \qquad A_t = \delta_t + \gamma \lambda A_{t+1}$$
#
# - Where a step terminated, nothing follows, so $V^\text{next}_t$ counts as 0. Where it was only
#   truncated, the game could have gone on, so $V^\text{next}_t$ counts as usual.
# - After either ending $A_{t+1}$ belongs to another episode, and counts as 0. So it does after the
#   rollout's last step.


# %%
def gae_with_endings(rewards, values, next_values, terminated, truncated, gamma, lam):
    # BEGIN SOLUTION
    advantages = rewards + gamma * ~terminated * next_values - values
    goes_on = ~(terminated | truncated)
    for t in reversed(range(len(rewards) - 1)):
        advantages[t] += gamma * lam * goes_on[t] * advantages[t + 1]
    return advantages
    # END SOLUTION


# %%
mt.check(gae_with_endings)

# %% [markdown] tags=["solution"]
# There are two questions, and each has its own mask. Is the next observation worth anything? Does
# the next row belong to this episode? One `done` flag for both teaches the critic that the world
# ends at a moment that it cannot predict.

# %% [markdown]
# ## 3. The loss, and how far it has moved the actor
#
# {{exercise ppo_report}}
#
# The first three arguments are tensors of `[row]`. With the ratio $\rho$ of each action's new
# probability to its old one, return three means over the rows, in this order:
#
# 1. PPO's clipped loss, as a tensor whose gradient reaches `log_probs`;
# 2. an estimate of the KL divergence, $\rho - 1 - \ln \rho$;
# 3. the clip fraction: the share of the rows where $\rho$ is more than `clip` from 1.


# %%
def ppo_report(log_probs, old_log_probs, advantages, clip):
    # BEGIN SOLUTION
    log_ratio = log_probs - old_log_probs
    ratio = log_ratio.exp()
    loss = -torch.minimum(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages).mean()
    kl = (ratio - 1 - log_ratio).mean().item()
    return loss, kl, ((ratio - 1).abs() > clip).float().mean().item()
    # END SOLUTION


# %%
check_3 = mt.check(ppo_report)

# %% [markdown]
# **Try it.** Once that check passes, the next cell takes 200 steps on one rollout, in which the first
# of two actions happened to do better. How sure of it does the actor become, with and without a clip?

# %%
if check_3.passed:
    for clip in (0.2, 100):
        both = torch.zeros(2, requires_grad=True)
        plain = torch.optim.SGD([both], lr=0.05)
        for _ in range(200):
            halves, luck = torch.full((2,), 0.5).log(), torch.tensor([1.0, -1.0])
            cost, moved, _ = ppo_report(both.log_softmax(0), halves, luck, clip)
            descend(plain, cost)
        print(f"clip={clip}: probability {both.softmax(0)[0]:.2f}, KL {moved:.3f}")
else:
    print("First pass the check of exercise 3.")

# %% [markdown] tags=["solution"]
# The minimum makes the clip one-sided. A ratio that has moved too far the helpful way gets no more
# gradient, but one that has moved the wrong way is still pulled back. $-\ln \rho$ alone also estimates
# the KL. Adding $\rho - 1$, whose mean is 0, makes every row's term at least 0.

# %% [markdown]
# ## 4. All of MAPPO
#
# {{exercise my_mappo}}
#
# `make_env()` makes a `ParallelEnv`, as often as you like. Its agents all have the same `Box` of
# observations and the same `Discrete` actions, and they start and finish each episode together. Train
# for `steps` calls of `env.step` in all, or up to a tenth more. Return two functions:
#
# - `policy(observation, agent)` gives an action, from that agent's own observation;
# - `critic(observations, agent)` gives the return that the agent can expect, as a number in the game's
#   own units. `observations` is the dict of everybody's, as `reset` returns it.
#
# The check plays `Harvest`, with two farmers and with three, for 8,000 steps. Each farmer sees its own
# soil and weather, and plants a crop in spring. In autumn all are paid the share of the crops that grew,
# plus everybody's weather. **On the same soil, different farmers need different crops.** Every farmer
# must plant the right one 85% of the time. The critic's values in spring must be within 0.3 of the
# true ones, as a root mean square, and no critic that sees only one farmer can do that.
#
# Each update uses the gradient of its own minibatch only. It must also be clipped, as in exercise 3:
# without that, you earn half the points.
#
# You have 60 seconds, and should need a few. These settings work:
#
# - `mlp([inputs, 64, 64, outputs])` for a shared actor and a shared critic, each with an agent ID;
# - 16 copies of the game, and rollouts of 16 steps in each;
# - $\gamma = 0.99$ and $\lambda = 0.8$, with the advantages scaled to a mean of 0 and a spread of 1;
# - 4 epochs of 2 minibatches, a clip of 0.2, an entropy bonus of 0.01, and Adam at 0.003.
#
# You may use exercises 2 and 3, and all that the first cell imports. Calling the kit's trainers earns
# nothing.


# %%
def my_mappo(make_env, steps, seed):
    # BEGIN SOLUTION
    games = [make_env() for _ in range(16)]
    agents = games[0].possible_agents
    size = int(np.prod(games[0].observation_space(agents[0]).shape))
    ids = torch.eye(len(agents))

    def table(dicts):
        """From a dict by agent for each world, to a tensor of [world, agent, ...]."""
        rows = [[each[agent] for agent in agents] for each in dicts]
        return torch.tensor(np.array(rows, np.float32))

    def for_actor(seen):
        return torch.cat([seen.flatten(2), ids.expand(len(seen), -1, -1)], dim=2)

    def value(seen):
        everybody = seen.flatten(1)[:, None].expand(-1, len(agents), -1)
        return critic_net(torch.cat([for_actor(seen), everybody], dim=2))[..., 0]

    @torch.no_grad()
    def play_one_step():
        seen = table(latest)
        choice = Categorical(logits=actor(for_actor(seen)))
        actions, outcomes = choice.sample(), []
        for world, (game, row) in enumerate(zip(games, actions.tolist(), strict=True)):
            outcomes.append(game.step(dict(zip(agents, row, strict=True)))[:4])
            latest[world] = outcomes[-1][0] if game.agents else game.reset()[0]
        after, rewards, terminated, truncated = map(table, zip(*outcomes, strict=True))
        for_gae = rewards, value(seen), value(after), terminated.bool(), truncated.bool()
        return seen, actions, choice.log_prob(actions), *for_gae

    with seeded(seed) as rng:
        actor = mlp([size + len(agents), 64, 64, games[0].action_space(agents[0]).n])
        critic_net = mlp([size + len(agents) + size * len(agents), 64, 64, 1])
        optimiser = torch.optim.Adam([*actor.parameters(), *critic_net.parameters()], lr=0.003)
        latest = [game.reset(seed=int(rng.integers(2**31)))[0] for game in games]
        for _ in range(steps // (16 * len(games))):
            rollout = [play_one_step() for _ in range(16)]
            seen, actions, old, *for_gae = map(torch.stack, zip(*rollout, strict=True))
            advantages = gae_with_endings(*(each.flatten(1) for each in for_gae), 0.99, 0.8)
            advantages = advantages.view(actions.shape)
            targets = advantages + for_gae[1]
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
            samples = [each.flatten(0, 1) for each in (seen, actions, old, advantages, targets)]
            for _ in range(4):
                for rows in torch.randperm(len(samples[0])).chunk(2):
                    o, a, old_log_probs, advantage, target = (each[rows] for each in samples)
                    choice = Categorical(logits=actor(for_actor(o)))
                    columns = choice.log_prob(a), old_log_probs, advantage
                    loss = ppo_report(*(each.flatten() for each in columns), 0.2)[0]
                    loss = loss - 0.01 * choice.entropy().mean()
                    descend(optimiser, loss + (value(o) - target).square().mean() / 2)

    def policy(observation, agent):
        own = torch.tensor(observation, dtype=torch.float32).flatten()
        return int(actor(torch.cat([own, ids[agents.index(agent)]])).argmax())

    def critic(observations, agent):
        return value(table([observations]))[0, agents.index(agent)].item()

    return policy, critic
    # END SOLUTION


# %%
check_4 = mt.check(my_mappo)

# %% [markdown] tags=["solution"]
# Spring pays nothing, so the planting is judged through the advantages: by autumn's reward, and by the
# critic's opinion of a growing crop. The weather moves the reward more than the crop does, and the
# centralised critic subtracts all of it. The critic's targets are taken before the advantages are
# scaled, so its values stay in the game's units. And the value of `after` is taken before the reset,
# which matters in any game with a time limit.

# %% [markdown]
# **Try it** on any game. Your answer knows only the Parallel API, so here it is on PettingZoo's
# Pursuit, made small: two hunters earn a reward for each prey that they step on. Then put a function
# that makes a game of your own in place of `Harvest`.
#
# A real task may need more than the exercise did: masks, agents that leave early or differ in their
# spaces, inputs and rewards of a steady scale, memory, and far more steps. `learn.mappo` has those.

# %%
if check_4.passed:
    small = {"x_size": 6, "y_size": 6, "n_pursuers": 2, "n_evaders": 4, "obs_range": 3}
    rules = {"surround": False, "n_catch": 1, "max_cycles": 15}
    pursuit = partial(pettingzoo.make, "parallel", "sisl/pursuit-v6", **small, **rules)
    make_mine = Harvest  # <- your own game goes here
    for title, make_game in {"Pursuit": pursuit, "Your game": make_mine}.items():
        team, _ = my_mappo(make_game, 5000, seed=0)
        for who, player in {"yours": team, "at random": mt.agents.Random()}.items():
            print(f"{title}, {who}:", mt.evaluate(make_game(), player, episodes=50), sep="\n")
else:
    print("First pass the check of exercise 4.")

# %% [markdown]
# ## On paper
#
# These are not graded.
#
# **A. The lesson's first experiment, exactly.** The team gets 14 if both agents choose action 0, 11
# if both choose 1, and otherwise 10. All logits are 0. For the first agent's logit of action 0,
# $\nabla \log \pi$ is $+0.5$ if it plays 0, and $-0.5$ if it plays 1. Find the mean and the
# standard deviation of the estimate $(u - b)\, \nabla \log \pi$, for $b = 0$ and for $b = 11$.
#
# BEGIN SOLUTION
#
# The four joint actions are equally likely. With $b = 0$ the estimates are 7, 5, −5 and −5.5. Their
# mean is 0.375 and their mean square is 32.31, so the standard deviation is
# $\sqrt{32.31 - 0.14} = 5.67$. With $b = 11$ they are 1.5, −0.5, 0.5 and 0. The mean is 0.375
# again, and the standard deviation is $\sqrt{0.69 - 0.14} = 0.74$.
#
# END SOLUTION

# %% [markdown]
# **B. What λ does.** An episode has three steps, with rewards 0, 0 and 1, and then terminates. The
# critic has learnt little, and says 0.5 before every step. With $\gamma = 1$, what is the advantage
# of the *first* action, for $\lambda = 0$, 0.5 and 1?
#
# BEGIN SOLUTION
#
# The TD errors are 0, 0 and $1 - 0.5 = 0.5$, so $A_0 = 0.5 \lambda^2$. That is 0, 0.125 and 0.5.
# With a small $\lambda$, an early action gets its credit only after the critic has learnt which
# situations lead to the reward.
#
# END SOLUTION

# %% [markdown]
# ## Your points

# %%
mt.progress()
