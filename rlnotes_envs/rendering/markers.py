"""Markers that are larger than the tiny cells that they point out."""

import numpy as np
import pygame
from numpy.typing import NDArray

from rlnotes_envs.rendering import palette
from rlnotes_envs.rendering.lattice import Lattice
from rlnotes_envs.rendering.pen import Drawing, Pen, sprite, stamp
from rlnotes_envs.rendering.scenery import star

BADGE_SIZE = 28
PIN_SIZE = 80
MOST_BADGES = 24


def stamp_badges(surface: pygame.Surface, lattice: Lattice, badge: Drawing, cells: NDArray[np.bool_]) -> None:
    """Mark the cells, unless they are so many that their badges would hide the rest."""
    states = np.flatnonzero(cells)
    if len(states) <= MOST_BADGES:
        drawn = sprite(BADGE_SIZE, badge)
        for state in states.tolist():
            stamp(surface, drawn, lattice.cell(state).center)


def start_badge(pen: Pen) -> None:
    pen.box(palette.WHITE, (0, 0, 1, 1), 0.25)
    pen.box(palette.START, (0.08, 0.08, 0.92, 0.92), 0.18)
    pen.text(palette.WHITE, "S", (0.5, 0.5), 1.0)


def goal_badge(pen: Pen) -> None:
    for colour, radius in [(palette.WHITE, 0.5), (palette.INK, 0.44), (palette.GOLD, 0.39)]:
        pen.disc(colour, (0.5, 0.5), radius)
    star(pen, palette.INK, (0.5, 0.51), 0.32, n_points=5)


def pin(pen: Pen) -> None:
    """The agent as a map pin. Its tip is the square's centre, which leaves the cell itself in view."""
    for colour, radius, tip in [(palette.WHITE, 0.19, 0.51), (palette.AGENT, 0.16, 0.48)]:
        pen.disc(colour, (0.5, 0.2), radius)
        pen.polygon(
            colour,
            [(0.5 - 0.8 * radius, 0.2 + 0.6 * radius), (0.5 + 0.8 * radius, 0.2 + 0.6 * radius), (0.5, tip)],
        )
    pen.box(palette.WHITE, (0.39, 0.125, 0.61, 0.275), 0.06)
    for x in (0.455, 0.545):
        pen.ellipse(palette.INK, (x - 0.02, 0.165, x + 0.02, 0.225))
