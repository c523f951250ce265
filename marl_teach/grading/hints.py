"""`mt.hint`: one hint at a time."""

import sys
from dataclasses import dataclass
from typing import Any

from marl_teach.grading.catalog import find_exercise
from marl_teach.grading.checking import exercise_for
from marl_teach.grading.progress_file import editing
from marl_teach.grading.result import card, prose
from marl_teach.runtime.notebook import notebook_shell


@dataclass(repr=False)
class Hint:
    """The hints `given` so far for one exercise, and those that are still `folded` away."""

    name: str
    given: tuple[str, ...]
    folded: tuple[str, ...]
    _shown_in: int | None = None  # the notebook cell that has shown it already

    @property
    def total(self) -> int:
        """How many hints the exercise has."""
        return len(self.given) + len(self.folded)

    @property
    def text(self) -> str:
        """The newest hint."""
        if self.given:
            return self.given[-1]
        return f'mt.hint("{self.name}") shows the first.' if self.folded else "There are none."

    def __repr__(self) -> str:
        count = f"Hint {len(self.given)} of {self.total}" if self.given else "Hints"
        return f"{count} for {self.name}: {self.text}"

    def _repr_html_(self) -> str:
        rest = ""  # each is folded inside the one before, so they open in order
        for number, text in reversed(list(enumerate(self.folded, len(self.given) + 1))):
            title = f'<summary style="cursor:pointer">Show hint {number} of {self.total}</summary>'
            rest = f'<details style="margin-top:6px">{title}{prose(text)}{rest}</details>'
        shown = "".join(prose(f"{number}. {text}") for number, text in enumerate(self.given, 1))
        return card(f"Hints for {self.name}", shown + rest or prose(self.text), "blue")

    def _ipython_display_(self) -> None:
        from IPython.display import display

        shell = notebook_shell()
        if shell is None or self._shown_in != shell.execution_count:
            self._shown_in = shell and shell.execution_count
            display({"text/html": self._repr_html_(), "text/plain": repr(self)}, raw=True)


def hint(name: Any, *, folded: bool = False) -> Hint:
    """Hints for an exercise, given its name or your answer. They cost no points.

    A notebook shows the first, and each further one at a click, so running the cell again uses up
    none. With `folded`, the first waits for a click too. Anywhere else, each call gives the next.

    >>> hint("legal_moves")
    Hint 1 of ... for legal_moves: ...
    """
    caller = sys._getframe(1)
    exercise = exercise_for(name, caller)[0] if callable(name) else find_exercise(str(name))
    count, in_notebook = 0, notebook_shell() is not None
    if not folded:
        with editing(exercise.name) as entry:
            count = max(entry.get("hints", 0) + (not in_notebook), 1)
            count = entry["hints"] = min(count, len(exercise.hints))
    hints = Hint(exercise.name, exercise.hints[:count], exercise.hints[count:])
    if in_notebook:
        hints._ipython_display_()  # even if this is not the last line of its cell
    return hints
