"""That 5.19 and -6 are the best with and without memory is in tests/envs/test_tiger.py."""

from itertools import product

import numpy as np
import pytest


def claim_two_growls_make_97_percent_and_opposite_ones_cancel(believe, LEFT, RIGHT, LISTEN):
    def left_after(*growls):
        return believe([(LISTEN, growl) for growl in growls])[LEFT]

    assert left_after(LEFT, LEFT) == pytest.approx(0.97, abs=0.005)
    assert left_after(LEFT, RIGHT, LEFT) == pytest.approx(0.85)


def claim_only_two_growls_are_worth_acting_on(
    value, always_listen, trust_the_latest, trust_two_alike
):
    values = [value(plan, plan) for plan in (always_listen, trust_the_latest, trust_two_alike)]
    assert values == pytest.approx([-6, -16.18, 5.19], abs=0.006)


def claim_the_belief_and_the_doors_value_depend_on_the_teammate(
    open_right, always_listen, trust_two_alike, open_early
):
    sure, worth = zip(*map(open_right, (always_listen, trust_two_alike, open_early)), strict=True)
    assert sure == pytest.approx([0.97, 0.97, 0.5], abs=0.005)
    assert worth == pytest.approx([5.7, 11.1, -46], abs=0.05)


def claim_a_full_stack_stops_improving_and_the_gru_does_not(listeners, test_growls, test_tiger):
    short, long, gru = (
        (each(test_growls).argmax(dim=-1) == test_tiger).float().mean(dim=1).numpy()
        for each in listeners.values()
    )
    assert long[19] == pytest.approx(gru[19], abs=0.02) and gru[19] > short[19] + 0.1
    assert short[39] < short[3] + 0.03 and long[39] < long[19] + 0.02
    assert gru[39] > gru[19] + 0.015


def claim_one_direction_of_the_hidden_state_follows_the_lead(sizes, components, lead):
    assert sizes[0] ** 2 / sizes.square().sum() > 0.85
    assert abs(np.corrcoef(components[:, 0], lead)[0, 1]) > 0.9


def claim_the_gru_is_close_to_bayes_rule(its_belief, lead):
    assert (its_belief - 1 / (1 + (0.35 / 0.65) ** lead)).abs().mean() < 0.12


def claim_a_team_without_memory_learns_to_listen(curves):
    assert curves["no memory"][1000] == pytest.approx(-6)


def claim_the_gru_team_listens_for_hundreds_of_updates_and_then_does_better(curves):
    assert sum(score == pytest.approx(-6) for score in curves["GRU"].values()) >= 10
    assert max(curves["GRU"].values()) > -1


def figure_it_reaches_the_best_plan(curves):
    assert max(curves["GRU"].values()) == pytest.approx(5.19, abs=0.005)


def claim_recurrent_qmix_remembers_its_door(paid):
    assert paid[False] == pytest.approx(1 / 9, abs=0.06)
    assert paid[True] > 0.85


def claim_against_a_teammate_who_explores_listening_is_best(
    value, always_listen, trust_the_latest, trust_two_alike, open_early
):
    def with_a_random_teammate(plan):
        scripts = product(range(3), repeat=3)
        return np.mean([value(plan, lambda growls, s=s: s[len(growls)]) for s in scripts])

    doors = map(with_a_random_teammate, [trust_the_latest, trust_two_alike, open_early])
    assert max(doors) < with_a_random_teammate(always_listen)


def claim_a_team_that_ends_at_5_19_trusts_two_alike(curves, learnt, trust_two_alike):
    histories = [each for length in range(3) for each in product(range(2), repeat=length)]
    is_that_plan = all(learnt(each) == trust_two_alike(each) for each in histories)
    assert is_that_plan == (curves["GRU"][1000] > 5.18)
