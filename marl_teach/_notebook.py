"""What the package needs to know about the notebook that it may be running in."""

import sys
from typing import Any


def notebook_shell() -> Any:
    """The IPython shell of the running Jupyter kernel, or None in a script or a terminal."""
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    return shell if hasattr(shell, "kernel") else None
