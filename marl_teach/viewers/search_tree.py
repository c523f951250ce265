"""`mt.show_tree`: a game tree, with a small board at each node."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from marl_teach.drawing import Line, Scene, Shape, Text
from marl_teach.drawing.pictures import to_picture, to_png
from marl_teach.viewers.base import Viewer, script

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
        shown = children(node) if level < depth else []
        below = [(draw(child, level + 1), child) for child in shown]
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
        shapes.extend(_shrink(_scene_of(node), x - 0.5, y, opacity))
        shapes.append(Text(x, y + 1.21, str(label(node)), size=0.25, bold=True, opacity=opacity))
        return x

    draw(root, 0)
    return TreeView(Scene(shapes), leaves)


def _scene_of(node: Any) -> Scene:
    position = getattr(node, "position", node)
    if not callable(getattr(position, "scene", None)):
        raise TypeError(
            f"mt.show_tree cannot draw {node!r:.60}. Each node needs a scene() method, "
            "as envs.TicTacToePosition() has, or a `position` that has one."
        )
    scene = position.scene()
    return scene if isinstance(scene, Scene) else Scene(scene)


def _shrink(scene: Scene, x: float, y: float, opacity: float) -> list[Shape]:
    """A scene's shapes, fitted into the unit square at (x, y), without their small print."""
    left, top, right, bottom = scene.view()
    scale = 1 / max(right - left, bottom - top)
    # Every length is scaled, and those that are places are then moved as well.
    shifts = dict.fromkeys(["width", "height", "radius", "stroke", "corner", "size"], 0.0)
    shifts |= dict.fromkeys(["x", "x2"], x - left * scale)
    shifts |= dict.fromkeys(["y", "y2"], y - top * scale)
    small = []
    for shape in scene.shapes:
        if not (isinstance(shape, Text) and shape.size * scale < 0.1):
            old = vars(shape)
            new = {name: old[name] * scale + shifts[name] for name in old.keys() & shifts.keys()}
            small.append(replace(shape, **new, opacity=shape.opacity * opacity, key="", label=""))
    return small


class TreeView(Viewer):
    """The widget that `show_tree` returns."""

    _esm = script("search_tree")

    def __init__(self, scene: Scene, leaves: int) -> None:
        super().__init__()
        self.view = {"picture": to_picture(scene), "leaves": leaves}

    def _still(self) -> bytes:
        return to_png(self.view["picture"], size=800)
