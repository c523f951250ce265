"""Adding up each student's files."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from marl_teach.classroom.marking import Grade, Mark
from marl_teach.classroom.scheme import Check
from marl_teach.classroom.submissions.students import Student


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
    def missing(self) -> list[str]:
        """The lessons that count, and that none of the files answers."""
        return sorted({check.lesson for check in self.checks if check.label not in self.marks})


def lessons_set(grades: Sequence[Grade]) -> set[str]:
    """The lessons that half the class handed in, or else the commonest.

    So a student who sends the wrong notebook does not raise what everybody is marked out of.
    """
    handed_in = {(grade.student.key, lesson) for grade in grades for lesson in grade.lessons}
    counts = Counter(lesson for _, lesson in handed_in)
    enough = min(len({key for key, _ in handed_in}) / 2, max(counts.values(), default=0))
    return {lesson for lesson, count in counts.items() if count >= enough}


def by_student(
    grades: Sequence[Grade], checks: Sequence[Check], keep_best: bool = False
) -> list[Record]:
    """Add up each student's marks on these checks."""
    files: dict[str, list[Grade]] = defaultdict(list)
    for grade in grades:
        files[grade.student.key].append(grade)
    return [_add_up(own, checks, keep_best) for own in files.values()]


def _add_up(grades: list[Grade], checks: Sequence[Check], keep_best: bool) -> Record:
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
    if not record.marks:
        record.why_not = doubts[0] if doubts else f"{grades[0].file} answers another lesson"
    elif doubts and not keep_best:
        record.why_not = doubts[0]
    return record
