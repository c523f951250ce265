"""Minimax to a fixed depth, skipping the lines that cannot change the choice.

See Knuth and Moore, "An analysis of alpha-beta pruning" (1975). A score is always for the
player to move, so one player's score is minus the other's ("negamax").
"""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from numbers import Real
from typing import Any

from marl_teach.agents.model import GameModel
from marl_teach.envs.base.game_state import GameState
from marl_teach.runtime.arguments import generator, require_count
from marl_teach.runtime.seeds import policy_rng

WIN = 10**9  # the score for a reward of 1, which is more than any guess
LARGEST_GUESS = 10**6
ENDLESS = math.inf
DEPTH = 8
STEPS = 10_000  # the default for a game that has to be copied, which it deepens until they are used
DEEPEST = 60


class AlphaBeta:
    """Looks `depth` moves ahead (plies: both players' moves count), then guesses who is ahead.

    With `game=env`, the very environment being played, it takes any game of two rivals and no
    chance. Without, it plays tic-tac-toe and Connect Four. Its guess is the game's own
    `GameState.heuristic`, which Connect Four has; with none it counts the rewards that it can see.
    By default it looks 8 moves ahead, or in a game that it has to copy, as far as it can in 10,000
    steps.
    A game with hidden cards or a secret move is refused, unless `peek=True` lets it cheat.

    With a `seed` it picks at random among equally good moves; with none, the most central.

    >>> from marl_teach.envs import ConnectFourPosition
    >>> three_in_a_column = ConnectFourPosition().play(0).play(3).play(0).play(3).play(0)
    >>> AlphaBeta(depth=4)(three_in_a_column.observation(), "player_1")
    0
    """

    has_memory = False  # so an undo need not show it the game again

    def __init__(
        self,
        depth: int | None = None,
        seed: int | None = None,
        *,
        game: Any = None,
        peek: bool = False,
    ) -> None:
        self._by_default = depth is None
        self.depth = require_count("depth", DEPTH if depth is None else depth)
        self._seed, self.peek = seed, peek
        self._rng = None if seed is None else generator(seed)
        self._model = GameModel("AlphaBeta", game, duel=True, peek=peek)

    def reset(self, seed: int | None = None) -> None:
        """Before an episode. If it picks at random, it then does so by this `seed` and its own."""
        if seed is not None and self._seed is not None:
            self._rng = policy_rng(self._seed, seed)

    def __call__(self, observation: Any, agent: str) -> Any:
        """The move that scores best, `depth` moves ahead."""
        with self._model.searching(observation, agent) as state:
            search, depths = self._plan(state)
            moves = state.moves_to_search()
            if self._rng is not None:
                self._rng.shuffle(moves)
            with suppress(_GaveUp):
                for depth in depths if len(moves) > 1 else ():
                    search.put_best_first(state, moves, depth)
        return self._model.action(agent, moves[0])

    def values(self, observation: Any, agent: str) -> dict[Any, float]:
        """Each legal move's score: 1 or -1 where it sees a forced result, else a guess between.

        In a game of points, it is half of the margin that it can force.
        """
        with self._model.searching(observation, agent) as state, suppress(_GaveUp):
            (search, depths), player = self._plan(state), state.player()
            for depth in depths if self._model.simulator else [self.depth]:
                scores = {
                    move: search.score_move(state, player, move, depth, -ENDLESS, ENDLESS)
                    for move in state.moves()
                }
        return {move: _as_value(score, state.has_heuristic()) for move, score in scores.items()}

    def _plan(self, state: GameState) -> tuple["_Search", Iterable[int]]:
        """Shallow searches cost little, and tell the deep one which moves to try first."""
        guess = state.heuristic()
        if not isinstance(guess, Real) or not abs(guess) < LARGEST_GUESS:
            raise ValueError(
                f"heuristic() must return a number under {LARGEST_GUESS:,} in size, so that a real "
                f"reward outweighs it, but {type(state).__name__}'s gave {guess!r:.60}."
            )
        search = _Search(self._model.refuse_dice)
        if self._model.simulator:
            search.count_steps(STEPS + len(state.moves()) if self._by_default else math.inf)
            if self._by_default:
                return search, search.to_the_end()
        return search, range(2 - self.depth % 2, self.depth + 1, 2)


def _as_value(score: float, has_heuristic: bool) -> float:
    """A score in the game's own rewards. A guess is squeezed between -1 and 1."""
    if has_heuristic and abs(score) < LARGEST_GUESS:
        return score / (abs(score) + 10)
    return round(score / WIN, 5)


def safe_move(state: GameState, steps: int) -> Any | None:
    """The best move of a zero-sum game for two, if `steps` prove that it does not lose."""

    def play(state: GameState, move: Any) -> GameState:
        after = state.play(move)
        if len(after.rewards()) != 2 or math.fsum(after.rewards()) != 0:
            raise _GaveUp
        return after

    search, moves = _Search(_GaveUp), list(state.moves())
    search.play = play
    search.count_steps(steps)
    with suppress(_GaveUp):
        scores = [search.put_best_first(state, moves, depth) for depth in search.to_the_end()]
        if scores[-1] >= 0 and not search.stopped_early:
            return moves[0]
    return None


class _GaveUp(Exception):
    """The search must stop, and trust the last depth that it finished."""


class _Search:
    """One search, with its memory of the states that it has met."""

    def __init__(self, dice_error: Callable[[], Exception]) -> None:
        self.dice_error = dice_error
        self.play: Callable[[Any, Any], GameState] | None = None  # in place of `state.play`
        self.bounds: dict[tuple[Hashable, int], tuple[float, float]] = {}  # floor and ceiling
        self.best_move: dict[Hashable, Any] = {}
        self.stopped_early = False  # whether any line was left before the game's end

    def put_best_first(self, state: GameState, moves: list[Any], depth: int) -> float:
        """Search `depth` moves ahead, bring the best move to the front, and return its score."""
        best, alpha, player = moves[0], -ENDLESS, state.player()
        for move in moves:
            score = self.score_move(state, player, move, depth, alpha, ENDLESS)
            if score > alpha:
                best, alpha = move, score
        moves.sort(key=lambda move: move != best)
        return alpha

    def score(self, state: GameState, depth: int, alpha: float, beta: float) -> float:
        """An unfinished game's score if it lies between alpha and beta; if not, a bound."""
        if depth == 0:
            self.stopped_early = True
            return state.heuristic()

        key = state.key()
        floor, ceiling = self.bounds.get((key, depth), (-ENDLESS, ENDLESS))
        if floor >= beta or floor == ceiling:
            return floor
        if ceiling <= alpha:
            return ceiling

        moves, player = state.moves_to_search(), state.player()
        first = self.best_move.get(key)
        if first is not None:
            moves.remove(first)
            moves.insert(0, first)
        best = -ENDLESS
        for move in moves:
            score = self.score_move(state, player, move, depth, max(alpha, best), beta)
            if score > best:
                best, self.best_move[key] = score, move
                if best >= beta:
                    break  # the opponent has a better choice earlier on, and will not come here
        self.bounds[key, depth] = best if best > alpha else floor, best if best < beta else ceiling
        return best

    def score_move(
        self, state: GameState, player: int, move: Any, depth: int, alpha: float, beta: float
    ) -> float:
        """What a move pays `player`, and the score of the state that it leads to."""
        after = self.play(state, move) if self.play else state.play(move)
        if after.by_chance:
            raise self.dice_error()
        rewards, gain = after.rewards(), 0.0
        margin = rewards[player] - rewards[1 - player]
        if margin:
            gain = margin / 2 * (WIN + depth - 1)  # more depth is left for a sooner win, or loss
        if after.is_over():
            return gain
        if after.player() == player:  # an extra turn
            return gain + self.score(after, depth - 1, alpha - gain, beta - gain)
        return gain - self.score(after, depth - 1, gain - beta, gain - alpha)

    def to_the_end(self) -> Iterator[int]:
        """Ever greater depths, until a search at one of them has seen the end of every line."""
        for depth in [1, *range(2, DEEPEST + 1, 2)]:
            self.stopped_early, self.bounds = False, {}
            yield depth
            if not self.stopped_early:
                return

    def count_steps(self, most: float) -> None:
        """Play each move only once, since a step on a copy is slow, and give up after `most`."""
        play = self.play or (lambda state, move: state.play(move))
        played: dict[tuple[Hashable, Any], GameState] = {}

        def play_once(state: GameState, move: Any) -> GameState:
            key = state.key(), move
            if key not in played:
                if len(played) >= most:
                    raise _GaveUp
                played[key] = play(state, move)
            return played[key]

        self.play = play_once
