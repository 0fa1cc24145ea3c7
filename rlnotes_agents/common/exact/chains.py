"""The exact returns of a fixed policy, which turns a task into a Markov chain with rewards."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.sparse.linalg import spsolve

from rlnotes_agents.common.compiled.kernels import kernel
from rlnotes_agents.common.exact.model_arrays import ModelArrays, arrays_of, outcomes
from rlnotes_envs import FiniteMDP

Vector = NDArray[np.float64]


class Chain(NamedTuple):
    transitions: sparse.csr_array[np.float64]
    """What a row lacks of 1 is the chance that the episode ends."""
    rewards: Vector
    can_end: NDArray[np.bool_]

    @classmethod
    def of(cls, mdp: FiniteMDP, policy: NDArray[np.float64]) -> Chain:
        """:param policy: The probability of each action in each state."""
        pairs = np.flatnonzero(policy)
        choice = sparse.csr_array(
            (policy.ravel()[pairs], (pairs // mdp.n_actions, pairs)), shape=(mdp.n_states, policy.size)
        )
        ends = mdp.sum_per_pair(mdp.probabilities * mdp.terminated)
        transitions = sparse.csr_array(choice @ mdp.transition_matrix)
        return cls(transitions, (policy * mdp.expected_rewards).sum(axis=1), (policy * ends).sum(axis=1) > 0)

    def part(self, states: NDArray[Any]) -> Chain:
        return Chain(self.transitions[states][:, states], self.rewards[states], self.can_end[states])


def reachable(graph: sparse.csr_array[np.float64], sources: NDArray[np.bool_]) -> NDArray[np.bool_]:
    if not sources.any():
        return sources
    distances = dijkstra(graph, indices=np.flatnonzero(sources), unweighted=True, min_only=True)
    return np.isfinite(distances)


def states_reached(mdp: FiniteMDP, policy: NDArray[Any] | None = None) -> NDArray[np.intp]:
    """Those in which this policy, or else any, may come to act."""
    is_taken = (mdp.legal if policy is None else policy) > 0
    is_reached, queue = mdp.start > 0, np.resize(mdp.start_states, mdp.n_states)
    _search(arrays_of(mdp), is_taken, is_reached, queue, len(mdp.start_states))
    return np.flatnonzero(is_reached)


@kernel
def _search(
    model: ModelArrays,
    is_taken: NDArray[np.bool_],
    is_reached: NDArray[np.bool_],
    queue: NDArray[np.intp],
    n_queued: int,
) -> None:
    while n_queued:
        n_queued -= 1
        state = queue[n_queued]
        for action in range(is_taken.shape[1]):
            if not is_taken[state, action]:
                continue
            for outcome in outcomes(model, state, action):
                next_state = model.next_states[outcome]
                if model.probabilities[outcome] > 0 and not (
                    model.terminated[outcome] or is_reached[next_state]
                ):
                    is_reached[next_state], queue[n_queued], n_queued = True, next_state, n_queued + 1


def values_of(chain: Chain, gamma: float) -> Vector:
    """The solution of V = r + γ·P·V. At γ = 1 a value can be ±∞, or NaN where the sum has no limit."""
    if gamma < 1:
        return solve(gamma * chain.transitions, chain.rewards)
    classes, is_endless = endless_classes(chain)
    pays = is_endless & (np.bincount(classes, chain.rewards != 0)[classes] > 0)
    gains = np.zeros(len(pays))
    if pays.any():
        gains[pays] = _average_rewards(chain.part(pays), classes[pays])
    backwards = sparse.csr_array(chain.transitions.T)
    rises = reachable(backwards, pays & (gains >= 0))
    falls = reachable(backwards, pays & (gains <= 0))
    values = np.select([rises & falls, rises, falls], [np.nan, np.inf, -np.inf], 0.0)
    passing = ~(rises | falls | is_endless)
    if passing.any():
        values[passing] = solve(*chain.part(passing)[:2])
    return values


def gains_of(chain: Chain) -> Vector:
    """The mean reward of a step in the long run, from each state. After an end it is 0."""
    classes, is_endless = endless_classes(chain)
    gains = np.zeros(len(classes))
    if is_endless.any():
        gains[is_endless] = _average_rewards(chain.part(is_endless), classes[is_endless])
    if not is_endless.all():
        passing = ~is_endless
        gains[passing] = solve(
            chain.part(passing).transitions, np.asarray(chain.transitions @ gains)[passing]
        )
    return gains


def endless_classes(chain: Chain) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    """Each state's communicating class, and whether the chain stays in that class for ever."""
    n_classes, classes = connected_components(chain.transitions, connection="strong")
    sources, targets = chain.transitions.nonzero()
    leaks = np.zeros(n_classes, np.bool_)
    leaks[classes[chain.can_end]] = True
    leaks[classes[sources[classes[sources] != classes[targets]]]] = True
    return classes, ~leaks[classes]


def _average_rewards(chain: Chain, classes: NDArray[np.int32]) -> Vector:
    """For a chain of closed classes: the mean reward of a step, from one round trip in each class."""
    _, homes, own_class = np.unique(classes, return_index=True, return_inverse=True)
    away = np.ones(len(classes))
    away[homes] = 0
    until_home = sparse.csr_array(chain.transitions @ sparse.diags_array(away))
    pay, scale, steps = (
        solve(until_home, per_step)[homes]
        for per_step in (chain.rewards, abs(chain.rewards), np.ones_like(away))
    )
    return np.where(abs(pay) > 1e-12 * scale, pay / steps, 0.0)[own_class]


def solve(transitions: sparse.csr_array[np.float64], rewards: Vector) -> Vector:
    """The V with V = rewards + transitions·V."""
    system = sparse.csc_array(sparse.eye_array(len(rewards)) - transitions)
    return np.atleast_1d(spsolve(system, rewards)).astype(np.float64)
