"""Saving and loading learnt policies, with no pickle, so that a classmate's file is safe to open.

A file is a NumPy `.npz` archive: the policy's arrays, and a JSON header in the array "header":

    {"format": "marl-teach policy", "version": 1, "kind": "q_table", "settings": {...}}
"""

import importlib
import io
import json
import pkgutil
import zipfile
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from marl_teach._files import PathLike, write_atomically

FORMAT = "marl-teach policy"
VERSION = 1
MAX_BYTES = 500_000_000  # unpacked

Settings = dict[str, Any]  # anything that JSON can hold
Arrays = dict[str, np.ndarray]

_KINDS: dict[str, type["SavablePolicy"]] = {}


class SavablePolicy:
    """A policy with `save`. A subclass names its `kind`, and writes `_pack` and `_unpack`."""

    kind: ClassVar[str]  # stored in files, so it never changes

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            _KINDS[cls.kind] = cls

    def __call__(self, observation: Any, agent: Any) -> Any:
        raise NotImplementedError

    def _pack(self) -> tuple[Settings, Arrays]:
        """All that the policy knows."""
        raise NotImplementedError

    @classmethod
    def _unpack(cls, settings: Settings, arrays: Arrays, seed: int | None) -> Self:
        """The policy again. If the parts do not fit together, raise a ValueError."""
        raise NotImplementedError

    def save(self, path: PathLike, *, overwrite: bool = False) -> Path:
        """Write the policy to a file, such as "agent.npz", for `learn.load_policy` to read."""
        settings, arrays = self._pack()
        header = {"format": FORMAT, "version": VERSION, "kind": self.kind, "settings": settings}
        arrays = {**arrays, "header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w") as member:
                    np.save(member, array, allow_pickle=False)
        return write_atomically(path, file.getvalue(), overwrite=overwrite)


def load_policy(path: PathLike, seed: int | None = 0) -> Any:
    """Read what `policy.save(path)` wrote. `seed` is for a policy that chooses at random.

    >>> import tempfile
    >>> from marl_teach import envs, learn
    >>> policy = learn.cfr(envs.KuhnPoker(), iterations=200).policy
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     again = load_policy(policy.save(f"{folder}/kuhn.npz"))
    >>> learn.exploitability(envs.KuhnPoker(), again) < 0.001
    True
    """
    path = Path(path)
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path.resolve()}. policy.save(path) makes one.")
    header, arrays = _read(path)
    kind = _find_kind(str(header.get("kind"))) if header.get("version") == VERSION else None
    if kind is None:
        raise ValueError(
            f"{path} holds a {header.get('kind')!r:.40} policy in version "
            f"{header.get('version')!r:.20} of the format, which this marl_teach cannot read. "
            "Upgrade marl-teach, or train the policy again."
        )
    try:
        return kind._unpack(header["settings"], arrays, seed)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged ({error!r:.200}). Save the policy again.") from error


def _read(path: Path) -> tuple[dict[str, Any], Arrays]:
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                    raise ValueError(f"it unpacks to over {MAX_BYTES // 10**6} MB")
                arrays = {
                    name.removesuffix(".npy"): np.lib.format.read_array(
                        archive.open(name), allow_pickle=False
                    )
                    for name in archive.namelist()
                }
            header = json.loads(arrays.pop("header").tobytes()) if "header" in arrays else {}
            if header.get("format") != FORMAT:
                raise ValueError("it has no policy header")
        except Exception as error:  # zip, zlib, NumPy and JSON each have errors of their own
            raise ValueError(
                f"{path} is damaged, or was not written by policy.save(): {error!s:.200}"
            ) from error
    return header, arrays


def _find_kind(kind: str) -> type[SavablePolicy] | None:
    """A kind is known once its module is imported. The file never says which module to import."""
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if kind in _KINDS:
            break
        importlib.import_module(f"{__package__}.{module.name}")
    return _KINDS.get(kind)
