"""What other libraries' games would offer the viewers, if they knew the kit's names for it."""

import sys
from collections.abc import Callable
from typing import Any

from marl_teach.envs.boards import PETTINGZOO_TWINS, position_of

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


def _board(game: Any) -> Any:
    """Tic-tac-toe and Connect Four have the rules of the kit's, and so they have its art."""
    return position_of(game) if type(game).__module__.startswith(PETTINGZOO_TWINS) else None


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
    "scene": lambda game: (lambda: _board(game).scene()) if _board(game) else None,
    "piece_names": lambda game: getattr(_board(game), "PIECES", None),
    "readable_observation": _readable_observation,
    "name_action": _name_action,
}
