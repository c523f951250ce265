"""Finding the submissions among some files, and whose each of them is."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from marl_teach.classroom.runner.limits import Limits
from marl_teach.classroom.submissions.files import File, Unreadable, is_zip, list_files
from marl_teach.classroom.submissions.students import Student, bare_name, from_platform, tidy
from marl_teach.grading.home import COURSE_FOLDERS

_CODE = re.compile(r"\.(ipynb|py)(\.txt|\.json)?$", re.I)
_MEANT_AS_WORK = (".pdf", ".html", ".htm", ".doc", ".docx", ".odt", ".rar", ".7z", ".tar", ".gz")


@dataclass(frozen=True)
class Submission:
    """One file of one student's, and the modules beside it that it might import."""

    student: Student
    file: File
    modules: dict[str, File] = field(default_factory=dict)


@dataclass
class Found:
    """What a search turned up."""

    submissions: list[Submission] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)  # files that look like nobody's work


@contextmanager
def find_submissions(
    paths: Sequence[Path], limits: Limits, lessons: Collection[str] = (), student: str | None = None
) -> Iterator[Found]:
    """Search the paths. Zips stay open, and their members readable, until the block ends.

    A file named after one of the `lessons` belongs to the folder that it is in. If `student` is
    given, everything is theirs.
    """
    for path in paths:
        if not path.exists():
            raise FileNotFoundError(f"There is no file or folder called {path}.")
    paths = list({path.resolve(): path for path in paths}.values())
    with ExitStack() as zips:
        listings = [(path, list_files(path, limits, zips)) for path in paths]
        # ada/work.ipynb and bo/work.ipynb, given one by one: then "work" is nobody's name.
        places = {(_lone(files), _home(path)) for path, files in listings}
        homes = Counter(name for name, _ in places)
        found = Found()
        for path, files in listings:
            not_names = set(lessons)
            if _lone(files) and (homes[_lone(files)] > 1 or _lone(files) in lessons):
                not_names |= {bare_name(file.parts[0]) for file in files if len(file.parts) == 1}
            owner = partial(_owner, home=_home(path), not_names=not_names)
            _sort_out(files, (lambda _: Student(student)) if student else owner, limits, found)
        if not found.submissions:
            given = ", ".join(map(str, paths[:5]))
            raise ValueError(f"There is no notebook or .py file in {given}.")
        unique: dict[str, Submission] = {}  # a file may be given by itself, and within its folder
        for each in found.submissions:
            unique.setdefault(os.path.abspath(each.file.shown), each)
        found.submissions = list(unique.values())
        yield found


def _lone(files: list[File]) -> str:
    """The name of the only notebook, or the only file; "" if there are several."""
    work = [file for file in files if file.parts[-1].endswith(".ipynb")] or files
    return bare_name(work[0].parts[0]) if len(work) == 1 else ""


def _home(path: Path) -> str:
    """The name of the folder or zip that a path's files are in."""
    path = path.resolve()
    if path.is_file() and is_zip(path.name):
        return path.stem
    folder = path if path.is_dir() else path.parent
    return folder.parent.name if folder.name == "exercises" else folder.name


def _owner(file: File, home: str, not_names: Collection[str]) -> Student:
    """The student that Canvas or Moodle named; else the first part of the path, or else `home`."""
    for name in (*file.parts, home):
        if student := from_platform(name):
            return student
    first, in_folder = file.parts[0], len(file.parts) > 1
    name = tidy(first) if in_folder and not is_zip(first) else bare_name(first)
    is_nobody = name in not_names or (in_folder and name in COURSE_FOLDERS)
    return Student(tidy(home) if is_nobody else name)


def _sort_out(
    files: list[File], owner: Callable[[File], Student], limits: Limits, found: Found
) -> None:
    """Add the code to `found`, and one other file of each student who handed in no code."""
    modules: dict[object, dict[str, File]] = defaultdict(dict)
    owners = [owner(file) for file in files]
    is_code = [_is_code(file, limits) for file in files]
    seen = {student.key for student, code in zip(owners, is_code, strict=True) if code}
    for file, student, code in zip(files, owners, is_code, strict=True):
        name, beside = file.parts[-1], modules[file.parts[:-1], student.id]
        if name.endswith(".py"):  # Canvas puts the student and two numbers before its real name
            beside[re.sub(rf".*?_{student.id}_\d+_", "", name) if student.id else name] = file
        stray = len(file.parts) == 1 and len(files) > 1 and not student.id
        if code or file.problem:
            found.submissions.append(Submission(student, file, beside))
        elif student.key in seen or (stray and not name.lower().endswith(_MEANT_AS_WORK)):
            found.ignored.append(file.shown)
        else:
            seen.add(student.key)
            problem = "It is not a notebook or a .py file. Ask for the .ipynb itself."
            found.submissions.append(Submission(student, replace(file, open=None, problem=problem)))


def _is_code(file: File, limits: Limits) -> bool:
    name = file.parts[-1]
    if _CODE.search(name):
        return True
    if Path(name).suffix.lower() in ("", ".txt", ".json"):  # what browsers rename a notebook to
        with suppress(Unreadable):
            return b'"nbformat"' in file.read(limits)
    return False
