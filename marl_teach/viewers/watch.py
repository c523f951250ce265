"""`mt.watch`: replays that run wholly in the browser."""

from collections.abc import Mapping, Sequence
from typing import Any

from marl_teach.arena.driver import Agent
from marl_teach.arena.episode import Episode, film_of
from marl_teach.arena.film import Film
from marl_teach.drawing.pictures import Picture
from marl_teach.viewers.base import Viewer, pack, script, style

MOST_EPISODES = 6


def watch(
    *episodes: Episode | Sequence[Episode] | Mapping[str, Episode],
    seat: Agent | None = None,
    every: int = 1,
    fps: float | None = None,
) -> "Watch":
    """Replay an episode. Give several, or a dict by title, to see them side by side.

    `seat` shows only what that agent could see. `every=10` keeps each tenth step of a long episode.
    `fps` is the steps a second at normal speed. In the particle games, or any environment with
    `observation_parts` (see `arena/film.py`), click an agent to see its observation.

    >>> import marl_teach as mt
    >>> watch(mt.record(mt.envs.ConnectFour(), seed=0))
    <Watch: ...>
    """
    titled = _titled(episodes)
    films = [film_of(episode, seat, every) | {"title": title} for title, episode in titled]
    for film, (_, episode) in zip(films, titled, strict=True):
        film["finished"] = episode.finished
    longest = max(len(film["frames"]) for film in films)
    if fps is not None and fps <= 0:
        raise ValueError(f"fps is the number of steps a second, above 0, not {fps!r}.")
    declared = getattr(titled[0][1].env, "metadata", {}).get("render_fps")
    return Watch(films, fps or declared or min(30, max(2, longest / 10)))


class Watch(Viewer):
    """The widget that `watch` returns. It sends every frame at once, and needs no kernel after."""

    _esm, _css = script("picker", "watch"), style("picker", "watch")

    def __init__(self, films: list[Film], fps: float) -> None:
        super().__init__()
        self._last_picture: Picture = films[0]["frames"][-1]["picture"]
        self.view = {"films": pack(films), "fps": fps}

    def _still(self) -> Picture:
        return self._last_picture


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
