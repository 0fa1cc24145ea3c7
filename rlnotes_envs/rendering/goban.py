"""A Go board, with its coordinates, its star points and the last move."""

from functools import lru_cache, partial
from itertools import product

import numpy as np
import pygame
from numpy.typing import NDArray

from rlnotes_envs.rendering import Frame, palette
from rlnotes_envs.rendering.board import LONGEST_SIDE, MARGIN, draw_stone
from rlnotes_envs.rendering.frames import as_surface, blank_frame
from rlnotes_envs.rendering.pen import sprite, stamp
from rlnotes_envs.rendering.text import lettering

KAYA = (226, 184, 112)
LARGEST_SPACING = 72


def paint_goban(board: NDArray[np.int64], latest_cell: int, letters: str) -> Frame:
    """:param board: 0 is empty, 1 black and 2 white."""
    size = len(board)
    frame = _empty_goban(size, letters).copy()
    surface = as_surface(frame)
    for row, column in np.argwhere(board).tolist():
        stone = _stone(board.item(row, column), row * size + column == latest_cell, _spacing(size))
        stamp(surface, stone, (_line(size, column), _line(size, row)))
    return frame


def star_points(size: int) -> list[tuple[int, int]]:
    """In the corners from 7×7 on, and on the sides from 15×15 on. An odd board has one in the middle."""
    near, middle = 3 if size >= 12 else 2, size // 2
    lines = [near, size - 1 - near] * (size >= 7) + [middle] * (size >= 15 and size % 2)
    return sorted({*product(lines, lines), *[(middle, middle)] * (size >= 5 and size % 2)})


def _spacing(size: int) -> int:
    return min(LONGEST_SIDE // (size + 2), LARGEST_SPACING) // 2 * 2


def _line(size: int, index: float) -> int:
    return round(MARGIN + (index + 1.5) * _spacing(size))


@lru_cache(maxsize=4)
def _empty_goban(size: int, letters: str) -> Frame:
    spacing, first, last = _spacing(size), _line(size, 0), _line(size, size - 1)
    frame = blank_frame(first + last, first + last)
    surface = as_surface(frame)
    pygame.draw.rect(surface, KAYA, surface.get_rect().inflate(-8, -8), border_radius=12)
    for index in range(size):
        at = _line(size, index)
        surface.fill(palette.INK, (at - 1, first - 1, 2, last - first + 2))
        surface.fill(palette.INK, (first - 1, at - 1, last - first + 2, 2))
        for rim in (_line(size, -1), _line(size, size)):
            for text, centre in ((letters[index], (at, rim)), (str(size - index), (rim, at))):
                label = lettering(text, max(spacing // 2, 22))
                surface.blit(label, label.get_rect(center=centre))
    star = sprite(spacing, lambda pen: pen.disc(palette.INK, (0.5, 0.5), max(0.09, 4 / spacing)))
    for row, column in star_points(size):
        stamp(surface, star, (_line(size, column), _line(size, row)))
    return frame


@lru_cache(maxsize=16)
def _stone(colour: int, is_latest: bool, spacing: int) -> pygame.Surface:
    return sprite(spacing, partial(draw_stone, colour, is_latest, radius=0.48))
