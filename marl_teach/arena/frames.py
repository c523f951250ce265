"""A recording is an episode as frames: all that a replay needs, with no environment behind it.

It is plain JSON. Frame 0 shows the reset, and frame n what the nth action led to:

    {"agents": ["player_1", ...],
     "frames": [..., {"step": 1, "picture": {...}, "moves": {"player_1": "4"}, "rewards": [0, 0]}]}

An environment may name the numbers in its flat observations, with a method
`observation_parts(agent)` that returns a list of (name, size, is it a vector?). The recording then
has those as "parts", and each frame has "observations", both by seat, with null for what is not
shown.

Frames are rendered by replaying the episode. A game that does not repeat itself cannot be replayed,
so each `Step` of it is kept as it is played.
"""

import io
import json
import math
import numbers
import zlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from marl_teach.arena.action_names import action_label, as_text
from marl_teach.arena.actions import copy_of
from marl_teach.arena.driver import Agent, Driver
from marl_teach.arena.rendering import Renderer, observed
from marl_teach.arena.timeline import Timeline, muted, replay
from marl_teach.drawing.pictures import Drawable, Picture, paint, plain, to_picture
from marl_teach.runtime.arguments import require_between, require_count
from marl_teach.runtime.blame import explain
from marl_teach.runtime.notebook import progress_bar

Recording = dict[str, Any]
Frame = dict[str, Any]
Encode = Callable[[Drawable], Picture]  # turns what was rendered into JSON

MAX_STEPS = 5_000
MAX_BYTES = 8_000_000  # compressed
MAX_MOVES_NAMED = 8  # a frame of a crowd does not list what each of them did
MAX_OBSERVERS = 12  # and holds the observations of only the first few
MAX_NUMBERS_KEPT = 2_000  # in one array of an observation


class ReplayTooLong(ValueError):
    """The episode would make a page too heavy to use."""

    def __init__(self, problem: str) -> None:
        super().__init__(
            f"{problem} Record less, as in mt.record(env, policies, max_steps=500), "
            "or keep every tenth frame, as in mt.watch(episode, every=10)."
        )


class Step(NamedTuple):
    """What was seen at a reset, or after one action. Each mapping is by agent."""

    observations: Mapping[Agent, Any]
    moves: Mapping[Agent, Any]  # what led here: actions, or their names
    rewards: Mapping[Agent, float]
    picture: Drawable | None = None  # with none, the observations are drawn


class KeptTimeline(Timeline):
    """A timeline that keeps its first `MAX_STEPS` steps, each with its picture."""

    def __init__(self, driver: Driver, seed: int) -> None:
        super().__init__(driver, seed)
        self._renderer = Renderer(driver)
        self.steps = [self._now({})]

    def step(self, action: Any) -> None:
        moves = moves_in_words(self.driver, action)
        super().step(action)
        if len(self.actions) <= MAX_STEPS:
            self.steps.append(self._now(moves))

    def _now(self, moves: Mapping[Agent, str]) -> Step:
        driver = self.driver
        try:
            picture = to_picture(self._renderer.frame(self))
        except Exception as error:  # the episode is worth having even so
            picture = {"text": f"No picture.\n{explain(error)}"}
        observers = (driver.acting or list(driver.observations))[:MAX_OBSERVERS]
        seen = {agent: _small_copy(driver.observations[agent]) for agent in observers}
        return Step(seen, moves, dict.fromkeys(driver.agents, 0.0) | driver.rewards, picture)


class FrameLog:
    """Gathers the frames of an episode of `length` steps, and refuses too many."""

    def __init__(self, length: int, every: int) -> None:
        self._length, self._every = length, require_count("every", every)
        if length > MAX_STEPS * self._every:
            raise ReplayTooLong(f"A replay holds {MAX_STEPS:,} steps, and this has {length:,}.")
        self._frames: list[Frame] = []
        self._returns: list[dict[Agent, float]] = [{}]  # before the reset, and at each frame
        self._bytes = 0

    def wants(self, step: int) -> bool:
        """Whether a step gets a frame: the first, the last and every `every`th between."""
        return step % self._every == 0 or step == self._length

    def add(self, frame: Frame, returns: Mapping[Agent, float]) -> None:
        """Take the next frame, and the agents' returns so far."""
        self._frames.append(frame)
        self._returns.append(dict(returns))
        stands_for = 25 if "view" in frame["picture"] else 1  # shapes are slow to weigh
        if len(self._frames) % stands_for == 0:
            self._bytes += stands_for * len(zlib.compress(json.dumps(frame).encode(), 1))
        if self._bytes > MAX_BYTES:
            megabytes, step = MAX_BYTES // 10**6, frame["step"]
            raise ReplayTooLong(f"The pictures pass {megabytes} MB at step {step:,}.")

    def recording(self, agents: Sequence[Agent]) -> Recording:
        """The whole. Only now are all the agents known, for some may have joined late."""
        for frame, old, new in zip(self._frames, self._returns, self._returns[1:], strict=False):
            frame["rewards"] = plain([new.get(a, 0.0) - old.get(a, 0.0) for a in agents], 5)
        return {"agents": [str(agent) for agent in agents], "frames": self._frames}


def render_replay(
    driver: Driver,
    seed: int,
    actions: Sequence[Any],
    fingerprints: Sequence[int] = (),
    seat: Agent | None = None,
    every: int = 1,
    encode: Encode = to_picture,
) -> Recording:
    """Replay an episode, and render it from `seat`."""
    log, renderer = FrameLog(len(actions), every), Renderer(driver)
    driver.require_seat(seat)
    moves: dict[str, str] = {}  # those that led to the next frame
    parts: list[Any] = []
    with muted(driver):
        for step, timeline in enumerate(replay(driver, seed, actions, fingerprints)):
            parts = parts or _parts(driver, seat)
            if log.wants(step):
                picture = encode(renderer.frame(timeline, seat))
                frame = {"step": step, "picture": picture, "moves": moves}
                if any(parts):
                    frame["observations"] = _observations(driver, parts)
                log.add(frame, driver.returns)
            if step < len(actions) and log.wants(step + 1):
                moves = moves_in_words(driver, actions[step])
    return log.recording(driver.agents) | ({"parts": parts} if any(parts) else {})


def render_steps(steps: Sequence[Step], seat: Agent | None = None, every: int = 1) -> Recording:
    """The frames of steps that were kept. A `seat` among several gets its own observations."""
    log, agents = FrameLog(len(steps) - 1, every), agents_in(steps)
    if seat is not None and seat not in agents:
        raise ValueError(f"There is no seat {seat!r}. The agents are {agents}.")
    returns: Counter[Agent] = Counter()
    latest: dict[Agent, Any] = {}
    for number, step in enumerate(steps):
        returns.update(step.rewards)
        latest.update(step.observations)
        if log.wants(number):
            is_private = seat is not None and len(agents) > 1
            picture = observed({seat: latest.get(seat)}) if is_private else picture_of(step)
            moves = {str(agent): as_text(move) for agent, move in step.moves.items()}
            log.add({"step": number, "picture": to_picture(picture), "moves": moves}, returns)
    return log.recording(agents)


def steps_in(recording: Recording) -> list[Step]:
    """The reverse of `render_steps`, except that a recording has no observations to give."""
    agents = recording["agents"]
    return [
        Step({}, f["moves"], dict(zip(agents, map(float, f["rewards"]), strict=True)), f["picture"])
        for f in recording["frames"]
    ]


def agents_in(steps: Sequence[Step]) -> list[Agent]:
    """Everybody who appears, in order of appearance."""
    return list({agent: 0 for step in steps for agent in (*step.rewards, *step.observations)})


def picture_of(step: Step) -> Drawable:
    """A step's picture, or else its observations."""
    return observed(step.observations) if step.picture is None else step.picture


def moves_in_words(driver: Driver, action: Any) -> dict[str, str]:
    """What each agent is about to do."""
    if not 0 < len(driver.acting) <= MAX_MOVES_NAMED:
        return {}
    choices = driver.split(action).items()
    return {str(agent): action_label(driver, agent, choice) for agent, choice in choices}


def _small_copy(observation: Any) -> Any:
    if isinstance(observation, dict):
        return {key: _small_copy(part) for key, part in observation.items()}
    if isinstance(observation, np.ndarray) and observation.size > MAX_NUMBERS_KEPT:
        return f"{observation.dtype} array of shape {observation.shape}"
    return copy_of(observation)


def _parts(driver: Driver, seat: Agent | None) -> list[Any]:
    """What the numbers mean for each agent whose observation the recording may show."""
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
        for agent, described in zip(driver.agents, parts, strict=False)
    ]


def _numbers(observation: Any, parts: list[Any]) -> list[float] | None:
    """An observation to three decimals, unless a wrapper has reshaped it or it is not finite."""
    try:
        vector = np.asarray(observation, float)
    except (TypeError, ValueError):
        return None
    fits = vector.shape == (sum([size for _, size, _ in parts]),)
    if not (fits and math.isfinite(vector.sum())):
        return None
    return (np.rint(vector * 1000) / 1000).tolist()


def require_fps(fps: Any) -> None:
    """Refuse a speed at which a replay cannot be shown."""
    if not (isinstance(fps, numbers.Real) and 0 < float(fps) < math.inf):
        raise ValueError(f"fps is the number of frames a second, above 0, not {fps!r:.80}.")


def to_gif(recording: Recording, fps: float, size: int) -> bytes:
    """The bytes of a looping GIF, which rests for a moment on the last frame."""
    from PIL import Image

    require_fps(fps)
    require_between("size", size, 1, math.inf)
    images = []
    with progress_bar("Painting", len(recording["frames"]), "frames", delay=2) as bar:
        for frame in recording["frames"]:
            images.append(Image.fromarray(paint(frame["picture"], size)))
            bar.update()
    first, *rest = images
    milliseconds = [1000 / fps] * len(rest) + [1500]
    file = io.BytesIO()
    first.save(file, "GIF", save_all=True, append_images=rest, duration=milliseconds, loop=0)
    return file.getvalue()
