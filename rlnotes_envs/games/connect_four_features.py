"""What a network is told of a Connect Four position, besides the board."""

from typing import Any

import numpy as np

from rlnotes_envs.games.connect_four_board import (
    ALL_CELLS,
    BOTTOM_ROW,
    CELL_BITS,
    COLUMNS,
    N_CELLS,
    ONE_COLUMN,
    STEPS,
    STRIDE,
)

# The bits of each line of four, with a column for each line.
_RUNS = [range(bit, bit + 4 * step, step) for step in STEPS for bit in CELL_BITS.tolist()]
LINES = np.array([run for run in _RUNS if all(ALL_CELLS >> bit & 1 for bit in run)]).T.copy()
N_LINES = LINES.shape[1]
FEATURES_PER_SIDE = 2 * N_CELLS + 2 * N_LINES
ODD_ROWS = BOTTOM_ROW * 0b010101
N_FEATURES = 2 * FEATURES_PER_SIDE + N_CELLS + 4 * COLUMNS + 7


def completing_cells(stones: int) -> int:
    """Where one more stone would make four."""
    cells = 0
    for step in STEPS:
        before, after = stones << step & stones << 2 * step, stones >> step & stones >> 2 * step
        cells |= before & (stones << 3 * step | stones >> step) | after & (
            stones >> 3 * step | stones << step
        )
    return cells


def count_on(line: int, stones: int) -> int:
    count = 0
    for place in range(4):
        count += stones >> LINES[place, line] & 1
    return count


def features(mine: int, theirs: int, out: Any) -> None:
    """Where discs would land, where each side would make four, and its discs on each line still open."""
    empty, landing, n_empty = ALL_CELLS & ~(mine | theirs), (mine | theirs) + BOTTOM_ROW & ALL_CELLS, 0
    my_wins, their_wins = completing_cells(mine) & empty, completing_cells(theirs) & empty
    for cell in range(N_CELLS):
        n_empty += empty >> CELL_BITS[cell] & 1
    # As the board fills, the odd rows fall to the player who began. So each side has inputs of its own.
    side = n_empty & 1
    own, shared = out[side * FEATURES_PER_SIDE :], out[2 * FEATURES_PER_SIDE :]
    for cell in range(N_CELLS):
        bit = CELL_BITS[cell]
        own[cell], own[N_CELLS + cell], shared[cell] = (
            my_wins >> bit & 1,
            their_wins >> bit & 1,
            landing >> bit & 1,
        )
    for line in range(N_LINES):
        my_discs, their_discs = count_on(line, mine), count_on(line, theirs)
        own[2 * N_CELLS + line] = my_discs * (their_discs == 0) / 2
        own[2 * N_CELLS + N_LINES + line] = their_discs * (my_discs == 0) / 2
    by_column, overall = shared[N_CELLS:], shared[N_CELLS + 4 * COLUMNS :]
    for row, cells in enumerate((my_wins, their_wins, my_wins >> 1, their_wins >> 1)):
        for column in range(COLUMNS):
            by_column[row * COLUMNS + column] = (cells & landing) >> STRIDE * column & ONE_COLUMN != 0
    my_rows, their_rows = (ODD_ROWS << side) & ~landing, (ODD_ROWS << 1 - side) & ~landing
    for place, cells in enumerate(
        (my_wins & my_rows, my_wins & their_rows, their_wins & my_rows, their_wins & their_rows)
    ):
        overall[place] = cells != 0
    overall[4 + side], overall[6] = 2, 2 * n_empty / N_CELLS
