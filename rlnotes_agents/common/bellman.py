"""The Bellman backups over a task's model, and the optimal values that they lead to."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.chains import Chain, Vector, values_of
from rlnotes_agents.common.compiling import kernel, read_only
from rlnotes_agents.common.greedy import legal_values
from rlnotes_envs import FiniteMDP

# Without a discount a loop ties with real progress. This one breaks such ties and no more.
NEARLY_UNDISCOUNTED = 1 - 1e-9
RELATIVE_TOLERANCE = 1e-12
FIRST_SWEEPS = 200


def action_values(mdp: FiniteMDP, values: Vector, gamma: float) -> NDArray[np.float64]:
    """Q(s,a) = Σ p(s′,r|s,a)·(r + γ·V(s′))."""
    return np.asarray(
        mdp.expected_rewards + gamma * (mdp.transition_matrix @ values).reshape(mdp.legal.shape)
    )


def policy_values(mdp: FiniteMDP, policy: NDArray[np.float64], gamma: float) -> Vector:
    """V of the policy with these probabilities for each state and action."""
    return values_of(Chain.of(mdp, policy), gamma)


def as_probabilities(actions: NDArray[np.intp], n_actions: int) -> NDArray[np.float64]:
    return np.asarray(actions[:, None] == np.arange(n_actions), np.float64)


def optimal_actions(mdp: FiniteMDP, gamma: float) -> NDArray[np.intp]:
    """A best action for each state: policy iteration, with sweeps that carry news far between the solves."""
    gamma = min(gamma, NEARLY_UNDISCOUNTED)
    states = np.arange(mdp.n_states)
    values, sweeps, tried = np.zeros(mdp.n_states), FIRST_SWEEPS, set()
    arrays = (
        mdp.offsets,
        mdp.probabilities,
        mdp.next_states,
        mdp.terminated,
        mdp.expected_rewards,
        mdp.legal,
    )
    while True:
        _sweep(*map(read_only, arrays), values, gamma, sweeps)  # type: ignore[call-arg, arg-type]
        actions = legal_values(action_values(mdp, values, gamma), mdp.legal).argmax(axis=1)
        values = policy_values(mdp, as_probabilities(actions, mdp.n_actions), gamma)
        q = legal_values(action_values(mdp, values, gamma), mdp.legal)
        magnitude = abs(mdp.expected_rewards) + (mdp.transition_matrix @ abs(values)).reshape(q.shape)
        improves = q - q[states, actions, None] > RELATIVE_TOLERANCE * magnitude
        digest = hashlib.sha256(actions.tobytes()).digest()
        # A policy comes back only where rounding decides between equals.
        if not improves.any() or digest in tried:
            return np.asarray(actions)
        tried.add(digest)
        sweeps = min(2 * sweeps, max(mdp.n_states, FIRST_SWEEPS))


@kernel
def _sweep(
    offsets: NDArray[np.int64],
    probabilities: Vector,
    next_states: NDArray[np.int32],
    terminated: NDArray[np.bool_],
    rewards: NDArray[np.float64],
    legal: NDArray[np.bool_],
    values: Vector,
    gamma: float,
    max_sweeps: int,
) -> None:
    """V(s) = max Q(s,·), in place, backwards and forwards in turn, until nothing changes."""
    n_states, n_actions = legal.shape
    for sweep in range(max_sweeps):
        changed = False
        for index in range(n_states):
            state = index if sweep % 2 else n_states - 1 - index
            best = -np.inf
            for action in range(n_actions):
                if legal[state, action]:
                    pair, future = state * n_actions + action, 0.0
                    for outcome in range(offsets[pair], offsets[pair + 1]):
                        if not terminated[outcome]:
                            future += probabilities[outcome] * values[next_states[outcome]]
                    best = max(best, rewards[state, action] + gamma * future)
            changed |= abs(best - values[state]) > RELATIVE_TOLERANCE * abs(best)
            values[state] = best
        if not changed:
            return
