"""The faults that show before any play: in the class, its methods and spaces, and old habits."""

import inspect
from collections.abc import Iterator, Mapping
from typing import Any

from gymnasium import Space

from marl_teach.doctor.interface import BASES, SPACES, accepts, api_of, core, space_of
from marl_teach.doctor.report.findings import Finding
from marl_teach.doctor.report.tracing import definition
from marl_teach.doctor.report.wording import describe
from marl_teach.runtime.blame import is_learners


def faults_before_play(env: Any, api: str) -> Iterator[Finding]:
    """Every fault that shows before the first reset."""
    yield from _ancestry(env, api)
    yield from _methods(env, api)
    yield from _spaces(env, api)
    yield from _habits(core(env))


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
    inner = core(env)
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
    if _is_own(env, "render") and "mode" in inspect.signature(env.render).parameters:
        habits.append(("render(mode=...)", "render(), with render_mode set in __init__", "render"))
    if _is_own(env, "seed") and not accepts(getattr(env, "reset", None), seed=0):
        habits.append(("a seed() method", "reset(seed=...)", "seed"))
    elif _is_own(env, "seed") and "seed" not in _names_used_by(env, "reset"):
        habits.append(("a seed() method that nothing calls", "reset(seed=...)", "seed"))
    if _is_own(env, "reset") and "return_info" in inspect.signature(env.reset).parameters:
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


def _is_own(env: Any, method: str) -> bool:
    code = getattr(getattr(type(env), method, None), "__code__", None)
    return code is not None and is_learners(code.co_filename)


def _names_used_by(env: Any, method: str) -> tuple[str, ...]:
    return getattr(getattr(getattr(env, method), "__code__", None), "co_names", ())
