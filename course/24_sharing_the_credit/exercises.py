# %% [markdown]
# # 24 Sharing the credit: exercises
#
# You will work out exactly what VDN and QMIX can represent, build QMIX's mixer and its target, and
# then write the whole algorithm.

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

import copy
import random

import numpy as np
import pettingzoo
import torch
from torch import nn

from marl_teach import envs

torch.set_num_threads(1)

# %% [markdown]
# ## 1. The best that a sum can do
#
# {{exercise best_additive_fit}}
#
# The lesson found VDN's view of a table by gradient descent, but there is a formula. Start from the
# mean of the whole table. Then, for each agent, add its action's **main effect**: the mean payoff
# when it plays that action, minus the mean of the whole table.
#
# `payoffs` is a NumPy array with an axis for each agent. There are two or more agents, perhaps with
# different numbers of actions. Return the fitted table, in the same shape, and leave `payoffs` as it
# is.


# %%
def best_additive_fit(payoffs):
    # BEGIN SOLUTION
    fitted = payoffs.mean()
    for agent in range(payoffs.ndim):
        others = tuple(axis for axis in range(payoffs.ndim) if axis != agent)
        fitted = fitted + payoffs.mean(axis=others, keepdims=True) - payoffs.mean()
    return fitted
    # END SOLUTION


# %%
mt.check(best_additive_fit)

# %% [markdown] tags=["solution"]
# `keepdims` leaves each agent's means along its own axis, so broadcasting builds the table. The
# formula shows what VDN does under uniform exploration: it ranks an action by its mean payoff with
# random teammates. That is why a joint action that needs everybody can be ranked last.

# %% [markdown]
# ## 2. Could QMIX represent it?
#
# {{exercise is_monotonic_game}}
#
# `payoffs` is a NumPy table for two agents. Return `True` if a monotonic mixer could fit it exactly.
# That is so when the rows can be put in some order, and the columns too, such that the payoffs never
# fall as you go down or to the right. Equal payoffs are fine. Tables go up to 12 by 12, which is too
# many orders to try.


# %%
def is_monotonic_game(payoffs):
    # BEGIN SOLUTION
    rows, columns = payoffs.sum(axis=1).argsort(), payoffs.sum(axis=0).argsort()
    ordered = payoffs[rows][:, columns]
    return bool((np.diff(ordered, axis=0) >= 0).all() and (np.diff(ordered, axis=1) >= 0).all())
    # END SOLUTION


# %%
mt.check(is_monotonic_game)

# %% [markdown] tags=["solution"]
# If any order works, a later row is at least as good in every column, and so has at least as large
# a sum. Sorting by the sums is therefore the only order worth trying. In QMIX the agents' Q-values
# do this sorting, which is why the numbering of the actions does not matter.

# %% [markdown]
# ## 3. A mixer that reads the state
#
# {{exercise StateMixer}}
#
# Write QMIX's mixer, with its hypernetworks. `StateMixer(agents, state_size)` is an `nn.Module`. It
# is called with `q_values` as `[batch, agent]` and `states` as `[batch, number]`, and returns
# $Q_{tot}$ as `[batch]`:
#
# $$Q_{tot} = \text{ELU}\big(\mathbf{q}\,|W_1(s)| + b_1(s)\big)\,|W_2(s)| + b_2(s)$$
#
# Choose the sizes of the layers yourself; 16 hidden units are enough. The check fills your
# parameters with random numbers, as training might. Whatever they are, $Q_{tot}$ must never fall
# when a Q-value rises. It must be able to be non-linear in the Q-values, how much an agent counts
# must depend on the state, and no row of the batch may affect another. A mixer that lacks $b_1$,
# $W_2$ or $b_2$ earns half the points.


# %%
class StateMixer(nn.Module):
    def __init__(self, agents, state_size):
        super().__init__()
        # BEGIN SOLUTION
        self.w1, self.b1 = nn.Linear(state_size, agents * 16), nn.Linear(state_size, 16)
        self.w2, self.b2 = nn.Linear(state_size, 16), nn.Linear(state_size, 1)
        # END SOLUTION

    def forward(self, q_values, states):
        # BEGIN SOLUTION
        w1 = self.w1(states).abs().reshape(*q_values.shape, 16)  # [batch, agent, hidden]
        hidden = nn.functional.elu((q_values[:, :, None] * w1).sum(dim=1) + self.b1(states))
        return (hidden * self.w2(states).abs()).sum(dim=1) + self.b2(states)[:, 0]
        # END SOLUTION


# %%
mt.check(StateMixer)

# %% [markdown] tags=["solution"]
# Each row of the batch has a matrix of its own, so an ordinary `Linear` cannot apply it. Multiplying
# and summing over the agent axis does, and so would `torch.bmm`. The `abs` is applied to the
# hypernetworks' *outputs*. Their own weights stay free, so $Q_{tot}$ can depend on the state in any
# way.

# %% [markdown]
# ## 4. The team's target
#
# {{exercise team_td_targets}}
#
# Return the one-step targets for $Q_{tot}$, as `[batch]`, without trying every joint action.
#
# `next_q` has each agent's values at its next observation, as `[batch, agent, action]`. `next_masks`
# has the same shape, is `True` for what is legal, and always leaves each agent something.
# `mixer(q_values, states)` is a monotonic mixer like the last exercise's. `next_states` is
# `[batch, number]`. The team's `rewards`, and the boolean `terminated`, are `[batch]`.


# %%
def team_td_targets(rewards, next_q, next_masks, next_states, terminated, mixer, gamma):
    # BEGIN SOLUTION
    best = next_q.masked_fill(~next_masks, -torch.inf).amax(dim=2)
    return rewards + gamma * mixer(best, next_states) * ~terminated
    # END SOLUTION


# %%
mt.check(team_td_targets)

# %% [markdown] tags=["solution"]
# This uses IGM: a `max` for each agent and one call of the mixer, in place of a call for every
# joint action. The ending is applied *after* mixing. A mixer has biases, so feeding it zeros does
# not give zero.

# %% [markdown]
# ## 5. The whole of QMIX
#
# {{exercise train_qmix}}
#
# Play the `ParallelEnv` `env` for `steps` steps in all, learning by QMIX, and return
# `(networks, mixer)`. `networks` is a list in the order of `env.possible_agents`, and each takes
# observations `[batch, number]` to Q-values `[batch, action]`. The mixer is called as in exercise 3.
# Use your own answers above, but not the kit's trainers or mixers, which earn nothing.
#
# The check runs it for 1,200 steps on two games like the two-step game, for two agents and for
# three. In every state, $Q_{tot}$ of every joint action must come **within 0.6** of its exact value,
# and the agents' own best actions must make a best joint action. The first game earns half the points.
#
# - Observations and `env.state()` are float32 vectors. Actions are `Discrete`, and all are legal.
# - Everybody gets the same reward, and stays until the episode terminates.
# - The mixer must be monotonic, and must use the state.
# - Each update uses the gradient of its own minibatch only.
# - The targets must come from target networks, which you update. Otherwise you earn half the points.
# - Every joint action is judged, so explore uniformly, as the paper did.
#
# You have 120 seconds, and should need about ten.
# These settings work: a hidden layer of 32 for each agent, one Adam at 0.005 for everything, a
# minibatch of 64 after every step, and a copy to the target networks every 25 steps.


# %%
def train_qmix(env, steps, gamma):
    # BEGIN SOLUTION
    agents = env.possible_agents
    seen, infos = env.reset()
    networks = nn.ModuleList(
        nn.Sequential(nn.Linear(len(seen[i]), 32), nn.ReLU(), nn.Linear(32, env.action_space(i).n))
        for i in agents
    )
    mixer = StateMixer(len(agents), len(env.state()))
    optimiser = torch.optim.Adam([*networks.parameters(), *mixer.parameters()], lr=0.005)
    buffer = []

    for step in range(steps):
        before = np.array([seen[i] for i in agents]), env.state()
        joint = [random.randrange(env.action_space(i).n) for i in agents]
        seen, paid, terminations, _, infos = env.step(dict(zip(agents, joint, strict=True)))
        after = np.array([seen[i] for i in agents]), env.state()
        buffer.append((*before, joint, paid[agents[0]], *after, terminations[agents[0]]))
        if not env.agents:
            seen, infos = env.reset()

        if step % 25 == 0:
            target_networks, target_mixer = copy.deepcopy((networks, mixer))
        columns = zip(*random.choices(buffer, k=64), strict=True)
        observations, states, actions, rewards, next_observations, next_states, ended = (
            torch.tensor(np.array(column)) for column in columns
        )
        with torch.no_grad():
            best = [q(next_observations[:, n]).amax(1) for n, q in enumerate(target_networks)]
            targets = rewards + gamma * target_mixer(torch.stack(best, 1), next_states) * ~ended
        played = [q(observations[:, n]).gather(1, actions[:, [n]]) for n, q in enumerate(networks)]
        loss = (targets - mixer(torch.cat(played, 1), states)).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return list(networks), mixer
    # END SOLUTION


# %%
check_5 = mt.check(train_qmix)

# %% [markdown]
# **Try it.** Once that check passes, the next cell runs your QMIX on the lesson's two-step game, and
# prints its three tables of $Q_{tot}$.

# %%
if check_5.passed:
    (first, second), mix = train_qmix(envs.TwoStep(), 1200, 0.99)
    for name, state in zip(["start", "table A", "table B"], torch.eye(3), strict=True):
        pairs = torch.cartesian_prod(first(state[None])[0], second(state[None])[0])
        print(
            name, mix(pairs, state.expand(4, 3)).detach().numpy().reshape(2, 2).round(1), sep="\n"
        )
else:
    print("First pass the check of exercise 5.")

# %% [markdown] tags=["solution"]
# It is lesson 23's DQN, with a mixer between the networks and the loss. There is one loss and one
# optimiser, and no agent has a target of its own: all that it learns comes back through the mixer.
# The mixer is part of the value, so it has a frozen copy too. Replace it with a sum, and you have VDN.

# %% [markdown]
# **Try it** on any game. `mt.field.for_qmix` gives the form above to a team's `ParallelEnv` with
# `Discrete` actions that are all legal. It makes the vectors, shares the reward, and uses
# everybody's observations if the game has no `state()`. Here two of your agents hunt in a very
# small version of PettingZoo's pursuit: a corridor, with prey that does not move.
#
# A real task needs more than the exercise did. Uniform exploration seldom finds a reward that takes
# teamwork, so use an $\epsilon$ that falls, and far more steps. Add masks, as in exercise 4, and
# one network for agents that are alike. `learn.qmix` is the full version.

# %%
if check_5.passed:
    small = {"x_size": 4, "y_size": 1, "obs_range": 3, "n_pursuers": 2, "n_evaders": 1}
    small |= {"surround": False, "n_catch": 1, "freeze_evaders": True, "max_cycles": 4}
    game = pettingzoo.make("parallel", "sisl/pursuit-v6", **small)  # <- your own game goes here
    team = mt.field.for_qmix(game)
    q_of = dict(zip(team.possible_agents, train_qmix(team, 600, 0.9)[0], strict=True))
    player = mt.field.greedy(lambda seen, agent: q_of[agent](torch.tensor(seen)[None])[0])
    print("Yours:", mt.evaluate(team, player, episodes=100), sep="\n")
    print("At random:", mt.evaluate(team, mt.agents.Random(), episodes=100), sep="\n")
else:
    print("First pass the check of exercise 5.")

# %% [markdown]
# ## On paper
#
# These are not graded.
#
# **A. Why 6.5?** Table B pays 0 for (A, A), 8 for (B, B), and 1 for the other two. Show that no sum
# $q_1(a_1) + q_2(a_2)$ fits it. Then find the sum with the least squared error.
#
# BEGIN SOLUTION
#
# In a sum, the two diagonals of the table have the same total, since each has all four of $q_1(A)$,
# $q_1(B)$, $q_2(A)$ and $q_2(B)$. Here their totals are 8 and 2. The errors must close that gap of
# 6, and their squares are least when each of the four is 1.5. So (A, A) gets $-1.5$, (B, B) gets
# 6.5, and the other two get 2.5. That table is a sum: let each agent give $-0.75$ to A and 3.25 to
# B.
#
# END SOLUTION

# %% [markdown]
# **B. What a monotonic mixer can fit.** Give values and a monotonic mixer that fit table B exactly.
# Then prove that none fits the lesson's three-by-three game, in which (A, A) pays 8, A with
# anything else pays $-12$, and the rest pay 0.
#
# BEGIN SOLUTION
#
# Let each agent give 0 to A and 1 to B, and let $x = q_1 + q_2$. The mixer $x + 6 \max(0, x - 1)$
# never falls, and gives 0, 1 and 8.
#
# In the other game, (A, A) pays more than (B, A), so a monotonic mixer needs $q_1(A) > q_1(B)$. But
# (A, B) pays less than (B, B), so it needs $q_1(A) < q_1(B)$. Both cannot be true.
#
# END SOLUTION

# %% [markdown]
# ## Your points

# %%
mt.progress()
