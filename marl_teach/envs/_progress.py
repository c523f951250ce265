"""A progress bar that belongs to an environment, so that it appears whoever runs the loop."""

import time
from typing import Any

PATIENCE = 0.3  # seconds of play before a bar is worth showing


class RoundsBar:
    """Counts rounds. Nothing is imported or shown until the run has proved to be slow."""

    def __init__(self, total: int, wanted: bool) -> None:
        self._total, self._wanted = total, wanted
        self._due = time.monotonic() + PATIENCE
        self._bar: Any = None

    def show(self, done: int) -> None:
        if self._bar is not None:
            self._bar.update(done - self._bar.n)
        elif self._wanted and time.monotonic() >= self._due:
            from tqdm.auto import tqdm

            self._bar = tqdm(desc="Trading", total=self._total, initial=done, unit=" rounds")
        if done == self._total:
            self.close()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar, self._wanted = None, False

    def __reduce__(self) -> tuple[Any, ...]:  # a live bar cannot be copied, so a copy is silent
        return RoundsBar, (self._total, False)
