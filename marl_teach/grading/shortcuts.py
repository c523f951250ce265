"""Noticing an answer that is still the stub, or that borrows the kit's version of itself."""

import dis
import inspect
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

from marl_teach.arena.blame import is_learners
from marl_teach.grading.exercise import Exercise

_WIRE = "<frozen marl_teach>"  # a file name that is never taken for the learner's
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
    names = {each: item.__name__ for item in exercise.forbid for each in _functions_of(item)}
    inner = inspect.unwrap(getattr(answer, "func", answer))  # look inside a functools.partial
    kinds = inner.__mro__ if inspect.isclass(inner) else (inner, *type(inner).__mro__)
    for function in (each for kind in kinds if names for each in _functions_of(kind)):
        if function in names:
            raise Borrowed(names[function])

    judge, thread = exercise.judge.__code__, threading.get_ident()
    borrowed: list[str] = []

    def on_call(name: str) -> None:
        caller = sys._getframe(1) if threading.get_ident() == thread else None
        while caller is not None and caller.f_code is not judge:
            file = caller.f_code.co_filename
            if file != judge.co_filename and is_learners(file):
                borrowed.append(name)
                raise Borrowed(name)
            caller = caller.f_back

    try:
        with ExitStack() as stack:
            for function, name in names.items():
                if not inspect.isgeneratorfunction(function):  # whose code cannot be swapped
                    stack.enter_context(_wired(function, partial(on_call, name)))
            yield
    finally:
        if borrowed:  # even if a bare `except:` caught it
            raise Borrowed(borrowed[0])


@contextmanager
def _wired(function: FunctionType, on_call: Callable[[], None]) -> Iterator[None]:
    """Make a function call `on_call` first, by whatever name it was imported.

    Its code is swapped for the while. `sys.settrace` would be simpler, but it slows every call of
    every function, which doubles the time that it takes to grade a class.
    """
    before = function.__code__, function.__defaults__, function.__kwdefaults__
    original = FunctionType(before[0], function.__globals__, None, before[1], function.__closure__)
    original.__kwdefaults__ = before[2]
    function.__code__ = _wire(before[0].co_freevars)
    function.__defaults__, function.__kwdefaults__ = None, {"_on": on_call, "_then": original}
    try:
        yield
    finally:
        function.__code__, function.__defaults__, function.__kwdefaults__ = before


@cache
def _wire(free: tuple[str, ...]) -> CodeType:
    """The code to swap in. Python insists that it has as many free variables as the old."""
    names = ", ".join(f"free{n}" for n in range(len(free)))
    wire = f"lambda *args, _on, _then, **kwargs: (_on(), _then(*args, **kwargs), [{names}])[1]"
    return eval(compile(f"lambda {names}: {wire}", _WIRE, "eval"))(*free).__code__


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
