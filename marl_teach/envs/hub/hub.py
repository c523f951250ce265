"""An environment's three jobs in one small class: route messages, hold state, enforce rules."""

import inspect
import logging
import threading
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any

from marl_teach.envs.hub.events import Action, Event, State
from marl_teach.envs.hub.frozen import FrozenDict, freeze
from marl_teach.envs.hub.lock import CopyableLock
from marl_teach.envs.hub.token_ledger import TokenLedger
from marl_teach.runtime.arguments import require_count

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
        self._courier: int | None = None  # the thread that is emptying the queue, if one is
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
        for kind in (
            inspect.iscoroutinefunction,
            inspect.isgeneratorfunction,
            inspect.isasyncgenfunction,
        ):
            if kind(handler) or kind(type(handler).__call__):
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
        if self._courier == threading.get_ident():
            self._chain += 1

    def _empty_queue(self) -> None:
        """Deliver all that waits, unless that is under way: so a reply follows earlier messages.

        Handlers run outside the lock, since one may be slow, or wait for another thread.
        """
        with self.lock:
            if self._courier is not None or not self._queue:
                return
            self._courier, self._chain = threading.get_ident(), 0
            topic = self._queue[0][2].topic
        try:
            while delivery := self._next_delivery():
                self._deliver(*delivery)
                if self._chain >= MAX_CHAIN:
                    self._queue.clear()
                    raise RuntimeError(
                        f"One message on {topic!r} has set off {MAX_CHAIN:,} more, so "
                        "the rest were dropped. Do subscribers answer each other for ever? See "
                        "hub.log[-10:], and give them a reason to stop, or the hub a Quota."
                    )
        finally:
            if self._courier == threading.get_ident():
                self._courier = None

    def _next_delivery(self) -> tuple[str, Handler, Action] | None:
        with self.lock:  # or a message could be posted between our last look and our leaving
            if self._queue:
                return self._queue.popleft()
            self._courier = None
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
            logging.getLogger(__name__).warning("%.500s. The hub carries on.", failure)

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


def _require_names(agent: str, topic: str) -> None:
    if not (isinstance(agent, str) and isinstance(topic, str)):
        raise TypeError(
            "Give the agent's name and then the topic or key, both as text, as in "
            f"hub.publish('ada', 'news', ...); not {agent!r:.40} and {topic!r:.40}."
        )
