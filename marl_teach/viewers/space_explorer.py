"""`mt.explore_space`: see what a space holds, and why a value is not in it."""

import ast
import copy
import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from marl_teach.doctor.validation import NUMERIC, limits, why_not_in
from marl_teach.drawing import Circle, Line, Scene, Shape, Text
from marl_teach.drawing.pictures import Picture, to_picture
from marl_teach.runtime.arguments import pick_seed
from marl_teach.viewers.base import Viewer, script

Path = tuple[Any, ...]  # the keys and positions that lead to one part of a nested space

MAX_PARTS = 24  # drawn; a value is still tested against them all
CLOUD = 30  # samples drawn faintly behind the value
MISSING: Any = object()


def explore_space(
    space: Space[Any], value: Any = MISSING, *, seed: int | None = 0
) -> "SpaceExplorer":
    """Show any space, part by part, with samples. Type or pass a `value` to have it tested.

    The result has `.value`, which is what is on show, and `.problem`: why that is not in the
    space, or None. The space's own generator is left as it was.

    >>> explore_space(spaces.Discrete(3)).problem is None
    True
    >>> explore_space(spaces.Discrete(3), 3).problem is None
    False
    """
    if not isinstance(space, Space):
        raise TypeError(
            f"mt.explore_space takes a Gymnasium space, not {space!r:.80}. Pass env.action_space "
            "or env.observation_space; in PettingZoo those are methods: env.action_space(agent)."
        )
    return SpaceExplorer(space, value, pick_seed(seed))


class SpaceExplorer(Viewer):
    """The widget that `explore_space` returns."""

    _esm = script("space_explorer")

    def __init__(self, space: Space[Any], value: Any, seed: int) -> None:
        entries = sum(int(np.prod(part.shape or ())) for _, part in _parts(space))
        if entries > MAX_ENTRIES:
            raise ValueError(
                f"A value of this space has {entries:,} entries, and the explorer draws up to "
                f"{MAX_ENTRIES:,}. mt.why_not_in(space, value) tests a value of any size."
            )
        super().__init__()
        self.space = copy.deepcopy(space)
        self.space.seed(seed)
        self._parts = list(_parts(self.space))
        self._cloud = [self.space.sample() for _ in range(CLOUD if entries < 100_000 else 1)]
        self._names: dict[str, Any] = {}  # what typed text may refer to
        self.on_sample()
        if value is not MISSING:
            self._names["value"] = value
            self._show(value, write_value(value, "value"), "This value is in the space.")

    def on_sample(self) -> None:
        """Show a new sample."""
        self._names["sample"] = sample = self.space.sample()
        self._show(sample, write_value(sample, "sample"), "A sample. Edit it to try another value.")

    def on_test(self, text: str) -> str | None:
        """Show a typed value, or return why it cannot be read."""
        try:
            value = read_value(text, self._names)
        except ValueError as error:
            return str(error)
        self._show(value, text, "This value is in the space.")
        return None

    def _show(self, value: Any, text: str, if_inside: str) -> None:
        self.value, self.problem = value, why_not_in(self.space, value)
        self._drawings, parts = [], []
        for path, part in self._parts[:MAX_PARTS]:
            piece = _pick(value, path)
            cloud = [_pick(sample, path) for sample in self._cloud]
            drawing = draw(part, None if piece is MISSING else piece, cloud)
            name = "".join(f"[{key!r}]" for key in path)
            self._drawings.append((f"{name} {type(part).__name__}: {describe(part)}", drawing))
            parts.append(
                {
                    "name": name,
                    "kind": type(part).__name__,
                    "words": describe(part),
                    "verdict": _verdict(part, piece),
                    "picture": to_picture(drawing),
                }
            )
        self.view = {
            "summary": self._summary(),
            "parts": parts,
            "text": text,
            "inside": self.problem is None,
            "message": f"Not in the space:\n{self.problem}" if self.problem else if_inside,
        }

    def _summary(self) -> str:
        count, words = len(self._parts), []
        if isinstance(self.space, spaces.Dict | spaces.Tuple):
            words.append(f"A {type(self.space).__name__} of {count} part{'s' * (count != 1)}.")
        if count > MAX_PARTS:
            words.append(f"The first {MAX_PARTS} are drawn.")
        if all(isinstance(part, NUMERIC) for _, part in self._parts):
            size = spaces.flatdim(self.space)
            words.append(f"Flattened, a value is {size:,} number{'s' * (size != 1)}.")
        if any(isinstance(drawing, Scene) for _, drawing in self._drawings):
            words.append("Faint dots are other samples.")
        return " ".join(words)

    def _still(self) -> Picture:
        shapes: list[Shape] = []
        top = 0.0
        for heading, drawing in self._drawings[:6]:
            shapes.append(Text(0, top, f"{heading.strip():.96}", size=0.42, anchor="start"))
            top += 1
            if isinstance(drawing, Scene):
                shapes += [_lowered(shape, top) for shape in drawing.shapes]
                top += drawing.view()[3] + 0.8
        return to_picture(Scene(shapes, bounds=(-0.5, -0.8, WIDTH + 0.5, top)))

    def __repr__(self) -> str:
        headings = [heading.strip() for heading, _ in self._drawings]
        return "\n".join([*headings, f"{self.view['text']:.400}", self.view["message"]])


def _parts(space: Space[Any], path: Path = ()) -> Iterator[tuple[Path, Space[Any]]]:
    """The simple spaces inside a nested one, each with the way to it."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _parts(part, (*path, key))
    else:
        yield path, space


def _pick(value: Any, path: Path) -> Any:
    try:
        for key in path:
            if not isinstance(value, Mapping | tuple | list | np.ndarray):
                return MISSING
            value = (dict(value) if isinstance(value, Mapping) else value)[key]
    except (LookupError, TypeError):
        return MISSING
    return value


def _verdict(space: Space[Any], value: Any) -> str:
    if value is MISSING:
        return "missing"
    return "fits" if why_not_in(space, value) is None else "does not fit"


def _lowered(shape: Any, by: float) -> Shape:
    ends = {"y2": shape.y2 + by} if isinstance(shape, Line) else {}
    return replace(shape, y=shape.y + by, **ends)


# How one simple space looks and reads: a number line for each entry, or an image.

MAX_LINES = 10
WIDTH, LEFT, RIGHT = 22, 5.6, 16.4  # of a picture, and the two ends of a number line in it


def describe(space: Space[Any]) -> str:
    """What a space holds, in a sentence."""
    if not isinstance(space, NUMERIC):
        return f"{space!s:.200}"
    low, high = limits(space)
    if not low.size:
        return f"An empty array of shape {low.shape}."
    span = f"from {_short(low.min())} to {_short(high.max())}"
    if isinstance(space, spaces.Discrete):
        return f"One whole number {span}."
    if isinstance(space, spaces.MultiBinary):
        span = "0 or 1"
    elif low.min() != low.max() or high.min() != high.max():
        span = "within its own bounds"
    return f"An array of shape {low.shape} and dtype {space.dtype}, each entry {span}."


def draw(space: Space[Any], value: Any, samples: Sequence[Any]) -> Scene | np.ndarray | str:
    """A value among some samples. One that has the wrong shape is left out."""
    if not isinstance(space, NUMERIC):
        return f"{value!r:.400}"
    low, high = (np.asarray(end, float) for end in limits(space))
    try:
        numbers = np.asarray(value).astype(float, casting="same_kind")
    except (TypeError, ValueError):
        numbers = None
    if numbers is not None and numbers.shape != low.shape:
        numbers = None
    outside = np.zeros(low.shape, bool)
    if numbers is not None:
        outside = ~((low <= numbers) & (numbers <= high))
        if not outside.any() and (image := _as_image(numbers, low, high)) is not None:
            return image

    # If there is no room for every entry, show first those that are out of bounds.
    chosen = sorted(np.argsort(~outside, axis=None, kind="stable")[:MAX_LINES].tolist())
    whole = np.dtype(space.dtype).kind != "f"
    shapes: list[Shape] = []
    for y, entry in enumerate(chosen):
        index = np.unravel_index(entry, low.shape)
        cloud = [float(np.asarray(sample)[index]) for sample in samples]
        number = None if numbers is None else float(numbers[index])
        shapes += _number_line(y, low.item(entry), high.item(entry), whole, cloud, number)
        name = str([int(n) for n in index]) if index else ""
        shapes.append(Text(0, y, name, size=0.52, anchor="start", color="muted"))
    rows = len(chosen)
    if low.size > rows:
        more = f"and {low.size - rows:,} more"
        shapes.append(Text(0, rows, more, size=0.52, anchor="start", color="muted"))
        rows += 1
    return Scene(shapes, bounds=(0, -0.5, WIDTH, max(rows, 1) - 0.5))


def _number_line(
    y: int, low: float, high: float, whole: bool, cloud: list[float], number: float | None
) -> list[Shape]:
    # An end with no bound is drawn just beyond the samples.
    first = low if math.isfinite(low) else min(cloud) - 1
    last = high if math.isfinite(high) else max(cloud) + 1

    def x(at: float) -> float:
        share = (at / 2 - first / 2) / (last / 2 - first / 2) if last > first else 0.5
        return LEFT + (RIGHT - LEFT) * min(1, max(0, share))

    shapes: list[Shape] = [
        Line(LEFT, y, RIGHT, y, stroke=0.1, color="grid"),
        Text(LEFT - 0.7, y, _short(low), size=0.52, anchor="end", color="muted"),
        Text(RIGHT + 0.7, y, _short(high), size=0.52, anchor="start", color="muted"),
    ]
    if whole and high - low <= 30:
        ticks = (x(low + n) for n in range(int(high - low) + 1))
        shapes += [Line(at, y - 0.22, at, y + 0.22, stroke=0.07, color="grid") for at in ticks]
    shapes += [
        Circle(x(sample), y, 0.15, color="blue", opacity=0.25) for sample in sorted(set(cloud))
    ]
    if number is not None:
        inside = low <= number <= high
        color = "blue" if inside else "red"
        if not math.isnan(number):
            at = x(number) if inside else LEFT - 0.35 if number < low else RIGHT + 0.35
            shapes.append(Circle(at, y, 0.29, color=color, key=f"value{y}"))
        shapes.append(
            Text(WIDTH, y, _short(number), size=0.55, anchor="end", color=color, bold=True)
        )
    return shapes


def _as_image(numbers: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray | None:
    """RGB pixels, if the array is shaped like a picture: grey or colour, channels first or last."""
    if numbers.ndim not in (2, 3) or not (np.isfinite(low).all() and np.isfinite(high).all()):
        return None
    pixels = np.atleast_3d((numbers / 2 - low / 2) / np.maximum(high / 2 - low / 2, 1e-300))
    if pixels.shape[2] not in (1, 3):
        pixels = pixels.transpose(1, 2, 0)
    if pixels.shape[2] not in (1, 3) or min(pixels.shape[:2]) < 8:
        return None
    return np.broadcast_to(pixels * 255, (*pixels.shape[:2], 3)).round().astype(np.uint8)


def _short(number: float) -> str:
    number = float(number)
    if abs(number) < 1e6 and (abs(number) >= 999.5 or number == round(number)):
        return str(round(number))
    return f"{number:.3g}".replace("inf", "∞")


# Values as a line of Python that a learner can edit, and back again, without `eval`.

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
