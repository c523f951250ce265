"""Solving a game that the kit does not know: liar's dice, with one four-sided die each.

It is a plain AEC game that shows a player only its die and the latest bid. The time includes
finding the tree. The second way to roll is one that the kit cannot list, so its deals are sampled.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # one core; NumPy reads it once

import random
import time
import warnings

import numpy as np
import pyspiel
from gymnasium import spaces
from open_spiel.python import policy as spiel_policy
from pettingzoo import AECEnv

import marl_teach as mt

SIDES = 4  # the highest is wild
LIAR = 2 * SIDES  # the actions below it are bids, from one 1 to two 4s


class LiarsDice(AECEnv):
    metadata = {"name": "liars_dice"}

    def __init__(self):
        self.possible_agents = ["player_0", "player_1"]
        seen = spaces.Dict(
            observation=spaces.MultiDiscrete([SIDES, LIAR + 1]),
            action_mask=spaces.MultiBinary(LIAR + 1),
        )
        self.observation_spaces = dict.fromkeys(self.possible_agents, seen)
        self.action_spaces = dict.fromkeys(self.possible_agents, spaces.Discrete(LIAR + 1))

    def observation_space(self, agent):
        return self.observation_spaces[agent]

    def action_space(self, agent):
        return self.action_spaces[agent]

    def roll(self, seed):
        return np.random.default_rng(seed).integers(SIDES, size=2).tolist()

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection, self.bid = self.possible_agents[:], "player_0", -1
        self.dice = dict(zip(self.agents, self.roll(seed), strict=True))
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0) for _ in range(2))
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.infos = {agent: {} for agent in self.agents}

    def observe(self, agent):
        mask = np.zeros(LIAR + 1, np.int8)
        mask[self.bid + 1 : LIAR + (self.bid >= 0)] = 1
        return {"observation": np.array([self.dice[agent], self.bid + 1]), "action_mask": mask}

    def step(self, action):
        agent = self.agent_selection
        if self.terminations[agent]:
            self._was_dead_step(action)
            return
        self.agent_selection = other = self.agents[agent == "player_0"]
        if action < LIAR:
            self.bid = action
            return
        more, face = divmod(self.bid, SIDES)
        won = -1 if sum(die in (face, SIDES - 1) for die in self.dice.values()) > more else 1
        self.rewards = {agent: won, other: -won}
        self.terminations = dict.fromkeys(self.agents, True)
        self._accumulate_rewards()


class Unlisted(LiarsDice):
    def roll(self, seed):
        return random.Random(seed).choices(range(SIDES), k=2)


def open_spiel_exploitability(policy):
    game, ours = pyspiel.load_game(f"liars_dice(dice_sides={SIDES})"), policy.table()
    table = spiel_policy.TabularPolicy(game)
    for state, row in zip(table.states, table.action_probability_array, strict=True):
        seat, bids = state.current_player(), [-1, *state.history()[2:]]
        die = state.history()[seat]
        history = [bid if n % 2 else (die, bid + 1) for n, bid in enumerate(bids[seat:])]
        for action, probability in ours[f"player_{seat}", *history].items():
            row[action] = probability
    return pyspiel.exploitability(game, spiel_policy.python_policy_to_pyspiel_policy(table))


def main():
    warnings.filterwarnings("ignore", "This exploitability rests on")
    for game in (LiarsDice, Unlisted):
        start = time.process_time()
        result = mt.learn.cfr(game, show=False)
        middle = time.process_time()
        ours = mt.learn.exploitability(game, result.policy)
        end = time.process_time()
        print(
            f"{result.method}: {middle - start:.1f} CPU s (target: 10). Exploitability {ours:.6f}, "
            f"measured in {end - middle:.1f} s; by OpenSpiel "
            f"{open_spiel_exploitability(result.policy):.6f} (target: both under 0.01)"
        )
    start = time.process_time()
    print(mt.learn.psro(LiarsDice, show=False), f"{time.process_time() - start:.1f} CPU s")
    runs = [(mt.learn.q_learning, seed) for seed in range(3)] + [(mt.learn.ppo, 0)]
    for trainer, seed in runs:
        start = time.process_time()
        policy = mt.learn.psro(LiarsDice, trainer=trainer, seed=seed, show=False).policy
        print(
            f"PSRO by {trainer.__name__}, seed {seed}: {time.process_time() - start:.0f} CPU s. "
            f"Exploitability {mt.learn.exploitability(LiarsDice, policy):.3f}"
        )


if __name__ == "__main__":
    main()
