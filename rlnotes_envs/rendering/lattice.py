"""Where the cells of a grid lie in a frame."""

from collections.abc import Sequence

import numpy as np
import pygame
from numpy.typing import NDArray

from rlnotes_envs.rendering import Frame
from rlnotes_envs.rendering.frames import blank_frame

LONG_SIDE = 1000
LARGEST_CELL = 128
SMALLEST_DETAILED_CELL = 24
MARGIN = 14
MARGIN_FOR_MARKERS = 40


class Lattice:
    """Square cells of `cell_size` pixels inside a margin. State = row × n_columns + column."""

    def __init__(self, n_rows: int, n_columns: int, with_markers: bool = False) -> None:
        self.n_rows, self.n_columns = n_rows, n_columns
        self.cell_size = min(max(LONG_SIDE // max(n_rows, n_columns), 1), LARGEST_CELL)
        self.detailed = self.cell_size >= SMALLEST_DETAILED_CELL
        # Markers stick out of their cells, and tiny cells always have them.
        margin = MARGIN_FOR_MARKERS if with_markers or not self.detailed else MARGIN
        self.area = pygame.Rect(margin, margin, n_columns * self.cell_size, n_rows * self.cell_size)

    def cell(self, state: int) -> pygame.Rect:
        """The pixels of a state's cell."""
        row, column = divmod(int(state), self.n_columns)
        size = self.cell_size
        return pygame.Rect(self.area.left + column * size, self.area.top + row * size, size, size)

    def mosaic(self, tiles: Sequence[pygame.Surface], choices: NDArray[np.integer]) -> Frame:
        """A new frame with tiles[choices[row, column]] in each cell."""
        area = self.area
        frame = blank_frame(area.right + area.left, area.bottom + area.top)
        pixels = np.stack([pygame.surfarray.array3d(tile) for tile in tiles])
        laid = pixels[choices].transpose(0, 3, 1, 2, 4).reshape(area.height, area.width, 3)
        frame[area.top : area.bottom, area.left : area.right] = laid
        return frame
