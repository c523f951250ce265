"""MCTS with its defaults, on games that it is given as `game=`, against random play.

python benchmarks/search.py [SEEDS]
"""

import statistics
import sys
import time

import pettingzoo
from pettingzoo.utils import BaseWrapper

import marl_teach as mt
from marl_teach import agents, envs


class Misere(BaseWrapper):
    """Whoever makes a line loses."""

    @property
    def rewards(self):
        return {agent: -reward for agent, reward in self.env.rewards.items()}


def connect_four():
    return pettingzoo.make("aec", "classic/connect_four-v3")


GAMES = [  # a wrapper might change the rules, so the search has to copy a wrapped game
    ("misere tic-tac-toe", lambda: Misere(envs.TicTacToe()), 40, "no loss"),
    ("PettingZoo's Connect Four", connect_four, 20, "19 wins, under 1 s a move"),
    ("the same, copied", lambda: BaseWrapper(connect_four().unwrapped), 4, "none"),
]


def measure(name, make, games, target, seed):
    env, waits = make(), []
    agent = agents.MCTS(game=env, seed=seed)

    def timed(observation, seat):
        start = time.process_time()
        move = agent(observation, seat)
        waits.append(time.process_time() - start)
        return move

    result = mt.match(env, timed, agents.Random(seed), games=games, seed=seed)
    print(
        f"{name}, seed {seed}: {result.wins} won, {result.draws} drawn, {result.losses} lost; "
        f"{statistics.fmean(waits):.2f} s a move, slowest {max(waits):.2f} s (target: {target})"
    )


if __name__ == "__main__":
    for game in GAMES:
        for seed in range(int(sys.argv[1]) if sys.argv[1:] else 3):
            measure(*game, seed)
