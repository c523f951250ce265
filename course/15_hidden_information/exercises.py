# %% [markdown]
# # 15 Hidden information: exercises
#
# You will write the parts of CFR, and then a poker strategy that is hard to exploit.
#
# Your answers must not change the arrays, lists and dicts that they are given.

# %% [markdown] tags=["starter"]
# **How to work.** Run the cell below first. Then, for each exercise, write your answer in its cell,
# run that, and run the check under it. Check as often as you like: your best score is kept, and
# hints are free. Calling the kit's own version of what is asked earns nothing.

# %% [markdown] tags=["solution"]
# **These are the worked solutions.** Run the cell below first. Each answer is followed by the
# reasons for it. A check that is run here does not add to your points.

# %%
import numpy as np
import pettingzoo

import marl_teach as mt
from marl_teach import envs, learn

# %% [markdown]
# ## 1. What do I know?
#
# {{exercise information_set}}
#
# A state of Leduc poker is `cards` and `betting`. `cards` is three ranks, dealt before the hand
# starts: seat 0's, seat 1's and the public card, as in `"KJQ"`. `betting` has one letter for each
# move, with a `/` once the first round is over, as in `"kbc/b"`. The public card lies face down
# until then.
#
# Return a dict key (a string, a tuple...) that is equal for two states exactly when the player in
# `seat` cannot tell them apart. Players remember everything that they have seen.


# %%
def information_set(cards, betting, seat):
    # BEGIN SOLUTION
    public = cards[2] if "/" in betting else None
    return cards[seat], public, betting
    # END SOLUTION


# %%
mt.check(information_set)

# %% [markdown] tags=["solution"]
# If the key has too much, the solver cheats, and no error is raised. If it has too little, the
# player forgets: `"bc/"` and `"kbc/"` build the same pot, but say different things about the
# opponent's card. CFR's guarantee needs this *perfect recall*.

# %% [markdown]
# ## 2. What does their bet tell you?
#
# {{exercise call_value}}
#
# In Kuhn poker you hold `card`, and your opponent has opened with a bet. `bets` gives their
# probability of doing so with each card, as in `{"J": 0.2, "Q": 0.0, "K": 0.6}`. Return your
# expected winnings if you call, *given that they have bet*. A showdown wins or loses 2, and `"K"`
# beats `"Q"` beats `"J"`. At least one of the two cards that they could hold does sometimes bet.


# %%
def call_value(card, bets):
    # BEGIN SOLUTION
    others = {other: probability for other, probability in bets.items() if other != card}
    beaten = sum(others[other] for other in others if "JQK".index(other) < "JQK".index(card))
    chance_of_winning = beaten / sum(others.values())
    return 2 * chance_of_winning - 2 * (1 - chance_of_winning)
    # END SOLUTION


# %%
mt.check(call_value)

# %% [markdown] tags=["solution"]
# This is Bayes' rule. The two cards that you do not hold were equally likely before the bet; after
# it, they are likely in proportion to how often each bets. CFR uses the same weights but skips the
# division. Dividing would not change which action is better, and it is impossible if they never
# bet.

# %% [markdown]
# ## 3. The regret step
#
# {{exercise fading_regrets}}
#
# The three arguments are arrays for one information set, with an entry for each of its two or three
# legal actions: the `regrets` so far, the `strategy` being played, and the `values` of the actions.
# The values are from the mover's side, and are already weighted by the opponent's probability of
# playing here.
#
# Plain CFR never forgives a bad action, and CFR+ forgives it at once. Write a step between the two,
# an idea from *discounted* CFR. To each regret, add how much better that action is than the current
# strategy as a whole. Then halve every total that is negative, and return the result.


# %%
def fading_regrets(regrets, strategy, values):
    # BEGIN SOLUTION
    totals = regrets + values - strategy @ values
    return np.where(totals < 0, totals / 2, totals)
    # END SOLUTION


# %%
check_3 = mt.check(fading_regrets)

# %% [markdown]
# **Try it.** Once that check passes, the next cell solves Leduc poker with your step in all 936
# information sets. Then it solves a round of PettingZoo's rock, paper, scissors, since `learn.cfr`
# takes any small turn-based game for two rivals. A real game of cards has far too many information
# sets for this: it needs sampled play, and similar hands treated as one.

# %%
if check_3.passed:
    print(learn.cfr(envs.LeducPoker(), iterations=100, update=fading_regrets))
    game = pettingzoo.make("aec", "classic/rps-v2", max_cycles=1)  # <- your own game goes here
    print(learn.cfr(game, iterations=200, update=fading_regrets))
else:
    print("First pass the check of exercise 3.")

# %% [markdown] tags=["solution"]
# The halving is of the *total*. In plain CFR an action that was bad for a thousand iterations has a
# very negative regret, which must rise above 0 before the action is tried again. If it is halved at
# every step, it is never much lower than one iteration can make it. Halving only each new negative
# amount would not do that: the total would still fall, and the regrets would be biased.

# %% [markdown]
# ## 4. The average that converges
#
# {{exercise average_strategy}}
#
# For one information set, `strategies[t]` is the array of probabilities played on iteration `t`,
# and `reaches[t]` is the probability that the player's *own* earlier moves led there on that
# iteration. Both are NumPy arrays. Return CFR+'s average strategy. Each iteration counts in
# proportion to its reach times its number, where the first iteration is number 1. If it was never
# reached, return the uniform strategy.


# %%
def average_strategy(strategies, reaches):
    # BEGIN SOLUTION
    weights = reaches * np.arange(1, len(reaches) + 1)
    if not weights.any():
        return np.full(strategies.shape[1], 1 / strategies.shape[1])
    return weights @ strategies / weights.sum()
    # END SOLUTION


# %%
mt.check(average_strategy)

# %% [markdown] tags=["solution"]
# The average must behave like picking one past iteration, and following it for the whole hand. If
# you then find yourself in this information set, you more probably picked an iteration that often
# comes here. What an iteration would have done in a place that it never visits must not count at
# all.

# %% [markdown]
# ## 5. Hard to exploit
#
# {{exercise leduc_chances}}
#
# Write a Leduc strategy by hand whose exploitability is **under 0.5** chips a hand. The lesson's
# `sensible` scores 0.667, and anything under 0.65 earns half the points. For ideas you may study
# `learn.cfr(envs.LeducPoker()).policy.table()`, but write your own: a function that calls a
# solver, or a policy that one computed, earns nothing.
#
# `hand` is what `envs.read_hand` returns: it has `.rank`, `.pair`, `.board` (`None`, or a card such
# as `"Qh"`), `.betting`, `.pot`, `.to_call`, `.seat` and `.moves`. Return a dict of weights by move
# name, such as `{"check": 4, "bet": 1, "fold": 1}`. Moves that are not legal now are ignored, and
# the rest are played in proportion to their weights, so at least one legal move needs a weight
# above 0. The names are `check`, `bet`, `fold`, `call` and `raise`. Return the same weights
# whenever you get the same hand.


# %%
def leduc_chances(hand):
    # BEGIN SOLUTION
    if hand.board is None:
        return {
            "K": {"check": 2, "bet": 8, "call": 4, "raise": 6},
            "Q": {"check": 4, "bet": 6, "call": 1},
            "J": {"check": 17, "bet": 3, "fold": 4, "call": 1},
        }[hand.rank]
    if hand.pair:
        return {"bet": 1, "raise": 1000, "call": 1}
    best_unpaired = "Q" if hand.board[0] == "K" else "K"
    if hand.rank == best_unpaired:
        return {"check": 1, "call": 7, "fold": 3}
    return {"check": 4, "bet": 1, "fold": 1}
    # END SOLUTION


# %%
mt.check(leduc_chances)

# %% [markdown] tags=["solution"]
# Once the public card is shown, this is Kuhn poker again, with a best, a medium and a worst hand.
# Bet the best. Bluff sometimes with the worst, which has nothing to lose by it. Check the medium
# one, and call with it often enough that bluffing against you does not pay. In the first round, let
# every move be possible with more than one card, so that no move reveals your card.

# %% [markdown]
# ## On paper
#
# These problems are not graded. Their worked answers are in the solutions.
#
# **A.** In Kuhn poker you are second, with the jack, and your opponent has checked. Suppose that it
# always checks first, with any card. After your bet it always calls with the king, and calls with
# probability $c$ with the queen. For which $c$ are you indifferent between bluffing and checking?
#
# BEGIN SOLUTION
# Checking loses 1. The opponent has the queen or the king, each with probability 1/2. A bluff loses
# 2 against the king. Against the queen it loses 2 with probability $c$, and otherwise wins 1. So it
# earns
#
# $$\tfrac12 (-2) + \tfrac12 \big( -2c + (1 - c) \big) = -\tfrac12 - \tfrac32 c.$$
#
# That is $-1$ when $c = 1/3$, the value of `"Qkb"` in the lesson's `balanced` strategy.
# END SOLUTION
#
# **B.** Do the first iteration of the lesson's CFR by hand, for the information set `Qb`: you are
# second, hold the queen and face a bet. Every action of both players has probability 1/2. Find the
# two regrets, and the next strategy there.
#
# BEGIN SOLUTION
# The set has two states. In each, the opponent's reach probability is 1/2.
#
# | They hold | Fold | Call | The mixture | Added to fold | Added to call |
# | :-- | --: | --: | --: | --: | --: |
# | jack | −1 | 2 | 0.5 | −0.75 | 0.75 |
# | king | −1 | −2 | −1.5 | 0.25 | −0.25 |
#
# The regrets are −0.5 for folding and 0.5 for calling, so the next strategy always calls. That is
# the right answer to an opponent who bets the jack as often as the king.
# END SOLUTION
#
# ## Your points

# %%
mt.progress()
