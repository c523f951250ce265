"""A tournament: its rules, whose agents enter, and their games against each other on both sides.

The game is kept here, out of the agents' reach. One that is won, drawn or lost gives ratings. One
whose margins vary, and a team's game, is ranked by the mean return: a narrow win in the prisoner's
dilemma is worth less than a good draw.
"""

import ast
import base64
import json
import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain, product
from pathlib import Path
from statistics import fmean
from typing import Any

import cloudpickle
import numpy as np

from marl_teach.arena.actions import as_action, why_illegal
from marl_teach.arena.driver import SEE_DOCTOR, Agent, Driver, drive
from marl_teach.arena.episode import record
from marl_teach.arena.matches import ratings
from marl_teach.arena.policies import Players
from marl_teach.arena.traits import team_score, traits
from marl_teach.classroom.files import Unreadable
from marl_teach.classroom.process import Cancelled, Limits, Session, Stopped, run_all
from marl_teach.classroom.program import Program, split
from marl_teach.classroom.scheme import Scheme
from marl_teach.classroom.submissions import Submission, read_program
from marl_teach.envs.base.makers import as_maker
from marl_teach.envs.boards import ConnectFour, TicTacToe
from marl_teach.runtime.blame import explain
from marl_teach.runtime.notebook import progress_bar

TRIAL_STEPS = 200  # of random play, to refuse a broken game before any agent is loaded
CHOSEN = "tournament_policy"  # what a student calls an agent to be sure that it is the one entered
MAX_GAMES = 100_000
MAX_STEPS = 2_000  # then a game is scored as it stands
# The errors of looking in an observation for a key, a cell or a shape that it does not have.
_MISREAD = re.compile(r"raised (KeyError|IndexError|ValueError: .*(shape|unpack|observation))")
HOSTS = 10  # agents that one job keeps running while the others visit them, one at a time


@dataclass(frozen=True)
class TournamentRules:
    """A game for two entrants. Each plays all the seats of one of its `sides`."""

    title: str
    make: Callable[[], Any]
    sides: tuple[tuple[Agent, ...], tuple[Agent, ...]]
    is_team: bool = False  # the sides are partners, and not rivals
    kit: dict[str, str] = field(default_factory=dict)  # a name, and the call in `agents`
    word: str = ""  # a board game's, by which an agent's name can say that it plays this one
    remark: str = ""  # for the page

    def returns(self, driver: Driver) -> tuple[float, float]:
        """What each side has earned: its seats' mean return, or the score that a team shares."""
        if self.is_team:
            return (team_score(driver.env, driver.returns),) * 2
        first, second = (fmean(driver.returns[agent] for agent in side) for side in self.sides)
        return first, second


def _board_game(
    title: str, game: Any, word: str, kit: dict[str, str], remark: str = ""
) -> TournamentRules:
    first, second = game().possible_agents
    simple = {"Random": "Random()", "Rule-based": "RuleBased()"}
    return TournamentRules(title, game, ((first,), (second,)), False, simple | kit, word, remark)


GAMES: dict[str, TournamentRules] = {
    "tictactoe": _board_game(
        "Tic-tac-toe",
        TicTacToe,
        "tictactoe",
        {"Minimax": "Minimax(seed=0)"},
        "Tic-tac-toe is a draw with best play, so all good agents tie with each other, and only "
        "their luck against weak ones sets them apart. To rank them, play --game connect-four.",
    ),
    "connect-four": _board_game(
        "Connect Four",
        ConnectFour,
        "connect_four",
        {"MCTS": "MCTS(simulations=200)", "Alpha-beta": "AlphaBeta(depth=4, seed=0)"},
    ),
}


def rules_for(game: Any, seconds: float) -> TournamentRules:
    """The rules for a name in `GAMES`, an id, a class or a function. A step may take `seconds`."""
    if isinstance(game, str) and game in GAMES:
        return GAMES[game]
    try:
        make = as_maker(game)
    except TypeError as error:
        raise ValueError(str(error)) from None
    try:
        driver = drive(make(), patience=seconds)
        driver.reset(0)
        agents, name = tuple(driver.agents), type(driver.game).__name__
        for rules in GAMES.values():
            if type(driver.env) is rules.make:
                return rules
        players = Players(driver, None, 0)
        for _ in range(TRIAL_STEPS):
            if driver.acting:
                driver.step(players.action())
        found = traits(make, patience=seconds)
        kind, sides = found.kind, list(found.sides.values())
    except Exception as error:
        raise ValueError(f"The game cannot be played. {explain(error)}\n{SEE_DOCTOR}") from error
    if len(agents) < 2:
        raise ValueError(f"{name} has one player, and a tournament needs a game for two or more.")
    # With more than two sides, each entrant takes every other one. Partners share out the seats.
    sides = sides if len(sides) > 1 else [[agent] for agent in agents]
    first, second = (tuple(chain(*sides[start::2])) for start in (0, 1))
    remark = f"{found} They were ranked as rivals." if kind == "unknown" else ""
    return TournamentRules(name, make, (first, second), kind == "cooperative", remark=remark)


@dataclass
class Entrant:
    """An agent in a tournament: the variable `policy` of a program."""

    name: str
    program: Program
    policy: str  # with none, it plays at random
    file: str = ""  # the kit's have none


def kit_entrants(rules: TournamentRules) -> list[Entrant]:
    """The kit's agents for a game. Each gets a process and a time limit, as a student's does."""
    source = "from marl_teach import agents\npolicy = agents."
    return [
        Entrant(f"{name} (kit)", split({"the kit": source + call}), "policy")
        for name, call in rules.kit.items()
    ] or [Entrant("Random (kit)", Program(), "")]


def _candidates(program: Program, exercises: Collection[str], word: str = "") -> list[str]:
    """The names that may be a file's agent, the likeliest first. `word` is the game's.

    >>> program = split({"cell 1": "def old(obs, agent): 0\\ndef new(obs, agent): 0"})
    >>> _candidates(program, exercises=[])
    ['new', 'old']
    """
    policies = [name for name, args in reversed(program.functions) if _takes_observation(args)]
    answers = [name for name in reversed([*exercises]) if name in policies or "policy" in name]
    likely = sorted([*answers, "policy", "agent", *policies], key=lambda name: word not in name)
    other_games = {rules.word for rules in GAMES.values()} - {word}
    defined = [name for name in dict.fromkeys([CHOSEN, *likely]) if name in program.names]
    return [name for name in defined if not any(other in name for other in other_games)]


def _takes_observation(parameters: ast.arguments) -> bool:
    """Whether a function looks as if it is called with `(observation, agent)`."""
    names = [each.arg for each in parameters.args]
    required = len(names) - len(parameters.defaults)
    return required <= 2 <= len(names) and (names[0].startswith("obs") or names[1] == "agent")


def _why_no_agent(program: Program, problems: list[str], word: str, wanted: str | None) -> str:
    for game, rules in GAMES.items():
        for name in sorted(program.names):
            if rules.word != word and rules.word in name and "policy" in name:
                return f"Its `{name}` was written for another game: --game {game}."
    in_text = [
        f"`{name}` is in {cell}. Change that cell's type to Code."
        for name, cell in program.in_text.items()
        if "policy" in name
    ]
    advice = f"Call it {wanted}." if wanted else f"Call it {CHOSEN}, or name it with --agent."
    return f"No finished agent was found in it. {' '.join([*in_text, *problems][:3]) or advice}"


def admit(
    submissions: Sequence[Submission],
    wanted: str | None,
    scheme: Scheme,
    limits: Limits,
    word: str = "",
    folders: Sequence[str] = (),
) -> tuple[list[Entrant], list[str]]:
    """Load each file once to find its agent. Return the entrants, and notes on what went wrong.

    `word` is the game's, which agents may import from `folders`.
    """
    agents: dict[Submission, Entrant] = {}
    refused: dict[Submission, str] = {}
    without_agent: dict[Submission, str] = {}  # not worth a note if another file has the student's
    exercises = list(scheme.lesson_of)

    def try_out(each: Submission) -> None:
        program = read_program(each, scheme.data)
        program.folders += folders
        names = list({wanted} & program.names) if wanted else _candidates(program, exercises, word)
        with closing(Session(program, names, limits)) as session:
            reply = session.ask({"do": "enter", "names": names}, limits.seconds) if names else {}
        if name := reply.get("name"):
            agents[each] = Entrant(each.student.label, session.what_worked(), name, each.file.shown)
        elif "error" in reply:
            refused[each] = reply["error"]
        else:
            without_agent[each] = _why_no_agent(program, session.problems, word, wanted)

    def task(each: Submission) -> None:
        try:
            try_out(each)
        except Stopped as stop:
            refused[each] = f"Making its agent {stop}."
        except (Unreadable, ChildProcessError) as error:
            refused[each] = str(error)
        bar.update()

    with progress_bar("Loading", len(submissions), "files") as bar:
        run_all(task, submissions, limits)

    # An agent that is named for this game displaces its author's agents from other lessons.
    entered = [each for each in submissions if each in agents]
    if word:
        named = {e for e in entered if word in agents[e].policy or agents[e].policy == CHOSEN}
        authors = {each.student.key for each in named}
        entered = [each for each in entered if each in named or each.student.key not in authors]
    entries = Counter(each.student.key for each in entered)
    refused |= {each: why for each, why in without_agent.items() if not entries[each.student.key]}
    notes = [f"{e.file.shown} was not entered. {refused[e]}" for e in submissions if e in refused]
    for each in entered:
        entrant = agents[each]
        if entries[each.student.key] > 1:
            notes.append(f"{entrant.name} has more than one submission. One is {entrant.file}.")
        if each.doubt:
            notes.append(f"{entrant.file}: {each.doubt}")
    entrants = [agents[each] for each in entered]
    _tell_apart(entrants)
    return entrants, notes


def _tell_apart(entrants: list[Entrant]) -> None:
    """Add the file's name to a name that is shared, or else its whole path."""
    names = Counter(each.name for each in entrants)
    files = Counter((each.name, Path(each.file).name) for each in entrants)
    for each in entrants:
        if names[each.name] > 1 or each.name.endswith(" (kit)"):
            short = Path(each.file).name
            each.name += f" ({short if files[each.name, short] == 1 else each.file})"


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
    draws = {(low, high) for low, high in results if low == high}
    wins = results - draws
    stakes = {round(sum(result), 9) for result in results} - {0}  # a draw may pay nothing at all
    is_between = all(low <= draw <= high for low, high in wins for draw, _ in draws)
    return not is_team and max(len(wins), len(draws), len(stakes)) <= 1 and is_between


class _Forfeit(Exception):
    """An agent gave no legal move. The message ends a sentence that starts with its name."""


class _Player(Session):
    """An entrant's process. It is started again when it is next needed, if it has to be stopped."""

    def __init__(self, entrant: Entrant, limits: Limits, move_seconds: float) -> None:
        super().__init__(entrant.program, [entrant.policy], limits)
        self.policy, self.move_seconds = entrant.policy, move_seconds
        self.is_new_game = True  # so its `reset` is due

    def move(self, driver: Driver, agent: Agent, seed: int) -> Any:
        """The agent's legal move, or `_Forfeit`."""
        if not self.policy:
            return Players(driver, None, seed).choose(agent)
        # Pickle can carry any observation. It goes only this way: an agent replies in JSON.
        space, mask = driver.action_space(agent), driver.mask(agent)
        turn = cloudpickle.dumps((driver.observations[agent], agent, space, mask))
        request = {"do": "move", "turn": base64.b64encode(turn).decode(), "seed": seed}
        request["is_new_game"], self.is_new_game = self.is_new_game, False
        try:
            if not self.is_running:  # loading is not charged to the move
                self.ask({"do": "enter", "names": [self.policy]}, self.limits.seconds)
            reply = self.ask(request, self.move_seconds)
        except Stopped as stop:
            raise _Forfeit(str(stop)) from None
        except ChildProcessError as error:
            raise _Forfeit(f"could not be started. {error}") from None
        if "error" in reply:
            raise _Forfeit(f"raised {reply['error']}".replace("\nAt ", ", at "))
        if "illegal" in reply:
            raise _Forfeit(reply["illegal"])
        if reason := why_illegal(space, mask, reply["action"]):
            raise _Forfeit(f"returned {reply['action']!r:.80}, but {reason}")
        return as_action(space, reply["action"])


@cache
def _long_games(game: str) -> list[list[Any]]:
    """The moves of the longest few of some random games, at whose ends few moves are legal."""
    return sorted((record(GAMES[game].make(), seed=n).actions for n in range(100)), key=len)[-3:]


@dataclass
class ClassTournament:
    """`play` fills `games`. If it is interrupted, they hold what was finished."""

    rules: TournamentRules
    entrants: Sequence[Entrant]
    limits: Limits
    move_seconds: float
    rounds: int  # games on each side, for each pair
    seed: int

    def __post_init__(self) -> None:
        self.games: list[Game] = []
        count = len(self.entrants)
        others = count if self.rules.is_team else count - 1  # in a team, it plays with itself too
        self.total = count * others * self.rounds
        if self.total > MAX_GAMES:
            raise ValueError(
                f"That would be {self.total:,} games, and the limit is {MAX_GAMES:,}. "
                "Lower --games, or split the class into leagues."
            )

    def play(self) -> None:
        """Play every game, with `limits.jobs` of them going on at once."""
        # How the work is shared out does not depend on `jobs`, so neither do the results.
        count = len(self.entrants)
        size = min(HOSTS, max(2, count // 4))
        groups = [range(start, min(start + size, count)) for start in range(0, count, size)]
        try:
            with progress_bar("Playing", self.total, "games") as bar:
                run_all(lambda hosts: self._host(hosts, bar.update), groups, self.limits)
        finally:
            self.games.sort(key=lambda game: (game.round, game.first, game.second))

    def withdraw_misfits(self) -> list[str]:
        """Take out each agent that was written for another game, with its games, and say so.

        That is one that fails in most of its games here, and is seen to play another of `GAMES`;
        or one that finishes none, always because the observation is not what it expects.
        If none of the class's agents is left that finished a game, there is nothing to rank.
        """
        finished: Counter[int] = Counter()
        faults: dict[int, list[str]] = {number: [] for number in range(len(self.entrants))}
        for game in self.games:
            if not game.forfeit:
                finished.update([game.first, game.second])
            elif game.forfeit.startswith(("raised", "returned")):  # not slow, and not a crash
                faults[game.second if game.score else game.first].append(game.forfeit)
        students = [number for number, each in enumerate(self.entrants) if each.file]
        notes: dict[int, str] = {}

        def try_others(number: int) -> None:
            entrant = self.entrants[number]
            for name, rules in GAMES.items():
                if rules is not self.rules and self._can_play(entrant, name):
                    notes[number] = (
                        f"{entrant.name} is not ranked: `{entrant.policy}` was written for another "
                        f"game. It fails at {self.rules.title}, but plays --game {name}."
                    )
                    return
            if not finished[number] and all(map(_MISREAD.match, faults[number])):
                notes[number] = (
                    f"{entrant.name} is not ranked: `{entrant.policy}` finished no game of "
                    f"{self.rules.title}, and may have been written for another. "
                    f"{entrant.name} {faults[number][0]}"
                )

        run_all(try_others, [n for n in students if len(faults[n]) > finished[n]], self.limits)
        said = [note for _, note in sorted(notes.items())]
        left = [number for number in students if number not in notes]
        if all(faults[number] and not finished[number] for number in left):
            opening = (
                f"No agent could play {self.rules.title}, so none is ranked. If they were written "
                "for another game, name it with --game."
            )
            causes = [f"{self.entrants[number].name} {faults[number][0]}" for number in left]
            raise ValueError("\n".join([opening, *(said + causes)[:10]]))

        place = {old: new for new, old in enumerate(n for n in faults if n not in notes)}
        self.entrants = [self.entrants[number] for number in place]
        self.games = [
            replace(game, first=place[game.first], second=place[game.second])
            for game in self.games
            if game.first in place and game.second in place
        ]
        return said

    def _can_play(self, entrant: Entrant, game: str) -> bool:
        """Whether an agent finds a legal move in each of some crowded positions of a board game."""
        driver = drive(GAMES[game].make())
        with closing(_Player(entrant, self.limits, self.move_seconds)) as player:
            for moves in _long_games(game):
                driver.reset(0)
                player.is_new_game = True
                for move in moves[:-4]:
                    driver.step(move)
                for move in moves[-4:]:
                    try:
                        player.move(driver, driver.acting[0], 0)
                    except _Forfeit:
                        return False
                    driver.step(move)
        return True

    @property
    def is_rated(self) -> bool:
        """Whether the entrants are ranked by rating, and not by their mean return."""
        return is_rated(self.games, self.rules.is_team)

    def standings(self) -> list[dict[str, Any]]:
        """Each entrant's record, the best first."""
        entrants, games = self.entrants, self.games
        points = np.zeros((len(entrants),) * 2)
        rows: list[dict[str, Any]] = [
            {"number": number, "name": each.name, "file": each.file, "policy": each.policy}
            | dict.fromkeys(["wins", "draws", "losses", "forfeits"], 0)
            for number, each in enumerate(entrants)
        ]
        # A forfeit earns the worst return that anybody had on that side. Its winner earns nothing.
        played = [game.returns for game in games if not game.forfeit] or [(0.0, 0.0)]
        worst = np.min(played, axis=0).tolist()
        returns: list[list[float]] = [[] for _ in entrants]
        for game in games:
            seats = game.first, game.second
            for side, score in enumerate([game.score, 1 - game.score]):
                me, other = seats[side], seats[1 - side]
                points[me, other] += score
                rows[me][{1: "wins", 0.5: "draws", 0: "losses"}[score]] += 1
                if not game.forfeit:
                    returns[me].append(game.returns[side])
                elif score == 0:
                    returns[me].append(worst[side])
                    rows[me]["forfeits"] += 1
                    rows[me].setdefault("first_forfeit", game.forfeit)
        for row, rating, earned in zip(rows, ratings(points), returns, strict=True):
            row["rating"] = round(rating)
            row["mean_return"] = round(float(np.mean(earned or worst)), 3)
        if self.is_rated:
            merits = [row["rating"] for row in rows]
        else:
            merits = [(row["mean_return"], -row["forfeits"]) for row in rows]
        for row, merit in zip(rows, merits, strict=True):
            row["rank"] = 1 + sum(other > merit for other in merits)
        return sorted(rows, key=lambda row: row["rank"])

    def _host(self, hosts: range, advance: Callable[[], Any]) -> None:
        """Play the hosts against each other, and against everybody after them in the list."""
        players: dict[int, _Player] = {}
        with ExitStack() as stack:
            for guest in range(hosts.start, len(self.entrants)):
                players[guest] = _Player(self.entrants[guest], self.limits, self.move_seconds)
                stack.callback(players[guest].close)
                pairs = [pair for h in hosts if h < guest for pair in [(h, guest), (guest, h)]]
                if self.rules.is_team and guest in hosts:
                    pairs.append((guest, guest))
                for round, pair in product(range(self.rounds), pairs):
                    try:
                        self.games.append(self._game(pair, round, players))
                    except Cancelled:
                        raise
                    except Exception as error:
                        problem = f"The game itself failed. {explain(error)}\n{SEE_DOCTOR}"
                        raise ValueError(problem) from error
                    advance()
                if guest not in hosts:
                    players.pop(guest).close()

    def _game(self, pair: tuple[int, int], round: int, players: dict[int, _Player]) -> Game:
        rules, dice = self.rules, np.random.default_rng([self.seed, *pair, round])
        seed = int(np.random.default_rng([self.seed, round]).integers(2**31))  # one deal for all
        driver = drive(rules.make(), patience=None if rules.word else self.limits.seconds)
        driver.reset(seed)
        for number in pair:
            players[number].is_new_game = True
        moves: list[Any] = []
        while driver.acting and len(moves) < MAX_STEPS:
            choices = {}
            for agent in driver.acting:
                side = int(agent in rules.sides[1])
                player = players[pair[side]]
                try:
                    choices[agent] = player.move(driver, agent, int(dice.integers(2**31)))
                except _Forfeit as forfeit:
                    return Game(*pair, round, moves, float(side), str(forfeit), seed=seed)
            action = driver.combine(choices)
            driver.step(action)
            moves.append(json.loads(json.dumps(action, default=lambda array: array.tolist())))
        driver.env.close()
        first, second = rules.returns(driver)
        score = 0.5 if math.isclose(first, second, abs_tol=1e-9) else float(first > second)
        return Game(*pair, round, moves, score, returns=(first, second), seed=seed)
