import re

import marl_teach as mt
from marl_teach import agents, envs


def rates(printed, name):
    """The percentages of games won and lost."""
    line = re.search(rf"^{re.escape(name)} +wins (.+?)% .*loses (.+)%", printed, re.MULTILINE)
    return float(line[1]), float(line[2])


def claim_plane_0_is_the_observers(planes):
    assert planes[1, 1, 0] == planes[:, :, 0].sum() == 1


def claim_whoever_starts_wins_about_twice_as_often():
    players = {"player_1": agents.Random(seed=0), "player_2": agents.Random(seed=1)}
    env = envs.TicTacToe()
    returns = [mt.record(env, players, seed).returns["player_1"] for seed in range(400)]
    assert 1.4 < returns.count(1) / returns.count(-1) < 3


def claim_win_wins_more_and_block_loses_fewer(printed):
    win, block = rates(printed, "win"), rates(printed, "block")
    assert win[0] > block[0]
    assert block[1] < win[1] / 2


def claim_winning_should_come_before_blocking(printed):
    assert rates(printed, "win + block")[0] > rates(printed, "block + win")[0] + 8


def claim_the_five_rules_hardly_ever_lose_to_random_play(printed):
    assert rates(printed, "RuleBased")[1] < 1.5


def claim_they_lose_to_a_fork(block, read, forked):
    assert len(block(*read(forked.observe("player_2")))) == 2


def figure_only_corner_6_loses_in_that_game(true_values, loss):
    values = true_values(*loss.actions[:3])
    assert {c: values[c] for c in values.keys() & {0, 2, 6, 8}} == {2: 0, 6: -1, 8: 0}
    assert loss.actions[3] == 6


def claim_against_opposite_corners_corners_lose_and_edges_draw(true_values):
    assert true_values(0, 4, 8) == {2: -1, 6: -1, 1: 0, 3: 0, 5: 0, 7: 0}
