"""World steps a second on spread, beside mpe2, and how time and memory grow with the worlds."""

import time
import tracemalloc

import numpy as np
from mpe2 import simple_spread_v4

from marl_teach import envs

STEPS, ROUNDS = 25, 7  # an episode; and how often everything is timed, in turn, keeping the best


def parallel_episodes(env, episodes):
    """A job that plays random actions, drawn beforehand, and returns its world steps."""
    moves = np.random.default_rng(0).integers(5, size=(episodes, STEPS, 3)).tolist()
    plans = [[dict(zip(env.possible_agents, m, strict=True)) for m in plan] for plan in moves]

    def job():
        for seed, plan in enumerate(plans):
            env.reset(seed=seed)
            for actions in plan:
                env.step(actions)
        return episodes * STEPS

    return job


def batch_episodes(worlds, episodes):
    batch = envs.SpreadBatch(worlds)
    plan = np.random.default_rng(0).integers(5, size=(STEPS, worlds, 3))

    def job():
        for seed in range(episodes):
            batch.reset(seed=seed)
            for actions in plan:
                batch.step(actions)
        return episodes * STEPS * worlds

    return job


def peak_bytes(worlds):
    actions = np.ones((worlds, 3), int)
    tracemalloc.start()
    batch = envs.SpreadBatch(worlds)
    batch.reset(seed=0)
    batch.step(actions)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main():
    sizes = [1024, 2560, 5120, 10240]
    jobs = {
        "mpe2": parallel_episodes(simple_spread_v4.parallel_env(), 15),
        "one": parallel_episodes(envs.Spread(), 60),
        **{worlds: batch_episodes(worlds, 10240 // worlds) for worlds in sizes},
    }
    rate = dict.fromkeys(jobs, 0.0)
    for _ in range(ROUNDS):
        for name, job in jobs.items():
            start = time.process_time()
            steps = job()
            rate[name] = max(rate[name], steps / (time.process_time() - start))

    print(f"mpe2 simple_spread  {rate['mpe2']:>11,.0f} world steps/s")
    for label, name, target in [("Spread", "one", 4), ("SpreadBatch(1024)", 1024, 600)]:
        ratio = rate[name] / rate["mpe2"]
        print(f"{label:<19} {rate[name]:>11,.0f} world steps/s {ratio:7.1f}x (target {target}x)")
    print("\nPer world (target: level, so that the totals grow in proportion)")
    for worlds in sizes:
        step, memory = 1e9 / rate[worlds], peak_bytes(worlds) / worlds
        print(f"{worlds:>7,} worlds {step:6.0f} ns a step {memory:7,.0f} bytes at the peak")


if __name__ == "__main__":
    main()
