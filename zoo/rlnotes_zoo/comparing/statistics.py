"""Averages over runs, with 95% intervals from Student's t. A bootstrap's are too narrow for a few runs."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

CONFIDENCE, FEWEST_RUNS = 0.95, 3


class Estimate(NamedTuple):
    """Numbers, or for a curve arrays. Under three runs there is no interval, and with none no value: NaN."""

    value: Any
    low: Any
    high: Any

    def at(self, index: int) -> Estimate:
        """One point of a curve."""
        return Estimate(*(float(each[index]) for each in self))

    def __format__(self, spec: str) -> str:
        value, low, high = (format(each + 0.0, spec or ".4g") for each in self)
        return "" if np.isnan(self.value) else value if low == high else f"{value} ({low} to {high})"


class EstimateOfTwo(Estimate):
    """Shows its two runs in place of an interval."""

    runs: NDArray[np.float64]

    def __format__(self, spec: str) -> str:
        first, second = (format(each + 0.0, spec or ".4g") for each in self.runs)
        return first if first == second else f"{super().__format__(spec)} ({first} and {second})"


def interquartile_mean(scores: ArrayLike) -> Estimate:
    """The mean of the middle half, which a few lucky or ruined runs do not move."""
    return _trimmed_mean(scores, 0.25)


def mean_of(scores: ArrayLike) -> Estimate:
    return _trimmed_mean(scores, 0)


def mean_curve(curves: ArrayLike) -> Estimate:
    """:param curves: A row for each run."""
    rows = np.asarray(curves, np.float64)
    return _estimate(rows[~np.isnan(rows).any(axis=-1)], 0)


def _trimmed_mean(scores: ArrayLike, share: float) -> Estimate:
    ordered = np.sort(np.asarray(scores, np.float64), axis=None)
    ordered = ordered[~np.isnan(ordered)]
    estimate = Estimate(*map(float, _estimate(ordered, int(share * len(ordered)))))
    if len(ordered) == 2:
        estimate = EstimateOfTwo(*estimate)
        estimate.runs = ordered
    return estimate


def _estimate(runs: NDArray[np.float64], cut: int) -> Estimate:
    """Yuen's (1974) interval for the mean without `cut` runs at each end. With none cut, it is Student's."""
    if len(runs) == 0:
        return Estimate(np.nan, np.nan, np.nan)
    kept = runs[cut : len(runs) - cut]
    with np.errstate(invalid="ignore"):  # A regret can be infinite.
        value = kept.mean(axis=0)
        reach: Any = np.nan
        if len(runs) >= FEWEST_RUNS:
            winsorized, count = runs.clip(kept[0], kept[-1]) if cut else runs, len(kept)
            squares = len(runs) * winsorized.var(axis=0)
            reach = stdtrit(count - 1, (1 + CONFIDENCE) / 2) * np.sqrt(squares / (count * (count - 1)))
        return Estimate(value, value - reach, value + reach)
