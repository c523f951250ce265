"""The board-game agents, against exact values, OpenSpiel and plain search."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cache

import pettingzoo
import pyspiel
import pytest
from gymnasium import spaces
from open_spiel.python.algorithms.minimax import alpha_beta_search

import marl_teach as mt
from marl_teach import agents, envs
from marl_teach.agents.alpha_beta import ENDLESS, WIN, _Search
from marl_teach.checks.support.boards import connect_four_positions, swapped, tictactoe_positions


def test_the_rule_agent_has_its_exact_record_against_random():
    @cache
    def chances(position, mine):
        if position.outcome() is not None:
            ended = position.outcome() == -1
            return Fraction(ended and not mine), Fraction(ended and mine)
        rules = agents.RuleBased().probabilities(position.observation(), "me")
        after = [chances(position.play(m), not mine) for m in (rules if mine else position.moves())]
        return tuple(sum(column) / len(after) for column in zip(*after, strict=True))

    assert chances(envs.TicTacToePosition(), True) == (Fraction(553, 576), 0)
    assert chances(envs.TicTacToePosition(), False) == (Fraction(2404, 2835), Fraction(34, 2835))


@pytest.mark.parametrize("moves", [[0, 4, 8], [0, 1], [4, 1, 0], [1, 4, 7, 3], [4, 0, 8]])
def test_minimax_agrees_with_openspiel(moves):
    game, position = pyspiel.load_game("tic_tac_toe"), envs.TicTacToePosition()
    state = game.new_initial_state()
    for move in moves:
        state, position = state.child(move), position.play(move)
    for move, value in agents.Minimax().values(position.observation(), "me").items():
        me = state.current_player()
        assert value == alpha_beta_search(game, state.child(move), maximizing_player_id=me)[0]


def test_pruning_and_memory_never_change_a_score():
    def plain(position, depth):
        if position.outcome() is not None:
            return position.outcome() * (WIN + depth)
        if depth == 0:
            return position.heuristic()
        return max(-plain(position.play(m), depth - 1) for m in position.moves_to_search())

    for position in connect_four_positions(8)[::5]:
        assert _Search(ValueError).score(position, 4, -ENDLESS, ENDLESS) == plain(position, 4)


def test_alpha_beta_plays_endings_perfectly():
    endings = [p for p in connect_four_positions(400) if (p.grid() == 0).sum() <= 8]
    assert len(endings) > 10
    for position in endings + tictactoe_positions()[::97]:
        observation = position.observation()
        exact = agents.Minimax().values(observation, "me")
        assert exact[agents.AlphaBeta(9)(observation, "me")] == max(exact.values())


def test_threats_are_the_cells_that_would_make_four():
    for position in connect_four_positions(8):
        taken = position.mine | position.theirs
        cells = [bit for row in position.BITS for bit in row if not bit & taken]
        wins = [bit for bit in cells if type(position)(0, position.mine | bit).outcome() == -1]
        assert position.threats()[0] == sum(wins)
        assert swapped(position).threats()[1] == sum(wins)


@pytest.mark.parametrize("name", ["classic/tictactoe-v3", "classic/connect_four-v3"])
@pytest.mark.parametrize(
    "agent", [agents.RuleBased(seed=0), agents.AlphaBeta(4, seed=0), agents.MCTS(0, 200)]
)
def test_they_beat_random_at_pettingzoos_own_games(name, agent):
    result = mt.match(pettingzoo.make("aec", name), agent, agents.Random(seed=0), games=10)
    assert result.wins >= 8


def test_the_same_seed_plays_the_same_game():
    games = [mt.record(envs.ConnectFour(), agents.MCTS(s, 30)).actions for s in (1, 1, 2)]
    assert games[0] == games[1] != games[2]


def test_a_game_that_an_agent_cannot_play_is_explained():
    with pytest.raises(mt.PolicyError, match="Use agents.AlphaBeta"):
        mt.record(envs.ConnectFour(), agents.Minimax())
    with pytest.raises(mt.PolicyError, match="tic-tac-toe or Connect Four"):
        mt.record(envs.CoinGrab(), agents.MCTS())


@dataclass(frozen=True)
class Race(envs.GameState):
    """Each walks 1 to 3 steps, and the first to 100 wins: too far off for a search to see."""

    mine: int = 0
    theirs: int = 0
    seat: int = 0
    player, moves = lambda self: self.seat, lambda self: [0, 1, 2]
    is_over = lambda self: self.theirs >= 100  # noqa: E731

    def play(self, move):
        return type(self)(self.theirs, self.mine + move + 1, 1 - self.seat)

    def rewards(self):
        return [(-1, 1), (1, -1)][self.seat] if self.is_over() else (0, 0)


def racing(search=lambda game: agents.AlphaBeta(2, game=game), **offers):
    class Track(envs.TurnBased):
        metadata = {"competitive": True, "hidden_information": False}
        start, observation = lambda self: None, lambda self, agent: 0

        def play(self, agent, action):
            self.terminate()

        def game_state(self):
            return type("MyRace", (Race,), offers)()

    env = Track(2, spaces.Discrete(1), spaces.Discrete(3))
    env.reset()
    return search(game=env), (env.last()[0], "player_0")


def test_a_game_of_ones_own_can_offer_a_heuristic_and_an_order_of_moves():
    search, turn = racing()
    assert search(*turn) == 0 and set(search.values(*turn).values()) == {0}
    search, turn = racing(heuristic=lambda self: self.mine - self.theirs)
    assert search(*turn) == 2 and search.values(*turn) == {0: -2 / 12, 1: -1 / 11, 2: 0}
    search, turn = racing(moves_to_search=lambda self: [1, 2])
    assert search(*turn) == 1
    search, turn = racing(heuristic=lambda self: None)
    with pytest.raises(ValueError, match="must return a number"):
        search(*turn)


def test_minimax_takes_a_games_own_word_for_its_size(monkeypatch):
    monkeypatch.setattr("marl_teach.agents.minimax.MOST_STATES", 5)
    near_the_end = {"is_over": lambda self: self.theirs >= 7}
    search, turn = racing(agents.Minimax, **near_the_end)
    with pytest.raises(ValueError, match="over 5 states"):
        search(*turn)
    search, turn = racing(agents.Minimax, **near_the_end, states_left=lambda self: 200)
    assert search.values(*turn)[2] == 1
    search, turn = racing(agents.Minimax, **near_the_end, states_left=lambda self: 10**9)
    with pytest.raises(ValueError, match="Use agents.AlphaBeta"):
        search(*turn)


def test_a_batch_of_observations_is_each_positions_own():
    for positions in (connect_four_positions(8), tictactoe_positions()[::97]):
        batch = type(positions[0]).observations(positions)
        for part in ("observation", "action_mask"):
            assert (batch[part] == [each.observation()[part] for each in positions]).all()
