"""`marl-teach grade`: grade one notebook, a learner's folder or a whole class.

`tournament` takes the same paths and limits, and `verify` the same limits.
"""

import argparse
import glob
import json
import math
import os
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from marl_teach.classroom.files import ASK_FOR_ENCODING, is_legible
from marl_teach.classroom.gradebook import Gradebook
from marl_teach.classroom.marking import Grade, Journal, Record, grade_class, totals
from marl_teach.classroom.process import DEADLINE, Limits
from marl_teach.classroom.reports import FILLED, Output, as_json, gradescope_results, summary
from marl_teach.classroom.scheme import Scheme
from marl_teach.classroom.students import Student
from marl_teach.classroom.submissions import NothingFound, Submission, find_submissions
from marl_teach.grading.catalog import learner_folder
from marl_teach.runtime.files import write_atomically

NOT_A_SANDBOX = (
    "This runs the students' code with your own rights. It is not a security sandbox: "
    "docs/instructors.md says how to contain it."
)


def positive(text: str) -> float:
    """An option's value that must be a number above 0."""
    if not 0 < (value := float(text)) < math.inf:
        raise argparse.ArgumentTypeError(f"give a number above 0, not {text}")
    return value


def count(text: str) -> int:
    """An option's value that must be a whole number above 0."""
    positive(text)
    return int(text)


def path(text: str) -> Path:
    """An option's value that is a path, which may start with ~."""
    return Path(os.path.expanduser(text))


def encoding(name: str) -> str:
    """An option's value that must name a way of saving text."""
    try:
        "a".encode(name)
    except LookupError:
        problem = f"{name} is not an encoding, as gbk and cp1252 are"
        raise argparse.ArgumentTypeError(problem) from None
    return name


def add_paths(parser: argparse.ArgumentParser) -> None:
    """The submissions, whose they are, their --encoding, and --json."""
    parser.epilog = NOT_A_SANDBOX
    what = "notebooks, .py files, folders, or the zip from Canvas or Moodle"
    parser.add_argument("paths", nargs="+", type=path, metavar="PATH", help=what)
    for flag, meaning in [("--one-student", "one student's"), ("--several-students", "shared")]:
        explained = f"where the grader asks: this folder, name or file is {meaning}"
        parser.add_argument(flag, action="append", default=[], metavar="NAME", help=explained)
    legacy = "of any file, or name in a zip, that is not in Unicode: gbk or cp1252, say"
    parser.add_argument("--encoding", type=encoding, metavar="NAME", help=legacy)
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")


def add_limits(parser: argparse.ArgumentParser) -> None:
    """What a submission may use, and how many run at once."""
    group = parser.add_argument_group("limits")
    for flag, kind, default, unit, meaning in [
        ("--timeout", positive, Limits.seconds, "SECONDS", "for a statement; checks scale with it"),
        ("--memory", positive, Limits.memory_mb, "MB", "for one submission"),
        ("--max-size", positive, Limits.file_mb, "MB", "of one file"),
        ("--jobs", count, Limits.jobs, "N", "how many run at once"),
    ]:
        explained = f"{meaning} (default: %(default)s)"
        group.add_argument(flag, type=kind, default=default, metavar=unit, help=explained)


def limits_of(args: argparse.Namespace) -> Limits:
    """The limits that were chosen."""
    return Limits(args.timeout, args.memory, args.max_size, args.jobs)


def submissions_of(
    args: argparse.Namespace, lessons: Mapping[str, str], student: str | None = None
) -> tuple[list[Submission], list[str]]:
    """What `find_submissions` finds with the options that were chosen."""
    paths = []
    for given in args.paths:  # Windows leaves it to each program to expand wildcards
        matches = [] if given.exists() else sorted(glob.glob(str(given)))
        paths += [Path(match) for match in matches] or [given]
    choices = dict.fromkeys(args.one_student, True) | dict.fromkeys(args.several_students, False)
    return find_submissions(paths, args.max_size, lessons, student, args.encoding, choices)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_paths(parser)
    add = parser.add_argument
    add_path = partial(add, type=path, metavar="FILE")
    out = "where the spreadsheet and the pages go (default: %(default)s)"
    add_path("--out", default="marl-teach-grades", metavar="DIR", help=out)
    lesson = "a lesson that counts; may be repeated (default: what each student answers)"
    add("--lesson", action="append", default=[], metavar="NN", help=lesson)
    course = "the folder with your own checks/ and hidden_checks/ (default: this one)"
    add_path("--course", metavar="DIR", help=course)
    add("--student", metavar="NAME", help="all the files are this one student's")
    add("--keep-best", action="store_true", help="of several submissions, count the best")
    add_path("--gradebook", help="fill in a Canvas or Moodle export")
    add("--column", metavar="TITLE", help="the gradebook's column for these scores")
    add_path("--gradescope", help="write one student's results.json here")
    add("--decimal-comma", action="store_true", help="write 1,5 and semicolons in grades.csv")
    add_limits(parser)
    deadline = "with --gradescope, stop then and write what was earned (default: %(default)s)"
    add("--deadline", type=positive, default=DEADLINE, metavar="SECONDS", help=deadline)


def run(args: argparse.Namespace) -> int:
    if args.column and not args.gradebook:
        raise ValueError("--column names a column of a gradebook. Give that with --gradebook.")
    if args.gradescope and args.gradescope.suffix != ".json":
        raise ValueError("--gradescope names the file to write, as in results/results.json.")
    limits, scheme = limits_of(args), Scheme(args.course or learner_folder(), args.lesson)
    limits = limits.ending_in(args.deadline) if args.gradescope else limits
    gradebook = Gradebook(args.gradebook, args.column, args.encoding) if args.gradebook else None
    student = args.student or ("student" if args.gradescope else None)
    try:
        submissions, ignored = submissions_of(args, scheme.lesson_of, student)
    except NothingFound as error:
        if not args.gradescope:
            raise
        print(error, file=sys.stderr)  # an upload with no code still needs its results
        nothing = Record(Student("student"), [], scheme.for_lessons(scheme.only))
        write_atomically(args.gradescope, gradescope_results(nothing), overwrite=True)
        return 0
    if gradebook and not scheme.only:
        _agree_on_lessons(submissions, scheme, gradebook)

    output = Output(args.out)
    journal = Journal(args.out / "unfinished", (limits, scheme.fingerprint()))
    grades, interrupted = grade_class(submissions, scheme, limits, journal)
    records = totals(grades, scheme, args.keep_best)
    if gradebook and not (scheme.only or interrupted):  # running may show more than a glance did
        _agree_on_lessons(grades, scheme, gradebook)
    print(json.dumps(as_json(grades), indent=1) if args.json else summary(grades))

    notes = ["", *_remarks(ignored, records, len(journal.resumed))]
    if interrupted and output.has_results:
        notes.append(f"The results in {args.out} are an earlier run's, and are untouched.")
    else:
        if earlier := output.keep_earlier():
            notes.append(f"The results of the run before are kept in {earlier}")
        output.save_class(records, journal, args.decimal_comma)
        notes.append(f"The spreadsheet, overview and feedback are in {args.out}")
    if interrupted:
        notes.append("Interrupted. Run the same command again to grade the rest.")
    else:
        if gradebook:
            notes += gradebook.fill(records, max(record.out_of for record in records))
            notes.append(f"The gradebook to upload is {output.save(FILLED, gradebook.to_bytes())}")
        if args.gradescope:
            write_atomically(args.gradescope, gradescope_results(records[0]), overwrite=True)
        journal.forget()
    print(*notes, sep="\n", file=sys.stderr, flush=True)
    return 130 if interrupted else 0


def _agree_on_lessons(
    files: Sequence[Submission | Grade], scheme: Scheme, gradebook: Gradebook
) -> None:
    """Stop unless the work shows what a column is out of, whoever else might have handed in."""
    sent: dict[Student, set[str]] = defaultdict(set)
    students = {file.student.key: file.student for file in files}
    for file in files:
        sent[students[file.student.key]] |= {*file.lessons} - {""}
    readings = {", ".join(sorted(each)): student for student, each in sent.items() if each}
    every = set().union(*sent.values())
    rows, whole = gradebook.count_rows_of(sent), len(gradebook.roster.people)
    points = sum(check.points for check in scheme.for_lessons(every))
    is_settled = points == gradebook.maximum or (len(every) == 1 and every == scheme.own_lessons)
    if len(readings) > 1:
        why = "; ".join(f"{who.label} handed in {what}" for what, who in [*readings.items()][:4])
    elif every and 0 < 2 * rows <= whole and not is_settled:
        why = f"this is the work of {rows} of its {whole} students, and more may have been set"
    else:
        return
    raise ValueError(
        f"Which lessons the gradebook's column is for is not certain: {why}. "
        f"Name each that counts, as in: {' '.join(f'--lesson {each}' for each in sorted(every))}"
    )


def _remarks(ignored: list[str], records: list[Record], resumed: int) -> Iterator[str]:
    """What the table does not show: what was left out, and what was not run again."""
    if ignored:
        more = f" and {len(ignored) - 10} more" if len(ignored) > 10 else ""
        yield f"Nobody's work, so ignored: {', '.join(ignored[:10])}{more}"
    if len({record.lessons for record in records if record.checks}) > 1:
        yield (
            "Students handed in different lessons, and each total is for the student's own. "
            "For totals that can be compared, pass --lesson for each lesson that counts."
        )
    if unread := [each.student.name for each in records if not is_legible(each.student.name)]:
        yield f"The name {unread[0]} could not be read: it is not in UTF-8. {ASK_FOR_ENCODING}"
    if resumed:
        yield f"Results kept from the run that was interrupted: {resumed}."
