"""Looking inside an environment. Play shows that something is wrong; this helps to say what."""

import inspect
import random
import types
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from marl_teach.doctor import interface
from marl_teach.doctor.experiments.snapshots import freeze
from marl_teach.runtime.blame import is_learners

GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
CONTAINERS = (dict, list, set, deque, np.ndarray)
MAX_PARTS = 2000


def parts(env: Any) -> Iterator[tuple[str, Any]]:
    """The environment's attributes, theirs, and so on, nearest first, each with its name."""
    queue = deque(("self", layer, 0) for layer in reversed(interface.layers(env)))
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
            if isinstance(child, type | types.ModuleType) or callable(child):
                continue
            yield path.replace("._np_random", ".np_random"), child
            if depth < 3 and id(child) not in seen and not isinstance(child, GENERATORS):
                seen.add(id(child))
                queue.append((path, child, depth + 1))


def shared_parts(env: Any) -> Iterator[tuple[str, Any]]:
    """What the learner's classes keep outside any instance: in the class, module or a default."""
    for cls in type(interface.core(env)).__mro__:
        functions = [member for member in vars(cls).values() if inspect.isfunction(member)]
        if not any(is_learners(function.__code__.co_filename) for function in functions):
            continue
        found = {f"{cls.__name__}.{n}": v for n, v in vars(cls).items() if not n.startswith("__")}
        for function in functions:
            names = function.__code__.co_names
            found |= {
                name: function.__globals__[name] for name in names if name in function.__globals__
            }
            for index, default in enumerate(function.__defaults__ or ()):
                found[f"default argument {index + 1} of {function.__name__}"] = default
        for name, value in found.items():
            if not (callable(value) or isinstance(value, types.ModuleType)):
                yield name, value


def generators(env: Any) -> dict[str, Any]:
    """Every random generator that we can find, by name."""
    everything = [*parts(env), *shared_parts(env)]
    return {name: thing for name, thing in everything if isinstance(thing, GENERATORS)}


def generator_states(env: Any) -> dict[str, Any]:
    """The state of each of those, frozen."""
    return {name: freeze(save(generator)) for name, generator in generators(env).items()}


def save(generator: Any) -> Any:
    """A generator's state, for `restore`."""
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    # The system's generator has no state, and is never the same twice.
    return (
        generator.random() if isinstance(generator, random.SystemRandom) else generator.getstate()
    )


def restore(generator: Any, saved: Any) -> None:
    """Wind a generator back."""
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = saved
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(saved)
    elif not isinstance(generator, random.SystemRandom):
        generator.setstate(saved)


def state(env: Any) -> dict[str, Any]:
    """The plain data that the environment holds, frozen."""
    plain = (*CONTAINERS, int, float, str, tuple, np.generic, type(None))
    found = parts(interface.core(env))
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
