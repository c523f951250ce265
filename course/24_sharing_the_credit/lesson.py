# %% [markdown]
# # 24 Sharing the credit
#
# **The team was paid 1. Which of you earned it?**
#
# In about 50 minutes you will have written **VDN** and **QMIX**, which learn to answer that, and
# found a game that defeats each of them. Then you will train a team, and join it. You need lessons
# 09, 22 and 23, and the `deep` extra. The whole notebook takes a minute or two to run.
#
# This is level-based foraging. The square is food, and it is too heavy for one: you must both stand
# beside it and load it at the same moment. Click a cell to move, and the food to load. Your
# teammate plays at random, as every learner does at first.

# %%
import marl_teach as mt

mt.field.require("deep")

from functools import partial

import numpy as np
import torch
from gymnasium import spaces
from pettingzoo import ParallelEnv
from torch import nn

from marl_teach import envs, learn
from marl_teach.drawing.plots import chart

torch.set_num_threads(1)
field = partial(envs.Foraging, size=5, foods=1)
mt.play(field(), seed=1)

# %% [markdown]
# Even when you do the right thing, you usually get nothing for it. A learner has the opposite
# problem too: it does something useless while a teammate scores, and is rewarded. Working out what
# each agent's action added to a shared reward is the **credit assignment** problem.
#
# ## Paid for a teammate's work
#
# Take a game with no need for coordination at all. In a café, the cook sees one of five orders, and
# earns its price by cooking that dish. The waiter sees one of five tables, and earns a tip of 1 by
# going to it. Neither sees what the other does. Both are told only the total income.


# %%
class Cafe(ParallelEnv):
    """One step. Each agent should play the number that it is shown."""

    metadata = {"cooperative": True}
    possible_agents = ["cook", "waiter"]
    prices = [2, 10, 20, 30, 40]

    def observation_space(self, agent):
        return spaces.Discrete(5)

    action_space = observation_space

    def reset(self, seed=None, options=None):
        self.agents = self.possible_agents[:]
        order, table = np.random.default_rng(seed).integers(5, size=2)
        self.shown = {"cook": order, "waiter": table}
        return self.shown, {agent: {} for agent in self.agents}

    def step(self, actions):
        right = {agent: int(actions[agent] == self.shown[agent]) for agent in self.agents}
        income = right["cook"] * self.prices[self.shown["cook"]] + right["waiter"]
        self.agents = []
        outcome = [dict.fromkeys(actions, each) for each in (income, True, False, {})]
        return self.shown, *outcome


# %% [markdown]
# Give each agent a table $Q_i(o_i, a_i)$. **Independent learners** each move their own entry
# towards the reward, as if they had earned it all:
#
# $$\delta_i = r - Q_i(o_i, a_i)$$
#
# Here is another idea. Ask only that the entries *add up* to the reward, and give both agents the
# same error:
#
# $$\delta = r - \big(Q_1(o_1, a_1) + Q_2(o_2, a_2)\big)$$
#
# Nobody is told any more than before, and the code differs by one line.
#
# **Predict.** The two jobs are equally easy. Under each rule, how often will the waiter go to the
# right table?


# %%
def learn_tables(make_env, seed, add_up):
    env, rng = make_env(), np.random.default_rng(seed)
    Q = {agent: np.zeros((5, 5)) for agent in env.possible_agents}
    for _ in range(4000):
        seen, infos = env.reset(seed=rng.integers(10**9))
        actions = {i: rng.integers(5) if rng.random() < 0.5 else Q[i][seen[i]].argmax() for i in Q}
        reward = env.step(actions)[1]["cook"]
        values = {i: Q[i][seen[i], actions[i]] for i in Q}
        for i in Q:
            expected = sum(values.values()) if add_up else values[i]
            Q[i][seen[i], actions[i]] += 0.2 * (reward - expected)
    return lambda observation, agent: Q[agent][observation].argmax()


def share_right(policy, agent):
    return np.mean([policy(shown, agent) == shown for shown in range(5)])


def waiter_is_right(policy):
    return share_right(policy, "waiter")


rules = {
    "independent": partial(learn_tables, add_up=False),
    "values add up": partial(learn_tables, add_up=True),
}
cafe = mt.compare(Cafe, rules, seeds=5, measure=waiter_is_right)
for name, policies in cafe.policies.items():
    print(f"{name}: the cook is right {np.mean([share_right(p, 'cook') for p in policies]):.0%}")
cafe

# %% [markdown]
# <details><summary>Answer</summary>
#
# Learning independently, the cook does well, and the waiter is usually wrong. (A guess would be
# right one time in five.) To the waiter, the income changes by tens for no reason that it can see,
# and its own tip is lost in that noise. The VDN paper calls these **spurious rewards**. The team
# scores well, so the learning curve would not tell you that one member has learnt so little.
#
# (The paper's other problem, the *lazy agent*, belongs to one central learner that controls the whole
# team: once one member is useful, it keeps the other from exploring, since that lowers the reward.)
#
# When the values add up, the cook's entry soon accounts for the price of the dish. What is left of
# $\delta$ is the tip, and the waiter learns from a clean signal. Nobody told the agents how to
# divide the credit. They *learnt* it.
#
# </details>
#
# ## VDN
#
# That is the idea of **value-decomposition networks**, or **VDN**. In general each $Q_i$ is a network, and the
# team's value is trained by DQN's loss, just as if the team were one agent:
#
# $$Q_{tot} = \sum_i Q_i(o_i, a_i)$$
#
# $$\delta = r + \gamma \max_{\mathbf{a}'} Q_{tot}(\mathbf{o}', \mathbf{a}') - Q_{tot}(\mathbf{o}, \mathbf{a})$$
#
# The bold letters hold every agent's part. That $\max$ looks too expensive: ten agents with six
# actions have $6^{10}$ joint actions. But a sum is greatest when each of its terms is. So each
# agent takes its *own* best action, and together those are the team's best. This property is called
# **individual-global-max**, or **IGM**.
#
# It makes the target cheap. It also means that the sum is needed only while learning: afterwards
# each agent acts alone, on what it sees. That is **centralised training with decentralised
# execution**, or **CTDE**.
#
# ```mermaid
# flowchart LR
#     accTitle: Value decomposition
#     accDescr: Each agent's network turns its own observation into a value. In training only, the values are added, and one TD error for the team trains both networks.
#     subgraph play ["used in training and in play"]
#         O1["observation 1"] --> N1["network Q₁"]
#         O2["observation 2"] --> N2["network Q₂"]
#     end
#     subgraph training ["used only in training"]
#         M["Q₁ + Q₂"] --> L["one TD error"]
#         R["the team's reward"] --> L
#     end
#     N1 --> M
#     N2 --> M
# ```
#
# ## The game that VDN cannot represent
#
# The café's reward really was a sum. Here is one that is not, the *two-step game*. In the first
# step, `agent_0` chooses one of two tables of payoffs. In the second, both agents choose A or B.
# Table A pays 7 whatever they choose. Table B pays 0 for (A, A), 8 for (B, B), and otherwise 1.
# Play a round as `agent_0`, with a teammate who always plays B.

# %%
mt.play(envs.TwoStep(), lambda observation, agent: 1)

# %% [markdown]
# The best plan is table B, and then B from both, for 8. To find it, a learner must believe that
# table B is worth more than 7.
#
# Let us see what a sum can believe. `fit` gives each agent a value for each of its actions, passes
# every pair through a **mixer**, which joins them into $Q_{tot}$, and descends the squared error. It
# counts every cell equally, as learning does when the agents explore uniformly.
#
# **Predict.** What will VDN think that (B, B) is worth?


# %%
class SumMixer(nn.Module):
    def forward(self, q_values):  # from [..., agent] to [...]
        return q_values.sum(dim=-1)


def fit(payoffs, make_mixer):
    """The table as this kind of mixer sees it, and the joint action that the agents then play."""
    torch.manual_seed(0)
    payoffs, mixer = torch.tensor(payoffs), make_mixer()
    rows, columns = (torch.zeros(size, requires_grad=True) for size in payoffs.shape)
    optimiser = torch.optim.Adam([rows, columns, *mixer.parameters()], lr=0.03)
    for _ in range(600):
        pairs = torch.cartesian_prod(rows, columns)  # [joint action, agent]
        q_tot = mixer(pairs).reshape(payoffs.shape)
        optimiser.zero_grad()
        (payoffs - q_tot).square().mean().backward()
        optimiser.step()
    return q_tot.detach().numpy(), (int(rows.argmax()), int(columns.argmax()))


def show(payoffs, **mixers):
    """The true table beside each mixer's. The cell that would be played is in brackets."""
    best = np.unravel_index(np.argmax(payoffs), np.shape(payoffs))
    tables = {"the game": (np.array(payoffs), best)}
    tables |= {name: fit(payoffs, make_mixer) for name, make_mixer in mixers.items()}
    figure, panels = chart(2.7 * len(tables), 2.6, ncols=len(tables))
    for axes, (name, (table, played)) in zip(panels, tables.items(), strict=True):
        axes.imshow(table, cmap="Blues", vmin=np.min(payoffs), vmax=np.max(payoffs), alpha=0.5)
        for cell, value in np.ndenumerate(table):
            text = f"[{value:z.1f}]" if cell == played else f"{value:z.1f}"
            axes.text(cell[1], cell[0], text, ha="center", va="center", size=13)
        names = "ABC"[: len(table)]
        axes.set_xticks(range(len(names)), names)
        axes.set_yticks(range(len(names)), names)
        axes.set_title(name)
    return figure


table_b = [[0.0, 1], [1, 8]]
show(table_b, VDN=SumMixer)

# %% [markdown]
# <details><summary>Answer</summary>
#
# Only 6.5. In a sum, switching from A to B must be worth the same whatever your teammate does. Here
# it is worth 1 or 7, so VDN uses 4 for both. It does rank this table's actions correctly. But its
# best *value* is under 7, so one step earlier it chooses table A.
#
# </details>
#
# ## QMIX
#
# IGM does not need a sum. It is enough that the mixer is **monotonic**, so that when one agent's
# value rises, the team's does not fall:
#
# $$\frac{\partial Q_{tot}}{\partial Q_i} \ge 0$$
#
# **QMIX** makes the mixer a small network, and keeps it monotonic in the simplest way: it takes the
# absolute value of every weight. Between its layers is ELU, a smooth version of ReLU that only
# rises. A bias shifts a curve and cannot reverse its slope, so the biases may have either sign.


# %%
class RisingMixer(nn.Module):
    def __init__(self, agents=2, hidden=8):
        super().__init__()
        self.first, self.second = nn.Linear(agents, hidden), nn.Linear(hidden, 1)

    def forward(self, q_values):
        hidden = nn.functional.elu(q_values @ self.first.weight.abs().T + self.first.bias)
        return (hidden @ self.second.weight.abs().T + self.second.bias)[..., 0]


show(table_b, VDN=SumMixer, QMIX=RisingMixer)

# %% [markdown]
# A curve can bend upwards where both values are high, and so it fits.
#
# QMIX has one more part. Each state may need a different mixer, so the mixer's weights are not
# parameters. They are the *outputs* of other layers, called **hypernetworks**, that read the state
# $s$:
#
# $$Q_{tot} = \text{ELU}\big(\mathbf{q}\,|W_1(s)| + b_1(s)\big)\,|W_2(s)| + b_2(s)$$
#
# ```mermaid
# flowchart TB
#     accTitle: The mixer of QMIX
#     accDescr: The agents' values pass through two layers to give the team's value. Hypernetworks read the state and produce the biases and the non-negative weights of those layers.
#     Q["q: each agent's value"] --> A["first layer, then ELU"]
#     S["state s"] --> H["hypernetworks"]
#     H -. "weights ≥ 0, biases" .-> A
#     A --> B["second layer"]
#     H -. "weights ≥ 0, bias" .-> B
#     B --> T["the team's value"]
# ```
#
# Why not just give $s$ to the mixer as an input, beside $\mathbf{q}$? It would pass through
# positive weights too, and $Q_{tot}$ could only rise with each number in the state. And since the
# mixer is thrown away after training, $s$ may hold things that no agent can see. It comes from
# `env.state()`.
#
# <details><summary>The mathematics</summary>
#
# Let the agents be $i \in I = \{1, \dots, n\}$, and write $q_i(a_i)$ for $Q_i(o_i, a_i)$. (An agent
# with memory has its history $h_i$ in place of $o_i$, and nothing else changes.) The values have
# the **IGM** property if any choice of greedy actions $a_i^* \in \arg\max_{a_i} q_i(a_i)$ is greedy
# for the team:
#
# $$Q_{tot}(a_1^*, \dots, a_n^*) = \max_{\mathbf{a} \in A_1 \times \dots \times A_n} Q_{tot}(\mathbf{a}).$$
#
# **A monotonic mixer has IGM.** Let $Q_{tot}(\mathbf{a}) = f_s\big(q_1(a_1), \dots, q_n(a_n)\big)$,
# where $f_s$ never falls when one of its arguments rises. Take any joint action $\mathbf{a}$, and
# replace $a_1$ by $a_1^*$. The first argument does not fall and the others do not change, so
# $Q_{tot}$ does not fall. Do the same for each agent in turn:
#
# $$Q_{tot}(a_1, a_2, \dots) \le Q_{tot}(a_1^*, a_2, \dots) \le \dots \le Q_{tot}(a_1^*, \dots, a_n^*).$$
#
# That holds for every $\mathbf{a}$, which is IGM. So the $\max$ in the target is
# $f_s(\max q_1, \dots, \max q_n)$. It needs $\sum_i |A_i|$ values, and not $\prod_i |A_i|$.
#
# **Both mixers are monotonic.** For VDN, $\partial Q_{tot} / \partial q_i = 1$. For QMIX, let $z_k$
# be the input of hidden unit $k$. By the chain rule,
#
# $$\frac{\partial Q_{tot}}{\partial q_i} = \sum_k |W_1(s)|_{ik}\; \text{ELU}'(z_k)\; |W_2(s)|_k \ge 0,$$
#
# because no factor is negative.
#
# **How the credit is shared.** If agent $i$'s network has weights $\theta_i$, a step of size
# $\alpha$ on $\delta^2 / 2$ adds
# $\alpha\, \delta\, \frac{\partial Q_{tot}}{\partial q_i} \nabla_{\theta_i} q_i$ to them. Every
# agent gets the team's error, scaled by how much its value counts.
#
# Monotonicity is sufficient for IGM, but not necessary. IGM is only about the best joint action,
# while a monotonic mixer also restricts the order of all the others.
#
# </details>
#
# In the kit, `learn.vdn` and `learn.qmix` are one training loop with two mixers. By default that
# loop is not the one in which the QMIX paper ran both. It is a quicker one called **PQN**
# (parallelised Q-network), so its results are named PQN-VDN and PQN-QMIX:
#
# | | The QMIX paper | PQN, the kit's default |
# | :-- | :-- | :-- |
# | It learns from | whole episodes, replayed from a buffer | fresh play, in many copies of the game |
# | The target is | one step of reward, and then a value | a **λ-return**: a weighted mean of the targets that look 1, 2, 3... steps ahead |
# | The value comes from | target networks (with double Q-learning in the authors' code) | the networks in training, whose hidden layers are rescaled to keep them stable (*layer normalisation*) |
# | An agent sees | its history, through a network with memory (lesson 29) | its latest observation |
#
# `replay=True, memory=True` gives the paper's algorithms. The smaller differences, such as scaled
# rewards and another optimiser, are listed at the top of `marl_teach/learn/qmix.py`. In a report,
# say which of the two you ran.
#
# We run both mixers on the whole game, first with $\epsilon = 1$ throughout, as the QMIX paper did.
#
# **Predict.** What will each score? And what if VDN explores less as time goes on?

# %%
small = {"steps": 8000, "hidden": 32, "learning_rate": 0.01}
learners = {
    "PQN-VDN, ε = 1": partial(learn.vdn, epsilon=1, **small),
    "PQN-QMIX, ε = 1": partial(learn.qmix, epsilon=1, **small),
    "PQN-VDN, ε falls to 0.05": partial(learn.vdn, epsilon=(1, 0.05), **small),
}
two_step = mt.compare(envs.TwoStep, learners, seeds=3)
two_step

# %% [markdown]
# <details><summary>Answer</summary>
#
# With uniform exploration VDN gets 7 and QMIX gets 8, as the tables predicted.
#
# The last row may surprise you: VDN can find the 8 as well. A sum cannot fit all four cells, but it
# can fit any one. Once the agents mostly play (B, B) at table B, that cell outweighs the others in
# the loss, and its value climbs past 7. What a method cannot *represent* and what it cannot *solve*
# are different questions, and the second depends on how it explores.
#
# </details>
#
# ## The game that QMIX cannot represent
#
# A monotonic mixer has a limit of its own. If A is better than B for you when your teammate plays
# one action, it cannot be worse when they play another. In the next game, A is the best action if
# both play it, and very bad if only one does.
#
# **Predict.** Which joint action will QMIX choose?

# %%
risky = [[8.0, -12, -12], [-12, 0, 0], [-12, 0, 0]]
show(risky, VDN=SumMixer, QMIX=RisingMixer)

# %% [markdown]
# <details><summary>Answer</summary>
#
# A safe one, worth 0. Both methods must put each agent's actions in a single order, and against a
# teammate who explores, A is the worst on average. So the best cell of the game gets a value as low
# as any in the table. This is **relative overgeneralisation**: an action that is acceptable with
# any partner is preferred to one that is best with the right partner. The same happens in the
# climbing game in [lesson 22](22_markov_games.ipynb).
#
# </details>
#
# Weighted QMIX, QTRAN and QPLEX were each designed to remove this limit. Plain QMIX is still the
# usual baseline, because many team tasks are nearly monotonic: doing your own part better seldom
# hurts.
#
# ## What does the mixer add?
#
# To find out, change the mixer and nothing else. `learn.iql`, **independent Q-learning**, is the
# same loop with no mixer: each agent's own value learns from the team's reward. That makes it a
# good **control**: the run that we compare with. `learn.dqn` would be a poor one, because it also
# differs in its targets and has a replay buffer.
#
# First the café again, now with networks. The score is how often the waiter is right.

# %%
quick = {"steps": 6000, "hidden": 32, "rollout": 8, "epochs": 2, "learning_rate": 0.01}
staff = {"PQN-IQL": partial(learn.iql, **quick), "PQN-VDN": partial(learn.vdn, **quick)}
with_networks = mt.compare(Cafe, staff, seeds=3, measure=waiter_is_right)
with_networks

# %% [markdown]
# With the mixer, the waiter learns its job. Without it, the waiter is often wrong. Only one thing
# changed, so the mixer is the cause.
#
# ## Foraging
#
# Now return to the first game. We train in a **batch** of 128 worlds: copies of the game that one
# call steps together. First watch VDN learn. The curve is the return of each agent, so 0.5 is
# perfect.


# %%
def in_a_batch(trainer, env, seed):
    batch = envs.ForagingBatch(128, size=5, foods=1)
    return trainer(batch, steps=110_000, seed=seed, hidden=64, rollout=25)


first_run = in_a_batch(learn.vdn, field, seed=0)

# %% [markdown]
# The curve goes up and down at first because all the worlds start together: successes end early,
# and then the failures all reach the time limit at once.
#
# Now give all three methods that number of steps, with three seeds each. The score is the team's,
# so 1 is perfect.
#
# **Predict.** Will the mixer matter as much here as in the café? Will the more flexible mixer win?
# These runs take most of a minute.

# %%
teams = {
    "PQN-IQL": partial(in_a_batch, learn.iql),
    "PQN-VDN": lambda env, seed: first_run if seed == 0 else in_a_batch(learn.vdn, env, seed),
    "PQN-QMIX": partial(in_a_batch, learn.qmix),
}
foraging = mt.compare(field, teams | {"random": None}, seeds=3, episodes=30)
print(foraging)
foraging.plot()

# %% [markdown]
# <details><summary>Answer</summary>
#
# No, and no. The intervals of VDN and IQL overlap, so three seeds do not show that the mixer helps
# here. It has less to do than in the café. The food is loaded by both agents or by neither, so no
# reward is a teammate's work alone.
#
# QMIX is behind VDN: after so few steps it has learnt little. It differs from VDN only in its
# mixer, which it has to learn too. A method that can represent more does not always learn sooner.
# Does it catch up, if you give the runs 300,000 steps?
#
# </details>
#
# ## Join the team
#
# Each agent needs only its own network, so we can take one out and put you in its place. The menu
# has the best teammate from each method, and the one that you began with.

# %%
best = {name: foraging.policies[name][np.argmax(foraging.returns[name])] for name in teams}
mt.play(field(), {"PQN-VDN": best["PQN-VDN"]} | best | {"random": None}, seed=1)

# %% [markdown]
# Play a few rounds helpfully. Then be unhelpful: wait in a corner, or take the side of the food
# that your teammate is moving towards. Does it adapt? It has trained with only one partner, so it
# may rely on anything that this partner always did. Playing well with strangers is a problem of its
# own, called **ad hoc teamwork**. Lesson 25 has an extreme case of it, and lesson 30 is about it.
#
# ## Recap
#
# | Method | The team's value | It fails when |
# | :-- | :-- | :-- |
# | IQL | none: each agent has its own | teammates' luck and learning hide its own part |
# | VDN | the sum of the agents' | an action's *worth* depends on what the others do |
# | QMIX | a monotonic mix of them, given the state | the *order* of the actions depends on it |
#
# - One TD error for the team, sent back through a mixer, teaches each agent what it added.
# - IGM makes the best joint action cheap to find, and lets each agent act alone.
# - Where a mixer cannot fit every joint action, exploration decides which it gets wrong.
#
# To try your own team game, call `learn.qmix(env)` on its Parallel form, and give it a `state()` if
# there is more to know than the agents see.
#
# **Further reading.** Sunehag and others, [*Value-Decomposition Networks for Cooperative
# Multi-Agent Learning*](https://arxiv.org/abs/1706.05296) (2018). Rashid and others,
# [*QMIX*](https://arxiv.org/abs/1803.11485) (2018), has the two-step game, and Son and others,
# [*QTRAN*](https://arxiv.org/abs/1905.05408) (2019), the three-by-three one. Gallici and others,
# [*Simplifying Deep Temporal Difference Learning*](https://arxiv.org/abs/2407.04811) (2025), is
# PQN. Albrecht, Christianos and Schäfer, [*Multi-Agent Reinforcement
# Learning*](https://www.marl-book.com/) (2024), chapter 9.
