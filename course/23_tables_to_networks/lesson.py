# %% [markdown]
# # 23 From tables to networks
#
# **Q-learning keeps a row for each state. What do you do in a game that never shows you the same
# state twice?**
#
# In about 50 minutes you will know enough PyTorch to read most RL code, and have built the parts of
# the **deep Q-network**, or **DQN**, the method that learnt Atari games from their pixels. You will
# see what each part is for by taking it away, and why one of them does harm when other agents learn
# too. You need lessons 20 and 21, and the `deep` extra, which is PyTorch: `python run.py add deep`.
# The whole notebook takes a minute or two to run.
#
# Here is CartPole, played at random. Push the cart left or right; each step with the pole up pays
# 1, for at most 500 steps.

# %%
import marl_teach as mt

mt.field.require("deep")

import copy
import os
import random
from collections import deque
from functools import partial

import gymnasium
import numpy as np
import torch
from torch import nn

from marl_teach import envs, learn
from marl_teach.drawing.plots import chart

torch.set_num_threads(1)  # quickest, for networks as small as ours
os.environ["SDL_VIDEODRIVER"] = "dummy"  # pygame draws the cart, and need not look for a screen
cartpole = gymnasium.make("CartPole-v1", render_mode="rgb_array")
mt.watch(mt.record(cartpole, seed=0))

# %% [markdown]
# An observation is four real numbers: the position and velocity of the cart and of the pole. A table
# would need a new row at every step. You could round each number into 20 bins, but that is
# $20^4$ rows, and what is learnt in one row tells its neighbours nothing.
#
# So we replace the table with a function $Q_\theta(o, a)$, whose **weights** $\theta$ we can
# adjust. This is **function approximation**, and our function will be a neural network. Similar
# observations then get similar values, which is called **generalisation**. It is the reason to use
# a network, and also the cause of most of the trouble in this lesson.
#
# ## Just enough PyTorch
#
# A **tensor** is PyTorch's array, and works much as NumPy's does. What it adds is **automatic
# differentiation**. Mark a tensor with `requires_grad`, and PyTorch records what you compute from
# it. Then `backward()` applies the chain rule, and leaves in `.grad` the **gradient**: the
# derivative of the result with respect to each number in the tensor.
#
# **Predict.** The derivative of $w^2$ at 3 is 6. What does the second pass print?

# %%
w = torch.tensor(3.0, requires_grad=True)
for _ in range(2):
    (w**2).backward()
    print(w.grad)

# %% [markdown]
# <details><summary>Answer</summary>
#
# It prints 12. `backward` *adds* to `.grad`, so you must clear it before each step. Forgetting that raises no
# error.
#
# </details>
#
# A **neural network** is a chain of layers. `Linear` multiplies by a matrix of weights and adds a
# bias. `ReLU` replaces negative numbers with 0, and without it the whole chain could draw only a
# straight line. The first axis of the input is the **batch**: many examples, handled at once.


# %%
def make_network(inputs, outputs):
    return nn.Sequential(
        nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, outputs)
    )


torch.manual_seed(0)
q_network = make_network(4, 2)  # from an observation to a value for each action
q_network(torch.randn(3, 4))

# %% [markdown]
# The `grad_fn` is the record of how those numbers were made. NumPy has no place for it, which
# leads to the first error that everybody meets. `.detach()` gives the numbers without the record,
# and inside `with torch.no_grad():` none is kept.

# %%
try:
    q_network(torch.zeros(4)).numpy()
except RuntimeError as error:
    print("RuntimeError:", error)

# %% [markdown]
# To train, you compute a **loss**: one number that says how wrong the network is. An **optimiser**
# then moves every weight a little in the direction that lowers the loss, which is **gradient
# descent**. We use Adam, which adapts the step size of each weight. Its `lr`, the **learning
# rate**, scales them all. These three lines are in nearly every PyTorch program.


# %%
def descend(optimiser, loss):
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


# %% [markdown]
# ## Trouble 1: a network forgets
#
# Try it on something easier than a game: learning a sine wave from 600 examples, one at a time.
# But deliver them as an agent would meet them, walking from left to right.
#
# We will train two networks. One learns from each example as it comes. The other keeps them all in
# a list, and at each step learns from a **minibatch** of 32, drawn from the list at random.
#
# **Predict.** Both have seen the whole wave. What does each draw afterwards?

# %%
xs = torch.linspace(-4, 4, 600)[:, None]
ys = torch.sin(xs)


def learn_wave(replay):
    torch.manual_seed(0)
    network = make_network(1, 1)
    optimiser = torch.optim.Adam(network.parameters(), lr=0.005)
    for step in range(len(xs)):
        rows = torch.randint(step + 1, (32,)) if replay else [step]
        descend(optimiser, (network(xs[rows]) - ys[rows]).square().mean())
    return network(xs).detach()


replayed, latest = learn_wave(replay=True), learn_wave(replay=False)
figure, axes = chart()
axes.plot(xs, ys, color="grey", linestyle=":", label="the wave")
axes.plot(xs, replayed, label="from everything so far")
axes.plot(xs, latest, label="from the latest example")
axes.set_xlabel("x, in the order met")
axes.legend(loc="upper left", bbox_to_anchor=(0.1, 1))
figure

# %% [markdown]
# <details><summary>Answer</summary>
#
# The network that learnt only from the latest example is right only near the end of its walk. In a
# table, an update changes one entry. In a network every weight serves many inputs, so fitting
# this one spoils the others. That is **catastrophic forgetting**.
#
# </details>
#
# The remedy is DQN's first idea, **experience replay**. A **transition** is one step of play: an
# observation, the action, the reward and the next observation. Keep old transitions in a **replay
# buffer**, and learn from random ones. This also gets many updates out of each step of play.
# Q-learning may do it because it is off-policy: its target does not depend on who chose the action,
# or when.

# %%
buffer = deque(maxlen=10_000)  # when it is full, the oldest transitions drop out
cartpole.action_space.seed(0)
observation, info = cartpole.reset(seed=0)
for _ in range(1000):
    action = cartpole.action_space.sample()
    after, reward, terminated, truncated, info = cartpole.step(action)
    buffer.append((observation, action, np.float32(reward), after, terminated))
    observation = cartpole.reset()[0] if terminated or truncated else after


def sample(buffer, size):
    """Observations, actions, rewards, next observations and terminations: a tensor of each."""
    columns = zip(*random.choices(buffer, k=size), strict=True)
    return [torch.tensor(np.array(column)) for column in columns]


[tuple(column.shape) for column in sample(buffer, 64)]

# %% [markdown]
# ## Trouble 2: the target moves
#
# The wave did not change while we fitted it. Q-learning's target,
# $r + \gamma \max_{a'} Q_\theta(o', a')$, is made by the same network that we are changing. And
# $o'$ looks much like $o$, so raising the value of $o$ raises its own target too.
#
# Here is the smallest example. The network has one weight, $w$, and gives an observation $x$ the
# value $wx$. We train on a single transition, from $x = 1$ to $x = 2$, which pays nothing. Nothing
# else pays either, so the true values are 0.
#
# **Predict.** Where does $w$ go?

# %%
for refresh in [1, 50]:
    weight = 1.0
    for step in range(200):
        if step % refresh == 0:
            frozen = weight
        target = 0 + 0.9 * (frozen * 2)
        weight += 0.1 * (target - weight * 1)
    print(f"target refreshed every {refresh:2} steps: w = {weight:,.0f}")

# %% [markdown]
# <details><summary>Answer</summary>
#
# It grows to millions. Each step towards the target pushes the target further away, and no
# transition from $x = 2$ ever comes to correct it. This needs three things together, known as the
# **deadly triad**: function approximation, bootstrapping (making a target from your own estimate),
# and learning off-policy. DQN has all three.
#
# </details>
#
# The second line shows DQN's second idea. Make the targets with a **target network**, a frozen copy
# with weights $\theta^-$, and refresh it only occasionally. Between refreshes, learning is ordinary
# curve fitting. As you see, that slows the problem and does not remove it: $w$ still grows. But in
# a real game, other experience then has time to correct it.
#
# ## DQN
#
# So the loss is [lesson 21](21_values_and_planning.ipynb)'s TD error, squared, and averaged over a minibatch:
#
# $$\delta = r + \gamma \max_{a'} Q_{\theta^-}(o', a') - Q_\theta(o, a) \qquad L(\theta) = \text{mean}(\delta^2)$$
#
# <details><summary>The mathematics</summary>
#
# **Semi-gradient TD.** Draw a transition $(o, a, r, o')$ from the buffer. Its target is
# $y = r + \gamma \max_{a'} Q_{\theta^-}(o', a')$, or just $r$ if the game terminated. Treat $y$ as
# a constant. Then the gradient of $\delta^2 / 2$ is $-\delta\, \nabla_\theta Q_\theta(o, a)$, and a
# step of size $\alpha$ is
#
# $$\theta \leftarrow \theta + \alpha\, \delta\, \nabla_\theta Q_\theta(o, a).$$
#
# In a table, $\nabla_\theta Q$ is 1 for one entry and 0 for the others, so this is lesson 21's
# Q-learning. It is called a **semi-gradient**, because it ignores that $y$ comes from the weights
# too. So it need not be the gradient of any function, and it can diverge. In the example with one
# weight and no target network, $\delta = 2\gamma w - w$ and $\nabla Q = 1$. Each step multiplies
# $w$ by $1 + \alpha(2\gamma - 1)$, which is more than 1 whenever $\gamma > 1/2$.
#
# Why not use the whole gradient? For a given $o$ and $a$,
#
# $$\mathbb{E}[\delta^2] = \big(\mathbb{E}[y] - Q_\theta(o, a)\big)^2 + \text{Var}(y).$$
#
# The Bellman equation asks only that the first term be 0. The whole gradient would also reduce the
# second, by making the values of different next states more alike than they really are.
#
# **Overestimation.** At the next observation, let the true action values be $q_a$, with the best
# action $a^*$. Let the estimates $Q_a$ be noisy, but right on average: $\mathbb{E}[Q_a] = q_a$. The
# largest estimate is never less than $Q_{a^*}$, so
#
# $$\mathbb{E}\big[\max_a Q_a\big] \ge \mathbb{E}[Q_{a^*}] = \max_a q_a.$$
#
# The left side is larger if the noise can make another action look better. That is **overestimation
# bias**, and bootstrapping passes it back to earlier states.
#
# **Double Q-learning** chooses $\hat a = \arg\max_a Q_a$, and takes its value from a second
# estimate $Q'$, whose noise is independent. The choice then says nothing about that noise, so
#
# $$\mathbb{E}[Q'_{\hat a}] = \mathbb{E}[q_{\hat a}] \le \max_a q_a.$$
#
# Double DQN uses the target network for $Q'$. That is an older copy of $Q$, and not independent of
# it, so the bias is reduced but not removed.
#
# </details>


# %%
def td_loss(network, target_network, batch, gamma):
    observations, actions, rewards, next_observations, terminated = batch
    with torch.no_grad():
        ahead = target_network(next_observations).amax(dim=1)
        targets = rewards + gamma * ahead * ~terminated
    values = network(observations).gather(1, actions[:, None])[:, 0]  # of the actions played
    return (targets - values).square().mean()


td_loss(q_network, copy.deepcopy(q_network), sample(buffer, 64), gamma=0.9)

# %% [markdown]
# Note the `[:, 0]`. Without it, `values` would have the shape `[64, 1]`, and subtracting it from
# `[64]` would broadcast to `[64, 64]`: every value against every target. The loss would still be
# one number and would still fall, while the network learnt one value for everything.
#
# That is enough to learn from our buffer, although it holds only 1,000 steps of random play.
#
# **Predict.** Random play lasts about 22 steps on average. Can an agent that has seen nothing else
# do better?

# %%
torch.manual_seed(0)
random.seed(0)
student = make_network(4, 2)
adam = torch.optim.Adam(student.parameters(), lr=0.002)
for update in range(1500):
    if update % 50 == 0:
        frozen_student = copy.deepcopy(student)
    descend(adam, td_loss(student, frozen_student, sample(buffer, 64), gamma=0.9))


def greedy(observation, agent):
    return int(student(torch.tensor(observation)).argmax())


lasted = {}
for name, policy in [("random", None), ("greedy", greedy)]:
    lasted[name] = mt.evaluate("CartPole-v1", policy, episodes=50).mean["agent"]
    print(f"{name}: {lasted[name]:.0f} steps")

# %% [markdown]
# <details><summary>Answer</summary>
#
# Yes, far better. No episode in the buffer was good, but many single steps were, and the $\max$
# combines them. It cannot learn about situations that random play never reached, such as the end of
# the track.
#
# </details>
#
# For those it has to continue playing as it learns. DQN repeats four steps:
#
# ```mermaid
# flowchart LR
#     accTitle: The loop of DQN
#     accDescr: The Q-network plays, transitions go into a replay buffer, and minibatches from it give a loss that trains the Q-network. The targets come from a target network, which is an occasional copy.
#     Q["Q-network"] -- "1. play" --> E["game"]
#     E -- "2. store" --> B[("replay<br>buffer")]
#     B -- "minibatch" --> L["TD loss"]
#     L -- "3. descend" --> Q
#     Q -. "4. copy" .-> T["target<br>network"]
#     T -- "targets" --> L
# ```
#
# 1. Play a step, ε-greedily.
# 2. Put the transition in the buffer.
# 3. Descend `td_loss` on a minibatch.
# 4. Occasionally, refresh the target network.
#
# You will write that loop in the exercises. Here we use the kit's, `learn.dqn`, which has a switch
# for each idea. We turn off its later refinements, to leave the method as you have just seen it.
# Watch the learning curve grow.

# %%
plain = partial(
    learn.dqn,
    steps=10_000,
    gamma=0.95,
    learning_rate=0.005,
    hidden=64,
    worlds=2,
    rollout=4,  # so 8 steps of play...
    updates=1,  # ...for each gradient step
    minibatch=64,
    target_every=25,
    layer_norm=False,
    double=False,
    centre=False,
)
first_run = plain("CartPole-v1", seed=0)

# %% [markdown]
# An experiment that removes one part of a method, and changes nothing else, is an **ablation**. We
# do two, with three seeds each.
#
# **Predict.** Which matters more: replay, or the target network? These runs take about a minute.

# %%
variants = {
    "DQN": lambda env, seed: first_run if seed == 0 else plain(env, seed=seed),
    "no replay": partial(plain, replay=False),
    "no target network": partial(plain, target_network=False),
}
ablation = mt.compare("CartPole-v1", variants, seeds=3, episodes=5)
print(ablation)
ablation.plot()

# %% [markdown]
# Returns are noisy, so look at the values too. With rewards of 1 and $\gamma = 0.95$, nothing can
# be worth more than $1 / (1 - \gamma) = 20$. This is what each run thinks that an upright pole is
# worth.

# %%
for name, policies in ablation.policies.items():
    print(f"{name:18}", *(f"{policy.outputs(np.zeros(4)).max():8.1f}" for policy in policies))

# %% [markdown]
# <details><summary>Answer</summary>
#
# Replay, but only the curves show it clearly. Without replay the agent learns, forgets, and learns
# again. Its final score depends on where in that cycle training happened to stop, so one seed may
# score far more than the others. Imagine reading a paper that reported only that one.
#
# Three seeds cannot show a difference in return with and without the target network. That may
# surprise you, but in CartPole a value can be far too high and still rank the two actions
# correctly. The values do show a difference: without the target network, they are further above 20.
#
# Even the full DQN tends to go over 20. One known cause is that a $\max$ of noisy estimates prefers
# those whose noise is positive, and exercise 3 has the usual remedy. When a run of your own goes
# wrong, first compare its values with the most that the game can pay. That test takes seconds.
#
# </details>
#
# Here is the best of the three full runs.

# %%
best_seed = int(np.argmax(ablation.returns["DQN"]))
mt.watch(mt.record(cartpole, ablation.policies["DQN"][best_seed], seed=0, max_steps=150))

# %% [markdown]
# ## Trouble 3: the others learn too
#
# The simplest way to use DQN with several agents is to give each its own, and let it treat the rest
# as part of the world. That is **independent DQN**, and it is what `learn.dqn` does with a
# PettingZoo game. (Agents of one kind share a network, unless you pass `share=False`.)
#
# But replay assumes that an old transition is still a fair sample of what the action does. With a
# teammate who is learning, the world is **non-stationary**: what an action does changes over time.
# The buffer then describes a teammate that no longer exists.
#
# In this circus act, the *trapeze*, a flyer leaps through the air to a catcher. The catcher earns 1
# for choosing to catch, whatever the flyer does. The flyer earns 1 for a leap that is caught, loses
# 4 for one that is not, and gets 0 for staying. You are the flyer, and your catcher is a beginner.

# %%
trapeze = partial(
    envs.MatrixGame,
    [[(1, 1), (1, 0)], [(0, -4), (0, 0)]],
    action_names=[["catch", "miss"], ["leap", "stay"]],
)
mt.play(trapeze(rounds=10), seat="player_1", seed=0)

# %% [markdown]
# With a catcher who plays at random, a leap is worth $(1 - 4) / 2 = -1.5$, so the flyer should
# stay. The catcher soon learns to catch, and from then on the flyer should leap.
#
# **Predict.** One pair of learners remembers everything. Another remembers only the last 300
# rounds. Which flyer leaps at the end? The score is the flyer's value for a leap.


# %%
def value_of_a_leap(policy):
    observations, infos = trapeze().reset()
    return policy.outputs(observations["player_1"], "player_1")[0]


pair = partial(learn.dqn, steps=6000, share=False, hidden=16, updates=8, learning_rate=0.01)
memories = {"remembers everything": pair, "remembers 300": partial(pair, capacity=300)}
staleness = mt.compare(trapeze, memories, seeds=3, measure=value_of_a_leap)
print(staleness)
staleness.plot()

# %% [markdown]
# <details><summary>Answer</summary>
#
# The one that forgets. To the flyer with the long memory a leap still looks worse than staying,
# although by the end its catcher has learnt to catch. It leapt most often early, while both were
# exploring, so many of the leaps in its buffer are from the time when the catcher often missed.
# Once it has learnt to stay, it gets new evidence only when it explores.
#
# </details>
#
# So there is a conflict. A network needs old experience, but other learners make old experience
# **stale**: no longer true. There are three common remedies:
#
# - Keep the buffer short, or use only fresh play from many worlds at once, as PPO does (lessons 16
#   and 28).
# - Add to each observation a **fingerprint** of when it was seen, such as $\epsilon$ at the time,
#   so that the network can distinguish the old teammate from the new.
# - Learn the value of the *joint* action, which is everybody's actions together. "A leap that was
#   caught paid 1" stays true. Lessons 24 and 25 do this.
#
# ## Recap
#
# | Trouble | Because | Remedy |
# | :-- | :-- | :-- |
# | Too many states | a table does not generalise | a network |
# | Forgetting | consecutive steps are alike, and share weights | a replay buffer |
# | Diverging values | the network makes its own targets | a target network |
# | Stale experience | the other agents have changed | a short memory, or joint values |
#
# - A PyTorch step is a loss, `zero_grad`, `backward` and `step`. Targets are made under `no_grad`.
# - DQN is Q-learning, with a network fitted to replayed transitions.
# - Its bugs seldom raise errors. Check shapes, compare values with what is possible, and use several
#   seeds.
#
# `learn.dqn(env)` takes any game with discrete actions, your own included, and obeys its masks.
#
# **Further reading.** Mnih and others, [*Human-Level Control through Deep Reinforcement
# Learning*](https://www.nature.com/articles/nature14236) (2015). Van Hasselt, Guez and Silver,
# [*Deep Reinforcement Learning with Double Q-learning*](https://arxiv.org/abs/1509.06461) (2016).
# Sutton and Barto, [*Reinforcement Learning: An
# Introduction*](http://incompleteideas.net/book/the-book-2nd.html) (2018), chapter 11, has the
# deadly triad and the example with one weight. Foerster and others, [*Stabilising Experience Replay
# for Deep Multi-Agent Reinforcement Learning*](https://arxiv.org/abs/1702.08887) (2017), introduces
# fingerprints.
