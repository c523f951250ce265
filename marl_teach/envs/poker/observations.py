"""A poker observation in the game's own words, and those words as an observation."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from marl_teach.envs.poker.rules import KUHN, LEDUC, WORDS, Rules, strength


@dataclass(frozen=True)
class Hand:
    """All that one player knows, which game theory calls an information set. See `read_hand`."""

    seat: int
    card: str  # such as "K", or in Leduc "Ks" for the king of spades
    board: str | None  # the public card, once there is one
    betting: str
    rules: Rules = field(repr=False)

    @property
    def rank(self) -> str:
        """The private card without its suit: "J", "Q" or "K"."""
        return self.card[0]

    @property
    def pair(self) -> bool:
        """Whether the private card matches the public one."""
        return strength(self.card, self.board)[0]

    @property
    def pot(self) -> int:
        """The chips that both players have put in."""
        return sum(self.rules.stakes(self.betting))

    @property
    def to_call(self) -> int:
        """The chips that it costs to stay in; 0 if there is no bet to answer."""
        stakes = self.rules.stakes(self.betting)
        return max(stakes) - stakes[self.seat]

    @property
    def moves(self) -> dict[str, int]:
        """The legal actions by name, such as {"check": 0, "bet": 1}. Empty out of turn."""
        if self.rules.seat(self.betting) != self.seat:
            return {}
        return {WORDS[letter]: action for action, letter in self.rules.moves(self.betting).items()}

    def observation(self) -> dict[str, np.ndarray]:
        """The same knowledge as the arrays that the environment gives."""
        rules = self.rules
        bits = np.zeros(rules.observation_size, np.float32)
        seat, cards, moves = _parts(bits, rules)
        seat[self.seat] = cards[0, rules.deck.index(self.card)] = 1
        if self.board is not None:
            cards[1, rules.deck.index(self.board)] = 1
        for round_number, letters in enumerate(self.betting.split("/")):
            for turn, letter in enumerate(letters):
                moves[round_number, turn] = rules.marks(letter)
        mask = np.zeros(max(rules.actions.values()) + 1, np.int8)
        mask[list(self.moves.values())] = 1
        return {"observation": bits, "action_mask": mask}


def _parts(bits: np.ndarray, rules: Rules) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Views of an observation: [seat], [round, card] and [round, turn, mark]."""
    rounds = len(rules.bets)
    end = 2 + rounds * len(rules.deck)
    return bits[:2], bits[2:end].reshape(rounds, -1), bits[end:].reshape(rounds, -1, 2)


_BY_SHAPE: dict[tuple[int, ...], Rules] = {(r.observation_size,): r for r in (KUHN, LEDUC)}


def read_hand(observation: Any) -> Hand:
    """A Kuhn or Leduc observation in poker's own words.

    The result has `.seat`, `.card`, `.rank`, `.board`, `.pair`, `.betting`, `.pot`, `.to_call` and
    `.moves`. In `.betting`, k is a check, b a bet, c a call, r a raise, and "/" ends a round.

    >>> from marl_teach import envs
    >>> env = envs.KuhnPoker()
    >>> env.reset(options={"deal": ["K", "Q"]})
    >>> env.step(1)
    >>> hand = read_hand(env.observe("player_1"))
    >>> hand.card, hand.betting, hand.pot, hand.moves
    ('Q', 'b', 3, {'fold': 0, 'call': 1})
    """
    bits = observation.get("observation") if isinstance(observation, dict) else observation
    if not isinstance(bits, np.ndarray) or bits.shape not in _BY_SHAPE:
        raise ValueError(
            "This needs an observation from envs.KuhnPoker or envs.LeducPoker, an array of 11 or "
            f"30 numbers, but it got {getattr(bits, 'shape', type(observation).__name__)}."
        )
    return _decode(bits.astype(np.float32).tobytes(), _BY_SHAPE[bits.shape])


@cache  # there are few hands, and policies read them often
def _decode(data: bytes, rules: Rules) -> Hand:
    bits = np.frombuffer(data, np.float32)
    seats, cards, moves = _parts(bits, rules)
    seat, betting = int(seats.argmax()), ""
    for marks in moves.reshape(-1, 2).tolist():
        for letter in rules.moves(betting).values():
            if rules.marks(letter) == tuple(marks):
                betting = rules.after(betting, letter)
    board = rules.deck[cards[1].argmax()] if "/" in betting else None
    hand = Hand(seat, rules.deck[cards[0].argmax()], board, betting, rules)
    if not np.array_equal(hand.observation()["observation"], bits):
        raise ValueError(f"No hand of {rules.name} gives the observation {bits.tolist()}.")
    return hand
