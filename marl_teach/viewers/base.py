"""What every viewer shares: its conversation with the page, and its still picture.

A viewer called "x" has `x.js` beside its Python, and a part of `viewers.css`. The page asks for
something with `ask("undo", {...})`, which calls the method `on_undo(...)` here. Whatever that
returns is the reply, and whatever it raises is shown in the status line. See `shell.js` for the
page's half.

So that they feel alike, a viewer that moves through time has its buttons on top and the status
line under them, and the keys are the same in all: left and right for back and forward, Home and
End, Space or P to play and pause, U to undo, and N for a new game, run or sample.
"""

import base64
from typing import Any

import anywidget
import ipywidgets
import traitlets
from IPython.display import display

from marl_teach.arena.policies import PolicyError
from marl_teach.arena.timeline import NotReproducible
from marl_teach.drawing.pictures import Picture, data_url, themed_image, to_png
from marl_teach.runtime.blame import explain
from marl_teach.viewers.modules import HERE, link, read, style

MOVE_SECONDS = 5.0  # seconds that a viewer waits for one move of a policy, or one step
STILL = "A still picture"


def script(name: str) -> str:
    """The viewer's `name`.js with all that it imports, as one module that needs no other file."""
    return link(HERE / f"{name}.js")


def in_words(error: BaseException) -> str:
    """An error as the status line shows it."""
    return str(error) if isinstance(error, PolicyError | NotReproducible) else explain(error)


def show(
    widget: ipywidgets.DOMWidget, still: dict[str, str], html: str, output: Any = display
) -> None:
    """Display a widget. `still` holds what stands in for it where it cannot run, by MIME type.

    JupyterLab ignores those once it has found a widget in an output, even a dead one. So a second
    output repeats the still as `html`, hidden until the first has no live viewer in it.
    """
    # anywidget's method suits any widget. ipywidgets 7, which Colab has, lacks one of its own.
    data, metadata = anywidget.AnyWidget._repr_mimebundle_(widget)  # type: ignore[arg-type, misc]
    output(data | still, metadata=metadata, raw=True)
    display({"text/html": read("asleep.html").replace("<!-- still -->", html)}, raw=True)


class Viewer(anywidget.AnyWidget):
    """A widget that shows `view`, which is plain JSON. A subclass sets `_esm`."""

    _css = style() + read("viewers.css")
    view = traitlets.Dict().tag(sync=True)

    def __init__(self) -> None:
        super().__init__()
        self.on_msg(self._answer)

    def _still(self) -> Picture | bytes:
        """The picture, or the bytes of a PNG, for where widgets do not run, as in an export."""
        return self.view["picture"]

    def _answer(self, widget: Any, request: dict[str, Any], buffers: Any) -> None:
        self.send({"id": request["id"], "heard": True})  # so the page knows that we are alive
        reply = {"id": request["id"], "done": True}
        try:
            reply["value"] = getattr(self, f"on_{request['name']}")(**request.get("args", {}))
        except KeyboardInterrupt:
            reply["error"] = "Interrupted."
        except (Exception, SystemExit) as error:  # Jupyter would hide it in a log
            reply["error"] = in_words(error)
        self.send(reply)

    def _stand_ins(self, png: bytes) -> dict[str, str]:
        return {"text/plain": repr(self), "image/png": base64.b64encode(png).decode("ascii")}

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        bundle = super()._repr_mimebundle_(**kwargs)
        return bundle and (bundle[0] | self._stand_ins(_as_png(self._still())), bundle[1])

    def _ipython_display_(self, output: Any = display) -> None:
        still = self._still()
        png = _as_png(still)
        if isinstance(still, dict) and "image" in still:  # a game's own pixels stay true
            html = f'<img alt="{STILL}" src="{data_url(png)}">'
        else:
            html = themed_image(png, STILL)
        show(self, self._stand_ins(png), html, output)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: run this cell in JupyterLab to use it>"


def _as_png(still: Picture | bytes) -> bytes:
    return still if isinstance(still, bytes) else to_png(still)
