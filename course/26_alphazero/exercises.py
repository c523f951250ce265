# %% [markdown]
# # 26 AlphaZero: exercises
#
# A faulty AlphaZero seldom crashes. It trains, its loss falls, and it plays badly. So you will
# first write, one at a time, the five small parts in which the faults hide, and then the whole
# algorithm.
#
# The lesson's game was simple: turns alternated, and only the last move paid. These exercises are
# for games such as Dots and Boxes or Mancala, in which a player may move twice in a row.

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

import numpy as np
import torch
from torch import nn

from marl_teach.checks.support.slides import slides

# %% [markdown]
# ## 1. Where to look next
#
# {{exercise puct_scores}}
#
# `priors`, `visits` and `totals` are NumPy arrays, with an entry for each move of one node. A total
# is the sum of the values that the move's simulations found, for the player who chooses here.
# Return the array of $Q + U$, and leave the arguments as they are.
#
# $Q$ is the mean value, or 0 for a move with no visits. $U = c\,P\sqrt{N(s)}\,/\,(1 + N(s, a))$,
# where $N(s)$ is 1 more than the sum of the visits.


# %%
def puct_scores(priors, visits, totals, c):
    # BEGIN SOLUTION
    q = totals / np.maximum(visits, 1)
    return q + c * priors * np.sqrt(1 + visits.sum()) / (1 + visits)
    # END SOLUTION


# %%
mt.check(puct_scores)

# %% [markdown] tags=["solution"]
# An untried move has a total of 0, so dividing by 1 gives its $Q$. The 1 in $N(s)$ matters at a new
# node: without it every score is 0, and the first simulation takes the first move, whatever the
# priors.

# %% [markdown]
# ## 2. The sign in the backup
#
# {{exercise backed_up}}
#
# A simulation has gone down the tree. `players` lists who chose the move at each node on the way, 0
# or 1, starting at the root. It has reached a leaf where `leaf_player` is to move, and the network
# says that the leaf is worth `leaf_value` to that player. Nothing was paid on the way.
#
# Return a list of what to add to the chosen move's total at each node, starting at the root. Each
# node keeps its totals for its own player. Turns need not alternate.


# %%
def backed_up(players, leaf_player, leaf_value):
    # BEGIN SOLUTION
    return [leaf_value if player == leaf_player else -leaf_value for player in players]
    # END SOLUTION


# %%
mt.check(backed_up)

# %% [markdown] tags=["solution"]
# The lesson's minus sign at every ply is a special case of this. In a game with extra turns it is
# wrong: the search would count a good position after such a move as good for the rival.

# %% [markdown]
# ## 3. The policy target
#
# {{exercise policy_target}}
#
# `visits` is a dict from each legal move to its count, in any order. Return $\pi$, an array with an
# entry for each of the moves `0` to `actions - 1`, which adds up to 1. An illegal move gets 0.
#
# AlphaGo Zero has a **temperature** $\tau$: $\pi_a$ is in proportion to $N(s, a)^{1/\tau}$. The
# lesson used 1, and a lower one favours the leading moves. At exactly 0, the moves with the most
# visits share everything equally.


# %%
def policy_target(visits, actions, temperature):
    # BEGIN SOLUTION
    counts = np.array([visits.get(move, 0) for move in range(actions)], float)
    weights = (
        (counts / counts.max()) ** (1 / temperature) if temperature else counts == counts.max()
    )
    return weights / weights.sum()
    # END SOLUTION


# %%
mt.check(policy_target)

# %% [markdown] tags=["solution"]
# Dividing by the largest count changes no share, and keeps a high power from overflowing. Why
# visits, and not $Q$? A move that was tried once may have a high $Q$ by luck. It gets many visits
# only if its $Q$ stays high as the search looks further.

# %% [markdown]
# ## 4. Whose value?
#
# {{exercise value_targets}}
#
# A game is over. `players[t]` made move `t`, which paid that player `rewards[t]` and cost the other
# as much. Return the list of value targets: for each `t`, all that `players[t]` gained, minus all
# that they lost, from move `t` to the end, that move included. There is no discount.
#
# For example, `players=[0, 1, 1]` and `rewards=[2, 1, 3]` give `[-2, 4, 3]`.


# %%
def value_targets(players, rewards):
    # BEGIN SOLUTION
    targets, lead = [], 0  # player 0's, from here on
    for player, reward in zip(reversed(players), reversed(rewards), strict=True):
        sign = 1 - 2 * player
        lead += sign * reward
        targets.append(sign * lead)
    return targets[::-1]
    # END SOLUTION


# %%
mt.check(value_targets)

# %% [markdown] tags=["solution"]
# Add up the rewards for one fixed player, and change the point of view only at the last moment.
# Points that were scored earlier are left out, because the position may not show them, and no move
# from here can change them.

# %% [markdown]
# ## 5. The loss, with illegal moves
#
# {{exercise masked_loss}}
#
# The lesson's loss takes its softmax over all nine squares, so the network spends effort on
# learning not to play on a square that is already taken. That is not necessary. Return the mean
# over the examples of $(z - v)^2 - \sum_a \pi_a \log p_a$, where $p$ is the softmax over the
# *legal* moves alone.
#
# `logits`, `masks` and `pi` are tensors of shape (examples, moves), and `masks` is `True` where a
# move is legal. `values` and `z` have shape (examples,), and `values` has already had its $\tanh$.
# The result is a tensor of one number, whose gradient must be right too.


# %%
def masked_loss(logits, values, masks, pi, z):
    # BEGIN SOLUTION
    log_p = logits.masked_fill(~masks, -1e9).log_softmax(dim=1)
    return ((z - values) ** 2 - (pi * log_p).sum(dim=1)).mean()
    # END SOLUTION


# %%
mt.check(masked_loss)

# %% [markdown] tags=["solution"]
# Minus infinity is the natural logit for an illegal move, but $0 \times -\infty$ is NaN, and one
# NaN spoils every weight. The gradient in a legal logit is $p_a - \pi_a$, over the number of
# examples: each prior is pulled straight towards its share of the visits.

# %% [markdown]
# ## 6. All of it
#
# {{exercise train_alphazero}}
#
# Write AlphaZero for games that you have not seen. In each, two players push one token down a row
# of squares. Some moves earn another turn, and the last one wins or loses. `new_game()` gives a
# state on a random square, with either player to move, so you need no random opening. A state never
# changes, can be a dict key, and has:
#
# | Method | Gives |
# | :-- | :-- |
# | `player()` | who is to move, 0 or 1 |
# | `moves()`, `play(move)` | the legal moves, among `0` to `actions - 1`; the next state |
# | `is_over()`, `rewards()` | whether it has ended; if so, each player's result, 1 or −1 |
# | `observation()` | a float32 array of `inputs` numbers, which shows the square but not the player |
#
# Return a trained `nn.Module`. From a tensor of shape (n, `inputs`) it gives one of shape (n,
# `actions + 1`): a logit for each move, and last the value for the player to move, before its
# $\tanh$. With no search, its favourite legal move must be a winning one on 80% of the squares
# where the choice matters, and its value must have the right sign on 80% of all squares.
#
# About 300 games, with 20 simulations a move, are plenty. The check trains on two games, and allows
# a minute. Use your answers above if you like, but calling the kit's trainers earns nothing. The
# answer is 40 to 60 lines long. Each update uses the gradient of its own minibatch only. The
# network's priors and its value must both guide the search, and the search must treat both seats
# alike. Otherwise you earn half the points.


# %%
def train_alphazero(new_game, inputs, actions):
    # BEGIN SOLUTION
    rng, replay = np.random.default_rng(0), []
    network = nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, actions + 1))
    optimiser = torch.optim.Adam(network.parameters(), lr=0.01)

    def simulate(state, tree):
        """One simulation. It returns a value for player 0."""
        if state.is_over():
            return state.rewards()[0]
        moves, sign = state.moves(), 1 - 2 * state.player()
        if state not in tree:
            with torch.no_grad():
                outputs = network(torch.tensor(state.observation()))
            priors = outputs[moves].softmax(dim=0).numpy()
            tree[state] = priors, np.zeros(len(moves)), np.zeros(len(moves))
            return sign * outputs[-1].tanh().item()
        priors, visits, totals = tree[state]
        best = puct_scores(priors, visits, totals, 1.5).argmax()
        value = simulate(state.play(moves[best]), tree)
        visits[best] += 1
        totals[best] += sign * value
        return value

    def self_play():
        state, tree, searched = new_game(), {}, []
        while not state.is_over():
            simulate(state, tree)  # so that the root is in the tree
            priors, visits, _ = tree[state]
            priors[:] = 0.75 * priors + 0.25 * rng.dirichlet(np.ones(len(priors)))
            for _ in range(20):
                simulate(state, tree)
            pi = policy_target(dict(zip(state.moves(), visits, strict=True)), actions, 1)
            searched.append((state, pi))
            state = state.play(rng.choice(actions, p=pi))
        return [
            (s.observation(), np.isin(range(actions), s.moves()), pi, state.rewards()[s.player()])
            for s, pi in searched
        ]

    for _ in range(15):
        for _ in range(20):
            replay += self_play()
        columns = zip(*replay[-400:], strict=True)
        observations, masks, pi, z = (torch.tensor(np.array(column)) for column in columns)
        for _ in range(20):
            outputs = network(observations)
            optimiser.zero_grad()
            masked_loss(outputs[:, :-1], outputs[:, -1].tanh(), masks, pi, z).backward()
            optimiser.step()
    return network
    # END SOLUTION


# %%
check_6 = mt.check(train_alphazero)

# %% [markdown] tags=["solution"]
# Every value that `simulate` returns is for player 0, so there are only two places for a sign:
# where a value comes out of the network, and where it goes into a node's totals. The tree is a dict
# by state, so two sequences of moves that reach the same state share a node, and what was found for
# one move is kept for the next.

# %% [markdown]
# **Try it.** Once the check passes, train on a longer game, and compare the values with the truth.
# The network has seen only the results of its own games. On how many of the 24 squares does it know
# who should win?

# %%
if check_6.passed:
    game = slides(squares=24)
    trained = train_alphazero(game.start, game.inputs, game.actions)
    learnt = trained(torch.eye(game.inputs))[:, -1].tanh().tolist()
    for square, results in enumerate(game.solve()):
        print(f"square {square:2}: truly {max(results.values()):+}, learnt {learnt[square]:+.2f}")
    truth = [max(results.values()) for results in game.solve()]
    print(f"The sign is right on {np.sum(np.sign(learnt) == truth)} squares.")
else:
    print("First pass the check of exercise 6.")

# %% [markdown]
# **Try it** on any game. `mt.field.for_alphazero` gives your function's three arguments for a
# turn-based game for two rivals, with no dice and nothing hidden. Its games begin at the real
# start, and a draw pays 0. Here your AlphaZero learns PettingZoo's tic-tac-toe, and then its
# network, with no search, meets random play from each seat in turn.
#
# A real task needs more than the exercise did: many thousands of games, random openings so that the
# network meets poor play too, many leaves in each call of the network, and the board's symmetries.
# `learn.alphazero` has them.

# %%
if check_6.passed:
    start, *sizes = mt.field.for_alphazero("classic/tictactoe-v3")  # <- your own game goes here
    player, dice, outcomes = train_alphazero(start, *sizes), np.random.default_rng(0), []
    for seat in [0, 1] * 100:
        now = start()
        while not now.is_over():
            liking = player(torch.tensor(now.observation())[None])[0].tolist()
            favourite = max(now.moves(), key=liking.__getitem__)
            now = now.play(favourite if now.player() == seat else dice.choice(now.moves()))
        outcomes.append(now.rewards()[seat])
    print(f"Won {outcomes.count(1)}, drew {outcomes.count(0)} and lost {outcomes.count(-1)}.")
else:
    print("First pass the check of exercise 6.")

# %% [markdown]
# ## On paper
#
# These are not graded.
#
# **A. One selection.** A node has three moves, with priors (0.6, 0.3, 0.1), visits (6, 2, 0) and
# $Q$ of (0.1, 0.4, 0). With $c = 1.5$, which does PUCT choose? Show that the third move cannot stay
# untried for ever, whatever the other two are worth.
#
# BEGIN SOLUTION
#
# $N(s) = 9$, so $U = 4.5\,P / (1 + N)$, which is (0.39, 0.45, 0.45). The scores are (0.49, 0.85,
# 0.45), and it chooses the second move.
#
# While the third is untried, its score is $0.15 \sqrt{N(s)}$, which grows without limit. To be
# chosen in its place, another move needs $Q + U$ at least as large. But $Q \le 1$, and once a move
# has six visits its $U$ is at most $0.9 \sqrt{N(s)} / 7 < 0.13 \sqrt{N(s)}$. So the third move's
# score passes both in the end.
#
# END SOLUTION

# %% [markdown]
# **B. How low can the loss go?** One position always has $\pi = (0.75, 0.25)$. Its games are won
# 80% of the time, and otherwise lost. Which $p$ and $v$ give the least mean loss, and what is that
# loss? Use natural logarithms.
#
# BEGIN SOLUTION
#
# $p = \pi$, and $v = 0.8 - 0.2 = 0.6$. The squared error is then
# $0.8 \cdot 0.4^2 + 0.2 \cdot 1.6^2 = 0.64$, and the cross-entropy is
# $-0.75 \ln 0.75 - 0.25 \ln 0.25 = 0.56$. The total is 1.20. So a loss that stays far above 0 does
# not show that anything is wrong.
#
# END SOLUTION

# %% [markdown]
# ## Your points

# %%
mt.progress()
