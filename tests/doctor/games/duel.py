"""Correct, AEC: three archers shoot, heal or rest. The fallen drop out; 90 turns is a draw."""

import random  # noqa: F401  (for the variants)

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

NAMES = ["ash", "birch", "cedar"]


class Duel(AECEnv):
    metadata = {"name": "duel_v0", "render_modes": ["rgb_array"]}
    render_mode = "rgb_array"

    def __init__(self):
        self.possible_agents = list(NAMES)
        self.moves = spaces.Discrete(5)  # shoot at seat 0, 1 or 2; heal; rest
        self.sights = spaces.Box(0, 4, (3,), np.int64)
        self.rng = np.random.default_rng()

    def observation_space(self, agent):
        return self.sights

    def action_space(self, agent):
        return self.moves

    def observe(self, agent):
        return self.health.copy()

    def allowed(self, agent):
        seat = NAMES.index(agent)
        targets = [other != seat and self.health[other] > 0 for other in range(3)]
        return [*targets, self.health[seat] < 4, True]

    def inform(self):
        self.infos = {a: {"action_mask": np.array(self.allowed(a), np.int8)} for a in self.agents}

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.agents = list(self.possible_agents)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.agent_selection, self._skip_agent_selection = self.agents[0], None
        self.health = np.full(3, 4, np.int64)
        self.clock = 0
        self.inform()

    def step(self, action):
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            return self._was_dead_step(action)
        seat = NAMES.index(agent)
        if not self.allowed(agent)[action]:
            raise ValueError(f"{agent} cannot do that")
        self._cumulative_rewards[agent] = 0.0
        self._clear_rewards()
        if action < 3 and self.rng.random() < 0.6:
            self.health[action] -= 1
            self.rewards[agent] += 0.1
            if self.health[action] == 0:
                self.rewards[NAMES[action]] = -1.0
                self.terminations[NAMES[action]] = True
        elif action == 3:
            self.health[seat] += 1
        self.clock += 1
        standing = [NAMES[s % 3] for s in range(seat + 1, seat + 4) if self.health[s % 3] > 0]
        if len(standing) == 1:
            self.terminations[agent] = True
        self.truncations = dict.fromkeys(self.agents, self.clock >= 90)
        self.agent_selection = standing[0]
        self.inform()
        self._accumulate_rewards()
        self._deads_step_first()

    def render(self):
        return np.full((3, 3, 3), self.health * 60, np.uint8)


make = Duel
