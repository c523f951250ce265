"""What `AlphaBeta` knows about Connect Four: which moves to try first, and who seems ahead.

The bits are laid out as in `envs/boards/connect_four.py`.
"""

from marl_teach.envs.boards.board_game import Position
from marl_teach.envs.boards.connect_four import BOTTOM, COLUMN, FULL

FLOOR = sum(BOTTOM)
CENTRE_FIRST = [(column, COLUMN[column]) for column in (3, 2, 4, 1, 5, 0, 6)]
MIDDLE = COLUMN[3]


def threats(discs: int, taken: int) -> int:
    """The empty cells that would complete four of these discs."""
    cells = discs << 1 & discs << 2 & discs << 3  # on top of three
    for step in (7, 6, 8):  # across, and along both diagonals
        before, after = discs << step, discs >> step
        cells |= before & discs << 2 * step & (discs << 3 * step | after)  # xxx_ and xx_x
        cells |= after & discs >> 2 * step & (discs >> 3 * step | before)  # _xxx and x_xx
    return cells & FULL & ~taken


def sensible_moves(position: Position) -> list[int]:
    """The moves worth searching, centre first. Any that is left out is no better than these."""
    taken = position.mine | position.theirs
    playable = (taken + FLOOR) & FULL
    cells = threats(position.mine, taken) & playable  # win at once,
    if not cells:
        danger = threats(position.theirs, taken)
        # or else block, or else at least do not play right under a cell where they would win.
        cells = danger & playable or playable & ~(danger >> 1) or playable
    return [column for column, bits in CENTRE_FIRST if cells & bits]


def evaluate(position: Position) -> int:
    """A guess at how good a position is for the player to move: threats, and the middle column."""
    mine, theirs = position.mine, position.theirs
    taken = mine | theirs
    more_threats = threats(mine, taken).bit_count() - threats(theirs, taken).bit_count()
    return 3 * more_threats + (mine & MIDDLE).bit_count() - (theirs & MIDDLE).bit_count()
