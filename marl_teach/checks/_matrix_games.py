"""What the checks of lessons 12 and 13 share: small random tables, and comparing numbers."""

import copy
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from marl_teach.checks._values import alike
from marl_teach.drawing.pictures import plain
from marl_teach.grading import Mistake

Suspects = Mapping[str, tuple[Any, str]]  # tag: what that misconception gives, and the advice


def tables(repeats: int = 6) -> Iterator[tuple[np.ndarray, np.ndarray, np.random.Generator]]:
    """Random games, smallest first, with the dice for drawing anything else."""
    rng = np.random.default_rng(12)
    for shape in [(2, 2), (3, 3), (2, 3), (4, 2), (5, 4)]:
        for _ in range(repeats):
            first, second = rng.integers(-5, 10, (2, *shape)).astype(float)
            yield first, second, rng


def some_mix(count: int, rng: np.random.Generator) -> np.ndarray:
    """Probabilities in tenths, which are easy to check by hand."""
    return rng.multinomial(10, rng.dirichlet(np.ones(count))) / 10


def compare(
    answer: Callable[..., Any],
    arguments: dict[str, Any],
    expected: Any,
    advice: str,
    suspects: Suspects | None = None,
    picture: Callable[[], Any] = lambda: None,
) -> None:
    """Call the answer on copies. If it is wrong, name the suspect that it agrees with."""
    got = answer(*copy.deepcopy(list(arguments.values())))
    if alike(got, expected, 1e-6):
        return
    tag = "wrong"
    for name, (value, why) in (suspects or {}).items():
        if alike(got, value, 1e-6):
            tag, advice = name, why
            break
    if got is None and tag == "wrong":
        tag, advice = "none", "It returned `None`. Does every path through it end in `return`?"
    case = ", ".join(f"`{name} = {plain(value, 4)}`" for name, value in arguments.items())
    shown = {"expected": plain(expected, 4), "got": plain(got, 4)}
    raise Mistake(f"For {case}:\n{advice}", tag=tag, picture=picture(), **shown)
