"""The few shapes that every environment draws itself with.

Give an environment a `scene()` method that returns a list of shapes, and every viewer can show
it. A shape with an `action` can be clicked.

>>> [Circle(x, 0, 0.4, action=x, label=f"take {x + 1}") for x in range(3)][2].action
2

Start with `shapes.py`, which also has the colours. `pictures.py` turns a scene into JSON,
`painter.py` turns that into pixels, and `plots.py` makes charts in the same colours.
"""

from marl_teach.drawing.pictures import Scene, paint
from marl_teach.drawing.shapes import AGENT_COLORS, COLORS, Circle, Line, Rect, Shape, Text

__all__ = ["AGENT_COLORS", "COLORS", "Circle", "Line", "Rect", "Scene", "Shape", "Text", "paint"]
