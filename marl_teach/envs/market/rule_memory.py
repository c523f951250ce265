"""Making a market's rules forget one run before the next begins."""

import copy
import inspect
from collections.abc import Iterable
from typing import Any, TypeVar

from marl_teach.envs.hub.hub import Rule

T = TypeVar("T")


class RuleMemory:
    """Keeps the attributes that rules had before a run, so that `rewind` can put them back.

    It works on the learner's own objects, so they can be read after a run and adjusted before the
    next. What a function keeps in a global or a closure is out of its reach.
    """

    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = tuple(rules)
        owners = [rule.__self__ if inspect.ismethod(rule) else rule for rule in self.rules]
        self._owners = [each for each in owners if _has_attributes(each)]
        self._at_start: list[dict[str, Any]] | None = None
        self._at_end: list[dict[str, Any]] = []

    def before_quote(self, *shared: Any) -> None:
        """Copy the attributes, if this is a run's first quote. `shared` is never copied."""
        if self._at_start is None:
            keep = [*shared, *self._owners]
            self._at_start = [
                {name: copy_if_possible(value, *keep) for name, value in vars(owner).items()}
                for owner in self._owners
            ]
            self.after_quote()

    def after_quote(self) -> None:
        """Note how the run has left the attributes. Any later assignment is the learner's."""
        self._at_end = [vars(owner).copy() for owner in self._owners]

    def rewind(self) -> None:
        """Undo what the run did to the rules, but not what the learner has assigned since."""
        for owner, start, end in zip(
            self._owners, self._at_start or [], self._at_end, strict=False
        ):
            now = vars(owner)
            assigned = {name: now[name] for name in now if now[name] is not end.get(name, self)}
            now.clear()
            now.update(start | assigned)
        self._at_start = None

    def fresh_rules(self, *shared: Any) -> tuple[Rule, ...]:
        """Copies of the rules as the next run would find them. The rules are left as they are."""
        attributes = [value for owner in self._owners for value in vars(owner).values()]
        uncopyable = [each for each in attributes if copy_if_possible(each, *shared) is each]
        twin = copy_if_possible(self, *shared, *uncopyable)
        twin.rewind()
        return twin.rules


def _has_attributes(thing: Any) -> bool:
    return hasattr(thing, "__dict__") and not (inspect.isroutine(thing) or inspect.isclass(thing))


def copy_if_possible(thing: T, *shared: Any) -> T:
    """A deep copy that still refers to `shared`; or `thing` itself, if it holds a file or such."""
    try:
        return copy.deepcopy(thing, {id(each): each for each in shared})
    except (TypeError, RuntimeError, copy.Error):
        return thing
