"""The kit's one style of progress bar."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

from marl_teach.runtime.notebook import notebook_shell

quiet = ContextVar("quiet", default=False)


@contextmanager
def quietly(wanted: bool = True) -> Iterator[None]:
    """Within this, work shows no bars and no live curves, because its caller has a bar for all."""
    token = quiet.set(wanted)
    try:
        yield
    finally:
        quiet.reset(token)


def progress_bar(title: str, total: float, unit: str, **options: Any) -> tqdm:
    """A `tqdm` that appears only once the work has proved slow, and goes when it is done.

    It is text, because a widget would be an error in a notebook that is reopened.
    """
    file = sys.stdout if notebook_shell() else sys.stderr  # a notebook's stderr is red
    options = {"delay": 1, "leave": False, "mininterval": 0.2} | options
    if notebook_shell():
        options["position"] = 0  # under an unfinished bar, each update would take a new line
    if quiet.get():
        options["disable"] = True
    return tqdm(desc=title, total=total, unit=f" {unit}", file=file, **options)
