"""What a comparison has found: each run, a table, and a plot."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from rich.console import Console
from rich.table import Table

from rlnotes_envs.checks import one_of
from rlnotes_zoo.comparing.experiment import Variant
from rlnotes_zoo.comparing.runs import RunLength, RunResult
from rlnotes_zoo.comparing.statistics import FEWEST_RUNS, Estimate, interquartile_mean, mean_curve
from rlnotes_zoo.parallel import Failure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_FAILURES_SHOWN = 10


class Summary(NamedTuple):
    """Interquartile means over the runs."""

    mean_return: Estimate
    """While learning, over the whole run."""
    final_return: Estimate
    """The same, over its last tenth."""
    greedy_return: Estimate
    """Of the greedy policy at the end."""
    regret: Estimate
    """Of that policy, exactly, at the agent's own discount."""


@dataclass
class Comparison:
    """Each dict has a key for each agent and point of its grid, such as "Sarsa epsilon=0.1"."""

    env: str
    budget: RunLength
    variants: list[Variant] = field(repr=False)
    runs: dict[str, list[RunResult]] = field(repr=False)
    failures: dict[tuple[str, int], Failure] = field(repr=False)
    """By label and seed."""
    n_kept: int
    """How many of the runs were there already."""
    folder: Path | None

    @property
    def points(self) -> NDArray[np.int64]:
        """The episode or timestep of each point of a curve."""
        return self.budget.points

    @cached_property
    def summary(self) -> dict[str, Summary]:
        return {
            label: Summary(
                *(interquartile_mean([getattr(run, name) for run in runs]) for name in Summary._fields)
            )
            for label, runs in self.runs.items()
        }

    def curves(self, label: str, measure: str = "returns") -> NDArray[np.float64]:
        """The episodes' "returns" or "lengths", with a row for each seed."""
        runs, name = (
            self.runs[one_of("label", label, self.runs)],
            one_of("measure", measure, ("returns", "lengths")),
        )
        return np.reshape([getattr(run, name) for run in runs], (len(runs), len(self.points)))

    def plot(self, measure: str = "returns", *, ax: Axes | None = None) -> Figure:
        """Each mean curve, in its 95% band, or with fewer than three seeds between its runs."""
        from rlnotes_agents.views.axes import figure_of, new_axes

        ax = ax or new_axes(8, 4.5)
        draw_mean_curves(ax, {label: (self.points, self.curves(label, measure)) for label in self.runs})
        count = max(map(len, self.runs.values()))
        title = f"{self.env}: {self._caption(f'means of {count:,} seeds', 'bands')}"
        ax.set(xlabel=f"{self.budget.unit}s", ylabel=f"{measure[:-1]} of an episode")
        ax.set_title(title, parse_math=False)
        return figure_of(ax)

    def __str__(self) -> str:
        columns = {
            name.replace("_", " "): [format(getattr(summary, name)) for summary in self.summary.values()]
            for name in Summary._fields
        }
        columns = {
            "": list(self.runs),
            "runs": [f"{len(runs):,}" for runs in self.runs.values()],
            **{name: cells for name, cells in columns.items() if any(cells)},
        }
        table = Table(*columns, box=None, pad_edge=False)
        for row in zip(*columns.values(), strict=True):
            table.add_row(*row)
        Console(file=(text := io.StringIO()), width=1000, markup=False, emoji=False, color_system=None).print(
            table
        )
        size = f"{self.budget.amount:,} {self.budget.unit}s"
        title = f"{self.env}, {size}: {self._caption('interquartile means', 'intervals')}"
        return "\n".join([title, *map(str.rstrip, text.getvalue().splitlines()), *self._remarks()])

    def _caption(self, means: str, intervals: str) -> str:
        if max(map(len, self.runs.values())) >= FEWEST_RUNS:
            return f"{means}, with 95% {intervals}"
        return "two runs and their mean" if 2 in map(len, self.runs.values()) else "one run"

    def _remarks(self) -> list[str]:
        untuned = dict.fromkeys(variant.agent for variant in self.variants if variant.lacks_tuning)
        remarks = [
            f"{agent} has no tuned settings for this task, and starts from its defaults." for agent in untuned
        ]
        if len({run.gamma for runs in self.runs.values() for run in runs if not np.isnan(run.regret)}) > 1:
            remarks.append(
                "Each regret is at the agent's own discount, and these differ. Set one gamma for all."
            )
        for label, runs in self.runs.items():
            if 0 < (count := sum(run.episodes == 0 for run in runs)) < len(runs):
                remarks.append(
                    f"{label}: {count} runs ended no episode, and count only for the greedy policy."
                )
            if any(run.is_untrained for run in runs):
                remarks.append(f"{label} made no update in so short a run. Give it more.")
        for (label, seed), failure in list(self.failures.items())[:MOST_FAILURES_SHOWN]:
            remarks.append(f"Failed: {label}, seed {seed}. {failure.message}")
        if len(self.failures) > MOST_FAILURES_SHOWN:
            remarks.append(f"In all, {len(self.failures):,} runs failed.")
        return remarks


def draw_mean_curves(
    ax: Axes, curves: Mapping[str, tuple[ArrayLike, ArrayLike]], best: float | None = None, crops: bool = True
) -> None:
    """:param curves: For each caption, the x, and a row of y for each run."""
    from rlnotes_agents.views.axes import draw_curves

    n_lines, drawn = len(ax.lines), {}
    for caption, (x, rows) in curves.items():
        if len(runs := np.asarray(rows)[~np.isnan(rows).any(axis=-1)]):
            drawn[caption] = x, runs
    draw_curves(ax, [(caption, (x, *mean_curve(runs))) for caption, (x, runs) in drawn.items()], best, crops)
    for mean, (x, runs) in zip(ax.lines[n_lines:], drawn.values(), strict=False):
        if 1 < len(runs) < FEWEST_RUNS:
            ax.plot(x, runs.T, color=mean.get_color(), linewidth=0.7, alpha=0.5)
