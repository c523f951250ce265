"""`mt.watch`: replays that run wholly in the browser."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from marl_teach.arena.driver import Agent
from marl_teach.arena.episode import Episode, recording_of
from marl_teach.arena.frames import Film, require_fps
from marl_teach.drawing.pictures import Picture, to_picture
from marl_teach.viewers.shared.base import Viewer, pack, script, style
from marl_teach.viewers.shared.wording import chose, ending
from marl_teach.viewers.watch.deltas import Reel

MOST_EPISODES = 6
MOST_MOVES_TOLD = 2  # in one step; any more would be a blur


def watch(
    *episodes: Episode | Sequence[Episode] | Mapping[str, Episode],
    seat: Agent | None = None,
    every: int = 1,
    fps: float | None = None,
) -> "Watch":
    """Replay an episode. Give several, or a dict by title, to see them side by side.

    `seat` shows only what that agent could see. `every=10` keeps each tenth step of a long episode.
    `fps` is the steps a second at normal speed. In the particle games, or any environment with
    `observation_parts` (see `arena/frames.py`), click an agent to see its observation.

    >>> import marl_teach as mt
    >>> watch(mt.record(mt.envs.ConnectFour(), seed=0))
    <Watch: ...>
    """
    titled = _titled(episodes)
    if fps is not None:
        require_fps(fps)
    films, stills = zip(*(_prepare(*pair, seat, every) for pair in titled), strict=True)
    longest = max(len(film["frames"]) for film in films)
    declared = getattr(titled[0][1].env, "metadata", {}).get("render_fps")
    return Watch(films, fps or declared or min(30, max(2, longest / 10)), stills[0])


class Watch(Viewer):
    """The widget that `watch` returns. It sends every frame at once, and needs no kernel after."""

    _esm, _css = script("watch"), style("picker", "watch")

    def __init__(self, films: Sequence[Film], fps: float, still: Picture) -> None:
        super().__init__()
        self._last_picture = still
        self.view = {"films": pack(films), "fps": float(fps)}

    def _still(self) -> Picture:
        return self._last_picture


def _prepare(title: str, episode: Episode, seat: Agent | None, every: int) -> tuple[Film, Picture]:
    """An episode's film, with the words for the page to say; and its last picture."""
    reel = Reel()
    film = recording_of(episode, seat, every, reel.develop)
    frames = film["frames"]
    news = [
        " ".join(chose(*move) for move in moves.items()) if len(moves) <= MOST_MOVES_TOLD else ""
        for moves in (frame["moves"] for frame in frames)
    ]
    totals = np.array([frame["rewards"] for frame in frames], float).sum(axis=0).tolist()
    returns = dict(zip(film["agents"], totals, strict=True))
    end = ending(episode.env, returns) if episode.finished else "The recording stops here."
    news[-1] = f"{news[-1]} {end}".strip()
    still = to_picture(reel.latest or frames[-1]["picture"])  # a saved film never meets the reel
    return film | {"title": title, "news": news}, still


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
