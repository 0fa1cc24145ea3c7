"""One step of learning. Both drivers call these functions, which is why they give the same table."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.budget import Budget, progress_at
from rlnotes_agents.common.compiled.kernels import inlined
from rlnotes_agents.common.schedules import value_at
from rlnotes_agents.tabular.rules import NOT_CHOSEN, Agent, Index, Step, next_action, step_size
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
    progress = progress_at(rates.budget, timesteps, episodes)
    return value_at(rates.learning_rates, progress), value_at(rates.epsilons, progress)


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
    action = agent.next_actions[env]
    agent.next_actions[env] = NOT_CHOSEN
    agent.visits[state, action] += 1
    alpha = step_size(agent, learning_rate, state, action)
    reward = float(np.float64(np.float32(reward)))  # As a VecEnv rounds it.
    return Step(env, state, action, reward, next_state, terminated, truncated, alpha, epsilon, learning_rate)


@inlined
def close_step(agent: Agent, step: Step) -> bool:
    """Choose the next action, unless the rule did. False if the values have run away."""
    if not (step.terminated or step.truncated):
        next_action(agent, step)
    return bool(abs(agent.q[step.state, step.action]) < LARGEST_VALUE)


def failure(status: int, timestep: int, reward: float) -> Exception:
    if status == BAD_REWARD:
        return ValueError(
            f"The environment gave the reward {reward} at step {timestep:,}. A reward must be finite "
            "as a float32. The table is as it was before that step."
        )
    return FloatingPointError(
        f"The values diverged at step {timestep:,}. Lower the learning rate, or cap or replace any traces."
    )
