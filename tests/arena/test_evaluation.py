"""Measuring any number of agents, teams, and trainers over seeds."""

from functools import partial

import gymnasium
import lbforaging  # noqa: F401 (registers its games)
import numpy as np
import pytest
from scipy import stats

import marl_teach as mt
from marl_teach import agents, envs, learn

MEET = np.array([[1.0, 0.0], [0.0, 2.0]])


def always(action):
    return lambda observation, agent: action


def undeclared(payoffs, rounds=1):
    env = envs.MatrixGame(payoffs, rounds)
    env.metadata = {"name": "undeclared"}
    return env


def test_with_common_outcomes_the_interval_is_near_scipys_and_holds_the_exact_mean():
    score = mt.evaluate(envs.TicTacToe, episodes=600)
    expected = stats.ttest_1samp(score.returns["player_1"], 0).confidence_interval()
    low, high = score.interval["player_1"]
    assert (low, high) == pytest.approx(tuple(expected), abs=0.003)
    assert low < 737 / 1260 - 121 / 420 < high
    assert score["player_2"].mean == -score.mean["player_1"] and score.team is None


@pytest.mark.parametrize(
    ("env", "count"),
    [("CartPole-v1", 1), (envs.CoinGrab(), 3), ("Foraging-5x5-3p-1f-v3", 3), (envs.Tag, 4)],
)
def test_any_game_is_measured_by_agent_and_repeats_for_a_seed(env, count):
    first, again, other = (mt.evaluate(env, None, 8, seed) for seed in (0, 0, 1))
    assert len(first.mean) == count and first.returns == again.returns != other.returns


def test_one_episode_promises_nothing():
    assert mt.evaluate("CartPole-v1", episodes=1).interval == {"agent": (-np.inf, np.inf)}


def test_a_game_with_no_ending_can_be_cut_off():
    score = mt.evaluate(gymnasium.make("CliffWalking-v1"), always(0), 2, max_steps=30)
    assert score.returns == {"agent": [-30, -30]}


def test_a_team_is_told_from_rivals_who_end_level():
    assert mt.traits(undeclared((MEET, MEET))).kind == "cooperative"
    assert mt.traits(undeclared((1e-12 * MEET, -1e-12 * MEET))).kind == "competitive"
    assert mt.traits(undeclared((0 * MEET, 0 * MEET))).kind == "unknown"
    assert mt.evaluate(undeclared("prisoners_dilemma"), always(0), 3).team is None
    assert "draws" in repr(mt.match(envs.TicTacToe(), agents.Minimax(), agents.Minimax(), 2))


def test_a_teams_failure_is_a_score_and_not_a_draw():
    env = undeclared((MEET, MEET))
    result = mt.match(env, always(0), always(1), games=4)
    assert result.team.mean == 0 and "team's score" in repr(result) and "draw" not in repr(result)
    assert result.plot().axes[0].get_xlabel() == "team's score"
    assert "draw" not in repr(mt.match(undeclared((0 * MEET, 0 * MEET)), None, None, 2))
    table = mt.round_robin(env, {"a": always(0), "b": always(1)}, 2, self_play=True)
    assert table.table["b"] == {"a": 0, "b": 2}
    assert "drew" not in repr(table) and "b with a" in table._repr_html_()


def test_foragers_score_the_sum_of_their_shares():
    score = mt.evaluate(envs.Foraging(5, 2, 1), episodes=60)
    assert set(np.round(score.team.returns, 9)) == {0, 1} and "team's score" in repr(score)
    assert mt.evaluate(envs.Foraging(5, 2, 1, cooperative=False), episodes=2).team is None


def test_a_trainer_runs_once_for_each_seed_and_a_policy_is_only_played():
    env, calls = envs.MatrixGame((MEET, MEET)), []

    def train(game, seed):
        calls.append((game, seed))
        return always(seed % 2)

    def policy(observation, agent, seed=0):
        return 1

    result = mt.compare(env, {"trained": train, "fixed": policy}, seeds=3, episodes=2)
    assert calls == [(env, 0), (env, 1), (env, 2)]
    assert result.returns == {"trained": [1, 2, 1], "fixed": [2, 2, 2]}
    assert repr(result).startswith("team's score, over 3 seeds")


def test_rivals_take_each_seat_against_somebody_else():
    game = envs.MatrixGame(([[1, 1], [5, 5]], [[0, 30], [0, 30]]))
    entrants = {"second": always(1), "by seat": {"player_0": always(1)}}
    result = mt.compare(game, entrants, seeds=1, episodes=3, against=always(0))
    assert result.mean == {"second": (5 + 30) / 2, "by seat": 5}
    assert mt.compare(game, {"a": always(1)}, 2, measure=lambda p: 7 * p(0, 0)).mean == {"a": 7}


def test_curves_are_drawn_with_a_band_from_the_lowest_seed_to_the_highest():
    entrants = {"$random": None, "Q": partial(learn.q_learning, games=300)}
    result = mt.compare(envs.Nim(), entrants, seeds=3, episodes=6)
    curves, dots = result.plot().axes
    last = [next(iter(curve.measures.values()))[-1] for curve in result.curves["Q"]]
    assert curves.lines[0].get_ydata()[-1] == pytest.approx(np.mean(last))
    band = curves.collections[0].get_paths()[0].vertices
    at_the_end = band[band[:, 0] == band[:, 0].max(), 1]
    assert (at_the_end.min(), at_the_end.max()) == pytest.approx((min(last), max(last)))
    assert [label.get_text() for label in dots.get_yticklabels()] == list(entrants)
    for bar, interval in zip(dots.lines[::2], result.interval.values(), strict=True):
        assert (tuple(bar.get_xdata()), bar.get_solid_capstyle()) == (interval, "butt")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: mt.evaluate(envs.ForagingBatch()), "is a batch"),
        (lambda: mt.compare(envs.Nim, [None]), "dict of policies or trainers"),
        (lambda: mt.compare(envs.Nim, {"a": agents.Random}), "is a class"),
        (lambda: mt.compare(envs.Nim, {"a": lambda env: None}), "must take a seed"),
        (lambda: mt.compare(envs.Nim, {"a": lambda env, seed: None}), "must return a policy"),
        (lambda: mt.compare(envs.Nim, {"odd": always(999)}), "For 'odd', seed 0"),
        (lambda: mt.match(envs.CoinGrab(), None, None), "mt.evaluate"),
    ],
)
def test_a_mistake_is_explained(mistake, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mistake()


def test_an_episode_shows_a_tiny_return():
    game = envs.MatrixGame([[2e-6, 2e-6], [2e-6, 2e-6]], layout="zero_sum", rounds=1)
    assert "{'player_0': 2e-06, 'player_1': -2e-06}" in repr(mt.record(game))
