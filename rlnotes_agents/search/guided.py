"""The search of AlphaGo and AlphaZero. Each of many trees runs until it must wait for the network."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.compiled.kernels import inlined, record_type
from rlnotes_agents.search.inputs import Encoder
from rlnotes_agents.search.puct import Guidance, Tally, add_result, puct
from rlnotes_agents.search.rollouts import Rollouts, rollout_for
from rlnotes_agents.search.simulation import Leaf, is_settled, steps_for
from rlnotes_agents.search.tree import NETWORK, NO_NODE, PROVEN_DRAW, ROLLOUT, ROOT, Tree, best_proof

# A tree whose leaves need no network would otherwise never give Ctrl-C a turn.
SIMULATIONS_PER_CALL = 50_000
# So that an action whose prior rounds to 0 can still be tried.
LEAST_PRIOR = 1e-12

SEARCH = record_type(
    ("position", ("i8", 2)),
    ("moves", "i8"),
    ("random_state", ("u8", 2)),
    ("n_simulations", "i8"),
    ("n_waiting", "i8"),
)
WAITING_LEAF = record_type(("depth", "i8"), ("first", "i8"), ("second", "i8"), ("row", "i8"))
# In place of a row, for a leaf that the network need not see.
FINAL, REMEMBERED = -1, -2
ENTRY = record_type(("first", "i8"), ("second", "i8"), ("expires", "i8"))


class Trees(NamedTuple):
    """Each array has a row for each tree."""

    searches: NDArray[Any]
    nodes: NDArray[Any]
    edges: NDArray[Any]
    sizes: NDArray[np.int64]
    leaves: NDArray[Any]
    leaf_outputs: NDArray[np.float32]
    paths: NDArray[Any]
    """The way to each leaf that waits."""
    noise: NDArray[np.float64]
    root_outputs: NDArray[np.float32]
    bounds: NDArray[np.float64]


class Evaluations(NamedTuple):
    """The network's batch, and a table of its earlier outputs: the logits, and the value before tanh."""

    inputs: NDArray[np.float32]
    outputs: NDArray[np.float32]
    entries: NDArray[Any]
    remembered: NDArray[np.float32]
    now: int
    lifetime: int


@inlined
def tree_at(trees: Trees, index: int, slot: int) -> Tree:
    nodes, edges = trees.nodes[index], trees.edges[index]
    return Tree(nodes, edges, trees.sizes[index], trees.paths[index, slot], trees.bounds)


@cache
def advance_for(encoder: Encoder) -> Callable[..., tuple[int, bool]]:
    select, add_node, expand, back_up = steps_for(encoder.space._replace(revalue=add_result), puct)
    rollout, encode, longest_game = rollout_for(encoder.space), encoder.encode, encoder.game.longest_game

    @inlined
    def finish(
        tree: Tree, search: Any, settings: Guidance, rollouts: Rollouts, leaf: Leaf, outputs: Any
    ) -> None:
        """The rest of a simulation, once the network has spoken: evaluate twice, expand, back up twice."""
        value = 0.0 if leaf.is_final else math.tanh(outputs[-1])
        back_up(tree, Tally(NETWORK, settings.mixing), settings, leaf, value)
        if settings.mixing > 0:
            depth = 0 if leaf.is_final else longest_game
            result = rollout((), rollouts, search.random_state, leaf.first, leaf.second, -1.0, depth)
            back_up(tree, Tally(ROLLOUT, settings.mixing), settings, leaf, result)
        if tree.edges[tree.path[leaf.depth - 1].edge].visits > settings.expand_after:
            place = expand(tree, (), leaf)
            if place != NO_NODE:
                _prepare(tree, tree.nodes[place], settings, outputs)

    @inlined
    def plant(trees: Trees, index: int, settings: Guidance, outputs: Any) -> None:
        """Make the root."""
        tree, search = tree_at(trees, index, 0), trees.searches[index]
        root = tree.nodes[add_node(tree, (), search.position[0], search.position[1], search.moves)]
        _prepare(tree, root, settings, outputs)
        _copy(outputs, trees.root_outputs[index])
        if settings.root_noise > 0:
            for edge in tree.edges[: root.n_edges]:
                edge.prior += settings.root_noise * (trees.noise[index, edge.action] - edge.prior)

    @inlined
    def wait(trees: Trees, index: int, known: Evaluations, leaf: Leaf, row: int) -> int:
        """Put a leaf in its tree's batch. Returns how many rows of inputs that takes."""
        search, (place, is_known) = trees.searches[index], _look_up(known, leaf)
        waiting = trees.leaves[index, search.n_waiting]
        waiting.depth, waiting.first, waiting.second = leaf.depth, leaf.first, leaf.second
        waiting.row = FINAL if leaf.is_final else REMEMBERED if is_known else row
        if waiting.row == REMEMBERED:
            _copy(known.remembered[place], trees.leaf_outputs[index, search.n_waiting])
        elif waiting.row == row:
            encode(leaf.first, leaf.second, known.inputs[row])
        search.n_waiting += 1
        return int(waiting.row == row)

    def advance(trees: Trees, known: Evaluations, settings: Guidance, rollouts: Rollouts) -> tuple[int, bool]:
        """Returns how many rows of inputs now wait for the network, and whether all searches are over.

        A remembered leaf waits for the rest of its batch too, so that no tree depends on what others found.
        """
        n_rows, are_over = 0, True
        for index in range(len(trees.searches)):
            search, first_row = trees.searches[index], n_rows
            pause_at = search.n_simulations + SIMULATIONS_PER_CALL // len(trees.searches)
            while n_rows == first_row and search.n_simulations <= pause_at:
                for slot in range(search.n_waiting):
                    waiting, outputs = trees.leaves[index, slot], trees.leaf_outputs[index, slot]
                    leaf = Leaf(waiting.depth, waiting.first, waiting.second, waiting.row == FINAL)
                    if waiting.row >= 0:
                        _copy(known.outputs[waiting.row], outputs)
                        _remember(known, leaf, outputs)
                    if leaf.depth == 0:
                        plant(trees, index, settings, outputs)
                    else:
                        finish(tree_at(trees, index, slot), search, settings, rollouts, leaf, outputs)
                search.n_waiting = 0
                while search.n_waiting < (settings.leaf_batch if trees.sizes[index, 0] > ROOT else 1):
                    tree = tree_at(trees, index, search.n_waiting)
                    leaf = Leaf(0, search.position[0], search.position[1], False)
                    if tree.sizes[0] > ROOT:
                        if _is_over(tree, search, settings):
                            break
                        leaf = select(tree, (), settings, search.random_state)
                        search.n_simulations += 1
                    n_rows += wait(trees, index, known, leaf, n_rows)
                if search.n_waiting == 0:
                    break
            are_over &= search.n_waiting == 0
        return n_rows, are_over

    return encoder.compile(advance)


@inlined
def _is_over(tree: Tree, search: Any, settings: Guidance) -> bool:
    if search.n_simulations >= settings.n_simulations:
        return True
    if not settings.solve:
        return False
    if settings.wants_quickest_win:
        return is_settled(tree)
    best, are_all_proven = best_proof(tree, tree.nodes[ROOT])
    return are_all_proven or best > PROVEN_DRAW


@inlined
def _prepare(tree: Tree, node: Any, settings: Guidance, outputs: NDArray[np.float32]) -> None:
    """Give a new node's edges their priors, by a softmax over the legal actions, and their first Q."""
    logits, penalty = outputs[:-1], settings.untried_penalty
    first_value = 0.0 if math.isnan(penalty) else math.tanh(outputs[-1]) - penalty
    edges, largest, total = tree.edges[node.first_edge : node.first_edge + node.n_edges], -np.inf, 0.0
    for edge in edges:
        largest = max(largest, logits[edge.action])
    for edge in edges:
        edge.prior = math.exp(np.float32(logits[edge.action] - largest)) + LEAST_PRIOR
        total += edge.prior
    for edge in edges:
        edge.prior, edge.value = edge.prior / total, first_value
        for source in (NETWORK, ROLLOUT):
            edge.sums[source], edge.counts[source] = 0.0, 0


@inlined
def _look_up(known: Evaluations, leaf: Leaf) -> tuple[np.uint64, bool]:
    """The position's place in the table, whose size is a power of two, and whether it is there."""
    mixed = np.uint64(leaf.first) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(32) ^ np.uint64(leaf.second)) * np.uint64(0xBF58476D1CE4E5B9)
    place = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0x94D049BB133111EB) >> np.uint64(32)
    place &= np.uint64(len(known.entries) - 1)
    entry = known.entries[place]
    return place, entry.first == leaf.first and entry.second == leaf.second and entry.expires > known.now


@inlined
def _remember(known: Evaluations, leaf: Leaf, outputs: NDArray[np.float32]) -> None:
    place, _ = _look_up(known, leaf)
    entry = known.entries[place]
    entry.first, entry.second, entry.expires = leaf.first, leaf.second, known.now + known.lifetime
    _copy(outputs, known.remembered[place])


@inlined
def _copy(source: NDArray[np.float32], target: NDArray[np.float32]) -> None:
    for place in range(len(source)):
        target[place] = source[place]
