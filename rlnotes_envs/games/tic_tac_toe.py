from rlnotes_envs.games.game import Game, why_not_by_turns
from rlnotes_envs.games.rules import DRAW, LOSS, ONGOING, square_symmetries

ALL_CELLS = 0b111_111_111
TOP_ROW, LEFT_COLUMN = 0b000_000_111, 0b001_001_001
FALLING, RISING = 0b100_010_001, 0b001_010_100


def has_line(stones: int) -> bool:
    rows = stones & stones >> 1 & stones >> 2 & LEFT_COLUMN
    columns = stones & stones >> 3 & stones >> 6 & TOP_ROW
    return ((rows | columns) != 0) | (stones & FALLING == FALLING) | (stones & RISING == RISING)


class TicTacToe(Game):
    """The action is the cell, from 0 at the top left to 8."""

    shape = (3, 3)
    n_actions = longest_game = 9
    symmetries = square_symmetries(3)

    @staticmethod
    def legal_moves(mine: int, theirs: int) -> int:
        return ALL_CELLS & ~(mine | theirs)

    @staticmethod
    def play(mine: int, theirs: int, action: int) -> tuple[int, int]:
        return mine | 1 << action, theirs

    @staticmethod
    def result(mine: int, theirs: int) -> int:
        if has_line(theirs):
            return LOSS
        return DRAW if mine | theirs == ALL_CELLS else ONGOING

    @staticmethod
    def why_impossible(mine: int, theirs: int) -> str | None:
        return why_not_by_turns(mine, theirs) or ("a move was made after a win" if has_line(mine) else None)
