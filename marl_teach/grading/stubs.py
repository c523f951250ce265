"""Noticing an answer that is still the stub, by looking at its compiled instructions."""

import dis
import inspect
from typing import Any

_DOES_NOTHING = {"RESUME", "NOP", "RETURN_VALUE", "RAISE_VARARGS", "COPY_FREE_VARS"}


def is_stub(answer: Any) -> bool:
    """Whether a function is still empty, or a class has a method that only raises."""
    if inspect.isclass(answer):
        methods = [each for each in vars(answer).values() if inspect.isfunction(each)]
        return any(_is_empty(m) and "NotImplementedError" in m.__code__.co_names for m in methods)
    answer = inspect.unwrap(answer) if hasattr(answer, "cache_info") else answer
    return inspect.isfunction(answer) and _is_empty(answer)


def _is_empty(function: Any) -> bool:
    """Whether its body is only a docstring, `pass`, `...` or `raise NotImplementedError`."""
    return all(
        step.opname in _DOES_NOTHING
        or (step.opname in ("LOAD_CONST", "RETURN_CONST") and step.argval is None)
        or step.argval == "NotImplementedError"
        for step in dis.get_instructions(function)
    )
