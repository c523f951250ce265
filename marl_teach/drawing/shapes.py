"""Rectangles, circles, lines and text. Use any units; x runs right and y runs down."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal
from unicodedata import east_asian_width

Bounds = tuple[float, float, float, float]  # left, top, right, bottom


# Not frozen: a long replay makes tens of thousands of shapes, and freezing doubles their cost.
@dataclass(kw_only=True)
class Shape:
    """What every shape can have. Make a `Rect`, `Circle`, `Line` or `Text`.

    color       a name from COLORS, which follows the theme, or any CSS colour
    opacity     from 0, invisible, to 1
    action      what a click plays, whenever that action is legal
    label       read out by screen readers, and shown on hover
    key         a shape that keeps its key glides from one scene to the next
    enter_from  the (x, y) that a shape with a new key slides in from

    >>> Circle(0, 0, 1, color="blue", action=3, label="take three").action
    3
    """

    color: str = "ink"
    opacity: float = 1.0
    action: Any = None
    label: str = ""
    key: str = ""
    enter_from: tuple[float, float] | None = None

    def bounds(self) -> Bounds:
        """The box that the shape fits in."""
        raise NotImplementedError("Draw with Rect, Circle, Line or Text, not with Shape itself.")


@dataclass
class Rect(Shape):
    """A rectangle with its top left corner at (x, y). A `stroke` width makes it an outline.

    `corner` is the radius of its corners. See `Shape` for `color`, `action` and the rest.

    >>> Rect(0, 0, 2, 1, color="board", corner=0.1).bounds()
    (0, 0, 2, 1)
    """

    x: float
    y: float
    width: float
    height: float
    corner: float = field(default=0.0, kw_only=True)
    stroke: float = field(default=0.0, kw_only=True)

    def bounds(self) -> Bounds:
        return self.x, self.y, self.x + self.width, self.y + self.height


@dataclass
class Circle(Shape):
    """A disc centred on (x, y). A `stroke` width makes it a ring.

    See `Shape` for `color`, `action` and the rest.

    >>> Circle(2, 2, 1, color="blue").bounds()
    (1, 1, 3, 3)
    """

    x: float
    y: float
    radius: float
    stroke: float = field(default=0.0, kw_only=True)

    def bounds(self) -> Bounds:
        r = self.radius
        return self.x - r, self.y - r, self.x + r, self.y + r


@dataclass
class Line(Shape):
    """A line from (x, y) to (x2, y2), `stroke` wide. See `Shape` for `color` and the rest.

    >>> Line(3, 0, 0, 4, stroke=0.1).bounds()
    (0, 0, 3, 4)
    """

    x: float
    y: float
    x2: float
    y2: float
    stroke: float = field(default=0.04, kw_only=True)

    def bounds(self) -> Bounds:
        left, right = sorted([self.x, self.x2])
        top, bottom = sorted([self.y, self.y2])
        return left, top, right, bottom


@dataclass
class Text(Shape):
    """One line of text, `size` high, with its `anchor` at (x, y).

    The anchor is its "start", "middle" or "end". See `Shape` for `color`, `action` and the rest.

    >>> Text(0, 0, "Your move", size=0.5, anchor="start").bounds()[0]
    0
    """

    x: float
    y: float
    text: str
    size: float = field(default=0.3, kw_only=True)
    anchor: Literal["start", "middle", "end"] = field(default="middle", kw_only=True)
    bold: bool = field(default=False, kw_only=True)

    def bounds(self) -> Bounds:
        # Most letters are about 0.6 as wide as high. Chinese, Japanese and Korean ones are square.
        text = str(self.text)
        square = 0 if text.isascii() else sum(east_asian_width(each) in "WF" for each in text)
        width = self.size * (0.6 * (len(text) - square) + square)
        left = {"start": self.x, "middle": self.x - width / 2, "end": self.x - width}[self.anchor]
        return left, self.y - self.size / 2, left + width, self.y + self.size / 2


@dataclass(frozen=True, repr=False)
class Scene:
    """Shapes, back to front. Return one instead of a plain list to fix the view or to add keys.

    `bounds` is the view's (left, top, right, bottom); None fits the view to the shapes. `keys`
    maps a browser's name for a key, such as "ArrowLeft" or "a", to the action that it plays.
    A scene shows itself as a picture when it ends a notebook cell.

    >>> Scene([Circle(0, 0, 1)], bounds=(-2, -2, 2, 2), keys={"ArrowLeft": 0}).view()
    (-2, -2, 2, 2)
    """

    shapes: Sequence[Shape]
    bounds: Bounds | None = None
    keys: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "shapes", tuple(self.shapes))
        for shape in self.shapes:
            if not isinstance(shape, Shape):
                raise TypeError(
                    f"A scene is a flat list of Rect, Circle, Line and Text, but it holds "
                    f"{shape!r:.80}. To add a list of shapes to another, use += or extend."
                )

    def view(self) -> Bounds:
        """The part of the plane to show."""
        if self.bounds is not None:
            return self.bounds
        if not self.shapes:
            return 0, 0, 1, 1
        lefts, tops, rights, bottoms = zip(*(shape.bounds() for shape in self.shapes), strict=True)
        left, top, right, bottom = min(lefts), min(tops), max(rights), max(bottoms)
        margin = 0.04 * max(right - left, bottom - top) or 1
        return left - margin, top - margin, right + margin, bottom + margin

    def __repr__(self) -> str:
        return f"<Scene of {len(self.shapes)} shapes>"

    def _repr_png_(self) -> bytes:
        from marl_teach.drawing.pictures import to_png

        return to_png(self)
