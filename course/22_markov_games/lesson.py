# %% [markdown]
# # 22 Markov games
#
# **What is the best way to play, when the other player is working out the best way to play you?**
#
# In about 55 minutes you will extend values and planning to several agents. You will beat every
# predictable soccer player, compute one who cannot be predicted, and learn it again from play
# alone. Then come teams, a game in which the players want a referee, and a map of the whole
# subject. You need lesson 21, and nothing else. The ideas of game theory are explained as they
# come, and [lesson 12](12_equilibria.ipynb) has more about them.
#
# First, play. You are blue, and must carry the ball into the goal on the right. Click a cell beside
# you to move, or your own to stand still (the arrow keys and S work too). You both choose at the
# same moment. If you run into the other player you stay where you were, and lose the ball if you
# had it. Try a few games against each opponent.

# %%
import random

import numpy as np
from scipy.optimize import linprog

import marl_teach as mt
from marl_teach import envs, learn
from marl_teach.drawing.plots import chart

UP, RIGHT, DOWN, LEFT, STAND = range(5)


def charge(observation, agent):
    """Get in line with the goal, and run at it."""
    row = observation[0 if agent == "player_0" else 2]
    forwards = RIGHT if agent == "player_0" else LEFT
    return DOWN if row == 0 else UP if row == 3 else forwards


champion = learn.value_iteration(envs.Soccer(), discount=0.9, show=False)
mt.play(envs.Soccer(), {"the charger": charge, "the champion": champion.policy})

# %% [markdown]
# The charger is easy, once you have seen what it does. The champion is much harder, and you may
# have noticed that it does not always answer the same position in the same way.
#
# ## One state, two choices
#
# A **Markov game**, or **stochastic game**, is an MDP with several agents. In each state they all
# choose at once. Their choices together are the **joint action**, which decides the next state and
# a reward *for each of them*. Soccer is **zero-sum**: a goal pays +1 to one player and −1 to the
# other. So we only need to record blue's reward, which blue wants high and orange wants low.
#
# ```mermaid
# flowchart TB
#   accTitle: One step of a Markov game
#   accDescr: Both players see the state and choose at the same moment. Their joint action decides the next state and a reward for each.
#   state(["state s"]) --> blue["blue chooses a"]
#   state --> orange["orange chooses b"]
#   blue --> joint["joint action (a, b)"]
#   orange --> joint
#   joint --> rewards["a reward for each player"]
#   joint --> next(["next state s′"])
# ```
#
# In PettingZoo such a game is a `ParallelEnv`. Its `step` takes a dict with an action for each
# agent, and returns the observations, rewards, terminations, truncations and infos as dicts. The
# model has the form that you know, with tuples for the actions and the rewards. A state is blue's
# row and column, orange's row and column, and who has the ball. Here they run at the same cell, and
# a coin decides who gets there first.

# %%
soccer = envs.Soccer()
print(len(soccer.P), "states")
soccer.P[1, 1, 1, 3, 0][RIGHT, LEFT]

# %% [markdown]
# Lesson 21's look-ahead gains one axis: $Q(s, a, b)$ is the value to blue if blue plays $a$ and
# orange plays $b$. We will call it thousands of times, so we put the model into arrays first.

# %%
states = list(soccer.P)
number = {state: n for n, state in enumerate(states)}
kick_offs = [number[state] for state in soccer.initial_state_distrib]

shape = len(states), 5, 5, 2  # state, blue's action, orange's action, outcome
paid, goes_on, leads_to = np.zeros(shape), np.zeros(shape), np.zeros(shape, int)
for s, a, b in np.ndindex(shape[:3]):
    for k, (probability, after, rewards, terminated) in enumerate(soccer.P[states[s]][a, b]):
        paid[s, a, b, k] = probability * rewards[0]
        goes_on[s, a, b, k] = probability * (not terminated)
        leads_to[s, a, b, k] = number[after]


def look_ahead(V):
    """Q[state, blue's action, orange's action], with a discount of 0.9."""
    return (paid + 0.9 * goes_on * V[leads_to]).sum(axis=3)


look_ahead(np.zeros(len(states)))[number[1, 4, 3, 0, 0]]  # beside the goal, "right" scores

# %% [markdown]
# ## A predictable policy is easy to beat
#
# Suppose that blue's policy is fixed. From orange's side, blue is then just part of the world, like
# the ice on the lake, and the game is an ordinary MDP. So value iteration finds orange's **best
# response**: the policy that does best against this particular blue.
#
# Blue's value against that best response is the policy's **guarantee**, since no opponent can make
# it lower. The game is fair, because either side may have the ball at the start, the *kick-off*.
# So, averaged over the two kick-offs, no guarantee can be above 0. Its distance below 0 is the
# policy's **exploitability**.
#
# **Predict.** A goal is worth 1, multiplied by 0.9 for each step before it. How exploitable is the
# charger? Is it better or worse than moving at random?


# %%
def guarantee(blue):
    """Blue's value in each state against a best response. `blue[state, action]` is a probability."""
    V = np.zeros(len(states))
    for _ in range(100):
        Q = (blue[:, :, None] * look_ahead(V)).sum(axis=1)  # [state, orange's action]
        V = Q.min(axis=1)
    return V


def exploitability(blue):
    return max(0, -guarantee(blue)[kick_offs].mean())


charger = np.eye(5)[[charge(state, "player_0") for state in states]]
print(f"the charger: {exploitability(charger):.3f}")
print(f"at random:   {exploitability(np.full((len(states), 5), 0.2)):.3f}")

# %% [markdown]
# <details><summary>Answer</summary>
#
# The charger is worse than random play. Its opponent only has to stand in its way, take the ball
# and walk in.
#
# </details>
#
# The kit does the same calculation for any policy, in both seats. Here is the charger meeting its
# best response.

# %%
print(f"learn.exploitability: {learn.exploitability(soccer, charge):.3f}")
nemesis = learn.best_response(soccer, charge)
mt.watch(mt.record(envs.Soccer(), {"player_0": charge, "player_1": nemesis}, seed=0))

# %% [markdown]
# Perhaps the charger is only a poor example. So let us find the very best **deterministic** policy:
# one that always plays the same action in the same state. Orange will know that action, and answer
# it. Blue should therefore pick the action whose worst answer is least bad:
#
# $$V(s) = \max_a \min_b Q(s, a, b)$$
#
# **Predict.** Blue kicks off with the ball. What can the best deterministic policy guarantee?

# %%
predictable = np.zeros(len(states))
for _ in range(100):
    predictable = look_ahead(predictable).min(axis=2).max(axis=1)

print("with the ball, and without:", predictable[kick_offs].round(3))
print("the champion's:            ", np.round([champion.values[states[s]] for s in kick_offs], 3))

# %% [markdown]
# <details><summary>Answer</summary>
#
# Nothing at all. An opponent who knows your next step can always be standing there, so the best
# that you can do is to hold the ball for ever. And when orange has the ball, it knows which way
# *you* will go, and runs past you.
#
# In an MDP some deterministic policy is always optimal. With a rival who moves at the same moment,
# that is no longer true: here *every* deterministic policy can be beaten.
#
# </details>
#
# ## Each state is a matrix game
#
# The solution is to choose at random. Take the state in which blue has the ball, face to face with
# orange, and keep only two moves for each. With the champion's values for what follows, blue is
# looking at this table.

# %%
best_values = np.array([champion.values[state] for state in states])
face_off = look_ahead(best_values)[number[1, 2, 1, 3, 0]]
duel = face_off[np.ix_([DOWN, STAND], [DOWN, STAND])]
print("            orange: down  stand")
print("blue goes down:    ", duel[0].round(2))
print("blue stands still: ", duel[1].round(2))

# %% [markdown]
# A table like this, played once, is a **matrix game**: blue picks a row and orange a column, and
# the number in that cell is blue's **payoff**. Blue gains when they differ, and orange when they
# match, so whichever row blue is known to play, orange copies it. A **mixed strategy** draws the
# row at random. Below, each line is what blue gets against one of orange's columns. Orange will
# choose whichever is lower.

# %%
share = np.linspace(0, 1, 201)
against = np.outer(share, duel[0]) + np.outer(1 - share, duel[1])  # [share, column]
figure, axes = chart()
axes.set_prop_cycle(color=[mt.drawing.COLORS["green"], mt.drawing.COLORS["purple"]])
axes.plot(share, against, label=["orange goes down", "orange stands"])
axes.plot(share, against.min(axis=1), "k", linewidth=6, alpha=0.2, label="blue's guarantee")
axes.set(xlabel="probability that blue goes down", ylabel="value to blue")
axes.legend()
figure

# %% [markdown]
# The guarantee is highest where the lines cross, and there it makes no difference what orange does.
# That mix is blue's **maximin strategy**, and its height is the **value of the game**. Von
# Neumann's **minimax theorem** says that orange has a mix of its own against which blue can earn no
# more than that. The two together are a **Nash equilibrium**: neither gains by changing alone, even
# if it knows the other's mix.
#
# With all five actions the mix shifts a little, and we can no longer draw it. But it is still a
# **linear program**, a problem of maximising a linear function under linear constraints, and SciPy
# solves those. Find probabilities $x$ and the largest $v$ such that $\sum_a x_a \, Q(a, b) \ge v$
# for every column $b$. (Most states need no program. If a cell is both the lowest in its row and
# the highest in its column, it is a **saddle point**, and neither player needs to mix.)


# %%
def solve(matrix):
    """The value of a zero-sum matrix game, and the row player's maximin strategy."""
    rows, columns = matrix.shape
    floors = matrix.min(axis=1)
    if floors.max() >= matrix.max(axis=0).min() - 1e-9:  # a saddle point
        return floors.max(), np.eye(rows)[floors.argmax()]
    result = linprog(  # the unknowns are x and then v, and linprog minimises
        c=[0] * rows + [-1],
        A_ub=np.column_stack([-matrix.T, np.ones(columns)]),  # v - x @ column <= 0
        b_ub=np.zeros(columns),
        A_eq=[[1] * rows + [0]],  # x adds up to 1
        b_eq=[1],
        bounds=[(0, 1)] * rows + [(None, None)],
    )
    return result.x[-1], result.x[:-1]


value, mix = solve(face_off)
print(
    f"value {value:.3f}, with", dict(zip(soccer.action_names, mix.round(2).tolist(), strict=True))
)

# %% [markdown]
# ## Shapley's iteration
#
# We used the champion's values to build that table, but we do not need them. Start from 0, and run
# value iteration with the $\max$ replaced by the value of the matrix game:
#
# $$V(s) \leftarrow \max_{x} \min_b \sum_a x_a \, Q(s, a, b)$$
#
# ```mermaid
# flowchart TB
#   accTitle: One sweep of Shapley's iteration
#   accDescr: The values give a matrix game for each state. Solving it gives the state's new value and its maximin strategy.
#   V["values V(s)"] -->|"look one<br>step ahead"| Q["a matrix game Q(s, a, b)<br>for each state"]
#   Q --> solve["solve each matrix game"]
#   solve -->|"its value"| V
#   solve -->|"its maximin strategy"| policy(["blue's policy"])
# ```
#
# This is **Shapley's iteration**. Lloyd Shapley showed in 1953 that each sweep still multiplies the
# error by at most $\gamma$.
#
# <details><summary>The mathematics</summary>
#
# **Definition.** A stochastic game has agents $I$, states $S$, a set of actions $A_i$ for each
# agent, and a distribution $\mu$ of first states. For a joint action $a = (a_1, \dots, a_n)$, the
# transition function is $\mathcal{T}(s' \mid s, a)$, and agent $i$ gets the reward $R_i(s, a, s')$.
# Each agent wants to maximise its own expected return,
# $U_i(\pi) = \mathbb{E}_\pi \big[ \sum_t \gamma^t r_i^t \big]$. All the sets are finite, and
# $\gamma < 1$. A game for two is zero-sum if $R_2 = -R_1$. The lesson writes $a$ and $b$ for $a_1$
# and $a_2$, and $x$ for $\pi_1(\cdot \mid s)$.
#
# **The minimax theorem.** For any matrix $M$, with $x$ and $y$ ranging over mixed strategies,
#
# $$\max_x \min_y \, x^\top M y = \min_y \max_x \, x^\top M y.$$
#
# Call this number $\text{val}(M)$. The left side is what the row player gets if it must announce
# its mix first, and the right side is what it gets if the column player must. Announcing first
# cannot help, so $\le$ is clear. For $\ge$, take a Nash equilibrium $(x^*, y^*)$, which exists by
# Nash's theorem. Each is a best response to the other, so
#
# $$\min_y \max_x \, x^\top M y \le \max_x \, x^\top M y^* = \min_y \, x^{*\top} M y \le \max_x \min_y \, x^\top M y.$$
#
# **Shapley's operator.** A table of values $V$ gives each state a matrix, and one sweep replaces
# $V(s)$ with the value of that matrix:
#
# $$Q_V(s, a) = \sum_{s'} \mathcal{T}(s' \mid s, a) \, \big[ R_1(s, a, s') + \gamma V(s') \big],$$
#
# $$(BV)(s) = \text{val}\big( Q_V(s, \cdot) \big).$$
#
# **It is a contraction.** Suppose that $V$ and $W$ differ by at most $d$ in every state. Then $Q_V$
# and $Q_W$ differ by at most $\gamma d$ in every cell. The payoff $x^\top M y$ is a weighted mean
# of cells, so it changes by at most $\gamma d$ for every $x$ and $y$. So does its minimum over $y$,
# and the maximum of that over $x$. Therefore
#
# $$\|BV - BW\| \le \gamma \, \|V - W\|.$$
#
# As in lesson 21, the sweeps converge to the only table with $BV^* = V^*$.
#
# **Its strategies are safe.** Let blue play the maximin strategy of $Q_{V^*}(s, \cdot)$ in every
# state. Whatever orange does, the expected value of $r + \gamma V^*(s')$ is then at least $V^*(s)$.
# Applying this at every step shows that blue's expected return is at least $V^*(s)$. By the minimax
# theorem, orange can make it at most $V^*(s)$ in the same way. So the two policies are a Nash
# equilibrium.
#
# </details>

# %%
values, strategies = [np.zeros(len(states))], [np.zeros((len(states), 5))]
for sweep in range(1, 21):
    solutions = [solve(matrix) for matrix in look_ahead(values[-1])]
    values.append(np.array([value for value, mix in solutions]))
    strategies.append(np.array([mix for value, mix in solutions]))
    if sweep % 5 == 0:
        print(f"sweep {sweep:2}: exploitability {exploitability(strategies[-1]):.4f}")
print("states in which it mixes:", np.sum(strategies[-1].max(axis=1) < 0.999))

# %% [markdown]
# That is almost exactly the champion. It chooses at random in only 56 of its 760 states, but
# without those it could be beaten. Below are the states in which blue has the ball and orange waits
# in its starting cell. Move the slider through the sweeps to see the mixing appear. (A ring means
# standing still. Change the state in the first line to move orange, or to give it the ball.)

# %%
soccer.reset(options={"state": (2, 1, 1, 3, 0)})
mt.watch_values(
    soccer,
    [dict(zip(states, each, strict=True)) for each in values],
    [dict(zip(states, each, strict=True)) for each in strategies],
)

# %% [markdown]
# ## Learning it from play
#
# Now hide the model again. The simplest idea is to give each player lesson 21's Q-learning, and let
# it treat the other as part of the world. This is **independent Q-learning**. Its table, $Q(s, a)$,
# has no place for the other's action. Here each explores half the time, and an entry's step size
# falls as it is visited.


# %%
def independent_q(env, steps, seed=0):
    """Blue's greedy policy, after each fifth of the steps."""
    rng, policies = random.Random(seed), []
    Q = {agent: [[0.0] * 5 for _ in states] for agent in env.possible_agents}
    visits = {agent: [[0] * 5 for _ in states] for agent in env.possible_agents}

    def choose(row):
        return rng.randrange(5) if rng.random() < 0.5 else row.index(max(row))

    observations, infos = env.reset(seed=seed)
    for step in range(1, steps + 1):
        s = number[tuple(observations["player_0"].tolist())]
        actions = {agent: choose(Q[agent][s]) for agent in env.agents}
        observations, rewards, terminations, truncations, infos = env.step(actions)
        after = number[tuple(observations["player_0"].tolist())]
        for agent, a in actions.items():
            ahead = 0 if terminations[agent] else max(Q[agent][after])
            visits[agent][s][a] += 1
            td_error = rewards[agent] + 0.9 * ahead - Q[agent][s][a]
            Q[agent][s][a] += visits[agent][s][a] ** -0.7 * td_error
        if not env.agents:
            observations, infos = env.reset()
        if step % (steps // 5) == 0:
            policies.append(np.eye(5)[np.argmax(Q["player_0"], axis=1)])
    return policies


independent = independent_q(envs.Soccer(), 250_000)

# %% [markdown]
# **Minimax-Q** is to Shapley's iteration what Q-learning is to value iteration. It watches both
# actions, keeps $Q(s, a, b)$, and changes one thing in the target:
#
# $$\delta = r + \gamma \, V(s') - Q(s, a, b)$$
#
# Here $V(s')$ is the value of the matrix game $Q(s', \cdot, \cdot)$. The learner's policy is each
# state's maximin strategy. Writing minimax-Q is the last exercise, so here we use the kit's, for
# the same number of steps. (It also averages each entry over many visits before it solves a state,
# because a mix depends on small differences.) Its live curve is the size of the TD error, which
# first grows, as the rewards for goals spread through the table.
#
# **Predict.** Its table is five times as large, with no more experience to fill it. Which of the
# two will be harder to exploit?

# %%
learnt = learn.minimax_q(envs.Soccer(), 250_000, seed=0, solve_every=5000)
minimax = [
    np.array([snapshot.strategies.get(state, [0.2] * 5) for state in states])
    for snapshot in learnt.history[4::5]
]

figure, axes = chart()
for name, stages in [("independent Q-learning", independent), ("minimax-Q", minimax)]:
    scores = [exploitability(blue) for blue in stages]
    axes.plot(range(50, 251, 50), scores, "o-", label=name)
    print(f"{name}: {scores[-1]:.2f}")
axes.axhline(-predictable[kick_offs].mean(), color="gray", ls="--", label="best deterministic")
axes.set(xlabel="thousands of steps", ylabel="exploitability", ylim=(0, None))
axes.legend()
figure

# %% [markdown]
# <details><summary>Answer</summary>
#
# The small table learns faster at first, and then improves much less than the large one. Its greedy
# policy is deterministic, so no amount of play can take it below the dashed line. Nothing promises
# that it even reaches the line, because its world is **non-stationary**: the other player keeps
# changing, and so do the values that it is trying to learn. Minimax-Q goes below the line. Its
# values are for *pairs* of actions, and what a pair leads to stays the same when the opponent
# changes.
#
# </details>
#
# **Predict.** So minimax-Q is the better player. Which of them beats a *random* opponent more
# often?


# %%
def as_policy(blue, seed=0):
    rng = np.random.default_rng(seed)
    return lambda observation, agent: rng.choice(5, p=blue[number[tuple(observation)]])


for name, blue in [("independent", independent[-1]), ("minimax-Q", minimax[-1])]:
    score = mt.evaluate(envs.Soccer(), {"player_0": as_policy(blue)}, episodes=200)
    print(f"{name:>11}: a mean return of {score.mean['player_0']:+.2f}")

# %% [markdown]
# <details><summary>Answer</summary>
#
# Both win almost every game, and this test would never tell you that one of them is easier to
# exploit. A score against one opponent measures how well you suit that opponent. Exploitability
# measures the worst that can happen. An equilibrium is the safest policy, and makes no effort to
# punish anybody's mistakes.
#
# </details>
#
# ## Three ways to be a team
#
# When everybody gets the same reward there is nothing to hide, but a new trouble appears. One state
# is enough to show it. In the **climbing game**, both players get the reward in this table.

# %%
climbing = np.array([[11, -30, 0], [-30, 7, 6], [0, 0, 5]])
print(climbing)

# %% [markdown]
# The best cell is 11, with a disaster on either side. Here are three kinds of learner for it.
#
# - **Independent** learners each value their own three actions.
# - **Joint-action** learners each value all nine cells, and count what the partner has played. That
#   count is an **agent model**. An action is worth its row's values, weighted by the model.
# - One **central** learner values the nine cells, and chooses for both.
#
# They all explore at random at first, and less and less. With one state, a value is just a mean
# reward.


# %%
def train_team(kind, seed, steps=400):
    """The reward of the joint action that the team ends up with."""
    rng = random.Random(seed)
    own, counts = np.zeros((2, 3)), np.zeros((2, 3))  # [player, action]
    joint = np.zeros((3, 3))  # both players see the same things, so one copy will do

    def greedy():
        if kind == "independent":
            return own[0].argmax(), own[1].argmax()
        if kind == "joint-action":
            return (joint @ counts[1]).argmax(), (counts[0] @ joint).argmax()
        return divmod(joint.argmax(), 3)

    for step in range(steps):
        epsilon = 1 - step / steps
        a, b = (rng.randrange(3) if rng.random() < epsilon else best for best in greedy())
        reward = joint[a, b] = climbing[a, b]
        for player, action in enumerate([a, b]):
            counts[player, action] += 1
            own[player, action] += (reward - own[player, action]) / counts[player, action]
    return int(climbing[greedy()])


# %% [markdown]
# **Predict.** The joint-action learners soon know all nine payoffs exactly. Do they find the 11?

# %%
for kind in ["independent", "joint-action", "central"]:
    results = [train_team(kind, seed) for seed in range(50)]
    print(f"{kind:>12}:", {reward: results.count(reward) for reward in sorted(set(results))})

# %% [markdown]
# <details><summary>Answer</summary>
#
# No. Each line counts the rewards that 50 teams ended with. For an independent learner, the
# partner's exploration makes the first two actions look bad, so it chooses the safe third one. That
# is called **relative overgeneralisation**. The joint-action learners know that the 11 is there.
# But each also knows, correctly, that the partner rarely plays its part of it, and so neither takes
# the risk. Knowing the game is not the same as agreeing on how to play it.
#
# </details>
#
# The central learner always succeeds, because it has turned the game back into an MDP. The price is
# a table with a column for every joint action: with five actions each, two agents need 25 and ten
# need nearly ten million. And somebody must see everything, and tell everybody what to do.
# [Lesson 24](24_sharing_the_credit.ipynb) looks for a method between these extremes.
#
# The kit has all three, for games with any number of states and agents: `learn.q_learning`, and
# `learn.joint_action_q` with `central=False` or `central=True`.
#
# ## Neither friends nor enemies
#
# Most real situations are **general-sum**: the players' interests partly agree. In this mild form
# of **chicken**, two drivers meet at a crossing, and each can wait or go. Each cell has the row
# driver's payoff and then the column's.

# %%
chicken = envs.MatrixGame([[(6, 6), (2, 7)], [(7, 2), (0, 0)]], action_names=["wait", "go"])
print(chicken, end="\n\n")
first, second = chicken.payoffs
for x, y in chicken.nash_equilibria():
    print(f"{x.round(2)} and {y.round(2)} earn {x @ first @ y:.2f} and {x @ second @ y:.2f}")

# %% [markdown]
# Now there are three Nash equilibria with three different values, so "the value of the game" has
# lost its meaning, and Shapley's iteration has nothing to put in $V(s')$. Two of them are unfair.
# In the fair one each chooses at random, independently, and sometimes they crash.
#
# Real crossings have a traffic light. Let a referee draw a *cell* at random, from probabilities
# that both drivers know, and tell each driver privately only its own action. Nobody has to obey.
# The advice is a **correlated equilibrium** if nobody wants to disobey, whatever they are told.
#
# Being told "wait" is evidence about what the other was told. So to test some advice, take the row
# that you were told, scale it to add up to 1, and see what each of your actions earns against that.


# %%
def examine(advice):
    """The row driver's view. The game and our advice are symmetric, so it is the other's too."""
    print(f"obeying earns {(advice * first).sum():.2f} on average")
    for told, name in enumerate(["wait", "go"]):
        if advice[told].any():
            wait, go = first @ (advice[told] / advice[told].sum())
            print(f"  told to {name:4}: waiting earns {wait:.2f}, and going {go:.2f}")


examine(np.array([[0, 0.5], [0.5, 0]]))  # a traffic light
examine(np.array([[1, 0], [0, 0]]))  # "everybody wait"

# %% [markdown]
# The traffic light is obeyed. "Everybody wait" would pay more, but if you know that the other will
# wait, you go.
#
# **Predict.** Can a referee combine the two, and get a higher social welfare (the sum of both
# payoffs) than all three equilibria? Each condition is linear in the probabilities, so this is one
# more linear program.

# %%
best_advice = learn.correlated_equilibrium(chicken)
print(best_advice.round(2))
examine(best_advice)

# %% [markdown]
# <details><summary>Answer</summary>
#
# Yes: 5.25 each. Half the time both are told to wait. A driver who is told to wait cannot be sure
# that the other was too, and the risk is just large enough that going gains nothing. Two drivers
# who choose independently cannot do this: if each sometimes goes, then sometimes both do.
#
# The advice must be private. After a signal that both can see, each knows what the other was told,
# so they can only play a Nash equilibrium. The traffic light is such a signal. No such signal gives
# a higher total than the best Nash equilibrium, which has 4.67 each.
#
# </details>
#
# <details><summary>The mathematics</summary>
#
# **Correlated equilibrium.** Let $\pi_c(a)$ be a probability for each joint action of a matrix
# game: the code's `advice`. Write $a_{-i}$ for the actions of all agents except $i$. Suppose that
# agent $i$ is told to play $a_i$. By Bayes' rule, it believes that the others play $a_{-i}$ with
# probability $\pi_c(a_i, a_{-i}) / \pi_c(a_i)$, where $\pi_c(a_i)$ is the probability of being told
# $a_i$. It obeys if no other action $a_i'$ earns more under that belief. Multiplying by
# $\pi_c(a_i)$ removes the division:
#
# $$\sum_{a_{-i}} \pi_c(a_i, a_{-i}) \, \big[ R_i(a_i, a_{-i}) - R_i(a_i', a_{-i}) \big] \ge 0.$$
#
# There is one such inequality for every $i$, $a_i$ and $a_i'$. They are linear in $\pi_c$, and so
# is the social welfare, $\sum_a \pi_c(a) \sum_i R_i(a)$. So the best correlated equilibrium is the
# solution of a linear program.
#
# **Nash equilibrium is the independent case.** If $\pi_c(a) = \prod_j \pi_j(a_j)$, the inequalities
# become
#
# $$\pi_i(a_i) \, \big[ U_i(a_i, \pi_{-i}) - U_i(a_i', \pi_{-i}) \big] \ge 0.$$
#
# They say that every action that is used is a best response, which defines a Nash equilibrium. So
# every Nash equilibrium is a correlated equilibrium. By linearity, so is any mixture of them. But
# these inequalities contain *products* of the unknown policies, so in a general-sum game they are
# not a linear program.
#
# </details>
#
# ## The map
#
# Every game in this course is an MDP with something added. More agents make a Markov game, and one
# with a single state is a matrix game. Taking turns is the special case in which only one agent's
# action matters in each state. Hiding part of the state, so that each agent gets only an
# **observation** $o$ of it, makes a **partially observable stochastic game**, or POSG. That is the
# most general kind, and it is what PettingZoo's interfaces describe.
#
# | | One agent | A team, with one goal | Two rivals, zero-sum | General-sum |
# | :-- | :-- | :-- | :-- | :-- |
# | **One state** | *bandit* | *matrix game*: `MatrixGame("climbing")` | *matrix game*: `MatrixGame("matching_pennies")` | *matrix game*: `MatrixGame("chicken")` |
# | **Many states, all seen** | *MDP*: `GridWorld`, `RobotArm`, `SumGame`, the lake | *Markov game*: `Foraging`, `TwoStep` | *Markov game*: `Soccer`; in turns, `TicTacToe`, `ConnectFour`, `Nim` | *Markov game*: `Commons`; in turns, `CoinGrab` |
# | **Partly hidden** | *POMDP* | *Dec-POMDP*: `Spread`, `Reference`, `Directions`, `Signalling` | *POSG*: `KuhnPoker`, `LeducPoker` | *POSG*: `Market`, `Tag` |
# | **"Solved" means** | the highest value | the best joint policy | a maximin strategy | an equilibrium, but which? |
#
# A bandit is an MDP with one state, a POMDP is a partially observable MDP, and "Dec" is for
# decentralised. Going down the map, an observation stops being enough to act on, and agents need
# memory, beliefs or words. Going right, it gets harder even to say what winning is. When you meet a
# new game, place it here first: that tells you which methods can work, and what to measure. Lessons
# 12 and 13 say more about matrix games, lessons 15, 25 and 29 about hidden states, and [lesson
# 27](27_populations_and_dilemmas.ipynb) about a general-sum dilemma.
#
# ## Recap
#
# - Fix the others' policies, and a Markov game is an MDP. Solving that gives a best response, and
#   what it gains is exploitability.
# - Against a rival who moves at the same moment, the best policy may have to be random.
# - Shapley's iteration and minimax-Q are value iteration and Q-learning, with the $\max$ replaced
#   by the value of a matrix game.
# - A team can know the best joint action and still not play it. Central control solves that, at a
#   cost that grows exponentially.
# - A signal that everybody sees gives only a mixture of Nash equilibria. Private advice can give a
#   higher total than any of them. That need not be best for each player: a driver gets 5.25 from
#   the referee, and 7 in its favourite Nash equilibrium.
#
# **Further reading.** Littman, [*Markov Games as a Framework for Multi-Agent Reinforcement
# Learning*](https://www.cs.rutgers.edu/~mlittman/papers/ml94-final.pdf) (1994), is the source of
# this soccer game. Claus and Boutilier, [*The Dynamics of Reinforcement Learning in Cooperative
# Multiagent Systems*](https://cdn.aaai.org/AAAI/1998/AAAI98-106.pdf) (1998). Albrecht, Christianos
# and Schäfer, [*Multi-Agent Reinforcement Learning*](https://www.marl-book.com/) (2024), chapters 3
# to 6.
