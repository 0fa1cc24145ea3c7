from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.budget import UNLIMITED
from rlnotes_agents.common.compiled.kernels import inlined, kernel
from rlnotes_agents.common.envs.models import TaskLike
from rlnotes_agents.common.exact.bellman import action_value, best_values, optimal_actions
from rlnotes_agents.common.exact.chains import Vector
from rlnotes_agents.common.exact.model_arrays import ModelArrays, arrays_of
from rlnotes_agents.common.exact.ties import NEGLIGIBLE, NEVER, break_ties
from rlnotes_agents.planning.engine.agent import Planner
from rlnotes_agents.planning.engine.undiscounted import undiscounted_action_values, walled_off_states
from rlnotes_envs import FiniteMDP
from rlnotes_envs.checks import flag, number

# Without a discount, sweeps need not converge. After this many, an exact solution says whether they would.
PATIENCE = 5000
# Values that agree within the tolerance tie, but a loose tolerance must not give any real value away.
WIDEST_TIE = 1e-10


def sweep(
    model: ModelArrays,
    states: NDArray[np.uint32],
    values: Vector,
    new_values: Vector,
    q: NDArray[np.float64],
    gamma: float,
    tolerance: float,
    largest: float,
) -> tuple[bool, float]:
    """V(s) ← max Q(s,·) for each state. Gives whether any value has moved, and the largest size of one."""
    is_moving = False
    for state in states:
        best, reward = -np.inf, np.inf
        for action in range(q.shape[1]):
            q[state, action] = value = action_value(model, values, state, action, gamma)
            if model.legal[state, action]:
                best, reward = max(best, value), min(reward, abs(model.expected_rewards[state, action]))
        is_moving |= has_moved(values[state], best, reward, tolerance, largest)
        new_values[state], largest = best, max(largest, abs(best))
    return is_moving, largest


@inlined
def has_moved(old: float, new: float, reward: float, tolerance: float, largest: float) -> bool:
    """The book's Δ > θ, as a share of the value, so that a far goal's tiny value still counts.

    The size of the state's smallest `reward` is added, since it may cancel the rest of the value. A value
    that shrinks may be on its way to 0, so there it is a share of the largest value so far.
    """
    size = largest if abs(new) < abs(old) else abs(new) + reward
    return abs(new - old) > tolerance * size + NEGLIGIBLE


compiled_sweep = kernel(sweep)


class ValueIteration(Planner):
    """Value iteration: sweep the optimality backup over all states.

    Q(s,a) = Σ p(s′,r|s,a)·(r + γ·V(s′));  V(s) = max Q(s,·)    (Sutton and Barto, section 4.4)

    :param tolerance: It has converged once a sweep changes no value by more than this share of it.
    :param in_place: Use each new value at once, and sweep backwards and forwards in turn, which converges
        sooner. Otherwise d sweeps look just d steps ahead. By default, it is in place only when `learn`
        is given no number.
    """

    saved_attributes = ()

    def __init__(
        self,
        policy: Any = "TabularPolicy",
        env: TaskLike | None = None,
        *,
        tolerance: float = 1e-11,
        in_place: bool | None = None,
        **kwargs: Any,
    ) -> None:
        self.tolerance, self.in_place = tolerance, in_place
        super().__init__(policy, env, **kwargs)

    def iterations(self, mdp: FiniteMDP) -> Iterator[bool]:
        in_place = self._total_timesteps >= UNLIMITED if self.in_place is None else self.in_place
        model, q, gamma, tolerance = arrays_of(mdp), self.q_table, float(self.gamma), float(self.tolerance)
        values, largest = best_values(mdp, q), 0.0
        if in_place and gamma < 1 and not values.any():
            values += least_value(mdp, gamma)
        # The book sweeps the nonterminal states. Those whose value would fall for ever unseen stay out too.
        is_left_out = mdp.final_states | (gamma == 1 and walled_off_states(mdp))
        q[is_left_out], values[is_left_out] = 0, 0
        q[mdp.final_states] = mdp.expected_rewards[mdp.final_states]
        states = np.flatnonzero(~is_left_out).astype(np.uint32)
        new_values = values if in_place else values.copy()
        orders = (states, states[::-1].copy() if in_place else states)
        run_sweep = compiled_sweep if self.compiled else sweep

        for n_sweeps in count(1):
            states = orders[n_sweeps % 2]
            is_moving, largest = run_sweep(model, states, values, new_values, q, gamma, tolerance, largest)
            values, new_values = new_values, values
            if is_moving:
                is_in_doubt = n_sweeps == PATIENCE
            else:
                never_ends = break_ties(mdp, q, min(10 * tolerance, WIDEST_TIE)) == NEVER
                is_in_doubt = values[never_ends].any()
            # Without a discount, a loop can keep up a value that no policy earns.
            if gamma == 1 and is_in_doubt:
                q[:], is_moving = undiscounted_action_values(mdp, optimal_actions(mdp, 1)), False
            yield not is_moving

    def _check_settings(self) -> None:
        super()._check_settings()
        number("tolerance", self.tolerance, 1e-14, 1)
        if self.in_place is not None:
            flag("in_place", self.in_place)


def least_value(mdp: FiniteMDP, gamma: float) -> float:
    """No V* is lower. From below, good news crosses a map in a few sweeps; from above, it waits for γ."""
    return float(min(best_values(mdp, mdp.expected_rewards).min(), 0) / (1 - gamma))
