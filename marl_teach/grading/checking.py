"""`mt.check`: judge an answer, show the result and remember it."""

from typing import Any

from marl_teach.grading.catalog import find_exercise
from marl_teach.grading.judging import judge
from marl_teach.grading.progress_file import editing
from marl_teach.grading.result import Result
from marl_teach.runtime.notebook import notebook_shell


def check(answer: Any) -> Result:
    """Check the answer to an exercise: a function or a class, with the name that the text gave it.

    The result has `.passed`, `.score`, `.max_score` and `.message`. Your best score is kept for
    `mt.progress()`.

    >>> def legal_moves(observation):
    ...     raise NotImplementedError
    >>> result = check(legal_moves)
    legal_moves: 0 of 1 point
    Not attempted yet...
    """
    name = getattr(answer, "__name__", None)
    if not isinstance(name, str):
        raise TypeError(
            f"mt.check takes your function or class itself, but it got {answer!r:.80}. "
            "Write its name with no quotes and no brackets after it: mt.check(my_answer)."
        )
    result = judge(find_exercise(name), answer)
    if result.status != "not attempted":
        with editing(name) as entry:
            entry["score"] = max(entry.get("score", 0), result.score)
            entry["attempts"] = entry.get("attempts", 0) + 1
    if notebook_shell():
        result._ipython_display_()
    else:
        print(result)
    return result
