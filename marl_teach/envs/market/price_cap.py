"""A rule for the market. It is an ordinary hub rule: a quote is a message that holds a price."""

import math
import numbers
from dataclasses import dataclass

from marl_teach.envs.hub.events import Action, State


@dataclass(frozen=True)
class PriceCap:
    """Refuses a bid or an ask that is more than `rise` above the current price: 0.2 means 20%.

    The current price is that of the last trade, so the cap moves with every trade.

    >>> cap = PriceCap(0.2)
    >>> print(cap(Action("buyer_0", "publish", "bids", 120), {"price": 100}))
    None
    >>> cap(Action("buyer_0", "publish", "bids", 121), {"price": 100})
    '121 is more than 20% above the current price, 100'
    """

    rise: float = 0.2

    def __post_init__(self) -> None:
        if not (isinstance(self.rise, numbers.Real) and 0 <= self.rise < math.inf):
            raise ValueError(
                f"rise is a fraction, 0 or more: 0.2 for 20%. It is not {self.rise!r}."
            )

    def __call__(self, action: Action, state: State) -> str | None:
        """The reason to refuse this action, or None to accept it. The hub calls this."""
        if action.kind != "publish" or action.topic not in ("bids", "asks"):
            return None
        quote, price = action.content, state["price"]
        if quote > price * (1 + self.rise) + 1e-9:  # 100 * 1.15 is a hair under 115 in floats
            return f"{quote} is more than {100 * self.rise:g}% above the current price, {price}"
        return None

    def __repr__(self) -> str:
        return f"PriceCap({self.rise})"
