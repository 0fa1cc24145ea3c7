"""Grids with more on them than their map: wind, and jumps."""

from collections.abc import Mapping, Sequence

from rlnotes_envs.rendering import palette
from rlnotes_envs.rendering.grid import GridPainter
from rlnotes_envs.rendering.sheet import Sheet, captioned

WIND = palette.mix(palette.AGENT_LIGHT, palette.FLOOR, 0.35)


def windy_painter(rows: Sequence[str], wind: Sequence[int]) -> GridPainter:
    painter = GridPainter(rows)
    lattice, (height, width, _) = painter.lattice, painter.background.shape
    sheet, size = Sheet(height, width), lattice.cell_size
    for state, letter in enumerate("".join(rows)):
        strength, (x, y) = wind[state % len(wind)], lattice.cell(state).center
        for gust in range(strength if letter == "." else 0):
            across = x + (gust - (strength - 1) / 2) * size * 0.3
            sheet.arrow(WIND, (across, y + size * 0.25), (across, y - size * 0.25), 5)
    caption = (
        "A step costs 1. For each arrow in the column that it leaves, the wind lifts the robot by a cell."
    )
    painter.background = captioned(sheet.onto(painter.background), caption)
    return painter


def jump_painter(rows: Sequence[str], jumps: Mapping[int, tuple[int, float]]) -> GridPainter:
    painter = GridPainter(rows)
    lattice, (height, width, _) = painter.lattice, painter.background.shape
    sheet, size = Sheet(height, width), lattice.cell_size
    for source, (target, reward) in jumps.items():
        start, end = lattice.cell(source), lattice.cell(target)
        sheet.disc(palette.DARK_GOLD, start.center, size * 0.4)
        sheet.disc(palette.GOLD, start.center, size * 0.36)
        sheet.label(f"+{reward:g}", start.center, size // 3)
        sheet.arrow(palette.DARK_GOLD, (start.centerx, start.centery + size * 0.39), end.center, 7)
    caption = (
        "Any action on a coin pays, and jumps along its arrow.",
        "Walking into the edge costs 1. It never ends.",
    )
    painter.background = captioned(sheet.onto(painter.background), *caption)
    return painter
