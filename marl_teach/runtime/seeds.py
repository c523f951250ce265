"""Seeds for episodes and for policies, kept apart so that no two uses share their luck."""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
from numpy.random import get_bit_generator, set_bit_generator  # type: ignore[attr-defined]

from marl_teach.runtime.arguments import pick_seed

TRAINING_SEEDS = 2**31  # trainers reset a game with seeds below this, and scoring never does
EVALUATING, COMPARING, SEATING, SAMPLING = range(1_000, 1_004)  # NumPy's keys for separate streams


def episode_seeds(seed: int | None, count: int, stream: int = EVALUATING) -> list[int]:
    """Seeds for episodes to score on. They are drawn, so that runs with seeds 0 and 1 share none.

    A trainer of your own may call `evaluate`, so `compare` draws from another `stream`.
    """
    rng = np.random.default_rng(np.random.SeedSequence(pick_seed(seed), spawn_key=[stream]))
    seeds: list[int] = rng.integers(TRAINING_SEEDS, 2**32, size=count).tolist()
    return seeds


def seat_seed(episode_seed: int, seat: int) -> int:
    """A seed for the policy in one seat, so that two alike do not sample in step."""
    return int(np.random.SeedSequence(episode_seed, spawn_key=[SEATING, seat]).generate_state(1)[0])


def policy_rng(own_seed: int | None, seed: int) -> np.random.Generator:
    """The generator for a policy that was made with `own_seed`, and is now reset with `seed`."""
    entropy = [pick_seed(seed)] if own_seed is None else [pick_seed(seed), own_seed]
    return np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=[SAMPLING]))


def seed_global_generators(seed: int) -> None:
    """Seed the global generators of Python, NumPy and any loaded PyTorch."""
    random.seed(seed)
    np.random.seed(seed)
    torch = sys.modules.get("torch")
    if torch:
        torch.default_generator.manual_seed(seed)


@contextmanager
def global_generators_restored() -> Iterator[None]:
    """Afterwards, the global generators of Python, NumPy and any loaded PyTorch are as before."""
    with ExitStack() as restore:  # which calls these in reverse order
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state(legacy=False))
        restore.callback(set_bit_generator, get_bit_generator())
        torch = sys.modules.get("torch")
        if torch:
            restore.callback(torch.set_rng_state, torch.get_rng_state())
        yield
