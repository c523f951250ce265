"""Turning what the user names (a class, a function or a registered id) into a maker."""

from collections.abc import Callable
from typing import Any

from marl_teach.doctor.report.wording import describe
from marl_teach.envs.base import makers

MakeEnv = Callable[..., Any] | str


def as_maker(make_env: MakeEnv) -> Callable[..., Any]:
    """A function of no arguments that makes a new environment, or an error that says why not."""
    if makers.is_instance(make_env):
        name = type(getattr(make_env, "unwrapped", make_env)).__name__
        raise TypeError(
            "The doctor compares several new instances, so it needs a way to make them, and not "
            f"one that is already made. Pass {name} without brackets, or lambda: {name}(...)."
        )
    if not (callable(make_env) or isinstance(make_env, str)):
        raise TypeError(f"make_env is a class, a function or an id, not {describe(make_env)}.")
    return makers.as_maker(make_env, prefer="aec")
