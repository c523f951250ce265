"""Adding up each student's files."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from marl_teach.classroom.marking import Grade
from marl_teach.classroom.submissions.students import Student


@dataclass
class Record:
    """All of one student's files, and their total. `score` is None if it cannot be known."""

    student: Student
    grades: list[Grade]
    counted: list[Grade]  # one for each lesson: the best, where there are several
    score: float | None
    why_not: str = ""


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
