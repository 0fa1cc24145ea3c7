"""Anti-aliased shapes that are too long and thin to keep as sprites."""

from collections.abc import Sequence

import numpy as np
import pygame

from rlnotes_envs.rendering import Frame, palette
from rlnotes_envs.rendering.pen import Pen, Point


class Stencil:
    """The pixels that a polygon touches, and how much of each it covers."""

    def __init__(self, outline: Sequence[Point]) -> None:
        left, top = corner = np.min(outline, axis=0).astype(int)
        points = outline - corner
        width, height = points.max(axis=0).astype(int) + 2
        pen = Pen((width, height), unit=1, oversampling=3)
        pen.polygon(palette.WHITE, points.tolist())
        alpha = pygame.surfarray.array_alpha(pen.finish())
        columns, rows = np.nonzero(alpha)
        self._pixels = (rows + top, columns + left)
        self._cover = alpha[columns, rows, None] / np.float32(255)

    def fill(self, frame: Frame, colour: palette.Colour) -> None:
        frame[self._pixels] = frame[self._pixels] * (1 - self._cover) + self._cover * colour
