"""Matrix games: how soon each learner is done, how close it gets, and how long solving takes.

python benchmarks/matrix_games.py
"""

import time

import numpy as np
import pettingzoo

import marl_teach as mt
from marl_teach import envs, learn
from marl_teach.learn.toolkit.matrix_games import exploitability

FAR_OUT = ([0.8, 0.1, 0.1], [0.1, 0.2, 0.7])


def timed(work, *args, **options):
    began = time.process_time()
    return work(*args, **options), time.process_time() - began


def rounds_a_second(env, rounds=20_000):
    env.reset(seed=0)
    began = time.process_time()
    for step in range(rounds):
        if not env.agents:
            env.reset()
        env.step(dict.fromkeys(env.agents, step % 3))
    return rounds / (time.process_time() - began)


def main():
    game = envs.MatrixGame("rock_paper_scissors", rounds=15)
    ours, theirs = map(rounds_a_second, [game, pettingzoo.make("parallel", "classic/rps-v2")])
    print(f"Rounds a second: {ours:,.0f}; PettingZoo's rps {theirs:,.0f} ({ours / theirs:.1f}x)")

    print("Default training on rock-paper-scissors from far out, three seeds (target: under 5 s)")
    for train in [
        learn.independent_q,
        learn.fictitious_play,
        learn.regret_matching,
        learn.wolf_phc,
    ]:
        runs = [timed(train, game, start=FAR_OUT, seed=seed, show=False) for seed in range(3)]
        gaps = [exploitability(game, *result.policy.strategies.values()) for result, _ in runs]
        slowest = max(seconds for _, seconds in runs)
        print(f"  {train.__name__:16} {slowest:.2f} s, exploitability {np.round(gaps, 3)}")

    largest = envs.MatrixGame(tuple(np.random.default_rng(0).normal(size=(2, 8, 8))))
    print(f"Every equilibrium of 8 by 8: {timed(largest.nash_equilibria)[1]:.2f} s (target: 1 s)")
    seconds = timed(mt.explore_game().on_edit, 0, 0, 0, 6)[1]
    print(f"The explorer's answer to an edit: {seconds:.2f} s (target: 0.5 s)")


if __name__ == "__main__":
    main()
