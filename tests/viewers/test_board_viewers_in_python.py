"""The kernel's half of play and step_through, on every API and with every fallback."""

import gymnasium
import nbformat
import numpy as np
import pettingzoo
import pytest
from mpe2 import simple_spread_v4
from nbconvert import HTMLExporter

import marl_teach as mt
from marl_teach import agents, envs
from marl_teach.drawing import Circle
from tests.course import execute


class Plain(gymnasium.Env):
    """A learner's environment, with no picture of any kind."""

    observation_space = gymnasium.spaces.Discrete(9)
    action_space = gymnasium.spaces.Discrete(2, start=1)

    def reset(self, seed=None, options=None):
        self.total = 0
        return self.total, {}

    def step(self, action):
        self.total += action
        return self.total, action, self.total >= 3, False, {}


class Texted(Plain):
    metadata = {"render_modes": ["ansi"]}

    def render(self):
        return f"\x1b[31mtotal {self.total}\x1b[0m"


class Drawn(Texted):
    def scene(self):
        return [Circle(n, 0, 0.4, action=n) for n in (1, 2)]


MAKERS = [
    Plain,
    envs.CoinGrab,
    lambda: pettingzoo.make("aec", "classic/tictactoe-v3"),
    lambda: simple_spread_v4.parallel_env(max_cycles=2),
]


def click(viewer, action=None):
    action = viewer.view["controls"]["legal"][0] if action is None else action
    viewer.on_move(action=action, revision=viewer.view["revision"])


@pytest.mark.parametrize("make", MAKERS)
def test_any_environment_can_be_played_to_its_end_and_undone(make):
    viewer = mt.play(make(), seed=0)
    start = viewer.view["picture"]
    while viewer.view["controls"]:
        click(viewer)
    assert viewer.episode.finished and viewer.view["games"] == 1
    while viewer.view["canUndo"]:
        viewer.on_undo()
    assert (viewer.view["picture"], viewer.view["games"]) == (start, 0)


@pytest.mark.parametrize("make", MAKERS)
def test_any_environment_can_be_stepped_through_and_branched(make):
    viewer = mt.step_through(make(), seed=0)
    viewer.on_turn(by=1000)
    assert viewer.view["atEnd"] and "The episode is over" in viewer.view["moment"]["note"]
    viewer.on_go(moment=0)
    action = viewer.view["state"]["controls"]["0"]["legal"][-1]
    viewer.on_branch(seat=0, action=action, revision=viewer.view["revision"])
    assert len(viewer.view["turns"]) == 1 and "step(" in viewer.view["moment"]["note"]


def test_pictures_fall_back_in_order():
    assert len(mt.play(Drawn()).view["picture"]["shapes"]) == 2
    assert "image" in mt.play(gymnasium.make("CartPole-v1")).view["picture"]
    assert mt.play(Texted()).view["picture"] == {"text": "total 0"}
    assert mt.play(Plain()).view["picture"] == {"text": "agent observes\n0"}


def test_a_viewer_keeps_its_game_when_another_cell_uses_the_environment():
    env = envs.TicTacToe()
    viewer = mt.play(env, agents.Minimax())
    click(viewer, 0)
    mt.record(env)
    click(viewer, 8)
    env.reset()
    click(viewer, 7)
    assert viewer.episode.actions == [0, 4, 8, 1, 7, 6]


def test_a_click_on_a_board_that_has_since_changed_is_dropped():
    viewer = mt.play(envs.ConnectFour(), seed=0)
    revision = viewer.view["revision"]
    for _ in range(2):
        viewer.on_move(action=3, revision=revision)
    assert len(viewer.episode) == 2


def test_the_table_shows_a_reward_waiting_for_its_owner():
    episode = mt.Episode(envs.CoinGrab(), 0, [0, 0, 1])
    viewer = mt.step_through(episode, start=3)
    assert viewer.view["state"]["rows"][0]["cells"] == ["-2", "-1", "False", "False"]
    viewer.on_line(by=2)
    assert viewer.view["moment"]["variables"]["reward"] == "-1"


def test_step_through_can_branch_past_a_failing_policy():
    viewer = mt.step_through(envs.TicTacToe(), lambda observation, agent: np.int64(4))
    viewer.on_turn(by=9)
    assert viewer.view["moment"]["failed"] and "illegal" in viewer.view["moment"]["note"]
    viewer.on_branch(seat=1, action=0, revision=viewer.view["revision"])
    assert [turn["label"] for turn in viewer.view["turns"]] == ["4", "0"]


def test_exported_html_shows_a_still_of_each_viewer(tmp_path):
    cells = ["import marl_teach as mt; env = mt.envs.TicTacToe()", "mt.play(env)"]
    cells += ["mt.step_through(env)", "mt.watch(mt.record(env))"]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    execute(notebook, tmp_path)
    page, _ = HTMLExporter(template_name="basic").from_notebook_node(notebook)
    hidden = page.count('class="mt-by-day"')  # repeats, for a reopened notebook
    assert page.count("data:image/png;base64") - hidden == 3


def test_a_kernels_first_replay_ends_up_with_its_still(tmp_path):
    code = "import marl_teach as mt; mt.watch(mt.record(mt.envs.TicTacToe()))"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    execute(notebook, tmp_path)
    replay, asleep = notebook.cells[0].outputs
    assert {"application/vnd.jupyter.widget-view+json", "image/png"} <= replay.data.keys()
    assert "not running" in asleep.data["text/html"]
