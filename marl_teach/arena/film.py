"""A film is an episode as pictures: all that a replay needs, with no environment behind it.

It is plain JSON. Frame 0 shows the reset, and frame n what the nth action led to:

    {"agents": ["player_1", ...],
     "frames": [{"picture": {...}, "moves": {"player_1": "4"}, "rewards": [0, 0]}, ...]}

An environment may name the numbers in its flat observations, with a method
`observation_parts(agent)` that returns a list of (name, size, is it an arrow?). The film then has
those as "parts", and each frame has "observations", both by seat, with null for what is not shown.
"""

import io
import json
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from marl_teach.arena.camera import action_label, photograph
from marl_teach.arena.driver import Agent, Driver
from marl_teach.arena.timeline import replay
from marl_teach.drawing.pictures import paint, plain

Film = dict[str, Any]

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
) -> Film:
    """Replay an episode, and photograph its start, its end and every `every`th step between."""
    if not isinstance(every, int) or every < 1:
        raise ValueError(f"every is a whole number, 1 or more, not {every!r}.")
    if len(actions) > MAX_STEPS * every:
        raise FilmTooLong(f"A replay holds {MAX_STEPS:,} steps, and this has {len(actions):,}.")
    frames: list[dict[str, Any]] = []
    moves: dict[str, str] = {}
    paid: dict[Agent, float] = {}  # the returns at the frame before
    parts = _parts(driver, seat)
    size = 0
    for step in replay(driver, seed, actions, fingerprints):
        if step % every == 0 or step == len(actions):
            rewards = [driver.returns[agent] - paid.get(agent, 0) for agent in driver.agents]
            frame: dict[str, Any] = {"picture": photograph(driver, seat), "moves": moves}
            if any(parts):
                frame["observations"] = _observations(driver, parts)
            frames.append(frame | {"rewards": plain(rewards, 5), "step": step})
            paid = dict(driver.returns)
            # Weighing a frame of shapes costs nearly as much as making it, so weigh one in ten.
            stands_for = 10 if "shapes" in frame["picture"] else 1
            if len(frames) % stands_for == 0:
                size += stands_for * len(zlib.compress(json.dumps(frame).encode(), 1))
            if size > MAX_BYTES:
                raise FilmTooLong(f"The pictures pass {MAX_BYTES // 10**6} MB at step {step:,}.")
        if step < len(actions) and 0 < len(driver.acting) <= MAX_MOVES_NAMED:
            choices = driver.split(actions[step]).items()
            moves = {str(agent): action_label(driver, agent, choice) for agent, choice in choices}
        else:
            moves = {}
    film = {"agents": [str(agent) for agent in driver.agents], "frames": frames}
    return film | ({"parts": parts} if any(parts) else {})


def _parts(driver: Driver, seat: Agent | None) -> list[Any]:
    """What the numbers mean for each agent whose observation the film may show."""
    describe = getattr(getattr(driver.env, "unwrapped", driver.env), "observation_parts", None)
    shown = driver.agents[:MAX_OBSERVERS] if seat is None else [seat]
    return [
        plain([part[:3] for part in describe(agent)]) if describe and agent in shown else None
        for agent in driver.agents
    ]


def _observations(driver: Driver, parts: list[Any]) -> list[Any]:
    """Those that are up to date, and that no wrapper has reshaped since they were described."""
    current, observations = driver.acting or driver.observations, []
    for agent, described in zip(driver.agents, parts, strict=True):
        seen: Any = driver.observations[agent] if described and agent in current else None
        fits = seen is not None and np.shape(seen) == (sum(part[1] for part in described),)
        fits = fits and np.isfinite(seen).all()
        observations.append(np.asarray(seen, float).round(3).tolist() if fits else None)
    return observations


def to_gif(film: Film, fps: float, size: int) -> bytes:
    """The bytes of a looping GIF, which rests for a moment on the last frame."""
    from PIL import Image
    from tqdm.auto import tqdm

    if fps <= 0:
        raise ValueError(f"fps is the number of frames a second, above 0, not {fps!r}.")
    frames = tqdm(film["frames"], desc="Painting", delay=2, leave=False)
    first, *rest = [Image.fromarray(paint(frame["picture"], size)) for frame in frames]
    milliseconds = [1000 / fps] * len(rest) + [1500]
    file = io.BytesIO()
    first.save(file, "GIF", save_all=True, append_images=rest, duration=milliseconds, loop=0)
    return file.getvalue()
