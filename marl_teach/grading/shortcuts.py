"""Noticing an answer that is still the stub, or that borrows the kit's version of itself."""

import dis
import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, FrameType, ModuleType
from typing import Any

from marl_teach.arena.blame import is_learners
from marl_teach.grading.exercise import Exercise

_DOES_NOTHING = {"RESUME", "NOP", "RETURN_VALUE", "RAISE_VARARGS", "COPY_FREE_VARS"}


class Borrowed(BaseException):
    """The answer used something forbidden. Not an Exception, so that nothing swallows it."""


def is_stub(answer: Any) -> bool:
    """Whether a function is still empty, or a class has a method that only raises."""
    if inspect.isclass(answer):
        methods = [each for each in vars(answer).values() if inspect.isfunction(each)]
        return any(_is_empty(m) and "NotImplementedError" in m.__code__.co_names for m in methods)
    return inspect.isfunction(answer) and _is_empty(answer)


def _is_empty(function: Any) -> bool:
    return all(
        step.opname in _DOES_NOTHING
        or (step.opname in ("LOAD_CONST", "RETURN_CONST") and step.argval is None)
        or step.argval == "NotImplementedError"
        for step in dis.get_instructions(function)
    )


@contextmanager
def forbidding(exercise: Exercise, answer: Any) -> Iterator[None]:
    """Raise `Borrowed` if the answer is, inherits from or calls what the exercise forbids."""
    names = {code: item.__name__ for item in exercise.forbid for code in _code_of(item)}
    if not names:
        yield
        return

    inner = inspect.unwrap(getattr(answer, "func", answer))  # look inside a functools.partial
    kinds = inner.__mro__ if inspect.isclass(inner) else (inner, *type(inner).__mro__)
    for code in (code for kind in kinds for code in _code_of(kind)):
        if code in names:
            raise Borrowed(names[code])

    judge = exercise.judge.__code__
    by_id = {id(code): name for code, name in names.items()}  # hashing code itself is slow
    borrowed: list[str] = []

    def on_call(frame: FrameType, event: str, argument: Any) -> None:
        name = by_id.get(id(frame.f_code))
        caller = frame.f_back if name else None
        while name and caller is not None and caller.f_code is not judge:
            file = caller.f_code.co_filename
            if file != judge.co_filename and is_learners(file):
                borrowed.append(name)
                raise Borrowed(name)
            caller = caller.f_back

    before = sys.gettrace()
    sys.settrace(on_call)  # Python calls it as each function of this thread starts
    try:
        yield
    finally:
        sys.settrace(before)
        if borrowed:  # even if a bare `except:` caught it
            raise Borrowed(borrowed[0])


def _code_of(item: Any) -> Iterator[CodeType]:
    """The code of a function, or of all that a class or a module itself defines."""
    if isinstance(item, ModuleType):
        for member in vars(item).values():
            if getattr(member, "__module__", None) == item.__name__:
                yield from _code_of(member)
    elif inspect.isclass(item):
        for member in vars(item).values():
            if not inspect.isclass(member):
                yield from _code_of(member)
    elif code := getattr(inspect.unwrap(getattr(item, "__func__", item)), "__code__", None):
        yield code
