"""Following the tokens among a hub's rules, a learner's own included, so that its log is true.

A token is any rule with `acquire(agent)` and `release(agent)`. Agents call those on the token and
not on the hub, so the hub wraps them, and writes in its log what came of each call.
"""

import contextlib
import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from marl_teach.envs.hub.events import Action, Event
from marl_teach.envs.hub.turn_token import TurnToken

if TYPE_CHECKING:
    from marl_teach.envs.hub.hub import Hub

STRANGER = "(nobody)"


class TokenLedger:
    """What a hub knows of its tokens. `holds` is a set of (agent, the token's name)."""

    def __init__(self, hub: "Hub") -> None:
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
        if type(token) is TurnToken:
            return  # it writes in the log by itself
        for verb in ("acquire", "release"):
            method = getattr(token, verb)
            method = method.method if isinstance(method, FollowedMethod) else method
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
            told = hub.log[-1] if hub.log and hub.log[-1] is not latest else None
            if told and (told.attempt or told.kind) not in ("acquire", "release"):
                told = None
            if not self._in_force(token) or (told and told.topic != name):
                return answer  # it has been swapped out, or keeps the log under another name
            self._agents[agent] = None
            before = {holder for holder, held in self.holds if held == name}
            now = self._holders(token, before, agent, verb, answer)
            self._note_changes(name, before, now)
            if verb == "acquire" and agent not in now and not told:
                holders = " and ".join(sorted(now))
                reason = f"{name} is held by {holders}" if now else "it is not free"
                hub.note(Event("refusal", agent, name, attempt=verb, rule=name, reason=reason))
        return answer

    def _holders(
        self, token: Any, before: set[str], agent: str, verb: str, answer: Any
    ) -> set[str]:
        """Who holds a token after a call. It may have passed to the next in a queue, say."""
        speakers = self._speakers(token, self._agents)
        if verb == "release":
            return before - {agent} if speakers is None else speakers
        now = before if speakers is None else speakers
        return now | {agent} if answer else now

    def _speakers(self, token: Any, agents: Iterable[str]) -> set[str] | None:
        """Whom the token lets publish, or None if that says nothing about who holds it."""
        try:  # ask a copy, since a rule may count how often it is asked
            twin = copy.deepcopy(token, {id(self): self, id(self._hub): self._hub})
            speakers = {
                agent
                for agent in [STRANGER, *agents]
                if twin(Action(agent, "publish", "", None), self._hub.state) is None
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
