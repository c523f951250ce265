"""`find_loss` answers None only for a policy that cannot be beaten."""

import random
from dataclasses import dataclass

import pytest
from gymnasium import spaces
from pettingzoo.utils import BaseWrapper

import marl_teach as mt
from marl_teach import agents, envs
from marl_teach.learn.toolkit.mixture import Mixture


class Duel(envs.TurnBased):
    """Three unseen moves. `lost(game)` says if the first player has lost, or else drawn."""

    def __init__(self, lost, cost=0, prizes=(-1, 1)):
        super().__init__(2, spaces.Discrete(1), spaces.Discrete(2))
        self.lost, self.cost, self.prizes = lost, cost, prizes

    def reset(self, seed=None, options=None):
        self.own_dice = random.Random(seed)
        super().reset(seed, options)

    def start(self):
        self.played = []

    def observation(self, agent):
        return 0

    def play(self, agent, action):
        self.played.append(action)
        paid = {"player_0": 0, "player_1": 0, agent: -self.cost}
        if len(self.played) == 3:
            self.terminate()
            if self.lost(self):
                return {a: paid[a] + prize for a, prize in zip(paid, self.prizes, strict=True)}
        return paid


def zero(observation, agent):
    return 0


def loss_in(game, policy=zero):
    return mt.find_loss(game, policy, seat="player_0")


@pytest.mark.parametrize(
    "lost",
    [lambda game: game.np_random.random() < 0.01, lambda game: game.own_dice.random() < 0.01],
)
def test_a_loss_that_needs_bad_luck_is_found(lost):
    assert loss_in(Duel(lost)).returns["player_0"] == -1


def test_a_game_of_chance_with_no_loss_in_sight_is_refused(monkeypatch):
    monkeypatch.setattr("marl_teach.arena.losses.MOST_DEALS", 20)
    with pytest.raises(ValueError, match=r"has chance in it.*mt\.match"):
        loss_in(Duel(lambda game: game.np_random.random() < 1e-9))


def test_a_rare_slip_in_a_small_game_is_found():
    rng = random.Random(0)
    assert loss_in(Duel(lambda game: game.played[0]), lambda *_: int(rng.random() < 0.01))


@pytest.mark.parametrize("prizes", [(-1, 1), (0, 1)])
def test_the_cost_of_one_more_move_is_no_loss(prizes):
    game = Duel(lambda game: game.played[0], 0.01, prizes)
    game.metadata = {"competitive": True}
    assert loss_in(game) is None and loss_in(game, lambda *_: 1)


class Planned:
    """Draws a plan for each episode, and remembers how far it has got."""

    def __init__(self, *plans):
        self.plans = plans

    def reset(self, seed=None):
        self.left = list(random.Random(seed).choice(self.plans))

    def __call__(self, observation, agent):
        return self.left.pop(0)


def test_a_policy_that_draws_once_an_episode_loses_only_by_what_it_can_play(monkeypatch):
    monkeypatch.setattr("marl_teach.arena.losses.MOST_DEALS", 20)

    def sure(action):
        def member(observation, agent):
            return action

        member.probabilities = lambda observation, agent: {action: 1}
        return member

    mixture = Mixture({"player_0": [(0.9999, sure(0)), (0.0001, sure(1))]})
    for policy in (Planned(*[(0, 0)] * 5, (1, 1)), mixture):
        assert loss_in(Duel(lambda game: game.played[0] != game.played[2]), policy) is None
        assert loss_in(Duel(lambda game: game.played[2]), policy).actions[::2] == [1, 1]


class Tally(envs.TurnBased):
    """Each adds 0 or 1 to a total, 30 times in all, and nobody wins: 2**30 lines, few states."""

    metadata = {"competitive": True}

    @dataclass(frozen=True)
    class State(envs.GameState):
        total: int
        moves_made: int

    def __init__(self):
        super().__init__(2, spaces.Discrete(31), spaces.Discrete(2))

    def start(self):
        self.total = self.moves_made = 0

    def observation(self, agent):
        return self.total

    def play(self, agent, action):
        self.total, self.moves_made = self.total + action, self.moves_made + 1
        if self.moves_made == 30:
            self.terminate()

    def game_state(self):
        return self.State(self.total, self.moves_made)


def test_each_state_is_searched_once_whether_or_not_the_game_offers_it():
    assert mt.find_loss(Tally(), None) is None
    assert mt.find_loss(BaseWrapper(Tally()), None) is None


def test_a_board_is_not_taken_for_the_whole_state_once_a_wrapper_adds_to_the_rules():
    class Curse(BaseWrapper):
        """The second player loses a drawn game whose first move was in square 8."""

        def reset(self, seed=None, options=None):
            super().reset(seed, options)
            self.opening = None

        def step(self, action):
            self.opening = action if self.opening is None else self.opening
            super().step(action)
            if action is not None and self.opening == 8 and not self.unwrapped.position.moves():
                self.unwrapped.rewards = {"player_1": 1, "player_2": -1}
                self.unwrapped._accumulate_rewards()

    perfect = agents.Minimax(seed=0)
    loss = mt.find_loss(Curse(envs.TicTacToe()), perfect, seat="player_2")
    assert loss.actions[0] == 8
