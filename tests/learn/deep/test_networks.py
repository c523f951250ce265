"""What the PyTorch trainers share: networks, and the replay buffer."""

import numpy as np
import pytest
import torch

from marl_teach.learn.deep import replay
from marl_teach.learn.deep.networks import frozen_copy, mlp, seeded, soft_update, to_numpy


@pytest.mark.parametrize("layer_norm", [False, True])
def test_the_numpy_copy_computes_the_same(layer_norm):
    with seeded(0):
        network, inputs = mlp([7, 16, 8, 3], layer_norm), torch.randn(20, 7)
    assert np.allclose(to_numpy(network)(inputs.numpy()), network(inputs).detach(), atol=1e-5)


def test_seeding_leaves_pytorch_as_it_was_even_after_an_error():
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        with pytest.raises(KeyError), seeded(1):
            raise KeyError(mlp([2, 2]))
        assert torch.equal(torch.get_rng_state(), state) and torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(threads)


def test_a_target_network_moves_only_when_it_is_told_to():
    online = mlp([2, 1])
    target, before = frozen_copy(online), online[0].bias.item()
    online[0].bias.data += 1
    assert target[0].bias.item() == before and not target(torch.ones(2)).requires_grad
    soft_update(target, online, 0.25)
    assert target[0].bias.item() == pytest.approx(before + 0.25)


@pytest.mark.parametrize("seed", range(5))
def test_the_buffer_holds_the_latest_rows_and_keeps_them_whole(seed):
    rng, buffer, count = np.random.default_rng(seed), replay.ReplayBuffer(10), 0
    for more in [1, *rng.integers(0, 25, size=8)]:
        numbers = np.arange(count, count := count + more)
        buffer.add(numbers=numbers, pairs=np.column_stack([numbers, -numbers]) / 1)
        sample = buffer.sample(300, rng)
        assert set(sample.numbers.tolist()) == set(range(count)[-10:])
        assert torch.equal(sample.pairs[:, 1], -sample.numbers.float())


def test_large_rows_make_the_buffer_shorter(monkeypatch):
    monkeypatch.setattr(replay, "MAX_BYTES", 8000)
    buffer = replay.ReplayBuffer(1000)
    buffer.add(pictures=np.zeros((50, 100)))
    assert len(buffer) == 10
