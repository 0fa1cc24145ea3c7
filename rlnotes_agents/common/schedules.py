"""Settings that change as a run goes on."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from stable_baselines3.common.type_aliases import Schedule

from rlnotes_agents.common.compiled.kernels import inlined, read_only
from rlnotes_envs.checks import number

SEGMENTS = 1000
_PROGRESS_REMAINING = np.arange(SEGMENTS, -1, -1) / SEGMENTS


class SampledSchedule:
    """A schedule as data: its values at each thousandth of a run, joined by straight lines."""

    def __init__(self, values: ArrayLike) -> None:
        self.values = read_only(np.broadcast_to(values, SEGMENTS + 1).astype(np.float64))

    @classmethod
    def of(cls, name: str, setting: float | Schedule, high: float = math.inf) -> SampledSchedule:
        """The curve of a number or a schedule, all of which must lie from 0 to `high`."""
        if not callable(setting):
            return cls(number(name, setting, 0, high))
        curve = setting if isinstance(setting, cls) else cls.sample(setting)
        for index in (curve.values.argmin(), curve.values.argmax()):
            value = curve.values.item(index)
            # A schedule that is meant to end at a bound often misses it by a rounding error.
            number(f"{name} at progress_remaining={_PROGRESS_REMAINING[index]:g}", round(value, 12), 0, high)
        return curve

    @classmethod
    def sample(cls, schedule: Schedule) -> SampledSchedule:
        try:
            return cls([float(schedule(remaining)) for remaining in _PROGRESS_REMAINING.tolist()])
        except (ArithmeticError, TypeError) as error:
            raise ValueError(
                f"A schedule failed ({error}). It must return a number for the progress remaining, which "
                "falls from 1 to 0 and is no count of steps or episodes."
            ) from error

    def __call__(self, progress_remaining: float) -> float:
        return float(value_at(self.values, 1 - progress_remaining))

    def __repr__(self) -> str:
        return f"SampledSchedule(from {self.values[0]:g} to {self.values[-1]:g})"


@inlined
def value_at(values: NDArray[np.float64], progress: float) -> float:
    """A curve's value once the share `progress` of the run is done."""
    place = min(max(progress, 0.0), 1.0) * SEGMENTS
    segment = np.uint32(min(place, SEGMENTS - 1))
    before: float = values[segment]
    after: float = values[segment + 1]
    return before + (place - segment) * (after - before)
