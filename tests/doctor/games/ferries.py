"""Correct, Parallel: three ferries load and sail, and each retires after its tenth crossing."""

import random  # noqa: F401  (for the variants)

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv


class Ferries(ParallelEnv):
    metadata = {"name": "ferries_v0", "render_modes": ["ansi"]}
    render_mode = "ansi"

    def __init__(self):
        self.possible_agents = ["north", "south", "west"]
        self.moves = spaces.Discrete(3)  # wait, load, sail
        self.sights = spaces.Dict(
            observation=spaces.Box(0, 10, (2,), np.float32), action_mask=spaces.MultiBinary(3)
        )
        self.rng = np.random.default_rng()

    def observation_space(self, agent):
        return self.sights

    def action_space(self, agent):
        return self.moves

    def observe(self, agent):
        mask = np.array([True, self.cargo[agent] < 3, self.cargo[agent] > 0], np.int8)
        view = np.array([self.cargo[agent], self.trips[agent]], np.float32)
        return {"observation": view, "action_mask": mask}

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.agents = list(self.possible_agents)
        self.cargo = dict.fromkeys(self.agents, 0)
        self.trips = dict.fromkeys(self.agents, 0)
        self.clock = 0
        return {a: self.observe(a) for a in self.agents}, {a: {} for a in self.agents}

    def step(self, actions):
        rewards = dict.fromkeys(self.agents, 0.0)
        infos = {agent: {} for agent in self.agents}
        for agent, action in actions.items():
            if action == 1:
                self.cargo[agent] += 1
            elif action == 2:
                rewards[agent] = self.cargo[agent] * self.rng.uniform(1, 2)
                self.cargo[agent] = 0
                self.trips[agent] += 1
        self.clock += 1
        observations = {a: self.observe(a) for a in self.agents}
        terminations = {a: self.trips[a] >= 10 for a in self.agents}
        truncations = dict.fromkeys(self.agents, self.clock >= 80)
        self.agents = [a for a in self.agents if not (terminations[a] or truncations[a])]
        return observations, rewards, terminations, truncations, infos

    def render(self):
        return str(self.cargo)


make = Ferries
