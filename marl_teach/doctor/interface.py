"""Reading an environment from outside: its API, its wrappers, its spaces and its time limit."""

import inspect
from typing import Any

import gymnasium
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit
from pettingzoo import AECEnv, ParallelEnv

from marl_teach.doctor.experiments.snapshots import freeze
from marl_teach.doctor.report.wording import describe

BASES: dict[str, type] = {"aec": AECEnv, "parallel": ParallelEnv, "gymnasium": gymnasium.Env}
SPACES = ("observation_space", "action_space")


def api_of(env: Any) -> str:
    """The API that an object has, or seems to be meant to have."""
    for api, base in BASES.items():
        if isinstance(env, base):
            return api
    if isinstance(env, gymnasium.vector.VectorEnv):
        raise TypeError("That makes a vector environment. Give the doctor one of its members.")
    if isinstance(env, type) or not (hasattr(env, "step") or hasattr(env, "reset")):
        raise TypeError(
            f"make_env must return an environment, but it returned {describe(env)}. "
            "Does it end in something like `return MyEnv()`?"
        )
    if not hasattr(env, "possible_agents"):
        return "gymnasium"
    return "aec" if hasattr(env, "observe") else "parallel"


def core(env: Any) -> Any:
    """The environment inside any wrappers."""
    return getattr(env, "unwrapped", env)


def layers(env: Any) -> list[Any]:
    """Each wrapper from the outside in, and then the environment itself."""
    found = [env]
    while found[-1] is not core(env) and len(found) < 100:
        attributes = vars(found[-1])
        found.append(attributes.get("env", attributes.get("aec_env", core(env))))
    return found


def time_limit(env: Any) -> int | None:
    """The registered limit on an episode's steps, which an unwrapped environment has forgotten."""
    if limits := [layer for layer in layers(env) if isinstance(layer, TimeLimit)]:
        return min(vars(layer)["_max_episode_steps"] for layer in limits)
    spec = getattr(core(env), "spec", None)
    address = f"{type(env).__module__}:{type(env).__name__}"
    for each in list(gymnasium.registry.values()):
        is_ours = each.entry_point in (type(env), address)
        if (each.id == getattr(spec, "id", None) if spec else is_ours) and each.max_episode_steps:
            return each.max_episode_steps
    return getattr(spec, "max_episode_steps", None)


def declared_length(env: Any) -> int:
    """The number of steps that the environment's own attributes say an episode may last, or 0."""
    names = ["max_episode_steps", "max_steps", "max_cycles", "max_turns", "horizon"]
    lengths = [getattr(layer, name, None) for layer in layers(env) for name in names]
    return max((length for length in lengths if isinstance(length, int)), default=0)


def space_of(env: Any, api: str, name: str, agent: Any) -> Any:
    """The space with this `name`, which is one of `SPACES`."""
    return getattr(env, name) if api == "gymnasium" else getattr(env, name)(agent)


def outline(space: Any) -> Any:
    """A value that changes if the space does. It is much quicker than comparing copies."""
    if isinstance(space, spaces.Discrete):
        return int(space.n), int(space.start)
    if isinstance(space, spaces.Box):
        return freeze(space.low), freeze(space.high)
    if isinstance(space, spaces.MultiDiscrete):
        return freeze(space.nvec), freeze(space.start)
    if isinstance(space, spaces.Dict):
        return {key: outline(part) for key, part in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return [outline(part) for part in space.spaces]
    return type(space), getattr(space, "shape", None)


def accepts(method: Any, **arguments: Any) -> bool:
    """Whether a method could be called with just these keywords."""
    try:
        inspect.signature(method).bind(**arguments)
    except TypeError:
        return False
    except ValueError:  # compiled code need not have a signature
        pass
    return True
