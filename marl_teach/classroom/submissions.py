"""Finding who handed in work, and which files are whose."""

import os
import re
import threading
import warnings
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from marl_teach.classroom.files import EMPTY, File, Unreadable, is_zip, list_files
from marl_teach.classroom.program import SCRIPT, Program, read_cells, split
from marl_teach.classroom.scheme import lessons_answered
from marl_teach.classroom.students import (
    Owners,
    Paper,
    Stamp,
    Student,
    grouped,
    original_name,
    read_stamp,
    stamps_among,
)

_CODE = re.compile(r"\.(ipynb|py)(\.txt|\.json)?$", re.I)
_MEANT_AS_WORK = (".pdf", ".html", ".htm", ".doc", ".docx", ".odt", ".rar", ".7z", ".tar", ".gz")
# These read a script and a notebook's JSON alike, and far more quickly than Python would.
_LINE = r"""(?:\n|"|\\n|; )"""
_DEFINES = re.compile(rf"{_LINE}(?:def |class |(?=\w+ ?=))(\w+)")
_IMPORTS = re.compile(rf"{_LINE} *(?:from (?=[\w.]+ import)|import |%run )(\w+(?:, \w+)*)")
_QUOTED = re.compile(r"""["'](?:\./)?([^"'/\\\n]+)(?=["'/\\])""")  # a path's first part
_CODING_LINE = re.compile(r"\A((?:.*\n)??[ \t\f]*#.*?coding[:=][ \t]*)[-\w.]+")
_GIVE_FOLDERS = "Put each student's files in a folder of their own."
_NOT_CODE = Unreadable("It is not a notebook or a .py file.", "Ask for the .ipynb itself.")
_PARSING = threading.Lock()  # silencing warnings is not safe in two threads at once


class NothingFound(ValueError):
    """There is nothing that looks like anybody's work."""


@dataclass(frozen=True, eq=False)
class Submission:
    """One file of one student's, and what they handed in with it."""

    student: Student
    file: File
    # The student's other files in its folder and below, by their paths from it: "maps/maze.txt".
    data: dict[str, File]
    lessons: Collection[str]  # that it seems to answer, before it is parsed
    doubt: Unreadable | None  # it can be run, but on a file that may be a classmate's


def find_submissions(
    paths: Sequence[Path],
    max_mb: float,
    lessons: Mapping[str, str] = {},
    student: str | None = None,
    encoding: str | None = None,
    choices: Mapping[str, bool] = {},
) -> tuple[list[Submission], list[str]]:
    """The submissions at these paths, and the names of any files that look like nobody's work.

    `lessons` has the lesson of each answer's name. If `student` is given, everything is theirs.
    `encoding` is that of any name or code that is not in Unicode. `choices` is for `Owners`.
    """
    files: dict[str, File] = {}  # a file may be given by itself, and within its folder
    for path in {path.resolve(): path for path in paths}.values():
        if not path.exists():
            raise FileNotFoundError(f"There is no file or folder called {path}.")
        for file in list_files(path, max_mb, encoding):
            files.setdefault(os.path.abspath(file.shown), file)
    papers = [_glance_at(file, lessons) for file in files.values()]
    _find_work(papers)
    owners = Owners({*lessons.values()}, choices)
    _read_stamps(papers, owners)
    if not student:
        owners.assign(papers)
    _set_students(papers, student)
    _lend([paper for paper in papers if not paper.stamp], choices)
    submissions, ignored = _sort_out(papers)
    if not submissions:
        raise NothingFound(f"There is no notebook or .py file in {', '.join(map(str, paths[:5]))}.")
    return submissions, ignored


def read_program(submission: Submission, handed_out: Mapping[str, Path] = {}) -> Program:
    """A submission's statements, with the modules that it mentions and all its data files.

    Those include the instructor's, but of two with one name the student's is the one they used.
    """
    file = submission.file
    with _PARSING, warnings.catch_warnings(action="ignore"):
        program = split(*read_cells(file.parts[-1], file.read(), file.encoding))
    program.data = {name: path.read_bytes for name, path in handed_out.items()}
    program.data |= {name: each.read for name, each in submission.data.items()}
    unread = list(program.cells.values())
    while unread:
        lines = re.findall(r"^.*(?:\bimport\b|'run').*$", unread.pop(), re.MULTILINE)
        for name in sorted({f"{word}.py" for word in re.findall(r"\w+", " ".join(lines))}):
            module = submission.data.get(name, file)
            if module is not file and name not in program.modules:
                with suppress(Unreadable):  # it is reported under its own name
                    cells, _ = read_cells(name, module.read(), module.encoding)
                    # It will be saved again as UTF-8, whatever it was.
                    program.modules[name] = _CODING_LINE.sub(r"\1utf-8", cells.get(SCRIPT, ""))
                    unread.append(program.modules[name])
    return program


def _glance_at(file: File, lessons: Mapping[str, str]) -> Paper:
    name = file.parts[-1]
    may_be_renamed = Path(name).suffix.lower() in ("", ".txt", ".json")  # as browsers do
    text = f"\n{file.text()}" if _CODE.search(name) or may_be_renamed else ""
    if not (_CODE.search(name) or '"nbformat"' in text):
        return Paper(file, False, set(), set())
    imports = {f"{each}.py" for found in _IMPORTS.findall(text) for each in found.split(", ")}
    return Paper(file, True, lessons_answered(_DEFINES.findall(text), lessons), imports)


def _find_work(papers: list[Paper]) -> None:
    """Tell the work from its helpers. If no answer is known by name, all are taken as rivals."""
    is_known = any(paper.lessons for paper in papers)
    imported = {
        (*paper.path[:-1], name) for paper in papers for name in paper.imports - {paper.path[-1]}
    }
    for paper in (paper for paper in papers if paper.is_code):
        *folder, name = paper.path  # it may be imported itself, or as a part of a package
        modules = [(*folder[:n], f"{part}.py") for n, part in enumerate(folder)]
        if imported.isdisjoint([*modules, (*folder, original_name(name))]):
            paper.is_work, paper.lessons = True, paper.lessons if is_known else {""}


def _read_stamps(papers: list[Paper], owners: Owners) -> None:
    """Find which files Canvas or Moodle named, by their own name or a folder's above them."""
    folders: dict[tuple[str, ...], dict[str, list[Paper]]] = defaultdict(lambda: defaultdict(list))
    for paper in papers:
        for depth, name in enumerate(paper.path):
            if paper.is_code or read_stamp(name):
                folders[paper.path[:depth]][name].append(paper)
    classes = set()  # the folders in which a platform's names were found
    for place in sorted(folders, key=len):  # the outermost name is the platform's
        inside = folders[place]
        # By itself, a zip of several notebooks may be a class, and a file in a named folder
        # belongs to that name.
        top = max((n for n in range(len(place)) if place[:n] in classes), default=0)
        may_stand_alone = {
            name
            for name, (first, *others) in inside.items()
            if not any(map(owners.is_name, place[max(top, len(first.file.above)) :]))
            and (name == first.path[-1] or is_zip(name))
            and sum(paper.is_work for paper in [first, *others]) < 2
        }
        for name, stamp in stamps_among(inside, may_stand_alone).items():
            classes.add(place)
            for paper in (paper for paper in inside[name] if not paper.stamp):
                is_own = len(place) + 1 == len(paper.path)
                paper.stamp = stamp if is_own else replace(stamp, file=paper.path[-1])


def _set_students(papers: list[Paper], only: str | None) -> None:
    """Those who share a name are marked, so that lists tell them apart."""
    for each in papers:
        each.student = (
            each.stamp.student if each.stamp and not only else Student(only or each.owner)
        )
    bearers = Counter({each.student.key: each.student.name.casefold() for each in papers}.values())
    for each in papers:
        each.student = replace(each.student, has_namesake=bearers[each.student.name.casefold()] > 1)


def _lend(papers: list[Paper], choices: Mapping[str, bool]) -> None:
    """In a folder that is no one student's, give each file to those whose code names it."""
    authors = {paper.student.key for paper in papers if paper.is_work}
    spare = [p for p in papers if p.student.key not in authors or p.path[-1].endswith(".py")]
    at_large = [paper for paper in papers if paper.is_work and not paper.is_in_own_folder]
    for work in grouped(at_large, lambda paper: paper.path[:-1]):
        files, users = _by_name(work[0], spare), defaultdict(list)
        for paper in work if files else ():
            for name in _mentioned(paper, files):
                if any(copy.student.key != paper.student.key for copy in files[name]):
                    users[name].append(paper)
                    paper.lent += files[name]
        for name in sorted(users):
            copies, claims = files[name], {user.student.key for user in users[name]}
            is_somebodys = any(each.names and each.lessons for each in copies)
            if len(claims) == 1 and not is_somebodys:
                for copy in copies:
                    copy.student = users[name][0].student
            elif len({copy.file.text() for copy in copies}) > 1:
                cause = f"It uses {name}, and it is not known which copy came with it."
                for user in users[name]:
                    user.file = replace(user.file, problem=Unreadable(cause, _GIVE_FOLDERS))
            elif choices.get(name) is not False and len(copies) < len(claims) + is_somebodys:
                advice = f"{_GIVE_FOLDERS} If they share it, pass --several-students {name}."
                for user in users[name]:
                    user.doubt = Unreadable(f"It uses {name}, which may be a classmate's.", advice)


def _sort_out(papers: list[Paper]) -> tuple[list[Submission], list[str]]:
    """A submission for each file of code, and for one file of each student who sent no code."""
    groups = {own[0].student.key: own for own in grouped(papers, lambda paper: paper.student.key)}
    authors = {paper.student.key for paper in papers if paper.is_work}
    lent = {copy for paper in papers for copy in paper.lent}
    # If one student's work is all that there is, every loose file is theirs.
    strays = [p for p in papers if len(authors) == 1 and not (p.is_code or p.is_in_own_folder)]
    submissions, ignored = [], []
    for paper in papers:
        file, own = paper.file, groups[paper.student.key]
        has_author = paper.student.key in authors or paper.names
        if paper in lent and not (paper.lessons and has_author):
            continue
        if not paper.is_code and file.problem in (None, EMPTY):
            is_meant = file.problem or file.parts[-1].lower().endswith(_MEANT_AS_WORK)
            is_named = paper.stamp or paper.is_in_own_folder or (paper.names and is_meant)
            if any(each.is_code for each in own) or paper is not own[0]:
                continue
            if not (is_named or len(papers) == 1):
                if not file.problem:
                    ignored.append(file.shown)
                continue
            file = replace(file, problem=file.problem or _NOT_CODE)
        beside = _by_name(paper, [*paper.lent, *strays, *own])
        data = {name: copies[-1].file for name, copies in beside.items() if copies != [paper]}
        submissions.append(Submission(paper.student, file, data, paper.lessons, paper.doubt))
    return submissions, ignored


def _by_name(paper: Paper, others: list[Paper]) -> dict[str, list[Paper]]:
    """Those in the paper's folder and below, by each path from it that they may once have had.

    Of several copies, the last is the latest upload, or else the one that still has its name.
    """
    folder, ranked = paper.path[:-1], []
    for other in dict.fromkeys(others):
        if other.path[: len(folder)] == folder and not other.file.problem:
            stamp = other.stamp or Stamp(other.student, other.path[-1])
            # Canvas numbers any file that is sent again. Elsewhere maze-1.txt is meant as it is.
            is_copy = stamp.number or re.search(r"(\.py|\(\d+\)\.\w+)$", stamp.file)
            names = {stamp.file, original_name(stamp.file) if is_copy else ""}
            for name in (name for name in names if name.strip(".")):
                latest_module = stamp.number if name.endswith(".py") else 0
                rank = latest_module, name == stamp.file, stamp.number
                ranked.append((rank, "/".join([*other.path[len(folder) : -1], name]), other))
    found = defaultdict(list)
    for _, name, other in sorted(ranked, key=lambda each: each[:2]):
        found[name].append(other)
    return found


def _mentioned(paper: Paper, files: dict[str, list[Paper]]) -> set[str]:
    """Which of the files a paper imports or has in quotes, itself or through one of them."""
    found: set[str] = set()
    unread = [paper]
    while unread:
        code = unread.pop()
        quoted = {*_QUOTED.findall(code.file.text())} | {name[:-3] for name in code.imports}
        names = {each for each in files if each in code.imports or each.split("/")[0] in quoted}
        unread += [copy for name in names - found for copy in files[name] if copy.is_code]
        found |= names
    return found
