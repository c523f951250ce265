"""Finding the learner's own line in a traceback that is mostly other people's code."""

import os
import sysconfig
import traceback
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from marl_teach.runtime.notebook import print_wrapped

_PACKAGE = Path(__file__).parents[1]
# The folder with course/ and the notebooks: inside the package in a wheel, beside it in a clone.
SHIPPED = _PACKAGE / "_course" if (_PACKAGE / "_course").is_dir() else _PACKAGE.parent
COURSE = SHIPPED / "course"
NOTEBOOK_SOURCES = ("lesson.py", "exercises.py")  # all other code in `COURSE` is its checks
_CYTHON = (".pyx", ".pxd")  # their frames have relative paths, so they pass for the learner's
# What a Chinese or Japanese keyboard, or a word processor, types that Unicode does not map back.
_LOOKALIKES = dict(zip("、。【】「」《》“”‘’−", ",.[][]<>\"\"''-", strict=True))
_LIBRARIES = tuple(
    os.path.normcase(os.path.join(folder, ""))
    for folder in [
        str(_PACKAGE),
        str(COURSE),
        *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")),
    ]
)


@cache
def is_learners(filename: str) -> bool:
    """Whether code comes from a notebook cell or a user's file, and not from a library."""
    path = os.path.normcase(filename)
    if Path(path).name in NOTEBOOK_SOURCES and Path(path).is_relative_to(COURSE):
        return True
    is_installed = {"site-packages", "dist-packages"} & set(path.split(os.sep))  # in any Python
    return not (is_installed or path.startswith(("<frozen", *_LIBRARIES)))


def learners_line(frames: Sequence[traceback.FrameSummary]) -> str:
    """The innermost of these frames that the learner wrote, in words; "" if there is none."""
    own = [f for f in frames if is_learners(f.filename) and not f.filename.endswith(_CYTHON)]
    # "<string>" is generated code, such as a dataclass's __init__, unless there is nothing else.
    own = [frame for frame in own if frame.filename != "<string>"] or own
    if not own:
        return ""
    frame = own[-1]
    name = Path(frame.filename).name
    in_cell = "ipykernel" in frame.filename or name.startswith("<")
    place = f"line {frame.lineno} of {'the cell' if in_cell else name}"
    place += "" if frame.name == "<module>" else f", in {frame.name}"
    return f"{place}: {frame.line}" if frame.line else place


def explain(error: BaseException) -> str:
    """An exception in a line or two: what it was, and where the learner's code met it."""
    where = learners_line(traceback.extract_tb(error.__traceback__))
    what = f"{type(error).__name__}: {str(error):.600}" if str(error) else type(error).__name__
    if isinstance(error, SyntaxError) and explain_syntax(error) != error.msg:
        what += f": {explain_syntax(error)}"
    return f"{what}\nAt {where}" if where else what


def explain_syntax(error: SyntaxError) -> str:
    """The cause of a syntax error: Python's own words, unless it is a look-alike character.

    >>> print(explain_syntax(SyntaxError("invalid character", ("", 1, 4, "f(1，2)"))))
    `，` is a full-width comma, which Python cannot read. Type `,` with the keyboard in English...
    """
    found = (error.text or "")[max(0, (error.offset or 1) - 1) :][:1]
    meant = _LOOKALIKES.get(found) or unicodedata.normalize("NFKC", found)
    if found.isascii() or not meant.isascii():
        return error.msg
    name = unicodedata.name(found).lower().replace("fullwidth", "full-width")
    name = name.replace("ideographic", "full-width").replace("parenthesis", "bracket")
    return (
        f"`{found}` is a {name}, which Python cannot read. "
        f"Type `{meant}` with the keyboard in English mode."
    )


@contextmanager
def expect_error(*kinds: type[Exception]) -> Iterator[None]:
    """Make a mistake on purpose: print the error that the block raises, and carry on.

    >>> with expect_error(ZeroDivisionError):
    ...     1 / 0
    ZeroDivisionError: division by zero
    """
    expected = kinds or (Exception,)
    try:
        yield
    except expected as error:
        print_wrapped(f"{type(error).__name__}: {error}")
    else:
        raise AssertionError("No error this time. If you mended the code, remove the `with` line.")
