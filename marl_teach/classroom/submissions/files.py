"""Listing the files in folders and zips.

A zip is never unpacked on to the disk. Each member is read into memory when its turn comes, and
only as far as the size limit, so neither its name nor its size can do any harm.
"""

import io
import os
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO

from marl_teach.classroom.runner.limits import MB, Limits
from marl_teach.classroom.submissions.students import from_platform, tidy

MAX_FILES = 50_000  # in one folder or zip
MARKER = ".marl-teach-grades"  # a folder that holds this file is our own output
_CLUTTER = {"__MACOSX", "__pycache__", "node_modules", "site-packages", "Thumbs.db", "desktop.ini"}


class Unreadable(ValueError):
    """A file cannot be graded. The message gives the cause."""


@dataclass(frozen=True)
class File:
    """A file on the disk or in a zip."""

    shown: str  # what to call it in a report
    parts: tuple[str, ...]  # its path below the folder or zip that was given
    open: Callable[[], IO[bytes]] | None = None
    problem: str = ""  # known already; then there is nothing to open

    def read(self, limits: Limits) -> bytes:
        """Its bytes, or `Unreadable` with the cause."""
        if self.open is None:
            raise Unreadable(self.problem)
        most = int(limits.file_mb * MB)
        try:
            with self.open() as stream:
                data = stream.read(most + 1)
        except Exception as error:  # each of a zip's codecs has errors of its own
            locked = "encrypted" in str(error)
            cause = "it needs a password" if locked else getattr(error, "strerror", None) or error
            raise Unreadable(f"It could not be opened: {cause}. Ask for it again.") from error
        if len(data) > most:
            raise Unreadable(
                f"It is too large: over the size limit of {limits.file_mb:g} MB. "
                "Clear the notebook's outputs, or raise --max-size."
            )
        return data


def list_files(path: Path, limits: Limits, zips: ExitStack) -> list[File]:
    """Every file at a path, looking into a class's zip and into its students' own zips."""
    if path.is_dir():
        files = list(_walk(path))
    else:
        files = [File(tidy(str(path)), (path.name,), partial(io.FileIO, path))]
    for depth in range(2):
        unzipped: list[File] = []
        for file in files:
            if is_zip(file.parts[-1]) and not file.problem:
                unzipped += _members(file, limits, zips, on_disk=depth == 0)
            else:
                unzipped.append(file)
            _refuse_too_many(len(unzipped), path)
        if depth == 0 and path.is_file():
            unzipped = _unwrap(unzipped)
        files = unzipped
    # In a copy of the whole course, the work is in exercises/, and the rest is the kit's.
    courses = {f.parts[: f.parts.index("exercises")] for f in files if "exercises" in f.parts[:-1]}
    given = {(*course, name) for course in courses for name in ("notebooks", "solutions")}
    return [f for f in files if not any(f.parts[:n] in given for n in range(1, len(f.parts)))]


def is_zip(name: str) -> bool:
    """Whether a file's name is a zip's."""
    return name.lower().endswith(".zip")


def _is_clutter(name: str) -> bool:
    return name in _CLUTTER or (name.startswith((".", "~$")) and name not in (".", ".."))


def _unwrap(files: list[File]) -> list[File]:
    """A class's zip is not a student, and nor is a single folder that was zipped to make it."""
    for _ in ("the zip", "the folder"):
        if len({file.parts[0] for file in files}) != 1 or any(len(f.parts) < 2 for f in files):
            break
        first = files[0].parts[0]
        if from_platform(first) or first == "exercises" or (len(files) < 2 and not is_zip(first)):
            break
        files = [replace(file, parts=file.parts[1:]) for file in files]
    return files


def _walk(root: Path) -> Iterator[File]:
    """The files below a folder, with an entry for each thing that cannot be read."""

    def entry(path: Path, problem: str = "") -> File:
        parts = path.relative_to(root).parts or (root.name,)
        return File(tidy(str(path)), parts, None if problem else partial(io.FileIO, path), problem)

    errors: list[OSError] = []
    count = 0
    for place, folders, names in os.walk(root, onerror=errors.append):
        folder = Path(place)
        if MARKER in names or "pyvenv.cfg" in names:
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not _is_clutter(name))
        names = sorted(name for name in names if not _is_clutter(name))
        if folder.parent == root and not folders and not names:
            yield entry(folder, "The folder is empty.")
        for name in folders:
            if (folder / name).is_symlink():
                yield entry(folder / name, "It is a link to a folder. Give that folder itself.")
        _refuse_too_many(count := count + len(names), root)
        for name in names:
            is_file = (folder / name).is_file()
            yield entry(folder / name, "" if is_file else "It is a broken link, or not a file.")
    for error in errors:
        yield entry(Path(error.filename), f"The folder could not be opened: {error.strerror}.")


def _members(file: File, limits: Limits, zips: ExitStack, on_disk: bool) -> list[File]:
    """The files in a zip; or the zip itself, with the reason why it cannot be read."""
    try:
        if on_disk and file.open and not from_platform(file.parts[-1]) and len(file.parts) == 1:
            archive = zips.enter_context(zipfile.ZipFile(zips.enter_context(file.open())))
            open_member = archive.open
        else:  # one student's zip: opened again when needed, so a class of them takes no memory
            archive = zipfile.ZipFile(io.BytesIO(file.read(limits)))
            open_member = partial(_reopen, file, limits)  # type: ignore[assignment]
    except Unreadable as error:
        return [replace(file, open=None, problem=str(error))]
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError) as error:
        return [replace(file, open=None, problem=f"The zip is damaged: {error}. Ask for it again.")]
    if len(archive.infolist()) > MAX_FILES:
        return [replace(file, open=None, problem=f"The zip holds over {MAX_FILES:,} files.")]
    members = []
    copies: Counter[str] = Counter()
    for member in sorted(archive.infolist(), key=lambda member: member.filename):
        name = _member_name(member)
        parts = [part for part in name.split("/") if not re.fullmatch(r"\.{0,2}|\w:", part)]
        if name.endswith("/") or not parts or any(map(_is_clutter, parts)):
            continue
        shown, path = f"{file.shown}/{tidy('/'.join(parts))}", (*file.parts, *parts)
        copies[shown] += 1
        if copies[shown] > 1:
            shown += f" (copy {copies[shown]})"  # a zip can hold two files of one name
        if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            members.append(File(shown, path, partial(open_member, member)))
        else:  # Python unpacks the rarer kinds with no bound on memory
            members.append(File(shown, path, None, "Its compression is unusual. Zip it again."))
    return members or [replace(file, open=None, problem="The zip is empty.")]


def _reopen(file: File, limits: Limits, member: zipfile.ZipInfo) -> IO[bytes]:
    return zipfile.ZipFile(io.BytesIO(file.read(limits))).open(member)


def _member_name(member: zipfile.ZipInfo) -> str:
    name = member.filename
    if not member.flag_bits & 0x800:  # macOS writes UTF-8 names and does not set the flag for it
        with suppress(UnicodeError):
            name = name.encode("cp437").decode("utf-8")
    return name.replace("\\", "/")


def _refuse_too_many(count: int, path: Path) -> None:
    if count > MAX_FILES:
        raise ValueError(f"{path} holds over {MAX_FILES:,} files. Give only the submissions.")
