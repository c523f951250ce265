"""A hub does an environment's three jobs: it routes messages, holds state and enforces rules.

Start with `Hub`. `Quota` and `TurnToken` are two rules for one.
"""

import contextlib
import copy
import dataclasses
import datetime
import enum
import inspect
import logging
import numbers
import threading
import weakref
from _thread import RLock
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any, NamedTuple, NoReturn

import numpy as np

from marl_teach.runtime.arguments import require_count

State = Mapping[str, Any]


class Action(NamedTuple):
    """What an agent asks of a hub. Rules judge it, and subscribers receive it as their message.

    `kind` is "publish" or "change". For a change, `topic` is a key of the state and `content` its
    new value.

    >>> Action("ada", "publish", "news", "hello").content
    'hello'
    """

    agent: str
    kind: str
    topic: str
    content: Any


class Event(NamedTuple):
    """One line of a hub's log."""

    # publish, delivery, change, refusal, error, subscribe, unsubscribe, acquire or release
    kind: str
    agent: str  # who acted; for a delivery or an error, the subscriber
    topic: str  # a topic, a key in the state or the name of a token
    content: Any = None
    sender: str = ""  # delivery and error: who had published; acquire: who held it until then
    attempt: str = ""  # refusal: the kind of action that was tried
    rule: str = ""  # refusal: the rule's name
    reason: str = ""  # refusal: why; error: what the subscriber raised
    replaced: tuple[Any, ...] = ()  # change: the value before, if there was one

    def __str__(self) -> str:
        agent, topic, content = self.agent, self.topic, repr(self.content)
        if self.kind == "refusal":
            doing = {"publish": "publish on"}.get(self.attempt, self.attempt)
            return f"{agent} may not {doing} {topic}. {self.rule}: {self.reason}"
        return {
            "publish": f"{agent} publishes {content} on {topic}",
            "delivery": f"{agent} receives {content} from {self.sender} on {topic}",
            "change": f"{agent} sets {topic} to {content}",
            "error": f"{agent} raised {self.reason} on receiving {content} from {self.sender}",
            "subscribe": f"{agent} subscribes to {topic}",
            "unsubscribe": f"{agent} unsubscribes from {topic}",
            "acquire": f"{agent} acquires {topic}" + (self.sender and f" from {self.sender}"),
            "release": f"{agent} releases {topic}",
        }[self.kind]


ITSELF = "(hub)"  # the agent in the log when the environment itself acts
MAX_CHAIN = 100_000  # messages that subscribers may publish in answer to a single one
NEVER_RUNS = (
    "A handler with `async` or `yield` would never run, because a hub only calls it. Subscribe a "
    "plain function, such as inbox.append, and let your coroutine or generator read that list."
)
_NOT_YET_RUN = (CoroutineType, GeneratorType, AsyncGeneratorType)


@dataclass(frozen=True)
class Verdict:
    """A hub's answer. It counts as True if the action was accepted; otherwise it says why not."""

    rule: str = ""
    reason: str = ""

    def __bool__(self) -> bool:
        return not self.reason

    def __repr__(self) -> str:
        return "<accepted>" if self else f"<refused by {self.rule}: {self.reason}>"


ACCEPTED = Verdict()
Rule = Callable[[Action, State], str | None]  # returns a reason to refuse, or None to accept
Handler = Callable[[Action], Any]


class Hub:
    """Routes messages, holds the shared state and enforces rules, with a log of all three.

    A rule is any `rule(action, state)` that returns a reason to refuse, or None. Rules are asked
    in order, and the first refusal decides. A rule that is an object may also have
    `effects(action, state)`, which returns changes to make once every rule has accepted, and
    `attach(hub)`, which is called when the hub takes it on. One with `acquire(agent)` and
    `release(agent)` is a token, and the hub logs what comes of each call to those.

    Threads may share a hub: it judges an action and carries it out in one go. Messages are
    delivered one at a time, in order, by whichever thread found the queue idle.

    `log` is a list of events, oldest first. Each prints as a sentence, and has a `.kind`, `.agent`,
    `.topic` and `.content`. With a `log_size`, only about that many are kept.

    >>> def no_shouting(action, state):
    ...     if str(action.content).isupper():
    ...         return "too loud"
    >>> hub = Hub(rules=[no_shouting], state={"open": 3})
    >>> hub.subscribe("bo", "news", lambda message: print("bo hears", message.content))
    >>> hub.publish("ada", "news", "hello")
    bo hears hello
    <accepted>
    >>> hub.publish("ada", "news", "HELLO")
    <refused by no_shouting: too loud>
    >>> hub.change("ada", "open", 2), hub.state
    (<accepted>, {'open': 2})
    """

    def __init__(
        self, rules: Iterable[Rule] = (), state: State | None = None, *, log_size: int | None = None
    ) -> None:
        if state is not None and not isinstance(state, Mapping):
            raise TypeError(f"state is a dict, such as {{'tasks': []}}, not {state!r:.80}.")
        self.log: list[Event] = []
        self._log_size = None if log_size is None else require_count("log_size", log_size)
        self._state: FrozenDict = freeze(dict(state or {}))
        self._handlers: dict[str, dict[str, Handler]] = {}  # by topic, then by agent
        self._queue: deque[tuple[str, Handler, Action]] = deque()
        self._delivering_thread: int | None = None  # which is emptying the queue, if one is
        self._chain = 0  # messages that handlers have published since it began
        self.lock = CopyableLock()
        self.tokens = TokenLedger(self)
        self._rules: tuple[Any, ...] = ()
        self.rules = rules

    @property
    def state(self) -> State:
        """The shared state. It is read-only at every depth: use `change`."""
        return self._state

    @property
    def rules(self) -> Iterable[Rule]:
        """The rules in force. Assign a new list to swap them at any time."""
        return self._rules

    @rules.setter
    def rules(self, rules: Iterable[Rule]) -> None:
        with self.lock:
            before, self._rules = self._rules, require_rules(rules)
            for rule in self._rules:
                if any(rule is old for old in before):
                    continue
                if hasattr(rule, "acquire") and hasattr(rule, "release"):
                    self.tokens.follow(rule)
                if hasattr(rule, "attach"):
                    rule.attach(self)

    @property
    def subscribers(self) -> dict[str, list[str]]:
        """Who listens to each topic, in the order in which they are served."""
        return {topic: list(agents) for topic, agents in self._handlers.items() if agents}

    def subscribe(self, agent: str, topic: str, handler: Handler) -> None:
        """Call `handler(message)` for all that others publish on `topic`.

        An agent has one handler for a topic, so running a cell twice does not double its mail.
        """
        _require_names(agent, topic)
        if not callable(handler):
            raise TypeError(
                f"A handler is a function of one message, like inbox.append; not {handler!r:.60}."
            )
        if _never_runs(handler) or _never_runs(type(handler).__call__):
            raise TypeError(NEVER_RUNS)
        with self.lock:
            handlers = self._handlers.setdefault(topic, {})
            if agent not in handlers:
                self.note(Event("subscribe", agent, topic))
            handlers[agent] = handler

    def unsubscribe(self, agent: str, topic: str) -> None:
        """Stop delivering what is published on `topic` from now on."""
        with self.lock:
            if self._handlers.get(topic, {}).pop(agent, None) is not None:
                self.note(Event("unsubscribe", agent, topic))

    def publish(self, agent: str, topic: str, content: Any = None) -> Verdict:
        """Send a message to the topic's other subscribers, if the rules allow it.

        The answer counts as True if they did. If not, it has the `.rule` and its `.reason`.
        """
        action = Action(agent, "publish", topic, freeze(content))
        with self.lock:
            verdict = self._judge(action)
            if verdict is ACCEPTED:
                self._post(action)
        self._empty_queue()
        return verdict

    def change(self, agent: str, key: str, value: Any) -> Verdict:
        """Set `state[key]`, if the rules allow it. The answer is like that of `publish`."""
        action = Action(agent, "change", key, freeze(value))
        with self.lock:
            verdict = self._judge(action)
            if verdict is ACCEPTED:
                self._write(agent, key, action.content)
        return verdict

    def announce(self, topic: str, content: Any = None) -> None:
        """Publish as the environment itself. No rule is asked, so this is not for agents."""
        _require_names(ITSELF, topic)
        with self.lock:
            self._post(Action(ITSELF, "publish", topic, freeze(content)))
        self._empty_queue()

    def override(self, changes: State) -> None:
        """Change the state as the environment itself. No rule is asked, but it is logged."""
        if not isinstance(changes, Mapping):
            raise TypeError(
                f"hub.override takes, and a rule's effects() returns, a dict of changes such as "
                f"{{'open': 2}}, or {{}} for none; not {changes!r:.80}."
            )
        frozen = [(key, freeze(value)) for key, value in changes.items()]  # all or nothing
        with self.lock:
            for key, value in frozen:
                self._write(ITSELF, key, value)

    def note(self, event: Event) -> None:
        """Add to the log. This is for rules with doings of their own, as a token has."""
        self.log.append(event)
        self.tokens.enter(event)
        if self._log_size is not None and len(self.log) > 2 * self._log_size:
            del self.log[: -self._log_size]  # seldom and in bulk, which is far quicker

    def _judge(self, action: Action) -> Verdict:
        agent, kind, topic, content = action
        _require_names(agent, topic)
        for rule in self._rules:
            reason = rule(action, self._state)
            if reason is None:
                continue
            name = name_of(rule)
            if not (isinstance(reason, str) and reason):
                raise TypeError(
                    f"The rule {name} returned {reason!r:.60}. A rule returns None to accept an "
                    "action, or its reason as text to refuse it."
                )
            event = Event("refusal", agent, topic, content, attempt=kind, rule=name, reason=reason)
            self.note(event)
            return Verdict(name, reason)
        # Only now, so that an action which a later rule refuses costs nothing.
        for rule in self._rules:
            if hasattr(rule, "effects"):
                self.override(rule.effects(action, self._state))
        return ACCEPTED

    def _write(self, agent: str, key: str, value: Any) -> None:
        replaced = (self._state[key],) if key in self._state else ()
        dict.__setitem__(self._state, key, value)  # the one way past FrozenDict's guard
        self.note(Event("change", agent, key, value, replaced=replaced))

    def _post(self, message: Action) -> None:
        self.note(Event("publish", message.agent, message.topic, message.content))
        for agent, handler in self._handlers.get(message.topic, {}).items():
            if agent != message.agent:
                self._queue.append((agent, handler, message))
        if self._delivering_thread == threading.get_ident():
            self._chain += 1

    def _empty_queue(self) -> None:
        """Deliver all that waits, unless that is under way: so a reply follows earlier messages.

        Handlers run outside the lock, since one may be slow, or wait for another thread.
        """
        with self.lock:
            if self._delivering_thread is not None or not self._queue:
                return
            self._delivering_thread, self._chain = threading.get_ident(), 0
            topic = self._queue[0][2].topic
        try:
            for delivery in iter(self._next_delivery, None):
                self._deliver(*delivery)
                if self._chain >= MAX_CHAIN:
                    self._queue.clear()
                    raise RuntimeError(
                        f"One message on {topic!r} has set off {MAX_CHAIN:,} more, so "
                        "the rest were dropped. Do subscribers answer each other for ever? See "
                        "hub.log[-10:], and give them a reason to stop, or the hub a Quota."
                    )
        finally:
            if self._delivering_thread == threading.get_ident():
                self._delivering_thread = None

    def _next_delivery(self) -> tuple[str, Handler, Action] | None:
        with self.lock:  # or a message could be posted between our last look and our leaving
            if self._queue:
                return self._queue.popleft()
            self._delivering_thread = None
            return None

    def _deliver(self, agent: str, handler: Handler, message: Action) -> None:
        delivery = Event("delivery", agent, message.topic, message.content, message.agent)
        self.note(delivery)
        try:
            outcome = handler(message)
            if isinstance(outcome, _NOT_YET_RUN):
                raise TypeError(NEVER_RUNS)  # it was hidden from `subscribe`, as by a lambda
        except Exception as error:  # one subscriber's bug must not cost the others their mail
            failure = delivery._replace(kind="error", reason=f"{type(error).__name__}: {error}")
            self.note(failure)
            logging.getLogger(__name__).warning("%.500s. The hub continues.", failure)

    def __repr__(self) -> str:
        rules = [name_of(rule) for rule in self._rules]
        return f"<Hub with rules {rules}, {len(self.log):,} events, state {self._state!r:.200}>"


def name_of(rule: Rule) -> str:
    """What the log calls a rule."""
    has_repr = type(rule).__repr__ is not object.__repr__
    return getattr(rule, "__name__", f"{rule!r:.60}" if has_repr else type(rule).__name__)


def require_rules(rules: Iterable[Rule]) -> tuple[Rule, ...]:
    """Refuse early what cannot be a list of rules."""
    if isinstance(rules, str | Mapping) or not isinstance(rules, Iterable):
        raise TypeError(f"rules is a list, as in rules=[my_rule] or rules=[], not {rules!r:.80}.")
    rules = tuple(rules)
    for rule in rules:
        if isinstance(rule, type):
            raise TypeError(f"{rule.__name__} is a class. Make one first: {rule.__name__}(...).")
        if not callable(rule):
            raise TypeError(f"A rule is called as rule(action, state), but {rule!r:.80} cannot be.")
    return rules


def _never_runs(function: Any) -> bool:
    is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
    return is_async or inspect.isgeneratorfunction(function)


def _require_names(agent: str, topic: str) -> None:
    if not (isinstance(agent, str) and isinstance(topic, str)):
        raise TypeError(
            "Give the agent's name and then the topic or key, both as text, as in "
            f"hub.publish('ada', 'news', ...); not {agent!r:.40} and {topic!r:.40}."
        )


# Two rules: what an action costs, and who may speak.


class Quota:
    """A rule for a `Hub`: each agent has `allowance` to spend, and every action has a `cost`.

    `cost` is a whole number, or a function from an action to one. A refused action costs nothing.
    What is left is kept in the hub's state, under "quota of AGENT", where agents cannot change it.
    The environment can: `hub.override({"quota of ada": 5})`.

    >>> from marl_teach.envs import Hub
    >>> hub = Hub(rules=[Quota(8, cost=lambda action: len(action.content))])
    >>> hub.publish("ada", "chat", "hello"), hub.state
    (<accepted>, {'quota of ada': 3})
    >>> hub.publish("ada", "chat", "again")
    <refused by Quota(8): it costs 5, and ada has 3 left>
    """

    def __init__(
        self, allowance: int, cost: int | Callable[[Action], int] = 1, *, name: str = "quota"
    ) -> None:
        self.allowance = require_count("allowance", allowance, 0)
        self.cost = cost if callable(cost) else require_count("cost", cost, 0)
        self._prefix = f"{name} of "  # a hub with several quotas needs a name for each

    def __call__(self, action: Action, state: State) -> str | None:
        """The reason to refuse this action, or None to accept it. The hub calls this."""
        if action.kind == "change" and action.topic.startswith(self._prefix):
            return "only the environment may change a quota"
        cost, left = self._cost(action), self._left(action, state)
        return f"it costs {cost}, and {action.agent} has {left} left" if cost > left else None

    def effects(self, action: Action, state: State) -> State:
        """The charge for an action that every rule has accepted. The hub calls this."""
        return {self._prefix + action.agent: self._left(action, state) - self._cost(action)}

    def _cost(self, action: Action) -> int:
        return require_count("A cost", self.cost(action), 0) if callable(self.cost) else self.cost

    def _left(self, action: Action, state: State) -> int:
        return state.get(self._prefix + action.agent, self.allowance)

    def __repr__(self) -> str:
        return f"Quota({self.allowance})"


class TurnToken:
    """A rule for a `Hub`: only an agent that holds the token may publish.

    Up to `holders` agents can hold it at once. It guards every topic, or only those in `topics`.
    A hub with several tokens reads best with a different `name` for each.

    >>> from marl_teach.envs import Hub
    >>> token = TurnToken()
    >>> hub = Hub(rules=[token])
    >>> token.acquire("A"), token.acquire("B")
    (True, False)
    >>> hub.publish("B", "chat", "hello")
    <refused by TurnToken(): token is held by A>
    >>> token.release("A")
    >>> token.acquire("B"), hub.publish("B", "chat", "hello")
    (True, <accepted>)
    """

    def __init__(
        self, holders: int = 1, *, name: str = "token", topics: Iterable[str] | None = None
    ) -> None:
        self.holders = require_count("holders", holders, 1)
        self.name = str(name)
        topics = [topics] if isinstance(topics, str) else topics
        self.topics = None if topics is None else set(topics)
        self._held_by: list[str] = []
        self._lock = CopyableLock()
        self._hubs: weakref.WeakSet[Hub] = weakref.WeakSet()

    @property
    def held_by(self) -> tuple[str, ...]:
        """Who holds it now, the earliest first."""
        return tuple(self._held_by)

    def acquire(self, agent: str) -> bool:
        """Take the token if there is room, and return whether `agent` now holds it."""
        with self._lock:
            if agent in self._held_by:
                return True
            if len(self._held_by) >= self.holders:
                self._note_refusal(agent, "acquire")
                return False
            self._held_by.append(agent)
            self._note(Event("acquire", agent, self.name))
            return True

    def release(self, agent: str) -> None:
        """Give the token back. If `agent` does not hold it, nothing changes."""
        with self._lock:
            if agent in self._held_by:
                self._held_by.remove(agent)
                self._note(Event("release", agent, self.name))
            else:
                self._note_refusal(agent, "release")

    def __call__(self, action: Action, state: State) -> str | None:
        """The reason to refuse this action, or None to accept it. The hub calls this."""
        guarded = action.kind == "publish" and (self.topics is None or action.topic in self.topics)
        return self._whereabouts() if guarded and action.agent not in self._held_by else None

    def attach(self, hub: Hub) -> None:
        """Report to this hub's log from now on. The hub calls this."""
        self._hubs.add(hub)

    def _whereabouts(self) -> str:
        if not self._held_by:
            return f"nobody holds {self.name}; acquire it first"
        return f"{self.name} is held by {' and '.join(map(str, self._held_by))}"

    def _note_refusal(self, agent: str, attempt: str) -> None:
        why = self._whereabouts() if self._held_by else f"nobody holds {self.name}"
        self._note(Event("refusal", agent, self.name, attempt=attempt, rule=repr(self), reason=why))

    def _note(self, event: Event) -> None:
        for hub in self._hubs:
            if self in hub.rules:  # it may have been swapped out
                hub.note(event._replace(topic=hub.tokens.name_of(self)))

    # A weak reference cannot be copied. These two let a copied token report to its copied hub.
    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_hubs": list(self._hubs)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _hubs=weakref.WeakSet(state["_hubs"]))

    def __repr__(self) -> str:
        unusual = [f"holders={self.holders}"] if self.holders != 1 else []
        unusual += [f"name={self.name!r}"] if self.name != "token" else []
        return f"TurnToken({', '.join(unusual)})"


# Following the tokens among a hub's rules, a learner's own included, so that its log is true.
#
# A token is any rule with `acquire(agent)` and `release(agent)`. Agents call those on the token and
# not on the hub. `TurnToken`'s write in the log by themselves. The hub wraps any others, and writes
# in its log what came of each call.

STRANGER = "(nobody)"


class TokenLedger:
    """What a hub knows of its tokens. `holds` is a set of (agent, the token's name)."""

    def __init__(self, hub: Hub) -> None:
        self.holds: set[tuple[str, str]] = set()
        self._hub = hub
        self._names: list[tuple[Any, str]] = []
        self._agents: dict[str, None] = {}  # all who have called on a token, in order

    def name_of(self, token: Any) -> str:
        """What the log calls a token: its `name` or its class's, numbered if that is taken."""
        for known, name in self._names:
            if known is token:
                return name
        name = wanted = str(getattr(token, "name", type(token).__name__))
        taken = {name for known, name in self._names if self._in_force(known)}
        for number in range(2, len(taken) + 2):
            name = f"{wanted} {number}" if name in taken else name
        self._names.append((token, name))
        self.holds -= {pair for pair in self.holds if pair[1] == name}  # those of one swapped out
        return name

    def follow(self, token: Any) -> None:
        """Log the calls to a token from now on."""
        name = self.name_of(token)
        if isinstance(token, TurnToken):
            self.holds = {pair for pair in self.holds if pair[1] != name}
            self.holds |= {(agent, name) for agent in token.held_by}
        for verb in ("acquire", "release"):
            method = getattr(token, verb)
            method = method.method if isinstance(method, FollowedMethod) else method
            if getattr(method, "__func__", None) is not getattr(TurnToken, verb):
                with contextlib.suppress(AttributeError):  # it is frozen, or has __slots__
                    setattr(token, verb, FollowedMethod(method, verb, token, self))

    def enter(self, event: Event) -> None:
        """Keep up with an event that the hub has logged."""
        if event.kind == "acquire":
            self.holds.discard((event.sender, event.topic))
            self.holds.add((event.agent, event.topic))
        elif event.kind == "release":
            self.holds.discard((event.agent, event.topic))

    def call(self, token: Any, verb: str, agent: str, method: Callable[[], Any]) -> Any:
        """Run a token's `acquire` or `release`, and log what the token did not log by itself."""
        hub, name = self._hub, self.name_of(token)
        latest = hub.log[-1] if hub.log else None
        answer = method()
        with hub.lock:
            logged = hub.log[-1] if hub.log and hub.log[-1] is not latest else None
            if logged and (logged.attempt or logged.kind) not in ("acquire", "release"):
                logged = None
            if not self._in_force(token) or (logged and logged.topic != name):
                return answer  # it has been swapped out, or keeps the log under another name
            self._agents[agent] = None
            before = {holder for holder, held in self.holds if held == name}
            now = self._speakers(token)  # it may have passed to the next in a queue, say
            if now is None:
                now = before - {agent} if verb == "release" else before
            if verb == "acquire" and answer:
                now = now | {agent}
            self._note_changes(name, before, now)
            if verb == "acquire" and agent not in now and not logged:
                holders = " and ".join(sorted(now))
                reason = f"{name} is held by {holders}" if now else "it is not free"
                hub.note(Event("refusal", agent, name, attempt=verb, rule=name, reason=reason))
        return answer

    def _speakers(self, token: Any) -> set[str] | None:
        """Whom the token lets publish, or None if that says nothing about who holds it."""
        try:  # ask a copy, since a rule may count how often it is asked
            token_copy = copy.deepcopy(token, {id(self): self, id(self._hub): self._hub})
            speakers = {
                agent
                for agent in [STRANGER, *self._agents]
                if token_copy(Action(agent, "publish", "", None), self._hub.state) is None
            }
        except Exception:  # it cannot be copied, or cannot judge an empty message
            return None
        return speakers if speakers and STRANGER not in speakers else None

    def _note_changes(self, name: str, before: set[str], now: set[str]) -> None:
        lost = sorted(before - now)
        for agent in sorted(now - before):
            self._hub.note(Event("acquire", agent, name, sender=lost.pop() if lost else ""))
        for agent in lost:
            self._hub.note(Event("release", agent, name))

    def _in_force(self, token: Any) -> bool:
        return any(rule is token for rule in self._hub.rules)


@dataclass(eq=False)
class FollowedMethod:
    """Stands in for a token's `acquire` or `release`. Unlike a closure, it is copied with it."""

    method: Callable[..., Any]
    verb: str
    token: Any
    ledger: TokenLedger

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        agent = next(iter([*args, *kwargs.values()]), None)
        if not isinstance(agent, str):
            return self.method(*args, **kwargs)
        return self.ledger.call(self.token, self.verb, agent, lambda: self.method(*args, **kwargs))


# Read-only copies of plain data, so that what a hub holds or delivers cannot be altered.

_CANNOT_CHANGE: tuple[type, ...] = (int, str, float, type(None), bytes, range, enum.Enum)
_CANNOT_CHANGE += (numbers.Number, np.generic)
_CANNOT_CHANGE += (datetime.date, datetime.time, datetime.timedelta)


def _refuse(*args: Any, **kwargs: Any) -> NoReturn:
    raise TypeError(
        "What comes from a hub is read-only. Build a new value, such as old + [item] or "
        "old | {key: item}, and ask for it with hub.change(agent, key, new_value)."
    )


class FrozenList(list[Any]):
    """Reads, prints and compares like a list, and explains itself when it is written to."""

    append = extend = insert = remove = pop = clear = sort = reverse = _refuse
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse

    def __reduce__(self) -> tuple[Any, ...]:  # copy and pickle would otherwise call append
        return FrozenList, (list(self),)


class FrozenDict(dict[Any, Any]):
    """The same for a dict."""

    update = setdefault = pop = popitem = clear = _refuse
    __setitem__ = __delitem__ = __ior__ = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)


def freeze(value: Any) -> Any:
    """A copy of `value` that cannot be changed at any depth."""
    if isinstance(value, _CANNOT_CHANGE):
        return value
    if isinstance(value, dict):
        return FrozenDict({key: freeze(item) for key, item in value.items()})
    if isinstance(value, list):
        return FrozenList(map(freeze, value))
    if isinstance(value, tuple):
        make = getattr(value, "_make", tuple)  # a named tuple keeps its names
        return make(map(freeze, value))
    if isinstance(value, set | frozenset):
        return frozenset(map(freeze, value))
    if isinstance(value, np.ndarray) and value.dtype != object:
        value = value.copy()
        value.flags.writeable = False
        return value
    if getattr(getattr(type(value), "__dataclass_params__", None), "frozen", False):
        value = copy.copy(value)
        for field in dataclasses.fields(value):
            object.__setattr__(value, field.name, freeze(getattr(value, field.name)))
        return value
    raise TypeError(
        f"A hub carries plain data, and this {type(value).__name__} could be changed behind its "
        "back. Use numbers, text, lists, tuples, sets, dicts, arrays or a frozen dataclass."
    )


class CopyableLock(RLock):  # type: ignore[misc]
    """One thread at a time, which may enter again. A copy is a new lock, and open."""

    def __reduce__(self) -> tuple[Any, ...]:
        return CopyableLock, ()
