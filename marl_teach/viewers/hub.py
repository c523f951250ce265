"""`mt.watch_hub`: a hub's log on a scrubber, and the answer to "why is my system stuck?"."""

import difflib
import json
from collections.abc import Iterable, Sequence
from typing import Any

from marl_teach.drawing import AGENT_COLORS, Circle, Line, Rect, Scene, Shape, Text
from marl_teach.drawing.pictures import Picture, encode, to_picture
from marl_teach.envs.hub import ITSELF, Event, Hub, name_of
from marl_teach.runtime.arguments import require_count
from marl_teach.viewers.base import Viewer, script
from marl_teach.viewers.modules import pack

MOST_EVENTS = 5_000
MOST_OBSTACLES = 6
LINE = 160  # letters of an event in the log. A longer one can be read in a box of its own.
MOST_LETTERS = 20_000_000  # of all events together, which share them evenly
SILENT = "If one of them has given up, it has not released what it holds."  # a log cannot tell


def watch_hub(hub: Any, *, last: int = 500) -> "HubViewer":
    """Replay the `last` events of a `Hub`, or a `Market`'s: messages, tokens, state, refusals.

    It opens at the end, beside a list of whatever is holding things up; `.obstacles` has that list.

    >>> import marl_teach as mt
    >>> token = mt.envs.TurnToken()
    >>> hub = mt.envs.Hub(rules=[token])
    >>> token.acquire("A"), token.acquire("B")
    (True, False)
    >>> watch_hub(hub).obstacles
    ['B waits for token, held by A.']
    """
    if not isinstance(hub, Hub):
        inner = getattr(getattr(hub, "unwrapped", hub), "hub", None)
        if not isinstance(inner, Hub):
            raise TypeError(
                f"mt.watch_hub takes an envs.Hub or an envs.Market, not {hub!r:.60}. "
                "To see a token, make it a rule of a hub: hub = envs.Hub(rules=[token])."
            )
        hub = inner
    return HubViewer(hub, hub.log[-require_count("last", last, 1, MOST_EVENTS) :])


class HubViewer(Viewer):
    """The widget that `watch_hub` returns. It sends all its frames, and then needs no kernel."""

    _esm = script("hub")

    def __init__(self, hub: Hub, events: list[Event]) -> None:
        super().__init__()
        story = Story(hub, events)
        diagram = Diagram(story, events)
        room = MOST_LETTERS // (len(events) + len(story.state) + 1)
        state = [[str(key), _cut(repr(value), room)] for key, value in story.state.items()]
        layers: dict[str, int] = {}  # most frames share their links, so each set is sent once
        frames, motion = [], []
        for number, event in enumerate([None, *events]):
            if event is not None:
                story.advance(event)
                motion = diagram.motion(event, key=f"event {number}")
            links = json.dumps([encode(shape) for shape in diagram.links(story)])
            frame = _describe(event, story, room)
            frame["links"] = layers.setdefault(links, len(layers))
            frame["motion"] = [encode(shape) for shape in motion]
            frames.append(frame)
        self.obstacles = story.obstacles()
        self._end = Scene([*diagram.boxes(), *diagram.links(story), *motion], diagram.bounds)
        replay = {
            "boxes": to_picture(Scene(diagram.boxes(), diagram.bounds)),
            "links": [json.loads(links) for links in layers],
            "rules": [name_of(rule) for rule in hub.rules],
            "state": state,
            "frames": frames,
            "cut": len(events) < len(hub.log),
        }
        self.view = {"replay": pack(replay)}

    def _still(self) -> Picture:
        return to_picture(self._end)


def _describe(event: Event | None, story: "Story", room: int) -> dict[str, Any]:
    obstacles = story.obstacles()
    if len(obstacles) > MOST_OBSTACLES:
        obstacles[MOST_OBSTACLES - 1 :] = [f"And {len(obstacles) - MOST_OBSTACLES + 1} more."]
    text = "Before the first event" if event is None else str(event)
    frame = {
        "text": _cut(text, LINE),
        "whole": len(text) > LINE and _cut(text, room),
        "failed": event is not None and event.kind in ("refusal", "error"),
        "holds": [[token, str(agent)] for agent, token in sorted(story.holds, key=str)],
        "obstacles": [_cut(obstacle, 600) for obstacle in obstacles],
        "deadlock": bool(story.deadlocked()),
    }
    if event is not None and event.kind == "change":
        frame["change"] = [str(event.topic), _cut(repr(event.content), room)]
    return frame


def _cut(text: str, letters: int) -> str:
    return text if len(text) <= letters else text[: letters - 1] + "…"


# Reading a hub's log: how things stood after each event, and what was holding them up.


class Story:
    """A hub as it was before `events`, which end its log. `advance` moves on by one of them."""

    def __init__(self, hub: Hub, events: Sequence[Event]) -> None:
        self.state = dict(hub.state)
        self.wires = {(agent, t) for t, agents in hub.subscribers.items() for agent in agents}
        self.holds = set(hub.tokens.holds)
        self.waits: dict[tuple[str, str], None] = {}  # each agent and token, asked for in vain
        # For each of those, what else the agent has done since it first asked. Whoever does
        # something new has given up, unless it asks again.
        self._done: dict[tuple[str, str], set[tuple[str, str]]] = {}
        self._refused: dict[str, Event] = {}  # agents whose latest action was refused
        self._raised: dict[tuple[str, str], Event] = {}  # by subscriber and topic
        self._unheard: dict[str, Event] = {}  # topics whose latest message reached nobody
        for event in reversed(events):  # from the present, because a long log drops its beginning
            self._undo(event)

    def _undo(self, event: Event) -> None:
        agent, topic = event.agent, event.topic
        match event.kind:
            case "change" if event.replaced:
                self.state[topic] = event.replaced[0]
            case "change":
                del self.state[topic]
            case "subscribe":
                self.wires.discard((agent, topic))
            case "unsubscribe":
                self.wires.add((agent, topic))
            case "acquire":
                self.holds.discard((agent, topic))
                if event.sender:
                    self.holds.add((event.sender, topic))
            case "release":
                self.holds.add((agent, topic))

    def advance(self, event: Event) -> None:
        """Take note of the next event."""
        kind, agent, topic = event.kind, event.agent, event.topic
        if kind in ("publish", "change", "acquire"):
            self._refused.pop(agent, None)
        if kind in ("publish", "change", "release"):
            self._note_doing(agent, (kind, topic))
        match kind:
            case "change":
                self.state[topic] = event.content
            case "subscribe":
                self.wires.add((agent, topic))
            case "unsubscribe":
                self.wires.discard((agent, topic))
            case "acquire":
                self.holds.add((agent, topic))
                self.holds.discard((event.sender, topic))
                self._note_doing(event.sender, ("release", topic))
                self._end_waits([(agent, topic)])
            case "release":  # there is room, so whoever still wants it will ask again
                self.holds.discard((agent, topic))
                self._end_waits([wait for wait in self._done if wait[1] == topic])
            case "refusal" if event.attempt == "acquire":
                self.waits[agent, topic] = None
                self._done.setdefault((agent, topic), set())
            case "refusal" if event.attempt != "release":  # that holds nobody up
                self._refused[agent] = event
            case "error":
                self._raised[agent, topic] = event
            case "delivery":
                self._raised.pop((agent, topic), None)
            case "publish":
                self._unheard.pop(topic, None)
                if not any(t == topic and listener != agent for listener, t in self.wires):
                    self._unheard[topic] = event

    def _note_doing(self, agent: str, doing: tuple[str, str]) -> None:
        for wait, done in self._done.items():
            if wait[0] == agent and doing not in done:
                done.add(doing)
                self.waits.pop(wait, None)

    def _end_waits(self, waits: list[tuple[str, str]]) -> None:
        for wait in waits:
            self.waits.pop(wait, None)
            self._done.pop(wait, None)

    def holders(self, token: str) -> list[str]:
        """Who has a token now."""
        return sorted((agent for agent, name in self.holds if name == token), key=str)

    def deadlocked(self) -> set[tuple[str, str]]:
        """The waits that can never end, since all who hold the token have such a wait too."""
        endless = {wait for wait in self.waits if self.holders(wait[1])}
        while True:
            stuck = {agent for agent, _ in endless}
            hopeful = {wait for wait in endless if not stuck.issuperset(self.holders(wait[1]))}
            if not hopeful:
                return endless
            endless -= hopeful

    def obstacles(self) -> list[str]:
        """The answer to "why is it stuck?", the gravest first."""
        endless = self.deadlocked()
        waits = {
            (agent, token): f"{agent} waits for {token}, held by {_and(self.holders(token))}."
            for agent, token in self.waits
        }
        circle = [text for wait, text in waits.items() if wait in endless]
        found = [" ".join(["Deadlock.", *circle, SILENT])] if endless else []
        found += [f"{event}." for event in self._raised.values()]
        found += [text for wait, text in waits.items() if wait not in endless]
        found += [f"Last try refused: {event}." for event in self._refused.values()]
        for topic, event in self._unheard.items():
            others = sorted({t for _, t in self.wires} - {topic})
            alike = difflib.get_close_matches(topic, others, n=1, cutoff=0.75)
            advice = f" Did it mean {alike[0]}?" if alike else ""
            found.append(f"Nobody was listening when {event.agent} published on {topic}.{advice}")
        return found


def _and(names: list[str]) -> str:
    return " and ".join(map(str, names)) or "nobody that the log knows of"


# A hub as a diagram: agents on the left, and what they reach through the hub on the right.

Port = tuple[str, str]  # a box in the hub: ("topic", name), ("token", name) or STATE
STATE: Port = ("state", "shared state")
ROW, BOX = 3.4, 2.6  # the distance between rows, and the height of a box
LEFT, GATE, RIGHT, WIDTH = 11.0, 23.0, 24.5, 40.0  # agents' edge, hub's wall, boxes' edge, and all
MOST_ROWS = 24  # any more agents or boxes share the last row


def _port_of(event: Event) -> Port:
    """The box that an event goes to, or comes from."""
    kind = event.attempt or event.kind
    if kind == "change":
        return STATE
    return "token" if kind in ("acquire", "release") else "topic", event.topic


class Diagram:
    """Gives each agent, topic and token a place, and draws one moment in three layers."""

    def __init__(self, start: Story, events: Sequence[Event]) -> None:
        agents = {event.agent for event in events} - {ITSELF}
        agents |= {agent for agent, _ in start.wires | start.holds}
        ports = {_port_of(event) for event in events} - {STATE}
        ports |= {("topic", topic) for _, topic in start.wires}
        ports |= {("token", token) for _, token in start.holds}
        self.agents = sorted(agents, key=str)
        self.ports = [STATE, *sorted(ports, key=lambda port: (port[0] == "token", port[1]))]
        rows = max(3, min(MOST_ROWS, max(len(self.agents), len(self.ports))))
        self.height = rows * ROW + 3
        self.bounds = -0.5, -0.3, WIDTH + 0.5, self.height + 0.3
        self._y = self._spread(self.agents) | self._spread(self.ports)

    def _spread(self, things: Sequence[object]) -> dict[object, float]:
        step = (self.height - 3) / max(1, min(len(things), MOST_ROWS))
        return {thing: 2.6 + step * (min(n, MOST_ROWS - 1) + 0.5) for n, thing in enumerate(things)}

    def _color(self, agent: str) -> str:
        if agent not in self._y:
            return "muted"
        return AGENT_COLORS[self.agents.index(agent) % len(AGENT_COLORS)]

    def boxes(self) -> list[Shape]:
        """What never moves."""
        shapes: list[Shape] = [
            Rect(GATE, 0, WIDTH - GATE, self.height, corner=1, color="board"),
            Text(LEFT / 2, 1.4, "AGENTS", size=1, color="muted", bold=True),
            Text((GATE + WIDTH) / 2, 1.4, "HUB", size=1, color="muted", bold=True),
        ]
        for agent, name in zip(self.agents, _names(self.agents, 13), strict=False):
            y, color = self._y[agent], self._color(agent)
            shapes += [
                Rect(0, y - BOX / 2, LEFT, BOX, corner=BOX / 2, stroke=0.2, color=color),
                Text(LEFT / 2, y, name, size=1.25, label=str(agent)),
            ]
        marks = {"topic": "# ", "token": "● ", "state": ""}
        titles = [marks[kind] + name for kind, name in self.ports]
        for port, title in zip(self.ports, _names(titles, 17), strict=False):
            y = self._y[port]
            shapes += [
                _box(y, color="paper", label=" ".join(port)),
                Text(RIGHT + 1.3, y, title, size=1.25, anchor="start"),
            ]
        return shapes

    def links(self, story: Story) -> list[Shape]:
        """Who listens to what, who holds each token, and who waits for one."""
        shapes: list[Shape] = [
            self._line(agent, ("topic", topic), "grid", 0.14)
            for agent, topic in sorted(story.wires)
        ]
        for agent, token in story.waits:
            shapes += _dashes(self._line(agent, ("token", token), "red", 0.2))
        for agent, token in sorted(story.holds, key=str):
            shapes.append(self._line(agent, ("token", token), "ink", 0.3))
            home = RIGHT, self._y["token", token]
            y, holds = self._y[agent], f"{agent} holds {token}"
            shapes += [Circle(LEFT, y, 0.7, color="ink", key=holds, enter_from=home, label=holds)]
        return shapes

    def motion(self, event: Event, key: str) -> list[Shape]:
        """The event itself: a message on its way in or out, or stopped at the hub's wall."""
        y = self._y[_port_of(event)]
        failed = event.kind in ("refusal", "error")
        color = "red" if failed else self._color(event.sender or event.agent)
        shapes: list[Shape] = [_box(y, stroke=0.2, color=color)]
        if event.agent == ITSELF or event.kind in ("acquire", "release", "unsubscribe"):
            return shapes
        start, end = (LEFT, self._y[event.agent]), (RIGHT, y)
        if event.kind in ("delivery", "error"):
            start, end = end, start
        elif event.kind == "refusal":
            end = GATE, y + (start[1] - y) * (RIGHT - GATE) / (RIGHT - LEFT)
        if event.attempt != "acquire":  # that has its dashed line already
            shapes.append(Line(*start, *end, stroke=0.22, color=color))
        if event.kind != "subscribe":
            mark = Text(*end, "×" if failed else "•", size=1.5, color="paper", bold=True)
            mark.key, mark.enter_from = f"{key} mark", start
            shapes += [Circle(*end, 0.95, color=color, key=key, enter_from=start), mark]
        return shapes

    def _line(self, agent: str, port: Port, color: str, stroke: float) -> Line:
        return Line(LEFT, self._y[agent], RIGHT, self._y[port], color=color, stroke=stroke)


def _box(y: float, **look: Any) -> Rect:
    return Rect(RIGHT, y - BOX / 2, 14, BOX, corner=0.5, **look)


def _dashes(line: Line, count: int = 10) -> Iterable[Line]:
    dx, dy = (line.x2 - line.x) / count, (line.y2 - line.y) / count
    for n in range(count):
        x, y = line.x + n * dx, line.y + n * dy
        yield Line(x, y, x + dx / 2, y + dy / 2, color=line.color, stroke=line.stroke)


def _names(things: Sequence[str], letters: int) -> list[str]:
    """A caption for each row."""
    names = [str(thing) for thing in things]
    if len(names) > MOST_ROWS:
        names[MOST_ROWS - 1 :] = [f"{len(names) - MOST_ROWS + 1} others"]
    return [_cut(name, letters) for name in names]
