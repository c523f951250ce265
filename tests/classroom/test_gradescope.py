"""The autograder's zip, run as Gradescope runs it. Only the installing is left out."""

import json
import math
import os
import shutil
import subprocess
import sys
import time
import zipfile
from types import SimpleNamespace

import pytest

from tests.classroom.handing_in import ALL, CHECKS, DOUBLE, command, notebook, write
from tests.course import ROOT

needs_bash = pytest.mark.skipif(os.name != "posix" or not shutil.which("bash"), reason="needs bash")
HIDDEN = CHECKS.partition("@exercise(points=2")[0]


def script(path, text):
    write(path.parent, {path.name: f"#!/bin/sh\n{text}\n"})
    path.chmod(0o755)


@pytest.fixture(scope="module")
def autograder(tmp_path_factory):
    own = tmp_path_factory.mktemp("own")
    write(own, {"checks/sums.py": CHECKS, "hidden_checks/sums.py": HIDDEN})
    status, out, _ = command(own, "build", "--autograder", "a.zip")
    assert status == 0 and "8 points, for sums" in out
    return own / "a.zip"


@pytest.fixture
def image(autograder, tmp_path):
    """/autograder, for an instructor's own lesson, with the tests' Python as the installed one."""
    with zipfile.ZipFile(autograder) as archive:
        for member in archive.infolist():
            os.chmod(archive.extract(member, tmp_path / "source"), member.external_attr >> 16)
    script(tmp_path / "venv/bin/python", f'exec "{sys.executable}" "$@"')
    (tmp_path / "submission").mkdir()
    return tmp_path


def run(image, name, **settings):
    env = os.environ | {"AUTOGRADER": str(image), "TMPDIR": str(image)} | settings
    return subprocess.run([image / "source" / name], env=env, check=False).returncode


def results_for(image, files):
    write(image / "submission", files)
    run(image, "run_autograder")
    return json.loads((image / "results/results.json").read_bytes())


@needs_bash
def test_only_the_assignments_lessons_earn_points(image):
    other = (ROOT / "solutions/01_aec_loop.ipynb").read_bytes()
    results = results_for(image, {"a.ipynb": notebook(*ALL), "b.ipynb": other, "c.py": DOUBLE})
    assert results["score"] == 8 == sum(test["max_score"] for test in results["tests"])
    assert [test["visibility"] for test in results["tests"]][2:] == ["visible", "after_published"]
    assert {each["output_format"] for each in [results, *results["tests"]]} == {"text"}


def test_what_was_earned_is_written_when_the_deadline_comes(tmp_path, monkeypatch):
    reached = tmp_path / "reached"
    hangs = f"def square(n):\n    open({str(reached)!r}, 'w')\n    while True: pass"
    write(tmp_path, {"checks/sums.py": CHECKS, "work/a.ipynb": notebook(*ALL, hangs)})
    clock = SimpleNamespace(monotonic=lambda: math.inf if reached.exists() else 0, sleep=time.sleep)
    monkeypatch.setattr("marl_teach.classroom.process.time", clock)
    assert command(tmp_path, "grade", "work", "--gradescope", "results.json")[0] == 0
    tests = json.loads((tmp_path / "results.json").read_bytes())["tests"]
    assert [test["score"] for test in tests] == [1, 0, 0]
    assert all("time ran out" in test["output"] for test in tests[1:])


def test_a_deep_lesson_gets_pytorch_and_the_memory_for_it(tmp_path):
    status, out, _ = command(tmp_path, "build", "--autograder", "a.zip", "--lesson", "26")
    assert status == 0 and "1.5 GB" in out
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        assert b"--memory 1250 --deadline 540" in archive.read("run_autograder")
        assert b"torch" in archive.read("requirements.txt")


@needs_bash
def test_an_upload_with_no_code_scores_nothing_and_is_told_why(image):
    results = results_for(image, {"one.png": b"", "two.png": b""})
    assert results["score"] == 0 and "no notebook" in results["output"]
    assert sum(test["max_score"] for test in results["tests"]) == 8


@needs_bash
def test_the_packed_kit_is_what_runs_and_its_failure_still_leaves_results(image):
    write(image, {"source/kit/marl_teach/__init__.py": "raise SystemExit(1)"})
    assert "did not finish" in results_for(image, {"a.py": DOUBLE})["output"]


@needs_bash
def test_setup_asks_for_this_python_and_these_versions_then_loads_the_checks(image):
    for program in ("bin/python3", "uv/bin/uv"):
        script(image / program, 'echo "$@" >> asked')
    path = f"{image / 'bin'}{os.pathsep}{os.environ['PATH']}"
    assert run(image, "setup.sh", PATH=path) == 0
    asked = (image / "asked").read_text(encoding="utf-8")
    assert f"--python 3.{sys.version_info.minor} " in asked and "source/requirements.txt" in asked
    wanted = (image / "source/requirements.txt").read_text(encoding="utf-8")
    assert "pettingzoo==" in wanted and "jupyterlab" not in wanted and "torch" not in wanted
    write(image, {"source/checks/sums.py": "import nonesuch"})
    assert run(image, "setup.sh", PATH=path) != 0


def test_the_kits_lessons_have_to_be_named(tmp_path):
    status, _, err = command(tmp_path, "build", "--autograder", "a.zip")
    assert status == 2 and "--lesson" in err and not any(tmp_path.iterdir())
    assert command(tmp_path, "build", "--autograder", "a.zip", "--lesson", "1")[0] == 0
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        assert b"--lesson=01_aec_loop " in archive.read("run_autograder")
