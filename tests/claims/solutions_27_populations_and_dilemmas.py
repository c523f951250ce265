import ast
import re

import numpy as np
from pytest import approx


def claim_only_a_very_high_price_stops_the_first_greedy_player(printed):
    found = re.findall(r"at a price of +(\d+), .* can rest at (.+)", printed)
    rests = {int(price): ast.literal_eval(points) for price, points in found}
    assert rests == {0: [4], 7: [3], 10: [2], 30: [1], 70: [0]}


def claim_guilt_hurts_whoever_takes_more_and_envy_whoever_takes_less(with_a_conscience):
    catch = np.array([3, 1, 1, 1])
    assert with_a_conscience(catch, 0, 2) == approx([-1, 1, 1, 1])
    assert with_a_conscience(catch, 2, 0) == approx([3, -1 / 3, -1 / 3, -1 / 3])


def claim_neither_feeling_objects_to_equal_greed(with_a_conscience):
    assert with_a_conscience(np.full(4, 3), 2, 2) == approx([3] * 4)


def claim_envy_does_not_save_the_pond(printed):
    assert sum(ast.literal_eval(re.search(r"guilt 0: they catch\s+(.+)", printed)[1])) < 40


def claim_blotto_is_solved_from_a_small_part_of_its_table(armies, enemies):
    assert len(armies) * len(enemies) < 0.1 * 455 * 286


def claim_no_action_of_the_five_can_be_left_out(found, shares):
    assert sorted(found) == [0, 1, 2, 3, 4] and shares == approx([0.2] * 5)


def claim_the_answer_to_problem_b(merged_strategy):
    members = [
        {"first": np.array([0.2, 0.8]), "bet": np.array([1.0, 0.0])},
        {"first": np.array([1.0, 0.0]), "bet": np.array([0.0, 1.0])},
    ]
    weights = np.array([0.75, 0.25])
    assert merged_strategy(weights, members, [], "first")[0] == approx(0.4)
    assert merged_strategy(weights, members, [("first", 0)], "bet")[1] == approx(0.625)
