"""`mt.progress`: the map of the course, the points earned on it, and the file that keeps them.

Each lesson's folder has a `lesson.toml` with the fields of `Lesson`, and `course/routes.toml` has
the orders in which they can be taken. The learner's file has this form:

    {"version": 1, "exercises": {"legal_moves": {"score": 1, "attempts": 2, "hints": 1}}}
"""

import html
import json
import sys
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from marl_teach.drawing import COLORS
from marl_teach.grading import Exercise
from marl_teach.grading.catalog import all_exercises, in_solutions, learner_folder
from marl_teach.grading.result import card
from marl_teach.runtime.blame import COURSE
from marl_teach.runtime.files import set_aside, write_atomically

FILE_NAME = "marl_teach_progress.json"
VERSION = 1

Entry = dict[str, Any]


class Lesson(NamedTuple):
    title: str  # it starts with the lesson's number
    part: str  # the heading that it is listed under
    needs: Sequence[str]  # the numbers of the lessons to take first
    extra: str = ""  # what to install first, with `python run.py add`

    @property
    def number(self) -> str:
        return self.title[:2]

    @property
    def first(self) -> str:
        """All that it needs, in words."""
        extras = [f"the extra {self.extra}"] if self.extra else []
        return ", ".join([*self.needs, *extras])


def _toml(file: Path) -> dict[str, Any]:
    return tomllib.loads(file.read_text(encoding="utf-8"))


_IN_ORDER = [Lesson(**_toml(file)) for file in sorted(COURSE.glob("*/lesson.toml"))]
LESSONS = {lesson.title: lesson for lesson in _IN_ORDER}
PARTS = {part: list(lessons) for part, lessons in groupby(_IN_ORDER, lambda lesson: lesson.part)}
ROUTES: dict[str, str] = _toml(COURSE / "routes.toml")


def routes() -> dict[str, str]:
    """Each route's lessons in order, as text."""
    return {name: " → ".join(numbers.split()) for name, numbers in ROUTES.items()}


@dataclass(frozen=True, repr=False)
class CourseProgress:
    """Your best score for each exercise that you have tried, in `scores`, and the totals."""

    scores: dict[str, float]
    _exercises: list[Exercise]

    @property
    def score(self) -> float:
        """The points earned in all."""
        return self._earned(self._exercises)

    @property
    def max_score(self) -> float:
        """The points that there are to earn."""
        return sum(each.points for each in self._exercises)

    def _earned(self, exercises: list[Exercise]) -> float:
        return sum(min(self.scores.get(each.name, 0), each.points) for each in exercises)

    def _lessons(self) -> dict[str, list[Exercise]]:
        lessons: dict[str, list[Exercise]] = {title: [] for title in LESSONS}
        for each in self._exercises:
            lessons.setdefault(each.lesson_title, []).append(each)
        return lessons

    def _tally(self, exercises: list[Exercise]) -> str:
        return f"{self._earned(exercises):g} of {sum(each.points for each in exercises)}"

    def __repr__(self) -> str:
        lines = [f"Your progress: {self._tally(self._exercises)} points"]
        for title, exercises in self._lessons().items():
            each = ", ".join(f"{e.name} {self._earned([e]):g}/{e.points}" for e in exercises)
            points = f": {self._tally(exercises)} ({each})" if exercises else ""
            lines.append(f"{title}{points} {_needs(title)}".rstrip())
        return "\n".join([*lines, *(f"{name}: {route}" for name, route in routes().items())])

    def _repr_html_(self) -> str:
        starts = {lessons[0].title: part for part, lessons in PARTS.items()}
        rows = []
        for title, exercises in self._lessons().items():
            if title in starts:
                rows.append(f'<div style="margin-top:10px"><b>{starts[title]}</b></div>')
            rows.append(
                '<div style="display:flex;flex-wrap:wrap;gap:2px 12px;margin-top:4px">'
                f'<span style="width:15em">{html.escape(title)}<br>'
                f'<small style="opacity:.7">{_needs(title)}</small></span>'
                f'<span style="width:4.5em">{self._tally(exercises) if exercises else ""}</span>'
                f'<span style="flex:1 1 16em">{" ".join(map(self._chip, exercises))}</span></div>'
            )
        for name, route in routes().items():
            rows.append(f'<div style="margin-top:10px"><b>{name}</b><br>{route}</div>')
        return card(f"Your progress: {self._tally(self._exercises)} points", "".join(rows), "blue")

    def _chip(self, exercise: Exercise) -> str:
        mark, color = "○", "muted"
        if exercise.name in self.scores:
            done = self.scores[exercise.name] >= exercise.points
            mark, color = ("✔", "green") if done else ("◐", "orange")
        return (
            f'<span style="background:{COLORS[color]}30;border-radius:8px;padding:0 6px;'
            f'font-size:85%;display:inline-block">{mark} {html.escape(exercise.name)}</span>'
        )


def _needs(title: str) -> str:
    return f"needs {LESSONS[title].first}" if title in LESSONS and LESSONS[title].first else ""


def progress() -> CourseProgress:
    """Your points so far, on the map of the course. `marl_teach_progress.json` keeps them.

    >>> progress().score
    0
    """
    scores = {name: entry["score"] for name, entry in entries().items() if "score" in entry}
    return CourseProgress(scores, list(all_exercises().values()))


def entries() -> dict[str, Entry]:
    """What is stored, by exercise."""
    path = learner_folder() / FILE_NAME
    try:
        if path.exists():
            with _lock(path):
                return _read(path)["exercises"]
    except OSError as error:
        print(f"Your progress could not be read: {error}", file=sys.stderr)
    return {}


@contextmanager
def editing(name: str) -> Iterator[Entry]:
    """Change one exercise's entry, while any other kernel waits its turn.

    A folder that cannot be written costs a warning, and not the feedback that was asked for.
    """
    path, has_yielded = learner_folder() / FILE_NAME, False
    try:
        if not in_solutions():
            with _lock(path):
                book = _read(path)
                has_yielded = True
                yield book["exercises"].setdefault(name, {})
                write_atomically(path, json.dumps(book, indent=1), overwrite=True)
    except OSError as error:
        print(f"Your progress could not be saved: {error}", file=sys.stderr)
    if not has_yielded:
        yield {}  # an entry that is kept nowhere


def _lock(path: Path) -> FileLock:
    return FileLock(path.with_name(f".{path.stem}.lock"), timeout=10)


def _read(path: Path) -> dict[str, Any]:
    """The whole file. One that is damaged is set aside, and a new one begun."""
    if path.exists():
        try:
            book = json.loads(path.read_bytes())
            if book["version"] > VERSION:
                raise OSError(f"{path} was written by a newer marl_teach. Upgrade to use it.")
            if all(_is_sound(entry) for entry in book["exercises"].values()):
                return book
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            pass
        kept = set_aside(path, "damaged")
        print(
            f"Your progress file was damaged, and is kept as {kept.name}. "
            "Your answers are safe in their notebooks: run their checks again to count them.",
            file=sys.stderr,
        )
    return {"version": VERSION, "exercises": {}}


def _is_sound(entry: Entry) -> bool:
    counts = [entry.get("attempts", 0), entry.get("hints", 0)]
    return 0 <= entry.get("score", 0) < 1e9 and all(isinstance(n, int) and n >= 0 for n in counts)
