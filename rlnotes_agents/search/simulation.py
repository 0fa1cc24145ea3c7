"""One simulation of Monte Carlo tree search, in its four steps. Selection and evaluation are plugged in."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from rlnotes_agents.common.compiled.kernels import inlined, kernel
from rlnotes_agents.common.compiled.randomness import RandomState
from rlnotes_agents.search.spaces import Space
from rlnotes_agents.search.tree import (
    NO_NODE,
    PROVEN_DRAW,
    PROVEN_WIN,
    ROOT,
    UNPROVEN,
    Tree,
    best_proof,
    proof_of_end,
    proof_one_move_earlier,
    value_of_proof,
)


class Settings(NamedTuple):
    exploration: float
    discount: float
    solve: bool


class Leaf(NamedTuple):
    depth: int
    first: int
    second: int
    is_final: bool
    """Nothing follows: the episode has ended, or the last edge is a proven draw."""


class Steps(NamedTuple):
    select: Callable[..., Leaf]
    add_node: Callable[..., int]
    expand: Callable[..., int]
    back_up: Callable[..., None]


@cache
def steps_for(space: Space, choose_edge: Callable[..., Any]) -> Steps:
    n_actions, options, allows, step = space.n_actions, space.options, space.allows, space.step
    node_after, link, revalue = space.node_after, space.link, space.revalue

    @inlined
    def select(tree: Tree, model: Any, settings: Settings, random_state: RandomState) -> Leaf:
        """Walk down from the root, drawing each outcome anew, until the walk leaves the tree."""
        place, depth = ROOT, 0
        while True:
            node, move = tree.nodes[place], tree.path[depth]
            move.node, move.edge = place, choose_edge(tree, node, settings, random_state)
            edge = tree.edges[move.edge]
            # Counted on the way down, so that a walk that comes round again tries something else.
            node.visits += 1
            edge.visits += 1
            edge.uncertainty = 1 / math.sqrt(edge.visits)
            first, second, reward, ended, outcome = step(
                model, random_state, node.first, node.second, edge.action
            )
            move.reward, move.outcome = reward, outcome
            place, depth, is_final = (
                node_after(model, edge, first),
                depth + 1,
                ended or edge.proof != UNPROVEN,
            )
            if is_final or edge.visits == 1 or place == NO_NODE or depth == len(tree.path):
                return Leaf(depth, first, second, is_final)

    @inlined
    def add_node(tree: Tree, model: Any, first: int, second: int, choices: int) -> int:
        """A new node, with an edge for each action that `choices` allows."""
        place, first_edge = tree.sizes[0], tree.sizes[1]
        end = first_edge
        for action in range(n_actions):
            edge = tree.edges[end]
            edge.value, edge.uncertainty, edge.prior, edge.visits = 0.0, 0.0, 0.0, 0
            edge.child, edge.action, edge.proof = NO_NODE, action, UNPROVEN
            end += allows(model, choices, action)
        if end == first_edge:
            return NO_NODE
        node = tree.nodes[place]
        node.first, node.second, node.first_edge = first, second, first_edge
        node.n_edges, node.n_tried, node.visits = end - first_edge, 0, 0
        tree.sizes[0], tree.sizes[1] = place + 1, end
        return place  # type: ignore[no-any-return]

    @inlined
    def expand(tree: Tree, model: Any, leaf: Leaf) -> int:
        """Give the position a node, unless it has one or the tree is full. Returns the new node."""
        way_in = tree.edges[tree.path[leaf.depth - 1].edge]
        is_full = tree.sizes[0] == len(tree.nodes)
        if leaf.is_final or is_full or node_after(model, way_in, leaf.first) != NO_NODE:
            return NO_NODE
        place = add_node(tree, model, leaf.first, leaf.second, options(model, leaf.first, leaf.second))
        link(model, way_in, leaf.first, place)
        return place

    @inlined
    def back_up(tree: Tree, model: Any, settings: Settings, leaf: Leaf, value: float) -> None:
        """Carry the value to the root, and with it any proof as far as it holds."""
        last = tree.path[leaf.depth - 1]
        proof = proof_of_end(last.reward) if settings.solve and leaf.is_final else UNPROVEN
        for depth in range(leaf.depth - 1, -1, -1):
            move = tree.path[depth]
            node, edge = tree.nodes[move.node], tree.edges[move.edge]
            if proof == UNPROVEN:
                revalue(model, tree, move, settings.discount, value)
                value = move.reward + settings.discount * value
            else:
                value = value_of_proof(proof)
                edge.proof, edge.value = proof, value
                best, are_all_proven = best_proof(tree, node)
                proof = proof_one_move_earlier(best) if are_all_proven or best > PROVEN_DRAW else UNPROVEN

    return Steps(select, add_node, expand, back_up)


@cache
def simulations_for(
    space: Space, choose_edge: Callable[..., Any], evaluate: Callable[..., float]
) -> Callable[..., int]:
    select, _, expand, back_up = steps_for(space, choose_edge)

    @inlined
    def simulate(
        tree: Tree, model: Any, settings: Settings, policy: Any, random_state: RandomState, leaf: Leaf
    ) -> float:
        """The position's value, for the player to move there."""
        if leaf.is_final:
            return 0.0
        return evaluate(
            model, policy, random_state, leaf.first, leaf.second, settings.discount, len(tree.path)
        )

    def run(
        tree: Tree, model: Any, settings: Settings, policy: Any, random_state: RandomState, count: int
    ) -> int:
        """Returns how many simulations it ran, which is fewer once the best move is certain."""
        for done in range(count):
            if settings.solve and is_settled(tree):
                return done
            leaf = select(tree, model, settings, random_state)
            expand(tree, model, leaf)
            back_up(tree, model, settings, leaf, simulate(tree, model, settings, policy, random_state, leaf))
        return count

    variant = f"{space.name}_{choose_edge.__name__}_{evaluate.__name__}"
    is_ours = all(part.__module__.startswith("rlnotes_agents.") for part in (choose_edge, evaluate))
    return kernel(run, variant=variant, cache=space.is_shipped and is_ours)


@inlined
def is_settled(tree: Tree) -> bool:
    """After a win is proven the search goes on, while there could be a quicker one."""
    root = tree.nodes[ROOT]
    best, are_all_proven = best_proof(tree, root)
    return are_all_proven or best >= PROVEN_WIN - (3 if root.n_tried == root.n_edges else 1)
