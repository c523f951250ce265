# %% [markdown]
# # 27 Populations and dilemmas: exercises
#
# You will find the circles in a tournament, play a mixture properly, read a dilemma's equilibria
# and make agents dislike unfairness. Then you will write the whole of PSRO.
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
from itertools import combinations

import numpy as np
import pettingzoo

import marl_teach as mt
from marl_teach import envs, learn
from marl_teach.checks.lesson_27_populations_and_dilemmas import blotto
from marl_teach.checks.support.tabular_games import solve_any_game

# %% [markdown]
# ## 1. Count the circles
#
# {{exercise count_circles}}
#
# In a cross-play table, `table[i, j]` is what player `i` wins from player `j`, so it is always
# `-table[j, i]`. Say that `i` *beats* `j` if that is above 0; a draw is a win for neither.
#
# Return how many sets of three players form a circle, in which each beats one of the other two and
# loses to the other. Count each set once: rock-paper-scissors has 1.


# %%
def count_circles(table):
    # BEGIN SOLUTION
    beats = table > 0
    return sum(
        (beats[i, j] and beats[j, k] and beats[k, i])
        or (beats[j, i] and beats[k, j] and beats[i, k])
        for i, j, k in combinations(range(len(table)), 3)
    )
    # END SOLUTION


# %%
mt.check(count_circles)

# %% [markdown] tags=["solution"]
# Three players can go round in two directions, so both need a test. If there are no draws and the
# count is 0, the players can be put in one order from best to worst, and a rating means something.
# The more circles there are, the more a rating depends on who else happened to enter.

# %% [markdown]
# ## 2. One policy from many
#
# {{exercise merged_strategy}}
#
# You drew member `k` of a population with probability `weights[k]`. Members may act at random
# themselves: `members[k][situation]` is an array with a probability for each action. `history`
# lists your own earlier moves in this episode, each as `(situation, action)`, and may be empty.
#
# Return an array with the probability of each action in the present `situation`, for the single
# policy that plays exactly as the draw does. If no member that you might have drawn could have
# played that history, use the weights alone.


# %%
def merged_strategy(weights, members, history, situation):
    # BEGIN SOLUTION
    reach = [np.prod([member[seen][action] for seen, action in history]) for member in members]
    say = weights * reach
    if not say.any():
        say = weights
    return say @ [member[situation] for member in members] / say.sum()
    # END SOLUTION


# %%
mt.check(merged_strategy)

# %% [markdown] tags=["solution"]
# Once it is scaled, `say` is the probability of having drawn each member, given what you have done.
# The deal and the opponent's moves also had to happen to bring you here, but they are equally likely
# whichever member you drew, so they cancel. CFR's average strategy, in lesson 15, is weighted by the
# player's own reach for the same reason.

# %% [markdown]
# ## 3. Read a Schelling diagram
#
# {{exercise resting_points}}
#
# Each of $N$ players is careful or greedy. If `n` of the *other* players are greedy, a careful player
# earns `careful[n]` and a greedy one `greedy[n]`. So both arrays have $N$ entries.
#
# Return a list, in rising order, of each total number of greedy players, from 0 to $N$, that is a
# Nash equilibrium: nobody would earn strictly more by switching alone.


# %%
def resting_points(careful, greedy):
    # BEGIN SOLUTION
    players = len(careful)
    return [
        total
        for total in range(players + 1)
        if (total == players or careful[total] >= greedy[total])  # the careful stay
        and (total == 0 or greedy[total - 1] >= careful[total - 1])  # and so do the greedy
    ]
    # END SOLUTION


# %%
check_3 = mt.check(resting_points)

# %% [markdown]
# **Try it.** Once that check passes, the next cell takes the lesson's diagram, and makes greedy
# players buy a licence. A fish is worth 1. How high must the price be, before nobody wants one?

# %%
if check_3.passed:
    for price in [0, 7, 10, 30, 70]:
        points = resting_points(np.array([30, 1, 1, 1]), np.array([90, 14, 9, 6]) - price)
        print(f"at a price of {price:2}, the number of greedy players can rest at {points}")
else:
    print("First pass the check of exercise 3.")

# %% [markdown] tags=["solution"]
# The two kinds of player look at different columns. With `total` greedy players in all, a careful
# one sees `total` of them among the others, and a greedy one sees one fewer. With the licence, a
# small price reduces the number of greedy players, but the first of them has a whole pond to gain,
# so it takes a very high price to stop that one.

# %% [markdown]
# ## 4. Envy and guilt
#
# {{exercise with_a_conscience}}
#
# People dislike unfairness, even in their own favour. In Fehr and Schmidt's model of **inequity
# aversion**, each of $N$ players feels not its reward $r_i$, but
#
# $$r_i - \frac{\text{envy}}{N - 1} \sum_j \max(r_j - r_i, 0)
# - \frac{\text{guilt}}{N - 1} \sum_j \max(r_i - r_j, 0)$$
#
# `rewards` is an array, for two players or more. Return the array of what they feel.


# %%
def with_a_conscience(rewards, envy, guilt):
    # BEGIN SOLUTION
    ahead = rewards[:, None] - rewards[None, :]  # [me, other]
    pain = envy * np.maximum(-ahead, 0) + guilt * np.maximum(ahead, 0)
    return rewards - pain.sum(axis=1) / (len(rewards) - 1)
    # END SOLUTION


# %%
check_4 = mt.check(with_a_conscience)

# %% [markdown]
# **Try it.** Once that check passes, the next cell trains four fishers on what they feel, and
# counts the fish that they really catch. Which feeling do you expect to save the pond? This is one
# seed, so change it before you believe the answer.

# %%
if check_4.passed:

    class Feelings(envs.Commons):
        def __init__(self, envy, guilt):
            super().__init__()
            self.feelings = envy, guilt

        def step(self, actions):
            observations, rewards, *rest = super().step(actions)
            felt = with_a_conscience(np.array(list(rewards.values())), *self.feelings)
            return observations, dict(zip(rewards, felt, strict=True)), *rest

    for envy, guilt in [(2, 0), (0, 2)]:
        team = learn.q_learning(Feelings(envy, guilt), 300, exploration=0.3, seed=0, show=False)
        fish = mt.record(envs.Commons(), team.policy, seed=0).returns
        print(f"envy {envy}, guilt {guilt}: they catch", [round(each) for each in fish.values()])
else:
    print("First pass the check of exercise 4.")

# %% [markdown] tags=["solution"]
# Each other player is compared with you separately, so being above one does not cancel being below
# another. Guilt works like a fine that you charge yourself, for taking more than the others. Envy
# hurts whoever takes less, and in this pond the only way to avoid it is to take more too. Neither
# feeling objects to everybody being *equally* greedy, so the bad equilibrium is still there.

# %% [markdown]
# ## 5. The whole of PSRO
#
# {{exercise double_oracle}}
#
# The lesson's `grow` could look up any cell of the whole game, and never knew when to stop. Yours
# gets no table. A policy is an object that you can only keep, compare with `==` and hand to these:
#
# - `play(a, b)` is what policy `a` wins in the first seat, against `b` in the second. It stands for
#   thousands of games, so **play each pair at most once**.
# - `respond(seat, opponents, weights)` is a best response for `seat`, 0 or 1, to a list of the other
#   seat's policies with a probability for each.
# - `solve(matrix)` is a zero-sum matrix game's value and the *row* player's maximin strategy, as in
#   lesson 22.
#
# Start with the policies `first` and `second`, and keep a population for each seat, with no policy
# in it twice. Use the Nash meta-solver, and stop when neither seat's best response is new. Return
# `(firsts, x, seconds, y)`: each seat's list of policies, and its mixture over that list.
#
# The check runs it on games that it generates, and the two mixtures must be an equilibrium of the
# whole game. Write it yourself: `learn.psro` earns nothing here.


# %%
def double_oracle(first, second, play, respond, solve):
    # BEGIN SOLUTION
    firsts, seconds = [first], [second]
    table = np.array([[play(first, second)]])
    while True:
        x, y = solve(table)[1], solve(-table.T)[1]
        new_first, new_second = respond(0, seconds, y), respond(1, firsts, x)
        if new_first in firsts and new_second in seconds:
            return firsts, x, seconds, y

        if new_first not in firsts:
            firsts.append(new_first)
            table = np.vstack([table, [play(new_first, b) for b in seconds]])
        if new_second not in seconds:
            seconds.append(new_second)
            table = np.column_stack([table, [play(a, new_second) for a in firsts]])
    # END SOLUTION


# %%
check_5 = mt.check(double_oracle)

# %% [markdown]
# **Try it.** In *Colonel Blotto*, two colonels secretly spread their soldiers over some fields, and
# each field goes to whoever sent more. `blotto()` gives your function's five arguments, so you can
# use it for debugging too. Once the check passes, the next cell solves it for 12 soldiers against 10
# on four fields, a table of 455 by 286. How much of that did you need to see?

# %%
if check_5.passed:
    armies, mix, enemies, their_mix = double_oracle(*blotto(12, 10, fields=4))
    print(f"You played {len(armies) * len(enemies) / (455 * 286):.1%} of the pairs.")
    print("The stronger colonel's most likely plans:")
    for n in np.argsort(mix)[::-1][:5]:
        print(f"{mix[n]:5.0%} {armies[n]}")
else:
    print("First pass the check of exercise 5.")

# %% [markdown] tags=["solution"]
# Each seat responds to the *other* seat's mixture, and the second seat's game is the first's, negated
# and transposed. The new row is added before the new column, so the corner is played once. One seat
# often has nothing new while the other still has, so the populations grow at their own pace.
#
# Put a trainer in `respond` and `mt.evaluate` in `play`, and this is PSRO as it is used on large
# games. A trained response is never exactly an old one, so there you stop when it gains too little,
# or when you have no more time.

# %% [markdown]
# **Try it** on any game. Your function needs only `play` and `respond`, so here they are for any
# zero-sum `ParallelEnv` of one step, in which a policy is an action. The game is PettingZoo's rock,
# paper, scissors with five actions. Its equilibrium plays them all alike, so no action can be left
# out.
#
# A real task needs more than the exercise did. In a longer game a policy is a table or a network,
# `respond` trains one against the mixture, and `play` is a mean over many episodes. `learn.psro`
# does that.

# %%
if check_5.passed:
    duel = pettingzoo.make(
        "parallel", "classic/rps-v2", num_actions=5
    )  # <- your own game goes here

    def one_round(a, b):
        duel.reset(seed=0)
        rewards = duel.step(dict(zip(duel.possible_agents, (a, b), strict=True)))[1]
        return rewards[duel.possible_agents[0]]

    def best_action(seat, opponents, weights):
        def worth(mine):
            wins = [-one_round(b, mine) if seat else one_round(mine, b) for b in opponents]
            return np.dot(wins, weights)

        return max(range(duel.action_space(duel.possible_agents[seat]).n), key=worth)

    found, shares, _, _ = double_oracle(0, 0, one_round, best_action, solve_any_game)
    print("The actions, as they were found:", found, "and their mixture:", np.round(shares, 2))
else:
    print("First pass the check of exercise 5.")

# %% [markdown]
# ## On paper
#
# These are not graded.
#
# **A. Double oracle by hand.** In rock-paper-scissors, a win pays 1 and a loss −1. Both populations
# start with only rock. For each iteration, give the meta-game's equilibrium, its exploitability in
# the whole game, and the best response.
#
# BEGIN SOLUTION
#
# 1. With only rock, the equilibrium is rock. Paper wins 1 from it, so the exploitability is 1.
# 2. With rock and paper, paper is better whatever the other plays, so the equilibrium is paper.
#    Scissors wins 1 from it, so the exploitability is still 1.
# 3. With all three, the equilibrium plays each a third of the time. Every response gets 0, and none
#    is new, so it stops.
#
# This is the worst case: the equilibrium needs every plan, and there is no progress until the last.
#
# END SOLUTION

# %% [markdown]
# **B. Reach.** You draw member 1 with probability 0.75, and otherwise member 2. Holding the queen,
# member 1 checks 20% of the time, and then always folds to a bet. Member 2 always checks, and then
# always calls. Find the single policy that plays exactly like this draw. What does it do with the
# queen?
#
# BEGIN SOLUTION
#
# It checks with probability $0.75 \cdot 0.2 + 0.25 \cdot 1 = 0.4$. Of that 0.4, member 2 has 0.25,
# so after a check it calls with probability $0.25 / 0.4 = 0.625$. The plain average would call with
# probability 0.25.
#
# END SOLUTION

# %% [markdown]
# ## Your points

# %%
mt.progress()
