"""How AlphaGo and AlphaZero choose an edge, and what they keep on it (Silver et al., 2016 and 2017)."""

import math
from typing import Any, NamedTuple

import numpy as np

from rlnotes_agents.common.compiled.kernels import inlined
from rlnotes_agents.common.compiled.randomness import RandomState
from rlnotes_agents.search.tree import NETWORK, PROVEN_DRAW, ROLLOUT, UNPROVEN, Tree


class Guidance(NamedTuple):
    """The settings of a search that a network guides."""

    n_simulations: int
    exploration: float
    solve: bool
    mixing: float = 0.0
    """λ, the rollouts' share in Q."""
    expand_after: int = 0
    """An edge gets a node once it has more visits than this."""
    untried_penalty: float = math.nan
    """An untried edge's Q is this far below its node's value. If NaN, it is 0."""
    grows_with_visits: bool = True
    """Whether U has the factor √ΣN."""
    leaf_batch: int = 1
    virtual_loss: float = 1.0
    root_noise: float = 0.0
    wants_quickest_win: bool = True
    discount: float = -1.0


class Tally(NamedTuple):
    """Which of an edge's sums a result goes into."""

    source: int
    mixing: float


@inlined
def puct(tree: Tree, node: Any, settings: Guidance, random_state: RandomState) -> np.uint32:
    """The largest Q + U, where U = c·P·√ΣN / (1 + N)."""
    # In a new node √0 would hide the priors.
    scale = settings.exploration * (math.sqrt(max(node.visits, 1)) if settings.grows_with_visits else 1.0)
    chosen, untried, best, is_won = np.uint32(node.first_edge), np.uint32(node.first_edge), -np.inf, False
    for index in range(node.first_edge, node.first_edge + node.n_edges):
        edge = tree.edges[index]
        score = with_virtual_loss(edge, settings.virtual_loss) + scale * edge.prior / (1 + edge.visits)
        score = score if edge.proof in (UNPROVEN, PROVEN_DRAW) else -np.inf
        chosen, best = np.uint32(index) if score > best else chosen, max(best, score)
        untried = np.uint32(index) if edge.visits == 0 else untried
        is_won |= edge.proof > PROVEN_DRAW
    # Beside a proven win, a move that the network overlooks might win at once.
    chosen = untried if is_won and node.n_tried < node.n_edges else chosen
    node.n_tried += tree.edges[chosen].visits == 0
    return chosen


@inlined
def with_virtual_loss(edge: Any, virtual_loss: float) -> float:
    """Q, as if each visit that still waits for the network had lost. That spreads a batch over the tree."""
    finished = edge.counts[NETWORK]
    if edge.visits == finished or edge.proof != UNPROVEN or virtual_loss == 0:
        return edge.value  # type: ignore[no-any-return]
    losses = virtual_loss * (edge.visits - finished)
    return (edge.value * finished - losses) / (finished + losses)  # type: ignore[no-any-return]


@inlined
def mixed_value(sums: Any, counts: Any, mixing: float) -> float:
    """Q = (1 − λ)·W_v/N_v + λ·W_z/N_z. A term with no count yet is 0."""
    by_network, by_rollouts = sums[NETWORK] / max(counts[NETWORK], 1), sums[ROLLOUT] / max(counts[ROLLOUT], 1)
    return (1 - mixing) * by_network + mixing * by_rollouts  # type: ignore[no-any-return]


@inlined
def add_result(tally: Tally, tree: Tree, move: Any, discount: float, future: float) -> None:
    edge = tree.edges[move.edge]
    edge.sums[tally.source] += move.reward + discount * future
    edge.counts[tally.source] += 1
    if edge.proof == UNPROVEN:
        edge.value = mixed_value(edge.sums, edge.counts, tally.mixing)
