"""Minimax to a fixed depth, skipping the lines that cannot change the choice.

See Knuth and Moore, "An analysis of alpha-beta pruning" (1975). A score is always the lead of the
player to move, so one player's score is minus the other's ("negamax").
"""

import math
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from typing import Any

from marl_teach.agents.search import connect_four_heuristic
from marl_teach.agents.search.rules import Rules
from marl_teach.envs.base.game_state import GameState
from marl_teach.envs.boards.board_game import Position
from marl_teach.envs.boards.connect_four import ConnectFourPosition
from marl_teach.runtime.arguments import generator, require_count

WIN = 10**9  # the score for a reward of 1, which is more than any guess
ENDLESS = math.inf
DEPTH = 8
STEPS = 10_000  # the default for a game that has to be copied, which it deepens until they are used
DEEPEST = 60


class AlphaBeta:
    """Looks `depth` moves ahead (plies: both players' moves count), then guesses who is ahead.

    With `game=env`, the very environment being played, it takes any game of two rivals and no
    chance. Without, it plays tic-tac-toe and Connect Four. Only in Connect Four has it a guess;
    elsewhere it counts the rewards that it can see. By default it looks 8 moves ahead, or in a
    game that it has to copy, as far as it can in 10,000 steps.

    With a `seed` it picks at random among equally good moves; with none, the most central.

    >>> from marl_teach.envs import ConnectFourPosition
    >>> three_in_a_column = ConnectFourPosition().play(0).play(3).play(0).play(3).play(0)
    >>> AlphaBeta(depth=4)(three_in_a_column.observation(), "player_1")
    0
    """

    def __init__(
        self, depth: int | None = None, seed: int | None = None, *, game: Any = None
    ) -> None:
        self._by_default = depth is None
        self.depth = require_count("depth", DEPTH if depth is None else depth)
        self._rng = None if seed is None else generator(seed)
        self._rules = Rules("AlphaBeta", game, duel=True)

    def __call__(self, observation: Any, agent: str) -> Any:
        """The move that scores best, `depth` moves ahead."""
        with self._rules.searching(observation, agent) as state:
            search, player = _Search(state, self._rules), state.player()
            moves = search.moves(state)
            if self._rng is not None:
                self._rng.shuffle(moves)
            # Shallow searches cost little, and tell the deep one which moves to try first.
            with suppress(_OutOfSteps):
                for depth in self._depths(search) if len(moves) > 1 else ():
                    best, alpha = moves[0], -ENDLESS
                    for move in moves:
                        score = search.score_move(state, player, move, depth, alpha, ENDLESS)
                        if score > alpha:
                            best, alpha = move, score
                    moves.sort(key=lambda move: move != best)
        return self._rules.action(agent, moves[0])

    def values(self, observation: Any, agent: str) -> dict[Any, float]:
        """Each legal move's score: 1 or -1 where it sees a forced result, else a guess between.

        In a game of points, it is half of the lead that it can force.
        """
        with self._rules.searching(observation, agent) as state, suppress(_OutOfSteps):
            search, player = _Search(state, self._rules), state.player()
            for depth in self._depths(search) if self._rules.simulator else [self.depth]:
                scores = {
                    move: search.score_move(state, player, move, depth, -ENDLESS, ENDLESS)
                    for move in state.moves()
                }
        is_guess = isinstance(state, Position)
        return {
            move: s / (abs(s) + 10) if is_guess and abs(s) < WIN else round(s / WIN, 5)
            for move, s in scores.items()
        }

    def _depths(self, search: "_Search") -> Iterator[int]:
        if not (self._by_default and self._rules.simulator):
            yield from range(2 - self.depth % 2, self.depth + 1, 2)
            return
        yield 1  # however many moves there are, each is tried
        search.last_step = self._rules.steps() + STEPS
        for depth in range(2, DEEPEST + 1, 2):
            search.stopped_early, search.bounds = False, {}
            yield depth
            if not search.stopped_early:
                return


class _OutOfSteps(Exception):
    """The search must stop, and trust the last depth that it finished."""


class _Search:
    """One search, with its memory of the states that it has met."""

    def __init__(self, root: GameState, rules: Rules | None = None) -> None:
        self.rules = rules or Rules("AlphaBeta", None)
        self.moves: Callable[[Any], list[Any]] = lambda state: list(state.moves())
        self.evaluate: Callable[[Any], int] = lambda state: 0
        if isinstance(root, ConnectFourPosition):
            self.moves = connect_four_heuristic.sensible_moves
            self.evaluate = connect_four_heuristic.evaluate
        self.play = type(root).play if self.rules.simulator is None else self._play_once
        self.played: dict[tuple[Hashable, Any], GameState] = {}
        self.bounds: dict[tuple[Hashable, int], tuple[float, float]] = {}  # floor and ceiling
        self.best_move: dict[Hashable, Any] = {}
        self.last_step = math.inf
        self.stopped_early = False  # whether any line was left before the game's end

    def score(self, state: GameState, depth: int, alpha: float, beta: float) -> float:
        """An unfinished game's score if it lies between alpha and beta; if not, a bound."""
        if depth == 0:
            self.stopped_early = True
            return self.evaluate(state)

        key = state.key()
        floor, ceiling = self.bounds.get((key, depth), (-ENDLESS, ENDLESS))
        if floor >= beta or floor == ceiling:
            return floor
        if ceiling <= alpha:
            return ceiling

        moves, player = self.moves(state), state.player()
        if (first := self.best_move.get(key)) is not None:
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
        after = self.play(state, move)
        if after.by_chance:
            raise self.rules.refuse_dice()
        rewards = after.rewards()
        # The sooner a reward comes, the more depth is left: so it wins soon, and loses late.
        gain = (rewards[player] - rewards[1 - player]) / 2 * (WIN + depth - 1)
        if after.is_over():
            return gain
        if after.player() == player:  # an extra turn
            return gain + self.score(after, depth - 1, alpha - gain, beta - gain)
        return gain - self.score(after, depth - 1, gain - beta, gain - alpha)

    def _play_once(self, state: GameState, move: Any) -> GameState:
        """A step on a copy is slow, and each deeper search would take it again."""
        key = state.key(), move
        if key not in self.played:
            if self.rules.steps() >= self.last_step:
                raise _OutOfSteps
            self.played[key] = state.play(move)
        return self.played[key]
