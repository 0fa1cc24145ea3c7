"""What a search has found, as data."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.search.tree import GUIDED_EDGE, NETWORK, NO_NODE, PROVEN_DRAW, ROLLOUT, UNPROVEN, Tree

LONGEST_LINE = 200
PROOF = 6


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
    _edges: NDArray[Any] | None = field(repr=False, default=None)

    @property
    def network_values(self) -> NDArray[np.float64]:
        """W_v / N_v, the mean of the value network's estimates. NaN where there is none."""
        return self._means(NETWORK)

    @property
    def rollout_values(self) -> NDArray[np.float64]:
        """W_z / N_z, the mean of AlphaGo's rollouts. NaN where there is none."""
        return self._means(ROLLOUT)

    def child(self, action: int) -> SearchResult | None:
        """The tree below an action, on a task after its likeliest outcome. None where it goes no further.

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

    def _means(self, source: int) -> NDArray[np.float64]:
        means = np.full(len(self.visits), np.nan)
        if self._edges is not None and self._edges.dtype == GUIDED_EDGE:
            counted = self._edges[self._edges["counts"][:, source] > 0]
            means[counted["action"]] = counted["sums"][:, source] / counted["counts"][:, source]
        return means


def result_at(
    tree: Tree,
    place: int,
    n_actions: int,
    by_value: bool,
    node_after: Callable[[Any, Any], int] = lambda node, edge: edge.child,
) -> SearchResult | None:
    """:param node_after: From a node and one of its edges to the next node, where that is no child."""
    if place == NO_NODE:
        return None
    node = tree.nodes[place]
    edges = tree.edges[node.first_edge : node.first_edge + node.n_edges]
    rows = edges.tolist()
    visits, values = np.zeros(n_actions, np.int64), np.full(n_actions, np.nan)
    priors, is_proven = np.zeros(n_actions), np.zeros(n_actions, np.bool_)
    are_all_proven, ranks = all(row[PROOF] != UNPROVEN for row in rows), {}
    for value, _, prior, count, _, action, proof, *_ in rows:
        visits[action], priors[action], is_proven[action] = count, prior or 1 / len(rows), proof != UNPROVEN
        if count:
            values[action] = value
        # A sure win comes first and a sure loss last. A sure draw competes with what is still open.
        certainty = UNPROVEN if proof == PROVEN_DRAW and not are_all_proven else proof
        ranks[action] = (certainty, count > 0, value, count) if by_value else (certainty, count, value, prior)

    def follow(action: int) -> SearchResult | None:
        matches = np.flatnonzero(edges["action"] == action)
        following = node_after(node, edges[matches[0]]) if matches.size and visits[action] else NO_NODE
        return result_at(tree, following, n_actions, by_value, node_after)

    best = max(ranks, key=ranks.__getitem__)
    is_full = bool(tree.sizes[0] == len(tree.nodes))
    return SearchResult(best, visits, values, priors, is_proven, follow, is_full=is_full, _edges=edges)


def likeliest_next_state(mdp: Any, state: int, action: int) -> int | None:
    """None if the likeliest outcome is an end."""
    pair = state * mdp.n_actions + action
    outcome = mdp.offsets[pair] + mdp.probabilities[mdp.offsets[pair] : mdp.offsets[pair + 1]].argmax()
    return None if mdp.terminated[outcome] else int(mdp.next_states[outcome])
