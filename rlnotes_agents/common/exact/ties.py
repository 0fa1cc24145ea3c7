"""Among actions that are equally good, head for an end.

Without a discount, a loop can tie with the way out. With one, the values far from a goal are equal in
floating point. Either way, a policy that takes any best action may never arrive.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.compiled.kernels import kernel
from rlnotes_agents.common.exact.model_arrays import ModelArrays, arrays_of, outcomes
from rlnotes_envs import FiniteMDP

RELATIVE_TOLERANCE = 1e-12
# Smaller numbers lose their digits, and are slow to compute with.
NEGLIGIBLE = 1e-300
NEVER = np.iinfo(np.int32).max


def break_ties(
    mdp: FiniteMDP, q: NDArray[np.float64], tolerance: float = RELATIVE_TOLERANCE
) -> NDArray[np.int32]:
    """Lower, in its last digits, each best action in `q` that makes less progress than another.

    The end to head for is the best-paid one to which best actions lead. Where they lead to none, the
    best-paid step takes its place.

    :param tolerance: The share by which a value may fall short of the best, and still tie.
    :return: Each state's rank by its steps from that end, or `NEVER`.
    """
    model, is_tied = arrays_of(mdp), np.empty(q.shape, np.bool_)
    _mark_ties(model, q, tolerance, is_tied)
    search = _BackwardSearch(mdp, is_tied)
    distances, end_rewards = search.distances(search.end_rewards)
    _lower_slow_actions(model, is_tied, distances, end_rewards, q, np.empty(mdp.n_actions))
    if (never_ends := distances == NEVER).any():
        is_tied &= never_ends[:, None]
        best_rewards = np.where(is_tied, mdp.expected_rewards, -np.inf).max(axis=1)
        to_best_steps = _BackwardSearch(mdp, is_tied).distances(best_rewards)
        _lower_slow_actions(model, is_tied, *to_best_steps, q, np.empty(mdp.n_actions))
    return distances


def leads_to(mdp: FiniteMDP, targets: NDArray[np.bool_], or_an_end: bool = False) -> NDArray[np.bool_]:
    """From which states some policy may come to one of the targets."""
    search = _BackwardSearch(mdp, mdp.legal.copy())
    is_target = targets | (or_an_end & (search.end_rewards > -np.inf))
    return np.asarray(search.distances(np.where(is_target, 0.0, -np.inf))[0] != NEVER)


class _BackwardSearch:
    """Breadth-first, against the direction of the steps that some actions allow."""

    def __init__(self, mdp: FiniteMDP, is_allowed: NDArray[np.bool_]) -> None:
        # Each state's predecessors, as a linked list: its first link, and each link's state and next link.
        self._lists = np.full(mdp.n_states, -1, np.int32), *np.empty((2, len(mdp.rewards)), np.int32)
        self.end_rewards = np.full(mdp.n_states, -np.inf)
        """The most that an outcome which ends the episode pays, in each state."""
        _link_predecessors(arrays_of(mdp), is_allowed, self._lists, self.end_rewards)

    def distances(self, rewards: NDArray[np.float64]) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        """For each state, how far it is from the best reward that it leads to, and that reward.

        The count for a lower reward goes on where that for the higher one ended.
        """
        sources = np.flatnonzero(rewards > -np.inf)
        sources = sources[np.argsort(-rewards[sources], kind="stable")]
        distances, best_rewards = np.full(len(rewards), NEVER, np.int32), rewards.copy()
        _search(self._lists, sources, rewards, distances, best_rewards, np.empty_like(distances))
        return distances, best_rewards


@kernel
def _mark_ties(model: ModelArrays, q: Any, tolerance: float, is_tied: Any) -> None:
    for state in range(len(q)):
        best, size = -np.inf, 0.0
        for action in range(q.shape[1]):
            if model.legal[state, action] and q[state, action] > best:
                best, size = q[state, action], abs(model.expected_rewards[state, action])
        least = best - tolerance * (abs(best) + size) - 1000 * NEGLIGIBLE
        for action in range(q.shape[1]):
            is_tied[state, action] = model.legal[state, action] and q[state, action] >= least


@kernel
def _link_predecessors(model: ModelArrays, is_allowed: Any, lists: Any, end_rewards: Any) -> None:
    (first_links, predecessors, next_links), n_links = lists, 0
    for state in range(len(is_allowed)):
        for action in range(is_allowed.shape[1]):
            if not is_allowed[state, action]:
                continue
            for outcome in outcomes(model, state, action):
                next_state = model.next_states[outcome]
                if model.probabilities[outcome] == 0:
                    continue
                if model.terminated[outcome]:
                    end_rewards[state] = max(end_rewards[state], model.rewards[outcome])
                elif first_links[next_state] < 0 or predecessors[first_links[next_state]] != state:
                    predecessors[n_links], next_links[n_links] = state, first_links[next_state]
                    first_links[next_state], n_links = n_links, n_links + 1


@kernel
def _search(lists: Any, sources: Any, rewards: Any, distances: Any, best_rewards: Any, queue: Any) -> None:
    (first_links, predecessors, next_links), head, tail, distance = lists, 0, 0, 0
    for index, source in enumerate(sources):
        if distances[source] == NEVER:
            distances[source], queue[tail], tail = distance + 1, source, tail + 1
        if index + 1 < len(sources) and rewards[sources[index + 1]] == rewards[source]:
            continue
        while head < tail:
            link, distance, head = first_links[queue[head]], distances[queue[head]], head + 1
            while link >= 0:
                state, link = predecessors[link], next_links[link]
                if distances[state] == NEVER:
                    distances[state], best_rewards[state] = distance + 1, rewards[source]
                    queue[tail], tail = state, tail + 1


@kernel
def _lower_slow_actions(
    model: ModelArrays, is_tied: Any, distances: Any, end_rewards: Any, q: Any, expected: Any
) -> None:
    """The quickest actions may come nearer, and leave the least distance on average."""
    far = len(q) + 1
    for state in range(len(q)):
        n_tied = 0
        for action in range(q.shape[1]):
            n_tied += is_tied[state, action]
        if n_tied == 1 or distances[state] == NEVER:
            continue
        least, best = np.inf, -np.inf
        for action in range(q.shape[1]):
            expected[action], mean, comes_nearer = np.inf, 0.0, False
            if not is_tied[state, action]:
                continue
            for outcome in outcomes(model, state, action):
                if model.terminated[outcome]:
                    distance = distances[state] - 1 if model.rewards[outcome] >= end_rewards[state] else far
                else:
                    distance = min(distances[model.next_states[outcome]], far)
                mean += model.probabilities[outcome] * (distance - distances[state])
                comes_nearer |= distance < distances[state] and model.probabilities[outcome] > 0
            if comes_nearer:
                expected[action], least = mean, min(least, mean)
        least += 1e-9
        for action in range(q.shape[1]):
            if expected[action] <= least:
                best = max(best, q[state, action])
        for action in range(q.shape[1]):
            if is_tied[state, action] and expected[action] > least and q[state, action] >= best:
                q[state, action] = np.nextafter(best, -np.inf)
