# %% [markdown]
# # 14 Self-play: exercises
#
# You will write the parts of a self-play learner, find the rule that its table cannot see, and then
# write the whole learner, for games that the lesson's could not handle.
#
# Your answers must not change the arrays, lists and dicts that they are given.

# %% [markdown] tags=["starter"]
# **How to work.** Run the cell below first. Then, for each exercise, write your answer in its cell,
# run that, and run the check under it. Check as often as you like: your best score is kept, and
# hints are free. Calling the kit's own version of what is asked, or one of its trainers, earns
# nothing.

# %% [markdown] tags=["solution"]
# **These are the worked solutions.** Run the cell below first. Each answer is followed by the
# reasons for it. A check that is run here does not add to your points.

# %%
import numpy as np

import marl_teach as mt
from marl_teach import envs, learn
from marl_teach.checks.lesson_14_self_play import practice_game

# %% [markdown]
# ## 1. The update
#
# {{exercise nudge_value}}
#
# A move was valued at `old`. It has just paid `reward`, and led to a position that is worth `ahead`
# *to the same agent*. Return its new value: `old`, moved the fraction `rate` of the way towards the
# reward plus `discount` times what lies ahead.


# %%
def nudge_value(old, reward, ahead, rate, discount):
    # BEGIN SOLUTION
    target = reward + discount * ahead
    return old + rate * (target - old)
    # END SOLUTION


# %%
check_1 = mt.check(nudge_value)

# %% [markdown]
# **Try it.** Once that check passes, the next cell trains Nim with your function making every
# update. It then looks for a way to beat the first player: `None` means that there is none.

# %%
if check_1.passed:
    policy = learn.q_learning(envs.Nim(), games=3000, update=nudge_value).policy
    print("A defeat when it moves first:", mt.find_loss(envs.Nim(), policy, seat="player_0"))
else:
    print("First pass the check of exercise 1.")

# %% [markdown] tags=["solution"]
# The new value is a weighted mean of the old one and the target, so it stays between them. The
# discount applies only to what lies ahead: the reward has already arrived. There is no minus sign
# here because `ahead` is already from this agent's side; the trainer keeps a value for each agent.

# %% [markdown]
# ## 2. Explore, but not all the time
#
# {{exercise explore_or_exploit}}
#
# The lesson's learners moved entirely at random, which learns very slowly in a long game. The usual
# compromise is lesson 13's **ε-greedy** rule, which now needs a mask. With probability `epsilon`,
# return a *legal* action chosen uniformly (it may happen to be the best). Otherwise return a legal
# action with the highest value.
#
# `values` and `mask` are arrays with one entry for each action. Values may be negative, and an
# illegal action's value means nothing. Take all your randomness from `rng`, a NumPy generator.


# %%
def explore_or_exploit(values, mask, epsilon, rng):
    # BEGIN SOLUTION
    legal = np.flatnonzero(mask)
    if rng.random() < epsilon:
        return rng.choice(legal)
    return legal[np.argmax(values[legal])]
    # END SOLUTION


# %%
mt.check(explore_or_exploit)

# %% [markdown] tags=["solution"]
# Both branches need the mask. `np.argmax(values * mask)` looks right, but gives illegal moves the
# value 0, and so picks one exactly when the agent is losing and all its real values are negative.

# %% [markdown]
# ## 3. Whose turn is next?
#
# {{exercise move_target}}
#
# The lesson's `self_play` assumes that the players alternate. In many two-player zero-sum games,
# such as dots and boxes, a good move earns another turn. Return the value to learn for a move that
# paid its maker `reward`, where
#
# - `next_values` lists the values of the legal moves in the next position, *to whoever moves
#   there*. It is empty if the game is over;
# - `again` is True if the same player moves next;
# - `discount` applies once to whatever follows.


# %%
def move_target(reward, next_values, again, discount):
    # BEGIN SOLUTION
    best = max(next_values, default=0)
    return reward + discount * (best if again else -best)
    # END SOLUTION


# %%
check_3 = mt.check(move_target)

# %% [markdown]
# **Try it.** Once that check passes, the next cell learns a game with your function. Take 1, 2 or 3
# stones from a pile, and whoever takes the last wins; but if you leave a multiple of 5, you must
# move again. Without that extra rule, the losing piles are the multiples of 4.


# %%
def learn_pile(stones, games=3000):
    rng = np.random.default_rng(0)
    table = {n: dict.fromkeys(range(1, min(n, 3) + 1), 0.0) for n in range(stones + 1)}
    for _ in range(games):
        pile = stones
        while pile:
            take = rng.integers(1, min(pile, 3) + 1)
            left = pile - take
            next_values = list(table[left].values())
            table[pile][take] = move_target(int(left == 0), next_values, left % 5 == 0, 0.95)
            pile = left
    return table


if check_3.passed:
    table = learn_pile(15)
    print("Losing piles:", [n for n in range(1, 16) if max(table[n].values()) < 0])
else:
    print("First pass the check of exercise 3.")

# %% [markdown] tags=["solution"]
# The sign belongs to the change of player, and not to the move. Take the maximum first and negate
# it afterwards: the opponent picks what is best for *them*. Negating first would assume that they
# pick what is best for you. With the extra rule the losing piles are 4, 9 and 14: from 8, which
# would otherwise lose, you leave 5, move again, and leave 4 for your opponent.

# %% [markdown]
# ## 4. One row for eight boards
#
# {{exercise board_key}}
#
# A corner opening is the same whichever corner it is, yet our table learns it four times. `planes`
# is a tic-tac-toe observation's array, of shape (3, 3, 2). Return a dict key (bytes, a tuple, a
# number...) that is equal for two boards exactly when one is a rotation or a reflection of the
# other, with each player's marks still their own.


# %%
def board_key(planes):
    # BEGIN SOLUTION
    turns = [np.rot90(planes, k) for k in range(4)]
    return min(board.tobytes() for turn in turns for board in (turn, np.fliplr(turn)))
    # END SOLUTION


# %%
mt.check(board_key)

# %% [markdown] tags=["solution"]
# All eight versions of a board have the same eight versions, so the smallest of them can stand for
# the family. The 4,520 unfinished positions fall into 627 families. To use this in a table you must
# turn the *action* with the board, or else keep a value for the position after each move, which
# needs no turning.

# %% [markdown]
# ## 5. Too large for a table
#
# {{exercise nim_move}}
#
# The lesson printed the Nim positions that self-play found to be lost. Find their rule, and so play
# perfectly in games far too large for any table. `heaps` is a tuple of any number of heap sizes, up
# to a million each, and not all 0. Return `(heap, take)`: the index of a heap, and how many stones
# to take from it. Whoever takes the last stone wins. If the mover can force a win, return a move
# that does; if not, return `None`. Calculate the move from the rule: there are too many to try them
# all.


# %%
def nim_move(heaps):
    # BEGIN SOLUTION
    odd_columns = 0
    for size in heaps:
        odd_columns ^= size
    for heap, size in enumerate(heaps):
        if size ^ odd_columns < size:
            return heap, size - (size ^ odd_columns)
    return None
    # END SOLUTION


# %%
mt.check(nim_move)

# %% [markdown] tags=["solution"]
# A position is lost when every binary column has an even number of ones, that is, when the heaps
# XOR to 0. Any move from there makes some column odd. From anywhere else, a heap with a one in the
# highest odd column can be reduced so that all are even again. The position with no stones is even,
# so the player who always leaves an even position takes the last stone. Charles Bouton proved this
# in 1901. The table held the facts, but it could not see the rule, and so it knew nothing about a
# heap of six.

# %% [markdown]
# ## 6. The whole learner
#
# {{exercise learn_by_self_play}}
#
# Put the parts together. Play `games` games of the two-player, zero-sum AEC environment `env`,
# taking both seats, and return an array `Q[position, action]`: what each move is worth *to its
# maker*, if both play their best from then on. `discount` applies to every move, and all randomness
# comes from `rng`. You may call your own answers from above, but the kit's trainers earn nothing.
#
# The check runs it for 2,000 games on small games that it generates, and every legal move must come
# **within 0.4** of its exact value. The lesson's `self_play` would not pass:
#
# - An observation is a dict. Its `"observation"` is the position's number, below
#   `env.observation_space(agent)["observation"].n`, and means the same for either player. Its
#   `"action_mask"` marks the legal moves. Each game starts in a random position, and terminates.
# - Any move may pay a reward, and the other player is paid minus that.
# - Some moves earn another turn. `env.agent_selection` says who is next.
# - Some rewards are random, so average them. A rate of $n^{-0.7}$ on a move's $n$th visit works.
# - Bad moves are judged too, so explore a lot.


# %%
def learn_by_self_play(env, games, discount, rng):
    # BEGIN SOLUTION
    anybody = env.possible_agents[0]
    Q = np.zeros((env.observation_space(anybody)["observation"].n, env.action_space(anybody).n))
    visits = np.zeros_like(Q)
    for _ in range(games):
        env.reset(seed=int(rng.integers(10**9)))
        while not any(env.terminations.values()):
            mover = env.agent_selection
            seen = env.observe(mover)
            position, legal = seen["observation"], np.flatnonzero(seen["action_mask"])
            action = legal[rng.integers(len(legal))]  # off-policy, so any behaviour will do
            env.step(action)

            target = env.rewards[mover]
            if not env.terminations[mover]:
                after = env.observe(env.agent_selection)
                best = Q[after["observation"], after["action_mask"] == 1].max()
                target += discount * (best if env.agent_selection == mover else -best)
            visits[position, action] += 1
            rate = visits[position, action] ** -0.7
            Q[position, action] += rate * (target - Q[position, action])
    return Q
    # END SOLUTION


# %%
check_6 = mt.check(learn_by_self_play)

# %% [markdown]
# **Try it.** `practice_game()` gives a game like the check's, and its exact values for a discount
# of 0.8, so you can use it for debugging too. Once the check passes, the next cell shows how your
# error falls with practice.

# %%
if check_6.passed:
    for games in [10, 100, 1000, 5000]:
        practice, exact = practice_game()
        learnt = learn_by_self_play(practice, games, 0.8, np.random.default_rng(0))
        print(f"{games:5,} games: the largest error is {np.abs(learnt - exact).max():.2f}")
else:
    print("First pass the check of exercise 6.")

# %% [markdown] tags=["solution"]
# Three things are read after the step, and each about the right player: the reward is the mover's,
# the next values are those of whoever is next, and the sign depends on whether those two are the
# same. `last()` would give the reward of the player who is *about* to move. The rate is 1 on a
# first visit and then falls, so that random rewards are averaged and the earliest targets, which
# were built on an empty table, are forgotten.

# %% [markdown]
# **Try it** on any game. `mt.field.for_self_play` gives the form above to a turn-based game for two
# rivals with nothing hidden: it numbers each position when it first appears. Here your learner
# trains on PettingZoo's tic-tac-toe, for too few games to play well, and then meets random play.
#
# A real task needs more than the exercise did. Random moves seldom reach the end of a long game in
# a sensible way, so play mostly by the table. And a table learns nothing about a position that it
# has not visited, which is why lesson 26 uses a network.

# %%
if check_6.passed:
    board = mt.field.for_self_play("classic/tictactoe-v3")  # <- your own game goes here
    table = learn_by_self_play(board, 600, 0.9, np.random.default_rng(0))
    player = mt.field.greedy(lambda seen, agent: table[seen["observation"]])
    print(mt.match(board, player, mt.agents.Random(), games=100, seed=0))
else:
    print("First pass the check of exercise 6.")

# %% [markdown]
# ## On paper
#
# These problems are not graded. Their worked answers are in the solutions.
#
# **A.** A pile has 4 stones. Two players take 1 or 2 stones in turn, and taking the last one pays 1.
# With $\gamma = 0.9$, use the lesson's self-play update to find the exact
# $Q(\text{pile}, \text{take})$ for the piles 1 to 4. What should the first player do?
#
# BEGIN SOLUTION
# Start from the end. A move that empties the pile is worth 1. Any other is worth $-0.9$ times the
# best value of the pile that it leaves.
#
# | Pile | Take 1 | Take 2 | Best |
# | --: | --: | --: | --: |
# | 1 | 1 | | 1 |
# | 2 | −0.9 | 1 | 1 |
# | 3 | −0.9 | −0.9 | −0.9 |
# | 4 | 0.81 | −0.9 | 0.81 |
#
# Take 1 stone. The win comes two moves later, so it is worth $0.9^2$.
# END SOLUTION
#
# **B.** Take $\gamma = 1$. One move leads to a certain draw. Another sets a trap: the opponent has
# five replies, of which four lose and one wins. What is each move worth to an agent that practises
# against a random opponent? And to one that learns by self-play?
#
# BEGIN SOLUTION
# The draw is worth 0 to both. Against random play the trap is worth
# $\frac{4}{5} - \frac{1}{5} = 0.6$, so the first agent sets it. In self-play it is worth minus the
# opponent's best value, which is $-1$, so the second agent takes the draw. The first wins more
# often against random play, and loses every time to a good opponent. More practice against random
# play would not change that, because its value of 0.6 is already exact.
# END SOLUTION
#
# ## Your points

# %%
mt.progress()
