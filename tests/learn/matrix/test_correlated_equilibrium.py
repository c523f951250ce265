"""Correlated equilibria, against their definition and against every Nash equilibrium."""

import numpy as np
import pytest

from marl_teach import envs, learn


@pytest.mark.parametrize("seed", range(12))
def test_nobody_gains_by_disobeying_and_no_nash_equilibrium_pays_more(seed):
    rng = np.random.default_rng(seed)
    first, second = rng.integers(-5, 6, (2, *rng.integers(1, 5, 2))) * 10.0 ** rng.integers(-6, 7)
    game = envs.MatrixGame((first, second), layout="players")
    advice, tiny = learn.correlated_equilibrium(game), 1e-6 * np.abs([first, second]).max()
    assert advice.min() >= 0 and advice.sum() == pytest.approx(1)
    for told in (advice @ first.T, advice.T @ second):  # [told, played]
        assert (told.max(axis=1) <= told.diagonal() + tiny).all()
    total = first + second
    assert (advice * total).sum() >= max(x @ total @ y for x, y in game.nash_equilibria()) - tiny


def test_known_games():
    assert learn.correlated_equilibrium("prisoners_dilemma") == pytest.approx(np.diag([0, 1]))
    battle = envs.MatrixGame([[(2, 1), (0, 0)], [(0, 0), (1, 2)]], layout="cells")
    assert learn.correlated_equilibrium(battle) == pytest.approx(np.eye(2) / 2)
    with pytest.raises(TypeError, match="table of payoffs"):
        learn.correlated_equilibrium(envs.Soccer())
