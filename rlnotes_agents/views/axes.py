"""Axes, colours and curves. matplotlib is slow to import, so only drawing loads this."""

import io
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rlnotes_envs.rendering import palette
from rlnotes_envs.rendering.numbers import as_number

FEWEST_UNMARKED, MOST_CAPTIONS_INSIDE, MOST_CAPTIONS = 16, 8, 28
_SERIES = [
    np.divide(rgb, 255) for rgb in (*palette.SERIES, palette.DARK_GOLD, palette.AGENT_LIGHT, palette.INK)
]
RAMP = LinearSegmentedColormap.from_list("values", np.divide(palette.RAMP, 255))
_DASHES = ("-", "--", ":", "-.")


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
