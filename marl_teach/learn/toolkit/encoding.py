"""Between Gymnasium's spaces and the rows of numbers that a network reads and writes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from marl_teach.envs.base.masks import action_from, choice_sizes

MAX_INPUTS = 12_000  # a 64 x 64 colour image has just more
MAX_OUTPUTS = 10_000
ITEMS = 8  # how many items of a sequence a network is shown one by one
GAIN = 3.0  # on `VectorEncoder`'s features, so that small weights can already make firm choices
BLUR = 0.3  # a vector much shorter than this hardly has a direction


@dataclass
class Encoder:
    """Turns observations into features[observation, number].

    Whatever is one of several things becomes one-hot. A `Sequence` becomes its length, its mean
    and its first few items, and a `Graph` the same for its nodes, edges and links.

    >>> Encoder(spaces.Tuple([spaces.Discrete(3), spaces.Box(0, 9, (1,))]))([(2, [7.5])])
    array([[0. , 0. , 1. , 7.5]], dtype=float32)
    """

    space: Space[Any]

    def __post_init__(self) -> None:
        self.size = sum(size for size, _ in _layout(self.space))
        if self.size > MAX_INPUTS:
            raise ValueError(
                f"An observation in {self.space!s:.80} makes {self.size:,} inputs, and these small "
                f"networks take {MAX_INPUTS:,} at most. Give the agent the positions of things "
                "instead, or a smaller image: image[::4, ::4] keeps one pixel in 16. To learn from "
                "full images, use Stable-Baselines3's CnnPolicy (lesson 18)."
            )

    @cached_property
    def has_units(self) -> np.ndarray:
        """For each feature, whether its scale is arbitrary. The others are just 0 or 1."""
        sizes, flags = zip(*_layout(self.space), strict=True)
        return np.repeat(flags, sizes)

    def __call__(self, observations: Any) -> np.ndarray:
        """From a list of observations, or from their parts stacked along a first axis."""
        try:
            features = _encode(self.space, observations)
            if not np.isfinite(features).all():
                raise ValueError("it holds NaN or infinity")
        except (TypeError, ValueError, LookupError, AttributeError) as error:
            raise ValueError(
                f"An observation does not fit {self.space!s:.120}, which makes {self.size} finite "
                f"numbers: {error!s:.160}. mt.diagnose(make_env) finds such faults in a game."
            ) from None
        return features


@dataclass
class VectorEncoder(Encoder):
    """The same, with two changes to the (x, y) vectors in an observation that point at things.

    A run of them is of things that are interchangeable, such as landmarks. It is sorted nearest
    first, which leaves one order to learn. And each vector is split into its direction, which says
    where to go, and its length, which says what to go for. The lengths go at the end.
    """

    runs: list[tuple[int, int]]  # where each starts and stops, in the plain features

    def __post_init__(self) -> None:
        self._plain = Encoder(self.space)
        self.size = self._plain.size
        for start, stop in self.runs:
            if not 0 <= start < stop <= self._plain.size or (stop - start) % 2:
                raise ValueError(
                    f"A run of vectors is a (start, stop) that covers whole (x, y) pairs among an "
                    f"observation's {self._plain.size} numbers, not {(start, stop)}."
                )
            self.size += (stop - start) // 2

    @cached_property
    def has_units(self) -> np.ndarray:
        """The lengths have units too."""
        return np.append(self._plain.has_units, np.ones(self.size - self._plain.size, bool))

    def __call__(self, observations: Any) -> np.ndarray:
        """Features[observation, number]."""
        numbers = self._plain(observations)
        rows = np.arange(len(numbers))[:, None]
        lengths = []
        for start, stop in self.runs:
            x, y = numbers[:, start:stop:2], numbers[:, start + 1 : stop : 2]
            length = np.sqrt(x * x + y * y)
            order = length.argsort(axis=1) + rows * length.shape[1]  # as indices for take()
            x[:] = (x / (length + BLUR)).take(order)
            y[:] = (y / (length + BLUR)).take(order)
            lengths.append(length.take(order) - 0.8)  # less a typical length, to centre it
        return GAIN * np.hstack([numbers, *lengths])


def _layout(space: Any) -> list[tuple[int, bool]]:
    """The blocks that `_encode` makes: the size of each, and whether it has units."""
    if isinstance(space, spaces.Box):
        whole = space.dtype.kind in "biu"  # type: ignore[union-attr]
        bits = whole and (space.low >= 0).all() and (space.high <= 1).all()
        return [(space.low.size, not bits)]
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        return [(spaces.flatdim(space), False)]
    if isinstance(space, spaces.Text):
        return [(space.max_length * len(space.character_set), False)]
    if isinstance(space, spaces.Sequence):
        return [(1, True), *_layout(space.feature_space) * (1 + ITEMS)]
    if isinstance(space, spaces.OneOf):
        return [(len(space), False), *(block for part in space.spaces for block in _layout(part))]
    if isinstance(space, spaces.Dict | spaces.Tuple | spaces.Graph):
        return [block for _, part in _parts(space) for block in _layout(part)]
    raise TypeError(
        f"A network cannot read observations in {space!r:.80}. Describe them with a space from "
        "gymnasium.spaces, such as a Box, or a Dict of several. To leave out one part of a Dict, "
        "name the others: gymnasium.wrappers.FilterObservation(env, ['image'])."
    )


def _encode(space: Any, values: Any) -> np.ndarray:
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return _in_rows(space, np.array(values, np.float32))
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        sizes = np.array(choice_sizes(space))
        options = _in_rows(space, np.array(values, int)) - np.ravel(space.start)
        if ((options < 0) | (options >= sizes)).any():
            raise ValueError("it is out of range")
        one_hot = np.zeros((len(options), sizes.sum()), np.float32)
        np.put_along_axis(one_hot, options + sizes.cumsum() - sizes, 1, axis=1)
        return one_hot
    if isinstance(space, spaces.Dict | spaces.Tuple | spaces.Graph):
        stacked = isinstance(values, dict | tuple)
        return np.hstack(
            [
                _encode(part, values[key] if stacked else [value[key] for value in values])
                for key, part in _parts(space)
            ]
        )
    return np.array([_encode_ragged(space, value) for value in values], np.float32)


def _encode_ragged(space: Any, value: Any) -> np.ndarray:
    """One value of a space whose values differ in size. What is absent is left as zeros."""
    if isinstance(space, spaces.Text):
        letters = sorted(space.character_set)
        one_hot = np.zeros((space.max_length, len(letters)))
        one_hot[range(len(value)), [letters.index(letter) for letter in value]] = 1
        return one_hot.ravel()
    if isinstance(space, spaces.OneOf):
        blocks = [np.zeros(Encoder(part).size) for part in space.spaces]
        blocks[value[0]] = _encode(space[value[0]], [value[1]])[0]
        return np.concatenate([np.eye(len(space))[value[0]], *blocks])
    rows, count = np.zeros((1 + ITEMS, Encoder(space.feature_space).size)), 0
    if value is not None and len(value):
        items = _encode(space.feature_space, value if space.stack else list(value))
        if count := len(items):
            rows[0], rows[1 : 1 + count] = items.mean(axis=0), items[:ITEMS]
    return np.append(count, rows)


def _in_rows(space: Any, array: np.ndarray) -> np.ndarray:
    size = int(np.prod(space.shape)) if len(space.shape) != 1 else space.shape[0]
    if array.size != len(array) * size:
        raise ValueError(f"it has shape {array.shape[1:]}")
    return array.reshape(len(array), size)


def _parts(space: Any) -> list[tuple[Any, Any]]:
    """The spaces inside a space, each with the key that picks its part of a value."""
    if isinstance(space, spaces.Graph):
        links = spaces.Box(0, np.inf, (2,))
        lists = enumerate([space.node_space, space.edge_space, links])
        return [(n, spaces.Sequence(each, stack=True)) for n, each in lists if each is not None]
    return list(space.items() if isinstance(space, spaces.Dict) else enumerate(space))


class Decoder:
    """Turns a row of numbers into an action.

    The row has an option for each discrete choice, counted from 0, and then a number for each
    entry of a `Box`, with -1 and 1 for its bounds.

    >>> Decoder(spaces.Tuple([spaces.Box(0, 10, (1,)), spaces.Discrete(3, start=5)]))([2, 0.5])
    (array([7.5], dtype=float32), 7)
    """

    def __init__(self, space: Space[Any]) -> None:
        self.space = space
        self.continuous = _count_continuous(space)  # how many numbers follow the choices
        self.choices = choice_sizes(space)  # how many options each has
        self.options = sum(self.choices)  # the length of a mask
        self.size = len(self.choices) + self.continuous
        ends = np.cumsum(self.choices, dtype=int).tolist()
        self.slices = [slice(end - n, end) for end, n in zip(ends, self.choices, strict=True)]
        if self.options + self.continuous > MAX_OUTPUTS:
            raise ValueError(
                f"{space!s:.80} needs over {MAX_OUTPUTS:,} outputs from a network. Split the "
                "action into a few small choices, with a MultiDiscrete space."
            )
        self._first = int(space.start) if isinstance(space, spaces.Discrete) else None

    def __call__(self, row: Any) -> Any:
        """The action, as the environment takes it."""
        if self._first is not None:  # the usual case, made quick
            return self._first + int(row[0])
        options = map(int, row[: len(self.choices)])
        return _decode(self.space, options, iter(row[len(self.choices) : self.size]))

    def many(self, rows: np.ndarray) -> Any:
        """An action for each of rows[row, number], as an array. The usual spaces are quick."""
        space = self.space
        if self._first is not None:
            return self._first + rows[:, 0].astype(int)
        if isinstance(space, spaces.Box):
            return from_unit_range(space, rows[:, : self.size].reshape(-1, *space.shape))
        actions = [self(row) for row in rows]
        return np.array(actions) if space.shape is not None else np.fromiter(actions, object)

    def one_hot(self, rows: Any) -> np.ndarray:
        """The discrete choices in rows[..., number], as [..., option]."""
        chosen = np.asarray(rows, int)[..., : len(self.choices)] + [s.start for s in self.slices]
        one_hot = np.zeros((*chosen.shape[:-1], self.options), np.float32)
        np.put_along_axis(one_hot, chosen, 1, axis=-1)
        return one_hot

    def random(self, masks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Uniformly random legal rows, one for each of masks[row, option]."""
        lots = masks * (1 + rng.random(masks.shape))
        options = [lots[:, choice].argmax(axis=1) for choice in self.slices]
        return np.column_stack([*options, rng.uniform(-1, 1, (len(masks), self.continuous))])


def from_unit_range(space: spaces.Box, numbers: np.ndarray) -> np.ndarray:
    """Rescale -1 to 1 to a Box. Without both bounds there is no scale, so numbers only shift."""
    low, high = _bounds(space)
    values = low + (numbers + 1) / 2 * (high - low)
    if np.isnan(values).any():
        values = np.where(np.isnan(values), numbers + np.nan_to_num(np.fmax(low, high)), values)
    if space.dtype.kind != "f":  # type: ignore[union-attr]
        values = values.round()
    return np.asarray(np.minimum(np.maximum(values, space.low), space.high), space.dtype)


def _bounds(space: Any) -> tuple[np.ndarray, np.ndarray]:
    """A Box's low and high, with NaN where it has none."""
    lowest, highest = -1e30, 1e30
    if space.dtype.kind == "i" and space.dtype.itemsize > 1:
        # Gymnasium stores infinity as the type's limit. That of an int8 is a usable bound.
        lowest, highest = np.iinfo(space.dtype).min, np.iinfo(space.dtype).max
    low, high = space.low.astype(float), space.high.astype(float)
    return np.where(low > lowest, low, np.nan), np.where(high < highest, high, np.nan)


def _count_continuous(space: Any) -> int:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return sum(_count_continuous(part) for _, part in _parts(space))
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        return 0
    if isinstance(space, spaces.Box):
        return space.low.size
    raise TypeError(
        f"A network cannot choose an action in {space!r:.80}, whose size is not fixed. Use a "
        "Discrete, MultiDiscrete, MultiBinary or Box space, or a Dict or Tuple of them."
    )


def _decode(space: Any, options: Iterator[int], numbers: Iterator[float]) -> Any:
    if isinstance(space, spaces.Box):
        return from_unit_range(
            space, np.fromiter(numbers, float, space.low.size).reshape(space.shape)
        )
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = {key: _decode(part, options, numbers) for key, part in _parts(space)}
        return parts if isinstance(space, spaces.Dict) else tuple(parts.values())
    return action_from(space, options)
