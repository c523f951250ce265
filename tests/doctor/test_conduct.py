"""How the doctor behaves: repeatable, tidy, patient, and clear about bad input."""

import json
import random
import runpy
import subprocess
import sys
import threading
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import marl_teach as mt
from marl_teach.cli import main
from tests.doctor.cases import GIVE, GIVE_ALL, PAY, START, TICK, Case, after
from tests.runtime.fake_time import FakeTime

EXAMPLES = Path(__file__).parent / "examples"


def example(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))["make"]


def variant(game, *edits):
    return Case(None, game, edits).maker()


@pytest.mark.parametrize("name", ["global_rng", "seed_ignored", "mask_empty", "stale_rewards"])
def test_a_seed_fixes_the_findings_and_the_global_generators_are_kept(name):
    messages = []
    for outside in (1, 2):
        np.random.seed(outside)
        random.seed(outside)
        report = mt.diagnose(example(name), seed=5, steps=500, seconds=120)
        messages.append([finding.message for finding in report.findings])
        assert np.random.random() == np.random.RandomState(outside).random()
        assert random.random() == random.Random(outside).random()
    assert messages[0] == messages[1] != []


def test_a_finding_replays_to_its_fault():
    (finding,) = mt.diagnose(example("observation_bounds"), steps=1000).findings
    episode = finding.episode
    episode.env.reset(seed=episode.seed)
    inside = [episode.env.step(a)[0] in episode.env.observation_space for a in episode.actions]
    assert inside == [True] * (finding.step - 1) + [False]
    assert finding.key == "observation[0]"
    assert mt.step_through(finding).view["moment"]["steps"] == finding.step


def test_a_leak_replays_on_an_instance_that_has_been_used():
    episode = mt.diagnose(example("state_leaks_across_reset"), steps=300).findings[0].episode
    episode.env.reset(seed=episode.seed)
    assert episode.env.steps > 0


@pytest.mark.parametrize(
    "name, code",
    [
        ("observation_aliased", "self.pos += MOVES[action]"),
        ("global_rng", "np.random.randint"),
        ("observation_dtype", "return np.array("),
        ("reward_not_finite", "reward = float(1 /"),
        ("mask_dtype", "mask = np.array("),
        ("old_step_api", "return self.get_obs(), reward"),
    ],
)
def test_the_line_is_the_guilty_one(name, code):
    assert code in mt.diagnose(example(name), steps=1000).findings[0].line


@pytest.mark.parametrize(
    "made", ['{"action_mask": MASK, "observation": 0}', "dict(action_mask=MASK, observation=0)"]
)
def test_a_mask_that_has_no_name_is_blamed_on_the_line_that_makes_it(made):
    made = made.replace("MASK", "np.ones(5, bool)")
    observe = "def observe(self, agent):"
    findings = mt.diagnose(variant("duel", *after(observe, f"return {made}")), steps=20).findings
    assert [made in each.line for each in findings if each.kind == "mask-dtype"] == [True]


def test_independent_faults_are_all_reported():
    make = variant("kite", "reward, False,", "[reward], 0,", "self.place.copy()", "self.place")
    found = {finding.kind for finding in mt.diagnose(make, steps=700).findings}
    assert found == {"reward-type", "flag-type", "observation-aliased"}


GARBAGE = ["None", "[[1], []]", "np.zeros((2, 2))", "10**400"]
SLOTS = [
    ("rover", GIVE, f"r = [{GIVE[7:]}]; r[{slot}] = JUNK; return tuple(r)") for slot in range(5)
]
SLOTS += [
    ("ferries", GIVE_ALL, f"r = [{GIVE_ALL[7:]}]; r[{slot}]{part} = JUNK; return tuple(r)")
    for slot in range(5)
    for part in ("", "['west']")
]
SLOTS += [
    ("duel", "self._deads_step_first()", f"self.{name} = JUNK")
    for name in ["agents", "agent_selection", "rewards", "infos", "terminations['ash']"]
    + ["_cumulative_rewards['birch']", "infos['birch']['action_mask']", "rewards['ash']"]
]


@pytest.mark.parametrize("game, old, new", SLOTS, ids=lambda text: text[-30:])
def test_garbage_gives_a_report_and_never_an_exception(game, old, new):
    short = (">= 150", ">= 2") if game == "rover" else ("self.clock >= ", "self.clock >= 2 + 0 * ")
    makers = [variant(game, old, new.replace("JUNK", junk), *short) for junk in GARBAGE]
    reports = [mt.diagnose(make, steps=1) for make in makers]
    assert all(json.dumps(report.to_json()) for report in reports)
    assert any(report.findings for report in reports)


def passing(seconds, share):
    """Source that lets time pass on the clock of the test."""
    module = f"__import__('sys').modules[{FakeTime.__module__!r}]"
    return f"{module}.FakeTime.current.run({seconds}, {share})"


def test_a_slow_environment_is_cut_short_and_not_called_hung(monkeypatch):
    FakeTime(monkeypatch)
    report = mt.diagnose(variant("kite", *after(TICK, passing(0.25, 1))))
    assert report.findings == [] and report.steps < 100
    assert "slow" in report.coverage


@pytest.mark.parametrize(
    "seconds, share, hangs", [(30, 0.1, False), (6, 0.9, True), (3, 0, False), (9, 0, True)]
)
def test_time_taken_by_other_programs_is_not_held_against_a_step(
    monkeypatch, seconds, share, hangs
):
    FakeTime(monkeypatch)
    once = f"if self.clock == 2 and not ONCE: ONCE.append({passing(seconds, share)})"
    make = variant("lever", "class Lever", "ONCE = []\nclass Lever", *after(TICK, once))
    kinds = [finding.kind for finding in mt.diagnose(make, steps=1, seconds=120).findings]
    assert kinds == ["step-hangs"] * hangs


@pytest.mark.parametrize(
    "hang",
    [
        "__import__('threading').Event().wait(60)",
        "exec('for _ in range(60):\\n try: __import__(\"time\").sleep(1)\\n except: pass')",
    ],
    ids=["blocked", "bare except"],
)
def test_a_hang_that_ignores_exceptions_is_stopped(hang):
    make = variant("lever", *after(TICK, f"if self.clock == 2: {hang}"))
    assert [each.kind for each in mt.diagnose(make, patience=0.1).findings] == ["step-hangs"]


@pytest.mark.skipif(sys.platform == "win32", reason="any thread may have a window there")
def test_every_call_is_made_on_the_main_thread():
    threads = []

    def make():
        env = variant("rover")()
        threads.append(threading.current_thread())
        env.render = lambda: threads.append(threading.current_thread()) or "rendered"
        return env

    mt.diagnose(make, steps=1)
    assert set(threads) == {threading.main_thread()}


@pytest.mark.parametrize(
    "game, line, cure",
    [
        (
            "duel",
            "from pettingzoo.utils import agent_selector; agent_selector([])",
            "AgentSelector",
        ),
        ("duel", "self._dones_step_first()", "_deads_step_first"),
        ("duel", "super().reset(seed=seed)", "Remove super().reset()"),
        ("kite", "self.np_random.randint(3)", "integers(low, high)"),
        ("kite", "np.bool8(1)", "np.bool_"),
    ],
)
def test_the_cure_for_an_outdated_name_is_todays(game, line, cure):
    (finding,) = mt.diagnose(variant(game, *after(START, line)), steps=1).findings
    assert cure in finding.fix


def test_generated_code_is_never_blamed():
    made = "__import__('dataclasses').make_dataclass('Log', ['entry'], frozen=True)(1).entry = 2"
    (finding,) = mt.diagnose(variant("lever", *after(TICK, made)), steps=1).findings
    assert "make_dataclass" in finding.line


def test_a_game_that_does_not_repeat_itself_opens_as_it_was_seen():
    edits = "self.np_random.normal(0, 0.05", "np.random.default_rng().normal(0, 9"
    report = mt.diagnose(
        variant("kite", *edits, "np.clip(self.place, -50, 50)", "self.place"), steps=100
    )
    (finding,) = [each for each in report.findings if each.kind == "observation-bounds"]
    seen = finding.episode.kept[-1].observations["agent"]
    assert finding.actual in map(str, seen) and len(finding.episode) == finding.step
    assert finding.summary in json.dumps(mt.step_through(finding).view)


def test_an_order_that_is_fixed_on_import_is_found(tmp_path):
    source = (EXAMPLES.parent / "games" / "lever.py").read_text(encoding="utf-8")
    source = source.replace("random(3)", "random(3) * LENGTHS[:3]")
    source += "LENGTHS = [len(word) for word in {'a', 'bb', 'ccc', 'dddd', 'eeeee'}]"
    (tmp_path / "words.py").write_text(source, encoding="utf-8")
    make = runpy.run_path(str(tmp_path / "words.py"))["make"]
    assert [finding.kind for finding in mt.diagnose(make, steps=50).findings] == ["hash-order"]


def test_a_fault_in_a_closing_turn_opens_there():
    (finding,) = mt.diagnose(
        variant("duel", "return self._was_dead_step(action)", "return"), steps=1
    ).findings
    assert (finding.kind, finding.closing_turns) == ("dead-agent-not-removed", 1)
    view = mt.step_through(finding).view
    assert view["moment"]["failed"] and finding.summary in json.dumps(view)


def test_copying_leaves_a_notebooks_class_as_it_was():
    make = variant("lever")
    step = make.step
    assert mt.diagnose(make, steps=1).findings == [] and make.step is step


def test_prints_are_silenced_and_an_exit_is_a_crash(capsys):
    make = variant("duel", *after(PAY, "print('noise')", "if self.clock == 3: raise SystemExit"))
    assert [f.kind for f in mt.diagnose(make, steps=100).findings] == ["crashes-on-legal-action"]
    assert capsys.readouterr().out == ""


def test_other_render_modes_are_tried_when_the_class_takes_one():
    edits = 'render_mode="ansi"', "render_mode=None", '["ansi"]', '["ansi", "rgb_array"]'
    stop_early = "return self.observe(), reward,", "return reward,"  # so that the test is quick
    report = mt.diagnose(variant("rover", *edits, *stop_early, "truncated, info", "None"))
    assert [finding.kind for finding in report.findings] == ["step-return", "render-mode"]


@pytest.mark.parametrize(
    "make_env, options, error, words",
    [
        (mt.envs.TicTacToe(), {}, TypeError, "TicTacToe without brackets"),
        (lambda: None, {}, TypeError, "must return an environment"),
        (lambda size: None, {}, TypeError, "needs arguments"),
        (3, {}, TypeError, "a class, a function or an id"),
        (lambda: gymnasium.make_vec("CartPole-v1"), {}, TypeError, "vector environment"),
        ("CartPol-v1", {}, ValueError, "Did you mean CartPole-v1"),
        ("CartPole-v1", {"steps": 10**9}, ValueError, "steps is"),
        ("CartPole-v1", {"steps": 2.5}, ValueError, "steps is"),
        ("CartPole-v1", {"seconds": float("nan")}, ValueError, "seconds is"),
        ("CartPole-v1", {"seed": -1}, ValueError, "seed"),
    ],
)
def test_bad_input_is_explained(make_env, options, error, words):
    with pytest.raises(error, match=words):
        mt.diagnose(make_env, **options)


def test_steps_may_be_written_as_1e2():
    assert (
        mt.diagnose("CartPole-v1", steps=1e2).steps == mt.diagnose("CartPole-v1", steps=100).steps
    )


def test_one_instance_handed_out_twice():
    env = mt.envs.TicTacToe()
    assert "same environment every time" in mt.diagnose(lambda: env).findings[0].summary


def test_assert_healthy():
    with pytest.raises(AssertionError, match="mask-dtype"):
        mt.assert_healthy(example("mask_dtype"), steps=200)
    mt.assert_healthy(example("mask_dtype"), steps=200, ignore=["mask-dtype"])
    mt.assert_healthy(example("mask_dtype"), steps=200, ignore=iter(["mask-dtype"]))
    mt.assert_healthy(example("stale_rewards"), steps=200)
    with pytest.raises(AssertionError, match="Suspicion"):
        mt.assert_healthy(example("stale_rewards"), steps=200, strict=True)
    with pytest.raises(ValueError, match="not a kind"):
        mt.assert_healthy(example("ok_nim"), ignore=["mask_dtype"])


@pytest.fixture
def command(monkeypatch, capsys):
    monkeypatch.setattr(sys, "path", sys.path[:])

    def run(*arguments):
        return main(["doctor", *map(str, arguments), "--steps", "300"]), *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    "name, status, found",
    [("ok_nim", 0, []), ("flag_type", 1, [True]), ("turn_not_advanced", 0, [False])],
)
def test_the_command_prints_json_and_fails_only_for_a_certain_fault(command, name, status, found):
    code, out, _ = command(f"{EXAMPLES / name}.py:make", "--json")
    findings = json.loads(out)["findings"]
    assert (code, [finding["certain"] for finding in findings]) == (status, found)
    assert all(finding["kind"] and finding["message"] for finding in findings)


def test_the_command_takes_ids_and_files_with_neighbours(command, tmp_path):
    assert command("marl_teach/tictactoe-v0")[1].startswith("TicTacToe: no faults found.")
    folder = tmp_path / "mön jeu"
    folder.mkdir()
    (folder / "next_door.py").write_text("from marl_teach.envs import SumGame", encoding="utf-8")
    (folder / "game.py").write_text("from next_door import SumGame\nprint(1)", encoding="utf-8")
    assert json.loads(command(f"{folder / 'game.py'}:SumGame", "--json")[1])["findings"] == []


@pytest.mark.parametrize(
    "target, words",
    [
        ("nowhere.py:make", "no file nowhere.py"),
        (EXAMPLES / "ok_nim.py", "ok_nim.py:NAME"),
        (f"{EXAMPLES / 'ok_nim.py'}:Num", "It defines: Nim, make"),
        (f"{EXAMPLES / 'ok_nim.py'}:FAULT", "a class, a function or an id"),
        ("lesson.ipynb:Env", "in one of its cells"),
        ("Nothing-v0", "No environment is registered"),
    ],
)
def test_the_command_explains_a_bad_target(command, target, words):
    code, out, error = command(target)
    assert (code, out) == (2, "") and words in error


def test_a_script_loads_no_widget_library():
    code = (
        "import sys, marl_teach as mt; print(mt.diagnose('CartPole-v1', steps=100));"
        "assert not {'anywidget', 'ipywidgets', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
