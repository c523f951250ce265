# %% [markdown]
# # 15 Hidden information
#
# **How do you play well when you cannot see your opponent's card, and they know your strategy?**
#
# In about 45 minutes you will be able to say why a good poker player must bluff at random, write
# the algorithm that finds out how often, and measure exactly how much any strategy can be made to
# lose. You need lesson 14.
#
# This is **Kuhn poker**. There are three cards: from low to high, the jack, the queen and the king.
# Each player puts one chip in the pot (the chips that the winner takes) and gets one card. You may
# **check**, which is to pass, or **bet** one more chip. After a bet, the other player must **fold**
# (give up the pot) or **call** (put in a chip too). If nobody folds, the higher card wins at the
# **showdown**. One such game is a *hand*. Play ten hands. Can you tell when your opponent bets with
# a weak card?

# %%
import marl_teach as mt
from marl_teach import envs, learn

kuhn = envs.KuhnPoker()
solved = learn.cfr(kuhn, iterations=1000, show=False).policy
mt.play(envs.KuhnPoker(), {"CFR": solved})

# %% [markdown]
# ## Information sets
#
# In tic-tac-toe the observation was the whole state. Here are two different states. In both, you
# are second, you hold the queen, and your opponent has just bet. `read_hand` puts an observation in
# words.

# %%
for their_card in "JK":
    kuhn.reset(options={"deal": [their_card, "Q"]})
    kuhn.step(1)
    observation = kuhn.observe("player_1")
    print(f"they hold {their_card}:", observation["observation"], envs.read_hand(observation))

# %% [markdown]
# You see the same in both. The states that a player cannot tell apart form an **information set**,
# and a policy must act in the same way in all of them. Against the jack you should call and against
# the king you should fold, so minimax, which chooses state by state, would be cheating.
#
# A game written as a tree of moves, with chance moves and information sets, is in **extensive
# form**. Here is the part of the tree that we have just seen, with what you win at each end.
#
# ```mermaid
# flowchart TB
#   accTitle: An information set in Kuhn poker
#   accDescr: You hold the queen and face a bet from the jack or the king. The two states form one information set. Folding loses 1 in both, and calling wins 2 in one and loses 2 in the other.
#   deal(["chance: you get the queen"]) -->|"1/2"| J["they have the jack"]
#   deal -->|"1/2"| K["they have the king"]
#   J -->|"they bet"| A
#   K -->|"they bet"| B
#   subgraph same[" "]
#     A["you see: queen, bet"]
#     B["you see: queen, bet"]
#   end
#   A -->|"fold"| a1["−1"]
#   A -->|"call"| a2["+2"]
#   B -->|"fold"| b1["−1"]
#   B -->|"call"| b2["−2"]
# ```
#
# The shaded box is the information set.
#
# An information set is named by your card and the betting so far. We write the betting with one
# letter for each move: `k` for chec**k**, `b` for **b**et, `c` for **c**all and `f` for **f**old.
# There are four betting sequences after which a player must choose, and three cards, which makes 12
# information sets. Each has two actions, so a whole strategy is 12 numbers: the probability of
# putting a chip in (action 1).
#
# Here is an honest strategy. It bets and calls with the king, and with nothing else.

# %%
import random

honest = {
    "J": 0,    "Q": 0,    "K": 1,    # first to act: bet?
    "Jk": 0,   "Qk": 0,   "Kk": 1,   # second, after a check: bet?
    "Jb": 0,   "Qb": 0,   "Kb": 1,   # second, facing a bet: call?
    "Jkb": 0,  "Qkb": 0,  "Kkb": 1,  # first, having checked, facing a bet: call?
}  # fmt: skip


class Strategy:
    """A policy made from those 12 numbers."""

    def __init__(self, bets, seed=0):
        self.bets, self.rng = bets, random.Random(seed)

    def probabilities(self, observation, agent):
        hand = envs.read_hand(observation)
        bet = self.bets[hand.card + hand.betting]
        return {0: 1 - bet, 1: bet}

    def __call__(self, observation, agent):
        return int(self.rng.random() < self.probabilities(observation, agent)[1])


mt.record(kuhn, Strategy(honest), seed=0).returns

# %% [markdown]
# ## How much can it be made to lose?
#
# Lesson 14 asked whether any sequence of moves beats an agent. In poker everybody loses some hands,
# so we ask instead how much it loses *on average* to its **best response**: the opponent who knows
# the strategy, though not the card, and wins as much as possible. Averaged over the two seats, that
# is the strategy's **exploitability**, in chips a hand. It is 0 exactly at a Nash equilibrium.
#
# **Predict.** You know that your opponent is honest. What do you do with the jack, the worst card?

# %%
reply = learn.best_response(kuhn, Strategy(honest))
mix = reply.table()["J", None, ""]  # my card, a public card (Kuhn has none), the betting so far
print("best response, first to act with the jack:", mix)
print(f"exploitability: {learn.exploitability(kuhn, Strategy(honest)):.3f}")

# %% [markdown]
# <details><summary>Answer</summary>
#
# Bet. Half the time they hold the queen and fold, and you win 1; otherwise you lose 2. That
# averages −0.5, where checking loses 1 for certain. Betting a card that cannot win a showdown is a
# **bluff**.
#
# </details>
#
# ## Why a bluff must be random
#
# So bluff. But how often? Suppose that you are second, your opponent has checked, and you bet
# always with the king and with probability $b$ with the jack. Your opponent holds the queen, and
# knows that your bet came from the jack or the king, with odds of $b$ to 1. For them, folding loses
# 1 chip. Calling wins 2 or loses 2, which on average is
#
# $$\frac{2b - 2}{b + 1}.$$
#
# If you never bluff this is −2, so they fold, and your king wins nothing extra. If you always bluff
# it is 0, so they call, and your jack loses double. Either way, your bet has told them what to do.
#
# **Predict.** For which $b$ does it tell them nothing useful?
#
# <details><summary>Answer</summary>
#
# The one that makes calling exactly as bad as folding: $(2b - 2)/(b + 1) = -1$, so $b = 1/3$. It is
# the same indifference that fixed the mixed equilibria of lesson 12.
#
# </details>
#
# Check it. The other 11 numbers below are set to an equilibrium, and only the bluff varies.

# %%
import numpy as np

from marl_teach.drawing.plots import chart

# The queen calls one time in three, and the first player hides its king by always checking.
balanced = honest | {"Qb": 1 / 3, "Qkb": 1 / 3, "K": 0}
bluffs = np.linspace(0, 1, 31)
losses = [learn.exploitability(kuhn, Strategy(balanced | {"Jk": b})) for b in bluffs]

figure, axes = chart()
axes.plot(bluffs, losses)
axes.set(xlabel="probability of bluffing with the jack", ylabel="exploitability", ylim=(0, None))
figure

# %% [markdown]
# Only one point touches zero, and neither *always* nor *never* is that point. A fixed pattern, such
# as every third time, does not work either: an opponent who knows the pattern knows when you are
# ready to bluff.
#
# So lesson 14's method cannot find the equilibrium, because its greedy policy always plays one
# action in one information set.

# %%
q_policy = learn.q_learning(kuhn, games=5000, exploration=0.2, seed=0, show=False).policy
print(f"Q-learning's exploitability: {learn.exploitability(kuhn, q_policy):.3f}")

# %% [markdown]
# ## Counterfactual regret
#
# Lesson 13 had a learner that does find mixtures. The **regret** for an action is how much more you
# would have won so far by always playing it, and **regret matching** plays each action in
# proportion to its positive regret.


# %%
def regret_matching(regrets):
    positive = np.maximum(regrets, 0)
    return positive / positive.sum() if positive.any() else np.full(len(regrets), 1 / len(regrets))


regret_matching(np.array([3.0, 1.0])), regret_matching(np.array([-2.0, 5.0]))

# %% [markdown]
# **Counterfactual regret minimisation**, or **CFR**, puts one such learner in every information
# set. It walks through every deal and every bet. In each state it works out the value $v(a)$ of
# each action, and the value $\bar v$ of the current mixture, and adds to the regrets of the mover's
# information set:
#
# $$\text{regret}(a) \leftarrow \text{regret}(a) + \eta_{\text{opponent}} \, \big(v(a) - \bar v\big)$$
#
# The weight $\eta_{\text{opponent}}$ is the opponent's **reach probability**: the probability that
# *its* moves lead to this state. It does the reasoning about hidden cards for us: if the jack
# rarely bets, then the state in which the bettor has the jack counts for little. The mover's own
# probabilities are left out, as if it had tried to get here. That is why the regret is called
# *counterfactual* (contrary to fact). It lets the mover keep learning about states that it now
# avoids.
#
# ```mermaid
# flowchart TB
#   accTitle: One iteration of CFR
#   accDescr: Regret matching turns regrets into the current strategy. A walk of the whole tree with that strategy adds to the regrets, and to the average strategy, which is the result.
#   regrets["regrets of each information set"] -->|"regret matching"| current["current strategy"]
#   current --> walk["walk the whole tree"]
#   walk -->|"add, weighted by<br>the opponent's reach"| regrets
#   walk -->|"add, weighted by<br>the mover's own reach"| average(["average strategy: the result"])
# ```
#
# First the rules, in a form that lets us visit the whole tree:

# %%
MOVES = {"": "kb", "k": "kb", "b": "fc", "kb": "fc"}  # the choices after each betting sequence


def winnings(cards, betting):
    """What the first player wins when the hand is over."""
    if betting.endswith("f"):
        return 1 if betting == "bf" else -1
    stake = 2 if betting.endswith("c") else 1
    return stake if "JQK".index(cards[0]) > "JQK".index(cards[1]) else -stake


winnings("JK", "bf"), winnings("JK", "bc"), winnings("QJ", "kk")

# %% [markdown]
# And here is the whole algorithm. Beside the regrets it keeps `played`, a running total of what
# each information set has played, counted as often as the mover's *own* choices lead there.

# %%
from itertools import permutations


def train(iterations):
    regrets = {name: np.zeros(2) for name in honest}
    played = {name: np.zeros(2) for name in honest}

    def walk(cards, betting, reach):
        """The first player's expected winnings. `reach` has each player's reach probability."""
        if betting not in MOVES:
            return winnings(cards, betting)
        seat = len(betting) % 2
        name = cards[seat] + betting  # the information set: no sight of the other card
        values = np.zeros(2)
        for action, letter in enumerate(MOVES[betting]):
            onward = list(reach)
            onward[seat] *= current[name][action]
            values[action] = walk(cards, betting + letter, onward)
        value = current[name] @ values
        sign = 1 if seat == 0 else -1  # the second player wins what the first loses
        regrets[name] += reach[1 - seat] * sign * (values - value)
        played[name] += reach[seat] * current[name]
        return value

    history = []
    for _ in range(iterations):
        current = {name: regret_matching(regrets[name]) for name in regrets}
        for cards in permutations("JQK", 2):
            walk(cards, "", [1, 1])
        latest = {name: current[name][1] for name in current}
        average = {name: played[name][1] / played[name].sum() for name in played}
        history.append((latest, average))
    return history


history = train(3000)
latest, average = history[-1]
{name: round(float(bet), 2) for name, bet in average.items()}

# %% [markdown]
# Find `Jk`: it has discovered the bluff, and the one in three. The first player's numbers differ
# from our `balanced` ones, because that seat has a whole family of equilibria: it may bluff with
# the jack up to a third of the time, if it bets the king three times as often as that, and calls
# more often with the queen.
#
# **Predict.** We printed the *average* strategy. Is the *latest* one even better?

# %%
figure, (left, right) = chart(8, 3, ncols=2)
steps = np.unique(np.geomspace(1, len(history), 60).astype(int))
for column, label in enumerate(["latest", "average"]):
    left.plot([both[column]["Jk"] for both in history], label=label)
    losses = [learn.exploitability(kuhn, Strategy(history[n - 1][column])) for n in steps]
    right.loglog(steps, losses, label=label)
left.set(xlabel="iterations", ylabel="probability of bluffing")
right.set(xlabel="iterations", ylabel="exploitability")
right.legend(frameon=False)
figure

# %% [markdown]
# <details><summary>Answer</summary>
#
# No. The latest strategy keeps cycling around the equilibrium, like the learners in lesson 13: it
# bluffs too much, gets called, bluffs too little, and so on. The theorem is about the average: in a
# two-player zero-sum game, if both players' average regret tends to 0, so does the average
# strategy's exploitability.
#
# </details>
#
# <details><summary>The mathematics</summary>
#
# **Extensive form.** A history $h$ is a sequence of moves from the start, including those of
# chance. At each history either chance or one agent moves, until a final history pays each agent
# $i$ its return $u_i$. The histories in which $i$ moves are divided into information sets $x$, and
# a policy $\pi_i(a \mid x)$ depends only on $x$. We assume **perfect recall**: no agent forgets
# what it has seen or done.
#
# The probability of reaching $h$ is a product, $\eta_i^\pi(h) \, \eta_{-i}^\pi(h)$. The first
# factor has the probabilities of $i$'s own moves, and the second has those of the opponent and of
# chance. With perfect recall, the first is the same for all $h$ in $x$, so we write
# $\eta_i^\pi(x)$. The code calls these `reach`. It leaves out chance, because every deal has the
# same probability.
#
# Let $V_i^\pi(h)$ be $i$'s expected return from $h$, and let $ha$ be $h$ followed by $a$. In
# iteration $t$, CFR adds this to the regret $Z(x, a)$:
#
# $$g^t(x, a) = \sum_{h \in x} \eta_{-i}^{\pi^t}(h) \, \big[ V_i^{\pi^t}(ha) - V_i^{\pi^t}(h) \big].$$
#
# **Small regrets in every information set give a small regret in the whole game.** Let $i$ play any
# other policy $\pi_i'$ against $\pi_{-i}^t$. Along one game, the changes in $V_i^{\pi^t}$ add up to
# the final return minus $U_i(\pi^t)$. Where chance or the opponent moves, the expected change is 0,
# since they play as $V_i^{\pi^t}$ assumes. So only $i$'s own moves remain:
#
# $$U_i(\pi_i', \pi_{-i}^t) - U_i(\pi^t) = \sum_x \eta_i^{\pi'}(x) \sum_a \pi_i'(a \mid x) \, g^t(x, a).$$
#
# Add this up over $T$ iterations. The weights do not depend on $t$, so $g^t$ becomes $Z$. Also
# $\eta_i^{\pi'}(x)$ is between 0 and 1, and a mean over $a$ is at most the maximum. Therefore
#
# $$\sum_{t=1}^T \big[ U_i(\pi_i', \pi_{-i}^t) - U_i(\pi^t) \big] \le \sum_x \max \big( 0, \max_a Z(x, a) \big).$$
#
# By lesson 13, regret matching keeps each term on the right below a constant times $\sqrt{T}$. So
# the regret per iteration falls at least as fast as $1 / \sqrt{T}$. In a zero-sum game for two, so
# does the exploitability of the average policies, again by lesson 13. The average at $x$ must
# weight iteration $t$ by $\eta_i^{\pi^t}(x)$. It then plays exactly like choosing one iteration at
# random and following it for the whole hand.
#
# </details>
#
# ## A bigger game, and CFR+
#
# **Leduc poker** has two jacks, two queens and two kings. After a round of betting, one **public**
# card is shown to both players, and there is a second round. A pair with the public card beats any
# high card. Bets are 2 chips in the first round and 4 in the second, and each round allows one
# **raise**, which is a call and a further bet. That makes 936 information sets: too many to solve
# by hand.
#
# `learn.cfr` is the algorithm above, with all the deals side by side in arrays, and the two players
# updating in turn. By default it adds the two changes known as **CFR+**. Regrets are never allowed
# below zero, so an action that was bad for a long time comes back as soon as it is good. And later
# iterations count for more in the average.

# %%
leduc = envs.LeducPoker()
plus = learn.cfr(leduc, iterations=500)

# %%
plain = learn.cfr(leduc, iterations=500, plus=False, show=False)
for result in (plain, plus):
    print(f"{result.method:4} exploitability {result.curve['exploitability'][-1]:.4f}")

# %% [markdown]
# With the same number of iterations, CFR+ is about twenty times closer. A perfect opponent would
# win about a thousandth of a chip a hand from it. Try for yourself. The percentages are what it
# would do with your cards; luck matters a lot, so being ahead after twenty hands means little.

# %%
mt.play(envs.LeducPoker(), {"CFR+": plus.policy}, values=True)

# %% [markdown]
# ## How exploitable are you?
#
# Write down how you have been playing. A plain function is enough. `hand.moves` has the legal
# actions by name. `hand.rank` is your card, `hand.board` is the public card, and `hand.pair` says
# whether they match. `hand.pot` and `hand.to_call` are numbers of chips.
#
# **Predict.** This one bets its good cards, calls with medium ones and folds the rest. Is it harder
# to exploit than a player who never looks at the cards and always calls? Than one who always gives
# up?


# %%
def sensible(observation, agent):
    hand = envs.read_hand(observation)
    if hand.pair or (hand.rank == "K" and hand.board is None):
        wishes = ["raise", "bet", "call"]
    elif hand.rank == "K" or (hand.rank == "Q" and hand.board is None):
        wishes = ["check", "call"]
    else:
        wishes = ["check", "fold"]
    return next(hand.moves[wish] for wish in wishes if wish in hand.moves)


def always_calls(observation, agent):
    return 1


def always_gives_up(observation, agent):
    return 0 if observation["action_mask"][0] else 1


players = {"random": None, "always calls": always_calls, "always gives up": always_gives_up}
for name, policy in (players | {"sensible": sensible, "CFR+": plus.policy}).items():
    print(f"{name:>15}: {learn.exploitability(leduc, policy):.3f} chips a hand")

# %% [markdown]
# <details><summary>Answer</summary>
#
# Harder than both, but by less than you might hope. Giving up every hand costs exactly 1 chip, the
# one put in at the start. Playing sensibly but predictably still costs two thirds of that.
#
# </details>
#
# Edit `sensible` and see how low you can get. If it starts to choose at random, `exploitability`
# refuses it, because an estimate of its probabilities would make the answer too high. Give it a
# `probabilities` method, like the one in `Strategy`, and the answer is exact again.
#
# One last experiment. Who wins more from `sensible`: the equilibrium, or the best response to
# `sensible`?

# %%
nemesis = learn.best_response(leduc, sensible)
for name, policy in {"CFR+": plus.policy, "best response": nemesis}.items():
    won = mt.match(leduc, policy, sensible, games=2500).mean_return
    risk = learn.exploitability(leduc, policy)
    print(f"{name:>13} wins about {won:+z.1f} chips a hand; its own exploitability is {risk:.3f}")

# %% [markdown]
# These averages are noisy, by about 0.1 of a chip, but the difference is much larger than that. The
# best response wins far more, and is itself very exploitable. An equilibrium does not try to punish
# this opponent in particular. What it offers is a guarantee against all of them. The guarantee
# holds for two players in a zero-sum game; with three players, or with shared interests, CFR
# promises no such thing. CFR also has to walk the whole game.
# [Lesson 27](27_populations_and_dilemmas.ipynb) reaches an equilibrium of Kuhn poker another way,
# which needs only best responses.
#
# None of this is special to poker. `learn.cfr(YourGame)` and
# `learn.exploitability(YourGame, policy)` take any small turn-based game for two. They find its
# tree by playing it, and take all that a player has observed and done as its information set.
#
# ## Recap
#
# - A policy acts on an information set, and not on the state.
# - Where cards are hidden, predictable play reveals them. Mix so that the opponent is indifferent.
# - Exploitability is what a best response wins, averaged over the seats. It is 0 at an equilibrium.
# - CFR runs regret matching in every information set, weighted by the opponent's probability of
#   getting there. It is the average strategy that converges.
#
# **Further reading.** Neller and Lanctot, [*An Introduction to Counterfactual Regret
# Minimization*](https://modelai.gettysburg.edu/2013/cfr/cfr.pdf) (2013), is a tutorial for
# beginners. Zinkevich and others, [*Regret Minimization in Games with Incomplete
# Information*](https://papers.nips.cc/paper_files/paper/2007/hash/08d98638c6fcd194a4b1e6992063e944-Abstract.html)
# (2007), introduced CFR. Bowling and others, [*Heads-up Limit Hold'em Poker is
# Solved*](https://doi.org/10.1126/science.1259433) (2015), used CFR+ on a game that people play for
# money.
