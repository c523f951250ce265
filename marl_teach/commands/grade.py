"""`marl-teach grade`: grade one notebook, a learner's folder or a whole class."""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path

from marl_teach.classroom.batch import Batch
from marl_teach.classroom.journal import Journal
from marl_teach.classroom.marking import Grade
from marl_teach.classroom.reports import formats
from marl_teach.classroom.reports.gradebook import Gradebook
from marl_teach.classroom.reports.output import Output
from marl_teach.classroom.reports.totals import by_student, lessons_set
from marl_teach.classroom.scheme import Scheme
from marl_teach.classroom.submissions.finding import find_submissions
from marl_teach.commands import options
from marl_teach.grading.home import learner_folder
from marl_teach.runtime.files import write_atomically

FILLED = "gradebook-filled.csv"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_paths(parser)
    add = parser.add_argument
    add(
        "--out",
        type=Path,
        default="marl-teach-grades",
        metavar="DIR",
        help="where the spreadsheet and the pages go (default: %(default)s)",
    )
    add(
        "--lesson",
        action="append",
        default=[],
        metavar="NN",
        help="grade only this lesson; may be repeated (default: what each file answers)",
    )
    add(
        "--course",
        type=Path,
        metavar="DIR",
        help="the folder with your own checks/ and hidden_checks/ (default: this one)",
    )
    add("--student", metavar="NAME", help="all the files are this one student's")
    add("--keep-best", action="store_true", help="of several submissions, count the best")
    add("--gradebook", type=Path, metavar="FILE", help="fill in a Canvas or Moodle export")
    add("--column", metavar="TITLE", help="the gradebook's column for these scores")
    add("--gradescope", type=Path, metavar="FILE", help="write one student's results.json here")
    add("--decimal-comma", action="store_true", help="write 1,5 and semicolons in grades.csv")
    options.add_limits(parser)


def run(args: argparse.Namespace) -> int:
    if args.column and not args.gradebook:
        raise ValueError("--column names a column of a gradebook. Give that with --gradebook.")
    if args.gradescope and args.gradescope.suffix != ".json":
        raise ValueError("--gradescope names the file to write, as in results/results.json.")
    limits, scheme = options.limits_of(args), Scheme(args.course or learner_folder(), args.lesson)
    gradebook = Gradebook(args.gradebook, args.column, args.encoding) if args.gradebook else None
    student = args.student or ("student" if args.gradescope else None)
    with find_submissions(
        options.paths_of(args), limits, scheme.all_lessons, student, args.encoding
    ) as found:
        output = Output(args.out)
        journal = Journal(args.out / "unfinished", (limits, scheme.fingerprint()))
        batch, interrupted = Batch(scheme, limits, journal), False
        try:
            batch.run(found.submissions, args.jobs)
        except KeyboardInterrupt:
            interrupted = True

    grades = batch.grades
    lessons = set(scheme.only) or lessons_set(grades)
    points = {check.label: check.points for check in scheme.for_lessons(lessons)}
    records, out_of = by_student(grades, args.keep_best, points), sum(points.values())
    print(json.dumps(formats.as_json(grades), indent=1) if args.json else formats.summary(grades))
    output.save_class(records, journal, out_of, args.decimal_comma)

    notes = ["", *_remarks(found.ignored, grades, lessons, batch.resumed)]
    if interrupted:
        notes.append("Interrupted. Run the same command again to grade the rest.")
    else:
        if gradebook:
            notes += gradebook.fill(records, out_of)
            notes.append(f"The gradebook to upload is {output.save(FILLED, gradebook.to_bytes())}")
        else:  # one from an earlier run would no longer agree with the other results
            (args.out / FILLED).unlink(missing_ok=True)
        if args.gradescope:
            results = json.dumps(formats.for_gradescope(records[0]), indent=1)
            write_atomically(args.gradescope, results, overwrite=True)
        journal.forget(grade.key for grade in grades)
    notes.append(f"The spreadsheet, overview and feedback are in {args.out}")
    print(*notes, sep="\n", file=sys.stderr, flush=True)
    return 130 if interrupted else 0


def _remarks(
    ignored: list[str], grades: list[Grade], lessons: set[str], resumed: int
) -> Iterator[str]:
    """What the table does not show: what was left out, and what was not run again."""
    if ignored:
        more = f" and {len(ignored) - 10} more" if len(ignored) > 10 else ""
        yield f"Not code, so ignored: {', '.join(ignored[:10])}{more}"
    if strays := sorted({lesson for grade in grades for lesson in grade.lessons} - lessons):
        yield (
            f"Under half the class handed in {', '.join(strays)}, so students' totals are for "
            f"{', '.join(sorted(lessons))} only. To choose, pass --lesson for each that counts."
        )
    if resumed:
        yield f"Results kept from the run that was interrupted: {resumed}."
