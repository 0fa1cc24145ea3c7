"""Cliffs: one chasm under the whole map, with a rock face hanging from every edge of the ground."""

from itertools import pairwise

import numpy as np
import pygame
from numpy.typing import NDArray

from rlnotes_envs.rendering.lattice import Lattice
from rlnotes_envs.rendering.palette import CHASM, FLOOR, FLOOR_LINE, ROCK, mix
from rlnotes_envs.rendering.pen import Pen

Outline = list[list[float]]

# From the brink down, in cells: how far each contour of the rock juts out, and how far it has dropped.
JUTS = np.array([0.08, 0.09, 0.13, 0.17, 0.2])
DROPS = np.array([0.0, 0.04, 0.2, 0.38, 0.56])
ROUGHNESS = 0.045
DARKNESS_BETWEEN_CONTOURS = (0.45, 0.0, 0.38, 0.72)
BRINK = mix(FLOOR, FLOOR_LINE, 0.7)


def draw_cliffs(surface: pygame.Surface, lattice: Lattice, is_cliff: NDArray[np.bool_]) -> None:
    if not is_cliff.any():
        return
    # A private generator with a fixed seed makes the same rocks every time.
    rng = np.random.default_rng(0)
    n_facets = 6 if lattice.cell_size >= 60 else 4
    faces = [_rock_face(middle, outward, n_facets, rng) for middle, outward in _edges_of_ground(is_cliff)]

    pen = Pen(lattice.area.size, unit=lattice.cell_size, oversampling=3)
    pen.fill(CHASM)
    for band, darkness in reversed(list(enumerate(DARKNESS_BETWEEN_CONTOURS))):
        for contours, shades, _ in faces:
            upper, lower = pairwise(contours[band]), pairwise(contours[band + 1])
            for top, bottom, shade in zip(upper, lower, shades, strict=True):
                pen.polygon(mix(ROCK, CHASM, darkness + (1 - darkness) * shade), [*top, *bottom[::-1]])
    for _, _, ledge in faces:
        pen.polygon(BRINK, ledge)

    chasm = pen.finish()
    chasm.set_alpha(None)  # Shrinking leaves it a shade short of opaque.
    for state in np.flatnonzero(is_cliff).tolist():
        cell = lattice.cell(state)
        surface.blit(chasm, cell, cell.move(-lattice.area.left, -lattice.area.top))


def _edges_of_ground(is_cliff: NDArray[np.bool_]) -> list[tuple[NDArray[np.float64], NDArray[np.float64]]]:
    """The middle (x, y) of each side that ground shares with a cliff, and the direction of the cliff."""
    # No ground lies beyond the map, so a cliff on the border is open.
    is_ground = np.pad(~is_cliff, 1)
    edges = []
    for step in [(0, 1), (1, 0), (-1, 0), (0, -1)]:
        outward = np.array(step, dtype=np.float64)
        ground_behind = np.roll(is_ground, step, axis=(1, 0))[1:-1, 1:-1]
        edges += [(cell + 0.5 - outward / 2, outward) for cell in np.argwhere((is_cliff & ground_behind).T)]
    return edges


def _rock_face(
    middle: NDArray[np.float64], outward: NDArray[np.float64], n_facets: int, rng: np.random.Generator
) -> tuple[list[Outline], list[float], Outline]:
    """The contours below one edge, the shade of each facet, and the ledge of ground on top."""
    along = outward[::-1]
    # Buttresses, which jut out and reach far down, alternate with clefts.
    relief = np.resize([-1.0, 1.0], n_facets + 1) * rng.uniform(0.1, 1, n_facets + 1)
    sideways = rng.uniform(-0.25, 0.25, n_facets + 1) + rng.uniform(-0.12, 0.12, (len(JUTS), n_facets + 1))
    # The ends are mitred and smooth, so that faces meet around a corner.
    sideways[:, [0, -1]] = relief[[0, -1]] = 0
    spread = np.linspace(-0.5 - JUTS, 0.5 + JUTS, n_facets + 1, axis=1) + sideways / n_facets
    jut = JUTS[:, None] + ROUGHNESS * relief
    contours = middle + spread[..., None] * along + jut[..., None] * outward
    contours[..., 1] += DROPS[:, None] * (1 + 0.45 * relief)
    shades = np.resize([0.0, 0.28], n_facets) + rng.uniform(0, 0.14, n_facets)
    ledge = [*contours[0], middle + along / 2 - outward / 8, middle - along / 2 - outward / 8]
    return contours.tolist(), shades.tolist(), np.array(ledge).tolist()
