"""The results of a run: a table, JSON, a spreadsheet, web pages and Gradescope's format.

Each page is a single file. Their folder is marked as ours, so nobody else's files are ever moved.
"""

import csv
import io
import json
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import jinja2

from marl_teach.arena.driver import drive
from marl_teach.arena.rendering import render_picture
from marl_teach.classroom.files import MARKER, tidy
from marl_teach.classroom.marking import UNCHECKED, Grade, Journal, Mark, Record
from marl_teach.classroom.students import Student, grouped
from marl_teach.classroom.tournament import ClassTournament, Game, TournamentRules
from marl_teach.drawing.pictures import to_picture
from marl_teach.envs.boards import Position
from marl_teach.grading.result import LOOKS, card, prose
from marl_teach.runtime.files import as_text, write_atomically
from marl_teach.viewers.modules import link, pack, style

TEMPLATES = Path(__file__).parent / "templates"
_jinja = jinja2.Environment(
    loader=jinja2.FileSystemLoader(TEMPLATES), autoescape=True, trim_blocks=True
)
FILLED = "gradebook-filled.csv"
_RESULTS = (FILLED, "grades.csv", "overview.html", "feedback", "gradescope")
_RESERVED_ON_WINDOWS = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)
MAX_FRAMES, MAX_BYTES = 3_000, 20_000_000  # for all the replays of a game that is not a board game
FRAMES_A_GAME = 100


def table(rows: Sequence[Sequence[str]]) -> str:
    """Rows of text in aligned columns.

    >>> print(table([["Student", "Score"], ["Ada", "7"]]))
    Student  Score
    Ada      7
    """
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def summary(grades: Sequence[Grade]) -> str:
    """Each student's scores in the order of the course, and below them each file's problems."""
    rows = [["Student", "Lesson", "Score", "Still to pass"]]
    for own in grouped(grades, lambda grade: grade.student.key):
        for grade in sorted(own, key=lambda grade: grade.lessons):
            score = f"{grade.score:g} / {grade.max_score:g}" if grade.is_graded else "not graded"
            left = [label for label, mark in grade.marks.items() if mark.status != "passed"]
            to_pass = "all" if left and len(left) == len(grade.marks) else ", ".join(left)
            rows.append([grade.student.label, ", ".join(grade.lessons), score, to_pass])
    lines = table(rows).split("\n")
    for grade in (grade for grade in grades if grade.for_instructor):
        lines += ["", f"{grade.file}:", *(f"  {tidy(problem)}" for problem in grade.for_instructor)]
    return "\n".join(lines)


def as_json(grades: Sequence[Grade]) -> list[dict[str, Any]]:
    """What `marl-teach grade --json` prints: one entry a file."""
    return [
        {
            "student": grade.student.name,
            "file": grade.file,
            "score": grade.score,
            "max_score": grade.max_score,
            "exercises": {
                label: vars(mark) | {"passed": mark.status == "passed"}
                for label, mark in grade.marks.items()
            },
            "problems": grade.for_instructor,
            "graded": grade.is_graded,
            "lessons": grade.lessons,
            "student_id": grade.student.id,
        }
        for grade in grades
    ]


def as_csv(grades: Sequence[Grade], decimal_comma: bool = False) -> str:
    """One row a file and one column an exercise. What was not graded is blank, and never 0."""

    def number(value: float) -> str:
        return f"{value:g}".replace(".", "," if decimal_comma else ".")

    labels = list(dict.fromkeys(label for grade in grades for label in grade.marks))
    text = io.StringIO()
    text.write("\ufeff")  # without it, Excel garbles every accent
    # Quoting all text keeps a name with a semicolon in one cell, whatever Excel splits rows on.
    writer = csv.writer(text, delimiter=";" if decimal_comma else ",", quoting=csv.QUOTE_ALL)
    writer.writerow(["student", "student_id", "file", "score", "max_score", *labels, "problems"])
    for grade in grades:
        who = [as_text(grade.student.name), grade.student.id, as_text(grade.file)]
        total = [number(n) if grade.is_graded else "" for n in (grade.score, grade.max_score)]
        scores = {name: mark.score for name, mark in grade.marks.items() if mark.tag != UNCHECKED}
        each = [number(scores[label]) if label in scores else "" for label in labels]
        writer.writerow([*who, *total, *each, as_text(" ".join(grade.for_instructor))])
    return text.getvalue()


def render(name: str, title: str, data: Any = None, **values: Any) -> str:
    """Fill the template `name`.html. If there is `data`, `name(data)` in replays.js draws it."""
    if data:
        values |= {"js": link(TEMPLATES / "replays.js"), "data": pack(data), "name": name}
    return _jinja.get_template(f"{name}.html").render(title=title, css=style(), **values)


def feedback_page(record: Record, journal: Journal) -> str:
    """What `mt.check` would have told the student, for each answer in each of their files."""
    files = []
    boxes: list[dict[str, Any]] = []
    for grade in record.grades:
        pictures, cards = (journal.get(grade.key) or {}).get("pictures", {}), []
        for label, mark in grade.marks.items():
            body = prose(mark.for_student)
            if pictures.get(label):
                body += f'<div class="pictures" data-pictures="{len(boxes)}"></div>'
                boxes.append(pictures[label])
            sign, color = LOOKS[mark.status]
            cards.append(card(f"{sign} {label}: {mark.score:g} of {mark.max_score:g}", body, color))
        files.append((grade, cards))
    title = f"Feedback for {record.student.label}"
    return render("feedback", title, boxes, files=files, record=record)


def overview_page(records: Sequence[Record], links: Sequence[str]) -> str:
    """Which exercises were hardest and which misconceptions commonest, with a link a student."""
    exercises: dict[str, Counter[str]] = defaultdict(Counter)
    mistakes: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
    for record in records:
        for label, mark in record.marks.items():
            exercises[label][mark.status] += 1
            if mark.status == "failed":
                mistakes[label, mark.tag].append((record.student.label, mark.message))
    scores = [record.score for record in records if record.score is not None]
    return render(
        "overview",
        "The class",
        records=records,
        links=zip(records, links, strict=True),
        scores=scores,
        median=statistics.median(scores or [0]),
        totals={record.out_of for record in records if record.score is not None},
        exercises=sorted(exercises.items(), key=lambda pair: pair[1]["passed"] / pair[1].total()),
        mistakes=sorted(mistakes.items(), key=lambda pair: -len(pair[1])),
        prose=prose,
    )


class Output:
    """Where one run's results go. Those of the run before move to `earlier/`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if folder.is_file():
            raise ValueError(f"{folder} is a file. Name a new folder with --out.")
        is_free = not folder.exists() or not any(folder.iterdir())
        if not (is_free or (folder / MARKER).exists()):
            raise ValueError(f"{folder} holds other files. Name a new folder with --out.")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / MARKER).touch()
        except OSError as error:
            advice = "Name another folder with --out."
            raise OSError(f"{folder} cannot be written: {error.strerror}. {advice}") from error

    @property
    def has_results(self) -> bool:
        """Whether an earlier run left its results here."""
        return (self.folder / "grades.csv").exists()

    def keep_earlier(self) -> Path | None:
        """Move any results that are here into a new folder, and return that."""
        places = (self.folder / "earlier" / f"run-{number}" for number in count(1))
        place = next(place for place in places if not place.exists())
        for old in (self.folder / name for name in _RESULTS if (self.folder / name).exists()):
            try:
                place.mkdir(parents=True, exist_ok=True)
                old.rename(place / old.name)
            except PermissionError as error:
                advice = "If it is open in Excel, close it, then run the same command again."
                raise OSError(f"{old} cannot be moved. {advice}") from error
        return place if place.exists() else None

    def save(self, name: str, content: str | bytes) -> Path:
        """Write one file of the results."""
        data = content.encode("utf-8", "replace") if isinstance(content, str) else content
        return write_atomically(self.folder / name, data)

    def save_class(self, records: Sequence[Record], journal: Journal, decimal_comma: bool) -> None:
        """Write the spreadsheet, the overview and each student's own files."""
        names = _file_names([record.student for record in records])
        for record, name in zip(records, names, strict=True):
            self.save(f"feedback/{name}.html", feedback_page(record, journal))
            if not any(grade.doubt for grade in record.grades):  # that format has no blank
                self.save(f"gradescope/{name}/results.json", gradescope_results(record))
        self.save("overview.html", overview_page(records, names))
        grades = [grade for record in records for grade in record.grades]
        self.save("grades.csv", as_csv(grades, decimal_comma))


def _file_names(students: Sequence[Student]) -> list[str]:
    """A different name for each student, that any file system will take.

    >>> _file_names([Student("a/b"), Student("A?B"), Student("Con")])
    ['a_b', 'A_B (2)', 'Con (3)']
    """
    names: dict[str, str] = {}
    for student in students:
        name = re.sub(r"[^\w-]+", "_", f"{student.name[:50]} {student.id}".strip())
        if name.casefold() in names or _RESERVED_ON_WINDOWS.fullmatch(name):
            name += f" ({len(names) + 1})"
        names[name.casefold()] = name
    return list(names.values())


def gradescope_results(record: Record) -> str:
    """One student's `results.json`. Gradescope needs a score, so of duplicates the best counts."""
    tests = []
    for check in record.checks:
        absent = Mark(0, check.points, "not attempted", f"No file answers {check.lesson}.")
        mark = record.marks.get(check.label, absent)
        tests.append(
            {
                "name": check.label,
                "score": mark.score,
                "max_score": mark.max_score,
                "status": "passed" if mark.status == "passed" else "failed",
                "output": mark.for_student,
                "visibility": "after_published" if check.hidden else "visible",
                "output_format": "text",  # or Gradescope reads each "output" as HTML
            }
        )
    lines = [f"{grade.file}: {text}" for grade in record.grades for text in grade.problems]
    if not record.grades:
        lines.append("There is no notebook or .py file in this upload. Upload the .ipynb itself.")
    if record.missing:
        lines.append(f"No answers were found for {', '.join(record.missing)}.")
    results = {"score": record.earned, "output": "\n".join(lines), "tests": tests}
    return json.dumps(results | {"output_format": "text"}, indent=1)


class Replays:
    """Board games in a form small enough for thousands to share a page.

    A whole picture for each move would be too heavy. So the page gets the empty board, and a list
    of `steps`: the shapes that a move adds, which are the same whenever that move is made.
    """

    def __init__(self, start: Position) -> None:
        self.start, self.board = start, to_picture(start.scene())
        self.steps: list[list[dict[str, Any]]] = []
        self._numbers: dict[object, int] = {}

    def add(self, moves: Sequence[int]) -> list[int]:
        """The number of the step for each move."""
        position, numbers = self.start, []
        for turn, move in enumerate(moves):
            cell, before, position = position.cell(move), position, position.play(move)
            kind = turn % 2, cell, position.winning_line()
            if kind not in self._numbers:
                old = {shape.key for shape in before.scene().shapes}
                new = [shape for shape in position.scene(cell).shapes if shape.key not in old]
                self._numbers[kind] = len(self.steps)
                self.steps.append(to_picture(new)["shapes"])
            numbers.append(self._numbers[kind])
        return numbers


def _frames(rules: TournamentRules, game: Game) -> list[dict[str, Any]]:
    """Any game, played again and rendered. Empty if it cannot be, or does not repeat itself."""
    every = len(game.moves) // FRAMES_A_GAME + 1
    with suppress(Exception):
        driver = drive(rules.make())
        driver.reset(game.seed)
        frames = [{"step": 0, "picture": render_picture(driver)}]
        for step, move in enumerate(game.moves, 1):
            driver.step(driver.restore(move))
            if step % every == 0 or step == len(game.moves):
                frames.append({"step": step, "picture": render_picture(driver)})
        driver.env.close()
        return frames if game.forfeit or rules.returns(driver) == game.returns else []
    return []


def tournament_page(tournament: ClassTournament, notes: Sequence[str]) -> str:
    """The standings, the cross table and the replays."""
    rules, standings = tournament.rules, tournament.standings()
    order = [row["number"] for row in standings]
    games = [dict(vars(game)) for game in tournament.games]
    names = [each.name for each in tournament.entrants]
    data: dict[str, Any] = {"names": names, "order": order, "games": games}
    data |= {"rated": tournament.is_rated, "team": rules.is_team}
    if rules.word:
        replays = Replays(rules.make().position)
        for game in games:
            game["steps"] = replays.add(game["moves"])
        data |= {"board": replays.board, "steps": replays.steps}
    else:
        count = size = 0  # the best agents' games come first, for as long as there is room
        for game in sorted(games, key=lambda g: order.index(g["first"]) + order.index(g["second"])):
            has_room = count < MAX_FRAMES and size < MAX_BYTES
            frames = _frames(rules, Game(**game)) if has_room else []
            count, size = count + len(game["moves"][:FRAMES_A_GAME]), size + len(json.dumps(frames))
            game |= {"frames": frames, "moves": []}
    title = f"{rules.title} tournament"
    return render("tournament", title, data, tournament=tournament, rows=standings, notes=notes)
