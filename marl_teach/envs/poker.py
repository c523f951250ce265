"""The rules that Kuhn and Leduc poker share, apart from any API.

Two players put one chip each in the pot and get one private card. A round of betting follows; in
Leduc a public card is then turned up for a second round. Betting is written a letter a move, with
"/" after a round: k checks, b bets, c calls, r raises and f folds, as in "kbc/br".
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

RANKS = "JQK"  # from low to high
WORDS = {"k": "check", "b": "bet", "c": "call", "r": "raise", "f": "fold"}


@dataclass(frozen=True, eq=False)
class Rules:
    """One kind of poker. Its methods depend on nothing but their arguments."""

    name: str
    deck: tuple[str, ...]  # a card is its rank, then its suit if the deck has suits
    bets: tuple[int, ...]  # the size of a bet or raise, in each round
    most_bets: int  # bets and raises in one round
    actions: Mapping[str, int]  # the action that plays each letter

    def is_over(self, betting: str) -> bool:
        return betting.endswith(("f", "c", "kk"))  # any other finished round has a "/" after it

    def seat(self, betting: str) -> int:
        """Whose turn it is. Seat 0 opens every round."""
        return len(betting.rpartition("/")[2]) % 2

    def moves(self, betting: str) -> dict[int, str]:
        """The legal actions, each with its letter."""
        if self.is_over(betting):
            return {}
        this_round = betting.rpartition("/")[2]
        bets = this_round.count("b") + this_round.count("r")
        letters = "kb" if bets == 0 else "fcr" if bets < self.most_bets else "fc"
        return {self.actions[letter]: letter for letter in letters}

    def after(self, betting: str, letter: str) -> str:
        """The betting after one more move."""
        betting += letter
        rounds_to_come = betting.count("/") + 1 < len(self.bets)
        return betting + "/" if rounds_to_come and betting.endswith(("c", "kk")) else betting

    def stakes(self, betting: str) -> list[int]:
        """How many chips each seat has put in the pot."""
        stakes = [1, 1]
        for bet, letters in zip(self.bets, betting.split("/"), strict=False):
            for turn, letter in enumerate(letters):
                if letter != "f":
                    stakes[turn % 2] = max(stakes) + (bet if letter in "br" else 0)
        return stakes

    def winnings(self, betting: str, first: str, second: str, board: str | None) -> int:
        """What seat 0 wins once the betting is over, given the two seats' cards."""
        stakes = self.stakes(betting)
        if betting.endswith("f"):  # the seat that would be next is the one that did not fold
            return stakes[1] if self.seat(betting) == 0 else -stakes[0]
        ours, theirs = _strength(first, board), _strength(second, board)
        return stakes[0] * ((ours > theirs) - (ours < theirs))

    def marks(self, letter: str) -> tuple[int, int]:
        """A move's two entries in an observation. Leduc's third action, the fold, sets both."""
        return {0: (1, 0), 1: (0, 1)}.get(self.actions[letter] - self.actions["k"], (1, 1))

    @property
    def observation_size(self) -> int:
        """Two entries for the seat; then for each round one for each card and two for each move."""
        return 2 + len(self.bets) * (len(self.deck) + 2 * (self.most_bets + 2))


KUHN = Rules("Kuhn poker", ("J", "Q", "K"), (1,), 1, {"k": 0, "f": 0, "b": 1, "c": 1})
LEDUC = Rules(
    "Leduc poker",
    ("Js", "Jh", "Qs", "Qh", "Ks", "Kh"),
    (2, 4),
    2,
    {"f": 0, "k": 1, "c": 1, "b": 2, "r": 2},
)


def _strength(card: str, board: str | None) -> tuple[bool, int]:
    """A pair with the public card beats any high card. Suits never count."""
    return board is not None and card[0] == board[0], RANKS.index(card[0])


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
        return _strength(self.card, self.board)[0]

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
