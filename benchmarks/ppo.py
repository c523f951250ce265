"""PPO on spread with its default settings, for three seeds, then the same policy in mpe2."""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # one core; NumPy reads it once

import copy
import time

import numpy as np
from mpe2 import simple_spread_v4

import marl_teach as mt

STEPS, EPISODES = 1_500_000, 100


def score(env, policy):
    policy = copy.deepcopy(policy)  # so that it throws the same dice in both environments
    episodes = [mt.record(env, policy, seed=1000 + n) for n in range(EPISODES)]
    return np.mean([list(episode.returns.values()) for episode in episodes])


def main():
    print(f"Mean return per agent over {EPISODES} new episodes, after {STEPS:,} world steps")
    for seed in range(3):
        start = time.perf_counter()
        policy = mt.learn.ppo(mt.envs.SpreadBatch(128), steps=STEPS, seed=seed, show=False).policy
        seconds = time.perf_counter() - start
        ours, theirs = (
            score(mt.envs.Spread(), policy),
            score(simple_spread_v4.parallel_env(), policy),
        )
        print(
            f"seed {seed}: {ours:.2f} (target -10 or better), {theirs:.2f} in mpe2 (target: the "
            f"same), trained in {seconds:.1f} s (target under 30)"
        )
    print(f"For scale, BestAssignment: {score(mt.envs.Spread(), mt.agents.BestAssignment()):.2f}")


if __name__ == "__main__":
    main()
