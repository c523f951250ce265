"""Correct, Gymnasium: drive along a track, dig for ore while the battery lasts, and get home."""

import random  # noqa: F401  (for the variants)

import gymnasium as gym
import numpy as np
from gymnasium import spaces

LENGTH = 12
ORE = [3, 7, 9]


class Rover(gym.Env):
    metadata = {"render_modes": ["ansi"], "render_fps": 4}

    def __init__(self, render_mode="ansi"):
        self.render_mode = render_mode
        self.action_space = spaces.Discrete(4)  # left, right, dig, wait
        self.observation_space = spaces.Dict(
            place=spaces.Discrete(LENGTH),
            gauges=spaces.Box(0, 1, (2,), np.float32),
            action_mask=spaces.Box(0, 1, (4,), np.int8),
        )

    def observe(self):
        can_dig = self.place in self.ore
        mask = np.array([self.place > 0, self.place < LENGTH - 1, can_dig, True], np.int8)
        gauges = np.array([self.battery, len(self.ore) / 3], np.float32)
        return {"place": self.place, "gauges": gauges, "action_mask": mask}

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.place = int(self.np_random.integers(3))
        self.ore = list(ORE)
        self.battery, self.clock = 1.0, 0
        return self.observe(), {}

    def step(self, action):
        reward, info = 0.0, {}
        if action == 2:
            self.ore.remove(self.place)
            reward = 1.0
        elif action < 2:
            self.place += 1 if action else -1
        self.battery = max(0.0, self.battery - self.np_random.uniform(0, 0.005))
        self.clock += 1
        terminated = not self.ore and self.place == 0
        truncated = self.clock >= 150
        return self.observe(), reward, terminated, truncated, info

    def render(self):
        return "." * self.place + "R"


make = Rover
