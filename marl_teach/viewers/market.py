"""`mt.explore_market`: change the rules and the traders, and see what the market does."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from marl_teach.agents.traders import AdaptiveTrader, RandomTrader
from marl_teach.arena.driver import drive
from marl_teach.arena.policies import Players, Policies, Policy
from marl_teach.drawing.pictures import to_picture
from marl_teach.envs import hub
from marl_teach.envs.hub import Action, Rule
from marl_teach.envs.market import (
    MAX_PRICE,
    Market,
    PriceCap,
    copy_if_possible,
    find_equilibrium,
    shifted_costs,
)
from marl_teach.runtime.arguments import pick_seed
from marl_teach.runtime.watchdog import call_within
from marl_teach.viewers.base import MOVE_SECONDS, Viewer, in_words, script
from marl_teach.viewers.modules import pack
from marl_teach.viewers.wording import title_of

MOST_ROUNDS = 5_000
HISTORY = 5  # earlier rounds whose earnings a seat lists
SLICE = 0.25  # seconds of trading between one look at the page's requests and the next
FIRST_SLICE = 0.05  # shorter, so that a control is seen to work at once
HEAD_START = 6_000  # quotes played before the viewer appears, so that a saved page has a picture


def explore_market(
    market: Any = None, traders: Policies = None, *, seat: str | None = None, seed: int | None = 0
) -> "MarketViewer":
    """Show supply and demand, prices, efficiency and refusals, with controls for the rules.

    A `market` that has been played is shown as it stands. Otherwise, and whenever you move a
    control, a copy of it is played, so yours is never changed. `traders`, one policy or a dict by
    agent, take the place of the adaptive traders. Name a `seat` to do its quoting yourself.
    Each run starts with new copies of the rules, so only what they keep in globals carries over.

    >>> import marl_teach as mt
    >>> viewer = explore_market(mt.envs.Market(rounds=5), mt.agents.RandomTrader(seed=0))
    >>> len(viewer.market.prices)
    5
    """
    market = Market(rounds=60) if market is None else market
    market = getattr(getattr(market, "env", market), "unwrapped", market)  # an Episode has one too
    if not isinstance(market, Market):
        raise TypeError(
            f"mt.explore_market takes a market, like envs.Market(rounds=50), not {market!r:.60}."
        )
    if market.rounds > MOST_ROUNDS:
        raise ValueError(
            f"The viewer shows up to {MOST_ROUNDS:,} rounds, and this has {market.rounds:,}. "
            "Make one with fewer, or plot its .prices yourself."
        )
    driver = drive(market)
    driver.require_seat(seat)
    Players(driver, traders, 0)  # refuse what is not a policy now, under the cell
    return MarketViewer(market, traders, seat, pick_seed(seed))


class MarketViewer(Viewer):
    """The widget that `explore_market` returns. `market` is the run on show.

    A run is played a little at a time, so that the page never waits. It has copies of the rules
    and the traders, so the same settings give the same run.
    """

    _esm = script("market")

    def __init__(self, market: Market, traders: Policies, seat: str | None, seed: int) -> None:
        super().__init__()
        self.market = self._model = market
        self._traders = traders
        self._driver = drive(market)  # never reset, so nobody acts in a market played elsewhere
        cap, others = _split_rules(market.rules)
        self._settings: dict[str, Any] = {  # what the page can change
            "cap_on": cap is not None,
            "cap": 20 if cap is None else round(100 * float(cap.rise), 9),  # per cent
            "rules_on": [True] * len(others),  # a switch for each of the market's other rules
            "mix": 100,  # per cent of the seats that adapt; the rest quote at random
            "opening": market.opening_price,
            "quotes": market.quotes_per_round,
            "shock": market.supply_shocks.get(market.rounds // 2, 0),  # added to every cost
            "seat": seat,
            "seed": seed,
        }
        self._before: list[float | None] = []  # the prices of the run before, to compare with
        self._problem = self._news = ""
        if market.prices and seat is None:
            self._publish()
        else:
            self._restart(seconds=MOVE_SECONDS / 2)

    def on_change(self, **changes: Any) -> None:
        """A control has moved: start again."""
        if len(self.market.prices) == self.market.rounds:
            self._before = _mean_prices(self.market)
        self._settings |= changes
        self._restart(FIRST_SLICE)

    def on_advance(self) -> None:
        """Trade for a little longer. The page keeps asking for as long as there is more."""
        if not self._problem:
            self._play(SLICE, len(self.market.trades))

    def on_quote(self, price: int, revision: int) -> None:
        """Quote from the learner's seat; a price of 0 passes."""
        if not self._is_my_turn() or revision != self.view["revision"]:
            return  # the click was meant for a turn that has gone
        trades_before = len(self.market.trades)
        call_within(MOVE_SECONDS, self._driver.step, price)
        refused = self.market.infos.get(self._settings["seat"], {}).get("refused")
        said = f"You quoted {price}." if price else "You passed."
        self._news = f"Refused by {refused}." if refused else said
        self._play(SLICE, trades_before)

    def on_leave(self) -> None:
        """Hand the seat back to a trader, and let the market run on from here."""
        self._settings["seat"] = None
        self.on_advance()

    def _is_my_turn(self) -> bool:
        return self._settings["seat"] in self._driver.acting

    def _is_others_turn(self) -> bool:
        return bool(self._driver.acting) and not self._is_my_turn()

    def _restart(self, seconds: float) -> None:
        market = _market_like(self._model, self._settings)
        driver, seed, mix = drive(market), self._settings["seed"], self._settings["mix"]
        driver.reset(seed)
        traders = copy_if_possible(self._traders, {id(self._model): self._model})
        given = Players(driver, traders, seed)
        adaptive, random = AdaptiveTrader(seed), RandomTrader(seed + 1)
        seats: dict[str, Policy] = {}
        for n, agent in enumerate(market.possible_agents):
            adapts = (n + 1) * mix // 100 > n * mix // 100  # evenly spread
            seats[agent] = (given.policy(agent) or adaptive) if adapts else random
        self.market, self._driver, self._players = market, driver, Players(driver, seats, seed)
        self._problem = self._news = ""
        self._play(seconds, trades_before=0)

    def _play(self, seconds: float, trades_before: int) -> None:
        """Let the traders quote until it is the learner's turn, the end, or either limit."""

        def trade() -> None:
            deadline, quotes = time.monotonic() + seconds, 0
            while quotes < HEAD_START and self._is_others_turn() and time.monotonic() < deadline:
                self._driver.step(self._players.action())
                quotes += 1

        try:
            call_within(MOVE_SECONDS, trade)
        except (Exception, KeyboardInterrupt) as error:
            self._problem = f"{in_words(error)}\nChange a setting, or press New run."
        seat = self._settings["seat"]
        for _, buyer, seller, price in self.market.trades[trades_before:]:
            if seat in (buyer, seller):
                self._news += f" You {'bought' if seat == buyer else 'sold'} at {price}."
        self._publish()

    def _publish(self) -> None:
        market, seat = self.market, self._settings["seat"]
        self._seated = seat is not None and bool(self._driver.acting)
        adaptive = "Your traders" if isinstance(self._traders, Mapping) else title_of(self._traders)
        self.view = {
            "revision": self.view.get("revision", 0) + 1,
            "settings": dict(self._settings),
            "rules": [hub.name_of(rule) for rule in _split_rules(self._model.rules)[1]],
            "traders": "Adaptive" if self._traders is None else adaptive,
            "agents": market.possible_agents,
            "rounds": market.rounds,
            "recorded": market is self._model,
            "running": self._is_others_turn() and not self._problem,
            "problem": self._problem,
            "desk": None if seat is None else self._desk(seat),
            "results": pack(_results(market, secret=self._seated) | {"before": self._before}),
        }

    def _desk(self, seat: str) -> dict[str, Any]:
        """What the learner sees from their seat."""
        return {
            "open": self._seated,
            "myTurn": self._is_my_turn() and not self._problem,
            "buys": seat in self.market.buyers,
            "limit": self.market.limits[seat],
            "position": _position(self.market, seat),
            "profit": self._driver.returns[seat],
            "news": self._news,
            "picture": to_picture(self.market.scene(seat)),
        }

    def _still(self) -> Any:
        from marl_teach.drawing.plots import chart

        if self._seated or not self.market.prices:
            return to_picture(self.market.scene(self._settings["seat"]))
        figure, axes = chart(6.4, 2.6)
        prices = np.array(_mean_prices(self.market), float)
        axes.plot(prices, ".-", markersize=3, label="mean price")
        axes.plot(self.market.equilibrium_prices, "--", label="equilibrium")
        axes.set(xlabel="round", ylabel="price")
        axes.legend(frameon=False)
        return figure._repr_png_()


def _split_rules(rules: Sequence[Rule]) -> tuple[PriceCap | None, list[Rule]]:
    """The cap that the slider controls, if there is one, and the rest."""
    cap = next((rule for rule in rules if type(rule) is PriceCap), None)
    return cap, [rule for rule in rules if rule is not cap]


def _market_like(model: Market, settings: dict[str, Any]) -> Market:
    """A fresh market, as the viewer's switches and sliders describe it."""
    _, others = _split_rules(model.fresh_rules())
    rules = [rule for rule, on in zip(others, settings["rules_on"], strict=True) if on]
    return Market(
        [PriceCap(settings["cap"] / 100), *rules] if settings["cap_on"] else rules,
        model.rounds,
        settings["quotes"],
        values=model.values,
        costs=model.costs,
        opening_price=settings["opening"],
        supply_shocks=model.supply_shocks | {model.rounds // 2: settings["shock"]},
        progress=False,
    )


def _position(market: Market, seat: str) -> dict[str, Any]:
    """What a trader holds, may quote, and has earned in each round so far."""
    buys, state = seat in market.buyers, market.hub.state
    caps = [rule for rule in market.rules if type(rule) is PriceCap]
    quotes = (Action(seat, "publish", "bids", price) for price in range(1, MAX_PRICE + 1))
    prices = {each.round: each.price for each in market.trades if seat in (each.buyer, each.seller)}
    history: list[list[int | None]] = []  # round, price and gain
    for number in range(max(0, state["round"] - HISTORY), state["round"] + 1):
        price = prices.get(number)
        if price is not None and buys:
            history.append([number, price, market.limits[seat] - price])
        elif price is not None:
            costs = shifted_costs(market.costs, market.supply_shocks, number)
            history.append([number, price, price - costs[market.sellers.index(seat)]])
        elif number < state["round"]:
            history.append([number, None, 0])
    standing = state["best ask" if buys else "best bid"]
    return {
        "round": state["round"],
        "cash": market.cash[seat],
        "stock": market.stock[seat],
        "highest": max(q.content for q in quotes if not any(cap(q, state) for cap in caps)),
        # A learner's rule may count how often it is asked, so it is named and not tried.
        "otherRules": [hub.name_of(rule) for rule in market.rules if type(rule) is not PriceCap],
        "standing": standing and standing[0],
        "history": history,
    }


def _mean_prices(market: Market) -> list[float | None]:
    """None for a round with no trade, in which `market.prices` repeats the price before."""
    traded = {trade.round for trade in market.trades}
    return [round(price, 1) if n in traded else None for n, price in enumerate(market.prices)]


def _results(market: Market, secret: bool) -> dict[str, Any]:
    """Each finished round. With `secret`, nothing that gives away the others' values and costs."""
    seats = {agent: n for n, agent in enumerate(market.possible_agents)}
    trades: list[list[list[int]]] = [[] for _ in market.prices]
    for number, buyer, seller, price in market.trades:
        if number < len(trades):
            trades[number].append([seats[buyer], seats[seller], price])
    results = {
        "prices": _mean_prices(market),
        "efficiencies": [round(share, 3) for share in market.efficiencies],
        "refusals": market.refusals,
        "trades": trades,
    }
    if secret:
        return results
    eras = []  # a new one begins at each shock
    for start in sorted({0, *market.supply_shocks}):
        costs = shifted_costs(market.costs, market.supply_shocks, start)
        equilibrium = find_equilibrium(market.values, costs)
        eras.append({"start": start, "costs": costs} | equilibrium._asdict())
    return results | {"values": market.values, "eras": eras}
