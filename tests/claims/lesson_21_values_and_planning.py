import re

import numpy as np
from pytest import approx

LEFT, DOWN, RIGHT, UP = range(4)


def greedy_path(cliff, Q):
    """The cells that the greedy policy visits after the start."""
    path = [36]
    while path[-1] != 47 and len(path) < 48:
        [(_, after, _, _)] = cliff.unwrapped.P[path[-1]][int(Q[path[-1]].argmax())]
        path.append(int(after))
    return path[1:]


def claim_the_direct_policy_arrives_one_time_in_twenty(episodes):
    assert np.mean([sum(rewards) for rewards in episodes]) == approx(0.05, abs=0.015)


def figure_the_exact_value_is_within_monte_carlos_margin(returns, worths):
    assert worths[0][0] == approx(np.mean(returns), abs=2 * np.std(returns) / len(returns) ** 0.5)


def claim_policy_iteration_tries_three_and_never_gets_worse(policies, worths):
    assert len(policies) == 3
    assert np.diff(worths, axis=0).min() > -1e-6


def claim_the_best_policy_starts_into_a_wall_and_faces_away_from_holes(policies):
    best = policies[-1]
    assert [best[cell] for cell in (0, 1, 3, 4, 8, 9, 10, 13)] == [
        *(LEFT, UP, UP, LEFT),
        *(UP, DOWN, LEFT, RIGHT),
    ]


def claim_the_three_methods_agree(ours, worths, solved):
    assert ours == approx(worths[-1], abs=1e-4)
    assert ours[0] == approx(solved.values[0], abs=1e-4)


def claim_each_sweep_shrinks_the_error_by_the_discount(value_iteration, P):
    sweeps = np.array(value_iteration(P, 0.9))
    errors = np.abs(sweeps - sweeps[-1]).max(axis=1)
    assert (errors[1:] <= 0.9 * errors[:-1] + 1e-7).all()


def claim_a_lower_discount_needs_fewer_sweeps_and_arrives_less(printed):
    found = np.array(re.findall(r"(\d+) sweeps, arrives (\d+)%", printed), int)
    assert len(found) == 3 and (np.diff(found, axis=0) < 0).all()


def claim_q_learning_walks_along_the_edge_and_sarsa_does_not(cliff, q_tables, sarsa_tables):
    assert greedy_path(cliff, q_tables[::20][-1]) == [*range(24, 36), 47]
    safe = greedy_path(cliff, sarsa_tables[::20][-1])
    assert safe[-1] == 47 and not set(safe) & set(range(26, 34))


def claim_sarsa_earns_more_while_it_explores(q_totals, sarsa_totals):
    assert sarsa_totals[-300:].mean() > q_totals[-300:].mean() + 10


def claim_the_lake_needs_much_exploration(printed):
    found = re.findall(r"two seeds are worth \[(.*)\]", printed)
    never, little, much = (np.array(each.split(), float) for each in found)
    assert max(*never, *little) < 0.05 and much.min() > 0.3


def claim_the_cliff_needs_none(td_learning, cliff):
    tables, _ = td_learning(cliff, 600, epsilon=0)
    assert len(greedy_path(cliff, tables[-1])) == 13


def claim_one_flag_undervalues_the_tree(printed):
    found = re.findall(r"Q\(pick\) = ([\d.]+), Q\(sell\) = ([\d.]+)", printed)
    assert np.array(found, float) == approx(np.array([[10, 6], [6, 6]]), abs=0.4)


def claim_with_one_flag_it_often_sells(tables):
    assert np.mean([table[0].argmax() for table in tables[-1000:]]) > 0.2
