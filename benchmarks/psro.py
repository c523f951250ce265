"""How long PSRO takes to bring Kuhn poker's exploitability under 0.001, as OpenSpiel measures it.

The first run includes importing SciPy's solver. Nothing in it is random, so the three seeds are
three timings. The other meta-solvers, and Leduc poker, follow for comparison.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # one core; NumPy reads it once

import time

import pyspiel

import marl_teach as mt

BETTING = {"": "", "k": "p", "b": "b", "kb": "pb"}  # ours, and OpenSpiel's


def open_spiel_exploitability(policy):
    table = {
        f"{'JQK'.index(card)}{BETTING[betting]}": list(enumerate(mix.values()))
        for (card, _, betting), mix in policy.table().items()
    }
    return pyspiel.exploitability(pyspiel.load_game("kuhn_poker"), table)


def timed(env, **settings):
    start = time.process_time()
    result = mt.learn.psro(env, show=False, **settings)
    return result, f"{result.steps} iterations, {time.process_time() - start:.2f} CPU s"


def main():
    for seed in range(3):
        result, cost = timed(mt.envs.KuhnPoker, seed=seed)
        reached = open_spiel_exploitability(result.policy)
        print(f"Kuhn, seed {seed}: {reached:.6f} after {cost} (target: under 0.001 within 5 s)")
    others = [("Kuhn", "uniform"), ("Kuhn", "latest"), ("Leduc", "nash")]
    for name, meta_solver in others:
        env = getattr(mt.envs, f"{name}Poker")()
        result, cost = timed(env, meta_solver=meta_solver)
        print(
            f"{name}, {meta_solver}: {mt.learn.exploitability(env, result.policy):.6f} after {cost}"
        )


if __name__ == "__main__":
    main()
