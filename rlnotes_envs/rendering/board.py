"""A game's board, with crosses and rings, discs in a rack, stones on felt, numbers, or plain text."""

from functools import lru_cache, partial

import numpy as np
import pygame
from numpy.typing import NDArray

from rlnotes_envs.rendering import Frame, palette
from rlnotes_envs.rendering.frames import as_surface, blank_frame
from rlnotes_envs.rendering.pen import Pen, sprite, stamp
from rlnotes_envs.rendering.text import lettering

LONGEST_SIDE, LARGEST_CELL, SMALLEST_CELL, MARGIN = 616, 160, 20, 16
RACK, FELT = (28, 78, 150), (30, 122, 84)
RIMS = {"discs": RACK, "stones": palette.mix(FELT, palette.INK, 0.6)}
TEXT_FRAME = (640, 480)


def cell_size(shape: tuple[int, ...]) -> int:
    return max(min(LONGEST_SIDE // max(shape), LARGEST_CELL), SMALLEST_CELL) // 2 * 2


def paint_board(board: NDArray[np.int64], latest: NDArray[np.bool_], pieces: str) -> Frame:
    """:param board: 0 is empty, 1 the player who began, and 2 the other.
    :param latest: The cells that the last move took.
    """
    size = cell_size(board.shape)
    frame = _empty_board(board.shape, pieces).copy()
    surface = as_surface(frame)
    for row, column in np.argwhere(board | (pieces == "numbers")).tolist():
        drawn = _piece(pieces, board.item(row, column), latest.item(row, column), size)
        stamp(surface, drawn, (MARGIN + (column + 0.5) * size, MARGIN + (row + 0.5) * size))
    return frame


def paint_text(text: str) -> Frame:
    """For a game that has no picture. Each character gets the same room, so that columns line up."""
    lines, (width, height) = text.expandtabs().splitlines() or [""], TEXT_FRAME
    frame = blank_frame(width, height)
    surface, longest = as_surface(frame), max(1, *map(len, lines))
    step = min((height - 2 * MARGIN) / len(lines), (width - 2 * MARGIN) / (0.6 * longest), 48)
    for row, line in enumerate(lines):
        for column, character in enumerate(line):
            letter = lettering(character, max(round(step), 1))
            centre = (MARGIN + 0.6 * step * (column + 0.5), MARGIN + step * (row + 0.5))
            surface.blit(letter, letter.get_rect(center=centre))
    return frame


@lru_cache(maxsize=8)
def _empty_board(shape: tuple[int, int], pieces: str) -> Frame:
    rows, columns = shape
    size = cell_size(shape)
    frame = blank_frame(columns * size + 2 * MARGIN, rows * size + 2 * MARGIN)
    pen, edge = Pen((frame.shape[1], frame.shape[0]), unit=size, oversampling=3), MARGIN / size
    rim = (edge / 3, edge / 3, columns + 5 * edge / 3, rows + 5 * edge / 3)
    pen.box(RIMS.get(pieces, palette.FLOOR_LINE), rim, rounding=0.16)
    for row, column in np.ndindex(shape):
        x, y = edge + column + 0.5, edge + row + 0.5
        if pieces == "discs":
            pen.disc(palette.mix(RACK, palette.INK, 0.5), (x, y), 0.44)
            pen.disc(palette.PAPER, (x, y), 0.40)
        elif pieces == "stones":
            pen.box(FELT, (x - 0.48, y - 0.48, x + 0.48, y + 0.48), rounding=0.04)
        else:
            pen.box(palette.FLOOR, (x - 0.47, y - 0.47, x + 0.47, y + 0.47), rounding=0.08)
    stamp(as_surface(frame), pen.finish(), (frame.shape[1] / 2, frame.shape[0] / 2))
    return frame


@lru_cache(maxsize=256)
def _piece(pieces: str, player: int, is_latest: bool, size: int) -> pygame.Surface:
    draw = {"marks": _mark, "discs": _disc, "stones": draw_stone, "numbers": _number}[pieces]
    return sprite(size, partial(draw, player, is_latest))


def draw_stone(player: int, is_latest: bool, pen: Pen, radius: float = 0.41) -> None:
    colour = palette.CHASM if player == 1 else palette.WHITE
    pen.disc(palette.mix(colour, palette.INK, 0.7), (0.5, 0.5), radius)
    pen.disc(colour, (0.5, 0.5), radius - 0.025)
    if is_latest:
        pen.disc(palette.DANGER, (0.5, 0.5), 0.11)


def _number(count: int, is_latest: bool, pen: Pen) -> None:
    _ground(is_latest, pen)
    pen.text(palette.INK, str(count), (0.5, 0.5), 0.55)


def _ground(is_latest: bool, pen: Pen) -> palette.Colour:
    colour = palette.mix(palette.FLOOR, palette.GOLD, 0.35) if is_latest else palette.FLOOR
    pen.box(colour, (0.03, 0.03, 0.97, 0.97), rounding=0.08)
    return colour


def _disc(player: int, is_latest: bool, pen: Pen) -> None:
    colour = palette.DANGER if player == 1 else palette.GOLD
    pen.disc(palette.mix(colour, palette.INK, 0.25), (0.5, 0.5), 0.41)
    pen.disc(colour, (0.5, 0.5), 0.38)
    pen.disc(palette.mix(colour, palette.INK, 0.12), (0.5, 0.5), 0.29)
    pen.disc(colour, (0.5, 0.5), 0.26)
    if is_latest:
        pen.disc(palette.WHITE if player == 1 else palette.INK, (0.5, 0.5), 0.08)


def _mark(player: int, is_latest: bool, pen: Pen) -> None:
    ground = _ground(is_latest, pen)
    if player == 1:
        pen.stroke(palette.AGENT, [(0.26, 0.26), (0.74, 0.74)], 0.12)
        pen.stroke(palette.AGENT, [(0.74, 0.26), (0.26, 0.74)], 0.12)
    else:
        pen.disc(palette.DANGER, (0.5, 0.5), 0.32)
        pen.disc(ground, (0.5, 0.5), 0.20)
