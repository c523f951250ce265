# %% [markdown]
# # 11 A market
#
# **Twenty traders each know one secret number, and nobody is in charge of the price. Where does it
# come from?**
#
# In about 45 minutes you will predict a market's price before it opens, watch that price emerge
# from single trades, find out what a price cap really does, and write a rule and a trader. You need
# lesson 10.
#
# First, trade. You are a buyer, and one unit is worth 145 to you in each of three rounds. Buy it
# for less and you keep the difference. Click a price on the ruler to offer it. If you offer little,
# you may get nothing. If you offer what a seller *asks*, you trade at once. The panel **Your seat**
# says what you hold, may offer and have earned.

# %%
import numpy as np

import marl_teach as mt
from marl_teach.agents import AdaptiveTrader, RandomTrader
from marl_teach.drawing.plots import chart
from marl_teach.envs import Market, PriceCap, read_market

mt.explore_market(Market(rounds=3), seat="buyer_2")

# %% [markdown]
# ## The rules of the market
#
# This is a **double auction**, the way most stock exchanges work: both sides name prices.
#
# - In each round a buyer wants one unit, of private **value**, and a seller has one, at a private
#   **cost**. We call either number the trader's **limit**.
# - Traders take turns to **quote**. A buyer's quote is a **bid** and a seller's is an **ask**. Only
#   the highest bid and the lowest ask are kept. We say that they are **standing**.
# - A quote that meets the standing one from the other side makes a trade, at the *standing* price.
#   Those two traders have finished for the round, and all quotes are cancelled.
#
# ```mermaid
# flowchart TD
#     accTitle: What happens to a bid
#     accDescr: A bid that reaches the standing ask makes a trade at the ask's price. Otherwise it becomes the standing bid if it is the highest, and has no effect if not. An ask works in the same way.
#     bid["A buyer bids"] --> meets["Does it reach the standing ask?"]
#     meets -- "yes" --> trade["Trade at the ask's price"]
#     meets -- "no" --> best["Is it above the standing bid?"]
#     best -- "yes" --> stands["It is the new standing bid"]
#     best -- "no" --> nothing["Nothing happens"]
# ```
#
# `Market` is an ordinary AEC environment whose action is a price, or 0 to pass. Here is the
# smallest one there can be.
#
# **Predict.** The buyer values the unit at 150 and bids 120. The seller's cost is 50, and it
# asks 90. What does each gain?

# %%
stall = Market(values=[150], costs=[50], rounds=1)
stall.reset(seed=0)
print("before: cash", stall.cash, "stock", stall.stock)
for agent in stall.agent_iter(max_iter=2):
    stall.step({"buyer_0": 120, "seller_0": 90}[agent])
print("after:  cash", stall.cash, "stock", stall.stock)
print("rewards:", stall.rewards)

# %% [markdown]
# <details><summary>Answer</summary>
#
# It depends on who quotes first. Here the seller does, so the price is 90: the buyer gains 60 and
# the seller 40. The other way round they would gain 30 and 70. The sum is 100 at any price.
#
# </details>
#
# Cash and stock only moved. What the trade created is **surplus**, value minus cost, and the price
# merely divides it. Inside the market is a hub like those of lesson 10: a quote is a message, the
# auctioneer is a subscriber, and cash and stock are shared state.

# %%
for event in stall.hub.log[3:]:  # the first three are subscriptions
    print(event)

# %% [markdown]
# ## Predict the price
#
# Now the full market. We may look at everybody's limits, though no trader can.

# %%
market = Market()
print("values:", market.values)
print("costs: ", market.costs)

# %% [markdown]
# **Demand** at a price is the number of buyers who would gain by paying it, and **supply** is the
# number of sellers who would gain by accepting it. Where the two are equal, everybody who wants to
# trade can. That is the **competitive equilibrium**, or here just the equilibrium.
#
# **Predict.** From the two lists, what are the price and the number of trades?


# %%
def demand(price):
    return sum(value > price for value in market.values)


def supply(price):
    return sum(cost < price for cost in market.costs)


for price in [60, 85, 100, 115, 140]:
    print(f"at {price:3}: {demand(price):2} want to buy, {supply(price):2} want to sell")
market.equilibrium

# %% [markdown]
# <details><summary>Answer</summary>
#
# Pair the buyers with the sellers, from the left. The seventh pair, 102 and 98, is the last that
# gains. So seven trades, at about 100.
#
# </details>
#
# Those seven trades yield a surplus of 488, and no other set of trades yields more. A round's
# **efficiency** is the surplus that the traders really gained, as a share of that. It falls short
# when a good trade is missed, or when a trader who should have been left out takes another's place.
#
# <details><summary>The mathematics</summary>
#
# Buyer $i$ has the value $v_i$ and seller $j$ the cost $c_j$. A trade at price $p$ pays them
# $v_i - p$ and $p - c_j$. An **allocation** is a set $B$ of buyers and an equally large set $C$ of
# sellers, who trade. The sum of all the agents' returns is called **social welfare**. Here it is
# the total surplus, since the prices cancel:
#
# $$W(B, C) = \sum_{i \in B} v_i - \sum_{j \in C} c_j.$$
#
# A competitive equilibrium is a price $p^*$ and an allocation in which everybody who would gain at
# $p^*$ trades, and nobody who would lose does. To find one, sort the values downwards and the costs
# upwards, and let $q$ be the number of pairs with $v_k > c_k$. The first $q$ of each side trade, at
# any price with
#
# $$\max(c_q, v_{q+1}) \le p^* \le \min(v_q, c_{q+1}).$$
#
# Here $q = 7$ and the range is 98 to 102. The kit reports its middle.
#
# **An equilibrium has the greatest welfare.** Take any allocation. Since $B$ and $C$ are equally
# large, we can subtract $p^*$ for each buyer and add it for each seller:
#
# $$\begin{aligned} W &= \sum_{i \in B} (v_i - p^*) + \sum_{j \in C} (p^* - c_j) \\
# &\le \sum_{\text{all } i} \max(v_i - p^*, 0) + \sum_{\text{all } j} \max(p^* - c_j, 0).
# \end{aligned}$$
#
# The right side does not depend on the allocation. The equilibrium reaches it, because it includes
# every positive term and no negative one. Call that total $W^*$. Efficiency is $W / W^*$. This is
# the simplest case of the *first welfare theorem* of economics.
#
# </details>
#
# But we worked all this out from numbers that no trader knows. Why should the market find it?
#
# ## Traders with no intelligence
#
# Start with traders who do not even try. `read_market` names the numbers in an observation, and
# this policy uses two of them to quote *at random*, though never at a loss.

# %%
rng = np.random.default_rng(0)


def zero_intelligence(observation, agent):
    view = read_market(observation)
    low, high = (1, view.limit) if view.is_buyer else (view.limit, 200)
    return rng.integers(low, high + 1)


market.reset(seed=0)
read_market(market.observe("buyer_2"))

# %% [markdown]
# **Predict.** What efficiency do they reach, given plenty of turns: 25%, 50%, 75% or more?

# %%
for name, traders, quotes in [
    ("never at a loss", zero_intelligence, 30),
    ("never at a loss", zero_intelligence, 100),
    ("never at a loss", zero_intelligence, 1000),
    ("any price at all", None, 1000),  # with no policy, every action is as likely
]:
    env = Market(rounds=12, quotes_per_round=quotes)
    mt.record(env, traders, seed=0)
    print(f"{name:16} {quotes:4} quotes a round: efficiency {np.mean(env.efficiencies):.0%}")

# %% [markdown]
# <details><summary>Answer</summary>
#
# Over 95%, with 1,000 quotes a round. Gode and Sunder found this in 1993. Traders who also accept
# losses reach only about half.
#
# </details>
#
# The buyers with the highest values and the sellers with the lowest costs have the widest range of
# prices to quote, so their random quotes tend to meet first, and those are the trades that matter
# most. The efficiency comes from the auction, one constraint and enough time. Remember that when
# you judge a learning agent: **measure a random one first**, or you may credit it with the
# environment's work.
#
# The kit has this trader as `RandomTrader`.
#
# ## A price emerges
#
# Random traders trade with the right partners, but at widely scattered prices. Here is one that
# listens. It keeps a **margin**, the profit that it asks for, and has three habits.


# %%
class Listener:
    def __init__(self, seed):
        self.rng, self.margins = np.random.default_rng(seed), {}  # a margin for each seat

    def __call__(self, observation, agent):
        view = read_market(observation)
        side = -1 if view.is_buyer else +1  # a buyer profits below its limit, a seller above
        going = side * (view.price - view.limit)  # my margin if I traded at the latest price
        margin = going if view.first_turn else self.margins[agent]
        if view.trades_heard:
            margin += 0.3 * (going - margin)  # 1. others are trading: move towards their price
        elif not view.first_turn:
            margin -= 3 * self.rng.random()  # 2. nothing is trading: give a little away
        if view.traded:
            margin += 1.5 * self.rng.random()  # 3. I got a deal: ask for more next time
        self.margins[agent] = margin = max(margin, 0)
        return min(max(round(view.limit + side * margin), 1), 200)


# %% [markdown]
# Nothing in it mentions supply, demand or 100. It begins by believing the market's **opening
# price**, which we can set as wrongly as we like.
#
# **Predict.** If everybody starts out believing in 60, why would the price ever move?

# %%
experiments = [
    ("random", zero_intelligence, 60),
    ("listening, from 60", Listener(seed=0), 60),
    ("listening, from 170", Listener(seed=0), 170),
]
figure, axes = chart(8, 3, ncols=3, sharey=True)
for ax, (title, traders, opening) in zip(axes, experiments, strict=True):
    env = Market(rounds=30, opening_price=opening)
    mt.record(env, traders, seed=0)
    ax.plot([trade.price for trade in env.trades], ".", markersize=4)
    ax.axhline(env.equilibrium_price, color="grey", linestyle="--")
    ax.set(title=title, xlabel="trade")
axes[0].set_ylabel("price")
figure

# %% [markdown]
# <details><summary>Answer</summary>
#
# At 60, eight buyers want what only three sellers will sell. The five who get nothing see no more
# trades, so they raise their bids, and the next trade is a little higher. At 170 the same happens
# to the sellers. The pressure stops only where nobody who wants to trade is left out.
#
# </details>
#
# Each dot is one trade. The price is a fact about the whole group that none of its members
# computed.
#
# The kit's `AdaptiveTrader` is `Listener` with one more habit: when a rule refuses its quote, it
# moves towards the latest price. Does the price stay there? Here are a thousand rounds, 100,000
# quotes, in the plain AEC loop.

# %%
long_run, traders = Market(rounds=1000), AdaptiveTrader(seed=0)
long_run.reset(seed=0)
for agent in long_run.agent_iter():
    observation, reward, terminated, truncated, info = long_run.last()
    long_run.step(None if terminated or truncated else traders(observation, agent))

print(f"first round:     price {long_run.prices[0]:.1f}")
print(f"last 100 rounds: price {np.mean(long_run.prices[-100:]):.1f}", end=", ")
print(f"efficiency {np.mean(long_run.efficiencies[-100:]):.0%}")

# %% [markdown]
# Drag the slider under the charts to the start, and step through the early rounds. The two stepped
# lines are demand and supply, and the dots on them show who traded. While the price is too low,
# some of the green surplus is not gained.

# %%
mt.explore_market(long_run)

# %% [markdown]
# ## A cap against the free market
#
# A regulator, who makes the market's rules, wants to prevent sudden rises. A **price cap** is an
# upper limit. `PriceCap(0.2)` refuses any quote more than 20% above the price of the last trade. It
# is a rule of the hub, so we can try it on the very same traders.
#
# **Predict.** The market opens at the right price, 100. Does the cap change anything for the
# adaptive traders? For the random ones?


# %%
def trial(make_traders, rules, seed=0, **settings):
    """Play a market, and report on the second half of its rounds."""
    env = Market(rules, progress=False, **settings)
    mt.record(env, make_traders(seed=seed), seed=seed)
    series = [env.prices, env.volumes, env.efficiencies, env.refusals]
    price, trades, efficiency, refused = np.mean(np.array(series)[:, env.rounds // 2 :], axis=1)
    print(
        f"{make_traders.__name__:14} {'ruled' if rules else 'free':5}  price {price:3.0f}  "
        f"trades {trades:.1f}  efficiency {efficiency:4.0%}  "
        f"refused {refused / env.quotes_per_round:3.0%}"
    )
    return env


for rules in [[], [PriceCap(0.2)]]:
    trial(AdaptiveTrader, rules, rounds=30, opening_price=100)
for rules in [[], [PriceCap(0.2)]]:
    trial(RandomTrader, rules, rounds=16, opening_price=100, quotes_per_round=600)

# %% [markdown]
# <details><summary>Answer</summary>
#
# For the adaptive traders, almost nothing. For the random ones it pushes the price down, although
# nothing in the rule asks for that.
#
# </details>
#
# Among adaptive traders the cap refuses 20% of the quotes and achieves nothing: those were asks too
# high to trade anyway. Among random traders it works like a **ratchet**, which moves easily in only
# one direction. One trade can take the price down any distance, but up by only 20%. After a cheap
# trade most sellers cannot quote at all, and in this run the price fell to 65 and efficiency to
# 64%. But one run of random traders says little. Here is the same capped market with three other
# seeds.

# %%
for seed in [1, 2, 3]:
    trial(RandomTrader, [PriceCap(0.2)], seed, rounds=16, opening_price=100, quotes_per_round=600)

# %% [markdown]
# How far the price falls is a matter of luck: here it is between 45 and 91. But in every run it is
# below the free market's. A rule that was meant only to slow rises has lowered the price that
# sellers get.
#
# **Predict.** The market opens at 20, and the cheapest seller's cost is 25. What happens now?

# %%
for rules in [[], [PriceCap(0.2)]]:
    env = trial(AdaptiveTrader, rules, rounds=40, opening_price=20)
print([event for event in env.hub.log if event.agent == "seller_0"][-1])

# %% [markdown]
# <details><summary>Answer</summary>
#
# Nothing, for ever. The cap is 24, so no seller can quote without a loss. Only a trade can move the
# cap, and the cap prevents every trade.
#
# </details>
#
# It is like lesson 10's deadlock: each of two things waits for the other. So "what does a cap do?"
# has no one answer. The same rule did nothing, did harm, or stopped all trade, depending on the
# traders and on where they started.
#
# ## A shock to supply
#
# A harvest fails, and from round 20 every seller's cost is 40 higher.
#
# **Predict.** By how much does the price rise?

# %%
figure, (top, bottom) = chart(6.4, 4, nrows=2, sharex=True, height_ratios=[2, 1])
for name, rules in [("free", []), ("cap 20%", [PriceCap(0.2)]), ("cap 3%", [PriceCap(0.03)])]:
    env = Market(rules, rounds=45, opening_price=100, supply_shocks={20: 40})
    mt.record(env, AdaptiveTrader(seed=0), seed=0)
    top.plot(env.prices, label=name)
    bottom.plot(env.efficiencies)
    print(f"{name:8} efficiency in the ten rounds after: {np.mean(env.efficiencies[20:30]):.0%}")
top.plot(env.equilibrium_prices, "--", color="grey", drawstyle="steps-post", label="equilibrium")
top.set(ylabel="price")
top.legend(frameon=False)
bottom.set(xlabel="round", ylabel="efficiency")
print("new equilibrium:", env.equilibrium)
figure

# %% [markdown]
# <details><summary>Answer</summary>
#
# By 20, not 40. As the price climbs, the buyers with the lowest values drop out, so fewer sellers
# are needed, and those who remain are the cheaper ones. Buyers and sellers share the loss.
#
# </details>
#
# In the free market trade slows down at first, because the sellers add their old margins to their
# new costs. Then it finds 120 without being told. The tight cap slows this recovery: efficiency is
# 66%, against 80%. The loose cap, with 78%, makes little difference.
#
# ## Your own rule
#
# A market's rule is a hub's rule. A quote arrives as an action on the topic `"bids"` or `"asks"`,
# with the price as its content. Here is a cap that never moves, a **price ceiling**, like a legal
# limit on rents.
#
# **Predict.** With nothing allowed above 75, how many trades will there be in a round?


# %%
def ceiling(action, state):
    if action.content > 75:
        return "nothing may cost more than 75"


env = trial(AdaptiveTrader, [ceiling], rounds=40)
served = [env.limits[trade.buyer] for trade in env.trades if trade.round >= 20]
print(f"mean value to those served: {np.mean(served):.0f}")
print(f"mean of the four highest:   {np.mean(env.values[:4]):.0f}")

# %% [markdown]
# <details><summary>Answer</summary>
#
# Four: only four sellers have costs under 75. Eight buyers would like to buy at that price.
#
# </details>
#
# The ceiling does hold the price down, and efficiency falls to 69% for two reasons. There is a
# **shortage**: four trades instead of seven. And the four units no longer go to those who value
# them most (153 on average) but to whoever happens to be first (133), since nobody may offer more
# than 75.
#
# ## Your own trader
#
# A trader is a policy, so it can take one seat among others. This one is honest: it quotes its
# limit.
#
# **Predict.** In the seat that you played, with a value of 145, does honesty earn more or less than
# adapting?


# %%
def honest(observation, agent):
    return read_market(observation).limit


for name, mine in [("adaptive", AdaptiveTrader(seed=1)), ("honest", honest)]:
    env = Market(rounds=40, opening_price=100)
    seats = dict.fromkeys(env.possible_agents, AdaptiveTrader(seed=0)) | {"buyer_2": mine}
    profit = mt.record(env, seats, seed=0).returns["buyer_2"]
    print(f"{name:8} earns {profit / env.rounds:.1f} a round")

# %% [markdown]
# <details><summary>Answer</summary>
#
# Less. Its high bid gets it a trade, but whenever its bid is the one standing, it pays the full
# 145.
#
# </details>
#
# You will write a cleverer one in the exercises. Meanwhile, experiment. Each control above the
# charts starts a new run, with the one before left in grey. How many of the traders must adapt
# before the price settles? How tight must the cap be before it hurts them? A rule of your own gets
# a switch, so begin by turning `ceiling` off. To try a trader of your own, pass it as the second
# argument.

# %%
mt.explore_market(Market([ceiling], rounds=50))

# %% [markdown]
# ## Recap
#
# - A trade moves cash and stock, and creates surplus. The price only divides the surplus.
# - The equilibrium is where supply equals demand. No trader knows it, yet traders who adapt their
#   margins find it, and find it again after a shock.
# - Random traders who avoid losses are nearly as efficient, given time. Much of what looks like
#   intelligence can belong to the environment.
# - A rule's effect depends on the agents that it applies to. Test it on several kinds, from several
#   starts, and look at efficiency and refusals as well as at the price.
#
# **Further reading.** Smith, [*An Experimental Study of Competitive Market
# Behavior*](https://doi.org/10.1086/258609) (1962), ran such a market with students. Gode and
# Sunder, [*Allocative Efficiency of Markets with Zero-Intelligence
# Traders*](https://doi.org/10.1086/261868) (1993), ran it with random programs. The adaptive trader
# is a simplified form of the one in Cliff, [*Minimal-Intelligence Agents for Bargaining Behaviors
# in Market-Based Environments*](https://www.hpl.hp.com/techreports/97/HPL-97-91.html) (1997).
