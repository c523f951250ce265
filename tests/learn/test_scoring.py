"""A trainer's summary tells of the policy that it returns, and the curve of the game as it is."""

import copy
import pickle
from functools import partial

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv, VectorWrapper
from IPython.lib.pretty import pretty

import marl_teach as mt
from marl_teach import envs, learn
from marl_teach.learn.toolkit import Monitor
from tests.learn.small_games import CashOut, Guess, Pennies


def summary(policy, env, show=True, **limits):
    with Monitor("By hand", 1, "steps", show=show, **limits) as monitor:
        monitor.record(1, {"mean return": 99})
    return monitor.result(policy, score_in=env)


@pytest.mark.parametrize(
    "wrap", [lambda make: make, lambda m: VectorWrapper(SyncVectorEnv([m] * 4))]
)
def test_the_summary_leaves_out_the_noise_of_exploring(wrap):
    game = partial(
        Guess, cues=(0, 0), chosen=spaces.Box(-1, 1, (1,)), score=lambda _, a: -abs(a[0])
    )
    result = learn.ppo(wrap(game), 64)
    true = -abs(result.policy(0)[0])
    assert result.score.means == {"mean return": pytest.approx(true, abs=1e-6)}
    assert result.score.at_random["mean return"] == pytest.approx(-0.5, abs=0.1)
    assert result.curve["mean return"][-1] < true - 0.2
    assert f"mean return {true:.3g} (95% interval" in repr(result)
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


def test_the_summary_is_of_episodes_that_were_not_trained_on(monkeypatch):
    seeds, trained = [], set()

    class Logged(Guess):
        def reset(self, *, seed=None, options=None):
            seeds.append(seed)
            return super().reset(seed=seed)

    def result(monitor, *arguments, real=Monitor.result, **more):
        trained.update(seeds)
        seeds.clear()
        return real(monitor, *arguments, **more)

    monkeypatch.setattr(Monitor, "result", result)
    policy = learn.ppo(Logged, 300).policy
    assert len(seeds) > 100 and not trained & set(seeds)
    trained.update(seeds)
    seeds.clear()
    mt.evaluate(Logged, policy)
    assert len(set(seeds) - trained) >= 100


def test_a_policy_that_is_no_better_than_random_play_says_so(capsys):
    good = summary(lambda cue, agent: cue, Guess())
    assert good.score.means == {"mean return": 1} and "99" not in repr(good)
    assert not good.score.advice and not capsys.readouterr().err
    for policy in (lambda cue, agent: 0, lambda cue, agent: 1 - cue):
        assert "no better than random play" in repr(summary(policy, Guess()))
        assert "mt.diagnose" in capsys.readouterr().err
    assert summary(policy, Guess(), show=False).score.advice and not capsys.readouterr().err


def test_under_a_cell_the_summary_is_broken_between_words():
    result = summary(lambda cue, agent: 0, Guess(), show=False)
    assert pretty(result).split() == repr(result).split()
    assert max(map(len, pretty(result).splitlines())) <= 85 < len(repr(result))


def test_rivals_are_tested_from_both_seats_against_random_play():
    score = summary(mt.agents.Minimax(seed=0), envs.TicTacToe()).score
    assert list(score.means) == ["return against random play"] and not score.advice
    assert 0.75 < score.means["return against random play"] < 1


def test_an_equilibrium_that_pays_less_than_random_play_is_no_failure():
    score = summary(lambda seen, agent: 1, envs.MatrixGame("prisoners_dilemma", rounds=1)).score
    assert score.means["mean return"] < score.at_random["mean return"] and not score.advice


def test_an_endless_episode_is_cut_off():
    class Endless(CashOut):
        def step(self, action):
            return 0, 1.0, False, False, {}

    result = summary(lambda seen, agent: 0, Endless())
    assert result.score.means == {"mean return": 1000} and "1,000 steps at most" in repr(result)


def test_trouble_in_the_test_does_not_lose_the_policy():
    def stop(seen, agent):
        raise KeyboardInterrupt

    assert "ZeroDivisionError" in repr(summary(lambda seen, agent: 1 / 0, Guess()))
    with pytest.raises(KeyboardInterrupt):
        summary(stop, Guess())
    assert learn.last_interrupted().policy is stop


def test_a_trained_policys_draws_follow_the_episodes_seed():
    policy = learn.ppo(Guess, 32).policy

    def draws(policy, seed):
        policy.reset(seed=seed)
        return [policy(0) for _ in range(40)]

    assert draws(policy, 1) == draws(copy.copy(policy), 1) != draws(policy, 2)
    assert draws(policy, None) != draws(policy, None)
    first, again = (mt.evaluate(Guess, policy, seed=4).returns for _ in range(2))
    assert first == again and 0.3 < np.mean(first["agent"]) < 0.7


def test_a_game_paid_one_and_nothing_is_one_of_rivals():
    assert "return against random play" in learn.ppo(Pennies, 200).curve.measures


def test_where_the_kind_is_unknown_each_agent_has_its_own_figures():
    result = learn.ppo(partial(Pennies, prize=0.0), 200)
    own = {"mean return of even", "mean return of odd"}
    assert own <= result.curve.measures.keys() and own <= result.score.means.keys()
