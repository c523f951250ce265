"""`mt.play`: take a seat, and click your moves."""

from collections.abc import Mapping
from typing import Any

from marl_teach import agents
from marl_teach.arena.driver import Agent, Driver, drive
from marl_teach.arena.episode import Episode, episode_of
from marl_teach.arena.matches import outcome
from marl_teach.arena.policies import Players, Policies
from marl_teach.arena.rendering import action_label, render_picture
from marl_teach.arena.timeline import Timeline
from marl_teach.drawing.pictures import Picture, plain
from marl_teach.envs.boards.observations import position_of
from marl_teach.runtime.arguments import pick_seed
from marl_teach.runtime.watchdog import call_within
from marl_teach.viewers.shared.base import PATIENCE, Viewer, in_words, script, style
from marl_teach.viewers.shared.controls import controls_for, read_choice
from marl_teach.viewers.shared.wording import chose, ending, is_contest, title_of

LONGEST_WAIT = 20_000  # steps that the others may take before it is your turn again
STEERING_KEYS = {" ", "ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown"}


def play(
    env: Any,
    opponents: Policies = None,
    *,
    seat: Agent | None = None,
    seed: int | None = None,
    values: bool = False,
    real_time: bool = False,
    patience: float = PATIENCE,
) -> "Play":
    """Play any environment by clicking, or with the keyboard.

    `opponents` is one policy for all the others, a dict by agent, or a dict of any other names to
    make a menu. You take the first seat unless you name another. `values` starts with the
    opponent's opinion of each move drawn on the board. `patience` is the seconds allowed a move.

    A scene whose `keys` has the four arrows, and " " for doing nothing, can also be steered with
    the pointer, and played against the clock, as the particle games can. `real_time` starts so.

    >>> import marl_teach as mt
    >>> play(mt.envs.TicTacToe(), mt.agents.RuleBased(seed=0), seat="player_2").episode.actions
    [4]
    """
    driver = drive(env, patience=patience)
    return Play(driver, opponents, seat, pick_seed(seed), values, real_time)


class Play(Viewer):
    """The widget that `play` returns. `episode` is the game so far."""

    _esm, _css = script("play"), style("play")

    def __init__(
        self,
        driver: Driver,
        opponents: Policies,
        seat: Agent | None,
        seed: int,
        values: bool,
        real_time: bool,
    ) -> None:
        driver.require_seat(seat)
        self._driver, self._seed, self._show_values = driver, seed, values
        self._seat = driver.agents[0] if seat is None else seat
        self._timeline = Timeline(driver, seed)
        self._menu = _menu(driver, opponents)
        for policies in self._menu.values():
            Players(driver, policies, seed)  # refuse a bad one now, under the cell
        self._opponent = next(iter(self._menu))
        self._heard: list[str] = []  # what the others have done since my last move
        self._games: dict[int, tuple[float, int | None]] = {}  # by seed: my return and `_result`
        keys = render_picture(driver, self._seat).get("keys", {})  # likewise a scene() that raises
        if real_time and not keys.keys() >= STEERING_KEYS:
            raise ValueError(
                "Real time needs to know what each arrow key does, and what to play when no key is "
                f"down. Give the environment a scene() whose `keys` has {sorted(STEERING_KEYS)}."
            )
        fps = getattr(driver.env, "metadata", {}).get("render_fps") or 10
        self._clock = {"realTime": bool(real_time), "fps": fps}
        super().__init__()
        self._begin()

    @property
    def episode(self) -> Episode:
        """The game so far, to watch, step through or save."""
        self._timeline.resume()
        return episode_of(self._timeline)

    def on_move(self, action: Any, revision: int) -> None:
        """Play my action, and then the others' until it is my turn again."""
        if revision != self.view["revision"]:
            return  # the click was meant for a board that has changed since
        self._timeline.resume()
        choice = read_choice(self._driver, self._seat, action)
        label = action_label(self._driver, self._seat, choice)
        self._my_turns.append(len(self._timeline.actions))
        try:
            self._heard = []
            self._step({self._seat: choice})
            if self._must_wait():
                self._publish()  # show my move while the others think
            self._let_others_play()
        except (Exception, KeyboardInterrupt) as error:
            self._take_back(f"{in_words(error)}\nYour move ({label}) has been taken back.")
        else:
            self._publish()

    def on_undo(self) -> None:
        """Take back my last move, and the replies to it."""
        if self._my_turns:
            self._take_back()

    def on_new_game(self, seat: int | None = None, opponent: int | None = None) -> None:
        """Start again with the next seed. `seat` and `opponent` are places in their menus."""
        if seat is not None:
            self._seat = self._driver.agents[seat]
        if opponent is not None:
            self._opponent, self._games = list(self._menu)[opponent], {}
        self._seed += 1
        self._timeline = Timeline(self._driver, self._seed)
        self._begin()

    def on_values(self, show: bool) -> None:
        """Show or hide the opponent's value of each move."""
        self._show_values = show
        self._timeline.resume()
        self._publish()

    def _begin(self) -> None:
        self._players = Players(self._driver, self._menu[self._opponent], self._seed)
        self._my_turns: list[int] = []  # how many steps had been played before each of my moves
        self._heard = []
        try:
            self._let_others_play()
        except Exception as error:
            self._publish(f"{in_words(error)}\nStart a new game, or choose another opponent.")
        else:
            self._publish()

    def _take_back(self, problem: str = "") -> None:
        self._heard = []
        self._games.pop(self._seed, None)
        try:
            self._timeline.rewind(self._my_turns.pop())
        except Exception as error:
            problem = f"{problem}\n{in_words(error)}\nStart a new game.".strip()
        self._publish(problem)

    def _must_wait(self) -> bool:
        return bool(self._driver.acting) and self._seat not in self._driver.acting

    def _step(self, given: Mapping[Agent, Any]) -> None:
        action = self._players.action(given)
        self._heard += [
            chose(agent, action_label(self._driver, agent, choice))
            for agent, choice in self._driver.split(action).items()
            if agent != self._seat
        ]
        self._timeline.step(action)

    def _let_others_play(self) -> None:
        for _ in range(LONGEST_WAIT):
            if not self._must_wait():
                return
            self._step({})
        raise RuntimeError(f"{self._seat} has had no turn in {LONGEST_WAIT:,} steps.")

    def _publish(self, problem: str = "") -> None:
        driver, seat = self._driver, self._seat
        if not driver.acting:
            self._games[self._seed] = driver.returns[seat], self._result()
        my_turn = seat in driver.acting
        notes: dict[str, Any] = {}
        if my_turn and self._show_values and self._adviser():
            try:
                notes = self._notes()
            except Exception as error:
                problem = problem or f"The opponent's values could not be shown: {in_words(error)}"
        results = [result for _, result in self._games.values()]
        can_tally = None not in [*results, self._result()]
        self.view = {
            "revision": self.view.get("revision", 0) + 1,
            "picture": render_picture(driver, seat),
            "controls": controls_for(driver, seat) if my_turn else None,
            "status": [problem, "error"] if problem else self._status(),
            "seats": [str(agent) for agent in driver.agents],
            "seat": driver.agents.index(seat),
            "opponents": [self._title(*entry) for entry in self._menu.items()],
            "opponent": list(self._menu).index(self._opponent),
            "notes": notes,
            "values": self._show_values if self._adviser() else None,
            "over": not driver.acting,
            **self._clock,
            "canUndo": bool(self._my_turns),
            "tally": [results.count(result) for result in (1, 0, -1)] if can_tally else None,
            "games": len(results),
            "total": plain(sum(mine for mine, _ in self._games.values())),
            "sofar": plain(driver.returns[seat]),
        }

    def _title(self, name: str, policies: Policies) -> str:
        """An entry of the menu. A dict by agent is called after the policies that I face."""
        if name or not isinstance(policies, Mapping):
            return name
        others = (policies.get(agent) for agent in self._driver.agents if agent != self._seat)
        return ", ".join(dict.fromkeys(map(title_of, others)))

    def _result(self) -> int | None:
        """1, 0 or -1 if I am ahead, level or behind; None if this game is not one to win."""
        returns = self._driver.returns
        return outcome(returns, self._seat) if is_contest(self._driver.env, returns) else None

    def _status(self) -> list[str]:
        """The words and the tone of the status line."""
        driver, result = self._driver, self._result()
        if self._must_wait():
            return [f"{driver.acting[0]} is thinking…", ""]
        if driver.acting:
            words = f"Your turn, {self._seat}." if len(driver.agents) > 1 else "Your turn."
            tone = ""
        else:
            end = ending(driver.env, driver.returns)
            words, tone = {
                1: ("You win!", "good"),
                0: (end, ""),
                -1: (f"You lose: {end}", "bad"),
                None: (f"{end} Your return is {driver.returns[self._seat]:.4g}.", ""),
            }[result]
        news = self._heard if len(self._heard) <= 3 else self._heard[-1:]
        return [" ".join([*news, words]), tone]

    def _adviser(self) -> Any:
        """A policy in play that can put a value on my moves, if there is one."""
        policies = (self._players.policy(agent) for agent in [self._seat, *self._driver.agents])
        return next((each for each in policies if callable(getattr(each, "values", None))), None)

    def _notes(self) -> dict[str, Any]:
        adviser, seen = self._adviser(), self._driver.observations[self._seat]
        values = call_within(self._driver.patience or PATIENCE, adviser.values, seen, self._seat)
        if any(isinstance(value, str) for value in values.values()):
            # Words have no order, so the best moves are those that the adviser would play.
            chances = getattr(adviser, "probabilities", None)
            best = chances(seen, self._seat) if chances else {}
        else:
            best = {action: 1 for action in values if values[action] == max(values.values())}
        return {
            str(action): {"value": plain(value), "best": bool(best.get(action))}
            for action, value in values.items()
        }

    def _still(self) -> Picture:
        return self.view["picture"]


def _menu(driver: Driver, opponents: Policies) -> dict[str, Policies]:
    """The opponents on offer, by name: the given ones first, then the kit's that fit the game."""
    menu: dict[str, Policies] = {}
    if not isinstance(opponents, Mapping):
        menu[title_of(opponents)] = opponents
    elif any(key in driver.agents for key in opponents):
        menu[""] = opponents  # its title depends on which seat I take
    else:
        return {str(name): policy for name, policy in opponents.items()} or {"Random": None}
    menu.setdefault("Random", None)
    if (position := position_of(driver.env)) is not None:
        menu.setdefault("RuleBased", agents.RuleBased(seed=0))
        menu.setdefault("MCTS", agents.MCTS(seed=0))
        if position.ACTIONS == 9:
            menu.setdefault("Minimax", agents.Minimax(seed=0))
        else:
            menu |= {f"AlphaBeta, depth {n}": agents.AlphaBeta(n) for n in (2, 4, 8)}
    return menu
