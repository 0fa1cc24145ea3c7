"""Pictures of a task that is given as a table of transitions."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import pygame
from numpy.typing import NDArray

from rlnotes_envs.rendering import Frame, markers, palette
from rlnotes_envs.rendering.diagram import Curve, Diagram
from rlnotes_envs.rendering.frames import as_surface, blank_frame
from rlnotes_envs.rendering.lattice import Lattice
from rlnotes_envs.rendering.pen import Paint, Pen, Point, sprite, stamp, tint
from rlnotes_envs.rendering.robot import robot
from rlnotes_envs.rendering.stencil import Stencil
from rlnotes_envs.rendering.text import lettering

MOST_STATES_WITH_ARROWS = 40
SMALLEST_NUMBERED_NODE = 30
SMALLEST_OUTLINED_NODE = 16
LEGEND_HEIGHT = 44

# A node's kind is a set of flags, as a state can be both a start and an end.
PLAIN, START, END = 0, 1, 2
KINDS = (PLAIN, START, END, START | END)


class GraphPainter:
    """Paints numbered states: starts as green squares, ends in gold with a double outline.

    Up to 40 states are joined by arrows. More are laid out in reading order, without arrows.
    """

    def __init__(
        self, n_states: int, edges: NDArray[np.integer], starts: Sequence[int], ends: Sequence[int]
    ) -> None:
        kinds = np.full(n_states, PLAIN, dtype=np.uint8)
        kinds[np.asarray(starts, dtype=np.intp)] |= START
        kinds[np.asarray(ends, dtype=np.intp)] |= END
        self._view = (
            _DiagramView(kinds, np.asarray(edges, dtype=np.intp).reshape(-1, 2))
            if n_states <= MOST_STATES_WITH_ARROWS
            else _LatticeView(kinds)
        )
        self._background = np.vstack([self._view.background, _legend(self._view.background.shape[1])])

    def paint(self, state: int, trail: Sequence[int] = ()) -> Frame:
        """The agent in `state`, after it has visited the states of `trail`, oldest first."""
        frame = self._background.copy()
        self._view.draw_episode(frame, state, trail)
        return frame


class _DiagramView:
    def __init__(self, kinds: NDArray[np.uint8], edges: NDArray[np.intp]) -> None:
        self._diagram = diagram = Diagram(len(kinds), edges)
        # Crowded arrows recede, so that those of the trail still stand out.
        crowding = min(len(edges) / 500, 1)
        width = 2.6 - 1.6 * crowding
        pen = Pen(diagram.size, unit=1, oversampling=3)
        self._arrows: dict[tuple[int, int], list[Point]] = {}
        for source, target in edges.tolist():
            self._arrows[source, target] = outline = _points(diagram.arrow(source, target, width))
            pen.polygon(palette.mix(palette.ARROW, palette.PAPER, crowding / 2), outline)
        self.background = blank_frame(*diagram.size)
        surface = as_surface(self.background)
        stamp(surface, pen.finish(), surface.get_rect().center)

        size = 2 * round(diagram.radius)
        self._centres = _points(diagram.centres.round())
        for state, kind in enumerate(kinds.tolist()):
            stamp(surface, sprite(size, partial(_node, kind=kind)), self._centres[state])
            _number(surface, state, self._centres[state], size * 0.55)
        self._visited = sprite(size, _visit)
        self._rings = [sprite(size + 4, partial(_ring, kind=kind)) for kind in kinds.tolist()]
        self._highlights: dict[tuple[int, int], Stencil] = {}
        self._robot = sprite(round(1.1 * size), robot)

    def draw_episode(self, frame: Frame, state: int, trail: Sequence[int]) -> None:
        for step in sorted(self._arrows.keys() & pairwise([*trail, state])):
            if step not in self._highlights:
                self._highlights[step] = Stencil(self._arrows[step])
            self._highlights[step].fill(frame, palette.AGENT)
        surface = as_surface(frame)
        for visited in set(trail):
            tint(surface, self._visited, self._centres[visited])
        stamp(surface, self._rings[state], self._centres[state])
        perch = self._diagram.perch(state)
        stamp(surface, self._robot, (perch.real, perch.imag))


class _LatticeView:
    def __init__(self, kinds: NDArray[np.uint8]) -> None:
        n_columns = math.ceil(math.sqrt(len(kinds)))
        self._lattice = lattice = Lattice(math.ceil(len(kinds) / n_columns), n_columns, with_markers=True)
        size = lattice.cell_size
        node = partial(_node, radius=0.44) if size >= SMALLEST_OUTLINED_NODE else _speck
        tiles = [sprite(size, _paper, partial(node, kind=kind)) for kind in KINDS] + [sprite(size, _paper)]
        choices = np.full((lattice.n_rows, n_columns), len(KINDS), dtype=np.uint8)
        choices.flat[: len(kinds)] = kinds
        self.background = lattice.mosaic(tiles, choices)
        surface = as_surface(self.background)
        if size >= SMALLEST_NUMBERED_NODE:
            for state in range(len(kinds)):
                _number(surface, state, lattice.cell(state).center, size * 0.42)
        if not lattice.detailed:
            for kind in (START, END):
                markers.stamp_badges(surface, lattice, partial(_node, kind=kind), kinds & kind != 0)
        self._visited = sprite(size, _visit)
        self._kinds = kinds
        self._rings = [sprite(size, partial(_ring, kind=kind)) for kind in KINDS]
        self._pin = sprite(markers.PIN_SIZE, markers.pin)

    def draw_episode(self, frame: Frame, state: int, trail: Sequence[int]) -> None:
        surface = as_surface(frame)
        for visited in set(trail):
            tint(surface, self._visited, self._lattice.cell(visited).center)
        cell = self._lattice.cell(state)
        stamp(surface, self._rings[self._kinds[state]], cell.center)
        stamp(surface, self._pin, cell.midtop)


def _legend(width: int) -> Frame:
    frame = blank_frame(width, LEGEND_HEIGHT)
    surface = as_surface(frame)
    for kind, name, x in [(START, "start", width // 2 - 80), (END, "end", width // 2 + 30)]:
        stamp(surface, sprite(24, partial(_node, kind=kind)), (x, 18))
        label = lettering(name, 26)
        surface.blit(label, label.get_rect(midleft=(x + 20, 19)))
    return frame


def _points(curve: Curve) -> list[Point]:
    return [(point.real, point.imag) for point in curve.tolist()]


def _number(surface: pygame.Surface, state: int, centre: Point, size: float) -> None:
    digits = lettering(str(state), round(size))
    surface.blit(digits, pygame.Vector2(*centre) - digits.get_bounding_rect().center)


def _paper(pen: Pen) -> None:
    pen.fill(palette.PAPER)


def _node(pen: Pen, kind: int, radius: float = 0.5) -> None:
    outline = palette.START if kind & START else palette.INK if kind & END else palette.MORTAR
    fill = palette.GOLD if kind & END else palette.START_TINT if kind & START else palette.FLOOR
    layers = [(outline, 0.0), (fill, 0.04)] + ([(outline, 0.085), (fill, 0.115)] if kind & END else [])
    for colour, inset in layers:
        _node_shape(pen, colour, kind, radius - inset)


def _node_shape(pen: Pen, colour: Paint, kind: int, radius: float) -> None:
    rounding = radius - 0.2 if kind & START else radius
    pen.box(colour, (0.5 - radius, 0.5 - radius, 0.5 + radius, 0.5 + radius), rounding)


def _speck(pen: Pen, kind: int) -> None:
    colour = palette.DARK_GOLD if kind & END else palette.START if kind & START else palette.SPECK
    pen.disc(colour, (0.5, 0.5), 0.5 if kind else 0.38)


def _visit(pen: Pen) -> None:
    pen.fill(palette.WHITE)
    pen.disc(palette.TRAIL, (0.5, 0.5), 0.36)


def _ring(pen: Pen, kind: int) -> None:
    _node_shape(pen, palette.AGENT, kind, 0.5)
    _node_shape(pen, (0, 0, 0, 0), kind, 0.42)
