"""`render()` for any environment that has a `scene()` and a `text()`."""

import time
from typing import Any

import numpy as np

from marl_teach.drawing import Scene, paint
from marl_teach.runtime.notebook import notebook_shell

RENDER_MODES = ["ansi", "rgb_array", "human"]


class Rendered:
    """A mixin for all three APIs. List it first, and call `_choose_render_mode` in `__init__`.

    In "human" mode the environment calls `render()` itself after each reset and step. A notebook
    then shows one picture per cell, updated in place; a terminal gets text.
    """

    metadata: dict[str, Any]
    render_mode: str | None = None
    _shown: tuple[int, Any] | None = None  # the cell that holds our picture, and its handle

    def scene(self, agent: str | None = None) -> Scene:
        """The game as `agent` may see it, or all of it."""
        raise NotImplementedError

    def text(self) -> str:
        """The game in a few lines of text."""
        raise NotImplementedError

    def _choose_render_mode(self, render_mode: str | None) -> None:
        if render_mode is not None and render_mode not in RENDER_MODES:
            raise ValueError(f"render_mode is one of {RENDER_MODES} or None, not {render_mode!r}.")
        self.render_mode = render_mode

    def render(self, *old_args: Any, **old_kwargs: Any) -> Any:
        """Text for "ansi", pixels for "rgb_array", and None for "human", which shows the game."""
        cure = f"Choose it when you make the environment: {type(self).__name__}(render_mode='ansi')"
        if old_args or old_kwargs:
            raise TypeError(f"render() no longer takes a mode. {cure}, then call env.render().")
        if self.render_mode is None:
            raise RuntimeError(f"render() needs a render mode, one of {RENDER_MODES}. {cure}.")
        if self.render_mode == "ansi":
            return self.text()
        if self.render_mode == "rgb_array":
            pixels: np.ndarray = paint(self.scene())
            return pixels
        return self._show()

    def _show(self) -> None:
        shell = notebook_shell()
        if shell is None:
            print(self.text(), end="\n\n")
        elif self._shown is None or self._shown[0] != shell.execution_count:
            from IPython.display import display

            self._shown = shell.execution_count, display(self.scene(), display_id=True)
        else:
            time.sleep(1 / self.metadata["render_fps"])
            self._shown[1].update(self.scene())

    def close(self) -> None:
        """There is no window to close: just let go of the notebook's picture."""
        self._shown = None
