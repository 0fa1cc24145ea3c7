"""Without a discount, a detour costs nothing, so the first best action may go round in circles for ever."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

# Values that are equal in theory differ by the noise of their samples.
TOLERANCE = 0.05
_FREE, _NEARLY_FREE = 1e-100, 1e-12


def ways_out(values: NDArray[np.float64], outcomes: NDArray[Any]) -> NDArray[np.intp]:
    """Each row's first best action or, if that never led to an end or a reward, a near tie that did.

    It is a shortest path to an end through the states and the pairs, where a pair costs the value that it
    gives up.

    :param values: Q, with −∞ for the forbidden actions.
    :param outcomes: Those of a `LearnedModel`.
    """
    actions, n_states = values.argmax(axis=1), len(values)
    states, taken = outcomes["state"].astype(np.intp), outcomes["action"].astype(np.intp)
    best, is_greedy = values[states, actions[states]], taken == actions[states]
    loss = best - values[states, taken]
    usable = (best > 0) & (loss <= TOLERANCE * best)
    # Nothing says that a state circles, unless its first best action has been seen.
    may_circle = np.zeros(n_states, np.bool_)
    may_circle[states[usable & is_greedy]] = True
    may_circle[states[is_greedy & (outcomes["reward"] > 0)]] = False  # A circle that pays may be best.
    usable &= may_circle[states]
    states, taken, is_greedy, outcomes = states[usable], taken[usable], is_greedy[usable], outcomes[usable]
    costs = np.where(is_greedy, _FREE, _NEARLY_FREE + loss[usable] / best[usable])

    # The nodes are the states, the end, and the outcomes. The edges point back from the end.
    end, nodes = n_states, n_states + 1 + np.arange(len(states))
    goes_on = ~outcomes["terminated"] & may_circle[outcomes["next_state"]]
    reached = np.where(goes_on, outcomes["next_state"].astype(np.intp), end)
    edges = (
        np.concatenate([reached, nodes]).astype(np.int32),
        np.concatenate([nodes, states]).astype(np.int32),
    )
    graph = sparse.csr_array((np.tile(costs, 2), edges), shape=(end + 1 + len(nodes),) * 2)
    before = dijkstra(graph, indices=end, return_predecessors=True)[1][:n_states]
    actions[before >= 0] = taken[before[before >= 0] - (end + 1)]
    return np.asarray(actions)
