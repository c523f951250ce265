# %% [markdown]
# # 21 Values and planning
#
# **The reward is many steps away, and the ground is slippery. Which way should you step now?**
#
# In about 50 minutes you will answer that exactly from the rules of a game, and then learn the
# answer by trial and error, with the rules hidden. These two ideas, planning and learning, are the
# basis of most of the later lessons. You need lesson 01, and nothing else. If you have done lessons
# 13, 14 or 16, you have already used values and the TD error. Here you will see where they come
# from.
#
# Below is Gymnasium's frozen lake. You start at the top left. The goal pays 1, and a hole ends the
# episode with nothing. The ice is so slippery that you go where you meant to only one time in
# three; otherwise you slide off at a right angle. Press **Play**, and watch the values of the cells
# spread out from the goal.

# %%
import random

import gymnasium
import numpy as np

import marl_teach as mt
from marl_teach import learn
from marl_teach.drawing.plots import chart

lake = gymnasium.make("FrozenLake-v1")
solved = learn.value_iteration(lake, discount=0.99, show=False)
mt.watch_values(solved, start=0)

# %% [markdown]
# Look at the arrows in the last frame. Hardly any of them point at the goal, and the very first
# step is into a wall. Yet no way of playing does better. You are about to write the few lines that
# found it.
#
# ## The rules, written down
#
# A **Markov decision process**, or **MDP**, is a world for one agent, given by
#
# - the **states** $s$ that it can be in: here the cells, numbered 0 to 15 in reading order;
# - the **actions** $a$: here 0 left, 1 down, 2 right and 3 up;
# - the **transition model** $p(s', r \mid s, a)$: the probability that playing $a$ in $s$ leads to
#   the state $s'$ and pays the reward $r$.
#
# ```mermaid
# flowchart LR
#   accTitle: One action in the frozen lake's MDP
#   accDescr: Going right from cell 14 has three equally likely outcomes: the goal with reward 1, or cell 10 or cell 14 with reward 0.
#   s(["state: cell 14"]) --> a["action: right"]
#   a -->|"1/3, reward 1"| goal(["cell 15: the goal"])
#   a -->|"1/3, reward 0"| up(["cell 10"])
#   a -->|"1/3, reward 0"| same(["cell 14 again"])
# ```
#
# *Markov* means that the state is all that you need to know. How you reached a cell makes no
# difference to what happens next.
#
# Most environments do not show their model, and only let you `step`. Gymnasium's small ones publish
# it as `P`. This is what can happen if you go right from the cell beside the goal.

# %%
P = lake.unwrapped.P
LEFT, DOWN, RIGHT, UP = range(4)

for probability, next_state, reward, terminated in P[14][RIGHT]:
    print(f"{probability:.2f}: to cell {next_state}, {reward=}, {terminated=}")

# %% [markdown]
# ## What a policy is worth
#
# A **policy** $\pi$ says what to do in each state. To judge one, add up the rewards that it
# collects. Their sum from now on, with later ones counting for less, is the **return**:
#
# $$G = r_1 + \gamma r_2 + \gamma^2 r_3 + \dots$$
#
# The **discount** $\gamma$, from 0 to 1, says how much less. At 1 this is lesson 01's plain total.
# Anything lower keeps the sum finite in a game with no end, and gives the agent a reason to hurry.
# Roughly, it looks $1 / (1 - \gamma)$ steps ahead.
#
# Returns vary with luck, so we take their mean, or *expectation*. The **value** $V^\pi(s)$ is the
# mean return of following $\pi$ from $s$. The obvious way to find it is to play many episodes,
# which is called the **Monte Carlo** method.
#
# **Predict.** The policy `direct` follows a shortest safe path, and on dry land it would always
# arrive. How often does it arrive on ice?

# %%
direct = [DOWN, RIGHT, DOWN, LEFT] + [DOWN] * 4 + [RIGHT, DOWN, DOWN, DOWN] + [RIGHT] * 4


def play(env, policy, seed):
    """The rewards of one episode."""
    state, info = env.reset(seed=seed)
    rewards, over = [], False
    while not over:
        state, reward, terminated, truncated, info = env.step(policy[state])
        rewards.append(reward)
        over = terminated or truncated
    return rewards


episodes = [play(lake, direct, seed) for seed in range(3000)]
returns = [sum(0.99**t * reward for t, reward in enumerate(rewards)) for rewards in episodes]
print(f"arrives {np.mean([sum(rewards) for rewards in episodes]):.0%} of the time")
print(f"value of the start: {np.mean(returns):.3f} ± {2 * np.std(returns) / 3000**0.5:.3f}")

# %% [markdown]
# <details><summary>Answer</summary>
#
# About one time in twenty. The path runs between holes, and two steps in three go in another
# direction.
#
# </details>
#
# ## The Bellman equation
#
# That took 3,000 episodes, and gave one value, roughly. We can have all sixteen exactly, because
# the return has a pattern in it:
#
# $$G = r_1 + \gamma \, (r_2 + \gamma r_3 + \dots) = r_1 + \gamma \, G'$$
#
# The return from now is the next reward, plus the discounted return from the next step. Take the
# mean of both sides. If we knew the value of every state, we could work out the **action value**
# $Q^\pi(s, a)$, of playing $a$ once and following $\pi$ afterwards, by looking just one step ahead:
#
# $$Q^\pi(s, a) = \sum_{s', r} p(s', r \mid s, a) \, \big(r + \gamma V^\pi(s')\big)
# \qquad\qquad V^\pi(s) = Q^\pi(s, \pi(s))$$
#
# This is the **Bellman equation**. Once the episode has terminated there is no next step, so
# $V^\pi(s')$ then counts as 0.


# %%
def look_ahead(P, V, discount):
    """Q[state, action], if the states that come next are worth V."""
    Q = np.zeros((len(P), len(P[0])))
    for state, action in np.ndindex(Q.shape):
        for probability, next_state, reward, terminated in P[state][action]:
            ahead = 0 if terminated else V[next_state]
            Q[state, action] += probability * (reward + discount * ahead)
    return Q


look_ahead(P, np.zeros(16), 0.99)[14].round(2)  # left, down, right, up

# %% [markdown]
# The equation seems to go in a circle, since it gives values in terms of values. But guess that
# they are all 0, work out the right-hand side for every state, and take that as your next guess.
# One such pass is a **sweep**. Whatever was wrong with the old guess reaches the new one multiplied
# by $\gamma$, so the error can only shrink. Sweeping until nothing changes is **policy
# evaluation**.


# %%
def evaluate(P, policy, discount):
    """The value of each state under a policy."""
    V = np.zeros(len(P))
    while True:
        Q = look_ahead(P, V, discount)
        V, old = Q[range(len(P)), policy], V
        if np.abs(V - old).max() < 1e-8:
            return V


print(f"value of the start: {evaluate(P, direct, 0.99)[0]:.3f}")

# %% [markdown]
# That is within Monte Carlo's margin, and no episode was played. Computing from the model is called
# **planning**, and doing it by sweeps is **dynamic programming**.
#
# ## Policy iteration
#
# Once we know what a policy is worth, we can improve it. In each state, switch to the action with
# the highest $Q^\pi(s, a)$: the **greedy** one. If it is better to play that action once and then
# return to $\pi$, it is better to play it every time. So evaluate the new policy, switch again, and
# stop when nothing changes.
#
# **Predict.** The 11 cells of ice have $4^{11}$ policies, over four million. How many will this
# try?

# %%
policies, worths = [direct], [evaluate(P, direct, 0.99)]
while True:
    greedy = look_ahead(P, worths[-1], 0.99).round(6).argmax(axis=1).tolist()
    if greedy == policies[-1]:
        break
    policies.append(greedy)
    worths.append(evaluate(P, greedy, 0.99))

print("value of the start:", [round(float(V[0]), 3) for V in worths])
mt.watch_values(lake, worths, policies, step="Improvement", start=0)

# %% [markdown]
# <details><summary>Answer</summary>
#
# Three, counting the one that we began with. Each round can improve many states at once, and never
# makes one worse. This method is **policy iteration**.
#
# Go to the last frame, and you can see the reason for the strange arrows. You never slide
# *backwards*, so the way to stay out of a hole is to face directly away from it. The agent walks
# into walls, and lets the ice carry it sideways to the goal.
#
# </details>
#
# ## Value iteration
#
# It is wasteful to evaluate a policy to eight decimals and then throw it away. Why not be greedy in
# every sweep? The best values that any policy can reach, $V^*$, obey the **Bellman optimality
# equation**, which differs from the last one only by a $\max$:
#
# $$V^*(s) = \max_a \sum_{s', r} p(s', r \mid s, a) \, \big(r + \gamma V^*(s')\big)$$
#
# Sweeping with this equation is **value iteration**. Like policy iteration, it takes turns to
# evaluate and to improve, but it evaluates for only one sweep.
#
# ```mermaid
# flowchart TB
#   accTitle: Policy iteration and value iteration
#   accDescr: Both alternate between evaluating a policy and making it greedy. Policy iteration evaluates until nothing changes, and value iteration for one sweep only.
#   policy["a policy"] -->|"evaluate it:<br>many sweeps,<br>or only one"| values["values"]
#   values -->|"improve it:<br>take the greedy actions"| policy
# ```
#
# Here it is in code. It gives the animation at the top of this page.


# %%
def value_iteration(P, discount):
    """Every sweep's values. The last is the answer."""
    sweeps = [np.zeros(len(P))]
    while len(sweeps) < 2 or np.abs(sweeps[-1] - sweeps[-2]).max() > 1e-8:
        sweeps.append(look_ahead(P, sweeps[-1], discount).max(axis=1))
    return sweeps


ours = value_iteration(P, 0.99)[-1]
print(f"value iteration {ours[0]:.4f}, policy iteration {worths[-1][0]:.4f}")
print(f"learn.value_iteration {solved.values[0]:.4f}")

# %% [markdown]
# **Predict.** The discount is our choice, and not a rule of the game. If we lower it, what happens
# to the number of sweeps? And to how often the agent arrives?

# %%
for discount in [0.99, 0.9, 0.5]:
    sweeps = value_iteration(P, discount)
    plan = look_ahead(P, sweeps[-1], discount).argmax(axis=1).tolist()
    arrivals = np.mean([sum(play(lake, plan, seed)) for seed in range(500)])
    print(f"{discount=:<4}: {len(sweeps) - 1:3} sweeps, arrives {arrivals:.0%} of the time")

# %% [markdown]
# <details><summary>Answer</summary>
#
# Both fall. Errors shrink by $\gamma$ in each sweep, so a low discount needs few sweeps. But an
# agent with a low discount risks the holes to arrive sooner. Each of these policies is optimal, for
# its own discount.
#
# </details>
#
# <details><summary>The mathematics</summary>
#
# **Definition.** A finite MDP has states $S$, actions $A$, a distribution $\mu$ of first states, a
# transition function $\mathcal{T}(s' \mid s, a)$ and a reward function $R(s, a, s')$. The lesson's
# $p$, and `P` in the code, hold $\mathcal{T}$ and $R$ together. A terminal state is treated as one
# that leads only to itself and pays 0. The return, which is $G$ above and $u$ in the textbook, is
# $u = \sum_{t \ge 0} \gamma^t r^t$, where $r^t$ is the reward at step $t$. The value of a policy is
# $V^\pi(s) = \mathbb{E}_\pi [u \mid s^0 = s]$. We assume $\gamma < 1$.
#
# One sweep of value iteration is the **Bellman operator** $B$, which turns a table of values into
# another:
#
# $$(BV)(s) = \max_a \sum_{s'} \mathcal{T}(s' \mid s, a) \, \big[ R(s, a, s') + \gamma V(s') \big].$$
#
# **It is a contraction.** Measure the distance between two tables by their largest difference,
# $\|V - W\| = \max_s |V(s) - W(s)|$. Two maxima differ by at most the largest difference of their
# terms. The rewards cancel, and the probabilities add up to 1. So for every $s$,
#
# $$|(BV)(s) - (BW)(s)| \le \max_a \gamma \sum_{s'} \mathcal{T}(s' \mid s, a) \, |V(s') - W(s')| \le \gamma \, \|V - W\|.$$
#
# That is, $\|BV - BW\| \le \gamma \|V - W\|$. An operator that shrinks every distance by such a
# factor is a **contraction**. Three things follow.
#
# 1. Each sweep changes the table by at most $\gamma$ times the change before. The changes have a
#    finite sum, so the sweeps converge to a table $V^*$ with $BV^* = V^*$.
# 2. There is only one such table. If $W$ were another, $\|V^* - W\| \le \gamma \|V^* - W\|$, so the
#    distance is 0.
# 3. After $k$ sweeps from any start $V_0$, the error is at most $\gamma^k \|V_0 - V^*\|$.
#
# **$V^*$ is the best value.** The same proof works for policy evaluation, whose operator $B^\pi$
# uses $\pi$'s action in place of the maximum, and converges to $V^\pi$. For any $\pi$,
# $B^\pi V^* \le BV^* = V^*$ in every state. Applying $B^\pi$ to both sides keeps an inequality, so
# repeating it gives $V^\pi \le V^*$. If $\pi$ is greedy for $V^*$, then $B^\pi V^* = V^*$, and so
# $V^\pi = V^*$.
#
# </details>
#
# ## Learning with no model
#
# Now hide `P`. A method that does not need it is **model-free**. We can no longer average over
# everything that might happen, but each `step` shows us one thing that did happen: from $s$, the
# action $a$ paid $r$ and led to $s'$. So keep a table of $Q$, and after each step move one entry a
# little way towards what we have just seen:
#
# $$\delta = \underbrace{r + \gamma \max_{a'} Q(s', a')}_{\text{the target}} {}- Q(s, a)
# \qquad\qquad Q(s, a) \leftarrow Q(s, a) + \alpha \, \delta$$
#
# The gap $\delta$ is the **temporal-difference error**, or **TD error**, and $\alpha$ is the **step
# size**. Likely outcomes happen more often, so many small steps take the mean for us. This is
# **Q-learning**: value iteration, a sample at a time. Building a target from your own estimates, as
# both do, is called **bootstrapping**.
#
# An agent learns only about the actions that it tries. So it acts **ε-greedily**: at random with
# probability $\epsilon$, and greedily otherwise.
#
# That raises a question. The $\max$ supposes that the next action will be the best, when really it
# may be a random one. **SARSA** uses the action $a'$ that is in fact played next, with the target
# $r + \gamma Q(s', a')$. (Its name is the five things that it uses: $s, a, r, s', a'$.) The two
# methods differ by one line.


# %%
def td_learning(env, episodes, *, sarsa=False, epsilon=0.1, alpha=0.3, discount=0.99, seed=0):
    """The table after each episode, and each episode's total reward."""
    rng = random.Random(seed)
    Q = np.zeros((env.observation_space.n, env.action_space.n))

    def choose(state):
        return rng.randrange(Q.shape[1]) if rng.random() < epsilon else int(Q[state].argmax())

    tables, totals = [], np.zeros(episodes)
    for episode in range(episodes):
        state, info = env.reset(seed=rng.randrange(10**9))
        action, over = choose(state), False
        while not over:
            next_state, reward, terminated, truncated, info = env.step(action)
            next_action = choose(next_state)
            ahead = Q[next_state, next_action] if sarsa else Q[next_state].max()
            target = reward if terminated else reward + discount * ahead
            Q[state, action] += alpha * (target - Q[state, action])
            state, action, over = next_state, next_action, terminated or truncated
            totals[episode] += reward
        tables.append(Q.copy())
    return tables, totals


# %% [markdown]
# ## The cliff
#
# Here is a world that shows the difference. Walk from the bottom left to the bottom right, on dry
# land. Every step costs 1. Between the two corners is a cliff: stepping off costs 100, and puts you
# back at the start. First, Q-learning.

# %%
cliff = gymnasium.make("CliffWalking-v1")
q_tables, q_totals = td_learning(cliff, 600)
mt.watch_values(cliff, q_tables[::20], step="Snapshot")

# %% [markdown]
# Follow the arrows from the bottom left. It has found the shortest way, along the very edge.
#
# **Predict.** Which way will SARSA go? And which of the two collects more reward while it learns?

# %%
sarsa_tables, sarsa_totals = td_learning(cliff, 600, sarsa=True)
mt.watch_values(cliff, sarsa_tables[::20], step="Snapshot")

# %%
figure, axes = chart()
for name, totals in [("Q-learning", q_totals), ("SARSA", sarsa_totals)]:
    axes.plot(range(15, 600, 30), totals.reshape(-1, 30).mean(axis=1), label=name)
    print(f"{name}: {totals[-300:].mean():.0f} an episode, in the last 300")
axes.set(xlabel="episodes", ylabel="total reward, while exploring", ylim=(-120, 0))
axes.legend()
figure

# %% [markdown]
# <details><summary>Answer</summary>
#
# SARSA keeps away from the edge, and earns more. Both agents still make one move in ten at random,
# and beside a cliff that is costly.
#
# </details>
#
# SARSA's values include its own random moves, because it learns about the policy that it is
# following: it is **on-policy**. Q-learning learns about the greedy policy, whatever it is really
# doing: it is **off-policy**. It has the better plan for when exploring stops, and keeps falling
# off the cliff until then.
#
# ## How much to explore
#
# If exploring is so costly, why not stop? Because Q-learning is off-policy, we can try any
# $\epsilon$, and then judge the greedy policy that it leaves. Back to the lake, where we have the
# model to judge with.
#
# **Predict.** Which learns the best policy: never exploring, exploring a little, or a lot?

# %%
for epsilon in [0.0, 0.05, 0.5]:
    found = []
    for seed in range(2):
        tables, totals = td_learning(lake, 2500, epsilon=epsilon, alpha=0.1, seed=seed)
        found.append(evaluate(P, tables[-1].argmax(axis=1), 0.99)[0])
    print(f"{epsilon=:<4}: the policies of two seeds are worth", np.round(found, 2))
print(f"the best possible is {ours[0]:.2f}")

# %% [markdown]
# <details><summary>Answer</summary>
#
# A lot. Until the goal has been reached once, every target is 0 and there is nothing to learn. With
# all its values tied, our greedy agent always goes left, and from the first column that never leads
# to the goal. A little exploring is rarely enough to cross the lake.
#
# On the cliff, even $\epsilon = 0$ finds the way (try it). Every real value there is negative, so
# an untried action's 0 looks better than anything known, and so the greedy choice explores.
# Starting with values that are too high is itself a method of exploring, called **optimism**.
#
# </details>
#
# The usual compromise is to start with a high $\epsilon$, and let it fall. The step size should
# fall too: with a fixed $\alpha$, the latest few outcomes always weigh the most, and in a game of
# chance the values never stop changing.
#
# ## A time limit is not an ending
#
# Lesson 01 said that `terminated` and `truncated` are different things. Now you can see why. Look
# again at `td_learning`: either one stops the episode, but only `terminated` removes what lies
# ahead from the target.
#
# Here is the smallest game in which that matters. You own an apple tree. You can pick an apple, for
# 1, as often as you like; or sell the tree for 6, and that is the end. The tree lives for ever, but
# we cannot wait for ever, so we stop each episode after five steps.


# %%
class AppleTree(gymnasium.Env):
    """Action 0 picks an apple, and action 1 sells the tree."""

    observation_space = gymnasium.spaces.Discrete(1)
    action_space = gymnasium.spaces.Discrete(2)
    P = {0: {0: [(1.0, 0, 1, False)], 1: [(1.0, 0, 6, True)]}}

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return 0, {}

    def step(self, action):
        [(probability, state, reward, terminated)] = self.P[0][action]
        self.steps += 1
        return state, reward, terminated, self.steps == 5, {}


class OneFlag(gymnasium.Wrapper):
    """The mistake, as old tutorials make it: a single `done` flag for both."""

    def step(self, action):
        state, reward, terminated, truncated, info = self.env.step(action)
        return state, reward, terminated or truncated, truncated, info


# %% [markdown]
# **Predict.** With $\gamma = 0.9$, what is it worth to pick apples for ever? What will an agent
# think, if it treats the time limit as an ending?

# %%
print(f"planned:   V = {learn.value_iteration(AppleTree, 0.9, show=False).values[0]:.1f}")
for name, env in [("two flags", AppleTree()), ("one flag", OneFlag(AppleTree()))]:
    tables, totals = td_learning(env, 5000, epsilon=0.2, alpha=0.02, discount=0.9)
    pick, sell = np.mean(tables[-1000:], axis=0)[0]
    print(f"{name + ':':10} Q(pick) = {pick:.1f}, Q(sell) = {sell:.1f}")

# %% [markdown]
# <details><summary>Answer</summary>
#
# Picking is worth $1 + 0.9 + 0.81 + \dots = 10$, and with two flags the agent learns so, although
# it has never seen a sixth step. With one flag, the tree sometimes seems to die, for no reason that
# the agent can observe. It values picking at about the same as selling, and so it often sells a
# tree worth 10 for 6. No error is raised: the values are simply wrong.
#
# </details>
#
# Sometimes the deadline really is a rule of the game, like the end of a football match. Then it is
# a termination, and the time left belongs in the observation. Otherwise the state is not Markov:
# the same cell would be worth different amounts at different times.
#
# `AppleTree` also shows all that `learn.value_iteration` needs from a game of your own: a `P`.
# `learn.q_learning` needs no model, if the game is small enough for a table. Lessons 05 and 06 show
# how to write a game.
#
# ## Recap
#
# | | Needs | Its target for $Q(s, a)$ | Finds |
# | :-- | :-- | :-- | :-- |
# | Policy evaluation | the model | the mean of $r + \gamma V(s')$ | the values of one policy |
# | Value iteration | the model | the mean of $r + \gamma \max Q(s', \cdot)$ | the best values |
# | SARSA | experience | one sample of $r + \gamma Q(s', a')$ | the values of its own exploring policy |
# | Q-learning | experience | one sample of $r + \gamma \max Q(s', \cdot)$ | the best values |
#
# - A value is a mean return. The Bellman equation ties it to the values one step later.
# - Planning sweeps that equation over a model, and learning samples it from experience.
# - An agent learns nothing about what it never tries.
# - Bootstrap through a truncation, and never through a termination.
#
# All of this assumed that the world has fixed rules. In [lesson 22](22_markov_games.ipynb) part of
# the world is another agent, who is making the same calculations about you. And in
# [lesson 23](23_tables_to_networks.ipynb) a network takes the place of the table.
#
# **Further reading.** Sutton and Barto, [*Reinforcement Learning: An
# Introduction*](http://incompleteideas.net/book/the-book-2nd.html) (2018), chapters 3, 4 and 6; the
# cliff is their example. Albrecht, Christianos and Schäfer, [*Multi-Agent Reinforcement
# Learning*](https://www.marl-book.com/) (2024), chapter 2. Pardo and others, [*Time Limits in
# Reinforcement Learning*](https://proceedings.mlr.press/v80/pardo18a.html) (2018).
