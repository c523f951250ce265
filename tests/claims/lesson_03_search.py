import ast
import re
from functools import reduce
from operator import xor


def wins(printed, name):
    return int(re.search(rf"{name}:? +wins +(\d+) of", printed)[1])


def claim_minimax_finds_a_draw_in_a_hundred_visits_for_each_position(answer, minimax_visits, value):
    assert answer == 0
    assert value.cache_info().currsize == 5478
    assert round(minimax_visits / 5478) == 100


def claim_the_minimax_policy_cannot_be_beaten(printed):
    assert "None" in printed.splitlines()


def claim_alpha_beta_needs_a_few_per_cent_of_the_visits(printed):
    assert 1 < float(re.search(r"value 0 in \d+ visits:\s+(.+)% of", printed)[1]) < 5


def claim_alpha_beta_gives_the_same_answer(alpha_beta, value, children, start):
    for position in children(start.play(1)) + children(start.play(0).play(1)):
        assert alpha_beta(position) == value(position)


def figure_the_guess_is_worth_about_two_plies(printed):
    assert (wins(printed, "depth 2, evaluate"), wins(printed, "depth 4, no_guess")) == (34, 27)


def figure_the_guess_about_doubles_the_wins_but_is_not_enough_alone(printed):
    for depth in (2, 4):
        guessing = wins(printed, f"depth {depth}, evaluate")
        assert 1.5 < guessing / wins(printed, f"depth {depth}, no_guess") < 3
    assert wins(printed, "depth 1, evaluate") < 25


def claim_rollouts_find_that_the_middle_is_best(printed):
    means = ast.literal_eval(re.search(r"\[(-?0\.\d+, ){6}-?0\.\d+\]", printed)[0])
    assert max(means) == means[3]


def claim_most_simulations_go_to_the_win_and_then_to_the_block(root):
    visits = {move: child.visits for move, child in root.children.items()}
    assert visits[7] > 200
    assert visits[6] > max(visits[5], visits[8])


def figure_more_simulations_are_stronger(printed):
    few, some, many = (wins(printed, f" ?\\b{n} simulations") for n in (10, 50, 250))
    assert few < some < many


def claim_a_search_needs_the_right_model(printed):
    assert "minimax against Random: 0 wins" in printed
    assert int(re.search(r"MCTS against Random: (\d+) wins", printed)[1]) > 10


def claim_exactly_one_opening_of_nim_wins(nim):
    nim.reset()
    heaps = nim.observe("player_0")["observation"].tolist()
    assert sum(heap ^ reduce(xor, heaps) < heap for heap in heaps) == 1


def claim_the_guess_and_more_simulations_both_win_more(printed):
    for depth in (2, 4):
        assert wins(printed, f"depth {depth}, evaluate") > wins(printed, f"depth {depth}, no_guess")
    assert wins(printed, r"\b10 simulations") < wins(printed, "250 simulations")
