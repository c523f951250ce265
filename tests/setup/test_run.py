"""run.py's decisions about what to install, with a stand-in for pip."""

import sys

import pytest

import run


@pytest.fixture
def calls(tmp_path, monkeypatch):
    made = []
    monkeypatch.setattr(run, "STAMP", str(tmp_path / "stamp.json"))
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
