import math
import random

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from tests.answers import right, wrong


def drone(**changes):
    position = Box(np.array([-50, -50, 0]), np.array([50, 50, 120]))
    camera = Box(0, 255, (32, 48, 3), "uint8")
    parts = {"rotors": MultiDiscrete([2] * 4), "gear": Discrete(3, start=1)}
    return lambda: Dict(parts | {"camera": camera, "position": position} | changes)


right("drone_space")(drone())
wrong("drone_space", "shape")(drone(camera=Box(0, 255, (48, 32, 3), np.uint8)))
wrong("drone_space", "dtype")(drone(camera=Box(0, 255, (32, 48, 3))))
wrong("drone_space", "dtype")(drone(rotors=Box(0, 1, (4,))))
wrong("drone_space", "bounds")(drone(gear=Discrete(4)))
wrong("drone_space", "bounds")(drone(position=Box(-50, 120, (3,))))
wrong("drone_space", "keys")(drone(speed=Discrete(2)))


@right("legal_sample")
def tries_until_allowed(space, mask, rng):
    if not any(mask):
        raise ValueError
    while not mask[index := rng.integers(space.n)]:
        pass
    return index + space.start


wrong("legal_sample", "ignores-start")(lambda space, mask, rng: rng.choice(np.flatnonzero(mask)))
wrong("legal_sample", "illegal")(lambda space, mask, rng: rng.choice(mask))
wrong("legal_sample", "uneven")(lambda space, mask, rng: space.start + mask.argmax())
wrong("legal_sample", "borrowed")(lambda space, mask, rng: space.sample(mask))


@wrong("legal_sample", "other-generator")
def uses_the_global_generator(space, mask, rng):
    return space.start + random.choice(np.flatnonzero(mask).tolist())


@wrong("legal_sample", "empty-mask")
def falls_back_on_the_first(space, mask, rng):
    return space.start + np.argmax(mask * rng.random(len(mask)))


@right("fit_to_box")
def entry_by_entry(box, numbers):
    result = np.empty(box.shape, box.dtype)
    for n, number in enumerate(np.ravel(numbers).tolist()):
        number = min(max(number, float(box.low.flat[n])), float(box.high.flat[n]))
        result.flat[n] = number if box.dtype.kind == "f" else round(number)
    return result


@wrong("fit_to_box", "wraps")
def converts_first(box, numbers):
    return np.reshape(numbers, box.shape).astype(box.dtype).clip(box.low, box.high)


@wrong("fit_to_box", "truncates")
def never_rounds(box, numbers):
    return np.reshape(numbers, box.shape).clip(box.low, box.high).astype(box.dtype)


@wrong("fit_to_box", "not-in-box")
def never_converts(box, numbers):
    return np.reshape(numbers, box.shape).clip(box.low, box.high)


def careful_product(counts):
    return math.inf if math.inf in counts else math.prod(counts)


def counter(product=careful_product, ends=1, exact=int, floats=(np.float32, np.float64)):
    def count(space):
        if isinstance(space, Dict | Tuple):
            return product(
                [count(p) for p in (space.values() if isinstance(space, Dict) else space)]
            )
        if isinstance(space, Box):
            whole = space.dtype not in floats
            sizes = space.high.astype(object) - space.low.astype(object) + ends
            return product(sizes.ravel().tolist()) if whole else float("inf")
        if isinstance(space, MultiBinary):
            return 2 ** space.sample().size
        return exact(space.n) if isinstance(space, Discrete) else product(space.nvec.tolist())

    return count


right("count_values")(counter())
wrong("count_values", "adds")(counter(product=sum))
wrong("count_values", "off-by-one")(counter(ends=0))
wrong("count_values", "overflow")(counter(product=np.prod))
wrong("count_values", "overflow")(counter(exact=np.int64))
wrong("count_values", "floats")(counter(floats=[np.float32]))
wrong("count_values", "times-infinity")(counter(product=math.prod))


def unflattener(order=list, start=True, convert=True):
    def take(space, numbers):
        if isinstance(space, Dict):
            return {key: take(space[key], numbers) for key in order(space.keys())}
        if isinstance(space, Tuple):
            return tuple(take(part, numbers) for part in space)
        mine = [next(numbers) for _ in range(spaces.flatdim(space))]
        if isinstance(space, Discrete):
            return mine.index(1) + space.start * start
        return np.array(mine, space.dtype if convert else float).reshape(space.shape)

    return lambda space, row: take(space, iter(row))


right("unflatten_by_hand")(unflattener())
wrong("unflatten_by_hand", "key-order")(unflattener(order=sorted))
wrong("unflatten_by_hand", "ignores-start")(unflattener(start=False))
wrong("unflatten_by_hand", "dtype")(unflattener(convert=False))
wrong("unflatten_by_hand", "borrowed")(lambda space, row: spaces.unflatten(space, row))
