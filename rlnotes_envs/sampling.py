"""Turn uniform numbers into outcomes. The environment calls these functions, and the agents compile them."""

import math

import numpy as np
from numpy.typing import NDArray


def pick(cumulative: NDArray[np.float64], first: int, end: int, uniform: float) -> int:
    """The earliest index in [first, end) whose cumulative probability exceeds `uniform`."""
    last = end - 1
    while first < last:
        middle = (first + last) >> 1
        if cumulative[middle] > uniform:
            last = middle
        else:
            first = middle + 1
    return first


def standard_normal(uniform: float, other_uniform: float) -> float:
    """The Box-Muller transform of two numbers in [0, 1)."""
    return math.sqrt(-2.0 * math.log(1.0 - uniform)) * math.cos(2.0 * math.pi * other_uniform)
