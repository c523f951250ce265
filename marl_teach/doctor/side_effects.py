"""What an environment can disturb outside itself: the global generators, and the output."""

import io
import logging
import random
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any

import numpy as np

from marl_teach.doctor.experiments.snapshots import freeze
from marl_teach.doctor.report.findings import Finding


class GlobalGenerators:
    """Seeds `np.random` and `random`, so that any use of them is both repeatable and noticed."""

    def __init__(self, seed: int) -> None:
        seed = (seed * 7919 + 104_729) % 2**32  # not the seed itself, which the game may also use
        np.random.seed(seed)
        random.seed(seed)
        self._before = self._states()

    def used(self) -> str:
        """The name of a generator that has been drawn from or seeded since; "" if neither has."""
        now = self._states()
        return next((name for name in now if now[name] != self._before[name]), "")

    @staticmethod
    def _states() -> dict[str, Any]:
        return {"np.random": freeze(np.random.get_state(legacy=False)), "random": random.getstate()}


def used_global(name: str) -> Finding:
    """The finding for a name that `GlobalGenerators.used` gave."""
    summary = f"The environment draws from, or seeds, the global generator `{name}`."
    return Finding("global-rng", summary, f"{name} left alone", "its state changed")


class _Discard(io.TextIOBase):
    def write(self, text: str) -> int:
        return len(text)


@contextmanager
def undisturbed() -> Iterator[None]:
    """Silence thousands of steps' prints and warnings, and put the global generators back after."""
    numpy_state, python_state = np.random.get_state(legacy=False), random.getstate()
    log_level = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(), redirect_stdout(_Discard()), redirect_stderr(_Discard()):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(log_level)
        np.random.set_state(numpy_state)
        random.setstate(python_state)
