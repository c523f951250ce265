"""Q-learning on tic-tac-toe with its default settings, then a search for any line that beats it."""

import time

import marl_teach as mt


def main():
    for seed in range(3):
        start = time.perf_counter()
        result = mt.learn.q_learning(mt.envs.TicTacToe(), seed=seed, show=False)
        seconds = time.perf_counter() - start
        loss = mt.find_loss(mt.envs.TicTacToe(), result.policy)
        print(
            f"seed {seed}: {result.steps:,} games in {seconds:.2f} s (target: under 5 s); "
            f"find_loss finds {loss.actions if loss else 'nothing'} (target: nothing)"
        )


if __name__ == "__main__":
    main()
