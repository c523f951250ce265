"""DQN, VDN and QMIX, and PPO in lbforaging: what each reaches, and in how much CPU time.

python benchmarks/value_methods.py [--seeds N] [--only TEXT ...]
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # one core; NumPy reads it once

import argparse
import time
from functools import partial

import lbforaging  # noqa: F401 (it registers its games)
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

import marl_teach as mt
from marl_teach import envs, learn

EPISODES = 100
SMALL, LARGE = "Foraging-5x5-2p-1f-coop-v3", "Foraging-8x8-2p-2f-coop-v3"
TWO_STEP = {"steps": 16_000, "epsilon": 1}
SMALL_BATCH = partial(envs.ForagingBatch, 128, size=5, foods=1)
LARGE_BATCH = partial(envs.ForagingBatch, 128)
PAPER = {"steps": 4000, "epsilon": 1, "replay": True}
FOR_SMALL = {"steps": 80_000, "gamma": 0.9, "learning_rate": 1e-3}
FOR_LARGE = {"steps": 600_000, "worlds": 64, "gamma": 0.9}


class Cue(ParallelEnv):
    """Two agents each see a bit once, and are paid for naming it 8 steps later. Chance gets 0.5."""

    metadata = {"cooperative": True}
    possible_agents = ["agent_0", "agent_1"]

    def observation_space(self, agent):
        return spaces.Discrete(3)  # a bit, or 2 for nothing

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        rng, self.time, self.agents = np.random.default_rng(seed), 0, self.possible_agents[:]
        self.cues = {agent: int(rng.integers(2)) for agent in self.agents}
        return self.cues, {agent: {} for agent in self.agents}

    def step(self, actions):
        over, self.time = self.time == 8, self.time + 1
        score = over * np.mean([actions[agent] == self.cues[agent] for agent in self.agents])
        self.agents = [] if over else self.agents
        return tuple(dict.fromkeys(actions, each) for each in (2, score, over, False, {}))


# The task, the trainer, what it trains on, its keywords, where it is scored, and the target.
TASKS = [
    ("two-step", learn.vdn, envs.TwoStep, TWO_STEP, envs.TwoStep, "7 in 10 s"),
    ("two-step", learn.qmix, envs.TwoStep, TWO_STEP, envs.TwoStep, "8 in 10 s"),
    ("two-step replay", learn.vdn, envs.TwoStep, PAPER, envs.TwoStep, "7"),
    ("two-step replay", learn.qmix, envs.TwoStep, PAPER, envs.TwoStep, "8"),
    ("cue", learn.qmix, Cue, {"steps": 16_000, "memory": True}, Cue, "0.95 in 30 s"),
    ("cue replay", learn.qmix, Cue, {"memory": True, "replay": True}, Cue, "0.95 in 30 s"),
    ("real defaults", learn.vdn, SMALL, {"steps": 70_000}, SMALL, "0.9 in 30 s"),
    ("real", learn.vdn, SMALL, FOR_SMALL, SMALL, "0.9 in 30 s"),
    ("real", learn.ppo, SMALL, {"steps": 80_000}, SMALL, "0.9 in 30 s"),
    ("real large", learn.ppo, LARGE, FOR_LARGE, LARGE, "0.9 in 120 s"),
    ("5x5", learn.vdn, SMALL_BATCH, {"steps": 300_000}, SMALL, "0.9 in 30 s"),
    ("5x5", learn.qmix, SMALL_BATCH, {"steps": 300_000}, SMALL, "0.9 in 30 s"),
    ("8x8", learn.vdn, LARGE_BATCH, {"steps": 3_000_000}, LARGE, "0.9 in 120 s"),
    ("8x8", learn.qmix, LARGE_BATCH, {"steps": 2_200_000}, LARGE, "0.9 in 120 s"),
    ("CartPole", learn.dqn, "CartPole-v1", {}, "CartPole-v1", "none; 500 is the most"),
]


def score(game, policy):
    """The mean return; or in lbforaging, whose agents share out the food, their total."""
    result = mt.evaluate(game, policy, EPISODES)
    return (np.sum if game in (SMALL, LARGE) else np.mean)(list(result.mean.values()))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", nargs="*", default=[""], help="such as 5x5, qmix or '8x8 vdn'")
    options = parser.parse_args()
    learn.vdn(envs.TwoStep, steps=1)  # PyTorch finishes loading at its first optimiser
    print(f"The greedy policy's score over {EPISODES} episodes. Foraging is scored in lbforaging.")
    for task, trainer, training_game, keywords, game, target in TASKS:
        name = f"{task} {trainer.__name__}"
        for seed in range(options.seeds if any(text in name for text in options.only) else 0):
            start = time.process_time()
            result = trainer(training_game, seed=seed, show=False, **keywords)
            seconds = time.process_time() - start
            print(
                f"{name}, seed {seed}: {score(game, result.policy):.2f} after {result.steps:,} "
                f"steps and {seconds:.1f} s (target {target})",
                flush=True,
            )


if __name__ == "__main__":
    main()
