"""Reading an environment without playing it.

First from outside: its API, wrappers, spaces and time limit. Then from inside: its attributes,
generators and code, which help to explain play. Last, the faults that show before any reset.
"""

import dis
import inspect
import random
import sys
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import pairwise
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import gymnasium
import numpy as np
from gymnasium import Space, spaces
from gymnasium.wrappers import TimeLimit
from pettingzoo import AECEnv, ParallelEnv

from marl_teach.doctor.blame import definition
from marl_teach.doctor.findings import Finding, describe
from marl_teach.doctor.trajectories import changed, freeze
from marl_teach.runtime.blame import is_learners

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


def unwrapped(env: Any) -> Any:
    """The environment inside any wrappers."""
    return getattr(env, "unwrapped", env)


def layers(env: Any) -> list[Any]:
    """Each wrapper from the outside in, and then the environment itself."""
    found = [env]
    while found[-1] is not unwrapped(env) and len(found) < 100:
        attributes = vars(found[-1])
        found.append(attributes.get("env", attributes.get("aec_env", unwrapped(env))))
    return found


def time_limit(env: Any) -> int | None:
    """The registered limit on an episode's steps, which an unwrapped environment has forgotten."""
    if limits := [layer for layer in layers(env) if isinstance(layer, TimeLimit)]:
        return min(vars(layer)["_max_episode_steps"] for layer in limits)
    spec = getattr(unwrapped(env), "spec", None)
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


GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
CONTAINERS = (dict, list, set, deque, np.ndarray)
MAX_PARTS = 2000


def parts(env: Any) -> Iterator[tuple[str, Any]]:
    """The environment's attributes, theirs, and so on, nearest first, each with its name."""
    queue = deque(("self", layer, 0) for layer in reversed(layers(env)))
    seen = {id(layer) for _, layer, _ in queue}
    while queue and len(seen) < MAX_PARTS:
        name, thing, depth = queue.popleft()
        if isinstance(thing, dict):
            children = [(f"{name}[{key!r}]", item) for key, item in list(thing.items())[:30]]
        elif isinstance(thing, list | tuple):
            children = [(f"{name}[{index}]", item) for index, item in enumerate(thing[:30])]
        else:
            children = [(f"{name}.{key}", v) for key, v in getattr(thing, "__dict__", {}).items()]
        for path, child in children:
            if isinstance(child, type | ModuleType) or callable(child):
                continue
            yield path.replace("._np_random", ".np_random"), child
            if depth < 3 and id(child) not in seen and not isinstance(child, GENERATORS):
                seen.add(id(child))
                queue.append((path, child, depth + 1))


def shared_parts(env: Any) -> Iterator[tuple[str, Any]]:
    """What the learner's classes keep outside any instance: in the class, module or a default."""
    for cls in type(unwrapped(env)).__mro__:
        functions = [member for member in vars(cls).values() if inspect.isfunction(member)]
        if not any(is_learners(function.__code__.co_filename) for function in functions):
            continue
        found = {f"{cls.__name__}.{n}": v for n, v in vars(cls).items() if not n.startswith("__")}
        for function in functions:
            for name in function.__code__.co_names:
                if name in function.__globals__:
                    found[name] = function.__globals__[name]
            for index, default in enumerate(function.__defaults__ or ()):
                found[f"default argument {index + 1} of {function.__name__}"] = default
        for name, value in found.items():
            if not (callable(value) or isinstance(value, ModuleType)):
                yield name, value


class Generators:
    """Every random generator that we can find in an environment, as it is at one moment."""

    def __init__(self, env: Any) -> None:
        everything = [*parts(env), *shared_parts(env)]
        self.by_name: dict[str, Any] = {n: g for n, g in everything if isinstance(g, GENERATORS)}
        self._saved = {name: _save(generator) for name, generator in self.by_name.items()}
        self.states = {name: freeze(saved) for name, saved in self._saved.items()}

    def differing(self, other: "Generators") -> list[str]:
        """The names of those whose state is another at that moment, or in that instance."""
        return changed(self.states, other.states)

    def in_common(self, other: "Generators") -> list[str]:
        """The names of those that are the very same objects there."""
        return [name for name, each in self.by_name.items() if other.by_name.get(name) is each]

    def copy_to(self, env: Any) -> None:
        """Wind an environment's generators back to this moment."""
        for name, generator in Generators(env).by_name.items():
            if name in self._saved:
                _restore(generator, self._saved[name])


def _save(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    if isinstance(generator, random.SystemRandom):  # it has no state, and is never the same twice
        return generator.random()
    return generator.getstate()


def _restore(generator: Any, saved: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = saved
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(saved)
    elif not isinstance(generator, random.SystemRandom):
        generator.setstate(saved)


def state(env: Any) -> dict[str, Any]:
    """The plain data that the environment holds, frozen."""
    plain = (*CONTAINERS, int, float, str, tuple, np.generic, type(None))
    found = parts(unwrapped(env))
    return {name: freeze(thing, 3) for name, thing in found if isinstance(thing, plain)}


def shared_state(env: Any, other: Any) -> dict[str, Any]:
    """The data that two instances can both reach, frozen."""
    theirs = {id(thing) for _, thing in parts(other)}
    common = [(n, t) for n, t in parts(env) if isinstance(t, CONTAINERS) and id(t) in theirs]
    return {
        name: freeze(getattr(thing, "__dict__", thing), 4)
        for name, thing in [*shared_parts(env), *common]
        if not isinstance(thing, GENERATORS)
    }


_LOADS = ("LOAD_GLOBAL", "LOAD_NAME")
_PLUMBING = (
    *("numpy", "pygame", "marl_teach.", "pettingzoo.utils", "gymnasium.envs.registration"),
    *("gymnasium.core", "gymnasium.spaces", "gymnasium.wrappers", "gymnasium.utils"),
)


def code_of(make_env: Any, env: Any) -> Iterator[CodeType]:
    """The game's own code: its classes, the functions that they name, and their modules."""
    held = [*layers(env), *(part for _, part in parts(env))]
    waiting, seen = [make_env, *{type(thing) for thing in held}], set()
    while waiting:
        thing = waiting.pop()
        thing = getattr(thing, "fget", None) or getattr(thing, "__func__", thing)
        module = str(getattr(thing, "__module__", ""))
        if id(thing) in seen or module.startswith(_PLUMBING) or module in sys.stdlib_module_names:
            continue
        seen.add(id(thing))
        if inspect.isclass(thing):
            waiting += [*thing.__bases__, *vars(thing).values()]
            continue
        function = inspect.unwrap(thing)
        if inspect.isfunction(function):
            yield from _top_level(function.__code__.co_filename)
            for code in _with_nested(function.__code__):
                yield code
                named = [function.__globals__.get(name) for name in code.co_names]
                waiting += filter(callable, named)


def _with_nested(code: CodeType, functions: bool = True) -> Iterator[CodeType]:
    """Code and all that is written inside it; without `functions`, only classes and the like."""
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            is_function = inner.co_flags & inspect.CO_NEWLOCALS and inner.co_name.isidentifier()
            if functions or not is_function:
                yield from _with_nested(inner, functions)


@cache
def _top_level(file: str) -> list[CodeType]:
    with suppress(OSError, SyntaxError, ValueError):  # a notebook's cell is in no file
        return list(_with_nested(compile(Path(file).read_bytes(), file, "exec"), functions=False))
    return []


@cache
def uses_hashes(code: CodeType) -> bool:
    """Whether code calls `hash` or makes a set, other than for `x in {...}`."""
    if code.co_name == "__hash__":  # which matters only if something else makes a set
        return False
    for this, after in pairwise(dis.get_instructions(code)):
        names_one = this.argval in ("set", "frozenset", "hash") and this.opname in _LOADS
        makes_one = this.opname == "BUILD_SET" or isinstance(this.argval, frozenset)
        combines_keys = "keys" in code.co_names and this.argrepr in ("-", "&", "|", "^")
        if combines_keys or ((names_one or makes_one) and after.opname != "CONTAINS_OP"):
            return True
    return False


def faults_before_play(env: Any, api: str, second: Any) -> Iterator[Finding]:
    """Every fault that shows before the first reset. `second` is the next one that was made."""
    yield from _ancestry(env, api)
    yield from _methods(env, api)
    yield from _spaces(env, api)
    yield from _habits(unwrapped(env))
    if unwrapped(env) is unwrapped(second):
        summary = "make_env returns the same environment every time. Create a new one inside it."
        yield Finding("state-shared-between-instances", summary, "a new object", "the same object")


def _is_from_old_gym(thing: Any) -> bool:
    return any(base.__module__.split(".")[0] == "gym" for base in type(thing).__mro__)


def _ancestry(env: Any, api: str) -> Iterator[Finding]:
    base = BASES[api].__name__
    expected = f"a subclass of {'gymnasium' if api == 'gymnasium' else 'pettingzoo'}.{base}"
    if _is_from_old_gym(env):
        yield Finding("old-gym-habit", "The class comes from the old `gym`.", expected, "gym.Env")
    elif not isinstance(env, BASES[api]):
        parents = ", ".join(parent.__name__ for parent in type(env).__bases__)
        summary = f"{type(env).__name__} does not inherit from {base}."
        yield Finding("wrong-base-class", summary, expected, f"a subclass of {parents}", False)


def _methods(env: Any, api: str) -> Iterator[Finding]:
    inner = unwrapped(env)
    inner_api = api if inner is env else api_of(inner)
    missing = []
    for name in ["reset", "step"] + ["observe"] * (inner_api == "aec"):
        method = getattr(type(inner), name, None)
        is_inherited = method is getattr(BASES[inner_api], name) and name not in vars(inner)
        if is_inherited or not callable(getattr(inner, name, None)):
            missing.append(f"{name}()")
    if missing:
        names = " or ".join(missing)
        summary = f"{type(inner).__name__} has no {names} of its own."
        yield Finding("missing-method", summary, ", ".join(missing), f"no {names}")
    elif not (accepts(env.reset, seed=0, options=None) and accepts(env.reset)):
        summary = "reset() does not take both `seed` and `options` as optional keywords."
        actual = f"reset{inspect.signature(env.reset)}"
        yield Finding("reset-signature", summary, "reset(seed=None, options=None)", actual)


def _spaces(env: Any, api: str) -> Iterator[Finding]:
    agents = [None] if api == "gymnasium" else getattr(env, "possible_agents", [])
    for agent in agents:
        for name in SPACES:
            if finding := check_space(env, api, name, agent):
                # PettingZoo's own tests reset first, so a space that reset builds is passable.
                if api != "gymnasium" and finding.kind == "missing-space":
                    finding.certain = False
                    finding.summary = finding.summary.replace(".", " before reset().")
                yield finding


def check_space(env: Any, api: str, name: str, agent: Any) -> Finding | None:
    """Whether a space is there, is a space, and in PettingZoo is the same object each time."""
    key = name if api == "gymnasium" else f"{name}({agent!r})"
    wanted = "a Gymnasium space"
    try:
        space, again = (space_of(env, api, name, agent) for _ in range(2))
    except Exception as error:
        actual = f"{type(error).__name__}: {error}"
        return Finding("missing-space", f"There is no {key}.", wanted, actual, key=key)
    if _is_from_old_gym(space):
        summary = f"{key} comes from the old `gym`."
        return Finding("old-gym-habit", summary, wanted, "a space from gym.spaces", key=key)
    if not isinstance(space, Space):
        actual = "a method" if callable(space) else describe(space)
        return Finding("missing-space", f"{key} is not a space.", wanted, actual, key=key)
    if space is not again and api != "gymnasium":  # which has no such rule
        summary = f"{key} builds a new space on every call."
        expected, line = "the same object each time", definition(env, name)
        return Finding("space-not-constant", summary, expected, "a new one", key=key, line=line)
    return None


def _habits(env: Any) -> Iterator[Finding]:
    habits = []  # what it does, what is done today, and the method
    if definition(env, "render") and "mode" in inspect.signature(env.render).parameters:
        habits.append(("render(mode=...)", "render(), with render_mode set in __init__", "render"))
    if definition(env, "seed"):
        reset = getattr(env, "reset", None)
        if not accepts(reset, seed=0):
            habits.append(("a seed() method", "reset(seed=...)", "seed"))
        elif "seed" not in getattr(getattr(reset, "__code__", None), "co_names", ()):
            habits.append(("a seed() method that nothing calls", "reset(seed=...)", "seed"))
    if definition(env, "reset") and "return_info" in inspect.signature(env.reset).parameters:
        habits.append(("reset(return_info=...)", "a reset that always returns info", "reset"))
    metadata = getattr(env, "metadata", None)
    if isinstance(metadata, Mapping) and "render.modes" in metadata:
        habits.append(("metadata['render.modes']", "metadata['render_modes']", ""))
    if habits:
        old, new, methods = zip(*habits, strict=True)
        summary = f"This is written for the old `gym`: it has {' and '.join(old)}."
        certain = "render" in methods and not accepts(env.render)
        line = definition(env, methods[0])
        yield Finding("old-gym-habit", summary, "; ".join(new), "; ".join(old), certain, line=line)
