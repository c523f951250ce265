import re

import numpy as np
from pytest import approx

from marl_teach import envs, learn


def last_strategies(game, learner, steps, seed=0):
    result = learn.together(game, learner, steps=steps, seed=seed, show=False)
    return [path[-1] for path in result.strategies]


def claim_hysteretic_learners_find_the_11(Hysteretic):
    ends = [last_strategies("climbing", Hysteretic, 1500, seed) for seed in range(5)]
    assert sum(x.argmax() == y.argmax() == 0 for x, y in ends) >= 4


def claim_they_overestimate_a_random_reward(hysteretic_update):
    value = 0
    for reward in [1, -1] * 100:
        value = hysteretic_update(value, reward, 0.3, 0.003)
    assert value > 0.9


def claim_the_smoothed_strategy_itself_settles(SmoothFictitious):
    result = learn.together("matching_pennies", SmoothFictitious, steps=3000, show=False)
    assert max(np.abs(path[-500:] - 0.5).max() for path in result.strategies) < 0.1


def claim_a_lower_temperature_stops_closer_to_the_equilibrium(smooth_response):
    payoffs = np.array([[3, -1], [-1, 1]])  # in equilibrium, both play action 0 one time in three

    def distance(temperature):
        x, y = np.ones((2, 2))
        for _ in range(2000):  # the counts grow by what is expected, so there is no noise
            x += smooth_response(payoffs, y, temperature)
            y += smooth_response(-payoffs.T, x, temperature)
        return np.abs(np.array([x[0] / x.sum(), y[0] / y.sum()]) - 1 / 3).max()

    assert 0.001 < distance(0.1) < distance(0.5) < 0.2


def claim_a_stronger_rock_makes_paper_the_most_common_move(RegretPlus, table):
    game = envs.MatrixGame(table, layout="zero_sum")
    result = learn.together(game, RegretPlus, steps=3000, show=False)
    assert result.averages[0][-1] == approx([0.25, 0.5, 0.25], abs=0.07)


def claim_team_learners_find_the_11(TeamLearner):
    for seed in range(5):
        x, y = last_strategies("climbing", TeamLearner, 600, seed)
        assert x[0] == y[0] == 1


def claim_one_lucky_reward_misleads_them_for_ever(TeamLearner):
    learner = TeamLearner(None, np.ones(2) / 2)
    for mine, reward in [(1, 9), *[(0, 5), (1, 0)] * 300]:
        learner.update(mine, None, reward)
    assert learner.strategy()[1] == 1


def claim_only_regret_matching_suits_the_game_of_rivals(printed):
    regret, team = map(float, re.findall(r"have an exploitability of (.+)", printed))
    assert regret < 0.1 and team > 0.5
