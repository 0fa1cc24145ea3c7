"""Text, in the font that ships with pygame."""

from functools import lru_cache

import pygame

from rlnotes_envs.rendering import palette


@lru_cache(maxsize=128)
def lettering(text: str, size: int, colour: palette.Colour = palette.INK) -> pygame.Surface:
    # Surfaces outlive a call of pygame.quit() and fonts do not, so no font is kept.
    pygame.font.init()
    return pygame.Font(None, size).render(text or " ", True, colour)
