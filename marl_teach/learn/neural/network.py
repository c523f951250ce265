"""A small neural network, its gradient by backpropagation, and Adam to follow that gradient."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np


class Network:
    """Layers of `x @ weights + biases`, with max(0, x) between them. Inputs are [sample, number].

    All the weights and biases are views into one flat array, `parameters`, so a gradient is one
    array too, and so is a step.

    >>> Network([18, 64, 64, 5])(np.zeros((100, 18))).shape
    (100, 5)
    """

    def __init__(self, sizes: Sequence[int], parameters: np.ndarray | None = None) -> None:
        self.sizes = [int(size) for size in sizes]
        count = sum((inputs + 1) * outputs for inputs, outputs in pairwise(self.sizes))
        self.parameters = np.zeros(count, np.float32) if parameters is None else parameters
        if self.parameters.shape != (count,):
            raise ValueError(f"Layers of {self.sizes} have {count} parameters.")

    @classmethod
    def random(cls, sizes: Sequence[int], rng: np.random.Generator) -> "Network":
        """A network to start from. Its outputs are near 0, so a policy starts near uniform."""
        network = cls(sizes)
        for weights, _ in network.layers():
            weights[:] = rng.normal(0, np.sqrt(2 / len(weights)), weights.shape)
        weights *= 0.01  # those of the last layer
        return network

    def layers(self, flat: np.ndarray | None = None) -> list[tuple[np.ndarray, np.ndarray]]:
        """The weights and biases of each layer, as views of `parameters` or of a gradient."""
        flat = self.parameters if flat is None else flat
        layers, start = [], 0
        for inputs, outputs in pairwise(self.sizes):
            block = flat[start : start + (inputs + 1) * outputs].reshape(inputs + 1, outputs)
            layers.append((block[:-1], block[-1]))
            start += block.size
        return layers

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """The outputs, as [sample, number]."""
        return self.forward(inputs)[-1]

    def forward(self, inputs: np.ndarray) -> list[np.ndarray]:
        """The inputs, and what comes out of each layer. `backward` needs them all."""
        activity, layers = [inputs], self.layers()
        for depth, (weights, biases) in enumerate(layers, start=1):
            x = activity[-1] @ weights
            x += biases
            activity.append(x if depth == len(layers) else np.maximum(x, 0, out=x))
        return activity

    def backward(self, activity: list[np.ndarray], slope: np.ndarray) -> np.ndarray:
        """The chain rule: from a loss's slope in each output to its slope in each parameter."""
        gradient = np.empty_like(self.parameters)
        layers, gradients = self.layers(), self.layers(gradient)
        ones = np.ones(len(slope), slope.dtype)  # ones @ x is a far quicker x.sum(axis=0)
        for depth in reversed(range(len(layers))):
            by_weight, by_bias = gradients[depth]
            by_weight[:], by_bias[:] = activity[depth].T @ slope, ones @ slope
            if depth:
                slope = slope.dot(layers[depth][0].T)  # with one output, far quicker than @
                slope *= activity[depth] > 0
        return gradient


class Adam:
    """Gradient descent with momentum and a step size for each parameter (Kingma and Ba, 2015)."""

    def __init__(self, parameters: np.ndarray) -> None:
        self.parameters, self.steps = parameters, 0
        self.mean, self.square = np.zeros_like(parameters), np.zeros_like(parameters)

    def descend(self, gradient: np.ndarray, rate: float) -> None:
        """Move each parameter downhill, by about `rate` if its slope has been steady."""
        self.steps += 1
        # A dead unit's averages would fade into the tiniest floats, which are very slow to use.
        gradient = gradient + 1e-15
        self.mean += 0.1 * (gradient - self.mean)
        self.square += 0.001 * (gradient * gradient - self.square)
        # Both averages started at 0, so at first they are too small by a known factor.
        mean, square = self.mean / (1 - 0.9**self.steps), self.square / (1 - 0.999**self.steps)
        self.parameters -= rate * mean / (np.sqrt(square) + 1e-8)


def softmax(logits: np.ndarray) -> np.ndarray:
    """Each row of scores as probabilities."""
    scores = np.ascontiguousarray(logits.T)  # NumPy is slow along rows as short as these
    weights = np.exp(np.maximum(scores - scores.max(axis=0), -30))  # so that none is ever 0
    return (weights / weights.sum(axis=0)).T
