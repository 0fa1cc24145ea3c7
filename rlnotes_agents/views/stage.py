"""The picture of agents learning: a panel for each, and their curves beside them."""

import math
from collections.abc import Collection, Sequence

import pygame

from rlnotes_agents.planning.agent import Planner
from rlnotes_agents.views import reading
from rlnotes_agents.views.feed import Feed
from rlnotes_agents.views.panel import BELOW_GRID, HEADING, LAYERS, Panel
from rlnotes_envs.rendering import palette
from rlnotes_envs.rendering.canvas import FOOTER, MARGIN, SIZE, blank
from rlnotes_envs.rendering.charts import Line, draw_curves
from rlnotes_envs.rendering.wedges import cell_size

SIDE, GAP, STATUS = 330, 22, 70


class Stage:
    def __init__(self, feeds: Sequence[Feed], is_timed: bool = True) -> None:
        self.feeds, self.surface = feeds, blank()
        height = SIZE[1] - 2 * MARGIN - FOOTER * is_timed
        self.side = pygame.Rect(SIZE[0] - MARGIN - SIDE, MARGIN, SIDE, height)
        rooms = _rooms(pygame.Rect(MARGIN, MARGIN, self.side.left - GAP - MARGIN, height), feeds)
        self.panels = [
            Panel(feed, room, palette.SERIES[index], is_timed)
            for index, (feed, room) in enumerate(zip(feeds, rooms, strict=False))
        ]
        self._charts: dict[str, list[int]] = {}
        for index, feed in enumerate(feeds):
            self._charts.setdefault(feed.curve_name, []).append(index)
        self.renew_optimum()

    def renew_optimum(self) -> None:
        """Where the agents of a chart have different ones, it shows none."""
        self._best = {}
        for name, members in self._charts.items():
            found = {_optimum_of(self.feeds[index]) for index in members}
            self._best[name] = found.pop() if len(found) == 1 else None

    def draw(self, layers: Collection[str] = LAYERS) -> pygame.Surface:
        self.surface.fill(palette.PAPER)
        for panel in self.panels:
            panel.draw(self.surface, layers)
        height = min((self.side.height - STATUS) // len(self._charts), 460)
        for place, (name, members) in enumerate(self._charts.items()):
            feeds = [self.feeds[index] for index in members]
            lines = [
                Line(str(feed.name), palette.SERIES[index], feed.curve)
                for index, feed in zip(members, feeds, strict=True)
            ]
            room = pygame.Rect(self.side.left, self.side.top + place * height, SIDE, height - 12)
            draw_curves(
                self.surface,
                room,
                name,
                getattr(feeds[0].model, "step_name", "step") + "s",
                lines,
                self._best[name],
            )
        return self.surface


def _optimum_of(feed: Feed) -> float | None:
    if isinstance(feed.model, Planner):
        return reading.best_value(feed.env, feed.model.gamma)
    return reading.best_return(feed.env)


def _rooms(whole: pygame.Rect, feeds: Sequence[Feed]) -> list[pygame.Rect]:
    """In as many columns as make the cells largest."""
    grid = reading.grid_of(feeds[0].env)
    shape = (len(grid.rows), len(grid.rows[0])) if grid else (60, 80)

    def size_with(columns: int) -> tuple[int, int]:
        rows = math.ceil(len(feeds) / columns)
        return (whole.width + GAP) // columns - GAP, whole.height // rows

    def cell_with(columns: int) -> float:
        width, height = size_with(columns)
        return cell_size(shape, width, height - HEADING - BELOW_GRID * (1 if grid else 2))

    columns = max(range(1, min(len(feeds), 2) + 1), key=cell_with)
    width, height = size_with(columns)
    corners = (divmod(index, columns) for index in range(len(feeds)))
    return [
        pygame.Rect(whole.left + column * (width + GAP), whole.top + row * height, width, height)
        for row, column in corners
    ]
