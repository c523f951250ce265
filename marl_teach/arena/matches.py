"""Who is the better player of a game for two? A match, a round robin, and ratings."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from html import escape
from itertools import combinations, combinations_with_replacement, product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from marl_teach.arena.driver import Agent, Driver
from marl_teach.arena.evaluation import Estimate, as_table, drive_one, returns_of, team_estimate
from marl_teach.arena.policies import Policy, PolicyError, name_of, require_policy
from marl_teach.arena.traits import Kind, team_score, traits
from marl_teach.drawing import COLORS
from marl_teach.runtime.arguments import require_count
from marl_teach.runtime.notebook import progress_bar
from marl_teach.runtime.seeds import episode_seeds

Z = 1.96  # standard deviations that hold 95% of a normal distribution
AVERAGE = 1500.0  # of the ratings
SCALE = 400 / np.log(10)  # rating points to one unit of log-odds


@dataclass(frozen=True, repr=False)
class Match:
    """The result of `mt.match`, as the first policy sees it.

    In a cooperative game the two are teammates, and `team` is what counts.
    """

    first: str
    second: str
    wins: int  # the games in which the first policy had the higher return
    draws: int  # the games with equal returns
    losses: int  # the games in which the second policy had the higher return
    by_seat: dict[Agent, tuple[int, int, int]]  # wins, draws and losses in each seat
    returns: tuple[Estimate, Estimate]  # the first policy's, and the second's
    kind: Kind  # of the game
    team: Estimate | None = None  # the team's score, in a cooperative game

    @property
    def mean_return(self) -> float:
        """The first policy's mean return."""
        return self.returns[0].mean

    @property
    def games(self) -> int:
        """How many games were played."""
        return self.wins + self.draws + self.losses

    @property
    def win_rate(self) -> float:
        """The share of the games that were wins, from 0 to 1."""
        return self.wins / self.games

    @property
    def interval(self) -> tuple[float, float]:
        """A 95% confidence interval for the win rate: Wilson's, which behaves well near 0 and 1."""
        return _wilson(self.wins, self.games)

    def __repr__(self) -> str:
        if self.team:
            return f"{self._together()}\nteam's score {self.team}"
        own = f"mean return of {self.first} {self.returns[0]}"
        own += f"\nmean return of {self.second} {self.returns[1]}"
        if self.kind == "unknown":
            return f"{self.first} and {self.second}, {self.games:,} games\n{own}"
        low, high = self.interval
        record = (
            f"{self.first} against {self.second}: {self.wins} win{'s' * (self.wins != 1)}, "
            f"{self.draws} draw{'s' * (self.draws != 1)}, "
            f"{self.losses} loss{'es' * (self.losses != 1)}\nwin rate {self.win_rate:.1%} "
            f"(95% confidence interval {low:.1%} to {high:.1%})"
        )
        # With mixed motives, earning more than the other is not the same as earning much.
        return f"{record}\n{own}" if self.kind == "mixed" else record

    def _together(self) -> str:
        return f"{self.first} with {self.second} as a team, {self.games:,} games"

    def plot(self) -> Any:
        """A matplotlib figure: wins, draws and losses in each seat, or else a team's scores."""
        from marl_teach.drawing.plots import chart

        if self.team:
            figure, axes = chart(6.4, 2.3)
            axes.hist(self.team.returns, bins=20)
            axes.set(xlabel="team's score", ylabel="games")
            axes.set_title(self._together(), parse_math=False)
            return figure
        rows = {f"as {seat}": counts for seat, counts in self.by_seat.items() if sum(counts)}
        rows["in all"] = self.wins, self.draws, self.losses
        counts = np.array(list(rows.values()))  # [row, result]
        shares = 100 * counts / counts.sum(axis=1, keepdims=True)
        figure, axes = chart(6.4, 2.3)
        colors = {"wins": "sky", "draws": "grid", "losses": "orange"}
        for n, (result, color) in enumerate(colors.items()):
            left = shares[:, :n].sum(axis=1)
            bars = axes.barh(list(rows), shares[:, n], left=left, color=COLORS[color], label=result)
            labels = [f"{share:.0f}%" if share >= 6 else "" for share in shares[:, n]]
            axes.bar_label(bars, labels, label_type="center")
        for row, (wins, *others) in enumerate(rows.values()):
            ends = 100 * np.array(_wilson(wins, wins + sum(others)))
            label = "95% interval" if row == 0 else None
            below_the_labels = [row + 0.3] * 2
            axes.plot(ends, below_the_labels, "|-", color=COLORS["ink"], label=label)
        axes.set(xlim=(0, 100), xlabel="% of games")
        axes.invert_yaxis()
        axes.set_title(
            f"{self.first} against {self.second}, {self.games:,} games", parse_math=False
        )
        figure.legend(loc="outside right center", frameon=False)
        return figure


def match(
    env: Any, first: Policy | None, second: Policy | None, games: int = 1000, seed: int | None = 0
) -> Match:
    """Play a two-agent game many times, swapping seats each game. The higher return wins.

    A policy of None plays at random. In a cooperative game the result is the team's score.

    >>> import marl_teach as mt
    >>> match(mt.envs.TicTacToe(), mt.agents.Minimax(), None, games=20).losses
    0
    """
    games = require_count("games", games)
    driver = drive_one(env)
    seats = two_seats(driver, "mt.match")
    played, mine, theirs = [], [], []
    with progress_bar("Playing", games, "games", delay=3) as bar:
        for number, each in enumerate(episode_seeds(seed, games)):
            my_seat, their_seat = seats[number % 2], seats[1 - number % 2]
            played.append(returns_of(driver, {my_seat: first, their_seat: second}, each))
            mine.append(played[-1][my_seat])
            theirs.append(played[-1][their_seat])
            bar.update()
    game = traits(driver.env, [{seats[0]: first, seats[1]: second}])
    by_seat = {}
    for number, seat in enumerate(seats):
        results = Counter(game.outcome(returns, seat) for returns in played[number::2])
        by_seat[seat] = results[1], results[0], results[-1]
    wins, draws, losses = map(sum, zip(*by_seat.values(), strict=True))
    names, returns = (name_of(first), name_of(second)), (Estimate(mine), Estimate(theirs))
    team = team_estimate(driver, played, game)
    return Match(*names, wins, draws, losses, by_seat, returns, game.kind, team)


def two_seats(driver: Driver, caller: str) -> list[Agent]:
    """The agents of a game that must have exactly two."""
    if len(driver.agents) != 2:
        raise ValueError(
            f"{caller} needs a game of two agents, and this has {len(driver.agents)}. "
            "mt.evaluate(env, policies) and mt.compare take any number."
        )
    return driver.agents


def _wilson(successes: int, trials: int) -> tuple[float, float]:
    centre = (successes + Z**2 / 2) / (trials + Z**2)
    half = Z * math.sqrt(successes * (trials - successes) / trials + Z**2 / 4) / (trials + Z**2)
    return (centre - half if successes else 0.0), (centre + half if successes < trials else 1.0)


@dataclass(frozen=True, repr=False)
class Tournament:
    """The result of `mt.round_robin`. Each dict is by name, from the best mean return down."""

    table: dict[str, dict[str, float]]  # table[a][b] is a's mean return against b
    mean_returns: dict[str, float]  # over all its opponents
    results: dict[str, tuple[int, int, int]]  # wins, draws and losses; the higher return wins
    ratings: dict[str, float]  # from those results, on the Elo scale, with 1500 as the average
    kind: Kind  # of the game

    @property
    def cooperative(self) -> bool:
        """If so, each pair was a team, and the returns are their scores."""
        return self.kind == "cooperative"

    @property
    def ranking(self) -> list[str]:
        """The names, from the best mean return down."""
        return list(self.mean_returns)

    def __repr__(self) -> str:
        return as_table(self._rows())

    def _repr_html_(self) -> str:
        heading, *rows = self._rows()
        own, meets = len(heading) - len(rows) - 1, "with" if self.cooperative else "against"
        returns = [value for row in self.table.values() for value in row.values()]
        low, span = min(returns), max(returns) - min(returns) or 1
        lines = ["".join(f"<th>{escape(text)}</th>" for text in heading)]
        for name, (title, *cells) in zip(self.ranking, rows, strict=True):
            line = f'<th style="text-align:left;white-space:nowrap">{escape(title)}</th>'
            line += "".join(f'<td style="white-space:nowrap">{text}</td>' for text in cells[:own])
            for other, text in zip(self.ranking, cells[own:], strict=True):
                shade = 0.55 * (self.table[name].get(other, low) - low) / span
                tip = escape(f"{name} {meets} {other}")
                line += f'<td title="{tip}" style="background:rgba(86,180,233,{shade:.2f})">'
                line += f"{text}</td>"
            lines.append(line)
        # The two classes stop Jupyter from reading a name with dollar signs as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto"><table>'
            + "".join(f"<tr>{line}</tr>" for line in lines)
            + "</table></div>"
        )

    def _rows(self) -> list[list[str]]:
        places = range(1, len(self.ranking) + 1)
        largest = max(abs(value) for row in self.table.values() for value in row.values())
        digits = 0 if largest >= 100 else 1 if largest >= 10 else 2
        rows = [["", "mean return", "won-drew-lost", "rating", *(f"v {n}" for n in places)]]
        for place, name in zip(places, self.ranking, strict=True):
            against = self.table[name]
            rows.append(
                [
                    f"{place}. {name}",
                    f"{self.mean_returns[name]:z.{max(1, digits)}f}",
                    "-".join(map(str, self.results[name])),
                    f"{self.ratings[name]:.0f}",
                    *(f"{against[b]:z.{digits}f}" if b in against else "" for b in self.ranking),
                ]
            )
        if self.kind in ("cooperative", "unknown"):  # nobody wins against a teammate
            score = "team's score" if self.cooperative else "mean return"
            heading = ["", score, *(f"with {n}" for n in places)]
            return [heading, *(row[:2] + row[4:] for row in rows[1:])]
        return rows


def round_robin(
    env: Any,
    entrants: Mapping[str, Policy | None] | Iterable[Policy | None],
    games: int = 10,
    seed: int | None = 0,
    *,
    self_play: bool = False,
) -> Tournament:
    """Let each pair of policies play `games` games of any two-agent environment, swapping seats.

    `entrants` is a dict by name, or a list; None plays at random. With `self_play` each also meets
    itself, which counts towards its mean return but not its results or rating. A policy plays all
    its games as one object, whose `reset()`, if it has one, is called before each. In a cooperative
    game each pair is a team, and the table has their scores.

    >>> import marl_teach as mt
    >>> entrants = {"nice": lambda seen, agent: 0, "nasty": lambda seen, agent: 1}
    >>> round_robin(mt.envs.MatrixGame("prisoners_dilemma", rounds=10), entrants, games=2)
              mean return  won-drew-lost  rating  v 1   v 2
    1. nasty         50.0          2-0-0    1676       50.0
    2. nice           0.0          0-0-2    1324  0.0
    """
    games = require_count("games", games)
    driver = drive_one(env)
    seats = two_seats(driver, "mt.round_robin")
    policies = _by_name(entrants)
    names, count = list(policies), len(policies)
    # Every pair meets the same luck, once from each seat, which makes comparing them fairer.
    seeds = episode_seeds(seed, games)
    totals, played, wins = np.zeros((3, count, count))  # [entrant, opponent]
    rules = traits(driver.env, policies.values())
    is_team = rules.kind == "cooperative"
    pairs = list((combinations_with_replacement if self_play else combinations)(range(count), 2))
    with progress_bar("Playing", len(pairs) * games, "games", delay=3) as bar:
        for pair, game in product(pairs, range(games)):
            i, j = pair[::-1] if game % 2 else pair
            seated = dict(zip(seats, [policies[names[i]], policies[names[j]]], strict=True))
            try:
                returns = returns_of(driver, seated, seeds[game // 2])
            except PolicyError as error:
                who = f"{names[i]!r} as {seats[0]} against {names[j]!r} as {seats[1]}"
                raise PolicyError(f"In the game of {who}: {error}") from error.__cause__
            for me, other, seat in [(i, j, seats[0]), (j, i, seats[1])]:
                totals[me, other] += team_score(driver.env, returns) if is_team else returns[seat]
                played[me, other] += 1
                wins[me, other] += rules.outcome(returns, seat) == 1
            bar.update()
    return _summarise(names, totals, played, wins, rules.kind)


def _by_name(entrants: Any) -> dict[str, Policy | None]:
    if isinstance(entrants, str) or not isinstance(entrants, Iterable):
        raise TypeError(f"entrants is a dict of policies by name, or a list, not {entrants!r:.80}.")
    given = entrants.items() if isinstance(entrants, Mapping) else [(None, p) for p in entrants]
    policies: dict[str, Policy | None] = {}
    for name, policy in given:
        require_policy(policy)
        name = stem = name_of(policy) if name is None else str(name)
        number = 1
        while name in policies:
            number += 1
            name = f"{stem} ({number})"
        policies[name] = policy
    if len(policies) < 2:
        raise ValueError(f"A tournament needs two entrants or more, and this has {len(policies)}.")
    return policies


def _summarise(
    names: list[str], totals: np.ndarray, played: np.ndarray, wins: np.ndarray, kind: Kind
) -> Tournament:
    met = played > 0
    table = totals / played.clip(1)
    means = table.sum(axis=1) / met.sum(axis=1)
    draws = played - wins - wins.T
    for each in (wins, draws):
        np.fill_diagonal(each, 0)
    rated = ratings(wins + draws / 2)
    order = np.argsort(-means, kind="stable").tolist()
    return Tournament(
        {names[i]: {names[j]: table.item(i, j) for j in order if met[i, j]} for i in order},
        {names[i]: means.item(i) for i in order},
        {names[i]: (int(wins[i].sum()), int(draws[i].sum()), int(wins.T[i].sum())) for i in order},
        {names[i]: rated.item(i) for i in order},
        kind,
    )


def ratings(points: ArrayLike) -> np.ndarray:
    """One rating a player, from `points[i][j]`: i's wins against j, plus half of their draws.

    It is the Bradley-Terry model, on the Elo scale: a player rated d points above another takes
    1 / (1 + 10 ** (-d / 400)) of the points in their games. We find the ratings that make the
    results most likely. Unlike Elo's running update, this does not depend on the games' order.

    The ratings average 1500. The diagonal is ignored, and two who never met have 0 both ways.
    Everybody gets one imaginary draw with an average player, which keeps a perfect score finite.

    >>> ratings([[0, 750], [250, 0]]).round().tolist()
    [1595.0, 1405.0]
    """
    won = np.array(points, float)
    if won.size == 0:
        return np.zeros(0)
    if won.ndim != 2 or won.shape[0] != won.shape[1]:
        raise ValueError(f"points has a row and a column for each player, not shape {won.shape}.")
    np.fill_diagonal(won, 0)
    if not np.isfinite(won).all() or (won < 0).any():
        raise ValueError("points counts wins and half draws, so each entry is a number, 0 or more.")

    games = won + won.T
    strength = np.zeros(len(won))  # in log-odds
    for _ in range(200):  # Newton's method, which seldom needs twenty
        share = _share(strength[:, None] - strength)  # [i, j]: what i should take from j
        imaginary = _share(strength)
        gradient = (won - games * share).sum(axis=1) + 0.5 - imaginary
        spread = games * share * (1 - share)
        curvature = np.diag(spread.sum(axis=1) + imaginary * (1 - imaginary) + 1e-6) - spread
        step = np.linalg.solve(curvature, gradient)
        longest = np.abs(step).max()
        strength += step / max(1.0, longest)  # a long step could overshoot
        if longest < 1e-9:
            break
    # Rounding lets players with equal results come out exactly equal.
    return np.round(AVERAGE + SCALE * (strength - strength.mean()), 6)


def _share(lead: np.ndarray) -> np.ndarray:
    """The logistic function, written so that it cannot overflow."""
    return 0.5 + 0.5 * np.tanh(lead / 2)
