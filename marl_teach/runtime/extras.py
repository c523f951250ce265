"""Telling a learner which optional libraries are missing, and how to get them."""

import sys
from importlib.util import find_spec

# Each extra of pyproject.toml, and the modules that show it to be installed.
EXTRAS = {
    "deep": ("torch",),
    "zoo": ("magent2", "mpe2", "pymunk", "Box2D", "rlcard"),
    "sb3": ("stable_baselines3", "sb3_contrib", "torch"),
    "rllib": ("ray", "tree", "rlcard", "torch"),
}


class MissingExtra(ImportError):
    """An optional part of the course is not installed."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback, which would only bury the advice."""
        return str(self).splitlines()


def require(extra: str) -> None:
    """Do nothing if the extra "deep", "zoo", "sb3" or "rllib" is installed, or say how to get it.

    >>> require("atari")
    Traceback (most recent call last):
    ValueError: There is no extra called 'atari'. The extras are deep, zoo, sb3, rllib.
    """
    if extra not in EXTRAS:
        raise ValueError(f"There is no extra called {extra!r}. The extras are {', '.join(EXTRAS)}.")
    missing = [module for module in EXTRAS[extra] if not is_installed(module)]
    if missing:
        raise MissingExtra(
            f"This needs the {extra!r} extra (missing here: {', '.join(missing)}).\n"
            "In a terminal, go to your clone of marl-teach and run\n\n"
            f"    python run.py add {extra}\n\n"
            "or, if you installed the kit with pip yourself,\n\n"
            f'    pip install ".[{extra}]"\n\n'
            "Then restart the kernel (Kernel > Restart Kernel) and run this again.\n"
            f"The Python that needs it is {sys.executable}"
        )


def is_installed(module: str) -> bool:
    """Look for a module without paying for its import. A mere folder of that name is not it."""
    spec = find_spec(module)
    return spec is not None and spec.origin is not None
