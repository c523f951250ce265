import numpy as np
import pytest

from marl_teach.arena.matches import ratings


def test_ratings_recover_the_strengths_behind_the_results():
    true = np.array([1100, 1400, 1500, 1700, 1800])
    share = 1 / (1 + 10 ** ((true - true[:, None]) / 400))
    assert ratings(100_000 * share) == pytest.approx(true, abs=0.1)


def test_a_strict_pecking_order_stays_finite_and_in_order():
    found = ratings(np.triu(np.full((60, 60), 1000.0)))
    assert np.isfinite(found).all() and (np.diff(found) < 0).all()
    assert found.mean() == pytest.approx(1500)


def test_a_cycle_and_players_who_never_met_come_out_level():
    assert ratings([[0, 9, 0], [0, 0, 9], [9, 0, 0]]).tolist() == [1500] * 3
    assert ratings(np.zeros((2, 2))).tolist() == [1500] * 2
    assert ratings([]).tolist() == []


@pytest.mark.parametrize("seed", range(10))
def test_the_order_of_the_players_does_not_matter(seed):
    rng = np.random.default_rng(seed)
    points = rng.integers(0, 500, (8, 8)) * (rng.random((8, 8)) < 0.4)
    order = rng.permutation(8)
    assert ratings(points[order][:, order]) == pytest.approx(ratings(points)[order], abs=1e-4)


@pytest.mark.parametrize("points", [[1, 2], [[0, 1, 2]], [[0, -1], [1, 0]], [[0, np.nan], [1, 0]]])
def test_bad_tables_are_refused(points):
    with pytest.raises(ValueError, match="points"):
        ratings(points)
