"""AlphaZero's policy: the network, the tree search that it guides, and the player made of both.

It needs only NumPy, so a saved policy plays and searches without PyTorch. `learn/alphazero.py`
trains it.

Turns need not alternate, and any move may be rewarded. So the search passes a value around as the
first seat's, and each node multiplies that by its `sign` to see it as its own player does.
"""

import itertools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Self

import numpy as np
from gymnasium import Space, spaces

from marl_teach.agents.choosing import NO_MOVE
from marl_teach.agents.model import GameModel
from marl_teach.envs.base.game_state import GameState
from marl_teach.envs.base.masks import action_from, allowed_options, choice_sizes
from marl_teach.envs.base.turn import mask_to_obey
from marl_teach.learn.toolkit.encoding import MAX_INPUTS, MAX_OUTPUTS, Encoder
from marl_teach.learn.toolkit.networks import Network, Normaliser, softmax
from marl_teach.learn.toolkit.storage import (
    Arrays,
    SavablePolicy,
    Settings,
    space_from_json,
    space_to_json,
)
from marl_teach.learn.toolkit.two_player_game import zero_sum_reward
from marl_teach.runtime.arguments import pick_seed, require_count
from marl_teach.runtime.seeds import policy_rng

MOST_PIECES = 32  # a whole number with no more values than this is read as a kind of piece

Move = Any  # a `Discrete` action, or for any other space a tuple of options


class PolicyValueNetwork(SavablePolicy):
    """One network for both seats. Called as a policy, it plays the move with the highest prior.

    It reads the mover's observation and seat. It writes a logit for each move and then a value,
    which is for the mover: half of its return less its rival's, so 1 for a sure win in a game
    whose rewards are 1 and -1.
    """

    kind = "alphazero"
    network: Network
    c_puct = 1.5  # how far a search follows the priors, against the values that it has found
    untried_value: float | None = None  # a new move's Q; with None, the value of its state

    def __init__(
        self, agents: Sequence[Any], observations: Sequence[Space[Any]], actions: Sequence[Any]
    ) -> None:
        self.__name__ = "AlphaZero's network"
        self.agents, self.action_spaces = [str(agent) for agent in agents], list(actions)
        self.encoders = [Encoder(_as_pieces(space)) for space in observations]
        self._seats_see_alike = all(space == observations[0] for space in observations)
        self.output_of = [{move: n for n, move in enumerate(_every_move(a))} for a in actions]
        self.inputs = max(encoder.size for encoder in self.encoders) + 1
        self.logits = max(map(len, self.output_of))
        has_units = np.zeros(self.inputs, bool)
        for encoder in self.encoders:
            has_units[: encoder.size] |= encoder.has_units
        self.normaliser = Normaliser(has_units)
        self.unit = 1.0  # the value that an output of 1 stands for
        self.select: Callable[[SearchNode, float], int] = puct  # how a search chooses a move

    @classmethod
    def for_game(cls, env: Any) -> Self:
        """One that fits a game's spaces. It has no `network` yet."""
        agents = env.possible_agents
        return cls(agents, [*map(env.observation_space, agents)], [*map(env.action_space, agents)])

    def __call__(self, observation: Any, agent: Any) -> Any:
        """An action, with no search."""
        [move] = self.probabilities(observation, agent)
        space = self.action_spaces[self._seat(agent)]
        return move if isinstance(space, spaces.Discrete) else action_from(space, iter(move))

    def priors(self, observation: Any, agent: Any) -> dict[Move, float]:
        """How much the network likes each legal move. They add up to 1."""
        seat = self._seat(agent)
        space, outputs = self.action_spaces[seat], self._outputs(observation, seat)
        moves = _legal_moves(space, mask_to_obey(space, observation, agent))
        if not moves:
            raise ValueError(NO_MOVE)
        logits = outputs[None, [self.output_of[seat][move] for move in moves]]
        priors = softmax(logits, np.ones(logits.shape, bool))[0]
        return dict(zip(moves, priors.tolist(), strict=True))

    def probabilities(self, observation: Any, agent: Any) -> dict[Move, float]:
        """The one move that it plays. This lets `mt.find_loss` be exact."""
        priors = self.priors(observation, agent)
        return {max(priors, key=priors.__getitem__): 1.0}

    def value(self, observation: Any, agent: Any) -> float:
        """What it expects for `agent`, whose turn it is."""
        return self.unit * math.tanh(self._outputs(observation, self._seat(agent))[-1])

    def reset(self, seed: int | None = None) -> None:
        """Before an episode. The network has no memory and draws no lots, so nothing changes."""

    def player(
        self, game: Any, simulations: int = 50, seed: int = 0, *, peek: bool = False
    ) -> "AlphaZeroPlayer":
        """A policy that searches with this network. `game` is the very environment being played.

        A game with hidden cards or a secret move is refused, unless `peek=True` lets it cheat.
        """
        return AlphaZeroPlayer(self, game, simulations, seed, peek)

    def require_fit(self, env: Any) -> None:
        """Refuse a game whose players or spaces are not those that it trained on."""
        other = self.for_game(env)
        sizes = [[encoder.size for encoder in each.encoders] for each in (self, other)]
        if (self.agents, self.output_of, sizes[0]) != (other.agents, other.output_of, sizes[1]):
            raise ValueError(
                f"This is not the game that the network trained on, in which {self.agents} saw "
                f"{self.encoders[0].space!s:.120} and played {self.action_spaces[0]!s:.60}. "
                "Train one for it, with learn.alphazero(env)."
            )

    def evaluate(self, states: Sequence[GameState]) -> list[tuple[list[Move], list[float], float]]:
        """For each of many states: its moves, their priors, and its value in `unit`s."""
        moves = [state.moves() for state in states]
        features, masks, legal = self.encode(states, moves)
        outputs = self.network(self.normaliser(features))
        priors = iter(softmax(outputs[:, :-1], masks)[legal].tolist())
        return [
            (each, list(itertools.islice(priors, len(each))), value)
            for each, value in zip(moves, np.tanh(outputs[:, -1]).tolist(), strict=True)
        ]

    def encode(
        self, states: Sequence[GameState], moves: Sequence[Sequence[Move]]
    ) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray]]:
        """Features[state, input], masks[state, logit], and where in those each move is, in turn."""
        seats = [state.player() for state in states]
        rows = np.repeat(np.arange(len(states)), [len(each) for each in moves])
        outputs = [self.output_of[s][m] for s, each in zip(seats, moves, strict=True) for m in each]
        legal, masks = (rows, np.array(outputs)), np.zeros((len(states), self.logits), bool)
        masks[legal] = True

        features = np.zeros((len(states), self.inputs), np.float32)
        features[:, -1] = seats
        observe = type(states[0]).observations
        if self._seats_see_alike:
            features[:, :-1] = self.encoders[0](observe(states))
            return features, masks, legal
        for seat in set(seats):
            mine = [row for row, each in enumerate(seats) if each == seat]
            encoder = self.encoders[seat]
            features[mine, : encoder.size] = encoder(observe([states[row] for row in mine]))
        return features, masks, legal

    def _seat(self, agent: Any) -> int:
        if str(agent) not in self.agents:
            raise ValueError(f"This policy learnt to play {self.agents}, not {agent!r}.")
        return self.agents.index(str(agent))

    def _outputs(self, observation: Any, seat: int) -> np.ndarray:
        features, encoder = np.zeros((1, self.inputs), np.float32), self.encoders[seat]
        try:
            features[:, : encoder.size], features[:, -1] = encoder([observation]), seat
        except ValueError as error:
            raise ValueError(f"Is this the game that the policy trained on? {error}") from None
        return self.network(self.normaliser(features))[0]

    def _pack(self) -> tuple[Settings, Arrays]:
        settings: Settings = {
            "agents": self.agents,
            "observations": [space_to_json(encoder.space) for encoder in self.encoders],
            "actions": [space_to_json(space) for space in self.action_spaces],
            "sizes": self.network.sizes,
            "unit": self.unit,
        }
        for name in ("c_puct", "untried_value"):  # a file has these only if they were changed
            if getattr(self, name) != getattr(PolicyValueNetwork, name):
                settings[name] = getattr(self, name)
        units = np.array([self.normaliser.shift, self.normaliser.scale])
        return settings, {"parameters": self.network.parameters, "units": units}

    @classmethod
    def _unpack(cls, settings: Settings, arrays: Arrays, seed: int | None) -> Self:
        seen = [space_from_json(each) for each in settings["observations"]]
        played = [space_from_json(each) for each in settings["actions"]]
        policy = cls(settings["agents"], seen, played)
        policy.network = Network(settings["sizes"], arrays["parameters"].astype(np.float32))
        policy.normaliser.shift, policy.normaliser.scale = arrays["units"]
        policy.unit = float(settings["unit"])
        policy.c_puct = float(settings.get("c_puct", cls.c_puct))
        if settings.get("untried_value") is not None:
            policy.untried_value = float(settings["untried_value"])
        trial = policy.network(policy.normaliser(np.ones((1, policy.inputs))))[0] * policy.unit
        if len(trial) != policy.logits + 1 or not np.isfinite(trial).all() or policy.unit <= 0:
            raise ValueError("its network does not give a number for each move, and a value")
        if not len(policy.agents) == len(seen) == len(played) == 2:
            raise ValueError("it is not for two players")
        return policy

    def __repr__(self) -> str:
        return f"<PolicyValueNetwork for {self.agents}. Its .player(game=env) searches>"


def _as_pieces(space: Any) -> Any:
    """On a board a 2 is another piece, and not twice a 1. So small whole numbers become one-hot."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, _as_pieces(part)) for key, part in space.items()])
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple(map(_as_pieces, space))
    if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.integer) and space.shape:
        kinds = space.high.astype(float) - space.low + 1
        if 2 < kinds.max() <= MOST_PIECES and kinds.sum() <= MAX_INPUTS / 4:
            return spaces.MultiDiscrete(kinds.astype(int), start=space.low)
    return space


def _every_move(space: Any) -> list[Move]:
    if math.prod(choice_sizes(space)) > MAX_OUTPUTS:
        raise ValueError(
            f"AlphaZero's network has an output for each move, and {space!s:.80} has over "
            f"{MAX_OUTPUTS:,}. Split a move over several turns, or use agents.MCTS(game=env)."
        )
    return _legal_moves(space, None)


def _legal_moves(space: Any, mask: np.ndarray | None) -> list[Move]:
    allowed = allowed_options(space, mask)
    if isinstance(space, spaces.Discrete):
        return [int(space.start) + option for option in allowed[0]]
    return list(itertools.product(*allowed))


# The search


class SearchNode:
    """A state. Once it is expanded, each move has a prior P, visits N and a mean value Q."""

    __slots__ = ("children", "is_over", "moves", "n", "p", "q", "reward", "sign", "state", "value")

    def __init__(self, state: GameState) -> None:
        self.state, self.is_over = state, state.is_over()
        self.reward = zero_sum_reward(state)  # of the move that led here
        self.sign = -1 if state.player() else 1
        self.moves: list[Move] = []
        self.value = 0.0  # the network's, for the player to move; once the game is over it is 0

    def expand(self, moves: list[Move], priors: list[float], value: float, untried: float) -> None:
        """Take the network's priors and value. Until a move is tried, its Q is `untried`."""
        self.moves, self.p, self.value = moves, priors, value
        self.n, self.q = [0] * len(moves), [untried] * len(moves)
        self.children: dict[Hashable, SearchNode] = {}

    def child(self, index: int) -> "SearchNode":
        """Where a move leads. Dice are rolled again each time, so that Q is a mean over them."""
        if index in self.children:
            return self.children[index]
        child = SearchNode(self.state.play(self.moves[index]))
        key = (index, child.state.key(), child.reward) if child.state.by_chance else index
        return self.children.setdefault(key, child)

    def most_visited(self) -> int:
        """The search's choice."""
        return max(range(len(self.moves)), key=lambda index: (self.n[index], self.q[index]))


def puct(node: SearchNode, c_puct: float) -> int:
    """The move with the highest Q + c P sqrt(the state's visits) / (1 + N)."""
    c = c_puct * math.sqrt(1 + sum(node.n))  # the visit that expanded it counts
    scores = [q + c * p / (1 + n) for q, p, n in zip(node.q, node.p, node.n)]  # noqa: B905
    return scores.index(max(scores))


Path = list[tuple[SearchNode, int, SearchNode]]  # each node, the move chosen, and where it led


def search(roots: Sequence[SearchNode], network: PolicyValueNetwork, simulations: int) -> None:
    """Grow a tree from each root. They grow in step, so that the network sees a batch of leaves."""
    expand(roots, network)
    for _ in range(simulations):
        paths = [path_to_leaf(root, network) for root in roots]
        expand([path[-1][-1] for path in paths], network)
        for path in paths:
            back_up(path, network.unit)


def path_to_leaf(node: SearchNode, network: PolicyValueNetwork) -> Path:
    """Go down by PUCT to a leaf: a state that the network has not seen, or the end of the game."""
    path = []
    while node.moves:
        index = network.select(node, network.c_puct)
        child = node.child(index)
        path.append((node, index, child))
        node = child
    return path


def expand(nodes: Sequence[SearchNode], network: PolicyValueNetwork) -> None:
    """Ask the network about those that are new. This takes the place of a random rollout."""
    new = [node for node in nodes if not node.moves and not node.is_over]
    if new:
        evaluations = network.evaluate([node.state for node in new])
        for node, (moves, priors, value) in zip(new, evaluations, strict=True):
            untried = value if network.untried_value is None else network.untried_value
            node.expand(moves, priors, value, untried)


def back_up(path: Path, unit: float) -> None:
    """Add the leaf's value, and the rewards on the way to it, to each mean on the path."""
    leaf = path[-1][-1]
    value = leaf.sign * leaf.value
    for node, index, child in reversed(path):
        value += child.reward / unit
        node.n[index] += 1
        node.q[index] += (node.sign * value - node.q[index]) / node.n[index]


# Playing


class AlphaZeroPlayer:
    """Searches with a network, and plays the move that it visited most. `.player()` makes one."""

    has_memory = False  # so an undo need not show it the game again

    def __init__(
        self, network: PolicyValueNetwork, game: Any, simulations: int, seed: int, peek: bool
    ) -> None:
        self.network, self.simulations = network, require_count("simulations", simulations)
        self.__name__ = f"AlphaZero, {self.simulations} simulations"
        self.peek, self._model = peek, GameModel("AlphaZero", game, peek=peek)
        self._own_seed = self._seed = pick_seed(seed)  # for any dice
        if game is not None:
            network.require_fit(game)

    def reset(self, seed: int | None = None) -> None:
        """Before an episode. With a `seed`, the search's dice follow from that and from its own."""
        if seed is not None:
            self._seed = int(policy_rng(self._own_seed, seed).integers(2**31))

    def __call__(self, observation: Any, agent: Any) -> Any:
        """An action. Within an episode, it is always the same one in the same state."""
        [move] = self.probabilities(observation, agent)
        return self._model.action(agent, move)

    def probabilities(self, observation: Any, agent: Any) -> dict[Move, float]:
        """The one move that it plays. This lets `mt.find_loss` be exact."""
        root = self._search(observation, agent)
        return {root.moves[root.most_visited()]: 1.0}

    def priors(self, observation: Any, agent: Any) -> dict[Move, float]:
        """How much the network likes each move, before any search."""
        with self._model.searching(observation, agent, self._seed) as state:
            moves, priors, _ = self.network.evaluate([state])[0]
        return dict(zip(moves, priors, strict=True))

    def visits(self, observation: Any, agent: Any) -> dict[Move, int]:
        """How many of the simulations went to each move."""
        root = self._search(observation, agent)
        return dict(zip(root.moves, root.n, strict=True))

    def values(self, observation: Any, agent: Any) -> dict[Move, float]:
        """Each move's Q. One that the search passed over is given a single visit."""
        root = self._search(observation, agent, try_all=True)
        return {move: q * self.network.unit for move, q in zip(root.moves, root.q, strict=True)}

    def _search(self, observation: Any, agent: Any, try_all: bool = False) -> SearchNode:
        with self._model.searching(observation, agent, self._seed) as state:
            root = SearchNode(state)
            search([root], self.network, self.simulations)
            for index, visits in enumerate(root.n):
                if try_all and not visits:
                    child = root.child(index)
                    expand([child], self.network)
                    back_up([(root, index, child)], self.network.unit)
        return root
