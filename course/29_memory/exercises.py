# %% [markdown]
# # 29 Memory: exercises
#
# You will update a belief in any game, keep both kinds of memory right where one episode ends and
# the next begins, and then write a whole recurrent learner.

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

import random

import numpy as np
import pettingzoo
import torch
from torch import nn

torch.set_num_threads(1)

# %% [markdown]
# ## 1. A belief in any game
#
# {{exercise bayes_filter}}
#
# The lesson's tiger did not move while you listened. In most games the state changes first, and
# then you observe the new one. Return the belief after such a step, and leave the arguments as they
# are.
#
# All three are NumPy arrays. `belief[s]` is the probability of state `s` before the step.
# `transitions[s, t]` is the chance of going from `s` to `t`, given the actions that were played.
# `likelihood[t]` is the chance of the observation that you got, if the new state is `t`.


# %%
def bayes_filter(belief, transitions, likelihood):
    # BEGIN SOLUTION
    weights = (belief @ transitions) * likelihood
    return weights / weights.sum()
    # END SOLUTION


# %%
mt.check(bayes_filter)

# %% [markdown] tags=["solution"]
# The two halves are called *predict* and *correct*. Both of the lesson's cases are here: listening
# has the identity matrix for its transitions, and opening a door has 0.5 everywhere. Note that the
# transitions depend on the *joint* action, which an agent in a team does not know.

# %% [markdown]
# ## 2. Stacks that stop at the start
#
# {{exercise stack_frames}}
#
# A *rollout* is a fixed number of steps of play, so it may hold one episode after another.
# `observations` is a NumPy array `[time, number]`, and the boolean `first[t]` is true where an
# episode starts, as one does at step 0.
#
# Return an array `[time, frames * number]`. Row `t` joins the last `frames` observations, oldest
# first, ending with that of step `t`. Put zeros in place of any from before its episode began, and
# leave the arguments as they are.


# %%
def stack_frames(observations, first, frames):
    # BEGIN SOLUTION
    rows = []
    for observation, is_first in zip(observations, first, strict=True):
        if is_first:
            window = [np.zeros_like(observation)] * frames
        window = [*window[1:], observation]
        rows.append(np.concatenate(window))
    return np.array(rows)
    # END SOLUTION


# %%
mt.check(stack_frames)

# %% [markdown] tags=["solution"]
# A stack that crosses into the episode before raises no error. The network is simply trained on
# inputs that it will never get when you evaluate it, one fresh episode at a time.

# %% [markdown]
# ## 3. Hidden states in a rollout
#
# {{exercise unroll_memory}}
#
# Now do the same for a recurrent network, as any method that learns from rollouts must. A rollout
# has a row for each agent in each copy of the game. It may begin in the middle of an episode, and
# episodes end at different times in different rows. All the arguments but `cell` are tensors:
#
# - `cell(x, h)` takes `[row, number]` and `[row, size]`, and returns the new `h`, like `nn.GRUCell`.
# - `inputs` is `[time, row, number]`.
# - `hidden` is `[row, size]`: the state that the rollout before ended with.
# - `first` is boolean `[time, row]`. Where it is true, that input is the first of an episode, and
#   must be read with a state of zeros.
#
# Return the state after each step, as `[time, row, size]`. Gradients must flow back through the
# steps of an episode. Leave the arguments as they are.


# %%
def unroll_memory(cell, inputs, hidden, first):
    # BEGIN SOLUTION
    states = []
    for x, is_first in zip(inputs, first, strict=True):
        hidden = cell(x, hidden * ~is_first[:, None])
        states.append(hidden)
    return torch.stack(states)
    # END SOLUTION


# %%
mt.check(unroll_memory)

# %% [markdown] tags=["solution"]
# Multiplying by zero stops the gradient as well as the memory, so no episode is blamed for the next
# one. The gradient also stops at the start of the rollout, where `hidden` is just stored numbers.
# That is *truncated* backpropagation through time, and it is why a rollout should be longer than the
# time for which something must be remembered.

# %% [markdown]
# ## 4. A whole recurrent learner
#
# {{exercise train_recurrent_vdn}}
#
# Play the `ParallelEnv` `env` for `steps` steps in all, learning by recurrent VDN from a buffer of
# whole episodes. You may finish the episode that you are in. Return a list of networks, in the order
# of `env.possible_agents`. Each takes one agent's observations, `[time, episode, number]`, to its
# Q-values, `[time, episode, action]`, and starts every call from a hidden state of zeros. The kit's
# trainers earn nothing.
#
# The check runs it for 4,000 steps on two games. Each agent sees a signal, its *cue*, in the first
# step, and in the last it has one right action, which depends on that cue. Every agent must learn
# its right actions. In the first step and in the last, the sum of the agents' best values must come
# **within 0.6** of the exact value. The first game earns half the points. In the second, **episodes
# differ in length**.
#
# - Observations are float32 vectors. Actions are `Discrete`, and all are legal.
# - Everybody gets the same reward, and stays until the episode ends.
# - Let nothing follow an episode's last step, even at a time limit: an agent with memory can count.
# - Both agents may see the same cue and need different actions, so give each its own network.
# - Each update uses the gradient of its own minibatch only.
# - No gradient may flow into a target. The check tests that with 500 steps of a game of chance.
#
# You have 120 seconds, and should need about ten.
# These settings work: uniform exploration, an `nn.GRU` of 32 for each agent, one Adam at 0.01, and a
# minibatch of 32 episodes after every third episode. You need no target networks here.


# %%
def train_recurrent_vdn(env, steps, gamma):
    # BEGIN SOLUTION
    class RecurrentQ(nn.Module):
        def __init__(self, agent):
            super().__init__()
            self.gru = nn.GRU(env.observation_space(agent).shape[0], 32)
            self.head = nn.Linear(32, env.action_space(agent).n)

        def forward(self, observations):
            return self.head(self.gru(observations)[0])

    def play_episode():
        seen, infos = env.reset()
        observations, actions, rewards, goes_on = [[seen[i] for i in agents]], [], [], []
        while env.agents:
            joint = {i: random.randrange(env.action_space(i).n) for i in agents}
            seen, paid, *_ = env.step(joint)
            observations.append([seen[i] for i in agents])
            actions.append(list(joint.values()))
            rewards.append(float(paid[agents[0]]))
            goes_on.append(bool(env.agents))
        is_real = [True] * len(actions)
        parts = np.array(observations), actions, rewards, goes_on, is_real
        return [torch.tensor(part) for part in parts]

    agents, buffer, played = env.possible_agents, [], 0
    networks = nn.ModuleList(RecurrentQ(agent) for agent in agents)
    optimiser = torch.optim.Adam(networks.parameters(), lr=0.01)
    while played < steps:
        buffer.append(play_episode())
        played += len(buffer[-1][1])
        if len(buffer) % 3:
            continue

        columns = zip(*random.choices(buffer, k=32), strict=True)
        observations, actions, rewards, goes_on, is_real = map(nn.utils.rnn.pad_sequence, columns)
        q_tot, best_next = 0, 0  # each becomes [time, episode]
        for n, network in enumerate(networks):
            q = network(observations[:, :, n])
            q_tot = q_tot + q[:-1].gather(2, actions[:, :, [n]])[:, :, 0]
            best_next = best_next + q[1:].detach().amax(dim=2)
        td_errors = rewards + gamma * best_next * goes_on - q_tot
        optimiser.zero_grad()
        td_errors[is_real].square().mean().backward()
        optimiser.step()
    return list(networks)
    # END SOLUTION


# %%
check_4 = mt.check(train_recurrent_vdn)

# %% [markdown] tags=["solution"]
# One unroll gives both the played values and, shifted by a step, the targets. Unrolling the *next*
# observations by themselves is a common mistake: that history lacks its first step, which here is
# the cue. Padding comes after an episode, so it cannot change the real steps' values, but its errors
# must be left out of the loss. Put lesson 24's mixer in place of the sum, and you have recurrent QMIX.
#
# Lesson 23 looked past a time limit. That is risky here, because no history so long is ever trained,
# and its values may drift anywhere. So this learner treats the limit as a rule of the game.

# %% [markdown]
# **Try it** on any game. `mt.field.for_qmix` gives the form above to a team's `ParallelEnv`. Here it
# is PettingZoo's pursuit, in a corridor where each hunter sees only the cells beside it.
#
# A policy with memory needs a `reset` method, which the kit calls before each episode. This one keeps
# each agent's history, and reads it all again at every step. To carry the hidden state would be quicker.
#
# A real task needs an $\epsilon$ that falls, target networks and far more steps.
# `learn.vdn(env, replay=True, memory=True)` is the full version.


# %%
class Remembering:
    def __init__(self, agents, networks):
        self.networks = dict(zip(agents, networks, strict=True))
        self.reset()

    def reset(self):
        self.histories = {agent: [] for agent in self.networks}

    def __call__(self, observation, agent):
        self.histories[agent].append(torch.tensor(observation))
        history = torch.stack(self.histories[agent])[:, None]  # one episode
        return int(self.networks[agent](history)[-1, 0].argmax())


if check_4.passed:
    small = {"x_size": 5, "y_size": 1, "obs_range": 3, "n_pursuers": 2, "n_evaders": 1}
    small |= {"surround": False, "n_catch": 1, "freeze_evaders": True, "max_cycles": 4}
    game = pettingzoo.make("parallel", "sisl/pursuit-v6", **small)  # <- your own game goes here
    team = mt.field.for_qmix(game)
    player = Remembering(team.possible_agents, train_recurrent_vdn(team, 2000, 0.9))
    print("Yours:", mt.evaluate(team, player, episodes=100), sep="\n")
    print("At random:", mt.evaluate(team, mt.agents.Random(), episodes=100), sep="\n")
else:
    print("First pass the check of exercise 4.")

# %% [markdown]
# ## On paper
#
# These are not graded.
#
# **A. When to open.** Your teammate always listens, and the left has a lead of $d$ growls. What is
# your belief that the tiger is on the left? In the last round, what is the smallest lead at which
# opening the right door is better than listening?
#
# BEGIN SOLUTION
#
# Each growl from the left multiplies the odds of "left" by $0.85 / 0.15$, and each from the right
# divides them by that. So the belief is $b = 1 / \big(1 + (0.15 / 0.85)^d\big)$. Opening pays
# $9b - 101(1 - b)$ and listening pays $-2$, so you need $b > 0.9$. A lead of 1 gives 0.85, and a
# lead of 2 gives 0.97, so the answer is 2.
#
# END SOLUTION

# %% [markdown]
# **B. Where 5.19 comes from.** Both agents listen twice. Then each opens the door away from the
# growls if its two agreed, and otherwise listens. Compute the team's expected return from the
# lesson's table.
#
# BEGIN SOLUTION
#
# Given the tiger's side, the agents hear independently. Each opens the gold's door with probability
# $g = 0.85^2 = 0.7225$, opens the tiger's with $t = 0.15^2 = 0.0225$, and listens with $l = 0.255$.
# The last round is worth
#
# $$20 g^2 - 50 t^2 - 2 l^2 + 2\,(9 g l - 101 t l - 100 g t) = 9.19.$$
#
# The first two rounds cost 4, which leaves 5.19.
#
# END SOLUTION

# %% [markdown]
# ## Your points

# %%
mt.progress()
