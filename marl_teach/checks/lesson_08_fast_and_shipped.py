"""08 Make it fast and ship it"""

import copy
import importlib
import re
import sys
import tempfile
import tomllib
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import gymnasium
import numpy as np
from gymnasium import spaces

from marl_teach.checks._values import alike, shown
from marl_teach.grading.exercise import Mistake, exercise


class _Wanderer(gymnasium.Env):
    """A random walk that returns its own buffer. It ends beyond 2, or when its time is up."""

    def __init__(self, wrap: Callable[[np.ndarray], Any] = np.copy, limit: int = 6) -> None:
        self.observation_space = spaces.Box(-np.inf, np.inf, (1,), np.float64)
        self.action_space = spaces.Discrete(2)
        self.wrap, self.limit = wrap, limit
        self.place, self.diary = np.zeros(1), {"moves": [0]}
        self.window: Any = None
        self.terrain: Any = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.place[:], self.diary = self.np_random.uniform(-1, 1), {"moves": []}
        return self.wrap(self.place), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.place += self.np_random.random() * (1 if action else -1)
        self.diary["moves"].append(int(action))
        place, late = float(self.place[0]), len(self.diary["moves"]) >= self.limit
        return self.wrap(self.place), place, abs(place) > 2, late, {}


@exercise(
    points=1,
    minutes=5,
    hints=[
        "Copy each observation as soon as you get it, and do not forget the one from `reset`.",
        "`.copy()` on a dictionary does not copy the arrays inside. `copy.deepcopy` does.",
    ],
)
def collect_safely(answer: Any) -> None:
    shapes: list[tuple[Callable[[np.ndarray], Any], str, str]] = [
        (
            lambda place: place[:],
            "view",
            "The environment reuses its array, so keep a copy of each.",
        ),
        (lambda place: {"place": place}, "shallow", "The arrays inside a dict need copying too."),
        (lambda place: ({"at": (place,)}, place), "shallow", "Copy all the way down."),
    ]
    for wrap, tag, advice in shapes:
        for seed, actions in enumerate([[1], [], [0, 1, 0], [0, 1] * 5, [1] * 9, [0] * 9]):
            env = _Wanderer(wrap)
            expected = [copy.deepcopy(env.reset(seed=seed)[0])]
            for action in actions:
                observation, _, terminated, truncated, _ = env.step(action)
                expected.append(copy.deepcopy(observation))
                if terminated or truncated:
                    break
            got = answer(_Wanderer(wrap), list(actions), seed)
            if not isinstance(got, list) or len(got) != len(expected):
                raise Mistake(
                    f"For the actions {actions}, return a list of {len(expected)} observations: "
                    "one from `reset`, and one from each step until either flag is true.",
                    tag="length",
                    got=got,
                )
            if not alike(tuple(got), tuple(expected)):
                if alike(got[0], (expected[0], {})):
                    tag, advice = "with-info", "`reset` returns a pair. Keep only the observation."
                elif not any(map(alike, got, expected)):
                    tag, advice = "seed", "Did you pass `seed` to `reset`?"
                message = f"For the actions {actions}, the list is wrong. {advice}"
                raise Mistake(message, tag=tag, expected=expected, got=got)


def _lines_run(call: Callable[[], Any]) -> int:
    lines = 0

    def count(frame: Any, event: str, argument: Any) -> Any:
        nonlocal lines
        lines += 1
        return count

    before = sys.gettrace()
    sys.settrace(count)
    try:
        call()
    finally:
        sys.settrace(before)
    return lines


@exercise(
    points=3,
    minutes=12,
    hints=[
        "Aim for an array with one entry for each pair, of shape `[arm, obstacle]`.",
        "`tips[:, None, :] - centres[None, :, :]` has the shape `[arm, obstacle, xy]`.",
        "Take `np.linalg.norm(..., axis=2)`, subtract `radii`, take `.min(axis=1)` and clip at 0.",
    ],
)
def fast_nearest(answer: Any) -> None:
    rng = np.random.default_rng(0)

    def scatter(arms: int, obstacles: int) -> list[np.ndarray]:
        points = [rng.uniform(-5, 5, (count, 2)) for count in (arms, obstacles)]
        return [*points, rng.uniform(0.1, 2, obstacles)]

    axes = "There is one answer for each arm: the least over the obstacles."
    cases: list[tuple[Any, str, str]] = [
        (([[0, 0]], [[3, 4]], [1]), "distance", "Take the straight distance, less the radius."),
        (([[0, 0]], [[1, 0]], [2]), "inside", "Inside an obstacle, the gap is 0."),
        (
            ([[0, 0]], [[3, 0], [0, 5]], [1, 4]),
            "nearest-centre",
            "A far centre can have a near edge.",
        ),
        *((scatter(*size), "axes", axes) for size in [(2, 1), (2, 2), (3, 2), (2, 5), (30, 9)]),
    ]
    for arrays, tag, advice in cases:
        tips, centres, radii = (np.array(each, float) for each in arrays)
        expected = np.array([max(0, min(np.hypot(*(centres - tip).T) - radii)) for tip in tips])
        got = answer(tips.copy(), centres.copy(), radii.copy())
        if not alike(got, expected):
            if np.shape(got) != expected.shape:
                tag, advice = "axes", axes
            case = f"For `fast_nearest({shown(tips)}, {shown(centres)}, {shown(radii)})`"
            raise Mistake(f"{case}, that is wrong. {advice}", tag=tag, expected=expected, got=got)
    few = _lines_run(partial(answer, *scatter(3, 3)))
    for what, size in [("arms", (200, 3)), ("obstacles", (3, 200))]:
        if (many := _lines_run(partial(answer, *scatter(*size)))) > few + 100:
            raise Mistake(
                f"The numbers are right, but about {few} lines of Python run for 3 {what} and "
                f"{many:,} for 200, so something still loops over the {what}. Comprehensions, "
                "`np.vectorize` and `np.apply_along_axis` are loops too.",
                tag="loops",
            )


class _Window:
    def __deepcopy__(self, memo: Any) -> None:
        raise TypeError("env.window cannot be copied. Keep it out of what you give to deepcopy")


class _Terrain(np.ndarray):
    copies = 0

    def __deepcopy__(self, memo: Any) -> Any:
        self.copies += 1
        return self.copy()


@exercise(
    points=3,
    minutes=10,
    hints=[
        "`deepcopy` is right for all but two attributes. How can you keep those two away from it?",
        "`copy.copy(env)` is a new object, so setting its attributes leaves `env` alone.",
        "Copy shallowly, set both attributes to `None`, copy that deeply, then add the terrain.",
    ],
)
def clone_env(answer: Any) -> None:
    def started(seed: int) -> _Wanderer:
        env = _Wanderer(limit=4 + seed)
        env.reset(seed=seed)
        env.step(1)
        return env

    def future(env: Any) -> Any:
        return tuple(env.step(n % 2)[:4] for n in range(6)), env.reset()[0]

    for seed in range(3):
        env = started(seed)
        env.window, env.terrain = window, terrain = _Window(), np.zeros(9).view(_Terrain)
        twin = answer(env)
        if twin is env or type(twin) is not type(env):
            raise Mistake(
                "Return a new environment of the same class.", tag="not-a-clone", got=twin
            )
        if vars(env).get("window") is not window or vars(env).get("terrain") is not terrain:
            raise Mistake("The original has lost its window or its terrain.", tag="harms-original")
        if getattr(twin, "window", window) is not None:
            raise Mistake("The clone's `window` must be `None`.", tag="window")
        if getattr(twin, "terrain", None) is not terrain or terrain.copies:
            message = "The clone must share the original's `terrain`, and never copy it on the way."
            raise Mistake(message, tag="terrain", credit=0.5)
        if not alike(future(twin), future(started(seed))):
            raise Mistake(
                "Given the same actions, the clone does not do what the original would have done. "
                "It needs the same state, and a generator that is at the same point.",
                tag="differs",
            )
        if not alike(future(env), future(started(seed))):
            raise Mistake(
                "Playing the clone changed what the original did next, so they share something: "
                "the generator, an array, or a list inside a dict. Copy deeply.",
                tag="shares",
            )


@exercise(
    points=3,
    minutes=15,
    forbid=[gymnasium.wrappers.vector.RecordEpisodeStatistics],
    hints=[
        "Keep an array of totals and an array of lengths, with an entry for each copy.",
        "Where `terminated | truncated` is true, record that copy's episode and zero its entries.",
        "Remember who ended on the step before. For them, this step is a reset: do not count it.",
    ],
)
def episode_returns(answer: Any) -> None:
    def outwards(observations: np.ndarray) -> np.ndarray:
        return (observations[..., 0] > 0).astype(int)

    def outwards_now(envs: Any, seed: int, observations: np.ndarray) -> np.ndarray:
        if envs.envs[0].np_random_seed != seed:
            raise Mistake("Start with `envs.reset(seed=seed)`.", tag="seed")
        if not alike(observations, latest := np.array([env.place for env in envs.envs])):
            problem = "Give `policy` the latest observations, from `reset` and then from each step."
            raise Mistake(problem, tag="stale", expected=latest, got=observations)
        return outwards(observations)

    for seed, (limits, steps) in enumerate([([2], 3), ([2], 6), ([2, 3], 8), ([9, 3, 4, 20], 40)]):
        expected = []
        for index, limit in enumerate(
            limits
        ):  # play each copy alone, where resets are plain to see
            env, rewards = _Wanderer(limit=limit), []
            observation, left = env.reset(seed=seed + index)[0], steps
            while left > 0:
                observation, reward, terminated, truncated, _ = env.step(outwards(observation))
                rewards.append(reward)
                left -= 1
                if terminated or truncated:
                    expected.append((sum(rewards), len(rewards)))
                    observation, left, rewards = env.reset()[0], left - 1, []
        envs = gymnasium.vector.SyncVectorEnv([partial(_Wanderer, limit=limit) for limit in limits])
        policy = partial(outwards_now, envs, seed)
        got, expected = sorted(map(tuple, answer(envs, policy, steps, seed))), sorted(expected)
        if alike(tuple(got), tuple(expected)):
            continue
        if len(got) != len(expected):
            tag, advice = "count", "Record an episode when either flag is true, and only then."
        elif alike(tuple(sorted(pair[::-1] for pair in got)), tuple(expected)):
            tag, advice = "swapped", "In each pair the total comes first, and then the length."
        elif alike([pair[0] for pair in got], [pair[0] for pair in expected]):
            tag, advice = "reset-step", "The step after an ending only resets. It adds no length."
        else:
            tag, advice = (
                "totals",
                "Each copy has its own total, which restarts when that copy ends.",
            )
        raise Mistake(
            f"With time limits of {limits} and {steps} steps, the episodes are wrong. {advice}",
            tag=tag,
            expected=[(round(total, 3), length) for total, length in expected],
            got=[tuple(round(number, 3) for number in pair) for pair in got],
        )


GAME = """\
import gymnasium


class Game(gymnasium.Env):
    title = "{title}"
    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, hard=False):
        self.hard = hard
"""


@contextmanager
def _as_if_installed(source: Path, module: str) -> Iterator[None]:
    """Let Python import from `source`, and afterwards forget what it imported and registered."""
    registered = dict(gymnasium.registry)
    sys.path.insert(0, str(source))
    importlib.invalidate_caches()
    try:
        with warnings.catch_warnings(action="ignore"):  # Gymnasium calls any v0 out of date
            yield
    finally:
        sys.path.remove(str(source))
        for name in [name for name in sys.modules if name.partition(".")[0] == module]:
            del sys.modules[name]
        gymnasium.registry.clear()
        gymnasium.registry.update(registered)


@contextmanager
def _as_on_windows() -> Iterator[None]:
    """Give `write_text` a narrow default encoding, so that a forgotten one fails everywhere."""
    try:
        with mock.patch("io.text_encoding", lambda encoding, stacklevel=2: encoding or "cp1252"):
            yield
    except UnicodeEncodeError:
        raise Mistake(
            "`code` has letters that cannot be written in the default encoding of many Windows "
            'computers. Write the file with `encoding="utf-8"`.',
            tag="encoding",
        ) from None


def _require_pyproject(path: Path, name: str) -> None:
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8"))
    except tomllib.TOMLDecodeError as error:
        raise Mistake(f"`pyproject.toml` is not valid TOML: {error}", tag="pyproject") from None
    build, project = tables.get("build-system", {}), tables.get("project", {})
    needs = project.get("dependencies")
    demands = {
        "`requires` and `build-backend` under `[build-system]`": build.get("requires")
        and build.get("build-backend"),
        f'`name = "{name}"` under `[project]`': project.get("name") == name,
        'a version in quotes, such as `version = "0.1.0"`': isinstance(
            version := project.get("version"), str
        )
        and version[:1].isdigit(),
        "a list of `dependencies` with `gymnasium` in it": isinstance(needs, list)
        and any(re.match(r"gymnasium(?![\w-])", str(need), re.I) for need in needs),
    }
    for demand, met in demands.items():
        if not met:
            raise Mistake(f"For `{name}`, `pyproject.toml` needs {demand}.", tag="pyproject")


def _require_ids(module: str, title: str) -> None:
    for version, wanted in enumerate([(False, 50), (True, 200)]):
        name = f"{module}:{module}/Game-v{version}"
        try:
            env: Any = gymnasium.make(name)
        except Exception as error:
            raise Mistake(
                f'`gym.make("{name}")` raised `{type(error).__name__}: {error}`\n'
                f"`__init__.py` must register that id, with the entry point `{module}.game:Game`.",
                tag="not-registered",
            ) from None
        if getattr(env.unwrapped, "title", None) != title:
            raise Mistake("`game.py` must hold `code`, saved as UTF-8.", tag="code")
        if (got := (env.unwrapped.hard, env.spec.max_episode_steps)) != wanted:
            message = f"For `Game-v{version}`, the settings `(hard, max_episode_steps)` are wrong."
            raise Mistake(message, tag="settings", expected=wanted, got=got, credit=0.5)


@exercise(
    points=3,
    minutes=15,
    hints=[
        'Start with `module = name.replace("-", "_")`, and use `mkdir(parents=True)`.',
        "Build each file's text with an f-string. In one, a real `{` is written `{{`.",
        '`register(id, f"{module}.game:Game", max_episode_steps=..., kwargs={"hard": True})`',
    ],
)
def write_package(answer: Any) -> None:
    for name, title in [("marlmaze", "Maze"), ("marl-coin-toss", "Pile ou face, déjà, 硬貨")]:
        module = name.replace("-", "_")
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as place:
            folder = Path(place)
            with _as_on_windows():
                answer(folder, name, GAME.format(title=title))
            written = sorted(
                p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file()
            )
            wanted = ["pyproject.toml", f"src/{module}/__init__.py", f"src/{module}/game.py"]
            if not set(wanted) <= set(written):
                message = f"For `{name}`, a file is missing from `folder`."
                raise Mistake(message, tag="layout", expected=wanted, got=written)
            _require_pyproject(folder / "pyproject.toml", name)
            with _as_if_installed(folder / "src", module):
                _require_ids(module, title)
