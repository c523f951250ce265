"""Values as a line of Python that a learner can edit, and back again, without `eval`."""

import ast
import math
import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

MAX_LETTERS = 20_000
MAX_ENTRIES = 5_000_000
SPELT_OUT = 24  # a larger array is written by its name

TYPES = ["bool_", "float16", "float32", "float64"]
TYPES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FILLERS = ["zeros", "ones", "full"]
NAMES = {f"np.{name}": getattr(np, name) for name in [*TYPES, *FILLERS, "array", "nan", "inf"]}
NAMES |= {"np.bool": np.bool_, "nan": math.nan, "inf": math.inf}
NAMES |= {"int": int, "float": float, "bool": bool}
ARITHMETIC: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
UNDERSTOOD = (
    "This field understands numbers, text, lists, tuples, dicts, np.array, np.zeros, np.ones, "
    "np.full, .astype and + - * /. For anything else, run mt.explore_space(space, value)."
)


def write_value(value: Any, name: str) -> str:
    """Python for `value`. A part that is too long to spell out is written as a part of `name`."""
    if type(value) is dict and all(type(key) in (str, int) for key in value):
        pairs = (f"{key!r}: {write_value(part, f'{name}[{key!r}]')}" for key, part in value.items())
        return f"{{{', '.join(pairs)}}}"
    if type(value) in (tuple, list) and len(value) <= SPELT_OUT:
        parts = ", ".join(write_value(part, f"{name}[{n}]") for n, part in enumerate(value))
        return f"[{parts}]" if type(value) is list else f"({parts}{',' * (len(value) == 1)})"
    if isinstance(value, np.ndarray | np.generic) and f"np.{value.dtype}" in NAMES:
        if not 0 < value.size <= SPELT_OUT:
            return name
        entries = " ".join(
            np.array2string(np.array(value), separator=", ", formatter=_PLAIN).split()
        )
        if isinstance(value, np.generic):
            return entries if value.dtype == np.int64 else f"np.{value.dtype}({entries})"
        return f"np.array({entries}, np.{value.dtype})"
    simple = value is None or type(value) in (bool, int, float, str)
    return repr(value) if simple and len(repr(value)) < 200 else name


_PLAIN: Any = {"all": str}  # each number in the fewest digits that still give the same number


def read_value(text: str, names: Mapping[str, Any]) -> Any:
    """The value of a simple expression, which may use `names`. Anything else is a `ValueError`."""
    if len(text) > MAX_LETTERS:
        raise ValueError(f"That is over {MAX_LETTERS:,} letters long. {UNDERSTOOD}")
    try:
        with np.errstate(all="ignore"):
            return _read(ast.parse(text.strip(), mode="eval").body, {**NAMES, **names})
    except SyntaxError as error:
        raise ValueError(f"That is not a whole Python value yet: {error.msg}.") from None
    except (TypeError, LookupError, ArithmeticError, RecursionError, MemoryError) as error:
        raise ValueError(f"{type(error).__name__}: {error}") from None


def _read(node: ast.expr | None, names: Mapping[str, Any]) -> Any:
    def each(nodes: list[Any]) -> list[Any]:
        return [_read(part, names) for part in nodes]

    match node:
        case ast.Constant():
            return node.value
        case ast.Name() | ast.Attribute() if ast.unparse(node) in names:
            return names[ast.unparse(node)]
        case ast.List():
            return each(node.elts)
        case ast.Tuple():
            return tuple(each(node.elts))
        case ast.Dict():
            return dict(zip(each(node.keys), each(node.values), strict=True))
        case ast.Subscript():
            return operator.getitem(*each([node.value, node.slice]))
        case ast.Slice():
            ends = [node.lower, node.upper, node.step]
            return slice(*(end and _read(end, names) for end in ends))
        case ast.UnaryOp(op=ast.USub() | ast.UAdd()):
            number = _read(node.operand, names)
            return -number if isinstance(node.op, ast.USub) else +number
        case ast.BinOp() if type(node.op) in ARITHMETIC:
            sides = each([node.left, node.right])
            if all(isinstance(side, int | float | np.number | np.ndarray) for side in sides):
                _require_small(np.broadcast(*sides).shape)
                return ARITHMETIC[type(node.op)](*sides)
        case ast.Call(func=ast.Attribute(attr="astype", value=array), args=[dtype]):
            return np.asarray(_read(array, names)).astype(_read(dtype, names))
        case ast.Call() if ast.unparse(node.func) in NAMES:
            arguments = each(node.args)
            keywords = {str(word.arg): _read(word.value, names) for word in node.keywords}
            if ast.unparse(node.func).removeprefix("np.") in FILLERS:
                _require_small(arguments[0] if arguments else keywords.get("shape", 0))
            return NAMES[ast.unparse(node.func)](*arguments, **keywords)
    raise ValueError(f"Cannot read {ast.unparse(node) if node else '**':.60}. {UNDERSTOOD}")


def _require_small(shape: Any) -> None:
    if math.prod(np.ravel(shape).astype(float)) > MAX_ENTRIES:
        raise ValueError(f"That array has over {MAX_ENTRIES:,} entries. Try a smaller shape.")
