"""From an observation to its row in a table."""

import math
import operator
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from rlnotes_agents.common.arguments import check_not_reset_pair

_INTEGERS = (int, np.integer)
_COUNTABLE = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


class Rows:
    """Numbers a space's observations from 0, with the last component changing fastest."""

    def __init__(self, space: spaces.Space[Any]) -> None:
        self.space = space
        self._parts = space.spaces if isinstance(space, spaces.Tuple) else (space,)
        for part in self._parts:
            _check_countable(part)
        self._lows, self._sizes = (
            [value for values in column for value in values]
            for column in zip(*map(_lows_and_sizes, self._parts), strict=True)
        )
        self.count = math.prod(self._sizes)
        self._is_scalar = isinstance(space, spaces.Discrete)
        self._is_flat = len(space.shape or ()) == 1
        self._is_tuple_of_scalars = isinstance(space, spaces.Tuple) and not any(p.shape for p in self._parts)

    def of_one(self, observation: Any) -> int:
        """`of` for a single observation, in a tenth of the time."""
        try:
            if self._is_scalar:
                row: int = operator.index(observation) - self._lows[0]
                if 0 <= row < self.count:
                    return row
            elif self._is_flat or self._is_tuple_of_scalars:
                row = 0
                components = observation.tolist() if self._is_flat else observation
                for component, low, size in zip(components, self._lows, self._sizes, strict=True):
                    digit = operator.index(component) - low
                    if not 0 <= digit < size:
                        break
                    row = row * size + digit
                else:
                    return row
        except (TypeError, ValueError, AttributeError):
            pass
        rows = self.of(observation)
        if rows.size != 1:
            raise self._error(observation)
        return rows.item()

    def of(self, observation: Any) -> NDArray[np.intp]:
        """The row of one observation, or the rows of a batch."""
        if self._is_scalar and isinstance(observation, _INTEGERS):
            row = int(observation) - self._lows[0]
            if 0 <= row < self.count:
                return np.asarray(row)
        check_not_reset_pair(observation)
        try:
            components = self._components(observation)
            digits = [_whole(values) - low for values, low in zip(components, self._lows, strict=True)]
            return np.asarray(np.ravel_multi_index(digits, self._sizes))
        except (TypeError, ValueError):
            raise self._error(observation) from None

    def _components(self, observation: Any) -> list[NDArray[Any]]:
        if not isinstance(self.space, spaces.Tuple):
            observation = (observation,)
        elif self._is_tuple_of_scalars and not isinstance(observation, tuple):
            observation = np.asarray(observation).T
        components: list[NDArray[Any]] = []
        for part, given in zip(self._parts, observation, strict=True):
            values, shape = np.asarray(given), part.shape or ()
            batch_shape = values.shape[: values.ndim - len(shape)]
            if len(batch_shape) > 1 or values.shape != batch_shape + shape:
                raise ValueError
            components.extend(values.reshape(*batch_shape, math.prod(shape)).T)
        return components

    def _error(self, observation: Any) -> ValueError:
        return ValueError(f"The observation {observation!r} is not in the observation space {self.space}.")


def _check_countable(space: spaces.Space[Any]) -> None:
    if not isinstance(space, _COUNTABLE):
        wrapper = (
            "rlnotes_envs.BinObservations(env, bins=10)"
            if isinstance(space, spaces.Box)
            else "gymnasium.wrappers.TransformObservation"
        )
        raise TypeError(
            "A table needs Discrete, MultiDiscrete or MultiBinary observations, or a flat Tuple of them, "
            f"not {space}. Wrap the environment in {wrapper}."
        )


def _lows_and_sizes(space: spaces.Space[Any]) -> tuple[list[int], list[int]]:
    if isinstance(space, spaces.Discrete):
        return [int(space.start)], [int(space.n)]
    if isinstance(space, spaces.MultiDiscrete):
        return space.start.ravel().tolist(), space.nvec.ravel().tolist()
    n_bits = math.prod(space.shape or ())
    return [0] * n_bits, [2] * n_bits


def _whole(values: NDArray[Any]) -> NDArray[np.intp]:
    if values.dtype.kind not in "biu" and not (np.isfinite(values) & (values == np.floor(values))).all():
        raise ValueError
    return values.astype(np.intp)
