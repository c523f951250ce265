import random
from functools import cache

import numpy as np

from marl_teach import agents
from tests.answers import right, wrong

LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]


def cells(observation):
    planes = observation["observation"]
    return (planes[..., 0] - planes[..., 1]).ravel().tolist()


def gaps(board, side, lines=LINES):
    return [
        n for line in lines if sum(board[i] for i in line) == 2 * side for n in line if not board[n]
    ]


def by_rules(observation, sides=(1, -1), lines=LINES, then=((4,), (0, 2, 6, 8), (1, 3, 5, 7))):
    board = cells(observation)
    for squares in [*(gaps(board, side, lines) for side in sides), *then]:
        if free := [n for n in squares if not board[n]]:
            return np.int64(random.choice(free))


right("my_mark")(lambda o: "O" if sum(cells(o)) else "X")
wrong("my_mark", "wrong-side")(lambda o: "X")
wrong("my_mark", "not-a-mark")(lambda o: "player_1")

right("rule_based_policy")(lambda o, agent: by_rules(o))
wrong("rule_based_policy", "blocks-before-winning")(lambda o, agent: by_rules(o, sides=(-1, 1)))
wrong("rule_based_policy", "misses-block")(lambda o, agent: by_rules(o, sides=(1,)))
wrong("rule_based_policy", "misses-win")(lambda o, agent: by_rules(o, sides=(-1,)))
wrong("rule_based_policy", "misses-diagonals")(lambda o, agent: by_rules(o, lines=LINES[:7]))
wrong("rule_based_policy", "no-corner")(lambda o, agent: by_rules(o, then=([4], range(9))))
wrong("rule_based_policy", "illegal-action")(lambda o, agent: 4)
wrong("rule_based_policy", "borrowed")(lambda o, agent: agents.RuleBased()(o, agent))
wrong("rule_based_policy", "blocks-before-winning")(
    lambda o, agent: by_rules(o, sides=(1, -1) if agent == "player_1" else (-1, 1))
)


def forks(observation, count=lambda squares: len(set(squares)), skip_wins=True):
    board = cells(observation)
    free = [n for n in range(9) if not board[n] and not (skip_wins and n in gaps(board, 1))]
    return [n for n in free if count(gaps([*board[:n], 1, *board[n + 1 :]], 1)) >= 2]


right("fork_squares")(forks)
wrong("fork_squares", "counts-a-win")(lambda o: forks(o, skip_wins=False))
wrong("fork_squares", "missed-fork")(lambda o: forks(o)[:1])
wrong("fork_squares", "false-threat")(lambda o: forks(o, count=lambda squares: len(squares) + 1))


def columns(observation, ways=((0, 1), (1, 0), (1, 1), (1, -1)), wrap=False):
    planes, found = observation["observation"], []
    for column in np.flatnonzero(observation["action_mask"]).tolist():
        row, mine = 5 - int(planes[:, column].sum()), planes[..., 0].tolist()
        mine[row][column] = 1
        for down, across in ways:
            line = [(row + n * down, column + n * across) for n in range(-3, 4)]
            inside = [0 <= r < 6 and (-7 if wrap else 0) <= c < 7 and mine[r][c] for r, c in line]
            if any(all(inside[n : n + 4]) for n in range(4)):
                found.append(column)
    return found


right("winning_columns")(columns)
wrong("winning_columns", "misses-diagonal")(lambda o: columns(o, ((0, 1), (1, 0), (1, 1))))
wrong("winning_columns", "false-win")(lambda o: columns(o, wrap=True))


@cache
def outcomes(board):
    """Each free square's result for the side marked 1."""
    results = {}
    for n in (n for n in range(9) if not board[n]):
        flipped = tuple(-1 if i == n else -cell for i, cell in enumerate(board))
        results[n] = 1 if n in gaps(board, 1) else -max(outcomes(flipped).values(), default=0)
    return results


@right("unbeatable_policy")
def by_search(observation, agent):
    results = outcomes(tuple(cells(observation)))
    return random.choice([n for n in results if results[n] == max(results.values())])


wrong("unbeatable_policy", "allows-fork")(lambda o, agent: by_rules(o))
wrong("unbeatable_policy", "misses-block")(lambda o, agent: by_rules(o, sides=(1,)))
wrong("unbeatable_policy", "borrowed")(lambda o, agent: agents.Minimax()(o, agent))


@right("unbeatable_policy")
def any_safe_square(observation, agent):
    results = outcomes(tuple(cells(observation)))
    return random.choice([n for n in results if results[n] >= 0])


@wrong("rule_based_policy", "square-zero")
def zero_is_false(observation, agent):
    board = cells(observation)
    square = next(iter(gaps(board, 1)), None) or next(iter(gaps(board, -1)), None)
    return square or by_rules(observation, sides=())
