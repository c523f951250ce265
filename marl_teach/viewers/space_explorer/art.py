"""How one simple space looks and reads: a number line for each entry, or an image."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from marl_teach.drawing import Circle, Line, Scene, Shape, Text

MAX_LINES = 10
WIDTH, LEFT, RIGHT = 22, 5.6, 16.4  # of a picture, and the two ends of a number line in it
NUMERIC = spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary


def limits(space: Any) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest that each entry of a numeric space may be."""
    if isinstance(space, spaces.Box):
        return space.low, space.high
    if isinstance(space, spaces.MultiBinary):
        return np.zeros(space.shape, int), np.ones(space.shape, int)
    count = space.n if isinstance(space, spaces.Discrete) else space.nvec
    return np.array(space.start), np.array(space.start + (count - 1))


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
