"""The format of a check, for the kit's exercises and an instructor's: `exercise` and `Mistake`.

A check is a function with the same name as the answer that it judges. It returns if the answer is
right, and raises `Mistake` at the smallest case where it is not. The first line of the module's
docstring is the lesson's title.

To see what `mt.check` does, start with `checking.py`. It finds the exercise in the `catalog`, and
`judging` runs its check, with `borrowing` to notice an answer that is the kit's own. The `result`
is shown, and kept in the learner's `progress`. `marl_teach.classroom` does that for a class.
"""

import math
import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

__all__ = ["Mistake", "exercise"]

UNSET: Any = object()
TIME_LIMIT = 8.0  # seconds for one whole check
TRAINERS, DOCTOR = "marl_teach.learn", "marl_teach.doctor"
PARTS = (TRAINERS, DOCTOR, "marl_teach.agents")  # these can be forbidden whole
KIT_CHECKS_NAME = "marl_teach.checks"


class Mistake(Exception):
    """What a check raises to say how an answer is wrong.

    `message` gives the case and the likely misconception, with `code` in backticks. `tag` is a
    short name for that misconception, by which a class's mistakes are counted. `picture` is a
    scene, an RGB array, a matplotlib figure or a dict of those by caption. `episode` is shown as a
    replay. `credit` is the share of the points that the answer still earns.

    >>> Mistake("For 3 it adds 2. Multiply instead.", tag="adds", expected=6, got=5).tag
    'adds'
    """

    def __init__(
        self,
        message: str,
        *,
        tag: str = "wrong",
        expected: Any = UNSET,
        got: Any = UNSET,
        picture: Any = None,
        episode: Any = None,
        credit: float = 0.0,
    ) -> None:
        if not 0 <= credit < 1:
            raise ValueError(f"credit is a share of the points, from 0 to under 1, not {credit}.")
        super().__init__(message)
        self.tag, self.expected, self.got = tag, expected, got
        self.picture, self.episode, self.credit = picture, episode, credit


@dataclass(frozen=True)
class Exercise:
    """A check, with what a learner is told about it."""

    name: str
    judge: Callable[[Any], None]
    points: int
    minutes: int
    hints: tuple[str, ...]
    forbid: tuple[Any, ...]
    seconds: float
    lesson: str  # the notebook's name, such as "02_rule_based_agents"
    lesson_title: str
    allow: tuple[str, ...] = ()


def exercise(
    *,
    points: int,
    minutes: int,
    hints: Sequence[str] = (),
    forbid: Sequence[Any] = (),
    seconds: float = TIME_LIMIT,
    allow: Sequence[str] = (),
) -> Callable[[Callable[[Any], None]], Exercise]:
    """Make a function the check of the exercise with the same name.

    `hints` go from a nudge to nearly the answer. `seconds` is the time limit for the whole check.

    `forbid` lists the functions, classes or modules that already do what is asked, or their dotted
    names. An answer earns nothing if it is one, inherits from one, or calls one while it is being
    checked. The check itself may use them. Built-in and compiled functions cannot be forbidden.

    "marl_teach.learn" stands for every trainer, with its parts and its policies;
    "marl_teach.agents" for every agent; and "marl_teach.doctor" for the doctor. Plumbing stays
    free unless its name is listed too, as "soft_update" might be: see `borrowing.PLUMBING`. The
    kit's own checks forbid the trainers and the doctor, but for what they `allow`: "learn",
    "doctor", or the name of one function or class, such as "ppo".

    >>> @exercise(points=1, minutes=2, hints=["Use *."])
    ... def double(answer):
    ...     for n in range(5):
    ...         if answer(n) != 2 * n:
    ...             raise Mistake(f"`double({n})` is wrong.", expected=2 * n, got=answer(n))
    >>> double.name, double.points
    ('double', 1)
    """

    for name, value in [("points", points), ("seconds", seconds)]:
        if not isinstance(value, numbers.Real) or math.isnan(value):
            raise TypeError(f"{name} is a number, not {value!r:.80}.")
    hints = [hints] if isinstance(hints, str) else hints

    def describe(judge: Callable[[Any], None]) -> Exercise:
        lesson = judge.__module__.rpartition(".")[2].removeprefix("lesson_")
        title = (judge.__globals__.get("__doc__") or lesson).strip().splitlines()[0].rstrip(".")
        items = [f.__name__ if getattr(f, "__name__", "") in PARTS else f for f in forbid]
        if judge.__module__.startswith(KIT_CHECKS_NAME):
            items += [part for part in (TRAINERS, DOCTOR) if part.partition(".")[2] not in allow]
        return Exercise(
            judge.__name__,
            judge,
            points,
            minutes,
            tuple(hints),
            tuple(items),
            seconds,
            lesson,
            title,
            tuple(allow),
        )

    return describe
