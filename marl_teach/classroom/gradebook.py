"""Filling in a gradebook that Canvas or Moodle exported, and leaving the rest of it as it was.

Both have ids of their own for each student and assignment, so only their own file will upload.
Their titles may be translated, so a column is found by its English title or else by its place:

    Canvas   Student or LastName and FirstName, ID, [SIS User ID, SIS Login ID], ..., a column for
             each assignment. "Points Possible" is above the students
    Moodle   Identifier, [Full name, Email address, ...], Status, [Group], Grade, Maximum grade or
             Scale, ..., Last modified (grade), [Feedback comments]
"""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from marl_teach.classroom.files import ASK_FOR_ENCODING, MB, UNREAD, decode, is_legible, tidy
from marl_teach.classroom.marking import Record
from marl_teach.classroom.students import CANVAS, MOODLE, Student, words
from marl_teach.runtime.files import as_text

MAX_BYTES = 25 * MB
_ADVICE = "Export the gradebook again, as CSV."
NEW_COLUMN = "marl-teach"
_NUMBER = re.compile(r"\d+([.,]\d+)?")
_PARTICIPANT = re.compile(r"[^\d@]+?(\d+)")  # Moodle's "Participant 12", in any language
_MOMENT = re.compile(r"-|.*(\d:\d\d|\d{4}).*")  # when something was modified, if it ever was
_EMAIL = re.compile(r"@[\w-]+\.")
_FEEDBACK = re.compile(r"feedback|[ck]omm?ent")
_SIS, _NAMES = ("sis user id", "sis login id"), ("student", "lastname", "firstname")
_WHO = re.compile(r"student|name|\bid\b|login|e-?mail", re.IGNORECASE)


class NoMatch(Exception):
    """No row is certainly this student's. The message says why, as a sentence about them."""


@dataclass(eq=False)
class Person:
    """One student's row."""

    row: list[str]
    id: str
    name: str  # "" where marking is anonymous
    aliases: list[str]  # every cell that identifies them: name, login, email address and so on
    groups: list[str]  # every cell that may name their Moodle group
    has_namesake: bool = False
    spellings: set[str] = field(init=False)

    def __post_init__(self) -> None:
        names = [*self.aliases, *(alias.partition("@")[0] for alias in self.aliases)]
        names += [" ".join(reversed(name.split(","))) for name in names]  # "King, Ada"
        self.spellings = {form for name in names for form in _forms(name)}

    def __str__(self) -> str:
        is_named = self.name and is_legible(self.name)
        if is_named and self.has_namesake and self.id:
            return f"{tidy(self.name)} ({self.id})"
        return tidy(self.name) if is_named or not self.id else f"id {self.id}"

    def is_a_stranger_to(self, name: str) -> bool:
        """Whether a name is plainly not theirs."""
        is_theirs = self.spellings & _forms(name) or self.resembles(name)
        return is_legible(name + self.name) and not is_theirs

    def resembles(self, name: str) -> bool:
        """Whether a name is a part of theirs, or has theirs or their login as a part."""
        own, other = _name_words(self.name), _name_words(name)
        return bool(own and other and (own <= other or other <= own) or other & self.spellings)

    def shares_a_word_with(self, name: str) -> bool:
        return bool(_name_words(name) & (_name_words(self.name) | self.spellings))


@dataclass
class Roster:
    """Everybody in a gradebook."""

    people: Sequence[Person]
    platform: str  # whose ids they have, or ""
    may_have_groups: bool
    is_legible: bool

    def find(self, student: Student, ids: int = 1) -> list[Person]:
        """The student's row, or the row of each member of a group; or else `NoMatch`.

        `ids` is the number of different ids that the student's name came with in the upload.
        """
        if student.platform == CANVAS and not student.id:
            raise NoMatch("is anonymous: Canvas put no user id on the file.")
        if student.platform == MOODLE == self.platform and (members := self._members(student)):
            return members
        if student.id and self.platform and student.platform in ("", self.platform):
            return [self._by_id(student, ids)]
        return [self._by_name(student.name)]

    def _named(self, name: str) -> list[Person]:
        forms = _forms(name)
        return [person for person in self.people if person.spellings & forms]

    def _by_name(self, name: str) -> Person:
        # An accent that could not be read may be all that tells two students apart.
        found = self._named(name) if self.is_legible or name.isascii() else []
        if len(found) == 1:
            return found[0]
        if found:
            raise NoMatch(f"matches {len(found)} rows.")
        self._need_to_read(name)
        raise NoMatch("is not in the gradebook.")

    def _by_id(self, student: Student, ids: int) -> Person:
        """The row with the student's id, unless their name speaks against it."""
        name, found = student.name, [each for each in self.people if each.id == student.id]
        if len(found) != 1:  # a namesake with another id is somebody else
            if self.may_have_groups:
                self._need_to_read(name)
            problem = f"matches {len(found)} rows" if found else "is not in the gradebook"
            raise NoMatch(f"{problem} (id {student.id}).")
        (person,) = found
        named = self._named(name)
        if person in named or (not named and person.resembles(name)):
            return person
        others = named or [each for each in self.people if each.shares_a_word_with(name)]
        if others and person not in others:
            raise NoMatch(
                f"has the id of {person} ({student.id}) but the name of {others[0]}, "
                "so it goes in neither row."
            )
        if student.platform != MOODLE:  # a Canvas group has a name of its own, and a member's id
            if ids > 1 and person.is_a_stranger_to(name):
                raise NoMatch(f"is on files with {ids} ids, and is not the name of {person}.")
            return person
        # A Moodle group has an id of its own, which some participant may have too.
        if self.may_have_groups:
            self._need_to_read(name)
        elif not (person.name and is_legible(name + person.name)):
            return person
        anonymous = {"participant", *words(person.aliases[0])} - {person.id}
        if anonymous & {*words(name)}:
            return person
        raise NoMatch(
            f"is neither a group in the worksheet, nor {person}, who has id {student.id}."
        )

    def _members(self, group: Student) -> list[Person]:
        """Everybody in the Moodle group of this name, less any signs that a file's name lacks."""
        if any(person.id == group.id for person in self._named(group.name)):
            return []
        names = {name for person in self.people for name in person.groups if is_legible(name)}
        letters = "".join(words(group.name))
        found = {name for name in names if tidy(name) == group.name} or {
            name for name in names if letters and "".join(words(name)) == letters
        }
        if len(found) > 1:
            raise NoMatch(f"matches {len(found)} groups.")
        return [person for person in self.people if found & {*person.groups}]

    def _need_to_read(self, name: str) -> None:
        """Say so, if it may be for want of an encoding that a name was not found."""
        if not is_legible(name):
            raise NoMatch(f"has a name that is not in UTF-8. {ASK_FOR_ENCODING}")
        if not self.is_legible:
            raise NoMatch(
                f"needs the gradebook's names, and it is not in UTF-8. {ASK_FOR_ENCODING}"
            )


def _name_words(name: str) -> set[str]:
    """A name's words, less numbers and initials."""
    parts = words(name) if is_legible(name) else []
    return {word for word in parts if not re.fullmatch(r"\d+|[a-z]", word)}


def _forms(name: str) -> set[str]:
    """A name with its words run together, as Canvas has it, and with them in any order."""
    parts = words(name) if is_legible(name) else []
    return {"".join(parts), " ".join(sorted(parts))} - {""}


class CsvFile:
    """A table as `rows` of text, which may be changed before `to_bytes`.

    `header` is the row of titles, and `body` the rows below it that are not blank, made as long.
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
        widths = _widths(self.rows)
        if widths.total() < 2:
            raise ValueError(f"{path} has no header with students below it. {_ADVICE}")
        # A title above the header has few cells.
        enough = min(widths.most_common(1)[0][0], max(map(_filled, self.rows)), 3)
        top = next(n for n, row in enumerate(self.rows) if _filled(row) >= enough)
        self.header = self.rows[top]
        self.body = [row for row in self.rows[top + 1 :] if _filled(row)]
        for row in self.body:
            row += [""] * (len(self.header) - len(row))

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
    return max(((count, width) for width, count in _widths(rows).items()), default=(0, 0))


def _widths(rows: list[list[str]]) -> Counter[int]:
    return Counter(len(row) for row in rows if _filled(row) > 1)


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


class Gradebook(CsvFile):
    """An exported table. Making one finds where the scores go, so a bad file is refused early."""

    def __init__(self, path: Path, column: str | None = None, encoding: str | None = None) -> None:
        super().__init__(path, encoding)
        self.path = path
        self.titles = [" ".join(title.casefold().split()) for title in self.header]
        self.first = next(n for n, title in enumerate(self.titles) if title)  # column with a title
        self.is_canvas = self._is_canvas()
        self.id_column = self._find_id_column()
        self.is_moodle = not self.is_canvas and self.id_column is not None
        self.ids = [self._id_in(row) for row in self.body]
        self.points_row = self._find_points_row()
        numbers = [cell for row in self.body for cell in row if _NUMBER.fullmatch(cell.strip())]
        marks = {mark for mark in ".," for cell in numbers if mark in cell}
        self.decimal_comma = marks == {","} or (not marks and self.separator == ";")
        self._refuse_scale()
        self.column = self._find_column(column)
        self.maximum = self._find_maximum()
        self.feedback_column = self._find_feedback_column()
        self.roster = self._read_roster()

    def fill(self, records: Sequence[Record], out_of: float) -> list[str]:
        """Enter each total, scaled to the gradebook's maximum. Return who was left out, and why."""
        if self.points_row and self.maximum is None:
            self.points_row[self.column] = self._number(out_of)
        scaled = f", scaled to {self.maximum:g}" if self.maximum else ""
        title = tidy(self.header[self.column])
        notes = [f"{title!r} gets the scores out of {out_of:g}{scaled}."]
        claims: dict[Person, list[Record]] = defaultdict(list)
        bearers = Counter(record.student.name for record in records)
        for record in records:
            try:
                for person in self.roster.find(record.student, bearers[record.student.name]):
                    claims[person].append(record)
            except NoMatch as why:
                notes.append(f"Not matched: {record.student.label} {why}")
        for person in self.roster.people:
            notes += self._fill_row(person, claims[person], out_of)
        return notes

    def count_rows_of(self, students: Iterable[Student]) -> int:
        """How many rows these students will fill."""
        rows: set[Person] = set()
        for student in students:
            with suppress(NoMatch):
                rows.update(self.roster.find(student))
        return len(rows)

    def _titled(self, *titles: str) -> list[int]:
        return [n for n, title in enumerate(self.titles) if title in titles]

    def _is_canvas(self) -> bool:
        """Translated and with no SIS column, it still has a row with no id above the students."""
        ids = [row[n].strip() for n in self._titled("id") for row in self.body]
        has_points_row = bool(ids) and not ids[0] and any(map(_NUMBER.fullmatch, ids))
        return bool(self._titled(*_SIS) or (ids and self._titled(*_NAMES)) or has_points_row)

    def _find_id_column(self) -> int | None:
        if self.is_canvas:
            return (self._titled("id") or [self._titled(*_SIS)[0] - 1])[0]
        column = self.titles.index("identifier") if "identifier" in self.titles else self.first
        count = sum(bool(_PARTICIPANT.fullmatch(row[column].strip())) for row in self.body)
        return column if 2 * count > len(self.body) else None

    def _id_in(self, row: list[str]) -> str:
        cell = "" if self.id_column is None else row[self.id_column].strip()
        if self.is_canvas:
            return cell.removesuffix(".0")  # as a spreadsheet may have saved it
        found = _PARTICIPANT.fullmatch(cell)
        return found[1] if found else ""

    def _find_points_row(self) -> list[str] | None:
        """Canvas's "Points Possible". In any language, it is above the first student."""
        top = next((n for n, id in enumerate(self.ids) if id), len(self.ids))
        titled = [row for row in self.body if "points possible" in " ".join(row).casefold()]
        numbered = [row for row in self.body[:top] if any(map(_NUMBER.fullmatch, row))]
        named = [row for row in self.body[:top] if row[self.first].strip()]
        found = titled + numbered + named if self.is_canvas else titled
        return found[0] if found else None

    def _read_roster(self) -> Roster:
        name_columns = self._find_name_columns()
        group_columns, may_have_groups = self._find_group_columns(name_columns)
        no_alias = [self.column, *name_columns] if self.is_canvas else [self.column]
        people = []
        for row, id in zip(self.body, self.ids, strict=True):
            if (id or self.id_column is None) and row is not self.points_row:
                name = (", " if self.is_canvas else " ").join(row[n] for n in name_columns).strip()
                aliases = [
                    cell
                    for n, (cell, title) in enumerate(zip(row, self.titles, strict=False))
                    if n not in no_alias
                    and (_WHO.search(title) or "@" in cell or n < self.first + 2)
                ]
                groups = [row[n].strip() for n in group_columns]
                people.append(Person(row, id, name, [*aliases, name], groups))
        bearers = Counter(person.name for person in people)
        for person in people:
            person.has_namesake = bearers[person.name] > 1
        platform = "" if self.id_column is None else CANVAS if self.is_canvas else MOODLE
        return Roster(people, platform, may_have_groups, self.is_legible)

    def _find_name_columns(self) -> list[int]:
        if self.id_column is None:
            return [n for n in (self.first, self.first + 1) if n != self.column]
        if titled := self._titled("student", "full name"):
            return titled[:1]
        if self.is_canvas:
            before_id = list(range(self.first, self.id_column))[:2]
            return self._titled("lastname") + self._titled("firstname") or before_id
        return [] if self._is_in_english() else [self.first + 1]

    def _find_group_columns(self, name_columns: list[int]) -> tuple[list[int], bool]:
        """The columns that may name a Moodle group, and whether the worksheet may have groups."""
        if not self.is_moodle:
            return [], False
        if self._is_in_english():
            return self._titled("group"), "group" in self.titles
        # The status follows the name and address, and any group follows that.
        addresses = [n for n in range(self.column) if any(map(_EMAIL.search, self._cells(n)))]
        columns = list(range(max(name_columns + addresses) + 1, self.column))
        return columns, len(columns) > 1

    def _is_in_english(self) -> bool:
        return "identifier" in self.titles and "grade" in self.titles

    def _refuse_scale(self) -> None:
        """In any language, a scale's column lists its steps in every row, one to a line."""
        has_maximum = any(map(self._looks_like_maximum, range(2, len(self.header))))
        for n, title in enumerate(self.titles if self.is_moodle else ()):
            steps = [cell.splitlines() for cell in self._cells(n)]
            if title == "scale" or (not has_maximum and len(steps) == 1 and len(steps[0]) > 1):
                raise ValueError(
                    f"{self.path} is for an assignment that is graded on a scale "
                    f"({', '.join(map(tidy, steps[0]))}), and a score is none of its steps. "
                    "Set the grade's type to Point in Moodle, and download the worksheet again."
                )

    def _find_feedback_column(self) -> int | None:
        if "feedback comments" in self.titles:
            return self.titles.index("feedback comments")
        if not self.is_moodle or "grade" in self.titles:
            return None
        later = range(self.column + 2, len(self.header))
        moments = [n for n in later if all(map(_MOMENT.fullmatch, self._cells(n)))]
        if moments:  # the grade's is the last
            return moments[-1] + 1 if moments[-1] + 1 in later else None
        return next((n for n in later if _FEEDBACK.search(self.titles[n])), None)

    def _find_column(self, wanted: str | None) -> int:
        """The column for the scores: the one that was named, Moodle's own, or else a new one."""
        if wanted is not None:
            title = " ".join(wanted.casefold().split())
            # Canvas puts its own number after an assignment's name.
            bare = [re.sub(r" \(\d+\)$", "", each) for each in self.titles]
            found = [n for n, each in enumerate(self.titles) if title in (each, bare[n])]
            who = [self.id_column, *self._titled(*_SIS, *_NAMES, "section", "full name", "name")]
            if len(found) == 1 and found[0] not in who:
                return found[0]
            problem = f"has {len({*found} - {*who}) or 'no'} columns of scores called {wanted!r}"
        elif self.is_moodle:
            if "grade" in self.titles:
                return self.titles.index("grade")
            # The headers are translated, but the maximum follows the grade, and is in every row.
            maxima = [n for n in range(2, len(self.header)) if self._looks_like_maximum(n)]
            if len(maxima) == 1:
                return maxima[0] - 1
            problem = "does not show which column is the grade"
        elif NEW_COLUMN in self.titles:  # an earlier run's
            return self.titles.index(NEW_COLUMN)
        else:
            self.header.append(NEW_COLUMN)
            for row in self.body:
                row.append("")
            return len(self.header) - 1
        titles = ", ".join(repr(tidy(each)) for each in self.header if each)
        unread = "" if is_legible(titles) else f" It is not in UTF-8. {ASK_FOR_ENCODING}"
        raise ValueError(
            f"{self.path} {problem}. Name one of these with --column: {titles}.{unread}"
        )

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

    def _fill_row(self, person: Person, records: list[Record], out_of: float) -> list[str]:
        """Enter the one score that there should be. Return anything that has to be said."""
        row = person.row
        if row[self.column].strip().casefold() in ("ex", "excused"):
            return [f"Left as it was: {person} is excused."]
        if not records:
            return [f"No submission: {person}."]
        if len(records) > 1:
            rivals = " and ".join(record.student.label for record in records)
            return [f"Left as it was: {person} is matched by both {rivals}."]
        (record,) = records
        if record.score is None:
            return [f"Left as it was: {person}, because {record.why_not}."]
        old = row[self.column].strip().replace(",", ".")
        score = record.score * (self.maximum or out_of) / (out_of or 1)
        row[self.column], notes = self._number(score), []
        if _NUMBER.fullmatch(old) and float(old) != round(score, 2):
            notes.append(f"Changed: {person} had {old}, and now has {row[self.column]}.")
        if self.feedback_column is not None and not row[self.feedback_column]:
            marks = (f"{label} {m.score:g}/{m.max_score:g}" for label, m in record.marks.items())
            comment = as_text("; ".join(marks)).encode(self.encoding, "replace")
            row[self.feedback_column] = comment.decode(self.encoding)
        name = record.student.name
        if record.student.platform == CANVAS and person.is_a_stranger_to(name):
            notes.append(
                f"By id alone: {name} went to {person}. If it is a group, the export does not "
                "say who else is in it, so see that Canvas gives them the score too."
            )
        return notes

    def _number(self, value: float) -> str:
        return f"{value:.2f}".replace(".", "," if self.decimal_comma else ".")
