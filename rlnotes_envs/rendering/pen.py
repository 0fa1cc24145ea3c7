"""Anti-aliased drawing: shapes are drawn several times too large, then shrunk once."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

import pygame

from rlnotes_envs.rendering.text import lettering

Point = Sequence[float]
Paint = tuple[int, ...]
Box = tuple[float, float, float, float]
"""Left, top, right and bottom."""


class Pen:
    """Draws on a transparent sheet of `size` pixels, in coordinates whose unit is `unit` pixels long."""

    def __init__(self, size: tuple[int, int], unit: float, oversampling: int) -> None:
        self._size = size
        self._scale = unit * oversampling
        self._sheet = pygame.Surface([side * oversampling for side in size], pygame.SRCALPHA)

    def fill(self, colour: Paint) -> None:
        self._sheet.fill(colour)

    def box(self, colour: Paint, box: Box, rounding: float = 0) -> None:
        pygame.draw.rect(self._sheet, colour, self._rect(box), border_radius=round(rounding * self._scale))

    def ellipse(self, colour: Paint, box: Box) -> None:
        pygame.draw.ellipse(self._sheet, colour, self._rect(box))

    def disc(self, colour: Paint, centre: Point, radius: float) -> None:
        x, y = centre
        self.ellipse(colour, (x - radius, y - radius, x + radius, y + radius))

    def polygon(self, colour: Paint, points: Iterable[Point]) -> None:
        pygame.draw.polygon(self._sheet, colour, [(x * self._scale, y * self._scale) for x, y in points])

    def stroke(self, colour: Paint, points: Sequence[Point], width: float) -> None:
        """A line with round ends and joints."""
        corners = [pygame.Vector2(*point) for point in points]
        for start, end in pairwise(corners):
            side = (end - start).normalize().rotate(90) * width / 2
            self.polygon(colour, map(tuple, [start + side, end + side, end - side, start - side]))
        for point in points:
            self.disc(colour, point, width / 2)

    def text(self, colour: Paint, text: str, centre: Point, size: float) -> None:
        letters = lettering(text, round(size * self._scale), colour)
        inked = letters.subsurface(letters.get_bounding_rect())
        self._sheet.blit(inked, inked.get_rect(center=[value * self._scale for value in centre]))

    def finish(self) -> pygame.Surface:
        """The drawing. Shrinking blends its edges with transparent black, so its alpha is premultiplied."""
        return pygame.transform.smoothscale(self._sheet, self._size)

    def _rect(self, box: Box) -> pygame.Rect:
        left, top, right, bottom = (round(edge * self._scale) for edge in box)
        return pygame.Rect(left, top, right - left, bottom - top)


Drawing = Callable[[Pen], None]
"""Draws something in the unit square."""


def sprite(size: int, *layers: Drawing) -> pygame.Surface:
    pen = Pen((size, size), unit=size, oversampling=4 if size > 48 else 8)
    for draw in layers:
        draw(pen)
    return pen.finish()


def stamp(surface: pygame.Surface, drawn: pygame.Surface, centre: Point) -> None:
    """Lay a pen's drawing on the surface."""
    surface.blit(drawn, drawn.get_rect(center=centre), special_flags=pygame.BLEND_PREMULTIPLIED)


def tint(surface: pygame.Surface, drawn_on_white: pygame.Surface, centre: Point) -> None:
    """Mark the surface as a highlighter does: dark detail shows through, and overlaps get no darker."""
    surface.blit(drawn_on_white, drawn_on_white.get_rect(center=centre), special_flags=pygame.BLEND_RGB_MIN)
