"""Frames as things that pygame can draw on."""

import numpy as np
import pygame

from rlnotes_envs.rendering import Frame, palette


def blank_frame(width: int, height: int) -> Frame:
    """Paper of at least this size: video codecs need an even width and height."""
    row = np.full((1, width + width % 2, 3), palette.PAPER, dtype=np.uint8)
    return row.repeat(height + height % 2, axis=0)


def as_surface(frame: Frame) -> pygame.Surface:
    """A surface that shares the pixels of a C-contiguous frame, so that drawing on it changes the frame."""
    height, width, _ = frame.shape
    return pygame.image.frombuffer(np.ascontiguousarray(frame).data, (width, height), "RGB")


def scaled(frame: Frame, factor: float) -> pygame.Surface:
    surface = as_surface(frame)
    if factor == 1:
        return surface
    return pygame.transform.smoothscale(surface, [max(1, round(side * factor)) for side in surface.size])
