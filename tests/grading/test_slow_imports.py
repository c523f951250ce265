"""A library that is slow to import, as PyTorch is on a small laptop, costs an answer nothing."""

import sys
from dataclasses import replace
from pathlib import Path

import pytest

import marl_teach as mt
from marl_teach.grading.catalog import find_exercise
from marl_teach.grading.judging import judge
from marl_teach.runtime import blame, watchdog
from tests.classroom.handing_in import grade
from tests.runtime.fake_time import FakeTime

SLOW = "from tests.runtime.fake_time import FakeTime\nFakeTime.current.run(30)\nREADY = True"
# Generated code, such as a dataclass's, has no file, and so looks like the learner's.
ENDLESS = SLOW + "\nexec('while True: FakeTime.current.run(1, share=0)')"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """A function that makes the module `heavy`, as a library or as the learner's own file."""

    def install(source, is_library=True):
        FakeTime(monkeypatch)
        (tmp_path / "heavy.py").write_text(source, encoding="utf-8")
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setattr(
            watchdog,
            "is_learners",
            lambda file: not is_library if Path(file).stem == "heavy" else blame.is_learners(file),
        )

    yield install
    sys.modules.pop("heavy", None)


def legal_moves(observation):
    import heavy

    assert heavy.READY
    return observation["action_mask"].nonzero()[0]


def checked(seconds):
    return judge(replace(find_exercise("legal_moves"), seconds=seconds), legal_moves)


def test_a_check_waits_for_a_library(install):
    install(SLOW)
    assert checked(seconds=1).passed


def test_a_loop_in_the_learners_own_module_is_still_stopped(install):
    install(SLOW, is_library=False)
    result = checked(seconds=0.3)
    assert result.tag == "timeout" and "line 2 of heavy.py" in result.message


def test_an_import_that_never_ends_is_stopped_at_the_learners_line(install):
    install(ENDLESS)
    assert checked(seconds=0.3).message.endswith("in legal_moves: `import heavy`")


def test_the_doctor_does_not_take_an_import_for_a_hang(install):
    def make():
        import heavy

        assert heavy.READY
        return mt.envs.SumGame()

    install(SLOW)
    assert mt.diagnose(make, steps=20, patience=0.3).findings == []


def test_the_class_grader_waits_for_a_library(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONUSERBASE", str(tmp_path / "user"))
    install = (
        "import pathlib, site, sys\n"
        "folder = pathlib.Path(site.getusersitepackages())\n"
        "folder.mkdir(parents=True, exist_ok=True)\n"
        "(folder / 'heavy.py').write_text('import time; time.sleep(3)')\n"
        "sys.path.append(str(folder))\n"
    )
    answer = "def double(n):\n    import heavy\n    return 2 * n"
    entry = grade(tmp_path, {"a.py": install + answer}, "--timeout", 1.5)["a"]
    assert (entry["score"], entry["problems"]) == (1, [])
