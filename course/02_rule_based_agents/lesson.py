# %% [markdown]
# # 02 Rule-based agents
#
# **How well can a few simple rules play, and how would you find out where they fail?**
#
# In about 30 minutes you will be able to read a board from an observation, build an agent one rule
# at a time, measure what each rule is worth, and find the exact game that beats it. You need lesson
# 01.
#
# This is the agent that we will build. Each free square is marked with the first of its rules that
# would choose that square, if it were in your seat. Play a game or two.

# %%
import numpy as np

import marl_teach as mt
from marl_teach import agents, envs

mt.play(envs.TicTacToe(), agents.RuleBased(seed=0), values=True)

# %% [markdown]
# ## What an agent sees
#
# A policy never gets the environment, only an observation. Here is a game after three moves, with O
# to play. (Each of the kit's games has a `scene()`, which draws it.)


# %%
def after(*squares):
    """A new game, with these moves made."""
    env = envs.TicTacToe()
    env.reset()
    for square in squares:
        env.step(square)
    return env


after(0, 4, 1).scene()

# %% [markdown]
# `observe(agent)` gives the observation that `last` would. Its `"observation"` has shape (3, 3, 2):
# row, column, and one of two **planes**. Each plane is a 3 × 3 grid with a 1 wherever one player
# has a mark.
#
# **Predict.** Whose marks are in plane 0?

# %%
observation = after(0, 4, 1).observe("player_2")
planes = observation["observation"]
print("plane 0:", planes[:, :, 0], "plane 1:", planes[:, :, 1], sep="\n")

# %% [markdown]
# <details><summary>Answer</summary>
#
# O's, because O is the one looking. Plane 0 is always **mine** and plane 1 **theirs**, so one
# policy can play either seat without knowing which it has.
#
# </details>
#
# Square `n` is at row `n // 3` and column `n % 3`, which is just the order in which NumPy flattens
# a grid. Sets of squares will be the easiest thing to write rules about.


# %%
def read(observation):
    """The squares that are mine, theirs and free."""
    planes = observation["observation"]
    grids = planes[:, :, 0], planes[:, :, 1], observation["action_mask"]
    return [set(np.flatnonzero(grid).tolist()) for grid in grids]


read(observation)

# %% [markdown]
# ## An agent is a list of rules
#
# Let a **rule** be a function from those three sets to the squares that it recommends, which may be
# none. An agent tries its rules in order, and follows the first that recommends a square. If none
# does, it plays at random.
#
# ```mermaid
# flowchart TD
#     accTitle: An agent as a list of rules
#     accDescr: The agent tries to win, then to block, then to take the centre. It plays by the first rule that gives a square, and at random if none does.
#     win["Can I win?"] -- "no" --> block["Must I block?"] -- "no" --> centre["Is the centre free?"]
#     win -- "yes" --> play["Play that square"]
#     block -- "yes" --> play
#     centre -- "yes" --> play
#     centre -- "no" --> any["Play at random"]
# ```


# %%
def agent_from(*rules):
    rng = np.random.default_rng(0)

    def policy(observation, agent):
        mine, theirs, free = read(observation)
        for rule in rules:
            if squares := rule(mine, theirs, free):
                return int(rng.choice(sorted(squares)))
        return int(rng.choice(sorted(free)))

    policy.__name__ = " + ".join(rule.__name__ for rule in rules) or "no rules"
    return policy


agent_from()(observation, "player_2")

# %% [markdown]
# ## Measure before you improve
#
# With no rules, that is a random player: our **baseline**, the simple agent with which we compare
# the others. `mt.match` plays two policies against each other, and they swap **seats**, first and
# second, after every game.
#
# **Predict.** Two random players: does the seat matter?

# %%
env = envs.TicTacToe()
baseline = mt.match(env, agent_from(), agents.Random(seed=1), games=2000)
print(baseline)
baseline.plot()

# %% [markdown]
# <details><summary>Answer</summary>
#
# Yes, very much. Whoever starts wins about twice as often, so a comparison that does not swap seats
# measures the seat as much as the agent.
#
# </details>
#
# The thin line on each bar is a **95% confidence interval**. Another 2,000 games would give a
# slightly different win rate, and intervals made this way contain the true rate 19 times in 20. For
# a rate $p$ measured over $n$ games it reaches about $2\sqrt{p(1-p)/n}$ either side, so an interval
# half as wide needs four times as many games. Do not trust a difference that is smaller than the
# intervals.
#
# <details><summary>The mathematics</summary>
#
# Let each of $n$ independent games be won with probability $p$. One game's result, 1 or 0, has
# variance $p(1-p)$. So the measured rate $\hat p$, which is their mean, has variance $p(1-p)/n$.
# For large $n$ it is nearly normally distributed, and so with probability about 0.95
#
# $$|\hat p - p| \le z \sqrt{\frac{p(1-p)}{n}}, \qquad z = 1.96.$$
#
# The rough formula above puts $\hat p$ in place of $p$ on the right. That fails near 0 and 1: after
# no wins at all, it gives an interval of width 0. Instead, square both sides and solve the
# quadratic inequality for $p$. Its two roots are the ends of the **Wilson interval**, which is the
# one that the kit reports:
#
# $$\frac{\hat p + \frac{z^2}{2n} \pm z \sqrt{\frac{\hat p (1 - \hat p)}{n} + \frac{z^2}{4n^2}}}{1 + \frac{z^2}{n}}.$$
#
# </details>
#
# ## Rule 1: win
#
# There are eight lines of three squares. A free square wins if the other two in a line are mine.

# %%
LINES = [{0, 1, 2}, {3, 4, 5}, {6, 7, 8}, {0, 3, 6}, {1, 4, 7}, {2, 5, 8}, {0, 4, 8}, {2, 4, 6}]


def win(mine, theirs, free):
    return {square for square in free for line in LINES if line - mine == {square}}


win(mine={0, 1}, theirs={4, 5}, free={2, 3, 6, 7, 8})

# %% [markdown]
# ## Rule 2: block
#
# To block is to take the square on which *they* would win: the same rule, from the other side.


# %%
def block(mine, theirs, free):
    return win(theirs, mine, free)


block(*read(observation))

# %% [markdown]
# ## Rule 3: the centre
#
# With nothing urgent to do, take a square that lies on many lines.

# %%
np.array([sum(square in line for line in LINES) for square in range(9)]).reshape(3, 3)


# %%
def centre(mine, theirs, free):
    return free & {4}


centre(mine=set(), theirs={0}, free={1, 2, 3, 4, 5, 6, 7, 8})

# %% [markdown]
# ## What is each rule worth?
#
# **Predict.** Alone against a random player, which wins more games: `win` or `block`? Which loses
# fewer? And does it matter which of the two comes first?


# %%
def report(policy):
    result = mt.match(env, policy, agents.Random(seed=1), games=2000)
    low, high = result.interval
    print(
        f"{result.first:21} wins {result.win_rate:5.1%} ({low:.1%} to {high:.1%}), "
        f"loses {result.losses / result.games:5.1%}"
    )


for rules in [[], [win], [block], [block, win], [win, block], [win, block, centre]]:
    report(agent_from(*rules))

# %% [markdown]
# <details><summary>Answer</summary>
#
# `win` wins more, and `block` loses fewer: one attacks and the other defends. Order matters too. An
# agent that blocks when it could have won fails to win some of those games.
#
# </details>
#
# The grid of line counts suggests two more rules: a corner is on three lines and an edge on only
# two. The kit's `RuleBased` is **win, else block, else the centre, else a corner, else an edge**.
# You will write it yourself in the exercises.

# %%
report(agents.RuleBased(seed=0))

# %% [markdown]
# ## Good on average, and still beatable
#
# It hardly ever loses to a random player. But a real opponent is not random: once they have found a
# sequence of moves that works, they will play it every time. What matters then is the *worst* case,
# and tic-tac-toe is small enough to check every case. `mt.find_loss` tries every move against every
# choice that the agent might make, in both seats, and returns the shortest game that it loses.
#
# **Predict.** The agent blocks every threat. How can it lose?

# %%
loss = mt.find_loss(env, agents.RuleBased(seed=0))
print(loss.actions)
mt.watch(loss)

# %% [markdown]
# <details><summary>Answer</summary>
#
# To a **fork**: one move that makes two threats. It blocks one, and the other wins.
#
# </details>
#
# Stop the game after X's third move, and ask our own rule what must be blocked.

# %%
forked = after(*loss.actions[:5])
print("O must block", block(*read(forked.observe("player_2"))))
forked.scene()

# %% [markdown]
# By then it is too late. The mistake was O's move *before*, where the rules said "any corner". A
# perfect player can tell us what each square was really worth there: 0 is a draw and −1 a loss.


# %%
def true_values(*squares):
    game = after(*squares)
    return agents.Minimax().values(game.observe(game.agent_selection), game.agent_selection)


true_values(*loss.actions[:3])

# %% [markdown]
# Of the three free corners only 6 loses, so X needed some luck in that game. Here is a way to win
# that needs none: X takes two opposite corners, around O's centre.

# %%
true_values(0, 4, 8)

# %% [markdown]
# Both free corners lose, and every edge draws. An edge makes a threat through the centre, so X has
# to block and never gets time to fork. "Corners are better than edges" is true on average, and
# here exactly wrong.
#
# Now do it yourself. Open in a corner, and take the opposite one next.

# %%
mt.play(
    envs.TicTacToe(), {"five rules": agents.RuleBased(seed=0), "only two": agent_from(win, block)}
)

# %% [markdown]
# ## Recap
#
# - An observation is from the agent's own side: my plane, then theirs.
# - A rule-based agent is a list of rules, and their order is part of it.
# - Measure against a baseline, in both seats, with a confidence interval.
# - A high win rate against a weak opponent says little about the worst case. Search for that.
#
# We could fix this weakness with another rule, and look for the next. Lesson 03 uses no such rules,
# and looks ahead instead.
#
# **Further reading.** Crowley and Siegler, [*Flexible Strategy Use in Young Children's
# Tic-Tac-Toe*](https://doi.org/10.1207/s15516709cog1704_3) (1993), give eight rules for expert
# play, and study the order in which children find them.
