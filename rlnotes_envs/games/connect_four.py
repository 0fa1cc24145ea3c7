import numpy as np

from rlnotes_envs.games.connect_four_board import (
    ALL_CELLS,
    BOTTOM_ROW,
    CELL_BITS,
    COLUMNS,
    N_CELLS,
    ONE_COLUMN,
    ROWS,
    STRIDE,
)
from rlnotes_envs.games.connect_four_features import N_FEATURES, features
from rlnotes_envs.games.game import Game, why_not_by_turns
from rlnotes_envs.games.rules import DRAW, LOSS, ONGOING, Symmetry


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
    longest_game = N_CELLS
    cell_bits = tuple(CELL_BITS.tolist())
    pieces = "discs"
    n_features, features = N_FEATURES, staticmethod(features)
    symmetries = (
        Symmetry(
            cells=np.arange(N_CELLS).reshape(shape)[:, ::-1].ravel().tolist(), actions=range(COLUMNS)[::-1]
        ),
    )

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
