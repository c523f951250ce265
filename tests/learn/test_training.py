"""What all trainers share: interrupts, the live picture, and files."""

import copy
import io
import itertools
import json
import pickle
from functools import partial

import numpy as np
import pytest

import marl_teach as mt
from marl_teach import envs, learn
from marl_teach.learn.q_learning import q_update
from marl_teach.learn.toolkit import monitor as training
from tests.course import ROOT


def interrupting(function, after):
    calls = itertools.count()

    def update(*arguments):
        if next(calls) == after:
            raise KeyboardInterrupt
        return function(*arguments)

    return update


def test_an_interrupt_keeps_what_was_learnt(capsys):
    step = interrupting(lambda r, s, v: np.maximum(r + v - s @ v, 0), 12 * 100 + 5)
    with pytest.raises(KeyboardInterrupt):
        learn.cfr(envs.KuhnPoker(), 10**6, update=step)
    result = learn.last_interrupted()
    assert (result.interrupted, result.steps) == (True, 100)
    assert learn.exploitability(envs.KuhnPoker(), result.policy) < 0.01

    env = envs.Nim(heaps=(2, 3))
    with pytest.raises(KeyboardInterrupt):
        learn.q_learning(env, 10**6, update=interrupting(q_update, 5000))
    result = learn.last_interrupted()
    assert result.interrupted and mt.find_loss(env, result.policy, seat="player_0") is None
    assert capsys.readouterr().err.count("is kept") == 2


def test_a_notebook_gets_one_picture_whose_values_change(monkeypatch):
    shown = []

    class Handle:
        update = staticmethod(shown.append)

    monkeypatch.setattr(training, "notebook_shell", object)
    monkeypatch.setattr(training, "REDRAW_SECONDS", 0)
    monkeypatch.setattr(training, "DRAWING_SHARE", 1)
    monkeypatch.setattr("IPython.display.display", lambda f, display_id: shown.append(f) or Handle)
    learn.q_learning(envs.Nim(heaps=(2,)), 3, show=False)
    assert not shown
    learn.q_learning(envs.Nim(heaps=(2,)), 3, exploration=1)
    first, last = ([text.get_text() for text in shown[n].axes[0].texts] for n in (0, -1))
    assert "0" in first and last == ["+1.00", "-0.95"]


@pytest.mark.parametrize(
    ("env", "train"), [(envs.LeducPoker(), learn.cfr), (envs.TicTacToe(), learn.q_learning)]
)
def test_a_saved_policy_plays_the_same(env, train, tmp_path):
    policy, path = train(env, 30).policy, tmp_path / "é p" / "agent"
    assert policy.save(path) == path
    again = learn.load_policy(path)
    for seed in range(20):
        assert mt.record(env, again, seed).actions == mt.record(env, policy, seed).actions
    with pytest.raises(FileExistsError):
        policy.save(path)
    assert [each.name for each in policy.save(path, overwrite=True).parent.iterdir()] == ["agent"]


def edited(data, header=None, **changes):
    arrays = dict(np.load(io.BytesIO(data)))
    text = json.dumps(json.loads(arrays["header"].tobytes()) | (header or {}))
    file = io.BytesIO()
    np.savez(file, **arrays | {"header": np.frombuffer(text.encode(), np.uint8)} | changes)
    return file.getvalue()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: b"", "damaged"),
        (lambda data: data[:-30], "damaged"),
        (lambda data: edited(data, {"format": "other"}), "not written by"),
        (lambda data: edited(data, {"version": 2}), "Upgrade"),
        (lambda data: edited(data, {"kind": "unheard_of"}), "Upgrade"),
        (lambda data: edited(data, {"settings": {}}), "damaged"),
        (lambda data: edited(data, seat_1=np.ones((6, 2))), "add up to 1"),
        (lambda data: edited(data, seat_1=np.full((7, 2), 0.5)), "damaged"),
        (lambda data: edited(data, seat_1=np.array([{}])), "allow_pickle"),
    ],
)
def test_a_bad_file_is_explained(spoil, message, tmp_path):
    path = learn.cfr(envs.KuhnPoker(), 1).policy.save(tmp_path / "agent.npz")
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(ValueError, match=message):
        learn.load_policy(path)


@pytest.mark.parametrize(
    ("after_b", "message"), [(np.ones((2, 3)), "add up to 1"), (np.full((2, 4), 0.5), "damaged")]
)
def test_a_bad_poker_file_of_an_earlier_release_is_explained(after_b, message, tmp_path):
    stored = (ROOT / "tests/released/policies/kuhn_poker.npz").read_bytes()
    (tmp_path / "agent.npz").write_bytes(edited(stored, after_b=after_b))
    with pytest.raises(ValueError, match=message):
        learn.load_policy(tmp_path / "agent.npz")


def test_a_missing_file(tmp_path):
    with pytest.raises(FileNotFoundError, match="policy.save"):
        learn.load_policy(tmp_path / "agent.npz")


def test_a_bad_seed_is_not_blamed_on_the_file(tmp_path):
    path = learn.cfr(envs.KuhnPoker(), 1).policy.save(tmp_path / "agent.npz")
    with pytest.raises(ValueError, match=r"^A seed is"):
        learn.load_policy(path, seed=-1)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_of_a_poker_policy_plays_the_same(duplicate):
    env = envs.LeducPoker()
    policy = learn.cfr(env, 3).policy
    assert learn.exploitability(env, duplicate(policy)) == learn.exploitability(env, policy)


def test_a_terminal_gets_a_bar_and_a_file_does_not(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    at_once = partial(training.progress_bar, delay=0, mininterval=0)
    monkeypatch.setattr(training, "progress_bar", at_once)
    for stream in (Terminal(), io.StringIO()):
        monkeypatch.setattr("sys.stderr", stream)
        with training.Monitor("Counting", 5, "sheep") as monitor:
            monitor.record(2, {"score": 0.5})
        assert ("2/5" in stream.getvalue()) == stream.isatty()


def test_seconds_or_steps_end_a_run_whichever_comes_first(monkeypatch):
    def steps_taken(steps, seconds):
        now = [0]
        monkeypatch.setattr(training, "clock", lambda: now[0])
        total = training.step_limit(steps, seconds, default=7)
        with training.Monitor("Counting", total, "steps", seconds=seconds) as monitor:
            while monitor.running:
                now[0] += 1
                monitor.advance(monitor.steps + 1)
        return monitor.steps

    limits = [(None, None), (None, 20), (5, 20), (50, 20)]
    assert [steps_taken(*each) for each in limits] == [7, 20, 5, 20]
    with pytest.raises(ValueError, match="seconds is"):
        steps_taken(None, 0)


def test_the_stop_button_keeps_the_result_and_runs_no_later_statement():
    from jupyter_client.manager import run_kernel

    define = (
        "from marl_teach import envs, learn\n"
        "def press_stop(*_): raise KeyboardInterrupt\n"
        "def train(**more): return learn.cfr(envs.KuhnPoker(), 5, show=False, **more)\n"
    )
    with run_kernel() as kernel:

        def run_all(*cells):
            sent, statuses = [kernel.execute(cell) for cell in cells], {}
            while sent[-1] not in statuses:  # a slow start leaves other replies in the queue
                reply = kernel.get_shell_msg(timeout=120)
                statuses[reply["parent_header"]["msg_id"]] = reply["content"]["status"]
            return [statuses[each] for each in sent]

        def holds(claim):
            # A kernel goes on aborting what arrives just after an error.
            while (status := run_all(f"assert {claim}")) == ["aborted"]:
                pass
            return status == ["ok"]

        stopped = "result = train(update=press_stop)\nsaved = True"
        statuses = run_all(define, "good = result = train()", stopped, "went_on = True")
        assert statuses == ["ok", "ok", "error", "aborted"]
        assert holds("result is good and 'saved' not in dir()")
        assert holds("learn.last_interrupted().interrupted and not train().interrupted")
