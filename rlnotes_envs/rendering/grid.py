"""Pictures of a grid world."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import pygame

from rlnotes_envs.rendering import Frame, markers, palette, scenery
from rlnotes_envs.rendering.cliffs import draw_cliffs
from rlnotes_envs.rendering.frames import as_surface
from rlnotes_envs.rendering.lattice import Lattice
from rlnotes_envs.rendering.pen import Drawing, Pen, sprite, stamp, tint
from rlnotes_envs.rendering.robot import Mood, robot

COLOURS = {
    ".": palette.FLOOR,
    "#": palette.WALL,
    "S": palette.START,
    "G": palette.GOLD,
    "X": palette.DANGER,
    "C": palette.CHASM,
}
SMALLEST_CELL_FOR_WORDS = 56

# The robot's mood, size and offset in cells. It makes room for whatever ended the episode.
POSES: dict[str, tuple[Mood, float, tuple[float, float]]] = {
    "G": ("cheering", 0.72, (-0.24, 0.17)),
    "X": ("fallen", 0.66, (0, 0.11)),
    "C": ("fallen", 0.66, (0, 0.11)),
}
WALKING: tuple[Mood, float, tuple[float, float]] = ("walking", 0.94, (0, 0))


class GridPainter:
    """Paints a map of `S` start, `G` goal, `#` wall, `.` floor, `X` pit and `C` cliff.

    `lattice.cell(state)` is the rectangle that a state takes up in a frame.
    """

    def __init__(self, rows: Sequence[str]) -> None:
        self._letters = "".join(rows)
        if not self._letters or len(set(map(len, rows))) > 1 or not set(self._letters) <= set(COLOURS):
            raise ValueError(f"A map needs rows of equal length over the letters {' '.join(COLOURS)}")
        self.lattice = Lattice(len(rows), len(rows[0]))
        self._background = self._draw_map()
        self._agents = {letter: self._draw_agent(letter) for letter in COLOURS}
        size = self.lattice.cell_size
        self._step_across = sprite(2 * size, partial(_trail_step, width=max(0.06, 1 / size)))
        self._step_down = pygame.transform.rotate(self._step_across, 90)

    def paint(self, state: int, trail: Sequence[int] = ()) -> Frame:
        """The agent in `state`, after it has visited the states of `trail`, oldest first."""
        frame = self._background.copy()
        surface = as_surface(frame)
        self._draw_trail(surface, [*trail, state])
        agent, offset = self._agents[self._letters[state]]
        stamp(surface, agent, self.lattice.cell(state).move(offset).center)
        return frame

    def _draw_map(self) -> Frame:
        lattice = self.lattice
        codes = np.frombuffer(self._letters.encode(), np.uint8).reshape(lattice.n_rows, lattice.n_columns)
        letters = sorted(COLOURS)
        tiles = [sprite(lattice.cell_size, *self._layers(letter)) for letter in letters]
        frame = lattice.mosaic(tiles, np.searchsorted([ord(letter) for letter in letters], codes))
        surface = as_surface(frame)
        pygame.draw.rect(surface, palette.MORTAR, lattice.area.inflate(4, 4), width=2)
        if lattice.detailed:
            draw_cliffs(surface, lattice, codes == ord("C"))
        else:
            markers.stamp_badges(surface, lattice, markers.start_badge, codes == ord("S"))
            markers.stamp_badges(surface, lattice, markers.goal_badge, codes == ord("G"))
        return frame

    def _layers(self, letter: str) -> list[Drawing]:
        if not self.lattice.detailed:
            return [lambda pen: pen.fill(COLOURS[letter])]
        roomy = self.lattice.cell_size >= SMALLEST_CELL_FOR_WORDS
        features: dict[str, list[Drawing]] = {
            "#": [scenery.wall],
            "S": [scenery.start, scenery.start_word if roomy else scenery.start_letter],
            "G": [scenery.treasure],
            "X": [scenery.pit],
        }
        return [scenery.floor, *features.get(letter, [])]

    def _draw_agent(self, letter: str) -> tuple[pygame.Surface, pygame.Vector2]:
        """The agent on this kind of cell, and its offset from the cell's centre."""
        if not self.lattice.detailed:
            return sprite(markers.PIN_SIZE, markers.pin), pygame.Vector2()
        mood, share, offset = POSES.get(letter, WALKING)
        size = self.lattice.cell_size
        return sprite(round(share * size), partial(robot, mood=mood)), pygame.Vector2(offset) * size

    def _draw_trail(self, surface: pygame.Surface, path: Sequence[int]) -> None:
        for before, after in set(pairwise(path)):
            first, second = self.lattice.cell(before), self.lattice.cell(after)
            if abs(first.x - second.x) + abs(first.y - second.y) == self.lattice.cell_size:
                step = self._step_across if first.y == second.y else self._step_down
                tint(surface, step, first.union(second).center)


def _trail_step(pen: Pen, width: float) -> None:
    """A line between the centres of two cells, in a square two cells wide."""
    pen.fill(palette.WHITE)
    pen.stroke(palette.TRAIL, [(0.25, 0.5), (0.75, 0.5)], width)
