"""The layout of the live view: a panel for each, and their curves beside them."""

import math
from collections.abc import Collection, Sequence

import pygame

from rlnotes_agents.planning import Planner
from rlnotes_agents.views import reading
from rlnotes_agents.views.frame_callback import FrameCallback
from rlnotes_agents.views.panel import BELOW_GRID, HEADING, LAYERS, Panel
from rlnotes_envs.rendering import palette
from rlnotes_envs.rendering.canvas import FOOTER, MARGIN, SIZE, blank
from rlnotes_envs.rendering.charts import Line, draw_curves
from rlnotes_envs.rendering.wedges import cell_size

SIDE, GAP, STATUS = 330, 22, 70


class LiveLayout:
    def __init__(self, callbacks: Sequence[FrameCallback], is_timed: bool = True) -> None:
        self.callbacks, self.surface = callbacks, blank()
        height = SIZE[1] - 2 * MARGIN - FOOTER * is_timed
        self.side = pygame.Rect(SIZE[0] - MARGIN - SIDE, MARGIN, SIDE, height)
        rooms = _rooms(pygame.Rect(MARGIN, MARGIN, self.side.left - GAP - MARGIN, height), callbacks)
        self.panels = [
            Panel(callback, room, palette.SERIES[index], is_timed)
            for index, (callback, room) in enumerate(zip(callbacks, rooms, strict=False))
        ]
        self._charts: dict[str, list[int]] = {}
        for index, callback in enumerate(callbacks):
            self._charts.setdefault(callback.curve_name, []).append(index)
        self.renew_optimum()

    def renew_optimum(self) -> None:
        """Where the agents of a chart have different ones, it shows none."""
        self._best = {}
        for name, members in self._charts.items():
            found = {_optimum_of(self.callbacks[index]) for index in members}
            self._best[name] = found.pop() if len(found) == 1 else None

    def draw(self, layers: Collection[str] = LAYERS) -> pygame.Surface:
        self.surface.fill(palette.PAPER)
        for panel in self.panels:
            panel.draw(self.surface, layers)
        height = min((self.side.height - STATUS) // len(self._charts), 460)
        for place, (name, members) in enumerate(self._charts.items()):
            callbacks = [self.callbacks[index] for index in members]
            lines = [
                Line(str(callback.name), palette.SERIES[index], callback.curve)
                for index, callback in zip(members, callbacks, strict=True)
            ]
            room = pygame.Rect(self.side.left, self.side.top + place * height, SIDE, height - 12)
            draw_curves(
                self.surface,
                room,
                name,
                getattr(callbacks[0].model, "step_name", "step") + "s",
                lines,
                self._best[name],
            )
        return self.surface


def _optimum_of(callback: FrameCallback) -> float | None:
    if isinstance(callback.model, Planner):
        return reading.best_value(callback.env, callback.model.gamma)
    return reading.best_return(callback.env)


def _rooms(whole: pygame.Rect, callbacks: Sequence[FrameCallback]) -> list[pygame.Rect]:
    """In as many columns as make the cells largest."""
    grid = reading.grid_of(callbacks[0].env)
    shape = (len(grid.rows), len(grid.rows[0])) if grid else (60, 80)

    def size_with(columns: int) -> tuple[int, int]:
        rows = math.ceil(len(callbacks) / columns)
        return (whole.width + GAP) // columns - GAP, whole.height // rows

    def cell_with(columns: int) -> float:
        width, height = size_with(columns)
        return cell_size(shape, width, height - HEADING - BELOW_GRID * (1 if grid else 2))

    columns = max(range(1, min(len(callbacks), 2) + 1), key=cell_with)
    width, height = size_with(columns)
    corners = (divmod(index, columns) for index in range(len(callbacks)))
    return [
        pygame.Rect(whole.left + column * (width + GAP), whole.top + row * height, width, height)
        for row, column in corners
    ]
