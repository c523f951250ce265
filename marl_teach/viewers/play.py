"""`mt.play`: take a seat, and click your moves."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from marl_teach import agents
from marl_teach.arena.action_names import action_label
from marl_teach.arena.driver import SEE_DOCTOR, Agent, Driver, drive
from marl_teach.arena.episode import Episode, episode_of
from marl_teach.arena.frames import KeptTimeline
from marl_teach.arena.policies import Players, Policies, Policy
from marl_teach.arena.rendering import Renderer
from marl_teach.arena.timeline import DOES_NOT_REPEAT, Timeline, history_of, repeats_at_random
from marl_teach.drawing.pictures import Picture, plain, to_picture
from marl_teach.envs.base.masks import allowed_options
from marl_teach.envs.offers import offered, offers_its_state, own_state
from marl_teach.runtime.arguments import pick_seed
from marl_teach.viewers.base import MOVE_SECONDS, Viewer, in_words, script
from marl_teach.viewers.controls import controls_for, keyboard_for, read_choice
from marl_teach.viewers.wording import Stakes, chose, title_of

LONGEST_WAIT = 20_000  # steps that the others may take before it is your turn again
MOST_MOVES_TOLD = 4
DEPTHS = (2, 4, 8)  # of the alpha-beta searches in the menu


def play(
    env: Any,
    opponents: Policies = None,
    *,
    seat: Agent | None = None,
    seed: int | None = None,
    values: bool = False,
    real_time: bool = False,
    reveal: bool = False,
    patience: float = MOVE_SECONDS,
) -> "Play":
    """Play any environment by clicking, or with the keyboard.

    `opponents` is one policy for all the others, a dict by agent, or a dict of any other names to
    make a menu. You take the first seat unless you name another. `values` starts with the
    opponent's opinion of each move drawn on the board. `patience` is the seconds allowed a move.

    You are told nothing that your seat cannot know. Where the game has secrets, the others' moves
    are announced only if your observations show them. `render()` and `text()` draw the whole
    table, so you see your own observation in their place, unless you ask with `reveal`. Write a
    `scene(agent)` to draw what one seat may see.

    A game may offer `keys`, as in {"ArrowUp": 0, " ": 4}, and an `idle_action`. With that it can
    be played against the clock, which plays it whenever you press nothing. `real_time` starts so.
    A scene whose own `keys` has the four arrows, and " " for doing nothing, needs no `idle_action`,
    and can also be steered with the pointer, as the particle games can.

    >>> import marl_teach as mt
    >>> play(mt.envs.TicTacToe(), mt.agents.RuleBased(seed=0), seat="player_2").episode.actions
    [4]
    """
    driver = drive(env, patience=patience)
    return Play(driver, opponents, seat, pick_seed(seed), values, real_time, reveal)


class Play(Viewer):
    """The widget that `play` returns. `episode` is the game so far."""

    _esm = script("play")

    def __init__(
        self,
        driver: Driver,
        opponents: Policies,
        seat: Agent | None,
        seed: int,
        values: bool,
        real_time: bool,
        reveal: bool,
    ) -> None:
        driver.require_seat(seat)
        self._driver, self._seed, self._show_values, self._reveal = driver, seed, values, reveal
        self._renderer = Renderer(driver)
        # Each of these may play the game a little, so they come before it begins.
        self._stakes = Stakes(driver.env, driver.patience)
        self._role = self._role_of_others()
        repeats_at_random(driver)
        self._timeline = self._new_timeline()
        self._seat = driver.agents[0] if seat is None else seat
        self._menu = _menu(driver, opponents)
        for policies in self._menu.values():
            Players(driver, policies, seed)  # refuse a bad one now, under the cell
        self._opponent = next(iter(self._menu))
        self._heard: list[str] = []  # what the others have done since my last move
        self._unheard: list[str] = []  # what they have done that I may not know before I move
        self._games: dict[int, tuple[float, int | None]] = {}  # by seed: `_score` and `_result`
        picture = self._picture()  # likewise a scene() that raises
        if real_time and keyboard_for(driver, self._seat, picture)["idle"] is None:
            raise ValueError(
                "Real time needs to know what to play when no key is down. Give the environment "
                'an action for that, and its keys: idle_action = 0 and keys = {"ArrowUp": 1, ...}.'
            )
        fps = getattr(driver.env, "metadata", {}).get("render_fps") or 10
        self._clock = {"realTime": bool(real_time), "fps": fps}
        super().__init__()
        self._begin()

    @property
    def episode(self) -> Episode:
        """The game so far, to watch, step through or save."""
        if not isinstance(self._timeline, KeptTimeline):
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
            self._heard, self._unheard = self._unheard, []
            self._step({self._seat: choice})
            if self._must_wait():
                self._publish()  # show my move while the others think
            self._let_others_play()
        except (Exception, KeyboardInterrupt) as error:
            if self._can_rewind():
                self._take_back(f"{in_words(error)}\nYour move ({label}) has been taken back.")
            else:
                self._publish(f"{in_words(error)}\nStart a new game.")
        else:
            self._publish()

    def on_undo(self) -> None:
        """Take back my last move, and the replies to it."""
        if self._my_turns and self._can_rewind():
            self._take_back()

    def on_new_game(self, seat: int | None = None, opponent: int | None = None) -> None:
        """Start again with the next seed. `seat` and `opponent` are places in their menus."""
        if seat is not None:
            self._seat = self._driver.agents[seat]
        if opponent is not None:
            self._opponent, self._games = list(self._menu)[opponent], {}
        self._seed += 1
        self._timeline = self._new_timeline()
        self._begin()

    def on_values(self, show: bool) -> None:
        """Show or hide the opponent's value of each move."""
        self._show_values = show
        self._timeline.resume()
        self._publish()

    def on_reveal(self, show: bool) -> None:
        """Show the game's own picture of the whole table, or only my observation."""
        self._reveal = show
        self._timeline.resume()
        self._publish()

    def _can_rewind(self) -> bool:
        return not history_of(self._driver.env).differed

    def _new_timeline(self) -> Timeline:
        if self._can_rewind():
            return Timeline(self._driver, self._seed)
        return KeptTimeline(self._driver, self._seed)

    def _picture(self) -> Picture:
        return to_picture(self._renderer.frame(self._timeline, self._seat, self._reveal))

    def _begin(self) -> None:
        self._players = Players(self._driver, self._menu[self._opponent], self._seed)
        self._delay = self._stakes.traits.turns_until_shown(self._seat)
        self._my_turns: list[int] = []  # how many steps had been played before each of my moves
        self._heard, self._unheard = [], []
        try:
            self._let_others_play()
        except Exception as error:
            self._publish(f"{in_words(error)}\nStart a new game, or choose another policy.")
        else:
            self._publish()

    def _take_back(self, problem: str = "") -> None:
        self._heard, self._unheard = [], []
        self._games.pop(self._seed, None)
        try:
            policies, steps = self._menu[self._opponent], self._my_turns.pop()
            self._players = self._timeline.rewind_with(policies, steps, self._seat)
        except Exception as error:
            problem = f"{problem}\n{in_words(error)}\nStart a new game.".strip()
        self._publish(problem)

    def _must_wait(self) -> bool:
        return bool(self._driver.acting) and self._seat not in self._driver.acting

    def _step(self, given: Mapping[Agent, Any]) -> None:
        action = self._players.action(given)
        news = self._unheard if self._delay else self._heard
        for agent, choice in self._driver.split(action).items():
            if agent != self._seat and self._delay is not None:
                news.append(chose(agent, action_label(self._driver, agent, choice)))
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
            self._games[self._seed] = self._score(), self._result()
        my_turn = seat in driver.acting
        if my_turn and not all(allowed_options(driver.action_space(seat), driver.mask(seat))):
            my_turn = False
            problem = problem or (
                f"{seat} must move, but has no legal move: its action mask allows nothing. The "
                f"game should end here, or pass the turn on. {SEE_DOCTOR}"
            )
        notes: dict[str, Any] = {}
        if my_turn and self._show_values and self._adviser():
            try:
                notes = self._notes()
            except Exception as error:
                problem = problem or f"The values could not be shown: {in_words(error)}"
        results = [result for _, result in self._games.values()]
        can_tally = self._stakes.contest and None not in results
        seats = driver.agents if seat in driver.agents else [*driver.agents, seat]
        picture = self._picture()
        self.view = {
            "revision": self.view.get("revision", 0) + 1,
            "picture": picture,
            **keyboard_for(driver, seat, picture),
            "steps": len(self._timeline.actions),
            "advice": f"{self._renderer.advice} {self._why_no_values()}".strip(),
            "reveal": self._reveal if self._renderer.could_reveal() else None,
            "controls": controls_for(driver, seat) if my_turn else None,
            "status": [problem, "error"] if problem else self._status(),
            "seats": [str(agent) for agent in seats],
            "pieces": [str(name) for name in offered(driver.game, "piece_names") or ()],
            "seat": seats.index(seat),
            "role": self._role if len(driver.agents) <= 2 else f"{self._role}s",
            "opponents": [self._title(*entry) for entry in self._menu.items()],
            "opponent": list(self._menu).index(self._opponent),
            "notes": notes,
            "values": self._show_values if self._adviser() else None,
            "over": not driver.acting,
            **self._clock,
            "canUndo": bool(self._my_turns) and self._can_rewind(),
            "whyNoUndo": "" if self._can_rewind() else f"Undo is off: {DOES_NOT_REPEAT}.",
            "tally": [results.count(result) for result in (1, 0, -1)] if can_tally else None,
            "team": bool(self._stakes.team),
            "games": len(results),
            "total": plain(sum(score for score, _ in self._games.values())),
            "sofar": plain(self._score()),
        }

    def _role_of_others(self) -> str:
        if self._stakes.team:
            return "Teammate"
        return "Opponent" if self._stakes.traits.opposed else "Other player"

    def _score(self) -> float:
        """The team's score if there is a team, and otherwise my return."""
        score = self._stakes.score(self._driver.returns)
        return self._driver.returns.get(self._seat, 0.0) if score is None else score

    def _title(self, name: str, policies: Policies) -> str:
        """An entry of the menu. A dict by agent is called after the policies that I face."""
        if name or not isinstance(policies, Mapping):
            return name
        others = (policies.get(agent) for agent in self._driver.agents if agent != self._seat)
        return ", ".join(dict.fromkeys(map(title_of, others)))

    def _result(self) -> int | None:
        """1, 0 or -1 if I am ahead, level or behind; None if this game is not one to win."""
        winners = self._stakes.winners(self._driver.returns)
        if not winners:
            return None if winners is None else 0
        return 1 if self._seat in winners else -1

    def _status(self) -> list[str]:
        """The words and the tone of the status line."""
        driver, tone = self._driver, ""
        if self._must_wait():
            return [f"{driver.acting[0]} is thinking…", ""]
        if driver.acting:
            words = f"Your turn, {self._seat}." if len(driver.agents) > 1 else "Your turn."
        else:
            end = self._stakes.ending(driver.returns)
            mine = "" if self._stakes.team else f" Your return is {self._score():.4g}."
            words, tone = {
                1: ("You win!", "good"),
                0: (end, ""),
                -1: (f"You lose: {end}", "bad"),
                None: (end + mine, ""),
            }[self._result()]
        news = self._heard if len(self._heard) <= MOST_MOVES_TOLD else self._heard[-1:]
        return [" ".join([*news, words]), tone]

    def _adviser(self) -> Any:
        """A policy in play that can put a value on my moves, or else a prior, if there is one."""
        policies = [self._players.policy(agent) for agent in [self._seat, *self._driver.agents]]
        advisers = [each for name in ("values", "priors") for each in policies if _has(each, name)]
        # The values of a search that peeks would give away what it has seen.
        return next((a for a in advisers if self._reveal or not self._peeks(a)), None)

    def _why_no_values(self) -> str:
        if not self._show_values or _has(adviser := self._adviser(), "values"):
            return ""
        if adviser is None:
            return "No values are shown: that needs a policy with `values`, which does not peek."
        return "These are priors. Values come from a search: play `policy.player(game=env)`."

    def _peeks(self, policy: Any) -> bool:
        may_peek = getattr(policy, "peek", False)
        return may_peek and self._stakes.traits.hidden_information is not False

    def _notes(self) -> dict[str, Any]:
        adviser = self._adviser()

        def ask(method: str) -> dict[Any, Any]:
            is_offered = _has(adviser, method)
            return self._driver.ask(getattr(adviser, method), self._seat) if is_offered else {}

        priors = {action: f"{prior:.0%}" for action, prior in ask("priors").items()}
        values = ask("values") if _has(adviser, "values") else priors
        if any(isinstance(value, str) for value in values.values()):
            # Words have no order, so the best moves are those that the adviser would play.
            best = ask("probabilities")
        else:
            best = {action: 1 for action in values if values[action] == max(values.values())}
        notes = {}
        for action, value in values.items():
            notes[str(action)] = {"value": plain(value), "best": bool(best.get(action))}
            if action in priors and values is not priors:
                notes[str(action)]["prior"] = priors[action]
        return notes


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
    for policy in _players_for(driver):
        menu.setdefault(title_of(policy), policy)
    return menu


def _players_for(driver: Driver) -> list[Policy]:
    """The kit's players that suit the game's `GameState`, if it has one."""
    env, players = driver.env, []
    with suppress(TypeError, ValueError):  # it cannot be copied, or has secrets, or three players
        if driver.api == "aec" and offers_its_state(env):
            state = own_state(env)
            players += [getattr(agents, name)(seed=0) for name in state.suggested_players]
            players.append(agents.MCTS(seed=0, game=env))
            if state.has_heuristic():
                players += [agents.AlphaBeta(depth, game=env) for depth in DEPTHS]
        elif callable(offered(driver.game, "game_state")):
            players.append(agents.MCTS(seed=0, game=env))  # a wrapper or subclass may change rules
    return players


def _has(thing: Any, method: str) -> bool:
    return callable(getattr(thing, method, None))
