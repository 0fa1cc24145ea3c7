"""The Bellman backups over a task's model, and the optimal values that they lead to."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.compiled.kernels import kernel, read_only
from rlnotes_agents.common.exact.chains import Chain, Vector, values_of
from rlnotes_agents.common.policies.greedy import legal_values
from rlnotes_envs import FiniteMDP

# Without a discount a loop ties with real progress. This one breaks such ties and no more.
NEARLY_UNDISCOUNTED = 1 - 1e-9
RELATIVE_TOLERANCE = 1e-12
FIRST_SWEEPS = 200
# Smaller numbers lose their digits, and are slow to compute with.
NEGLIGIBLE = 1e-300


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


def improved(
    mdp: FiniteMDP,
    actions: NDArray[np.intp],
    q: NDArray[np.float64],
    values: Vector,
    errors: Vector | None = None,
) -> NDArray[np.intp]:
    """The greedy policy. An action stays unless it is beaten by more than rounding and `errors` explain."""
    q, states = legal_values(q, mdp.legal), np.arange(mdp.n_states)
    doubt = RELATIVE_TOLERANCE * abs(values) + (0 if errors is None else errors)
    margins = RELATIVE_TOLERANCE * abs(mdp.expected_rewards) + (mdp.transition_matrix @ doubt).reshape(
        q.shape
    )
    is_better = q - q[states, actions, None] > margins
    return np.where(is_better.any(axis=1), legal_values(q, is_better).argmax(axis=1), actions)


def optimal_actions(mdp: FiniteMDP, gamma: float) -> NDArray[np.intp]:
    """A best action for each state: policy iteration, with sweeps that carry news far between the solves."""
    gamma = min(gamma, NEARLY_UNDISCOUNTED)
    values, n_sweeps, tried = np.zeros(mdp.n_states), FIRST_SWEEPS, set()
    while True:
        sweeps = Sweeps(mdp, values, in_place=True, q=np.empty(mdp.legal.shape))
        for _ in range(n_sweeps):
            if not sweeps.sweep(gamma, RELATIVE_TOLERANCE):
                break
        actions = legal_values(sweeps.q, mdp.legal).argmax(axis=1)
        values = policy_values(mdp, as_probabilities(actions, mdp.n_actions), gamma)
        digest = hashlib.sha256(actions.tobytes()).digest()
        # A policy comes back only where rounding decides between equals.
        if digest in tried or np.array_equal(
            improved(mdp, actions, action_values(mdp, values, gamma), values), actions
        ):
            return np.asarray(actions)
        tried.add(digest)
        n_sweeps = min(2 * n_sweeps, max(mdp.n_states, FIRST_SWEEPS))


class Sweeps:
    """The optimality backup, over all states again and again. Each sweep also fills `q`."""

    def __init__(self, mdp: FiniteMDP, values: Vector, in_place: bool, q: NDArray[np.float64]) -> None:
        self.q, self._backwards, self._in_place, self._largest = q, in_place, in_place, 0.0
        self.values, self._spare = values, values if in_place else values.copy()
        arrays = (mdp.offsets, mdp.probabilities, mdp.next_states.view(np.uint32), mdp.terminated)
        self._model = tuple(map(read_only, (*arrays, mdp.expected_rewards, mdp.legal)))

    def sweep(self, gamma: float, tolerance: float) -> bool:
        """Whether any value changed by more than this share of it.

        One that shrinks may be on its way to 0, so its change is measured against the largest value so far.
        """
        tolerances = (tolerance, tolerance * self._largest)
        is_moving, largest = _sweep(
            self._model, self.values, self._spare, self.q, float(gamma), tolerances, self._backwards
        )
        self._largest = max(self._largest, largest)
        self.values, self._spare = self._spare, self.values
        self._backwards = self._in_place and not self._backwards
        return is_moving


@kernel
def _sweep(
    model: Any,
    old: Vector,
    new: Vector,
    q: NDArray[np.float64],
    gamma: float,
    tolerances: tuple[float, float],
    backwards: bool,
) -> tuple[bool, float]:
    offsets, probabilities, next_states, terminated, rewards, legal = model
    (n_states, n_actions), is_moving, largest = q.shape, False, 0.0
    for index in range(n_states):
        state = np.uint32(n_states - 1 - index if backwards else index)
        best, size = -np.inf, 0.0
        for action in range(n_actions):
            pair, future = np.uint64(state * n_actions + action), 0.0
            for outcome in range(np.uint64(offsets[pair]), np.uint64(offsets[pair + np.uint64(1)])):
                future += 0.0 if terminated[outcome] else probabilities[outcome] * old[next_states[outcome]]
            q[state, action] = value = rewards[state, action] + gamma * future
            if legal[state, action] and value > best:
                best, size = value, abs(rewards[state, action]) + abs(future)
        slack = tolerances[1] if abs(best) < abs(old[state]) else NEGLIGIBLE
        is_moving |= abs(best - old[state]) > tolerances[0] * size + slack
        new[state], largest = best, max(largest, abs(best))
    return is_moving, largest
