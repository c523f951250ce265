"""Telling whose work a file is, from the names that people, Canvas and Moodle give to files."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import PurePosixPath

_MOODLE = re.compile(r"(?P<name>.+?)_(?P<id>\d+)_assignsubmission_")
# Canvas's second number is never like the 02 in ada_2025_02_rule_based_agents.ipynb.
_CANVAS = re.compile(r"(?P<name>[^_\s]+)_(?:(?:LATE|late)_)?(?P<id>\d+)_(?!0\d_)\d+_.")
_COPY = re.compile(r"(\s*\(\d+\)|-Copy\d+|( -)? [Cc]opy( \d+)?)+$")
_ENDINGS = re.compile(r"(\.(ipynb|py|zip|txt|json|pdf|html?|docx?|odt|rar|7z|tar|gz))+$", re.I)


@dataclass(frozen=True)
class Student:
    """Somebody who handed work in. Two students of one name differ in their `id`."""

    name: str
    id: str = ""  # Canvas's or Moodle's own number, where the file's name gave one

    @property
    def key(self) -> str:
        """What all of one student's files have in common."""
        return f"{self.name.casefold()}#{self.id}"


def from_platform(name: str) -> Student | None:
    """The student in a name that Moodle or Canvas made up.

    >>> from_platform("Ada King_412_assignsubmission_file")
    Student(name='Ada King', id='412')
    >>> from_platform("kingada_LATE_412_90210_homework.ipynb")
    Student(name='kingada', id='412')
    """
    found = _MOODLE.match(name) or _CANVAS.match(name)
    return Student(tidy(found["name"]), found["id"]) if found else None


def bare_name(filename: str) -> str:
    """A file's name without its ending, or the mark that saving it a second time adds.

    >>> bare_name("a.king (1).ipynb")
    'a.king'
    """
    stem = _ENDINGS.sub("", PurePosixPath(filename).name)
    return tidy(_COPY.sub("", stem) or filename)


def tidy(name: str) -> str:
    """A name that is safe to print, and the same whether a Mac or a PC spelt its accents."""
    name = unicodedata.normalize("NFC", name)
    return "".join("\ufffd" if unicodedata.category(c) in ("Cc", "Cs") else c for c in name)


def words(name: str) -> list[str]:
    """A name's words with no case or accents, for comparing one spelling with another.

    >>> words("O'Brien, Zoë")
    ['obrien', 'zoe']
    """
    letters = unicodedata.normalize("NFKD", name.casefold())
    kept = "".join(c for c in letters if not unicodedata.combining(c) and c not in "'’")
    return re.findall(r"[^\W_]+", kept)
