from functools import cache
from itertools import combinations, permutations

import numpy as np

from tests.answers import right, wrong
from tests.answers.variants import version


@right("count_circles")
def one_win_each(table):
    threes = (table[np.ix_(each, each)] > 0 for each in combinations(range(len(table)), 3))
    return sum(wins.sum(axis=1).tolist() == [1, 1, 1] for wins in threes)


def by_walks(table, walks=permutations):
    threes = walks(range(len(table)), 3)
    return sum(min(table[i, j], table[j, k], table[k, i]) > 0 for i, j, k in threes)


wrong("count_circles", "counted-again")(by_walks)
wrong("count_circles", "one-direction")(version(by_walks, walks=combinations))


@right("merged_strategy")
def move_by_move(weights, members, history, situation, bug=None):
    belief = np.ones(len(weights)) if bug == "no-weights" else weights
    for seen, action in {"plain-average": [], "last-move-only": history[-1:]}.get(bug, history):
        belief = belief * [member[seen][action] for member in members]
    belief = belief if belief.sum() else weights
    total = sum(share * member[situation] for share, member in zip(belief, members, strict=True))
    return list(total if bug == "not-scaled" else total / total.sum())


for bug in ["plain-average", "no-weights", "last-move-only", "not-scaled"]:
    wrong("merged_strategy", bug)(version(move_by_move, bug=bug))


@right("resting_points")
def player_by_player(careful, greedy, bug=None):
    found, players = [], len(careful)
    for total in range(players + (bug != "all-greedy-missing")):
        gains = [greedy[total] - careful[total] for _ in range(players - total)]
        if bug != "careful-only":
            gains += [careful[total - 1] - greedy[total - 1] for _ in range(total)]
        if all(gain < 0 if bug == "ties-switch" else gain <= 0 for gain in gains):
            found.append(total)
    return found


for bug in ["ties-switch", "careful-only", "all-greedy-missing"]:
    wrong("resting_points", bug)(version(player_by_player, bug=bug))


@right("with_a_conscience")
def pair_by_pair(rewards, envy, guilt, less=1):
    def pain(mine):
        return sum(envy * (r - mine) if r > mine else guilt * (mine - r) for r in rewards)

    return [mine - pain(mine) / (len(rewards) - less) for mine in rewards]


wrong("with_a_conscience", "counts-itself")(version(pair_by_pair, less=0))


@wrong("with_a_conscience", "swapped")
def swapped(rewards, envy, guilt):
    return pair_by_pair(rewards, guilt, envy)


@wrong("with_a_conscience", "against-the-mean")
def against_the_mean(rewards, envy, guilt):
    lead = rewards - (rewards.sum() - rewards) / (len(rewards) - 1)
    return rewards - np.where(lead > 0, guilt * lead, -envy * lead)


@right("double_oracle")
def with_a_cache(first, second, play, respond, solve, bug=None):
    pools, play = ([first], [second]), play if bug == "replays" else cache(play)
    while True:
        table = np.array([[play(a, b) for b in pools[1]] for a in pools[0]])
        mixes = [solve(table)[1], solve(table.T if bug == "second-seat" else -table.T)[1]]
        even = [np.ones(len(pool)) / len(pool) for pool in pools]
        mixes = even if bug == "not-nash" else mixes
        targets = even if bug == "wrong-target" else mixes
        faces = (0, 1) if bug == "wrong-seat" else (1, 0)
        replies = [respond(seat, pools[n], list(targets[n])) for seat, n in enumerate(faces)]
        old = [reply in pool for reply, pool in zip(replies, pools, strict=True)]
        if bug != "never-stops" and (any if bug == "stops-early" else all)(old):
            return [pools[0], mixes[0], pools[1], mixes[1]]
        for pool, reply, is_old in zip(pools, replies, old, strict=True):
            if not is_old or bug == "duplicates":
                pool.append(reply)


@right("double_oracle")
def one_seat_at_a_time(first, second, play, respond, solve):
    firsts, seconds, table = [first], [second], [[play(first, second)]]
    while True:
        x, y = solve(table)[1], solve(-np.transpose(table))[1]
        if (a := respond(0, seconds, y)) not in firsts:
            firsts.append(a)
            table.append([play(a, b) for b in seconds])
        elif (b := respond(1, firsts, x)) not in seconds:
            seconds.append(b)
            table = [[*row, play(a, b)] for row, a in zip(table, firsts, strict=True)]
        else:
            return firsts, x, seconds, y


BUGS = ["replays", "second-seat", "not-nash", "wrong-target", "wrong-seat", "never-stops"]
for bug in [*BUGS, "stops-early", "duplicates"]:
    wrong("double_oracle", bug)(version(with_a_cache, bug=bug))


@wrong("double_oracle", "order")
def populations_first(*given):
    firsts, x, seconds, y = one_seat_at_a_time(*given)
    return firsts, seconds, x, y
