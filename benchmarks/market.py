"""The market's efficiency, convergence and speed, and how long its viewer makes one wait."""

import json
import time

import numpy as np

import marl_teach as mt
from marl_teach.agents import AdaptiveTrader, RandomTrader
from marl_teach.envs import Market, PriceCap


def loop(env, traders, seed):
    env.reset(seed=seed)
    for agent in env.agent_iter():
        observation, _, terminated, truncated, _ = env.last()
        env.step(None if terminated or truncated else traders(observation, agent))


def random_traders():
    print("Random traders, free market, 30 rounds of 1,000 quotes (target: efficiency 95%)")
    for seed in range(5):
        env = Market(rounds=30, quotes_per_round=1000, progress=False)
        loop(env, RandomTrader(seed=seed), seed)
        print(f"  seed {seed}: efficiency {np.mean(env.efficiencies):.1%}")


def adaptive_traders():
    print("Adaptive traders, free market, the last 100 of 1,000 rounds of 100 quotes")
    print("(targets: within 5% of equilibrium, efficiency over 90%, under 10 s)")
    runs = [(mt.record, 60), (mt.record, 180), (loop, 60), (loop, 20), (loop, 180)]
    for seed, (play, opening) in enumerate(runs):
        env = Market(opening_price=opening, progress=False)
        wall, cpu = time.perf_counter(), time.process_time()
        play(env, AdaptiveTrader(seed=seed), seed)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(
            f"  seed {seed}, {play.__name__:6}: from {off(env.prices[:1], env):+.0%} to "
            f"{off(env.prices[-100:], env):+.1%}, efficiency {np.mean(env.efficiencies[-100:]):.1%}"
            f", {wall:.1f} s ({cpu:.1f} s of CPU)"
        )


def off(prices, env):
    return np.mean(prices) / env.equilibrium_price - 1


def cap():
    print("PriceCap(0.2), opening at equilibrium, second half of the rounds, 3 seeds (no target)")
    for trader, rounds, quotes in [
        (AdaptiveTrader, 40, 100),
        (RandomTrader, 20, 600),
        (RandomTrader, 10, 5000),
    ]:
        errors, efficiencies = [], []
        for seed in range(3):
            env = Market([PriceCap(0.2)], rounds, quotes, opening_price=100, progress=False)
            loop(env, trader(seed=seed), seed)
            errors.append(off(env.prices[rounds // 2 :], env))
            efficiencies += env.efficiencies[rounds // 2 :]
        print(
            f"  {trader.__name__}, {quotes:,} quotes a round: price {np.mean(errors):+.0%}, "
            f"efficiency {np.mean(efficiencies):.0%}"
        )


def viewer():
    shown, waits = mt.explore_market(Market()), []
    while shown.view["running"]:
        start = time.perf_counter()
        shown.on_advance()
        waits.append(time.perf_counter() - start)
    print(
        f"The viewer plays 1,000 rounds in {sum(waits):.1f} s. A control waits for Python at most "
        f"{1000 * max(waits):.0f} ms; the last update is {len(json.dumps(shown.view)) // 1000} KB."
    )


if __name__ == "__main__":
    random_traders()
    adaptive_traders()
    cap()
    viewer()
