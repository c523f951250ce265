"""What agents ask of a hub, and what its log says."""

from collections.abc import Mapping
from typing import Any, NamedTuple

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
