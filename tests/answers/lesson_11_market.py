import math

import numpy as np

from marl_teach.envs import read_market
from tests.answers import right, wrong


@right("smith_alpha")
def as_a_distance(prices, equilibrium):
    return 100 * math.dist(prices, [equilibrium] * len(prices)) / len(prices) ** 0.5 / equilibrium


@wrong("smith_alpha", "spread")
def standard_deviation(prices, equilibrium):
    return 100 * np.std(prices) / equilibrium


@wrong("smith_alpha", "unscaled")
def in_money(prices, equilibrium):
    return as_a_distance(prices, equilibrium) * equilibrium / 100


@wrong("smith_alpha", "no-squares")
def mean_distance(prices, equilibrium):
    return 100 * np.mean(np.abs(np.subtract(prices, equilibrium))) / equilibrium


@wrong("best_surplus", "gain")
def counts_the_trades(values, costs):
    return sum(v > c for v, c in zip(sorted(values)[::-1], sorted(costs), strict=False))


@right("best_surplus")
def best_number_of_trades(values, costs):
    counts = range(min(len(values), len(costs)) + 1)
    return max(sum(sorted(values)[::-1][:n]) - sum(sorted(costs)[:n]) for n in counts)


@wrong("best_surplus", "losing-trades")
def everybody_trades(values, costs):
    return sum(v - c for v, c in zip(sorted(values)[::-1], sorted(costs), strict=False))


@wrong("best_surplus", "pairing")
def unsorted(values, costs):
    return sum(max(v - c, 0) for v, c in zip(values, costs, strict=False))


@right("must_improve")
def mirrored(action, state, least=5):
    sign, mine, theirs = (1, "bid", "ask") if action.topic == "bids" else (-1, "ask", "bid")
    mine, theirs = state[f"best {mine}"], state[f"best {theirs}"]
    if mine is None or (theirs is not None and sign * (action.content - theirs[0]) >= 0):
        return None
    return "improve on it" if sign * (action.content - mine[0]) < least else None


@wrong("must_improve", "blocks-a-trade")
def no_exception_for_trades(action, state):
    return mirrored(action, state | {"best ask" if action.topic == "bids" else "best bid": None})


@wrong("must_improve", "exactly-five")
def more_than_five(action, state):
    return mirrored(action, state, least=6)


@right("sniper")
def quotes_its_limit(observation, agent):
    view = read_market(observation)
    least = 20 if view.quotes_left > 25 else 1
    if agent.startswith("buyer"):
        return view.limit if 0 < view.best_ask <= view.limit - least else 0
    return view.limit if view.best_bid >= view.limit + least else 0


@wrong("sniper", "nothing-stands")
def takes_a_missing_ask(observation, agent):
    view = read_market(observation)
    if view.is_buyer and view.best_ask == 0:
        return view.limit
    return quotes_its_limit(observation, agent)


@wrong("sniper", "last-minute")
def never_hurries(observation, agent):
    return quotes_its_limit(read_market(observation)._replace(quotes_left=99), agent)


@wrong("sniper", "beyond-limit")
def makes_sure_of_it(observation, agent):
    return quotes_its_limit(observation, agent) and (200 if agent.startswith("buyer") else 1)


def auctioneer(quotes, lapse=True, later_price=False):
    book, trades = {"b": [], "s": []}, []
    for agent, price in quotes:
        if price:
            book[agent[0]].append((agent, price))
        if book["b"] and book["s"]:
            buyer, bid = max(book["b"], key=lambda quote: quote[1])
            seller, ask = min(book["s"], key=lambda quote: quote[1])
            if bid >= ask:
                standing = ask if agent == buyer else bid
                trades.append([buyer, seller, price if later_price else standing])
                for side in book.values():
                    side[:] = [q for q in side if not lapse and q[0] not in (buyer, seller)]
    return trades


@right("match_quotes")
def with_a_whole_book(quotes):
    return auctioneer(quotes)


@wrong("match_quotes", "lapse")
def keeps_old_quotes(quotes):
    return auctioneer(quotes, lapse=False)


@wrong("match_quotes", "price")
def at_the_later_price(quotes):
    return auctioneer(quotes, later_price=True)
