"""`marl-teach verify`: see that each stub earns nothing, and each solution everything."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

from marl_teach.classroom.marking import Grade, Journal, grade_file
from marl_teach.classroom.scheme import Scheme
from marl_teach.classroom.submissions import find_submissions
from marl_teach.commands.authoring import data_for, generate, stale
from marl_teach.commands.grade import add_limits, limits_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", default=".", help="the folder that holds course/")
    parser.add_argument("--only", default="", metavar="NN", help="verify one lesson")
    add_limits(parser)


def run(args: argparse.Namespace) -> int:
    root, limits = Path(args.folder).expanduser().resolve(), limits_of(args)
    notebooks = generate(root, args.only)
    if old := stale(notebooks, data_for(notebooks)):
        raise ValueError(f"{old[0]} is missing or out of date. Run `marl-teach build` first.")
    paths = [path for path in notebooks if path.parent.name != "notebooks"]
    if not paths:
        raise ValueError(f"There is no exercises.py in {root / 'course'}, so nothing to verify.")

    scheme, faults, seen = Scheme(root), [], set()
    with tempfile.TemporaryDirectory() as scratch:
        for path in paths:  # one by one, since they are not rival submissions
            (submission,), _ = find_submissions([path], limits.file_mb)
            grade = grade_file(submission, scheme, limits, Journal(Path(scratch), None))
            name = path.relative_to(root).as_posix()
            print(f"{name}: {grade.score:g} of {grade.max_score:g}", flush=True)
            is_solution = path.parent.name == "solutions"
            faults += [f"{name}: {fault}" for fault in _faults(grade, is_solution)]
            seen |= set(grade.marks)
    for check in scheme.checks if not args.only else ():
        if Path(check.file).parent == root / "checks" and check.label not in seen:
            faults.append(f"{check.file}: no notebook has an answer to {check.name}.")
    print(*faults or ["Every stub earns nothing, and every solution everything."], sep="\n")
    return int(bool(faults))


def _faults(grade: Grade, is_solution: bool) -> Iterator[str]:
    if is_solution or not grade.marks:
        yield from grade.problems
    for label, mark in grade.marks.items():
        if is_solution and mark.status != "passed":
            yield f"the solution to {label} does not pass. {mark.message}"
        elif mark.tag == "missing":
            yield f"there is no stub for {label}."
        elif not is_solution and mark.score:
            yield (
                f"the stub of {label} earns {mark.score:g}. "
                "Are the solution's markers missing, or does the check ask too little?"
            )
