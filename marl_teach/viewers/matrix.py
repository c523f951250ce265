"""`mt.explore_game`: a payoff table to edit, its equilibria, and the paths of two learners."""

from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from marl_teach.drawing.pictures import plain, to_picture
from marl_teach.envs.matrix import CLASSICS, PLAYERS, MatrixGame
from marl_teach.learn.matrix_learners import LEARNERS, QLearner, find_learner, learner_name
from marl_teach.learn.toolkit.matrix_games import (
    MakeLearner,
    MatrixTraining,
    Start,
    panels_for,
    repeated_play,
    require_matrix_game,
)
from marl_teach.runtime.arguments import pick_seed, require_count
from marl_teach.runtime.watchdog import call_within
from marl_teach.viewers.base import MOVE_SECONDS, Viewer, script

FRAMES = 700  # points of a path that are sent to the page
MAX_STEPS = 50_000
TITLES = {
    "independent_q": "Q-learning",
    "fictitious_play": "Fictitious play",
    "regret_matching": "Regret matching",
    "wolf_phc": "WoLF-PHC",
    "fixed": "Fixed: never learns",
    "prisoners_dilemma": "Prisoner's dilemma",
    "rock_paper_scissors": "Rock-paper-scissors",
}


def explore_game(
    game: MatrixGame | str = "prisoners_dilemma",
    learner: str | MakeLearner | None = "wolf_phc",
    second: str | MakeLearner | None = None,
    *,
    steps: int = 4_000,
    start: Start = None,
    seed: int | None = 0,
) -> "GameExplorer":
    """Edit a `MatrixGame`'s payoffs, see its equilibria change, and watch two learners play it.

    The learners are those of `learn.together`, your own included; `learner=None` shows the table
    alone. Paths are drawn for games with two or three actions each. Your game is never changed.

    >>> viewer = explore_game("stag_hunt", "fictitious_play", start=("stag", "stag"), steps=100)
    >>> viewer.result.policy
    <Mixed strategies: player_0 [1.0, 0.0], player_1 [1.0, 0.0]>
    """
    if require_count("steps", steps) > MAX_STEPS:
        raise ValueError(f"The viewer runs up to {MAX_STEPS:,} steps. For more: learn.together.")
    learners = [each for each in (learner, second) if each is not None]
    game = require_matrix_game("mt.explore_game", game)
    return GameExplorer(game, learners, int(steps), start, pick_seed(seed))


class GameExplorer(Viewer):
    """What `explore_game` returns. `.game` is the game as edited, and `.result` the latest run."""

    _esm = script("matrix")

    def __init__(
        self, game: MatrixGame, learners: list[Any], steps: int, start: Start, seed: int
    ) -> None:
        self._games = {
            TITLES.get(name, name.replace("_", " ").capitalize()): MatrixGame(name)
            for name in CLASSICS
        }
        if self._title(game) is None:
            self._games = {"Your game": game} | self._games
        self._makers = [*LEARNERS.values()]
        self._titles = [TITLES[name] for name in LEARNERS]
        self._makers.insert(1, _softmax_q)
        self._titles.insert(1, "Q-learning, softmax")
        offered = [self._offer(each) for each in learners]
        self._chosen = offered * 2 if len(offered) == 1 else offered  # one learner meets its twin
        self._steps, self._seed, self._start = steps, seed, start
        self._step_choices = sorted({1_000, 4_000, 20_000, steps})
        self._epoch = 0  # runs of one epoch can be compared, so the page keeps their paths
        self.result: MatrixTraining | None = None
        view = self._view_of(game)  # before there is a widget, in case it fails
        super().__init__()
        self.view = view

    def on_game(self, title: str) -> None:
        """Change to a game from the menu."""
        self._start = None
        self._change(self._games[title])

    def on_edit(self, seat: int, row: int, column: int, value: float) -> None:
        """Change one payoff."""
        payoffs = np.array(self.game.payoffs)
        payoffs[seat, row, column] = value
        kept = {name: getattr(self.game, name) for name in ("rounds", "memory", "noise")}
        self._change(MatrixGame(tuple(payoffs), action_names=self.game.labels, **kept))

    def on_learners(self, chosen: list[int], steps: int) -> None:
        """Change who learns, by place in the menu, and for how long."""
        self._chosen, self._steps = chosen, steps
        self._change(self.game)

    def on_start(self, panel: int | None = None, x: float = 0, y: float = 0) -> None:
        """Run again with new luck: from a point of a panel, or from anywhere."""
        self._seed += 1
        if panel is None or self._start is None:
            self._start = None
        else:
            self._start = panels_for(self.game)[panel].strategies_at(x, y, self._start)
        self.view = self._view_of(self.game)

    def _change(self, game: MatrixGame) -> None:
        self._epoch += 1
        self.view = self._view_of(game)

    def _offer(self, learner: Any) -> int:
        """A learner's place in the menu, where it is added if need be."""
        maker: MakeLearner = find_learner(learner)
        if maker not in self._makers:
            self._makers.append(maker)
            self._titles.append(learner_name(learner))
        return self._makers.index(maker)

    def _title(self, game: MatrixGame) -> str | None:
        for title, each in self._games.items():
            if np.array_equal(each.payoffs, game.payoffs) and each.labels == game.labels:
                return title
        return None

    def _view_of(self, game: MatrixGame) -> dict[str, Any]:
        view = _analyse(game) | {"games": list(self._games), "title": self._title(game)}
        if self._chosen:
            view |= {"learners": self._titles, "chosen": self._chosen, "epoch": self._epoch}
            view |= {"steps": self._steps, "step_choices": self._step_choices}
            view["run"] = self._run(game)
        self.game = game
        return view

    def _run(self, game: MatrixGame) -> dict[str, Any]:
        if self._start is None:
            rng = np.random.default_rng(self._seed)
            self._start = [rng.dirichlet(np.ones(len(labels))) for labels in game.labels]
        method = " against ".join(dict.fromkeys(self._titles[each] for each in self._chosen))
        makers = [self._makers[each] for each in self._chosen]
        run = partial(
            repeated_play, method, game, makers, self._steps, self._start, self._seed, False
        )
        self.result = result = call_within(MOVE_SECONDS * (1 + self._steps / 10_000), run)
        # Most happens early on, so the early steps get more of the frames.
        shown = np.unique((np.linspace(0, 1, FRAMES) ** 1.5 * (self._steps - 1)).astype(int))
        paths = {"now": result.strategies, "average": result.averages}
        return {"seed": self._seed, "steps": (shown + 1).tolist()} | {
            name: {
                "strategies": [path[shown].round(3).tolist() for path in both],
                "points": [p.place(both)[shown].round(3).tolist() for p in panels_for(game)],
            }
            for name, both in paths.items()
        }

    def _still(self) -> Any:
        return self.result.plot()._repr_png_() if self.result else to_picture(self.game.scene())


def _softmax_q(payoffs: np.ndarray, start: np.ndarray) -> QLearner:
    """Q-learning with a smooth path. The temperature follows the table, which can be edited."""
    return QLearner(payoffs, start, 0.03, 0.02, temperature=0.05 * (np.ptp(payoffs) or 1))


def _analyse(game: MatrixGame) -> dict[str, Any]:
    """The table and all that can be said about it without playing."""
    equilibria = game.nash_equilibria()
    best = [
        [game.best_responses(agent, against) for against in range(len(game.labels[1 - seat]))]
        for seat, agent in enumerate(PLAYERS)
    ]
    panels = [
        {"seat": p.seat, "corners": p.corners, "stars": [p.place(pair) for pair in equilibria]}
        for p in panels_for(game)
    ]
    return plain(
        {
            "labels": game.labels,
            "payoffs": game.payoffs,
            "best": best,  # [seat][the other's action]
            "pareto": game.pareto_outcomes(),
            "equilibria": [
                {"strategies": [x, y], "values": [x @ table @ y for table in game.payoffs]}
                for x, y in equilibria
            ],
            # If two equilibria share one player's strategy, so does everything between them.
            "endless": any(
                np.allclose(a[0], b[0]) or np.allclose(a[1], b[1])
                for a, b in combinations(equilibria, 2)
            ),
            "panels": panels,
        }
    )
