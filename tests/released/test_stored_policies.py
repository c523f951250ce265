"""A policy that a release saved opens whole, and plays as it did.

Each release wrote its files through `write` below, and they are never written again. A later
format adds files of its own.
"""

import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import marl_teach as mt
from marl_teach import envs, learn
from marl_teach.learn.toolkit import SavablePolicy
from tests.learn.card_games import LiarsDice

HERE = Path(__file__).parent


class Dials(gymnasium.Env):
    observation_space, action_space = spaces.Discrete(3), spaces.MultiDiscrete([3, 2])

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.target = int(self.np_random.integers(3))
        return self.target, {}

    def step(self, action):
        return self.target, float(action[0] == self.target) + action[1], True, False, {}


# The path of a file: the game that it plays, and how it was trained.
STORED = {
    "policies/mixed_strategies": (
        lambda: envs.MatrixGame("rock_paper_scissors", rounds=6),
        lambda env: learn.regret_matching(env, 50),
    ),
    "policies/q_table": (lambda: envs.Nim((2, 3, 4)), lambda env: learn.q_learning(env, 300)),
    "policies/kuhn_poker": (envs.KuhnPoker, lambda env: learn.cfr(env, 20)),
    "policies/leduc_poker": (envs.LeducPoker, lambda env: learn.cfr(env, 5)),
    "policies/network": (  # two networks, of different sizes
        lambda: envs.Tag(max_cycles=2),
        lambda env: learn.ppo(envs.TagBatch(16), 8000, hidden=8),
    ),
    "8324df7/policies/network": (  # version 2
        lambda: envs.Nim((2, 3)),
        lambda env: learn.dqn(env, steps=2000),
    ),
    "8324df7/policies/q_table": (Dials, lambda env: learn.q_learning(env, 100)),  # version 2
    "8324df7/policies/strategy_table": (envs.Soccer, learn.value_iteration),
    "8324df7/policies/policy_value": (envs.TicTacToe, lambda env: learn.alphazero(env, seconds=2)),
    "8324df7/policies/mixture": (
        lambda: envs.Nim((2, 3)),
        lambda env: learn.psro(env, 2, trainer=learn.q_learning),
    ),
    "next/policies/tree": (lambda: LiarsDice(2), lambda env: learn.cfr(env, 3)),
    "next/version_3/layers": (
        envs.TicTacToe,
        lambda env: learn.ippo(env, 4000, memory=True, convolution=True, hidden=8),
    ),
    "next/version_3/last_action": (
        lambda: envs.Spread(max_cycles=4),
        lambda env: learn.qmix(env, 4000, memory=True, last_action=True, hidden=8),
    ),
}


def play(env, policy):
    """Each decision of a few episodes: the agent, its action, and the chances that it had."""
    decisions = []

    def watched(observation, agent):
        chances = sorted(policy.probabilities(observation, agent).items())
        action = policy(observation, agent)
        decisions.append(
            [agent, np.array(action).tolist(), [round(chance, 6) for _, chance in chances]]
        )
        return action

    for seed in range(4):
        mt.record(env, watched, seed)
    return decisions


def contents(path):
    with np.load(path) as archive:
        arrays = {name: archive[name] for name in archive.files}
    header = json.loads(arrays.pop("header").tobytes())
    return header, {name: (array.dtype, array.tolist()) for name, array in arrays.items()}


@pytest.mark.parametrize("name", STORED)
def test_it_plays_as_it_did(name):
    path = HERE / f"{name}.npz"
    then = json.loads(path.with_name("decisions.json").read_bytes())[path.stem]
    now = play(STORED[name][0](), learn.load_policy(path, seed=0))
    assert [each[:2] for each in now] == [each[:2] for each in then]
    for (*_, chances), (*_, old_chances) in zip(now, then, strict=True):
        assert chances == pytest.approx(old_chances, abs=1e-4)


@pytest.mark.parametrize("name", STORED)
def test_nothing_is_lost_in_opening_it(name, tmp_path):
    path = HERE / f"{name}.npz"
    before = path.read_bytes()
    again = learn.load_policy(path).save(tmp_path / "again.npz")
    if name == "policies/network":  # version 1, which is saved again as version 2
        game = STORED[name][0]
        assert contents(again)[1] == contents(path)[1]
        assert play(game(), learn.load_policy(again)) == play(game(), learn.load_policy(path))
    elif contents(path)[0]["kind"] == "poker":  # which is saved again as a tree
        table = learn.load_policy(again).table()
        assert table == learn.load_policy(path).table()
        for after, (_, stored) in contents(path)[1].items():
            betting = after.removeprefix("after_").replace("_", "/")
            mixes = [tuple(mix.values()) for turn, mix in table.items() if turn[2] == betting]
            assert sorted(mixes) == sorted(zip(*stored, strict=True))
    else:
        assert contents(again) == contents(path)
    assert path.read_bytes() == before


def test_every_kind_of_policy_has_a_file():
    learn.load_policy(HERE / "policies/network.npz")  # which makes every kind known
    kinds = {contents(HERE / f"{name}.npz")[0]["kind"] for name in STORED}
    assert kinds == set(SavablePolicy.kinds)


def write(folder):
    decisions = {}
    for name, (make_env, train) in STORED.items():
        if name.startswith(folder):
            path = train(make_env()).policy.save(HERE / f"{name}.npz")  # which replaces no file
            decisions[path.stem] = play(make_env(), learn.load_policy(path, seed=0))
    (HERE / folder / "decisions.json").write_text(json.dumps(decisions) + "\n", encoding="utf-8")
