import numpy as np

import marl_teach as mt
from marl_teach import agents, envs


def claim_the_two_leducs_have_different_actions(leduc):
    assert leduc.action_space("player_0").n == 4
    assert envs.LeducPoker().action_space("player_0").n == 3


def claim_a_million_screens_need_403_gb(screen):
    assert round(screen.nbytes / 1000) == 403


def claim_following_the_ball_keeps_it_in_play(at_random, following):
    assert len(at_random) < len(following) == 200


def claim_the_zombie_timer_leaks_until_it_is_wrapped(first_zombie, zombies, mended):
    assert len({first_zombie(zombies) for _ in range(3)}) > 1
    assert len({first_zombie(mended) for _ in range(3)}) == 1


def claim_a_policy_for_the_kits_spread_works_on_the_original(spread):
    def mean_return(policy):
        return np.mean([mt.record(spread, policy, seed).returns["agent_0"] for seed in range(5)])

    assert mean_return(agents.BestAssignment()) > -12 > mean_return(None)


def claim_the_walkers_share_one_return(stumble):
    assert np.ptp(list(stumble.returns.values())) < 1e-6


def claim_the_first_death_comes_early_in_a_battle_of_288(battle, first_death, alive):
    assert battle.max_num_agents == 288
    assert first_death < len(alive) / 2
    assert sum(alive[-1]) < 288 / 2


def claim_a_step_of_the_battle_takes_288_decisions_and_of_the_others_2_to_4(tour):
    assert [len(env.possible_agents) for env in tour.values()] == [2, 4, 3, 3, 288]
