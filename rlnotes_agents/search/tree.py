"""A search tree, as arrays. Every value is from the view of the player who moves there."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.compiled.kernels import inlined, record_type

# A position is two numbers: a game's (mine, theirs), or a task's (state, 0).
NODE = record_type(
    ("first", "i8"),
    ("second", "i8"),
    ("first_edge", "u4"),
    ("n_edges", "u4"),
    ("n_tried", "u4"),
    ("visits", "u4"),
)
_EDGE_FIELDS = (
    ("value", "f8"),
    ("uncertainty", "f4"),  # 1 / √visits
    ("prior", "f4"),
    ("visits", "u4"),
    ("child", "u4"),
    ("action", "i4"),
    ("proof", "i4"),
)
EDGE = record_type(*_EDGE_FIELDS)
# Where a network guides the search, an edge has a sum and a count for each of the two evaluations.
NETWORK, ROLLOUT = 0, 1
GUIDED_EDGE = record_type(*_EDGE_FIELDS, ("sums", ("f8", 2)), ("counts", ("u4", 2)))
MOVE = record_type(("node", "u4"), ("edge", "u4"), ("outcome", "i8"), ("reward", "f8"))
MOST_SIMULATIONS = 2**31 - 1
# Node 0 is left unused, so that zeroed memory means no child.
NO_NODE, ROOT = 0, 1

# A proof is larger the better it is: a win in n moves is PROVEN_WIN − n, and a loss the negative of that.
UNPROVEN, PROVEN_DRAW, PROVEN_WIN = 0, 1, 1 << 20


class Tree(NamedTuple):
    nodes: NDArray[Any]
    edges: NDArray[Any]
    sizes: NDArray[np.int64]
    """How many nodes and edges are in use."""
    path: NDArray[Any]
    """The moves of the simulation under way."""
    bounds: NDArray[np.float64]
    """The least and the largest value that an edge has had, where they are not known beforehand."""


def new_tree(
    position: tuple[int, int], actions: NDArray[np.intp], n_nodes: int, n_actions: int, depth: int
) -> Tree:
    """With room for `n_nodes`, and a root that has these actions."""
    nodes, edges = (
        np.empty(ROOT + n_nodes, NODE),
        np.empty(n_nodes * n_actions, EDGE),
    )
    nodes[ROOT] = (*position, 0, len(actions), 0, 0)
    for index, action in enumerate(actions.tolist()):
        edges[index] = (0, 0, 1 / len(actions), 0, NO_NODE, action, UNPROVEN)
    return Tree(nodes, edges, np.array([ROOT + 1, len(actions)]), np.empty(depth, MOVE), np.zeros(2))


def nodes_within(megabytes: float, n_actions: int, edge: np.dtype[Any] = EDGE) -> int:
    return max(int(megabytes * 1e6) // bytes_per_node(n_actions, edge), 1)


def bytes_per_node(n_actions: int, edge: np.dtype[Any] = EDGE) -> int:
    return NODE.itemsize + n_actions * edge.itemsize


@inlined
def proof_of_end(reward: float) -> int:
    return PROVEN_DRAW if reward == 0 else (PROVEN_WIN - 1 if reward > 0 else 1 - PROVEN_WIN)


@inlined
def proof_one_move_earlier(proof: int) -> int:
    """The same result, for the other player."""
    if proof in (UNPROVEN, PROVEN_DRAW):
        return proof
    return 1 - proof if proof > 0 else -1 - proof


@inlined
def value_of_proof(proof: int) -> float:
    return 0.0 if proof == PROVEN_DRAW else (1.0 if proof > 0 else -1.0)


@inlined
def best_proof(tree: Tree, node: Any) -> tuple[int, bool]:
    """The best that is proven of a node's edges, and whether all are proven."""
    best, are_all_proven = -PROVEN_WIN, True
    for index in range(node.first_edge, node.first_edge + node.n_edges):
        proof = tree.edges[index].proof
        are_all_proven &= proof != UNPROVEN
        best = best if proof == UNPROVEN else max(best, proof)
    return best, are_all_proven
