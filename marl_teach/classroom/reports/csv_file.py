"""Reading a CSV file however it was saved, and writing it back in the same way."""

import csv
import io
import re
from collections import Counter
from pathlib import Path

from marl_teach.classroom.runner.limits import MB
from marl_teach.classroom.submissions.text import UNREAD, decode

MAX_BYTES = 25 * MB
_ADVICE = "Export the gradebook again, as CSV."


class CsvFile:
    """A table as `rows` of text, which may be changed before `to_bytes`.

    If its encoding is not known, only its ASCII is legible. The rest is written back untouched.
    """

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        if not path.is_file():
            raise FileNotFoundError(f"There is no file called {path}. Give the exported CSV file.")
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"{path} is over {MAX_BYTES // MB} MB: too big for a gradebook.")
        data = path.read_bytes()
        text, self.encoding = decode(data, encoding)
        self.is_legible = not UNREAD.search(text)
        if "\0" in text or data.startswith((b"PK\x03", b"\xd0\xcf\x11")):  # Excel's own formats
            raise ValueError(f"{path} is not a text file. {_ADVICE}")
        self._opening = "\ufeff" if text.startswith("\ufeff") else ""
        text = text.removeprefix(self._opening)
        if hint := re.match(r"sep=.\r?\n", text):  # a first line that tells Excel the separator
            self._opening, text = self._opening + hint[0], text[hint.end() :]
        self._line_end = "\r\n" if "\r" in text else "\n"
        try:
            self.separator = max(",;\t|", key=lambda each: _regularity(_cut(text, each)))
            self.rows = _cut(text, self.separator)
        except csv.Error as error:
            raise ValueError(f"{path} is not a table: {error}. {_ADVICE}") from error
        if sum(_filled(row) > 1 for row in self.rows) < 2:
            raise ValueError(f"{path} has no header with students below it. {_ADVICE}")

    def header_and_body(self) -> tuple[list[str], list[list[str]]]:
        """The row of titles, and the rows below it that are not blank, made as long as it is."""
        widths = Counter(len(row) for row in self.rows if _filled(row) > 1)
        # A title above the header has few cells.
        enough = min(widths.most_common(1)[0][0], max(map(_filled, self.rows)), 3)
        top = next(n for n, row in enumerate(self.rows) if _filled(row) >= enough)
        header, body = self.rows[top], [row for row in self.rows[top + 1 :] if _filled(row)]
        for row in body:
            row += [""] * (len(header) - len(row))
        return header, body

    def to_bytes(self) -> bytes:
        """The table with its own separator, encoding and line ends."""
        text = io.StringIO()
        writer = csv.writer(text, delimiter=self.separator, lineterminator=self._line_end)
        writer.writerows(self.rows)
        return (self._opening + text.getvalue()).encode(self.encoding, "surrogateescape")


def _cut(text: str, separator: str) -> list[list[str]]:
    spaced = f'{separator} "' in text  # otherwise, spaces at a cell's start are its own
    lines = io.StringIO(text, newline="")
    return list(csv.reader(lines, delimiter=separator, skipinitialspace=spaced))


def _regularity(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows have the commonest width, and that width. The right separator scores best."""
    widths = Counter(len(row) for row in rows if _filled(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)
