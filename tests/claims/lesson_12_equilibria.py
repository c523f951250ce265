import re

import numpy as np
from pytest import approx

import marl_teach as mt
from marl_teach import envs


def claim_the_stable_cells(stable_cells, dilemma, stag_hunt, chicken, pennies):
    assert stable_cells(dilemma) == [(1, 1)]
    assert stable_cells(stag_hunt) == [(0, 0), (1, 1)]
    assert stable_cells(chicken) == [(0, 1), (1, 0)]
    assert stable_cells(pennies) == []


def claim_only_the_dilemmas_equilibrium_is_wasteful(is_pareto_optimal, dilemma):
    assert [cell for cell in np.ndindex(2, 2) if not is_pareto_optimal(dilemma, *cell)] == [(1, 1)]
    assert sum(dilemma.payoffs).argmin() == 3


def claim_the_two_edits_make_a_stag_hunt_and_dominant_cooperation(stable_cells):
    raised = envs.MatrixGame([[(6, 6), (0, 5)], [(5, 0), (1, 1)]])
    assert stable_cells(raised) == [(0, 0), (1, 1)]
    penalised = envs.MatrixGame([[(3, 3), (0, 2)], [(2, 0), (-2, -2)]])
    assert stable_cells(penalised) == [(0, 0)]
    assert (penalised.payoffs[0][0] > penalised.payoffs[0][1]).all()


def claim_a_bonus_changes_only_the_other_players_mix(bonus):
    [(x, y)] = bonus.nash_equilibria()
    assert (x[0], y[0]) == approx((0.5, 0.2))


def claim_the_stag_needs_75_percent(printed):
    assert "stag_hunt: [0.75 0.25] against [0.75 0.25]" in printed


def claim_tit_for_tat_never_scores_more_than_its_opponent(tournament):
    assert tournament.table["tit_for_tat"]["villain"] == 49
    assert tournament.table["villain"]["tit_for_tat"] == 54
    assert tournament.results["tit_for_tat"][0] == tournament.results["tit_for_two_tats"][0] == 0


def claim_the_villain_has_the_top_rating_and_the_lowest_return(tournament):
    assert tournament.ranking[-1] == max(tournament.ratings, key=tournament.ratings.get)
    assert tournament.ranking[-1] == "villain"
    assert set(tournament.ranking[:2]) == {"tit_for_tat", "tit_for_two_tats"}


def figure_forgiveness_helps_with_mistakes(printed):
    assert re.findall(r"against itself: (\d+)", printed) == ["76", "118", "147"]


def claim_other_opponents_can_change_the_winner(repeated, saint, villain):
    assert mt.round_robin(repeated, [saint, villain], self_play=True).ranking[0] == "villain"


def claim_with_mistakes_it_is_useful_to_forgive(printed):
    grudger, tit_for_tat, forgiving = map(int, re.findall(r"against itself: (\d+)", printed))
    assert grudger + 15 < tit_for_tat < forgiving - 15
