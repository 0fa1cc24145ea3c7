"""Several frames as one."""

from collections.abc import Sequence

import numpy as np

from rlnotes_envs.rendering import Frame
from rlnotes_envs.rendering.frames import as_surface, blank_frame, scaled
from rlnotes_envs.rendering.text import lettering

LARGEST_WIDTH = 1400
CAPTION_HEIGHT = 44
CAPTION_SIZE = 34
CAPTION_INDENT = 12
NEARLY_WHITE = 251


def side_by_side(frames: Sequence[Frame], captions: Sequence[str]) -> Frame:
    """The frames from left to right, each under its caption, shrunk if they are too wide for a laptop."""
    if len(frames) == 0 or len(frames) != len(captions):
        raise ValueError(
            f"Need one caption for each of one or more frames, got {len(captions)} for {len(frames)}"
        )
    # Rounding can add up to a pixel to each panel.
    factor = min(1, (LARGEST_WIDTH - len(frames)) / sum(frame.shape[1] for frame in frames))
    panels = [scaled(frame, factor) for frame in frames]
    result = blank_frame(
        sum(panel.width for panel in panels), CAPTION_HEIGHT + max(panel.height for panel in panels)
    )
    surface = as_surface(result)
    left = 0
    for panel, caption in zip(panels, captions, strict=True):
        surface.blit(panel, (left, CAPTION_HEIGHT))
        room = max(panel.width - 2 * CAPTION_INDENT, 1)
        label = lettering(caption, CAPTION_SIZE)
        if label.width > room:
            label = lettering(caption, max(CAPTION_SIZE * room // label.width - 1, CAPTION_SIZE // 3))
        # Aligned left, the words keep still while the numbers after them change.
        corner = (left + CAPTION_INDENT, CAPTION_HEIGHT - 2 - label.height)
        surface.blit(label, corner, (0, 0, room, CAPTION_HEIGHT))
        left += panel.width
    if factor < 1:
        # Shrinking rounds down, which would leave grey boxes around the panels.
        np.putmask(result, result >= NEARLY_WHITE, 255)
    return result
