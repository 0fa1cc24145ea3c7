"""One step of learning. Both drivers call these functions, which is why they give the same table."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.budget import Budget, learning_rate_progress_at, progress_at
from rlnotes_agents.common.compiled.kernels import inlined
from rlnotes_agents.common.schedules import value_at
from rlnotes_agents.tabular.memory.learned_model import Memory, remember
from rlnotes_agents.tabular.rules import NOT_CHOSEN, Agent, Index, Step, as_int, next_action, step_size
from rlnotes_envs.mdp import LARGEST_REWARD

FINE, BAD_REWARD, DIVERGED = 0, -1, -2
# Far beyond any true value, and far enough from infinity to stop while the table is still finite.
LARGEST_VALUE = 1e100


class Rates(NamedTuple):
    budget: Budget
    learning_rates: NDArray[np.float64]
    epsilons: NDArray[np.float64]


@inlined
def rates_at(rates: Rates, timesteps: int, episodes: int) -> tuple[float, float]:
    """The learning rate and ε."""
    learning_rate = value_at(
        rates.learning_rates, learning_rate_progress_at(rates.budget, timesteps, episodes)
    )
    return learning_rate, value_at(rates.epsilons, progress_at(rates.budget, timesteps, episodes))


@inlined
def is_usable(reward: float) -> bool:
    return abs(reward) <= LARGEST_REWARD


@inlined
def open_step(
    agent: Agent,
    env: int,
    state: Index,
    reward: float,
    next_state: Index,
    terminated: bool,
    truncated: bool,
    learning_rate: float,
    epsilon: float,
) -> Step:
    """Count the visit, and describe the step for the rule."""
    s, a, after = as_int(state), as_int(agent.next_actions[env]), as_int(next_state)
    agent.next_actions[env] = NOT_CHOSEN
    agent.visits[s, a] += 1
    alpha = step_size(agent, learning_rate, s, a)
    reward = float(np.float64(np.float32(reward)))  # As a VecEnv rounds it.
    return Step(env, s, a, reward, after, terminated, truncated, alpha, epsilon, learning_rate)


@inlined
def close_step(agent: Agent, step: Step) -> bool:
    """Choose the next action, unless the rule did. False if the values have run away."""
    if not (step.terminated or step.truncated):
        next_action(agent, step)
    value = agent.q[step.state, step.action]
    _remember_for_ties(agent.model, step, value)
    return bool(abs(value) < LARGEST_VALUE)


@inlined
def _remember_for_ties(model: Memory | None, step: Step, value: float) -> None:
    """Only a pair that promises a gain can lose it by going round in circles."""
    if model is not None:  # noqa: SIM102 - numba drops a branch on this test alone
        if value > 0:
            remember(model, step)


def failure(status: int, timestep: int, reward: float) -> Exception:
    if status == BAD_REWARD:
        return ValueError(
            f"The environment gave the reward {reward} at step {timestep:,}. A reward must be finite "
            "as a float32. The table is as it was before that step."
        )
    return FloatingPointError(
        f"The values diverged at step {timestep:,}. Lower the learning rate, or cap or replace any traces."
    )
