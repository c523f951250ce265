# %% [markdown]
# # 29 Memory
#
# **What you see now is not enough to act on. What should you remember?**
#
# In about 50 minutes you will have computed a **belief**, written a **GRU**, looked at what it
# learns to remember, and trained a team that has one. You need lesson 24, and the `deep` extra. The
# whole notebook takes under a minute to run.
#
# This is **Dec-Tiger**. One door hides gold and the other a tiger, and you have three rounds. If
# you and your teammate both listen, each of you hears the tiger's noise, a *growl*, which comes
# from the tiger's side 85% of the time. You cannot talk, and you do not hear your teammate's
# growls. If anybody opens a door, the tiger is placed at random again, and that round's growls are
# random.
#
# | The team's reward | Teammate listens | Teammate opens the gold's door | Teammate opens the tiger's door |
# | :-- | --: | --: | --: |
# | **You listen** | -2 | 9 | -101 |
# | **You open the gold's door** | 9 | 20 | -100 |
# | **You open the tiger's door** | -101 | -100 | -50 |
#
# Play a few games. This teammate only ever listens.

# %%
import marl_teach as mt

mt.field.require("deep")

from itertools import product

import numpy as np
import torch
from gymnasium import spaces
from pettingzoo import ParallelEnv
from torch import nn

from marl_teach import envs, learn
from marl_teach.drawing import Rect, Scene, Text
from marl_teach.drawing.plots import chart
from marl_teach.envs.tiger import ACCURACY, ACTIONS, REWARDS, SIDES

torch.set_num_threads(1)
LEFT, RIGHT, LISTEN = 0, 1, 2  # the first two are doors, growls and places for the tiger
patient_teammate = {"always listens": lambda observation, agent: LISTEN}
mt.play(envs.Tiger(), patient_teammate, seed=0)

# %% [markdown]
# The board lists your growls for you. An agent has no such list: its observation is the latest growl
# and the number of the round. It does not see the rewards either, which are only for training.
#
# ## The Dec-POMDP
#
# In lesson 22's Markov games, everybody saw the state. When the members of a team do not see it,
# their game is a **decentralised partially observable Markov decision process**, or **Dec-POMDP**.
# It has these parts:
#
# | Part | Symbol | In Dec-Tiger |
# | :-- | :-- | :-- |
# | states, and the chance of each at the start | $s$ and $b_0(s)$ | the tiger is left or right, with equal chances |
# | an action for each agent | $\mathbf{a} = (a_1, a_2)$ | open left, open right or listen |
# | transitions | $T(s' \mid s, \mathbf{a})$ | the tiger stays only if both listen |
# | one reward for the team | $R(s, \mathbf{a})$ | the table above |
# | an observation for each agent, and their chances | $O(\mathbf{o} \mid \mathbf{a}, s')$ | a growl each |
# | a **horizon**, or number of steps | $H$ | 3 |
#
# ```mermaid
# flowchart LR
#     accTitle: One step of a Dec-POMDP
#     accDescr: A state that nobody sees gives each agent an observation of its own. Each agent acts on its own history, and the joint action gives the next state and one reward for the team.
#     S["state s,<br>not seen"] -- "o₁" --> A["agent 1:<br>history τ₁"]
#     S -- "o₂" --> B["agent 2:<br>history τ₂"]
#     A -- "a₁" --> N["next state s′,<br>one reward"]
#     B -- "a₂" --> N
# ```
#
# With one agent it is a **POMDP**. All that agent $i$ can know is its **history** $\tau_i$: its own
# actions and observations so far. So a policy is a function of the history,
# $\pi_i(a_i \mid \tau_i)$.
#
# ## Beliefs
#
# A history grows with every step. A **belief** summarises it as the probability of each state.
# **Bayes' rule** updates it: multiply each state's probability by the chance of what you observed
# in that state, and divide by the total. Here the teammate is assumed to listen.
#
# **Predict.** One growl from the left makes you 85% sure. How sure do two make you?


# %%
def hears(growl, tiger):
    """The chance of this growl, when both agents listen."""
    return ACCURACY if growl == tiger else 1 - ACCURACY


def believe(history):
    belief = np.array([0.5, 0.5])
    for action, growl in history:
        if action == LISTEN:
            belief = belief * [hears(growl, LEFT), hears(growl, RIGHT)]
            belief = belief / belief.sum()
        else:
            belief = np.array([0.5, 0.5])  # the tiger was placed at random again
    return belief


for heard in [[LEFT], [LEFT, LEFT], [LEFT, RIGHT], [LEFT, RIGHT, LEFT]]:
    on_the_left = believe([(LISTEN, growl) for growl in heard])[LEFT]
    print(f"{on_the_left:.0%} left, after", *(SIDES[growl] for growl in heard))

# %% [markdown]
# <details><summary>Answer</summary>
#
# 97%. Growls from opposite sides cancel, so all that matters is the **lead**: how many more came
# from one side than from the other.
#
# </details>
#
# Here is a longer game, with your belief drawn under it. A door that you open alone pays 9 or costs
# 101. How many growls does it take before that is worth the risk?


# %%
class TigerWithBelief(envs.Tiger):
    def scene(self, agent=None):
        scene = super().scene(agent)
        left, right = believe(self.history(agent or "agent_0"))
        y = scene.bounds[3] + 0.5
        bar = [
            Text(0.8, y - 0.25, f"tiger left: {left:.2%}", anchor="start"),
            Text(7.2, y - 0.25, f"tiger right: {right:.2%}", anchor="end"),
            Rect(0.8, y, 6.4 * left, 0.3, color="purple"),
            Rect(0.8 + 6.4 * left, y, 6.4 * right, 0.3, color="sky"),
        ]
        return Scene([*scene.shapes, *bar], bounds=(0, 0, 8, y + 0.5), keys=scene.keys)


mt.play(TigerWithBelief(horizon=10), patient_teammate, seed=2)

# %% [markdown]
# ## What memory is worth
#
# The game is small enough to score exactly. A **plan** takes the growls so far and returns an
# action. (It need not be told its own actions, since it chose them.) `value` follows everything
# that can happen, and weights it by its chance.
#
# **Predict.** One growl is right 85% of the time. Does it pay to act on it?


# %%
def value(first, second, tiger=None, growls=((), ())):
    """The expected return of two plans, over what is left of three rounds."""
    if len(growls[0]) == 3:
        return 0.0
    if tiger is None:
        return np.mean([value(first, second, side) for side in (LEFT, RIGHT)])
    a, b = first(growls[0]), second(growls[1])
    total = REWARDS[tiger, a, b]
    for after, mine, theirs in product((LEFT, RIGHT), repeat=3):
        if a == b == LISTEN:
            chance = (after == tiger) * hears(mine, after) * hears(theirs, after)
        else:
            chance = 1 / 8
        total += chance * value(first, second, after, (growls[0] + (mine,), growls[1] + (theirs,)))
    return total


def always_listen(growls):
    return LISTEN


def trust_the_latest(growls):
    return 1 - growls[-1] if len(growls) == 2 else LISTEN


def trust_two_alike(growls):
    return 1 - growls[0] if len(growls) == 2 and growls[0] == growls[1] else LISTEN


for each in [always_listen, trust_the_latest, trust_two_alike]:
    print(f"{value(each, each):6.2f}  if both {each.__name__}")

# %% [markdown]
# <details><summary>Answer</summary>
#
# No: it gets -16.18, and never opening a door gets -6. In fact -6 is the most that any team without
# memory can get. A team that remembers one more growl gets 5.19, which is the best possible.
#
# </details>
#
# ## Why a teammate makes it hard
#
# In a POMDP, the belief is all that you need. It can take the place of the state, and lesson 21's
# planning works on it. Is that still so in a team?
#
# You have listened twice, and heard the tiger on the left both times. `open_right` finds your belief,
# and what the right door is worth, by going through the growls that your teammate may have heard.
#
# **Predict.** Your history is the same with all three teammates below. Is your belief? Is the door's
# value?


# %%
def open_right(teammate):
    chances, rewards, tigers = [], [], []
    for start, one, two, tiger in product((LEFT, RIGHT), repeat=4):  # `one` and `two` are theirs
        chance = hears(LEFT, start) * hears(one, start)  # all three teammates listen in round 1
        if teammate((one,)) == LISTEN:
            chance *= (tiger == start) * hears(LEFT, tiger) * hears(two, tiger)
        else:
            chance *= 1 / 8
        chances.append(chance)
        rewards.append(REWARDS[tiger, RIGHT, teammate((one, two))])
        tigers.append(tiger == LEFT)
    return np.average(tigers, weights=chances), np.average(rewards, weights=chances)


def open_early(growls):
    return 1 - growls[0] if len(growls) == 1 else LISTEN


for mate in [always_listen, trust_two_alike, open_early]:
    sure, worth = open_right(mate)
    print(f"{mate.__name__:16} tiger left: {sure:.0%}   the right door is worth {worth:5.1f}")

# %% [markdown]
# <details><summary>Answer</summary>
#
# Both change. With the first two you are 97% sure, and yet the door is worth 5.7 with one and 11.1
# with the other, who may open it with you. So a belief about the state is not enough: you need one
# about your teammate's history too.
#
# The third teammate opened a door in round 2, unseen. Your second growl was noise, your belief should
# be 50%, and the door is worth -46. Without your teammate's policy you cannot even compute a belief.
#
# </details>
#
# And your teammate's best policy depends on yours in the same way. So the simplest exact method is
# to search over whole plans for both agents together. In Dec-Tiger there are $3^{2^H - 1}$ plans
# for each. No method is fast in general: solving a Dec-POMDP is *NEXP-complete*, which implies that
# it cannot be done in polynomial time. So we give a network the history, and let it learn what to
# keep.
#
# <details><summary>The mathematics</summary>
#
# A **Dec-POMDP** has agents $i \in I$, states $S$ with a starting distribution $b_0$, actions
# $A_i$, observations $O_i$, and the functions $T$, $R$ and $O$ of the table above. The task is to
# find policies $\pi_i(a_i \mid \tau_i)$ with the highest expected return,
#
# $$U(\pi) = \mathbb{E}\Big[\sum_{t=0}^{H-1} \gamma^t R(s_t, \mathbf{a}_t)\Big].$$
#
# Dec-Tiger has $\gamma = 1$. Albrecht, Christianos and Schäfer write $h_i$ for a history. We write
# $\tau_i$, as the QMIX paper does, because $h$ will be a network's hidden state.
#
# **The belief of one agent** is $b(s) = \Pr(s \mid \tau)$. Now it plays $a$ and observes $o$. The
# action depends only on $\tau$, so it is no new evidence about $s$. The next state depends only on
# $s$ and $a$, and the observation only on $a$ and $s'$. So
#
# $$\Pr(s', o \mid \tau, a) = O(o \mid a, s') \sum_s T(s' \mid s, a)\, b(s).$$
#
# The new belief $b'(s')$ is this divided by its sum over $s'$, which is $\Pr(o \mid \tau, a)$. The
# history appears on the right only through $b$. The same is true of the expected reward,
# $\sum_s b(s) R(s, a)$. So beliefs are the states of an MDP, and a best policy needs only the
# belief.
#
# **In a team** that step fails. $T$ and $O$ need the teammate's action $a_j$, which depends on a
# history $\tau_j$ that agent $i$ has not seen. So agent $i$ must keep a belief $b_i(s, \tau_j)$
# about both. With $\tau_j'$ for $\tau_j$ followed by $a_j$ and $o_j$, the same argument gives
#
# $$b_i'(s', \tau_j') \propto \pi_j(a_j \mid \tau_j)\, O(o_i, o_j \mid \mathbf{a}, s') \sum_s T(s' \mid s, \mathbf{a})\, b_i(s, \tau_j).$$
#
# This needs the teammate's policy $\pi_j$, and the number of histories grows with every step.
# `open_right` computes it for two rounds.
#
# </details>
#
# ## Two kinds of memory
#
# The simple kind is **frame stacking**: join the last $k$ observations into one input. DQN did that
# with four Atari frames, to see which way the ball was moving.
#
# A **recurrent network** keeps a vector $h$, its **hidden state**, which starts each episode at
# zero. At every step the same layers make a new $h$ from the old one and the observation. The
# **gated recurrent unit**, or **GRU**, does so with two **gates**, which are vectors of numbers
# from 0 to 1. The reset gate $r$ says how much of $h$ to read, and the update gate $z$ how much of
# it to keep:
#
# $$r, z = \sigma\big(W [o, h]\big) \qquad n = \tanh\big(U [o, r \odot h]\big)$$
#
# $$h' = z \odot h + (1 - z) \odot n$$
#
# $W$ and $U$ are layers, and $n$ is a proposed new state. Brackets join vectors, the *sigmoid*
# $\sigma$ maps any number to between 0 and 1, and $\odot$ multiplies element by element. Where $z$
# is near 1, a number passes through a step unchanged, and so does its gradient on the way back.
#
# Drawn once for each step, the network is said to be **unrolled**. All three GRU boxes have the
# same weights.
#
# ```mermaid
# flowchart LR
#     accTitle: A GRU unrolled over three steps
#     accDescr: The hidden state starts at zero. At each step the same GRU reads it and an observation, gives an output, and passes a new hidden state to the next step.
#     Z["h = 0"] --> G1["GRU"]
#     O1(["o₁"]) --> G1
#     G1 -- "h₁" --> G2["GRU"]
#     G1 --> Y1(["output 1"])
#     O2(["o₂"]) --> G2
#     G2 -- "h₂" --> G3["GRU"]
#     G2 --> Y2(["output 2"])
#     O3(["o₃"]) --> G3
#     G3 --> Y3(["output 3"])
# ```


# %%
class Stacked(nn.Module):
    def __init__(self, inputs, outputs, frames):
        super().__init__()
        self.frames = frames
        self.layers = nn.Sequential(
            nn.Linear(inputs * frames, 16), nn.Tanh(), nn.Linear(16, outputs)
        )

    def forward(self, observations):  # from [time, ..., input] to [time, ..., output]
        before_the_start = torch.zeros(self.frames - 1, *observations.shape[1:])
        windows = torch.cat([before_the_start, observations]).unfold(0, self.frames, 1)
        return self.layers(windows.flatten(-2))


class Recurrent(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.gates, self.proposal = nn.Linear(inputs + 16, 2 * 16), nn.Linear(inputs + 16, 16)
        self.head = nn.Linear(16, outputs)

    def step(self, o, h):
        r, z = self.gates(torch.cat([o, h], dim=-1)).sigmoid().chunk(2, dim=-1)
        n = self.proposal(torch.cat([o, r * h], dim=-1)).tanh()
        return z * h + (1 - z) * n

    def unroll(self, observations):
        h, hidden_states = torch.zeros(*observations.shape[1:-1], 16), []
        for o in observations:
            h = self.step(o, h)
            hidden_states.append(h)
        return torch.stack(hidden_states)

    def forward(self, observations):  # from [time, ..., input] to [time, ..., output]
        return self.head(self.unroll(observations))


# %% [markdown]
# PyTorch has nearly the same formulas in `nn.GRUCell`, for one step, and `nn.GRU`. Either way,
# `backward()` follows $h$ back through every step of the loop, which is called **backpropagation
# through time**.
#
# To compare the two kinds, we use no rewards for now. A network hears a quiet tiger, whose growls
# are right only 65% of the time, and is trained to say where it is. Its loss is the
# *cross-entropy*: minus the log of the probability that it gives to the true side. It trains on 20
# growls in a row, and is tested on 40.
#
# **Predict.** Which is best after 20 growls: a stack of 4, a stack of 20 or the GRU? And after 40?


# %%
def faint_growls(steps, episodes):
    tiger = torch.randint(2, (episodes,))
    growls = torch.where(torch.rand(steps, episodes) < 0.65, tiger, 1 - tiger)
    return torch.eye(2)[growls], tiger.expand(steps, episodes)  # [time, episode, ...]


def learn_to_listen(network):
    optimiser = torch.optim.Adam(network.parameters(), lr=0.02)
    for _ in range(200):
        growls, tiger = faint_growls(20, 128)
        loss = nn.functional.cross_entropy(network(growls).flatten(0, 1), tiger.flatten())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()


torch.manual_seed(0)
listeners = {
    "stack of 4": Stacked(2, 2, 4),
    "stack of 20": Stacked(2, 2, 20),
    "GRU": Recurrent(2, 2),
}
test_growls, test_tiger = faint_growls(40, 4000)
figure, axes = chart()
for name, listener in listeners.items():
    learn_to_listen(listener)
    right = (listener(test_growls).argmax(dim=-1) == test_tiger).float().mean(dim=1)
    print(
        f"{name}: right {right[19]:.0%} of the time after 20 growls, and {right[39]:.0%} after 40"
    )
    axes.plot(range(1, 41), right, label=name)
axes.set(xlabel="growls heard", ylabel="share of right answers")
axes.legend(frameon=False)
figure

# %% [markdown]
# <details><summary>Answer</summary>
#
# After 20, the long stack is as good as the GRU. When you know how far back the past matters, a
# stack is a good choice, and simpler. But each stack stops improving once it is full. The GRU
# continues to improve, even past the longest history that it was trained on.
#
# </details>
#
# ## What the hidden state has learnt
#
# The GRU has 16 numbers to use as it likes. We can find the direction in which they vary most,
# their first **principal component**, and plot it against the lead: the number of growls from the
# left, minus the number from the right. Beside it is the network's own probability, against Bayes'
# rule.
#
# **Predict.** There are over a million histories of 20 growls. How many of the 16 directions does the
# GRU need?

# %%
with torch.no_grad():
    hidden = listeners["GRU"].unroll(test_growls[:20])[-1]  # [episode, 16]
    its_belief = listeners["GRU"].head(hidden).softmax(dim=-1)[:, LEFT]
lead = (test_growls[:20, :, LEFT] - test_growls[:20, :, RIGHT]).sum(dim=0)
components, sizes, _ = torch.linalg.svd(hidden - hidden.mean(dim=0), full_matrices=False)
print(f"One direction has {sizes[0] ** 2 / sizes.square().sum():.0%} of the variance.")

figure, (inside, outside) = chart(7.4, 3, ncols=2)
inside.plot(lead, components[:, 0] * sizes[0], ".", alpha=0.1)
inside.set(xlabel="lead of the left", ylabel="first principal component")
leads = np.arange(-20, 21)
outside.plot(lead, its_belief, ".", alpha=0.1)
outside.plot(leads, 1 / (1 + (0.35 / 0.65) ** leads), label="Bayes' rule")
outside.set(xlabel="lead of the left", ylabel="probability of left")
outside.legend(frameon=False)
figure

# %% [markdown]
# <details><summary>Answer</summary>
#
# Little more than one, and that one follows the lead. Nobody told the network to count, or told it
# Bayes' rule. It has learnt something close to a belief, because a belief is what the task needs.
#
# </details>
#
# ## A team with memory
#
# Now put the GRU into lesson 24's VDN. Each agent's values become $Q_i(\tau_i, a_i)$. Both agents use
# one network, but **each has a hidden state of its own**: to share it would be to share their growls.
# And learning takes **whole episodes**, since $h$ must be computed from the start.
#
# Dec-Tiger's rewards are very noisy, so we need many episodes. `play_batch` plays hundreds at once.


# %%
def play_batch(network, episodes, epsilon):
    """Observations and actions as [time, episode, agent, ...], and rewards as [time, episode]."""
    tiger, actions, rewards = torch.randint(2, (episodes,)), [], []
    seen = torch.zeros(4, episodes, 2, 5)
    for t in range(3):
        seen[t, ..., 2 + t] = 1
        with torch.no_grad():
            best = network(seen[: t + 1])[-1].argmax(dim=-1)
        joint = torch.where(torch.rand(best.shape) < epsilon, torch.randint(3, best.shape), best)
        actions.append(joint)
        rewards.append(torch.tensor(REWARDS).float()[tiger, joint[:, 0], joint[:, 1]])
        quiet = (joint == LISTEN).all(dim=1)
        tiger = torch.where(quiet, tiger, torch.randint(2, (episodes,)))
        is_true = torch.rand(episodes, 2) < torch.where(quiet, ACCURACY, 0.5)[:, None]
        growls = torch.where(is_true, tiger[:, None], 1 - tiger[:, None])
        seen[t + 1, ..., :2] = torch.eye(2)[growls]
    return seen[:3], torch.stack(actions), torch.stack(rewards)


def plan_of(network):
    """What a network does after each series of growls, as a plan that `value` can score."""
    table = {}
    for growls in product((LEFT, RIGHT), repeat=2):
        seen = torch.cat([torch.zeros(3, 2), torch.eye(3)], dim=1)
        seen[[1, 2], growls] = 1
        table |= {growls[:t]: int(q.argmax()) for t, q in enumerate(network(seen))}
    return table.get


def train_vdn(network, updates=1000):
    optimiser, scores = torch.optim.Adam(network.parameters()), {}
    for update in range(1, updates + 1):
        seen, actions, rewards = play_batch(network, 512, epsilon=max(0.1, 1 - update / 150))
        q = network(seen)  # [time, episode, agent, action]
        q_tot = q.gather(-1, actions[..., None])[..., 0].sum(dim=-1)
        targets = rewards / 20  # networks learn best when values are near 1
        targets[:-1] += q[1:].detach().amax(dim=-1).sum(dim=-1)  # nothing follows the last round
        optimiser.param_groups[0]["lr"] = 0.01 * min(1, 3 * (1 - update / updates))
        optimiser.zero_grad()
        (targets - q_tot).square().mean().backward()
        optimiser.step()
        if update % 20 == 0:
            scores[update] = value(plan_of(network), plan_of(network))
    return scores


# %% [markdown]
# **Predict.** A stack of one frame has no memory. What will each team get, and how soon?

# %%
torch.manual_seed(0)
teams = {"no memory": Stacked(5, 3, 1), "GRU": Recurrent(5, 3)}
figure, axes = chart()
curves = {}
for name, team in teams.items():
    curve = curves[name] = train_vdn(team)
    print(f"{name}: {curve[1000]:.2f}")
    axes.plot(list(curve), list(curve.values()), label=name)
axes.set(xlabel="updates", ylabel="exact return", ylim=(-20, 7))
axes.legend(frameon=False)
figure

# %% [markdown]
# <details><summary>Answer</summary>
#
# Without memory the team gets -6, which is the most that it can get. With the GRU it can do better,
# and can reach 5.19.
#
# But the GRU also stays at -6 for hundreds of updates, of 512 episodes each. Against a teammate who
# explores, every door looks bad, and so it first learns to listen. That is lesson 24's relative
# overgeneralisation. Memory makes the best plan possible, but does not make it easy to find, or to
# keep: with another seed the team may end below 5.19. Try a few.
#
# </details>
#
# Here is what the GRU does in the last round. If it ended at 5.19, this is the plan that we called
# `trust_two_alike`.

# %%
learnt = plan_of(teams["GRU"])
for pair in product((LEFT, RIGHT), repeat=2):
    print("after", *(SIDES[growl] for growl in pair), "->", ACTIONS[learnt(pair)])

# %% [markdown]
# ## Recurrent QMIX
#
# The QMIX paper's agents are recurrent, and so are most that you will read about. Its algorithm is
# our loop with three more parts:
#
# - **The mixer** takes the place of the sum. It needs no memory, because it is shown the state.
# - **A replay buffer of episodes.** It holds no hidden states, because older weights made them. Each
#   episode is unrolled again from zeros.
# - **Target networks**, which unroll the same episodes with hidden states of their own.
#
# That is `learn.qmix(env, replay=True, memory=True)`. We try it on a game where memory is the only
# difficulty. Each agent is shown one of three doors, waits, and must then name that door. The team
# is paid 1 if both do. The settings in `quick` suit a game so small.
#
# The paper also shows each agent its own last action. That is a second kind of memory: an agent
# could name its door at once, and then repeat itself. We turn it off, to test the GRU alone.
#
# **Predict.** What is the most that a team without memory can get?


# %%
class Errand(ParallelEnv):
    """Each agent sees its door, from 0 to 2, and then only the time, from 3 to 5."""

    metadata = {"cooperative": True}
    possible_agents = ["ann", "bo"]

    def observation_space(self, agent):
        return spaces.Discrete(6)

    def action_space(self, agent):
        return spaces.Discrete(3)

    def reset(self, seed=None, options=None):
        self.agents, self.time = self.possible_agents[:], 0
        doors = np.random.default_rng(seed).integers(3, size=2)
        self.doors = dict(zip(self.agents, doors, strict=True))
        return dict(self.doors), {agent: {} for agent in self.agents}

    def step(self, actions):
        self.time += 1
        over = self.time == 4
        reward = float(over and actions == self.doors)
        if over:
            self.agents = []
        outcome = min(2 + self.time, 5), reward, over, False, {}
        return tuple(dict.fromkeys(actions, each) for each in outcome)


quick = {"steps": 4000, "hidden": 32, "learning_rate": 0.003, "updates": 0.5, "target_every": 25}
quick["last_action"] = False
paid = {}
for memory in [False, True]:
    result = learn.qmix(Errand, seed=0, replay=True, memory=memory, show=False, **quick)
    paid[memory] = mt.evaluate(Errand, result.policy, episodes=500).team.mean
    print(f"memory={memory}: {paid[memory]:.2f}")

# %% [markdown]
# <details><summary>Answer</summary>
#
# One time in nine, by guessing, and it gets about that. With a GRU the team is nearly always right.
#
# </details>
#
# `learn.mappo(env, memory=True)` gives a GRU to lesson 28's MAPPO in the same way. The kit's tools
# clear a policy's hidden states before each episode. In a loop of your own, call `policy.reset()`
# after `env.reset()`.

# %% [markdown]
# ## Recap
#
# | Memory | It keeps | Use it when |
# | :-- | :-- | :-- |
# | a belief | the probability of each state | you know the rules, and what the others will do |
# | stacked frames | the last $k$ observations | you know how far back the past matters |
# | a GRU | what it has learnt to keep | you know neither |
#
# - In a Dec-POMDP a policy is a function of the agent's own history.
# - A belief about the state is enough for one agent. In a team, the others' histories and policies
#   matter too.
# - A hidden state belongs to one agent in one episode. Start it at zero, and train on sequences.
#
# A hidden state can also keep what a teammate has done so far. That may help with a teammate that
# the agent has never met, which is the subject of lesson 30.
#
# **Further reading.** Oliehoek and Amato, [*A Concise Introduction to Decentralized
# POMDPs*](https://doi.org/10.1007/978-3-319-28929-8) (2016). Nair and others, [*Taming
# Decentralized POMDPs*](https://www.ijcai.org/Proceedings/03/Papers/103.pdf) (2003), has Dec-Tiger.
# Cho and others, [*Learning Phrase Representations using RNN Encoder-Decoder for Statistical
# Machine Translation*](https://arxiv.org/abs/1406.1078) (2014), has the GRU, and Hausknecht and
# Stone, [*Deep Recurrent Q-Learning for Partially Observable
# MDPs*](https://arxiv.org/pdf/1507.06527.pdf) (2015), the comparison with stacked frames.
