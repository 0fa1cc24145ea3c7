"""UCT's choice of an edge (Kocsis and Szepesvári, 2006)."""

import math
from typing import Any

import numpy as np

from rlnotes_agents.common.compiled.kernels import inlined
from rlnotes_agents.common.compiled.randomness import RandomState, as_index, random_bits
from rlnotes_agents.search.simulation import Settings
from rlnotes_agents.search.tree import PROVEN_DRAW, UNPROVEN, Tree


@inlined
def uct(tree: Tree, node: Any, settings: Settings, random_state: RandomState) -> np.uint32:
    """An untried edge at random, or else the largest Q + c·√(ln N / n); on a task, with √N for ln N."""
    if node.n_tried < node.n_edges:
        # Untried edges differ only in their action, so swapping those shuffles them.
        chosen = np.uint32(node.first_edge + node.n_tried)
        edge, other = (
            tree.edges[chosen],
            tree.edges[chosen + as_index(random_bits(random_state), node.n_edges - node.n_tried)],
        )
        edge.action, other.action = other.action, edge.action
        node.n_tried += 1
        return chosen
    if tree.bounds[1] > tree.bounds[0]:
        # A task's values may be of any size. They also keep rising as the search goes on, and with ln N an
        # edge that once looked bad would hardly be tried again.
        bonus = (
            settings.exploration * (tree.bounds[1] - tree.bounds[0]) / 2 * math.sqrt(math.sqrt(node.visits))
        )
    else:
        bonus = settings.exploration * math.sqrt(math.log(max(node.visits, 1)))
    chosen, best = np.uint32(node.first_edge), -np.inf
    for index in range(node.first_edge, node.first_edge + node.n_edges):
        edge = tree.edges[index]
        score = edge.value + bonus * edge.uncertainty if edge.proof in (UNPROVEN, PROVEN_DRAW) else -np.inf
        chosen, best = np.uint32(index) if score > best else chosen, max(best, score)
    return chosen
