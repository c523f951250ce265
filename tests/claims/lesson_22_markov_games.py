import re

import numpy as np
from pytest import approx

from marl_teach import learn


def claim_the_charger_is_worse_than_random_play(exploitability, charger, printed):
    assert exploitability(charger) > exploitability(np.full(charger.shape, 0.2))
    assert f"learn.exploitability: {exploitability(charger):.3f}" in printed


def claim_every_deterministic_policy_can_be_beaten(predictable, kick_offs):
    with_the_ball, without = predictable[kick_offs]
    assert with_the_ball == approx(0, abs=1e-3) and without < -0.2


def claim_blue_gains_when_the_two_moves_differ(duel):
    assert min(duel[0, 1], duel[1, 0]) > max(duel[0, 0], duel[1, 1])


def claim_shapleys_iteration_finds_the_champion(exploitability, strategies, values, best_values):
    assert exploitability(strategies[-1]) < 0.002
    errors = np.abs(np.array(values) - best_values).max(axis=1)
    assert (errors[1:] <= 0.9 * errors[:-1] + 1e-3).all() and errors[-1] < 0.03


def claim_it_mixes_in_56_of_760_states(printed):
    assert "760 states" in printed and "states in which it mixes: 56" in printed


def claim_only_minimax_q_goes_below_the_line(
    exploitability, independent, minimax, predictable, kick_offs
):
    line = -predictable[kick_offs].mean()
    small, large = ([exploitability(blue) for blue in each] for each in (independent, minimax))
    assert small[0] < large[0] - 0.1
    assert min(small) > line - 1e-6 and small[0] - small[-1] < (large[0] - large[-1]) / 2
    assert large[-1] < line


def claim_the_td_error_grows_at_first(learnt):
    errors = learnt.curve["mean TD error"]
    assert max(errors) > 1.5 * errors[0]


def claim_both_win_almost_every_game_against_random_play(printed):
    returns = re.findall(r"a mean return of (\S+)", printed)
    assert len(returns) == 2 and min(map(float, returns)) > 0.85


def claim_only_the_central_learner_finds_the_11(printed):
    assert "independent: {5: 50}" in printed and "joint-action: {5: 50}" in printed
    assert "central: {11: 50}" in printed


def claim_private_advice_beats_every_nash_equilibrium_in_total(chicken, best_advice):
    first, second = chicken.payoffs
    totals = sorted(x @ (first + second) @ y for x, y in chicken.nash_equilibria())
    assert totals == approx([9, 9, 28 / 3])
    assert best_advice == approx(np.array([[0.5, 0.25], [0.25, 0]]), abs=1e-6)
    assert (best_advice * first).sum() == approx(5.25)


def claim_a_driver_who_is_told_to_wait_gains_nothing_by_going(chicken):
    wait, go = chicken.payoffs[0] @ learn.correlated_equilibrium(chicken)[0]
    assert go == approx(wait)
