"""The two board games, against PettingZoo's own and against exact counts."""

import copy
import warnings
from fractions import Fraction
from functools import cache

import numpy as np
import pettingzoo
import pytest
from gymnasium.utils.env_checker import data_equivalence
from pettingzoo.test import api_test, seed_test

from marl_teach import envs
from marl_teach.checks.support.boards import tictactoe_positions
from marl_teach.envs.offers import own_state

TWINS = [(envs.TicTacToe, "classic/tictactoe-v3"), (envs.ConnectFour, "classic/connect_four-v3")]
GAMES = [envs.TicTacToe, envs.ConnectFour, envs.CoinGrab]


def snapshot(env):
    tables = env.rewards, env._cumulative_rewards, env.terminations, env.truncations, env.infos
    seen = [
        {key: part.tolist() for key, part in env.observe(a).items()} for a in env.possible_agents
    ]
    return copy.deepcopy([env.agents, env.agent_selection, tables, seen])


@pytest.mark.parametrize(("game", "original"), TWINS)
def test_twin_of_pettingzoo(game, original):
    ours, theirs, rng = game(), pettingzoo.make("aec", original), np.random.default_rng(0)
    for agent in theirs.possible_agents:
        assert ours.observation_space(agent) == theirs.observation_space(agent)
        assert ours.action_space(agent) == theirs.action_space(agent)
    for _ in range(60):
        ours.reset(), theirs.reset()
        for _agent in theirs.agent_iter():
            assert snapshot(ours) == snapshot(theirs)
            assert ours.game_state() == own_state(theirs)
            observation, _, terminated, _, _ = theirs.last()
            assert data_equivalence(ours.last()[0], observation)
            action = None if terminated else rng.choice(np.flatnonzero(observation["action_mask"]))
            ours.step(action), theirs.step(action)
        assert ours.agents == []


def test_a_full_connect_four_board_with_no_line_is_a_draw():
    ours, theirs = envs.ConnectFour(), pettingzoo.make("aec", "classic/connect_four-v3")
    ours.reset(), theirs.reset()
    for column in "010101232323454545101010323232666666545454":
        ours.step(int(column)), theirs.step(int(column))
    assert snapshot(ours) == snapshot(theirs)
    assert ours.position.outcome() == 0 and all(ours.terminations.values())


@pytest.mark.parametrize("game", GAMES)
def test_official_checkers(game):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        api_test(game(), num_cycles=50)
        seed_test(game)


def test_exact_counts_of_tictactoe():
    @cache
    def endings(position, side=1):
        """The number of games from here, and the chances that X and O win at random."""
        if position.outcome() is not None:
            won = position.outcome() == -1
            return 1, Fraction(won and side == -1), Fraction(won and side == 1)
        games, x, o = zip(
            *(endings(position.play(m), -side) for m in position.moves()), strict=True
        )
        return sum(games), sum(x) / len(x), sum(o) / len(o)

    assert (len(tictactoe_positions(True)), len(tictactoe_positions())) == (5478, 4520)
    assert endings(envs.TicTacToePosition()) == (255168, Fraction(737, 1260), Fraction(121, 420))


@pytest.mark.parametrize(
    ("game", "moves"), [(envs.TicTacToe, [4]), (envs.ConnectFour, [4] * 6), (envs.CoinGrab, [0])]
)
@pytest.mark.parametrize("action", [4, -1, 9, 2.0, "1", None, [1], np.array([1, 2])])
def test_an_illegal_move_says_what_to_do_and_changes_nothing(game, moves, action):
    env = game()
    env.reset(seed=0)
    for move in moves:
        env.step(move)
    before = snapshot(env)
    with pytest.raises(ValueError, match="Choose one of"):
        env.step(action)
    assert snapshot(env) == before


def test_calls_out_of_order_say_what_to_do():
    env = envs.TicTacToe()
    for call in [
        lambda: env.step(0),
        env.last,
        lambda: env.agents,
        lambda: env.observe("player_1"),
    ]:
        with pytest.raises(RuntimeError, match=r"env.reset\(\) first"):
            call()
    env.reset()
    for move in [0, 3, 1, 4, 2]:
        env.step(move)
    before = snapshot(env)
    with pytest.raises(ValueError, match=r"env.step\(None\)"):
        env.step(8)
    assert snapshot(env) == before
    env.step(None), env.step(None)
    with pytest.raises(RuntimeError, match="start another"):
        env.step(None)


def test_the_picture_reads_like_the_array(capsys):
    env = envs.TicTacToe(render_mode="rgb_array")
    env.reset()
    env.step(1)
    pixels = env.render()
    assert pixels[60, 180].tolist() == [0x00, 0x72, 0xB2] != pixels[180, 60].tolist()
    env = envs.TicTacToe(render_mode="human")
    env.reset()
    env.step(1)
    assert ". X .\n. . .\n. . ." in capsys.readouterr().out
    with pytest.raises(ValueError, match="render_mode is one of"):
        envs.TicTacToe(render_mode="text")


def test_a_position_survives_a_trip_through_its_observation():
    for position in tictactoe_positions()[::40]:
        assert envs.read_position(position.observation()) == position
