"""What a search is asked, and what it has found, as data."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.compiled.randomness import RandomState
from rlnotes_agents.search.engine.tree import NO_NODE, PROVEN_DRAW, UNPROVEN, Subtree, Tree

LONGEST_LINE = 200


class Query(NamedTuple):
    """What to search."""

    state: Any
    legal: NDArray[np.bool_]
    random_state: RandomState
    subtree: Subtree | None = None
    """What an earlier search has found below this state."""


@dataclass(frozen=True)
class SearchResult:
    """Each array has an entry for each action. Values are for the player to move."""

    action: int
    """The move to play."""
    visits: NDArray[np.int64]
    """How often MCTS took each action here. For Expectimax in a game, the positions looked at below it."""
    values: NDArray[np.float64]
    """NaN where an action is illegal or was not tried."""
    priors: NDArray[np.float64]
    is_proven: NDArray[np.bool_]
    """Whether a value is the result of perfect play."""
    _follow: Callable[[int], SearchResult | None] = field(repr=False, default=lambda action: None)
    _line: list[int] | None = field(repr=False, default=None)
    is_full: bool = False
    """Whether the tree reached its memory limit."""
    subtree: Subtree | None = field(repr=False, default=None)

    @property
    def network_values(self) -> NDArray[np.float64]:
        """W_v / N_v, the mean of the value network's estimates. NaN where there is none."""
        return self._means("network_sum", "network_count")

    @property
    def rollout_values(self) -> NDArray[np.float64]:
        """W_z / N_z, the mean of AlphaGo's rollouts. NaN where there is none."""
        return self._means("rollout_sum", "rollout_count")

    def child(self, action: int) -> SearchResult | None:
        """The tree below an action, after its likeliest outcome. None where it goes no further.

        On a task, Expectimax gives that state's own search, at full depth.
        """
        return self._follow(action)

    @property
    def best_line(self) -> list[int]:
        """The best move, the best reply, and so on."""
        if self._line is not None:
            return self._line
        line: list[int] = []
        node: SearchResult | None = self
        while node is not None and len(line) < LONGEST_LINE and node.visits.any():
            line.append(node.action)
            node = node.child(node.action)
        return line

    def _means(self, total: str, count: str) -> NDArray[np.float64]:
        means = np.full(len(self.visits), np.nan)
        if self.subtree is not None and total in (self.subtree.tree.edges.dtype.names or ()):
            edges = self.subtree.tree.edges_of(self.subtree.node)
            counted = edges[edges[count] > 0]
            means[counted["action"]] = counted[total] / counted[count]
        return means


def result_at(tree: Tree, node: int, n_actions: int, by_value: bool) -> SearchResult:
    """The move to play is the one with the most visits, or else the one with the best value."""
    first, n_edges = tree.nodes["first_edge"].item(node), tree.nodes["n_edges"].item(node)
    edges = tree.edges[first : first + n_edges]
    rows = edges.tolist()
    edge_priors = (
        edges["prior"].tolist() if "prior" in (edges.dtype.names or ()) else [1 / len(rows)] * len(rows)
    )
    visits, values = np.zeros(n_actions, np.int64), np.full(n_actions, np.nan)
    priors, is_proven = np.zeros(n_actions), np.zeros(n_actions, np.bool_)
    are_all_proven, ranks = all(row[4] != UNPROVEN for row in rows), {}
    for (value, count, _, action, proof, *_), prior in zip(rows, edge_priors, strict=True):
        visits[action], priors[action], is_proven[action] = count, prior, proof != UNPROVEN
        if count:
            values[action] = value
        # A sure win comes first and a sure loss last. A sure draw competes with what is still open.
        certainty = UNPROVEN if proof == PROVEN_DRAW and not are_all_proven else proof
        ranks[action] = (certainty, count > 0, value, count) if by_value else (certainty, count, value, prior)

    def follow(action: int) -> SearchResult | None:
        matches = np.flatnonzero(edges["action"] == action)
        child = tree.likeliest_child(node, edges[matches[0]]) if matches.size and visits[action] else NO_NODE
        return None if child == NO_NODE else result_at(tree, int(child), n_actions, by_value)

    best, is_full = max(ranks, key=ranks.__getitem__), bool(tree.usage["is_full"][0])
    return SearchResult(best, visits, values, priors, is_proven, follow, None, is_full, Subtree(tree, node))
