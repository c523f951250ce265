"""`mt.check` and `mt.hint`: judge an answer or give a hint, show that and remember it."""

import ast
import dis
import re
import sys
import warnings
from dataclasses import dataclass
from types import FrameType
from typing import Any

from marl_teach.grading import Exercise
from marl_teach.grading.catalog import find_exercise, look_up
from marl_teach.grading.judging import judge
from marl_teach.grading.progress import editing
from marl_teach.grading.result import Result, card, prose
from marl_teach.runtime.blame import explain_syntax
from marl_teach.runtime.notebook import notebook_shell


def check(answer: Any) -> Result:
    """Check the answer to an exercise: anything callable, with the name that the text gave it.

    The result has `.passed`, `.score`, `.max_score` and `.message`. Your best score is kept for
    `mt.progress()`.

    >>> def legal_moves(observation):
    ...     raise NotImplementedError
    >>> result = check(legal_moves)
    legal_moves: 0 of 1 point
    Not attempted yet...
    """
    if not callable(answer):
        raise TypeError(
            f"mt.check takes your function or class itself, but it got {answer!r:.80}. "
            "Write its name with no quotes and no brackets after it: mt.check(my_answer)."
        )
    caller = sys._getframe(1)
    exercise, variable = exercise_for(answer, caller)
    result = judge(exercise, answer)
    if not result.passed and caller.f_globals.get(variable) is answer:
        result.message += _unrun_version(variable, caller)
    if result.status != "not attempted":
        with editing(exercise.name) as entry:
            entry["score"] = max(entry.get("score", 0), result.score)
            entry["attempts"] = entry.get("attempts", 0) + 1
    if notebook_shell():
        result._ipython_display_()
    else:
        print(result)
    return result


def exercise_for(answer: Any, caller: FrameType) -> tuple[Exercise, str]:
    """The exercise that an answer is for, and what the caller calls the answer.

    A lambda, a `partial` or an object has no name of its own. So, as `grade` does, this goes first
    by the variable that holds it: the one that the caller read last.
    """
    variables = {**caller.f_globals, **caller.f_locals}
    holders = [name for name, value in variables.items() if value is answer]
    steps = dis.get_instructions(caller.f_code)
    read = [step.argval for step in steps if step.offset < caller.f_lasti]
    written = [name for name in read if isinstance(name, str) and name in holders][-1:]
    own_name = getattr(answer, "__name__", None)
    names = [name for name in [*written, own_name, *holders] if isinstance(name, str)]
    names = names or [type(answer).__name__]
    exercise = next(filter(None, map(look_up, names)), None) or find_exercise(names[0])
    return exercise, [*written, *holders, ""][0]


def _unrun_version(name: str, caller: FrameType) -> str:
    """A line to add if the newest cell that defines `name` had a syntax error, and so never ran."""
    defines = re.compile(rf"^((def|class)\s+{name}\b|{name}\s*=)", re.MULTILINE)
    cells_run = caller.f_globals.get("_ih", [])  # IPython's history, oldest first
    newest = next(filter(defines.search, reversed(cells_run)), "")
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(newest)
    except SyntaxError as error:
        return (
            f"\nThis judged an older `{name}`. The newest did not run, because line {error.lineno} "
            f"of its cell has a syntax error: {explain_syntax(error)}"
        )
    return ""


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
