"""Text, in the font that ships with pygame."""

from functools import lru_cache

import pygame

from rlnotes_envs.rendering import palette


@lru_cache(maxsize=2048)
def lettering(text: str, size: int, colour: palette.Colour = palette.INK) -> pygame.Surface:
    pygame.font.init()
    try:
        return _font(size).render(text or " ", True, colour)
    except pygame.error:  # Fonts do not outlive a call of pygame.quit().
        _font.cache_clear()
        return _font(size).render(text or " ", True, colour)


@lru_cache(maxsize=64)
def _font(size: int) -> pygame.Font:
    return pygame.Font(None, size)
