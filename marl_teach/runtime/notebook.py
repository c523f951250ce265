"""What the package needs to know about the notebook that it may be running in."""

import sys
import textwrap
from typing import Any

COLUMNS = 85  # that fit under a cell on a laptop


def notebook_shell() -> Any:
    """The IPython shell of the running Jupyter kernel, or None in a script or a terminal."""
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    return shell if hasattr(shell, "kernel") else None


def print_wrapped(text: str) -> None:
    """Print a message. A notebook would break its long lines in mid-word, so break them first."""
    if notebook_shell() is not None:
        wrapper = textwrap.TextWrapper(COLUMNS, break_long_words=False, break_on_hyphens=False)
        text = "\n".join(map(wrapper.fill, text.splitlines()))
    print(text)
