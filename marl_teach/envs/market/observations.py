"""A trader's observation, with a name for each number."""

from typing import Any, NamedTuple

import numpy as np


class MarketView(NamedTuple):
    """All that one trader knows. `read_market` says what each number means."""

    is_buyer: int
    limit: int
    price: int
    best_bid: int
    best_ask: int
    round: int
    quotes_left: int
    first_turn: int
    trades_heard: int
    traded: int
    refused: int


def read_market(observation: Any) -> MarketView:
    """Name the numbers in a `Market` observation. They are, in order:

    is_buyer: 1 for a buyer, 0 for a seller
    limit: my private value or cost; beyond this price I make a loss
    price: that of the last trade; before there is one, the opening price
    best_bid, best_ask: the highest bid and the lowest ask that stand; 0 if there is none
    round: counted from 0
    quotes_left: turns left in this round, for all the traders together
    first_turn: 1 until I have had a turn in this episode
    trades_heard: anybody's trades since my last turn
    traded: 1 if one of those was mine
    refused: 1 if a rule refused my last quote

    >>> from marl_teach.envs import Market
    >>> env = Market(values=[150], costs=[50], opening_price=80)
    >>> env.reset(seed=0)
    >>> view = read_market(env.observe("buyer_0"))
    >>> view.is_buyer, view.limit, view.price
    (1, 150, 80)
    """
    numbers = np.asarray(observation)
    if numbers.shape != (len(MarketView._fields),):
        raise ValueError(
            f"A Market's observation is {len(MarketView._fields)} numbers, and this is "
            f"{observation!r:.80}. Traders can play only envs.Market."
        )
    return MarketView._make(numbers.tolist())
