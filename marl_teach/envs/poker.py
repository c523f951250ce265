"""Kuhn and Leduc poker: two games with hidden information.

In order: the rules, what one player knows, the environments, and the art.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import permutations
from typing import Any, ClassVar, NamedTuple

import numpy as np
from gymnasium import spaces

from marl_teach.drawing import AGENT_COLORS, COLORS, Circle, Rect, Scene, Shape, Text
from marl_teach.envs.base.aec import AECGame, aec_metadata, with_mask
from marl_teach.envs.base.game import NotResetError, illegal_action, whole_number
from marl_teach.runtime.arguments import generator

# The rules that Kuhn and Leduc poker share, apart from any API.
#
# Two players put one chip each in the pot and get one private card. A round of betting follows; in
# Leduc a public card is then turned up for a second round. Betting is written a letter a move, with
# "/" after a round: k checks, b bets, c calls, r raises and f folds, as in "kbc/br".

RANKS = "JQK"  # from low to high
WORDS = {"k": "check", "b": "bet", "c": "call", "r": "raise", "f": "fold"}


class Turn(NamedTuple):
    """The name of an information set."""

    card: str
    board: str | None
    betting: str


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

    def playouts(self, betting: str = "", turns: tuple[Any, ...] = ()) -> Iterator[Any]:
        """Every way for a hand to go, as (the deal's probability, the moves, the returns).

        A move is (seat, the name of its information set, action).
        """
        if not self.is_over(betting):
            for action, letter in self.moves(betting).items():
                turn = self.seat(betting), betting, action
                yield from self.playouts(self.after(betting, letter), (*turns, turn))
            return
        deals = list(permutations(self.deck, 2 + ("/" in betting)))
        for cards in deals:
            board = cards[2] if "/" in betting else None
            moves = [
                (seat, Turn(cards[seat], board if "/" in before else None, before), action)
                for seat, before, action in turns
            ]
            won = self.winnings(betting, cards[0], cards[1], board)
            yield 1 / len(deals), moves, (won, -won)

    def information_set(self, name: Turn) -> tuple[dict[str, np.ndarray], dict[int, str]]:
        """The observation at a turn, and the word for each legal action."""
        hand = Hand(self.seat(name.betting), *name, self)
        return hand.observation(), {action: word for word, action in hand.moves.items()}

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


# A poker observation in the game's own words, and those words as an observation.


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


# The AEC environment around a kind of poker.

AGENTS = ("player_0", "player_1")


class PokerGame(AECGame):
    """Deals the cards and keeps the betting. `rules` decides everything else."""

    rules: ClassVar[Rules]
    _either_name: ClassVar[list[str]]  # what each action may be called

    def __init__(self, render_mode: str | None = None) -> None:
        self._choose_render_mode(render_mode)
        actions = len(self._either_name)
        bits = spaces.Box(0, 1, (self.rules.observation_size,), np.float32)
        self._set_spaces(AGENTS, with_mask(bits, actions), spaces.Discrete(actions))
        self._rng = np.random.default_rng()
        self._cards: list[str] = []  # the deck: each seat's card, the public card, then the rest
        self._stacked: list[str] = []
        self._betting = ""

    @property
    def action_names(self) -> list[str]:
        """What each action is called now: one that checks here may fold or call elsewhere."""
        words = {a: WORDS[letter] for a, letter in self.rules.moves(self._betting).items()}
        return [words.get(action, name) for action, name in enumerate(self._either_name)]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Deal a new hand. `options={"deal": [...]}` names the cards on top of the deck."""
        deal, deck = (options or {}).get("deal", []), self.rules.deck
        is_list = isinstance(deal, list | tuple)
        if not (is_list and all(card in deck for card in deal) and len(set(deal)) == len(deal)):
            raise ValueError(f"A deal is a list of different cards from {deck}, not {deal!r:.80}.")
        self._stacked = list(deal)
        super().reset(seed, options)

    def game_tree(self) -> Rules | None:
        """What lists the playouts for `learn.cfr`, unless a subclass has changed the game."""
        methods = "reset", "observe", "step", "last", "_start", "_hand", "_play"
        is_plain = all(getattr(type(self), name) is getattr(PokerGame, name) for name in methods)
        return self.rules if is_plain else None

    def _start(self, seed: int | None) -> None:
        if seed is not None:
            self._rng = generator(seed)
        rest = [card for card in self.rules.deck if card not in self._stacked]
        self._rng.shuffle(rest)
        self._cards, self._betting = self._stacked + rest, ""

    def _hand(self, agent: str) -> Hand:
        if not self._cards:
            raise NotResetError
        seat = self._seat(agent)
        board = self._cards[2] if "/" in self._betting else None
        return Hand(seat, self._cards[seat], board, self._betting, self.rules)

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        """What this agent knows, and its action mask. `envs.read_hand` puts it into words."""
        return self._hand(agent).observation()

    def _play(self, agent: str, action: Any) -> dict[str, float] | None:
        rules, hand = self.rules, self._hand(agent)
        letter = rules.moves(self._betting).get(whole_number(action))
        if letter is None:
            choices = ", ".join(f"{move} to {word}" for word, move in hand.moves.items())
            legal = list(hand.moves.values())
            raise illegal_action(agent, action, f"the moves here are {choices}", legal)
        self._betting = rules.after(self._betting, letter)
        self.agent_selection = AGENTS[rules.seat(self._betting)]
        if not rules.is_over(self._betting):
            return None
        self.terminations = dict.fromkeys(self.agents, True)
        won = rules.winnings(self._betting, self._cards[0], self._cards[1], hand.board)
        return {AGENTS[0]: won, AGENTS[1]: -won}

    def scene(self, agent: str | None = None) -> Scene:
        """The table from `agent`'s seat, with the other card face down until a showdown.

        With no agent it is a spectator's view, with both cards face up.
        """
        hand = self._hand(AGENTS[0] if agent is None else agent)
        showdown = self.rules.is_over(hand.betting) and not hand.betting.endswith("f")
        other_card = self._cards[1 - hand.seat] if showdown or agent is None else None
        return draw_table(hand, other_card, spectator=agent is None)

    def text(self) -> str:
        hands = [self._hand(agent) for agent in AGENTS]
        stakes = self.rules.stakes(self._betting)
        lines = [f"{AGENTS[h.seat]} holds {h.card} and has put in {stakes[h.seat]}" for h in hands]
        lines += [f"public card: {hands[0].board}"] if hands[0].board else []
        return "\n".join([*lines, f"betting: {describe_betting(self._betting) or 'none yet'}"])


class KuhnPoker(PokerGame):
    """Poker with three cards, J < Q < K, and at most one bet, as a PettingZoo `AECEnv`.

    Each player puts 1 chip in the pot and gets one card. A player may check or bet 1 more; facing
    a bet, they fold or call. After two checks or a call, the higher card takes the pot.

    Agents: `player_0`, who starts, and `player_1`.
    Actions: 0 checks or folds; 1 bets or calls.
    Observation: a dict, which `envs.read_hand` puts into words. "observation" is float32 (11,):
        one-hot seat (2), card (3) and each action so far (3 x 2). "action_mask" is int8 (2,), and
        is all 0 for the player who is waiting.
    Rewards: the chips won or lost, from -2 to 2, on the last move.
    Ending: both players terminate on a fold or a showdown. Nothing truncates.

    >>> env = KuhnPoker()
    >>> env.reset(options={"deal": ["J", "Q"]})  # or env.reset(seed=0), for a shuffled deck
    >>> env.step(1)  # a bluff...
    >>> env.step(0)  # ...that works
    >>> env.rewards
    {'player_0': 1, 'player_1': -1}
    """

    metadata = aec_metadata("marl_teach_kuhn_poker_v0", fps=1, kind="competitive", hidden=True)
    rules = KUHN
    _either_name = ["check or fold", "bet or call"]


# Standard Leduc poker, as in OpenSpiel. PettingZoo's `leduc_holdem` has different rules.


class LeducPoker(PokerGame):
    """Poker with six cards, two each of J < Q < K, and two rounds, as a PettingZoo `AECEnv`.

    Each player puts 1 chip in the pot and gets one card. After a round of betting a public card is
    turned up, and a second round follows. A round allows one bet and one raise, of 2 chips in the
    first round and 4 in the second. A pair with the public card wins; else the higher card.

    Agents: `player_0`, who opens both rounds, and `player_1`.
    Actions: 0 folds, which needs a bet to fold to; 1 checks or calls; 2 bets or raises.
    Observation: a dict, which `envs.read_hand` puts into words. "observation" is float32 (30,):
        one-hot seat (2), private card (6), public card (6), and action 1 or 2 for each move so far
        (2 rounds x 4 moves x 2; a fold sets both). "action_mask" is int8 (3,), and is all 0 for
        the player who is waiting.
    Rewards: the chips won or lost, from -13 to 13, on the last move.
    Ending: both players terminate on a fold or a showdown. Nothing truncates.

    >>> env = LeducPoker(render_mode="ansi")
    >>> env.reset(options={"deal": ["Js", "Kh", "Jh"]})  # s is spades, and h hearts
    >>> for action in [1, 2, 1, 2, 1]:
    ...     env.step(action)
    >>> print(env.render())
    player_0 holds Js and has put in 7
    player_1 holds Kh and has put in 7
    public card: Jh
    betting: check, bet, call / bet, call
    >>> env.rewards
    {'player_0': 7, 'player_1': -7}
    """

    metadata = aec_metadata("marl_teach_leduc_poker_v0", fps=1, kind="competitive", hidden=True)
    rules = LEDUC
    _either_name = ["fold", "check or call", "bet or raise"]


# How the card table looks. It is drawn from one player's `Hand`, so it cannot give away more.

WIDTH, HEIGHT = 8.0, 6.4  # of the table; the buttons go under it
CARD_WIDTH, CARD_HEIGHT = 1.1, 1.5
NEAR, FAR = 5.2, 1.2  # the height of each player's row
RANK_NAMES = {"J": "jack", "Q": "queen", "K": "king"}
SUITS = {"": ("", ""), "s": ("♠", " of spades"), "h": ("♥", " of hearts")}
FACE, BLACK, RED = "#ffffff", "#22272e", COLORS["red"]  # a card looks the same in both themes


def describe_betting(betting: str) -> str:
    """The betting in words."""
    rounds = (", ".join(WORDS[letter] for letter in letters) for letters in betting.split("/"))
    return " / ".join(rounds).strip()


def draw_table(hand: Hand, other_card: str | None, spectator: bool) -> Scene:
    """The table with `hand`'s player at the bottom. An `other_card` of None lies face down."""
    rules, betting = hand.rules, hand.betting
    shapes: list[Shape] = [Rect(0, 0, WIDTH, HEIGHT, corner=0.5, color="board")]
    for seat, card, y in [(1 - hand.seat, other_card, FAR), (hand.seat, hand.card, NEAR)]:
        shapes += _card(card, WIDTH / 2, y, f"card{seat}", AGENT_COLORS[seat])
        shapes += _player(hand, seat, y)

    y = (NEAR + FAR) / 2
    shapes.append(Text(6.4, y, f"pot {hand.pot}", size=0.42, bold=True))
    if hand.board is not None:
        shapes += _card(hand.board, WIDTH / 2, y, "board", "muted")
    elif len(rules.bets) > 1:
        shapes.append(Rect(*_card_box(WIDTH / 2, y), corner=0.12, color="grid", stroke=0.03))
        shapes.append(Text(WIDTH / 2, y, "public", size=0.24, color="muted"))

    keys: dict[str, int] = {}
    if rules.is_over(betting):
        ending = _ending(hand, other_card)
        shapes.append(Text(WIDTH / 2, HEIGHT + 0.9, ending, size=0.32, bold=True))
    elif spectator or hand.moves:
        shapes += _buttons(hand)
        keys = {WORDS[letter][0]: action for action, letter in rules.moves(betting).items()}
    return Scene(shapes, bounds=(0, 0, WIDTH, HEIGHT + 1.7), keys=keys)


def _card_box(x: float, y: float) -> tuple[float, float, float, float]:
    return x - CARD_WIDTH / 2, y - CARD_HEIGHT / 2, CARD_WIDTH, CARD_HEIGHT


def _card(card: str | None, x: float, y: float, key: str, color: str) -> list[Shape]:
    box = _card_box(x, y)
    if card is None:
        return [
            Rect(*box, corner=0.12, color=color, label="a card, face down"),
            Text(x, y, "?", size=0.6, color=FACE, bold=True),
        ]
    symbol, suit = SUITS[card[1:]]
    ink = RED if card[1:] == "h" else BLACK
    return [
        Rect(*box, corner=0.12, color=FACE, label=RANK_NAMES[card[0]] + suit, key=key),
        Rect(*box, corner=0.12, color=color, stroke=0.04),
        Text(x, y - 0.22 * bool(symbol), card[0], size=0.7, color=ink, bold=True),
        Text(x, y + 0.38, symbol, size=0.45, color=ink),
    ]


def _player(hand: Hand, seat: int, y: float) -> list[Shape]:
    """A player's name and moves on the left, and the chips that they have put in on the right."""
    color, stake = AGENT_COLORS[seat], hand.rules.stakes(hand.betting)[seat]
    shapes: list[Shape] = [
        Text(0.45, y - 0.45, AGENTS[seat], size=0.34, anchor="start", color=color, bold=True)
    ]
    for row, letters in enumerate(hand.betting.split("/")):
        moves = describe_betting(letters[seat::2])
        moves = f"{row + 1}: {moves}" if moves and len(hand.rules.bets) > 1 else moves
        shapes.append(Text(0.45, y + 0.05 + 0.42 * row, moves, size=0.3, anchor="start"))
    for chip in range(stake):
        row, column = divmod(chip, 5)
        x, key = 5.5 + 0.45 * column, f"chip{seat}-{chip}"
        shapes.append(
            Circle(x, y - 0.45 + 0.45 * row, 0.19, color=color, key=key, enter_from=(4, y))
        )
    return shapes


def _buttons(hand: Hand) -> list[Shape]:
    rules, betting = hand.rules, hand.betting
    seat, moves = rules.seat(betting), rules.moves(betting)
    shapes: list[Shape] = []
    for place, (action, letter) in enumerate(moves.items()):
        cost = rules.stakes(betting + letter)[seat] - rules.stakes(betting)[seat]
        word = WORDS[letter].capitalize()
        price = {"f": "give up", "k": "pay nothing"}.get(letter, f"pay {cost}")
        x = WIDTH / 2 + 2.1 * (place - (len(moves) - 1) / 2)
        box = x - 0.9, HEIGHT + 0.2, 1.8, 1.4  # a viewer may write a value in the middle
        shapes += [
            Rect(*box, corner=0.2, color="board", action=action, label=f"{word}: {price}"),
            Rect(*box, corner=0.2, color=AGENT_COLORS[seat], stroke=0.04),
            Text(x, HEIGHT + 0.48, word, size=0.36, bold=True),
            Text(x, HEIGHT + 1.34, price, size=0.25, color="muted"),
        ]
    return shapes


def _ending(hand: Hand, other_card: str | None) -> str:
    other = other_card or hand.card  # a card stays hidden only after a fold, when it does not count
    first, second = (hand.card, other) if hand.seat == 0 else (other, hand.card)
    won = hand.rules.winnings(hand.betting, first, second, hand.board)
    if won == 0:
        return "Showdown: the pot is split"
    winner, loser = AGENTS if won > 0 else reversed(AGENTS)
    how = f"{loser} folds" if hand.betting.endswith("f") else "Showdown"
    return f"{how}: {winner} wins {abs(won)}"
