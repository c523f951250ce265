import numpy as np
import pytest

import marl_teach as mt
from marl_teach import envs, learn
from marl_teach.learn.matrix_learners import Fixed
from marl_teach.learn.toolkit.matrix_games import exploitability

TRAINERS = [learn.independent_q, learn.fictitious_play, learn.regret_matching, learn.wolf_phc]
LOPSIDED = envs.MatrixGame([[3, -1], [-2, 1]], layout="zero_sum")  # 3/7 and 2/7, by hand
FAR = ([0.95, 0.05], [0.9, 0.1])


@pytest.mark.parametrize("trainer", TRAINERS)
def test_each_finds_dominant_actions_in_a_table_that_is_not_square(trainer):
    game = envs.MatrixGame([[(0, 0), (0, 1), (0, 3)], [(2, 1), (2, 0), (2, 3)]])
    result = trainer(game, 2500, seed=1)
    assert result.policy.strategies["player_0"][1] > 0.95
    assert result.policy.strategies["player_1"][2] > 0.95
    assert result.rewards[-200:].mean(axis=0) == pytest.approx([2, 3], abs=0.3)
    assert len(result.plot().axes) == 3


@pytest.mark.parametrize("trainer", TRAINERS)
def test_each_is_seeded_and_its_policy_saves_loads_and_plays(trainer, tmp_path):
    game = envs.MatrixGame("rock_paper_scissors", rounds=5)
    first, again, other = (trainer(game, 200, seed=seed) for seed in (1, 1, 2))
    assert (first.actions == again.actions).all() and (first.actions != other.actions).any()
    loaded = learn.load_policy(first.policy.save(tmp_path / "policy.npz"), seed=1)
    assert mt.record(game, loaded).actions == mt.record(game, first.policy).actions
    assert mt.match(game, loaded, None, games=4).games == 4


@pytest.mark.parametrize("trainer", [learn.fictitious_play, learn.regret_matching])
@pytest.mark.parametrize("seed", range(2))
def test_averages_reach_a_lopsided_equilibrium_though_the_strategies_do_not(trainer, seed):
    result = trainer(LOPSIDED, start=FAR, seed=seed)
    x, y = result.policy.strategies.values()
    assert (x[0], y[0]) == pytest.approx((3 / 7, 2 / 7), abs=0.04)
    assert result.strategies[0][-2000:, 0].std() > 0.2
    assert result.curve["of the average"][-1] == pytest.approx(
        exploitability(LOPSIDED, *(path[-1] for path in result.averages))
    )


def test_wolf_settles_where_plain_hill_climbing_keeps_circling():
    def distance(**options):
        path = learn.wolf_phc("matching_pennies", 10_000, start=FAR, **options).strategies[0]
        return np.abs(path[-4000:, 0] - 0.5).mean()

    assert distance() < 0.08 < 0.16 < distance(step_losing=0.001)


def test_softmax_q_begins_at_its_start():
    result = learn.independent_q("stag_hunt", 5, temperature=0.5, epsilon=0, start=FAR)
    assert result.strategies[0][0] == pytest.approx(FAR[0])


@pytest.mark.parametrize("after", [0, 300])
def test_an_interrupt_keeps_what_was_learnt(after, capsys):
    class Impatient(Fixed):
        calls = 0

        def update(self, mine, theirs, reward):
            self.calls += 1
            if self.calls > after:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        learn.together("prisoners_dilemma", learn.regret_matching, Impatient)
    result = learn.last_interrupted()
    assert result.interrupted and result.steps == len(result.actions) == after
    assert result.policy.strategies["player_0"][1] > (0.9 if after else 0)
    assert "Interrupted" in capsys.readouterr().err and result.plot()


class Unsure(Fixed):
    def strategy(self):
        return [0.5, 0.6]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: learn.wolf_phc(envs.TicTacToe()), "one table of payoffs"),
        (lambda: learn.wolf_phc("chicken", epsilon=2), "epsilon"),
        (lambda: learn.wolf_phc("chicken", 0), "steps"),
        (lambda: learn.wolf_phc("chicken", 10**9), "allows"),
        (lambda: learn.wolf_phc("chicken", start=[0.5, 0.5]), "add up to 1"),
        (lambda: learn.wolf_phc("chicken", start=0), "for each player"),
        (lambda: learn.together("chicken", "sarsa"), "wolf_phc"),
        (lambda: learn.together("chicken", Fixed(None, None)), "without brackets"),
        (lambda: learn.together("chicken", lambda seen, agent: 0), r"strategy\(\)"),
        (lambda: learn.together("chicken", Unsure), "Unsure.strategy"),
    ],
)
def test_mistakes_explain_themselves(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
