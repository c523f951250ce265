"""Correct, Gymnasium: a bandit that keeps statistics. Its observation has nothing to show."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Lever(gym.Env):
    def __init__(self):
        self.action_space = spaces.MultiDiscrete([3, 2])  # which lever, and how hard
        self.observation_space = spaces.Discrete(4)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.odds = self.np_random.random(3)
        self.pulls = np.zeros(3, np.int8)
        self.clock = 0
        return 0, {}

    def step(self, action):
        self.pulls[action[0]] += 1
        self.clock += 1
        reward = self.np_random.normal(self.odds[action[0]], 1 + action[1])
        return 0, reward, False, self.clock >= 12, {}


make = Lever
