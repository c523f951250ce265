"""The rules that Kuhn and Leduc poker share, apart from any API.

Two players put one chip each in the pot and get one private card. A round of betting follows; in
Leduc a public card is then turned up for a second round. Betting is written a letter a move, with
"/" after a round: k checks, b bets, c calls, r raises and f folds, as in "kbc/br".
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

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
        """Whether the hand has ended, in a fold or a showdown."""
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
        facing_a_bet = "fcr" if bets < self.most_bets else "fc"
        letters = facing_a_bet if bets else "kb"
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
        ours, theirs = strength(first, board), strength(second, board)
        return stakes[0] * ((ours > theirs) - (ours < theirs))

    def marks(self, letter: str) -> tuple[int, int]:
        """A move's two entries in an observation. Leduc's third action, the fold, sets both."""
        return {0: (1, 0), 1: (0, 1)}.get(self.actions[letter] - self.actions["k"], (1, 1))

    @property
    def observation_size(self) -> int:
        """Two entries for the seat; then for each round one for each card and two for each move."""
        return 2 + len(self.bets) * (len(self.deck) + 2 * (self.most_bets + 2))

    def __reduce__(self) -> tuple[Any, ...]:  # rules are told apart with `is`, so never copy them
        return rules_called, (self.name,)


KUHN = Rules("Kuhn poker", ("J", "Q", "K"), (1,), 1, {"k": 0, "f": 0, "b": 1, "c": 1})
LEDUC = Rules(
    "Leduc poker",
    ("Js", "Jh", "Qs", "Qh", "Ks", "Kh"),
    (2, 4),
    2,
    {"f": 0, "k": 1, "c": 1, "b": 2, "r": 2},
)


def rules_called(name: str) -> Rules:
    """The kind of poker that has this name."""
    return {rules.name: rules for rules in (KUHN, LEDUC)}[name]


def strength(card: str, board: str | None) -> tuple[bool, int]:
    """A pair with the public card beats any high card. Suits never count."""
    return board is not None and card[0] == board[0], RANKS.index(card[0])
