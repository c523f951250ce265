import re

import numpy as np
from pytest import approx

from marl_teach import envs, learn


def lines(figure):
    return [np.array(line.get_ydata()) for line in figure.axes[0].lines]


def claim_the_estimate_stays_near_a_fixed_opponents_value(against_fixed):
    believed, true = lines(against_fixed)
    assert np.abs(believed - true)[500:].mean() < 0.15


def claim_the_true_value_keeps_jumping_against_a_learner(against_learner):
    _, true = lines(against_learner)
    assert np.count_nonzero(np.diff(np.sign(true[750:]))) >= 2


def claim_rewards_hide_the_cycling(chase):
    assert abs(chase.rewards[:, 0].mean()) < 0.06
    assert chase.curve["exploitability"][-1] == approx(0.9)
    assert min(chase.curve["exploitability"][2:]) > 0.8
    assert chase.averages[0][-1] == approx([1 / 3] * 3, abs=0.1)


def claim_q_learners_miscoordinate(printed):
    assert int(re.search(r"\('hare', 'hare'\): (\d+)", printed)[1]) >= 17
    assert int(re.search(r"\('c', 'c'\): (\d+)", printed)[1]) >= 15


def figure_no_pair_finds_the_stag_or_the_11(printed):
    assert "{('hare', 'hare'): 20}" in printed
    assert "('c', 'c'): 19" in printed and "('a', 'a')" not in printed
    assert "[-6.3 -5.7  1.7]" in printed


def claim_only_the_averages_converge(fictitious, matching):
    for result in (fictitious, matching):
        assert result.curve["of the average"][-1] < 0.06
        assert np.mean(result.curve["exploitability"][-20:]) > 0.2


def claim_wolf_ends_near_the_star_and_equal_steps_do_not(panels):
    paths = [axes.lines[0].get_xydata()[-2000:] for axes in panels]
    equal, wolf = (np.linalg.norm(path - 0.5, axis=1).mean() for path in paths)
    assert wolf < 0.15 and equal > 0.3


def four_learners(printed):
    rows = re.findall(r"^(\w+)((?: +\d+\.\d\d){6})$", printed, re.MULTILINE)
    return {name: np.array(numbers.split(), float) for name, numbers in rows}


def claim_the_table_of_four_learners(printed):
    table = four_learners(printed)
    assert table["independent_q"][:3].min() == 1
    assert max(*table["fictitious_play"][:3], *table["regret_matching"][:3]) <= 0.02
    assert 0.02 < table["wolf_phc"][:3].mean() < 0.5
    assert all(row[3:].min() < 8 for row in table.values())


def figure_only_regret_matching_gets_near_the_11(printed):
    best = {name: row[3:].max() for name, row in four_learners(printed).items()}
    assert [name for name in best if best[name] > 10] == ["regret_matching"]


def figure_the_other_three_find_the_11_with_other_seeds(climbing):
    trainers = {learn.independent_q: 5, learn.fictitious_play: 3, learn.wolf_phc: 3}
    for train, seed in trainers.items():
        x, y = train(climbing, 3000, seed=seed, show=False).policy.strategies.values()
        assert x @ climbing.payoffs[0] @ y > 10


def claim_a_larger_stag_is_reached_from_more_starts():
    def ends_on_the_stag(payoff):
        game = envs.MatrixGame([[(payoff, payoff), (0, 3)], [(3, 0), (3, 3)]])
        result = learn.together(game, "wolf_phc", steps=1000, start=[[0.5, 0.5]] * 2, show=False)
        return result.strategies[0][-1, 0] > 0.5

    assert ends_on_the_stag(8) and not ends_on_the_stag(4)
