"""run.py's decisions about what to install, with a stand-in for pip."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import run


@pytest.fixture
def calls(tmp_path, monkeypatch):
    made = []
    monkeypatch.setattr(run, "STAMP", str(tmp_path / "stamp.json"))
    monkeypatch.setattr(run, "VENV", str(tmp_path / "venv"))
    monkeypatch.setattr(run, "PYTHON", sys.executable)
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    monkeypatch.setattr(run, "runs", lambda *args: True)
    monkeypatch.setattr(run, "call", lambda *args, **options: made.append(" ".join(args)) or 0)
    return made


def installs(calls):
    found = [call for call in calls if "pip install" in call]
    calls.clear()
    return found


def test_only_the_first_run_installs(calls):
    run.main([])
    assert calls[-1] == "-m marl_teach start" and "-r requirements.txt" in installs(calls)[0]
    run.main(["--no-launch"])
    assert calls == ["-m marl_teach start --no-launch"]


def test_groups_are_added_once_and_remembered(calls):
    run.main(["add", "sb3"])
    installs(calls)
    run.main(["test"])
    assert [call.split()[-1] for call in installs(calls)] == [".[sb3,test]"]
    run.main(["test"])
    assert not installs(calls)
    with pytest.raises(SystemExit, match="zoo sb3 rllib"):
        run.main(["add", "torch"])


def test_an_interrupted_install_is_repaired(calls, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="again"):
        patch.setattr(run, "call", lambda *args: 1)
        run.main([])
    run.main([])
    assert "--ignore-installed" in installs(calls)[0]


def test_new_requirements_are_installed(calls, monkeypatch):
    run.main([])
    installs(calls)
    monkeypatch.setattr(run, "recipe", lambda: "changed")
    run.main([])
    assert installs(calls)


def test_an_old_python_gets_a_plain_message(calls, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="this is 3.9"):
        patch.setattr(sys, "version_info", (3, 9, 0))
        run.main([])
    assert not calls


def test_pytorch_is_the_cpu_build_unless_pip_has_a_source_of_its_own(calls, monkeypatch):
    run.main(["add", "deep"])
    assert run.CPU_BUILDS not in installs(calls)[-1]
    unset = subprocess.CompletedProcess([], 0, stdout=b"")
    monkeypatch.setattr(subprocess, "run", lambda *args, **options: unset)
    run.main(["add", "zoo"])
    assert (run.CPU_BUILDS in installs(calls)[-1]) == (sys.platform == "linux")


def test_two_at_once_install_once(calls, monkeypatch):
    inside, waiting = threading.Event(), threading.Event()

    def slow_pip(*args):
        calls.append(" ".join(args))
        inside.set()
        return not waiting.wait(60)

    monkeypatch.setattr(run, "call", slow_pip)
    monkeypatch.setattr(run, "print", lambda text: "Waiting" in text and waiting.set(), False)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(run.install, [])
        inside.wait(60)
        run.install([])
        first.result()
    assert waiting.is_set() and len(installs(calls)) == 1
