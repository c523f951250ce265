"""Output that suits a notebook and a terminal alike: wrapped text, and progress bars."""

import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

COLUMNS = 85  # that fit under a cell on a laptop
quiet = ContextVar("quiet", default=False)


def notebook_shell() -> Any:
    """The IPython shell of the running Jupyter kernel, or None in a script or a terminal."""
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    return shell if hasattr(shell, "kernel") else None


def wrapped(text: str) -> str:
    """Text with its long lines broken between words. A notebook would break them in mid-word."""
    wrapper = textwrap.TextWrapper(COLUMNS, break_long_words=False, break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, text.splitlines()))


def print_wrapped(text: str) -> None:
    """Print a message, wrapped if this is a notebook."""
    print(text if notebook_shell() is None else wrapped(text))


@contextmanager
def quietly(wanted: bool = True) -> Iterator[None]:
    """Within this, work shows no bars and no live curves, because its caller has a bar for all."""
    token = quiet.set(wanted)
    try:
        yield
    finally:
        quiet.reset(token)


def progress_bar(title: str, total: float, unit: str, **options: Any) -> Any:
    """A `tqdm` that appears only once the work has proved slow, and goes when it is done.

    It is text, because a widget would be an error in a notebook that is reopened.
    """
    from tqdm import tqdm  # slow to load, and the grader's workers never need it

    file = sys.stdout if notebook_shell() else sys.stderr  # a notebook's stderr is red
    options = {"delay": 1, "leave": False, "mininterval": 0.2} | options
    if notebook_shell():
        options["position"] = 0  # under an unfinished bar, each update would take a new line
    if quiet.get():
        options["disable"] = True
    return tqdm(desc=title, total=total, unit=f" {unit}", file=file, **options)
