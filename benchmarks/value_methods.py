"""DQN, VDN and QMIX with their default settings: what each reaches, and in how much CPU time.

python benchmarks/value_methods.py [--seeds N] [--only TEXT]
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # one core; NumPy reads it once

import argparse
import time
from functools import partial

import lbforaging  # noqa: F401 (it registers its games)
import numpy as np

import marl_teach as mt
from marl_teach import envs, learn

EPISODES = 100
SMALL, LARGE = "Foraging-5x5-2p-1f-coop-v3", "Foraging-8x8-2p-2f-coop-v3"
TWO_STEP = {"steps": 16_000, "epsilon": 1}
SMALL_BATCH = partial(envs.ForagingBatch, 128, size=5, foods=1)
LARGE_BATCH = partial(envs.ForagingBatch, 128)

# The task, the trainer, what it trains on, its keywords, where it is scored, and the target.
TASKS = [
    ("two-step", learn.vdn, envs.TwoStep, TWO_STEP, envs.TwoStep, "7 in 10 s"),
    ("two-step", learn.qmix, envs.TwoStep, TWO_STEP, envs.TwoStep, "8 in 10 s"),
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
    parser.add_argument("--only", default="", help="such as 5x5, qmix or '8x8 vdn'")
    options = parser.parse_args()
    learn.vdn(envs.TwoStep, steps=1)  # PyTorch finishes loading at its first optimiser
    print(f"The greedy policy's score over {EPISODES} episodes. Foraging is scored in lbforaging.")
    for task, trainer, training_game, keywords, game, target in TASKS:
        name = f"{task} {trainer.__name__}"
        for seed in range(options.seeds if options.only in name else 0):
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
