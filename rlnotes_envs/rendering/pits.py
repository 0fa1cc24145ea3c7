"""A mancala board: two rows of pits, with a store at each end."""

import math
from functools import lru_cache

import numpy as np
import pygame
from numpy.typing import NDArray

from rlnotes_envs.rendering import Frame, palette
from rlnotes_envs.rendering.board import MARGIN
from rlnotes_envs.rendering.frames import as_surface, blank_frame
from rlnotes_envs.rendering.pen import Pen, stamp

WIDTH, HEIGHT = 88, 128
"""Of the room for one pit."""
BOARD, HOLLOW = (196, 142, 88), (112, 66, 34)
SEEDS = (palette.AGENT_LIGHT, palette.GOLD)
GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


def paint_pits(sides: NDArray[np.int64], changed: NDArray[np.bool_]) -> Frame:
    """:param sides: For each player, the seeds in each pit and then in the store. Player 0 sits below."""
    n_pits = sides.shape[1] - 1
    frame = blank_frame((n_pits + 2) * WIDTH + 2 * MARGIN, 2 * HEIGHT + 2 * MARGIN)
    surface = as_surface(frame)
    pygame.draw.rect(surface, BOARD, surface.get_rect().inflate(-8, -8), border_radius=28)
    for side, place in np.ndindex(sides.shape):
        is_store = place == n_pits
        column, row = n_pits - place if side else 1 + place, 1 if is_store else 1.5 - side
        drawn = _hollow(sides.item(side, place), side, is_store, changed.item(side, place))
        stamp(surface, drawn, (MARGIN + (column + 0.5) * WIDTH, MARGIN + row * HEIGHT))
    return frame


@lru_cache(maxsize=256)
def _hollow(n_seeds: int, side: int, is_store: bool, has_changed: bool) -> pygame.Surface:
    """With its count on the side of its owner. The seeds lie as a sunflower's do."""
    height = (1 + is_store) * HEIGHT / WIDTH
    pen = Pen((WIDTH, (1 + is_store) * HEIGHT), unit=WIDTH, oversampling=3)
    top, bottom = (0.44, height - 0.08) if side else (0.08, height - 0.44)
    pen.box(palette.FLOOR if has_changed else HOLLOW, (0.04, top, 0.96, bottom), rounding=0.46)
    pen.box(HOLLOW, (0.07, top + 0.03, 0.93, bottom - 0.03), rounding=0.43)
    spacing = min(0.11, 0.32 / math.sqrt(n_seeds or 1))
    for seed in range(n_seeds):
        reach, angle = spacing * math.sqrt(seed + 0.5), seed * GOLDEN_ANGLE
        centre = (
            0.5 + reach * math.cos(angle),
            (top + bottom) / 2 + (1 + is_store) * reach * math.sin(angle),
        )
        pen.disc(palette.INK, centre, 0.085)
        pen.disc(SEEDS[side], centre, 0.07)
    pen.text(palette.INK, str(n_seeds), (0.5, 0.22 if side else height - 0.22), 0.42)
    return pen.finish()
