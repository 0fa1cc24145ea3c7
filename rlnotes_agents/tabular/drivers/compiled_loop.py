"""The loop that runs a rule against a model, without returning to Python."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.budget import last_tick, units_spent
from rlnotes_agents.common.compiled.kernels import inlined, kernel, read_only, record_type
from rlnotes_agents.common.compiled.randomness import draw_uniform
from rlnotes_agents.common.compiled.user_code import Compilable
from rlnotes_agents.tabular.drivers.starts import draw_start
from rlnotes_agents.tabular.drivers.stepping import (
    BAD_REWARD,
    DIVERGED,
    FINE,
    Rates,
    close_step,
    is_usable,
    open_step,
    rates_at,
)
from rlnotes_agents.tabular.rules import NOT_CHOSEN, Agent, Index, as_int, choose
from rlnotes_envs import FiniteMDP, sampling

pick, standard_normal = inlined(sampling.pick), inlined(sampling.standard_normal)

POSITION = record_type(
    ("state", np.uint32),
    ("row", np.uint32),
    ("length", np.int64),
    ("episode_return", np.float64),
    ("generator_function", np.uintp),
    ("generator_state", np.uintp),
    # For callbacks.
    ("last_outcome", np.int64),
    ("last_reward", np.float64),
)
FINISHED = record_type(
    ("env", np.int64), ("episode_return", np.float64), ("length", np.int64), ("timestep", np.int64)
)
TIMESTEPS, EPISODES, FAILED_ENV = range(3)


class TaskArrays(NamedTuple):
    """A FiniteMDP's arrays, and how its environment uses them."""

    offsets: NDArray[np.int64]
    cumulative: NDArray[np.float64]
    next_states: NDArray[np.uint32]
    rewards: NDArray[np.float64]
    reward_noise: NDArray[np.float32]
    terminated: NDArray[np.bool_]
    observations: NDArray[np.uint32]
    start_states: NDArray[np.intp]
    start_cumulative: NDArray[np.float64]
    exploring_starts: NDArray[np.intp]
    time_limit: int
    always_draws: bool
    """toy_text draws a number even where there is nothing to choose."""
    is_plain: bool
    """Each pair has one outcome, no number is ever drawn for it, and no states look alike."""


def arrays_of(
    mdp: FiniteMDP, exploring_starts: NDArray[np.intp], time_limit: int, always_draws: bool
) -> TaskArrays:
    arrays: list[Any] = [
        *(mdp.offsets, mdp.cumulative, mdp.next_states.view(np.uint32)),
        *(mdp.rewards, mdp.reward_noise, mdp.terminated, mdp.observations.view(np.uint32)),
        *(mdp.start_states, mdp.start_cumulative, exploring_starts),
    ]
    is_plain = mdp.is_deterministic and mdp.is_fully_observed and not always_draws
    return TaskArrays._make([*map(read_only, arrays), time_limit, always_draws, is_plain])


@inlined
def _uniform(position: Any) -> float:
    return draw_uniform(position.generator_function, position.generator_state)  # type: ignore[no-any-return]


@inlined
def _draw(
    task: TaskArrays, position: Any, cumulative: NDArray[np.float64], first: int, end: int
) -> np.uint64:
    if end - first == 1 and not task.always_draws:
        return np.uint64(first)
    return np.uint64(pick(cumulative, first, end, _uniform(position)))


@inlined
def _move(task: TaskArrays, position: Any, pair: np.uint64) -> tuple[np.uint64, float]:
    """The environment's step. Returns the outcome and the reward."""
    if task.is_plain:
        position.state = position.row = task.next_states[pair]
        return pair, task.rewards[pair]
    outcome = _draw(task, position, task.cumulative, task.offsets[pair], task.offsets[pair + np.uint64(1)])
    reward = task.rewards[outcome]
    if task.reward_noise[outcome] != 0:
        reward += task.reward_noise[outcome] * standard_normal(_uniform(position), _uniform(position))
    position.state = task.next_states[outcome]
    position.row = task.observations[position.state]
    return outcome, reward


@inlined
def _restart(task: TaskArrays, position: Any) -> None:
    position.state = task.start_states[
        _draw(task, position, task.start_cumulative, 0, len(task.start_states))
    ]
    position.row = task.observations[position.state]
    position.length, position.episode_return = 0, 0.0


@inlined
def _first_action(agent: Agent, task: TaskArrays, position: Any, epsilon: float) -> int:
    if len(task.exploring_starts):
        position.state, epsilon = draw_start(task.exploring_starts, agent.random_state), 1.0
        position.row = task.observations[position.state]
    return choose(agent, as_int(position.row), epsilon)


@cache
def compiled_loop(
    rule: Compilable, has_model: bool, n_actions: int = 0, has_masks: bool = False
) -> Callable[..., int]:
    """For any task or, a quarter quicker, for those with this many actions, over which it is unrolled."""
    update = rule.function

    def loop(
        agent: Agent,
        rates: Rates,
        task: TaskArrays,
        positions: NDArray[Any],
        finished: NDArray[Any],
        counters: NDArray[np.int64],
        end_timestep: int,
        end_episode: int,
    ) -> int:
        """Step all environments in turn, at least once, until either end. `finished` gets the episodes."""
        if n_actions and (agent.q.shape[1] != n_actions or agent.has_masks != has_masks):
            raise AssertionError
        n_envs = len(positions)
        timesteps, episodes = counters[TIMESTEPS], counters[EPISODES]
        first_episode, status = episodes, FINE
        learning_rate, epsilon = rates_at(rates, timesteps, episodes)
        next_tick = 0
        for env in range(n_envs):
            if agent.next_actions[env] == NOT_CHOSEN:
                agent.next_actions[env] = _first_action(agent, task, positions[env], epsilon)
        while status == FINE:
            if units_spent(rates.budget, timesteps, episodes) >= next_tick:
                learning_rate, epsilon = rates_at(rates, timesteps, episodes)
                next_tick = last_tick(rates.budget, timesteps, episodes) + rates.budget.tick
            for env in range(n_envs):
                position = positions[Index(env)]
                state = position.row
                pair = position.state * np.uint64(agent.q.shape[1]) + agent.next_actions[env]
                outcome, reward = _move(task, position, pair)
                position.last_outcome, position.last_reward = outcome, reward
                if not is_usable(reward):
                    status, counters[FAILED_ENV] = BAD_REWARD, env
                    break
                position.length += 1
                position.episode_return += reward
                terminated = task.terminated[outcome]
                truncated = position.length >= task.time_limit and not terminated
                step = open_step(
                    agent, env, state, reward, position.row, terminated, truncated, learning_rate, epsilon
                )
                update(agent, step)
                if not close_step(agent, step):
                    status, counters[FAILED_ENV] = DIVERGED, env
                    break
                if terminated or truncated:
                    episode = finished[Index(episodes - first_episode)]
                    episode.env, episode.timestep = env, timesteps + n_envs
                    episode.episode_return, episode.length = position.episode_return, position.length
                    episodes += 1
                    _restart(task, position)
                    agent.next_actions[env] = _first_action(agent, task, position, epsilon)
            else:
                timesteps += n_envs
                if timesteps >= end_timestep or episodes >= end_episode:
                    break
        counters[TIMESTEPS], counters[EPISODES] = timesteps, episodes
        return status

    return kernel(loop, variant=f"{rule.name}_{n_actions}_{has_masks}_{has_model}", cache=rule.is_shipped)
