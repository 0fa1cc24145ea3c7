"""States that are best shown as a table, such as Blackjack's."""

from collections.abc import Sequence
from typing import NamedTuple


class Chart(NamedTuple):
    row_title: str
    rows: Sequence[object]
    """From the bottom up."""
    column_title: str
    columns: Sequence[object]
    parts: dict[str, Sequence[Sequence[int]]]
    """Tables of states, side by side, each under its caption."""
