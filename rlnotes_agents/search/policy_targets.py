"""From what searches have found to the policies that the network should learn."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from rlnotes_agents.search.tree import PROVEN_DRAW, UNPROVEN

# A lead of 0.05 in value multiplies a move's odds by e.
SHARPNESS = 20.0


class Roots(NamedTuple):
    """A row for each search, with an entry for each action."""

    logits: NDArray[np.float64]
    """The network's own, without the noise. Minus infinity where an action is illegal."""
    visits: NDArray[np.float64]
    values: NDArray[np.float64]
    proofs: NDArray[np.int64]
    network_values: NDArray[np.float64]


def by_visits(roots: Roots) -> NDArray[np.float64]:
    """AlphaZero's target: the share of the visits. Each target is given as logits."""
    return np.log(np.maximum(roots.visits, 1e-30))


def by_values(roots: Roots) -> NDArray[np.float64]:
    """Gumbel AlphaZero's target (Danihelka et al., 2022): the prior, tilted toward the values found.

    It improves on the prior even after a few simulations, when the visits still say little.
    """
    return roots.logits + SHARPNESS * completed_values(roots)


POLICY_TARGETS = {"values": by_values, "visits": by_visits}


def completed_values(roots: Roots) -> NDArray[np.float64]:
    """An action that was not tried gets a blend of the network's value and those of the others."""
    weights = np.where(roots.visits > 0, softmax(roots.logits, axis=1) + 1e-30, 0)
    tried, count = (weights * roots.values).sum(axis=1) / weights.sum(axis=1), roots.visits.sum(axis=1)
    blend = (roots.network_values + count * tried) / (1 + count)
    return np.where(roots.visits > 0, roots.values, blend[:, None])


def with_proofs(logits: NDArray[np.float64], roots: Roots) -> NDArray[np.float64]:
    """Leave only the proven wins if there are any, and no proven loss while there is another move."""
    is_legal = roots.logits > -np.inf
    ranks = np.where(is_legal, np.sign(np.where(roots.proofs == PROVEN_DRAW, UNPROVEN, roots.proofs)), -2)
    return np.where(ranks == ranks.max(axis=1, keepdims=True), logits, -np.inf)
