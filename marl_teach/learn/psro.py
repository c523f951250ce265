"""Policy-space response oracles (Lanctot and others, 2017), for two-player zero-sum games.

Lesson 27, `notebooks/27_populations_and_dilemmas.ipynb`, has the short version. Keep a population
of policies, and repeat:

1. Play each member against each, which gives a table of payoffs: the meta-game.
2. A meta-solver turns the table into a mixture of the members, for each seat.
3. An oracle finds a best response to that mixture, and it joins the population.

The meta-solver decides which algorithm this is. A Nash equilibrium of the table makes it double
oracle (McMahan and others, 2003), equal weights make it fictitious self-play, and the latest member
alone makes it plain self-play. Each departure from the paper, with the setting that undoes it:

- The first member is a best response to random play, and not random play: start="random".
- The meta-game is solved exactly, with no floor under a weight: meta_solver=your_function.
- In a small game a response is exact, or else a table, and not a network: trainer=learn.ppo.
- A learnt response starts from the one before it, and meets random play in some episodes, so that
  it keeps what it knew of positions that the mixture avoids: trainer=your_function.
- With exact responses it stops at an equilibrium: stop_if_solved=False.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from gymnasium.spaces import Discrete

import marl_teach as mt
from marl_teach.learn.toolkit import (
    TRAINING_SEEDS,
    Curve,
    GameTree,
    MatrixGame,
    MixedStrategies,
    Mixture,
    Monitor,
    NoTree,
    Players,
    SingleAgent,
    Training,
    as_instance,
    as_maker,
    draw_population,
    drive,
    hashable,
    maximin,
    pick_seed,
    policy_of,
    quietly,
    read_strategies,
    require_constant_sum,
    require_count,
    tree_of,
)

Weights = tuple[np.ndarray, np.ndarray]  # by seat, a probability for each member
MetaSolver = Callable[[np.ndarray], Weights]
Trainer = Callable[..., Any]  # trainer(env, seed=seed)

SOLVED = 1e-8  # an exploitability this small, as a share of the largest payoff, is only rounding
EXACT_ITERATIONS = 200
RESPONSE_STEPS, MOST_GAMES = 10_000, 2_000  # for one seat's response, with the usual trainers
SHORTER = 4  # times, in a small game: its table is cheap, and many responses beat a few good ones
RANDOM_SHARE = 0.25  # the most of a response's episodes that are against random play
SAMPLES = 10  # calls for each decision of a small game, if a response does not state probabilities
TRIAL_CHOICES, TRIAL_EPISODES = 3_000, 200  # the most random play, to see what kind of game it is
VISITS = 2  # a table suits a game in which that play meets an observation so often, on average


def nash(payoffs: np.ndarray) -> Weights:
    """An equilibrium of the meta-game."""
    _, rows, columns = maximin(payoffs[None])
    return rows[0], columns[0]


def uniform(payoffs: np.ndarray) -> Weights:
    """Every member alike."""
    weights = np.full(len(payoffs), 1 / len(payoffs))
    return weights, weights


def latest(payoffs: np.ndarray) -> Weights:
    """The newest member alone."""
    weights = np.eye(len(payoffs))[-1]
    return weights, weights


META_SOLVERS = {"nash": nash, "uniform": uniform, "latest": latest}
METHODS = {"uniform": "Fictitious self-play", "latest": "Self-play"}


@dataclass(frozen=True)
class MetaGame:
    """A population, whose members each have a policy for both seats."""

    members: list[Any]
    payoffs: np.ndarray  # [member in the first seat, member in the second]: what the first wins
    weights: Weights  # by seat, the mixture's probability for each member

    def joined_by(self, new: Any, oracle: Any, meta_solver: MetaSolver) -> "MetaGame":
        """Steps 1 and 2. Only the new member's row and column have to be played."""
        members, payoffs = [*self.members, new], np.pad(self.payoffs, (0, 1))
        payoffs[-1, :] = [oracle.payoff(new, member) for member in members]
        payoffs[:-1, -1] = [oracle.payoff(member, new) for member in self.members]
        return MetaGame(members, payoffs, _checked(meta_solver(payoffs.copy()), len(members)))

    def with_random_play(self, oracle: Any) -> Any:
        """The mixture, with a share of random play that shrinks as the population grows."""
        share = min(RANDOM_SHARE, 1 / len(self.members))
        weights = [np.append((1 - share) * own, share) for own in self.weights]
        return oracle.mix([*self.members, oracle.at_random()], weights)


def psro(
    env: Any,
    iterations: int | None = None,
    *,
    meta_solver: str | MetaSolver = "nash",
    trainer: Trainer | None = None,
    episodes: int = 100,
    start: Literal["response", "random"] = "response",
    stop_if_solved: bool = True,
    seed: int | None = 0,
    show: bool = True,
) -> "PSROTraining":
    """Grow a population for a game of two rivals, whose returns always have the same sum.

    `env` is an AEC or Parallel environment, its class, a function that makes one or a registered
    id. `meta_solver` is "nash", "uniform", "latest", or a function from the table of payoffs to a
    mixture for each seat. The first member is a best response to random play.

    In a `MatrixGame`, and in an AEC game that is small enough for `cfr`, responses and payoffs are
    exact. Training takes 200 `iterations`, or stops sooner at an equilibrium, and the curve has the
    "exploitability".

    In any other game it takes 10. A payoff is the mean of so many `episodes`, and a response is
    learnt: by `q_learning` if the game has few observations, or else by `ppo`. The curve has "what
    a response gains", which is less than the exploitability by whatever the trainer has missed.

    With a `trainer`, responses are learnt in any game. It may be `learn.q_learning` or `learn.ppo`.
    Your own `trainer(env, seed=)` gets a function that makes a Gymnasium environment, which is one
    seat against the other's mixture, and returns a policy or a result that has one. In a small AEC
    game the payoffs are still exact, and it takes 100 iterations, or 30 with your own trainer.
    Where players must bluff, 10 members are too few to mix, even if each is a best response.

    The result's `.policy` plays the mixture, in either seat. It also has the `.population`, their
    `.payoffs` and the mixture's `.weights`.

    >>> from marl_teach import envs, learn
    >>> result = psro(envs.KuhnPoker(), seed=0)
    >>> len(result.population) < 10, learn.exploitability(envs.KuhnPoker(), result.policy) < 1e-6
    (True, True)
    >>> psro(envs.MatrixGame("rock_paper_scissors")).payoffs.astype(int).tolist()
    [[0, -1, 1], [1, 0, -1], [-1, 1, 0]]
    """
    if not callable(meta_solver) and meta_solver not in list(META_SOLVERS):
        raise ValueError(
            f"meta_solver is one of {list(META_SOLVERS)} or a function, not {meta_solver!r:.80}."
        )
    if start not in ("response", "random"):
        raise ValueError(f'start is "response" or "random", not {start!r:.80}.')
    solve = meta_solver if callable(meta_solver) else META_SOLVERS[meta_solver]
    seed = pick_seed(seed)
    oracle = _oracle_for(env, trainer, require_count("episodes", episodes), seed)
    iterations = require_count(
        "iterations", oracle.iterations if iterations is None else iterations
    )
    measure = "exploitability" if oracle.is_exact else "what a response gains"

    game = MetaGame([], np.zeros((0, 0)), (np.zeros(0), np.zeros(0)))
    first = oracle.at_random() if start == "random" else oracle.best_response(None)
    game = game.joined_by(first, oracle, solve)
    mixtures = [game.weights]

    def picture(curve: Curve) -> Any:
        return draw_population(curve, game.payoffs, game.weights)

    method = METHODS.get(str(meta_solver), "PSRO")
    if isinstance(oracle, TreeOracle):
        method = oracle.tree.title(method)
    with Monitor(method, iterations, "iterations", show=show, picture=picture) as monitor:
        for size in range(1, iterations + 1):
            mixture = oracle.mix(game.members, game.weights)
            opponent = game.with_random_play(oracle) if oracle.continues else mixture
            response = oracle.best_response(opponent)
            gain = (oracle.payoff(response, mixture) - oracle.payoff(mixture, response)) / 2
            solved = oracle.is_exact and gain <= SOLVED * np.abs(game.payoffs).max()
            monitor.record(size, {measure: 0 if solved else gain})
            if (solved and stop_if_solved) or size == iterations:
                break
            game = game.joined_by(response, oracle, solve)
            mixtures.append(game.weights)

    return monitor.result(
        oracle.as_policy(oracle.mix(game.members, game.weights)),
        PSROTraining,
        population=list(map(oracle.as_policy, game.members)),
        payoffs=game.payoffs,
        weights=game.weights,
        mixtures=mixtures,
    )


@dataclass(repr=False)
class PSROTraining(Training[Any]):
    """What `psro` returns.

    population: the members, oldest first; each is a policy for either seat
    payoffs: [i, j] is what member i wins in the first seat, against member j in the second
    weights: for each seat, the probability of each member in the final mixture
    mixtures: those weights at each iteration, which `mt.watch_population` replays
    """

    population: list[Any]
    payoffs: np.ndarray
    weights: Weights
    mixtures: list[Weights]

    def plot(self) -> Any:
        """The curve, the table of payoffs and the mixture."""
        return draw_population(self.curve, self.payoffs, self.weights)


def _checked(weights: Any, size: int) -> Weights:
    """What a meta-solver that may be the learner's own returned, if it is two mixtures."""
    try:
        both = np.array(weights, float)
        if both.shape == (2, size) and both.min() > -1e-9 and np.allclose(both.sum(axis=1), 1):
            first, second = both.clip(0)
            return first / first.sum(), second / second.sum()
    except (TypeError, ValueError):
        pass
    raise ValueError(
        f"For a table of {size} by {size}, meta_solver(payoffs) must return two mixtures, one for "
        f"each seat, each of {size} probabilities that add up to 1; not {weights!r:.120}."
    )


# An oracle has the attributes and methods of the first. A member, or a mixture, covers both seats.


class MatrixOracle:
    """A member is a mixed strategy for the rows, and one for the columns."""

    is_exact = True  # whether its responses are
    continues = False  # whether each is trained from the one before it
    iterations = EXACT_ITERATIONS  # by default

    def __init__(self, payoffs: np.ndarray, seed: int) -> None:
        self.payoffs, self.seed = payoffs, seed

    def at_random(self) -> Any:
        """The member that plays at random."""
        return [np.full(count, 1 / count) for count in self.payoffs.shape]

    def best_response(self, opponent: Any) -> Any:
        """The member that does best, in each seat, against `opponent`. None is random play."""
        rows, columns = self.payoffs.shape
        x, y = opponent or (np.ones(rows), np.ones(columns))
        row, column = np.argmax(self.payoffs @ y), np.argmin(x @ self.payoffs)
        return np.eye(rows)[row], np.eye(columns)[column]

    def payoff(self, first: Any, second: Any) -> float:
        """What `first` wins on average in the first seat, against `second` in the other."""
        return float(first[0] @ self.payoffs @ second[1])

    def mix(self, members: Sequence[Any], weights: Weights) -> Any:
        """Each seat draws a member by its weights, and follows it for the whole episode."""
        rows, columns = zip(*members, strict=True)
        return weights[0] @ np.array(rows), weights[1] @ np.array(columns)

    def as_policy(self, member: Any) -> Any:
        """A member or a mixture as a policy for the ordinary environment."""
        return MixedStrategies(member, self.seed)


class TreeMember:
    """A strategy for each seat, with the two vectors whose product is a payoff."""

    def __init__(self, tree: GameTree, strategies: Sequence[np.ndarray]) -> None:
        self.strategies = strategies
        self.plan = tree.seats[0].plan(strategies[0])
        self.payoffs = tree.payoffs(0, tree.seats[1].plan(strategies[1]))


class TreeOracle:
    """For a small AEC game. Payoffs and mixtures are exact, even if the responses are `learnt`."""

    def __init__(self, tree: GameTree, seed: int, learnt: "LearningOracle | None") -> None:
        require_constant_sum("psro", tree.returns)
        self.tree, self.seed, self.learnt = tree, seed, learnt
        self.is_exact = learnt is None
        self.continues = learnt.continues if learnt else False
        self.iterations = learnt.iterations if learnt else EXACT_ITERATIONS

    def at_random(self) -> TreeMember:
        return TreeMember(self.tree, [seat.uniform for seat in self.tree.seats])

    def best_response(self, opponent: TreeMember | None) -> TreeMember:
        opponent = opponent or self.at_random()
        if self.learnt is None:
            return TreeMember(self.tree, self.tree.respond(opponent.strategies)[1])
        response = self.learnt.best_response(self.as_policy(opponent))
        strategies = read_strategies(self.learnt.driver.env, self.tree, response, SAMPLES)
        return TreeMember(self.tree, strategies)

    def payoff(self, first: TreeMember, second: TreeMember) -> float:
        return float(first.plan @ second.payoffs)

    def mix(self, members: Sequence[TreeMember], weights: Weights) -> TreeMember:
        mixed = [
            seat.mix([member.strategies[n] for member in members], weights[n])
            for n, seat in enumerate(self.tree.seats)
        ]
        return TreeMember(self.tree, mixed)

    def as_policy(self, member: TreeMember) -> Any:
        return self.tree.policy(member.strategies, self.seed)


class LearningOracle:
    """For any game. A member is a `Mixture` with one trained policy for each seat."""

    is_exact = False

    def __init__(
        self, env: Any, trainer: Trainer | None, episodes: int, seed: int, is_small: bool
    ) -> None:
        self.env, self.episodes, self.driver = env, episodes, drive(as_instance(env))
        self.agents = self.driver.agents
        self._rng = np.random.default_rng(seed)
        self._latest: dict[Any, Any] = {}  # each agent's last response
        seen: list[Hashable] = []
        self._trial: list[list[float]] = []  # the returns of random play
        while len(seen) < TRIAL_CHOICES and len(self._trial) < TRIAL_EPISODES:
            self._trial.append(self._play(None, seen))
        require_constant_sum("psro", self._trial)

        self.continues = trainer in (None, mt.learn.q_learning, mt.learn.ppo)  # they take init=
        if trainer is None:
            self.trainer = self._shortened(self._usual_trainer(seen), len(seen), 1)
            self.iterations = 10
        elif is_small and self.continues:
            self.trainer, self.iterations = self._shortened(trainer, len(seen), SHORTER), 100
        else:
            self.trainer, self.iterations = trainer, 30 if is_small else 10

    def at_random(self) -> Mixture:
        return Mixture({a: [(1.0, mt.agents.Random())] for a in self.agents}, self._seed())

    def best_response(self, opponent: Any) -> Mixture:
        return Mixture({a: [(1.0, self._train(a, opponent))] for a in self.agents}, self._seed())

    def payoff(self, first: Mixture, second: Mixture) -> float:
        policies = dict(zip(self.agents, (first, second), strict=True))
        returns = np.array([self._play(policies) for _ in range(self.episodes)])
        require_constant_sum("psro", [*self._trial, *returns])
        return float(returns[:, 0].mean())

    def mix(self, members: Sequence[Mixture], weights: Weights) -> Mixture:
        drawn = {
            agent: [(w, m.members[agent][0]) for w, m in zip(own, members, strict=True) if w > 0]
            for agent, own in zip(self.agents, weights, strict=True)
        }
        return Mixture(drawn, self._seed())

    def as_policy(self, member: Mixture) -> Mixture:
        return member

    def _train(self, agent: Any, opponent: Any) -> Any:
        def make_env() -> SingleAgent:
            # Copies of a game may be played side by side, so each needs a draw of its own.
            own = opponent.another(self._seed()) if isinstance(opponent, Mixture) else opponent
            game = as_maker(self.env)()
            return SingleAgent(game, own, seat=agent, illegal_reward=None, redeal=True)

        start = {"init": self._latest.get(agent)} if self.continues else {}
        with quietly():
            result = self.trainer(make_env, seed=self._seed(), **start)
        policy = self._latest[agent] = policy_of(result)
        if not callable(policy):
            raise TypeError(
                f"The trainer returned {result!r:.80}. It must return a policy(observation, "
                "agent), or a result that has a .policy."
            )
        return policy

    def _usual_trainer(self, seen: list[Hashable]) -> Trainer:
        """A table if random play kept meeting the same observations, and otherwise a network."""
        discrete = all(isinstance(self.driver.action_space(a), Discrete) for a in self.agents)
        suits_a_table = discrete and len(seen) >= VISITS * len(set(seen))
        return mt.learn.q_learning if suits_a_table else mt.learn.ppo

    def _shortened(self, trainer: Trainer, choices: int, shorter: int) -> Trainer:
        """A trainer with the length of one response, where random play made so many `choices`."""
        if trainer is mt.learn.ppo:
            return partial(trainer, steps=RESPONSE_STEPS // shorter)
        games = RESPONSE_STEPS * len(self._trial) / max(1, choices / 2)
        return partial(trainer, games=math.ceil(min(games, MOST_GAMES) / shorter))

    def _play(self, policies: Any, seen: list[Hashable] | None = None) -> list[float]:
        """One episode's returns, by seat. The observations that were acted on go into `seen`."""
        driver, seed = self.driver, self._seed()
        driver.reset(seed)
        for action in Players(driver, policies, seed).actions():
            if seen is not None:
                seen += [(a, hashable(driver.observations[a])) for a in driver.acting]
            driver.step(action)
        return [driver.returns[agent] for agent in self.agents]

    def _seed(self) -> int:
        return int(self._rng.integers(TRAINING_SEEDS))


def _oracle_for(env: Any, trainer: Trainer | None, episodes: int, seed: int) -> Any:
    """The most exact oracle that the game and the choice of a trainer allow."""
    game = as_instance(env)
    driver = drive(game)
    if driver.api == "gymnasium" or len(getattr(game, "possible_agents", ())) != 2:
        raise ValueError(
            "psro is for an AEC or Parallel game with two rivals in its possible_agents, and this "
            f"one has {driver.agents!s:.200}. learn.ppo and learn.q_learning take any number."
        )
    if trainer is not None and not callable(trainer):
        raise TypeError(f"trainer is a function, such as learn.ppo, not {trainer!r:.80}.")
    if type(game) is MatrixGame:
        require_constant_sum("psro", np.reshape(game.payoffs, (2, -1)).T)
        if trainer is None and not game.noise:
            return MatrixOracle(game.payoffs[0] * game.rounds, seed)
    try:
        tree = tree_of(game, "psro")
    except NoTree:
        return LearningOracle(env, trainer, episodes, seed, is_small=False)
    learnt = LearningOracle(env, trainer, episodes, seed, is_small=True) if trainer else None
    return TreeOracle(tree, seed, learnt)
