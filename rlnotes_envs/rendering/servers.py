"""The picture of access control: a customer, and a rack of servers."""

from collections.abc import Sequence
from functools import partial

from rlnotes_envs.rendering import Frame, palette
from rlnotes_envs.rendering.frames import as_surface
from rlnotes_envs.rendering.pen import Pen, sprite, stamp
from rlnotes_envs.rendering.sheet import Sheet, put_robot, write

MIDDLE, CUSTOMER, RACK, SERVER, PER_ROW = 150, 110, 440, 86, 5


class ServersPainter:
    def __init__(self, n_servers: int, payments: Sequence[int], freeing: float) -> None:
        self._n_servers, self._payments, sheet = n_servers, payments, Sheet(270)
        sheet.arrow(palette.ARROW, (CUSTOMER + 75, MIDDLE), (235, MIDDLE), 4)
        sheet.arrow(palette.START, (335, MIDDLE), (RACK - 10, MIDDLE), 4)
        sheet.label("accept", (380, MIDDLE - 22))
        sheet.arrow(palette.DANGER, (285, MIDDLE + 50), (285, MIDDLE + 100), 4)
        sheet.label("reject", (325, MIDDLE + 70))
        page = sheet.page(
            f"Customers offer {', '.join(map(str, payments[:-1]))} or {payments[-1]}, "
            "and pay if they get a server.",
            f"At each step, a busy server comes free with a chance of {freeing:g}. It never ends.",
        )
        self._background = put_robot(page, (285, MIDDLE), 96)
        self._servers = [sprite(SERVER, partial(_server, is_free=is_free)) for is_free in (False, True)]
        self._customer = sprite(150, _customer)

    def paint(self, state: int, trail: Sequence[int] = ()) -> Frame:
        frame, (free, rank) = self._background.copy(), divmod(state, len(self._payments))
        for index in range(self._n_servers):
            centre = RACK + (index % PER_ROW + 0.5) * SERVER, MIDDLE + (index // PER_ROW - 0.5) * SERVER
            stamp(as_surface(frame), self._servers[index >= self._n_servers - free], centre)
        write(frame, f"{free} of {self._n_servers} free", (RACK + PER_ROW * SERVER / 2, 36), 34)
        stamp(as_surface(frame), self._customer, (CUSTOMER, MIDDLE))
        write(frame, f"offers {self._payments[rank]}", (CUSTOMER, 36), 34)
        write(frame, str(self._payments[rank]), (CUSTOMER, MIDDLE + 32), 44)
        return frame


def _server(pen: Pen, is_free: bool) -> None:
    pen.box(palette.START if is_free else palette.INK, (0.06, 0.06, 0.94, 0.94), 0.1)
    pen.box(palette.START_TINT if is_free else palette.MORTAR, (0.09, 0.09, 0.91, 0.91), 0.08)
    for y in (0.24, 0.38):
        pen.stroke(palette.START if is_free else palette.WALL, [(0.22, y), (0.78, y)], 0.05)
    pen.text(palette.INK if is_free else palette.WHITE, "free" if is_free else "busy", (0.5, 0.68), 0.34)


def _customer(pen: Pen) -> None:
    pen.disc(palette.MORTAR, (0.5, 0.22), 0.17)
    pen.box(palette.MORTAR, (0.18, 0.43, 0.82, 0.98), 0.2)
    pen.disc(palette.GOLD, (0.5, 0.7), 0.19)
