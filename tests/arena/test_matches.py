"""Matches, the search for a loss, and the time limit under both."""

import random
import threading
import time

import pettingzoo
import pytest
from scipy.stats import binomtest

import marl_teach as mt
from marl_teach import agents, envs
from marl_teach.runtime.watchdog import TookTooLong, call_within


def lowest(observation, agent):
    return observation["action_mask"].argmax()


def test_seats_alternate():
    result = mt.match(envs.TicTacToe(), lowest, lowest, games=5)  # whoever starts, wins
    assert result.by_seat == {"player_1": (3, 0, 0), "player_2": (0, 0, 2)}
    assert (result.wins, result.draws, result.losses) == (3, 0, 2)


@pytest.mark.parametrize(
    ("games", "words"), [(2, ": 1 win, 0 draws, 1 loss\n"), (4, ": 2 wins, 0 draws, 2 losses\n")]
)
def test_a_count_of_one_is_singular(games, words):
    assert words in repr(mt.match(envs.TicTacToe(), lowest, lowest, games=games))


def test_random_play_has_the_exact_win_rate_and_scipys_interval():
    result = mt.match(envs.TicTacToe(), None, None, games=2000, seed=0)
    low, high = result.interval
    assert low < (737 / 1260 + 121 / 420) / 2 < high
    wilson = binomtest(result.wins, 2000).proportion_ci(method="wilson")
    assert result.interval == pytest.approx(tuple(wilson), abs=1e-5)
    assert result.plot()._repr_png_().startswith(b"\x89PNG")


def test_a_match_needs_two_seats_and_some_games():
    with pytest.raises(ValueError, match="two agents"):
        mt.match(envs.CoinGrab(), None, None)
    with pytest.raises(ValueError, match="games is"):
        mt.match(envs.TicTacToe(), None, None, games=0)


@pytest.mark.parametrize(
    "make", [envs.TicTacToe, lambda: pettingzoo.make("aec", "classic/tictactoe-v3")]
)
def test_the_shortest_loss_is_found(make):
    loss = mt.find_loss(make(), agents.RuleBased(seed=0))
    assert (len(loss), loss.returns) == (7, {"player_1": 1, "player_2": -1})
    assert len(mt.find_loss(make(), lowest)) == 5


def test_each_seat_can_be_searched_alone():
    assert mt.find_loss(envs.TicTacToe(), agents.RuleBased(), seat="player_1") is None
    assert len(mt.find_loss(envs.TicTacToe(), lowest, seat="player_1")) == 6


def test_a_slip_that_is_only_sometimes_made_is_found():
    rng, perfect = random.Random(0), agents.Minimax()
    assert mt.find_loss(envs.TicTacToe(), perfect) is None

    def careless(observation, agent):
        return (lowest if rng.random() < 0.1 else perfect)(observation, agent)

    assert mt.find_loss(envs.TicTacToe(), careless) is not None


def test_a_search_that_is_too_big_gives_up_and_does_not_claim_none():
    with pytest.raises(TimeoutError, match="mt.match"):
        mt.find_loss(envs.ConnectFour(), agents.AlphaBeta(4), seconds=0.2)


def test_a_runaway_is_stopped_and_located():
    threads = []

    def stubborn():
        threads.append(threading.current_thread())
        while True:
            try:
                sum(range(100))
            except Exception:
                continue

    with pytest.raises(TookTooLong, match="in stubborn"):
        call_within(0.3, stubborn)
    threads[0].join(20)
    assert not threads[0].is_alive()
    with pytest.raises(TookTooLong):
        call_within(0.1, time.sleep, 5)
    assert call_within(20, divmod, 7, 2) == (3, 1)


def test_returns_that_differ_only_by_rounding_are_a_draw():
    game = envs.MatrixGame(([[0.1 + 0.2]], [[0.3]]), layout="players")
    assert mt.match(game, None, None, games=2).draws == 2
    assert mt.find_loss(game, None) is None
