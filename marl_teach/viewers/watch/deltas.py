"""A quicker way to send a long replay's scenes to the page. `deltas.js` is the page's half.

From one frame to the next most shapes only move. So the rest of a shape, its "look", is written
out once, in the first frame that has it, and from then on is known by its number:

    {"view": [-1, -1, 1, 1],
     "looks": [{"kind": "circle", "radius": 0.15, "color": "blue", ...}],
     "uses": [0],
     "places": [5000, -2500]}

For each shape, `uses` has its look's number, and `places` its x and y, or a line's x, y, x2 and y2.
Places are in ten-thousandths, because whole numbers are far quicker than decimals to write as JSON.
Saved episodes do not use this form; they hold the pictures of `drawing/pictures.py`.
"""

from dataclasses import fields
from operator import attrgetter
from typing import Any

import numpy as np

from marl_teach.drawing import Circle, Line, Rect, Scene, Text
from marl_teach.drawing.pictures import Drawable, Picture, encode, plain, to_picture

PLACE = ("x", "y", "x2", "y2")
SCALE = 10_000.0
# For each kind of shape, a function that reads its place and one that reads all its other fields.
_READERS: dict[type, tuple[Any, Any]] = {
    kind: (
        attrgetter(*(each.name for each in fields(kind) if each.name in PLACE)),
        attrgetter("__class__", *(each.name for each in fields(kind) if each.name not in PLACE)),
    )
    for kind in (Rect, Circle, Line, Text)
}


class DeltaEncoder:
    """The looks that one recording has used so far."""

    def __init__(self) -> None:
        self.latest: Drawable | None = None
        self._numbers: dict[tuple[Any, ...], int] = {}
        self._unsent: list[dict[str, Any]] = []

    def encode(self, seen: Drawable) -> Picture:
        """The next frame's picture: in the short form if that can hold it, or else in the usual."""
        self.latest = seen
        if not isinstance(seen, Scene):
            return to_picture(seen)
        try:
            numbers, places = self._read(seen)
        except (KeyError, TypeError, ValueError, ArithmeticError):
            return to_picture(seen)  # it has an action that is a list, say, or a place that is NaN
        looks, self._unsent = self._unsent, []
        return {"view": plain(seen.view(), 4), "looks": looks, "uses": numbers, "places": places}

    def _read(self, scene: Scene) -> tuple[list[int], list[int]]:
        """The number of each shape's look, and all their places."""
        numbers: list[int] = []
        places: list[float] = []
        for shape in scene.shapes:
            read_place, read_look = _READERS[type(shape)]
            look = read_look(shape)
            number = self._numbers.get(look)
            if number is None:
                self._unsent.append(encode(shape))
                number = self._numbers[look] = len(self._numbers)
            numbers.append(number)
            places += read_place(shape)
        with np.errstate(invalid="raise"):  # for NaN, or a place too far out for a whole number
            return numbers, np.rint(np.array(places, float) * SCALE).astype(np.int64).tolist()
