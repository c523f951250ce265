"""A tiny game that shows what board games cannot: rewards between turns, and players going out."""

from typing import Any

import numpy as np
from gymnasium import spaces

from marl_teach._arguments import require_count
from marl_teach.drawing import AGENT_COLORS, Circle, Rect, Scene, Shape, Text
from marl_teach.envs._turn_based import TurnBasedEnv

EARN, GRAB = 0, 1
NAMES = ["blue", "orange", "green"]


class CoinGrab(TurnBasedEnv):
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

    metadata = {
        "name": "marl_teach_coin_grab_v0",
        "render_modes": ["ansi", "rgb_array", "human"],
        "render_fps": 2,
        "is_parallelizable": False,
    }
    action_names = ["earn", "grab"]

    def __init__(self, max_turns: int = 9, render_mode: str | None = None) -> None:
        self._choose_render_mode(render_mode)
        self.max_turns = require_count("max_turns", max_turns)
        self.possible_agents = NAMES[:]
        self.action_spaces = {agent: spaces.Discrete(2) for agent in NAMES}
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=spaces.Box(0, 12 + max_turns, (3,), np.int64),
                action_mask=spaces.Box(0, 1, (2,), np.int8),
            )
            for agent in NAMES
        }
        self._rng = np.random.default_rng()

    def _start(self, seed: int | None) -> None:
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        self.coins = {agent: int(self._rng.integers(2, 5)) for agent in NAMES}
        self._may_grab = dict.fromkeys(NAMES, True)
        self._turns = 0

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        return {
            "observation": np.array(list(self.coins.values()), np.int64),
            "action_mask": np.array([True, self._may_grab[self._known(agent)]], np.int8),
        }

    def _play(self, agent: str, action: Any) -> dict[str, float]:
        legal = [EARN, GRAB] if self._may_grab[agent] else [EARN]
        if not isinstance(action, int | np.integer) or action not in legal:
            raise ValueError(
                f"{agent} cannot play {action!r}. Choose one of {legal}, "
                "which is where observation['action_mask'] is 1."
            )
        victim = self._after(agent)
        taken = min(2, self.coins[victim])
        gains = {agent: 1} if action == EARN else {agent: taken, victim: -taken}
        for player, gain in gains.items():
            self.coins[player] += gain
        self._may_grab[agent] = bool(action == EARN)
        self._turns += 1

        alone = self._after(agent) == agent
        for player in self.agents:
            self.terminations[player] = alone or self.coins[player] == 0
            out_of_time = self._turns >= self.max_turns
            self.truncations[player] = out_of_time and not self.terminations[player]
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
            shapes += [
                Circle(
                    seat + 0.23 + n % 3 * 0.27,
                    1.7 - n // 3 * 0.26,
                    0.11,
                    color=color,
                    key=f"{seat} {n}",
                )
                for n in range(min(coins, 21))
            ]
        return Scene(shapes, bounds=(0, -0.05, 3, 2.3))

    def text(self) -> str:
        return "\n".join(f"{player:6} {'o' * coins}" for player, coins in self.coins.items())
