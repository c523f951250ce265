"""Noticing an answer that borrows a ready-made version of what the exercise asks for.

There are three ways to borrow. The answer may be the thing, or inherit from it. It may call it,
which a `tripwire` hears. Or it may read what the thing computed earlier, which its `provenance`
shows.
"""

import ast
import inspect
import pkgutil
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from types import FrameType, FunctionType, ModuleType
from typing import Any

import marl_teach.learn
from marl_teach.grading.exercise import DOCTOR, TRAINERS, Exercise
from marl_teach.grading.provenance import imports_behind, may_mention
from marl_teach.grading.tripwire import tripwire
from marl_teach.runtime.blame import is_learners

_KIT_CHECKS = str(Path(__file__).parents[1] / "checks")
_EXAMINATIONS = ("diagnose", "assert_healthy", "examine")


class Borrowed(BaseException):
    """The answer used something forbidden. Not an Exception, so that nothing swallows it."""

    def __init__(self, name: str, beforehand: bool = False) -> None:
        super().__init__(name)
        self.name, self.beforehand = name, beforehand


@contextmanager
def forbidding(
    exercise: Exercise, answer: Any, history: Sequence[ast.stmt] = (), variable: str = ""
) -> Iterator[None]:
    """Raise `Borrowed` if the answer uses what the exercise forbids.

    `history` is the code that has been run, and `variable` is what that calls the answer.
    """
    forbidden = _Forbidden(exercise)
    if may_mention(forbidden.words, history):
        _refuse_earlier_work(forbidden, variable or exercise.name, history)
    if forbidden.parts:
        _load_what_it_names(answer)
    names = forbidden.names(answer)
    for function in _made_of(answer):
        if function in names:
            raise Borrowed(names[function])

    check_file, our_thread = exercise.judge.__code__.co_filename, threading.get_ident()
    borrowed: list[str] = []

    def on_call(function: FunctionType) -> None:
        is_listed = function in forbidden.listed
        if threading.get_ident() == our_thread and _answer_is_calling(check_file, is_listed):
            borrowed.append(names[function])
            raise Borrowed(names[function])

    try:
        with ExitStack() as tripwires:
            for function in names:
                if not inspect.isgeneratorfunction(function):  # whose code cannot be swapped
                    tripwires.enter_context(tripwire(function, partial(on_call, function)))
            yield
    finally:
        if borrowed:  # even if a bare `except:` caught it
            raise Borrowed(borrowed[0])


class _Forbidden:
    """What an exercise lists; and, for a whole part of the kit, the functions that do its work."""

    def __init__(self, exercise: Exercise) -> None:
        self.allow = exercise.allow
        self.parts = [item for item in exercise.forbid if item in (TRAINERS, DOCTOR)]
        items = [item for item in exercise.forbid if item not in self.parts]
        items = [pkgutil.resolve_name(item) if isinstance(item, str) else item for item in items]
        self.listed = {each: item.__name__ for item in items for each in _functions_of(item)}

    @property
    def words(self) -> set[str]:
        """Code that has none of these words has used nothing forbidden."""
        words = {word for each in self.listed for word in each.__qualname__.split(".")}
        return words | {"learn", *_EXAMINATIONS} if self.parts else words

    def name_of(self, item: Any) -> str:
        """What to call a function or a class if it is forbidden; "" if it is not."""
        functions = [] if isinstance(item, ModuleType) else list(_functions_of(item))
        if listed := next((self.listed[each] for each in functions if each in self.listed), ""):
            return listed
        return item.__name__ if inspect.isfunction(item) and self._does_the_work(item) else ""

    def names(self, answer: Any) -> dict[FunctionType, str]:
        """Each forbidden function that is loaded, with the name to give in the feedback."""
        found = {}
        for name, module in list(sys.modules.items()) if self.parts else ():
            if name.startswith((TRAINERS, DOCTOR, "marl_teach.viewers.diagnosis")):
                for item in list(vars(module).values()):
                    if inspect.isfunction(item) and self._does_the_work(item):
                        found[inspect.unwrap(item)] = item.__name__
        if TRAINERS in self.parts and not self.allow:
            for policy in _trained_policies(answer):
                found |= dict.fromkeys(_made_of(policy), type(policy).__name__)
        return found | self.listed

    def _does_the_work(self, function: FunctionType) -> bool:
        name, module = function.__name__, function.__module__ or ""
        if name in self.allow or not module.startswith("marl_teach."):
            return False
        if not module.startswith(TRAINERS):
            return DOCTOR in self.parts and name in _EXAMINATIONS
        packages = [sys.modules[TRAINERS], sys.modules.get(module.rpartition(".")[0])]
        is_public = any(name in getattr(package, "__all__", ()) for package in packages)
        only_measures = function.__annotations__.get("return") in (float, "float")
        return TRAINERS in self.parts and is_public and not only_measures


def _refuse_earlier_work(forbidden: _Forbidden, name: str, history: Sequence[ast.stmt]) -> None:
    """Looking up what the answer mentions also loads it, in time for a tripwire to be laid."""
    for each in sorted(imports_behind(name, history), key=repr):
        package, *path = each.name.split(".")
        item: Any = sys.modules.get(package)
        with suppress(Exception):  # a name that was misspelt, or needs a missing extra
            if package == "marl_teach":
                item = pkgutil.resolve_name(each.name)
            elif each.was_called:
                for attribute in path:
                    item = vars(item)[attribute]
        if each.was_called and (borrowed := forbidden.name_of(item)):
            raise Borrowed(borrowed, beforehand=True)


def _load_what_it_names(answer: Any) -> None:
    """The same, as far as an answer's own code shows it, for when there is no history."""
    words = {word for function in _made_of(answer) for word in function.__code__.co_names}
    for package, names in [
        (marl_teach, _EXAMINATIONS),
        (marl_teach.learn, sys.modules[TRAINERS].__all__),
    ]:
        for name in words.intersection(names):
            with suppress(AttributeError, ImportError):
                getattr(package, name)


def _answer_is_calling(check_file: str, is_listed: bool) -> bool:
    """Whether the learner's code made a forbidden call, and not the check or a helper of its own.

    A trainer that an allowed one calls is not the learner's doing either.
    """
    frame: FrameType | None = sys._getframe(3)  # past on_call and the tripwire's stand-in
    while frame is not None:
        file, module = frame.f_code.co_filename, frame.f_globals.get("__name__") or ""
        if file == check_file or file.startswith(_KIT_CHECKS):
            return False
        if is_learners(file):
            return True
        if not is_listed and module.startswith((TRAINERS, DOCTOR, "marl_teach.viewers")):
            return False
        frame = frame.f_back
    return False


def _trained_policies(answer: Any) -> Iterator[Any]:
    """The policies from `learn` that the answer is or names, for code that has left no history."""
    held = [answer, getattr(answer, "func", None), *getattr(answer, "args", ())]
    if inspect.isfunction(answer):
        held += map(answer.__globals__.get, answer.__code__.co_names)
        with suppress(ValueError):  # an empty cell
            held += [cell.cell_contents for cell in answer.__closure__ or ()]
    for item in held:
        if type(item).__module__.startswith(TRAINERS):
            policy = getattr(item, "policy", item)
            if callable(policy) and hasattr(policy, "save"):
                yield policy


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
