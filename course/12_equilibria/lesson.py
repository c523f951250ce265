# %% [markdown]
# # 12 Games and equilibria
#
# **If the best thing for me to do depends on what you do, what does "best" even mean?**
#
# In about 40 minutes you will be able to read a payoff table, find its best responses, Nash
# equilibria and Pareto outcomes, and enter a strategy of your own in a tournament. You need lesson
# 09.
#
# First, play ten rounds against a stranger. Click a row: you earn the blue number in the cell where
# your row meets the stranger's column. Try to get the highest total that you can. Beating the
# stranger earns nothing extra. Can you discover the stranger's rule? (The code shows it, so play
# before you read the code.)

# %%
import numpy as np

import marl_teach as mt
from marl_teach import envs
from marl_teach.drawing.plots import chart

mt.play(
    envs.MatrixGame("prisoners_dilemma", rounds=10),
    {"a stranger": lambda observation, agent: observation[-1, 1].clip(0)},
)

# %% [markdown]
# ## A game in one table
#
# A **matrix game**, or **normal-form game**, is the smallest possible multi-agent environment. It
# has no board and no turns. One player picks a row, the other picks a column at the same moment,
# and the cell says what each is paid. Game theory calls that reward a **payoff**.
#
# You have just played the **prisoner's dilemma**. To **defect** is to refuse to cooperate. Here is
# the game, with the row player's payoff first in each pair.

# %%
dilemma = envs.MatrixGame(
    [
        [(3, 3), (0, 5)],
        [(5, 0), (1, 1)],
    ],
    action_names=["cooperate", "defect"],
)
dilemma

# %% [markdown]
# It is a `ParallelEnv`, like the worlds of lesson 09, so `step` takes both actions at once.

# %%
COOPERATE, DEFECT = 0, 1

dilemma.reset(seed=0)
_, rewards, *_ = dilemma.step({"player_0": COOPERATE, "player_1": DEFECT})
rewards

# %% [markdown]
# To reason about a game, it is easier to have one matrix for each player. By custom they are $A$
# for the row player and $B$ for the column player. **Both** are indexed `[row, column]`.

# %%
A, B = dilemma.payoffs
print("A:", A, "B:", B, sep="\n")

# %% [markdown]
# ## Best responses
#
# With one agent we could ask for the best policy. With two there may be no such thing, but there
# is always an answer to a smaller question: *if I knew what you would do*, what should I do? Any
# action that earns the most against yours is a **best response** to it.
#
# **Predict.** In a single round of the dilemma, what is the best response to cooperating? And to
# defecting?

# %%
A, B = dilemma.payoffs
for column, name in enumerate(dilemma.action_names):
    mine = A[:, column]  # what each of my rows earns against this column
    print(f"against {name}: {mine} -> {dilemma.action_names[mine.argmax()]}")

# %% [markdown]
# <details><summary>Answer</summary>
#
# Defect, both times: 5 beats 3, and 1 beats 0.
#
# </details>
#
# An action that earns more than another *whatever* the other player does **dominates** it. Here
# defecting dominates cooperating, so you do not need to guess what the other will do. Few games are
# so simple.
#
# In the **stag hunt**, two hunters can catch a stag (a large deer) only together. Each can catch a
# hare (a small animal like a rabbit) alone.

# %%
stag_hunt = envs.MatrixGame("stag_hunt")
stag_hunt

# %% [markdown]
# Now the best response is to do as the other does, and the reasoning goes round in a circle: I
# should hunt the stag if you do, and you should if I do.
#
# ## Nash equilibrium
#
# John Nash's answer was to ask where this reasoning can stop. A **Nash equilibrium** is a choice
# for each player such that each is a best response to the other. Nobody can gain by changing
# *alone*.
#
# Here is the dilemma again. Each arrow is a change that one player can make alone, and gains by. An
# equilibrium is a cell that no arrow leaves.
#
# ```mermaid
# flowchart LR
#   accTitle: Who gains by switching in the prisoner's dilemma
#   accDescr: From every cell, arrows lead towards the cell where both defect, and no arrow leaves that cell.
#   CC["both cooperate<br>3, 3"] -->|"row<br>switches"| DC["only row defects<br>5, 0"]
#   CC -->|"column<br>switches"| CD["only column defects<br>0, 5"]
#   DC -->|"column<br>switches"| DD(["both defect<br>1, 1"])
#   CD -->|"row<br>switches"| DD
# ```
#
# To find such cells, mark the highest entry of $A$ in each column, and the highest of $B$ in each
# row, and look for cells with both marks.


# %%
def stable_cells(game):
    A, B = game.payoffs
    return [
        (row, column)
        for row, column in np.ndindex(A.shape)
        if A[row, column] == A[:, column].max() and B[row, column] == B[row, :].max()
    ]


def in_words(game, cells):
    return [(game.action_names[row], game.action_names[column]) for row, column in cells]


in_words(dilemma, stable_cells(dilemma))

# %% [markdown]
# In **chicken**, two drivers race towards each other. A driver who swerves (turns away) alone looks
# afraid, and loses a little. If neither swerves they crash, and both lose a lot.

# %%
chicken = envs.MatrixGame("chicken")
chicken

# %% [markdown]
# **Predict.** Which cells are stable in the stag hunt, and which in chicken? Is "both swerve" one?

# %%
print("stag hunt:", in_words(stag_hunt, stable_cells(stag_hunt)))
print("chicken:  ", in_words(chicken, stable_cells(chicken)))

# %% [markdown]
# <details><summary>Answer</summary>
#
# Each game has two. "Both swerve" is not among them: if you are going to swerve, I do better by
# driving straight.
#
# </details>
#
# So a game can have several equilibria, and nothing in the definition says which will be played.
# This is the problem of **equilibrium selection**. The hunters at least agree which is better, and
# only need to trust each other. The drivers do not agree. If each plays its own part of the
# equilibrium that it prefers, they crash. ([Lesson 22](22_markov_games.ipynb) gives them a traffic
# light.)
#
# ## Stable is not the same as good
#
# One way to judge an outcome is to add up the players' payoffs. That sum is the **social welfare**.
# It assumes that a point means as much to one player as to the other. To avoid that assumption, ask
# only whether anything is wasted. An outcome is **Pareto optimal** if no other outcome is better
# for somebody and worse for nobody. Plot each cell at (row's payoff, column's payoff). It is Pareto
# optimal if no other point is both at least as high and at least as far to the right.
#
# **Predict.** How many of the dilemma's four outcomes are Pareto optimal?


# %%
def is_pareto_optimal(game, row, column):
    A, B = game.payoffs
    gains = np.array([A - A[row, column], B - B[row, column]])  # from moving to each other cell
    nobody_loses, somebody_gains = (gains >= 0).all(axis=0), (gains > 0).any(axis=0)
    return not (nobody_loses & somebody_gains).any()


figure, panels = chart(8, 3.1, ncols=3)
games = {"prisoner's dilemma": dilemma, "stag hunt": stag_hunt, "chicken": chicken}
for axes, (name, game) in zip(panels, games.items(), strict=True):
    points = np.stack(game.payoffs, axis=2)  # [row, column] -> the pair of payoffs
    optimal = [points[cell] for cell in np.ndindex(2, 2) if is_pareto_optimal(game, *cell)]
    stable = [points[row, column] for row, column in stable_cells(game)]
    axes.plot(*points.reshape(4, 2).T, "o", color="lightgrey", label="an outcome")
    axes.plot(*np.transpose(optimal), "D", label="Pareto optimal")
    axes.plot(*np.transpose(stable), "o", markersize=15, fillstyle="none", label="Nash")
    axes.set(title=name, xlabel="row's payoff", ylabel="column's payoff")
    axes.margins(0.15)
figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
figure

# %% [markdown]
# <details><summary>Answer</summary>
#
# Three: all except the equilibrium. Even (0, 5) counts, since every other cell is worse for the
# player who has 5. Pareto optimal does not mean fair.
#
# </details>
#
# That is the dilemma. Each player makes the only sensible choice, and they reach the one cell that
# is not Pareto optimal. It also has the lowest social welfare. Agents that each maximise their own
# reward can do the same, so a return that falls during training is not always a bug.
#
# The solution is often to change the game. **Try it:** click a number below, type another and press
# Enter. (The square beside the table has a star for each equilibrium. Across is how often the row
# player cooperates, and up is how often the column player does. An equilibrium is *pure* if nobody
# chooses at random.)
#
# 1. Raise both payoffs for cooperating together from 3 to 6. Which game have you made?
# 2. Choose the dilemma in the menu again, and subtract a penalty of 3 from the payoff of every
#    player who defects. What happens?

# %%
mt.explore_game(dilemma, learner=None)

# %% [markdown]
# <details><summary>Answer</summary>
#
# 1. A stag hunt: cooperating becomes an equilibrium, but defecting still is one.
# 2. With 2 in place of each 5, and −2 in place of each 1, cooperating dominates. Nobody ever pays
#    the penalty, and both are better off because it exists.
#
# </details>
#
# ## When no cell is stable
#
# In **matching pennies**, each player shows one side of a coin, heads or tails. The row player wins
# if they match, and the column player if they differ. It is **zero-sum**: one's gain is exactly the
# other's loss.

# %%
pennies = envs.MatrixGame("matching_pennies")
print(pennies)
stable_cells(pennies)

# %% [markdown]
# In every cell the loser would like to switch. To stop the other player from predicting your move,
# choose it at random. A probability for each action is a **mixed strategy**, and always playing one
# action is a **pure strategy**. Nash proved that once mixing is allowed, *every* game with finitely
# many players and actions has an equilibrium.
#
# If the column player mixes with probabilities $y$, row $i$ earns $\sum_j A_{ij} y_j$ on average.
# In NumPy, `A @ y` gives that for all rows at once. In the same way, `x @ B` is what each column
# earns against the row player's mix $x$.

# %%
A, B = pennies.payoffs
A @ [0.7, 0.3]

# %% [markdown]
# Against 70% heads, playing heads earns 0.4 a round. Any preference for one side can be punished in
# this way, so the only equilibrium is half and half for both.
#
# **Predict.** Now give the row player a bonus: matching on heads pays 7 instead of 1. The column
# player's payoffs stay as they are. In the new equilibrium, does the row player show heads more
# often, less often, or as often as before?

# %%
bonus = envs.MatrixGame(
    [[(7, -1), (-1, 1)], [(-1, 1), (1, -1)]],
    action_names=["heads", "tails"],
)
A, B = bonus.payoffs
mixes = np.array([[0, 1], [1, 0]])  # from never heads to always heads; the lines are straight

figure, (left, right) = chart(8, 3, ncols=2)
left.plot([0, 1], [A @ y for y in mixes], label=["plays heads", "plays tails"])
left.set(title="What the row player earns", xlabel="how often column shows heads")
right.plot([0, 1], [x @ B for x in mixes])
right.set(title="What the column player earns", xlabel="how often row shows heads")
left.legend()
figure

# %% [markdown]
# <details><summary>Answer</summary>
#
# Exactly as often. It is the *column* player who changes.
#
# </details>
#
# A player is willing to mix two actions only if they earn the same. Otherwise it would always play
# the better one. So a mixed equilibrium lies where the lines cross, and this is the **indifference
# principle**: *my* probabilities are the ones that make *your* actions equally good. You are then
# *indifferent* between them.
#
# If the column player shows heads with probability $q$, the row player is indifferent when
#
# $$7q - (1 - q) = -q + (1 - q),$$
#
# which gives $q = 0.2$. The column player's payoffs did not change, so the mix that makes it
# indifferent did not either. `nash_equilibria` agrees, giving the row's mix and then the column's:

# %%
bonus.nash_equilibria()

# %% [markdown]
# It finds the mixed equilibria that `stable_cells` cannot see, and the stag hunt has a third. This
# one is a threshold: the stag is worth hunting only if you are at least 75% sure of your partner.
# [Lesson 13](13_everybody_learns.ipynb) shows what that number does to learners.

# %%
for name in ["stag_hunt", "rock_paper_scissors"]:
    for x, y in envs.MatrixGame(name).nash_equilibria():
        print(f"{name}: {x.round(2)} against {y.round(2)}")

# %% [markdown]
# <details><summary>The mathematics</summary>
#
# **Definition.** A normal-form game has a finite set of agents $I$. Each agent $i$ has a finite set
# of actions $A_i$, and a reward function $R_i(a)$, where $a = (a_1, \dots, a_n)$ has one action for
# each agent. A policy (a mixed strategy) $\pi_i$ gives each action in $A_i$ a probability. We write
# $\pi_{-i}$ for the policies of all the agents except $i$. The agents draw their actions
# independently, so the expected return of agent $i$ is
#
# $$U_i(\pi_i, \pi_{-i}) = \sum_a R_i(a) \prod_{j \in I} \pi_j(a_j).$$
#
# In the code, $R_1$ and $R_2$ are the matrices `A` and `B`, the policies are `x` and `y`, and $U_1$
# is `x @ A @ y`.
#
# A best response to $\pi_{-i}$ is a policy that maximises $U_i(\cdot, \pi_{-i})$. The joint policy
# $\pi$ is a Nash equilibrium if
#
# $$U_i(\pi_i', \pi_{-i}) \le U_i(\pi_i, \pi_{-i}) \quad \text{for every agent } i \text{ and every policy } \pi_i'.$$
#
# **Only pure strategies need to be checked.** Write $U_i(a_i, \pi_{-i})$ for what the single action
# $a_i$ earns. Grouping the sum above by $a_i$ gives
#
# $$U_i(\pi_i', \pi_{-i}) = \sum_{a_i} \pi_i'(a_i) \, U_i(a_i, \pi_{-i}).$$
#
# This is a weighted mean, and a mean is never larger than its largest term. So $\pi$ is a Nash
# equilibrium exactly when a finite list of inequalities holds:
#
# $$U_i(a_i, \pi_{-i}) \le U_i(\pi_i, \pi_{-i}) \quad \text{for every agent } i \text{ and every action } a_i.$$
#
# **The indifference principle follows.** The gaps $U_i(\pi_i, \pi_{-i}) - U_i(a_i, \pi_{-i})$ are
# all at least 0, by these inequalities. Their mean, weighted by $\pi_i$, is exactly 0. So the gap
# is 0 for every action with $\pi_i(a_i) > 0$. All the actions that an agent uses earn the same, and
# no unused action earns more.
#
# </details>
#
# ## Playing again and again
#
# Back to the dilemma. Perhaps you cooperated with the stranger, although defecting dominates. In a
# **repeated game** that can be wise, because what you do now changes what the other does next. A
# strategy is now a policy in the usual sense: a function of what has happened so far.
#
# The observation has a line for each round, as `[my action, their action]`, with the latest last.
# Lines of −1 stand for the time before the game began.

# %%
game = envs.MatrixGame("prisoners_dilemma", rounds=4)
game.reset(seed=0)
game.step({"player_0": COOPERATE, "player_1": COOPERATE})
observations, *_ = game.step({"player_0": COOPERATE, "player_1": DEFECT})
observations["player_0"]

# %% [markdown]
# Here are six strategies. The stranger was **tit for tat** (the name means "equal repayment"):
# cooperate first, then copy the other's last move. The `saint` always cooperates, and the `villain`
# always defects. The `grudger`, which books call *grim trigger*, defects for ever after one
# defection.


# %%
def saint(observation, agent):
    return COOPERATE


def villain(observation, agent):
    return DEFECT


def tit_for_tat(observation, agent):
    mine, theirs = observation[-1]
    return DEFECT if theirs == DEFECT else COOPERATE


def tit_for_two_tats(observation, agent):
    return DEFECT if (observation[-2:, 1] == DEFECT).all() else COOPERATE


def grudger(observation, agent):
    """Never forgives."""
    return DEFECT if (observation[:, 1] == DEFECT).any() else COOPERATE


def suspicious(observation, agent):
    """Tit for tat, but opens by defecting."""
    mine, theirs = observation[-1]
    return COOPERATE if theirs == COOPERATE else DEFECT


repeated = envs.MatrixGame("prisoners_dilemma", rounds=50)
mt.record(repeated, {"player_0": tit_for_tat, "player_1": villain}).returns

# %% [markdown]
# Tit for tat is cheated once, and loses by 49 to 54. In fact it can never score more than its
# opponent, because it defects only in reply to a defection.
#
# Around 1980 Robert Axelrod invited strategies for a **round robin**, a tournament in which each
# plays all the others and a copy of itself, and ranked them by their scores. We can do the same.
#
# **Predict.** The villain cannot lose a game. Where does it finish?

# %%
field = [saint, villain, tit_for_tat, tit_for_two_tats, grudger, suspicious]
tournament = mt.round_robin(repeated, field, games=2, self_play=True)
tournament

# %% [markdown]
# <details><summary>Answer</summary>
#
# Last.
#
# </details>
#
# The shaded part is the **cross table**: what the strategy in each row earned against each
# opponent. The column "v 1" means versus (against) number 1. The **rating** is the kind used in
# chess. It counts only who scored more in each game, and 400 points of difference mean odds of ten
# to one.
#
# The two measures disagree. The villain has the top rating and the lowest return, because it wins
# its games by making them poor for both sides. Tit for tat and tit for two tats win no game, and
# are at the top of the table. Outside zero-sum games, *beating* the other agent is the wrong thing
# to measure.
#
# ### When players make mistakes
#
# With `noise=0.05`, one action in twenty is changed into its opposite by mistake. Two tit-for-tat
# players would earn 150 each without it.
#
# **Predict.** Roughly what will they earn now? Each mistake costs the pair only one point directly.

# %%
noisy = envs.MatrixGame("prisoners_dilemma", rounds=50, noise=0.05)
for strategy in [grudger, tit_for_tat, tit_for_two_tats]:
    returns = [mt.record(noisy, strategy, seed=seed).returns["player_0"] for seed in range(40)]
    print(f"{strategy.__name__:>16} against itself: {np.mean(returns):.0f}")

# %% [markdown]
# <details><summary>Answer</summary>
#
# Much less than 150. The other player answers the mistake by defecting, and the first player
# answers that. This continues until another mistake ends it or makes it worse.
#
# </details>
#
# After one mistake, two grudgers stop cooperating for the rest of the game, and they average 76.
# Tit for tat falls to 118. Tit for two tats ignores a single defection, and keeps 147. In a world
# with mistakes, it is useful to forgive.
#
# ### Your turn
#
# The strategy below is called *win-stay, lose-shift*: it repeats its move after a 3 or a 5, and
# switches after a 0 or a 1. Replace it with your own and run the cell again. Can you finish first?
# Does your strategy still do well with `repeated` in place of `noisy`, or with the saint removed?


# %%
def my_strategy(observation, agent):
    mine, theirs = observation[-1]
    return COOPERATE if mine == theirs else DEFECT


mt.round_robin(noisy, [*field, my_strategy], games=6, self_play=True)

# %% [markdown]
# A ranking depends on who takes part: with other opponents, the winner can change. No strategy for
# the repeated dilemma is best against all others.
#
# One puzzle remains. In the last round there is no future to protect, so both should defect. But
# then the round before has no future worth protecting either, and so on back to the first. When
# both players know the number of rounds, in every equilibrium they defect from start to finish.
# Cooperation *can* be an equilibrium when the end is uncertain and the future matters enough, which
# is what a **discount** near 1 expresses. With a discount $\gamma$, each round counts for $\gamma$
# times as much as the one before. The last problem in the exercises finds how large $\gamma$ must
# be.
#
# ## Recap
#
# - A **best response** earns the most against one particular strategy of the other player.
# - In a **Nash equilibrium** each plays a best response. There may be several, and they may be
#   **mixed**, with each player's probabilities set by the *other's* payoffs.
# - An outcome is **Pareto optimal** if it wastes nothing. An equilibrium need not be.
# - Repetition lets strategies reward and punish. Judge them by their returns against many
#   opponents.
#
# For games of your own, `MatrixGame` has `best_responses`, `nash_equilibria` and `pareto_outcomes`.
#
# **Further reading.** Axelrod and Hamilton, [*The Evolution of
# Cooperation*](https://doi.org/10.1126/science.7466396) (1981), reports the tournaments. Shoham and
# Leyton-Brown, [*Multiagent Systems*](https://www.masfoundations.org/download.html) (2009), chapter
# 3, has the theory.
