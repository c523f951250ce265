"""Laying out an observation, or any other value, for the page."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from marl_teach.drawing.pictures import plain, to_picture

MOST_PANELS = 8
MOST_CELLS = 130


def panels(name: str, value: Any) -> list[dict[str, Any]]:
    """One titled grid, image or piece of text for each part of a value."""
    if isinstance(value, Mapping):
        parts = [(f"{name}[{key!r}]", part) for key, part in list(value.items())[:MOST_PANELS]]
        return [panel for part in parts for panel in panels(*part)][:MOST_PANELS]
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.size:
        if value.ndim == 3 and value.size <= MOST_CELLS and value.shape[2] <= 4:
            planes = [value[:, :, n] for n in range(value.shape[2])]
            return [{"name": name, "grids": plain(planes, 2), "planes": True}]
        if value.ndim in (1, 2) and value.size <= MOST_CELLS:
            return [{"name": name, "grids": [plain(np.atleast_2d(value), 2)]}]
        if value.ndim == 3 and value.shape[2] == 3 and value.dtype == np.uint8:
            return [{"name": name, **to_picture(value)}]
        summary = (
            f"{value.dtype} array of shape {value.shape}, {value.min():.3g} to {value.max():.3g}"
        )
        return [{"name": name, "text": summary}]
    return [{"name": name, "text": as_code(value)}]


def as_code(value: Any) -> str:
    """A value much as Python would print it, but short."""
    if isinstance(value, float | np.floating):
        return f"{value:.4g}"
    text = repr(
        plain(value, 3) if isinstance(value, np.ndarray | np.generic | dict | list) else value
    )
    return text if len(text) <= 160 else f"{text[:160]}…"
