"""Experiments: cross-play, lists of seeds, several cores, runs kept on disk, and the report."""

import csv
import subprocess
import sys
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces
from scipy import stats
from threadpoolctl import threadpool_info, threadpool_limits

import marl_teach as mt
from marl_teach import envs, learn
from marl_teach.arena.evaluation import Estimate
from tests.arena.generated_games import design


def always(action):
    return lambda observation, agent: action


def test_cross_play_among_rivals_averages_the_seats():
    game = envs.MatrixGame(([[1, 2], [3, 4]], [[10, 20], [30, 40]]))
    game.metadata = game.metadata | {"cooperative": False}
    table = mt.cross_play(game, {"a": always(0), "$b": always(1)}, episodes=5)
    assert table.mean == {"a": {"a": 5.5, "$b": 16}, "$b": {"a": 11.5, "$b": 22}}
    assert table.plot().axes[0].images[0].get_array().tolist() == [[5.5, 16], [11.5, 22]]


@pytest.mark.parametrize("seed", range(12))
def test_cross_play_takes_any_number_of_agents(seed):
    truth = design(seed)
    table = mt.cross_play(truth.make, {"best": always(1), "worst": always(0)}, episodes=8)
    assert table.mean["best"]["best"] >= table.mean["worst"]["best"]
    assert table.mean["best"]["worst"] >= table.mean["worst"]["worst"]
    assert table.mean["best"]["best"] > table.mean["worst"]["worst"] or truth.kind == "competitive"
    assert table.mean["best"]["worst"] > table.mean["worst"]["best"] or truth.kind == "cooperative"
    assert ("team's score" in repr(table)) == (truth.kind == "cooperative")


def test_a_list_of_seeds_and_the_figures_of_a_report():
    def shifted(env, seed):
        return always(seed + 4)

    entrants = {"=a": lambda env, seed: always(seed), "b": shifted}
    seeds = [9, 1, 2, 3, 4, 5, 6, 100]
    table = mt.compare(envs.Nim, entrants, seeds, measure=lambda policy: policy(0, 0))
    assert table.returns["=a"] == seeds and table.iqm == {"=a": 4.5, "b": 8.5}
    low, high = table.iqm_interval["=a"]
    assert 1 <= low < 4.5 < high <= 100
    wins = stats.mannwhitneyu(table.returns["b"], seeds).statistic
    assert table.probability_of_improvement("b", "=a") == pytest.approx(wins / 64)
    with table.to_csv("scores.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 16 and rows[0] == {"entrant": "'=a", "seed": "9", "score": "9.0"}
    with pytest.raises(FileExistsError):
        table.to_csv("scores.csv")
    with pytest.raises(ValueError, match="different seeds"):
        mt.compare(envs.Nim, {"a": shifted}, [1, 1])


@pytest.mark.parametrize("runs", [5, 12])
def test_the_bootstrap_interval_holds_the_truth_with_few_runs(runs):
    rng = np.random.default_rng(0)
    intervals = [Estimate(rng.normal(size=runs).tolist()).iqm_interval for _ in range(300)]
    assert np.mean([low <= 0 <= high for low, high in intervals]) > 0.9


class Road(gymnasium.Env):
    """It lasts as many steps as the first action says, and an odd length has a crash on the way."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(4, start=2)

    def reset(self, seed=None, options=None):
        self.length, self.time = None, 0
        return 0, {}

    def step(self, action):
        self.length, self.time = self.length or action, self.time + 1
        info = {"crashed": bool(self.length % 2 and self.time == 1), "miles": self.time, "sky": "?"}
        return 0, 1.0, self.time == self.length, False, info


def test_lengths_and_measures_from_info():
    score = mt.evaluate(Road, episodes=40, info=["crashed", "miles"])
    lengths = score.lengths.returns
    assert lengths == score.returns["agent"] == score.info["miles"].returns
    assert score.info["crashed"].returns == [n % 2 for n in lengths] and "crashed" in repr(score)
    assert mt.evaluate(Road, always(4), 2, info={"miles": sum}).info["miles"].mean == 10
    with pytest.raises(KeyError, match="crashed"):
        mt.evaluate(Road, info="crash")
    with pytest.raises(TypeError, match="function"):
        mt.evaluate(Road, info="sky")


def test_several_jobs_give_the_results_of_one():
    class Local(envs.Nim):  # which no other process can import, as in a notebook
        pass

    entrants = {"random": None, "PPO": lambda env, seed: learn.ppo(env, steps=500, seed=seed)}
    one, two = (mt.compare(Local, entrants, [3, 1, 2], episodes=20, jobs=n) for n in (1, 2))
    assert one.returns == two.returns and len(set(one.returns["PPO"])) > 1
    assert [c.measures for c in one.curves["PPO"]] == [c.measures for c in two.curves["PPO"]]

    import mpe2  # noqa: F401 (registers its games)

    changed = pettingzoo.make("parallel", "mpe/simple-v3")  # its pickle forgets what is set later
    changed.unwrapped.max_cycles = 2
    still = {"still": lambda env, seed: always(0)}
    one, two = (mt.compare(changed, still, 2, episodes=3, jobs=n) for n in (1, 2))
    assert one.returns == two.returns


def test_a_run_has_one_thread_since_their_number_changes_the_rounding():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info()}

    def trainer(env, seed):
        assert threads() == {1}
        return always(0)

    with threadpool_limits(2):
        before = threads()
        mt.compare(envs.TwoStep, {"mine": trainer}, seeds=2, episodes=2)
        assert max(before) == 2 and threads() == before


TRAINED, ACTION = [], 0


def counted(env, seed, limit=9):
    if len(TRAINED) == limit:
        TRAINED.append("stopped")
        raise KeyboardInterrupt
    TRAINED.append(seed)
    return always(ACTION)


def test_a_folder_resumes_and_never_takes_another_experiments_run(monkeypatch):
    def seeds_trained(env, trainer, seeds=2):
        before = len(TRAINED)
        table = mt.compare(env, {"a/b": trainer}, seeds, episodes=2, folder="runs")
        return TRAINED[before:], table.mean["a/b"]

    TRAINED.clear()
    game, stops = envs.MatrixGame(([[1, 0], [0, 2]],) * 2), partial(counted, limit=1)
    with pytest.raises(KeyboardInterrupt):
        seeds_trained(game, stops)
    assert seeds_trained(game, stops) == ([1], 1)
    assert seeds_trained(game, stops, seeds=3) == ([2], 1)
    next(Path("runs").glob("*/seed_1.pickle")).write_bytes(b"damaged")
    assert seeds_trained(game, stops, seeds=3) == ([1], 1)

    assert seeds_trained(game, partial(counted, limit=-1)) == ([0, 1], 1)
    assert seeds_trained(envs.MatrixGame(([[3, 0], [0, 4]],) * 2), stops) == ([0, 1], 3)
    monkeypatch.setitem(globals(), "ACTION", 1)
    assert seeds_trained(game, stops) == ([0, 1], 2)


NOTEBOOK = """
import os, marl_teach as mt
q_learning = os.getpid()  # a global that only shares its name with an attribute
class Mine(mt.envs.Nim):
    def observe(self, agent):
        assert agent not in {"cat", "mouse", "%s"}
        return super().observe(agent)
def train(env, seed):
    print("trained")
    return mt.learn.q_learning(env, 20, seed=seed)
print(mt.compare(Mine(), {"Q": train}, 1, episodes=9, folder="runs").mean)
"""


def test_a_folder_serves_the_next_kernel_unless_the_code_has_changed():
    def run(word):
        return subprocess.check_output([sys.executable, "-c", NOTEBOOK % word], text=True)

    first, again, changed = run("owl"), run("owl"), run("fox")
    assert first == changed == f"trained\n{again}"
