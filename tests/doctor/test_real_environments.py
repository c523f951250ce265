"""Other people's environments, and the kit's, get no certain finding that cannot be shown true."""

import gymnasium
import mpe2  # noqa: F401  (registers its environments)
import numpy as np
import pettingzoo
import pytest

import marl_teach as mt

GYMNASIUM = ["CartPole-v1", "Pendulum-v1", "MountainCarContinuous-v0", "Blackjack-v1"]
GYMNASIUM += ["FrozenLake-v1", *(name for name in gymnasium.registry if name.startswith("Taxi"))]
AEC = ["classic/tictactoe-v3", "classic/rps-v2", "classic/leduc_holdem-v4", "mpe/simple_tag-v4"]
PARALLEL = ["classic/rps-v2", "mpe/simple_reference-v3"]


def ours(registry):
    return [name for name in registry if name.startswith("marl_teach/")]


def findings(make_env, steps=300):
    return [(f.kind, f.certain) for f in mt.diagnose(make_env, steps=steps, seconds=120).findings]


@pytest.mark.parametrize("name", GYMNASIUM + ours(gymnasium.registry))
def test_gymnasium(name):
    assert findings(lambda: gymnasium.make(name)) == []


@pytest.mark.parametrize("name", AEC + ours(pettingzoo.aec_registry))
def test_aec(name):
    assert findings(name) == []


@pytest.mark.parametrize("name", PARALLEL + ours(pettingzoo.parallel_registry))
def test_parallel(name):
    assert findings(lambda: pettingzoo.make("parallel", name)) == []


def test_a_limit_is_read_from_the_registry():
    assert findings(lambda: gymnasium.make("Pendulum-v1").unwrapped) == []


def test_wrappers_that_remember_on_purpose():
    wrappers = gymnasium.wrappers
    observe, pay = wrappers.NormalizeObservation, wrappers.NormalizeReward
    assert findings(lambda: pay(observe(gymnasium.make("CartPole-v1")))) == []


def test_a_turn_based_game_in_parallel_dress():
    convert = pettingzoo.utils.conversions.turn_based_aec_to_parallel
    assert findings(lambda: convert(pettingzoo.make("aec", "classic/tictactoe-v3"))) == []


def test_the_leak_in_knights_archers_zombies_is_real():
    def make():
        return pettingzoo.make("parallel", "butterfly/knights_archers_zombies-v11", max_cycles=25)

    def after_ten_steps(env):
        env.reset(seed=0)
        return [env.step(dict.fromkeys(env.agents, 0)) for _ in range(10)][-1][0]["archer_0"]

    env = make()
    leaks = any(not np.array_equal(after_ten_steps(env), after_ten_steps(make())) for _ in range(4))
    assert (("state-leaks-across-reset", True) in findings(make, 200)) == leaks


def test_the_restart_in_hanabi_is_real():
    def second_deal():
        env = pettingzoo.make("aec", "classic/hanabi-v5")
        env.reset(seed=1)
        env.reset()
        return env.last()[0]["observation"].tobytes()

    restarts = second_deal() != second_deal()
    assert (("rng-restarted-on-reset", True) in findings("classic/hanabi-v5", 200)) == restarts
