"""Run compiled work in slices short enough for Ctrl-C and for a deadline."""

import math
import time
from collections.abc import Callable

from rlnotes_agents.common.base_agent import BLOCK_SECONDS

FIRST_SLICE = 16


def deadline_after(seconds: float | None) -> float:
    return math.inf if seconds is None else time.perf_counter() + seconds


def in_slices(
    work: Callable[[int], int], amount: int, deadline: float, first_slice: int = FIRST_SLICE
) -> bool:
    """Whether the work came to its end in time. `work(n)` does n units, or fewer if it finishes."""
    size = first_slice
    while amount > 0:
        size, started = min(size, amount), time.perf_counter()
        if work(size) < size:
            return True
        amount, now = amount - size, time.perf_counter()
        if now >= deadline:
            return amount == 0
        seconds = min(BLOCK_SECONDS, deadline - now)
        size = max(int(size * min(seconds / max(now - started, 1e-9), 64)), 1)
    return True
