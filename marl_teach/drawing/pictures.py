"""Scenes, and pictures: a scene, an image or some text as plain JSON, for a browser or a file.

    {"view": [left, top, right, bottom], "shapes": [{"kind": "circle", "x": 1, ...}], "keys": {}}
    {"image": "data:image/webp;base64,..."}
    {"text": "X . O"}

A shape leaves out each field that has its default. Saved episodes hold pictures, so fields may be
added to this format but never renamed.

A picture can also be painted, and then shown in a notebook in either theme.
"""

import base64
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any

import numpy as np

from marl_teach.drawing.shapes import Bounds, Circle, Line, Rect, Shape, Text

LARGEST_IMAGE = 480  # pixels on the longer side; bigger images are scaled down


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

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        return themed_output(to_png(self), "A picture of the game")


Picture = dict[str, Any]
Drawable = Scene | Iterable[Shape] | np.ndarray | str | Picture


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
            return kind.__name__.lower(), {each.name: each.default for each in fields(kind)}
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


def data_url(data: bytes, kind: str = "png") -> str:
    """An image file as an address that a page can use with no network."""
    return f"data:image/{kind};base64,{base64.b64encode(data).decode('ascii')}"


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


# Painted pictures that follow a notebook's theme.
#
# Python cannot know the theme, which may also change after a cell has run. So the page gets a
# picture for each, and a style sheet shows the one that fits.

DARKEST, LIGHTEST = 17, 225  # the page of JupyterLab's dark theme, and about its text
STYLE = """<style>
  [data-jp-theme-light="false"] .mt-by-day { display: none; }
  [data-jp-theme-light="false"] .mt-by-night { display: inline !important; }
</style>"""


def darkened(pixels: np.ndarray) -> np.ndarray:
    """RGB pixels with light and dark exchanged, and each hue kept.

    >>> darkened(np.array([[255, 255, 255], [0, 0, 0], [255, 0, 0]])).tolist()
    [[17, 17, 17], [225, 225, 225], [225, 17, 17]]
    """
    channels = np.moveaxis(pixels, -1, 0).astype(np.int32, order="C")
    flipped = channels + (255 - channels.max(axis=0) - channels.min(axis=0))
    return np.moveaxis(DARKEST + flipped * (LIGHTEST - DARKEST) // 255, 0, -1).astype(np.uint8)


def themed_image(png: bytes, description: str = "A picture") -> str:
    """HTML that shows a PNG file, which was painted on white, on a light page or a dark one."""
    from PIL import Image

    dark = io.BytesIO()
    pixels = np.asarray(Image.open(io.BytesIO(png)).convert("RGB"))
    Image.fromarray(darkened(pixels)).save(dark, "WEBP", lossless=True, method=1, quality=20)
    return (
        f'{STYLE}<img class="mt-by-day" alt="{description}" src="{data_url(png)}">'
        f'<img class="mt-by-night" alt="{description}" style="display: none" '
        f'src="{data_url(dark.getvalue(), "webp")}">'
    )


def themed_output(png: bytes, description: str) -> dict[str, str]:
    """The same as a cell's output, by MIME type."""
    html = themed_image(png, description)
    return {"image/png": base64.b64encode(png).decode("ascii"), "text/html": html}
