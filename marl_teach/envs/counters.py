"""Two small AEC games that are played with counters: `Nim` and `CoinGrab`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from marl_teach.drawing import AGENT_COLORS, Circle, Rect, Scene, Shape, Text
from marl_teach.envs.base.aec import AECGame, aec_metadata, with_mask
from marl_teach.envs.base.game import illegal_action, whole_number
from marl_teach.runtime.arguments import generator, require_count

# Nim, the game that lesson 06 builds a method at a time.

LARGEST = 20  # heaps, and stones in a heap


class Nim(AECGame):
    """Take any number of stones from one heap; the last stone wins. A PettingZoo `AECEnv`.

    Agents: `player_0`, who starts, and `player_1`.
    Actions: one for each stone, counted heap by heap. It takes that stone and all after it in its
        heap: `moves[action]` is the heap, and the number of stones that stay there.
    Observation: a dict. "observation" is int8, the size of each heap. "action_mask" is int8, with
        1 for each stone that is still there, and is all 0 for the player who is waiting.
    Rewards: +1 to whoever takes the last stone and -1 to the other, otherwise 0.
    Ending: both players terminate when no stone is left. Nothing truncates.

    >>> env = Nim(heaps=(3, 4, 5))
    >>> env.reset()
    >>> env.step(env.moves.index((2, 1)))
    >>> env.heaps
    [3, 4, 1]
    """

    metadata = aec_metadata("marl_teach_nim_v0", fps=2, kind="competitive", hidden=False)

    def __init__(self, heaps: Sequence[int] = (3, 4, 5), render_mode: str | None = None) -> None:
        self._choose_render_mode(render_mode)
        if np.array(heaps, object).ndim != 1 or not 1 <= len(heaps) <= LARGEST:
            raise ValueError(f"heaps is 1 to {LARGEST} sizes, like (3, 4, 5), not {heaps!r:.80}.")
        self._full = [require_count("A heap", size, 1, LARGEST) for size in heaps]
        self.moves = [(heap, keep) for heap, size in enumerate(self._full) for keep in range(size)]
        self.action_names = [f"heap {heap} down to {keep}" for heap, keep in self.moves]
        sizes = spaces.Box(0, np.array(self._full, np.int8), dtype=np.int8)
        seen, chosen = with_mask(sizes, len(self.moves)), spaces.Discrete(len(self.moves))
        self._set_spaces(["player_0", "player_1"], seen, chosen)
        self._start(None)

    def _start(self, seed: int | None) -> None:
        self.heaps = self._full[:]

    def _legal(self) -> list[int]:
        return [n for n, (heap, keep) in enumerate(self.moves) if keep < self.heaps[heap]]

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        """The size of each heap, and this agent's action mask."""
        mask = np.zeros(len(self.moves), np.int8)
        mask[self._legal()] = self._known(agent) == self.agent_selection
        return {"observation": np.array(self.heaps, np.int8), "action_mask": mask}

    def _play(self, agent: str, action: Any) -> dict[str, float] | None:
        move = whole_number(action)
        if move not in self._legal():
            reason = "an action is the number of a stone that is still there"
            raise illegal_action(agent, action, reason, self._legal())
        heap, keep = self.moves[move]
        self.heaps[heap] = keep
        self.agent_selection = opponent = self.agents[1 - self.agents.index(agent)]
        if any(self.heaps):
            return None
        self.terminations = dict.fromkeys(self.agents, True)
        return {agent: 1, opponent: -1}

    def scene(self, agent: str | None = None) -> Scene:
        """A row for each heap. A click takes that stone and all to its right."""
        shapes: list[Shape] = [
            Rect(-0.46, heap - 0.44, size - 0.08, 0.88, corner=0.44, color="board")
            for heap, size in enumerate(self._full)
        ]
        for action in self._legal():
            heap, keep = self.moves[action]
            label = f"take {self.heaps[heap] - keep} from heap {heap}"
            shapes.append(Circle(keep, heap, 0.33, color="green", action=action, label=label))
        return Scene(shapes, bounds=(-0.6, -0.6, max(self._full) - 0.4, len(self._full) - 0.4))

    def text(self) -> str:
        return "\n".join(f"{heap}:{' o' * size}" for heap, size in enumerate(self.heaps))


# CoinGrab shows what board games cannot: rewards between turns, and players going out.

EARN, GRAB = 0, 1
NAMES = ["blue", "orange", "green"]  # each is named after the colour of its seat


class CoinGrab(AECGame):
    """Three players take turns to earn a coin, or to grab two from the next player.

    Agents: `blue`, `orange` and `green`. Each starts with 2 to 4 coins, by the seed.
    Actions: 0 earns one coin. 1 grabs up to two, but nobody may grab on two turns running.
    Observation: a dict. "observation" is int64 (3,), everybody's coins in seat order.
        "action_mask" is int8 (2,).
    Rewards: each coin gained is +1, and each coin lost is -1.
    Ending: a player with no coins terminates, and so does the last one left. After `max_turns`
        moves, all who are still playing are truncated.

    >>> env = CoinGrab()
    >>> env.reset(seed=0)
    >>> env.step(1)
    >>> env.rewards
    {'blue': 2, 'orange': -2, 'green': 0}
    """

    metadata = aec_metadata("marl_teach_coin_grab_v0", fps=2, kind="mixed", hidden=False)
    action_names = ["earn", "grab"]

    def __init__(self, max_turns: int = 9, render_mode: str | None = None) -> None:
        self._choose_render_mode(render_mode)
        self.max_turns = require_count("max_turns", max_turns)
        coins = spaces.Box(0, 12 + self.max_turns, (3,), np.int64)
        self._set_spaces(NAMES, with_mask(coins, 2), spaces.Discrete(2))
        self._rng = np.random.default_rng()
        self.coins = dict.fromkeys(NAMES, 0)  # until reset() deals them
        self._may_grab = dict.fromkeys(NAMES, True)

    def _start(self, seed: int | None) -> None:
        if seed is not None:
            self._rng = generator(seed)
        self.coins = {agent: int(self._rng.integers(2, 5)) for agent in NAMES}
        self._may_grab = dict.fromkeys(NAMES, True)
        self._turns = 0

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        """Everybody's coins, and this agent's action mask."""
        return {
            "observation": np.array(list(self.coins.values()), np.int64),
            "action_mask": np.array([True, self._may_grab[self._known(agent)]], np.int8),
        }

    def _play(self, agent: str, action: Any) -> dict[str, float]:
        move, legal = whole_number(action), [EARN, GRAB] if self._may_grab[agent] else [EARN]
        if move not in legal:
            reason = "it grabbed last turn" if move == GRAB else "an action is 0 (earn) or 1 (grab)"
            raise illegal_action(agent, action, reason, legal)
        victim = self._after(agent)
        taken = min(2, self.coins[victim])
        gains = {agent: 1} if move == EARN else {agent: taken, victim: -taken}
        for player, gain in gains.items():
            self.coins[player] += gain
        self._may_grab[agent] = move == EARN
        self._turns += 1

        alone = self._after(agent) == agent
        truncated = self._turns >= self.max_turns
        for player in self.agents:
            self.terminations[player] = alone or self.coins[player] == 0
            self.truncations[player] = truncated and not self.terminations[player]
        self.agent_selection = self._after(agent)
        self._deads_step_first()  # whoever has just finished takes its step(None) first
        return dict(gains)

    def _after(self, agent: str) -> str:
        """The next player who still has coins."""
        seat = NAMES.index(agent) + 1
        return next(player for player in NAMES[seat:] + NAMES[:seat] if self.coins[player])

    def scene(self, agent: str | None = None) -> Scene:
        shapes: list[Shape] = []
        for seat, (player, coins) in enumerate(self.coins.items()):
            color = AGENT_COLORS[seat]
            shapes.append(Rect(seat + 0.05, 0, 0.9, 1.9, corner=0.1, color="board"))
            shapes.append(Text(seat + 0.5, 2.1, f"{player}: {coins}", size=0.17))
            for coin in range(min(coins, 21)):  # as many as there is room for
                row, column = divmod(coin, 3)
                x, y = seat + 0.23 + 0.27 * column, 1.7 - 0.26 * row
                shapes.append(Circle(x, y, 0.11, color=color, key=f"{seat} {coin}"))
        return Scene(shapes, bounds=(0, -0.05, 3, 2.3))

    def text(self) -> str:
        return "\n".join(f"{player:6} {'o' * coins}" for player, coins in self.coins.items())
