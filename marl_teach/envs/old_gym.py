"""Running an environment that was written for the old `gym` package."""

import copy
import inspect
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium
import numpy as np
from gymnasium import Space, spaces

from marl_teach.envs.base.game import NotResetError


class OldGymAdapter(gymnasium.Env):
    """An old four-value environment, or its class, as a `gymnasium.Env`. `gym` is not needed.

    `done` becomes `truncated` if `info["TimeLimit.truncated"]` is set, and otherwise `terminated`.
    `reset(seed=...)` calls the old `seed()`, and also seeds `random` and `np.random` for the old
    code alone. Spaces become Gymnasium's, and observations are copied and given the declared type.

    >>> class Countdown:
    ...     observation_space, action_space = spaces.Discrete(3), spaces.Discrete(1)
    ...     def reset(self):
    ...         self.left = 2
    ...         return self.left
    ...     def step(self, action):
    ...         self.left -= 1
    ...         return self.left, 1, self.left == 0, {}
    >>> env = OldGymAdapter(Countdown())
    >>> env.reset(seed=0), env.step(0), env.step(0)
    ((2, {}), (1, 1.0, False, False, {}), (0, 1.0, True, False, {}))
    """

    def __init__(self, old_env: Any, render_mode: str | None = None) -> None:
        self.old_env = old = old_env() if isinstance(old_env, type) else old_env
        needed = ["reset", "step", "observation_space", "action_space"]
        missing = [name for name in needed if getattr(old, name, None) is None]
        if missing:
            raise TypeError(
                f"This {type(old).__name__} has no {' and no '.join(missing)}. Pass an environment "
                f"that has all of {', '.join(needed)}."
            )
        self.observation_space = _new_space(old.observation_space)
        self.action_space = _new_space(old.action_space)
        metadata = getattr(old, "metadata", None) or {}
        modes = list(metadata.get("render.modes") or metadata.get("render_modes") or [])
        fps = metadata.get("video.frames_per_second") or metadata.get("render_fps") or 4
        self.metadata = {"render_modes": modes, "render_fps": fps}
        if render_mode not in [None, *modes]:
            raise ValueError(
                f"render_mode is None or one of the old environment's metadata['render.modes'], "
                f"{modes}, not {render_mode!r}."
            )
        self.render_mode = render_mode
        self._dice: tuple[Any, Any] | None = None  # the old code's own random and np.random

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Seed and reset the old environment. Returns its observation, and an empty info."""
        super().reset(seed=seed)
        if seed is not None or self._dice is None:
            start = int(self.np_random.integers(2**31))
            self._dice = random.Random(start).getstate(), np.random.RandomState(start).get_state()
        with self._own_dice():
            if seed is not None and "seed" in inspect.signature(self.old_env.reset).parameters:
                observation = self.old_env.reset(seed=seed)  # as gym's last four-value versions did
            else:
                if seed is not None and callable(getattr(self.old_env, "seed", None)):
                    self.old_env.seed(seed)
                observation = self.old_env.reset()
        pair = isinstance(observation, tuple) and len(observation) == 2
        wants_tuple = isinstance(self.observation_space, spaces.Tuple)
        if pair and isinstance(observation[1], dict) and not wants_tuple:
            raise TypeError(
                "reset() already returns (observation, info), as today's environments do. "
                "Use this environment without the adapter."
            )
        return self._present(observation), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Step the old environment, and return today's five values in place of its four."""
        if self._dice is None:
            raise NotResetError
        with self._own_dice():
            result = self.old_env.step(copy.deepcopy(action))
        if not isinstance(result, tuple | list) or len(result) != 4:
            raise TypeError(
                f"An old step() returns (observation, reward, done, info), but this one gave "
                f"{result!r:.120}. If it returns five values, use it without the adapter."
            )
        observation, reward, done, info = result
        info = copy.deepcopy(dict(info or {}))
        truncated = bool(done and info.get("TimeLimit.truncated"))
        terminated = bool(done) and not truncated
        reward = float(np.asarray(reward).item())
        return self._present(observation), reward, terminated, truncated, info

    def render(self) -> Any:
        """What the old `render` gives, in the `render_mode` that the adapter was made with."""
        if self.render_mode is None:
            raise RuntimeError(
                f"render() needs a render mode, one of {self.metadata['render_modes']}. Choose it "
                "when you make the environment: OldGymAdapter(old_env, render_mode=...)."
            )
        takes_mode = inspect.signature(self.old_env.render).parameters
        frame = self.old_env.render(self.render_mode) if takes_mode else self.old_env.render()
        if self.render_mode == "human":
            return None
        return frame.getvalue() if hasattr(frame, "getvalue") else frame  # "ansi" could be a file

    def close(self) -> None:
        """Close the old environment, if it has a `close`."""
        if hasattr(self.old_env, "close"):
            self.old_env.close()

    def _present(self, observation: Any) -> Any:
        if self.render_mode == "human":
            self.render()
        return _as_declared(self.observation_space, observation)

    @contextmanager
    def _own_dice(self) -> Iterator[None]:
        """Old code often draws from the global generators, so lend it a pair of its own."""
        assert self._dice is not None
        everybodys = _swap_generators(self._dice)
        try:
            yield
        finally:
            self._dice = _swap_generators(everybodys)


def _swap_generators(states: tuple[Any, Any]) -> tuple[Any, Any]:
    before = random.getstate(), np.random.get_state()
    random.setstate(states[0])
    np.random.set_state(states[1])
    return before


def _new_space(old: Any) -> Space[Any]:
    """Gymnasium's twin of a `gym` space. We go by the name of its class, and import no `gym`."""
    if isinstance(old, Space):
        return copy.deepcopy(old)  # old classes often share one space among all their instances
    for kind in type(old).__mro__:
        match kind.__name__:
            case "Discrete":
                return spaces.Discrete(old.n, start=getattr(old, "start", 0))
            case "Box":
                return spaces.Box(old.low, old.high, dtype=getattr(old, "dtype", np.float32))
            case "MultiDiscrete":
                return spaces.MultiDiscrete(old.nvec)
            case "MultiBinary":
                return spaces.MultiBinary(old.n)
            case "Tuple":
                return spaces.Tuple([_new_space(part) for part in old.spaces])
            case "Dict":
                return spaces.Dict([(key, _new_space(part)) for key, part in old.spaces.items()])
    raise TypeError(
        f"{old!r:.80} is not a Discrete, Box, MultiDiscrete, MultiBinary, Tuple or Dict. "
        "Declare the space again with gymnasium.spaces."
    )


def _as_declared(space: Space[Any], value: Any) -> Any:
    """A copy in the space's own types. What does not fit is passed on, for the doctor to find."""
    if isinstance(space, spaces.Dict) and isinstance(value, dict) and set(value) == set(space):
        return {key: _as_declared(part, value[key]) for key, part in space.items()}
    is_sequence = isinstance(value, tuple | list)
    if isinstance(space, spaces.Tuple) and is_sequence and len(value) == len(space):
        return tuple(_as_declared(*pair) for pair in zip(space, value, strict=True))
    if isinstance(space, spaces.Box | spaces.MultiDiscrete | spaces.MultiBinary):
        given = np.array(value)
        if given.dtype.kind in "biuf":
            with np.errstate(invalid="ignore"):
                cast = given.astype(space.dtype)
            return cast if cast.dtype.kind == "f" or np.array_equal(cast, given) else given
    return copy.deepcopy(value)
