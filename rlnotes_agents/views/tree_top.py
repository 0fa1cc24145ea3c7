"""Which nodes of a search tree are worth drawing, and where."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rlnotes_agents.search import SearchResult

Line = tuple[int, ...]


class Branch(NamedTuple):
    line: Line
    """The actions from the root, which has none."""
    x: float
    """From 0 to 1."""
    visits: int
    value: float
    """For the player who takes the last action."""
    is_proven: bool


def tree_top(root: SearchResult, depth: int, n_leaves: int, including: Sequence[int] = ()) -> list[Branch]:
    """The most visited branches, and those along `including`. The root comes first."""
    found: dict[Line, Branch] = {(): Branch((), 0.5, int(root.visits.sum()), np.nan, False)}
    waiting: list[tuple[float, Line, SearchResult]] = []

    def offer(line: Line, node: SearchResult | None) -> None:
        for action in [] if node is None or len(line) >= depth else np.flatnonzero(node.visits).tolist():
            assert node is not None
            longer = (*line, action)
            is_wanted = longer == tuple(including[: len(longer)])
            # A move of the root counts double, so that the choice itself is always on show.
            weight = np.inf if is_wanted else node.visits[action] * (1 if line else 2)
            heapq.heappush(waiting, (-weight, longer, node))

    offer((), root)
    parents: set[Line] = set()
    while waiting:
        _, line, node = heapq.heappop(waiting)
        if line[:-1] not in parents or len(found) - len(parents) < n_leaves:
            action = line[-1]
            found[line] = Branch(
                line, 0, int(node.visits[action]), node.values[action], bool(node.is_proven[action])
            )
            parents.add(line[:-1])
            offer(line, node.child(action))
    leaves = sorted(found.keys() - parents)
    places = {leaf: (index + 0.5) / len(leaves) for index, leaf in enumerate(leaves)}

    def middle(line: Line) -> float:
        below = [x for leaf, x in places.items() if leaf[: len(line)] == line]
        return (min(below) + max(below)) / 2

    return [found[line]._replace(x=middle(line)) for line in sorted(found)]
