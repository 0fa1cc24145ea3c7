"""A game's board, with crosses and rings on a grid or with discs in a rack."""

from functools import lru_cache, partial

import numpy as np
import pygame
from numpy.typing import NDArray

from rlnotes_envs.rendering import Frame, palette
from rlnotes_envs.rendering.frames import as_surface, blank_frame
from rlnotes_envs.rendering.pen import Pen, sprite, stamp

LONGEST_SIDE, LARGEST_CELL, SMALLEST_CELL, MARGIN = 616, 160, 20, 16
RACK = (28, 78, 150)


def cell_size(shape: tuple[int, ...]) -> int:
    return max(min(LONGEST_SIDE // max(shape), LARGEST_CELL), SMALLEST_CELL) // 2 * 2


def paint_board(board: NDArray[np.int64], latest: NDArray[np.bool_], pieces: str) -> Frame:
    """:param board: 0 is empty, 1 the player who began, and 2 the other.
    :param latest: The cells that the last move took.
    """
    size = cell_size(board.shape)
    frame = _empty_board(board.shape, pieces).copy()
    surface = as_surface(frame)
    for row, column in np.argwhere(board).tolist():
        drawn = _piece(pieces, board.item(row, column), latest.item(row, column), size)
        stamp(surface, drawn, (MARGIN + (column + 0.5) * size, MARGIN + (row + 0.5) * size))
    return frame


@lru_cache(maxsize=8)
def _empty_board(shape: tuple[int, int], pieces: str) -> Frame:
    rows, columns = shape
    size = cell_size(shape)
    frame = blank_frame(columns * size + 2 * MARGIN, rows * size + 2 * MARGIN)
    pen, edge = Pen((frame.shape[1], frame.shape[0]), unit=size, oversampling=3), MARGIN / size
    rim = (edge / 3, edge / 3, columns + 5 * edge / 3, rows + 5 * edge / 3)
    pen.box(RACK if pieces == "discs" else palette.FLOOR_LINE, rim, rounding=0.16)
    for row, column in np.ndindex(shape):
        x, y = edge + column + 0.5, edge + row + 0.5
        if pieces == "discs":
            pen.disc(palette.mix(RACK, palette.INK, 0.5), (x, y), 0.44)
            pen.disc(palette.PAPER, (x, y), 0.40)
        else:
            pen.box(palette.FLOOR, (x - 0.47, y - 0.47, x + 0.47, y + 0.47), rounding=0.08)
    stamp(as_surface(frame), pen.finish(), (frame.shape[1] / 2, frame.shape[0] / 2))
    return frame


@lru_cache(maxsize=32)
def _piece(pieces: str, player: int, is_latest: bool, size: int) -> pygame.Surface:
    return sprite(size, partial(_disc if pieces == "discs" else _mark, player, is_latest))


def _disc(player: int, is_latest: bool, pen: Pen) -> None:
    colour = palette.DANGER if player == 1 else palette.GOLD
    pen.disc(palette.mix(colour, palette.INK, 0.25), (0.5, 0.5), 0.41)
    pen.disc(colour, (0.5, 0.5), 0.38)
    pen.disc(palette.mix(colour, palette.INK, 0.12), (0.5, 0.5), 0.29)
    pen.disc(colour, (0.5, 0.5), 0.26)
    if is_latest:
        pen.disc(palette.WHITE if player == 1 else palette.INK, (0.5, 0.5), 0.08)


def _mark(player: int, is_latest: bool, pen: Pen) -> None:
    ground = palette.mix(palette.FLOOR, palette.GOLD, 0.35) if is_latest else palette.FLOOR
    pen.box(ground, (0.03, 0.03, 0.97, 0.97), rounding=0.08)
    if player == 1:
        pen.stroke(palette.AGENT, [(0.26, 0.26), (0.74, 0.74)], 0.12)
        pen.stroke(palette.AGENT, [(0.74, 0.26), (0.26, 0.74)], 0.12)
    else:
        pen.disc(palette.DANGER, (0.5, 0.5), 0.32)
        pen.disc(ground, (0.5, 0.5), 0.20)
