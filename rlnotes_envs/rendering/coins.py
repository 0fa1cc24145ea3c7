"""The gambler's picture: the capital, as a pile of coins and as it has gone so far."""

from collections.abc import Sequence
from itertools import pairwise

import pygame

from rlnotes_envs.rendering import Frame, palette
from rlnotes_envs.rendering.frames import as_surface
from rlnotes_envs.rendering.pen import Pen, sprite, stamp
from rlnotes_envs.rendering.sheet import WIDTH, Sheet, put_robot, write

TOP, BOTTOM, LEFT, RIGHT = 60, 380, 470, WIDTH - 40
PER_ROW, COIN = 10, 32
TOSSES_SHOWN = 20


class GamblerPainter:
    def __init__(self, goal: int, p: float) -> None:
        self._goal, sheet = goal, Sheet(BOTTOM + 50)
        for index in range(goal):
            sheet.disc(palette.FLOOR, self._slot(index), COIN * 0.45)
        for capital, colour, name in (
            (goal, palette.DARK_GOLD, f"{goal}: pays +1"),
            (0, palette.DANGER, "0: ruin"),
        ):
            y = self._height(capital)
            sheet.stroke(colour, [(LEFT, y), (RIGHT, y)], 3)
            sheet.label(name, ((LEFT + RIGHT) / 2, y + (-30 if capital else 30)))
        self._background = sheet.page(
            f"Stake some coins. With a chance of {p:g} they are doubled, and else lost."
        )
        self._coin = sprite(COIN, _coin)

    def paint(self, state: int, trail: Sequence[int] = ()) -> Frame:
        frame = self._background.copy()
        surface = as_surface(frame)
        for index in range(state):
            stamp(surface, self._coin, self._slot(index))
        write(frame, f"capital: {state}", (40 + PER_ROW * COIN / 2, TOP - 30), 34)
        capitals, step = [*trail, state][-TOSSES_SHOWN:], (RIGHT - LEFT - 40) / (TOSSES_SHOWN - 1)
        points = [(LEFT + 20 + toss * step, self._height(capital)) for toss, capital in enumerate(capitals)]
        for start, end in pairwise(points):
            pygame.draw.line(surface, palette.AGENT, start, end, 3)
        return put_robot(
            frame, points[-1], 46, "cheering" if state == self._goal else "walking" if state else "fallen"
        )

    def _slot(self, index: int) -> tuple[float, float]:
        return 40 + (index % PER_ROW + 0.5) * COIN, BOTTOM - (index // PER_ROW + 0.5) * COIN

    def _height(self, capital: int) -> float:
        return BOTTOM + (TOP - BOTTOM) * capital / self._goal


def _coin(pen: Pen) -> None:
    pen.disc(palette.DARK_GOLD, (0.5, 0.5), 0.47)
    pen.disc(palette.GOLD, (0.5, 0.5), 0.38)
