# %% [markdown]
# # 22 Markov games: exercises
#
# You will write the tools for judging a strategy, a model of the others and a referee's advice, and
# then the whole of minimax-Q.
#
# Your answers must not change the arrays, lists and dicts that they are given.

# %% [markdown] tags=["starter"]
# **How to work.** Run the cell below first. Then, for each exercise, write your answer in its cell,
# run that, and run the check under it. Check as often as you like: your best score is kept, and
# hints are free. Calling the kit's trainers, or their parts, earns nothing.

# %% [markdown] tags=["solution"]
# **These are the worked solutions.** Run the cell below first. Each answer is followed by the
# reasons for it. A check that is run here does not add to your points.

# %%
import numpy as np
import pettingzoo

import marl_teach as mt
from marl_teach import envs, learn
from marl_teach.checks.lesson_22_markov_games import practice_duel
from marl_teach.checks.support.tabular_games import solve_any_game

# %% [markdown]
# ## 1. Bounds on the value
#
# {{exercise value_bounds}}
#
# In a zero-sum matrix game, `payoffs[row, column]` goes to the row player. Any two mixed
# strategies, `x` for the rows and `y` for the columns, give a lower and an upper bound on the
# game's value. Return `(low, high)`: the row player's mean payoff when `x` meets its best response,
# and when `y` meets its best response.


# %%
def value_bounds(payoffs, x, y):
    # BEGIN SOLUTION
    return (x @ payoffs).min(), (payoffs @ y).max()
    # END SOLUTION


# %%
mt.check(value_bounds)

# %% [markdown] tags=["solution"]
# A best response never needs to mix, since a mix is only an average of its columns. So it is enough
# to try each. The gap between the bounds is known as NashConv, and half of it is the pair's
# exploitability. It closes exactly at an equilibrium, so you can verify a solution without knowing
# how it was found.

# %% [markdown]
# ## 2. Models of several others
#
# {{exercise values_against_models}}
#
# The lesson's joint-action learner had one partner. Yours has any number. `q` is your table for one
# state, with an axis for each agent's action, and your own first. `counts[i]` is an array of how
# often the agent on axis `i + 1` has played each of its actions here.
#
# Return an array with the mean value of each of your actions, if the others choose independently,
# each in proportion to its counts. An agent whose counts are all 0 is equally likely to do
# anything.


# %%
def values_against_models(q, counts):
    # BEGIN SOLUTION
    for seen in reversed(counts):
        weights = seen if seen.any() else np.ones(len(seen))
        q = q @ (weights / weights.sum())
    return q
    # END SOLUTION


# %%
mt.check(values_against_models)

# %% [markdown] tags=["solution"]
# Each `@` averages away the last axis, so the models are used from the last to the first. The
# models are small, with one number for each action of each agent. It is `q` that grows
# exponentially, and that is what the deep methods of lesson 24 avoid storing.

# %% [markdown]
# ## 3. Would anybody disobey?
#
# {{exercise temptation}}
#
# A referee draws a cell with the probabilities `advice[row, column]`, and tells each player its own
# action. `first` and `second` are the two players' payoffs, both as `[row, column]`. The game need
# not be symmetric, or even square.
#
# Return the most that either player can gain, on average, by playing something else *once it has
# been told some action*. Count only the actions that are sometimes advised. The result is 0 exactly
# when the advice is a correlated equilibrium.


# %%
def temptation(first, second, advice):
    # BEGIN SOLUTION
    gains = []
    for own, cells in [(first, advice), (second.T, advice.T)]:
        for told, row in enumerate(cells):
            if row.any():
                earns = own @ (row / row.sum())
                gains.append(earns.max() - earns[told])
    return max(gains)
    # END SOLUTION


# %%
check_3 = mt.check(temptation)

# %% [markdown]
# **Try it.** Once that check passes, the next cell tests the lesson's referee. How often can it
# tell both drivers to wait, before they stop listening?

# %%
if check_3.passed:
    chicken = np.array([[6, 2], [7, 0]])
    for both in [0, 0.25, 0.5, 0.6, 0.9]:
        advice = np.array([[both, (1 - both) / 2], [(1 - both) / 2, 0]])
        print(
            f"{both:4.0%} of the time: a temptation of {temptation(chicken, chicken.T, advice):.2f}"
        )
else:
    print("First pass the check of exercise 3.")

# %% [markdown] tags=["solution"]
# Transposing both arrays turns the column player into a row player, so one loop serves both. The
# scaling is Bayes' rule: it turns "the probability of this cell" into "the probability of the
# other's action, given what I was told". Leaving it out changes the size of a gain but not its
# sign, and that is how the linear program avoids the division.

# %% [markdown]
# ## 4. Make the other player part of the world
#
# {{exercise as_mdp}}
#
# The lesson said that fixing one player's policy leaves an MDP for the other. Build it. `P` is the
# model of a two-player Markov game, like `Soccer().P` but not always zero-sum, and you are in
# `seat` 0 or 1. The other player takes action `b` in `state` with probability `other[state][b]`.
#
# Return a model in lesson 21's form, where `[state][my_action]` is a list of `(probability,
# next_state, my_reward, terminated)`. The order of a list does not matter, and you need not merge
# outcomes that are equal.


# %%
def as_mdp(P, seat, other):
    # BEGIN SOLUTION
    mdp = {state: {} for state in P}
    for state, joint_actions in P.items():
        for joint, outcomes in joint_actions.items():
            weight = other[state][joint[1 - seat]]
            mdp[state].setdefault(joint[seat], []).extend(
                (weight * probability, next_state, rewards[seat], terminated)
                for probability, next_state, rewards, terminated in outcomes
            )
    return mdp
    # END SOLUTION


# %%
check_4 = mt.check(as_mdp)

# %% [markdown]
# **Try it.** Once that check passes, the next cell solves your MDP for orange, against a blue who
# moves at random. The kit gets its own answer by another route.

# %%
if check_4.passed:
    soccer = envs.Soccer()
    mdp = as_mdp(soccer.P, 1, dict.fromkeys(soccer.P, [0.2] * 5))
    V = dict.fromkeys(mdp, 0.0)
    for _ in range(25):
        V = {
            state: max(
                sum(p * (reward + 0.9 * V[to] * (not over)) for p, to, reward, over in outcomes)
                for outcomes in actions.values()
            )
            for state, actions in mdp.items()
        }
    print(f"yours:     {np.mean([V[state] for state in soccer.initial_state_distrib]):.2f}")
    print(f"the kit's: {learn.exploitability(soccer, None):.2f}")
else:
    print("First pass the check of exercise 4.")

# %% [markdown] tags=["solution"]
# The other's choice has become one more random event, so its probability multiplies the game's own.
# This is also the whole trouble with independent learning: as the other learns, `other` changes,
# and so you are in a different MDP from the one that your table describes.

# %% [markdown]
# ## 5. The whole of minimax-Q
#
# {{exercise learn_minimax}}
#
# Write minimax-Q from an empty table to the last update. Play `steps` steps in all of the zero-sum
# `ParallelEnv` `env`, choosing for both `"player_0"` and `"player_1"`. Return the array
# `Q[state, a, b]` of `player_0`'s values, where `a` is its own action. Take your randomness from
# `rng`, a NumPy generator. Write it yourself: the kit's trainers earn nothing here.
#
# `solve(matrix)` returns a matrix game's value and the row player's maximin strategy, as in the
# lesson. This one is quick enough to call at every step. If you want `player_1`'s strategy, its
# game is `-matrix.T`.
#
# The check runs it for 6,000 steps on small games that it generates, and every entry must come
# **within 0.4** of the values that Shapley's iteration gives.
#
# - All the spaces are `Discrete`, and the two players have different numbers of actions. Both
#   observe the state's number, and each episode starts in a random state. There is no `P`.
# - Episodes end in both ways, and some are truncated very soon.
# - Some games have chance, so let each entry's step size fall with its number of visits $n$.
#   $\alpha = n^{-0.7}$ works well.
# - Every pair of actions is judged, so explore a lot.


# %%
def learn_minimax(env, solve, steps, discount, rng):
    # BEGIN SOLUTION
    blue, orange = env.possible_agents
    rows, columns = env.action_space(blue).n, env.action_space(orange).n
    Q = np.zeros((env.observation_space(blue).n, rows, columns))
    visits = np.zeros_like(Q)
    V = np.zeros(len(Q))
    observations, infos = env.reset(seed=int(rng.integers(10**9)))
    for _ in range(steps):
        state = observations[blue]
        a, b = rng.integers(rows), rng.integers(columns)  # off-policy, so any behaviour will do
        observations, rewards, terminations, truncations, infos = env.step({blue: a, orange: b})

        ahead = 0 if terminations[blue] else V[observations[blue]]
        td_error = rewards[blue] + discount * ahead - Q[state, a, b]
        visits[state, a, b] += 1
        Q[state, a, b] += visits[state, a, b] ** -0.7 * td_error
        V[state], strategy = solve(Q[state])

        if not env.agents:
            observations, infos = env.reset()
    return Q
    # END SOLUTION


# %%
check_5 = mt.check(learn_minimax)

# %% [markdown]
# **Try it.** `practice_duel()` gives a game like the check's, its `solve`, and its exact values for
# a discount of 0.5, so you can use it for debugging too. Once the check passes, the next cell shows
# your strategy for state 0 approaching the equilibrium.

# %%
if check_5.passed:
    for steps in [30, 300, 3000]:
        practice, solver, exact = practice_duel()
        learnt = learn_minimax(practice, solver, steps, 0.5, np.random.default_rng(0))
        print(f"{steps:5,} steps: {solver(learnt[0])[1].round(2)}")
    print(f"      exact: {solver(exact[0])[1].round(2)}")
else:
    print("First pass the check of exercise 5.")

# %% [markdown] tags=["solution"]
# Put this beside your Q-learning of lesson 21. The table has one more axis, and `solve` has taken
# the place of `max`; nothing else has changed. Neither player ever tried to win, and it did not
# matter, because the target assumes best play whatever was really played. In a game as large as
# soccer, random play seldom reaches the states that matter, and a general linear program at every
# step is too slow. So the kit's version also plays its strategies, and solves states in batches.

# %% [markdown]
# **Try it** on any game. `mt.field.for_minimax_q` gives the form above to a `ParallelEnv` for two
# rivals with few states, nothing hidden and no illegal actions. Here your learner meets
# PettingZoo's rock, paper, scissors, whose equilibrium plays each a third of the time.
# `solve_any_game` solves a matrix of any size, but takes far longer than the check's `solve`.
#
# A real task needs more than the exercise did: every pair of actions must be tried many times in
# every state that matters. So it needs many more steps, and the two savings of `learn.minimax_q`,
# which plays its strategies and solves states in batches.

# %%
if check_5.passed:
    game = pettingzoo.make("parallel", "classic/rps-v2", max_cycles=1)  # <- your own game goes here
    numbered = mt.field.for_minimax_q(game)
    table = learn_minimax(numbered, solve_any_game, 100, 0.9, np.random.default_rng(0))
    value, mix = solve_any_game(table[numbered.reset()[0]["player_0"]])
    print(f"At the start, the value is {value:z.2f} and your strategy is {mix.round(2)}")
else:
    print("First pass the check of exercise 5.")

# %% [markdown]
# ## On paper
#
# These problems are not graded. Their worked answers are in the solutions.
#
# **A.** A zero-sum game has one state, and each player has two actions. If both choose the first,
# blue gets 1 and the game ends. If both choose the second, nobody is paid and they play again.
# Otherwise the game ends with 0. So the matrix is
#
# $$Q_V = \begin{pmatrix} 1 & 0 \\ 0 & \gamma V \end{pmatrix}.$$
#
# Find its value for $V \ge 0$. Do two sweeps of Shapley's iteration from $V = 1$, with
# $\gamma = 1/2$. What is $V^*$?
#
# BEGIN SOLUTION
# If blue plays the first row with probability $x$, the columns give it $x$ and $(1 - x) \gamma V$.
# The smaller of these is largest where they are equal, so the value is $\gamma V / (1 + \gamma V)$.
# With $\gamma = 1/2$ a sweep is $V \leftarrow V / (2 + V)$, which gives $1/3$ and then $1/7$.
#
# Each sweep at least halves $V$, so $V^* = 0$. Orange can guarantee that by always playing its
# second action, since blue is then never paid.
# END SOLUTION
#
# **B.** In the lesson's chicken, both waiting pays (6, 6), one going pays 7 to that driver and 2 to
# the other, and both going pays (0, 0). A referee tells both to wait with probability $w$.
# Otherwise it tells exactly one of them to go, each equally often. Find the largest $w$ for which
# this is a correlated equilibrium, and what each driver then earns.
#
# BEGIN SOLUTION
# A driver who is told to go knows that the other waits, and 7 is more than 6, so it obeys. For a
# driver who is told to wait, the inequality is
#
# $$w \, (6 - 7) + \frac{1 - w}{2} \, (2 - 0) \ge 0,$$
#
# which gives $w \le 1/2$. At $w = 1/2$, each earns
# $\frac12 \cdot 6 + \frac14 \cdot 7 + \frac14 \cdot 2 = 5.25$.
# END SOLUTION
#
# ## Your points

# %%
mt.progress()
