"""A cook for `envs.Kitchen` that follows rules: a baseline, and a partner that is new to all."""

from collections.abc import Collection, Sequence
from typing import Any

from marl_teach.agents.choosing import Sampling
from marl_teach.envs.kitchen import (
    DISH,
    DISHES,
    FULL,
    HATCH,
    INTERACT,
    NOTHING,
    ONION,
    ONIONS,
    SOUP,
    STAY,
    Cell,
    Cook,
    Kitchen,
    interact,
    neighbours,
)

HABITS = (None, "clockwise", "anticlockwise", "onions", "serving")
SUPPLIES = {ONION: ONIONS, DISH: DISHES}


class ScriptedCook(Sampling):
    """Fetches whatever is needed next, and takes the shortest free way. It plays either cook.

    `layout` is the kitchen's. What it cannot deliver, it passes over a counter. When it is blocked,
    it sometimes steps aside at random. A `habit` makes it a less flexible partner:

        "clockwise", "anticlockwise"    it goes round the room in that way only, where it can
        "onions"                        it only fills pots
        "serving"                       it only brings dishes and serves

    >>> import marl_teach as mt
    >>> kitchen = mt.envs.Kitchen("cramped_room", max_steps=100)
    >>> mt.record(kitchen, ScriptedCook("cramped_room"), seed=0).returns["cook_0"] >= 20
    True
    """

    def __init__(
        self, layout: str | Sequence[str], habit: str | None = None, seed: int | None = None
    ) -> None:
        super().__init__(seed)
        if habit not in HABITS:
            raise ValueError(f"habit is one of {HABITS}, not {habit!r:.80}.")
        self.habit, self._kitchen = habit, Kitchen(layout)
        self._plan = plan = self._kitchen.layout
        self._jobs = {"onions": [ONION], "serving": [SOUP, DISH]}.get(
            habit or "", [SOUP, DISH, ONION]
        )
        self._ways = {cell: [n for n in neighbours(cell) if n in plan.floor] for cell in plan.floor}
        self._usual_ways = {
            cell: [near for near in ways if self._is_usual(cell, near)]
            for cell, ways in self._ways.items()
        }
        self.reset()

    def reset(self, seed: int | None = None) -> None:
        """Begin an episode. With a `seed`, the choices in it are the same each time."""
        super().reset(seed)
        self._leaving: dict[str, Cell] = {}  # by agent, the cell that it has just tried to leave

    def __call__(self, observation: Any, agent: str) -> int:
        """The next action."""
        self._kitchen.action_space(agent)  # which refuses an unknown agent
        seat = self._kitchen.possible_agents.index(agent)
        me, other, contents = self._kitchen.read(observation)
        goals = self._goals(seat, me, other, contents)
        was_blocked = self._leaving.pop(agent, None) == me.cell
        action = self._approach(me, other, goals)

        # Two cooks who both insist, or both wait, would stay as they are for ever.
        is_waiting = action in (STAY, INTERACT) and not self._has_effect(me, contents, action)
        is_in_the_way = is_waiting and other.cell in self._ways[me.cell]
        if (was_blocked or is_in_the_way) and self._rng.random() < 0.5:
            free = [near for near in self._ways[me.cell] if near != other.cell]
            moves = [STAY] + [neighbours(me.cell).index(near) for near in free]
            action = moves[self._rng.integers(len(moves))]
        if action < STAY and neighbours(me.cell)[action] in self._ways:
            self._leaving[agent] = me.cell
        return action

    def _goals(self, seat: int, me: Cook, other: Cook, contents: dict[Cell, int]) -> list[Cell]:
        """The stations of which it wants to use one next."""
        plan, mine = self._plan, self._plan.reach[seat]
        pots = plan.usable_pots
        wanting = {  # for each item, a station as many times as it has use for one
            ONION: [pot for pot in pots for _ in range(FULL - contents[pot])],
            DISH: [pot for pot in pots if contents[pot] >= FULL],
            SOUP: plan.all_of(HATCH),
        }
        counters = [cell for cell in plan.counters if cell in mine]
        empty = [cell for cell in counters if not contents[cell]]
        passing = [cell for cell in empty if cell in plan.shared]

        if me.held != NOTHING:
            own = [cell for cell in wanting[me.held] if cell in mine]
            if own:
                fullest = max(contents.get(cell, 0) for cell in own)
                return [cell for cell in own if contents.get(cell, 0) == fullest]
            if wanting[me.held] and passing:
                return passing
            if me.held == ONION and (other.held == DISH or DISH not in self._jobs):
                return []  # a pot will soon be empty
            return [cell for cell in empty if cell not in passing] or empty

        for trusts_other in (True, False):  # with nothing else to do, it does the other's job too
            for item in self._jobs:
                sources = [cell for cell in plan.all_of(SUPPLIES.get(item, "")) if cell in mine]
                sources += [cell for cell in counters if contents[cell] == item]
                coming = int(other.held == item and item != SOUP)
                if mine.intersection(wanting[item]):
                    coming *= trusts_other
                else:  # only the other cook can deliver it
                    coming += sum(contents[cell] == item for cell in plan.shared)
                    sources = [cell for cell in sources if passing and cell not in plan.shared]
                if sources and len(wanting[item]) > coming:
                    return sources
        return []

    def _approach(self, me: Cook, other: Cook, goals: Collection[Cell]) -> int:
        """Use a goal, turn to it, or take a step towards the nearest."""
        around = neighbours(me.cell)
        if around[me.direction] in goals:
            return INTERACT
        for move, near in enumerate(around):
            if near in goals:
                return move
        ends = {near for goal in goals for near in neighbours(goal)}
        for ways in self._usual_ways, self._ways:
            direct = _first_step(me.cell, ends, ways, avoid=None)
            if direct:
                step = _first_step(me.cell, ends, ways, avoid=other.cell) or direct
                # If both always turned back for each other, they would only meet on the other side.
                hesitates = step != direct and self._rng.random() < 0.3
                return STAY if hesitates else around.index(step)
        return STAY

    def _has_effect(self, me: Cook, contents: dict[Cell, int], action: int) -> bool:
        faced = neighbours(me.cell)[me.direction]
        after = interact(self._plan.kind[faced], contents.get(faced, 0), me.held)
        return action == INTERACT and after[1] != me.held

    def _is_usual(self, cell: Cell, near: Cell) -> bool:
        """Whether a step keeps to its habit, as seen from the middle of the room."""
        down, right = cell[0] - (self._plan.height - 1) / 2, cell[1] - (self._plan.width - 1) / 2
        clockwise = right * (near[0] - cell[0]) - down * (near[1] - cell[1])
        return clockwise * {"clockwise": 1, "anticlockwise": -1}.get(self.habit or "", 0) >= 0


def _first_step(
    start: Cell, ends: Collection[Cell], ways: dict[Cell, list[Cell]], avoid: Cell | None
) -> Cell | None:
    """The first cell of a shortest path to one of `ends`, by breadth-first search."""
    queue, seen = [(near, near) for near in ways[start]], {start, avoid}
    for cell, first in queue:
        if cell not in seen:
            if cell in ends:
                return first
            seen.add(cell)
            queue += [(near, first) for near in ways[cell]]
    return None
