import math
import operator
from fractions import Fraction
from statistics import mean

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from marl_teach import envs
from tests.answers import right, wrong


@right("count_games")
def with_a_stack(position):
    stack, games = [position], 0
    while stack:
        position = stack.pop()
        if position.outcome() is None:
            stack += [position.play(move) for move in position.moves()]
        else:
            games += 1
    return games


@wrong("count_games", "plays-on")
def until_full(position):
    return sum(until_full(position.play(move)) for move in position.moves()) or 1


@wrong("count_games", "finished-is-one")
def misses_draws(position):
    return (
        1 if position.outcome() else sum(misses_draws(position.play(m)) for m in position.moves())
    )


def bounds(visits, totals, c, log=math.log, untried=math.inf):
    pairs = zip(visits, totals, strict=True)
    return [t / n + c * (log(sum(visits)) / n) ** 0.5 if n else untried for n, t in pairs]


right("ucb_choice")(lambda *args: max(range(len(args[0]))[::-1], key=bounds(*args).__getitem__))
wrong("ucb_choice", "formula")(lambda *args: np.argmax(bounds(*args, log=math.log10)))
for miscount in (1, -1):
    wrong("ucb_choice", "miscounts")(
        lambda *args, k=miscount: np.argmax(bounds(*args, log=lambda n: math.log(max(n + k, 1))))
    )
wrong("ucb_choice", "untried-first")(lambda *args: np.argmax(bounds(*args, untried=0)))
wrong("ucb_choice", "not-an-index")(lambda *args: max(bounds(*args)))


def window_sums(grid, diagonals=2):
    sums = [sliding_window_view(grid, 4, axis).sum(-1) for axis in (0, 1)]
    for each in [grid, grid[::-1]][:diagonals]:
        sums.append(sliding_window_view(each, (4, 4)).trace(axis1=2, axis2=3))
    return np.concatenate([each.ravel() for each in sums])


def threes(sums):
    return (np.sign(sums) * (abs(sums) == 3.0)).sum(dtype=float)


right("open_threes")(lambda grid: threes(window_sums(grid)))
wrong("open_threes", "ignores-theirs")(lambda grid: (window_sums(grid) == 3).sum())
wrong("open_threes", "misses-diagonal")(lambda grid: threes(window_sums(grid, 1)))


def negamax(tree, cut):
    def search(node, alpha, beta, sign):
        if isinstance(node, int):
            return sign * node, [node]
        best, seen = -math.inf, []
        for child in node:
            score, leaves = search(child, -beta, -max(alpha, best), -sign)
            best, seen = max(best, -score), seen + leaves
            if cut(best, beta):
                break
        return best, seen

    return search(tree, -math.inf, math.inf, 1)[1]


right("leaves_seen")(lambda tree: negamax(tree, lambda best, beta: best >= beta))
wrong("leaves_seen", "ties")(lambda tree: negamax(tree, lambda best, beta: best > beta))
wrong("leaves_seen", "no-pruning")(lambda tree: negamax(tree, lambda best, beta: False))


def chance(position, theirs=mean, draw=0, my_turn=True):
    if position.outcome() is not None:
        return int(not my_turn) if position.outcome() else draw
    after = [chance(position.play(move), theirs, draw, not my_turn) for move in position.moves()]
    return max(after) if my_turn else theirs(after)


right("win_chance")(chance)
right("win_chance")(lambda position: chance(position, lambda each: Fraction(sum(each), len(each))))
wrong("win_chance", "perfect-opponent")(lambda position: chance(position, theirs=min))
wrong("win_chance", "counts-draws")(lambda position: chance(position, draw=0.5))


@wrong("open_threes", "counts-fours")
def three_or_more(grid):
    sums = window_sums(grid)
    return int((sums >= 3).sum()) - int((sums <= -3).sum())


wrong("open_threes", "wrong")(lambda grid: 0)


def two_bounds(tree, seen, limit=math.inf, cut=operator.ge):
    def search(node, alpha, beta, maximising):
        if isinstance(node, int):
            seen.append(node)
            return node
        for child in node:
            score = search(child, alpha, beta, not maximising)
            alpha, beta = (max(alpha, score), beta) if maximising else (alpha, min(beta, score))
            if cut(alpha, beta):
                break
        return alpha if maximising else beta

    search(tree, -limit, limit, True)
    return seen


SEEN = []
wrong("leaves_seen", "ties")(lambda tree: two_bounds(tree, [], cut=operator.gt))
wrong("leaves_seen", "over-pruning")(lambda tree: two_bounds(tree, [], limit=1))
wrong("leaves_seen", "shared-list")(lambda tree: two_bounds(tree, SEEN))


def player(depth=4, ending=12, sooner=1, sign=-1):
    """No guess and no deepening: one depth for the middle of the game, and one for its end."""

    def score(position, left, alpha, beta):
        if position.outcome() is not None or left == 0:
            return (position.outcome() or 0) * (1 + sooner * left)
        best = -99
        for move in position.moves():
            best = max(best, -score(position.play(move), left - 1, -beta, -max(alpha, best)))
            if best >= beta:
                break
        return best

    def policy(observation, agent):
        root = envs.read_position(observation)
        left = (ending if (root.grid() == 0).sum() <= 12 else depth) - 1
        return np.int64(max(root.moves(), key=lambda m: sign * score(root.play(m), left, -99, 99)))

    return policy


right("connect_four_policy")(player())
wrong("connect_four_policy", "misses-win")(player(sign=1))
wrong("connect_four_policy", "puts-off-win")(player(sooner=0))
wrong("connect_four_policy", "misses-threat")(player(depth=1, ending=1))
wrong("connect_four_policy", "too-shallow")(player(depth=3))
wrong("connect_four_policy", "ending")(player(ending=4))
wrong("connect_four_policy", "not-a-column")(lambda observation, agent: 0.5)
