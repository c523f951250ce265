"""What a check found, and how that looks in a notebook."""

import html
import io
import re
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from marl_teach.drawing import COLORS
from marl_teach.drawing.pictures import data_url, themed_image, to_png
from marl_teach.runtime.notebook import notebook_shell

Status = Literal["passed", "failed", "not attempted"]
LOOKS = {"passed": ("✔", "green"), "failed": ("✘", "red"), "not attempted": ("○", "muted")}
# `Code`, or words with one or two stars at each end. The stars in 2*x*y and in *args are neither.
MARKUP = re.compile(r"`([^`]+)`|(?<![^\s(])(\*\*?)([A-Za-z][a-z -]*[a-z])\2(?![\w*])")


@dataclass(repr=False)
class Result:
    """The score of one answer, and the feedback on it."""

    name: str
    score: float
    max_score: float
    status: Status
    message: str
    tag: str = ""  # a short name for the misconception, if it failed
    printed: str = ""  # the start of what the answer printed
    picture: Any = None
    episode: Any = None
    _shown_in: int | None = None  # the notebook cell that has shown it already

    @property
    def passed(self) -> bool:
        """Whether the answer earned all its points."""
        return self.status == "passed"

    def __repr__(self) -> str:
        return f"{self.name}: {self._points()}\n{self.message}"

    def _points(self) -> str:
        return f"{self.score:g} of {self.max_score:g} point{'s' * (self.max_score != 1)}"

    def to_html(self) -> str:
        """The feedback as a piece of a page that needs no network."""
        mark, color = LOOKS[self.status]
        body = prose(self.message) + _pictures(self.picture)
        if self.printed:
            body += (
                "<details><summary>The start of what your code printed</summary>"
                f"<pre>{html.escape(self.printed)}</pre></details>"
            )
        if self.status == "failed":
            body += prose(f'Stuck? `mt.hint("{self.name}")` gives one hint at a time.')
        return card(f"{mark} {self.name}: {self._points()}", body, color)

    def _ipython_display_(self) -> None:
        from IPython.display import display

        shell = notebook_shell()
        if shell is not None and self._shown_in == shell.execution_count:
            return  # mt.check has just shown it, and it is also the value of the cell
        self._shown_in = shell and shell.execution_count
        display({"text/html": self.to_html(), "text/plain": repr(self)}, raw=True)
        if self.episode is not None:
            from marl_teach.viewers.watch import watch

            try:
                display(watch(self.episode))
            except Exception as error:  # a learner's own environment may fail to replay
                print(f"The game cannot be replayed: {error}")


def card(title: str, body: str, color: str) -> str:
    """A box with a coloured edge. `title` is plain text and `body` is HTML."""
    return (
        f'<div style="border-left:4px solid {COLORS[color]};background:{COLORS[color]}14;'
        'padding:8px 14px;border-radius:4px;max-width:720px;line-height:1.5">'
        f"<strong>{html.escape(title)}</strong>{body}</div>"
    )


def prose(text: str) -> str:
    """Plain text as HTML. Only line breaks, `code` and *emphasis* mean anything."""
    style = "white-space:pre-wrap;background:#8882;padding:0 3px;border-radius:3px"

    def mark(found: re.Match[str]) -> str:
        return f'<code style="{style}">{found[1]}</code>' if found[1] else f"<em>{found[3]}</em>"

    marked = MARKUP.sub(mark, html.escape(text))
    return f'<div style="white-space:pre-wrap;margin-top:6px">{marked}</div>'


def by_caption(picture: Any) -> dict[str, Any]:
    """A `Mistake`'s picture, or its several, as a dict."""
    pictures = picture if isinstance(picture, dict) else {"": picture}
    return {caption: each for caption, each in pictures.items() if each is not None}


def figure_png(picture: Any) -> bytes | None:
    """A matplotlib figure as a PNG; None for any other kind of picture."""
    if not hasattr(picture, "savefig"):
        return None
    file = io.BytesIO()
    picture.savefig(file, format="png")
    return file.getvalue()


def _pictures(picture: Any) -> str:
    cells = []
    for caption, each in by_caption(picture).items():
        png = figure_png(each) or to_png(each, size=220)
        label = html.escape(str(caption))
        alt = label or "The case that went wrong"
        if isinstance(each, np.ndarray):  # a game's own pixels stay true
            image = f'<img src="{data_url(png)}" alt="{alt}">'
        else:
            image = themed_image(png, alt)
        style = "display:inline-block;margin:8px 12px 0 0;text-align:center"
        cells.append(f'<div style="{style}">{image}<br>{label}</div>')
    return f"<div>{''.join(cells)}</div>" if cells else ""
