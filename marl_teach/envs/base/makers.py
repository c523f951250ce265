"""Making an environment from what the user names: an instance, a class, a function or an id."""

import copy
import difflib
import importlib
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium
import numpy as np
import pettingzoo
from gymnasium.utils import EzPickle

Maker = Callable[..., Any]


def is_instance(env: Any) -> bool:
    """Whether this is an environment that has been made, and not a way to make one."""
    return not isinstance(env, type) and hasattr(env, "step") and hasattr(env, "reset")


def is_batch(env: Any) -> bool:
    """Whether this environment steps many worlds in one call."""
    return hasattr(env, "num_envs") or (hasattr(env, "worlds") and not hasattr(env, "unwrapped"))


def as_instance(env: Any) -> Any:
    """The environment itself, or else a new one."""
    return env if is_instance(env) else as_maker(env)()


def as_maker(env: Any, prefer: str = "parallel") -> Maker:
    """A function that makes a new environment at each call. Reset what it makes before playing.

    `prefer` is the API for an id that PettingZoo has in both, "parallel" or "aec".
    """
    if isinstance(env, str):
        return _registered(env, prefer)
    if is_instance(env):
        return partial(_copy, env)
    if not callable(env):
        raise TypeError(
            "Expected an environment, its class, a function that makes one or a registered id, "
            f"but got {env!r:.80}."
        )
    try:
        inspect.signature(env).bind()
    except TypeError:
        name = getattr(env, "__name__", "make_env")
        raise TypeError(
            f"{name} needs arguments. Supply them in a function: lambda: {name}(...)."
        ) from None
    return env


def _copy(env: Any) -> Any:
    try:
        twin = copy.deepcopy(env)
    except Exception as error:
        name = type(getattr(env, "unwrapped", env)).__name__
        raise TypeError(
            f"This needs several copies of the environment, and copying it raised {error!r:.120}. "
            f"Pass a function that makes one: lambda: {name}(...)."
        ) from error
    return with_settings(twin, fragile_settings(env))


def fragile_settings(env: Any) -> dict[str, Any]:
    """What a copy or a pickle would lose: some games are made afresh from their first arguments."""
    game = getattr(env, "unwrapped", env)
    return {
        name: value
        for name, value in (vars(game) if isinstance(game, EzPickle) else {}).items()
        if isinstance(value, int | float | str | np.generic) and not name.startswith("_")
    }


def with_settings(twin: Any, settings: dict[str, Any]) -> Any:
    """A copy of an environment, with its `fragile_settings` put back."""
    if settings:
        vars(getattr(twin, "unwrapped", twin)).update(settings)
    return twin


def _registered(name: str, prefer: str) -> Maker:
    """For an id, or "module:id" if importing a module is what registers it."""
    module, _, name = name.rpartition(":")
    if not module and name.startswith("mpe"):
        module = "mpe2"
    if module:
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise ValueError(f"Could not import {module}, to look for {name}: {error}") from None
    if name in gymnasium.registry:  # the passive checker is slow, and explains less than we do
        return partial(gymnasium.make, name, disable_env_checker=True)
    registries = {"aec": pettingzoo.aec_registry, "parallel": pettingzoo.parallel_registry}
    for api in (prefer, *registries):
        if name in registries[api]:
            return partial(pettingzoo.make, api, name)
    known = {*gymnasium.registry, *pettingzoo.aec_registry, *pettingzoo.parallel_registry}
    close = difflib.get_close_matches(name[:200], sorted(known), 3)
    advice = f"Did you mean {' or '.join(close)}?" if close else "Is its package imported?"
    raise ValueError(f"No environment is registered as {name!r}. {advice}")
