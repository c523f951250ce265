"""The trained runs that `mt.compare(folder=...)` keeps, so that it can carry on later.

A run is filed under a digest of the game and the trainer: their code, their settings and the global
values that they use. So a changed experiment is trained again, and the old one's files stay. The
files are pickles, and a cache: open only your own, and keep a policy for good with `policy.save`.
"""

import dis
import hashlib
import pickle
import re
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np
from gymnasium import Space

import marl_teach
from marl_teach.envs.base.makers import as_maker
from marl_teach.runtime.files import PathLike, write_atomically

LIBRARIES = [Path(sysconfig.get_path(name)) for name in ("stdlib", "platstdlib", "purelib")]
LIBRARIES.append(Path(marl_teach.__file__).parent)


class SavedRuns:
    """One trainer's runs on one game: a folder, with a file for each seed."""

    def __init__(self, root: PathLike, name: str, env: Any, trainer: Any) -> None:
        self._root, self._env, self._trainer = Path(root).expanduser(), env, trainer
        self._stem = re.sub(r"\W+", "_", str(name))[:40]
        self._folder = self._root / self._name()
        with suppress(FileNotFoundError):
            self._folder = self._root / self._link().read_text(encoding="utf-8")
        self._folder.mkdir(parents=True, exist_ok=True)

    def get(self, seed: int) -> Any:
        """What was saved for a seed; None if there is nothing, or it is damaged."""
        with suppress(Exception):
            return pickle.loads((self._folder / f"seed_{seed}.pickle").read_bytes())
        return None

    def put(self, seed: int, run: Any) -> None:
        """Save a finished run."""
        path = self._folder / f"seed_{seed}.pickle"
        write_atomically(path, cloudpickle.dumps(run), overwrite=True)

    def close(self) -> None:
        """Running changes some things, such as a counter, and it is still the same experiment."""
        if self._name() != self._folder.name:
            write_atomically(self._link(), self._folder.name, overwrite=True)

    def _link(self) -> Path:
        return self._root / "also_known_as" / self._name()

    def _name(self) -> str:
        game = as_maker(self._env)()
        game.reset(seed=0)  # which also forgets any game in progress
        how_made = None if hasattr(self._env, "step") else self._env
        return f"{self._stem}-{digest(marl_teach.__version__, game, how_made, self._trainer)}"


def digest(*things: Any) -> str:
    """A name for some objects, which changes with their code, their state or their globals."""
    total = hashlib.sha256()
    for part in _parts(things, {}):
        total.update(ascii(part).encode())
    return total.hexdigest()[:16]


def _parts(thing: Any, seen: dict[int, Any]) -> Iterator[Any]:
    """All that makes an object what it is. Unlike a pickle, it is the same in the next kernel."""
    if thing is None or isinstance(thing, int | float | complex | str | bytes | np.generic):
        yield thing
    elif id(thing) in seen:
        yield "again"
    elif isinstance(thing, np.ndarray) and thing.dtype != object:
        yield thing.dtype, thing.shape, hashlib.sha256(thing.tobytes()).hexdigest()
    elif isinstance(thing, set | frozenset):  # whose order differs from one kernel to the next
        yield sorted(ascii(list(_parts(each, dict(seen)))) for each in thing)
    else:
        seen[id(thing)] = thing  # which also keeps its id from being used again
        contents = _contents(thing)
        yield type(thing).__name__, len(contents)
        for each in contents:
            yield from _parts(each, seen)
        if isinstance(thing, tuple):  # equal ones may or may not be one object
            del seen[id(thing)]


def _contents(thing: Any) -> list[Any]:
    if type(thing) in (list, tuple):
        return list(thing)
    if type(thing) is dict:
        return [part for item in thing.items() for part in item]
    if isinstance(thing, CodeType):
        return [thing.co_code, thing.co_consts, thing.co_names, thing.co_varnames]
    if isinstance(thing, ModuleType):
        return [thing.__name__, _version(thing.__name__) or _own(vars(thing))]
    if isinstance(thing, FunctionType):
        closure = [cell.cell_contents for cell in thing.__closure__ or ()]
        version = _version(thing.__module__)
        if version:
            return [thing.__module__, thing.__qualname__, version, closure]
        used = {name: thing.__globals__.get(name) for name in _global_names(thing.__code__)}
        return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, closure, used]
    if isinstance(thing, type):
        version = _version(thing.__module__)
        return [thing.__qualname__, version or (thing.__bases__, _own(vars(thing)))]
    if isinstance(thing, property):
        return [thing.fget, thing.fset]
    if isinstance(thing, staticmethod | classmethod):
        return [thing.__func__]
    if isinstance(thing, Space):  # what has been sampled from it does not count
        return [repr(thing)]
    if hasattr(thing, "detach"):  # a tensor, whose pickle holds its address
        return [thing.detach().cpu().numpy()]
    if isinstance(thing, BuiltinFunctionType):
        return [thing.__qualname__]
    if hasattr(thing, "unwrapped"):  # many environments pickle only their first arguments
        return [type(thing), vars(thing)]
    with suppress(Exception):  # what cannot be copied, such as a window, is no setting
        recipe = thing.__reduce_ex__(4)
        return [list(each) if isinstance(each, Iterator) else each for each in recipe]
    return [type(thing)]


def _own(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """What a class or a module defines, without Python's own records of it."""
    return {
        name: value
        for name, value in namespace.items()
        if isinstance(value, FunctionType) or not name.startswith(("__", "_abc_"))
    }


@lru_cache(maxsize=4096)  # reading the instructions is most of the work of a digest
def _global_names(code: CodeType) -> list[str]:
    """The globals that some code reads. Its `co_names` would have the attributes too."""
    steps = dis.get_instructions(code)
    names = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    inner = [each for each in code.co_consts if isinstance(each, CodeType)]
    return sorted(names.union(*map(_global_names, inner)))


def _version(module: str) -> str | None:
    """The version of the library that a module is part of; None if it is the user's own code."""
    top = sys.modules.get(str(module).partition(".")[0])
    file = getattr(top, "__file__", None)
    if module == "__main__" or top is None:
        return None
    if file and not any(Path(file).is_relative_to(folder) for folder in LIBRARIES):
        return None
    return str(getattr(top, "__version__", "installed"))
