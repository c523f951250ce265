"""Networks in PyTorch that may have memory: a `Net`, and the `QNetwork` that is built on it."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from marl_teach.learn.deep.networks import as_tensor, from_numpy, mlp, to_numpy
from marl_teach.learn.toolkit.batches import Worlds
from marl_teach.learn.toolkit.layers import CHANNELS, CONVOLUTIONS, Image, LayeredNetwork
from marl_teach.learn.toolkit.networks import Network
from marl_teach.learn.toolkit.policies import Actor
from marl_teach.learn.toolkit.rollouts import Run


class Net(nn.Module):
    """Two hidden layers, of which `memory` makes the second a GRU.

    An `image` among the inputs goes through convolutions first. A `body` of your own replaces all
    the layers or, with memory, those before the GRU.

    >>> net = Net(4, 2, hidden=8, memory=True)
    >>> outputs, hidden = net.step(torch.ones(5, 4), torch.zeros(5, net.memory))
    >>> outputs.shape, hidden.shape
    (torch.Size([5, 2]), torch.Size([5, 8]))
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        hidden: int,
        memory: bool = False,
        layer_norm: bool = False,
        image: Image | None = None,
        body: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.image, self.is_own = image, body is not None
        self.sizes = [inputs, hidden, outputs]
        self.memory = hidden if memory else 0  # the width of the hidden state
        channels = [image.channels, *[CHANNELS] * CONVOLUTIONS] if image else []
        self.convolutions = nn.ModuleList(
            nn.Conv2d(*pair, 3, image.stride if image else 1, 1) for pair in pairwise(channels)
        )
        inputs = image.size_after(inputs) if image else inputs
        layers = mlp([inputs, *[hidden] * (1 if memory else 2), outputs], layer_norm)
        self.body = layers[:-1] if body is None else body
        self.gru = nn.GRUCell(hidden, hidden) if memory else None
        self.head = layers[-1] if memory or body is None else nn.Identity()

    @classmethod
    def around(
        cls, own: Any, inputs: int, outputs: int, hidden: int, memory: bool, image: Image | None
    ) -> Self:
        """One whose body is a copy of a module, or is made by `own(inputs, outputs)`."""
        reads, gives = image.size_after(inputs) if image else inputs, hidden if memory else outputs
        body = copy.deepcopy(own).cpu() if isinstance(own, nn.Module) else own(reads, gives)
        try:
            if (shape := tuple(body(torch.zeros(2, reads)).shape)) != (2, gives):
                raise ValueError(f"it gave the shape {shape} for 2 rows")
        except Exception as error:
            raise ValueError(
                f"network= must be a module from [row, {reads}] to [row, {gives}], or a class or "
                f"function that makes one when given those two sizes. But: {error!s:.200}"
            ) from error
        return cls(inputs, outputs, hidden, memory, image=image, body=body)

    def spread_timescales(self, turns: int) -> None:
        """Start a GRU's units with memories that last from one step to about so many `turns`.

        As PyTorch starts them, each loses half of its state at every step, so a cue from ten steps
        ago gives almost no gradient to learn from (after Tallec and Ollivier, 2018).
        """
        if self.gru is not None:
            update_gate = self.gru.bias_hh.data[self.memory : 2 * self.memory]
            update_gate += torch.linspace(-math.log(turns), math.log(turns), self.memory)

    def forward(self, inputs: Tensor) -> Tensor:
        """Outputs[..., number], of a network with no memory."""
        if self.memory:
            raise TypeError("A network with memory needs its hidden state: step(inputs, hidden).")
        return self.head(self._features(inputs))

    def step(self, inputs: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs[..., number] and the next hidden state[..., memory]."""
        if self.gru is None:
            return self(inputs), hidden
        features = self._features(inputs).reshape(-1, self.memory)
        hidden = self.gru(features, hidden.reshape(-1, self.memory)).view(hidden.shape)
        return self.head(hidden), hidden

    def unroll(
        self, inputs: Tensor, hidden: Tensor, first: Tensor, active: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Run through inputs[time, ..., number], starting from hidden[..., memory].

        The state is set to 0 before a step that is the `first[time, ...]` of an episode, whatever
        ended the one before. It stays as it is where an agent is not `active[time, ...]`: it has
        not joined, has left, or waits for its turn. The outputs there mean nothing.

        Returns outputs[time, ...] and states[time + 1, ...]: `hidden`, and that after each step.
        """
        if self.gru is None:
            return self(inputs), hidden.expand(len(inputs) + 1, *hidden.shape)
        times, gru = len(inputs), self.gru
        features = self._features(inputs).reshape(times, -1, self.memory)
        seen = nn.functional.linear(features, gru.weight_ih, gru.bias_ih)
        kept, waits = ~(first & active).reshape(times, -1, 1), ~active.reshape(times, -1, 1)
        start = hidden.reshape(-1, self.memory)
        states = ThroughTime.apply(seen, start, gru.weight_hh, gru.bias_hh, kept, waits)
        stacked = torch.cat([start[None], states]).view(times + 1, *hidden.shape)
        return self.head(stacked[1:]), stacked

    def _features(self, inputs: Tensor) -> Tensor:
        if inputs.dim() == 2 and not self.image:  # the usual case, made quick
            return self.body(inputs)
        rows = inputs.flatten(0, -2) if inputs.dim() > 1 else inputs[None]
        if image := self.image:
            planes = image.planes(rows)
            for convolution in self.convolutions:
                planes = convolution(planes).relu()
            rows = torch.cat([planes.flatten(1), rows[:, : image.start], rows[:, image.stop :]], 1)
        features = self.body(rows)
        return features.reshape(*inputs.shape[:-1], features.shape[-1])

    def to_numpy(self) -> Network:
        """A copy for a policy to play by. It needs PyTorch only for a body that is not an `mlp`."""
        net = self if next(self.parameters()).is_cpu else copy.deepcopy(self).cpu()
        parts = list(net.body) if isinstance(net.body, nn.Sequential) else [net.body]
        layers = nn.Sequential(*parts, *([net.head] if isinstance(net.head, nn.Linear) else []))
        if self.is_own and not _is_mlp(layers):
            return TorchNetwork(net)
        weights = {
            name: value.numpy().copy()
            for name, value in net.state_dict().items()
            if name.startswith(("gru.", "convolutions."))
        }
        dense = to_numpy(layers)
        return LayeredNetwork(dense, weights, self.image) if weights else dense

    @classmethod
    def from_numpy(cls, network: Network) -> "Self | Net":
        """The reverse of `to_numpy`."""
        if isinstance(network, TorchNetwork):
            return copy.deepcopy(network.net).train()
        sizes, memory = network.sizes, bool(network.memory)
        image = network.image if isinstance(network, LayeredNetwork) else None
        net = cls(sizes[0], sizes[-1], sizes[-2], memory, image=image)
        layers = from_numpy(network)
        net.body, net.head = layers[:-1], layers[-1]
        if isinstance(network, LayeredNetwork):
            weights = {name: torch.tensor(value) for name, value in network.weights.items()}
            net.load_state_dict(weights, strict=False)
        return net


class ThroughTime(torch.autograd.Function):
    """A loop over `nn.GRUCell`, with backpropagation through time written out.

    Autograd would record dozens of tiny operations for each step. Here all that does not depend on
    the next step is done for all times at once, which is much quicker for a small network.
    """

    @staticmethod
    def forward(ctx: Any, *arguments: Tensor) -> Tensor:
        """States[time, row, unit]. `seen` is the inputs' part of each of the three gates."""
        seen, state, weights, biases, kept, waits = arguments
        size, kept, steps = state.shape[1], kept.to(seen.dtype), []
        seen_gates, seen_candidate = seen[..., : 2 * size].clone(), seen[..., 2 * size :]
        seen_gates[..., size:].masked_fill_(waits, torch.inf)  # an update gate of 1 changes nothing
        for keep, for_gates, for_candidate in zip(kept, seen_gates, seen_candidate, strict=True):
            before = state * keep
            recalled = nn.functional.linear(before, weights, biases)
            reset, update = (for_gates + recalled[:, : 2 * size]).sigmoid_().chunk(2, dim=1)
            recalled = recalled[:, 2 * size :]
            candidate = for_candidate.addcmul(reset, recalled).tanh_()
            state = candidate.lerp(before, update)
            steps.append((before, recalled, reset, update, candidate, state))
        *saved, states = map(torch.stack, zip(*steps, strict=True))
        ctx.save_for_backward(weights, kept, *saved)
        return states

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        """From a loss's gradient in the states to that in each argument."""
        weights, kept, before, recalled, reset, update, candidate = ctx.saved_tensors
        # A state's derivatives in what goes into each gate, as [time, row, gate, unit].
        by_candidate = (1 - update) * (1 - candidate**2)
        by_update = (before - candidate) * update * (1 - update)
        by_reset = by_candidate * recalled * reset * (1 - reset)
        by_seen = torch.stack([by_reset, by_update, by_candidate], dim=2)
        by_recalled = torch.stack([by_reset, by_update, by_candidate * reset], dim=2)

        by_state, from_later = upstream[0].clone(), torch.zeros_like(before[0])
        for t in reversed(range(len(before))):
            now = by_state[t].add_(from_later)
            through_gates = by_recalled[t].mul_(now[:, None]).flatten(1)
            from_later = torch.addmm(now * update[t], through_gates, weights) * kept[t]
        by_recalled = by_recalled.flatten(2).flatten(0, 1)
        by_weights, by_biases = by_recalled.T @ before.flatten(0, 1), by_recalled.sum(0)
        by_seen = (by_seen * by_state[:, :, None]).flatten(2)
        return by_seen, from_later, by_weights, by_biases, None, None


class TorchNetwork(Network):
    """Plays a `Net` whose body is a module of the user's, which NumPy cannot follow."""

    def __init__(self, net: Net) -> None:
        self.net, self.sizes, self.memory = copy.deepcopy(net).eval(), net.sizes, net.memory
        self.layer_norm = False

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return self.step(inputs, np.zeros((len(inputs), 0)))[0]

    @torch.no_grad()
    def step(self, inputs: np.ndarray, hidden: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tensors = (torch.tensor(array, dtype=torch.float32) for array in (inputs, hidden))
        outputs, after = self.net.step(*tensors)
        return outputs.numpy(), after.numpy()

    def layers(self, flat: np.ndarray | None = None) -> list[tuple[np.ndarray, np.ndarray]]:
        raise TypeError(
            f"This policy plays by your own {type(self.net.body).__name__}, whose code the kit can "
            "neither rebuild for other agents nor put in a policy's file, which holds no pickle. "
            "Keep its weights with torch.save(policy.actors[0].network.net.state_dict(), path), "
            "or the whole policy, for your own use, with pickle. A Sequential of Linear and ReLU "
            "layers can be saved, and so can the networks of memory=True and convolution=True."
        )


def _is_mlp(layers: Sequence[nn.Module] | nn.Sequential) -> bool:
    """Whether they are plain linear layers with a ReLU between each two."""
    expected = [nn.Linear, nn.ReLU] * (len(layers) // 2) + [nn.Linear]
    has_biases = all(getattr(layer, "bias", True) is not None for layer in layers)
    return [type(layer) for layer in layers] == expected and has_biases


class QNetwork(nn.Module):
    """From an agent's observation to a Q-value for each of its options, for the agents in `seats`.

    An action that is made of several choices, as in `MultiDiscrete`, is worth the sum of its parts.
    The run's settings have its `hidden`, `memory`, `layer_norm` and `small_head`. With memory,
    `last_action` also shows it the agent's own last action, which is kept before its hidden state.
    """

    def __init__(self, run: Run[Any], seats: list[int], last_action: bool = False) -> None:
        super().__init__()
        batch, settings = run.batch, run.settings
        self.seats, self.decoder = seats, batch.decoders[seats[0]]
        if self.decoder.continuous:
            raise ValueError(
                f"Q-learning compares a list of actions, but {batch.agents[seats[0]]!r} acts in "
                f"{self.decoder.space!s:.80}, which has a range of them. Use learn.ppo, or give "
                "the game a few fixed actions, as gymnasium.wrappers.DiscretizeAction does."
            )
        if resumed := run.resumed(seats, "Q-values"):
            self.preprocessor, self.layers = resumed.preprocessor, Net.from_numpy(resumed.network)
            self.first_unit = resumed.reward_unit  # of rewards, in which its values are
            self.last_action = resumed.last_action
            scale = 1 / (resumed.reward_unit or 1)
        else:
            self.preprocessor, self.first_unit = run.preprocessor(seats), 0.0
            self.last_action = self.decoder.options if last_action and settings.memory else 0
            inputs, outputs = self.last_action + self.preprocessor.size, self.decoder.options
            self.layers = Net(
                inputs, outputs, settings.hidden, settings.memory, settings.layer_norm
            )
            # The max in a target picks out noise, which could outweigh a rare reward.
            scale = 0.01 if settings.small_head else 1
        self.memory = self.layers.memory  # the width of the hidden state
        for parameter in self.layers.head.parameters():
            parameter.data *= scale
        self.first_options = torch.tensor([choice.start for choice in self.decoder.slices])

    def inputs(self, features: np.ndarray, places: Any = None) -> Tensor:
        """What the layers read. Features are [..., seat, number], unless `places` says whose."""
        places = range(len(self.seats)) if places is None else places
        return as_tensor(self.preprocessor(features, places))

    def forward(self, inputs: Tensor) -> Tensor:
        """Q-values[..., option], of a network with no memory."""
        return self.layers(inputs)

    def unroll(
        self, steps: Any, layers: Net | None = None, worlds: Any = slice(None)
    ) -> tuple[Tensor, Tensor]:
        """Q-values[time, world, seat, option], and the hidden state after each step.

        `steps` is a `Rollout` or a sample of an `EpisodeBuffer`. `layers` may be a target network.
        """
        inputs = self.inputs(steps.observations[:, worlds][:, :, self.seats])
        start = as_tensor(steps.hidden[0, worlds][:, self.seats])
        first, valid = (
            as_tensor(x[:, worlds][:, :, self.seats]) for x in (steps.first, steps.valid)
        )
        action, start = start[..., : self.last_action], start[..., self.last_action :]
        if self.last_action:
            played = as_tensor(self.decoder.one_hot(steps.actions[:, worlds][:, :, self.seats]))
            before = torch.empty_like(played)
            for t in range(len(played)):
                before[t] = action * ~first[t, ..., None]
                action = torch.where(valid[t, ..., None], played[t], action)
            inputs = torch.cat([before, inputs], -1)
        layers = layers or self.layers
        q_values, hidden = layers.unroll(inputs, start[..., : self.memory], first, valid)
        return q_values, hidden[1:]

    @torch.no_grad()
    def next_q_values(
        self, steps: Any, layers: Net | None = None, hidden: Tensor | None = None
    ) -> Tensor:
        """Likewise for the next observations. Pass `hidden` if `unroll` has already given it."""
        layers, inputs = (
            layers or self.layers,
            self.inputs(steps.next_observations[:, :, self.seats]),
        )
        if not self.memory:
            return layers(inputs)
        hidden = self.unroll(steps, layers)[1] if hidden is None else hidden
        has_joined = ~steps.first | steps.valid  # a latecomer's state is from an earlier episode
        if self.last_action:
            played = self.decoder.one_hot(steps.actions[:, :, self.seats])
            played *= steps.valid[:, :, self.seats, None]
            inputs = torch.cat([as_tensor(played), inputs], -1)
        return layers.step(inputs, hidden * as_tensor(has_joined[:, :, self.seats, None]))[0]

    def greedy(self, q_values: Tensor, masks: Tensor) -> Tensor:
        """The best legal actions[..., choice]."""
        legal = q_values.masked_fill(~masks[..., : self.decoder.options], -torch.inf)
        return torch.stack([legal[..., choice].argmax(-1) for choice in self.decoder.slices], -1)

    def value_of(self, q_values: Tensor, actions: Tensor) -> Tensor:
        """The Q-values[...] of these actions[..., choice]."""
        options = actions[..., : self.decoder.size].long() + self.first_options
        return q_values.gather(-1, options).sum(-1)

    def actor(self, reward_unit: float) -> Actor:
        """The network in NumPy, playing greedily, with its values in the game's own units."""
        network = self.layers.to_numpy()
        for part in network.layers()[-1]:
            part *= reward_unit or 1
        actor = Actor(self.preprocessor, network, self.decoder, greedy=True)
        return replace(actor, reward_unit=reward_unit, last_action=self.last_action)


def epsilon_at(epsilon: float | tuple[float, float], progress: float, decay: float = 0.5) -> float:
    """The probability of a random action: fixed, or falling for a share `decay` of the run."""
    return float(np.interp(progress, [0, decay], np.broadcast_to(epsilon, 2)))


@torch.no_grad()
def epsilon_greedy(
    networks: Sequence[QNetwork], batch: Worlds, epsilon: float, rng: np.random.Generator
) -> np.ndarray:
    """Actions[world, agent, choice]: the best, or with probability `epsilon` any legal one."""
    actions = batch.random_actions(rng)
    explores = rng.random((*batch.shape, 1)) < epsilon
    for network in networks:
        where, width = np.s_[:, network.seats], network.last_action
        state = as_tensor(batch.recall(where, width + network.memory))
        inputs = torch.cat([state[..., :width], network.inputs(batch.observations[where])], -1)
        q_values, hidden = network.layers.step(inputs, state[..., width:])
        greedy = network.greedy(q_values, as_tensor(batch.masks[where])).numpy()
        own = actions[..., : network.decoder.size]
        own[where] = np.where(explores[where], own[where], greedy)
        if width:
            hidden = torch.cat([as_tensor(network.decoder.one_hot(own[where])), hidden], -1)
        batch.remember(where, hidden.numpy())
    return actions
