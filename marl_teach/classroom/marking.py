"""Grading a class: every file in a process of its own, and then each student's total.

Results are saved as they come, so that a run that is interrupted can carry on where it stopped.
"""

import hashlib
import json
import re
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

import marl_teach
from marl_teach.classroom.files import Unreadable, at_most
from marl_teach.classroom.process import Limits, Session, Stopped, run_all
from marl_teach.classroom.program import Program
from marl_teach.classroom.scheme import Check, Scheme
from marl_teach.classroom.students import Student, grouped
from marl_teach.classroom.submissions import Submission, read_program
from marl_teach.runtime.files import write_atomically
from marl_teach.runtime.notebook import progress_bar

MAX_PROBLEMS = 20  # listed for one file
_AFTER_A_STOP = {
    "timeout": " Does a loop never end?",
    "deadline": " Remove or shorten what runs for long, and hand it in again.",
}
VERSION = 2
UNCHECKED = "missing-extra"  # the tag of an answer that this machine could not judge
NO_ANSWERS = "No answers were found in it: it defines nothing with the name of an exercise."
_NO_EXTRA = Unreadable(
    "Some answers could not be checked on the grader's machine.",
    "Install the extra that their feedback names, and grade again.",
)


@dataclass
class Mark:
    """What one check made of one answer."""

    score: float
    max_score: float
    status: str  # "passed", "failed" or "not attempted"
    message: str
    tag: str = ""
    hidden: bool = False

    @property
    def for_student(self) -> str:
        """The message, unless it would give a hidden check's cases away."""
        if not self.hidden or self.status == "passed":
            return self.message
        return "This answer did not pass the instructor's further check."


@dataclass
class Grade:
    """The result of one file. With no `marks` it could not be graded, and `problems` says why."""

    student: Student
    file: str
    lessons: list[str] = field(default_factory=list)
    marks: dict[str, Mark] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    key: str = ""  # the name under which the journal has its pictures
    doubt: str = ""  # why its marks, if it has any, may not be the student's due
    advice: str = ""  # what to do about the first problem, which is not for the student to read
    has_answers: bool = True  # False if it could be read, and defines no exercise's name
    imports: set[str] = field(default_factory=set)  # the student's other files that it may import

    @property
    def for_instructor(self) -> list[str]:
        """The problems, with the advice."""
        first = [f"{problem} {self.advice}".rstrip() for problem in self.problems[:1]]
        return first + self.problems[1:]

    @property
    def is_graded(self) -> bool:
        """Whether it has a score. If not, it gets a blank, and never 0."""
        return bool(self.marks) and all(mark.tag != UNCHECKED for mark in self.marks.values())

    @property
    def score(self) -> float:
        return round(sum(mark.score for mark in self.marks.values()), 2)

    @property
    def max_score(self) -> float:
        return sum(mark.max_score for mark in self.marks.values())


def mark_program(program: Program, checks: Sequence[Check], limits: Limits) -> dict[str, Any]:
    """Run the code and its checks. An answer keeps its best mark, as it does in a notebook.

    The result is plain JSON: "marks", "problems", and under "pictures" the frames of each.
    """
    marks: dict[str, Mark] = {}
    frames: dict[str, Any] = {}
    end = len(program.statements)
    moments = {check.name: program.moments_for(check.name) for check in checks}
    files = sorted({check.file for check in checks})
    with closing(Session(program, list(moments), limits, files)) as session:
        for moment, check in product(sorted({end}.union(*moments.values())), checks):
            best = marks.get(check.label)
            if moment not in moments[check.name] or (best and best.status == "passed"):
                continue
            mark, is_illustrated = _judge(session, check, moment)
            if session.is_waiting:
                moments[check.name].append(end)
            if best and not _replaces(mark, best, is_last=moment == end):
                continue
            marks[check.label], frames[check.label] = _naming_text_cell(mark, check, program), {}
            if is_illustrated and not check.hidden:
                with suppress(Stopped):  # the picture is lost, but not the score
                    shown = session.ask({"do": "illustrate"}, limits.seconds, moment)
                    frames[check.label] = shown.get("frames", {})
        if session.is_running:  # what goes wrong below the last check is still worth telling
            with suppress(Stopped):
                session.ask({"do": "greet"}, limits.seconds)
    return {
        "marks": {check.label: vars(marks[check.label]) for check in checks},
        "problems": at_most(MAX_PROBLEMS, session.problems, "There were {} more problems."),
        "pictures": frames,
    }


def _replaces(new: Mark, old: Mark, is_last: bool) -> bool:
    """Of two equal marks the newer counts, unless a later exercise's helper made it crash."""
    if new.tag == "deadline":
        return False
    if new.score != old.score:
        return new.score > old.score
    return not (is_last and old.status == "failed" and new.tag == "exception")


def _naming_text_cell(mark: Mark, check: Check, program: Program) -> Mark:
    """Say so, if an answer or a name that it lacks is in a cell that was turned into text."""
    lacks = re.findall(r"name '(\w+)' is not defined", mark.message)
    is_absent = mark.tag in ("missing", "not-attempted")
    for name in [check.name] if is_absent else lacks:
        if cell := program.in_text.get(name):
            cure = f"`{name}` is in {cell}, so it never runs. Change that cell's type to Code."
            if is_absent:
                return replace(mark, status="failed", tag="text-cell", message=cure)
            return replace(mark, message=f"{mark.message}\n{cure}")
    return mark


def _judge(session: Session, check: Check, moment: int) -> tuple[Mark, bool]:
    """One check's mark, and whether it has a picture. Whatever goes wrong costs only that mark."""

    def nothing(tag: str, message: str, status: str = "failed") -> tuple[Mark, bool]:
        return Mark(0, check.points, status, message, tag, check.hidden), False

    # A check has the time that it has in a notebook, scaled as the limit was.
    seconds = check.seconds * session.limits.seconds / Limits.seconds
    request = {"do": "check", "file": check.file, "name": check.name}
    try:
        reply = session.ask(request, seconds, moment)
    except Stopped as stop:
        return nothing(stop.kind, f"This answer {stop}.{_AFTER_A_STOP.get(stop.kind, '')}")
    if "error" in reply:
        return nothing("exception", f"The check could not use this answer: {reply['error']}")
    cause = session.why_missing(check.name)
    if "missing" in reply and cause:
        return nothing("not-defined", f"`{check.name}` could not be defined. {cause}")
    if "missing" in reply:
        advice = "An answer is found by its name, so keep the one that the exercise gave it."
        return nothing("missing", f"There is no `{check.name}`. {advice}", "not attempted")
    is_illustrated = reply.pop("illustrated")
    return Mark(max_score=check.points, hidden=check.hidden, **reply), is_illustrated


class Journal:
    """A folder with one JSON file a result, named by a hash of all that the result depends on."""

    def __init__(self, folder: Path, conditions: object) -> None:
        self.folder, self._conditions = folder, (marl_teach.__version__, conditions)
        self.resumed: set[str] = set()  # the keys of the results that an interrupted run had left
        self._used: set[str] = set()

    def key(self, *work: object) -> str:
        """The name for the result of this work, under these conditions."""
        return hashlib.sha256(ascii((self._conditions, work)).encode()).hexdigest()[:32]

    def get(self, key: str) -> dict[str, Any] | None:
        """The saved result; None if there is none, or it cannot be used."""
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            saved = json.loads((self.folder / f"{key}.json").read_bytes())
            if saved["version"] == 1:
                saved["result"]["pictures"] = saved["result"].pop("films", {})
            return saved["result"] if saved["version"] in (1, VERSION) else None
        return None

    def get_or_make(self, key: str, make: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """The saved result, or else a new one, which is then saved."""
        self._used.add(key)
        if result := self.get(key):
            self.resumed.add(key)
            return result
        result = make()
        text = json.dumps({"version": VERSION, "result": result})
        write_atomically(self.folder / f"{key}.json", text, overwrite=True)
        return result

    def forget(self) -> None:
        """Once a run is complete, the next one starts afresh."""
        for key in self._used:
            (self.folder / f"{key}.json").unlink(missing_ok=True)
        with suppress(OSError):
            self.folder.rmdir()


def grade_file(submission: Submission, scheme: Scheme, limits: Limits, journal: Journal) -> Grade:
    """Run one file and its checks, unless the journal has the result already."""
    student, file = submission.student, submission.file.shown
    try:
        program = read_program(submission, scheme.data)
    except Unreadable as error:
        return Grade(student, file, problems=[error.cause], advice=error.advice)
    checks = scheme.for_names(program.names)
    if not checks:
        if others := {*submission.lessons} - {"", *scheme.only}:
            cause = f"It answers {min(others)}, which is not part of this assignment."
            return Grade(student, file, problems=[cause], has_answers=False)
        problems = [NO_ANSWERS, *program.problems[:3]]
        advice = "If the exercises are your own, name their folder with --course."
        return Grade(student, file, problems=problems, advice=advice, has_answers=False)

    data = sorted((name, each.version) for name, each in submission.data.items())
    key = journal.key(file, checks, program.cells, program.modules, data)

    def run() -> dict[str, Any]:
        try:
            return mark_program(program, checks, limits)
        except ChildProcessError as error:
            return {"problems": [str(error)]}

    result = journal.get_or_make(key, run)
    marks = {label: Mark(**mark) for label, mark in result.get("marks", {}).items()}
    lessons = sorted({check.lesson for check in checks})
    grade = Grade(student, file, lessons, marks, result["problems"], key)
    doubt = _NO_EXTRA if marks and not grade.is_graded else submission.doubt
    if doubt:
        grade.doubt, grade.advice = doubt.cause, doubt.advice
        grade.problems.insert(0, doubt.cause)
    named = {*re.findall(r"\w+", " ".join(program.cells.values()))}
    for name, each in submission.data.items():
        is_in_package = "/" in name and name.endswith(".py") and name.split("/")[0] in named
        if name in program.modules or is_in_package:
            grade.imports.add(each.shown)
    return grade


def grade_class(
    submissions: Sequence[Submission], scheme: Scheme, limits: Limits, journal: Journal
) -> tuple[list[Grade], bool]:
    """Each file's grade in the order given, and whether Ctrl+C left some files without one.

    A file that only serves another is left out.
    """
    finished: dict[Submission, Grade] = {}

    def task(submission: Submission) -> None:
        finished[submission] = grade_file(submission, scheme, limits, journal)
        bar.update()

    interrupted = False
    try:
        with progress_bar("Grading", len(submissions), "files") as bar:
            run_all(task, submissions, limits)
    except KeyboardInterrupt:
        interrupted = True
    grades = [finished[each] for each in submissions if each in finished]
    imported = {file for grade in grades for file in grade.imports}
    helpers = set()
    for own in grouped(grades, lambda grade: grade.student.key):
        notebooks = [grade for grade in own if grade.file not in imported]
        helpers |= {grade.file for grade in own if _is_helper(grade, own, notebooks)}
        _note_duplicates([grade for grade in own if grade.file not in helpers])
    return [grade for grade in grades if grade.file not in helpers], interrupted


def _is_helper(file: Grade, own: list[Grade], notebooks: list[Grade]) -> bool:
    """Whether a file only serves the student's others. Nothing imports the `notebooks`."""
    if not file.has_answers:
        return any(grade.marks for grade in own)

    def earns_as_much(notebook: Grade) -> bool:
        return all(
            label in notebook.marks and notebook.marks[label].score >= mark.score
            for label, mark in file.marks.items()
        )

    # The answers may be in a module, and earn their points in the notebook that imports it.
    users = [grade for grade in notebooks if file.file in grade.imports]
    return bool(file.marks) and any(map(earns_as_much, users))


def _note_duplicates(own: list[Grade]) -> None:
    """Add a problem to each of a student's files whose lesson they also handed in elsewhere."""
    for grade in own:
        rivals = {other.file for other in own if {*other.lessons} & {*grade.lessons}} - {grade.file}
        if rivals:
            others = ", ".join(sorted(rivals)[:5])
            note = f"Duplicate: {grade.student.label} has more than one submission. See {others}."
            grade.problems.insert(1 if grade.advice else 0, note)  # advice is about the first


@dataclass
class Record:
    """All of one student's files, and what they earn on the checks that count."""

    student: Student
    grades: list[Grade]
    checks: Sequence[Check]
    marks: dict[str, Mark] = field(default_factory=dict)  # from the best file for each lesson
    why_not: str = ""  # for the instructor: why the total cannot be known

    @property
    def earned(self) -> float:
        return round(sum(mark.score for mark in self.marks.values()), 2)

    @property
    def score(self) -> float | None:
        """What was earned, unless that would be a guess."""
        return None if self.why_not else self.earned

    @property
    def out_of(self) -> float:
        return sum(check.points for check in self.checks)

    @property
    def lessons(self) -> str:
        return ", ".join(sorted({check.lesson for check in self.checks}))

    @property
    def missing(self) -> list[str]:
        """The lessons that count, and that none of the files answers."""
        return sorted({check.lesson for check in self.checks if check.label not in self.marks})


def totals(grades: Sequence[Grade], scheme: Scheme, keep_best: bool) -> list[Record]:
    """Add up each student's marks on the scheme's lessons, or else on those that they handed in."""
    records = []
    for own in grouped(grades, lambda grade: grade.student.key):
        counted = scheme.only or {lesson for grade in own for lesson in grade.lessons}
        records.append(add_up(own, scheme.for_lessons(counted), keep_best))
    return records


def add_up(grades: list[Grade], checks: Sequence[Check], keep_best: bool) -> Record:
    """One student's record. `keep_best` settles rival files, but not work that was not judged."""
    record = Record(grades[0].student, grades, checks)
    doubts = [f"{grade.file} could not be graded" for grade in grades if not grade.marks]
    for lesson in dict.fromkeys(check.lesson for check in checks):
        labels = [check.label for check in checks if check.lesson == lesson]
        by_score = {
            sum(grade.marks[label].score for label in labels): grade
            for grade in grades
            if lesson in grade.lessons
        }
        if by_score:
            record.marks |= {label: by_score[max(by_score)].marks[label] for label in labels}
        if len(by_score) > 1:
            doubts.append("two submissions have different scores; remove one, or pass --keep-best")
    if unsure := [grade for grade in grades if grade.doubt]:
        record.why_not = f"of {unsure[0].file}: {unsure[0].doubt.rstrip('.')}"
    elif doubts and not (keep_best and record.marks):
        record.why_not = doubts[0]
    return record
