"""The Bellman equations and their exact solutions, for checking homework.

`env` is an environment with a model, its id, or a FiniteMDP. Q is −∞ where an action is forbidden. At γ = 1 a
value may be infinite.
"""

import reprlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rlnotes_agents.common.envs.models import TaskLike, as_env, model_of
from rlnotes_agents.common.exact import bellman
from rlnotes_agents.common.exact.chains import Chain, Vector, gains_of
from rlnotes_agents.common.exact.evaluation import DISCOUNT_FOR_AVERAGE_REWARD, policy_of
from rlnotes_agents.common.policies.greedy import legal_values
from rlnotes_agents.common.policies.predicting import check_spaces
from rlnotes_envs import FiniteMDP
from rlnotes_envs.checks import number, one_of
from rlnotes_envs.mdp import PROBABILITY_TOLERANCE


def backup(env: TaskLike, values: ArrayLike, gamma: float) -> NDArray[np.float64]:
    """Q(s,a) = Σ p(s′,r|s,a)·(r + γ·V(s′)), for any V. Its maximum over a is one sweep of value iteration."""
    mdp, given = model_of(env), np.asarray(values, np.float64)
    if given.shape != (mdp.n_states,):
        raise ValueError(
            f"values must be {mdp.n_states} numbers, one for each state, not shaped {given.shape}."
        )
    with np.errstate(invalid="ignore"):
        return legal_values(bellman.action_values(mdp, given, number("gamma", gamma, 0, 1)), mdp.legal)


def policy_values(env: TaskLike, policy: Any, gamma: float) -> Vector:
    """V of a policy: "uniform", an agent, or for each observation an action or a row of probabilities."""
    mdp = model_of(env)
    return bellman.policy_values(mdp, _probabilities(mdp, policy), number("gamma", gamma, 0, 1))


def policy_action_values(env: TaskLike, policy: Any, gamma: float) -> NDArray[np.float64]:
    """Q of a policy, which is given as to `policy_values`."""
    mdp = model_of(env)
    return backup(mdp, policy_values(mdp, policy, gamma), gamma)


def optimal_policy(env: TaskLike, gamma: float) -> NDArray[np.intp]:
    """A best action for each state."""
    return bellman.optimal_actions(model_of(env), number("gamma", gamma, 0, 1))


def optimal_values(env: TaskLike, gamma: float) -> Vector:
    """V*."""
    mdp = model_of(env)
    return bellman.policy_values(
        mdp, bellman.as_probabilities(optimal_policy(mdp, gamma), mdp.n_actions), gamma
    )


def optimal_action_values(env: TaskLike, gamma: float) -> NDArray[np.float64]:
    """Q*."""
    mdp = model_of(env)
    return backup(mdp, optimal_values(mdp, gamma), gamma)


def best_average_reward(env: TaskLike) -> float:
    """The most that a step can pay in the long run, from the start. It is 0 where every episode ends."""
    mdp = model_of(env)
    best = bellman.as_probabilities(optimal_policy(mdp, DISCOUNT_FOR_AVERAGE_REWARD), mdp.n_actions)
    return float(mdp.start @ gains_of(Chain.of(mdp, best)))


def _probabilities(mdp: FiniteMDP, policy: Any) -> NDArray[np.float64]:
    if hasattr(policy, "predict"):
        check_spaces(policy, as_env(mdp))
        return policy_of(policy, mdp, deterministic=True)
    if isinstance(policy, str):
        one_of("policy", policy, ("uniform",), besides="an array, an agent")
        return np.asarray(mdp.legal / mdp.legal.sum(axis=1, keepdims=True))
    shape = (mdp.n_observations, mdp.n_actions)
    wanted = f"A policy here is {shape[0]} actions, or probabilities shaped {shape}"
    try:
        given = np.asarray(policy)
    except ValueError:
        raise ValueError(f"{wanted}, and these rows differ in length.") from None
    if given.dtype.kind not in "biuf":
        raise ValueError(f"{wanted}, not {reprlib.repr(policy)}.")
    if given.shape not in (shape[:1], shape):
        raise ValueError(f"{wanted}, not an array shaped {given.shape}.")
    rows = bellman.as_probabilities(given, mdp.n_actions) if given.ndim == 1 else given.astype(np.float64)
    is_valid = (rows >= 0).all(axis=1) & (abs(rows.sum(axis=1) - 1) <= PROBABILITY_TOLERANCE)
    if not is_valid.all():
        wanted = (
            f"an action from 0 to {shape[1] - 1}" if given.ndim == 1 else "probabilities that add up to 1"
        )
        raise ValueError(
            f"In state {is_valid.argmin()}, the policy needs {wanted}, not {given[is_valid.argmin()]}."
        )
    return np.asarray((rows / rows.sum(axis=1, keepdims=True))[mdp.observations])
