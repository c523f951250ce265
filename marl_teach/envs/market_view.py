"""A trader's observation, with a name for each number."""

from typing import Any, NamedTuple

import numpy as np


class MarketView(NamedTuple):
    """All that one trader knows. The observation is these numbers, in this order."""

    is_buyer: int  # 1 for a buyer, 0 for a seller
    limit: int  # my private value or cost: beyond this price I make a loss
    price: int  # of the last trade; before there is one, the opening price
    best_bid: int  # the highest bid that stands, or 0 if there is none
    best_ask: int  # the lowest ask that stands, or 0 if there is none
    round: int  # counted from 0
    quotes_left: int  # turns left in this round, for all the traders together
    first_turn: int  # 1 until I have had a turn in this episode
    trades_heard: int  # anybody's trades since my last turn
    traded: int  # 1 if one of those was mine
    refused: int  # 1 if a rule refused my last quote


def read_market(observation: Any) -> MarketView:
    """Name the numbers in a `Market` observation.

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
