"""Taking the best picture that an environment can give of itself."""

import inspect
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from marl_teach.arena.driver import Agent, Driver
from marl_teach.drawing import Scene
from marl_teach.drawing.pictures import Drawable, Picture, to_picture
from marl_teach.envs.boards.observations import position_of

_TERMINAL_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


def render_picture(driver: Driver, seat: Agent | None = None) -> Picture:
    """The environment as it is now, seen from `seat`, as plain JSON."""
    return to_picture(look(driver, seat))


def look(driver: Driver, seat: Agent | None = None) -> Drawable:
    """The environment's `scene()` from `seat`; else its rgb_array, its ansi, or the observation."""
    game = driver.game
    # The outermost wrapper may add a scene() of its own.
    owner = driver.env if callable(getattr(type(driver.env), "scene", None)) else game
    if callable(scene := getattr(owner, "scene", None)):
        takes_seat = seat is not None and inspect.signature(scene).parameters
        shapes = scene(seat) if takes_seat else scene()
        if not isinstance(shapes, Scene | list | tuple | Iterator):
            raise TypeError(f"scene() must return a list of shapes, not {shapes!r:.80}.")
        return shapes if isinstance(shapes, Scene) else Scene(list(shapes))
    if (position := position_of(game)) is not None:
        return position.scene()
    for mode in ("rgb_array", "ansi"):
        if (picture := _render(game, mode)) is not None:
            return picture
    agents = [seat] if seat is not None else driver.acting or list(driver.observations)
    with np.printoptions(precision=3, suppress=True, threshold=200, linewidth=50):
        lines = [f"{a} observes\n{_in_words(driver.observations.get(a))}" for a in agents[:6]]
    return "\n\n".join(lines)


def action_label(driver: Driver, agent: Agent, action: Any) -> str:
    """An action in a few words: the environment's own `action_names`, if it has them."""
    names = getattr(driver.game, "action_names", None)
    if isinstance(names, dict):  # each agent has its own
        names = names.get(agent)
    if names is not None and isinstance(action, int | np.integer) and 0 <= action < len(names):
        return str(names[action])
    with np.printoptions(precision=2, suppress=True, threshold=12):
        return f"{action!s:.60}"


def _render(game: Any, mode: str) -> Picture | None:
    asked_for = getattr(game, "render_mode", None)
    if mode != asked_for and mode not in getattr(game, "metadata", {}).get("render_modes", ()):
        return None
    game.render_mode = mode  # borrowed for one call, so that nobody has to remember to ask for it
    try:
        frame = game.render()
        if isinstance(frame, str):
            return to_picture(_TERMINAL_COLOURS.sub("", frame))
        return to_picture(frame) if isinstance(frame, np.ndarray) else None
    except Exception:
        if mode == asked_for:
            raise
        return None  # it can draw only in the mode that it was made with
    finally:
        game.render_mode = asked_for


def _in_words(observation: Any) -> str:
    if isinstance(observation, dict):
        return "\n".join(f"{key}:\n{_in_words(part)}" for key, part in observation.items())
    return f"{observation!s:.1500}"
