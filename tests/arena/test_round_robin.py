import pytest

import marl_teach as mt

DILEMMA = mt.envs.MatrixGame("prisoners_dilemma", rounds=10)


def copycat(seen, agent):
    return max(seen[-1, 1], 0)


FIELD = {"nice": lambda seen, agent: 0, "nasty": lambda seen, agent: 1, "copycat": copycat}


def test_the_cross_table_is_what_arithmetic_gives():
    result = mt.round_robin(DILEMMA, FIELD, games=2)
    assert result.table == {
        "nasty": {"copycat": 14, "nice": 50},
        "copycat": {"nasty": 9, "nice": 30},
        "nice": {"nasty": 0, "copycat": 30},
    }
    assert result.mean_returns == {"nasty": 32, "copycat": 19.5, "nice": 15}
    assert result.results == {"nasty": (4, 0, 0), "copycat": (0, 2, 2), "nice": (0, 2, 2)}
    assert result.ratings["nasty"] > result.ratings["copycat"] == result.ratings["nice"]


def test_self_play_counts_for_returns_only():
    alone, twinned = (mt.round_robin(DILEMMA, FIELD, 2, self_play=each) for each in (False, True))
    assert twinned.table["nasty"]["nasty"] == 10 and twinned.mean_returns["copycat"] == 23
    assert (twinned.results, twinned.ratings) == (alone.results, alone.ratings)


def test_seats_alternate():
    first_seat_wins = mt.envs.MatrixGame([[(1, 0)]])
    result = mt.round_robin(first_seat_wins, [None, None, None], games=4)
    assert result.ranking == ["Random", "Random (2)", "Random (3)"]
    assert set(result.results.values()) == {(4, 0, 4)}


def test_it_is_seeded_and_works_on_a_turn_based_game():
    def run(seed):
        return mt.round_robin(mt.envs.TicTacToe(), [None, mt.agents.RuleBased(seed=0)], 40, seed)

    assert run(0) == run(0) and run(0).ranking == ["RuleBased", "Random"]


def test_names_stay_text():
    page = mt.round_robin(DILEMMA, {'<b>"x"</b>': None, "y": None}, 1)._repr_html_()
    assert "<b>" not in page and "&lt;b&gt;&quot;x" in page


def test_mistakes_name_their_cause():
    with pytest.raises(mt.PolicyError, match="'broken' as player_1.*returned 7"):
        mt.round_robin(DILEMMA, FIELD | {"broken": lambda seen, agent: 7})
    with pytest.raises(ValueError, match="two entrants"):
        mt.round_robin(DILEMMA, [copycat])
    with pytest.raises(TypeError, match="dict of policies"):
        mt.round_robin(DILEMMA, copycat)
    with pytest.raises(ValueError, match="two agents"):
        mt.round_robin(mt.envs.SumGame(), FIELD)
    with pytest.raises(ValueError, match="games"):
        mt.round_robin(DILEMMA, FIELD, games=0)
