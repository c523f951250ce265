# %% [markdown]
# # 00 Start here
#
# **Can you beat this agent?** Click in the grey cell below, press **Shift+Enter** to run it, and
# then click a square. This first lesson takes five minutes.

# %%
import marl_teach as mt
from marl_teach import agents, envs

mt.play(envs.TicTacToe(), agents.RuleBased(seed=0))

# %% [markdown]
# It follows five simple rules, and it *can* be beaten. Try **Undo**, playing as O, and the other
# opponents in the menu.
#
# <details><summary>A hint</summary>
#
# Go first. It always blocks a threat, but it cannot block two at once. Lesson 02 finds the moves.
#
# </details>
#
# ## Watch an agent learn
#
# That agent's rules were written in advance. In **reinforcement learning**, an agent learns what to
# do from the rewards that its actions bring. The next one starts with no idea of the game. It plays
# 10,000 games against itself, and its only reward is +1 for a win, −1 for a loss and 0 for a draw.
#
# Run the cell and watch for a few seconds. The curve is its mean reward against a random player. On
# the board, X has taken a corner, and each number says how good the agent thinks that reply is.

# %%
training = mt.learn.q_learning(envs.TicTacToe(), games=10_000, seed=0, opening=[0])

# %% [markdown]
# The curve starts near 0, where it loses as often as it wins, and rises until it wins most games.
# On the board, it has found that only the centre is safe. Now play it. It still has a weak point:
# can you find one? In lesson 14 you will write this method, Q-learning, and train it until nobody
# can beat it.

# %%
mt.play(envs.TicTacToe(), training.policy)

# %% [markdown]
# ## What this course is about
#
# In **multi-agent reinforcement learning** (MARL), several agents learn in one world. That makes it
# harder: what is best for one depends on what the others do, and they are learning too.
#
# You will start with the loop that runs a game, write agents by hand, build and test worlds of your
# own, and then train agents that compete, bluff and cooperate. In the second half you write the
# field's algorithms in full, from Q-learning to AlphaZero, and you end with a project of your own.
# All of it uses the real PettingZoo and Gymnasium libraries, and runs on a laptop with no network.
# You need Python and a little NumPy.
#
# ## Does everything work?

# %%
mt.check_setup()

# %% [markdown]
# ## The course
#
# There are 32 lessons, from 00 to 31. Pick one of the **routes** under the table. *The whole term*
# takes every lesson in order. The others also go only forward, but skip some lessons. At the foot
# of each lesson, **Next** leads to the next number. If your route skips that lesson, follow the
# link beside it that names your route, such as **Next on *Learning first***.
#
# Most lessons take under an hour, and each runs whether or not you have done any exercises. An
# *extra* is a larger library, which a lesson will tell you how to install.
#
# {{course map}}
#
# ## How to work
#
# - **Run the cells from the top**, with Shift+Enter, and change anything that you like.
# - **When a lesson says Predict, guess** before you run the next cell. You learn most from a wrong
#   guess.
# - **The mathematics** is folded away in many lessons. It has the formal definitions and the
#   proofs, in the notation of the free textbook [*Multi-Agent Reinforcement
#   Learning*](https://www.marl-book.com/), by Albrecht, Christianos and Schäfer. You can skip it at
#   first.
# - **If you forget a term**, look in the glossary, which is `docs/glossary.md` in the repository. It
#   gives each term's meaning, its lesson and its usual Chinese name.
# - **Then do the exercises.** `mt.check(answer)` scores an answer and shows the smallest case that
#   it gets wrong. `mt.hint("name")` gives one hint at a time. Worked answers are in `solutions/`.
# - **If a board stops answering**, or you come back another day, run the notebook's cells again.
#   Your writing is saved every few seconds, and by Ctrl+S, but Python forgets its variables when it
#   restarts.
# - **If you damage a notebook**, `marl-teach start --fresh notebooks/01` in a terminal (File, New,
#   Terminal) gets you a new copy, and keeps the old one.
#
# Your points are kept in your course folder. Run this cell whenever you want to see them.

# %%
mt.progress()
