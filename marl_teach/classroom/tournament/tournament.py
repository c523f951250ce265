"""Everybody plays everybody, in both seats. The board is kept here, out of the agents' reach."""

import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from marl_teach.arena.ratings import ratings
from marl_teach.classroom.runner.jobs import run_all
from marl_teach.classroom.runner.limits import Limits
from marl_teach.classroom.runner.process import Stopped
from marl_teach.classroom.runner.session import Session
from marl_teach.classroom.tournament.entrants import Entrant
from marl_teach.envs.boards.board_game import BoardGame
from marl_teach.envs.boards.connect_four import ConnectFour
from marl_teach.envs.boards.tictactoe import TicTacToe
from marl_teach.runtime.progress_bar import progress_bar

MAX_GAMES = 100_000
HOSTS = 10  # agents that one job keeps running while the others visit them, one at a time


@dataclass(frozen=True)
class TournamentRules:
    """A game, and the kit's agents for it: a name, and the call in `agents` that makes it."""

    title: str
    env: type[BoardGame]
    kit: dict[str, str]


_SIMPLE = {"Random": "Random()", "Rule-based": "RuleBased()"}
GAMES = {
    "tictactoe": TournamentRules(
        "Tic-tac-toe", TicTacToe, _SIMPLE | {"Minimax": "Minimax(seed=0)"}
    ),
    "connect-four": TournamentRules(
        "Connect Four",
        ConnectFour,
        _SIMPLE | {"MCTS": "MCTS(simulations=200)", "Alpha-beta": "AlphaBeta(depth=4, seed=0)"},
    ),
}


@dataclass(frozen=True)
class Game:
    """One game. Players are numbered as the entrants are, and `score` is the first's: 1, ½ or 0."""

    first: int
    second: int
    round: int
    moves: list[int]
    score: float
    forfeit: str = ""  # what the loser did, if the game was not played out


class _Forfeit(Exception):
    """An agent gave no legal move. The message ends a sentence that starts with its name."""


class _Player:
    """An entrant's process. It is started again when it is next needed, if it has to be stopped."""

    def __init__(self, entrant: Entrant, session: Session, seconds: float) -> None:
        self.entrant, self.session, self.seconds = entrant, session, seconds

    def move(self, observation: Any, agent: str, seed: int) -> int:
        """The agent's legal move, or `_Forfeit`."""
        planes, mask = observation["observation"].tolist(), observation["action_mask"].tolist()
        request = {"do": "move", "planes": planes, "mask": mask, "agent": agent, "seed": seed}
        try:
            if not self.session.is_running:  # loading is not charged to the move
                enter = {"do": "enter", "names": [self.entrant.policy]}
                self.session.ask(enter, self.session.limits.seconds)
            reply = self.session.ask(request, self.seconds)
        except Stopped as stop:
            raise _Forfeit(str(stop)) from None
        except ChildProcessError as error:
            raise _Forfeit(f"could not be started. {error}") from None
        if "action" not in reply:
            raise _Forfeit(
                reply.get("illegal") or f"raised {reply['error']}".replace("\nAt ", ", at ")
            )
        return int(reply["action"])


@dataclass
class ClassTournament:
    """`play` fills `games`. If it is interrupted, they hold what was finished."""

    rules: TournamentRules
    entrants: Sequence[Entrant]
    limits: Limits
    move_seconds: float
    rounds: int  # games in each seat, for each pair
    seed: int

    def __post_init__(self) -> None:
        self.games: list[Game] = []
        self.total = len(self.entrants) * (len(self.entrants) - 1) * self.rounds
        if self.total > MAX_GAMES:
            raise ValueError(
                f"That would be {self.total:,} games, and the limit is {MAX_GAMES:,}. "
                "Lower --games, or split the class into leagues."
            )

    def play(self, jobs: int) -> None:
        """Play every game, with `jobs` of them going on at once."""
        # How the work is shared out does not depend on `jobs`, so neither do the results.
        count = len(self.entrants)
        size = min(HOSTS, max(2, count // 4))
        groups = [range(start, min(start + size, count)) for start in range(0, count - 1, size)]
        try:
            with progress_bar("Playing", self.total, "games") as bar:
                run_all((partial(self._host, group, bar.update) for group in groups), jobs)
        finally:
            self.games.sort(key=lambda game: (game.round, game.first, game.second))

    def standings(self) -> list[dict[str, Any]]:
        """Each entrant's rating and record, the best first."""
        points = np.zeros((len(self.entrants),) * 2)
        rows: list[dict[str, Any]] = [
            {"number": number, "name": each.name, "file": each.file, "policy": each.policy}
            | dict.fromkeys(["wins", "draws", "losses", "forfeits"], 0)
            for number, each in enumerate(self.entrants)
        ]
        for game in self.games:
            for me, other, score in [
                (game.first, game.second, game.score),
                (game.second, game.first, 1 - game.score),
            ]:
                points[me, other] += score
                rows[me][{1: "wins", 0.5: "draws", 0: "losses"}[score]] += 1
                if game.forfeit and score == 0:
                    rows[me]["forfeits"] += 1
                    rows[me].setdefault("first_forfeit", game.forfeit)
        for row, rating in zip(rows, ratings(points), strict=True):
            row["rating"] = round(rating)
        for row in rows:
            row["rank"] = 1 + sum(other["rating"] > row["rating"] for other in rows)
        return sorted(rows, key=lambda row: row["rank"])

    def _host(self, hosts: range, advance: Callable[[], Any], cancel: threading.Event) -> None:
        """Play the hosts against each other, and against everybody after them in the list."""
        players: dict[int, _Player] = {}
        with ExitStack() as stack:
            for guest in range(hosts.start, len(self.entrants)):
                entrant = self.entrants[guest]
                session = Session(entrant.program, [entrant.policy], self.limits, cancel)
                players[guest] = _Player(entrant, stack.enter_context(session), self.move_seconds)
                for host in (host for host in hosts if host < guest):
                    for round in range(self.rounds):
                        for seats in [(host, guest), (guest, host)]:
                            self.games.append(self._game(seats, round, players))
                            advance()
                if guest not in hosts:
                    players.pop(guest).session.close()

    def _game(self, seats: tuple[int, int], round: int, players: dict[int, _Player]) -> Game:
        env, dice = self.rules.env(), np.random.default_rng([self.seed, *seats, round])
        env.reset()
        moves: list[int] = []
        while env.position.outcome() is None:
            seat, agent = len(moves) % 2, env.agent_selection
            try:
                move = players[seats[seat]].move(
                    env.observe(agent), agent, int(dice.integers(2**31))
                )
            except _Forfeit as forfeit:
                return Game(*seats, round, moves, float(seat), str(forfeit))
            env.step(move)
            moves.append(move)
        return Game(*seats, round, moves, (env.rewards[env.possible_agents[0]] + 1) / 2)
