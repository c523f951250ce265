"""What a tournament needs to know of a game: how to make it, and which seats play together."""

from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from marl_teach.arena.driver import SEE_DOCTOR, Agent, Driver, drive
from marl_teach.arena.policies import Players
from marl_teach.arena.teams import is_team, team_score
from marl_teach.envs.base.makers import as_maker
from marl_teach.envs.boards.connect_four import ConnectFour
from marl_teach.envs.boards.tictactoe import TicTacToe
from marl_teach.runtime.blame import explain

MAX_STEPS = 2_000  # then a game is scored as it stands
TRIAL_STEPS = 1_000  # of random play, to see which seats are paid alike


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
        together = bool(is_team(driver))
        groups = [] if together else _paid_alike(driver)
    except Exception as error:
        raise ValueError(f"The game cannot be played. {explain(error)}\n{SEE_DOCTOR}") from error
    if len(agents) < 2:
        raise ValueError(f"{name} has one player, and a tournament needs a game for two or more.")
    first, second = groups if len(groups) == 2 else (agents[::2], agents[1::2])
    return TournamentRules(name, make, (first, second), together)


def _paid_alike(driver: Driver) -> list[tuple[Agent, ...]]:
    """The teams within a game: the agents, grouped by their returns in a few random episodes."""
    returns: dict[Agent, list[float]] = {agent: [] for agent in driver.agents}
    players, seed = Players(driver, None, 0), 0
    driver.reset(seed)
    for step in range(TRIAL_STEPS):
        driver.step(players.action())
        if not driver.acting or step == TRIAL_STEPS - 1:
            for agent, paid in returns.items():
                paid.append(round(driver.returns[agent], 9))
            if (seed := seed + 1) == 30:
                break
            driver.reset(seed)
    groups = (tuple(a for a in returns if returns[a] == paid) for paid in returns.values())
    return list(dict.fromkeys(groups))
