"""Pictures of a grid world."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import pygame

from rlnotes_envs.grid_model import NO_NUMBERS
from rlnotes_envs.rendering import Frame, markers, palette, scenery
from rlnotes_envs.rendering.cliffs import draw_cliffs
from rlnotes_envs.rendering.frames import as_surface
from rlnotes_envs.rendering.lattice import Lattice
from rlnotes_envs.rendering.pen import Drawing, Pen, sprite, stamp, tint
from rlnotes_envs.rendering.robot import Mood, robot

GROUND_COLOURS = {
    ".": palette.FLOOR,
    "#": palette.WALL,
    "S": palette.START,
    "G": palette.GOLD,
    "X": palette.FLOOR,
    "C": palette.CHASM,
}
SMALLEST_ROOMY_CELL = 56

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

    :param numbers: The goals and pits to draw as what they pay, where the cells are large enough to read.
    """

    def __init__(self, rows: Sequence[str], numbers: Mapping[int, float] = NO_NUMBERS) -> None:
        self._letters = "".join(rows)
        if not self._letters or len(set(map(len, rows))) > 1 or not set(self._letters) <= set(GROUND_COLOURS):
            raise ValueError(f"A map needs rows of equal length over the letters {' '.join(GROUND_COLOURS)}")
        self.lattice = Lattice(len(rows), len(rows[0]))
        self._roomy = self.lattice.cell_size >= SMALLEST_ROOMY_CELL
        self._numbers = numbers if self.lattice.detailed else NO_NUMBERS
        self.background = self._draw_map()
        self._agents = {letter: self._draw_agent(letter) for letter in GROUND_COLOURS}
        self._step_across = _trail_step(self.lattice.cell_size)
        self._step_down = pygame.transform.rotate(self._step_across, 90)

    def paint(self, state: int, trail: Sequence[int] = ()) -> Frame:
        """The agent in `state`, after it has visited the states of `trail`, oldest first."""
        frame = self.background.copy()
        surface = as_surface(frame)
        self._draw_trail(surface, [*trail, state])
        letter = self._letters[state]
        agent, offset = self._draw_on_number(state) if state in self._numbers else self._agents[letter]
        stamp(surface, agent, self.lattice.cell(state).move(offset).center)
        return frame

    def _draw_map(self) -> Frame:
        lattice = self.lattice
        codes = np.frombuffer(self._letters.encode(), np.uint8).reshape(lattice.n_rows, lattice.n_columns)
        letters = sorted(GROUND_COLOURS)
        tiles = [sprite(lattice.cell_size, *self._layers(letter)) for letter in letters]
        frame = lattice.mosaic(tiles, np.searchsorted([ord(letter) for letter in letters], codes))
        surface = as_surface(frame)
        pygame.draw.rect(surface, palette.MORTAR, lattice.area.inflate(4, 4), width=2)
        if lattice.detailed:
            draw_cliffs(surface, lattice, codes == ord("C"))
        else:
            markers.stamp_badges(surface, lattice, markers.start_badge, codes == ord("S"))
            markers.stamp_badges(surface, lattice, markers.goal_badge, codes == ord("G"))
        stamp_numbers(surface, self._numbers, lattice.cell)
        return frame

    def _layers(self, letter: str) -> list[Drawing]:
        if not self.lattice.detailed:
            return [
                lambda pen: pen.fill(GROUND_COLOURS[letter]),
                *([scenery.tiny_pit] if letter == "X" else []),
            ]
        features: dict[str, list[Drawing]] = {
            "#": [scenery.wall],
            "S": [scenery.start, scenery.start_word if self._roomy else scenery.start_letter],
            "G": [scenery.treasure] if self._roomy else [scenery.goal, scenery.treasure],
            "X": [scenery.pit],
        }
        return [scenery.floor, *features.get(letter, [])]

    def _draw_agent(self, letter: str) -> tuple[pygame.Surface, pygame.Vector2]:
        """The agent on this kind of cell, and its offset from the cell's centre."""
        if not self.lattice.detailed:
            return sprite(markers.PIN_SIZE, markers.pin), pygame.Vector2()
        mood, share, offset = POSES.get(letter, WALKING)
        size = self.lattice.cell_size
        # On a crowded map it overflows its cell, to catch the eye.
        enlargement = 1 if self._roomy or letter in POSES else 1.35
        figure = sprite(round(enlargement * share * size), partial(robot, mood=mood))
        if letter == "S" and self._roomy:
            # A blank plate hides the word, whose ends would stick out behind the robot.
            plate = sprite(size, scenery.start)
            stamp(plate, figure, plate.get_rect().center)
            figure = plate
        return figure, pygame.Vector2(offset) * size

    def _draw_on_number(self, state: int) -> tuple[pygame.Surface, pygame.Vector2]:
        """The number moves up, to stay in view above the robot."""
        number, size = self._numbers[state], self.lattice.cell_size
        plate = sprite(size, partial(scenery.numbered, number, above_robot=True))
        figure = sprite(round(0.62 * size), partial(robot, mood="fallen" if number < 0 else "cheering"))
        stamp(plate, figure, (size / 2, 0.64 * size))
        return plate, pygame.Vector2()

    def _draw_trail(self, surface: pygame.Surface, path: Sequence[int]) -> None:
        for before, after in set(pairwise(path)):
            first, second = self.lattice.cell(before), self.lattice.cell(after)
            if abs(first.x - second.x) + abs(first.y - second.y) == self.lattice.cell_size:
                step = self._step_across if first.y == second.y else self._step_down
                tint(surface, step, first.union(second).center)
        # The trail stops at the edge of a landmark.
        for state in set(path):
            if self._letters[state] != ".":
                cell = self.lattice.cell(state)
                surface.blit(as_surface(self.background), cell, cell)


def stamp_numbers(
    surface: pygame.Surface, numbers: Mapping[int, float], cell_of: Callable[[int], pygame.Rect]
) -> None:
    size = cell_of(0).width
    tiles = {
        each: sprite(size, scenery.floor, partial(scenery.numbered, each)) for each in set(numbers.values())
    }
    for state, number in numbers.items():
        stamp(surface, tiles[number], cell_of(state).center)


def _trail_step(length: int) -> pygame.Surface:
    """A line that joins the centres of two cells."""
    width = 2 * max(1, round(length / 20))
    pen = Pen((length + width, width), unit=1, oversampling=4)
    pen.fill(palette.WHITE)
    pen.box(palette.TRAIL, (0, 0, length + width, width), rounding=width / 2)
    return pen.finish()
