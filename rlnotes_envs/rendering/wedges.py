"""A map on which each action of a cell is a wedge, coloured by its value."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import pygame
from numpy.typing import NDArray

from rlnotes_envs.grid_model import Grid, Move
from rlnotes_envs.rendering import markers, palette, scenery
from rlnotes_envs.rendering.canvas import say
from rlnotes_envs.rendering.charts import RAMP
from rlnotes_envs.rendering.grid import GROUND_COLOURS, stamp_numbers
from rlnotes_envs.rendering.numbers import as_number
from rlnotes_envs.rendering.pen import Drawing, Pen, sprite, stamp
from rlnotes_envs.rendering.robot import robot

LARGEST_CELL, SMALLEST_NUMBERED, SMALLEST_DETAILED, SMALLEST_DIVIDED = 150, 62, 22, 7
# Of a larger map only every second or third cell is shown, and so on.
MOST_CELLS_ACROSS = 200
ACTED_FROM = "S."


def cell_size(shape: tuple[int, int], width: float, height: float) -> float:
    size = min(width / shape[1], height / shape[0], LARGEST_CELL)
    return math.floor(size) if size >= SMALLEST_DIVIDED else size


class WedgeGrid:
    """`states` are those on show that an agent acts from. `draw` takes a row of values for each."""

    def __init__(self, grid: Grid, room: pygame.Rect) -> None:
        self.grid, self._shape = grid, (len(grid.rows), len(grid.rows[0]))
        self._size = size = cell_size(self._shape, *room.size)
        self.area = pygame.Rect(0, 0, *(max(round(count * size), 8) for count in self._shape[::-1]))
        self.area.midtop = room.midtop
        letters = np.frombuffer("".join(grid.rows).encode(), np.uint8)
        stride = math.ceil(max(self._shape) / MOST_CELLS_ACROSS)
        row, column = (
            np.arange(pixels) * count // pixels
            for pixels, count in zip(self.area.size[::-1], self._shape, strict=True)
        )
        cells = (row // stride * stride * self._shape[1])[:, None] + column // stride * stride
        is_acted_from = np.isin(letters, list(ACTED_FROM.encode()))
        shown = np.bincount(cells.ravel(), minlength=len(letters)) > 0
        self.states = np.flatnonzero(is_acted_from & shown)
        self._n_wedges = len(grid.moves) if size >= SMALLEST_DIVIDED else 1
        # Each pixel holds the number of its colour: a wedge's, or after those, a letter's.
        first_wedge = np.where(
            is_acted_from, np.searchsorted(self.states, range(len(letters))) * self._n_wedges, 0
        )
        by_letter = len(self.states) * self._n_wedges + letters.astype(np.intp)
        wedges = (
            np.tile(_wedge_of_each_pixel(grid.moves, int(size)), self._shape) if self._n_wedges > 1 else 0
        )
        if np.shape(wedges) not in ((), cells.shape):
            wedges = 0
        self._colour_of_pixel = np.where(is_acted_from[cells], first_wedge[cells] + wedges, by_letter[cells])
        self._ground = np.zeros(256, np.uint32)
        for letter, colour in (GROUND_COLOURS | {"X": palette.CHASM}).items():
            self._ground[ord(letter)] = _packed(colour)
        self._pixels = np.zeros(cells.shape, np.uint32)
        self._scenery = self._draw_scenery(letters)
        self._corners = (
            [self.cell(state).topleft for state in self.states.tolist()] if self._n_wedges > 1 else []
        )
        self._arrows = [sprite(max(int(size), 1), partial(_arrow, move, size)) for move in grid.moves[:9]]
        figure = (round(size * 0.6), robot) if size >= SMALLEST_NUMBERED else (round(size * 1.1), robot)
        self._robot = (
            sprite(*figure) if size >= SMALLEST_DETAILED else sprite(markers.PIN_SIZE * 2 // 3, markers.pin)
        )

    @property
    def has_room_for_numbers(self) -> bool:
        return self._size >= SMALLEST_NUMBERED and sum(map(_goes_somewhere, self.grid.moves)) <= 4

    def cell(self, state: int) -> pygame.Rect:
        row, column = divmod(state, self._shape[1])
        width, height = self.area.width / self._shape[1], self.area.height / self._shape[0]
        return pygame.Rect(
            self.area.left + column * width, self.area.top + row * height, max(width, 1), max(height, 1)
        )

    def state_at(self, point: Sequence[float]) -> int | None:
        if not self.area.collidepoint(point[0], point[1]):
            return None
        row = int((point[1] - self.area.top) * self._shape[0] / self.area.height)
        return row * self._shape[1] + int((point[0] - self.area.left) * self._shape[1] / self.area.width)

    def draw(
        self, surface: pygame.Surface, values: NDArray[np.float64] | None, low: float, high: float
    ) -> None:
        """NaN is a forbidden action. With no values, the floor is bare."""
        if values is None:
            colours = np.full(len(self.states) * self._n_wedges, _packed(palette.FLOOR), np.uint32)
        else:
            shown = values if self._n_wedges > 1 else np.fmax.reduce(values, axis=1)
            shades = (
                np.nan_to_num((shown.ravel() - low) * (255 / (high - low)), nan=-1)
                .clip(0, 255)
                .astype(np.intp)
            )
            colours = np.where(np.isnan(shown.ravel()), _packed(palette.SPECK), _PACKED_RAMP[shades])
        np.concatenate([colours, self._ground], dtype=np.uint32, casting="unsafe").take(
            self._colour_of_pixel, out=self._pixels, mode="clip"
        )
        picture = pygame.image.frombuffer(self._pixels.data, self.area.size, "BGRA")
        picture.set_alpha(None)
        surface.blit(picture, self.area)
        surface.blit(
            self._scenery, self.area.inflate(2 * _RIM, 2 * _RIM), special_flags=pygame.BLEND_PREMULTIPLIED
        )

    def draw_numbers(self, surface: pygame.Surface, values: NDArray[np.float64]) -> None:
        size, moves = self._size, self.grid.moves
        for state, row in zip(self.states.tolist(), values.tolist(), strict=True):
            x, y = self.cell(state).center
            for move, value in zip(moves, row, strict=True):
                if _goes_somewhere(move) and not math.isnan(value):
                    centre = x + move.columns * size * 0.315, y + move.rows * size * 0.38 + 1
                    text = as_number(round(value, 2), 3 if size > 90 or abs(value) >= 10 else 2)
                    say(
                        surface,
                        text,
                        round(size * 0.1 + 9),
                        room=size * (0.36 if move.columns else 0.7),
                        center=centre,
                    )

    def draw_arrows(self, surface: pygame.Surface, values: NDArray[np.float64]) -> None:
        """Toward the best action, except where all are equal."""
        if self._corners:
            ranked = np.nan_to_num(values, nan=-np.inf)
            best = ranked.argmax(axis=1).clip(0, len(self._arrows) - 1).tolist()
            has_best = (np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)).tolist()
            arrows = [
                (self._arrows[a], at) for a, at, has in zip(best, self._corners, has_best, strict=True) if has
            ]
            surface.fblits(arrows, pygame.BLEND_PREMULTIPLIED)

    def draw_traces(self, surface: pygame.Surface, traces: Sequence[tuple[int, int, float]]) -> None:
        """A disc toward the edge that the action leaves by, whose area is the trace."""
        for state, action, trace in traces:
            move, (x, y) = self.grid.moves[action], self.cell(state).center
            aside = 0.2 if self.has_room_for_numbers else 0
            across, down = (
                move.columns * 0.36 - move.rows * aside * 1.3,
                move.rows * 0.36 + move.columns * aside,
            )
            radius = max(self._size * (0.085 if aside else 0.2), 3) * math.sqrt(min(trace, 2))
            if radius >= 1:
                pygame.draw.aacircle(
                    surface, palette.TRACE, (x + across * self._size, y + down * self._size), radius
                )

    def draw_agent(self, surface: pygame.Surface, state: int) -> None:
        stamp(surface, self._robot, self.cell(state).center)

    def _draw_scenery(self, letters: NDArray[np.uint8]) -> pygame.Surface:
        """All that stays the same, on a clear sheet."""
        sheet, size = (
            pygame.Surface(self.area.inflate(2 * _RIM, 2 * _RIM).size, pygame.SRCALPHA),
            int(self._size),
        )
        shift = (_RIM - self.area.left, _RIM - self.area.top)
        if size >= SMALLEST_DIVIDED:
            for letter, layers in _tiles(size).items():
                tile = sprite(size, *layers)
                cells = np.flatnonzero(letters == ord(letter)).tolist()
                sheet.fblits(
                    [(tile, self.cell(state).move(shift)) for state in cells], pygame.BLEND_PREMULTIPLIED
                )
        if size >= SMALLEST_DETAILED:
            stamp_numbers(sheet, self.grid.numbers, lambda state: self.cell(state).move(shift))
        pygame.draw.rect(sheet, palette.MORTAR, self.area.move(shift).inflate(4, 4), 2)
        for letter, badge in (
            (("S", markers.start_badge), ("G", markers.goal_badge)) if size < SMALLEST_DETAILED else ()
        ):
            cells = np.flatnonzero(letters == ord(letter)).tolist()
            for state in cells if len(cells) <= markers.MOST_BADGES else ():
                stamp(sheet, sprite(18, badge), self.cell(state).move(shift).center)
        return sheet

    def draw_notes(self, surface: pygame.Surface) -> None:
        for state, note in self.grid.notes.items():
            cell = self.cell(state)
            plate = pygame.Rect(0, 0, min(cell.width - 4, 9 * len(note) + 8), 17)
            plate.midbottom = cell.centerx, cell.top + 1
            pygame.draw.rect(surface, palette.GOLD, plate, border_radius=5)
            say(surface, note, 19, room=plate.width - 4, center=plate.center)


_RIM = 10


def _packed(colour: Sequence[int]) -> int:
    return 0xFF << 24 | int(colour[0]) << 16 | int(colour[1]) << 8 | int(colour[2])


_PACKED_RAMP = np.array(list(map(_packed, RAMP.tolist())), np.uint32)


def _goes_somewhere(move: Move) -> bool:
    return bool(move.rows or move.columns)


def _wedge_of_each_pixel(moves: Sequence[Move], size: int) -> NDArray[np.intp]:
    """The move that points most nearly at it. The first idle action has the middle."""
    down, across = (np.indices((size, size)) + 0.5) / size - 0.5
    nearness = [
        (move.rows * down + move.columns * across) / math.hypot(move.rows, move.columns)
        if _goes_somewhere(move)
        else np.where(np.hypot(down, across) < 0.17, 9, -9)
        for move in moves[:9]
    ]
    return np.asarray(np.argmax(nearness, axis=0))


def _tiles(size: int) -> dict[str, list[Drawing]]:
    def outline(colour: tuple[int, ...], width: float, pen: Pen) -> None:
        pen.fill(colour)
        pen.box((0, 0, 0, 0), (width, width, 1 - width, 1 - width))

    def name(pen: Pen) -> None:
        pen.fill(palette.CHASM)
        pen.text(palette.WHITE, "cliff", (0.5, 0.5), 0.36)

    lines = partial(outline, (0, 0, 0, 110), 0.5 / size)
    if size < SMALLEST_DETAILED:
        return {".": [lines], "S": [lines]}
    return {
        ".": [lines],
        "S": [partial(outline, palette.START, 3 / size)],
        "#": [scenery.floor, scenery.wall],
        "G": [scenery.floor, scenery.treasure],
        "X": [scenery.floor, scenery.pit],
        "C": [name],
    }


def _arrow(move: Move, size: float, pen: Pen) -> None:
    length = 0.12 if size >= SMALLEST_NUMBERED else 0.22 if size >= SMALLEST_DETAILED else 0.32
    if not _goes_somewhere(move):
        pen.disc(palette.INK, (0.5, 0.5), length / 2)
        return
    centre, along = pygame.Vector2(0.5, 0.5), pygame.Vector2(move.columns, move.rows).normalize() * length
    side = along.rotate(90) * 0.75
    pen.polygon(
        palette.INK,
        map(tuple, [centre + along, centre - along + side, centre - along * 0.45, centre - along - side]),
    )
