"""Words and bars on a surface that is drawn anew for every frame."""

from collections.abc import Sequence
from typing import Any

import pygame

from rlnotes_envs.rendering import Frame, palette
from rlnotes_envs.rendering.frames import as_surface
from rlnotes_envs.rendering.text import lettering

SIZE = (1280, 800)
MARGIN, FOOTER = 16, 64
TITLE, NORMAL, SMALL, SMALLEST = 32, 25, 21, 13
FAINT = palette.mix(palette.INK, palette.PAPER, 0.4)
PANEL = palette.mix(palette.SPECK, palette.PAPER, 0.65)
Key = tuple[str, str]
"""A key, and what it does."""


def blank() -> pygame.Surface:
    surface = pygame.Surface(SIZE, depth=32)
    surface.fill(palette.PAPER)
    return surface


def as_frame(surface: pygame.Surface) -> Frame:
    return pygame.surfarray.array3d(surface).swapaxes(0, 1).copy()


def say(
    surface: pygame.Surface,
    words: str,
    size: int = NORMAL,
    colour: palette.Colour = palette.INK,
    room: float = SIZE[0],
    **place: Any,
) -> pygame.Rect:
    """Write in smaller letters where the words need more than `room`. `place` is as for a Rect."""
    letters = lettering(words, size, colour)
    while letters.width > room and size > SMALLEST:
        size = max(min(int(size * room / letters.width), size - 1), SMALLEST)
        letters = lettering(words, size, colour)
    if letters.width > room and len(words) > 2:
        return say(
            surface, words[: int(len(words) * room / letters.width) - 2] + "…", size, colour, room, **place
        )
    return surface.blit(letters, letters.get_rect(**place))


def place_frame(surface: pygame.Surface, frame: Frame, room: pygame.Rect, most: float = 1.5) -> pygame.Rect:
    """In the middle of `room`, as large as fits, and at most `most` times its own size."""
    picture = as_surface(frame)
    factor = min(room.width / picture.width, room.height / picture.height, most)
    if factor != 1:
        picture = pygame.transform.smoothscale_by(picture, factor)
    return surface.blit(picture, picture.get_rect(center=room.center))


def draw_keys(surface: pygame.Surface, *rows: Sequence[Key]) -> None:
    footer = pygame.Rect(0, SIZE[1] - FOOTER, SIZE[0], FOOTER)
    surface.fill(PANEL, footer)
    for index, keys in enumerate(rows):
        x, y = MARGIN, footer.top + round(FOOTER * (index + 0.5) / len(rows))
        for key, meaning in keys:
            cap = lettering(key, SMALL).get_rect(midleft=(x + 7, y)).inflate(14, 6)
            pygame.draw.rect(surface, palette.PAPER, cap, border_radius=5)
            pygame.draw.rect(surface, palette.WALL, cap, 1, border_radius=5)
            say(surface, key, SMALL, center=cap.center)
            x = say(surface, meaning, SMALL, midleft=(cap.right + 6, y)).right + 20
