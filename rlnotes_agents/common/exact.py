"""Score an agent exactly, from the task's model."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from stable_baselines3.common.type_aliases import GymEnv

from rlnotes_agents.common.bellman import as_probabilities, optimal_actions
from rlnotes_agents.common.chains import Chain, Vector, gains_of, reachable, return_within, values_of
from rlnotes_agents.common.known_tasks import UnknownTaskError, task_of
from rlnotes_agents.common.predicting import check_spaces, environment_for, probabilities_of
from rlnotes_envs import FiniteMDP
from rlnotes_envs.checks import number

# A network has a one-hot input for each observation, so a batch takes this many numbers.
NUMBERS_PER_BATCH = 20_000_000
# The best policy at a discount this close to 1 has the best average reward.
DISCOUNT_FOR_AVERAGE_REWARD = 1 - 1e-7


class ExactScore(NamedTuple):
    value: float
    """The expected return from the start, discounted, with no time limit; or the average reward."""
    optimal: float
    """The best value that an agent which sees the true state can have."""
    regret: float
    """`optimal` − `value`."""
    episode_return: float
    """The expected return, undiscounted and within the time limit: what `evaluate_policy` estimates."""


def evaluate_exact(
    model: Any, env: GymEnv | str | None = None, gamma: float | None = None, deterministic: bool = True
) -> ExactScore:
    """Score any agent, SB3's own included, on a task that has a model. Nothing is sampled or stepped.

    :param env: One of our tasks, or Gymnasium's FrozenLake, CliffWalking or Taxi. By default the agent's own.
    :param gamma: The discount; by default the agent's.
    :param deterministic: Scores the greedy policy. False scores the one that explores.
    """
    env = environment_for(model, env)
    try:
        mdp, time_limit = task_of(env)
    except UnknownTaskError as reason:
        raise UnknownTaskError(
            f"This environment cannot be scored exactly, because {reason}. Use SB3's evaluate_policy()."
        ) from None
    check_spaces(model, env)
    chain, start = _from_start(mdp, policy_of(model, mdp, deterministic))
    worth: Callable[[Chain], Vector]
    if gamma is None and getattr(model, "average_reward", False):
        gamma, worth = DISCOUNT_FOR_AVERAGE_REWARD, gains_of
    else:
        gamma = number("gamma", getattr(model, "gamma", None) if gamma is None else gamma, 0, 1)
        worth = partial(values_of, gamma=gamma)
    value = _at_start(worth(chain), start)
    best_chain, best_start = _from_start(mdp, as_probabilities(optimal_actions(mdp, gamma), mdp.n_actions))
    optimal = _at_start(worth(best_chain), best_start)
    # Two best policies have the same value, but not the same rounding errors.
    regret = 0.0 if math.isclose(value, optimal, rel_tol=1e-11) else optimal - value
    episode_return = (
        return_within(chain, start, time_limit) if time_limit else _at_start(values_of(chain, 1), start)
    )
    return ExactScore(value, optimal, regret, episode_return)


def policy_of(model: Any, mdp: FiniteMDP, deterministic: bool) -> Vector:
    observations = np.arange(mdp.n_observations)
    n_batches = 1 if hasattr(model, "q_table") else math.ceil(mdp.n_observations**2 / NUMBERS_PER_BATCH)
    policy = np.concatenate(
        [
            probabilities_of(model, batch, mdp.legal_by_observation[batch], deterministic)
            for batch in np.array_split(observations, min(n_batches, len(observations)))
        ]
    )
    return np.asarray((policy / policy.sum(axis=1, keepdims=True))[mdp.observations])


def _from_start(mdp: FiniteMDP, policy: Vector) -> tuple[Chain, Vector]:
    """The chain over the states that the policy can come to, and where it starts."""
    chain = Chain.of(mdp, policy)
    states = reachable(chain.transitions, mdp.start > 0)
    return chain.part(states), mdp.start[states]


def _at_start(values: Vector, start: Vector) -> float:
    with np.errstate(invalid="ignore"):
        return float(start[start > 0] @ values[start > 0])
