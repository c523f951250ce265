"""An assignment: its checks, which of them a file answers, and the data files that go with it."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from marl_teach.grading.catalog import check_modules, exercises_in
from marl_teach.runtime.blame import COURSE

HIDDEN_FOLDER = "hidden_checks"
# Caches, notebooks, what `build` has set aside, and the sources with their backups.
_NEVER = re.compile(r"(^|/)(\.|__pycache__)|\.ipynb|\.edited-\d|~$|^(lesson|exercises|checks)\.")
_MAY_BE_PRIVATE = re.compile(r"\.py|solution|answer|hidden|private", re.IGNORECASE)
_MARKER = re.compile(rb"BEGIN[ \t_-]*SOLUTION", re.IGNORECASE)


@dataclass(frozen=True)
class Check:
    """What the grader needs to know of an exercise. Only the worker runs it."""

    name: str
    lesson: str
    points: int
    seconds: float
    file: str
    hidden: bool = False

    @property
    def label(self) -> str:
        """What reports call it."""
        return f"{self.name} (hidden)" if self.hidden else self.name


class Scheme:
    """The kit's checks and those in a course's folder; only some lessons' if `only` names them."""

    def __init__(self, course: Path, only: Sequence[str] = ()) -> None:
        if not course.is_dir():
            raise ValueError(f"There is no folder {course}. Name the one that holds checks/.")
        self.course = course = course.resolve()
        self.data = _handed_out(course)
        own = _by_name(_checks_in(course / "checks"))
        shown = {each.name: each for each in _checks_in(COURSE)} | own
        checks = list(shown.values())
        for name, each in _by_name(_checks_in(course / HIDDEN_FOLDER)).items():
            if name not in shown:
                raise ValueError(
                    f"{each.file} checks {name!r}, but there is no such exercise. "
                    "A hidden check has the name of an exercise that students can see."
                )
            checks.append(replace(each, lesson=shown[name].lesson, hidden=True))
        self.lesson_of = {each.name: each.lesson for each in checks}
        self.own_lessons = {each.lesson for each in own.values()}
        self.only = [self._lesson_called(start) for start in only]
        self.checks = [each for each in checks if not only or each.lesson in self.only]

    def for_names(self, names: Collection[str]) -> list[Check]:
        """The checks of the lessons that a file answers, given the names that it defines."""
        if self.only:
            return self.for_lessons({each.lesson for each in self.checks if each.name in names})
        return self.for_lessons(lessons_answered(names, self.lesson_of))

    def for_lessons(self, lessons: Collection[str]) -> list[Check]:
        """All their checks, hidden ones included."""
        return [each for each in self.checks if each.lesson in lessons]

    def fingerprint(self) -> str:
        """Changes whenever a check, or anything that is kept beside or below one, does."""
        digest = hashlib.sha256()
        for folder in (COURSE, self.course / "checks", self.course / HIDDEN_FOLDER):
            for file in sorted(folder.rglob("*")):
                name = file.relative_to(folder)
                if file.is_file() and not any(p.startswith((".", "__pyc")) for p in name.parts):
                    digest.update(os.fsencode(name) + hashlib.sha256(file.read_bytes()).digest())
        for place, file in self.data.items():
            digest.update(os.fsencode(place) + hashlib.sha256(file.read_bytes()).digest())
        return digest.hexdigest()

    def _lesson_called(self, start: str) -> str:
        lessons = sorted({*self.lesson_of.values()})
        if start in lessons:
            return start
        prefix = start.zfill(2) if start.isdigit() else start
        found = [lesson for lesson in lessons if lesson.startswith(prefix)]
        if len(found) != 1:
            choices = ", ".join(found or lessons)
            raise ValueError(f"{start!r} names {len(found)} lessons. Name one of: {choices}.")
        return found[0]


def lessons_answered(names: Collection[str], lesson_of: Mapping[str, str]) -> set[str]:
    """Each lesson of which these are half the names, or else the one of which they are most.

    So a helper that happens to be named like another lesson's exercise does not count.
    """
    sizes = Counter(lesson_of.values())
    found = Counter(lesson_of[name] for name in {*names} if name in lesson_of)
    most = max(found.values(), default=0)
    return {each for each, count in found.items() if count == most or 2 * count >= sizes[each]}


def _checks_in(folder: Path) -> list[Check]:
    return [
        Check(each.name, each.lesson, each.points, each.seconds, str(file))
        for file in check_modules(folder)
        for each in exercises_in(file)
    ]


def _by_name(checks: list[Check]) -> dict[str, Check]:
    found: dict[str, Check] = {}
    for each in checks:
        if (first := found.setdefault(each.name, each)) is not each:
            raise ValueError(
                f"{first.file} and {each.file} both check {each.name!r}. Rename one, or merge them."
            )
    return found


def data_files(folder: Path, notebooks: str) -> dict[str, Path]:
    """The files in a folder that students get, by relative path, given the text that they get.

    Code, and a file whose name suggests an answer, goes only if that text asks for it, or code
    that goes does. A file with a solution's marker never goes.
    """
    files = {
        name: path
        for path in sorted(folder.rglob("*"))
        if not _NEVER.search(name := path.relative_to(folder).as_posix())
        and path.is_file()
        and not _MARKER.search(path.read_bytes())
    }
    given = {name for name in files if not _MAY_BE_PRIVATE.search(name)}
    while asked := {name for name in files.keys() - given if _asks_for(name, notebooks)}:
        given |= asked
        code = (files[name] for name in asked if name.endswith(".py"))
        notebooks += "".join(path.read_text(encoding="latin-1") for path in code)
    return {name: path for name, path in files.items() if name in given}


def _handed_out(root: Path) -> dict[str, Path]:
    """The data files beside the exercises in an instructor's folder. A learner's has none."""
    if not any((root / name).is_dir() for name in ("checks", "course")):
        return {}
    notebooks = (root / "exercises").glob("*.ipynb")
    text = "".join(path.read_text(encoding="utf-8", errors="replace") for path in notebooks)
    return data_files(root / "exercises", text)


def _asks_for(name: str, text: str) -> bool:
    module = re.escape(name.partition("/")[0].removesuffix(".py"))
    imports = rf"\bimport (\w+( as \w+)?, )*{module}\b|\bfrom {module}(\.\w+)* import\b"
    is_named = re.search(rf"(?<![\w-]){re.escape(Path(name).name)}(?![\w.-]\w)", text)
    return bool(is_named or (name.endswith(".py") and re.search(imports, text)))
