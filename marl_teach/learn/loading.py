"""Reading a saved policy of any kind. `toolkit/storage.py` describes the file."""

import json
import zipfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from marl_teach.envs.poker import KuhnPoker, LeducPoker
from marl_teach.learn.toolkit.game_tree import checked_strategies, tree_of
from marl_teach.learn.toolkit.storage import (
    FORMAT,
    MAX_BYTES,
    NEWEST,
    Arrays,
    SavablePolicy,
    Settings,
)
from marl_teach.runtime.arguments import generator
from marl_teach.runtime.files import PathLike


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
    generator(seed)  # refuse a bad seed now, or the file would get the blame for it
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path.resolve()}. policy.save(path) makes one.")
    header, arrays = _read(path)
    kind, version = str(header.get("kind")), header.get("version")
    if kind not in SavablePolicy.kinds or version not in range(1, NEWEST.get(kind, 1) + 1):
        raise ValueError(
            f"{path} holds a {kind!r:.40} policy in version {version!r:.20} of the format, which "
            "this marl_teach cannot read. Upgrade marl-teach, or train the policy again."
        )
    try:
        return SavablePolicy.kinds[kind]._unpack(header["settings"], arrays, seed)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged ({error!r:.200}). Save the policy again.") from error


def _read(path: Path) -> tuple[dict[str, Any], Arrays]:
    """The header and the arrays of a policy file."""
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                    raise ValueError(f"it unpacks to over {MAX_BYTES // 10**6} MB")
                arrays = {}
                for name in archive.namelist():
                    array = np.lib.format.read_array(archive.open(name), allow_pickle=False)
                    arrays[name.removesuffix(".npy")] = array
            header = json.loads(arrays.pop("header").tobytes()) if "header" in arrays else {}
            if header.get("format") != FORMAT:
                raise ValueError("it has no policy header")
        except Exception as error:  # zip, zlib, NumPy and JSON each have errors of their own
            raise ValueError(
                f"{path} is damaged, or was not written by policy.save(): {error!s:.200}"
            ) from error
    return header, arrays


class _PokerReader(SavablePolicy):
    """Opens a file of the kind "poker", which nothing writes any more, as a `TreePolicy`.

    It has the game's name, and for each betting an array of [action, hand], in the deck's order.
    """

    kind = "poker"

    @classmethod
    def _unpack(cls, settings: Settings, arrays: Arrays, seed: int | None) -> Any:
        game = {each.rules.name: each for each in (KuhnPoker, LeducPoker)}[settings["game"]]
        tree, cards = tree_of(game(), "load_policy"), [None, *game.rules.deck]
        strategies = [np.zeros(seat.legal.shape) for seat in tree.seats]
        for seat, strategy in zip(tree.seats, strategies, strict=True):
            hands = defaultdict(list)  # by betting
            for row in range(len(seat.sets)):
                card, board, betting = seat.label(row)
                hands[betting].append((cards.index(card), cards.index(board), row))
            for betting, alike in hands.items():
                rows = [row for _, _, row in sorted(alike)]
                stored = arrays["after_" + betting.replace("/", "_")]
                strategy[rows, : len(stored)] = stored.T
        return tree.policy(checked_strategies(tree.seats, strategies), seed)
