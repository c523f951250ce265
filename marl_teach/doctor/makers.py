"""Turning what the user names (a class, a function or a registered id) into a maker."""

import difflib
import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium
import pettingzoo

from marl_teach.doctor.interface import accepts
from marl_teach.doctor.report.wording import describe

MakeEnv = Callable[..., Any] | str


def as_maker(make_env: MakeEnv) -> Callable[..., Any]:
    """A function of no arguments that makes a new environment, or an error that says why not."""
    if isinstance(make_env, str):
        return _registered(make_env)
    if not isinstance(make_env, type) and hasattr(make_env, "step") and hasattr(make_env, "reset"):
        name = type(getattr(make_env, "unwrapped", make_env)).__name__
        raise TypeError(
            "The doctor compares several new instances, so it needs a way to make them, and not "
            f"one that is already made. Pass {name} without brackets, or lambda: {name}(...)."
        )
    if not callable(make_env):
        raise TypeError(f"make_env is a class, a function or an id, not {describe(make_env)}.")
    if not accepts(make_env):
        name = getattr(make_env, "__name__", "make_env")
        raise TypeError(f"{name} needs arguments. Supply them in a function: lambda: {name}(...).")
    return make_env


def _registered(name: str) -> Callable[..., Any]:
    """For an id, or "module:id" if importing a module is what registers it."""
    module, _, name = name.rpartition(":")
    if module := module or ("mpe2" if name.startswith("mpe") else ""):
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise ValueError(f"Could not import {module}, to look for {name}: {error}") from None
    if name in gymnasium.registry:  # the passive checker would trip first, and explain less
        return partial(gymnasium.make, name, disable_env_checker=True)
    if name in pettingzoo.aec_registry:
        return partial(pettingzoo.make, "aec", name)
    if name in pettingzoo.parallel_registry:
        return partial(pettingzoo.make, "parallel", name)
    known = {*gymnasium.registry, *pettingzoo.aec_registry, *pettingzoo.parallel_registry}
    close = difflib.get_close_matches(name[:200], sorted(known), 3)
    advice = f"Did you mean {' or '.join(close)}?" if close else "Is its package imported?"
    raise ValueError(f"No environment is registered as {name!r}. {advice}")
