# %% [markdown]
# # 13 When everybody learns
#
# **For one agent, Q-learning finds the best policy. What goes wrong when two agents use it at
# once?**
#
# In about 45 minutes you will be able to recognise three failures in a training plot
# (non-stationarity, cycling and miscoordination), and write three learners that were designed with
# other learners in mind. You need lesson 12.
#
# Below, two Q-learners have played matching pennies. Each point of the square is a pair of
# strategies: across, how often one shows heads, and up, how often the other does. The star is the
# Nash equilibrium. Press **Play**. Do they ever get there?

# %%
from functools import partial

import numpy as np

import marl_teach as mt
from marl_teach import envs, learn
from marl_teach.drawing.plots import chart

mt.explore_game("matching_pennies", "independent_q", steps=1000)

# %% [markdown]
# ## Q-learning, in brief
#
# **Q-learning** learns by trial and error. It keeps an estimate $Q(s, a)$ of the return (the total
# reward) that follows action $a$ in state $s$. After each step it has a new piece of evidence: the
# reward $r$, plus the best that it expects from the next state $s'$, multiplied by a discount
# $\gamma$ of at most 1. It moves the estimate a fraction $\alpha$ of the way towards that evidence.
# This $\alpha$ is the **step size**, or learning rate. The difference in the brackets is the **TD
# error**, short for temporal-difference error. ([Lesson 21](21_values_and_planning.ipynb) derives
# the rule.)
#
# $$Q(s, a) \leftarrow Q(s, a) + \alpha \, [\, r + \gamma \max_{a'} Q(s', a') - Q(s, a) \,]$$
#
# A matrix game has one state and ends after one step, so only this is left:
#
# $$Q(a) \leftarrow Q(a) + \alpha \, [\, r - Q(a) \,]$$
#
# $Q(a)$ is then a running average of what $a$ has earned recently. To learn about all its actions
# the learner must **explore**. We use the **ε-greedy** rule: act at random with probability
# $\epsilon$, and otherwise take the action with the highest $Q$.
#
# Every learner in this lesson is a class of the same shape: `strategy` gives its probabilities for
# the next round, and `update` tells it how that round went. It is given its own payoff table, a
# strategy to start from, and the other's action. A Q-learner needs none of those three.


# %%
class QLearner:
    def __init__(self, payoffs, start, alpha=0.1, epsilon=0.1):
        self.alpha, self.epsilon = alpha, epsilon
        self.q = np.zeros(len(start))

    def strategy(self):
        """The probability of playing each action next."""
        best = self.q == self.q.max()
        return (1 - self.epsilon) * best / best.sum() + self.epsilon / len(self.q)

    def update(self, mine, theirs, reward):
        self.q[mine] += self.alpha * (reward - self.q[mine])


learner = QLearner(payoffs=None, start=[0.5, 0.5])
learner.update(mine=0, theirs=0, reward=1)
learner.q, learner.strategy()

# %% [markdown]
# In matching pennies, action 0 is heads. After one win with it, the learner plays heads 95% of the
# time. Now the training loop. It notes what the first learner *thinks* heads is worth, and what
# heads is *really* worth against the second player's present strategy.

# %%
pennies = envs.MatrixGame("matching_pennies")


def watch_beliefs(first, second, steps=1500):
    rng = np.random.default_rng(0)
    believed, true = [], []
    for _ in range(steps):
        x, y = first.strategy(), second.strategy()
        a, b = rng.choice(2, p=x), rng.choice(2, p=y)
        pennies.reset()
        _, rewards, *_ = pennies.step({"player_0": a, "player_1": b})
        first.update(a, b, rewards["player_0"])
        second.update(b, a, rewards["player_1"])
        believed.append(first.q[0])
        true.append(pennies.payoffs[0][0] @ y)

    figure, axes = chart(8, 2.6)
    axes.plot(believed, label="Q(heads)")
    axes.plot(true, label="true value of heads", linewidth=1)
    axes.set(xlabel="step", ylim=(-1.05, 1.05))
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


class Habit:
    """Shows heads 80% of the time, whatever happens."""

    def strategy(self):
        return np.array([0.8, 0.2])

    def update(self, mine, theirs, reward):
        pass


half = np.array([0.5, 0.5])
against_fixed = watch_beliefs(QLearner(None, half, alpha=0.02), Habit())
against_fixed

# %% [markdown]
# Against a fixed opponent, it works. The estimate climbs to the true value and then stays near it.
#
# ## Non-stationarity: the target moves
#
# The simplest way to train several agents is to give each its own learner, which treats the others
# as part of the environment. This is **independent learning**.
#
# ```mermaid
# flowchart LR
#   accTitle: Independent learning, as learner 1 sees it
#   accDescr: Learner 1 acts and gets a reward from what it takes for the environment, but that contains both the game and learner 2, who keeps changing.
#   one["learner 1"] -->|"action"| game
#   game -->|"reward"| one
#   subgraph world["the environment, as learner 1 sees it"]
#     game["the game"] -->|"reward"| two["learner 2,<br>who keeps<br>changing"]
#     two -->|"action"| game
#   end
# ```
#
# **Predict.** Replace the fixed opponent with a second Q-learner. What does the orange line do?

# %%
against_learner = watch_beliefs(QLearner(None, half, alpha=0.02), QLearner(None, half, alpha=0.02))
against_learner

# %% [markdown]
# <details><summary>Answer</summary>
#
# It keeps jumping up and down. Whenever heads has been paying well, the first player shows heads;
# the second learns to answer with tails, and heads stops paying.
#
# </details>
#
# The proof that Q-learning converges (settles on the right values) assumes a **stationary**
# environment: the same action in the same state always has the same probabilities of each reward.
# An opponent who learns breaks that assumption. This is **non-stationarity**. Worse, the target
# moves *because* you are getting close to it. Old experience now describes an opponent who no
# longer exists. ([Lesson 23](23_tables_to_networks.ipynb) shows what that does to a learner that
# keeps its old experience.)
#
# ## Cycling: round and round
#
# `learn.together` is the loop that we just wrote, for any matrix game, and it keeps the whole
# path. Here are two Q-learners at rock-paper-scissors. A mix of three actions is a point in a
# triangle, with the pure strategies at its corners.

# %%
chase = learn.together("rock_paper_scissors", QLearner, steps=3000, seed=0)

# %% [markdown]
# Each moves from corner to corner, to whatever beats the other's latest choice. This is
# **cycling**. The curve on the right measures the distance from equilibrium. **Exploitability** is
# what a player could gain by switching to a best response, averaged over the two players, so it is
# 0 exactly at a Nash equilibrium. For the strategies being played, in blue, it never falls.

# %%
print(f"mean reward of player_0: {chase.rewards[:, 0].mean():.2f}")
print(f"exploitability at the end: {chase.curve['exploitability'][-1]:.2f}")

# %% [markdown]
# Notice what a plot of rewards would have told you: about 0, just as at the equilibrium. Yet an
# opponent who knew the final strategies would win 0.9 a round. **A flat reward curve does not show
# that agents have converged.** Notice too that the other line, the *average* of the strategies so
# far, does stay near the star. Nothing promises that for Q-learning, but it is a clue.
#
# ## Miscoordination: a worse outcome for both
#
# Perhaps conflict is the trouble? In the stag hunt both players prefer the same outcome: the stag
# pays 4 each, and a hare pays 3.
#
# **Predict.** Out of 20 pairs of Q-learners, how many end up hunting the stag? These learners begin
# by acting at random, and explore less and less, as is usual.


# %%
class PatientQLearner(QLearner):
    def __init__(self, payoffs, start):
        super().__init__(payoffs, start, epsilon=1.0)

    def update(self, mine, theirs, reward):
        super().update(mine, theirs, reward)
        self.epsilon *= 0.99


def where_they_end(name, learner, runs=20, steps=600):
    """How many pairs end on each pair of actions."""
    game, ends = envs.MatrixGame(name), {}
    for seed in range(runs):
        result = learn.together(game, learner, steps=steps, seed=seed, show=False)
        favourites = tuple(game.action_names[path[-1].argmax()] for path in result.strategies)
        ends[favourites] = ends.get(favourites, 0) + 1
    return ends


where_they_end("stag_hunt", PatientQLearner)

# %% [markdown]
# <details><summary>Answer</summary>
#
# None of them.
#
# </details>
#
# Lesson 12 found that the stag is worth hunting only with a partner who is at least 75% reliable. A
# partner who is still exploring is 50% reliable, so the stag averages 2, and both learn to prefer
# the hare. From then on, each is right to avoid the stag, given the other. Failing to choose the
# actions that are best together is **miscoordination**.
#
# It happens even when the agents share one reward. In the **climbing game** the best outcome lies
# between two disasters.

# %%
climbing = envs.MatrixGame("climbing")
print(climbing)
print("\neach row's average against a random partner:", climbing.payoffs[0].mean(axis=1).round(1))
where_they_end("climbing", PatientQLearner)

# %% [markdown]
# No pair finds the 11. The best outcome needs action `a`, yet it has the worst average, −6.3,
# because the partner's exploration lowers its value. This is called **relative
# overgeneralisation**: learners move to what is safe with *any* partner, and not to what is best
# with a good one.
#
# The game is named for learners that climb from (c, c) through (b, c) to the equilibrium at (b, b).
# Ours stop exploring too soon even for that: 19 pairs stay on the 5, which is not an equilibrium.
#
# ## Three better ideas
#
# ### Fictitious play: model the other player
#
# If the other player is the problem, keep track of it. Count its actions, treat the counts as its
# mixed strategy, and play a best response. That is **fictitious play**. This needs more than
# Q-learning did: you must see the other's actions, and know your own payoffs. They arrive as
# `payoffs[my action, their action]`, whichever seat you have.


# %%
class FictitiousPlayer:
    def __init__(self, payoffs, start):
        self.payoffs = payoffs
        self.counts = np.zeros(payoffs.shape[1])

    def strategy(self):
        values = self.payoffs @ self.counts
        return np.eye(len(values))[values.argmax()]  # all the probability on a best response

    def update(self, mine, theirs, reward):
        self.counts[theirs] += 1


fictitious = learn.together(pennies, FictitiousPlayer, steps=3000)

# %% [markdown]
# The strategies still go round the corners, as they must, since each is pure. But they stay in each
# corner for longer and longer, and the *average* moves in a spiral towards the star. In two-player
# zero-sum games that is a theorem. So there are two things that "it converges" can mean: the
# strategy itself settles, or only its average does. In the second case, the average is the policy
# to keep.
#
# ### Regret matching: learn from the actions that you did not play
#
# After each round, ask of every action: how much more would I have earned by playing it? Add those
# amounts up, and you have each action's **regret**. **Regret matching** plays each action in
# proportion to its regret, and ignores those whose regret is negative.
#
# **Predict.** In the first round you play rock, and lose to paper. What do you play next?


# %%
class RegretMatcher:
    def __init__(self, payoffs, start):
        self.payoffs, self.start = payoffs, start
        self.regrets = np.zeros(len(start))

    def strategy(self):
        positive = np.maximum(self.regrets, 0)
        return positive / positive.sum() if positive.any() else self.start

    def update(self, mine, theirs, reward):
        self.regrets += self.payoffs[:, theirs] - reward


rps = envs.MatrixGame("rock_paper_scissors")
learner = RegretMatcher(rps.payoffs[0], start=np.ones(3) / 3)
learner.update(mine=0, theirs=1, reward=-1)
learner.regrets, learner.strategy().round(2)

# %% [markdown]
# <details><summary>Answer</summary>
#
# You got −1. Paper would have earned 1 more and scissors 2 more, so: paper a third of the time, and
# scissors two thirds.
#
# </details>
#
# Now let two of them play each other.

# %%
matching = learn.together(rps, RegretMatcher, steps=3000, start=("rock", "paper"))

# %% [markdown]
# Again the strategies keep moving, and the average approaches the star. What is new is a guarantee
# that needs no stationarity: against *any* opponent, the largest regret per round falls to 0 or
# below. In the long run you do at least as well as the best single action would have done. Such a
# learner is called **no-regret**. [Lesson 15](15_hidden_information.ipynb) builds a poker player on
# this rule.
#
# <details><summary>The mathematics</summary>
#
# **Regret.** In round $t$, agent $i$ uses the policy $\pi_i^t$, and the other agent plays
# $a_{-i}^t$. The gain that action $a$ would have brought in that round, and its regret after $T$
# rounds, are
#
# $$g^t(a) = R_i(a, a_{-i}^t) - \sum_{b} \pi_i^t(b) \, R_i(b, a_{-i}^t),$$
#
# $$Z^T(a) = \sum_{t=1}^T g^t(a).$$
#
# The code's `regrets` is $Z$, except that it subtracts the reward of the action that was drawn.
# That is the same on average. Write $Z_+$ for $Z$ with its negative entries replaced by 0. Regret
# matching makes $\pi_i^{t+1}$ proportional to $Z_+^t$.
#
# **Why the regret per round goes to 0.** By the definition of $g$, its mean under the policy is 0:
# $\pi_i^{t+1} \cdot g^{t+1} = 0$. The policy is proportional to $Z_+^t$, so
# $Z_+^t \cdot g^{t+1} = 0$ too, whatever the other agent does. If any two rewards differ by at most
# $\Delta$, then
#
# $$\|Z_+^{t+1}\|^2 \le \|Z_+^t + g^{t+1}\|^2 = \|Z_+^t\|^2 + \|g^{t+1}\|^2 \le \|Z_+^t\|^2 + |A_i| \, \Delta^2.$$
#
# After $T$ rounds $\|Z_+^T\|^2 \le T |A_i| \Delta^2$. So no action has a regret per round above
# $\Delta \sqrt{|A_i| / T}$.
#
# **Why the average is near an equilibrium.** In a zero-sum game for two, let $\bar\pi_1$ and
# $\bar\pi_2$ say how often each action was played, and let $\bar r$ be the mean of agent 1's
# rewards. Agent 2's mean is $-\bar r$. Their largest regrets per round, measured against those
# rewards, are
#
# $$\max_{a_1} U_1(a_1, \bar\pi_2) - \bar r \qquad \text{and} \qquad \max_{a_2} U_2(\bar\pi_1, a_2) + \bar r.$$
#
# In their sum $\bar r$ cancels. What remains is twice the exploitability of
# $(\bar\pi_1, \bar\pi_2)$, because $U_1 + U_2 = 0$. So that goes to 0 with the regrets. Nothing
# here says that the latest policy settles.
#
# **Why the latest policy can cycle.** A simple model of gradual learning is the **replicator
# dynamics**. An action's probability grows in proportion to how much more it earns than the policy
# does:
#
# $$\frac{d}{dt} \pi_i(a) = \pi_i(a) \, \big[ U_i(a, \pi_{-i}) - U_i(\pi_i, \pi_{-i}) \big].$$
#
# In matching pennies, with probabilities $p$ and $q$ of heads, this is
#
# $$\frac{dp}{dt} = 2p(1 - p)(2q - 1), \qquad \frac{dq}{dt} = -2q(1 - q)(2p - 1).$$
#
# Let $H = \ln [p(1 - p)] + \ln [q(1 - q)]$, which is largest at the equilibrium, $p = q = 1/2$.
# Then
#
# $$\frac{dH}{dt} = 2(1 - 2p)(2q - 1) - 2(1 - 2q)(2p - 1) = 0.$$
#
# So $H$ never changes. The pair moves for ever on a closed curve around the equilibrium.
#
# </details>
#
# ### WoLF: win or learn fast
#
# Can the strategy *itself* settle, using only rewards? It has to be able to rest at a mix, so keep
# an explicit policy beside the Q-values, and move it a small step towards the better action. That
# is **policy hill-climbing** (PHC). With nothing added, it cycles.
#
# **WoLF** (win or learn fast) adds one rule. If my policy earns more than my average policy would,
# I am *winning*, and I take a small step, which gives the other time to adapt. If not, I am
# *losing*, and take a big one. With two actions a policy is one number, the probability `p` of the
# first.


# %%
class Wolf(QLearner):
    def __init__(self, payoffs, start, winning=0.0005, losing=0.002):
        super().__init__(payoffs, start)
        self.winning, self.losing = winning, losing
        self.p, self.average, self.rounds = start[0], start[0], 0

    def strategy(self):
        return np.array([self.p, 1 - self.p])

    def update(self, mine, theirs, reward):
        super().update(mine, theirs, reward)
        self.rounds += 1
        self.average += (self.p - self.average) / self.rounds
        advantage = self.q[0] - self.q[1]
        is_winning = self.p * advantage > self.average * advantage
        step = self.winning if is_winning else self.losing
        self.p = min(max(self.p + step * np.sign(advantage), 0.02), 0.98)  # always explore a bit


figure, panels = chart(7, 3.5, ncols=2)
climbers = {"equal steps": partial(Wolf, losing=0.0005), "win or learn fast": Wolf}
for axes, (title, climber) in zip(panels, climbers.items(), strict=True):
    far_out = ([0.85, 0.15], [0.5, 0.5])
    x, y = learn.together(pennies, climber, steps=8000, start=far_out, show=False).strategies
    axes.plot(x[:, 0], y[:, 0], linewidth=0.8)
    axes.plot(x[-1, 0], y[-1, 0], "ko", 0.5, 0.5, "g*", markersize=9)
    axes.set(title=title, xlim=(0, 1), ylim=(0, 1), aspect="equal")
    axes.set(xlabel="player_0: P(heads)", ylabel="player_1: P(heads)")
figure

# %% [markdown]
# With equal steps the pair keeps going round, far from the star. With WoLF, the player who is
# losing turns sooner, so the path becomes a spiral inwards. The pair ends near the star. It does
# not stop there, because the Q-values are noisy and the steps never get smaller.
#
# ## Which learner solves which problem?
#
# The kit has all four learners, as `learn.independent_q`, `learn.fictitious_play`,
# `learn.regret_matching` and `learn.wolf_phc`. Each returns the policy that its method recommends.
# In the same order, those are the action with the highest $Q$, the average, the average again, and
# the latest mix.
#
# **Predict.** Which of them will find the 11 in the climbing game?

# %%
print(f"{'':16}  {'pennies: exploitability':25}  climbing: payoff")
for train in [learn.independent_q, learn.fictitious_play, learn.regret_matching, learn.wolf_phc]:
    gaps, payoffs = [], []
    for seed in range(3):
        x, y = train(pennies, 3000, seed=seed, show=False).policy.strategies.values()
        A, B = pennies.payoffs
        gaps.append(((A @ y).max() + (x @ B).max()) / 2)  # what they earn now adds up to 0
        x, y = train(climbing, 3000, seed=seed, show=False).policy.strategies.values()
        payoffs.append(x @ climbing.payoffs[0] @ y)
    gaps, payoffs = (" ".join(f"{n:5.2f}" for n in each) for each in (gaps, payoffs))
    print(f"{train.__name__:16}  {gaps:25}  {payoffs}")

# %% [markdown]
# <details><summary>Answer</summary>
#
# None of them does so reliably. At best they seek *an* equilibrium, and the 7 is one.
#
# </details>
#
# Each number is one seed. In matching pennies the two averaging methods have an exploitability of
# about 0.02 or less. WoLF is less close after this short run, and Q-learning's final policy is as
# exploitable as a policy can be. In the climbing game, only regret matching gets near 11 with these
# three seeds. With other seeds each of the four sometimes does, and none always does.
#
# Miscoordination needs another kind of solution: optimism about your partner, which you will write
# in the exercises, or choosing for the team as a whole, as in [lesson 22](22_markov_games.ipynb)
# and [lesson 24](24_sharing_the_credit.ipynb).
#
# Now explore. The viewer takes your own classes too, so the `RegretMatcher` in its menu is the one
# that you ran above. Some things to try:
#
# - Choose WoLF-PHC, and click around the square to find the starting points from which it reaches
#   the stag. Then raise both payoffs for the stag to 8, and see how that region grows.
# - In chicken, set one learner against another. Which one swerves in the end?
# - In rock-paper-scissors, switch **Show** to the average for each learner.

# %%
mt.explore_game("stag_hunt", RegretMatcher, steps=1000)

# %% [markdown]
# A trained result is an ordinary policy. Here is the one from regret matching, for you to play
# against. It is not watching you, and it does not need to: you cannot expect to beat an equilibrium
# of this game.

# %%
policy = learn.regret_matching(rps, seed=0, show=False).policy
print(policy)
mt.play(envs.MatrixGame("rock_paper_scissors", rounds=12), {"regret matching": policy})

# %% [markdown]
# ## Recap
#
# | Learner | Needs | Cycling | Miscoordination |
# | :-- | :-- | :-- | :-- |
# | Independent Q-learning | its own rewards | can continue for ever | not solved |
# | Fictitious play | its payoffs, their actions | average converges, if zero-sum | not solved |
# | Regret matching | its payoffs, their actions | average converges, if zero-sum | not solved |
# | WoLF-PHC | its own rewards | strategy settles, in many small games | not solved |
#
# - Other learners make the environment **non-stationary**, and single-agent guarantees no longer
#   hold.
# - Rewards can look steady while strategies **cycle**. Measure exploitability where you can.
# - Exploring partners make good joint actions look bad, which leads to **miscoordination**.
#
# These learners know only a table of payoffs. [Lesson 22](22_markov_games.ipynb) extends the theory
# to games with states, and [lesson 20](20_train_your_own_game.ipynb) trains agents on one that you
# wrote.
#
# **Further reading.** Claus and Boutilier, [*The Dynamics of Reinforcement Learning in Cooperative
# Multiagent Systems*](https://cdn.aaai.org/AAAI/1998/AAAI98-106.pdf) (1998), is the source of the
# climbing game. Bowling and Veloso, [*Multiagent Learning Using a Variable Learning
# Rate*](https://publications.ri.cmu.edu/multiagent-learning-using-a-variable-learning-rate) (2002),
# introduces WoLF. Albrecht, Christianos and Schäfer, [*Multi-Agent Reinforcement
# Learning*](https://www.marl-book.com/) (2024), chapters 5 and 6, covers these problems and
# learners.
