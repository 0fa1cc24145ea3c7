"""The parts of the figures that need matplotlib, which is slow to import."""

import io
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from rlnotes_agents.views.reading import VALUES
from rlnotes_envs.grid_model import Grid, Move
from rlnotes_envs.rendering import palette
from rlnotes_envs.rendering.numbers import as_number, colour_range

LONGEST_WITH_NUMBERS, LONGEST_WITH_WORDS, LONGEST_WITH_WEDGES = 9, 13, 60
FEWEST_UNMARKED, MOST_CAPTIONS_INSIDE, MOST_CAPTIONS = 16, 8, 28
_SERIES = [
    np.divide(rgb, 255) for rgb in (*palette.SERIES, palette.DARK_GOLD, palette.AGENT_LIGHT, palette.INK)
]
RAMP = LinearSegmentedColormap.from_list("values", np.divide(palette.RAMP, 255))
_DASHES = ("-", "--", ":", "-.")
LANDMARKS = {
    "#": (palette.WALL, ""),
    "G": (palette.GOLD, "goal"),
    "X": (palette.CHASM, "pit"),
    "C": (palette.CHASM, "cliff"),
}


class InlineFigure(Figure):
    """Jupyter shows it, although pyplot does not know it."""

    def _repr_png_(self) -> bytes:
        self.savefig(picture := io.BytesIO(), format="png")
        return picture.getvalue()


def new_axes(width: float, height: float) -> Axes:
    return InlineFigure((width, height), layout="constrained").add_subplot()


def figure_of(ax: Axes) -> Figure:
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure


def colour(rgb: Sequence[int]) -> tuple[float, float, float]:
    return rgb[0] / 255, rgb[1] / 255, rgb[2] / 255


def draw_curves(
    ax: Axes, curves: Iterable[tuple[str, Sequence[Any]]], best: float | None = None, crops: bool = True
) -> None:
    """:param curves: Captions, each with its x and y, and perhaps the lower and upper edge of a band.
    :param crops: Leave out what a few ruinous first episodes do, which would flatten all the rest.
    """
    lines, captions, heights = [], [], []
    for index, (caption, (x, y, *band)) in enumerate(curves):
        own, style = _SERIES[index % len(_SERIES)], _DASHES[index // len(_SERIES) % len(_DASHES)]
        lines += ax.plot(
            x, y, color=own, linestyle=style, marker="o" if len(x) < FEWEST_UNMARKED else "", ms=4
        )
        if band:
            ax.fill_between(x, band[0], band[1], color=own, alpha=0.2, linewidth=0)
        captions.append(caption.replace("$", r"\$"))
        heights.append(np.asarray(y))
    if best is not None:
        lines.append(ax.axhline(best, color=colour(palette.INK), linestyle="--", linewidth=1))
        captions.append(f"the exact optimum: {as_number(best)}")
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=(1, 2, 5, 10)))
    ax.xaxis.set_major_formatter("{x:,.12g}")
    if crops and heights:
        high, late = ax.dataLim.y1, min(each[len(each) // 10 :].min() for each in heights)
        if (floor := late - max(high - late, abs(high))) > ax.dataLim.y0:
            ax.set_ylim(floor, high + (high - floor) / 20)
    if len(lines) > MOST_CAPTIONS_INSIDE:
        shown = slice(MOST_CAPTIONS)
        ax.legend(lines[shown], captions[shown], loc="upper left", bbox_to_anchor=(1, 1), fontsize="x-small")
    elif lines:
        ax.legend(lines, captions, loc="best")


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
    inches = min(9 / longest, 1.1)
    ax = ax or new_axes(max(width * inches, 3) + 1.2, max(height * inches, 1.6) + 0.3)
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
    if longest <= LONGEST_WITH_WORDS:
        _name_cells(ax, "".join(grid.rows), width)
    else:
        for code, marker, fill in ((b"S", "s", palette.START), (b"G", "*", palette.GOLD)):
            ys, xs = np.divmod(np.flatnonzero(letters == code), width)
            ax.scatter(
                xs, ys, 90, color=colour(fill), marker=marker, edgecolors="black", clip_on=False, zorder=3
            )
    if longest <= LONGEST_WITH_NUMBERS and has_wedges and len(grid.moves) <= 4:
        for (index, action), value in np.ndenumerate(values):
            move = grid.moves[action]
            x, y = columns.item(index) + 0.31 * move.columns, rows.item(index) + 0.37 * move.rows
            ax.text(x, y, as_number(round(value, 2)), ha="center", va="center", fontsize=7)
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


def _name_cells(ax: Axes, letters: str, width: int) -> None:
    for state, letter in enumerate(letters):
        y, x = divmod(state, width)
        if letter in LANDMARKS:
            ax.text(
                x,
                y,
                LANDMARKS[letter][1],
                ha="center",
                va="center",
                color="black" if letter == "G" else "white",
            )
        elif letter == "S":
            ax.text(x - 0.46, y - 0.46, "S", ha="left", va="top", weight="bold", color=colour(palette.START))
