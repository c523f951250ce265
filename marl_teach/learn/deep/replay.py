"""Experience replay (Lin, 1992): keep what happened, and learn from it again in a random order."""

from types import SimpleNamespace

import numpy as np

from marl_teach.learn.deep.networks import as_tensor

MAX_BYTES = 300_000_000


class ReplayBuffer:
    """The latest `capacity` rows of some named arrays, or as many as fit in `MAX_BYTES`.

    >>> buffer = ReplayBuffer(capacity=3)
    >>> buffer.add(actions=np.arange(5), rewards=np.arange(5) / 2)
    >>> sample = buffer.sample(100, np.random.default_rng(0))
    >>> len(buffer), sample.actions.unique(), sample.rewards.unique()
    (3, tensor([2, 3, 4]), tensor([1.0000, 1.5000, 2.0000]))
    """

    def __init__(self, capacity: int) -> None:
        self.capacity, self.added = capacity, 0
        self.columns: dict[str, np.ndarray] = {}

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, **columns: np.ndarray) -> None:
        """Keep more rows, in place of the oldest. Give the same names every time."""
        count = len(next(iter(columns.values())))
        if not count:
            return
        if not self.columns:
            row_bytes = sum(rows.nbytes for rows in columns.values()) // count
            self.capacity = max(1, min(self.capacity, MAX_BYTES // row_bytes))
            for name, rows in columns.items():
                self.columns[name] = np.empty((self.capacity, *rows.shape[1:]), rows.dtype)
        places = (self.added + np.arange(count)[-self.capacity :]) % self.capacity
        for name, rows in columns.items():
            self.columns[name][places] = rows[-self.capacity :]
        self.added += count

    def sample(self, size: int, rng: np.random.Generator) -> SimpleNamespace:
        """Rows drawn uniformly, with replacement: a tensor for each name."""
        rows = rng.integers(len(self), size=size)
        return SimpleNamespace(
            **{name: as_tensor(column.take(rows, axis=0)) for name, column in self.columns.items()}
        )
