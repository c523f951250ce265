"""The best picture that an environment can give of itself.

In order: its `scene()`, the pixels or text that `render()` returns, what `render()` prints, and
last of all the observation. Nobody has to remember to ask for a render mode.
"""

import copy
import inspect
import io
import operator
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import redirect_stdout, suppress
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np
from pettingzoo import ParallelEnv

from marl_teach.arena.driver import Agent, Driver, drive
from marl_teach.arena.timeline import Timeline, history_of, muted, render_mode
from marl_teach.arena.traits import traits
from marl_teach.drawing import Scene
from marl_teach.drawing.pictures import Drawable, Picture, to_picture
from marl_teach.drawing.shapes import Bounds
from marl_teach.envs.base.aec import TurnBased
from marl_teach.envs.offers import offered
from marl_teach.runtime.blame import is_learners

MODES = ("rgb_array", "ansi", "ascii", "text", "human")  # best first
MOST_OBSERVERS = 6
NO_PICTURE = (
    "The game gave no picture, so this is its observation. Make it with render_mode='rgb_array' "
    "or 'ansi', or give it a scene() method."
)
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_WINDOW_WORDS = re.compile(r"(pygame|pyglet|tkinter|turtle|cv2|plt|matplotlib|viewer)\b", re.I)


class Renderer:
    """Draws one environment, frame after frame, and remembers which ways of asking do not work."""

    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self.advice = ""  # how to get a better picture than the latest
        game = driver.game
        self._asked_for = getattr(game, "render_mode", None)
        self._declared = [*getattr(game, "metadata", {}).get("render_modes", ()), self._asked_for]
        self._twins: dict[str, Twin] = {}
        self._view: tuple[Timeline | None, Bounds] | None = None  # all that an episode has covered

    def frame(
        self, timeline: Timeline | None = None, seat: Agent | None = None, reveal: bool = False
    ) -> Drawable:
        """The environment as it is now. `timeline` is how it got here.

        `render()` draws the whole table, cards and all. So one `seat` of several gets only its own
        observation, unless `reveal` is set or the game has a `scene()` that gives nothing away.
        """
        driver, self.advice = self.driver, ""
        is_safe = reveal or seat is None or not self._hides_scene
        scene = _scene_of(driver, seat) if is_safe else None
        if scene is not None:
            is_fitted = scene.bounds is None and scene.shapes
            return self._steadied(scene, timeline) if is_fitted else scene
        if reveal or seat is None or len(driver.agents) == 1:
            picture = self._rendered(timeline)
            if picture is not None:
                return picture
            self.advice = NO_PICTURE
        agents = [seat] if seat is not None else driver.acting or list(driver.observations)
        return observed({agent: _readable(driver, agent) for agent in agents})

    def _steadied(self, scene: Scene, timeline: Timeline | None) -> Scene:
        """A view that is fitted to the shapes never shrinks, so that those that stay keep still."""
        view = scene.view()
        if self._view and self._view[0] is timeline:
            lefts, tops, rights, bottoms = zip(view, self._view[1], strict=True)
            view = min(lefts), min(tops), max(rights), max(bottoms)
        self._view = timeline, view
        return Scene(scene.shapes, view, scene.keys)

    def could_reveal(self) -> bool:
        """Whether there may be a picture that `frame` keeps from a seat."""
        if _scene_method(self.driver):
            return self._hides_scene
        return len(self.driver.agents) > 1 and bool(self._modes)

    @cached_property
    def _hides_scene(self) -> bool:
        return _scene_gives_away(self.driver)

    @cached_property
    def _modes(self) -> list[str]:
        """The render modes that are still worth trying."""
        declared = [mode for mode in MODES if mode in self._declared]
        if _may_open_a_window(self.driver.game):
            return [mode for mode in declared if mode != "human"]
        return declared or ["rgb_array", "ansi", "human"]

    def _rendered(self, timeline: Timeline | None) -> Picture | None:
        for mode in self._modes[:]:
            # The game was made for this mode, so an error is its own, and a picture may come later.
            is_its_own = mode == self._asked_for != "human"
            if is_its_own:
                picture = _render(self.driver.game, mode)
            else:
                picture = self._in_another_mode(mode, timeline)
            if picture is not None:
                return picture
            if not is_its_own:
                self._modes.remove(mode)
        return None

    def _in_another_mode(self, mode: str, timeline: Timeline | None) -> Picture | None:
        """From the game itself if it can, and otherwise from a twin that was made for the mode."""
        picture = None
        with suppress(Exception):
            picture = None if mode in self._twins else _render(self.driver.game, mode)
        if picture is None and timeline is not None and mode in self._declared:
            with suppress(Exception):
                self._twins[mode] = self._twins.get(mode) or Twin(self.driver, mode)
                picture = self._twins[mode].render(timeline)
        return picture


class Twin:
    """A second copy of a game, made with a render mode, that follows the first move for move.

    It is for a game that sets up its canvas only when its constructor is given a mode.
    """

    def __init__(self, driver: Driver, mode: str) -> None:
        inside_wrappers = {id(driver.game): _remade(driver.game, mode)}
        env = copy.deepcopy(driver.env, inside_wrappers)
        self.driver, self.mode = drive(env, patience=driver.patience, retire=driver.retire), mode
        self._timeline: Timeline | None = None

    def render(self, real: Timeline) -> Picture | None:
        """Catch up with the real game, and draw. None if the two have come out differently."""
        if history_of(real.driver.env).differed:
            return self._render_as(real.driver.game)
        mine = self._timeline
        with muted(self.driver):
            if not (
                mine is not None
                and mine.seed == real.seed
                and len(mine.actions) <= len(real.actions)
                and all(map(operator.is_, mine.actions, real.actions))
            ):
                mine = self._timeline = Timeline(self.driver, real.seed)
            for action in real.actions[len(mine.actions) :]:
                mine.step(action)
        agrees = mine.fingerprints[-1] == real.fingerprints[-1]
        return _render(self.driver.game, self.mode) if agrees else None

    def _render_as(self, game: Any) -> Picture | None:
        """A game that does not repeat itself cannot be followed, so take on its attributes."""
        if self._timeline is None:
            with muted(self.driver):
                self._timeline = Timeline(self.driver, 0)  # the canvas may be made in reset
        state = {name: value for name, value in vars(game).items() if value is not None}
        vars(self.driver.game).update(state)
        return _render(self.driver.game, self.mode)


def render_picture(driver: Driver, seat: Agent | None = None) -> Picture:
    """The environment as it is now, seen from `seat`, as plain JSON."""
    return to_picture(Renderer(driver).frame(seat=seat))


def _scene_of(driver: Driver, seat: Agent | None = None) -> Scene | None:
    """The environment's `scene()` from `seat`, if it has one."""
    scene = _scene_method(driver)
    if scene is None:
        return None
    shapes = scene(seat) if seat is not None and inspect.signature(scene).parameters else scene()
    if not isinstance(shapes, Scene | list | tuple | Iterator):
        raise TypeError(f"scene() must return a list of shapes, not {shapes!r:.80}.")
    return shapes if isinstance(shapes, Scene) else Scene(list(shapes))


def observed(observations: Mapping[Agent, Any]) -> Drawable:
    """What some agents observe: as an image if there is one agent and it sees one, or as text."""
    first = next(iter(observations.values()), None)
    if len(observations) == 1 and _is_image(first):
        return np.asarray(first)
    with np.printoptions(precision=3, suppress=True, threshold=200, linewidth=50):
        shown = list(observations.items())[:MOST_OBSERVERS]
        return "\n\n".join(f"{agent} observes\n{_in_words(seen)}" for agent, seen in shown)


def _readable(driver: Driver, agent: Agent) -> Any:
    """An agent's observation, in the game's own words if it offers them."""
    in_words = offered(driver.game, "readable_observation")
    if in_words and agent in driver.agents:
        return in_words(agent)
    return driver.observations.get(agent)


def _scene_method(driver: Driver) -> Any:
    # The outermost wrapper may add a scene() of its own.
    owner = driver.env if callable(getattr(type(driver.env), "scene", None)) else driver.game
    scene = offered(owner, "scene")
    return scene if callable(scene) else None


def _scene_gives_away(driver: Driver) -> bool:
    """Whether there is a scene that takes no account of the seat, in a game that may have secrets.

    A scene that is told the seat is trusted, unless it was written for a game with no secrets.
    """
    scene = _scene_method(driver)
    if len(driver.agents) < 2 or scene is None:
        return False
    if inspect.signature(scene).parameters:
        kind: Any = type(getattr(scene, "__self__", None))
        author: Any = next((each for each in kind.__mro__ if "scene" in vars(each)), None)
        if author is TurnBased:
            is_blind = kind.text is not TurnBased.text
        else:
            is_blind = getattr(author, "metadata", {}).get("hidden_information") is False
        if not is_blind:
            return False
    # A converter keeps the moves of the round to itself, so they are not in the game's picture.
    is_converted = driver.api == "aec" and isinstance(driver.game, ParallelEnv)
    return traits(driver.game if is_converted else driver.env).hidden_information is not False


def _render(game: Any, mode: str) -> Picture | None:
    """What `render()` returns in a mode, or else what it prints."""
    old_style = "mode" in inspect.signature(game.render).parameters  # gym's render(mode="human")
    printed, no_warnings = io.StringIO(), warnings.catch_warnings(action="ignore")
    with render_mode(game, mode), redirect_stdout(printed), no_warnings:
        frame = game.render(mode=mode) if old_style else game.render()
    if isinstance(frame, np.ndarray):
        has_alpha = frame.ndim == 3 and frame.shape[2] == 4
        return to_picture(frame[..., :3] if has_alpha else frame)
    text = frame.getvalue() if isinstance(frame, io.StringIO) else frame
    if not isinstance(text, str):
        # A game that promises pixels and prints is more likely to be complaining than drawing.
        text = "" if mode == "rgb_array" else printed.getvalue().strip("\n")
    return {"text": _TERMINAL_CODES.sub("", text)} if text.strip() else None


def _may_open_a_window(game: Any) -> bool:
    """Only calling `render()` would prove it, so this goes by the names in the class's code."""
    bases = ("gymnasium.core", "pettingzoo.utils.env", "builtins", "typing")
    code = [
        method.__code__
        for kind in type(game).__mro__
        if kind.__module__ not in bases
        for method in vars(kind).values()
        if inspect.isfunction(method)
    ]
    rendering = [each for each in code if each.co_name == "render"]
    prints = any("print" in each.co_names for each in rendering)
    names = {name for each in (rendering if prints else code) for name in each.co_names}
    if not rendering or any(map(_WINDOW_WORDS.match, names)):
        return True
    return not (names & {"print", "stdout"} or any(is_learners(each.co_filename) for each in code))


def _remade(game: Any, mode: str) -> Any:
    """A new game with the same settings, as far as they can be found, and this render mode."""
    if isinstance(game, gymnasium.Env) and game.spec is not None:
        return gymnasium.make(game.spec, render_mode=mode, disable_env_checker=True).unwrapped
    signature = inspect.signature(type(game).__init__)
    if hasattr(game, "_ezpickle_args"):  # PettingZoo's games remember their arguments
        given = signature.bind(game, *game._ezpickle_args, **game._ezpickle_kwargs)
    else:
        kept = {name: vars(game)[name] for name in signature.parameters if name in vars(game)}
        given = signature.bind_partial(game, **copy.deepcopy(kept))
    if "render_mode" not in signature.parameters:
        return type(game)(*given.args[1:], **given.kwargs | {"render_mode": mode})
    given.arguments["render_mode"] = mode
    return type(game)(*given.args[1:], **given.kwargs)


def _is_image(value: Any) -> bool:
    is_rgb = isinstance(value, np.ndarray) and value.ndim == 3 and value.shape[2] == 3
    return is_rgb and value.dtype == np.uint8 and min(value.shape[:2]) >= 16


def _in_words(observation: Any) -> str:
    if isinstance(observation, dict):
        parts = [(f"{key}:", _in_words(part)) for key, part in observation.items()]
        return "\n".join(("\n" if "\n" in text else " ").join([key, text]) for key, text in parts)
    if isinstance(observation, np.ndarray) and observation.dtype.kind in "biuf":
        is_long_row = observation.ndim == 1 and observation.size > 24
        if is_long_row and np.isin(observation, (0, 1)).all():
            ones = np.flatnonzero(observation)
            return f"{observation.size} numbers, which are 1 at\n{ones!s:.1500}"
        if observation.ndim == 3 and observation.shape[2] <= 4 < observation.size <= 400:
            planes = np.moveaxis(observation, 2, 0)
            return "\n".join(f"[:, :, {n}]\n{plane}" for n, plane in enumerate(planes))
        if observation.ndim > 2 and observation.size > 400:
            return f"an array of shape {observation.shape}"
    return f"{observation!s:.1500}"
