"""How the card table looks. It is drawn from one player's `Hand`, so it cannot give away more."""

from collections.abc import Sequence

from marl_teach.drawing import AGENT_COLORS, COLORS, Circle, Rect, Scene, Shape, Text
from marl_teach.envs.poker.observations import Hand
from marl_teach.envs.poker.rules import WORDS

WIDTH, HEIGHT = 8.0, 6.4  # of the table; the buttons go under it
CARD_WIDTH, CARD_HEIGHT = 1.1, 1.5
NEAR, FAR = 5.2, 1.2  # the height of each player's row
RANK_NAMES = {"J": "jack", "Q": "queen", "K": "king"}
SUITS = {"": ("", ""), "s": ("♠", " of spades"), "h": ("♥", " of hearts")}
FACE, BLACK, RED = "#ffffff", "#22272e", COLORS["red"]  # a card looks the same in both themes


def tell(betting: str) -> str:
    """The betting in words."""
    rounds = (", ".join(WORDS[letter] for letter in letters) for letters in betting.split("/"))
    return " / ".join(rounds).strip()


def draw_table(hand: Hand, other_card: str | None, names: Sequence[str], spectator: bool) -> Scene:
    """The table with `hand`'s player at the bottom. An `other_card` of None lies face down."""
    rules, betting = hand.rules, hand.betting
    shapes: list[Shape] = [Rect(0, 0, WIDTH, HEIGHT, corner=0.5, color="board")]
    for seat, card, y in [(1 - hand.seat, other_card, FAR), (hand.seat, hand.card, NEAR)]:
        shapes += _card(card, WIDTH / 2, y, f"card{seat}", AGENT_COLORS[seat])
        shapes += _player(hand, seat, names[seat], y)

    y = (NEAR + FAR) / 2
    shapes.append(Text(6.4, y, f"pot {hand.pot}", size=0.42, bold=True))
    if hand.board is not None:
        shapes += _card(hand.board, WIDTH / 2, y, "board", "muted")
    elif len(rules.bets) > 1:
        shapes.append(Rect(*_card_box(WIDTH / 2, y), corner=0.12, color="grid", stroke=0.03))
        shapes.append(Text(WIDTH / 2, y, "public", size=0.24, color="muted"))

    keys: dict[str, int] = {}
    if rules.is_over(betting):
        ending = _ending(hand, other_card, names)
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


def _player(hand: Hand, seat: int, name: str, y: float) -> list[Shape]:
    """A player's name and moves on the left, and the chips that they have put in on the right."""
    color, stake = AGENT_COLORS[seat], hand.rules.stakes(hand.betting)[seat]
    shapes: list[Shape] = [
        Text(0.45, y - 0.45, name, size=0.34, anchor="start", color=color, bold=True)
    ]
    for row, letters in enumerate(hand.betting.split("/")):
        moves = tell(letters[seat::2])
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


def _ending(hand: Hand, other_card: str | None, names: Sequence[str]) -> str:
    other = other_card or hand.card  # a card stays hidden only after a fold, when it does not count
    first, second = (hand.card, other) if hand.seat == 0 else (other, hand.card)
    won = hand.rules.winnings(hand.betting, first, second, hand.board)
    if won == 0:
        return "Showdown: the pot is split"
    winner, loser = names if won > 0 else reversed(names)
    how = f"{loser} folds" if hand.betting.endswith("f") else "Showdown"
    return f"{how}: {winner} wins {abs(won)}"
