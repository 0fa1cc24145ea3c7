"""What the lessons share: runs over many seeds, and the panels of a figure."""

import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter
from numpy.typing import ArrayLike, NDArray
from tqdm import tqdm

from rlnotes_agents.views.axes import InlineFigure
from rlnotes_zoo.comparing import Comparison, compare
from rlnotes_zoo.comparing.comparison import draw_mean_curves
from rlnotes_zoo.comparing.statistics import mean_of as mean_of
from rlnotes_zoo.parallel import Failure, run_in_parallel

Numbers = NDArray[np.float64]


class Outcome(NamedTuple):
    figure: Figure
    findings: list[str]


def over_seeds[Key: Hashable](
    jobs: Mapping[Key, Callable[[int], Any]], runs: int, are_quick: bool = False
) -> dict[Key, Numbers]:
    """What each job returns for the seeds from 0, with a row for each seed."""
    calls = [partial(job, seed) for seed in range(runs) for job in jobs.values()]
    results: list[Any] = [None] * len(calls)
    with closing(run_in_parallel(calls, may_be_quick=are_quick)) as outcomes:
        for index, result in tqdm(outcomes, total=len(calls), unit="run", disable=None, leave=False):
            if isinstance(result, Failure):
                raise RuntimeError(f"A run failed. {result.message}")
            results[index] = result
    return {key: np.array(results[index :: len(jobs)], np.float64) for index, key in enumerate(jobs)}


def compared(env: str, agents: Sequence[Any], runs: int, **arguments: Any) -> Comparison:
    """Anew each time."""
    comparison = compare(env, agents, runs, keep=False, progress_bar=sys.stderr.isatty(), **arguments)
    for failure in comparison.failures.values():
        raise RuntimeError(f"A run failed. {failure.message}")
    return comparison


def panels(*titles: str, columns: int = 2, height: float = 3.8) -> tuple[Figure, list[Axes]]:
    rows = -(-len(titles) // columns)
    figure = InlineFigure((min(6 * columns, 13), height * rows), layout="constrained")
    return figure, [
        figure.add_subplot(rows, columns, place, title=title) for place, title in enumerate(titles, 1)
    ]


def draw_means(
    ax: Axes, x: ArrayLike, runs: Mapping[str, ArrayLike], best: float | None = None, **axis_settings: Any
) -> None:
    """For each caption, the mean of its rows, in a 95% band."""
    draw_mean_curves(ax, {caption: (x, rows) for caption, rows in runs.items()}, best, crops=False)
    ax.set(**axis_settings)
    if ax.get_yscale() == "log":
        ax.yaxis.set(major_locator=LogLocator(subs=(1, 3)), minor_formatter=NullFormatter())
        ax.yaxis.set_major_formatter("{x:,g}")
