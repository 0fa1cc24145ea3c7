"""Each column takes seven bits, from the bottom up. The seventh stays empty, so that no line wraps around."""

import numpy as np

ROWS, COLUMNS, STRIDE = 6, 7, 7
BOTTOM_ROW = sum(1 << STRIDE * column for column in range(COLUMNS))
ONE_COLUMN = (1 << ROWS) - 1
ALL_CELLS = BOTTOM_ROW * ONE_COLUMN
N_CELLS = ROWS * COLUMNS
STEPS = (1, STRIDE, STRIDE - 1, STRIDE + 1)
CELL_BITS = np.array([STRIDE * column + row for row in reversed(range(ROWS)) for column in range(COLUMNS)])
