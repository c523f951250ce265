"""Networks that turn one agent's own observation into its action. Playing needs only NumPy."""

import copy
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from marl_teach.agents.choosing import Sampling
from marl_teach.arena.driver import SOLO
from marl_teach.envs.base.masks import options_of
from marl_teach.envs.base.turn import current_turn, mask_to_obey
from marl_teach.learn.toolkit.batches import Worlds, stem
from marl_teach.learn.toolkit.encoding import Decoder, Encoder, VectorEncoder
from marl_teach.learn.toolkit.layers import Image, LayeredNetwork
from marl_teach.learn.toolkit.networks import Network, Normaliser, draw, softmax
from marl_teach.learn.toolkit.storage import (
    Arrays,
    SavablePolicy,
    Settings,
    space_from_json,
    space_to_json,
)

RESUMED_COUNT = 100_000  # the samples that a loaded normaliser counts as, if training goes on


@dataclass
class Preprocessor:
    """Makes a network's inputs: an agent's features, normalised, and which agent it is."""

    agents: list[str]  # that share the network
    encoder: Encoder
    normaliser: Normaliser | None = None
    identify: bool = False  # whether the agent's place among them is added, as a one-hot ID

    @property
    def size(self) -> int:
        """How many inputs the network has."""
        return self.encoder.size + self.identify * len(self.agents)

    def update(self, features: np.ndarray) -> None:
        """Let the normaliser see some more features[..., number]."""
        if self.normaliser:
            size = self.encoder.size
            self.normaliser.update(features[..., :size].reshape(-1, size))

    def __call__(self, features: np.ndarray, places: Any) -> np.ndarray:
        """Inputs[..., number]. `places` says which of the agents each row belongs to."""
        inputs = features[..., : self.encoder.size]  # a batch pads the shorter observations
        if self.normaliser:
            inputs = self.normaliser(inputs)
        if self.identify:
            places = np.broadcast_to(places, inputs.shape[:-1])
            one_hot = np.eye(len(self.agents), dtype=np.float32)[places]
            inputs = np.concatenate([inputs, one_hot], axis=-1)
        return inputs


@dataclass
class Actor:
    """One network, with how it reads observations and how its outputs become actions.

    The outputs are a score for each discrete option, and then each number of a `Box`. Any further
    outputs are for training only.
    """

    preprocessor: Preprocessor
    network: Network
    decoder: Decoder
    greedy: bool = False  # whether to take the best score, as for Q-values, and not draw by softmax
    squash: bool = False  # whether the numbers go through tanh
    reward_unit: float = 0  # what Q-values were learnt in, if not the game's own units
    newcomers: bool = True  # whether it also plays other agents whose names have the same stem
    last_action: int = 0  # how many inputs, before the others, are its own last action, one-hot

    @property
    def agents(self) -> list[str]:
        """Who plays by this network."""
        return self.preprocessor.agents

    @property
    def outputs(self) -> str:
        """What its outputs are, which decides what can train it further."""
        return "actions" if self.squash else "Q-values" if self.greedy else "logits"

    def copy_for(self, agents: list[str], places: Sequence[int], identify: bool) -> Self:
        """A copy that plays each of `agents` as this plays the agent in each of `places`."""
        actor = copy.deepcopy(self)
        inputs = actor.preprocessor
        is_unchanged = inputs.identify and list(places) == list(range(len(inputs.agents)))
        if (inputs.identify or identify) and not is_unchanged:
            (weights, biases), *others = actor.network.layers()
            size = len(weights) - inputs.identify * len(inputs.agents)
            ids = (
                weights[size:][places] if inputs.identify else np.zeros((len(agents), len(biases)))
            )
            first = np.vstack([weights[:size], ids]), biases
            actor.network = actor.network.with_layers([first, *others])
        inputs.agents, inputs.identify = agents, inputs.identify or identify
        return actor

    @property
    def state_size(self) -> int:
        """How many numbers an agent carries to its next turn: any last action, then a GRU's."""
        return self.last_action + self.network.memory

    def step(self, inputs: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The outputs and the next state[row, number], in which the caller updates the action."""
        action, hidden = state[:, : self.last_action], state[:, self.last_action :]
        outputs, hidden = self.network.step(np.hstack([action, inputs]), hidden)
        return outputs, np.hstack([action, hidden])

    def advance(self, inputs: np.ndarray, batch: Worlds, rows: np.ndarray) -> np.ndarray:
        """The outputs for some rows of a batch, which keeps any states for the next turn."""
        if not self.state_size:
            return self.network(inputs)
        where = np.unravel_index(rows, batch.shape)
        outputs, state = self.step(inputs, batch.recall(where, self.state_size))
        batch.remember(where, state)
        return outputs

    def remember_actions(self, actions: np.ndarray, batch: Worlds, rows: np.ndarray) -> None:
        """After `advance`: keep what those rows of actions[world, agent, number] play."""
        if self.last_action:
            where = np.unravel_index(rows, batch.shape)
            batch.remember(where, self.decoder.one_hot(actions[where]))

    def choose(self, outputs: np.ndarray, masks: np.ndarray, rng: np.random.Generator) -> Any:
        """Actions[row, number], as `Decoder` reads them."""
        choices, numbers = self.decide(outputs, masks)
        return np.column_stack([*(draw(p, rng) for p in choices), numbers])

    def decide(self, outputs: np.ndarray, masks: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """The probabilities[row, option] of each discrete choice, and numbers[row, number]."""
        decoder, choices = self.decoder, []
        for choice in decoder.slices:
            scores, legal = outputs[:, choice], masks[:, choice]
            if self.greedy:
                best = np.where(legal, scores, -np.inf).argmax(axis=1)
                choices.append((np.arange(scores.shape[1]) == best[:, None]).astype(float))
            else:
                choices.append(softmax(scores, legal))
        numbers = outputs[:, decoder.options : decoder.options + decoder.continuous]
        return choices, np.tanh(numbers) if self.squash else numbers


class NetworkPolicy(Sampling, SavablePolicy):
    """A trained network for each team. It obeys the action mask.

    From `learn.ppo`, it draws a discrete action by its probability, as it did in training, and
    plays a `Box` action without the noise that it explored with.

    If it is `recurrent`, each seat has a hidden state, which moves on whenever the policy is called
    for that seat. The kit's tools start each episode afresh; in a loop of your own, call `reset()`.

    >>> import marl_teach as mt
    >>> policy = mt.learn.ppo(mt.envs.SpreadBatch(8), steps=200).policy
    >>> observations, infos = mt.envs.Spread().reset(seed=0)
    >>> round(sum(policy.probabilities(observations["agent_0"], "agent_0").values()), 3)
    1.0
    """

    kind = "network"

    def __init__(self, actors: Sequence[Actor], seed: int | None = 0, name: str = "PPO") -> None:
        super().__init__(seed)
        self.actors, self.__name__ = list(actors), name
        self._actor_of = {agent: actor for actor in actors for agent in actor.agents}
        self.recurrent = any(actor.state_size for actor in actors)
        self._version = 2 if all(type(actor.network) is Network for actor in actors) else 3
        self.reset()

    def reset(self, seed: int | None = None) -> None:
        """Begin an episode, with nothing remembered. A `seed` makes its choices repeat."""
        super().reset(seed)
        self._states: dict[str, np.ndarray] = {}  # replaced, never changed, so a copy is separate
        self._episode: object = None  # the driver's episode that those states belong to

    def hidden_state(self, agent: Any = SOLO) -> np.ndarray:
        """What the agent remembers after its latest turn: zeros at first, and empty with no GRU."""
        return self._state(agent)[self.seat(agent)[0].last_action :].copy()

    def _state(self, agent: Any) -> np.ndarray:
        turn = current_turn.get()
        # Inside another function no reset reaches it, so it has to notice a new episode itself.
        is_stale = turn and turn.episode is not self._episode
        if is_stale or str(agent) not in self._states:
            return np.zeros(self.seat(agent)[0].state_size, np.float32)
        return self._states[str(agent)]

    def _keep(self, state: np.ndarray, agent: Any, action: Any) -> None:
        """Carry a new state, and the action that was played, to the agent's next turn."""
        actor = self.seat(agent)[0]
        if actor.last_action:
            options = options_of(actor.decoder.space, action)
            state[: actor.last_action] = actor.decoder.one_hot(options)
        if (turn := current_turn.get()) and turn.episode is not self._episode:
            self._states, self._episode = {}, turn.episode
        self._states = self._states | {str(agent): state}

    def __call__(self, observation: Any, agent: Any = SOLO, *, mask: Any = None) -> Any:
        """An action. In a loop of your own, pass any `mask` that is not in the observation."""
        outputs, state = self._step(observation, agent)
        actor, choices, numbers = self._decide(outputs, observation, agent, mask)
        action = actor.decoder([*(draw(p, self._rng)[0] for p in choices), *numbers])
        if self.recurrent:
            self._keep(state, agent, action)
        return action

    @property
    def follow(self) -> Callable[[Any, Any, Any], None] | None:
        """If it is recurrent, `follow(observation, agent, action)`, for a move made for it."""
        return self._follow if self.recurrent else None

    def _follow(self, observation: Any, agent: Any, action: Any) -> None:
        with suppress(ValueError):  # a person may be in a seat that it never learnt to play
            self(observation, agent)  # its own choice is then replaced
            self._keep(self._state(agent).copy(), agent, action)

    def act(self, batch: Worlds, rng: np.random.Generator) -> np.ndarray:
        """Actions[world, agent, number] for a whole batch of the game that it trained on."""
        actions = np.zeros((*batch.shape, batch.action_size), np.float32)
        for seat in np.flatnonzero(batch.acting.any(axis=0)):
            actor, place = self.seat(batch.agents[seat])
            inputs = actor.preprocessor(batch.observations[:, seat], place)
            rows = np.arange(batch.worlds) * len(batch.agents) + seat
            outputs = actor.advance(inputs, batch, rows)
            actions[:, seat, : actor.decoder.size] = actor.choose(
                outputs, batch.masks[:, seat], rng
            )
            actor.remember_actions(actions, batch, rows)
        return actions

    def probabilities(self, observation: Any, agent: Any = SOLO) -> dict[int, float]:
        """The probability of each action that it might play, in a `Discrete` space."""
        actor, choices, _ = self._decide(self.outputs(observation, agent), observation, agent)
        if not isinstance(actor.decoder.space, spaces.Discrete):
            raise TypeError(f"Only Discrete actions can be listed, not {actor.decoder.space}.")
        return {actor.decoder([n]): p for n, p in enumerate(choices[0][0].tolist()) if p > 0}

    def outputs(self, observation: Any, agent: Any = SOLO) -> np.ndarray:
        """What the agent's network makes of an observation: logits, or Q-values.

        Like `probabilities`, it is about the next turn, and leaves the hidden state as it is.
        """
        return self._step(observation, agent)[0]

    def _step(self, observation: Any, agent: Any) -> tuple[np.ndarray, np.ndarray]:
        """The outputs, and the state that would follow."""
        actor, place = self.seat(agent)
        try:
            features = actor.preprocessor.encoder([observation])
        except ValueError as error:
            raise ValueError(f"Is this the game that the policy trained on? {error}") from None
        inputs = actor.preprocessor(features, place)
        if not actor.state_size:
            return actor.network(inputs)[0], np.zeros(0, np.float32)
        outputs, state = actor.step(inputs, self._state(agent)[None])
        return outputs[0], state[0]

    def seat(self, agent: Any) -> tuple[Actor, int]:
        """The network that plays an agent, and the agent's place among those that share it.

        After training "cat_0" and "cat_1", it plays "cat_2" as the first and "cat_3" as the second.
        """
        # What was learnt in a Gymnasium environment, where agents have no names, can take any seat.
        name = SOLO if list(self._actor_of) == [SOLO] else str(agent)
        if actor := self._actor_of.get(name):
            return actor, actor.agents.index(name)
        alike = [actor for actor in self.actors if stem(name) == stem(actor.agents[0])]
        number = re.search(r"(\d+)\W*$", name)
        if not (number and len(alike) == 1 and alike[0].newcomers):
            raise ValueError(f"This policy learnt to play {list(self._actor_of)}, not {agent!r}.")
        return alike[0], int(number[1]) % len(alike[0].agents)

    def _decide(
        self, outputs: np.ndarray, observation: Any, agent: Any, mask: Any = None
    ) -> tuple[Actor, list[np.ndarray], np.ndarray]:
        """The actor, the probabilities[1, option] of each discrete choice, and the numbers."""
        actor = self.seat(agent)[0]
        mask = mask_to_obey(actor.decoder.space, observation, agent, mask)
        mask = np.ones(actor.decoder.options, bool) if mask is None else mask
        choices, numbers = actor.decide(outputs[None], mask[None])
        return actor, choices, numbers[0]

    def _pack(self) -> tuple[Settings, Arrays]:
        settings: Settings = {"actors": [], "name": self.__name__}
        arrays: Arrays = {}
        for n, actor in enumerate(self.actors):
            inputs, network = actor.preprocessor, actor.network
            network.layers()  # which explains, for a module of the user's, that it cannot be saved
            saved = {
                "agents": actor.agents,
                "sizes": network.sizes,
                "runs": getattr(inputs.encoder, "runs", None),
                "observations": space_to_json(inputs.encoder.space),
                "actions": space_to_json(actor.decoder.space),
                "identify": inputs.identify,
                "layer_norm": network.layer_norm,
                "greedy": actor.greedy,
                "squash": actor.squash,
            }
            if actor.reward_unit or not actor.newcomers:
                saved |= {"reward_unit": actor.reward_unit, "newcomers": actor.newcomers}
            settings["actors"].append(saved)
            if isinstance(network, LayeredNetwork):  # version 3
                saved |= {"image": network.image, "weights": list(network.weights)}
                saved["last_action"] = bool(actor.last_action)
                arrays |= {f"{name}_{n}": array for name, array in network.weights.items()}
            # Another name makes an older reader refuse it, even as a member of a mixture.
            arrays[f"dense_{n}" if "weights" in saved else f"actor_{n}"] = network.parameters
            if inputs.normaliser:
                arrays[f"units_{n}"] = np.array([inputs.normaliser.shift, inputs.normaliser.scale])
        return settings, arrays

    @classmethod
    def _unpack(cls, settings: Settings, arrays: Arrays, seed: int | None) -> Self:
        actors = []
        for n, saved in enumerate(settings["actors"]):
            if "name" not in settings:
                saved = _from_version_1(saved)
            encoder = Encoder(space_from_json(saved["observations"]))
            if saved["runs"] is not None:
                encoder = VectorEncoder(encoder.space, [(a, b) for a, b in saved["runs"]])
            inputs = Preprocessor(list(map(str, saved["agents"])), encoder, None, saved["identify"])
            if f"units_{n}" in arrays:
                inputs.normaliser = Normaliser(encoder.has_units)
                inputs.normaliser.shift, inputs.normaliser.scale = arrays[f"units_{n}"]
                inputs.normaliser.mean[:] = inputs.normaliser.shift
                inputs.normaliser.variance[:] = inputs.normaliser.scale.astype(float) ** 2
                inputs.normaliser.count = RESUMED_COUNT
            parameters = arrays[f"dense_{n}" if "weights" in saved else f"actor_{n}"]
            network = Network(saved["sizes"], parameters.astype(np.float32), saved["layer_norm"])
            if "weights" in saved:
                own = {name: arrays[f"{name}_{n}"].astype(np.float32) for name in saved["weights"]}
                network = LayeredNetwork(network, own, saved["image"] and Image(*saved["image"]))
            decoder = Decoder(space_from_json(saved["actions"]))
            actor = Actor(inputs, network, decoder, saved["greedy"], saved["squash"])
            actor.reward_unit = float(saved.get("reward_unit", 0))
            actor.newcomers = bool(saved.get("newcomers", True))
            actor.last_action = decoder.options if saved.get("last_action") else 0
            ones = inputs(np.ones((1, encoder.size)), 0), np.ones((1, actor.state_size))
            trial = actor.step(*ones)[0][0]
            if len(trial) < decoder.options + decoder.continuous or not np.isfinite(trial).all():
                raise ValueError("its network does not give a number for each action")
            actors.append(actor)
        return cls(actors, seed, str(settings.get("name", "PPO")))

    def __repr__(self) -> str:
        return f"<NetworkPolicy with a network for each of {[a.agents for a in self.actors]}>"


def _from_version_1(saved: Settings) -> Settings:
    """Version 1 held only PPO's actors for the particle games, with discrete actions."""
    size = saved["sizes"][0] - sum(stop - start for start, stop in saved["runs"]) // 2
    return saved | {
        "observations": space_to_json(spaces.Box(-np.inf, np.inf, (size,))),
        "actions": space_to_json(spaces.Discrete(saved["sizes"][-1])),
        **dict.fromkeys(["identify", "layer_norm", "greedy", "squash"], False),
    }
