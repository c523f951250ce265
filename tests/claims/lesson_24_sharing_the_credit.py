import numpy as np
import pytest


def claim_alone_the_cook_learns_and_the_waiter_is_usually_wrong(cafe, share_right):
    assert np.mean([share_right(each, "cook") for each in cafe.policies["independent"]]) > 0.75
    assert cafe.mean["independent"] < 0.5


def claim_the_team_scores_well_all_the_same(cafe, Cafe, mt):
    most = np.mean(Cafe.prices) + 1
    incomes = [mt.evaluate(Cafe, each, 200).mean["cook"] for each in cafe.policies["independent"]]
    assert np.mean(incomes) > 0.8 * most


def claim_values_that_add_up_teach_the_waiter(cafe):
    assert cafe.mean["values add up"] > 0.85


def claim_a_sum_ranks_table_b_rightly_but_values_it_under_7(fit, table_b, SumMixer):
    table, played = fit(table_b, SumMixer)
    assert table == pytest.approx(np.array([[-1.5, 2.5], [2.5, 6.5]]), abs=0.05)
    assert played == (1, 1)


def claim_a_monotonic_mixer_fits_table_b(fit, table_b, RisingMixer):
    assert fit(table_b, RisingMixer)[0] == pytest.approx(np.array(table_b), abs=0.1)


def claim_vdn_gets_7_and_qmix_8_with_uniform_exploration(two_step):
    assert np.median(two_step.returns["PQN-VDN, ε = 1"]) == 7
    assert np.median(two_step.returns["PQN-QMIX, ε = 1"]) == 8


def claim_vdn_can_find_the_8_if_it_explores_less(two_step):
    assert max(two_step.returns["PQN-VDN, ε falls to 0.05"]) == 8


def claim_both_mixers_play_safe_and_rank_the_best_cell_last(fit, risky, SumMixer, RisingMixer):
    for mixer in (SumMixer, RisingMixer):
        table, (row, column) = fit(risky, mixer)
        assert risky[row][column] == 0
        assert table[0, 0] <= table.min() + 0.01


def claim_the_mixer_is_what_teaches_the_waiter(with_networks):
    assert with_networks.mean["PQN-VDN"] > 0.85
    assert with_networks.mean["PQN-IQL"] < with_networks.mean["PQN-VDN"] - 0.25


def claim_the_curve_goes_up_and_down_at_first(first_run):
    changes = np.diff(first_run.curve["mean return"][:8])
    assert changes.max() > 0.2 and changes.min() < -0.2


def claim_in_foraging_vdn_learns_and_cannot_be_told_from_iql(foraging):
    assert foraging.mean["PQN-VDN"] > foraging.mean["random"] + 0.2
    lows, highs = zip(foraging.interval["PQN-VDN"], foraging.interval["PQN-IQL"], strict=True)
    assert max(lows) <= min(highs)


def claim_in_foraging_qmix_has_learnt_little_and_is_behind_vdn(foraging):
    assert foraging.mean["PQN-QMIX"] < min(0.45, foraging.mean["PQN-VDN"])
