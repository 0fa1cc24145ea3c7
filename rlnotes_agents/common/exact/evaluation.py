"""Score an agent exactly, from the task's model."""

import hashlib
import math
import warnings
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from rlnotes_agents.common.envs.models import TaskLike, UnknownTaskError, find_task, has_estimated_start
from rlnotes_agents.common.exact.bellman import as_probabilities, optimal_actions
from rlnotes_agents.common.exact.chains import (
    Chain,
    Vector,
    gains_of,
    states_reached,
    values_of,
)
from rlnotes_agents.common.exact.finite_horizon import return_within
from rlnotes_agents.common.policies.predicting import (
    check_spaces,
    environment_for,
    mask_argument,
    probabilities_of,
)
from rlnotes_envs import FiniteMDP
from rlnotes_envs.checks import number

# A network has a one-hot input for each observation, so a batch takes this many numbers.
NUMBERS_PER_BATCH = 20_000_000
# The best policy at a discount this close to 1 has the best average reward.
DISCOUNT_FOR_AVERAGE_REWARD = 1 - 1e-7
MOST_ANSWERS = 10_000

_answers: dict[Hashable, Any] = {}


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
    model: Any, env: TaskLike | None = None, gamma: float | None = None, deterministic: bool = True
) -> ExactScore:
    """Score any agent, SB3's own included, on a task that has a model. Nothing is sampled.

    :param env: An environment with a model, its id, or a FiniteMDP. By default the agent's own.
    :param gamma: The discount; by default the agent's.
    :param deterministic: Scores the greedy policy. False scores the one that explores.
    """
    env = environment_for(model, env)
    try:
        mdp, time_limit = find_task(env)
    except UnknownTaskError as reason:
        raise UnknownTaskError(
            f"This environment cannot be scored exactly, because {reason}. Use SB3's evaluate_policy()."
        ) from None
    check_spaces(model, env)
    if has_estimated_start(mdp):
        warnings.warn(
            "This environment starts at random and has no initial_state_distrib, so the score weighs each "
            "start by how often reset() gave it. Add that attribute for an exact score.",
            stacklevel=2,
        )
    if gamma is None and getattr(model, "average_reward", False):
        discount = None
    else:
        discount = number("gamma", getattr(model, "gamma", None) if gamma is None else gamma, 0, 1)
    policy = policy_of(model, mdp, deterministic)
    states = states_reached(mdp, policy)
    behaviour = hashlib.sha256(states.tobytes() + policy[states].tobytes()).digest()
    return _remembered(
        (mdp.digest, discount, time_limit, behaviour), lambda: _score(mdp, policy, discount, time_limit)
    )


def _score(mdp: FiniteMDP, policy: Vector, gamma: float | None, time_limit: int | None) -> ExactScore:
    """:param gamma: None for the average reward."""

    def worth(chain: Chain, start: Vector) -> float:
        return _at_start(gains_of(chain) if gamma is None else values_of(chain, gamma), start)

    def best_worth() -> float:
        actions = optimal_actions(mdp, DISCOUNT_FOR_AVERAGE_REWARD if gamma is None else gamma)
        return worth(*_from_start(mdp, as_probabilities(actions, mdp.n_actions)))

    chain, start = _from_start(mdp, policy)
    value, optimal = worth(chain, start), _remembered((mdp.digest, gamma), best_worth)
    # Two best policies have the same value, but not the same rounding errors.
    regret = 0.0 if math.isclose(value, optimal, rel_tol=1e-11) else optimal - value
    episode_return = (
        return_within(chain, start, time_limit) if time_limit else _at_start(values_of(chain, 1), start)
    )
    return ExactScore(value, optimal, regret, episode_return)


def _remembered[Answer](question: Hashable, work: Callable[[], Answer]) -> Answer:
    """Hundreds of seeds share one optimum, and end with a handful of policies."""
    if (answer := _answers.get(question)) is None:
        if len(_answers) >= MOST_ANSWERS:
            _answers.clear()
        answer = _answers[question] = work()
    return answer


def policy_of(model: Any, mdp: FiniteMDP, deterministic: bool) -> Vector:
    """The chance of each action in each state."""
    observations = np.arange(mdp.n_observations)
    _, hidden_state = model.predict(
        observations[:1], deterministic=True, **mask_argument(model, mdp.legal_by_observation[:1])
    )
    if hidden_state is not None:
        raise UnknownTaskError(
            f"{type(model).__name__} has a recurrent policy, whose action depends on the episode so far and "
            "not on the observation alone, so it cannot be scored exactly. Use SB3's evaluate_policy()."
        )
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
    states = states_reached(mdp, policy)
    return Chain.of(mdp, policy).part(states), mdp.start[states]


def _at_start(values: Vector, start: Vector) -> float:
    with np.errstate(invalid="ignore"):
        return float(start[start > 0] @ values[start > 0])
