"""The Bellman backups over a task's model, and the optimal values that they lead to."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.compiled.kernels import inlined, kernel
from rlnotes_agents.common.exact.chains import Chain, Vector, states_reached, values_of
from rlnotes_agents.common.exact.model_arrays import ModelArrays, arrays_of, outcomes
from rlnotes_agents.common.exact.ties import NEGLIGIBLE, RELATIVE_TOLERANCE, break_ties
from rlnotes_agents.common.policies.greedy import legal_values
from rlnotes_envs import FiniteMDP

# Without a discount, all policies that never end can be equally bad. This one ranks them, and no more.
NEARLY_UNDISCOUNTED = 1 - 1e-9
# On a large map, a solve costs about as much as this many sweeps.
SWEEPS_PER_SOLVE = 200


def action_values(mdp: FiniteMDP, values: Vector, gamma: float) -> NDArray[np.float64]:
    """Q(s,a) = Σ p(s′,r|s,a)·(r + γ·V(s′))."""
    return np.asarray(
        mdp.expected_rewards + gamma * (mdp.transition_matrix @ values).reshape(mdp.legal.shape)
    )


@inlined
def action_value(model: ModelArrays, values: Vector, state: int, action: int, gamma: float) -> float:
    """One entry of `action_values`. After an end, nothing follows."""
    future = 0.0
    for outcome in outcomes(model, state, action):
        if not model.terminated[outcome]:
            future += model.probabilities[outcome] * values[model.next_states[outcome]]
    return model.expected_rewards[state, action] + gamma * future  # type: ignore[no-any-return]


def best_values(mdp: FiniteMDP, q: NDArray[np.float64]) -> Vector:
    """V(s) = max Q(s,·), over the legal actions. NumPy reduces long rows far quicker than short ones."""
    return np.asarray(np.ascontiguousarray(legal_values(q, mdp.legal).T).max(axis=0))


def policy_values(mdp: FiniteMDP, policy: NDArray[np.float64], gamma: float) -> Vector:
    """V of the policy with these probabilities for each state and action."""
    return values_of(Chain.of(mdp, policy), gamma)


def as_probabilities(actions: NDArray[np.intp], n_actions: int) -> NDArray[np.float64]:
    return np.asarray(actions[:, None] == np.arange(n_actions), np.float64)


def improved(
    mdp: FiniteMDP,
    actions: NDArray[np.intp],
    q: NDArray[np.float64],
    values: Vector,
    errors: Vector | float = 0.0,
) -> NDArray[np.intp]:
    """The greedy policy. An action stays unless it is beaten by more than rounding and `errors` explain."""
    q, states = legal_values(q, mdp.legal), np.arange(mdp.n_states)
    doubt = RELATIVE_TOLERANCE * abs(values) + errors
    margins = RELATIVE_TOLERANCE * abs(mdp.expected_rewards) + (mdp.transition_matrix @ doubt).reshape(
        q.shape
    )
    is_better = q - q[states, actions, None] > margins + 1000 * NEGLIGIBLE
    return np.where(is_better.any(axis=1), legal_values(q, is_better).argmax(axis=1), actions)


def digest_of(actions: NDArray[np.intp]) -> bytes:
    """For telling whether a policy has come up before, as it does where rounding decides between equals."""
    return hashlib.sha256(actions.tobytes()).digest()


def optimal_actions(mdp: FiniteMDP, gamma: float) -> NDArray[np.intp]:
    """A best action for each state: policy iteration, with sweeps that carry news far between the solves."""
    gamma, q, tried = float(min(gamma, NEARLY_UNDISCOUNTED)), np.zeros(mdp.legal.shape), set()
    # The first policy heads for an end. Two sweeps run out from there and back, however the way winds. The
    # rest go by number, which is quicker in memory.
    outwards = np.argsort(break_ties(mdp, q), kind="stable").astype(np.uint32)
    by_number, model = np.arange(mdp.n_states, dtype=np.uint32), arrays_of(mdp)
    orders = [outwards, outwards[::-1].copy(), *[by_number, by_number[::-1].copy()] * (SWEEPS_PER_SOLVE // 2)]
    actions = legal_values(q, mdp.legal).argmax(axis=1)
    while digest_of(actions) not in tried:
        tried.add(digest_of(actions))
        values = policy_values(mdp, as_probabilities(actions, mdp.n_actions), gamma)
        q = action_values(mdp, values, gamma)
        if np.array_equal(improved(mdp, actions, q, values), actions):
            break
        for states in orders:
            if not _raise_values(model, states, values, gamma):
                break
        actions = improved(mdp, actions, action_values(mdp, values, gamma), values)
    break_ties(mdp, q)
    return np.asarray(legal_values(q, mdp.legal).argmax(axis=1))


@kernel
def _raise_values(model: ModelArrays, states: Any, values: Vector, gamma: float) -> bool:
    """The optimality backup in place, for values that are a policy's or better. Whether any rose."""
    has_risen = False
    for state in states:
        best = values[state]
        for action in range(model.legal.shape[1]):
            if model.legal[state, action]:
                best = max(best, action_value(model, values, state, action, gamma))
        has_risen |= best - values[state] > RELATIVE_TOLERANCE * abs(best) + NEGLIGIBLE
        values[state] = best
    return has_risen


def best_episode_return(mdp: FiniteMDP, time_limit: int | None, most_sweeps: int) -> float | None:
    """The best mean return, undiscounted and within the time limit. None if it takes more sweeps to tell."""
    # The values of walled-off cells may fall for ever.
    values, matters = np.zeros(mdp.n_states), states_reached(mdp)
    for n_steps in range(1, most_sweeps + 1):
        before, values = values, best_values(mdp, action_values(mdp, values, 1))
        if n_steps == time_limit or abs(values - before)[matters].max() < 1e-9:
            return float(mdp.start @ values)
    return None
