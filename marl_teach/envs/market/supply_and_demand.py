"""Where supply meets demand, when each trader has one unit to buy or to sell."""

from collections.abc import Iterable
from typing import NamedTuple


class Equilibrium(NamedTuple):
    """What theory predicts for a market."""

    price: float  # the middle of the range of prices at which supply equals demand
    quantity: int  # the number of trades that gain something
    surplus: int  # the most that all the traders together can gain in a round


def find_equilibrium(values: Iterable[int], costs: Iterable[int]) -> Equilibrium:
    """Pair the keenest buyer with the cheapest seller, and so on while there is a gain."""
    demand, supply = sorted(values, reverse=True), sorted(costs)
    gains = [value - cost for value, cost in zip(demand, supply, strict=False) if value > cost]
    n = len(gains)
    # The price must suit the n pairs who trade, and tempt none of those who are left out.
    lowest = max(supply[:n] + demand[n:])
    highest = min(demand[:n] + supply[n:])
    return Equilibrium((lowest + highest) / 2, n, sum(gains))
