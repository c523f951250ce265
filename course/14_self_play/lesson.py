# %% [markdown]
# # 14 Self-play
#
# **Can an agent become unbeatable with no teacher, by playing nobody but itself?**
#
# In about 35 minutes you will write Q-learning for a turn-based game, prove that the result cannot
# be beaten at tic-tac-toe, and apply the same method to the game that you built in lesson 06. You
# need lessons 03 and 13.
#
# Run the cell and watch the board. It is the position that beat the rule-based agent in lesson 02:
# O is to move, and must avoid a fork. Each number is what the agent thinks of that square, from −1
# (I will lose) to +1 (I will win). Nobody has given it any advice, or even told it what a line is.
# The curve beside the board is its mean return against an opponent who plays at random.

# %%
import marl_teach as mt
from marl_teach import agents, envs, learn

expert = learn.q_learning(envs.TicTacToe(), seed=0, opening=[0, 4, 8]).policy

# %% [markdown]
# It has found that both free corners lose, and that any edge keeps the draw. (You can interrupt a
# training cell with the ■ button at any time. `mt.learn.last_interrupted()` then gives what had
# been learnt so far.)
#
# Now meet this kind of agent at three ages. Beat the youngest, then choose an older one from the
# menu. The numbers on the board are your opponent's opinion of *your* moves.

# %%
beginner = learn.q_learning(envs.TicTacToe(), games=200, seed=0, show=False).policy
improver = learn.q_learning(envs.TicTacToe(), games=8000, seed=0, show=False).policy
ages = {"200 games": beginner, "8,000 games": improver, "20,000 games": expert}
mt.play(envs.TicTacToe(), ages, values=True)

# %% [markdown]
# ## A table of values
#
# In lesson 13 a learner kept one value for each action. A board game needs one for each action *in
# each position*. The **action value** $Q(s, a)$ is the return that the player to move can expect if
# it plays $a$ in position $s$, and plays well afterwards.
#
# The return is the sum of a player's rewards. Here we multiply each reward by a **discount**
# $\gamma$, a little under 1, once for every step that the player must wait for it. With
# $\gamma = 0.95$, a win now is worth 1, and a win two steps later is worth $0.95^2$, about 0.9. So
# the agent prefers to win soon.
#
# A dict will hold the values. Arrays cannot be dict keys, but their bytes can.
#
# The **greedy** policy plays the legal move with the highest value.

# %%
import random

import numpy as np


def row(table, observation):
    """The {action: value} for this position. A new position starts with every value at 0."""
    key = observation["observation"].tobytes()
    if key not in table:
        table[key] = dict.fromkeys(np.flatnonzero(observation["action_mask"]).tolist(), 0.0)
    return table[key]


def greedy(table):
    def policy(observation, agent):
        values = row(table, observation)
        return max(values, key=values.get)

    return policy


def score(policy, opponent, games=1000):
    result = mt.match(envs.TicTacToe(), policy, opponent, games=games)
    return f"{result.wins:3} wins, {result.draws:3} draws, {result.losses:3} losses"


print(score(greedy({}), None))

# %% [markdown]
# With an empty table every move ties, so it takes the first free square. (`None` is an opponent who
# plays at random.) Even that wins more than it loses, which should make you suspicious of this
# test.
#
# ## First idea: practise against a random opponent
#
# Treat the opponent as part of the world, and this is a one-agent problem. Between two of my turns
# I collect a reward $r$, which is just what `last()` reports, and arrive at a new position $s'$. So
# my last move seems to be worth $r$, plus the discounted value of my best move in $s'$. That sum is
# the **target**. Q-learning moves the stored value a fraction $\alpha$ of the way towards it:
#
# $$Q(s, a) \leftarrow Q(s, a) + \alpha \, \big(r + \gamma \max_{a'} Q(s', a') - Q(s, a)\big)$$
#
# When the game is over, the target is only $r$. In the code, the step size $\alpha$ is called
# `rate`. We call the result the `bully`, because it learns to beat a weak opponent.
#
# Look at the $\max$. The update assumes that my next move will be my best one, whatever I really
# play next. So I can *behave* at random, which explores well in a game this small, and still learn
# the values of good play. A method with that property is called **off-policy**. It lets both seats
# learn at once below, each of them facing a random opponent.


# %%
def practise_against_random(env, games, rate=0.05, discount=0.95, seed=0):
    table, rng = {}, random.Random(seed)
    for game in range(games):
        env.reset(seed=game)
        previous = {}  # each agent's last move, waiting for its result
        for agent in env.agent_iter():
            observation, reward, terminated, truncated, info = env.last()
            over = terminated or truncated
            values = None if over else row(table, observation)
            if agent in previous:
                old_values, old_action = previous[agent]
                target = reward if over else reward + discount * max(values.values())
                old_values[old_action] += rate * (target - old_values[old_action])
            action = None if over else rng.choice(list(values))
            previous[agent] = values, action
            env.step(action)
    return table


bully = greedy(practise_against_random(envs.TicTacToe(), games=30_000))
print("bully: ", score(bully, None))
print("expert:", score(expert, None))

# %% [markdown]
# **Predict.** By this test, the agent that we have just trained wins more often than the expert
# from the top of the page. What happens when it meets the expert, or the perfect `Minimax`?

# %%
print("against the expert:", score(bully, expert, games=200))
print("against minimax:   ", score(bully, agents.Minimax(seed=0), games=200))

# %% [markdown]
# <details><summary>Answer</summary>
#
# The bully never wins, and it often loses to minimax. It has learnt to set traps that random play
# falls into. And a bad move that is only sometimes punished looks much like a good move, so some of
# those have stayed in its table. A good opponent punishes such a move whenever it is played.
#
# </details>
#
# Why are the numbers in the first line so round? Neither table chooses at random, so those 200
# games are two games, one from each seat, each played 100 times. (`Minimax` chooses at random among
# its best moves, so its games differ from each other.) A match tries only a few of the possible
# sequences of moves. `find_loss` tries them all, and returns the shortest that beats the policy.

# %%
mt.watch(mt.find_loss(envs.TicTacToe(), bully))

# %% [markdown]
# ## Self-play: expect the best reply
#
# At best, an agent learns a best response to the opponent that it practises against. To be safe
# against everybody, it needs an opponent who punishes each of its mistakes. One such opponent is
# always available: the agent itself. Training against yourself is called **self-play**.
#
# An observation shows the board from the mover's side, so one table can serve both players. And the
# game is **zero-sum**: what one wins, the other loses. After my move it is your turn, in position
# $s'$. Your best move there is worth $\max_{a'} Q(s', a')$ to you, and so *minus* that to me:
#
# $$Q(s, a) \leftarrow r - \gamma \max_{a'} Q(s', a')$$
#
# ```mermaid
# flowchart TB
#   accTitle: One update of self-play
#   accDescr: My move leads to your position, where your best move is worth 0.8 to you, so with a discount of 0.95 my move is worth minus 0.76 to me.
#   s["my turn, in s"] -->|"my move a is worth<br>−0.95 × 0.8 = −0.76"| next["your turn, in s′"]
#   next --> a["a move worth<br>−0.5 to you"]
#   next ==>|"your best"| b["a move worth<br>0.8 to you"]
#   next --> c["a move worth<br>0 to you"]
# ```
#
# This is lesson 03's minimax, one move at a time, with a table in place of the recursion. There is
# no $\alpha$, because there is nothing to average: nothing in the game is random, and the
# opponent's real reply is not in the formula.


# %%
def self_play(env, games, discount=0.95, seed=0):
    table, rng = {}, random.Random(seed)
    for game in range(games):
        env.reset(seed=game)
        moves = []
        while not any(env.terminations.values()):
            agent = env.agent_selection
            values = row(table, env.observe(agent))
            action = rng.choice(list(values))
            env.step(action)
            moves.append((values, action, env.rewards[agent]))

        theirs = 0  # the value of the next position to the player who moves there
        for values, action, reward in reversed(moves):  # backwards, so the result reaches move 1
            values[action] = reward - discount * theirs
            theirs = max(values.values())
    return table


table = self_play(envs.TicTacToe(), games=50_000)
len(table), mt.find_loss(envs.TicTacToe(), greedy(table))

# %% [markdown]
# The table has a row for each of the 4,520 unfinished positions, and `find_loss` returned `None`.
# That is a proof, and not an estimate: in either seat, no sequence of moves beats this policy.
#
# <details><summary>The mathematics</summary>
#
# **The game.** Two agents move in turn. Playing $a$ in state $s$ always leads to the same state
# $s'$. It pays $R(s, a)$ to the agent who moved, and $-R(s, a)$ to the other. Every game ends
# within $H$ moves. The return of agent $i$ is $u_i = \sum_t \gamma^t r_i^t$, where $r_i^t$ is its
# reward at move $t$. The exact value of a move to its maker, if both play their best afterwards, is
# defined from the end of the game backwards:
#
# $$Q^*(s, a) = R(s, a) - \gamma \max_{a'} Q^*(s', a'),$$
#
# where the maximum counts as 0 if the game is over in $s'$. The code calls $\gamma$ `discount`.
#
# **The table becomes exact.** Say that a pair $(s, a)$ has height $k$ if at most $k$ more moves can
# follow it. We use induction on $k$.
#
# - At height 0 the game is over, so the first update sets $Q(s, a) = R(s, a) = Q^*(s, a)$. Later
#   updates write the same number.
# - Suppose that every pair of height $k - 1$ is exact and stays exact. If $(s, a)$ has height $k$,
#   every pair $(s', a')$ has height $k - 1$. So the next update of $(s, a)$ reads only exact
#   values, and writes $Q^*(s, a)$. So does every later one.
#
# Random play tries every reachable pair again and again, so with probability 1 each of these
# updates happens. After a finite number of games, $Q = Q^*$. The proof never asks *how* the moves
# were chosen, only that all are tried. That is what off-policy means.
#
# **With chance**, one target is only a sample, and must be averaged with a step size $\alpha$.
# Q-learning still converges to $Q^*$ if every pair is tried infinitely often, and each pair's step
# sizes satisfy $\sum_n \alpha_n = \infty$ and $\sum_n \alpha_n^2 < \infty$. The first condition
# lets the value travel any distance, and the second lets the noise die out. We do not prove that
# theorem here.
#
# </details>
#
# `learn.q_learning` is this same idea with the assumptions removed. It keeps a value for each
# agent, so there may be three players, extra turns or a shared reward; it averages, so there may be
# chance; and it explores by choosing the moves that it has tried least, which fills the table
# sooner.
#
# **Predict.** What value does the expert give to each opening move? Is the centre best?

# %%
env = envs.TicTacToe()
env.reset()
values = expert.values(env.observe("player_1"), "player_1")
np.array(list(values.values())).reshape(3, 3).round(2) + 0

# %% [markdown]
# <details><summary>Answer</summary>
#
# All nine are worth 0. Against best play every opening is a draw. The centre is good only because
# it gives a *weak* opponent more ways to go wrong, and self-play does not expect a weak opponent.
# That is why the expert wins fewer games against random play than the bully does.
#
# </details>
#
# ## Why beating a random opponent proves little
#
# The curve at the top of the page measures play against a random opponent. Can it tell us when the
# agent has finished learning? Compare that easy test with the hard one.

# %%
for age, policy in ages.items():
    defeat = mt.find_loss(envs.TicTacToe(), policy)
    line = "none" if defeat is None else defeat.actions
    print(f"{age:>12}: {score(policy, None)}; shortest defeat: {line}")

# %% [markdown]
# After 8,000 games the agent rarely loses to random play. Yet one short sequence of moves beats it.
# A random opponent measures the *average* over all sequences. A thinking opponent finds the
# *worst*, and plays it again and again. So test against the strongest opponent that you can build,
# and best of all against one made to exploit your agent.
#
# ## Your own game
#
# Nothing in the method mentions tic-tac-toe. Here is Nim from lesson 06: heaps of 3, 4 and 5
# stones, take any number from one heap, and the last stone wins. `envs.Nim` has the same rules as
# the class that you wrote, and you can put your own class in its place. The number on a stone is
# the value of taking it and all those to its right.
#
# **Predict.** There are twelve opening moves. How many of them win against best play?

# %%
nim_expert = learn.q_learning(envs.Nim(), games=3000, seed=0).policy

# %% [markdown]
# <details><summary>Answer</summary>
#
# Only one: take two stones from the heap of three.
#
# </details>
#
# Can it be beaten? That depends on the seat. When the first player can always win, no amount of
# learning saves the second: *unbeatable* was possible in tic-tac-toe only because that game is a
# draw.

# %%
for seat in ["player_0", "player_1"]:
    defeat = mt.find_loss(envs.Nim(), nim_expert, seat=seat)
    print(f"as {seat}:", "unbeatable" if defeat is None else f"beaten by {defeat.actions}")

# %% [markdown]
# You move first, so you can win, but after one mistake you will lose.

# %%
mt.play(envs.Nim(), {"3,000 games": nim_expert})

# %% [markdown]
# A table can also be read. Apart from the order of the heaps, these are the positions in which the
# agent thinks that *every* move loses. They follow a rule, which exercise 5 asks you to find.

# %%
from itertools import combinations_with_replacement

nim_table = self_play(envs.Nim(), games=5000)
for heaps in combinations_with_replacement(range(6), 3):
    values = nim_table.get(np.array(heaps, np.int8).tobytes())
    if values and max(values.values()) < 0:
        print(heaps, " in binary:", *(f"{heap:03b}" for heap in heaps))

# %% [markdown]
# ## Saving a table, and the limits of tables
#
# A policy from `learn` saves to a file of plain numbers and text. It contains no code (it does not
# use `pickle`), so it is safe to load a classmate's file.

# %%
import tempfile
from pathlib import Path

with tempfile.TemporaryDirectory() as folder:
    path = expert.save(Path(folder) / "expert.npz")
    again = learn.load_policy(path)
again

# %% [markdown]
# A table learns nothing about one position from another, however alike they are. It must visit each
# of them several times, and Connect Four has trillions. We lower the trainer's limit here, so that
# the error comes quickly.

# %%
with mt.expect_error(ValueError):
    learn.q_learning(envs.ConnectFour(), max_positions=5000, show=False)

# %% [markdown]
# The solution is **function approximation**: replace the table with a formula that has adjustable
# numbers, such as a neural network, so that similar positions get similar values. Self-play with a
# network is how TD-Gammon learnt backgammon and, with search added, how AlphaZero learnt Go.
# [Lesson 23](23_tables_to_networks.ipynb) adds the network, and [lesson 26](26_alphazero.ipynb) the
# search.
#
# [Lesson 20](20_train_your_own_game.ipynb) trains a game of yours, and shows how to tell whether
# the training worked.
#
# There is a second limit. We assumed that each position has a best move, to be played every time.
# That is false with hidden cards, as lesson 15 shows, and when the players move at the same moment,
# as in [lesson 22](22_markov_games.ipynb).
#
# ## Recap
#
# - An agent learns a best response to the opponents that it trains against, and so relies on their
#   weaknesses.
# - In self-play the opponent improves as you do. In a zero-sum game the update is
#   $r - \gamma \max Q(s', \cdot)$: the minus sign is the opponent.
# - Q-learning is off-policy, so it can explore at random and still learn best play.
# - A score against random play is an average. Look for the worst case: `find_loss`.
#
# **Further reading.** Sutton and Barto, [*Reinforcement Learning: An
# Introduction*](http://incompleteideas.net/book/the-book-2nd.html) (2018), sections 1.5 and 6.5.
# Littman, [*Markov Games as a Framework for Multi-Agent Reinforcement
# Learning*](https://www.cs.rutgers.edu/~mlittman/papers/ml94-final.pdf) (1994). Tesauro, [*Temporal
# Difference Learning and TD-Gammon*](https://dl.acm.org/doi/10.1145/203330.203343) (1995).
