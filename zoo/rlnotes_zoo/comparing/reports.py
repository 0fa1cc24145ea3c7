"""A comparison's files: tidy CSV, the plot, and what went wrong."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from rlnotes_agents.common.files import blaming, replacing_together
from rlnotes_zoo.comparing.comparison import Comparison, Summary
from rlnotes_zoo.comparing.experiment import as_text

# A spreadsheet may also cut a line at a semicolon or a tab, with no regard for quotes.
_BEFORE_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[-=+@])""")
_RUN_COLUMNS = ("seed", "timesteps", "episodes", *Summary._fields)


def write_reports(comparison: Comparison, folder: Path) -> None:
    with replacing_together(folder) as drafts:
        _write_reports(comparison, drafts)
    if not comparison.failures:
        (folder / "failures.txt").unlink(missing_ok=True)


def _write_reports(comparison: Comparison, folder: Path) -> None:
    varied = list(dict.fromkeys(name for variant in comparison.variants for name in variant.varied))
    heading = _line(["label", "agent", *varied])
    starts = {
        variant.label: _line(
            [variant.label, variant.agent, *(variant.varied.get(name, "") for name in varied)]
        )
        for variant in comparison.variants
    }
    runs = [(starts[label], run) for label, runs in comparison.runs.items() for run in runs]

    def curve_lines() -> Iterator[str]:
        # Returns and lengths repeat, and formatting each anew would take longer than the learning did.
        points, text = list(map(str, comparison.points)), lru_cache(4096)("{:.10g}".format)
        for start, run in runs:
            if run.episodes:
                lead = f"{start},{run.seed},"
                rows = zip(
                    points, map(text, run.returns.tolist()), map(text, run.lengths.tolist()), strict=True
                )
                yield lead + f"\n{lead}".join(map(",".join, rows)) + "\n"

    _write(folder / "curves.csv", f"{heading},seed,{comparison.budget.unit},return,length\n", curve_lines())
    _write(
        folder / "runs.csv",
        f"{heading},{_line(_RUN_COLUMNS)}\n",
        (f"{start},{_line(getattr(run, name) for name in _RUN_COLUMNS)}\n" for start, run in runs),
    )
    _write(
        folder / "summary.csv",
        f"{heading},runs,measure,interquartile_mean,low,high\n",
        (
            f"{starts[label]},{_line([len(comparison.runs[label]), name, *estimate])}\n"
            for label, summary in comparison.summary.items()
            for name, estimate in summary._asdict().items()
            if not math.isnan(estimate.value)
        ),
    )
    with blaming(picture := folder / "curves.png"):
        comparison.plot().savefig(picture)
    failures = [
        f"{label}, seed {seed}: {failure.message}\n{failure.traceback}\n"
        for (label, seed), failure in comparison.failures.items()
    ]
    if failures:
        _write(folder / "failures.txt", "", failures)


def _write(path: Path, heading: str, lines: Iterable[str]) -> None:
    with blaming(path), path.open("w", encoding="utf-8", newline="") as file:
        file.write(heading)
        file.writelines(lines)


def _line(values: Iterable[Any]) -> str:
    csv.writer(text := io.StringIO()).writerow(map(_cell, values))
    return text.getvalue().removesuffix("\r\n")


def _cell(value: Any) -> Any:
    if isinstance(value, int | float):
        return "" if value != value else value
    return _BEFORE_FORMULA.sub(r"\1'", as_text(value))
