"""Finding the submissions in files, folders and zips, and whose each of them is.

A zip is never unpacked on to the disk. Each member is read into memory when its turn comes, and
only as far as the size limit, so neither its name nor its size can do any harm.
"""

import io
import os
import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import IO

from marl_teach.grading.classroom.limits import MB, Limits
from marl_teach.grading.classroom.students import Student, bare_name, from_platform, tidy

MAX_FILES = 50_000  # in one folder or zip
MARKER = ".marl-teach-grades"  # a folder that holds this file is our own output
_CLUTTER = {"__MACOSX", "__pycache__", "node_modules", "site-packages", "Thumbs.db", "desktop.ini"}
_COURSE_FOLDERS = {"notebooks", "exercises", "solutions"}
_CODE = re.compile(r"\.(ipynb|py)(\.txt|\.json)?$", re.I)
_MEANT_AS_WORK = (".pdf", ".html", ".htm", ".doc", ".docx", ".odt", ".rar", ".7z", ".tar", ".gz")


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


@dataclass(frozen=True)
class Submission:
    """One file of one student's, and the modules beside it that it might import."""

    student: Student
    file: File
    modules: dict[str, File] = field(default_factory=dict)


@dataclass
class Found:
    """What a search turned up."""

    submissions: list[Submission] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)  # files that look like nobody's work


@contextmanager
def find_submissions(
    paths: Sequence[Path], limits: Limits, lessons: Collection[str] = (), student: str | None = None
) -> Iterator[Found]:
    """Search the paths. Zips stay open, and their members readable, until the block ends.

    A file named after one of the `lessons` belongs to the folder that it is in. If `student` is
    given, everything is theirs.
    """
    for path in paths:
        if not path.exists():
            raise FileNotFoundError(f"There is no file or folder called {path}.")
    paths = list({path.resolve(): path for path in paths}.values())
    with ExitStack() as zips:
        listings = [(path, _list(path, limits, zips)) for path in paths]
        # ada/work.ipynb and bo/work.ipynb, given one by one: then "work" is nobody's name.
        homes = Counter(name for name, _ in {(_lone(fs), _home(path)) for path, fs in listings})
        found = Found()
        for path, files in listings:
            not_names = set(lessons)
            if _lone(files) and (homes[_lone(files)] > 1 or _lone(files) in lessons):
                not_names |= {bare_name(file.parts[0]) for file in files if len(file.parts) == 1}
            owner = partial(_owner, home=_home(path), not_names=not_names)
            _sort_out(files, (lambda _: Student(student)) if student else owner, limits, found)
        if not found.submissions:
            places = ", ".join(map(str, paths[:5]))
            raise ValueError(f"There is no notebook or .py file in {places}.")
        # A file may have been given twice: by itself, and within its folder.
        unique = {os.path.abspath(each.file.shown): each for each in reversed(found.submissions)}
        kept = {id(each) for each in unique.values()}
        found.submissions = [each for each in found.submissions if id(each) in kept]
        yield found


def _lone(files: list[File]) -> str:
    """The name of the only notebook, or the only file; "" if there are several."""
    work = [file for file in files if file.parts[-1].endswith(".ipynb")] or files
    return bare_name(work[0].parts[0]) if len(work) == 1 else ""


def _home(path: Path) -> str:
    """The name of the folder or zip that a path's files are in."""
    path = path.resolve()
    if path.is_file() and _is_zip(path.name):
        return path.stem
    folder = path if path.is_dir() else path.parent
    return folder.parent.name if folder.name == "exercises" else folder.name


def _owner(file: File, home: str, not_names: Collection[str]) -> Student:
    for name in (*file.parts, home):
        if student := from_platform(name):
            return student
    first, in_folder = file.parts[0], len(file.parts) > 1
    name = tidy(first) if in_folder and not _is_zip(first) else bare_name(first)
    is_nobody = name in not_names or (in_folder and name in _COURSE_FOLDERS)
    return Student(tidy(home) if is_nobody else name)


def _sort_out(
    files: list[File], owner: Callable[[File], Student], limits: Limits, found: Found
) -> None:
    """Add the code to `found`, and one other file of each student who handed in no code."""
    modules: dict[object, dict[str, File]] = defaultdict(dict)
    owners = [owner(file) for file in files]
    is_code = [_is_code(file, limits) for file in files]
    seen = {student.key for student, code in zip(owners, is_code, strict=True) if code}
    for file, student, code in zip(files, owners, is_code, strict=True):
        name, beside = file.parts[-1], modules[file.parts[:-1], student.id]
        if name.endswith(".py"):  # Canvas puts the student and two numbers before its real name
            beside[re.sub(rf".*?_{student.id}_\d+_", "", name) if student.id else name] = file
        stray = len(file.parts) == 1 and len(files) > 1 and not student.id
        if code or file.problem:
            found.submissions.append(Submission(student, file, beside))
        elif student.key in seen or (stray and not name.lower().endswith(_MEANT_AS_WORK)):
            found.ignored.append(file.shown)
        else:
            seen.add(student.key)
            problem = "It is not a notebook or a .py file. Ask for the .ipynb itself."
            found.submissions.append(Submission(student, replace(file, open=None, problem=problem)))


def _is_code(file: File, limits: Limits) -> bool:
    name = file.parts[-1]
    if _CODE.search(name):
        return True
    if Path(name).suffix.lower() in ("", ".txt", ".json"):  # what browsers rename a notebook to
        with suppress(Unreadable):
            return b'"nbformat"' in file.read(limits)
    return False


def _is_zip(name: str) -> bool:
    return name.lower().endswith(".zip")


def _is_clutter(name: str) -> bool:
    return name in _CLUTTER or (name.startswith((".", "~$")) and name not in (".", ".."))


def _list(path: Path, limits: Limits, zips: ExitStack) -> list[File]:
    """Every file at a path, looking into a class's zip and into its students' own zips."""
    if path.is_dir():
        files = list(_walk(path))
    else:
        files = [File(tidy(str(path)), (path.name,), partial(io.FileIO, path))]
    for depth in range(2):
        unzipped: list[File] = []
        for file in files:
            if _is_zip(file.parts[-1]) and not file.problem:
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


def _unwrap(files: list[File]) -> list[File]:
    """A class's zip is not a student, and nor is a single folder that was zipped to make it."""
    for _ in ("the zip", "the folder"):
        if len({file.parts[0] for file in files}) != 1 or any(len(f.parts) < 2 for f in files):
            break
        first = files[0].parts[0]
        if from_platform(first) or first == "exercises" or (len(files) < 2 and not _is_zip(first)):
            break
        files = [replace(file, parts=file.parts[1:]) for file in files]
    return files


def _walk(root: Path) -> Iterator[File]:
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
