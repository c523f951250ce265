"""DQN, against exact values in games of all three APIs."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces

import marl_teach as mt
from marl_teach import envs, learn
from tests.learn.small_games import CashOut, Guess, Investor

QUICK = {"hidden": 16, "worlds": 4, "rollout": 16, "updates": 12, "minibatch": 32}
QUICK |= {"learning_rate": 0.02, "target_every": 4}


class Door(gymnasium.Env):
    """Two steps. Action 1 is legal only in the first, where it pays best; the second costs 1."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.inside = False
        return 0, {"action_mask": np.int8([0, 1])}

    def step(self, action):
        assert action == (0 if self.inside else 1)
        over, self.inside = self.inside, True
        return 0, -1 if over else 2, over, False, {"action_mask": np.int8([not over, 0])}


@pytest.mark.parametrize(
    "switch", [{}, {"replay": False}, {"target_network": False, "double": False}], ids=str
)
def test_a_time_limit_is_not_an_ending(switch):
    policy = learn.dqn(CashOut, 1200, gamma=0.8, **QUICK, **switch).policy
    assert policy.outputs(0) == pytest.approx([3, 1 / (1 - 0.8)], abs=0.15)


def test_an_illegal_action_is_neither_played_nor_counted_on():
    policy = learn.dqn(Door, 640, gamma=0.9, **QUICK).policy
    assert policy.outputs(0) == pytest.approx([-1, 2 - 0.9], abs=0.05)


@pytest.mark.parametrize("unit", [1e-4, 1e4])
def test_values_are_in_the_games_own_units(unit):
    game = Guess(score=lambda cue, action: unit * (action == cue))
    policy = learn.dqn(game, 512, **QUICK).policy
    assert [policy.outputs(cue) / unit for cue in (0, 1)] == pytest.approx(np.eye(2), abs=0.05)


class Salary(gymnasium.Env):
    """Every step pays 10, and 1 more for naming the cue. Only a time limit ends it."""

    observation_space, action_space = spaces.Discrete(4), spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.steps = int(self.np_random.integers(4)), 0
        return self.cue, {}

    def step(self, action):
        reward, self.steps = 10 + (action == self.cue), self.steps + 1
        self.cue = int(self.np_random.integers(4))
        return self.cue, reward, False, self.steps == 5, {}


def test_a_small_difference_is_learnt_beside_a_large_steady_reward():
    policy = learn.dqn(Salary, 1280, gamma=0.98, **QUICK).policy
    assert [policy(cue) for cue in range(4)] == [0, 1, 2, 3]
    assert policy.outputs(0).max() == pytest.approx(11 / (1 - 0.98), rel=0.06)


def test_an_action_may_have_several_parts():
    chosen = spaces.MultiDiscrete([2, 3], start=[0, 5])
    game = Guess(chosen=chosen, score=lambda cue, a: float(a[0] == cue) + (a[1] == 7 - cue))
    policy = learn.dqn(game, 640, **QUICK).policy
    assert [policy(cue).tolist() for cue in (0, 1)] == [[0, 7], [1, 6]]


def test_in_turns_an_agent_is_credited_with_what_it_is_paid_while_it_waits():
    policy = learn.dqn(Investor(wait=2), 640, **QUICK).policy
    assert policy.outputs(0, "investor") == pytest.approx([0, 0, 1], abs=0.05)


@pytest.mark.parametrize(
    ("game", "steps", "first_round"),
    [(envs.Nim, None, 2048), (envs.Nim, 60_000, 256), (envs.TwoStep, None, 256)],
)
def test_a_default_run_between_rivals_has_longer_rollouts(game, steps, first_round):
    def stop(so_far):
        raise StopIteration

    assert learn.dqn(game, steps, hidden=8, updates=1, callback=stop).steps == first_round


@pytest.mark.parametrize("share", [True, False])
def test_each_agent_learns_for_its_own_reward(share):
    game = envs.MatrixGame([[(1, 0), (1, 2)], [(0, 0), (0, 2)]])
    policy, (seen, _) = learn.dqn(game, 512, share=share, **QUICK).policy, game.reset()
    values = np.array([policy.outputs(seen[agent], agent) for agent in game.agents])
    assert values == pytest.approx(np.array([[1, 0], [0, 2]]), abs=0.1)
    assert len(policy.actors) == (1 if share else 2)


def test_only_the_seed_decides_a_run_and_the_policy_saves(tmp_path):
    def values(seed):
        torch.rand(1)
        policy = learn.dqn("CartPole-v1", 64, seed, **QUICK).policy
        return learn.load_policy(policy.save(tmp_path / "q.npz", overwrite=True)).outputs(
            np.ones(4)
        )

    assert values(0).tolist() == values(0).tolist() != values(1).tolist()


def test_an_interrupted_run_keeps_what_it_has_learnt():
    plays = iter(range(400))

    def score(cue, action):
        if next(plays, None) is None:
            raise KeyboardInterrupt
        return float(action == cue)

    with pytest.raises(KeyboardInterrupt):
        learn.dqn(lambda: Guess(score=score), seconds=1000, **QUICK)
    result = learn.last_interrupted()
    assert result.interrupted and [result.policy(cue) for cue in (0, 1)] == [0, 1]


@pytest.mark.parametrize(
    ("game", "settings", "said"),
    [
        ("Pendulum-v1", {}, "learn.ppo"),
        (CashOut, {"lr": 0.1}, "no setting 'lr'.*learning_rate"),
        (CashOut, {"epsilon": (1, 2)}, "epsilon is a number from 0 to 1"),
        (CashOut, {"epsilon": (1, 0.5, 0)}, "epsilon is a number from 0 to 1"),
        (CashOut, {"capacity": 0}, "capacity is a whole number"),
    ],
)
def test_what_does_not_suit_is_refused(game, settings, said):
    with pytest.raises((TypeError, ValueError), match=said):
        learn.dqn(game, **settings)


@pytest.mark.extras
@pytest.mark.deep
def test_the_defaults_learn_tic_tac_toe_by_self_play():
    policy = learn.dqn(envs.TicTacToe, 12_000).policy
    assert mt.evaluate(envs.TicTacToe, {"player_1": policy}).mean["player_1"] > 0.7  # random: 0.3
