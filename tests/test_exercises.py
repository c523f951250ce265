"""The exercises are tested too: stubs, solutions, other right answers and plausible wrong ones."""

import doctest
import importlib
import re

import pytest

from marl_teach import checks
from marl_teach.grading.catalog import all_exercises, exercises_in
from marl_teach.grading.judging import judge
from marl_teach.runtime.blame import COURSE, is_learners
from tests.answers import RIGHT, WRONG
from tests.course import ROOT, execute_with_claims, lessons, read, texts

LESSONS = lessons("exercises")


def exercises_of(lesson):
    return {each.name: each for each in exercises_in(COURSE / lesson / "checks.py")}


def results(folder, lesson, tmp_path):
    """What each mt.check in a notebook says, by exercise."""
    shown = texts(execute_with_claims(lesson, read(folder, lesson), tmp_path / folder, folder))
    found = (re.match(r"(\w+): ([\d.]+) of \d+ points?\n(.*)", text, re.S) for text in shown)
    return {match[1]: (float(match[2]), match[3]) for match in found if match}


@pytest.mark.parametrize("lesson", LESSONS)
def test_stubs_run_to_the_end_and_are_not_attempted(lesson, tmp_path):
    found = results("exercises", lesson, tmp_path)
    assert list(found) == list(exercises_of(lesson))
    for name, (score, message) in found.items():
        assert score == 0 and message.startswith("Not attempted"), f"{name}: {message}"


@pytest.mark.parametrize("lesson", LESSONS)
def test_solutions_earn_everything(lesson, tmp_path):
    expected = {name: (each.points, "Correct.") for name, each in exercises_of(lesson).items()}
    assert results("solutions", lesson, tmp_path) == expected
    assert not list(tmp_path.glob("*progress*")), "reading a solution is not progress"


@pytest.mark.parametrize("lesson", LESSONS)
def test_other_right_answers_pass(lesson):
    importlib.import_module(f"tests.answers.lesson_{lesson}")
    for name, exercise in exercises_of(lesson).items():
        answers = [answer for each, answer in RIGHT if each == name]
        assert answers, f"{name} needs a second right answer"
        for answer in answers:
            result = judge(exercise, answer)
            assert result.passed, f"{answer.__name__}: {result}"


@pytest.mark.parametrize("lesson", LESSONS)
def test_wrong_answers_get_the_feedback_meant_for_them(lesson):
    importlib.import_module(f"tests.answers.lesson_{lesson}")
    for name, exercise in exercises_of(lesson).items():
        answers = [(tag, answer) for each, tag, answer in WRONG if each == name]
        assert len(answers) >= 2, f"{name} needs two wrong answers"
        for tag, answer in answers:
            result = judge(exercise, answer)
            assert (result.status, result.tag) == ("failed", tag), f"{answer.__name__}: {result}"
            assert result.score < result.max_score and name in result.to_html()


@pytest.mark.parametrize("lesson", LESSONS)
def test_a_lesson_has_three_to_six_exercises_with_hints(lesson):
    exercises = exercises_of(lesson)
    assert 3 <= len(exercises) <= 6
    text = "\n".join(cell.source for cell in read("exercises", lesson).cells)
    for name, exercise in exercises.items():
        assert len(exercise.hints) >= 2 and f'mt.hint("{name}")' in text


def test_exercise_names_are_unique():
    names = [each.name for file in COURSE.glob("*/checks.py") for each in exercises_in(file)]
    assert sorted(names) == sorted(all_exercises())


def test_each_file_of_checks_has_a_name_of_its_own_and_is_not_blamed_on_the_learner():
    code = set(ROOT.glob("course/**/*.py"))
    sources = {file for file in code if file.name in ("lesson.py", "exercises.py")}
    assert set(checks.FILES.values()) == code - sources
    assert {file for file in code if is_learners(str(file))} == sources


def test_the_examples_in_the_checks_are_true():
    names = [name for name, file in checks.FILES.items() if b">>>" in file.read_bytes()]
    outcomes = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert outcomes and not any(each.failed for each in outcomes)
