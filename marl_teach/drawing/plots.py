"""Charts that look alike throughout the course."""

import io
from typing import Any

from matplotlib.figure import Figure

from marl_teach.drawing.painter import add_fallback_fonts
from marl_teach.drawing.pictures import themed_output
from marl_teach.drawing.shapes import AGENT_COLORS, COLORS


class Chart(Figure):
    """A matplotlib figure that shows itself in a notebook, once, with no need for pyplot.

    There it follows the theme, light or dark. A saved file is always on white.
    """

    def draw(self, renderer: Any) -> None:
        add_fallback_fonts(self)
        super().draw(renderer)

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, Any]:
        return themed_output(self._repr_png_(), "A chart")

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format="png")
        return file.getvalue()


def chart(width: float = 6.4, height: float = 3.0, **subplots: Any) -> tuple[Chart, Any]:
    """Like `pyplot.subplots`, in the course's colours: returns the figure and its axes.

    >>> figure, (left, right) = chart(ncols=2)
    >>> len(left.plot([1, 4, 9]))
    1
    """
    figure = Chart(figsize=(width, height), dpi=100, layout="constrained")
    axes = figure.subplots(**subplots)
    for each in figure.axes:
        each.spines[["top", "right"]].set_visible(False)
        each.set_prop_cycle(color=[COLORS[name] for name in AGENT_COLORS])
    return figure, axes
