"""Grading a class: every file in a process of its own, and then each student's total."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from marl_teach.grading.classroom.cores import progress_bar, run_all
from marl_teach.grading.classroom.finding import Submission, Unreadable
from marl_teach.grading.classroom.journal import Journal
from marl_teach.grading.classroom.limits import Limits
from marl_teach.grading.classroom.marking import Grade, Mark, mark_program
from marl_teach.grading.classroom.reading import read_program
from marl_teach.grading.classroom.scheme import Check, Scheme
from marl_teach.grading.classroom.statements import Program
from marl_teach.grading.classroom.students import Student

NO_ANSWERS = (
    "No answers were found in it: it defines nothing with the name of an exercise. If the "
    "exercises are an instructor's own, name their folder with --course."
)


@dataclass
class Record:
    """All of one student's files, and their total. `score` is None if it cannot be known."""

    student: Student
    grades: list[Grade]
    counted: list[Grade]  # one for each lesson: the best, where there are several
    score: float | None
    why_not: str = ""


class Batch:
    """A run over a class. If it is interrupted, `grades` holds what was finished."""

    def __init__(self, scheme: Scheme, limits: Limits, journal: Journal) -> None:
        self.scheme, self.limits, self.journal = scheme, limits, journal
        self.resumed = 0  # how many results an interrupted run had left
        self._finished: dict[int, Grade] = {}
        self._imports: dict[str, set[str]] = {}  # the files that each file imports

    def run(self, submissions: Sequence[Submission], jobs: int) -> None:
        with progress_bar("Grading", len(submissions), "file") as advance:
            run_all(self._tasks(submissions, advance), jobs)

    @property
    def grades(self) -> list[Grade]:
        """Each file's grade, in the order given. Helper modules and the like are left out."""
        grades = [grade for _, grade in sorted(self._finished.items())]
        answered = {grade.student.key for grade in grades if grade.marks}
        importers = defaultdict(list)
        for grade in grades:
            for file in self._imports.get(grade.file, ()):
                importers[file].append(grade)

        def is_helper(grade: Grade) -> bool:
            if NO_ANSWERS in grade.problems:
                return grade.student.key in answered or grade.file in importers
            return any(  # the answers are in a module, and earn their points in the notebook
                user.student == grade.student
                and user.file not in importers
                and all(
                    label in user.marks and user.marks[label].score >= mark.score
                    for label, mark in grade.marks.items()
                )
                for user in importers.get(grade.file, ())
                if grade.marks
            )

        grades = [grade for grade in grades if not is_helper(grade)]
        rivals = defaultdict(list)
        for grade in grades:
            for lesson in grade.lessons:
                rivals[grade.student.key, lesson].append(grade.file)

        def with_rivals(grade: Grade) -> Grade:
            files = {f for lesson in grade.lessons for f in rivals[grade.student.key, lesson]}
            others = ", ".join(sorted(files - {grade.file})[:5])
            note = f"Duplicate: {grade.student.name} has more than one submission. See {others}."
            return replace(grade, problems=[note, *grade.problems]) if others else grade

        return [with_rivals(grade) for grade in grades]

    def _tasks(
        self, submissions: Sequence[Submission], advance: Callable[[], Any]
    ) -> Iterator[Callable[[threading.Event], None]]:
        def finish(number: int, grade: Grade, result: dict[str, Any]) -> None:
            grade.marks = {label: Mark(**mark) for label, mark in result.get("marks", {}).items()}
            grade.problems += result["problems"]
            self._finished[number] = grade
            advance()

        def work(
            number: int, grade: Grade, program: Program, checks: list[Check], cancel: Any
        ) -> None:
            try:
                result = mark_program(program, checks, self.limits, cancel)
            except ChildProcessError as error:
                result = {"problems": [str(error)]}
            self.journal.put(grade.key, result)
            finish(number, grade, result)

        for number, submission in enumerate(submissions):
            grade = Grade(submission.student, submission.file.shown)
            try:
                program = read_program(submission, self.limits)
            except Unreadable as error:
                finish(number, grade, {"problems": [str(error)]})
                continue
            if not (checks := self.scheme.for_names(program.names)):
                finish(number, grade, {"problems": [NO_ANSWERS, *program.problems[:3]]})
                continue
            self._imports[grade.file] = {submission.modules[name].shown for name in program.modules}
            grade.lessons = sorted({check.lesson for check in checks})
            grade.key = self.journal.key(grade.file, checks, program.cells, program.modules)
            if result := self.journal.get(grade.key):
                self.resumed += 1
                finish(number, grade, result)
            else:
                yield partial(work, number, grade, program, checks)


def lessons_set(grades: Sequence[Grade]) -> set[str]:
    """The lessons that half the class handed in, or else the commonest.

    So a student who sends the wrong notebook does not raise what everybody is marked out of.
    """
    handed_in = {(grade.student.key, lesson) for grade in grades for lesson in grade.lessons}
    counts = Counter(lesson for _, lesson in handed_in)
    enough = min(len({key for key, _ in handed_in}) / 2, max(counts.values(), default=0))
    return {lesson for lesson, count in counts.items() if count >= enough}


def by_student(
    grades: Sequence[Grade], keep_best: bool = False, labels: Collection[str] | None = None
) -> list[Record]:
    """Add up each student's marks, or those with these `labels`. A total is never a guess."""
    files: dict[str, list[Grade]] = defaultdict(list)
    for grade in grades:
        files[grade.student.key].append(grade)
    records = []
    for own in files.values():
        counted: list[Grade] = []
        why_not = ""
        for grade in sorted(own, key=lambda grade: -grade.score):
            rival = next((each for each in counted if {*each.lessons} & {*grade.lessons}), None)
            if not grade.marks:
                why_not = f"{grade.file} could not be graded"
            elif rival is None:
                counted.append(grade)
            elif rival.score != grade.score:
                why_not = "two submissions have different scores; remove one, or pass --keep-best"
        marks = [pair for grade in counted for pair in grade.marks.items()]
        scores = [mark.score for label, mark in marks if labels is None or label in labels]
        if counted and not scores:
            why_not = f"{counted[0].file} answers another lesson"
        known = scores and (keep_best or not why_not)
        total = round(sum(scores), 2) if known else None
        records.append(Record(own[0].student, own, counted, total, "" if known else why_not))
    return records
