"""What PPO learns: networks that turn one agent's own observation into its action."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from marl_teach.learn.neural.network import Network, softmax
from marl_teach.learn.storage import Arrays, SavablePolicy, Settings
from marl_teach.runtime.arguments import generator

GAIN = 3.0  # inputs are scaled up by this, so that small weights can already make firm choices
BLUR = 0.3  # an arrow much shorter than this hardly has a direction


@dataclass
class Actor:
    """One network, and the agents that share it."""

    agents: list[str]
    network: Network
    runs: list[tuple[int, int]]  # where each run of interchangeable (x, y) arrows starts and stops

    @property
    def size(self) -> int:
        """How many numbers an observation has."""
        return self.network.sizes[0] - count_arrows(self.runs)

    def features(self, observations: np.ndarray) -> np.ndarray:
        """Observations[..., number] as the network sees them. Two changes speed up its learning.

        Which landmark is listed first makes no difference to the game, so a run is sorted nearest
        first, which leaves one order to learn. And each arrow is split into its direction, which
        says where to push, and its length, which says what to go for. The lengths go at the end.
        """
        # A batch pads the shorter observations, hence the slice.
        numbers = observations[..., : self.size].reshape(-1, self.size).astype(np.float32)
        rows, lengths = np.arange(len(numbers))[:, None], []
        for start, stop in self.runs:
            x, y = numbers[:, start:stop:2], numbers[:, start + 1 : stop : 2]
            length = np.sqrt(x * x + y * y)
            order = length.argsort(axis=1) + rows * length.shape[1]  # as indices for take()
            x[:], y[:] = (x / (length + BLUR)).take(order), (y / (length + BLUR)).take(order)
            lengths.append(length.take(order) - 0.8)  # less a typical length, to centre it
        return GAIN * np.hstack([numbers, *lengths]).reshape(*observations.shape[:-1], -1)

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        """[sample, action], for features[sample, number]."""
        return softmax(self.network(features))


def count_arrows(runs: list[tuple[int, int]]) -> int:
    """How many (x, y) the runs hold, which is how many lengths `features` adds."""
    return sum(stop - start for start, stop in runs) // 2


def sample(probabilities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One action for each row of probabilities."""
    edges = probabilities.T.cumsum(axis=0)
    return (edges[:-1] < rng.random(len(probabilities))).sum(axis=0)


class NetworkPolicy(SavablePolicy):
    """A policy from `learn.ppo`. It draws each action by its probability, as it did in training.

    >>> import marl_teach as mt
    >>> policy = mt.learn.ppo(mt.envs.SpreadBatch(8), steps=200).policy
    >>> observations, infos = mt.envs.Spread().reset(seed=0)
    >>> round(sum(policy.probabilities(observations["agent_0"], "agent_0").values()), 3)
    1.0
    """

    kind = "network"
    __name__ = "PPO"

    def __init__(self, actors: Sequence[Actor], seed: int | None = 0) -> None:
        self.actors, self._rng = list(actors), generator(seed)
        self._actor_of = {agent: actor for actor in actors for agent in actor.agents}

    def __call__(self, observation: Any, agent: str) -> int:
        """An action, drawn by its probability."""
        return int(sample(self._probabilities(observation, agent), self._rng)[0])

    def probabilities(self, observation: Any, agent: str) -> dict[int, float]:
        """The chance of each action."""
        return dict(enumerate(self._probabilities(observation, agent)[0].tolist()))

    def _probabilities(self, observation: Any, agent: str) -> np.ndarray:
        if agent not in self._actor_of:
            raise ValueError(f"This policy learnt to play {list(self._actor_of)}, not {agent!r}.")
        actor = self._actor_of[agent]
        size = actor.size
        if np.shape(observation) != (size,) or not np.isfinite(observation).all():
            raise ValueError(
                f"This policy learnt from observations of {size} finite numbers, but got one of "
                f"shape {np.shape(observation)}. Use the game and the counts that it trained on."
            )
        return actor.probabilities(actor.features(np.asarray(observation)[None]))

    def _pack(self) -> tuple[Settings, Arrays]:
        actors = [
            {"agents": a.agents, "sizes": a.network.sizes, "runs": a.runs} for a in self.actors
        ]
        arrays = {f"actor_{n}": actor.network.parameters for n, actor in enumerate(self.actors)}
        return {"actors": actors}, arrays

    @classmethod
    def _unpack(cls, settings: Settings, arrays: Arrays, seed: int | None) -> Self:
        actors = []
        for n, saved in enumerate(settings["actors"]):
            network = Network(saved["sizes"], arrays[f"actor_{n}"].astype(np.float32))
            runs = [(int(start), int(stop)) for start, stop in saved["runs"]]
            actors.append(Actor([str(agent) for agent in saved["agents"]], network, runs))
            trial = actors[-1].features(np.ones((1, actors[-1].size)))
            if not np.isfinite(network(trial)).all():
                raise ValueError("its network does not give numbers")
        return cls(actors, seed)

    def __repr__(self) -> str:
        return f"<NetworkPolicy with a network for each of {[a.agents for a in self.actors]}>"
