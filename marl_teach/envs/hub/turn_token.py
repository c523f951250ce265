"""A rule for who may speak."""

import weakref
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from marl_teach.envs.hub.events import Action, Event, State
from marl_teach.envs.hub.lock import CopyableLock
from marl_teach.runtime.arguments import require_count

if TYPE_CHECKING:
    from marl_teach.envs.hub.hub import Hub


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

    def attach(self, hub: "Hub") -> None:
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
