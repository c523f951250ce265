"""AlphaZero (Silver and others, 2017 and 2018): a search teaches the network that guides it.

    one network gives (p, v) = f(s): a prior for each move, and the value of the state
    repeat:
        in every game, run a tree search that f guides, and play a move             `SelfPlay.move`
        when a game ends, keep each state s, its visit shares pi and the result z   `examples`
        move f down the gradient of (z - v)^2 - pi . log p                          `losses`

A saved policy searches too, so the search is in `toolkit/policy_value.py`. `select=` replaces its
rule, PUCT. The short version of all this is in notebooks/26_alphazero.ipynb.

Departures from the paper, most to make a laptop enough, each with the setting that undoes it:

    games open with a few random moves, or the network
      forgets the lines that it has stopped playing         opening=0
    symmetric games are learnt too, as in AlphaGo Zero      symmetries=False
    z is averaged with the search's less noisy value        search_value=0
    an untried move is worth what its state is              untried_value=0
    the tree under a move is kept, as in AlphaGo Zero       reuse_tree=False
    the search explores a little more                       c_puct=1.25
    the noise is scaled to the number of legal moves        dirichlet_alpha=0.3
    moves are sampled for two thirds of a usual game        sampled_moves=30
    AdamW, and not stochastic gradient descent              optimiser=torch.optim.SGD
    a strong weight decay                                   weight_decay=0.0001
    the learning rate falls evenly to 0                     anneal=False
    the gradient is clipped                                 max_norm=inf

No setting gives the paper's residual network: a policy is saved as a small MLP, in NumPy. The
paper's SGD also has momentum, and its learning rate falls in steps.
"""

import copy
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Annotated, Any

import numpy as np
import torch
from torch import Tensor, nn

from marl_teach.learn.toolkit import (
    LONGEST_GAME,
    TRAINING_SEEDS,
    AlphaZeroPlayer,
    Amount,
    Monitor,
    Move,
    PolicyValueNetwork,
    ReplayBuffer,
    Samples,
    SearchNode,
    Training,
    TwoPlayerGame,
    Width,
    descend,
    expand,
    from_numpy,
    mlp,
    open_for_self_play,
    policy_of,
    puct,
    read_settings,
    returns_to_go,
    search,
    seeded,
    step_limit,
    to_numpy,
)

POINTS = 12  # on the curve
RECENT = 21  # the curve's losses and episode length are means of so many
HIDDEN = 256
ADAMW = partial(torch.optim.AdamW, fused=True)


@dataclass(frozen=True)
class Settings:
    """What `alphazero` takes as keywords. None means that it is chosen to suit the game."""

    simulations: Annotated[int, 1, 10_000] = 32  # for each move of self-play
    worlds: Annotated[int, 1, 4096] | None = None  # games in step: 64, or 16 if they are copied
    select: Callable[[SearchNode, float], int] = puct  # from a node and c_puct to a move's index
    c_puct: Annotated[float, 0, 1000] = 1.5  # the weight of the priors, against the values found
    untried_value: Annotated[float, -1, 1] | None = None  # a new move's Q; None is its state's v
    reuse_tree: bool = True  # whether a search goes on from the tree under the last move
    noise: float = 0.25  # the share of the root's priors that is Dirichlet noise
    dirichlet_alpha: Annotated[float, 0.001, 1000] | None = None  # if small, on few of the moves
    sampled_moves: Annotated[int, 0, LONGEST_GAME] | None = None  # those played at temperature 1
    opening: float = 0.5  # the most random moves that open a game, as a share of its usual length
    symmetries: bool = True  # whether each game is also learnt turned and mirrored
    search_value: float = 0.5  # the search's share of the value target
    hidden: Width | None = None  # units in each of the two hidden layers: 256, or those of `init`
    learning_rate: float = 2e-3
    anneal: bool = True  # whether the learning rate falls evenly to 0
    weight_decay: float = 0.1
    max_norm: Amount = 10  # of a gradient
    optimiser: Callable[..., torch.optim.Optimizer] = ADAMW
    updates: Annotated[int, 1, 1000] = 4  # gradient steps after each move of all the worlds
    minibatch: Samples = 256  # states in each
    capacity: Annotated[int, 1, 10**7] = 60_000  # how many states the replay buffer holds


# The network: in PyTorch to train, and as a `PolicyValueNetwork`, in NumPy, to search with.


def new_network(game: TwoPlayerGame, hidden: int) -> tuple[PolicyValueNetwork, nn.Sequential]:
    """A network with even priors and a value of 0. Its outputs are the logits, then the value."""
    network = PolicyValueNetwork.for_game(game.env)
    features, _, _ = network.encode(game.states, [state.moves() for state in game.states])
    network.normaliser.update(features)
    layers = mlp([network.inputs, hidden, hidden, network.logits + 1])
    for parameter in layers[-1].parameters():
        nn.init.zeros_(parameter)
    network.network, network.unit = to_numpy(layers), game.largest_return or 1.0
    return network, layers


def continued_network(
    game: TwoPlayerGame, init: Any, hidden: int | None
) -> tuple[PolicyValueNetwork, nn.Sequential]:
    """A copy of the network of an earlier run."""
    earlier = policy_of(init)
    if not isinstance(earlier, PolicyValueNetwork):
        raise TypeError(f"init is a result or a policy from learn.alphazero, not {init!r:.80}.")
    earlier.require_fit(game.env)
    width = earlier.network.sizes[1]
    if hidden not in (None, width):
        raise ValueError(f"init has hidden={width}, and not {hidden}. Leave hidden out.")
    return copy.copy(earlier), from_numpy(earlier.network)


# The loss


def losses(outputs: Tensor, masks: Tensor, pi: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
    """The cross-entropy from the search's policy to the priors, and the value's squared error."""
    log_p = outputs[:, :-1].masked_fill(~masks, -1e9).log_softmax(dim=1)
    v = outputs[:, -1].tanh()
    return -(pi * log_p).sum(dim=1).mean(), (z - v).square().mean()


# Self-play


class SelfPlay:
    """One game under way, which begins a few random moves in."""

    def __init__(self, game: TwoPlayerGame, settings: Settings) -> None:
        self.game, self.settings = game, settings
        longest_opening = round(settings.opening * game.length)
        opening = game.random_trajectory(game.rng.randint(0, longest_opening))
        if opening[-1][0].is_over():
            opening.pop()
        self.trajectory = opening[:-1]  # each state so far, with the move made there
        self.root = SearchNode(opening[-1][0])
        # What each search found: the legal moves, their shares of the visits, and the best one's Q.
        self.moves: list[list[Move]] = []
        self.pi: list[np.ndarray] = []
        self.q: list[float] = []

    @property
    def is_over(self) -> bool:
        """Whether it has ended, or has gone on too long."""
        return self.root.is_over or len(self.trajectory) >= LONGEST_GAME

    def add_noise(self, rng: np.random.Generator) -> None:
        """Raise the priors of a few moves at random, so that the search looks at those too."""
        root, share = self.root, self.settings.noise
        alpha = self.settings.dirichlet_alpha or min(1, 10 / self.game.branching)
        noise = rng.dirichlet([alpha] * len(root.p)).tolist()
        root.p = [(1 - share) * p + share * eta for p, eta in zip(root.p, noise, strict=True)]

    def move(self, unit: float) -> None:
        """After a search: move in proportion to the visits at first, and later greedily."""
        root, index = self.root, self.root.most_visited()
        self.moves.append(root.moves)
        self.pi.append(np.divide(root.n, sum(root.n)))
        self.q.append(root.q[index] * unit)

        sampled = self.settings.sampled_moves
        if len(self.trajectory) < (2 / 3 * self.game.length if sampled is None else sampled):
            [index] = self.game.rng.choices(range(len(root.n)), root.n)
        self.trajectory.append((root.state, root.moves[index]))
        child = root.child(index)
        self.root = child if self.settings.reuse_tree else SearchNode(child.state)


def examples(played: SelfPlay, network: PolicyValueNetwork) -> dict[str, np.ndarray]:
    """What a finished game teaches: for each state that was searched, the targets pi and z."""
    settings, count = played.settings, len(played.pi)
    trajectory = [*played.trajectory, (played.root.state, None)]
    states = [state for state, _ in played.trajectory[-count:]]
    signs = [-1 if state.player() else 1 for state in states]
    results = np.multiply(signs, returns_to_go(trajectory)[-count:])  # each for the player to move
    z = (1 - settings.search_value) * results + settings.search_value * np.array(played.q)
    network.unit = max(network.unit, float(abs(results).max()))

    moves = played.moves[:]
    images = played.game.symmetric(trajectory) if settings.symmetries else []
    for image, symmetry in images:
        states += image[-count - 1 : -1]
        moves += [[symmetry[move] for move in legal] for legal in played.moves]
    features, masks, places = network.encode(states, moves)
    copies = 1 + len(images)
    pi = np.zeros(masks.shape, np.float32)
    pi[places] = np.concatenate(played.pi * copies)
    inputs = network.normaliser(features)
    return {"inputs": inputs, "masks": masks, "pi": pi, "z": np.tile(z, copies)}


# The loop


class AlphaZeroTraining(Training[PolicyValueNetwork]):
    """What `alphazero` returns: a trainer's usual result, and `player`."""

    def player(
        self, game: Any, simulations: int = 50, seed: int = 0, *, peek: bool = False
    ) -> AlphaZeroPlayer:
        """A policy that searches with the network. `game` is the very environment being played."""
        return self.policy.player(game, simulations, seed, peek=peek)


def alphazero(
    env: Any,
    steps: int | None = None,
    seed: int | None = 0,
    *,
    seconds: float | None = None,
    show: bool = True,
    peek: bool = False,
    init: Any = None,
    fixed: None = None,
    checkpoints: int = 0,
    callback: Callable[[Training[Any]], Any] | None = None,
    **keywords: Any,
) -> AlphaZeroTraining:
    """Learn a board game for two rivals from its rules alone, by search and self-play.

    `env` is an AEC environment, its class, a function that makes one or a registered id. It may
    have extra turns, dice and rewards along the way, but nothing hidden: the search would see it,
    so such a game is refused unless `peek=True`. Each side plays for its return less the other's.

    The search tries its moves on a copy, as `agents.MCTS(game=env)` does. A game that has a
    `game_state()` trains many times more quickly (see `envs.GameState`).

    Training ends after `steps` moves of self-play, or after `seconds`. With neither, a longer game
    gets more moves: at most 150,000, or 10,000 if it has to be copied. Only a count of steps
    repeats exactly. `init` is a result or a policy to go on from, `checkpoints` is how many
    policies to keep from along the way, and `callback` is shown the run at each point of the curve.
    `fixed` is refused. `Settings` explains the other keywords, such as `simulations`, `worlds`,
    `noise`, `opening`, `search_value`, `hidden`, `learning_rate`, `updates` and `minibatch`.
    `select(node, c_puct)` is a rule of your own for the search. It reads the lists `node.q`, `.p`
    and `.n`, and returns an index. A policy's file holds no code, so a loaded one uses PUCT.

    It finds the symmetries of a square board, or of a row of columns, by trying them. A game may
    list others as `symmetries`, each saying what every action becomes: `[[2, 1, 0, 5, 4, 3]]`
    mirrors two rows of three.

    The `.policy` is the network alone. `.player(game=env, simulations=50)` searches with it, and is
    far stronger; a loaded policy has that method too. The `.curve` has the network's own return
    against random play, the two losses, and the episode length.

    >>> from marl_teach import envs
    >>> nim = envs.Nim(heaps=(1, 3))
    >>> player = alphazero(nim, steps=200).player(game=nim, simulations=50)
    >>> nim.reset()
    >>> nim.action_names[player(nim.observe("player_0"), "player_0")]
    'heap 1 down to 1'
    """
    settings = read_settings("alphazero", Settings, keywords)
    if fixed:
        raise ValueError(
            "AlphaZero takes no fixed=: its search plays both sides, and so prepares for the best "
            "reply, not for one opponent's. learn.ppo(env, fixed=...) trains against a policy."
        )
    with (
        seeded(seed) as rng,
        open_for_self_play(env, int(rng.integers(TRAINING_SEEDS)), peek) as game,
    ):
        if init is None:
            network, layers = new_network(game, settings.hidden or HIDDEN)
        else:
            network, layers = continued_network(game, init, settings.hidden)
        network.c_puct, network.untried_value = settings.c_puct, settings.untried_value
        network.select = settings.select
        optimiser = settings.optimiser(layers.parameters(), weight_decay=settings.weight_decay)
        buffer = ReplayBuffer(settings.capacity)
        worlds = settings.worlds or (16 if game.is_copied else 64)
        playing = [SelfPlay(game, settings) for _ in range(worlds)]
        recent_losses: deque[list[float]] = deque(maxlen=RECENT)
        recent_lengths: deque[int] = deque(maxlen=RECENT)

        def measures() -> dict[str, float]:
            found = {"return against random play": game.against_random(network.evaluate)}
            if recent_losses:
                found["policy loss"], found["value loss"] = np.mean(recent_losses, axis=0)
            return found

        usual = min(2000 + round(250 * game.length**2), 10_000 if game.is_copied else 150_000)
        monitor = Monitor(
            "AlphaZero",
            step_limit(steps, seconds, usual),
            "moves",
            seconds=seconds,
            show=show,
            checkpoints=checkpoints,
            callback=game.from_outside(callback),
            snapshot=lambda: copy.copy(network),
        )
        with monitor:
            while monitor.running:
                # One move in every game. They search in step, so the network sees a batch.
                roots = [each.root for each in playing]
                expand(roots, network)
                for each in playing:
                    each.add_noise(rng)
                search(roots, network, settings.simulations)
                for world, each in enumerate(playing):
                    each.move(network.unit)
                    if each.is_over:
                        buffer.add(**examples(each, network))
                        recent_lengths.append(len(each.trajectory))
                        monitor.diagnostics["episode length"] = fmean(recent_lengths)
                        playing[world] = SelfPlay(game, settings)

                # A few gradient steps, and then the search gets the new weights.
                for _ in range(settings.updates if len(buffer) else 0):
                    batch = buffer.sample(settings.minibatch, rng)
                    z = batch.z / network.unit
                    both = torch.stack(losses(layers(batch.inputs), batch.masks, batch.pi, z))
                    rate = settings.learning_rate * (1 - monitor.progress if settings.anneal else 1)
                    descend(optimiser, both.sum(), rate, settings.max_norm)
                    recent_losses.append(both.tolist())
                network.network = to_numpy(layers)

                monitor.advance(monitor.steps + worlds)
                is_due = monitor.progress * (POINTS - 1) >= len(monitor.curve.steps)
                if is_due and recent_losses and monitor.running:
                    monitor.record(monitor.steps, measures())
            if monitor.curve.steps[-1:] != [monitor.steps]:
                monitor.record(monitor.steps, measures())
        if monitor.interrupted:  # the last point is always of the network that is returned
            monitor.curve.add(monitor.steps, measures(), **monitor.diagnostics)
    return monitor.result(network, AlphaZeroTraining, score_in=game.env)
