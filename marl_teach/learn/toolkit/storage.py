"""The file that a learnt policy is kept in. It has no pickle, so a classmate's is safe to open.

A file is a NumPy `.npz` archive: the policy's arrays, and a JSON header in the array "header":

    {"format": "marl-teach policy", "version": 1, "kind": "q_table", "settings": {...}}

Each kind has versions of its own. The settings have its spaces, as `space_to_json` writes them.
"""

import io
import json
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from gymnasium import Space, spaces

from marl_teach.runtime.files import PathLike, write_atomically

FORMAT = "marl-teach policy"
NEWEST = {"network": 3, "q_table": 2}  # the newest version of each kind that has more than one
MAX_BYTES = 500_000_000  # unpacked

Settings = dict[str, Any]  # anything that JSON can hold
Arrays = dict[str, np.ndarray]


class SavablePolicy:
    """A policy with `save`. A subclass names its `kind`, and writes `_pack` and `_unpack`.

    Importing it adds it to `kinds`, where `learn.load_policy` finds it.
    """

    kind: ClassVar[str]  # stored in files, so it never changes
    kinds: ClassVar[dict[str, type["SavablePolicy"]]] = {}  # for a policy that holds others
    _version = 1  # of the format that `_pack` writes

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "kind"):
            cls.kinds.setdefault(cls.kind, cls)

    def __call__(self, observation: Any, agent: Any) -> Any:
        """Choose an action."""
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
        header = {"format": FORMAT, "version": self._version, "kind": self.kind}
        text = json.dumps(header | {"settings": settings}, default=_as_number)
        members: dict[str, Any] = {**arrays, "header": np.frombuffer(text.encode(), np.uint8)}
        try:  # better to hear of it now, while the policy is still in memory
            if sum(array.nbytes + 200 for array in members.values()) > MAX_BYTES:
                raise ValueError(f"it takes over {MAX_BYTES // 10**6} MB")
            self._unpack(json.loads(text)["settings"], arrays, 0)
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise ValueError(
                f"This policy was not saved, because it could not be loaded again: {error!r:.200}"
            ) from error
        file = io.BytesIO()
        np.savez_compressed(file, **members)
        return write_atomically(Path(path).expanduser(), file.getvalue(), overwrite=overwrite)


def as_name(value: Any) -> Any:
    """The name of an agent or of a part of a space, the same before a file holds it and after.

    >>> as_name(["red", np.int64(0)]), as_name(range(2))
    (('red', 0), 'range(0, 2)')
    """
    if isinstance(value, list | tuple):  # JSON has no tuples
        return tuple(map(as_name, value))
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, str | int | float | None) else str(value)


def _as_number(value: Any) -> Any:
    if not isinstance(value, np.generic):
        raise TypeError(f"A policy's file cannot hold {value!r:.80}. Use text or a number instead.")
    return value.item()


def space_to_json(space: Any) -> Any:
    """A space's kind, followed by what it takes to make it again."""
    match space:
        case None:
            return None
        case spaces.Box():
            return ["Box", space.low.tolist(), space.high.tolist(), str(space.dtype)]
        case spaces.Discrete():
            return ["Discrete", int(space.n), int(space.start)]
        case spaces.MultiDiscrete():
            return ["MultiDiscrete", space.nvec.tolist(), space.start.tolist(), str(space.dtype)]
        case spaces.MultiBinary():
            return ["MultiBinary", np.array(space.n).tolist()]
        case spaces.Text():
            return ["Text", space.max_length, space.min_length, sorted(space.character_set)]
        case spaces.Dict():
            return ["Dict", *([key, space_to_json(part)] for key, part in space.items())]
        case spaces.Tuple():
            return ["Tuple", *map(space_to_json, space.spaces)]
        case spaces.OneOf():
            return ["OneOf", *map(space_to_json, space.spaces)]
        case spaces.Sequence():
            return ["Sequence", space_to_json(space.feature_space), space.stack]
        case spaces.Graph():
            return ["Graph", space_to_json(space.node_space), space_to_json(space.edge_space)]
    raise TypeError(f"{space!r:.80} is not one of Gymnasium's spaces, so it cannot be saved.")


def space_from_json(saved: Any) -> Space[Any]:
    """The reverse of `space_to_json`."""
    match saved:
        case ["Box", low, high, dtype]:
            return spaces.Box(np.array(low, dtype), np.array(high, dtype), dtype=dtype)
        case ["Discrete", n, start]:
            return spaces.Discrete(n, start=start)
        case ["MultiDiscrete", sizes, start, dtype]:
            return spaces.MultiDiscrete(sizes, dtype, start=start)
        case ["MultiBinary", n]:
            return spaces.MultiBinary(n)
        case ["Text", longest, shortest, letters]:
            return spaces.Text(longest, min_length=shortest, charset="".join(letters))
        case ["Dict", *parts]:
            return spaces.Dict([(as_name(key), space_from_json(part)) for key, part in parts])
        case ["Tuple", *parts]:
            return spaces.Tuple(map(space_from_json, parts))
        case ["OneOf", *parts]:
            return spaces.OneOf(map(space_from_json, parts))
        case ["Sequence", item, stack]:
            return spaces.Sequence(space_from_json(item), stack=stack)
        case ["Graph", node, edge]:
            return spaces.Graph(space_from_json(node), edge and space_from_json(edge))  # type: ignore[arg-type]
    raise ValueError(f"{saved!r:.80} describes no space")
