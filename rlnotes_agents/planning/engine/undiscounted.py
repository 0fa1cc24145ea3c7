"""At γ = 1 a value can be infinite, which a table cannot hold."""

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.exact.bellman import action_values, as_probabilities, best_values, policy_values
from rlnotes_agents.common.exact.chains import states_reached
from rlnotes_agents.common.exact.ties import break_ties, leads_to
from rlnotes_agents.common.policies.greedy import legal_values
from rlnotes_envs import FiniteMDP


class UnboundedError(ValueError):
    """Without a discount, some values are not finite."""


def walled_off_states(mdp: FiniteMDP) -> NDArray[np.bool_]:
    """Those that no episode comes to, and from which one may have to pay for every step without end."""
    is_hopeless = ~leads_to(mdp, best_values(mdp, mdp.expected_rewards) >= 0, or_an_end=True)
    is_hopeless[states_reached(mdp)] = False
    return leads_to(mdp, is_hopeless)


def undiscounted_action_values(mdp: FiniteMDP, best_actions: NDArray[np.intp]) -> NDArray[np.float64]:
    """Q, with these actions greedy. An unbounded value is an error, or 0 where no episode comes."""
    values = policy_values(mdp, as_probabilities(best_actions, mdp.n_actions), 1)
    is_unbounded, reached = ~np.isfinite(values), states_reached(mdp)
    if is_unbounded[reached].any():
        state = reached[is_unbounded[reached].argmax()]
        fates = {np.inf: "grow without bound", -np.inf: "fall without bound"}
        raise UnboundedError(
            f"At gamma=1 the values {fates.get(values[state], 'have no limit')}: from state {state}, the "
            "best policy may never end. Use a gamma below 1, or see best_average_reward()."
        )
    q = action_values(mdp, np.where(is_unbounded, 0.0, values), 1)
    break_ties(mdp, q)
    prefer(mdp, q, best_actions)[leads_to(mdp, is_unbounded)] = 0
    return q


def prefer(mdp: FiniteMDP, q: NDArray[np.float64], actions: NDArray[np.intp]) -> NDArray[np.float64]:
    """Make these the greedy actions of `q`, where a loop has beaten them by a rounding error or by noise."""
    outranked = np.flatnonzero(legal_values(q, mdp.legal).argmax(axis=1) != actions)
    q[outranked, actions[outranked]] = np.nextafter(best_values(mdp, q)[outranked], np.inf)
    return q
