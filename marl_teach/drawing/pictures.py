"""A picture is a scene, an image or some text, turned into plain JSON for a browser or a file.

    {"view": [left, top, right, bottom], "shapes": [{"kind": "circle", "x": 1, ...}], "keys": {}}
    {"image": "data:image/webp;base64,..."}
    {"text": "X . O"}

A shape leaves out each field that has its default. Saved episodes hold pictures, so fields may be
added to this format but never renamed.
"""

import base64
import io
import math
from collections.abc import Iterable
from dataclasses import fields
from functools import cache
from typing import Any

import numpy as np

from marl_teach.drawing.shapes import Circle, Line, Rect, Scene, Shape, Text

Picture = dict[str, Any]
Drawable = Scene | Iterable[Shape] | np.ndarray | str | Picture

LARGEST_IMAGE = 480  # pixels on the longer side; bigger images are scaled down


def to_picture(thing: Drawable) -> Picture:
    """Turn a scene, a list of shapes, an RGB array or text into a picture."""
    if isinstance(thing, dict):
        return thing
    if isinstance(thing, str):
        return {"text": thing}
    if isinstance(thing, np.ndarray):
        return {"image": _compress(thing)}
    scene = thing if isinstance(thing, Scene) else Scene(list(thing))
    picture = {"view": plain(scene.view(), 4), "shapes": [encode(shape) for shape in scene.shapes]}
    return picture | ({"keys": plain(dict(scene.keys))} if scene.keys else {})


def paint(thing: Drawable, size: int = 360) -> np.ndarray:
    """Draw a scene or a list of shapes as RGB pixels, `size` on the longer side.

    >>> from marl_teach.drawing import Rect
    >>> paint([Rect(0, 0, 1, 1, color="blue")], size=100).shape
    (100, 100, 3)
    """
    from marl_teach.drawing import painter  # matplotlib is slow to import, so wait until now

    picture = to_picture(thing)
    if "image" in picture:
        return _decompress(picture["image"], size)
    if "text" in picture:
        return painter.paint_text(picture["text"], size)
    return painter.paint_shapes(picture["shapes"], picture["view"], size)


def to_png(thing: Drawable, size: int = 300) -> bytes:
    """The bytes of a PNG file that shows `thing`."""
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(paint(thing, size)).save(file, "PNG")
    return file.getvalue()


def data_url(data: bytes, kind: str = "png") -> str:
    """An image file as an address that a page can use with no network."""
    return f"data:image/{kind};base64,{base64.b64encode(data).decode('ascii')}"


def plain(value: Any, digits: int | None = None) -> Any:
    """`value` as JSON can hold it: lists for arrays and tuples, text for NaN and for the rest."""
    if type(value) is not float and isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        if not math.isfinite(value):
            return str(value)
        return value if digits is None else round(value, digits)
    if isinstance(value, list | tuple):
        return [plain(item, digits) for item in value]
    if isinstance(value, dict):
        return {str(key): plain(item, digits) for key, item in value.items()}
    return value if value is None or isinstance(value, int | str) else str(value)


@cache
def _layout(made_as: type[Shape]) -> tuple[str, dict[str, Any]]:
    """The name and the defaults of whichever of the four kinds a class is, or inherits from."""
    for kind in (Rect, Circle, Line, Text):
        if issubclass(made_as, kind):
            return kind.__name__.lower(), {field.name: field.default for field in fields(kind)}
    raise TypeError(f"Draw with Rect, Circle, Line or Text, not with {made_as.__name__}.")


def encode(shape: Shape) -> dict[str, Any]:
    """One shape as JSON can hold it, without the fields that have their defaults."""
    made_as: Any = type(shape)
    kind, defaults = _layout(made_as)
    encoded: dict[str, Any] = {"kind": kind}
    for name, value in vars(shape).items():
        if value is defaults.get(name, value):  # a learner's own attributes are left out too
            continue
        # A long replay has 100,000s of values, so the two usual kinds take a short cut.
        if type(value) is float and -1e9 < value < 1e9 and name != "action":
            encoded[name] = (value * 10_000.0 + 0.5) // 1.0 / 10_000.0  # round(value, 4), quicker
        elif type(value) is str:
            encoded[name] = value
        else:
            encoded[name] = plain(value, None if name == "action" else 4)
    return encoded


def _compress(pixels: np.ndarray) -> str:
    from PIL import Image

    if pixels.ndim != 3 or pixels.shape[2] != 3 or pixels.dtype != np.uint8:
        raise ValueError(
            f"An rgb_array is uint8 with shape (height, width, 3), "
            f"but this one is {pixels.dtype} with shape {pixels.shape}."
        )
    image = Image.fromarray(pixels)
    tiny = max(image.size) <= 128  # each pixel will be seen, so keep them exact
    image.thumbnail((LARGEST_IMAGE, LARGEST_IMAGE))
    file = io.BytesIO()
    image.save(file, "WEBP", lossless=tiny, quality=70, method=1)
    return data_url(file.getvalue(), "webp")


def _decompress(url: str, size: int) -> np.ndarray:
    from PIL import Image, ImageOps

    image = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("RGB")
    blocky = max(image.size) < size
    method = Image.Resampling.NEAREST if blocky else Image.Resampling.LANCZOS
    return np.array(ImageOps.contain(image, (size, size), method))
