"""Noticing an answer that borrows a ready-made version of what the exercise asks for."""

import inspect
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from marl_teach.grading.exercise import Exercise
from marl_teach.grading.tripwire import tripwire
from marl_teach.runtime.blame import is_learners


class Borrowed(BaseException):
    """The answer used something forbidden. Not an Exception, so that nothing swallows it."""


@contextmanager
def forbidding(exercise: Exercise, answer: Any) -> Iterator[None]:
    """Raise `Borrowed` if the answer is, inherits from or calls what the exercise forbids."""
    forbidden = {each: item.__name__ for item in exercise.forbid for each in _functions_of(item)}
    for function in _made_of(answer) if forbidden else ():
        if function in forbidden:
            raise Borrowed(forbidden[function])

    check, our_thread = exercise.judge.__code__, threading.get_ident()
    borrowed: list[str] = []

    def on_call(name: str) -> None:
        if threading.get_ident() == our_thread and _answer_is_calling(check):
            borrowed.append(name)
            raise Borrowed(name)

    try:
        with ExitStack() as tripwires:
            for function, name in forbidden.items():
                if not inspect.isgeneratorfunction(function):  # whose code cannot be swapped
                    tripwires.enter_context(tripwire(function, partial(on_call, name)))
            yield
    finally:
        if borrowed:  # even if a bare `except:` caught it
            raise Borrowed(borrowed[0])


def _answer_is_calling(check: CodeType) -> bool:
    """Whether the learner's code is on the stack, between the check and a forbidden call."""
    frame: FrameType | None = sys._getframe(3)  # past on_call and the tripwire's stand-in
    while frame is not None and frame.f_code is not check:
        file = frame.f_code.co_filename
        if file != check.co_filename and is_learners(file):
            return True
        frame = frame.f_back
    return False


def _made_of(answer: Any) -> Iterator[FunctionType]:
    """The answer's own functions, and the methods of every class that it inherits from."""
    inner = inspect.unwrap(getattr(answer, "func", answer))  # look inside a functools.partial
    for part in inner.__mro__ if inspect.isclass(inner) else (inner, *type(inner).__mro__):
        yield from _functions_of(part)


def _functions_of(item: Any) -> Iterator[FunctionType]:
    """A function, or all the functions that a class or a module itself defines."""
    if isinstance(item, ModuleType):
        for member in vars(item).values():
            if getattr(member, "__module__", None) == item.__name__:
                yield from _functions_of(member)
    elif inspect.isclass(item):
        for member in vars(item).values():
            if not inspect.isclass(member):
                yield from _functions_of(member)
    elif inspect.isfunction(function := inspect.unwrap(getattr(item, "__func__", item))):
        yield function
