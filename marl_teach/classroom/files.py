"""Listing the files in folders and zips, and reading their names and bytes as text.

A zip is never unpacked on to the disk. Each member is read into memory when its turn comes, and
only as far as the size limit, so neither its name nor its size can do any harm.

No encoding is ever guessed. A byte that cannot be read is kept as a lone surrogate, so that it can
be written back as it was.
"""

import io
import os
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import IO

MB = 1_000_000
ASK_FOR_ENCODING = "Name its encoding with --encoding, as in --encoding gbk or --encoding cp1252."
_UNICODE = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
UNREAD = re.compile("[\udc80-\udcff]")
MAX_FILES = 50_000  # in one folder or zip
MARKER = ".marl-teach-grades"  # a folder that holds this file is our own output
_PLATFORMS_ID = re.compile(r"_\d+_(\d{3,}|assignsubmission)_")  # on one student's zip
_CLUTTER = {"__MACOSX", "__pycache__", "node_modules", "site-packages", "Thumbs.db", "desktop.ini"}


def decode(data: bytes, legacy: str | None = None, declared: str | None = None) -> tuple[str, str]:
    """The text, with any byte-order mark, and its encoding.

    That is the one that the file declares, by a mark or otherwise, or else UTF-8. Only what is
    not UTF-8 is read in the `legacy` encoding, which the user gave; with none, as ASCII.

    >>> decode("Zoë".encode("cp1252")), decode("Zoë".encode("cp1252"), "cp1252")
    (('Zo\\udceb', 'ascii'), ('Zoë', 'cp1252'))
    """
    declared = next((name for name in _UNICODE if data.startswith("\ufeff".encode(name))), declared)
    for encoding in [declared] if declared else ["utf-8", legacy or "ascii"]:
        try:
            return data.decode(encoding), encoding
        except UnicodeDecodeError:
            continue
    return data.decode("ascii", "surrogateescape"), "ascii"


def tidy(name: str) -> str:
    """A name that is safe to print, and the same whether a Mac or a PC spelt its accents.

    A byte that could not be read shows its number, so that two such names stay different.
    """
    name = UNREAD.sub(lambda byte: f"\ufffd{ord(byte[0]) & 0xFF:02X}", name)
    name = unicodedata.normalize("NFC", name)
    return "".join("\ufffd" if unicodedata.category(c) in ("Cc", "Cs") else c for c in name)


def at_most(limit: int, items: list[str], rest: str) -> list[str]:
    """The first few items for a message. `rest` stands for the others, and may have their count.

    >>> at_most(2, ["a", "b", "c", "d"], "and {} more")
    ['a', 'b', 'and 2 more']
    """
    return items if len(items) <= limit else [*items[:limit], rest.format(len(items) - limit)]


def is_legible(name: str) -> bool:
    """Whether every letter of a name could be read."""
    return "\ufffd" not in name and not UNREAD.search(name)


class Unreadable(ValueError):
    """A file cannot be graded. Its student may read the `cause`; `advice` is the instructor's."""

    def __init__(self, cause: str, advice: str = "Ask for it again.") -> None:
        super().__init__(f"{cause} {advice}")
        self.cause, self.advice = cause, advice


EMPTY = Unreadable("The folder is empty.")


@dataclass(frozen=True, eq=False)
class File:
    """A file on the disk or in a zip."""

    source: "Path | tuple[File, zipfile.ZipInfo]"
    shown: str  # what to call it in a report
    above: tuple[str, ...]  # the path of the folder or zip that was given
    parts: tuple[str, ...]  # its own path, below that
    max_mb: float
    encoding: str | None  # of any text or name in it that is not in Unicode, if the user gave one
    problem: Unreadable | None = None  # known already; then there is nothing to open
    version: tuple[int, ...] = ()  # changes when its bytes do
    may_hold_class: bool = False  # if it is a zip, the size limit is only for each file in it

    def read(self) -> bytes:
        """Its bytes, or `Unreadable` with the cause."""
        if self.problem:
            raise self.problem
        most = int(self.max_mb * MB)
        try:
            with self._open() as stream:
                data = stream.read(most + 1)
        except Exception as error:  # each of a zip's codecs has errors of its own
            locked = "encrypted" in str(error)
            cause = "it needs a password" if locked else getattr(error, "strerror", None) or error
            raise Unreadable(f"It could not be opened: {cause}.") from error
        if len(data) > most:
            raise Unreadable(
                f"It is too large: over the size limit of {self.max_mb:g} MB. "
                "Clearing a notebook's outputs makes it smaller.",
                "To grade it as it is, raise --max-size.",
            )
        return data

    def text(self) -> str:
        """Its text, to search in; "" if it cannot be read, which is reported when it is graded."""
        with suppress(Unreadable):
            return decode(self.read(), self.encoding)[0].removeprefix("\ufeff")
        return ""

    def _open(self) -> IO[bytes]:
        if isinstance(self.source, Path):
            return self.source.open("rb")
        archive, member = self.source
        return _open_zip(archive).open(member)


@lru_cache(maxsize=4)  # so a class's zip is opened once, and a class of zips takes little memory
def _open_zip(file: File) -> zipfile.ZipFile:
    if file.may_hold_class and isinstance(file.source, Path):
        return zipfile.ZipFile(file.source)
    return zipfile.ZipFile(io.BytesIO(file.read()))


def list_files(path: Path, max_mb: float, encoding: str | None) -> list[File]:
    """Every file at a path, looking into a class's zip and into its students' own zips."""
    whole, is_folder = Path(os.path.abspath(path)).parts, path.is_dir()
    above = whole if is_folder else whole[:-1]
    files: list[File] = []
    for place, problem in _walk(path) if is_folder else [(path, None)]:
        names = place.relative_to(path).parts or (path.name,)
        parts = tuple(_on_disk(name, encoding) for name in names)
        version = () if problem else (place.stat().st_size, place.stat().st_mtime_ns)
        is_class = not is_folder or (len(parts) == 1 and not _PLATFORMS_ID.search(parts[0]))
        shown = tidy(str(place))
        file = File(place, shown, above, parts, max_mb, encoding, problem, version, is_class)
        for each in _unzipped(file, levels=2):
            if not is_folder and each.parts[1:]:  # a zip that was given is as a folder would be
                each = replace(each, above=whole, parts=each.parts[1:])
            files.append(each)
            if len(files) > MAX_FILES:
                raise ValueError(
                    f"{path} holds over {MAX_FILES:,} files. Give only the submissions."
                )
    # In a copy of the whole course, the work is in exercises/, and the rest is the kit's.
    courses = {f.parts[: f.parts.index("exercises")] for f in files if "exercises" in f.parts[:-1]}
    given = {(*course, name) for course in courses for name in ("notebooks", "solutions")}
    return [f for f in files if not any(f.parts[:n] in given for n in range(1, len(f.parts)))]


def is_zip(name: str) -> bool:
    """Whether a file's name is a zip's."""
    return name.lower().endswith(".zip")


def _on_disk(name: str, encoding: str | None) -> str:
    """A file's name. Unpacking a zip on Linux leaves it in whatever encoding it had."""
    return decode(os.fsencode(name), encoding)[0] if UNREAD.search(name) else name


def _is_clutter(name: str) -> bool:
    return name in _CLUTTER or (name.startswith((".", "~$")) and name not in (".", ".."))


def _walk(root: Path) -> Iterator[tuple[Path, Unreadable | None]]:
    """The files below a folder, and anything there that cannot be read, with the reason."""
    errors: list[OSError] = []
    for place, folders, names in os.walk(root, onerror=errors.append):
        folder = Path(place)
        if MARKER in names or "pyvenv.cfg" in names:
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not _is_clutter(name))
        names = sorted(name for name in names if not _is_clutter(name))
        if folder != root and not folders and not names:
            yield folder, EMPTY
        for path in (folder / name for name in folders):
            if path.is_symlink():
                yield path, Unreadable("It is a link to a folder.", "Give that folder itself.")
        for path in (folder / name for name in names):
            yield path, None if path.is_file() else Unreadable("It is a broken link, or no file.")
    for error in errors:
        yield Path(error.filename), Unreadable(f"The folder could not be opened: {error.strerror}.")


def _unzipped(file: File, levels: int) -> Iterator[File]:
    """The files in a zip, down to so many `levels` of zips. Any other file stays as it is."""
    if levels and is_zip(file.parts[-1]) and not file.problem:
        for member in _members(file):
            yield from _unzipped(member, levels - 1)
    else:
        yield file


def _members(file: File) -> list[File]:
    """The files in a zip; or the zip itself, with the reason why it cannot be read."""
    try:
        listed = _open_zip(file).infolist()
    except Unreadable as error:
        return [replace(file, problem=error)]
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError) as error:
        return [replace(file, problem=Unreadable(f"The zip is damaged: {error}."))]
    if len(listed) > MAX_FILES:
        return [replace(file, problem=Unreadable(f"The zip holds over {MAX_FILES:,} files."))]
    members = []
    copies: Counter[str] = Counter()
    for name, member in sorted(_named(listed, file.encoding), key=lambda pair: pair[0]):
        parts = [part for part in name.split("/") if not re.fullmatch(r"\.{0,2}|\w:", part)]
        if name.endswith("/") or not parts or any(map(_is_clutter, parts)):
            continue
        shown, path = f"{file.shown}/{tidy('/'.join(parts))}", (*file.parts, *parts)
        copies[shown] += 1
        if copies[shown] > 1:
            shown += f" (copy {copies[shown]})"  # a zip can hold two files of one name
        problem = None
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            # Python unpacks the rarer kinds with no bound on memory.
            problem = Unreadable("Its compression is unusual.", "Unpack the zip, and grade that.")
        source, version = (file, member), (member.CRC,)
        members.append(
            File(source, shown, file.above, path, file.max_mb, file.encoding, problem, version)
        )
    return members or [replace(file, problem=Unreadable("The zip is empty."))]


def _named(
    members: list[zipfile.ZipInfo], encoding: str | None
) -> Iterator[tuple[str, zipfile.ZipInfo]]:
    """Each member with its name. Those that the zip does not mark as UTF-8 are read as one text."""
    unmarked = [
        member
        for member in members  # newer Pythons also find a name in UTF-8 among its extra fields
        if not member.flag_bits & 0x800
        and member.filename == member.orig_filename.replace(os.sep, "/")
    ]
    # zipfile took their bytes for cp437, which loses nothing.
    data = "\0".join(member.orig_filename for member in unmarked).encode("cp437")
    names = dict(zip(unmarked, decode(data, encoding)[0].split("\0"), strict=False))
    for member in members:  # after a byte that was not read, a backslash may be half of a letter
        yield re.sub(r"(?<![\udc80-\udcff])\\", "/", names.get(member, member.filename)), member
