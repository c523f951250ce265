"""Filling in a gradebook that Canvas or Moodle exported, and leaving the rest of it as it was.

Both have ids of their own for each student and assignment, so only their own file will upload.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from marl_teach.classroom.reports.csv_file import CsvFile
from marl_teach.classroom.reports.formats import as_text
from marl_teach.classroom.reports.totals import Record
from marl_teach.classroom.submissions.students import Student, words

NEW_COLUMN = "marl-teach"
_NUMBER = re.compile(r"\d+([.,]\d+)?")
_PARTICIPANT = re.compile(r"[^\d@]+?(\d+)")  # Moodle's "Participant 12", in any language
_WHO = re.compile(r"student|name|\bid\b|login|e-?mail", re.IGNORECASE)


class Gradebook:
    """An exported table. Making one finds where the scores go, so a bad file is refused early."""

    def __init__(self, path: Path, column: str | None = None, encoding: str | None = None) -> None:
        self.path, self.file = path, CsvFile(path, encoding)
        self.header, self.body = self.file.header_and_body()
        self.titles = [" ".join(title.casefold().split()) for title in self.header]
        self.first = next(n for n, title in enumerate(self.titles) if title)  # column with a title
        self.is_canvas = "sis user id" in self.titles or {"student", "id"} <= {*self.titles}
        self.id_column = self._find_id_column()
        self.is_moodle = not self.is_canvas and self.id_column is not None
        self.ids = [self._id_in(row) for row in self.body]
        # Canvas has "Points Possible", in the instructor's language, above its first student.
        above = takewhile(lambda row: self.is_canvas and not self._id_in(row), self.body)
        self.points_row = next((row for row in above if row[self.first].strip()), None)
        numbers = [cell for row in self.body for cell in row if _NUMBER.fullmatch(cell.strip())]
        marks = {mark for mark in ".," for cell in numbers if mark in cell}
        self.decimal_comma = marks == {","} or (not marks and self.file.separator == ";")
        self.column = self._find_column(column)
        self.maximum = self._find_maximum()

    def fill(self, records: Sequence[Record], out_of: float) -> list[str]:
        """Enter each total, scaled to the gradebook's maximum. Return who was left out, and why."""
        if self.points_row and self.maximum is None:
            self.points_row[self.column] = self._number(out_of)
        people = [n for n, id in enumerate(self.ids) if id or self.id_column is None]
        spellings = {n: self._spellings(self.body[n]) for n in people}
        claims: dict[int, list[Record]] = defaultdict(list)
        scaled = f", scaled to {self.maximum:g}" if self.maximum else ""
        notes = [f"{self.header[self.column]!r} gets the scores out of {out_of:g}{scaled}."]
        for record in records:
            rows = self._rows_of(record.student, spellings)
            if len(rows) == 1:
                claims[rows[0]].append(record)
            else:
                problem = f"matches {len(rows)} rows" if rows else "is not in the gradebook"
                notes.append(f"Not matched: {record.student.name} {problem}.")
        for n in people:
            row, found = self.body[n], claims.get(n, [])
            name = self._name_in(row)
            if not found:
                notes.append(f"No submission: {name}.")
            elif len(found) > 1:
                rivals = " and ".join(record.student.name for record in found)
                notes.append(f"Left as it was: {name} is matched by both {rivals}.")
            elif found[0].score is None:
                notes.append(f"Left as it was: {name}, because {found[0].why_not}.")
            else:
                self._enter(row, found[0], found[0].score, out_of)
        return notes

    def to_bytes(self) -> bytes:
        """The file to upload."""
        return self.file.to_bytes()

    def _find_id_column(self) -> int | None:
        if self.is_canvas:
            return self.titles.index("id") if "id" in self.titles else self.first + 1
        column = self.titles.index("identifier") if "identifier" in self.titles else self.first
        count = sum(bool(_PARTICIPANT.fullmatch(row[column].strip())) for row in self.body)
        return column if 2 * count > len(self.body) else None

    def _id_in(self, row: list[str]) -> str:
        cell = "" if self.id_column is None else row[self.id_column].strip()
        if self.is_canvas:
            return cell.removesuffix(".0")  # as a spreadsheet may have saved it
        found = _PARTICIPANT.fullmatch(cell)
        return found[1] if found else ""

    def _name_in(self, row: list[str]) -> str:
        if self.id_column is None:
            return " ".join(row[self.first : self.first + 2]).strip()
        titled = [n for n, title in enumerate(self.titles) if title in ("student", "full name")]
        return row[titled[0] if titled else self.first + self.is_moodle].strip()

    def _find_column(self, wanted: str | None) -> int:
        """The column for the scores: the one that was named, Moodle's own, or else a new one."""
        if wanted is not None:
            title = " ".join(wanted.casefold().split())
            # Canvas puts its own number after an assignment's name.
            bare = [re.sub(r" \(\d+\)$", "", each) for each in self.titles]
            found = [n for n, each in enumerate(self.titles) if title in (each, bare[n])]
            found = found or [n for n, each in enumerate(self.titles) if title in each]
            if len(found) == 1:
                return found[0]
            problem = f"has {len(found)} columns that match {wanted!r}"
        elif self.is_moodle:
            if "grade" in self.titles:
                return self.titles.index("grade")
            # The headers are translated, but the maximum follows the grade, and is in every row.
            maxima = [n for n in range(2, len(self.header)) if self._looks_like_maximum(n)]
            if len(maxima) == 1:
                return maxima[0] - 1
            problem = "does not show which column is the grade"
        else:
            for row in [self.header, *self.body]:
                row.append(NEW_COLUMN if row is self.header else "")
            return len(self.header) - 1
        titles = ", ".join(repr(each) for each in self.header if each)
        raise ValueError(f"{self.path} {problem}. Name one of these with --column: {titles}.")

    def _cells(self, column: int) -> set[str]:
        """The different values that students have in a column."""
        return {row[column].strip() for row, id in zip(self.body, self.ids, strict=True) if id}

    def _looks_like_maximum(self, column: int) -> bool:
        cells = self._cells(column) if column < len(self.header) else set()
        return len(cells) == 1 and bool(re.fullmatch(r"\d{1,4}([.,]\d+)?", cells.pop()))

    def _find_maximum(self) -> float | None:
        """The most points that the gradebook allows in that column, if it says."""
        if self.points_row:
            cells = {self.points_row[self.column].strip()}
        elif "maximum grade" in self.titles:
            cells = self._cells(self.titles.index("maximum grade"))
        elif self.is_moodle and self._looks_like_maximum(self.column + 1):
            cells = self._cells(self.column + 1)
        else:
            return None
        if cells <= {""}:
            return None
        if len(cells) > 1 or not _NUMBER.fullmatch(min(cells)):
            raise ValueError(
                f"{self.path} gives the most points for {self.header[self.column]!r} as "
                f"{' and '.join(map(repr, sorted(cells)[:3]))}. Make that one plain number."
            )
        return float(min(cells).replace(",", ".")) or None

    def _spellings(self, row: list[str]) -> set[str]:
        """Each way in which a file's name might refer to the student in this row."""
        cells = [
            cell
            for n, (cell, title) in enumerate(zip(row, self.titles, strict=False))
            if n != self.column and (_WHO.search(title) or "@" in cell or n < self.first + 2)
        ]
        names = [*cells, *(cell.partition("@")[0] for cell in cells), self._name_in(row)]
        names += [" ".join(reversed(name.split(","))) for name in names]  # "King, Ada"
        return {form for name in names for form in _forms(name)}

    def _rows_of(self, student: Student, spellings: dict[int, set[str]]) -> list[int]:
        if student.id and self.id_column is not None:  # a namesake is somebody else
            return [n for n in spellings if self.ids[n] == student.id]
        forms = _forms(student.name)
        return [n for n, known in spellings.items() if known & forms]

    def _enter(self, row: list[str], record: Record, score: float, out_of: float) -> None:
        row[self.column] = self._number(score * (self.maximum or out_of) / out_of if score else 0)
        if "feedback comments" in self.titles:
            marks = [pair for grade in record.counted for pair in grade.marks.items()]
            each = "; ".join(f"{label} {m.score:g}/{m.max_score:g}" for label, m in marks)
            place = self.titles.index("feedback comments")
            row[place] = row[place] or as_text(each)

    def _number(self, value: float) -> str:
        return f"{value:.2f}".replace(".", "," if self.decimal_comma else ".")


def _forms(name: str) -> set[str]:
    """A name with its words run together, as Canvas has it, and with them in any order."""
    parts = words(name)
    return {"".join(parts), " ".join(sorted(parts))} - {""}
