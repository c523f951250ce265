"""Small random games with extra turns, which can be solved exactly."""

import random
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from marl_teach.envs.base.game_state import GameState


class Slide(NamedTuple):
    """What one move does."""

    to: int | None  # a lower square; None if the game ends
    again: bool = False  # whether the mover moves again
    result: int = 0  # for the mover, if the game ends


@dataclass(frozen=True)
class SlideState(GameState):
    """Two players move one token down a board of squares, until a move wins or loses."""

    board: "Slides"
    square: int | None
    seat: int
    paid: tuple[int, int] = (0, 0)

    def player(self) -> int:
        return self.seat

    def moves(self) -> list[int]:
        return [] if self.square is None else list(self.board.slides[self.square])

    def play(self, move: int) -> Self:
        if self.square is None or move not in self.moves():
            raise ValueError(f"{move!r} is not one of state.moves(), which are {self.moves()}.")
        self.board.note(self.square, move)
        to, again, result = self.board.slides[self.square][move]
        paid = (-result, result) if self.seat else (result, -result)
        return type(self)(self.board, to, self.seat if again else 1 - self.seat, paid)

    def is_over(self) -> bool:
        return self.square is None

    def rewards(self) -> tuple[int, int]:
        return self.paid

    def observation(self) -> np.ndarray:
        return np.array([n == self.square for n in self.board.shown], np.float32)


class Slides:
    """A game: for each square, what each of its legal moves does."""

    def __init__(self, squares: int, actions: int, seed: int) -> None:
        self.inputs, self.actions, self._rng = squares, actions, random.Random(seed)
        self.shown = range(squares)  # the square that each number of an observation stands for
        self.slides = [
            {
                move: self._slide(square)
                for move in sorted(self._rng.sample(range(actions), self._rng.randint(2, 3)))
            }
            for square in range(squares)
        ]

    def _slide(self, square: int) -> Slide:
        to = square - self._rng.randint(1, 6)
        if to < 0:
            return Slide(None, result=self._rng.choice([-1, 1]))
        return Slide(to, again=self._rng.random() < 0.4)

    def note(self, square: int, move: int) -> None:
        """Called for every move that is played, in a game or in a search."""

    def start(self) -> SlideState:
        """A new game, on any square and with either player to move."""
        return SlideState(self, self._rng.randrange(self.inputs), self._rng.randrange(2))

    def solve(self, extra_turns: bool = True, aim: int = 1) -> list[dict[int, int]]:
        """For each square, each move's result for the mover with best play.

        The arguments give other games: with no extra turns, or for an aim of -1 played to lose.
        """
        results: list[dict[int, int]] = []

        def result(slide: Slide) -> int:
            if slide.to is None:
                return slide.result
            value = max(results[slide.to].values(), key=lambda each: aim * each)
            return value if slide.again and extra_turns else -value

        for slides in self.slides:
            results.append({move: result(slide) for move, slide in slides.items()})
        return results


class Recorded(Slides):
    """The game that `slides` gives, with a list of the moves that were played in it."""

    def __init__(self, squares: int, actions: int) -> None:
        super().__init__(squares, actions, _telling_seed(squares, actions))
        self.played: list[tuple[int, int]] = []
        self.starts: list[int] = []  # how many moves were played before each game

    def start(self) -> SlideState:
        self.starts.append(len(self.played))
        return super().start()

    def note(self, square: int, move: int) -> None:
        self.played.append((square, move))


class Compared(BaseException):
    """Ends a repeated run. It is not an Exception, so that no answer catches it."""

    def __init__(self, is_same: bool) -> None:
        self.is_same = is_same


class Repeated(Recorded):
    """A recorded game again, until a move differs from the record's, or so many have not."""

    def __init__(
        self, first: Recorded, moves: int, reverse_squares: bool = False, swap_seats: bool = False
    ) -> None:
        super().__init__(first.inputs, first.actions)
        self._earlier, self._swap_seats = first.played[:moves], swap_seats
        if reverse_squares:
            self.shown = self.shown[::-1]

    def start(self) -> SlideState:
        state = super().start()
        return replace(state, seat=1 - state.seat) if self._swap_seats else state

    def note(self, square: int, move: int) -> None:
        is_same = self._earlier[len(self.played)] == (square, move)
        super().note(square, move)
        if not is_same or len(self.played) == len(self._earlier):
            raise Compared(is_same)


def slides(squares: int = 16, actions: int = 4) -> Slides:
    """A game of this size in which the choices matter, and so do the extra turns."""
    return Slides(squares, actions, _telling_seed(squares, actions))


@cache
def _telling_seed(squares: int, actions: int) -> int:
    for seed in range(100_000):
        game = Slides(squares, actions, seed)
        true, alternating = game.solve(), game.solve(extra_turns=False)
        choices = sum(len(set(each.values())) > 1 for each in true)
        lost = sum(max(each.values()) < 0 for each in true)
        misled = sum(
            right[move] < max(right.values())
            for right, wrong in zip(true, alternating, strict=True)
            for move in [max(wrong, key=wrong.__getitem__)]
            if wrong[move] > min(wrong.values())
        )
        if choices >= 0.6 * squares and lost >= 0.25 * squares and misled >= 0.25 * squares:
            return seed
    raise ValueError(f"No telling game has {squares} squares and {actions} actions.")
