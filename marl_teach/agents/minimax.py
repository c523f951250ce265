"""Perfect play, by looking at every way that the game can go on."""

import math
from collections.abc import Hashable
from typing import Any

from marl_teach.agents.choosing import pick
from marl_teach.agents.model import GameModel
from marl_teach.envs.base.game_state import GameState
from marl_teach.runtime.arguments import generator
from marl_teach.runtime.seeds import policy_rng

MOST_STATES = 30_000
LARGEST_BOUND = 600_000  # for a game that has `states_left`, which counts many that never arise
LONGEST = 150  # moves
DISCOUNT = 1 - 1e-9  # just enough to make a quick win better, and a slow loss less bad

# A state that is read from an observation belongs to no one game, so every Minimax shares these.
_solved_by_kind: dict[type, dict[Hashable, float]] = {}


class Minimax:
    """Never loses at tic-tac-toe, and wins as early as it can. It also solves Connect Four endings.

    With `game=env`, the very environment being played, it solves any game of two rivals and no
    chance that has up to 30,000 states. With a `seed` it picks at random among equally good moves;
    with none, always the first.
    A game with hidden cards or a secret move is refused, unless `peek=True` lets it cheat.

    >>> from marl_teach.envs import TicTacToePosition
    >>> Minimax()(TicTacToePosition().play(0).observation(), "player_2")
    4
    """

    has_memory = False  # so an undo need not show it the game again

    def __init__(self, seed: int | None = None, *, game: Any = None, peek: bool = False) -> None:
        self._seed, self.peek = seed, peek
        self._rng = None if seed is None else generator(seed)
        self._model = GameModel("Minimax", game, duel=True, peek=peek)

    def reset(self, seed: int | None = None) -> None:
        """Before an episode. If it picks at random, it then does so by this `seed` and its own."""
        if seed is not None and self._seed is not None:
            self._rng = policy_rng(self._seed, seed)

    def __call__(self, observation: Any, agent: str) -> Any:
        """One of the best moves."""
        moves = list(self.probabilities(observation, agent))
        return self._model.action(agent, pick(moves, self._rng))

    def values(self, observation: Any, agent: str) -> dict[Any, float]:
        """What each legal move leads to if both play perfectly: 1 a win, 0 a draw, -1 a loss.

        In a game of points, it is half of the lead that is still to come.
        """
        values = {move: round(s, 5) for move, s in self._scores(observation, agent).items()}
        return {move: int(value) if value % 1 == 0 else value for move, value in values.items()}

    def probabilities(self, observation: Any, agent: str) -> dict[Any, float]:
        """The probability of each action that it may play."""
        scores = self._scores(observation, agent)
        best = [move for move, score in scores.items() if score == max(scores.values())]
        return {best[0]: 1.0} if self._rng is None else dict.fromkeys(best, 1 / len(best))

    def _scores(self, observation: Any, agent: str) -> dict[Any, float]:
        def value(state: GameState, ply: int) -> float:
            """The lead that the player to move can be sure of."""
            key = state.key()
            if key not in solved:
                if len(solved) > limit or ply > LONGEST:
                    raise _too_long(f"over {MOST_STATES:,} states, or games of {LONGEST} moves")
                solved[key] = max(score(state, move, ply) for move in state.moves())
            return solved[key]

        def score(state: GameState, move: Any, ply: int) -> float:
            player, after = state.player(), state.play(move)
            if after.by_chance:
                raise self._model.refuse_dice()
            rewards = after.rewards()
            gain = (rewards[player] - rewards[1 - player]) / 2
            if after.is_over():
                return gain
            side = 1 if after.player() == player else -1  # some games give extra turns
            return gain + DISCOUNT * side * value(after, ply + 1)

        with self._model.searching(observation, agent) as root:
            solved = self._memory(root)
            limit = len(solved) + _room_for(root)
            return {move: score(root, move, 0) for move in root.moves()}

    def _memory(self, root: GameState) -> dict[Hashable, float]:
        """The values found in earlier searches of this game."""
        solved = self._model.memory
        if self._model.game is None:
            solved = _solved_by_kind.setdefault(type(root), {})
        if len(solved) > 3 * MOST_STATES:
            solved.clear()
        return solved


def _room_for(root: GameState) -> float:
    """How many states a search may add. A game that knows its size is judged at once."""
    bound = root.states_left()
    if bound is not None and bound > LARGEST_BOUND:
        raise _too_long(f"up to {bound:.3g} states to come (its limit is {LARGEST_BOUND:,})")
    return MOST_STATES if bound is None else math.inf


def _too_long(size: str) -> ValueError:
    return ValueError(
        f"Minimax follows every game to its end, which takes too long with {size}. "
        "Use agents.AlphaBeta or agents.MCTS."
    )
