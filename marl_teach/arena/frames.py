"""A film is an episode as pictures: all that a replay needs, with no environment behind it.

It is plain JSON. Frame 0 shows the reset, and frame n what the nth action led to:

    {"agents": ["player_1", ...],
     "frames": [..., {"step": 1, "picture": {...}, "moves": {"player_1": "4"}, "rewards": [0, 0]}]}

An environment may name the numbers in its flat observations, with a method
`observation_parts(agent)` that returns a list of (name, size, is it an arrow?). The film then has
those as "parts", and each frame has "observations", both by seat, with null for what is not shown.
"""

import io
import json
import math
import numbers
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from marl_teach.arena.driver import Agent, Driver
from marl_teach.arena.rendering import action_label, look
from marl_teach.arena.timeline import replay
from marl_teach.drawing.pictures import Drawable, Picture, paint, plain, to_picture
from marl_teach.runtime.arguments import require_between, require_count
from marl_teach.runtime.progress_bar import progress_bar

Film = dict[str, Any]
Frame = dict[str, Any]
Develop = Callable[[Drawable], Picture]  # turns what the camera saw into JSON

MAX_STEPS = 5_000
MAX_BYTES = 8_000_000  # compressed
MAX_MOVES_NAMED = 8  # a frame of a crowd does not list what each of them did
MAX_OBSERVERS = 12  # and holds the observations of only the first few


class FilmTooLong(ValueError):
    """The episode would make a page too heavy to use."""

    def __init__(self, problem: str) -> None:
        super().__init__(
            f"{problem} Record less, as in mt.record(env, policies, max_steps=500), "
            "or keep every tenth frame, as in mt.watch(episode, every=10)."
        )


def shoot(
    driver: Driver,
    seed: int,
    actions: Sequence[Any],
    fingerprints: Sequence[int] = (),
    seat: Agent | None = None,
    every: int = 1,
    develop: Develop = to_picture,
) -> Film:
    """Replay an episode, and photograph its start, its end and every `every`th step between."""
    every = require_count("every", every)
    driver.require_seat(seat)
    if len(actions) > MAX_STEPS * every:
        raise FilmTooLong(f"A replay holds {MAX_STEPS:,} steps, and this has {len(actions):,}.")
    frames: list[Frame] = []
    moves: dict[str, str] = {}  # those that led to the next frame
    paid: dict[Agent, float] = {}  # the returns at the frame before
    parts = _parts(driver, seat)
    size = 0
    for step in replay(driver, seed, actions, fingerprints):
        if step % every == 0 or step == len(actions):
            frame: Frame = {"picture": develop(look(driver, seat)), "moves": moves}
            if any(parts):
                frame["observations"] = _observations(driver, parts)
            rewards = [driver.returns[agent] - paid.get(agent, 0) for agent in driver.agents]
            frames.append(frame | {"rewards": plain(rewards, 5), "step": step})
            paid = dict(driver.returns)
            size += _weight(frame, len(frames))
            if size > MAX_BYTES:
                raise FilmTooLong(f"The pictures pass {MAX_BYTES // 10**6} MB at step {step:,}.")
        if step < len(actions):
            moves = _moves(driver, actions[step])
    film = {"agents": [str(agent) for agent in driver.agents], "frames": frames}
    return film | ({"parts": parts} if any(parts) else {})


def _weight(frame: Frame, number: int) -> int:
    """The compressed bytes to count for a frame. Shapes are slow to weigh, so weigh one in ten."""
    stands_for = 10 if "view" in frame["picture"] else 1
    if number % stands_for:
        return 0
    return stands_for * len(zlib.compress(json.dumps(frame).encode(), 1))


def _moves(driver: Driver, action: Any) -> dict[str, str]:
    """What each agent is about to do, in words."""
    if not 0 < len(driver.acting) <= MAX_MOVES_NAMED:
        return {}
    choices = driver.split(action).items()
    return {str(agent): action_label(driver, agent, choice) for agent, choice in choices}


def _parts(driver: Driver, seat: Agent | None) -> list[Any]:
    """What the numbers mean for each agent whose observation the film may show."""
    describe = getattr(driver.game, "observation_parts", None)
    shown = driver.agents[:MAX_OBSERVERS] if seat is None else [seat]
    return [
        plain([part[:3] for part in describe(agent)]) if describe and agent in shown else None
        for agent in driver.agents
    ]


def _observations(driver: Driver, parts: list[Any]) -> list[Any]:
    """Those that are up to date, by seat."""
    current = driver.acting or driver.observations
    return [
        _numbers(driver.observations[agent], described) if described and agent in current else None
        for agent, described in zip(driver.agents, parts, strict=True)
    ]


def _numbers(observation: Any, parts: list[Any]) -> list[float] | None:
    """An observation to three decimals, unless a wrapper has reshaped it or it is not finite."""
    try:
        rounded = [round(value * 1000) / 1000 for value in np.asarray(observation).tolist()]
    except (TypeError, ValueError, OverflowError):
        return None
    return rounded if len(rounded) == sum([size for _, size, _ in parts]) else None


def require_fps(fps: Any) -> None:
    """Refuse a speed at which a film cannot be shown."""
    if not (isinstance(fps, numbers.Real) and 0 < float(fps) < math.inf):
        raise ValueError(f"fps is the number of frames a second, above 0, not {fps!r:.80}.")


def to_gif(film: Film, fps: float, size: int) -> bytes:
    """The bytes of a looping GIF, which rests for a moment on the last frame."""
    from PIL import Image

    require_fps(fps)
    require_between("size", size, 1, math.inf)
    images = []
    with progress_bar("Painting", len(film["frames"]), "frames", delay=2) as bar:
        for frame in film["frames"]:
            images.append(Image.fromarray(paint(frame["picture"], size)))
            bar.update()
    first, *rest = images
    milliseconds = [1000 / fps] * len(rest) + [1500]
    file = io.BytesIO()
    first.save(file, "GIF", save_all=True, append_images=rest, duration=milliseconds, loop=0)
    return file.getvalue()
