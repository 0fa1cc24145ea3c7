"""Values and policies on a map, or on a chart of states."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray

from rlnotes_agents.views.axes import RAMP, colour, figure_of, new_axes
from rlnotes_agents.views.reading import VALUES
from rlnotes_envs.charts import Chart
from rlnotes_envs.grid_model import Grid, Move
from rlnotes_envs.rendering import palette
from rlnotes_envs.rendering.numbers import as_number, as_reward, colour_range

# A cell's side, in inches.
SMALLEST_WITH_NUMBERS, SMALLEST_WITH_WORDS = 0.65, 0.33
LONGEST_WITH_WEDGES = 60
LANDMARKS = {
    "#": (palette.WALL, ""),
    "G": (palette.GOLD, "goal"),
    "X": (palette.CHASM, "pit"),
    "C": (palette.CHASM, "cliff"),
}


def draw_chart(
    ax: Axes, chart: Chart, values: NDArray[np.float64], kind: str, actions: Sequence[str]
) -> Figure:
    """The greedy one of `actions` in each square or, with no actions, the best value."""
    shown = np.nan_to_num(values, nan=-np.inf).argmax(axis=1) if actions else np.fmax.reduce(values, axis=1)
    shown = np.where(np.isnan(values).all(axis=1), np.nan, shown)
    gap, width = np.full((len(chart.rows), 1), np.nan), len(chart.columns) + 1
    squares = np.hstack([each for part in chart.parts.values() for each in (shown[np.array(part)], gap)])[
        :, :-1
    ]
    colours = ListedColormap(RAMP(np.linspace(0.2, 0.95, len(actions)))) if actions else RAMP
    norm = Normalize(0, len(actions) - 1) if actions else None
    mesh = ax.pcolormesh(squares, cmap=colours, norm=norm, edgecolors="white", linewidth=0.5)
    ax.set_xticks(np.arange(squares.shape[1]) + 0.5, ([*map(str, chart.columns), ""] * len(chart.parts))[:-1])
    ax.set_yticks(np.arange(len(chart.rows)) + 0.5, map(str, chart.rows))
    ax.set(xlabel=chart.column_title, ylabel=chart.row_title, frame_on=False)
    ax.tick_params(length=0)
    for place, caption in enumerate(chart.parts):
        ax.text((place + 0.5) * width - 0.5, len(chart.rows), caption, ha="center", va="bottom")
    if actions:
        patches = [Patch(color=colours(index)) for index in range(len(actions))]
        ax.legend(patches, actions, loc="upper left", bbox_to_anchor=(1, 1), handlelength=1)
    else:
        figure_of(ax).colorbar(mesh, ax=ax, label=f"the best {kind}")
    return figure_of(ax)


def draw_map(
    ax: Axes | None,
    grid: Grid,
    states: NDArray[np.intp],
    values: NDArray[np.float64],
    kind: str,
    is_policy: bool,
) -> Figure:
    """:param values: A row for each of `states`."""
    height, width = len(grid.rows), len(grid.rows[0])
    longest, letters = max(height, width), np.frombuffer("".join(grid.rows).encode(), "S1")
    inches, is_own_figure = min(9 / longest, 1.1), ax is None
    ax = ax or new_axes(max(width * inches, 3) + 1.2, max(height * inches, 1.6) + 0.3)
    room = np.multiply(ax.get_position().size, figure_of(ax).get_size_inches())
    cell_inches = inches if is_own_figure else min(room / (width, height))
    low, high = colour_range(values) if kind == VALUES else (0, 1)
    norm = Normalize(low, high)
    best, (rows, columns) = np.fmax.reduce(values, axis=1), np.divmod(states, width)
    ground = np.ones((height * width, 3))
    ground[states] = np.asarray(RAMP(norm(best)))[:, :3]
    for letter, (fill, _) in LANDMARKS.items():
        ground[letters == letter.encode()] = colour(fill)
    image = ax.imshow(
        ground.reshape(height, width, 3),
        cmap=RAMP,
        norm=norm,
        interpolation="nearest",
        aspect="equal" if longest < 50 * min(height, width) else "auto",
    )
    has_wedges = not is_policy and longest <= LONGEST_WITH_WEDGES
    if has_wedges:
        _draw_wedges(ax, grid.moves, rows, columns, values, cmap=RAMP, norm=norm)
    if longest <= LONGEST_WITH_WEDGES:
        steps = np.array([move[:2] for move in grid.moves])[np.nan_to_num(values, nan=-np.inf).argmax(axis=1)]
        steps = steps * (best > np.fmin.reduce(values, axis=1))[:, None] * (0.22 if has_wedges else 0.55)
        style: Any = {
            "pivot": "middle",
            "angles": "xy",
            "scale_units": "xy",
            "scale": 1,
            "units": "xy",
            "width": 0.035 if has_wedges else 0.06,
        }
        ax.quiver(
            columns,
            rows,
            steps[:, 1],
            steps[:, 0],
            color=colour(palette.INK),
            headlength=3.5,
            headaxislength=3,
            **style,
        )
    if cell_inches >= SMALLEST_WITH_WORDS:
        _name_cells(ax, grid)
    else:
        for code, marker, fill in ((b"S", "s", palette.START), (b"G", "*", palette.GOLD)):
            ys, xs = np.divmod(np.flatnonzero(letters == code), width)
            ax.scatter(
                xs, ys, 90, color=colour(fill), marker=marker, edgecolors="black", clip_on=False, zorder=3
            )
    if cell_inches >= SMALLEST_WITH_NUMBERS and has_wedges and len(grid.moves) <= 4:
        for (index, action), value in np.ndenumerate(values):
            move = grid.moves[action]
            x, y = columns.item(index) + 0.31 * move.columns, rows.item(index) + 0.37 * move.rows
            ax.text(
                x, y, as_number(round(value, 2)), ha="center", va="center", fontsize=min(8 * cell_inches, 8)
            )
    ax.set(xticks=[], yticks=[])
    is_clipped = np.nanmin(values if has_wedges else best) < low
    label = kind if has_wedges else f"the best {kind}"
    figure_of(ax).colorbar(image, ax=ax, label=label, extend="min" if is_clipped else "neither", shrink=0.85)
    return figure_of(ax)


def _draw_wedges(
    ax: Axes, moves: Sequence[Move], rows: Any, columns: Any, values: Any, **colouring: Any
) -> None:
    angles = {
        action: math.atan2(move.rows, move.columns)
        for action, move in enumerate(moves)
        if move.rows or move.columns
    }
    for action, angle in angles.items():
        rim = angle + np.linspace(-1, 1, 5) * math.pi / len(angles)
        outline = np.column_stack([np.cos(rim), np.sin(rim)])
        outline = np.vstack([outline / (2 * abs(outline).max(axis=1, keepdims=True)), [0, 0]])
        shapes = np.column_stack([columns, rows])[:, None] + outline
        ax.add_collection(
            PolyCollection(shapes, array=values[:, action], edgecolors="white", linewidths=0.3, **colouring)
        )


def _name_cells(ax: Axes, grid: Grid) -> None:
    for state, letter in enumerate("".join(grid.rows)):
        y, x = divmod(state, len(grid.rows[0]))
        if letter in LANDMARKS:
            ax.text(
                x,
                y,
                as_reward(grid.numbers[state]) if state in grid.numbers else LANDMARKS[letter][1],
                ha="center",
                va="center",
                color="black" if letter == "G" else "white",
            )
        elif letter == "S":
            ax.text(x - 0.46, y - 0.46, "S", ha="left", va="top", weight="bold", color=colour(palette.START))
