import re
from functools import reduce
from operator import xor

import marl_teach as mt
from marl_teach import envs


def values_after(policy, env, moves):
    env.reset()
    for move in moves:
        env.step(move)
    return policy.values(env.observe(env.agent_selection), env.agent_selection)


def results(printed, label):
    """The wins, draws and losses on the line that starts with `label`."""
    found = re.search(rf"(?:^|\r) *{label} *(\d+) wins, +(\d+) draws, +(\d+) losses", printed, re.M)
    return [int(each) for each in found.groups()]


def claim_both_corners_lose_and_every_edge_draws(expert):
    values = values_after(expert, envs.TicTacToe(), [0, 4, 8])
    assert max(values[2], values[6]) < -0.5
    assert all(abs(values[edge]) < 0.05 for edge in (1, 3, 5, 7))


def claim_an_empty_table_beats_random_play(printed):
    wins, _, losses = results(printed, "")
    assert wins > losses


def claim_the_bully_wins_more_against_random_play_and_loses_to_good_play(printed):
    assert results(printed, "bully:")[0] > results(printed, "expert:")[0]
    wins, draws, _ = results(printed, "against the expert:")
    assert wins == 0 and draws % 100 == 0
    wins, _, losses = results(printed, "against minimax:")
    assert wins == 0 and losses > 20


def claim_self_play_cannot_be_beaten(printed):
    assert "(4520, None)" in printed
    assert re.search(r"20,000 games: .*shortest defeat: none", printed)


def claim_every_opening_is_a_draw(expert):
    assert all(abs(value) < 0.005 for value in values_after(expert, envs.TicTacToe(), []).values())


def claim_the_improver_rarely_loses_to_random_play_but_can_be_beaten(printed):
    assert results(printed, "8,000 games:")[2] < 50
    assert re.search(r"8,000 games: .*shortest defeat: \[", printed)


def claim_one_opening_of_nim_wins(nim_expert, printed):
    env = envs.Nim()
    values = values_after(nim_expert, env, [])
    assert len(values) == 12
    assert [env.action_names[a] for a in values if values[a] > 0] == ["heap 0 down to 1"]
    assert "as player_0: unbeatable" in printed and "as player_1: beaten" in printed


def claim_any_other_opening_of_nim_loses(nim_expert):
    for opening in set(range(12)) - {1}:

        def opponent(observation, agent, opening=opening):
            is_first = observation["observation"].sum() == 12
            return opening if is_first else nim_expert(observation, agent)

        episode = mt.record(envs.Nim(), {"player_0": opponent, "player_1": nim_expert}, seed=0)
        assert episode.returns["player_1"] > 0


def claim_the_lost_positions_follow_a_rule(printed):
    lost = re.findall(r"\((\d), (\d), (\d)\)  in binary", printed)
    assert len(lost) == 6 and not any(reduce(xor, map(int, heaps)) for heaps in lost)
