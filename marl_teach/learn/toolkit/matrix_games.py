"""Matrix games: the loop in which two learners play one, its equilibria, and pictures of its play.

The learners of `learn/matrix_learners.py` have no state but what they have learnt. Every step is
the same one-shot game to them, so they cannot find a strategy that reacts to the round before.
"""

from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, permutations
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from marl_teach.agents.choosing import Sampling
from marl_teach.drawing import AGENT_COLORS, COLORS
from marl_teach.envs.matrix import PLAYERS, MatrixGame, Strategy, as_probabilities
from marl_teach.learn.toolkit.monitor import Curve, Monitor, Training
from marl_teach.learn.toolkit.storage import Arrays, SavablePolicy, Settings
from marl_teach.runtime.arguments import generator, pick_seed, require_count
from marl_teach.runtime.seeds import TRAINING_SEEDS

if TYPE_CHECKING:
    from marl_teach.drawing.plots import Chart

MAX_KEPT = 20_000_000  # steps times actions, since every strategy along the way is kept
CURVE_POINTS = 50
TIE = 1e-9  # payoffs this close, as a share of their range and of the value, count as equal
TRIANGLE = np.array([[0.5, 0.75**0.5], [0, 0], [1, 0]])  # where each pure strategy goes
SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
MOST_POINTS = 50_000  # drawn of one path


class Learner(Protocol):
    """One player. It may also have `learnt()`, if its final answer is not its `strategy()`."""

    def strategy(self) -> np.ndarray:
        """The probability with which it will play each action next."""

    def update(self, mine: int, theirs: int, reward: float) -> None:
        """Learn from one round."""


# Called with the player's own payoffs, as [my action, their action], and a strategy to start from.
MakeLearner = Callable[[np.ndarray, np.ndarray], Learner]
Start = Sequence[Strategy] | None  # a strategy for each player, or None to draw them at random


class MixedStrategies(Sampling, SavablePolicy):
    """Draws each action afresh from `strategies[agent]`, whatever it observes.

    >>> policy = MixedStrategies([[0.25, 0.75], [1, 0]])
    >>> policy.probabilities(None, "player_0"), policy(None, "player_1")
    ({0: 0.25, 1: 0.75}, 0)
    """

    kind = "mixed_strategies"

    def __init__(self, strategies: Sequence[Any], seed: int | None = 0) -> None:
        super().__init__(seed)
        self.strategies = {
            agent: as_probabilities(strategy, [str(action) for action in range(len(strategy))])
            for agent, strategy in zip(PLAYERS, strategies, strict=True)
        }

    def __call__(self, observation: Any, agent: str) -> int:
        """An action, drawn by its probability."""
        strategy = self._strategy(agent)
        return int(self._rng.choice(len(strategy), p=strategy / strategy.sum()))

    def probabilities(self, observation: Any, agent: str) -> dict[int, float]:
        """How likely the agent is to play each action."""
        return dict(enumerate(self._strategy(agent).tolist()))

    def __repr__(self) -> str:
        parts = [f"{agent} {mix.round(3).tolist()}" for agent, mix in self.strategies.items()]
        return f"<Mixed strategies: {', '.join(parts)}>"

    def _strategy(self, agent: str) -> np.ndarray:
        if agent not in self.strategies:
            raise ValueError(f"This policy plays {list(PLAYERS)} in a MatrixGame, not {agent!r}.")
        return self.strategies[agent]

    def _pack(self) -> tuple[Settings, Arrays]:
        return {}, self.strategies

    @classmethod
    def _unpack(cls, settings: Settings, arrays: Arrays, seed: int | None) -> Self:
        return cls([arrays[agent] for agent in PLAYERS], seed)


@dataclass(repr=False, eq=False)
class MatrixTraining(Training[MixedStrategies]):
    """What a trainer of matrix games returns: a `Training`, and the whole path that led to it.

    policy: a fixed mix for each player, in `policy.strategies`
    curve: the "exploitability" of the latest strategies, and that "of the average"
    game: the `MatrixGame` that was played
    strategies: by player, an array[step, action] of the probabilities that it played from
    averages: the same, averaged over the steps so far
    actions, rewards: arrays[step, player]
    """

    game: MatrixGame
    strategies: tuple[np.ndarray, ...]
    actions: np.ndarray
    rewards: np.ndarray

    @property
    def averages(self) -> tuple[np.ndarray, ...]:
        """By player: [step, action], the average of its strategies up to that step."""
        return tuple(_running_mean(path) for path in self.strategies)

    def plot(self) -> "Chart":
        """The learners' paths, beside the learning curve."""
        return plot_paths(self.game, self.strategies, self.averages, self.curve)


def repeated_play(
    method: str,
    game: MatrixGame | str,
    makers: Sequence[MakeLearner],
    steps: int,
    start: Start,
    seed: int | None,
    show: bool,
) -> MatrixTraining:
    """Make a learner for each seat, and let the two play."""
    game, steps = require_matrix_game(method, game), require_count("steps", steps)
    most = MAX_KEPT // sum(game.payoffs[0].shape)
    if steps > most:
        raise ValueError(f"Every step is kept, so this game allows {most:,} steps, not {steps:,}.")
    rng = generator(pick_seed(seed))
    own_payoffs = game.payoffs[0].copy(), game.payoffs[1].T.copy()
    starts = _starts(game, start, rng)
    learners = [makers[seat](own_payoffs[seat], starts[seat]) for seat in (0, 1)]

    env = MatrixGame(game.payoffs, steps, memory=1, noise=game.noise)  # leaves yours untouched
    env.reset(seed=int(rng.integers(TRAINING_SEEDS)))
    paths = [np.zeros((steps, len(labels))) for labels in game.labels]
    totals = [np.zeros(len(labels)) for labels in game.labels]
    every = max(1, steps // CURVE_POINTS)

    def picture(curve: Curve) -> "Chart":
        so_far = [path[: monitor.steps] for path in paths]
        return plot_paths(game, so_far, [_running_mean(path) for path in so_far], curve)

    done = measured = 0
    with Monitor(method, steps, "steps", show=show, picture=picture) as monitor:
        for step in range(steps):
            actions = {}
            for agent, learner, path in zip(PLAYERS, learners, paths, strict=True):
                strategy = learner.strategy()
                actions[agent] = _sample(strategy, path.shape[1], rng.random(), learner)
                path[step] = strategy
            _, rewards, *_ = env.step(actions)
            row, column = env.history[-1]
            learners[0].update(row, column, rewards["player_0"])
            learners[1].update(column, row, rewards["player_1"])

            done = step + 1
            if done % every == 0 or done == steps:
                for total, path in zip(totals, paths, strict=True):
                    total += path[measured:done].sum(axis=0)
                now = exploitability(game, paths[0][step], paths[1][step])
                average = exploitability(game, totals[0] / done, totals[1] / done)
                monitor.record(done, {"exploitability": now, "of the average": average})
                measured = done
    monitor.steps = done

    learnt = [getattr(learner, "learnt", learner.strategy)() for learner in learners]
    played = np.array(env.history[:done], int).reshape(done, 2)
    return monitor.result(
        MixedStrategies(learnt, seed),
        MatrixTraining,
        game=game,
        strategies=tuple(path[:done] for path in paths),
        actions=played,
        rewards=np.stack([table[played[:, 0], played[:, 1]] for table in game.payoffs], axis=1),
    )


def exploitability(game: MatrixGame, x: np.ndarray, y: np.ndarray) -> float:
    """What a player could gain by switching to a best response, averaged over the two of them."""
    rows, columns = game.payoffs[0] @ y, x @ game.payoffs[1]
    return max(0.0, float(rows.max() - x @ rows + columns.max() - columns @ y) / 2)


def require_matrix_game(method: str, game: Any) -> MatrixGame:
    """A `MatrixGame`, from one that may be wrapped or from the name of one."""
    if isinstance(game, str):
        return MatrixGame(game)
    if isinstance(getattr(game, "unwrapped", None), MatrixGame):
        return game.unwrapped
    raise TypeError(
        f"{method} needs a game that is one table of payoffs, such as envs.MatrixGame('stag_hunt') "
        f"or envs.MatrixGame(your_table), not {game!r:.60}. For games with turns or states there "
        "are learn.q_learning, learn.cfr and learn.ppo."
    )


def _running_mean(path: np.ndarray) -> np.ndarray:
    """Row t is the mean of the rows up to t."""
    return path.cumsum(axis=0) / np.arange(1, len(path) + 1)[:, None]


def _starts(game: MatrixGame, start: Start, rng: np.random.Generator) -> list[np.ndarray]:
    if start is None:
        return [rng.dirichlet(np.ones(len(labels))) for labels in game.labels]
    if not isinstance(start, list | tuple | np.ndarray) or len(start) != 2:
        raise ValueError(
            "start is a strategy for each player, as in ([0.9, 0.1], [0.2, 0.8]), "
            f"not {start!r:.80}."
        )
    return [as_probabilities(*pair) for pair in zip(start, game.labels, strict=True)]


def _sample(strategy: Any, count: int, uniform: float, learner: Learner) -> int:
    """The action on which a `uniform` draw falls. Plain lists are quickest at this size."""
    try:
        shares = strategy.tolist() if isinstance(strategy, np.ndarray) else list(strategy)
        edges = list(accumulate(shares))
        if len(shares) == count and min(shares) >= -1e-9 and abs(edges[-1] - 1) < 1e-6:
            return min(bisect(edges, uniform * edges[-1]), count - 1)
    except (TypeError, ValueError):
        pass
    raise ValueError(
        f"{type(learner).__name__}.strategy() must return {count} probabilities that add up to 1, "
        f"but it returned {strategy!r:.80}."
    )


def maximin(payoffs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Solve zero-sum games (von Neumann, 1928), from the row player's payoffs[game, row, column].

    The row player looks for the mix `x` whose worst column is as good as can be. That is the linear
    program: maximise `v`, where `x @ payoffs >= v` in every column, `x >= 0` and `sum(x) == 1`. The
    column player's mix is its dual: the price of each column's constraint.

    A row or a column of NaN cannot be played. Returns values[game], the row player's
    strategies[game, row] and the column player's strategies[game, column].

    >>> [each.round(2).tolist() for each in maximin(np.array([[[3.0, -1], [-1, 1]]]))]
    [[0.33], [[0.33, 0.67]], [[0.33, 0.67]]]
    """
    payoffs = np.asarray(payoffs, float)
    low = np.nanmin(payoffs, axis=(1, 2), keepdims=True)
    span = np.nanmax(payoffs, axis=(1, 2), keepdims=True) - low
    games = (payoffs - low) / np.where(span > 0, span, 1)  # from 0 to 1, whatever the units
    absent = np.isnan(games)
    games[absent] = 2  # so a missing column is one that its player would never choose,
    games[absent.all(axis=2)] = -1  # and likewise a missing row

    # Most games have a saddle point, where neither player has anything to hide, and need no
    # program. Ties are split evenly: a learner that always took the first would be predictable.
    floors, ceilings = np.fmin.reduce(payoffs, axis=2), np.fmax.reduce(payoffs, axis=1)
    values, ceiling = np.nanmax(floors, axis=1), np.nanmin(ceilings, axis=1)
    # Beside a disaster that nobody chooses, a tiny gain is no tie.
    tie = TIE * np.minimum(span.ravel(), np.abs(values))
    rows = 1.0 * (floors >= (values - tie)[:, None])
    columns = 1.0 * (ceilings <= (ceiling + tie)[:, None])
    mixed = ceiling > values + tie
    if mixed.any():
        # The solver can fail on numbers that are nearly 0, so it gets them from 1 to 2.
        shares, rows[mixed], columns[mixed] = _linear_program(games[mixed] + 1)
        found = low.ravel()[mixed] + (shares - 1) * span.ravel()[mixed]
        values[mixed] = found.clip(values[mixed], ceiling[mixed])
    return values, _normalised(rows), _normalised(columns)


def _linear_program(games: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One block-diagonal program solves them all, many times faster than a call for each."""
    from scipy import sparse
    from scipy.optimize import linprog

    count, rows, columns = games.shape
    # Each game's unknowns are x and then v, and each column gives v - x @ payoffs <= 0.
    guarantees = np.concatenate([-games.transpose(0, 2, 1), np.ones((count, columns, 1))], axis=2)
    is_value = np.arange(rows + 1) == rows
    blocks = np.arange(count + 1)
    solution = linprog(
        -1.0 * np.tile(is_value, count),
        A_ub=sparse.bsr_array((guarantees, blocks[:-1], blocks)),
        b_ub=np.zeros(count * columns),
        A_eq=sparse.kron(sparse.eye_array(count), [1.0 * ~is_value]),
        b_eq=np.ones(count),
    )
    if not solution.success:
        if (games != games.round(6)).any():  # near ties can upset it
            return _linear_program(games.round(6))
        raise RuntimeError(f"SciPy could not solve a matrix game: {solution.message}")
    unknowns = solution.x.reshape(count, rows + 1)
    return unknowns[:, -1], unknowns[:, :-1], -solution.ineqlin.marginals.reshape(count, columns)


def _normalised(weights: np.ndarray) -> np.ndarray:
    weights = np.where(weights > TIE, weights, 0)
    return weights / weights.sum(axis=1, keepdims=True)


def correlated_equilibrium(game: MatrixGame | str) -> np.ndarray:
    """The correlated equilibrium with the greatest total payoff, as probabilities[row, column].

    A referee draws a cell of the table, and tells each player only its own action (Aumann, 1974).
    It is an equilibrium if, whatever a player is told, no other action earns it more on average.
    Each such condition is linear in the probabilities, so one linear program finds the best. If
    several tie, it is the one that does most for the player who is worse off.

    >>> chicken = MatrixGame([[(6, 6), (2, 7)], [(7, 2), (0, 0)]])
    >>> correlated_equilibrium(chicken).round(3).tolist()
    [[0.5, 0.25], [0.25, 0.0]]
    """
    from scipy import sparse
    from scipy.optimize import linprog

    payoffs = np.array(require_matrix_game("correlated_equilibrium", game).payoffs)
    payoffs = (payoffs - payoffs.min()) / (np.ptp(payoffs) or 1)  # [player, row, column]
    cells = np.arange(payoffs[0].size).reshape(payoffs[0].shape)

    # The unknowns are each cell's probability, and then the payoff of the player who is worse off.
    limits = sparse.lil_array((sum(n * (n - 1) for n in cells.shape) + 3, cells.size + 1))
    line = 0
    for own, places in [(payoffs[0], cells), (payoffs[1].T, cells.T)]:
        for told, instead in permutations(range(len(own)), 2):
            limits[line, places[told]] = (own[instead] - own[told]) / (np.ptp(own) or 1)
            line += 1
    limits[line : line + 2] = np.column_stack([-payoffs.reshape(2, -1), np.ones(2)])
    limits[-1] = minus_total = np.append(-payoffs.sum(axis=0), 0)
    is_cell, bounds = 1.0 * (np.arange(cells.size + 1) < cells.size), np.zeros(limits.shape[0])

    richest = linprog(minus_total, limits, bounds, [is_cell], [1])
    if not richest.success:
        raise RuntimeError(f"SciPy could not solve this game: {richest.message}")
    bounds[-1] = richest.fun  # keep that total
    fairest = linprog(is_cell - 1, limits, bounds, [is_cell], [1])
    probabilities = (fairest if fairest.success else richest).x[:-1].clip(0).reshape(cells.shape)
    return probabilities / probabilities.sum()


@dataclass
class Panel:
    """One map of strategies. `seat` is whose they are, or None for the square, which shows both."""

    seat: int | None
    corners: np.ndarray  # [corner, xy], with y upwards

    def place(self, strategies: Sequence[np.ndarray]) -> np.ndarray:
        """The point for a pair of strategies, or the points for a pair of paths."""
        if self.seat is None:
            return np.stack([strategies[0][..., 0], strategies[1][..., 0]], axis=-1)
        return strategies[self.seat] @ self.corners

    def strategies_at(self, x: float, y: float, others: Sequence[Any]) -> list[Any]:
        """The reverse of `place`. A player who is not on the panel stays as in `others`."""
        if self.seat is None:
            return [[p, 1 - p] for p in np.clip([x, y], 0, 1)]
        equations = np.vstack([self.corners.T, np.ones(len(self.corners))])
        mix = np.linalg.lstsq(equations, np.array([x, y, 1.0]))[0].clip(0)
        return [mix / mix.sum() if seat == self.seat else others[seat] for seat in (0, 1)]


def panels_for(game: MatrixGame) -> list[Panel]:
    """A square; or a triangle each, which for two actions is only a line; or none for more."""
    shape = game.payoffs[0].shape
    if shape == (2, 2):
        return [Panel(None, SQUARE)]
    if set(shape) <= {2, 3}:
        line = np.array([[0, 0.3], [1, 0.3]])
        return [Panel(seat, TRIANGLE if n == 3 else line) for seat, n in enumerate(shape)]
    return []


def plot_paths(
    game: MatrixGame, strategies: Sequence[np.ndarray], averages: Sequence[np.ndarray], curve: Curve
) -> "Chart":
    """Where the strategies went and where their average went, beside the learning curve."""
    from marl_teach.drawing.plots import chart

    panels = panels_for(game)
    figure, axes = chart(4.2 + 2.6 * len(panels), 3.3, ncols=len(panels) + 1, squeeze=False)
    for panel, each in zip(panels, axes[0], strict=False):
        _draw_panel(each, game, panel)
        color = COLORS[AGENT_COLORS[panel.seat or 0]]
        for paths, style in [
            (strategies, {"color": color, "lw": 0.8, "alpha": 0.6, "label": "strategy"}),
            (averages, {"color": COLORS["ink"], "lw": 1.6, "label": "average so far"}),
        ]:
            points = panel.place(paths)
            each.plot(*points[:: 1 + len(points) // MOST_POINTS].T, **style)
            each.plot(*points[-1:].T, "o", color=style["color"], markersize=5)
    if panels:
        handles, labels = axes[0, 0].get_legend_handles_labels()
        figure.legend(handles, labels, loc="outside lower left", ncols=3, frameon=False)
    axes[0, -1].set_prop_cycle(color=[COLORS["blue"], COLORS["ink"]])
    curve.draw(axes[0, -1])
    axes[0, -1].set(ylabel="exploitability", ylim=(0, None))
    if panels and axes[0, -1].get_legend():
        axes[0, -1].get_legend().remove()  # the lines have the colours of the paths
    return figure


def _draw_panel(axes: Any, game: MatrixGame, panel: Panel) -> None:
    """The empty square or triangle on matplotlib axes, with a star at each Nash equilibrium."""
    axes.fill(*panel.corners.T, facecolor=COLORS["board"], edgecolor=COLORS["grid"])
    stars = np.array([panel.place(pair) for pair in game.nash_equilibria()]).reshape(-1, 2)
    style = {"color": COLORS["green"], "markersize": 13, "zorder": 3, "markeredgecolor": "white"}
    axes.plot(*stars.T, "*", label="Nash equilibrium", **style)
    axes.set_aspect("equal")
    if panel.seat is None:
        axes.set(xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
        axes.set_xlabel(f"player_0: P({game.labels[0][0]})", parse_math=False)
        axes.set_ylabel(f"player_1: P({game.labels[1][0]})", parse_math=False)
        return
    axes.set(xlim=(-0.15, 1.15), ylim=(-0.15, 1))
    axes.set_title(f"player_{panel.seat}", color=COLORS[AGENT_COLORS[panel.seat]], fontsize=10)
    axes.axis("off")
    for (x, y), label in zip(panel.corners, game.labels[panel.seat], strict=True):
        axes.text(x, y + (0.06 if y > 0.5 else -0.12), label, ha="center", parse_math=False)
