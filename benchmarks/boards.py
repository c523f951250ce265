"""The board games beside PettingZoo's, the strongest opponent's pace, and the cost of importing."""

import random
import statistics
import subprocess
import sys
import time

import pettingzoo

import marl_teach as mt
from marl_teach import agents, envs

ROUNDS = 9  # everything is timed this often, in turn, and the best is kept


def moves_a_second(env, games):
    """The usual loop, choosing at random from the mask as cheaply as Python can."""
    rng, moves, start = random.Random(0), 0, time.process_time()
    for _ in range(games):
        env.reset()
        for _agent in env.agent_iter():
            observation, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                env.step(None)
            else:
                legal = observation["action_mask"].nonzero()[0]
                env.step(legal.item(int(rng.random() * len(legal))))
                moves += 1
    return moves / (time.process_time() - start)


def random_play():
    for game, name, target in [
        (envs.TicTacToe, "tictactoe", 10),
        (envs.ConnectFour, "connect_four", 15),
    ]:
        wrapped = pettingzoo.make("aec", f"classic/{name}-v3")
        contenders = [(game(), 1500), (wrapped, 150), (wrapped.unwrapped, 300)]
        rounds = [[moves_a_second(*each) for each in contenders] for _ in range(ROUNDS)]
        ours, theirs, bare = map(max, zip(*rounds, strict=True))
        print(
            f"{name}: {ours:,.0f} moves/s, {ours / theirs:.1f}x pettingzoo.make "
            f"(target {target}x), {ours / bare:.1f}x its unwrapped game"
        )


def strongest_level():
    agent, waits = agents.AlphaBeta(), []

    def timed(observation, seat):
        start = time.process_time()
        move = agent(observation, seat)
        waits.append(time.process_time() - start)
        return move

    for opponent in (agents.Random(0), agents.MCTS(0, 300), agents.AlphaBeta(4, seed=0)):
        mt.match(envs.ConnectFour(), timed, opponent, games=10)
    print(
        f"AlphaBeta, {agent.depth} plies, {len(waits)} moves: median "
        f"{statistics.median(waits):.3f} s, slowest {max(waits):.3f} s (target 0.5 s)"
    )


def importing():
    def seconds(module):
        code = (
            f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
        )
        return float(subprocess.check_output([sys.executable, "-c", code]))

    rounds = [(seconds("marl_teach"), seconds("pettingzoo")) for _ in range(ROUNDS)]
    ours, theirs = map(min, zip(*rounds, strict=True))
    print(f"import marl_teach: {ours:.3f} s, {ours / theirs:.2f}x import pettingzoo (target 1.3x)")


if __name__ == "__main__":
    random_play()
    strongest_level()
    importing()
