# %% [markdown]
# # 03 Search: exercises
#
# You will write the parts of a search, then a search for a careless opponent, and last a whole
# Connect Four player to enter in a tournament.
#
# A `position` is as in the lesson: it has `moves()`, `play(move)`, `outcome()` and `grid()`, and
# can be a dict key. `example` is one to try your answers on.

# %% [markdown] tags=["starter"]
# **How to work.** Run the cell below first. Then, for each exercise, write your answer in its cell,
# run that, and run the check under it. Check as often as you like: your best score is kept, and
# hints are free. Calling the kit's own version of what is asked earns nothing.

# %% [markdown] tags=["solution"]
# **These are the worked solutions.** Run the cell below first. Each answer is followed by the
# reasons for it. A check that is run here does not add to your points.

# %%
import math
from functools import cache

import numpy as np
import pettingzoo

import marl_teach as mt
from marl_teach import agents, envs

example = envs.TicTacToePosition().play(0).play(4).play(8)
example

# %% [markdown]
# ## 1. How many games?
#
# {{exercise count_games}}
#
# Return the number of different ways in which a game of tic-tac-toe can be played from `position`
# to its end. Two orders of the same moves are two games. A finished position counts as one.


# %%
def count_games(position):
    # BEGIN SOLUTION
    if position.outcome() is not None:
        return 1
    return sum(count_games(position.play(move)) for move in position.moves())
    # END SOLUTION


# %%
mt.check(count_games)

# %% [markdown] tags=["solution"]
# It has the shape of minimax, with `sum` in place of `max`: games are the leaves of the tree. A won
# board still has free squares, so ask `outcome()` and not `moves()` whether the game is over. A
# draw's outcome is 0, which is why the test is `is not None`.

# %% [markdown]
# ## 2. Explore or exploit?
#
# {{exercise ucb_choice}}
#
# One step of selection in MCTS. Move `i` has been tried `visits[i]` times, and its results add up
# to `totals[i]`, for the player who is choosing. Both are lists. Return the index of the move to
# try next: one that has never been tried, if there is one, and otherwise the one with the highest
#
# $$\frac{\text{totals}_i}{\text{visits}_i} + c \sqrt{\frac{\ln N}{\text{visits}_i}},$$
#
# where $N$ is the sum of `visits`. In a tie, return any of the best.


# %%
def ucb_choice(visits, totals, c):
    # BEGIN SOLUTION
    if 0 in visits:
        return visits.index(0)
    n, total = np.array(visits), np.array(totals)
    return int(np.argmax(total / n + c * np.sqrt(math.log(n.sum()) / n)))
    # END SOLUTION


# %%
mt.check(ucb_choice)

# %% [markdown] tags=["solution"]
# As `visits[i]` falls to 0 the bonus grows without limit, so "untried first" is the formula's own
# answer, taken without dividing by zero. With `c = 0` the search only exploits, and one unlucky
# rollout can stop the best move from ever being tried again.

# %% [markdown]
# ## 3. A sharper guess
#
# {{exercise open_threes}}
#
# The lesson's evaluation values each disc alone. This one sees how they work together. A **window**
# is four cells in a line: horizontal, vertical or diagonal. It is an **open three** for a player if
# it holds three of their discs and one empty cell, in any order, whether or not a disc could be
# dropped there yet.
#
# `grid` is a 6 × 7 array: 1 for my discs, −1 for theirs and 0 for empty. Return the number of my
# open threes minus the number of theirs. Windows that overlap each count.


# %%
def open_threes(grid):
    # BEGIN SOLUTION
    cells, score = grid.tolist(), 0
    for row, column in np.ndindex(6, 7):
        for down, right in [(0, 1), (1, 0), (1, 1), (1, -1)]:
            if row + 3 * down < 6 and 0 <= column + 3 * right < 7:
                total = sum(cells[row + n * down][column + n * right] for n in range(4))
                score += (total == 3) - (total == -3)
    return score
    # END SOLUTION


# %%
mt.check(open_threes)

# %% [markdown] tags=["solution"]
# Four cells can add up to 3 only as three of mine and an empty one. Subtracting theirs makes the
# guess change sign when the players swap, which negamax relies on.

# %% [markdown]
# ## 4. Prune by hand
#
# {{exercise leaves_seen}}
#
# Here a tree is a number (a leaf) or a list of trees. Every leaf is a score for **Max**, who moves
# at the root and wants it high. **Min** moves at the next level and wants it low, and so on in
# turn. Leaves may be at any depth.
#
# Search it with alpha-beta from left to right, starting from alpha = −∞ and beta = +∞, and skip a
# list's remaining children as soon as `alpha >= beta`. Return a list of the leaves that you looked
# at, in order. For `[[3, 5], [2, 9]]` that is `[3, 5, 2]`: Max is sure of 3, so once Min can get 2
# on the right, the 9 cannot matter.


# %%
def leaves_seen(tree):
    # BEGIN SOLUTION
    seen = []

    def search(node, alpha, beta, maximising):
        if not isinstance(node, list):
            seen.append(node)
            return node
        for child in node:
            score = search(child, alpha, beta, not maximising)
            if maximising:
                alpha = max(alpha, score)
            else:
                beta = min(beta, score)
            if alpha >= beta:
                break
        return alpha if maximising else beta

    search(tree, -math.inf, math.inf, True)
    return seen
    # END SOLUTION


# %%
mt.check(leaves_seen)

# %% [markdown] tags=["solution"]
# This is the two-player form of the lesson's function: Max raises `alpha`, and Min lowers `beta`.
# Passing *both* down matters, because a bound found near the root can prune many levels below it.

# %% [markdown]
# ## 5. Play the opponent, not the game
#
# {{exercise win_chance}}
#
# Minimax assumes a perfect opponent, and so sees no difference between two moves that both draw.
# Against a careless one, some set far better traps. Suppose that the opponent picks each of its
# legal moves with equal chance, and that you play to win as often as you can.
#
# `position` is an unfinished game of tic-tac-toe, and it is your move. Return your chance of
# winning, from 0 to 1. A draw is worth no more than a loss.


# %%
@cache
def win_chance(position):
    # BEGIN SOLUTION
    def after_my_move(theirs):
        if theirs.outcome() is not None:
            return float(theirs.outcome() == -1)  # they are to move, so -1 means that I have won
        replies = [theirs.play(move) for move in theirs.moves()]
        return sum(win_chance(mine) for mine in replies if mine.outcome() is None) / len(replies)

    return max(after_my_move(position.play(move)) for move in position.moves())
    # END SOLUTION


# %%
mt.check(win_chance)

# %% [markdown] tags=["solution"]
# Take the maximum on my turns and the mean on theirs. This is **expectimax**. The two players are
# no longer alike, so the negamax trick does not apply. The policy that it implies is a **best
# response** to the random player, an idea that returns in lessons 12 and 15.

# %% [markdown]
# ## 6. Your tournament entry
#
# {{exercise connect_four_policy}}
#
# Write a whole Connect Four player. If your class holds a tournament, this function is your entry.
# `envs.read_position(observation)` gives the position. Return a column, in well under a second:
#
# - If you can win at once, do. Otherwise, if you can force a win within three plies, play for that.
# - Otherwise, do not let the opponent force a win within four plies, if any move prevents it.
# - With 12 empty cells or fewer, play perfectly: win if you can, and else draw if you can.
#
# No single depth works, as 12 plies are quick at the end of a game and far too slow at its start.
# The usual solution is **iterative deepening**: run alpha-beta to depth 1, then 2, then 3, until
# the result is certain or you have visited enough positions, and play the best move of the last
# search.
#
# The check asks for no more than that. Tournaments are won by the guess at the leaves, so choose it
# well. Write the search yourself: calling the kit's agents earns nothing. The answer is 20 to 60
# lines long.


# %%
def connect_four_policy(observation, agent):
    # BEGIN SOLUTION
    root, visited = envs.read_position(observation), 0
    worth = np.outer([2, 3, 4, 4, 3, 2], [1, 2, 3, 4, 3, 2, 1]) / 300  # the middle is best

    def centre_first(position):
        return sorted(position.moves(), key=lambda column: abs(column - 3))

    def search(position, depth, alpha, beta):
        nonlocal visited
        visited += 1
        if position.outcome() is not None:
            return position.outcome() * (depth + 1)
        if depth == 0:
            return (position.grid() * worth).sum()
        for move in centre_first(position):
            alpha = max(alpha, -search(position.play(move), depth - 1, -beta, -alpha))
            if alpha >= beta:
                break
        return alpha

    empty, moves = (root.grid() == 0).sum(), centre_first(root)
    for depth in range(1, empty + 1):
        best, alpha = None, -math.inf
        for move in moves:
            score = -search(root.play(move), depth - 1, -math.inf, -alpha)
            if score > alpha:
                best, alpha = move, score
        moves.sort(key=lambda move: move != best)  # the next search will try it first
        is_certain = abs(alpha) >= 1
        if is_certain or (depth >= 4 and empty > 12 and visited > 300):
            break
    return best
    # END SOLUTION


# %%
check_6 = mt.check(connect_four_policy)

# %% [markdown] tags=["solution"]
# Searching again and again looks wasteful, but each depth costs several times the one before, so
# the last search is most of the work. The earlier ones are useful because they find a good move to
# try first, which prunes the rest. They also find the quickest win before any slower one.
#
# Counting positions, not seconds, makes it play alike on every computer. For the tournament, raise
# the 300 as far as the time limit allows, and add `open_threes` to the guess.

# %% [markdown]
# **Try it.** Once the check passes, see how your entry does from each seat against a shallow
# search, in PettingZoo's own Connect Four.

# %%
if check_6.passed:
    board = pettingzoo.make("aec", "classic/connect_four-v3")
    print(mt.match(board, connect_four_policy, agents.AlphaBeta(depth=2), games=2))
else:
    print("First pass the check of exercise 6.")

# %% [markdown]
# **Try it** on any game. Your entry reads only a Connect Four board, but the kit's `AlphaBeta` is
# the same search for any turn-based game of two rivals, with no dice and nothing hidden. Given
# `game=`, it tries its moves on a copy. With dice or more players, use `agents.MCTS(game=game)`.
#
# A real task needs more than the exercise did. Unless the search can reach the end of the game, it
# needs an evaluation function, and each game needs its own.

# %%
game = envs.Nim(heaps=(1, 2, 4))  # <- your own game goes here
print(mt.match(game, agents.AlphaBeta(game=game), agents.Random(seed=0), games=4))

# %% [markdown]
# ## On paper
#
# These problems are not graded. Their worked answers are in the solutions.
#
# **A.** Max moves at the root of the tree `[[4, 7, 5], [6, 3, 9], [8, 6, 7]]`, and Min below. What
# is its value? Which leaves does alpha-beta skip, from left to right? If you may reorder every
# list, what is the fewest leaves that it can look at?
#
# BEGIN SOLUTION
# *Answer.*
# Min gets 4, 3 and 6 in the three branches, so the value is 6. Only the 9 is skipped: Max is sure
# of 4 when the 3 is found. The best order is `[[8, 6, 7], [4, 7, 5], [3, 6, 9]]`. All three leaves
# of the first branch are needed to prove the 6, and then one leaf rules out each other branch. That
# is 5 leaves. In general, two plies of $b$ moves need $2b - 1$ leaves instead of $b^2$.
# END SOLUTION
#
# **B.** A node has two children. One has 90 visits and a mean result of 0.5, and the other has 10
# visits and a mean of 0.1. With $c = 1.4$ and $N = 100$, which is selected? For which $c$ is it the
# other one?
#
# BEGIN SOLUTION
# *Answer.*
# $\ln 100 = 4.605$, so the square roots are 0.226 and 0.679. The bounds are
# $0.5 + 1.4 \times 0.226 = 0.82$ and $0.1 + 1.4 \times 0.679 = 1.05$, and the second child is
# selected. The first is selected if $0.4 > c \, (0.679 - 0.226)$, that is, if $c < 0.88$.
# END SOLUTION

# %% [markdown]
# ## Your points

# %%
mt.progress()
