"""Each column takes seven bits, from the bottom up. The seventh stays empty, so that no line wraps around."""

from rlnotes_envs.games.rules import DRAW, LOSS, ONGOING, Game, why_not_by_turns

ROWS, COLUMNS, STRIDE = 6, 7, 7
BOTTOM_ROW = sum(1 << STRIDE * column for column in range(COLUMNS))
ONE_COLUMN = (1 << ROWS) - 1
ALL_CELLS = BOTTOM_ROW * ONE_COLUMN


def fours(stones: int, step: int) -> int:
    pairs = stones & stones >> step
    return pairs & pairs >> 2 * step


def has_four(stones: int) -> bool:
    return (
        fours(stones, 1) | fours(stones, STRIDE) | fours(stones, STRIDE - 1) | fours(stones, STRIDE + 1) != 0
    )


class ConnectFour(Game):
    """The action is the column, from 0 on the left to 6."""

    shape = (ROWS, COLUMNS)
    n_actions = COLUMNS
    longest_game = ROWS * COLUMNS
    cell_bits = tuple(STRIDE * column + row for row in reversed(range(ROWS)) for column in range(COLUMNS))
    pieces = "discs"

    @staticmethod
    def legal_moves(mine: int, theirs: int) -> int:
        free_tops, moves = ~(mine | theirs) >> ROWS - 1, 0
        for column in range(COLUMNS):
            moves |= (free_tops >> STRIDE * column & 1) << column
        return moves

    @staticmethod
    def play(mine: int, theirs: int, action: int) -> tuple[int, int]:
        # The carry of the addition lands on each column's lowest free cell.
        return mine | ((mine | theirs) + BOTTOM_ROW) & ONE_COLUMN << STRIDE * action, theirs

    @staticmethod
    def result(mine: int, theirs: int) -> int:
        if has_four(theirs):
            return LOSS
        return DRAW if mine | theirs == ALL_CELLS else ONGOING

    @staticmethod
    def why_impossible(mine: int, theirs: int) -> str | None:
        if ((mine | theirs) + BOTTOM_ROW) & (mine | theirs):
            return "a disc floats above an empty cell. The board goes row by row from the top"
        if reason := why_not_by_turns(mine, theirs):
            return reason
        if has_four(mine):
            return "a move was made after a win"
        return (
            None if can_be_taken_back(mine, theirs, set()) else "no order of moves stacks the discs like this"
        )


def can_be_taken_back(mine: int, theirs: int, dead_ends: set[int]) -> bool:
    """Whether the players can lift their top discs in turn, down to the empty board."""
    discs = mine | theirs
    if discs in dead_ends or has_four(mine):
        return False
    tops = discs & ~(discs >> 1)
    liftable = tops & theirs
    while liftable:
        disc = 1 << liftable.bit_length() - 1
        if can_be_taken_back(theirs ^ disc, mine, dead_ends):
            return True
        liftable ^= disc
    dead_ends.add(discs)
    return discs == 0
