"""Level-based foraging (Albrecht and Ramamoorthy, 2013), by the rules of the `lbforaging` package.

`ForagingBatch` holds the rules, for many worlds at once. `Foraging` is one world of it.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from marl_teach.drawing import AGENT_COLORS, Circle, Rect, Scene, Shape, Text
from marl_teach.envs.base.game import NotResetError, metadata_for
from marl_teach.envs.base.parallel import Batch, OneWorld, Step
from marl_teach.runtime.arguments import require_count

ACTIONS = ("wait", "up", "down", "left", "right", "load")
MOVES = np.array([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1), (0, 0)])  # [action, row or column]
WAIT, LOAD = 0, 5
TOP_LEVEL = 2  # of a player
LIFTERS = 3  # no food needs more players than this


class ForagingBatch(Batch):
    """Many worlds of `Foraging`, stepped in one call. Arrays in and out are [world, agent, ...].

    Worlds end at different times. As in Gymnasium's vector environments, the step after an ending
    resets that world: it ignores the world's actions and its rewards are 0.

    >>> batch = ForagingBatch(worlds=100)
    >>> observations, _ = batch.reset(seed=0)
    >>> observations, rewards, terminated, truncated, _ = batch.step(np.ones((100, 2), int))
    >>> observations.shape, rewards.shape
    ((100, 2, 12), (100, 2))
    """

    def __init__(
        self,
        worlds: int = 256,
        size: int = 8,
        players: int = 2,
        foods: int = 2,
        cooperative: bool = True,
        *,
        max_steps: int = 50,
    ) -> None:
        worlds = require_count("worlds", worlds, 1, 16_384)
        self.size = size = require_count("size", size, 5, 20)
        self.players = players = require_count("players", players, 1, 8)
        self.foods = foods = require_count("foods", foods, 1, 10)
        max_steps = require_count("max_steps", max_steps)
        self.cooperative = bool(cooperative)
        self.metadata = {
            "cooperative": self.cooperative,
            "competitive": False,
            "hidden_information": False,
            "team_score": "sum",
        }
        edge, heaviest = size - 1, TOP_LEVEL * min(players, LIFTERS)
        low = [-1, -1, 0] * (foods + players)
        high = [edge, edge, heaviest] * foods + [edge, edge, TOP_LEVEL] * players
        seen = spaces.Box(np.array(low, np.float32), np.array(high, np.float32))
        agents = [f"agent_{seat}" for seat in range(players)]
        super().__init__(worlds, agents, seen, spaces.Discrete(len(ACTIONS)), max_steps)

        # A cell is one number, row * size + column, so that the grid's geometry can be looked up.
        # One more cell, `gone`, holds the food that has been loaded.
        self.gone = size * size
        grid = np.argwhere(np.ones((size, size)))  # [cell, row or column]
        self._coordinates = np.vstack([grid, [-1, -1]]).T.astype(np.float32)
        self._after = (grid[:, None] + MOVES).clip(0, size - 1) @ [size, 1]  # [cell, action]
        self._distance = np.full((self.gone + 1, self.gone), size, np.int8)  # [cell, cell]
        self._distance[:-1] = abs(grid[:, None] - grid).sum(axis=2)
        self._inland = ((grid > 0) & (grid < size - 1)).all(axis=1)

        # The state. The bodies are the foods, in the order of their cells, and then the players.
        self.cells, self.levels = np.zeros((2, foods + players, self.worlds), int)  # [body, world]
        self._all_food = np.zeros(self.worlds, int)  # the levels that there were to load, added up
        seats = range(foods, foods + players)
        self._views = np.array([[*range(foods), me, *sorted({*seats} - {me})] for me in seats])

    def _start(self) -> None:
        self.steps = np.zeros(self.worlds, int)  # each world has its own count
        self._starts = self._deal()
        self._restart(np.arange(self.worlds))
        self._over = np.zeros(self.worlds, bool)

    def step(self, actions: Any) -> Step:
        """Play actions[world, agent]. Returns the usual five, as arrays of [world, agent, ...]."""
        if self.steps is None:
            raise NotResetError
        rewards = self.advance(self._read_actions(actions).T)
        if self._over.any():
            self._restart(np.flatnonzero(self._over))
            rewards[:, self._over] = 0
        terminated = self.cells[0] == self.gone
        truncated = ~terminated & (self.steps == self.max_steps)
        self._over = terminated | truncated
        ended = np.array([terminated, truncated])[:, :, None].repeat(self.players, axis=2)
        return self.observations(), rewards.T, ended[0], ended[1], {}

    def advance(self, actions: np.ndarray) -> np.ndarray:
        """The rules of one step, from valid actions[player, world] to rewards[player, world]."""
        foods, here = self.cells[: self.foods], self.cells[self.foods :]
        weights, strengths = self.levels[: self.foods], self.levels[self.foods :]
        self.steps += 1

        # Food is in the way, and players who move to the same cell all stay where they are.
        target = self._after[here, actions]
        target = np.where((target == foods[:, None]).any(axis=0), here, target)
        alone = (target == target[:, None]).sum(axis=0) == 1
        np.copyto(here, target, where=alone)

        beside = self._distance[foods[:, None], here] == 1  # [food, player, world]
        effort = (beside & (actions == LOAD)) * strengths
        together = effort.sum(axis=1)  # [food, world]
        loaded = (together >= weights) & (weights > 0)
        worth = loaded * weights / (np.maximum(together, 1) * self._all_food)
        if loaded.any():
            foods[loaded], weights[loaded] = self.gone, 0
            self._sort_foods(np.flatnonzero(loaded.any(axis=0)))
        return (effort * worth[:, None]).sum(axis=0)

    def observations(self) -> np.ndarray:
        bodies = np.empty((3, *self.cells.shape), np.float32)  # [row, column or level; body; world]
        bodies[:2], bodies[2] = self._coordinates.take(self.cells, axis=1), self.levels
        views = bodies.take(self._views, axis=1)  # [row, column or level; agent; body; world]
        return views.transpose(3, 1, 2, 0).reshape(self.worlds, self.players, -1)

    def _deal(self) -> np.ndarray:
        """A start for every world, as [cell or level, body, world]."""
        rng, worlds, foods = self.np_random, self.worlds, self.foods
        starts = np.empty((2, foods + self.players, worlds), int)
        cells, levels = starts
        cells[foods:] = rng.random((self.gone, worlds)).argsort(axis=0)[: self.players]
        levels[foods:] = rng.integers(1, TOP_LEVEL + 1, (self.players, worlds))

        # Food grows away from the edge and from other food, so a crowded grid gets less of it.
        free = np.tile(self._inland, (worlds, 1))  # [world, cell]
        free[np.arange(worlds), cells[foods:]] = False
        for food in range(foods):
            cells[food] = np.where(free.any(axis=1), (free * rng.random(free.shape)).argmax(1), -1)
            free &= self._distance[cells[food]] > 2
        heaviest = np.sort(levels[foods:], axis=0)[:LIFTERS].sum(axis=0)
        lightest = heaviest if self.cooperative else 1
        is_placed = cells[:foods] >= 0
        levels[:foods] = rng.integers(lightest, heaviest + 1, (foods, worlds)) * is_placed
        cells[cells < 0] = self.gone
        order = cells[:foods].argsort(axis=0)
        starts[:, :foods] = np.take_along_axis(starts[:, :foods], order[None], axis=1)
        return starts

    def _restart(self, worlds: np.ndarray) -> None:
        # Dealing for a few worlds costs nearly as much as for all, so spare starts are kept.
        if self._starts.shape[2] < len(worlds):
            self._starts = self._deal()
        starts, self._starts = self._starts[..., : len(worlds)], self._starts[..., len(worlds) :]
        self.cells[:, worlds], self.levels[:, worlds] = starts
        self._all_food[worlds] = starts[1, : self.foods].sum(axis=0)
        self.steps[worlds] = 0

    def _sort_foods(self, worlds: np.ndarray) -> None:
        order = self.cells[: self.foods, worlds].argsort(axis=0)
        for array in (self.cells, self.levels):
            array[: self.foods, worlds] = array[order, worlds]


class Foraging(OneWorld):
    """Level-based foraging, as a `ParallelEnv`: load food that may be too heavy for one player.

    Players and foods have levels. A food is loaded when the levels of the players who stand beside
    it and load at once add up to its own. With `cooperative`, every food needs all the players (or
    the weakest three). The defaults are lbforaging's `Foraging-8x8-2p-2f-coop-v3`.

    Actions: 0 wait, 1 up, 2 down, 3 left, 4 right, 5 load. One that cannot be done is a wait.
    Observation: float32: the row, column and level of each food, then of you, then of each other
        player. Foods come in reading order, and those that are gone come last, as -1, -1, 0.
    Rewards: the loaders share a food's worth by their levels. All the food is worth 1, and the
        team's score is the sum of their returns.
    Ending: terminates when the food is gone. It is truncated after `max_steps`, which lbforaging
        reports as a termination.

    >>> observations, _ = Foraging(size=5, foods=1).reset(seed=0)
    >>> observations["agent_0"].reshape(-1, 3).shape  # a food and two players
    (3, 3)
    """

    metadata = metadata_for("foraging_v0", fps=4)
    action_names = ACTIONS
    batch: ForagingBatch

    def __init__(
        self,
        size: int = 8,
        players: int = 2,
        foods: int = 2,
        cooperative: bool = True,
        *,
        max_steps: int = 50,
        render_mode: str | None = None,
    ) -> None:
        batch = ForagingBatch(1, size, players, foods, cooperative, max_steps=max_steps)
        super().__init__(batch, render_mode)
        self.metadata = self.metadata | batch.metadata

    def _start(self, options: Mapping[str, Any]) -> None:
        self._observations, _ = self.batch.reset(seed=int(self.np_random.integers(2**63)))

    def _play(self, actions: list[int]) -> tuple[list[float], bool]:
        rewards = self.batch.advance(np.array(actions)[:, None])
        self._observations = self.batch.observations()
        return rewards[:, 0].tolist(), self.batch.cells[0, 0] == self.batch.gone

    def _bodies(self) -> tuple[list[list[int]], list[list[int]]]:
        """The row, column and level of each food that is left, and of each player."""
        bodies = self.state().reshape(-1, 3).astype(int).tolist()
        return [food for food in bodies[: self.batch.foods] if food[2]], bodies[self.batch.foods :]

    def scene(self, agent: str | None = None) -> Scene:
        """The grid. `agent` clicks a cell to move, a food beside it to load, or itself to wait."""
        size, (foods, players) = self.batch.size, self._bodies()
        shapes: list[Shape] = [_tile(*cell, color="board") for cell in np.ndindex(size, size)]
        for row, column, level in foods:
            box = column + 0.17, row + 0.17, 0.66, 0.66
            shapes.append(Rect(*box, corner=0.14, color="ink", label=f"food of level {level}"))
            shapes.append(_level(row, column, level))
        for seat, (row, column, level) in enumerate(players):
            name, color = self.possible_agents[seat], AGENT_COLORS[seat % len(AGENT_COLORS)]
            shapes.append(Circle(column + 0.5, row + 0.5, 0.36, color=color, key=name, label=name))
            shapes.append(_level(row, column, level, key=f"level of {name}"))
        if agent is not None and self.agents:
            row, column, _ = players[self._seat(agent)]
            ring = column + 0.5, row + 0.5, 0.44
            shapes.append(Circle(*ring, stroke=0.05, color="ink", key="you"))
            for move, (to_row, to_column) in enumerate((MOVES[:LOAD] + [row, column]).tolist()):
                if 0 <= to_row < size and 0 <= to_column < size:
                    action = LOAD if any(f[:2] == [to_row, to_column] for f in foods) else move
                    how = {"action": action, "label": ACTIONS[action]}
                    shapes.append(_tile(to_row, to_column, color="none", **how))
        keys = {f"Arrow{ACTIONS[move].title()}": move for move in range(1, LOAD)}
        clock = f"step {self.steps} of {self.max_steps}"
        shapes.append(Text(size / 2, 1.035 * size, clock, size=0.042 * size, color="muted"))
        return Scene(shapes, bounds=(0, 0, size, 1.07 * size), keys=keys | {"w": WAIT, "l": LOAD})

    def text(self) -> str:
        """The grid, with each food's level after a star, and each player's after A, B, C..."""
        cells = np.full((self.batch.size, self.batch.size), " .")
        foods, players = self._bodies()
        for row, column, level in foods:
            cells[row, column] = f"*{level}"
        for seat, (row, column, level) in enumerate(players):
            cells[row, column] = f"{chr(ord('A') + seat)}{level}"
        return "\n".join(" ".join(row) for row in cells)


def _tile(row: int, column: int, **how: Any) -> Rect:
    return Rect(column + 0.04, row + 0.04, 0.92, 0.92, corner=0.12, **how)


def _level(row: int, column: int, level: int, key: str = "") -> Text:
    return Text(column + 0.5, row + 0.5, str(level), size=0.42, bold=True, color="paper", key=key)
