"""The double auction itself: a subscriber on a hub, which matches quotes and settles trades."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from marl_teach.envs.hub.events import Action
from marl_teach.envs.hub.hub import Hub, Rule

MAX_PRICE = 200
LOG_SIZE = 5_000  # a thousand rounds make a third of a million events, so keep only the latest
EMPTY_BOOK = {"best bid": None, "best ask": None}


class Trade(NamedTuple):
    """One unit changing hands."""

    round: int
    buyer: str
    seller: str
    price: int


class Auction:
    """Keeps the best bid and the best ask, each as (price, agent), and trades when they meet.

    Everything public lives in the hub's state. Nobody's value or cost is known here.
    """

    def __init__(
        self, buyers: Sequence[str], sellers: Sequence[str], rules: Iterable[Rule], price: int
    ) -> None:
        # Every round starts with a unit for each seller, and enough for any price for each buyer.
        self._morning = {f"cash of {buyer}": MAX_PRICE for buyer in buyers}
        self._morning |= {f"cash of {seller}": 0 for seller in sellers}
        self._morning |= {f"stock of {buyer}": 0 for buyer in buyers}
        self._morning |= {f"stock of {seller}": 1 for seller in sellers}
        state = {"round": 0, "price": price} | EMPTY_BOOK | self._morning
        self.hub = Hub(rules, state, log_size=LOG_SIZE)
        self.hub.subscribe("auctioneer", "bids", self._hear_bid)
        self.hub.subscribe("auctioneer", "asks", self._hear_ask)

    def open_round(self, number: int) -> None:
        state = self.hub.state
        wanted = {"round": number} | EMPTY_BOOK | self._morning
        self.hub.override({key: value for key, value in wanted.items() if state[key] != value})

    def _hear_bid(self, bid: Action) -> None:
        best_bid, best_ask = self.hub.state["best bid"], self.hub.state["best ask"]
        if best_ask and bid.content >= best_ask[0]:
            self._settle(buyer=bid.agent, seller=best_ask[1], price=best_ask[0])
        elif not best_bid or bid.content > best_bid[0]:
            self.hub.override({"best bid": (bid.content, bid.agent)})

    def _hear_ask(self, ask: Action) -> None:
        best_bid, best_ask = self.hub.state["best bid"], self.hub.state["best ask"]
        if best_bid and ask.content <= best_bid[0]:
            self._settle(buyer=best_bid[1], seller=ask.agent, price=best_bid[0])
        elif not best_ask or ask.content < best_ask[0]:
            self.hub.override({"best ask": (ask.content, ask.agent)})

    def _settle(self, buyer: str, seller: str, price: int) -> None:
        state = self.hub.state
        transfers = {
            f"cash of {buyer}": -price,
            f"cash of {seller}": +price,
            f"stock of {buyer}": +1,
            f"stock of {seller}": -1,
        }
        holdings = {key: state[key] + amount for key, amount in transfers.items()}
        self.hub.override(holdings | {"price": price} | EMPTY_BOOK)
        self.hub.announce("trades", Trade(state["round"], buyer, seller, price))
