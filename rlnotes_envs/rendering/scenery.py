"""What lies in a single cell, drawn in the unit square."""

import pygame

from rlnotes_envs.rendering import palette
from rlnotes_envs.rendering.numbers import as_reward
from rlnotes_envs.rendering.palette import CHASM, DARK_GOLD, GOLD, INK, ROCK, WHITE, WOOD, mix
from rlnotes_envs.rendering.pen import Pen, Point


def floor(pen: Pen) -> None:
    pen.fill(palette.FLOOR_LINE)
    pen.box(palette.FLOOR, (0.012, 0.012, 0.988, 0.988))


def wall(pen: Pen) -> None:
    """Four courses of bricks, whose half bricks join those of the next cell."""
    pen.fill(palette.MORTAR)
    for course, shades in enumerate([(0.1, 0.25), (0.0, 0.18), (0.28, 0.05), (0.15, 0.0)]):
        top = course / 4 + 0.014
        for brick in range(3):
            left = brick / 2 - course % 2 / 4 + 0.014
            colour = mix(palette.WALL, palette.MORTAR, shades[brick % 2])
            pen.box(mix(colour, WHITE, 0.25), (left, top, left + 0.472, top + 0.2), 0.03)
            pen.box(colour, (left, top + 0.03, left + 0.472, top + 0.222), 0.03)


def start(pen: Pen) -> None:
    _plate(pen, palette.START, palette.START_TINT)


def goal(pen: Pen) -> None:
    _plate(pen, DARK_GOLD, mix(GOLD, WHITE, 0.4))


def numbered(number: float, pen: Pen, above_robot: bool = False) -> None:
    """A plate with what the cell pays: gold for a gain, red for a loss."""
    outline = palette.DANGER if number < 0 else DARK_GOLD if number > 0 else palette.WALL
    _plate(pen, outline, mix(GOLD, WHITE, 0.4) if number > 0 else mix(outline, WHITE, 0.7))
    text, size = as_reward(number), 0.36 if above_robot else 0.62
    pen.text(INK, text, (0.5, 0.21 if above_robot else 0.5), min(size, 2 / len(text)))


def start_word(pen: Pen) -> None:
    pen.text(palette.START, "START", (0.5, 0.5), 0.33)


def start_letter(pen: Pen) -> None:
    pen.text(palette.START, "S", (0.5, 0.5), 1.0)


def pit(pen: Pen) -> None:
    """A hole seen from above and in front: a cracked rim, the far wall going down, and spikes."""
    crack = mix(ROCK, palette.FLOOR, 0.35)
    pen.stroke(crack, [(0.25, 0.25), (0.2, 0.15), (0.11, 0.12)], 0.018)
    pen.stroke(crack, [(0.72, 0.22), (0.8, 0.16), (0.82, 0.08)], 0.018)
    pen.stroke(crack, [(0.76, 0.78), (0.81, 0.88), (0.9, 0.91)], 0.018)
    pen.ellipse(mix(ROCK, palette.FLOOR, 0.5), (0.04, 0.13, 0.96, 0.91))
    pen.ellipse(mix(ROCK, CHASM, 0.6), (0.08, 0.17, 0.92, 0.86))
    for depth, darkness in enumerate([0.12, 0.42, 0.7, 1.0]):
        inset = 0.095 + 0.014 * depth
        pen.ellipse(mix(ROCK, CHASM, darkness), (inset, 0.185 + 0.075 * depth, 1 - inset, 0.85))
    for x, tip, foot in [(0.27, 0.53, 0.74), (0.73, 0.53, 0.74), (0.42, 0.5, 0.81), (0.58, 0.5, 0.81)]:
        pen.polygon(palette.MORTAR, [(x, tip), (x + 0.058, foot), (x, foot + 0.02)])
        pen.polygon(mix(palette.WALL, WHITE, 0.6), [(x, tip), (x - 0.058, foot), (x, foot + 0.02)])


def tiny_pit(pen: Pen) -> None:
    pen.disc(palette.DANGER, (0.5, 0.5), 0.5)
    pen.disc(CHASM, (0.5, 0.5), 0.25)


def treasure(pen: Pen) -> None:
    """An open chest, heaped with coins."""
    outline = mix(WOOD, INK, 0.7)
    pen.ellipse(palette.FLOOR_LINE, (0.07, 0.8, 0.93, 0.94))
    pen.box(outline, (0.16, 0.13, 0.84, 0.6), 0.15)
    pen.box(DARK_GOLD, (0.18, 0.15, 0.82, 0.6), 0.13)
    pen.box(mix(WOOD, INK, 0.5), (0.225, 0.195, 0.775, 0.6), 0.09)
    for row, n_coins in enumerate([2, 4, 5, 6]):
        for coin in range(n_coins):
            centre = (0.5 + 0.108 * (coin - (n_coins - 1) / 2), 0.335 + 0.062 * row + 0.012 * (coin % 2))
            _coin(pen, centre)
    pen.box(outline, (0.12, 0.52, 0.88, 0.89), 0.04)
    pen.box(WOOD, (0.14, 0.54, 0.86, 0.87), 0.025)
    for y in (0.69, 0.78):
        pen.box(mix(WOOD, INK, 0.35), (0.14, y, 0.86, y + 0.014))
    for left in (0.2, 0.72):
        pen.box(DARK_GOLD, (left, 0.54, left + 0.08, 0.87))
    pen.box(GOLD, (0.14, 0.54, 0.86, 0.605), 0.02)
    pen.box(outline, (0.415, 0.56, 0.585, 0.765), 0.045)
    pen.box(GOLD, (0.43, 0.575, 0.57, 0.75), 0.035)
    pen.disc(outline, (0.5, 0.642), 0.026)
    pen.box(outline, (0.488, 0.65, 0.512, 0.712))
    star(pen, DARK_GOLD, (0.9, 0.17), 0.075, n_points=4)
    star(pen, DARK_GOLD, (0.085, 0.33), 0.055, n_points=4)
    star(pen, WHITE, (0.62, 0.37), 0.075, n_points=4)


def star(pen: Pen, colour: palette.Colour, centre: Point, radius: float, n_points: int) -> None:
    reaches = [radius, radius * (n_points - 2) * 0.15] * n_points
    spokes = (pygame.Vector2(0, -reach).rotate(180 * i / n_points) for i, reach in enumerate(reaches))
    pen.polygon(colour, [(centre[0] + spoke.x, centre[1] + spoke.y) for spoke in spokes])


def _plate(pen: Pen, outline: palette.Colour, fill: palette.Colour) -> None:
    pen.box(outline, (0.04, 0.04, 0.96, 0.96), 0.12)
    pen.box(fill, (0.075, 0.075, 0.925, 0.925), 0.09)


def _coin(pen: Pen, centre: Point) -> None:
    pen.disc(mix(DARK_GOLD, WOOD, 0.35), centre, 0.07)
    pen.disc(GOLD, centre, 0.058)
    pen.disc(mix(GOLD, WHITE, 0.45), centre, 0.03)
