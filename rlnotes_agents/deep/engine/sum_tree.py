"""Draw an index in proportion to its priority, and change a priority, each in O(log n)."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rlnotes_agents.common.compiled.kernels import inlined, kernel


class SumTree:
    """A binary tree in an array: node 1 is the root, and node i has the children 2i and 2i + 1.

    Each node holds the sum, the largest and the least positive of the priorities below it. They are always
    worked out anew from the children, so rounding errors never pile up.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._first_leaf = 1 << (capacity - 1).bit_length()
        self._sums = np.zeros(2 * self._first_leaf)
        self._extremes = np.zeros((2 * self._first_leaf, 2))

    @property
    def priorities(self) -> NDArray[np.float64]:
        return self._sums[self._first_leaf : self._first_leaf + self.capacity]

    @property
    def total(self) -> float:
        return self._sums.item(1)

    @property
    def least(self) -> float:
        return self._extremes.item(1, 0)

    def set(self, indices: ArrayLike, priorities: ArrayLike) -> None:
        """If an index comes twice, its last priority counts."""
        indices, priorities = np.array(indices, np.int64, ndmin=1), np.array(priorities, np.float64, ndmin=1)
        if indices.shape != priorities.shape or not _set(
            self._sums, self._extremes, self.capacity, indices, priorities
        ):
            raise ValueError(
                f"Each index must be below {self.capacity:,}, with a finite priority of 0 or more."
            )

    def set_to_top(self, first: int, count: int) -> None:
        """Give a run of indices the largest priority so far, or 1 in an empty tree."""
        if not 0 <= first <= first + count <= self.capacity:
            raise ValueError(f"Each index must be below {self.capacity:,}.")
        _set_to_top(self._sums, self._extremes, first, count)

    def find(self, shares: NDArray[np.float64]) -> NDArray[np.int64]:
        """For each share of the total, in [0, 1), the index at which the running sum passes it."""
        if self.total == 0:
            raise ValueError("There is nothing to draw: every priority is 0.")
        nodes = np.empty(len(shares), np.int64)
        _find(self._sums, shares * self.total, nodes)
        return nodes


@inlined
def _set_one(sums: NDArray[np.float64], extremes: NDArray[np.float64], index: int, priority: float) -> None:
    node = len(sums) // 2 + index
    sums[node] = extremes[node, 0] = extremes[node, 1] = priority
    while node > 1:
        node //= 2
        left, right = np.uint64(2 * node), np.uint64(2 * node + 1)
        sums[node] = sums[left] + sums[right]
        least = min(extremes[left, 0], extremes[right, 0])
        extremes[node, 0] = least if least > 0 else max(extremes[left, 0], extremes[right, 0])
        extremes[node, 1] = max(extremes[left, 1], extremes[right, 1])


@kernel
def _set_to_top(sums: NDArray[np.float64], extremes: NDArray[np.float64], first: int, count: int) -> None:
    top = extremes[1, 1] or 1.0
    for index in range(first, first + count):
        _set_one(sums, extremes, index, top)


@kernel
def _set(
    sums: NDArray[np.float64],
    extremes: NDArray[np.float64],
    capacity: int,
    indices: NDArray[np.int64],
    priorities: NDArray[np.float64],
) -> bool:
    for index, priority in zip(indices, priorities):  # noqa: B905 - numba has no strict
        if not (0 <= index < capacity and 0 <= priority < np.inf):
            return False
        _set_one(sums, extremes, index, priority)
    return True


@kernel
def _find(sums: NDArray[np.float64], remaining: NDArray[np.float64], nodes: NDArray[np.int64]) -> None:
    """All draws descend together, a level at a time, so that their waits for memory overlap."""
    first_leaf, width = len(sums) // 2, 1
    nodes.fill(1)
    while width < first_leaf:
        for draw in range(len(nodes)):
            left = 2 * nodes[draw]
            # Rounding must never lead into an empty half.
            goes_right = (remaining[draw] >= sums[left]) & (sums[left + 1] > 0)
            remaining[draw] -= goes_right * sums[left]
            nodes[draw] = left + goes_right
        width *= 2
    for draw in range(len(nodes)):
        nodes[draw] -= first_leaf
