"""The code that was run before a check: a notebook's cells so far, or the top of a script."""

import ast
import linecache
import sys
import warnings
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from types import FrameType
from typing import Any


def cells_run(namespace: Mapping[str, Any]) -> list[str]:
    """The source that made these global variables, oldest first; empty if it cannot be had."""
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    if shell is not None and shell.user_global_ns is namespace:
        return list(shell.history_manager.input_hist_parsed)
    file = namespace.get("__file__") or ""
    linecache.checkcache(file)
    return ["".join(linecache.getlines(file))]


def statements_before(caller: FrameType) -> list[ast.stmt]:
    """The top-level statements that have been started, up to the one that made this call."""
    top = caller
    while top.f_code.co_name != "<module>" and top.f_back is not None:
        top = top.f_back
    *earlier, latest = map(statements_of, cells_run(caller.f_globals))
    if top.f_globals is caller.f_globals:
        latest = [statement for statement in latest if statement.lineno <= top.f_lineno]
    return [statement for cell in [*earlier, latest] for statement in cell]


@lru_cache(maxsize=2000)
def statements_of(source: str) -> list[ast.stmt]:
    """A cell's statements. One with a syntax error was never run, and so has none."""
    with (
        suppress(SyntaxError, ValueError, RecursionError),
        warnings.catch_warnings(action="ignore"),
    ):
        return ast.parse(source).body
    return []
