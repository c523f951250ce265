"""`mt.watch`: replays that run wholly in the browser."""

import html
import json
import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import fields
from operator import attrgetter
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
from anywidget import AnyWidget
from IPython.display import display

from marl_teach.arena.driver import Agent
from marl_teach.arena.episode import Episode, recording_of
from marl_teach.arena.frames import Recording, require_fps
from marl_teach.drawing import Circle, Line, Rect, Scene, Text
from marl_teach.drawing.pictures import Drawable, Picture, encode, plain, to_picture
from marl_teach.runtime.arguments import require_between
from marl_teach.runtime.files import PathLike, write_atomically
from marl_teach.runtime.notebook import notebook_shell
from marl_teach.viewers.base import Viewer, script
from marl_teach.viewers.modules import pack, read
from marl_teach.viewers.wording import Stakes, chose

MOST_EPISODES = 6
MOST_MOVES_TOLD = 2  # in one step; any more would be a blur


def watch(
    *episodes: Episode | Sequence[Episode] | Mapping[str, Episode],
    seat: Agent | None = None,
    every: int = 1,
    fps: float | None = None,
    start: int = 0,
    note: str = "",
) -> "Watch":
    """Replay an episode. Give several, or a dict by title, to see them side by side.

    `seat` shows only what that agent could see: no secret move, and in a game with secrets no
    rival's rewards. `every=10` keeps each tenth step of a long episode.
    `fps` is the steps a second at normal speed. It opens at step `start`, and marks that step if
    there is a `note` about it.

    In the particle games, click an agent to see its observation. Your own game can offer that with
    a method `observation_parts(agent)`, which lists (name, size, is it a vector?) for each part.

    >>> import marl_teach as mt
    >>> watch(mt.record(mt.envs.ConnectFour(), seed=0))
    <Watch: ...>
    """
    titled = _titled(episodes)
    require_between("start", start, 0, math.inf)
    if fps is not None:
        require_fps(fps)
    viewer = Watch()  # now, so that the browser loads its code while the frames are rendered
    recordings, stills = zip(*(_prepare(*pair, seat, every) for pair in titled), strict=True)
    longest = max(len(recording["frames"]) for recording in recordings)
    declared = getattr(titled[0][1].env, "metadata", {}).get("render_fps")
    viewer.last_picture = stills[0]
    viewer.view = {
        "recordings": pack(recordings),
        "fps": float(fps or declared or min(30, max(2, longest / 10))),
        "start": math.ceil(min(start / every, longest - 1)),
        "note": str(note),
    }
    return viewer


class Watch(Viewer):
    """The widget that `watch` returns. It sends every frame at once, and needs no kernel after."""

    _esm = script("watch")
    last_picture: Picture

    def save_html(self, path: PathLike, *, overwrite: bool = False) -> Path:
        """Write the replay as one web page, which needs no network and no Python."""
        page = Template(read("watch.html"))
        view = json.dumps(self.view).replace("<", "\\u003c")  # so that no text can end the script
        title = html.escape(Path(path).stem)
        text = page.substitute(title=title, style=self._css, script=self._esm, view=view)
        return write_atomically(path, text, overwrite=overwrite)

    def _still(self) -> Picture:
        return self.last_picture

    def _ipython_display_(self, output: Any = display) -> None:
        # A kernel's first still has to load matplotlib, which takes as long as all the frames did.
        # So the replay is shown at once, and its output gains the still afterwards.
        is_slow = "matplotlib.figure" not in sys.modules and "image" not in self.last_picture
        if is_slow and notebook_shell():
            data, metadata = AnyWidget._repr_mimebundle_(self)  # type: ignore[misc]
            output = display(data, metadata=metadata, raw=True, display_id=True).update
        super()._ipython_display_(output)


def _prepare(
    title: str, episode: Episode, seat: Agent | None, every: int
) -> tuple[Recording, Picture]:
    """An episode's recording, with the words for the page to say; and its last picture."""
    stakes, encoder = Stakes(episode.env), DeltaEncoder()
    recording = recording_of(episode, seat, every, encoder.encode)
    agents, frames = recording["agents"], recording["frames"]
    end = "The recording stops here."
    weight = None  # what a reward of 1 to one agent adds to the team's score, if there is a team
    if frames[-1]["step"] < len(episode):
        end = f"Only the first {frames[-1]['step']:,} steps were kept."
    elif episode.finished:
        totals = np.array([frame["rewards"] for frame in frames], float).sum(axis=0).tolist()
        # An episode that was made by hand, from a list of actions, has no returns of its own.
        end = stakes.ending(episode.returns or dict(zip(agents, totals, strict=True)))
    if episode.finished and episode.returns:
        weight = stakes.score(dict.fromkeys(episode.returns, 1 / len(episode.returns)))
    if seat is not None and len(agents) > 1:
        recording = _without_secrets(recording, episode.env, seat, stakes)
        frames = recording["frames"]
    news = [
        " ".join(chose(*move) for move in moves.items()) if len(moves) <= MOST_MOVES_TOLD else ""
        for moves in (frame["moves"] for frame in frames)
    ]
    news[-1] = f"{news[-1]} {end}".strip()
    # Frames that were kept or saved never meet the encoder.
    still = to_picture(frames[-1]["picture"] if encoder.latest is None else encoder.latest)
    return recording | {"title": title, "news": news, "teamWeight": weight}, still


def _without_secrets(recording: Recording, env: Any, seat: Agent, stakes: Stakes) -> Recording:
    """A recording less the moves and the rewards that a seat may not have known of."""
    if env is not None and stakes.traits.hidden_information is False:
        return recording
    are_moves_open, me = env is not None and stakes.traits.turns_until_shown(seat) == 0, str(seat)
    shown = [stakes.team or agent == me for agent in recording["agents"]]
    frames = [
        frame
        | {
            "moves": {a: move for a, move in frame["moves"].items() if are_moves_open or a == me},
            "rewards": [r if s else 0 for r, s in zip(frame["rewards"], shown, strict=True)],
        }
        for frame in recording["frames"]
    ]
    return recording | {"frames": frames, "returnShown": shown}


def _titled(given: tuple[Any, ...]) -> list[tuple[str, Episode]]:
    if len(given) == 1 and isinstance(given[0], Mapping):
        titled = [(str(title), episode) for title, episode in given[0].items()]
    else:
        episodes = given[0] if len(given) == 1 and isinstance(given[0], list | tuple) else given
        several = len(episodes) > 1
        titled = [(f"Episode {n}" if several else "", each) for n, each in enumerate(episodes, 1)]
    for _, episode in titled:
        if episode is None:
            raise TypeError(
                "There is nothing to watch: mt.find_loss gives None if it finds no loss."
            )
        if not isinstance(episode, Episode):
            raise TypeError(
                f"mt.watch takes an Episode, not {episode!r:.60}. "
                "Record one first: mt.watch(mt.record(env, policies))."
            )
    if not 1 <= len(titled) <= MOST_EPISODES:
        raise ValueError(
            f"mt.watch shows 1 to {MOST_EPISODES} episodes at once, not {len(titled)}."
        )
    return titled


# A quicker way to send a long replay's scenes to the page.
#
# From one frame to the next most shapes only move. So the rest of a shape, its "look", is written
# out once, in the first frame that has it, and from then on is known by its number:
#
#     {"view": [-1, -1, 1, 1],
#      "looks": [{"kind": "circle", "radius": 0.15, "color": "blue", ...}],
#      "uses": [0],
#      "places": [5000, -2500]}
#
# For each shape, `uses` has its look's number, and `places` its x and y, or a line's two ends.
# Places are in ten-thousandths, since whole numbers are far quicker than decimals to write as JSON.
# Saved episodes do not use this form; they hold the pictures of `drawing/pictures.py`.

PLACE = ("x", "y", "x2", "y2")
SCALE = 10_000.0
# For each kind of shape, a function that reads its place and one that reads all its other fields.
_READERS: dict[type, tuple[Any, Any]] = {
    kind: (
        attrgetter(*(each.name for each in fields(kind) if each.name in PLACE)),
        attrgetter("__class__", *(each.name for each in fields(kind) if each.name not in PLACE)),
    )
    for kind in (Rect, Circle, Line, Text)
}


class DeltaEncoder:
    """The looks that one recording has used so far."""

    def __init__(self) -> None:
        self.latest: Drawable | None = None
        self._numbers: dict[tuple[Any, ...], int] = {}
        self._unsent: list[dict[str, Any]] = []

    def encode(self, seen: Drawable) -> Picture:
        """The next frame's picture: in the short form if that can hold it, or else in the usual."""
        self.latest = seen
        if not isinstance(seen, Scene):
            return to_picture(seen)
        try:
            numbers, places = self._read(seen)
        except (KeyError, TypeError, ValueError, ArithmeticError):
            return to_picture(seen)  # it has an action that is a list, say, or a place that is NaN
        looks, self._unsent = self._unsent, []
        return {"view": plain(seen.view(), 4), "looks": looks, "uses": numbers, "places": places}

    def _read(self, scene: Scene) -> tuple[list[int], list[int]]:
        """The number of each shape's look, and all their places."""
        numbers: list[int] = []
        places: list[float] = []
        for shape in scene.shapes:
            read_place, read_look = _READERS[type(shape)]
            look = read_look(shape)
            number = self._numbers.get(look)
            if number is None:
                self._unsent.append(encode(shape))
                number = self._numbers[look] = len(self._numbers)
            numbers.append(number)
            places += read_place(shape)
        with np.errstate(invalid="raise"):  # for NaN, or a place too far out for a whole number
            return numbers, np.rint(np.array(places, float) * SCALE).astype(np.int64).tolist()
