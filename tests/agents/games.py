"""Games that the search agents were not built on."""

import random

import numpy as np
from gymnasium import spaces
from gymnasium.utils import EzPickle
from pettingzoo import AECEnv
from pettingzoo.utils import BaseWrapper

from marl_teach import envs


class Misere(envs.TicTacToe):
    """Whoever makes a line loses."""

    def _play(self, agent, action):
        rewards = super()._play(agent, action)
        return rewards and {player: -reward for player, reward in rewards.items()}


class Reversed(BaseWrapper):
    """Any game, played to lose."""

    @property
    def rewards(self):
        return {agent: -reward for agent, reward in self.env.rewards.items()}


class Hex(envs.TurnBased, EzPickle):
    """The first player joins top to bottom, and the second left to right. deepcopy resets it."""

    def __init__(self, size=3):
        super().__init__(2, spaces.Box(0, 2, (size, size), np.int8), spaces.Discrete(size * size))
        EzPickle.__init__(self, size)
        self.size = size

    def start(self):
        self.board = np.zeros((self.size, self.size), np.int8)
        self.cells = self.board.reshape(-1)  # a view, which a copy must keep tied to its board

    def observation(self, agent):
        return self.board

    def legal_actions(self, agent):
        return np.flatnonzero(self.cells == 0)

    def play(self, agent, action):
        seat = self.possible_agents.index(agent)
        self.cells[action] = seat + 1
        mine = {
            tuple(c) for c in np.argwhere([self.board, self.board.T][seat] == seat + 1).tolist()
        }
        reached = [cell for cell in mine if cell[0] == 0]
        for row, column in reached:
            if row == self.size - 1:
                self.terminate()
                return {player: 1 if player == agent else -1 for player in self.agents}
            steps = [(0, 1), (0, -1), (1, 0), (-1, 0), (1, -1), (-1, 1)]
            reached += mine.intersection((row + a, column + b) for a, b in steps) - set(reached)


DICE = {
    "generator": lambda env: env.np_random.integers(1, 7),
    "python": lambda env: random.randint(1, 6),
    "numpy": lambda env: np.random.randint(1, 7),
    "instance": lambda env: env.python_rng.randint(1, 6),
    "closure": lambda env: env.hidden_roll(),
    "space": lambda env: env.die.sample(),
    "unseeded": lambda env: np.random.default_rng().integers(1, 7),
}


class Guess(envs.TurnBased):
    """Each of three players in turn takes 0.4, or names a face and gets 1 if the die shows it."""

    def __init__(self, dice="generator"):
        super().__init__(3, spaces.Discrete(1), spaces.Discrete(7))
        self.dice, self.die = dice, spaces.Discrete(6, start=1)

    def start(self):
        seeds = self.np_random.integers(1000, size=5).tolist()
        self.python_rng, rng = random.Random(seeds[0]), np.random.RandomState(seeds[1])
        self.hidden_roll = lambda: rng.randint(1, 7)
        self.die.seed(seeds[2])
        random.seed(seeds[3])
        np.random.seed(seeds[4])
        self.rolls = []

    def observation(self, agent):
        return 0

    def play(self, agent, action):
        self.rolls.append(int(DICE[self.dice](self)))
        if len(self.rolls) == 3:
            self.terminate()
        return {agent: float(action == self.rolls[-1]) if action else 0.4}


class Pig(envs.TurnBased):
    """Roll (0) until you hold (1) or throw a 1, which loses the turn's points."""

    def __init__(self, players=3, goal=15):
        super().__init__(players, spaces.Box(0, 99, (players + 1,), int), spaces.Discrete(2))
        self.goal = goal

    def start(self):
        self.banked, self.at_stake = dict.fromkeys(self.agents, 0), 0

    def observation(self, agent):
        return [*self.banked.values(), self.at_stake]

    def play(self, agent, action):
        if action == 0 and (roll := int(self.np_random.integers(1, 7))) > 1:
            self.at_stake += roll
            return self.give_turn(agent)
        self.banked[agent] += action * self.at_stake
        self.at_stake = 0
        if self.banked[agent] >= self.goal:
            self.terminate()
            return {agent: 1}


class Tree(AECEnv):
    """A random game on the bare API: any player may move next, and every move pays.

    It has no mask, its actions start at 5, and its observation shows nothing.
    """

    def __init__(self, seed, players=2, depth=4, scale=1):
        self.possible_agents = list("abcd"[:players])
        self.seed, self.depth, self.scale = seed, depth, scale

    def action_space(self, agent):
        return spaces.Discrete(3, start=5)

    def observation_space(self, agent):
        return spaces.Discrete(1)

    def observe(self, agent):
        return 0

    def node(self, line):
        """Who moves after a line, and what its last move paid."""
        rng = random.Random(repr((self.seed, line)))
        paid = [self.scale * rng.uniform(-1, 1) for _ in self.possible_agents]
        mover = rng.randrange(len(paid))
        return mover, [paid[0], -paid[0]] if len(paid) == 2 else paid

    def exact(self, line=()):
        """Each move's returns by seat, if every player does its own best from then on."""
        returns = {}
        for move in (5, 6, 7):
            mover, paid = self.node(after := (*line, move))
            later = self.exact(after).values() if len(after) < self.depth else [0 * np.array(paid)]
            returns[move] = np.add(paid, max(later, key=lambda each: each[mover]))
        return returns

    def reset(self, seed=None, options=None):
        self.agents, self.line = self.possible_agents[:], ()
        self.agent_selection = self.agents[self.node(())[0]]
        self.rewards = dict.fromkeys(self.agents, 0)
        self._cumulative_rewards = dict(self.rewards)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict(self.terminations)
        self.infos = {agent: {} for agent in self.agents}

    def step(self, action):
        if self.terminations[self.agent_selection]:
            return self._was_dead_step(action)
        self._cumulative_rewards[self.agent_selection] = 0
        self.line += (action,)
        mover, paid = self.node(self.line)
        self.agent_selection, self.rewards = (
            self.agents[mover],
            dict(zip(self.agents, paid, strict=True)),
        )
        self.terminations = dict.fromkeys(self.agents, len(self.line) == self.depth)
        self._accumulate_rewards()
