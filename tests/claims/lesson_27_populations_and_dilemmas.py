import numpy as np
import pytest

import marl_teach as mt
from marl_teach import envs, learn


def claim_bluffing_pays_against_the_timid_one_and_not_the_bully(plans, poker, PASS, BET):
    def best_reply(bets_with):
        theirs = {key: BET if key[0] in bets_with else PASS for key in plans[1][0]}
        return plans[0][poker[:, plans[1].index(theirs)].argmax()]

    timid, bully = best_reply("K"), best_reply("JQK")
    assert (timid["J", ""], timid["Q", "kb"]) == (BET, PASS)
    assert (bully["J", ""], bully["Q", "kb"]) == (PASS, BET)


def claim_each_generation_beats_its_parent_and_loses_to_an_older_one(cross_play):
    assert (np.diag(cross_play, -1) > 0).all()
    assert (np.tril(cross_play) < -0.01).sum() > 10


def claim_self_play_has_a_cycle_of_four_and_ends_worse_than_random(
    generations, exploitability, only, at_random
):
    assert generations[4:8] == generations[8:]
    assert exploitability(*only[list(generations[-1])]) > 2 * exploitability(at_random, at_random)


def claim_only_the_nash_meta_solver_is_quick(grow, latest, uniform, nash):
    assert min(grow(latest, 40)[2]) > 0.1
    assert 0.001 < grow(uniform, 40)[2][-1] < 0.05
    curve = grow(nash, 6)[2]
    assert curve[5] < 0.001 < min(curve[:5])
    assert (np.diff(curve) > 0).any()


def claim_weighting_by_reach_always_calls(printed):
    assert "the plain average: 0.5\nweighted by reach: 1.0" in printed.replace("\n\n", "\n")


def claim_psro_finds_the_equilibrium_with_one_bluff_in_three(solution, strategy):
    assert learn.exploitability(envs.KuhnPoker(), solution.policy) < 1e-6
    assert strategy["J", None, "k"]["bet"] == pytest.approx(1 / 3)
    assert strategy["Q", None, "b"]["call"] == pytest.approx(1 / 3)


def claim_greed_is_dominant_and_leaves_under_a_quarter_of_the_fish(my_return, careful, greedy):
    for n in range(4):
        others = [greedy] * n + [careful] * (3 - n)
        assert my_return(greedy, others) > my_return(careful, others)
    assert 6 <= my_return(greedy, [greedy] * 3) <= 7 and my_return(careful, [careful] * 3) == 30


def claim_one_learner_keeps_its_pond_and_four_never(caught):
    assert min(caught[1]) >= 29
    assert max(caught[4]) < 10


def figure_two_learners_keep_it_on_some_seeds(caught):
    assert min(caught[2]) < 10 and max(caught[2]) >= 29


def claim_a_small_fine_does_nothing_and_a_large_one_or_sharing_saves_the_pond(reforms):
    assert reforms.mean["a fine of 0.5"] == pytest.approx(reforms.mean["no rules"], abs=1)
    assert min(reforms.mean["a fine of 1.5"], reforms.mean["sharing"]) > 25


def claim_the_large_fine_is_never_paid(reforms):
    for team in reforms.policies["a fine of 1.5"]:
        assert set(mt.record(envs.Commons(fine=1.5), team, seed=0).returns.values()) == {30}


def figure_with_sharing_one_may_catch_double_and_another_nothing(reforms):
    catches = [mt.record(envs.Commons(), t, seed=0).returns for t in reforms.policies["sharing"]]
    assert any({0, 60} <= set(each.values()) for each in catches)


def claim_among_the_vengeful_greed_and_mistakes_are_costly(
    my_return, careful, greedy, clumsy, vengeful
):
    neighbours = [vengeful] * 3
    assert my_return(careful, neighbours) == my_return(vengeful, neighbours) == 30
    assert my_return(greedy, neighbours) < 10
    assert my_return(clumsy, neighbours) < 27 < my_return(clumsy, [careful] * 3)


def claim_with_a_weak_oracle_self_play_is_worst_and_nash_does_not_solve_it(inexact):
    assert max(inexact.mean, key=inexact.mean.get) == "latest"
    assert inexact.mean["nash"] > 0.01
    lows, highs = zip(inexact.interval["nash"], inexact.interval["uniform"], strict=True)
    assert max(lows) <= min(highs)


def claim_what_a_weak_oracle_gains_is_a_lower_bound(believed, inexact):
    assert believed < inexact.mean["nash"] + 0.05
