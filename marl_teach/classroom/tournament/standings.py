"""From a tournament's games to its table.

A game that is won, drawn or lost gives ratings. One whose margins vary, and a team's game, is
ranked by the mean return: a narrow win in the prisoner's dilemma is worth less than a good draw.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from marl_teach.arena.ratings import ratings
from marl_teach.classroom.tournament.entrants import Entrant


@dataclass(frozen=True)
class Game:
    """One game. Players are numbered as the entrants are, and `score` is the first's: 1, ½ or 0."""

    first: int
    second: int
    round: int
    moves: list[Any]
    score: float
    forfeit: str = ""  # what the loser did, if the game was not played out
    returns: tuple[float, float] = (0.0, 0.0)  # each side's mean; in a team's game, its score
    seed: int = 0


def is_rated(games: Sequence[Game], is_team: bool) -> bool:
    """Whether these games were simply won, drawn or lost."""
    results = {tuple(sorted(game.returns)) for game in games if not game.forfeit}
    wins, draws = ({r for r in results if (r[0] == r[1]) == level} for level in (False, True))
    stakes = {round(sum(result), 9) for result in results} - {0}  # a draw may pay nothing at all
    is_between = all(low <= draw <= high for low, high in wins for draw, _ in draws)
    return not is_team and max(len(wins), len(draws), len(stakes)) <= 1 and is_between


def standings(
    entrants: Sequence[Entrant], games: Sequence[Game], is_team: bool
) -> list[dict[str, Any]]:
    """Each entrant's record, the best first."""
    points = np.zeros((len(entrants),) * 2)
    rows: list[dict[str, Any]] = [
        {"number": number, "name": each.name, "file": each.file, "policy": each.policy}
        | dict.fromkeys(["wins", "draws", "losses", "forfeits"], 0)
        for number, each in enumerate(entrants)
    ]
    # A forfeit earns the worst return that anybody had on that side, and the other side nothing.
    played = [game.returns for game in games if not game.forfeit] or [(0.0, 0.0)]
    worst = np.min(played, axis=0).tolist()
    returns: list[list[float]] = [[] for _ in entrants]
    for game in games:
        pairs = [(game.first, game.second, game.score), (game.second, game.first, 1 - game.score)]
        for side, (me, other, score) in enumerate(pairs):
            points[me, other] += score * (me != other)
            rows[me][{1: "wins", 0.5: "draws", 0: "losses"}[score]] += 1
            if not game.forfeit:
                returns[me].append(game.returns[side])
            elif score == 0:
                returns[me].append(worst[side])
                rows[me]["forfeits"] += 1
                rows[me].setdefault("first_forfeit", game.forfeit)
    for row, rating, earned in zip(rows, ratings(points), returns, strict=True):
        row |= {"rating": round(rating), "mean_return": round(float(np.mean(earned or worst)), 3)}
    measure = "rating" if is_rated(games, is_team) else "mean_return"
    merits = [(row[measure], -row["forfeits"] * (measure != "rating")) for row in rows]
    for row, merit in zip(rows, merits, strict=True):
        row["rank"] = 1 + sum(other > merit for other in merits)
    return sorted(rows, key=lambda row: row["rank"])
