"""From an observation to its row in a table."""

import array
import math
import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from rlnotes_agents.common.arguments import check_not_reset_pair
from rlnotes_agents.common.envs.vec_env import MASK

Space = spaces.Space[Any]
UNSEEN = 0
"""In a sparse table, the row of every observation that learning has not met."""
_INT64 = np.iinfo(np.int64)
_MISFITS = (TypeError, ValueError, AttributeError, LookupError, OverflowError)


def is_countable(space: Space) -> bool:
    """Whether a table takes these observations as they are: whole numbers, in any Dict or Tuple."""
    return all(map(_holds_whole_numbers, parts_of(space)))


def parts_of(space: Space) -> Iterator[Space]:
    """The spaces within any Dicts and Tuples, in order."""
    if isinstance(space, spaces.Dict):
        for key, part in space.items():
            is_mask = key == MASK and isinstance(part, spaces.Box)
            yield from [spaces.MultiBinary(part.shape or 1)] if is_mask else parts_of(part)
    elif isinstance(space, spaces.Tuple):
        for part in space.spaces:
            yield from parts_of(part)
    else:
        yield space


class Rows:
    """Numbers a space's observations from 0, with the last component changing fastest."""

    def __init__(self, space: Space) -> None:
        if not is_countable(space):
            raise TypeError(f"The observations of {space} cannot be counted.")
        self.space = space
        self._parts = list(parts_of(space))
        self.lows = [low for part in self._parts for low in _bounds(part)[0]]
        self.highs = [high for part in self._parts for high in _bounds(part)[1]]
        self.sizes = [high - low + 1 for low, high in zip(self.lows, self.highs, strict=True)]
        self._is_scalar = isinstance(space, spaces.Discrete)
        self._is_tuple_of_scalars = isinstance(space, spaces.Tuple) and all(
            part.shape == () for part in space.spaces
        )
        self._as_list = _lister(space)
        self.count = 1
        """How many observations there are, or 2⁶⁴ if there are more."""
        for size in self.sizes:
            self.count = min(self.count * size, 2**64)

    def of_one(self, observation: Any) -> int:
        """`of` for a single observation, in a tenth of the time."""
        try:
            if self._is_scalar:
                row: int = operator.index(observation) - self.lows[0]
                if 0 <= row < self.count:
                    return row
            else:
                row = 0
                for component, low, size in zip(
                    self._as_list(observation), self.lows, self.sizes, strict=True
                ):
                    digit = operator.index(component) - low
                    if not 0 <= digit < size:
                        break
                    row = row * size + digit
                else:
                    return row
        except _MISFITS:
            pass
        return int(np.ravel_multi_index(tuple(self._components_of_one(observation) - self.lows), self.sizes))

    def of(self, observation: Any) -> NDArray[np.intp]:
        """The row of one observation, or the rows of a batch."""
        if self._is_scalar and isinstance(observation, int | np.integer):
            return np.asarray(self.of_one(observation))
        digits = self._components(observation) - self.lows
        return np.asarray(np.ravel_multi_index(tuple(digits.T), self.sizes))

    def _components(self, observation: Any) -> NDArray[np.int64]:
        """The numbers of an observation as a vector, or those of a batch as a matrix."""
        try:
            is_transposed = self._is_tuple_of_scalars and not isinstance(observation, tuple)
            given = _values_in(self.space, np.asarray(observation).T if is_transposed else observation)
            components = np.concatenate(list(map(_flat, self._parts, given)), axis=-1)
        except _MISFITS:
            check_not_reset_pair(observation)
            raise self._error(observation) from None
        if ((components < self.lows) | (components > self.highs)).any():
            raise self._error(observation)
        return components

    def _components_of_one(self, observation: Any) -> NDArray[np.int64]:
        components = self._components(observation).ravel()
        if len(components) != len(self.lows):
            raise self._error(observation)
        return components

    def _error(self, observation: Any) -> ValueError:
        return ValueError(f"The observation {observation!r} is not in the observation space {self.space}.")


class SparseRows(Rows):
    """Numbers observations from 1 as learning meets them, in a space too large to give each a row."""

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        least, most = min(self.lows), max(self.highs)
        kinds = [np.iinfo(name) for name in ("uint8", "int8", "int16", "int32", "int64")]
        self._dtype = next(kind for kind in kinds if kind.min <= least and most <= kind.max).dtype
        self._rows: dict[bytes, int] = {}
        self.bytes_per_row = len(self.lows) * self._dtype.itemsize

    @property
    def n_used(self) -> int:
        return 1 + len(self._rows)

    @property
    def observations(self) -> NDArray[Any]:
        """The components of each observation met, from row 1 on."""
        return np.frombuffer(bytearray().join(self._rows), self._dtype).reshape(-1, len(self.lows))

    @observations.setter
    def observations(self, components: NDArray[Any]) -> None:
        keys = [each.tobytes() for each in components.astype(self._dtype)]
        if components.shape[1:] != (len(self.lows),) or len(set(keys)) != len(keys):
            raise ValueError(f"The table's observations are not those of {self.space}.")
        self._rows = {key: row for row, key in enumerate(keys, 1)}

    def of_one(self, observation: Any) -> int:
        return self._rows.get(self._key(observation), UNSEEN)

    def of(self, observation: Any) -> NDArray[np.intp]:
        components = self._components(observation).astype(self._dtype)
        rows = [self._rows.get(each.tobytes(), UNSEEN) for each in np.atleast_2d(components)]
        return np.array(rows, np.intp).reshape(components.shape[:-1])

    def add(self, observation: Any) -> int:
        """`of_one`, but a new observation gets the next row. The caller sees to it that there is room."""
        key = self._key(observation)
        if (row := self._rows.get(key)) is None:
            self._components_of_one(observation)
            row = self._rows[key] = self.n_used
        return row

    def _key(self, observation: Any) -> bytes:
        try:
            return array.array(self._dtype.char, self._as_list(observation)).tobytes()
        except _MISFITS:
            return self._components_of_one(observation).astype(self._dtype).tobytes()


def _holds_whole_numbers(part: Space) -> bool:
    if isinstance(part, spaces.Box):
        return np.dtype(part.dtype).kind in "biu"
    return isinstance(part, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary)


def _bounds(part: Space) -> tuple[list[int], list[int]]:
    """The least and the greatest value of each component."""
    low: Any
    high: Any
    if isinstance(part, spaces.Discrete):
        low, high = part.start, int(part.start) + int(part.n) - 1
    elif isinstance(part, spaces.MultiDiscrete):
        low, high = part.start, part.start.astype(np.int64) + part.nvec.astype(np.int64) - 1
    elif isinstance(part, spaces.Box):
        low, high = part.low, part.high
    else:
        low, high = np.zeros(part.shape or ()), np.ones(part.shape or ())
    return list(map(int, np.ravel(low).tolist())), [
        min(int(each), _INT64.max) for each in np.ravel(high).tolist()
    ]


def _values_in(space: Space, observation: Any) -> list[Any]:
    """What an observation holds for each of `parts_of(space)`."""
    if isinstance(space, spaces.Dict):
        return [value for key, part in space.items() for value in _values_in(part, observation[key])]
    if isinstance(space, spaces.Tuple):
        pairs = zip(space.spaces, observation, strict=True)
        return [value for part, given in pairs for value in _values_in(part, given)]
    return [observation]


def _flat(part: Space, given: Any) -> NDArray[np.int64]:
    values, shape = np.asarray(given), part.shape or ()
    batch_shape = values.shape[: values.ndim - len(shape)]
    if len(batch_shape) > 1 or values.shape != batch_shape + shape:
        raise ValueError
    if values.dtype.kind not in "biu" and not (np.isfinite(values) & (values == np.floor(values))).all():
        raise ValueError
    return values.astype(np.int64).reshape(*batch_shape, math.prod(shape))


def _lister(space: Space) -> Callable[[Any], Any]:
    """A quick way to one observation's components. It may fail on an unusual one."""
    if len(space.shape or ()) == 1:
        return np.ndarray.tolist
    if isinstance(space, spaces.Tuple) and all(isinstance(part, spaces.Discrete) for part in space.spaces):
        return tuple
    return partial(_listed, space)


def _listed(space: Space, observation: Any) -> list[Any]:
    return [number for value in _values_in(space, observation) for number in np.ravel(value).tolist()]
