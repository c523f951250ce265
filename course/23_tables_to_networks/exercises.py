# %% [markdown]
# # 23 From tables to networks: exercises
#
# You will write four parts of a modern DQN, and then the whole algorithm. In each part it is easy
# to make a mistake that raises no error.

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
import torch
from torch import nn

from marl_teach.checks.lesson_23_tables_to_networks import practice_rooms

torch.set_num_threads(1)

# %% [markdown]
# ## 1. The action that was played
#
# {{exercise chosen_q_values}}
#
# With several agents, tensors grow more axes, such as `[time, agent, action]`. `q_values` has any
# number of axes, of which the last is the action. `actions` holds whole numbers, and has all those
# axes but the last. Return the value of each action played, in the shape of `actions`. A gradient
# must be able to flow back through your result.


# %%
def chosen_q_values(q_values, actions):
    # BEGIN SOLUTION
    return q_values.gather(-1, actions[..., None])[..., 0]
    # END SOLUTION


# %%
mt.check(chosen_q_values)

# %% [markdown] tags=["solution"]
# `gather` looks up an index along one axis and leaves the others alone, so the index needs that
# axis too. Removing it by position is safer than `squeeze()`, which would also remove the batch
# axis whenever a batch has one row.

# %% [markdown]
# ## 2. A target that follows slowly
#
# {{exercise polyak_update}}
#
# The lesson's target network stays fixed, and is then replaced all at once. Many methods move it a
# little after every step, which is called **Polyak averaging**:
#
# $$\theta^- \leftarrow (1 - \tau)\, \theta^- + \tau\, \theta$$
#
# `target` and `online` are networks of the same shape. Change every parameter $\theta^-$ of
# `target` in that way, and leave `online` alone. Afterwards the two must still be separate
# networks.


# %%
def polyak_update(target, online, tau):
    # BEGIN SOLUTION
    with torch.no_grad():
        for old, new in zip(target.parameters(), online.parameters(), strict=True):
            old.copy_((1 - tau) * old + tau * new)
    # END SOLUTION


# %%
mt.check(polyak_update)

# %% [markdown] tags=["solution"]
# A method whose name ends in `_` changes its tensor in place. Plain `old = ...` would point the
# loop's variable at a new tensor, and leave the network as it was. The target lags by about
# $1/\tau$ steps, so $\tau = 0.01$ is much like copying every 100.

# %% [markdown]
# ## 3. Double DQN
#
# {{exercise double_dqn_targets}}
#
# The largest of several noisy estimates is usually one whose noise is positive, so a `max`
# overestimates. **Double DQN** lets one network choose the action and the other say what it is
# worth:
#
# $$y = r + \gamma\, Q_{\theta^-}(o', a')$$
#
# Here $a'$ is the legal action with the highest $Q_\theta(o', a')$.
#
# `next_online` and `next_target` are those two networks' values, as `[batch, action]`. `next_masks`
# has that shape too, and is `True` for what is legal; when the game has terminated, it may be that
# no action is legal. `rewards` and the boolean `terminated` and `truncated` are `[batch]`. Return
# the targets $y$, as `[batch]`, treating each kind of ending as it should be treated.


# %%
def double_dqn_targets(rewards, next_online, next_target, next_masks, terminated, truncated, gamma):
    # BEGIN SOLUTION
    best = next_online.masked_fill(~next_masks, -torch.inf).argmax(dim=1)
    ahead = next_target[torch.arange(len(best)), best]
    return torch.where(terminated, rewards, rewards + gamma * ahead)
    # END SOLUTION


# %%
mt.check(double_dqn_targets)

# %% [markdown] tags=["solution"]
# `truncated` goes unused: it says that we stopped looking, and not that the rewards stopped. The
# mask matters more than it did with a table. An illegal action is never played, so nothing ever
# corrects what the network says about it, and a `max` would put that wrong value into the targets.

# %% [markdown]
# ## 4. A loss, and its gradient
#
# {{exercise huber_td_loss}}
#
# One huge TD error, squared, can outweigh the rest of a minibatch. The DQN paper used the **Huber
# loss**, which is $\delta^2 / 2$ while $|\delta| \le 1$, and $|\delta| - 1/2$ beyond that.
#
# `batch` is `(observations, actions, rewards, next_observations, terminated)`, as in the lesson.
# There is no target network this time: `network` makes its own Q-learning targets. Return the mean
# Huber loss of the TD errors, as a tensor. The check also takes its gradient, which must move the
# values towards the targets, and never the targets towards the values.


# %%
def huber_td_loss(network, batch, gamma):
    # BEGIN SOLUTION
    observations, actions, rewards, next_observations, terminated = batch
    with torch.no_grad():
        targets = rewards + gamma * network(next_observations).amax(dim=1) * ~terminated
    errors = (targets - network(observations)[torch.arange(len(actions)), actions]).abs()
    return torch.where(errors <= 1, errors**2 / 2, errors - 0.5).mean()
    # END SOLUTION


# %%
mt.check(huber_td_loss)

# %% [markdown] tags=["solution"]
# Without `no_grad` the loss is exactly the same number, so no printout shows the bug. But its
# gradient also pulls the next observation's value towards this one's, although it is the next one
# that knows more. Ignoring the target's dependence on the weights is called a **semi-gradient**.
# PyTorch has the last two lines as `nn.functional.huber_loss`.

# %% [markdown]
# ## 5. The whole of DQN
#
# {{exercise train_dqn}}
#
# Play the Gymnasium environment `env` for `steps` steps in all, learning by DQN, and return your
# network. It takes a float tensor `[batch, number]`, and gives Q-values as `[batch, action]`. Write
# it yourself: calling the kit's trainers earns nothing.
#
# The check runs it for 1,500 steps on two small games that it generates. The value of every legal
# action must come **within 0.35** of $Q^*$. The first game earns half the points.
#
# - Observations are a `Box` with one axis, and actions are `Discrete`.
# - `info["action_mask"]`, from `reset` and from `step`, has a 1 for each legal action. An illegal
#   action may be neither played nor used in a target.
# - Episodes end in both ways, and some are truncated very soon.
# - The second game moves to another room halfway through, and you are judged on both rooms.
# - Bad actions are judged too, so explore a lot.
# - Each update uses the gradient of its own minibatch only.
# - The targets must come from a target network, which you update. Otherwise you earn half the points.
#
# You have 90 seconds, and should need about ten.
# These settings work: a hidden layer of 64, Adam at 0.005, a minibatch of 64 after every step,
# $\epsilon = 0.7$, and a copy to the target network every 25 steps.


# %%
def train_dqn(env, steps, gamma):
    # BEGIN SOLUTION
    inputs, outputs = env.observation_space.shape[0], env.action_space.n
    network = nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, outputs))
    target_network = copy.deepcopy(network)
    optimiser = torch.optim.Adam(network.parameters(), lr=0.005)
    buffer = []

    observation, info = env.reset()
    for step in range(steps):
        legal = np.flatnonzero(info["action_mask"])
        if random.random() < 0.7:
            action = random.choice(legal)
        else:
            with torch.no_grad():
                action = legal[network(torch.tensor(observation))[legal].argmax()]
        after, reward, terminated, truncated, info = env.step(action)
        buffer.append((observation, action, reward, after, info["action_mask"] == 1, terminated))
        observation = after
        if terminated or truncated:
            observation, info = env.reset()

        columns = zip(*random.choices(buffer, k=64), strict=True)
        seen, actions, rewards, seen_next, masks, ended = (
            torch.tensor(np.array(column)) for column in columns
        )
        with torch.no_grad():
            ahead = target_network(seen_next).masked_fill(~masks, -torch.inf).amax(dim=1)
            targets = rewards + gamma * torch.where(ended, 0, ahead)
        loss = (targets - network(seen)[torch.arange(64), actions]).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if step % 25 == 0:
            target_network.load_state_dict(network.state_dict())
    return network
    # END SOLUTION


# %%
check_5 = mt.check(train_dqn)

# %% [markdown]
# **Try it.** `practice_rooms()` gives a game like the check's second, with its observations and
# their exact values for a discount of 0.6, so you can use it for debugging too. Once the check
# passes, the next cell shows your values beside the exact ones. Look at what your network believes
# about the illegal actions, marked `nan`.

# %%
if check_5.passed:
    practice, observations, exact = practice_rooms()
    learnt = train_dqn(practice, 1500, 0.6)(torch.tensor(observations))
    for yours, right in zip(learnt.detach().numpy(), exact, strict=True):
        print("yours", *map("{:5.1f}".format, yours), "    exact", *map("{:5.1f}".format, right))
else:
    print("First pass the check of exercise 5.")

# %% [markdown] tags=["solution"]
# The buffer keeps what happened, and never a target: targets are computed again at each replay,
# from what is known by then. The transition is stored before the reset, so a truncated episode
# bootstraps from its own last observation. `torch.where` is used in place of a product, because in
# a finished game nothing may be legal, and $0 \times -\infty$ is NaN.

# %% [markdown]
# **Try it** on any game. `mt.field.for_dqn` gives the form above to a Gymnasium game with
# `Discrete` actions: it turns each observation into a vector, and adds the mask. Here your DQN
# balances Gymnasium's pole, and earns 1 for each step that it lasts.
#
# A real task needs more than the exercise did: tens of thousands of steps or more, an $\epsilon$
# that falls, a buffer of limited size, and inputs of similar scale. One run also says little, so
# try it again. `learn.dqn` is the full version.

# %%
if check_5.passed:
    game = mt.field.for_dqn("CartPole-v1")  # <- your own game goes here
    q_network = train_dqn(game, 1500, 0.95)
    player = mt.field.greedy(lambda seen, agent: q_network(torch.tensor(seen)))
    print("Yours:", mt.evaluate(game, player, episodes=10), sep="\n")
    print("At random:", mt.evaluate(game, mt.agents.Random(), episodes=10), sep="\n")
else:
    print("First pass the check of exercise 5.")

# %% [markdown]
# ## On paper
#
# These are not graded.
#
# **A. The bias of a maximum.** There are $n$ actions, and each is really worth 0. Each estimate is
# $+1$ or $-1$ with equal probability, independently of the others. What is the expected value of
# the largest estimate, for $n = 2$ and for $n = 10$? What does double Q-learning expect, with a
# second, independent set of estimates?
#
# BEGIN SOLUTION
#
# The largest is $-1$ only if all $n$ are, which has probability $2^{-n}$. So its mean is
# $1 - 2 \cdot 2^{-n}$: 0.5 for two actions, and 0.998 for ten. Whichever action the first set
# chooses, its second estimate has a mean of 0, so double Q-learning expects 0.
#
# END SOLUTION

# %% [markdown]
# **B. What stops the divergence?** In the lesson, $Q = wx$, and the only transition went from
# $x = 1$ to $x = 2$. Add a second, in which the game terminates from $x = 2$. Neither pays
# anything. Draw each half of the time, and use no target network. What is the mean semi-gradient
# update of $w$? Does $w$ still diverge?
#
# BEGIN SOLUTION
#
# The first transition has $\delta = 2\gamma w - w$ and $\nabla Q = 1$. The second has
# $\delta = -2w$ and $\nabla Q = 2$. So the mean update is
# $\frac{\alpha}{2}(2\gamma - 1 - 4)\,w = -\alpha\,(2.5 - \gamma)\,w$. For a small $\alpha$, that
# takes $w$ to 0 with any discount. The two transitions now come as often as they do in play, so the
# learning is on-policy, and one part of the deadly triad is gone.
#
# END SOLUTION

# %% [markdown]
# ## Your points

# %%
mt.progress()
