"""What differs between operating systems. CI also runs this file on Windows Python, under Wine."""

import json
import os
import subprocess
import sys
import textwrap
import zipfile
from pathlib import Path

import nbformat
import psutil
import pytest

import marl_teach as mt
from marl_teach.runtime.files import write_atomically
from tests.classroom.handing_in import ALL, CHECKS, DOUBLE, NEGATE, SQUARE, notebook, write
from tests.course import ROOT, execute, read, texts


@pytest.fixture(autouse=True)
def _in_a_folder_with_spaces_and_chinese_letters(tmp_path, monkeypatch):
    (tmp_path / "王 的 作业").mkdir()
    monkeypatch.chdir(tmp_path / "王 的 作业")


def marl_teach(*args, code_page="cp1252"):
    """Run a command as a console with a legacy code page would, and return what it printed."""
    environment = os.environ | {"PYTHONIOENCODING": code_page}
    command = [sys.executable, "-m", "marl_teach", *args]
    done = subprocess.run(command, env=environment, capture_output=True, stdin=subprocess.DEVNULL)
    assert not done.returncode, done.stderr.decode(code_page, "replace")
    return done.stdout.decode(code_page)


def test_a_lesson_runs_in_a_kernel_and_a_runaway_answer_is_stopped_there():
    assert "added" in marl_teach("start", ".", "--no-launch")
    lesson = read("notebooks", "00_start_here")
    write(Path(), {"checks/sums.py": CHECKS.replace("minutes=1", "minutes=1, seconds=1")})
    cells = ["def double(n):\n    while True:\n        pass\nmt.check(double).tag"]
    cells += [f"{DOUBLE}\nmt.check(double).passed"]
    lesson.cells += map(nbformat.v4.new_code_cell, cells)
    execute(lesson, Path("notebooks").resolve())
    assert [texts(cell.outputs)[-1] for cell in lesson.cells[-2:]] == ["'timeout'", "True"]
    assert mt.progress().score > 0


def test_the_grader_keeps_its_limits_and_leaves_no_process():
    spawn = "import subprocess, sys\nsubprocess.Popen([sys.executable, '-c', {!r}])"
    marker = f"import time; time.sleep(600)  # {os.getpid()}"
    work = {
        "class/王芳.ipynb": notebook("print('答案 ✔')", *ALL),
        "class/loops.ipynb": notebook(DOUBLE, "sum(range(10**12))", NEGATE),
        "class/greedy.ipynb": notebook(DOUBLE, "big = b'x' * 500_000_000\nwhile big: pass", SQUARE),
        "class/parent.ipynb": notebook(spawn.format(marker), SQUARE),
    }
    write(Path(), work | {"checks/sums.py": CHECKS})
    options = ["--out", "成绩", "--timeout", "2", "--memory", "400", "--json"]
    graded = json.loads(marl_teach("grade", "class", *options))
    assert "王芳" in Path("成绩/grades.csv").read_text(encoding="utf-8-sig")
    scores = {entry["student"]: entry["score"] for entry in graded}
    assert scores == {"王芳": 7, "loops": 5, "greedy": 3, "parent": 2}
    assert "memory" in next(str(entry) for entry in graded if entry["student"] == "greedy")
    assert not [p for p in psutil.process_iter(["cmdline"]) if marker in (p.info["cmdline"] or ())]


@pytest.mark.parametrize("code_page", ["cp437", "gbk"])
def test_the_doctor_prints_in_a_legacy_code_page(code_page):
    game = """
        from marl_teach.envs import Nim
        class Jeu游戏(Nim):
            pass
    """
    Path("游戏.py").write_text(textwrap.dedent(game), encoding="utf-8")
    assert "no faults found" in marl_teach("doctor", "游戏.py:Jeu游戏", code_page=code_page)


def test_a_write_replaces_a_file_whole_or_not_at_all(monkeypatch):
    write_atomically("答案.txt", "一\n")
    write_atomically("答案.txt", "二\n", overwrite=True)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(os, "replace", lambda *paths: 1 / 0)
        write_atomically("答案.txt", "三\n", overwrite=True)
    assert os.listdir() == ["答案.txt"] and Path("答案.txt").read_bytes() == "二\n".encode()


def test_an_editable_install_can_be_read_in_any_code_page():
    for name in ("pyproject.toml", "hatch_build.py", "README.md"):
        Path(name).write_bytes((ROOT / name).read_bytes())
    code = "import hatchling.build as backend; print(backend.build_editable('.'))"
    name = subprocess.check_output([sys.executable, "-c", code], text=True).strip()
    line = zipfile.ZipFile(name).read("_marl_teach.pth").decode("ascii")
    code = f"{line}\nprint(ascii(sys.path[-1]))"
    found = subprocess.check_output([sys.executable, "-c", code], text=True).strip()
    assert found == ascii(os.getcwd())
