"""A progress bar that appears only once the work has proved to be slow."""

import sys
import time
from collections.abc import Mapping
from typing import Any, Self

from marl_teach._notebook import notebook_shell


class Progress:
    """Counts up to `total`, as text: a widget would be an error in a notebook that is reopened.

    Nothing is imported or made for the first `patience` seconds, so quick work pays nothing for
    it. The bar is taken away at the end, unless `keep`.
    """

    def __init__(
        self,
        title: str,
        total: int,
        unit: str,
        *,
        wanted: bool = True,
        patience: float = 1.0,
        keep: bool = False,
    ) -> None:
        self._title, self._total, self._unit = title, total, unit
        self._wanted, self._keep = wanted, keep
        self._due = time.monotonic() + patience
        self._bar: Any = None

    def show(self, done: int, measures: Mapping[str, float] | None = None) -> None:
        """Say how many are done in all, and perhaps give some numbers to print beside the bar."""
        if self._bar is None and self._wanted and time.monotonic() >= self._due:
            from tqdm import tqdm

            self._bar = tqdm(
                desc=self._title,
                total=self._total,
                initial=done,
                unit=f" {self._unit}",
                leave=self._keep,
                file=sys.stdout if notebook_shell() else sys.stderr,  # a notebook's stderr is red
            )
        if self._bar is not None:
            if measures:
                self._bar.set_postfix(measures, refresh=False)
            self._bar.update(done - self._bar.n)
        if done >= self._total:
            self.close()

    def close(self) -> None:
        """Finish the bar, however far it has got."""
        if self._bar is not None:
            self._bar.close()
        self._bar, self._wanted = None, False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:  # a live bar cannot be copied, so a copy is silent
        return vars(self) | {"_bar": None, "_wanted": False}
