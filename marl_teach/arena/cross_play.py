"""Every policy with, or against, every other: a pair that trained together may fail apart."""

from collections.abc import Mapping
from itertools import chain, product
from typing import Any

import numpy as np

from marl_teach.arena.evaluation import (
    Estimate,
    Estimates,
    as_table,
    drive_one,
    number_format,
    play_each_side,
    seats_of,
)
from marl_teach.arena.policies import Players, Policies, PolicyError
from marl_teach.arena.traits import Kind, traits
from marl_teach.runtime.arguments import require_count
from marl_teach.runtime.notebook import progress_bar
from marl_teach.runtime.seeds import episode_seeds


class CrossPlay:
    """The result of `mt.cross_play`. It prints as a table, and `.plot()` draws a heat map.

    `.mean[a][b]` is a's score with or against b, and `.interval[a][b]` its 95% interval.
    """

    def __init__(self, scores: Mapping[str, Estimates], kind: Kind) -> None:
        self.scores = dict(scores)
        self.mean = {name: row.mean for name, row in scores.items()}
        self.interval = {name: row.interval for name, row in scores.items()}
        self._meets = "against" if kind == "competitive" else "with"
        self.measured = "team's score" if kind == "cooperative" else "mean return of the row"
        self._show = number_format(each for row in scores.values() for each in row.values())

    def __repr__(self) -> str:
        rows = [[self._meets, *map(str, self.mean)]]
        rows += [[str(name), *map(self._show, row.values())] for name, row in self.mean.items()]
        return f"{self.measured}\n{as_table(rows)}"

    def plot(self) -> Any:
        """A heat map, in which a bluer cell has a higher score. Self-play is on the diagonal."""
        from marl_teach.drawing.plots import chart

        names = [str(name) for name in self.mean]
        means = np.array([list(row.values()) for row in self.mean.values()])
        size = min(2.2 + 0.55 * len(names), 9)
        figure, axes = chart(size + 1.4, size)
        image = axes.imshow(means, cmap="Blues")
        for (row, column), mean in np.ndenumerate(means if len(names) <= 14 else np.empty((0, 0))):
            color = "white" if image.norm(mean) > 0.6 else "black"
            axes.text(column, row, self._show(mean), ha="center", va="center", color=color, size=9)
        axes.set_xticks(range(len(names)), names, rotation=35, ha="right", parse_math=False)
        axes.set_yticks(range(len(names)), names, parse_math=False)
        axes.set_xlabel(self._meets)
        figure.colorbar(image, label=self.measured, shrink=0.8)
        return figure


def cross_play(
    env: Any,
    policies: Mapping[str, Policies],
    episodes: int = 100,
    seed: int | None = 0,
    *,
    max_steps: int | None = None,
) -> CrossPlay:
    """Score each policy with, or against, each of them, in a game of any number of agents.

    `policies` is a dict by name, of policies or of dicts by agent; None plays at random. The first
    of a pair takes each side in turn, or in a team each seat, and the second has the other seats.
    Every pair plays the same `episodes`.

    >>> import marl_teach as mt
    >>> sides = {"left": lambda seen, agent: 0, "right": lambda seen, agent: 1}
    >>> road = mt.envs.MatrixGame(([[1, 0], [0, 1]], [[1, 0], [0, 1]]))
    >>> cross_play(road, sides)
    team's score
    with   left  right
    left   1.00   0.00
    right  0.00   1.00
    """
    if not isinstance(policies, Mapping) or not policies:
        raise TypeError(f"policies is a dict of policies by name, not {policies!r:.80}.")
    driver = drive_one(env)
    seeds = episode_seeds(seed, require_count("episodes", episodes))
    game = traits(driver.env, policies.values())
    if game.kind == "single":
        raise ValueError("Cross-play needs two agents or more. For one, use mt.compare.")
    sides, is_team = seats_of(game), game.kind == "cooperative"
    for policy in policies.values():
        Players(driver, policy, 0)  # refuse a bad one now

    scores = {name: Estimates() for name in policies}
    with progress_bar("Playing", len(policies) ** 2, "pairs", delay=3) as bar:
        for name, other in product(policies, repeat=2):
            pair = policies[name], policies[other]
            try:
                by_side = play_each_side(driver, *pair, sides, seeds, max_steps, is_team)
            except PolicyError as error:
                raise PolicyError(f"For {name!r} and {other!r}: {error}") from error.__cause__
            scores[name][other] = Estimate(list(chain(*by_side)))
            bar.update()
    return CrossPlay(scores, game.kind)
