"""Steps a second of level-based foraging, beside the lbforaging package."""

import time

import gymnasium
import numpy as np

from marl_teach import envs

STEPS, ROUNDS = 2000, 5  # everything is timed in turn, and the best round is kept


def rate(step, actions, worlds=1):
    start = time.process_time()
    for each in actions:
        step(each)
    return worlds * len(actions) / (time.process_time() - start)


def main():
    name = "lbforaging:Foraging-8x8-2p-2f-coop-v3"
    theirs, batch = gymnasium.make(name, disable_env_checker=True).unwrapped, envs.ForagingBatch()
    theirs.reset(seed=0)
    batch.reset(seed=0)
    actions = np.random.default_rng(0).integers(6, size=(STEPS, batch.worlds, 2))

    def step_theirs(action):
        if theirs.step(action)[2]:
            theirs.reset()

    rounds = [
        (rate(step_theirs, actions[:, 0].tolist()), rate(batch.step, actions, batch.worlds))
        for _ in range(ROUNDS)
    ]
    peer, ours = np.max(rounds, axis=0)
    print(f"lbforaging: {peer:,.0f} steps a second")
    print(f"ForagingBatch of {batch.worlds} worlds: {ours:,.0f}, {ours / peer:.0f}x (target 150)")


if __name__ == "__main__":
    main()
