"""The picture of blackjack. The state holds the player's total, and not the cards that made it."""

from collections.abc import Sequence

import pygame

from rlnotes_envs.rendering import Frame, palette
from rlnotes_envs.rendering.frames import as_surface
from rlnotes_envs.rendering.sheet import Sheet, put_robot, write

WIDTH, HEIGHT, DEALER, PLAYER = 700, 400, 110, 285
FELT = palette.mix(palette.START, palette.INK, 0.25)
ENDINGS = ("lost: -1", "a draw: 0", "won: +1")


class BlackjackPainter:
    """:param states: The total, whether an ace counts 11, whether it is a natural, the dealer's card."""

    def __init__(self, states: Sequence[tuple[int, bool, bool, int]]) -> None:
        self._states, sheet = states, Sheet(HEIGHT, WIDTH)
        sheet.box(FELT, (12, 12, WIDTH - 12, HEIGHT - 12), 30)
        for x, y in ((300, DEALER), (410, DEALER), (335, PLAYER + 8), (345, PLAYER + 4), (355, PLAYER)):
            sheet.box(palette.INK, (x - 47, y - 66, x + 47, y + 66), 10)
            sheet.box(palette.WHITE, (x - 45, y - 64, x + 45, y + 64), 9)
        sheet.box(palette.DANGER, (372, DEALER - 57, 448, DEALER + 57), 6)
        self._background = sheet.page(
            "Hit for another card, or stick. Over 21 loses.",
            "The dealer then draws up to 17, and the higher total wins.",
        )
        write(self._background, "dealer", (150, DEALER), 40, palette.WHITE)

    def paint(self, state: int, trail: Sequence[int] = ()) -> Frame:
        frame, ending = self._background.copy(), state - len(self._states)
        shown = (
            state if ending < 0 else next((each for each in trail[::-1] if each < len(self._states)), None)
        )
        if shown is not None:
            total, usable_ace, natural, showing = self._states[shown]
            write(frame, "A" if showing == 1 else str(showing), (300, DEALER), 80)
            write(frame, "total", (355, PLAYER - 38), 28)
            write(frame, str(total), (355, PLAYER + 10), 80)
            remark = "a natural" if natural else "with an ace as 11" if usable_ace else ""
            write(frame, remark, (535, PLAYER), 34, palette.WHITE)
        if ending < 0:
            return put_robot(frame, (150, PLAYER), 120)
        pygame.draw.rect(as_surface(frame), palette.GOLD, (480, DEALER + 55, 180, 56), border_radius=12)
        write(frame, ENDINGS[ending], (570, DEALER + 84), 44)
        return put_robot(
            frame, (150, PLAYER), 120, "cheering" if ending == 2 else "walking" if ending else "fallen"
        )
