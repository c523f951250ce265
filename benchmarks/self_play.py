"""Q-learning on tic-tac-toe with its default settings, then a search for any line that beats it."""

import time

import marl_teach as mt


def main():
    for seed in range(3):
        start = time.process_time()
        result = mt.learn.q_learning(mt.envs.TicTacToe(), seed=seed, show=False)
        seconds = time.process_time() - start
        loss = mt.find_loss(mt.envs.TicTacToe(), result.policy)
        print(
            f"seed {seed}: {result.steps:,} games in {result.seconds:.2f} s, "
            f"{seconds:.2f} CPU s (target: under 5 s); "
            f"find_loss finds {loss.actions if loss else 'nothing'} (target: nothing)"
        )


if __name__ == "__main__":
    main()
