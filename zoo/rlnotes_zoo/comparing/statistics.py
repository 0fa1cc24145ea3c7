"""Averages over runs, with 95% intervals by the percentile bootstrap (Agarwal et al., 2021)."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

RESAMPLES, RESAMPLES_AT_ONCE, CONFIDENCE = 2000, 100, 0.95


class Estimate(NamedTuple):
    """Numbers, or for a curve arrays. With one run there is no interval, and with none no value: NaN."""

    value: Any
    low: Any
    high: Any

    def at(self, index: int) -> "Estimate":
        """One point of a curve."""
        return Estimate(*(float(each[index]) for each in self))

    def __format__(self, spec: str) -> str:
        value, low, high = (format(each + 0.0, spec or ".4g") for each in self)
        return "" if np.isnan(self.value) else value if low == high else f"{value} ({low} to {high})"


def interquartile_mean(scores: ArrayLike) -> Estimate:
    """The mean of the middle half, which a few lucky or ruined runs do not move."""
    ordered = np.sort(np.asarray(scores, np.float64))
    ordered = ordered[~np.isnan(ordered)]
    cut, count = len(ordered) // 4, len(ordered)

    def statistic(times_drawn: NDArray[np.int64]) -> NDArray[np.float64]:
        weights = np.diff(times_drawn.cumsum(axis=1).clip(cut, count - cut), prepend=cut)
        with np.errstate(invalid="ignore"):  # A regret can be infinite.
            return np.asarray(np.where(weights > 0, weights * ordered, 0).sum(axis=1) / (count - 2 * cut))

    return Estimate(*map(float, _bootstrap(statistic, count)))


def mean_curve(curves: ArrayLike) -> Estimate:
    """:param curves: A row for each run."""
    rows = np.asarray(curves, np.float64)
    rows = rows[~np.isnan(rows).any(axis=-1)]
    return _bootstrap(lambda times_drawn: times_drawn @ rows / len(rows), len(rows))


def _bootstrap(statistic: Callable[[NDArray[np.int64]], NDArray[np.float64]], count: int) -> Estimate:
    """A resample is how often each run was drawn, so that the curves are never copied."""
    if count == 0:
        return Estimate(np.nan, np.nan, np.nan)
    [value] = statistic(np.ones((1, count), np.int64))
    if count == 1:
        return Estimate(value, value * np.nan, value * np.nan)
    generator, offsets = np.random.default_rng(0), count * np.arange(RESAMPLES_AT_ONCE)[:, None]
    resampled = []
    for _ in range(RESAMPLES // RESAMPLES_AT_ONCE):
        drawn = generator.integers(count, size=(RESAMPLES_AT_ONCE, count)) + offsets
        resampled.append(statistic(np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)))
    tails = [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]
    return Estimate(value, *np.quantile(np.concatenate(resampled), tails, axis=0, method="nearest"))
