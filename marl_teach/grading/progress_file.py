"""The file in the learner's folder that keeps their progress.

{"version": 1, "exercises": {"legal_moves": {"score": 1, "attempts": 2, "hints": 1}}}
"""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from marl_teach.grading.home import in_solutions, learner_folder
from marl_teach.runtime.files import set_aside, write_atomically

FILE_NAME = "marl_teach_progress.json"
VERSION = 1

Entry = dict[str, Any]


def entries() -> dict[str, Entry]:
    """What is stored, by exercise."""
    path = learner_folder() / FILE_NAME
    try:
        if path.exists():
            with _lock(path):
                return _read(path)["exercises"]
    except OSError as error:
        print(f"Your progress could not be read: {error}", file=sys.stderr)
    return {}


@contextmanager
def editing(name: str) -> Iterator[Entry]:
    """Change one exercise's entry, while any other kernel waits its turn.

    A folder that cannot be written costs a warning, and not the feedback that was asked for.
    """
    path, has_yielded = learner_folder() / FILE_NAME, False
    try:
        if not in_solutions():
            with _lock(path):
                book = _read(path)
                has_yielded = True
                yield book["exercises"].setdefault(name, {})
                write_atomically(path, json.dumps(book, indent=1), overwrite=True)
    except OSError as error:
        print(f"Your progress could not be saved: {error}", file=sys.stderr)
    if not has_yielded:
        yield {}  # an entry that is kept nowhere


def _lock(path: Path) -> FileLock:
    return FileLock(path.with_name(f".{path.stem}.lock"), timeout=10)


def _read(path: Path) -> dict[str, Any]:
    """The whole file. One that is damaged is set aside, and a new one begun."""
    if path.exists():
        try:
            book = json.loads(path.read_bytes())
            if book["version"] > VERSION:
                raise OSError(f"{path} was written by a newer marl_teach. Upgrade to use it.")
            if all(_is_sound(entry) for entry in book["exercises"].values()):
                return book
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            pass
        kept = set_aside(path, "damaged")
        print(
            f"Your progress file was damaged, and is kept as {kept.name}. "
            "Your answers are safe in their notebooks: run their checks again to count them.",
            file=sys.stderr,
        )
    return {"version": VERSION, "exercises": {}}


def _is_sound(entry: Entry) -> bool:
    counts = [entry.get("attempts", 0), entry.get("hints", 0)]
    return 0 <= entry.get("score", 0) < 1e9 and all(isinstance(n, int) and n >= 0 for n in counts)
