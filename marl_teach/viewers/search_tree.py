"""`mt.show_tree`: a game tree, with a small board at each node."""

from collections.abc import Callable, Iterable
from dataclasses import fields, replace
from typing import Any

from marl_teach.drawing import Line, Scene, Shape, Text
from marl_teach.drawing.pictures import to_picture, to_png
from marl_teach.viewers.base import Viewer, script, style

MOST_LEAVES = 60
ACROSS, DOWN = 1.25, 1.9  # the room for each board, which is one unit wide


def show_tree(
    root: Any,
    children: Callable[[Any], Iterable[Any]],
    *,
    label: Callable[[Any], Any] = lambda node: "",
    faded: Callable[[Any], bool] = lambda node: False,
    depth: int = 3,
) -> "TreeView":
    """Draw a tree, `depth` levels deep. Each node has a `scene()`, or a `position` that has.

    `children(node)` lists a node's children, `label(node)` is written under it, and it is drawn
    faintly if `faded(node)`.

    >>> from marl_teach.envs import TicTacToePosition
    >>> show_tree(TicTacToePosition(), lambda p: [p.play(move) for move in p.moves()], depth=1)
    <TreeView: ...>
    """
    shapes: list[Shape] = []
    leaves = 0

    def draw(node: Any, level: int) -> float:
        """Draw a node and all under it, and return the x of its middle."""
        nonlocal leaves
        below = (
            [(draw(child, level + 1), child) for child in children(node)] if level < depth else []
        )
        x, y = (below[0][0] + below[-1][0]) / 2 if below else leaves * ACROSS, level * DOWN
        leaves += not below
        if leaves > MOST_LEAVES:
            raise ValueError(
                f"This tree has over {MOST_LEAVES} leaves, too many to read. "
                "Lower `depth`, or start from a later position."
            )
        for child_x, child in below:
            color = "grid" if faded(child) else "muted"
            shapes.append(Line(x, y + 1.42, child_x, y + DOWN - 0.05, color=color, stroke=0.02))
        opacity = 0.25 if faded(node) else 1.0
        shapes.extend(_shrink(getattr(node, "position", node).scene(), x - 0.5, y, opacity))
        shapes.append(Text(x, y + 1.21, str(label(node)), size=0.25, bold=True, opacity=opacity))
        return x

    draw(root, 0)
    return TreeView(Scene(shapes), leaves)


def _shrink(scene: Scene | list[Shape], x: float, y: float, opacity: float) -> list[Shape]:
    """A scene's shapes, fitted into the unit square at (x, y), without their small print."""
    scene = scene if isinstance(scene, Scene) else Scene(scene)
    left, top, right, bottom = scene.view()
    scale = 1 / max(right - left, bottom - top)
    origins = {"x": (left, x), "x2": (left, x), "y": (top, y), "y2": (top, y)}
    origins |= dict.fromkeys(["width", "height", "radius", "stroke", "corner", "size"], (0, 0))
    small = []
    for shape in scene.shapes:
        if not (isinstance(shape, Text) and shape.size * scale < 0.1):
            moved: dict[str, Any] = {
                each.name: (getattr(shape, each.name) - origins[each.name][0]) * scale
                + origins[each.name][1]
                for each in fields(shape)
                if each.name in origins
            }
            small.append(replace(shape, **moved, opacity=shape.opacity * opacity, key="", label=""))
    return small


class TreeView(Viewer):
    """The widget that `show_tree` returns."""

    _esm, _css = script("search_tree"), style()

    def __init__(self, scene: Scene, leaves: int) -> None:
        super().__init__()
        self.view = {"picture": to_picture(scene), "leaves": leaves}

    def _still(self) -> bytes:
        return to_png(self.view["picture"], size=800)
