"""The toolkit's networks in PyTorch: seeding, building, stepping, copying and exporting them."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from marl_teach.learn.toolkit.encoding import Decoder
from marl_teach.learn.toolkit.networks import FIRST_LOG_STD, LOG_STD_RANGE, Network
from marl_teach.runtime.arguments import generator

M = TypeVar("M", bound=nn.Module)


@contextmanager
def seeded(seed: int | None) -> Iterator[np.random.Generator]:
    """Make PyTorch repeat itself inside the block, and give a NumPy generator to go with it.

    It also runs on one thread, which is quickest for networks this small. Afterwards PyTorch's own
    generator and threads are as they were.

    >>> with seeded(0):
    ...     first = torch.rand(1)
    >>> with seeded(0):
    ...     torch.equal(torch.rand(1), first)
    True
    """
    rng = generator(seed).spawn(1)[0]  # not the stream that deals the worlds
    threads = torch.get_num_threads()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        torch.set_num_threads(1)
        try:
            yield rng
        finally:
            torch.set_num_threads(threads)


def mlp(sizes: Sequence[int], layer_norm: bool = False) -> nn.Sequential:
    """A multi-layer perceptron: linear layers of these widths, with a ReLU between each two.

    >>> mlp([18, 64, 64, 5])(torch.zeros(100, 18)).shape
    torch.Size([100, 5])
    """
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(sizes[:-1]):
        layers.append(nn.Linear(inputs, outputs))
        if layer_norm:
            layers.append(nn.LayerNorm(outputs, elementwise_affine=False))
        layers.append(nn.ReLU())
    return nn.Sequential(*layers, nn.Linear(sizes[-2], sizes[-1]))


def to_numpy(network: nn.Sequential) -> Network:
    """A copy of an `mlp` that needs no PyTorch, for a policy to play by and to save."""
    linears = [layer for layer in network if isinstance(layer, nn.Linear)]
    return Network.from_layers(
        [(layer.weight.detach().numpy().T, layer.bias.detach().numpy()) for layer in linears],
        layer_norm=any(isinstance(layer, nn.LayerNorm) for layer in network),
    )


def from_numpy(network: Network) -> nn.Sequential:
    """The reverse of `to_numpy`."""
    layers = mlp(network.sizes, network.layer_norm)
    parts = [part for weights, biases in network.layers() for part in (weights.T, biases)]
    for parameter, part in zip(layers.parameters(), parts, strict=True):
        parameter.data.copy_(torch.tensor(part))
    return layers


def as_tensor(array: np.ndarray | np.generic) -> Tensor:
    """An array as a tensor. Floats become the 32-bit ones that the networks use."""
    return torch.as_tensor(array, dtype=torch.float32 if array.dtype.kind == "f" else None)


def usable_device(name: Any) -> torch.device:
    """The device of this name, such as "cuda", if this computer can compute on it."""
    try:
        torch.zeros(1, device=name).item()
    except Exception as error:  # each back end fails in its own way
        raise ValueError(
            f"PyTorch cannot use device={name!r:.40} here: {error!s:.120}. Leave it out; networks "
            "this small are quick on the processor."
        ) from None
    return torch.device(name)


def log_prob_and_entropy(
    decoder: Decoder, outputs: Tensor, masks: Tensor, actions: Tensor
) -> tuple[Tensor, Tensor]:
    """What `Distribution` gives for each row, but with gradients."""
    log_prob = entropy = outputs.new_zeros(len(outputs))
    for n, choice in enumerate(decoder.slices):
        logits = outputs[:, choice].masked_fill(~masks[:, choice], -1e9)
        log_p = logits.T.log_softmax(0)  # [option, row]: PyTorch is slow along short rows
        log_prob = log_prob + log_p.gather(0, actions[None, :, n].long())[0]
        entropy = entropy - (log_p.exp() * log_p).sum(0)
    if decoder.continuous:
        mean, log_std = outputs[:, decoder.options :].chunk(2, dim=1)
        log_std = (log_std + FIRST_LOG_STD).clamp(*LOG_STD_RANGE)
        z_scores = (actions[:, len(decoder.slices) : decoder.size] - mean) / log_std.exp()
        log_prob = log_prob - (z_scores**2 / 2 + log_std).sum(1)
        entropy = entropy + (log_std + np.log(2 * np.pi * np.e) / 2).sum(1)
    return log_prob, entropy


def adam(parameters: Iterable[Tensor]) -> torch.optim.Optimizer:
    """The usual optimiser, in its quickest form."""
    return torch.optim.Adam(parameters, fused=True)


def descend(
    optimiser: torch.optim.Optimizer,
    loss: Tensor,
    rate: float | None = None,
    max_norm: float = 10.0,
) -> None:
    """One step down the loss's gradient, whose length is capped. `rate` sets the learning rate."""
    parameters = [each for group in optimiser.param_groups for each in group["params"]]
    if rate is not None:
        for group in optimiser.param_groups:
            group["lr"] = rate
    optimiser.zero_grad()
    loss.backward(inputs=parameters)
    nn.utils.clip_grad_norm_(parameters, max_norm, foreach=True)
    optimiser.step()


def frozen_copy(network: M) -> M:
    """A target network: a copy that no gradient changes."""
    return copy.deepcopy(network).requires_grad_(False)


@torch.no_grad()
def soft_update(target: nn.Module, online: nn.Module, tau: float) -> None:
    """Move a target network a share `tau` of the way to the one in training. 1 makes it a copy."""
    for old, new in zip(target.parameters(), online.parameters(), strict=True):
        old.lerp_(new, tau)


class Centring:
    """Keeps a value network's last biases at the mean value, so its weights learn only the rest.

    If every step pays about 1 and gamma is 0.98, all values are near 50. Weights that are large
    enough to make 50 are too noisy to rank actions that differ by 0.1. This has the effect of
    reward centring (Naik and others, 2024), but leaves the values in their usual units.
    """

    def __init__(self, last_layers: Sequence[Any], gamma: float, is_new: bool = True) -> None:
        self.last_layers = set(last_layers)  # a network's, and its target network's if it has one
        self.gamma = gamma
        self.centre = 0.0 if is_new else None  # a network that has been trained is there already
        self.rewards = self.endings = 0.0  # fading sums

    def update(self, rewards: np.ndarray, terminated: np.ndarray, unit: float) -> None:
        """Move the biases with the one value that makes the mean TD error 0 in recent steps."""
        self.rewards = 0.9 * self.rewards + float(rewards.sum())
        self.endings = 0.9 * self.endings + float((1 - self.gamma * ~terminated).sum())
        centre = self.rewards / (self.endings or np.inf) / (unit or 1)
        if self.centre is not None:
            for layer in self.last_layers:
                layer.bias.data += centre - self.centre
        self.centre = centre
