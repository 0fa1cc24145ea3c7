"""A search tree, as arrays. Every value is from the view of the player who moves there."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.compiled.kernels import inlined, kernel, record_type
from rlnotes_agents.common.compiled.randomness import RandomState, as_index, random_bits
from rlnotes_agents.common.memory import check_memory
from rlnotes_agents.search.engine.compiling import part_of, with_methods
from rlnotes_agents.search.engine.simulator import Simulator

MOST_SIMULATIONS = 2**31 - 1
# Node 0 is left unused, so that zeroed memory means no child.
NO_NODE, ROOT = 0, 1
# A proof is larger the better it is: a win in n moves is PROVEN_WIN − n, and a loss the negative of that.
UNPROVEN, PROVEN_DRAW, PROVEN_WIN = 0, 1, 1 << 20

NODE = record_type(
    ("visits", "i8"),
    ("value", "f8"),  # An estimate that was made for the state itself
    ("outcome", "i8"),  # What chance did on the way here
    ("sibling", "u4"),  # The node of another outcome of the same edge
    ("first_edge", "u4"),
    ("n_edges", "i4"),
    ("n_tried", "i4"),
    ("n_proven", "i4"),
    ("best_proof", "i4"),
)
PATH_STEP = record_type(
    ("node", "u4"), ("edge", "u4"), ("reward", "f8"), ("discount", "f8"), ("outcome", "i8")
)
USAGE = record_type(
    ("n_nodes", "i8"), ("n_edges", "i8"), ("is_full", "?"), ("lowest", "f8"), ("highest", "f8")
)


def edge_type(*more: tuple[str, Any]) -> np.dtype[Any]:
    """An edge has its `action`, `visits` n, `uncertainty` 1/√n and `value` Q, and these. All start at 0."""
    basic = (("value", "f8"), ("visits", "i8"), ("child", "u4"), ("action", "i4"), ("proof", "i4"))
    return record_type(*basic, ("uncertainty", "f4"), *more)


@with_methods
class Tree(NamedTuple):
    """A node is a state, and an edge an action. Where chance follows, each outcome is a child of its own."""

    nodes: NDArray[Any]
    edges: NDArray[Any]
    blank_edge: NDArray[Any]
    usage: NDArray[Any]
    steps: NDArray[Any]
    """Room for the path of the simulation under way, which has `depth[0]` steps."""
    depth: NDArray[np.int64]
    model: Any = ()

    def edges_of(self, node: int) -> NDArray[Any]:
        return part_of(self.edges, self.nodes[node].first_edge, self.nodes[node].n_edges)

    def is_fully_expanded(self, node: int) -> bool:
        return self.nodes[node].n_tried == self.nodes[node].n_edges  # type: ignore[no-any-return]

    def untried_edge(self, node: int, random_state: RandomState) -> int:
        """One at random. Untried edges differ only in their action, so swapping those shuffles them."""
        first, n_tried = self.nodes[node].first_edge, self.nodes[node].n_tried
        drawn = as_index(random_bits(random_state), self.nodes[node].n_edges - n_tried)
        edge, other = self.edges[np.uint32(first + n_tried)], self.edges[np.uint32(first + n_tried + drawn)]
        edge.action, other.action = other.action, edge.action
        return n_tried  # type: ignore[no-any-return]

    def begin_path(self) -> int:
        """Returns the root."""
        self.depth[0] = 0
        return np.uint32(ROOT)  # type: ignore[return-value]

    def follow(self, simulator: Simulator, node: int, index: int) -> int:
        """Take one of a node's edges, and count the visit. Returns the next node, or NO_NODE at a leaf.

        Visits are counted on the way down, so that a walk that comes by again tries something else.
        """
        parent, step = self.nodes[node], self.steps[np.uint32(self.depth[0])]
        step.node, step.edge = node, parent.first_edge + index
        edge = self.edges[step.edge]
        parent.n_tried += edge.visits == 0
        parent.visits += 1
        edge.visits += 1
        edge.uncertainty = 1 / math.sqrt(edge.visits)
        self.depth[0] += 1
        if edge.proof == UNPROVEN:
            step.reward, step.discount, step.outcome = simulator.step(np.int64(edge.action))  # type: ignore[arg-type]
        else:
            step.reward, step.discount = edge.value, 0.0
        if step.discount == 0 or self.depth[0] == len(self.steps):
            return np.uint32(NO_NODE)  # type: ignore[return-value]
        return self.child(edge, step.outcome)

    def path(self) -> NDArray[Any]:
        """From the root to the leaf: each step has its `node`, `edge`, `reward` and `discount`."""
        return part_of(self.steps, 0, self.depth[0])

    def is_at_an_end(self) -> bool:
        """Whether nothing follows the path: the episode is over, or its result is proven."""
        return self.depth[0] > 0 and self.steps[self.depth[0] - 1].discount == 0  # type: ignore[no-any-return]

    def add_leaf(self, simulator: Simulator) -> int:
        """Give the state at the path's end a node. Returns NO_NODE if it needs none, or finds no room."""
        usage, last = self.usage[0], self.steps[max(self.depth[0] - 1, 0)]
        if self.depth[0] and (
            last.discount == 0 or self.child(self.edges[last.edge], last.outcome) != NO_NODE
        ):
            return NO_NODE
        actions = simulator.legal_actions()
        if usage.n_nodes == len(self.nodes) or usage.n_edges + len(actions) > len(self.edges):
            usage.is_full = True
            return NO_NODE
        place, first_edge, node = usage.n_nodes, usage.n_edges, self.nodes[usage.n_nodes]
        node.first_edge, node.n_edges, node.visits, node.value = first_edge, len(actions), 0, 0.0
        node.n_tried, node.n_proven, node.best_proof, node.sibling = 0, 0, -PROVEN_WIN, NO_NODE
        for index in range(len(actions)):
            self.edges[np.uint32(first_edge + index)] = self.blank_edge[0]
            self.edges[np.uint32(first_edge + index)].action = actions[index]
        usage.n_nodes, usage.n_edges = place + 1, first_edge + len(actions)
        if self.depth[0]:
            node.outcome = last.outcome
            self.link(self.edges[last.edge], place)
        return place  # type: ignore[no-any-return]

    def child(self, edge: Any, outcome: int) -> int:
        node = edge.child
        while node != NO_NODE and self.nodes[node].outcome != outcome:
            node = self.nodes[node].sibling
        return node  # type: ignore[no-any-return]

    def link(self, edge: Any, node: int) -> None:
        self.nodes[node].sibling, edge.child = edge.child, node

    def likeliest_child(self, node: int, edge: Any) -> int:
        """For Python alone. Among the outcomes of chance, the one that came up most."""
        children = [edge.child]
        while children[-1] != NO_NODE and self.nodes[children[-1]].sibling != NO_NODE:
            children.append(self.nodes[children[-1]].sibling)
        return max(children, key=lambda child: self.nodes[child].visits)  # type: ignore[no-any-return]

    def leaf_visits(self) -> int:
        """Those of the path's last edge. The root counts as visited without end."""
        return self.edges[self.steps[self.depth[0] - 1].edge].visits if self.depth[0] else 2**62

    def value_scale(self) -> float:
        """Half the range of the returns so far."""
        usage = self.usage[0]
        return (usage.highest - usage.lowest) / 2 if usage.highest > usage.lowest else 1.0

    def note_returns(self, at_leaf: float, at_root: float) -> None:
        """A simulation is over, and has found these."""
        usage = self.usage[0]
        usage.lowest, usage.highest = min(usage.lowest, at_root), max(usage.highest, at_root)

    def back_up_proof(self) -> None:
        """If the path has ended the game, carry that up as far as it is certain (Winands et al., 2008).

        The path then ends at the highest proven edge, with that edge's true value as its reward.
        """
        if not self.is_at_an_end():
            return
        last = self.steps[self.depth[0] - 1]
        proof: Any = np.int64(self.edges[last.edge].proof)
        if proof == UNPROVEN:
            proof = (
                PROVEN_DRAW if last.reward == 0 else (PROVEN_WIN - 1 if last.reward > 0 else 1 - PROVEN_WIN)
            )
        for depth in range(self.depth[0], 0, -1):
            step = self.steps[depth - 1]
            node, edge = self.nodes[step.node], self.edges[step.edge]
            edge.proof, edge.value = proof, 0.0 if proof == PROVEN_DRAW else (1.0 if proof > 0 else -1.0)
            self.depth[0], step.reward, step.discount = depth, edge.value, 0.0
            _count_proofs(node, self.edges_of(step.node))
            if depth == 1 or (node.n_proven < node.n_edges and node.best_proof <= PROVEN_DRAW):
                return
            proof = np.int64(node.best_proof)
            if proof != PROVEN_DRAW:
                proof = (proof - 1 if proof > 0 else proof + 1) * int(self.steps[depth - 2].discount)

    def is_won(self, node: int) -> bool:
        return self.nodes[node].best_proof > PROVEN_DRAW  # type: ignore[no-any-return]

    def is_solved(self, wants_quickest_win: bool) -> bool:
        """Whether the best move is certain. A win in one or three moves leaves no quicker one to find."""
        root = self.nodes[ROOT]
        quick = PROVEN_WIN - (3 if root.n_tried == root.n_edges else 1) if wants_quickest_win else 2
        return root.n_proven == root.n_edges or root.best_proof >= quick  # type: ignore[no-any-return]


@inlined
def is_worth_a_visit(edge: Any) -> bool:
    """A proven win or loss has nothing more to tell. A proven draw competes with what is still open."""
    return UNPROVEN <= edge.proof <= PROVEN_DRAW  # type: ignore[no-any-return]


@inlined
def _count_proofs(node: Any, edges: NDArray[Any]) -> None:
    node.n_proven, node.best_proof = 0, -PROVEN_WIN
    for edge in edges:
        if edge.proof != UNPROVEN:
            node.n_proven, node.best_proof = node.n_proven + 1, max(node.best_proof, edge.proof)


def room_for(n_nodes: int, n_actions: int, edge: np.dtype[Any], megabytes: float) -> tuple[int, int]:
    """The lengths of the arrays of nodes and edges. The root always fits."""
    n_bytes = int(megabytes * 1e6)
    n_nodes = max(min(n_nodes, n_bytes // (NODE.itemsize + min(n_actions, 4) * edge.itemsize)), 1)
    n_edges = min(n_nodes * n_actions, (n_bytes - n_nodes * NODE.itemsize) // edge.itemsize, 2**32 - 1)
    return ROOT + n_nodes, max(n_edges, n_actions)


def new_tree(actions: list[int], room: tuple[int, int], edge: np.dtype[Any], horizon: int) -> Tree:
    """With a root that has these actions."""
    nodes, edges, blank_edge, usage = tree_arrays((), room, edge)
    nodes[ROOT] = (0, 0.0, 0, NO_NODE, 0, len(actions), 0, 0, -PROVEN_WIN)
    edges[: len(actions)] = blank_edge
    edges["action"][: len(actions)], usage[0] = actions, (ROOT + 1, len(actions), False, 0.0, 0.0)
    return Tree(nodes, edges, blank_edge, usage, np.empty(horizon, PATH_STEP), np.zeros(1, np.int64))


def tree_arrays(shape: tuple[int, ...], room: tuple[int, int], edge: np.dtype[Any]) -> list[NDArray[Any]]:
    """The first four fields of an empty tree, or of several."""
    n_bytes = room[0] * NODE.itemsize + room[1] * edge.itemsize
    check_memory("The tree", (shape[0] if shape else 1) * n_bytes, "Lower max_megabytes.")
    usage = np.zeros((*shape, 1), USAGE)
    usage["n_nodes"] = ROOT
    return [np.empty((*shape, room[0]), NODE), np.empty((*shape, room[1]), edge), np.zeros(1, edge), usage]


@inlined
def restrict_root(tree: Tree, legal: NDArray[np.bool_]) -> None:
    """Drop the root's edges that a mask forbids."""
    root, edges = tree.nodes[ROOT], tree.edges_of(ROOT)
    root.n_edges, root.n_tried, root.visits = 0, 0, 0
    for index in range(len(edges)):
        if legal[edges[index].action]:
            edges[root.n_edges] = edges[index]
            root.n_edges += 1
            root.n_tried += edges[index].visits > 0
            root.visits += edges[index].visits
    _count_proofs(root, tree.edges_of(ROOT))


@inlined
def copy_subtree(
    source: Tree, top: int, target: Tree, most_nodes: int, new_places: NDArray[np.uint32]
) -> None:
    """Make `target` the subtree below a node of `source`, which may be the same tree. For games of no chance.

    A child always lies after its parent, so one pass finds the subtree, and nothing is overwritten unread.
    """
    n_nodes, n_edges, end = ROOT, 0, source.usage[0].n_nodes if top != NO_NODE else 0
    for place in range(max(end, 1)):
        new_places[place] = place == top != NO_NODE
    for place in range(top, end):
        edges = source.edges_of(place)
        if new_places[place] and n_nodes <= most_nodes and n_edges + len(edges) <= len(target.edges):
            target.nodes[n_nodes] = source.nodes[place]
            target.nodes[n_nodes].first_edge, new_places[place] = n_edges, n_nodes
            for index in range(len(edges)):
                new_places[edges[index].child] = edges[index].child != NO_NODE
                target.edges[n_edges + index] = edges[index]
            n_nodes, n_edges = n_nodes + 1, n_edges + len(edges)
        else:
            new_places[place] = NO_NODE
    for edge in target.edges[:n_edges]:
        edge.child = new_places[edge.child]
    target.usage[0].n_nodes, target.usage[0].n_edges, target.usage[0].is_full = n_nodes, n_edges, False


class Subtree(NamedTuple):
    """A node of an earlier search, with all that lies below it."""

    tree: Tree
    node: int

    @property
    def n_nodes(self) -> int:
        """At most."""
        return int(self.tree.usage[0].n_nodes) - self.node

    def fits(self, edge: np.dtype[Any], legal: NDArray[np.bool_]) -> bool:
        edges = self.tree.edges_of(self.node)
        return bool(edges.dtype == edge and legal[edges["action"]].sum() == legal.sum())

    def copy_to(self, target: Tree, legal: NDArray[np.bool_], most_nodes: int, compiled: bool) -> None:
        new_places = np.empty(len(self.tree.nodes), np.uint32)
        (_copy_subtree if compiled else copy_subtree)(self.tree, self.node, target, most_nodes, new_places)
        (_restrict_root if compiled else restrict_root)(target, legal)


@kernel
def _restrict_root(tree: Tree, legal: NDArray[np.bool_]) -> None:
    restrict_root(tree, legal)


@kernel
def _copy_subtree(source: Tree, top: int, target: Tree, most_nodes: int, new_places: Any) -> None:
    copy_subtree(source, top, target, most_nodes, new_places)
