"""What a search needs to know of a game: who moves, what they may play, and what follows."""

import random
from collections.abc import Hashable, Sequence
from typing import Any, Self

LONGEST_ROLLOUT = 1000  # moves; random play never ends some games


class GameState:
    """One moment of a turn-based game. No method changes it: `play` makes a new one.

    `agents.MCTS`, `AlphaBeta` and `Minimax` search through this. They can make one from any AEC
    environment by copying it, but one that you write is tens of times quicker. Write the first
    five methods, and give your environment a `game_state()` that returns the present one.
    The others are optional: they are where a game tells a search what it knows about itself.

    >>> from dataclasses import dataclass
    >>> @dataclass(frozen=True)
    ... class Stones(GameState):
    ...     left: int
    ...     seat: int = 0
    ...
    ...     def player(self):
    ...         return self.seat
    ...
    ...     def moves(self):
    ...         return list(range(min(3, self.left)))
    ...
    ...     def play(self, move):
    ...         return Stones(self.left - move - 1, 1 - self.seat)
    ...
    ...     def is_over(self):
    ...         return self.left == 0
    ...
    ...     def rewards(self):  # the last stone wins
    ...         return (0, 0) if self.left else [(-1, 1), (1, -1)][self.seat]
    >>> Stones(2).play(1).rewards()
    (1, -1)
    """

    __slots__ = ()
    by_chance = False  # True of a state if the move that led to it rolled dice
    suggested_players: Sequence[str] = ()  # classes of `mt.agents`, for the menu in `mt.play`

    def player(self) -> int:
        """The seat of the player to move: its place in `possible_agents`."""
        raise NotImplementedError

    def moves(self) -> list[Any]:
        """The legal actions, in a new list. It is asked only while the game goes on."""
        raise NotImplementedError

    def play(self, move: Any) -> Self:
        """The state after one of `moves()`. Any dice are rolled afresh at each call."""
        raise NotImplementedError

    def is_over(self) -> bool:
        """Whether the game has ended for everybody."""
        raise NotImplementedError

    def rewards(self) -> Sequence[float]:
        """Each seat's reward for the move that led here."""
        raise NotImplementedError

    def observation(self) -> Any:
        """What the environment would show the player to move. Only a network needs it."""
        raise NotImplementedError

    @classmethod
    def observations(cls, states: Sequence[Any]) -> Any:
        """Many states' observations: a list, or each part as one array of [state, ...]."""
        return [state.observation() for state in states]

    def heuristic(self) -> float:
        """How good an unfinished game looks for the player to move, where `AlphaBeta` stops.

        0 is level, and 10 is well ahead. Any reward that the search can see outweighs it.
        """
        return 0

    def has_heuristic(self) -> bool:
        """Whether this kind of state has a `heuristic` of its own."""
        return type(self).heuristic is not GameState.heuristic

    def moves_to_search(self) -> list[Any]:
        """The moves that `AlphaBeta` tries, in a new list, with the most promising first.

        Leave out only those that are no better than one that stays.
        """
        return list(self.moves())

    def states_left(self) -> int | None:
        """An upper bound on how many states can follow this one, or None if that is not known.

        With one, `Minimax` takes a larger game, and refuses at once a game that is too large.
        """
        return None

    def key(self) -> Hashable:
        """Equal only for states with the same future, so that each is searched once."""
        return self

    def rollout(self, rng: random.Random) -> Sequence[float]:
        """Each seat's return from here on, in one game of random moves."""
        state, returns = self, [0.0] * len(self.rewards())
        for _ in range(LONGEST_ROLLOUT):
            if state.is_over():
                break
            state = state.play(rng.choice(state.moves()))
            for seat, reward in enumerate(state.rewards()):
                returns[seat] += reward
        return returns
