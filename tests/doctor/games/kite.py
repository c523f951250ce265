"""Correct, Gymnasium: hold a kite at a height in gusty wind, for 400 steps."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Kite(gym.Env):
    def __init__(self):
        self.action_space = spaces.Box(-1, 1, (2,), np.float32)
        self.observation_space = spaces.Box(-50, 50, (2,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.uniform(-1, 1, 2).astype(np.float32)
        self.clock = 0
        return self.place.copy(), {}

    def step(self, action):
        push = action * 0.5
        self.place += push + self.np_random.normal(0, 0.05, 2)
        self.place = np.clip(self.place, -50, 50)
        self.clock += 1
        reward = -float(np.abs(self.place).sum())
        return self.place.copy(), reward, False, self.clock >= 400, {}


make = Kite
