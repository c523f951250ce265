"""Two cooks make onion soup: Overcooked, by the rules of Carroll and others (2019).

In order: `interact` says what a cook can do with its hands. `KitchenBatch` looks that up for many
worlds at once, and moves the cooks. `Kitchen` is one world of it. Then come the floor plan, which
is read from text, and the art.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from marl_teach.drawing import AGENT_COLORS, Circle, Line, Rect, Scene, Shape, Text
from marl_teach.envs.base.game import metadata_for
from marl_teach.envs.base.parallel import Batch, OneWorld
from marl_teach.runtime.arguments import require_count

Cell = tuple[int, int]  # row, column

ACTIONS = ("up", "down", "right", "left", "stay", "interact")
UP, DOWN, RIGHT, LEFT, STAY, INTERACT = range(6)
ITEMS = ("nothing", "an onion", "a dish", "soup")
NOTHING, ONION, DISH, SOUP = range(4)

# A counter's content is an item. A pot's is its onions, plus the steps for which it has cooked.
FULL, COOKING_TIME = 3, 20
READY = FULL + COOKING_TIME

FLOOR, COUNTER, POT, ONIONS, DISHES, HATCH = KINDS = tuple(" XPODS")
NAMES = {COUNTER: "counter", POT: "pot", ONIONS: "onions", DISHES: "dishes", HATCH: "hatch"}
DIRECTIONS = ((-1, 0), (1, 0), (0, 1), (0, -1))  # up, down, right, left

SOUP_REWARD = 20
ONION_BONUS, DISH_BONUS, SOUP_BONUS = 3, 3, 5  # see `shaped_rewards`

FOR_PPO = {
    "steps": 768_000,
    "shaping": 0.8,
    "normalise": False,  # the numbers are from 0 to 1 already
    "identify": False,  # so that one policy plays either cook
    "hidden": 32,
    "learning_rate": 6e-3,
    "lam": 0.9,
    "entropy": 0.05,
    "rollout": 25,
    "epochs": 2,
}


class Cook(NamedTuple):
    """Where a cook is, the move whose direction it faces, and the item in its hands."""

    cell: Cell
    direction: int
    held: int


def neighbours(cell: Cell) -> list[Cell]:
    """The four cells beside one, in the order of `DIRECTIONS`."""
    return [(cell[0] + down, cell[1] + right) for down, right in DIRECTIONS]


def interact(kind: str, content: int, held: int) -> tuple[int, int, int, int]:
    """A cook uses a station. Returns its content, what the cook holds, the reward and a bonus."""
    if kind == COUNTER and NOTHING in (content, held):
        return held, content, 0, 0
    if kind == ONIONS and held == NOTHING:
        return content, ONION, 0, 0
    if kind == DISHES and held == NOTHING:
        return content, DISH, 0, DISH_BONUS
    if kind == POT and held == ONION and content < FULL:
        return content + 1, NOTHING, 0, ONION_BONUS
    if kind == POT and held == DISH and content == READY:
        return 0, SOUP, 0, SOUP_BONUS
    if kind == HATCH and held == SOUP:
        return content, NOTHING, SOUP_REWARD, 0
    return content, held, 0, 0


_CASES = product(KINDS, range(READY + 1), range(len(ITEMS)))
OUTCOMES = np.reshape([interact(*case) for case in _CASES], (len(KINDS), READY + 1, len(ITEMS), 4))

# How things are observed: a row of numbers for each item, and for each content of a pot.
ITEM_FEATURES = np.eye(len(ITEMS), dtype=np.float32)[:, 1:]
POT_FEATURES = np.array(
    [
        [n == 0, n == 1, n == 2, FULL <= n < READY, n == READY, max(n - FULL, 0) / COOKING_TIME]
        for n in range(READY + 1)
    ],
    np.float32,
)


class KitchenBatch(Batch):
    """Many worlds of `Kitchen`, stepped in one call. Arrays in and out are [world, agent, ...].

    All the worlds end together. As in Gymnasium's vector environments, the step after that resets
    them: it ignores the actions, and its rewards are 0.

    >>> batch = KitchenBatch(worlds=100)
    >>> observations, _ = batch.reset(seed=0)
    >>> observations, rewards, terminated, truncated, _ = batch.step(np.ones((100, 2), int))
    >>> observations.shape, rewards.shape
    ((100, 2, 73), (100, 2))
    """

    metadata = {"cooperative": True, "competitive": False, "hidden_information": False}

    def __init__(
        self,
        worlds: int = 128,
        layout: str | Sequence[str] = "coordination_ring",
        *,
        max_steps: int = 400,
    ) -> None:
        worlds = require_count("worlds", worlds, 1, 16_384)
        max_steps = require_count("max_steps", max_steps)
        self.layout = plan = Layout(layout)

        # Cells are numbered, so that the geometry can be looked up. A place is a cell of the floor.
        # The stations are the pots, the counters, the others, and a last one that stands for floor.
        self._stations = list(dict.fromkeys([*plan.pots, *plan.counters, *plan.stations]))
        self._pots = slice(len(plan.pots))
        self._counters = slice(len(plan.pots), len(plan.pots) + len(plan.counters))
        self._kinds = np.array([KINDS.index(plan.kind[cell]) for cell in self._stations] + [0])
        self._after = np.arange(len(plan.floor)).repeat(6).reshape(-1, 6)  # [place, action]
        self._faced = np.full((len(plan.floor), 4), -1)  # [place, direction]: a station
        for place, cell in enumerate(plan.floor):
            for direction, near in enumerate(neighbours(cell)):
                if near in plan.floor:
                    self._after[place, direction] = plan.floor.index(near)
                elif near in self._stations:
                    self._faced[place, direction] = self._stations.index(near)
        self._cook_features = self._tabulate_cooks()
        self._size = 2 * self._cook_features.shape[-1] + 6 * len(plan.pots) + 3 * len(plan.counters)
        seen, chosen = spaces.Box(0, 1, (self._size,), np.float32), spaces.Discrete(len(ACTIONS))
        super().__init__(worlds, ["cook_0", "cook_1"], seen, chosen, max_steps)
        self._start()

    def _start(self) -> None:
        shape = self.worlds, 2  # [world, cook]
        self.places = np.full(shape, [self.layout.floor.index(cell) for cell in self.layout.starts])
        self.directions, self.held = np.full(shape, UP), np.full(shape, NOTHING)
        self.contents = np.zeros((self.worlds, len(self._kinds)), int)  # [world, station]
        self._bonuses = np.zeros(shape)

    def advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rules of one step, from valid actions[world, cook] to observations and rewards."""
        rewards, self._bonuses = np.zeros(self.worlds), np.zeros((self.worlds, 2))
        for cook in (0, 1):  # so if both reach for one thing, the first gets it
            worlds = (actions[:, cook] == INTERACT).nonzero()[0]
            if len(worlds):
                rewards[worlds] += self._interact(worlds, cook)

        # A move turns a cook even when it is blocked. Cooks who would meet or swap both stay.
        self.directions = np.where(actions < STAY, actions, self.directions)
        here, there = self.places, self._after.take(self.places * len(ACTIONS) + actions)
        swap = (there[:, 0] == here[:, 1]) & (there[:, 1] == here[:, 0])
        collide = swap | (there[:, 0] == there[:, 1])
        self.places = np.where(collide[:, None], here, there)

        for pot in self.contents.T[self._pots]:  # NumPy is slow along short rows
            pot += (pot >= FULL) & (pot < READY)
        self.steps += 1
        return self.observations(), rewards.repeat(2).reshape(-1, 2)

    def _interact(self, worlds: np.ndarray, cook: int) -> np.ndarray:
        station = self._faced[self.places[worlds, cook], self.directions[worlds, cook]]
        case = self._kinds[station], self.contents[worlds, station], self.held[worlds, cook]
        content, held, reward, bonus = OUTCOMES[case].T
        takes_dish = case[0] == KINDS.index(DISHES)
        if takes_dish.any():
            bonus[takes_dish] *= self._needs_dish(worlds[takes_dish])
        self.contents[worlds, station], self.held[worlds, cook] = content, held
        self._bonuses[worlds, cook] = bonus
        return reward

    def _needs_dish(self, worlds: np.ndarray) -> np.ndarray:
        """Where more pots are in use than dishes are held, and no dish lies on a counter."""
        pots, counters = self.contents[worlds, self._pots], self.contents[worlds, self._counters]
        too_few = (pots > 0).sum(axis=1) > (self.held[worlds] == DISH).sum(axis=1)
        return too_few & (counters != DISH).all(axis=1)

    def shaped_rewards(self) -> np.ndarray:
        """[world, agent]: hints that the latest step earned, to train with. No score has them.

        A cook gets 3 for an onion in a pot, 3 for a dish that is needed, and 5 for filling a dish.
        """
        return self._bonuses

    def suggested_settings(self, trainer: str) -> dict[str, Any]:
        """What a trainer takes for its defaults here. Without shaping it seldom finds a soup."""
        return dict(FOR_PPO) if trainer in ("ppo", "ippo", "mappo") else {"shaping": 0.8}

    def observations(self) -> np.ndarray:
        rows = (self.places * 4 + self.directions) * len(ITEMS) + self.held
        cooks = self._cook_features.take(rows, axis=0)  # far quicker than three indices
        pots = POT_FEATURES.take(self.contents[:, self._pots], axis=0)
        counters = ITEM_FEATURES.take(self.contents[:, self._counters], axis=0)
        first, second = cooks[:, 0], cooks[:, 1]
        room = pots.reshape(self.worlds, -1), counters.reshape(self.worlds, -1)
        both_views = np.concatenate([first, second, *room, second, first, *room], axis=1)
        return both_views.reshape(self.worlds, 2, -1)

    def read(self, observation: Any) -> tuple[Cook, Cook, dict[Cell, int]]:
        """One observation as you, the other cook, and the content of each pot and counter."""
        plan, width = self.layout, self._cook_features.shape[-1]
        numbers = np.asarray(observation)
        if numbers.shape != (self._size,):
            raise ValueError(
                f"An observation of the layout {list(plan.rows)} has {self._size} numbers, not the "
                f"shape {numbers.shape}. Is it from another layout?"
            )
        cooks = []
        for own in numbers[:width], numbers[width : 2 * width]:
            place, direction = own.nonzero()[0][:2].tolist()
            held = int(own[-3:] @ [ONION, DISH, SOUP])
            cooks.append(Cook(plan.floor[place], direction - len(plan.floor), held))
        room, end = numbers[2 * width :], 6 * len(plan.pots)
        pots = room[:end].reshape(-1, 6) @ [0, 1, 2, FULL, FULL, COOKING_TIME]
        counters = room[end:].reshape(-1, 3) @ [ONION, DISH, SOUP]
        contents = map(round, pots.tolist() + counters.tolist())
        return cooks[0], cooks[1], dict(zip(plan.pots + plan.counters, contents, strict=True))

    def _tabulate_cooks(self) -> np.ndarray:
        """How a cook is observed: a row for each place, direction and item held."""
        shape = len(self.layout.floor), 4, len(ITEMS)
        place, direction, held = np.indices(shape).reshape(3, -1)
        faced = np.eye(len(KINDS))[self._kinds[self._faced[place, direction]], 1:]
        parts = np.eye(shape[0])[place], np.eye(4)[direction], faced, ITEM_FEATURES[held]
        return np.concatenate(parts, axis=-1, dtype=np.float32)


class Kitchen(OneWorld):
    """Overcooked, as a `ParallelEnv`: two cooks serve as much onion soup as they can.

    Put three onions in a pot. It cooks by itself for 20 steps. Then bring a dish, fill it, and
    carry it to the hatch. A cook holds one thing, and can leave it on an empty counter.

    `layout` is "coordination_ring", "cramped_room", "forced_coordination", or rows of text: X is a
    counter, P a pot, O onions, D dishes, S the hatch, 1 and 2 the cooks, and a space or dot floor.

    Actions: 0 up, 1 down, 2 right, 3 left, 4 stay, 5 interact with the cell in front. A move turns
        the cook even when it is blocked. Cooks who would share or swap cells both stay.
    Observation: float32, from 0 to 1. For you and then the other cook, one-hot: the cell, the
        direction, the station in front and the item held. For each pot: 0, 1 or 2 onions, cooking,
        ready, and how far it has cooked. For each counter, its item. `read` puts it into words.
    Rewards: 20 to both cooks for each soup served. Trainers also use `shaped_rewards()` at first.
    Ending: truncated after `max_steps`.

    >>> env = Kitchen(["XXPXX", "O1.2D", "XXSXX"])
    >>> observations, _ = env.reset()
    >>> for action in (3, 5):  # turn to the onions, and take one
    ...     observations, *_ = env.step({"cook_0": action, "cook_1": 4})
    >>> env.read(observations["cook_0"])[0]
    Cook(cell=(1, 1), direction=3, held=1)
    """

    metadata = KitchenBatch.metadata | metadata_for("kitchen_v0", fps=6)
    action_names = ACTIONS
    keys = {f"Arrow{ACTIONS[move].title()}": move for move in range(4)} | {" ": INTERACT, ".": STAY}
    idle_action = STAY  # what a person plays in real time while no key is pressed
    batch: KitchenBatch

    def __init__(
        self,
        layout: str | Sequence[str] = "coordination_ring",
        *,
        max_steps: int = 400,
        render_mode: str | None = None,
    ) -> None:
        super().__init__(KitchenBatch(1, layout, max_steps=max_steps), render_mode)
        self.layout = self.batch.layout
        self.served = 0  # soups, in this episode

    def _start(self, options: Mapping[str, Any]) -> None:
        super()._start(options)
        self.served = 0

    def _play(self, actions: list[int]) -> tuple[list[float], bool]:
        rewards, terminated = super()._play(actions)
        self.served += int(rewards[0]) // SOUP_REWARD
        return rewards, terminated

    def read(self, observation: Any) -> tuple[Cook, Cook, dict[Cell, int]]:
        """An observation as you, the other cook, and the content of each pot and counter by cell.

        Items are 0 nothing, 1 an onion, 2 a dish and 3 soup. A pot's content is its onions plus the
        steps for which it has cooked, so 23 is ready.
        """
        return self.batch.read(observation)

    def shaped_rewards(self) -> np.ndarray:
        """Each cook's hint for the latest step, to train with; see `KitchenBatch`."""
        return self.batch.shaped_rewards()[0]

    def scene(self, agent: str | None = None) -> Scene:
        """The kitchen. `agent` clicks a cell to move or turn, or the station that it faces."""
        *cooks, contents = self.read(self.state())
        plan, shapes = self.layout, list(_room(self.layout, contents))
        you = cooks[self._seat(agent)] if agent is not None and self.agents else None
        for cook, name, color in zip(cooks, self.possible_agents, AGENT_COLORS, strict=False):
            shapes += _cook(cook, name, color, cook is you)
        top = plan.height / 2 - 1.5
        shapes += _clock(-PANEL / 2, top, self.steps, self.batch.max_steps)
        shapes += _score(plan.width + PANEL / 2, top, self.served)
        if you:
            shapes += _controls(plan, you)
        return Scene(shapes, bounds=(-PANEL, 0, plan.width + PANEL, plan.height), keys=self.keys)

    def text(self) -> str:
        """The floor plan with the cooks in it, and below it what they and the stations hold."""
        *cooks, contents = self.read(self.state())
        grid = [list(row.translate(str.maketrans(".12", "   "))) for row in self.layout.rows]
        notes = [f"step {self.steps} of {self.max_steps}, soups served: {self.served}"]
        for seat, ((row, column), direction, held) in enumerate(cooks):
            grid[row][column] = str(seat + 1)
            notes.append(f"{seat + 1} faces {ACTIONS[direction]} and holds {ITEMS[held]}")
        for cell, content in contents.items():
            if content:
                notes.append(f"{cell}: {describe(self.layout.kind[cell], content)}")
        return "\n".join([*map("".join, grid), *notes])


def describe(kind: str, content: int) -> str:
    """A pot or a counter, in words."""
    if kind == COUNTER:
        return f"counter with {ITEMS[content]}"
    if content < FULL:
        return f"pot with {content} of {FULL} onions"
    return "pot of soup, ready" + f" in {READY - content}" * (content < READY)


# The floor plan.

LARGEST = 15  # rows, or columns

LAYOUTS = {
    "cramped_room": ("XXPXX", "O  2O", "X1  X", "XDXSX"),
    "coordination_ring": ("XXXPX", "X 1 P", "D2X X", "O   X", "XOSXX"),
    "forced_coordination": ("XXXPX", "O X1P", "O2X X", "D X X", "XXXSX"),
}
LEGEND = (
    "X is a counter, P a pot, O onions, D dishes, S the serving hatch, 1 and 2 are the cooks, and "
    "a space or a dot is floor."
)


class Layout:
    """A floor plan in which soup can be made, from a name, a list of rows or one text of rows.

    A station is anything that a cook can face and use: a counter, a pot, a supply or a hatch.

    >>> ring = Layout("coordination_ring")
    >>> len(ring.floor), ring.pots
    (8, [(0, 3), (1, 4)])
    """

    def __init__(self, layout: str | Sequence[str]) -> None:
        self.rows = rows = _read_rows(layout)
        self.height, self.width = len(rows), len(rows[0])
        letters = {(r, c): letter for r, row in enumerate(rows) for c, letter in enumerate(row)}
        self.kind = {cell: FLOOR if letter in ".12" else letter for cell, letter in letters.items()}
        self.starts = [cell for cook in "12" for cell in letters if letters[cell] == cook]

        places = self._places()
        self.floor = sorted(places[0] | places[1])
        beside = [{near for cell in own for near in neighbours(cell)} for own in places]
        self.reach = [{cell for cell in own if self.kind[cell] != FLOOR} for own in beside]
        self.stations = sorted(self.reach[0] | self.reach[1])
        self.pots, self.counters = self.all_of(POT), self.all_of(COUNTER)
        self.shared = [cell for cell in self.counters if cell in self.reach[0] & self.reach[1]]
        self.usable_pots = [pot for pot in self.pots if self._makes_soup(pot)]
        if not self.usable_pots:
            raise ValueError(f"No soup can be made in this kitchen: {self._obstacle()}")

    def all_of(self, kind: str) -> list[Cell]:
        """The stations of one kind that a cook can reach, in reading order."""
        return [cell for cell in self.stations if self.kind[cell] == kind]

    def _places(self) -> list[set[Cell]]:
        """Where each cook can stand. In a corridor, neither can get past the other."""
        waiting = [(self.starts[0], self.starts[1])]
        seen = set(waiting)
        while waiting:
            a, b = waiting.pop()
            for pair in [*product(neighbours(a), [b]), *product([a], neighbours(b))]:
                is_free = pair[0] != pair[1] and self.kind[pair[0]] == self.kind[pair[1]] == FLOOR
                if is_free and pair not in seen:
                    seen.add(pair)
                    waiting.append(pair)
        return [{pair[cook] for pair in seen} for cook in (0, 1)]

    def _makes_soup(self, pot: Cell) -> bool:
        """Whether one cook can fill this pot, and one can take soup from it to a hatch."""
        kinds = [
            {self.kind[cell] for cell in (self.stations if self.shared else own)}
            for own in self.reach
            if pot in own
        ]
        return any(ONIONS in own for own in kinds) and any({DISHES, HATCH} <= own for own in kinds)

    def _obstacle(self) -> str:
        for kind in (ONIONS, POT, DISHES, HATCH):
            if kind not in self.kind.values():
                return f"it has no {NAMES[kind]}. Add the letter {kind} beside the floor."
            if not self.all_of(kind):
                return f"no cook can reach the {NAMES[kind]} ({kind}). Leave a path of floor to it."
        return (
            "the cooks need to pass things to each other, and cannot. Put a counter (X) where "
            "both can reach it, or join their floors."
        )


def _read_rows(layout: str | Sequence[str]) -> tuple[str, ...]:
    if isinstance(layout, str):
        layout = LAYOUTS.get(layout) or [row.strip() for row in layout.strip().splitlines()]
    is_text = isinstance(layout, Sequence) and all(isinstance(row, str) for row in layout)
    if not is_text or len(layout) < 3:
        raise ValueError(
            f"layout is one of {list(LAYOUTS)}, or three or more rows of text, not "
            f"{layout!r:.80}. {LEGEND}"
        )
    rows, letters = tuple(layout), "".join(layout)
    unknown = sorted(set(letters) - {*KINDS, *".12"})
    if unknown:
        raise ValueError(f"A layout cannot have {unknown[0]!r} in it. {LEGEND}")
    if max(len(rows), len(rows[0])) > LARGEST:
        raise ValueError(f"A layout has at most {LARGEST} rows and {LARGEST} columns.")
    for cook in "12":
        count = letters.count(cook)
        if count != 1:
            raise ValueError(f"A layout has one {cook}, where that cook starts, not {count}.")
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows[0]):
            raise ValueError(
                f"Row {number} of the layout, {row!r}, has {len(row)} cells, but the first has "
                f"{len(rows[0])}. Make them equal, with counters (X) at the edge."
            )
        edge = row if number in (1, len(rows)) else row[0] + row[-1]
        if set(edge) - set(NAMES):
            raise ValueError(
                f"Row {number} of the layout, {row!r}, has floor at the edge, where a cook could "
                "walk out. Put a counter (X) there."
            )
    return rows


# The picture: the room, with a clock on its left and the score on its right.

Shapes = Iterator[Shape]

WHITE, IRON, WOOD = "#ffffff", "#39424e", "#b08a5a"  # these keep their colours in a dark theme
PANEL = 2.1  # the width of the clock, and of the score
MOST_BOWLS = 20


def _room(plan: Layout, contents: dict[Cell, int]) -> Shapes:
    for cell, kind in plan.kind.items():
        label = describe(kind, contents[cell]) if cell in contents else NAMES.get(kind, "")
        look = {"color": "board"} if kind == FLOOR else {"color": WOOD, "opacity": 0.5}
        yield _tile(cell, label=label, **look)
    for (row, column), kind in plan.kind.items():
        yield from _station(column + 0.5, row + 0.5, kind, contents.get((row, column), 0))


def _controls(plan: Layout, you: Cook) -> Shapes:
    """The cells that can be clicked: your own, and the four beside it."""
    yield _tile(you.cell, color="none", action=STAY, label="stay", key="stay")
    for move, cell in enumerate(neighbours(you.cell)):
        action = INTERACT if move == you.direction and plan.kind[cell] != FLOOR else move
        yield _tile(cell, color="none", action=action, label=ACTIONS[action])


def _tile(cell: Cell, **how: Any) -> Rect:
    return Rect(cell[1] + 0.02, cell[0] + 0.02, 0.96, 0.96, corner=0.1, **how)


def _keyed(key: str, shapes: Shapes) -> Shapes:
    """The parts of one thing, with keys so that they glide together."""
    for number, shape in enumerate(shapes):
        shape.key = shape.key or f"{key} {number}"
        yield shape


def _item(x: float, y: float, item: int, size: float = 0.2) -> Shapes:
    if item == ONION:
        for lean in (-0.3, 0.3):
            yield Line(
                x, y - size / 2, x + lean * size, y - 1.3 * size, stroke=size / 4, color="green"
            )
        yield Circle(x, y, 0.85 * size, color="purple")
        yield Circle(x - 0.28 * size, y - 0.25 * size, 0.2 * size, color=WHITE, opacity=0.6)
    elif item in (DISH, SOUP):
        yield Circle(x, y, 1.15 * size, color=WHITE)
        yield Circle(x, y, 1.15 * size, stroke=size / 10, color=IRON)
        if item == SOUP:
            yield Circle(x, y, 0.82 * size, color="orange")
            yield Circle(x + 0.2 * size, y - 0.15 * size, 0.22 * size, color="green")
        else:
            yield Circle(x, y, 0.7 * size, stroke=size / 10, color="sky")


def _station(x: float, y: float, kind: str, content: int) -> Shapes:
    if kind == COUNTER:
        yield from _item(x, y, content)
    elif kind == POT:
        yield from _pot(x, y, content)
    elif kind == ONIONS:
        yield Rect(x - 0.4, y - 0.4, 0.8, 0.8, corner=0.1, color="paper", opacity=0.6)
        for right, down in (0, -0.12), (-0.18, 0.17), (0.18, 0.17):
            yield from _item(x + right, y + down, ONION, 0.18)
    elif kind == DISHES:
        for down in 0.12, 0, -0.12:
            yield from _item(x, y + down, DISH, 0.23)
    elif kind == HATCH:
        yield Rect(x - 0.4, y - 0.4, 0.8, 0.8, corner=0.1, color="green")
        yield Circle(x, y - 0.22, 0.04, color=WHITE)  # a waiter's bell
        yield Circle(x, y + 0.02, 0.21, color=WHITE)
        yield Rect(x - 0.3, y + 0.03, 0.6, 0.25, color="green")
        yield Line(x - 0.26, y + 0.07, x + 0.26, y + 0.07, stroke=0.04, color=WHITE)
        yield Text(x, y + 0.24, "serve", size=0.19, bold=True, color=WHITE)


def _pot(x: float, y: float, content: int) -> Shapes:
    if content >= FULL:
        yield Circle(x, y, 0.41, color="green" if content == READY else "red", opacity=0.75)
    yield Line(x - 0.41, y, x + 0.41, y, stroke=0.12, color="muted")
    yield Circle(x, y, 0.35, color="muted")
    yield Circle(x, y, 0.33, color=IRON)
    yield Circle(x, y, 0.28, color="orange" if content >= FULL else "sky")
    if content < FULL:
        for right, down in [(-0.11, 0.04), (0.11, 0.04)][:content]:
            yield from _item(x + right, y + down, ONION, 0.13)
    elif content < READY:
        for tick in range(content - FULL):
            yield Circle(*_on_dial(x, y, 0.315, tick / COOKING_TIME), 0.03, color="yellow")
        yield Text(x, y, str(READY - content), size=0.27, bold=True, color=IRON)
    else:
        yield Line(x - 0.13, y + 0.01, x - 0.04, y + 0.11, stroke=0.07, color=IRON)
        yield Line(x - 0.04, y + 0.11, x + 0.13, y - 0.1, stroke=0.07, color=IRON)


def _cook(cook: Cook, name: str, color: str, is_you: bool) -> Shapes:
    x, y = cook.cell[1] + 0.5, cook.cell[0] + 0.55
    down, right = DIRECTIONS[cook.direction]
    label = f"{name}, facing {ACTIONS[cook.direction]}, with {ITEMS[cook.held]}"
    if is_you:
        yield Circle(x, y - 0.05, 0.47, color=color, opacity=0.25, key="you")
    yield Circle(x, y, 0.29, color=color, key=name, label=label)
    yield from _keyed(f"hat of {name}", _hat(x - 0.05 * right, y - 0.24))
    for side in (-1, 1):
        hand = (
            x + 0.35 * right + 0.27 * side * abs(down),
            y + 0.28 * down + 0.17 * side * abs(right),
        )
        yield Circle(*hand, 0.08, color=color, key=f"hand {side} of {name}")
        if down >= 0:  # otherwise we see the back of its head
            eye_x, eye_y = x + 0.1 * right + 0.1 * side, y + 0.02 + 0.03 * down
            yield Circle(eye_x, eye_y, 0.07, color=WHITE, key=f"eye {side} of {name}")
            pupil = eye_x + 0.025 * right, eye_y + 0.025 * down
            yield Circle(*pupil, 0.036, color=IRON, key=f"pupil {side} of {name}")
    held = _item(x + 0.42 * right, y + 0.42 * down - 0.05 * (down < 0), cook.held, 0.17)
    yield from _keyed(f"{ITEMS[cook.held]} of {name}", held)


def _hat(x: float, y: float) -> Shapes:
    for color, edge in (IRON, 0.015), (WHITE, 0):
        for right, up in (-0.13, 0.09), (0, 0.14), (0.13, 0.09):
            yield Circle(x + right, y - up, 0.1 + edge, color=color)
        band = x - 0.17 - edge, y - 0.08, 0.34 + 2 * edge, 0.17 + edge
        yield Rect(*band, corner=0.03, color=color)


def _on_dial(x: float, y: float, radius: float, turn: float) -> tuple[float, float]:
    return x + radius * math.sin(math.tau * turn), y - radius * math.cos(math.tau * turn)


def _clock(x: float, top: float, steps: int, max_steps: int) -> Shapes:
    y, gone = top + 0.9, steps / max_steps
    color = "red" if gone >= 0.9 else "ink"
    yield Circle(x, y, 0.66, color="board")
    for hour in range(12):
        yield Circle(*_on_dial(x, y, 0.54, hour / 12), 0.035, color="muted")
    yield Line(x, y, *_on_dial(x, y, 0.44, gone), stroke=0.07, color=color, key="clock")
    yield Text(x, top + 2, str(max_steps - steps), size=0.5, bold=True, color=color)
    yield Text(x, top + 2.45, "steps left", size=0.26, color="muted")


def _score(x: float, top: float, served: int) -> Shapes:
    for bowl in range(MOST_BOWLS):
        row, column = divmod(bowl, 5)
        centre = x + 0.34 * (column - 2), top + 0.39 + 0.34 * row
        if bowl < served:
            yield from _keyed(f"bowl {bowl}", _item(*centre, SOUP, 0.125))
        else:
            yield Circle(*centre, 0.14, color="board")
    yield Text(x, top + 2, str(served * SOUP_REWARD), size=0.5, bold=True)
    yield Text(x, top + 2.45, f"{served} soup{'s' * (served != 1)}", size=0.26, color="muted")
