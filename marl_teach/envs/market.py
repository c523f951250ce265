"""A double auction, built on a `Hub`.

`Auction` matches the quotes, `Market` is the AEC environment around it, and `PriceCap` is a rule.
"""

import copy
import inspect
import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from types import CellType, FunctionType, MethodType
from typing import Any, NamedTuple, TypeVar

import numpy as np
from gymnasium import spaces
from tqdm import tqdm

from marl_teach.drawing import AGENT_COLORS, Circle, Line, Rect, Scene, Shape, Text
from marl_teach.envs.base.aec import AECGame, aec_metadata
from marl_teach.envs.base.game import illegal_action, whole_number
from marl_teach.envs.hub import ACCEPTED, Action, Hub, Rule, State, Verdict, require_rules
from marl_teach.runtime.arguments import generator, require_count
from marl_teach.runtime.notebook import progress_bar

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
        self._endowments = {f"cash of {buyer}": MAX_PRICE for buyer in buyers}
        self._endowments |= {f"cash of {seller}": 0 for seller in sellers}
        self._endowments |= {f"stock of {buyer}": 0 for buyer in buyers}
        self._endowments |= {f"stock of {seller}": 1 for seller in sellers}
        state = {"round": 0, "price": price} | EMPTY_BOOK | self._endowments
        self.hub = Hub(rules, state, log_size=LOG_SIZE)
        self.hub.subscribe("auctioneer", "bids", self._hear_bid)
        self.hub.subscribe("auctioneer", "asks", self._hear_ask)

    def open_round(self, number: int) -> None:
        state = self.hub.state
        wanted = {"round": number} | EMPTY_BOOK | self._endowments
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


VALUES = (175, 160, 145, 132, 120, 110, 102, 95, 55, 35)
COSTS = (25, 40, 55, 68, 80, 90, 98, 105, 145, 165)
PASS = 0
MAX_TRADERS = 500  # on each side
MAX_ROUNDS = MAX_QUOTES = 1_000_000
LONG_RUN = 20_000  # quotes in an episode that deserves a progress bar
BAR_DELAY = 0.3  # seconds of play before that bar appears


class Market(AECGame):
    """Buyers and sellers quote prices, round after round, as a PettingZoo `AECEnv`.

    In each round a seller can sell one unit, at a private cost, and a buyer can buy one, of private
    value. Those who have not yet traded take turns, in shuffled order. A quote that meets the best
    one from the other side trades at that earlier quote's price, and then all quotes lapse.

    Agents: `buyer_0`... for each of `values`, and `seller_0`... for each of `costs`.
    Actions: a price from 1 to 200, or 0 to pass. A quote that a rule refuses wastes the turn,
        and `info["refused"]` gives the reason.
    Observation: int32 (11,). `envs.read_market(observation)` names the numbers.
    Rewards: value - price for the buyer, and price - cost for the seller, when they trade.
    Ending: everybody is truncated after `rounds` rounds of up to `quotes_per_round` turns.

    A quote reaches `rules` as a message on "bids" or "asks" whose content is the price; see `Hub`.
    `supply_shocks={50: 30}` adds 30 to every cost from round 50 on, within 1 to 200.
    A long run shows a progress bar, unless `progress` is False.

    Each finished round adds an entry to these lists:
        prices: the mean price of its trades; if there were none, the price that still stands
        efficiencies: the surplus gained, as a fraction of the most possible (1 if that is nothing)
        volumes, refusals: the numbers of trades and of refused quotes
        equilibrium_prices: what `equilibrium_price` was at the time
    `trades` has every trade, `hub.state` the quotes, cash and stock, and `hub.log` recent events.
    Each reset clears them all, and makes a new `hub`. A rule that is an object gets back the
    attributes that it had before the run, so that one run cannot affect the next.

    >>> import marl_teach as mt
    >>> env = Market(rules=[mt.envs.PriceCap(0.2)], rounds=30)
    >>> _ = mt.record(env, mt.agents.AdaptiveTrader(seed=0), seed=0)
    >>> env.equilibrium_price, len(env.prices), env.prices[0] < 80 < env.prices[-1]
    (100.0, 30, True)
    """

    metadata = aec_metadata("marl_teach_market_v0", fps=10, kind="mixed", hidden=True)
    action_names = ("pass", *(f"quote {price}" for price in range(1, MAX_PRICE + 1)))
    _waiting: list[str]  # who has yet to trade in this round
    _queue: list[str]  # those of them who have yet to have their turn
    _surplus: int  # gained so far in this round

    def __init__(
        self,
        rules: Iterable[Rule] = (),
        rounds: int = 1000,
        quotes_per_round: int = 100,
        *,
        values: Iterable[int] = VALUES,
        costs: Iterable[int] = COSTS,
        opening_price: int = 60,
        supply_shocks: Mapping[int, int] | None = None,
        progress: bool = True,
        render_mode: str | None = None,
    ) -> None:
        self._choose_render_mode(render_mode)
        self.rules = require_rules(rules)
        self._memory: RuleMemory | None = None  # made at the first quote of a run
        self.rounds = require_count("rounds", rounds, 1, MAX_ROUNDS)
        self.quotes_per_round = require_count("quotes_per_round", quotes_per_round, 1, MAX_QUOTES)
        self.values, self.costs = _limits("values", values), _limits("costs", costs)
        self.opening_price = require_count("opening_price", opening_price, 1, MAX_PRICE)
        self.supply_shocks = _shocks(supply_shocks, self.rounds)
        self.progress = progress
        self.max_episode_steps = self.rounds * self.quotes_per_round

        self.buyers = [f"buyer_{n}" for n in range(len(self.values))]
        self.sellers = [f"seller_{n}" for n in range(len(self.costs))]
        self._topics = dict.fromkeys(self.buyers, "bids") | dict.fromkeys(self.sellers, "asks")
        prices, most_trades = [MAX_PRICE] * 4, self.rounds * len(self.buyers)
        high = np.array([1, *prices, self.rounds, self.quotes_per_round, 1, most_trades, 1, 1])
        seen, chosen = spaces.Box(0, high, dtype=np.int32), spaces.Discrete(MAX_PRICE + 1)
        self._set_spaces(self.buyers + self.sellers, seen, chosen)
        self._rng = np.random.default_rng()
        self._bar = self._new_bar(wanted=False)
        self._clear()

    @property
    def equilibrium_price(self) -> float:
        """The price at which supply equals demand, with the costs as they are now."""
        return self.equilibrium.price

    @property
    def cash(self) -> dict[str, int]:
        """Each trader's money. A buyer starts every round with 200, and a seller with none."""
        return {agent: self.hub.state[f"cash of {agent}"] for agent in self.possible_agents}

    @property
    def stock(self) -> dict[str, int]:
        """Each trader's units. A seller starts every round with one, and a buyer with none."""
        return {agent: self.hub.state[f"stock of {agent}"] for agent in self.possible_agents}

    def _clear(self) -> None:
        self.prices: list[float] = []
        self.efficiencies: list[float] = []
        self.volumes: list[int] = []
        self.refusals: list[int] = []
        self.equilibrium_prices: list[float] = []
        self.trades: list[Trade] = []
        self.limits = dict(zip(self.possible_agents, self.values + self.costs, strict=True))
        self._heard: dict[str, int] = {}  # how many trades there had been at each one's last turn
        self._traded: set[str] = set()  # who has traded since their last turn
        if self._memory is not None:
            self._memory.rewind()
            self._memory = None
        self._auction = Auction(self.buyers, self.sellers, self.rules, self.opening_price)
        self.hub = self._auction.hub
        self.hub.subscribe("ledger", "trades", self._enter_trade)
        self._open_round(0)

    def _start(self, seed: int | None) -> None:
        if seed is not None:
            self._rng = generator(seed)
        self._bar.close()
        self._bar = self._new_bar(wanted=self.progress and self.max_episode_steps >= LONG_RUN)
        self._clear()
        self._pass_turn()

    def _new_bar(self, wanted: bool) -> tqdm:
        """The bar belongs to the environment, so that it appears whoever runs the loop."""
        return progress_bar(
            "Trading", self.rounds, "rounds", disable=not wanted, delay=BAR_DELAY, leave=True
        )

    def __getstate__(self) -> dict[str, Any]:  # a live bar cannot be copied, so a copy is silent
        return vars(self) | {"_bar": self._new_bar(wanted=False)}

    def observe(self, agent: str) -> np.ndarray:
        """What this trader knows, as numbers. `envs.read_market` names them."""
        state = self.hub.state
        bid, ask = state["best bid"], state["best ask"]
        view = MarketView(
            is_buyer=self._topics[self._known(agent)] == "bids",
            limit=self.limits[agent],
            price=state["price"],
            best_bid=bid[0] if bid else 0,
            best_ask=ask[0] if ask else 0,
            round=state["round"],
            quotes_left=self._quotes_left,
            first_turn=agent not in self._heard,
            trades_heard=len(self.trades) - self._heard.get(agent, 0),
            traded=agent in self._traded,
            refused="refused" in self.infos.get(agent, ()),
        )
        return np.array(view, np.int32)

    def _play(self, agent: str, action: Any) -> dict[str, float] | None:
        price, trades_before = _read_quote(agent, action), len(self.trades)
        info = {}
        verdict = ACCEPTED if price == PASS else self._quote(agent, price)
        if not verdict:
            info["refused"] = f"{verdict.rule}: {verdict.reason}"
            self._refused += 1
        self.infos[agent], self._heard[agent] = info, trades_before
        self._traded.discard(agent)
        rewards = self._rewards_for(self.trades[-1]) if len(self.trades) > trades_before else None

        self._quotes_left -= 1
        if self._quotes_left == 0 or not self._waiting:
            self._close_round()
        self._pass_turn()
        return rewards

    def _quote(self, agent: str, price: int) -> Verdict:
        if self._memory is None:
            self._memory = RuleMemory(self.rules, shared=[self, self.hub])
        try:
            return self.hub.publish(agent, self._topics[agent], price)
        finally:
            self._memory.after_quote()

    def fresh_rules(self) -> tuple[Rule, ...]:
        """Copies of `rules` that remember nothing of this run, for use in another market."""
        rules = tuple(self.rules)
        if self._memory is not None and self._memory.rules == rules:  # they were not replaced
            rules = self._memory.originals
        return _copy_rules(rules, shared=[self, self.hub])

    def _enter_trade(self, message: Action) -> None:
        self.trades.append(message.content)

    def _rewards_for(self, trade: Trade) -> dict[str, float]:
        _, buyer, seller, price = trade
        gains = {buyer: self.limits[buyer] - price, seller: price - self.limits[seller]}
        self._surplus += sum(gains.values())
        self._round_prices.append(price)
        self._traded.update(gains)
        self._waiting = [agent for agent in self._waiting if agent not in gains]
        self._queue = [agent for agent in self._queue if agent not in gains]
        return {agent: float(gain) for agent, gain in gains.items()}

    def _pass_turn(self) -> None:
        if len(self.prices) == self.rounds:
            self.truncations = dict.fromkeys(self.agents, True)
            self.agent_selection = self.agents[0]
            return
        if not self._queue:  # everybody who still wants to trade gets a turn before anybody's next
            self._queue = self._waiting[:]
            self._rng.shuffle(self._queue)
        self.agent_selection = self._queue.pop()

    def _open_round(self, number: int) -> None:
        if number == 0 or number in self.supply_shocks:
            costs = shifted_costs(self.costs, self.supply_shocks, number)
            self.limits.update(zip(self.sellers, costs, strict=True))
            self.equilibrium = find_equilibrium(self.values, costs)
        self._auction.open_round(number)
        self._waiting, self._queue = self.possible_agents[:], []
        self._round_prices: list[int] = []
        self._quotes_left, self._surplus, self._refused = self.quotes_per_round, 0, 0

    def _close_round(self) -> None:
        trade_prices, best = self._round_prices, self.equilibrium.surplus
        if trade_prices:
            self.prices.append(sum(trade_prices) / len(trade_prices))
        else:
            self.prices.append(float(self.hub.state["price"]))
        self.efficiencies.append(self._surplus / best if best else float(self._surplus == 0))
        self.volumes.append(len(trade_prices))
        self.refusals.append(self._refused)
        self.equilibrium_prices.append(self.equilibrium_price)
        self._bar.update()
        if len(self.prices) < self.rounds:
            self._open_round(len(self.prices))
        else:
            self._bar.close()

    def scene(self, agent: str | None = None) -> Scene:
        """The trading floor. From a trader's seat, nobody else's value or cost is shown."""
        shown = self.limits if agent is None else {self._known(agent): self.limits[agent]}
        return draw_market(self.hub.state, shown, self._round_prices)

    def text(self) -> str:
        """What anybody on the floor can see."""
        state = self.hub.state
        lines = [f"round {state['round']}, price {state['price']}, trades at {self._round_prices}"]
        for name in ("best bid", "best ask"):
            quote = "{} from {}".format(*state[name]) if state[name] else "none"
            lines.append(f"{name}: {quote}")
        return "\n".join(lines)

    def close(self) -> None:
        """Take down the progress bar of a run that was cut short."""
        self._bar.close()
        super().close()


def shifted_costs(costs: Iterable[int], shocks: Mapping[int, int], number: int) -> list[int]:
    """The costs in the round with this number, after every shock so far."""
    shift = sum(change for when, change in shocks.items() if when <= number)
    return [min(max(cost + shift, 1), MAX_PRICE) for cost in costs]


def _read_quote(agent: str, action: Any) -> int:
    price = whole_number(action)
    if not PASS <= price <= MAX_PRICE:
        wanted = f"a price from 1 to {MAX_PRICE} (use round() on a float), or {PASS} to pass"
        raise illegal_action(agent, action, f"an action is one whole number, {wanted}")
    return price


def _limits(name: str, limits: Iterable[int]) -> tuple[int, ...]:
    listed = list(islice(limits, MAX_TRADERS + 1)) if isinstance(limits, Iterable) else []
    if not 1 <= len(listed) <= MAX_TRADERS:
        raise ValueError(
            f"{name} is a list with a number for each of 1 to {MAX_TRADERS} traders, such as "
            f"[80, 120]; not {limits!r:.60}."
        )
    return tuple(require_count(f"Each of {name}", limit, 1, MAX_PRICE) for limit in listed)


def _shocks(shocks: Mapping[int, int] | None, rounds: int) -> dict[int, int]:
    if not isinstance(shocks, Mapping | None):
        raise TypeError(f"supply_shocks is a dict of round: change in cost, not {shocks!r:.60}.")
    checked = {}
    for when, change in (shocks or {}).items():
        number = require_count("The round of a shock", when, 0, rounds - 1)
        checked[number] = require_count("The size of a shock", change, -MAX_PRICE, MAX_PRICE)
    return checked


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


# A rule for the market. It is an ordinary hub rule: a quote is a message that holds a price.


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


# Where supply meets demand, when each trader has one unit to buy or to sell.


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


# Making a market's rules forget one run before the next begins.

T = TypeVar("T")


class RuleMemory:
    """What rules remembered before a run, so that the next can start from there.

    `rewind` works on the learner's own objects, so they can be read after a run and adjusted before
    the next. It leaves functions alone, whose variables belong to the code around them. `originals`
    has copies of those too. Nothing covers a global. What is `shared` is referred to, never copied.
    """

    def __init__(self, rules: Iterable[Rule], shared: list[Any]) -> None:
        self.rules = tuple(rules)
        self.originals = _copy_rules(self.rules, shared)
        owners = [rule.__self__ if isinstance(rule, MethodType) else rule for rule in self.rules]
        self._objects = [each for each in owners if _is_plain_object(each)]
        memo = {id(each): each for each in shared + self._objects}
        self._at_start = [_copy_attributes(each, memo) for each in self._objects]
        self.after_quote()

    def after_quote(self) -> None:
        """Note how the run has left the attributes. Any later assignment is the learner's."""
        self._at_end = [vars(each).copy() for each in self._objects]

    def rewind(self) -> None:
        """Undo what the run did to the rules, but not what the learner has assigned since."""
        for each, start, end in zip(self._objects, self._at_start, self._at_end, strict=True):
            now = vars(each)
            assigned = {name: now[name] for name in now if now[name] is not end.get(name, self)}
            now.clear()
            now.update(start | assigned)

    def __getstate__(self) -> dict[str, Any]:  # pickle refuses a copied function
        return vars(self) | {"originals": self.rules}


def copy_if_possible(thing: T, memo: dict[int, Any] | None = None) -> T:
    """A deep copy, or `thing` itself if it holds what cannot be copied, such as a file."""
    try:
        return copy.deepcopy(thing, memo)
    except Exception:  # libraries refuse in many ways
        return thing


def _copy_rules(rules: Iterable[Rule], shared: Iterable[Any]) -> tuple[Rule, ...]:
    memo = {id(each): each for each in shared}
    return tuple(_copy_rule(rule, memo) for rule in rules)


def _copy_rule(rule: Any, memo: dict[int, Any]) -> Any:
    """`deepcopy` returns a function as it is, and gives up on an object over one attribute."""
    if id(rule) in memo:
        return memo[id(rule)]
    if isinstance(rule, MethodType):
        return MethodType(rule.__func__, _copy_rule(rule.__self__, memo))
    rule_copy: Any
    if isinstance(rule, FunctionType):
        cells = [_copy_cell(cell, memo) for cell in rule.__closure__ or ()]
        defaults = copy_if_possible(rule.__defaults__, memo)
        rule_copy = FunctionType(
            rule.__code__, rule.__globals__, rule.__name__, defaults, tuple(cells)
        )
        rule_copy.__kwdefaults__ = copy_if_possible(rule.__kwdefaults__, memo)
    elif _is_plain_object(rule):
        rule_copy = copy.copy(rule)
    else:
        return copy_if_possible(rule, memo)
    memo[id(rule)] = rule_copy
    vars(rule_copy).update(_copy_attributes(rule, memo))
    return rule_copy


def _copy_cell(cell: CellType, memo: dict[int, Any]) -> CellType:
    """One variable of a closure. An unassigned one is shared, since it may yet get its value."""
    if cell == CellType():
        return cell
    return memo.setdefault(id(cell), CellType(copy_if_possible(cell.cell_contents, memo)))


def _copy_attributes(thing: Any, memo: dict[int, Any]) -> dict[str, Any]:
    return {name: copy_if_possible(value, memo) for name, value in vars(thing).items()}


def _is_plain_object(thing: Any) -> bool:
    is_code = inspect.isroutine(thing) or inspect.isclass(thing) or isinstance(thing, partial)
    return hasattr(thing, "__dict__") and not is_code


# The market as a picture: everything laid out along one ruler of prices.

RULER = 62  # the y of the ruler; x is the price itself
CLICK_STEP = 5  # prices between one clickable piece of the ruler and the next


def draw_market(state: State, limits: Mapping[str, int], trade_prices: Sequence[int]) -> Scene:
    """Buyers above the ruler and sellers below it. Only those in `limits` are drawn."""
    heading = f"Round {state['round']}   price {state['price']}   trades {len(trade_prices)}"
    shapes: list[Shape] = [Text(0, 6, heading, size=7, anchor="start", bold=True)]
    for price in range(CLICK_STEP, MAX_PRICE + 1, CLICK_STEP):
        box = (price - CLICK_STEP / 2, RULER - 6, CLICK_STEP, 12)
        shapes.append(Rect(*box, color="board", action=price, label=f"quote {price}"))
    shapes += [Text(x, RULER, str(x), size=5.5, color="muted") for x in range(25, MAX_PRICE, 25)]
    shapes += [Line(x, RULER - 6, x, RULER + 6, stroke=1, color="green") for x in trade_prices]
    shapes += [
        Rect(172, 0, 30, 12, corner=3, color="board", action=0, label="pass"),
        Text(187, 6, "pass", size=6),
    ]
    for side, quote, limit, color, way in [
        ("buyer", "bid", "value", AGENT_COLORS[0], -1),
        ("seller", "ask", "cost", AGENT_COLORS[1], +1),
    ]:
        best = state[f"best {quote}"]
        if best:
            x = best[0]
            shapes += [
                Line(x, RULER + 6 * way, x, RULER + 13 * way, stroke=1.5, color=color, key=quote),
                Text(x, RULER + 18 * way, f"{quote} {x}", size=6, key=f"{quote} label"),
            ]
        shown = {agent: x for agent, x in limits.items() if agent.startswith(side)}
        for agent, x in shown.items():
            has_traded = state[f"stock of {agent}"] == (1 if side == "buyer" else 0)
            label = f"{agent}: {limit} {x}" + (", has traded" if has_traded else "")
            ring = 0.8 if has_traded else 0.0
            shapes.append(Circle(x, RULER + 29 * way, 2.6, color=color, stroke=ring, label=label))
        if shown:
            caption = f"{side}s' {limit}s"
            if len(limits) == 1:
                (x,) = shown.values()
                caption = f"your {limit} is {x}: you gain {'below' if way < 0 else 'above'} it"
                left, width = (0, x) if way < 0 else (x, MAX_PRICE - x)
                shapes.append(Rect(left, RULER + 29 * way - 4, width, 8, color=color, opacity=0.2))
            shapes.append(Text(100, RULER + 39 * way, caption, size=6, color="muted"))
    return Scene(shapes, bounds=(-10, -4, MAX_PRICE + 12, 108), keys={"p": 0})
