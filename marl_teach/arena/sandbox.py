"""A private copy of an environment, with dice of its own, that can be saved and restored.

`copy.deepcopy` will not do. It makes any `EzPickle` environment afresh, so that the game is lost;
it copies the random generators, so that the copy rolls the very dice that the real game is about
to; and it is slow. Here each environment and wrapper has one stand-in, and a snapshot is their
attributes, pickled. Pickle's "persistent ids" let us choose what the copy gets in place of an
object: its own generator for a generator, and the same class for a class.
"""

import copy
import io
import pickle
import random
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.utils import EzPickle
from numpy.random import set_bit_generator  # type: ignore[attr-defined]
from pettingzoo import AECEnv, ParallelEnv

from marl_teach.runtime.notebook import quietly
from marl_teach.runtime.seeds import global_generators_restored

_ENVIRONMENTS = (AECEnv, ParallelEnv, gymnasium.Env, EzPickle)
_GENERATORS = np.random.Generator | np.random.RandomState | random.Random
_PLAIN = {int, float, bool, type(None), bytes, tuple, list, dict, set, np.ndarray}
_NO_PART_OF_A_GAME = (  # windows and locks, by the start of the full name of their class
    *("pygame.surface.", "pygame.time.", "pygame.font.", "pygame.freetype.", "pygame.mixer."),
    *("matplotlib.", "tkinter.", "ipywidgets.", "IPython.", "tqdm."),
    *("_thread.lock", "_thread.RLock"),
)


@contextmanager
def isolated(seed: int) -> Iterator[None]:
    """Seed the global dice of Python and NumPy, and afterwards put them back. Nothing prints."""
    with global_generators_restored(), redirect_stdout(Nowhere()), quietly():
        _seed_global_dice(seed)
        yield


def _seed_global_dice(seed: int) -> None:
    random.seed(seed)
    # The state of the usual Mersenne Twister takes longer to read than most games take to step.
    set_bit_generator(np.random.PCG64(seed))


class _LegacyGenerator(np.random.RandomState):
    def seed(self, seed: Any = None) -> None:
        """The copy's dice follow the search's seed, and not the game's."""


class Sandbox:
    """Stand-ins for `real` and all inside it. `catch_up()` brings them in step.

    Every NumPy generator in the copy draws from `bits`, as `legacy` does. Every one of Python's
    is `python`.
    """

    def __init__(self, real: Any, bits: np.random.BitGenerator | None = None) -> None:
        self._real = real
        self._generator = np.random.default_rng(bits or 0)
        self.legacy = _LegacyGenerator(self._generator.bit_generator)
        self.python = random.Random(0)
        self._own_dice = {
            np.random.Generator: self._generator,
            np.random.RandomState: self.legacy,
            random.Random: self.python,
        }
        self._table: list[Any] = []  # what the copy gets for each persistent id
        self._by_value: dict[Any, int] = {}
        self._by_identity: dict[int, int] = {}
        self._originals: list[Any] = []  # kept alive, so that no id() is used twice
        self._layers: list[Any] = []  # the environments met in the snapshot being taken
        self._copying_real = False

        class Pickler(_Pickler):
            persistent_id = staticmethod(self._persistent_id)  # type: ignore[assignment]

        class Unpickler(pickle.Unpickler):
            persistent_load = staticmethod(self._table.__getitem__)  # type: ignore[assignment]

        self._pickler, self._unpickler = Pickler, Unpickler
        self.env = self._table[self._persistent_id(real)]  # type: ignore[index]

    def snapshot_of_real(self) -> bytes:
        """The real game as it stands, less its dice."""
        self._copying_real = True
        try:
            return self._dump(self._real)
        finally:
            self._copying_real = False

    def catch_up(self) -> None:
        """Make the copy the same as the real game."""
        self.restore(self.snapshot_of_real())

    def snapshot(self) -> bytes:
        """The copy as it stands. Equal snapshots are equal games."""
        return self._dump(self.env)

    def attributes(self) -> set[tuple[str, bytes]]:
        """The copy's attributes, each pickled alone, to show in which of them two games differ."""
        found = set()
        self._layers = [self.env]
        for layer in self._layers:
            for name, value in vars(layer).items():
                file = io.BytesIO()
                self._pickler(file, protocol=4).dump(value)
                found.add((name, file.getvalue()))
        return found

    def restore(self, snapshot: bytes) -> None:
        """Put the copy back as it was. Its dice are not put back."""
        unpickler = self._unpickler(io.BytesIO(snapshot))
        for stand_in, attributes in iter(unpickler.load, None):
            if "render_mode" in attributes:
                attributes["render_mode"] = None
            object.__setattr__(stand_in, "__dict__", attributes)

    def seed(self, seed: int) -> None:
        """Seed all that the copy can roll. Call it only while `isolated`."""
        self.legacy.set_state(np.random.RandomState(np.random.PCG64(seed)).get_state(legacy=False))
        self.python.seed(int(self._generator.integers(2**32)))
        _seed_global_dice(int(self._generator.integers(2**32)))

    def dice(self) -> Any:
        """A value that changes whenever the copy rolls anything."""
        numpy = self.legacy.get_state(legacy=False), np.random.get_state(legacy=False)
        return numpy, self.python.getstate(), random.getstate()

    def _dump(self, env: Any) -> bytes:
        file = io.BytesIO()
        pickler = self._pickler(file, protocol=4)
        self._layers = [env]
        try:
            for layer in self._layers:  # which grows, as wrappers turn out to hold environments
                pickler.dump((layer, _attributes(layer) if self._copying_real else vars(layer)))
        except (TypeError, ValueError, AttributeError, RecursionError, pickle.PickleError) as error:
            raise TypeError(
                f"A search tries its moves on a copy of the game, but {type(layer).__name__} "
                f"cannot be copied: {error}. Keep that outside the environment, or give the "
                "environment a game_state() method; help(envs.GameState) shows how."
            ) from error
        pickler.dump(None)
        return file.getvalue()

    def _persistent_id(self, value: Any) -> int | None:
        """Where the table has what the copy gets for a value, or None to have it pickled."""
        kind = type(value)
        if kind is str and value in self._by_value:  # by far the commonest case
            return self._by_value[value]
        if kind in _PLAIN:
            return None
        if kind is _Shared:
            return self._place_of(value.value)
        # Pickle tells equal strings and dtypes apart by identity, and equal games would differ.
        if kind is str or isinstance(value, np.dtype):
            key = value if kind is str else (value,)
            if key not in self._by_value and (self._copying_real or kind is not str):
                self._by_value[key] = len(self._table)
                self._table.append(value)
            return self._by_value.get(key)
        if isinstance(value, _ENVIRONMENTS) and not any(value is each for each in self._layers):
            self._layers.append(value)
        if id(value) in self._by_identity:
            return self._by_identity[id(value)]
        for generator, own in self._own_dice.items():
            if isinstance(value, generator):
                return self._place_of(own)
        stand_in = self._stand_in(value)
        if stand_in is None:
            return None
        self._originals.append(value)
        return self._by_identity.setdefault(id(value), self._place_of(stand_in))

    def _place_of(self, stand_in: Any) -> int:
        if id(stand_in) not in self._by_identity:
            self._by_identity[id(stand_in)] = len(self._table)
            self._table.append(stand_in)
        return self._by_identity[id(stand_in)]

    def _stand_in(self, value: Any) -> Any:
        kind = type(value)
        if isinstance(value, _ENVIRONMENTS):
            return object.__new__(kind)
        if isinstance(value, gymnasium.Space):
            return self._with_own_dice(copy.deepcopy(value))
        if isinstance(value, io.TextIOWrapper):  # a log, which imagined moves must stay out of
            return Nowhere()
        is_constant = isinstance(value, type | ModuleType | CodeType) or (
            kind is FunctionType and not _holds_values(value)
        )
        if is_constant or f"{kind.__module__}.{kind.__name__}".startswith(_NO_PART_OF_A_GAME):
            return value
        return None

    def _with_own_dice(self, space: Any) -> Any:
        """A game may roll its dice with `space.sample()`."""
        space._np_random = self._generator
        parts = getattr(space, "spaces", ())
        for part in parts.values() if isinstance(parts, dict) else parts:
            self._with_own_dice(part)
        return space


def private_copy(env: Any) -> Any:
    """A copy to play freely. Unlike `copy.deepcopy`'s, it shares no list with its class."""
    sandbox = Sandbox(env)
    sandbox.catch_up()
    return sandbox.env


def _attributes(env: Any) -> dict[str, Any]:
    """Its own, and any list or array of its class's, which a move may change in place."""
    inherited = {
        name: value
        for kind in reversed(type(env).__mro__)
        for name, value in vars(kind).items()
        if name != "metadata" and not name.startswith("__") and not name.isupper()
    }
    mutable = list | dict | set | np.ndarray | _GENERATORS
    return {k: v for k, v in inherited.items() if isinstance(v, mutable)} | vars(env)


class Nowhere(io.TextIOBase):
    """A stream that discards what is written to it."""

    def write(self, text: str) -> int:
        return len(text)


class _Shared(NamedTuple):
    """Marks a value that the copy is to share with the real game."""

    value: Any


class _Pickler(pickle.Pickler):
    """It also copies two things that would otherwise come loose from the rest of the copy."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is np.ndarray and type(value.base) is np.ndarray:
            base = value.base
            if base.flags.c_contiguous and not base.dtype.hasobject:  # a view, such as board[0]
                offset = value.ctypes.data - base.ctypes.data
                return np.ndarray, (value.shape, value.dtype, base, offset, value.strides)
        elif type(value) is FunctionType and _holds_values(value):  # such as `lambda: self.board`
            held = [cell.cell_contents for cell in value.__closure__ or ()]
            state = held, value.__defaults__, value.__kwdefaults__
            parts = value.__code__, _Shared(value.__globals__)
            return _empty_function, parts, state, None, None, _fill_function
        return NotImplemented


def _holds_values(function: FunctionType) -> bool:
    """Whether a function was made inside another, and so may hold a part of the game."""
    return "<locals>" in function.__code__.co_qualname and bool(
        function.__closure__ or function.__defaults__ or function.__kwdefaults__
    )


def _empty_function(code: CodeType, namespace: dict[str, Any]) -> FunctionType:
    return FunctionType(code, namespace, closure=tuple(CellType() for _ in code.co_freevars))


def _fill_function(function: FunctionType, state: Any) -> None:
    held, function.__defaults__, function.__kwdefaults__ = state
    for cell, value in zip(function.__closure__ or (), held, strict=True):
        cell.cell_contents = value
