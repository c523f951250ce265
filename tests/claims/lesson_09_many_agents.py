import re

import numpy as np

from marl_teach import envs


def claim_the_world_moves_when_the_last_agent_has_chosen(printed):
    first, second, third = map(float, re.findall(r"agent_0's speed is (.+)", printed))
    assert first == second == 0 != third


def figure_one_push_gives_a_speed_of_a_half(printed):
    assert re.findall(r"agent_0's speed is (.+)", printed)[2] == "0.5"


def figure_two_agents_see_each_other_in_opposite_directions():
    seen, _ = envs.Spread().reset(seed=0)
    assert np.allclose(seen["agent_0"][10:12], [-1.19, -0.51], atol=0.005)
    assert np.allclose(seen["agent_1"][10:12], [1.19, 0.51], atol=0.005)


def figure_all_three_landmarks_are_chosen_in_16_per_cent_of_starts(different):
    assert round(100 * np.mean(different == 3)) == 16


def figure_coordination_and_then_damping_improve_the_score(printed):
    scores = [float(each) for each in re.findall(r"^-\d+\.\d$", printed, re.MULTILINE)]
    assert scores[1:] == [-18.8, -13.2, -7.8]
    assert scores[0] < -22


def claim_no_ratio_pays_for_covering_a_landmark(places):
    def advantage(ratio, where):
        world = envs.Spread(local_ratio=ratio)
        world.reset(options=places | {"agents": [where, *places["agents"][1:]]})
        rewards = world.step(dict.fromkeys(world.agents, 0))[1]
        return rewards["agent_0"] - rewards["agent_1"]

    for ratio in (0, 0.5, 1):
        on_landmark = advantage(ratio, places["agents"][0])
        assert np.isclose(on_landmark, advantage(ratio, (-1, -1)), atol=1e-5)
        assert (on_landmark > 0) == (ratio > 0)


def claim_a_shared_reward_does_not_show_who_did_nothing(printed):
    assert re.search(r"\{'agent_0': (-[\d.]+), 'agent_1': \1, 'agent_2': \1\}", printed)


def claim_some_lead_helps_and_too_much_loses_the_gain(printed):
    none, some, much = map(float, re.findall(r"a chaser's return is (.+)", printed))
    assert some > max(none, much) + 2


def figure_shared_codes_tie_and_misunderstanding_is_worst(printed):
    first, second, *others = map(float, re.findall(r"\]\s+(-\d+\.\d)$", printed, re.MULTILINE))
    assert first == second > -12
    assert others == [-18.3, -25.1]


def claim_one_greedy_boat_gains_and_three_lose(printed):
    assert re.search(r"0 greedy:\s+\[30.0, 30.0, 30.0\]", printed)
    assert re.search(r"1 greedy:\s+\[60.0, 30.0, 30.0\]", printed)
    assert re.search(r"3 greedy:\s+\[9.9, 9.9, 9.9\]", printed)


def claim_each_policy_is_better_than_the_one_before(printed):
    scores = [float(each) for each in re.findall(r"^-\d+\.\d$", printed, re.MULTILINE)]
    assert len(scores) == 4 and np.diff(scores).min() > 2


def claim_not_understanding_is_better_than_misunderstanding(printed):
    found = re.findall(r"\]\s+(-\d+\.\d)$", printed, re.MULTILINE)
    first, second, unknown, mistaken = map(float, found)
    assert first == second > unknown + 3 and unknown > mistaken + 3
