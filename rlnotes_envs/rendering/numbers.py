"""Numbers, short enough for a picture, and the range that its colours span."""

import numpy as np
from numpy.typing import NDArray


def as_number(value: float, digits: int = 3) -> str:
    """As a person would write it."""
    text = f"{value:,.0f}" if 10**digits <= abs(value) + 0.5 < 1e7 else f"{value + 0.0:.{digits}g}"
    return text.replace("e-0", "e-").replace("e+0", "e").replace("-", "−")


def as_reward(value: float) -> str:
    return "+" * (value > 0) + as_number(value, 4)


def count_text(count: float) -> str:
    for size, letter in ((1e9, "G"), (1e6, "M"), (1e4, "k")):
        if count >= size:
            return f"{count / (1e3 if letter == 'k' else size):.3g}{letter}".replace("e+03", "000")
    return f"{count:,.0f}"


def colour_range(values: NDArray[np.float64]) -> tuple[float, float]:
    """From a little below the worst state's value, so that a ruinous action does not pale the others."""
    best = np.fmax.reduce(values, axis=1)
    if np.isnan(best).all():
        return -1.0, 1.0
    low, high, lowest = float(np.nanmin(best)), float(np.nanmax(best)), float(np.nanmin(values))
    low = max(low - (high - low) / 4, lowest) if high > low else lowest
    # Where 0 is among the values, it gets the pale middle.
    low, high = (-max(high, -low), max(high, -low)) if low <= 0 < high else (low, high)
    return (low, high) if high > low else (low - 1, high + 1)
