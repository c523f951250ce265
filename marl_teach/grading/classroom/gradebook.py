"""Filling in a gradebook that Canvas or Moodle exported, and leaving the rest of it as it was.

Both have ids of their own for each student and assignment, so only their own file will upload.
"""

import codecs
import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import charset_normalizer

from marl_teach.grading.classroom.batch import Record
from marl_teach.grading.classroom.limits import MB
from marl_teach.grading.classroom.reports import as_text
from marl_teach.grading.classroom.students import Student, words

MAX_BYTES = 25 * MB
NEW_COLUMN = "marl-teach"
_NUMBER = re.compile(r"\d+([.,]\d+)?")
_PARTICIPANT = re.compile(r"\D+?(\d+)")  # Moodle's "Participant 12", in any language
_WHO = re.compile(r"student|name|\bid\b|login|e-?mail", re.IGNORECASE)


class Gradebook:
    """An exported table. Making one finds where the scores go, so a bad file is refused early."""

    def __init__(self, path: Path, column: str | None = None) -> None:
        self.path = path
        self._read()
        width = Counter(len(row) for row in self.rows if _filled(row) > 1).most_common(1)[0][0]
        fullest = max(map(_filled, self.rows))  # a title above the header has few cells
        top = next(n for n, row in enumerate(self.rows) if _filled(row) >= min(width, fullest, 3))
        self.header, self.body = self.rows[top], [r for r in self.rows[top + 1 :] if _filled(r)]
        for row in self.body:
            row += [""] * (len(self.header) - len(row))
        self.titles = [" ".join(title.casefold().split()) for title in self.header]
        self.first = next(n for n, title in enumerate(self.titles) if title)
        self.is_canvas = "sis user id" in self.titles or {"student", "id"} <= {*self.titles}
        self.ids = [self._id_in(row) for row in self.body]
        self.is_moodle = not self.is_canvas and bool(self.ids) and all(self.ids)
        self.points_row = (
            None  # Canvas has it below the header, where a student's id would be blank
        )
        if self.is_canvas:
            extra = [row for row, id in zip(self.body, self.ids, strict=True) if not id]
            self.points_row = next((row for row in extra if row[self.first].strip()), None)
        numbers = [cell for row in self.body for cell in row if _NUMBER.fullmatch(cell.strip())]
        marks = {mark for mark in ".," for cell in numbers if mark in cell}
        self.decimal_comma = marks == {","} or (not marks and self.separator == ";")
        self.column = self._find_column(column)

    def fill(self, records: Sequence[Record], out_of: float) -> list[str]:
        """Enter each total, scaled to the gradebook's maximum. Return who was left out, and why."""
        if self.column == len(self.header) - 1 and self.points_row and not self.points_row[-1]:
            self.points_row[-1] = self._number(out_of)
        people = [n for n, id in enumerate(self.ids) if id or not self.is_canvas]
        spellings = {n: self._spellings(self.body[n]) for n in people}
        claims: dict[int, list[Record]] = defaultdict(list)
        notes = []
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
        """The table with its own separator, encoding and line ends."""
        text = io.StringIO()
        csv.writer(text, delimiter=self.separator, lineterminator=self.line_end).writerows(
            self.rows
        )
        return (self.opening + text.getvalue()).encode(self.encoding, "replace")

    def _read(self) -> None:
        advice = "Export the gradebook again, as CSV."
        if self.path.stat().st_size > MAX_BYTES:
            raise ValueError(f"{self.path} is over {MAX_BYTES // MB} MB: too big for a gradebook.")
        data = self.path.read_bytes()
        best = charset_normalizer.from_bytes(data, threshold=1).best()
        if best is None or data.startswith((b"PK\x03", b"\xd0\xcf")):
            raise ValueError(f"{self.path} is not a text file. {advice}")
        self.encoding = "utf_8" if best.encoding == "ascii" else best.encoding
        self.opening = "\ufeff" if data.startswith(codecs.BOM_UTF8) else ""
        text = str(best)
        if hint := re.match(r"sep=.\r?\n", text):  # a first line that tells Excel the separator
            self.opening, text = self.opening + hint[0], text[hint.end() :]
        self.line_end = "\r\n" if "\r" in text else "\n"

        def regularity(separator: str) -> tuple[int, int]:
            rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
            widths = Counter(len(row) for row in rows if _filled(row) > 1)
            return max(((count, width) for width, count in widths.items()), default=(0, 0))

        try:
            self.separator = max(",;\t|", key=regularity)
            self.rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=self.separator))
        except csv.Error as error:
            raise ValueError(f"{self.path} is not a table: {error}. {advice}") from error
        if sum(_filled(row) > 1 for row in self.rows) < 2:
            raise ValueError(f"{self.path} has no header with students below it. {advice}")

    def _id_in(self, row: list[str]) -> str:
        if self.is_canvas:
            place = self.titles.index("id") if "id" in self.titles else self.first + 1
            return row[place].strip()
        found = _PARTICIPANT.fullmatch(row[self.first].strip())
        return found[1] if found else ""

    def _name_in(self, row: list[str]) -> str:
        if self.is_canvas or self.is_moodle:
            return row[self.first + self.is_moodle].strip()
        return " ".join(row[self.first : self.first + 2]).strip()

    def _find_column(self, wanted: str | None) -> int:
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
            maxima = [n for n in range(2, len(self.header)) if self._is_constant_decimal(n)]
            if len(maxima) == 1:
                return maxima[0] - 1
            problem = "does not show which column is the grade"
        else:
            for row in [self.header, *self.body]:
                row.append(NEW_COLUMN if row is self.header else "")
            return len(self.header) - 1
        titles = ", ".join(repr(each) for each in self.header if each)
        raise ValueError(f"{self.path} {problem}. Name one of these with --column: {titles}.")

    def _is_constant_decimal(self, column: int) -> bool:
        cells = {row[column].strip() for row in self.body}
        return len(cells) == 1 and bool(_NUMBER.fullmatch(cells.pop()))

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
        if student.id and (self.is_canvas or self.is_moodle):  # a namesake is somebody else
            return [n for n in spellings if self.ids[n] == student.id]
        forms = _forms(student.name)
        return [n for n, known in spellings.items() if known & forms]

    def _enter(self, row: list[str], record: Record, score: float, out_of: float) -> None:
        most = self.points_row[self.column] if self.points_row else ""
        if self.is_moodle and self.column + 1 < len(row):
            most = row[self.column + 1]
        if _NUMBER.fullmatch(most.strip()) and (maximum := float(most.replace(",", "."))):
            score *= maximum / out_of
        row[self.column] = self._number(score)
        if "feedback comments" in self.titles:
            marks = [pair for grade in record.counted for pair in grade.marks.items()]
            each = "; ".join(f"{label} {m.score:g}/{m.max_score:g}" for label, m in marks)
            place = self.titles.index("feedback comments")
            row[place] = row[place] or as_text(each)

    def _number(self, value: float) -> str:
        return f"{value:.2f}".replace(".", "," if self.decimal_comma else ".")


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _forms(name: str) -> set[str]:
    parts = words(name)
    return {"".join(parts), " ".join(sorted(parts))} - {""}
