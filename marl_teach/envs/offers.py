"""Asking a game for what it offers beyond its API, such as a `scene` or a `game_state`.

PettingZoo's and Gymnasium's games do not know the kit's names for those. Their stand-ins are here,
so that no tool has to know them.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from pettingzoo.utils import wrappers

from marl_teach.envs.base.game_state import GameState
from marl_teach.envs.boards import Position, read_position

ONLY_CHECK = (  # these wrappers change nothing for a player who keeps to the rules
    wrappers.OrderEnforcingWrapper,
    wrappers.AssertOutOfBoundsWrapper,
    wrappers.TerminateIllegalWrapper,
    wrappers.CaptureStdoutWrapper,
)
TWINS = ("pettingzoo.classic.tictactoe.", "pettingzoo.classic.connect_four.")  # of `boards.py`
TOY_TEXT_ACTIONS = {  # Gymnasium names these only in its documentation
    "toy_text.frozen_lake": ("left", "down", "right", "up"),
    "toy_text.cliffwalking": ("up", "right", "down", "left"),
    "toy_text.taxi": ("south", "north", "east", "west", "pick up", "drop off"),
}


def offered(game: Any, name: str) -> Any:
    """The game's own attribute of that name, or else a stand-in for it, or else None.

    >>> from marl_teach.envs import Nim, TicTacToe
    >>> offered(TicTacToe(), "piece_names"), offered(Nim(), "piece_names")
    (('X', 'O'), None)
    """
    own = getattr(game, name, None)
    return _STAND_INS[name](game) if own is None else own


def without_checks(env: Any) -> Any:
    """The environment, less any outer wrappers that only check how it is called."""
    while type(env) in ONLY_CHECK:
        env = env.env
    return env


def offers_its_state(env: Any) -> bool:
    """Whether it has a `game_state`, with no wrapper or subclass that might change a rule."""
    game = without_checks(env)
    return "step" not in vars(game) and ("game_state" in vars(type(game)) or _is_twin(game))


def own_state(env: Any) -> GameState:
    """The present state of a game that offers it."""
    state = offered(without_checks(env), "game_state")()
    if not isinstance(state, GameState):
        raise TypeError(f"game_state() must return an envs.GameState, not {state!r:.80}.")
    return state


# The stand-ins


def implied_metadata(env: Any) -> dict[str, Any]:
    """What another library's game would declare of its kind."""
    is_twin = _is_twin(without_checks(env)) and offers_its_state(env)
    return {"competitive": True, "hidden_information": False} if is_twin else {}


def _is_twin(game: Any) -> bool:
    """Whether it is PettingZoo's tic-tac-toe or Connect Four, which have the rules of the kit's."""
    return type(game).__module__.startswith(TWINS)


def _board(game: Any) -> Position:
    first = read_position(game.observe(game.possible_agents[0]))
    first_to_move = first.mine.bit_count() == first.theirs.bit_count()
    return first if first_to_move else type(first)(first.theirs, first.mine)


def _readable_observation(game: Any) -> Any:
    """RLCard, inside the card games, has each observation in words as well."""
    table: Any = getattr(game, "env", None)

    def in_words(agent: str) -> dict[str, Any]:
        seen = table.get_state(game.possible_agents.index(agent))["raw_obs"]
        return {key: part for key, part in seen.items() if key != "legal_actions"}

    return in_words if type(table).__module__.startswith("rlcard.") else None


def _name_action(game: Any) -> Any:
    """Hanabi holds an OpenSpiel state, and chess has a module that reads an action as a move."""
    names = TOY_TEXT_ACTIONS.get(type(game).__module__.removeprefix("gymnasium.envs."))
    if names:
        return lambda agent, action: names[action]
    for owner in (game, *vars(game).values()):
        state: Any = getattr(owner, "__dict__", {}).get("game_state")
        if hasattr(state, "action_to_string"):
            return lambda agent, action, state=state: state.action_to_string(action)
    rules: Any = getattr(sys.modules.get(type(game).__module__), "chess_utils", None)

    def chess_move(agent: str, action: int) -> str:
        seat = game.possible_agents.index(agent)
        return game.board.san(rules.action_to_move(game.board, action, seat))

    return chess_move if hasattr(rules, "action_to_move") else None


_STAND_INS: dict[str, Callable[[Any], Any]] = {
    "game_state": lambda game: partial(_board, game) if _is_twin(game) else None,
    "scene": lambda game: (lambda: _board(game).scene()) if _is_twin(game) else None,
    "piece_names": lambda game: _board(game).PIECES if _is_twin(game) else None,
    "readable_observation": _readable_observation,
    "name_action": _name_action,
}
