"""Curves, bars and a scale of colours, quick enough for every frame."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pygame
from numpy.typing import NDArray

from rlnotes_envs.rendering import palette
from rlnotes_envs.rendering.canvas import FAINT, NORMAL, PANEL, SMALL, say
from rlnotes_envs.rendering.numbers import as_number, count_text

MOST_BARS = 600


class Line(NamedTuple):
    name: str
    colour: palette.Colour
    points: NDArray[np.float64]
    """A row of x and y for each."""


def draw_curves(
    surface: pygame.Surface,
    room: pygame.Rect,
    title: str,
    unit: str,
    lines: Sequence[Line],
    best: float | None,
) -> None:
    """Very poor early points lie on the lower edge, since they would flatten all the rest."""
    say(surface, title, NORMAL, room=room.width, topleft=room.topleft)
    legend = [(line.name, line.colour) for line in lines]
    legend += [] if best is None else [(f"the exact optimum: {as_number(best)}", palette.INK)]
    plot = pygame.Rect(room.left + 58, room.top + 34, room.width - 60, room.height - 62 - 24 * len(legend))
    surface.fill(PANEL, plot)
    for index, (name, colour) in enumerate(legend):
        y = plot.bottom + 42 + 24 * index
        _stroke(surface, colour, plot.left, plot.left + 30, y, is_dashed=colour == palette.INK)
        say(surface, name, SMALL, room=plot.width - 38, midleft=(plot.left + 38, y))
    drawn = [line.points for line in lines if len(line.points)]
    if not drawn:
        say(surface, "nothing to show yet", SMALL, FAINT, center=plot.center)
        return
    last = max(max(points[-1, 0] for points in drawn), 1)
    marks = [points[:, 1].max() for points in drawn] + ([] if best is None else [best])
    high = max(marks)
    low = min(*marks, *(points[points[:, 0] >= points[-1, 0] / 5, 1].min() for points in drawn))
    lowest = min(points[:, 1].min() for points in drawn)
    low = max(min(lowest, low), low - max(high - low, abs(high) / 2))
    low, high = (low, high) if high - low > 1e-9 * abs(high) else (low - max(abs(low), 1) / 2, high)
    inner = plot.inflate(-4, -16)

    def height_of(values: NDArray[np.float64] | float) -> NDArray[np.float64]:
        return np.asarray(inner.bottom - inner.height * (np.clip(values, low, high) - low) / (high - low))

    for value in (low, (low + high) / 2, high):
        bound = "≤" if value == low > lowest else ""
        say(
            surface,
            bound + as_number(value),
            SMALL,
            FAINT,
            54,
            midright=(plot.left - 4, float(height_of(value))),
        )
    say(surface, "0", SMALL, FAINT, topleft=(plot.left, plot.bottom + 4))
    say(surface, f"{count_text(last)} {unit}", SMALL, FAINT, topright=(plot.right, plot.bottom + 4))
    if best is not None:
        _stroke(surface, palette.INK, plot.left, plot.right, float(height_of(best)), is_dashed=True)
    for _, colour, points in lines:
        corners = np.column_stack(
            [inner.left + inner.width * points[:, 0] / last, height_of(points[:, 1])]
        ).tolist()
        if corners:
            pygame.draw.lines(surface, colour, False, [corners[0], *corners], 2)
            pygame.draw.circle(surface, colour, corners[-1], 3)


def draw_bars(
    surface: pygame.Surface,
    room: pygame.Rect,
    title: str,
    values: NDArray[np.float64],
    marked: int | None,
    names: Sequence[str] = (),
) -> None:
    """A bar for each of the first values that is not NaN. The `marked` one is darker."""
    more = f" (the first {MOST_BARS} of {len(values):,})" if len(values) > MOST_BARS else ""
    say(surface, title + more, SMALL, room=room.width, topleft=room.topleft)
    values = values[:MOST_BARS]
    plot = pygame.Rect(room.left, room.top + 38, room.width, room.height - 74)
    low, high = np.nanmin([*values, 0]), np.nanmax([*values, 0])
    scale, width = plot.height / ((high - low) or 1), min(plot.width / len(values), 110)
    zero, every = plot.top + high * scale if high > low else plot.bottom, int(-(-36 // width))
    pygame.draw.line(surface, palette.WALL, (plot.left, zero), (plot.left + width * len(values), zero))
    tallest = int(np.nan_to_num(abs(values)).argmax())
    for index, value in enumerate(values.tolist()):
        middle = plot.left + (index + 0.5) * width
        if index % every == 0:
            say(
                surface,
                names[index] if names and width >= 70 else str(index),
                SMALL,
                FAINT,
                midbottom=(middle, room.bottom),
            )
        if np.isnan(value):
            continue
        end = zero - value * scale
        bar = (middle - 0.35 * width, min(zero, end), max(0.7 * width, 1), max(abs(zero - end), 1))
        surface.fill(palette.AGENT if index == marked else palette.TRAIL, bar)
        if width >= 36 or index == (tallest if marked is None else marked):
            inset = min(max(middle, plot.left + 20), plot.right - 20)
            side: Any = {"midbottom": (inset, end)} if value >= 0 else {"midtop": (inset, end + 3)}
            say(surface, as_number(value, 4 if width > 70 else 2), SMALL, room=max(width - 2, 40), **side)


def draw_scale(surface: pygame.Surface, room: pygame.Rect, title: str, low: str, high: str) -> None:
    label = say(surface, title, SMALL, FAINT, room.width - 230, midleft=room.midleft)
    bar = pygame.Rect(
        say(surface, low, SMALL, room=66, midleft=(label.right + 10, room.centery)).right + 5, 0, 90, 12
    )
    bar.centery = room.centery
    surface.blit(pygame.transform.scale(pygame.surfarray.make_surface(RAMP[:, None]), bar.size), bar)
    say(surface, high, SMALL, room=60, midleft=(bar.right + 5, room.centery))


def _stroke(
    surface: pygame.Surface, colour: palette.Colour, left: int, right: int, y: float, is_dashed: bool
) -> None:
    for start in range(left, right, 10) if is_dashed else [left]:
        pygame.draw.line(surface, colour, (start, y), (min(start + 5, right) if is_dashed else right, y), 2)


RAMP = np.column_stack(
    [
        np.interp(range(256), np.linspace(0, 255, len(palette.RAMP)), channel)
        for channel in zip(*palette.RAMP, strict=True)
    ]
).astype(np.uint8)
