# %% [markdown]
# # 27 Populations and dilemmas
#
# **If everybody keeps improving against everybody else, does anybody get better?**
#
# Not always. In about 55 minutes you will see the two ways in which it goes wrong. Rivals can go in
# circles, each beating the last, and you will solve that with a *population* of policies.
# Neighbours can each do what is best for themselves until all are worse off, and you will solve
# that by changing the rules. You need lessons 20 and 22, and no PyTorch.
#
# First, play. **Kuhn poker** has three cards: jack, queen and king. Each player puts 1 chip in the
# pot and gets one card. In turn you may *check*, or *bet* 1 more. Facing a bet, you *fold* and give
# up the pot, or *call* by matching it. After a call or two checks, the higher card wins. Find a way
# to beat each opponent in the menu. Would either way work on the other?

# %%
from itertools import permutations, product

import numpy as np
from scipy.optimize import linprog

import marl_teach as mt
from marl_teach import envs, learn
from marl_teach.drawing.plots import chart

PASS, BET = 0, 1  # passing is a check or a fold, and betting is a bet or a call


def timid(observation, agent):
    return BET if envs.read_hand(observation).card == "K" else PASS


def bully(observation, agent):
    return BET


mt.play(envs.KuhnPoker(), {"the timid one": timid, "the bully": bully})

# %% [markdown]
# Against the timid one it pays to **bluff**, by betting with the jack, and to fold your queen to
# any bet. Against the bully a bluff loses an extra chip, and the queen should call. There is no
# best way to play, only a best way to play *somebody*.
#
# ## The whole game in one table
#
# You cannot see the other card, so all that you can act on is your own card and the betting so far.
# Such a situation is called an **information set**, and each seat has six. We write the betting
# with one letter for each move: `k` for a check and `b` for a bet. A **plan**, or *pure strategy*,
# fixes an action for each information set, so a seat has $2^6$ plans.

# %%
CARDS = "JQK"
TURNS = [("", "kb"), ("k", "b")]  # by seat, the betting after which it has to choose

plans = [
    [
        dict(zip(product(CARDS, turns), actions, strict=True))
        for actions in product([PASS, BET], repeat=6)
    ]
    for turns in TURNS
]
plans[0][7]  # check with the jack and fold, check with the queen and call, bet with the king

# %% [markdown]
# Two plans and a deal decide a hand. Averaging over the six deals turns poker into a matrix game,
# like those of lesson 22, in which each player's one move is to choose a whole plan. The game as a
# tree of moves is called its **extensive form**, and this table is its **normal form**.


# %%
def winnings(first, second, mine, theirs):
    """The chips that the plan `first` wins, holding the card `mine`."""
    showdown = 1 if CARDS.index(mine) > CARDS.index(theirs) else -1
    if first[mine, ""] == BET:
        return 2 * showdown if second[theirs, "b"] == BET else 1
    if second[theirs, "k"] == PASS:
        return showdown
    return 2 * showdown if first[mine, "kb"] == BET else -1


deals = list(permutations(CARDS, 2))
poker = np.array(
    [[sum(winnings(a, b, *deal) for deal in deals) for b in plans[1]] for a in plans[0]]
) / len(deals)
poker.shape

# %% [markdown]
# A real game has far too many plans to list, so we will allow our learners only two things. They
# may play one plan against another, which reads a single cell. And they may ask an **oracle** for a
# **best response** to some mixture of the other seat's plans. In a large game the oracle is a run
# of reinforcement learning against that opponent. Here it is an `argmax`.
#
# We also need a measure of progress. **Exploitability** is what a best response wins from you,
# averaged over the two seats. It is 0 exactly at a Nash equilibrium.


# %%
def best_responses(x, y):
    """The best plan for each seat. `x` and `y` give a probability to each of a seat's 64 plans."""
    return (poker @ y).round(9).argmax(), (x @ poker).round(9).argmin()  # a tie goes to the first


def exploitability(x, y):
    return ((poker @ y).max() - (x @ poker).min()) / 2


at_random = np.full(64, 1 / 64)
print(f"random play loses {exploitability(at_random, at_random):.3f} chips a hand")

# %% [markdown]
# ## Self-play goes in circles
#
# Lesson 20's couriers learnt by self-play. Here is its simplest form: each generation is a perfect
# best response to the one before.
#
# **Predict.** Every generation beats its parent, by as much as anybody could. After a dozen of
# them, how does the exploitability compare with that of random play?

# %%
only = np.eye(64)  # only[n] is the mixture that always plays plan n
generations = [best_responses(at_random, at_random)]
for _ in range(11):
    a, b = generations[-1]
    generations.append(best_responses(only[a], only[b]))

print("generation  bluffs with the jack  calls with the queen  exploitability")
for n, (a, b) in enumerate(generations, start=1):
    bluffs, calls = plans[0][a]["J", ""] == BET, plans[1][b]["Q", "b"] == BET
    print(f"{n:10}  {bluffs!s:>20}  {calls!s:>20}  {exploitability(only[a], only[b]):14.2f}")

# %% [markdown]
# <details><summary>Answer</summary>
#
# The twelfth is far worse than random play, and the pattern repeats every four generations. Read
# down the middle columns. If the first seat bluffs, the second learns to call. Then bluffing loses,
# so it stops. Then calling loses, so that stops too, and bluffing pays again. Each generation
# forgets why its grandparent played as it did.
#
# </details>
#
# To see this in a project of your own, save the policy at several times during training, and play
# each against each, from both seats. The result is a **cross-play table**. Steady progress would
# make everything below the diagonal blue, because every generation would beat *all* the earlier
# ones.

# %%
firsts, seconds = zip(*generations, strict=True)
as_first = poker[np.ix_(firsts, seconds)]
cross_play = (as_first - as_first.T) / 2

figure, axes = chart(4.8, 3.6)
most = cross_play.max()
cells = axes.imshow(cross_play, cmap="RdBu", vmin=-most, vmax=most, extent=(0.5, 12.5, 12.5, 0.5))
figure.colorbar(cells, label="chips a hand")
axes.set(ylabel="what this generation wins", xlabel="from this one")
figure

# %% [markdown]
# Instead the pattern repeats, and there is plenty of red below the diagonal. "Beats" is not
# **transitive** here: A beats B and B beats C, and yet C beats A, as in rock-paper-scissors. So "it
# beats the last version" is no proof of progress, and no single rating could describe these players.
#
# ## Keep a population
#
# The remedy for forgetting is to keep every generation. The **population** is all the plans found
# so far, and their table of payoffs against each other is a small game of its own, the
# **meta-game**. Then:
#
# 1. A **meta-solver** looks at the meta-game, and gives each member a weight.
# 2. The oracle finds a best response to that mixture.
# 3. The response joins the population, and the table grows by a row and a column.
#
# ```mermaid
# flowchart TB
#     accTitle: The loop of PSRO
#     accDescr: The members of the population play each other to fill the meta-game. The meta-solver turns that into a mixture, the oracle finds a best response to the mixture, and the response joins the population.
#     P[("population")] -- "play all<br>pairs" --> M["meta-game"]
#     M -- "1. meta-solver" --> X["mixture"]
#     X -- "2. oracle" --> B["best<br>response"]
#     B -- "3. add" --> P
# ```
#
# This loop is **PSRO**, for *policy-space response oracles*. Its result is the mixture, not the
# newest member.


# %%
def grow(meta_solver, iterations):
    """The final mixtures, over each seat's 64 plans, and the exploitability at each iteration."""
    x, y, population, curve = at_random, at_random, [], []
    for _ in range(iterations):
        population.append(best_responses(x, y))
        rows, columns = map(list, zip(*population, strict=True))
        meta_game = poker[np.ix_(rows, columns)]
        x = meta_solver(meta_game) @ only[rows]
        y = meta_solver(-meta_game.T) @ only[columns]  # the same game, seen from the second seat
        curve.append(exploitability(x, y))
    return x, y, curve


# %% [markdown]
# Three well-known algorithms differ only in the meta-solver. All the weight on the latest member is
# the self-play that you have just seen. Equal weights are **fictitious self-play**: respond to
# everything that the other has ever done. (With exact best responses, as here, that is the
# classical *fictitious play*, which lesson 13 has in full.) And a Nash equilibrium of the
# meta-game, from lesson 22's linear program, is the **double oracle** method: respond to the
# mixture of the population that is hardest to beat.


# %%
def latest(table):
    return np.eye(len(table))[-1]


def uniform(table):
    return np.full(len(table), 1 / len(table))


def nash(table):
    """The rows' maximin mix x: the largest v such that x @ column >= v, for every column."""
    rows, columns = table.shape
    result = linprog(
        c=[0] * rows + [-1],
        A_ub=np.column_stack([-table.T, np.ones(columns)]),
        b_ub=np.zeros(columns),
        A_eq=[[1] * rows + [0]],
        b_eq=[1],
        bounds=[(0, 1)] * rows + [(None, None)],
    )
    return result.x[:-1]


# %% [markdown]
# **Predict.** There are 64 plans a seat. How many iterations does each meta-solver need to bring
# the exploitability under 0.001?

# %%
figure, axes = chart()
for meta_solver in [latest, uniform, nash]:
    curve = grow(meta_solver, 40)[2]
    axes.plot(range(1, 41), curve, label=meta_solver.__name__)
    solved = [n for n, loss in enumerate(curve, start=1) if loss < 0.001]
    verdict = f"solved at iteration {solved[0]}" if solved else f"{curve[-1]:.3f} after 40"
    print(f"{meta_solver.__name__:>7}: {verdict}")
axes.set(xlabel="iterations", ylabel="exploitability")
axes.legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
figure

# %% [markdown]
# <details><summary>Answer</summary>
#
# Self-play never will. Fictitious self-play is proved to approach 0, but it is slow, since its
# early mistakes keep an equal share of the weight. The Nash meta-solver gives a useless member no
# weight at all, and needs only six iterations.
#
# It also *knows* when it is done. If neither best response is new, then nothing in the whole game
# beats the mixtures by more than the population can, and among the population they are an
# equilibrium. So they are an equilibrium of the whole game, although we saw only a small part of
# its table. Before that, exploitability can rise as well as fall.
#
# </details>
#
# <details><summary>The mathematics</summary>
#
# In a zero-sum game for two, let $\Pi_i$ be the finite set of agent $i$'s plans, and $U(x, y)$ the
# expected return of agent 1 when the mixtures are $x$ and $y$. (In the code, that is
# `x @ poker @ y`.) The exploitability is
#
# $$e(x, y) = \tfrac12 \Big[\max_{\pi_1 \in \Pi_1} U(\pi_1, y) - \min_{\pi_2 \in \Pi_2} U(x, \pi_2)\Big].$$
#
# The maximum is at least $U(x, y)$ and the minimum at most that. So $e \ge 0$, and $e = 0$ exactly
# when neither agent can gain by changing, which is a Nash equilibrium.
#
# **Double oracle** keeps populations $P_i \subseteq \Pi_i$. It finds an equilibrium $(x, y)$ of the
# game that has only those plans, and then best responses $b_1$ to $y$ and $b_2$ to $x$ among *all*
# plans. It stops if $b_1 \in P_1$ and $b_2 \in P_2$, and otherwise adds them.
#
# **It stops.** Every iteration but the last adds at least one plan, so there are at most
# $|\Pi_1| + |\Pi_2|$ iterations.
#
# **It stops at an equilibrium.** Let $v = U(x, y)$. Since $(x, y)$ is an equilibrium of the
# meta-game, no plan in $P_1$ gets more than $v$ against $y$. At the end $b_1$ is in $P_1$, so
#
# $$\max_{\pi_1 \in \Pi_1} U(\pi_1, y) = U(b_1, y) \le v.$$
#
# In the same way, $\min_{\pi_2 \in \Pi_2} U(x, \pi_2) = U(x, b_2) \ge v$. So $e(x, y) \le 0$, and
# therefore it is 0.
#
# **With an oracle that is not exact**, we can measure only $g = \tfrac12 [U(b_1, y) - U(x, b_2)]$.
# If each response gets within $\varepsilon$ of the best, then $g \le e \le g + \varepsilon$. For a
# trained response, $\varepsilon$ is unknown.
#
# Nothing here says that it stops *early*. If the only equilibrium uses every plan, the populations
# must grow to the whole game.
#
# </details>
#
# ## Playing a mixture
#
# To play a mixture, draw one plan before the deal, and follow it *to the end of the episode*. It is
# tempting to average the plans' actions in each information set instead. Let us try that on the
# smallest case. Holding the king, one plan bets at once. What it would do after checking has never
# mattered, and happens to be "fold". The other plan checks, to tempt the opponent into a bet, and
# then calls.
#
# **Predict.** You draw one of the two with a fair coin. You have checked, and now face a bet. How
# likely are you to call?

# %%
bets_at_once = {("K", ""): BET, ("K", "kb"): PASS}
lures = {("K", ""): PASS, ("K", "kb"): BET}

weights = np.array([0.5, 0.5])
calling = np.array([plan["K", "kb"] == BET for plan in (bets_at_once, lures)])
reach = np.array([plan["K", ""] == PASS for plan in (bets_at_once, lures)])  # would it get here?
print("the plain average:", weights @ calling)
print("weighted by reach:", (weights * reach) @ calling / (weights @ reach))

# %% [markdown]
# <details><summary>Answer</summary>
#
# You are certain to. Only the second plan would have checked, so that is the one that you drew. The
# plain average folds the best card half the time, which neither plan would ever do.
#
# </details>
#
# The right average follows from Bayes' rule, which updates a probability after some evidence. A
# member's **reach probability** $\rho_k(I)$ is the probability that it would have made your own
# earlier moves on the way to the information set $I$. Count each member in proportion to its weight
# $w_k$ times its reach:
#
# $$\pi(a \mid I) = \frac{\sum_k w_k \, \rho_k(I) \, \pi_k(a \mid I)}{\sum_k w_k \, \rho_k(I)}$$
#
# Kuhn's theorem says that this one policy plays exactly as the draw does, if players remember all
# that they have seen and done, which is called **perfect recall**. `learn.psro` is the loop above,
# and in poker it ends with this conversion. It finds its best responses from the game's tree. Move
# the slider to see the meta-game grow, one iteration at a time. Which members lose all their
# weight?

# %%
solution = learn.psro(envs.KuhnPoker(), seed=0, show=False)
mt.watch_population(solution)

# %% [markdown]
# This is the policy that it ends with.

# %%
strategy = solution.policy.table()
print(f"exploitability: {learn.exploitability(envs.KuhnPoker(), solution.policy):.3f}")
print(f"after a check, it bluffs with the jack {strategy['J', None, 'k']['bet']:.0%} of the time")
print(f"after a bet, it calls with the queen {strategy['Q', None, 'b']['call']:.0%} of the time")

# %% [markdown]
# The cycle has ended. It bluffs just often enough that calling gains nothing, and calls just often
# enough that bluffing gains nothing. No member of the population acts at random: all the randomness
# comes from the weights. (It is the same one bluff in three that [lesson
# 15](15_hidden_information.ipynb) finds by another method.) See whether either of your two ways of
# winning still works.

# %%
mt.play(envs.KuhnPoker(), {"PSRO": solution.policy})

# %% [markdown]
# ## When the oracle has to learn
#
# Usually there is no exact oracle. But a fixed mixture of opponents is just part of the world, so
# any single-agent trainer can take its place. Here it is Q-learning, with only 100 hands for each
# response. Training is now random, so we compare over seeds.
#
# **Predict.** With such a weak oracle, do the three meta-solvers keep their order?


# %%
def weak_oracle(env, seed):
    return learn.q_learning(env, games=100, seed=seed)


def population_trainer(name):
    return lambda env, seed: learn.psro(env, 6, meta_solver=name, trainer=weak_oracle, seed=seed)


def true_exploitability(policy):
    return learn.exploitability(envs.KuhnPoker(), policy)


trainers = {name: population_trainer(name) for name in ["latest", "uniform", "nash"]}
inexact = mt.compare(envs.KuhnPoker, trainers, seeds=3, measure=true_exploitability)
print(inexact)
believed = np.mean([each["what a response gains"][-1] for each in inexact.curves["nash"]])
print(f"\nAgainst nash's mixtures, the weak oracle itself could gain {believed:.3f}")

# %% [markdown]
# <details><summary>Answer</summary>
#
# Only in part. Self-play is still the worst on average, but three seeds cannot separate Nash from
# uniform: their intervals overlap. More important, the six iterations that solved the game with an
# exact oracle now leave it unsolved. A meta-solver can only mix what the oracle has found, and so
# in practice nearly all the computing time goes to the oracle.
#
# The last line is a warning. In a large game you cannot compute exploitability, so people report
# what a *trained* response gains. Apart from the error of sampling, that is only a lower bound.
# Compare it with the true figure in the table. An attack that fails may only show that the attacker
# was weak.
#
# </details>
#
# `learn.psro(YourGame)` does this for any zero-sum game of two. In a small turn-based game its oracle
# is exact. In any other it is a table or a network, and each iteration is then a whole training run
# for each seat.
#
# ## The tragedy of the commons
#
# So far an equilibrium has been the goal. In a game that is not zero-sum, it can be bad for
# everybody.
#
# You and three neighbours fish one pond. In each round you all take up to 3 fish, and what is left
# grows by a fifth, until the pond is full again. An empty pond stays empty. You have 30 rounds: how
# many fish can you catch, among each kind of neighbour?

# %%
FULL = 24


def careful(stock, agent):
    """Take a fair share, and let the pond recover if it is low."""
    return 1 if stock == FULL else 0


def greedy(stock, agent):
    return 3


def vengeful(stock, agent):
    """Take a fair share, unless somebody has taken more."""
    return 1 if stock == FULL else 3


mt.play(envs.Commons(), {"careful": careful, "greedy": greedy, "vengeful": vengeful})

# %% [markdown]
# One fish each leaves 20, which grow back to 24, for ever. If you take more, fewer are left to
# breed.
#
# Let us treat "careful" and "greedy" as a population of two, and fill in its meta-game. The players
# are all alike, so your return depends only on your own policy and on *how many* of the others are
# greedy. The plot of that is a **Schelling diagram**.
#
# **Predict.** How many of the others must be careful, before it pays you to be careful too?


# %%
def my_return(mine, others):
    policies = dict(zip(envs.Commons().possible_agents, [mine, *others], strict=True))
    return mt.evaluate(envs.Commons, policies, episodes=20).mean["player_0"]


figure, axes = chart()
for mine in [careful, greedy]:
    earns = [my_return(mine, [greedy] * n + [careful] * (3 - n)) for n in range(4)]
    axes.plot(earns, "o-", label=f"if I am {mine.__name__}")
    print(f"{mine.__name__:>7}:", np.round(earns).astype(int))
axes.set(xlabel="how many of the other three are greedy", ylabel="my fish", xticks=range(4))
axes.legend()
figure

# %% [markdown]
# <details><summary>Answer</summary>
#
# No number is enough. Greed pays better whatever the others do: it is a **dominant strategy** in
# this meta-game. So the only equilibrium is for all to be greedy, with 6 or 7 fish each, where all
# being careful would give 30. The sum of everybody's returns is the **social welfare**, and here
# the equilibrium has less than a quarter of that of careful play. A game in which each player's
# best choice makes everybody worse off is a **social dilemma**. The fish that I take is all mine,
# while the loss of its offspring is shared among four. The part of the cost that others pay is an
# **externality**.
#
# </details>
#
# We chose those two policies, though. Let independent Q-learners find their own. They value the
# future, with a discount of 0.95, and each sees the whole state. The pond has 6 fish for each
# player, so 30 fish each are possible, however many share it.
#
# **Predict.** Does one learner protect its own pond? Do two? Do four?


# %%
def fishers(env, seed):
    return learn.q_learning(env, games=1000, exploration=0.3, seed=seed)


caught = {}
for players in [1, 2, 4]:
    pond = envs.Commons(players)
    each = mt.compare(pond, {"learners": fishers}, seeds=3, episodes=4, against="itself")
    caught[players] = each.returns["learners"]
    print(f"{players} at the pond: fish each, by seed:", np.round(caught[players], 1))

# %% [markdown]
# <details><summary>Answer</summary>
#
# One does. Two do on some seeds: if either takes too much, a large part of the damage comes back to
# it, but on other seeds each learns to expect that the other will take the fish anyway. Four empty
# the pond within a few rounds, on every seed. Taking less pays only if the fish that you leave are
# still there tomorrow, and each has learnt, quite correctly, that they will not be. This is the
# **tragedy of the commons**. The algorithm is the same in all three lines. What changed is how many
# share the pond, and so who pays the cost.
#
# </details>
#
# ## Change the game
#
# These learners did not fail: each found a good response to the others. So a better algorithm for
# the same task would not help. One remedy is a learner that tries to change what the others learn,
# which is called **opponent shaping**. Another is to change the rewards. Designing rules under
# which selfish play has a good result is called **mechanism design**. Giving each player a private
# pond is one such rule, and you have just seen it work. `Commons` has two more. A `fine` is charged
# for every fish after a round's first. With `sharing=1`, all rewards are pooled and split evenly,
# which makes the players a team.
#
# As in lesson 20, we train with the changed rewards and *measure what we really want*: the fish
# caught.
#
# **Predict.** A fish is worth 1. Does a fine of 0.5 solve half of the problem? And which of the
# rules is the fairest?


# %%
def trained_with(**rules):
    return lambda env, seed: fishers(envs.Commons(**rules), seed)


cures = {
    "no rules": trained_with(),
    "a fine of 0.5": trained_with(fine=0.5),
    "a fine of 1.5": trained_with(fine=1.5),
    "sharing": trained_with(sharing=1),
}
reforms = mt.compare(envs.Commons, cures, seeds=3, episodes=4, against="itself")
print(reforms, "\n\nWho catches the fish, in each seed:")
for name, teams in reforms.policies.items():
    catches = [mt.record(envs.Commons(), team, seed=0).returns.values() for team in teams]
    print(f"{name:>13}:", *[[round(fish) for fish in team] for team in catches])

# %% [markdown]
# <details><summary>Answer</summary>
#
# The small fine does nothing at all. An extra fish is still worth having, so they still take it. A
# fine that makes it a loss saves the pond, and is then never paid. (The intervals are wide even
# where the seeds agree, because a few episodes cannot show that a very different result never
# happens.)
#
# Sharing saves the pond too, which shows that four learners *can* learn to take less when it is in
# their interest. But look at who catches the fish. A team is paid only for its total, so one member
# may catch a double share while another catches nothing. The mean hides that, as it would hide a
# rule that made one player rich and the rest poor.
#
# </details>
#
# Both rules need somebody with the power to change the rewards. Elinor Ostrom studied real
# fisheries, forests and pastures that lasted for centuries with no such ruler. Their users watch
# each other, and punish cheating themselves. Treating others as they have behaved is
# **reciprocity**, and your vengeful neighbours had a simple form of it.
#
# **Predict.** Does greed pay among them? And what if you try to be careful, but in one round in
# twenty you take two fish by mistake?

# %%
slips = np.random.default_rng(0)


def clumsy(stock, agent):
    return 2 if slips.random() < 0.05 else careful(stock, agent)


for me in [careful, greedy, clumsy]:
    among = [my_return(me, [neighbour] * 3) for neighbour in (careful, vengeful)]
    print(
        f"{me.__name__:>7}: {among[0]:3.0f} among the careful, {among[1]:3.0f} among the vengeful"
    )

# %% [markdown]
# <details><summary>Answer</summary>
#
# Among the vengeful, greed earns far less than care, so a selfish player should be careful. The
# game and its rewards are unchanged: it always had a good equilibrium, which our population of two
# did not contain. (These players see only the pond. One that could count the rounds would cheat at
# the very end.) But the threat is to destroy the pond, so one honest mistake costs everybody the
# rest of the game. Ostrom's communities punish only the offender, and gently at first. That needs a
# game in which you can see *who* took the fish, and can respond to that player.
#
# A game with many rounds can have many equilibria, some good and some very bad. The question is
# then not only whether learners converge, but to which. That is **equilibrium selection**.
#
# </details>
#
# ## Recap
#
# - A best response to the latest opponent forgets the earlier ones, so self-play can go in circles.
#   A cross-play table shows it.
# - PSRO grows a population by best responses to a mixture. Self-play, fictitious self-play and
#   double oracle differ only in that mixture.
# - Draw a member once an episode, or weight the members by their reach. Do not just average them.
# - A learnt best response can prove a policy weak, but never prove it strong.
# - In a social dilemma, learning a best response leads to a bad result. Ownership, fines, sharing
#   and reciprocity can each change that. Look at who gets what, as well as at the total.
#
# ## Where the field goes from here
#
# Each of these open questions starts from an idea in this course.
#
# | The question | In this course | Search for |
# | :-- | :-- | :-- |
# | How do these methods reach huge games? | PSRO and self-play | *league training* (AlphaStar, in StarCraft II); *DeepNash* (Stratego) |
# | Is a superhuman player safe from tricks? | exploitability | *adversarial policies*, which beat the strongest Go programs |
# | Can an agent work with a stranger, or a person? | conventions, in lessons 25 and 30 | *ad hoc teamwork*; *zero-shot coordination*; Hanabi and Overcooked |
# | Can a learner steer what the others learn? | the vengeful neighbour | *opponent shaping*; *sequential social dilemmas*; Melting Pot |
# | Who writes the rules? | fines and sharing | *automated mechanism design*; *algorithmic collusion*, where cooperating is the harm |
# | What if there are a million agents? | "how many of the others are greedy" | *mean-field games* |
# | What if the agents can talk? | lesson 25's signals, and lesson 22's advice | *Cicero* (Diplomacy); negotiation and debate between language models |
#
# The best way into any of them is a small project, and lesson 31 takes you through one. Test your
# own result as this lesson did: train a best response to it, play it against its earlier versions,
# and look at who gets what.
#
# **Further reading.** Lanctot and others, [*A Unified Game-Theoretic Approach to Multiagent
# Reinforcement Learning*](https://arxiv.org/abs/1711.00832) (2017), introduced PSRO. Pérolat and
# others, [*A Multi-Agent Reinforcement Learning Model of Common-Pool Resource
# Appropriation*](https://arxiv.org/abs/1707.06600) (2017). Foerster and others, [*Learning with
# Opponent-Learning Awareness*](https://arxiv.org/abs/1709.04326) (2018), is about opponent shaping.
# Ostrom, [*Governing the Commons*](https://doi.org/10.1017/CBO9780511807763) (1990). Albrecht,
# Christianos and Schäfer, [*Multi-Agent Reinforcement Learning*](https://www.marl-book.com/)
# (2024), chapter 9.
