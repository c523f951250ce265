"""Making a market's rules forget one run before the next begins."""

import copy
import inspect
from collections.abc import Iterable
from functools import partial
from types import CellType, FunctionType, MethodType
from typing import Any, TypeVar

from marl_teach.envs.hub.hub import Rule

T = TypeVar("T")


class RuleMemory:
    """Keeps what rules remembered before a run, so that the next can start from there.

    `rewind` works on the learner's own objects, so they can be read after a run and adjusted before
    the next. It leaves functions alone, whose variables belong to the code around them; `originals`
    covers those too. Nothing covers a global. Whatever is `shared` is referred to, never copied.
    """

    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = tuple(rules)
        owners = map(_owner, self.rules)
        self._objects = [each for each in owners if _is_plain_object(each)]
        self._originals: tuple[Rule, ...] | None = None
        self._at_start: list[dict[str, Any]] = []
        self._at_end: list[dict[str, Any]] = []

    def before_quote(self, *shared: Any) -> None:
        """Take copies, if this is a run's first quote."""
        if self._originals is None:
            self._originals = _copy_rules(self.rules, shared)
            memo = _memo([*shared, *self._objects])
            self._at_start = [_copy_values(vars(each), memo) for each in self._objects]
            self.after_quote()

    def after_quote(self) -> None:
        """Note how the run has left the attributes. Any later assignment is the learner's."""
        self._at_end = [vars(each).copy() for each in self._objects]

    def rewind(self) -> None:
        """Undo what the run did to the rules, but not what the learner has assigned since."""
        for each, start, end in zip(self._objects, self._at_start, self._at_end, strict=False):
            now = vars(each)
            assigned = {name: now[name] for name in now if now[name] is not end.get(name, self)}
            now.clear()
            now.update(start | assigned)
        self._originals, self._at_start, self._at_end = None, [], []

    def __getstate__(self) -> dict[str, Any]:  # pickle refuses a copied function
        return vars(self) | {"_originals": self._originals and self.rules}

    def originals(self, *shared: Any) -> tuple[Rule, ...]:
        """New copies of the rules as the latest run found them."""
        return _copy_rules(self._originals or self.rules, shared)


def copy_if_possible(thing: T, memo: dict[int, Any] | None = None) -> T:
    """A deep copy, or `thing` itself if it holds what cannot be copied, such as a file."""
    try:
        return copy.deepcopy(thing, memo)
    except Exception:  # libraries refuse in many ways
        return thing


def _copy_rules(rules: Iterable[Rule], shared: Iterable[Any]) -> tuple[Rule, ...]:
    memo = _memo(shared)
    return tuple(_copy_rule(rule, memo) for rule in rules)


def _copy_rule(rule: Any, memo: dict[int, Any]) -> Any:
    """`deepcopy` returns a function as it is, and gives up on an object over one attribute."""
    if id(rule) in memo:
        return memo[id(rule)]
    if isinstance(rule, MethodType):
        return MethodType(rule.__func__, _copy_rule(rule.__self__, memo))
    twin: Any
    if isinstance(rule, FunctionType):
        cells = [_copy_cell(cell, memo) for cell in rule.__closure__ or ()]
        defaults = copy_if_possible(rule.__defaults__, memo)
        twin = FunctionType(rule.__code__, rule.__globals__, rule.__name__, defaults, tuple(cells))
        twin.__kwdefaults__ = copy_if_possible(rule.__kwdefaults__, memo)
    elif _is_plain_object(rule):
        twin = copy.copy(rule)
    else:
        return copy_if_possible(rule, memo)
    memo[id(rule)] = twin
    vars(twin).update(_copy_values(vars(rule), memo))
    return twin


def _copy_cell(cell: CellType, memo: dict[int, Any]) -> CellType:
    """One variable of a closure. An unassigned one is shared, since it may yet get its value."""
    if cell == CellType():
        return cell
    return memo.setdefault(id(cell), CellType(copy_if_possible(cell.cell_contents, memo)))


def _copy_values(attributes: dict[str, Any], memo: dict[int, Any]) -> dict[str, Any]:
    return {name: copy_if_possible(value, memo) for name, value in attributes.items()}


def _memo(shared: Iterable[Any]) -> dict[int, Any]:
    return {id(each): each for each in shared}


def _owner(rule: Rule) -> Any:
    return rule.__self__ if isinstance(rule, MethodType) else rule


def _is_plain_object(thing: Any) -> bool:
    is_code = inspect.isroutine(thing) or inspect.isclass(thing) or isinstance(thing, partial)
    return hasattr(thing, "__dict__") and not is_code
