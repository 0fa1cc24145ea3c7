"""Learn from any environment, a step at a time."""

import copy
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import unwrap_vec_normalize

from rlnotes_agents.common.base_agent import BLOCK_SECONDS
from rlnotes_agents.common.compiled.kernels import entry_point, kernel
from rlnotes_agents.common.compiled.user_code import Compilable
from rlnotes_agents.common.envs.models import certain_task, inner_envs
from rlnotes_agents.common.envs.vec_env import Info, VecEnvStepper, batched, fingerprinter, store_mask
from rlnotes_agents.common.tables.rows import SparseRows
from rlnotes_agents.tabular.drivers.run import Run
from rlnotes_agents.tabular.drivers.starts import draw_start, place
from rlnotes_agents.tabular.drivers.stepping import (
    BAD_REWARD,
    DIVERGED,
    Rates,
    close_step,
    failure,
    is_usable,
    open_step,
    rates_at,
)
from rlnotes_agents.tabular.rules import Agent, Index, choose

# Only their types count: the counters, the environment, the state, the reward, the next state, and two flags.
_EXAMPLE_ARGUMENTS = (0, 0, 0, 0, 0.0, 0, True, True)


@dataclass(slots=True)
class Position:
    row: int
    action: int
    first_observation: Any
    length: int = 0
    episode_return: float = 0.0


@cache
def _kernels(rule: Compilable, is_plain_python: bool) -> tuple[Callable[..., int], Callable[..., int]]:
    update = rule.function

    def first_action(
        agent: Agent, rates: Rates, timesteps: int, episodes: int, env: int, state: int, explores: bool
    ) -> int:
        epsilon = 1.0 if explores else rates_at(rates, timesteps, episodes)[1]
        agent.next_actions[env] = choose(agent, state, epsilon)
        return int(agent.next_actions[env])

    def learn_from(
        agent: Agent,
        rates: Rates,
        timesteps: int,
        episodes: int,
        env: int,
        state: int,
        reward: float,
        next_state: int,
        terminated: bool,
        truncated: bool,
    ) -> int:
        """Returns the next action, or a negative status."""
        if not is_usable(reward):
            return BAD_REWARD
        learning_rate, epsilon = rates_at(rates, timesteps, episodes)
        step = open_step(
            agent, env, Index(state), reward, Index(next_state), terminated, truncated, learning_rate, epsilon
        )
        update(agent, step)
        return int(np.int64(agent.next_actions[env])) if close_step(agent, step) else DIVERGED

    if is_plain_python:
        return first_action, learn_from
    return (
        kernel(first_action, variant=rule.name, cache=rule.is_shipped),
        kernel(learn_from, variant=rule.name, cache=rule.is_shipped),
    )


class StepwiseDriver:
    """Callbacks see every step, and each episode is a rollout."""

    def __init__(self, run: Run) -> None:
        model = run.model
        self._run = run
        self._stepper = VecEnvStepper(run.venv)
        rows = model.policy.rows
        self._is_sparse = isinstance(rows, SparseRows)
        self._row_of = rows.add if isinstance(rows, SparseRows) else rows.of_one
        self._normalizer = unwrap_vec_normalize(run.venv)
        space = model.action_space
        self._actions = list(np.arange(space.start, space.start + space.n))
        self._bound_agent: Agent | None = None
        # The agent is told of these only when somebody may look.
        self._timesteps, self._episodes = model.num_timesteps, model.num_episodes

    def begin_episodes(self) -> None:
        model, firsts = self._run.model, self._stepper.reset()
        if all(self._stepper.mask(index, info) is None for index, (_, info) in enumerate(firsts)):
            masks = model.policy.mask_table
            masks[~masks] = True  # They were another environment's.
        positions: list[Position] = []
        self._run.begin_episodes(StepwiseDriver, positions)
        self._run.make_room()
        positions += [self._begin_episode(index, *first) for index, first in enumerate(firsts)]
        model.last_observations = batched(
            model.observation_space, [position.first_observation for position in positions]
        )

    def advance(self, end_timestep: int, end_episode: int) -> bool:
        run = self._run
        is_watched = not run.scheduler.is_idle
        deadline = time.perf_counter() + BLOCK_SECONDS
        try:
            while True:
                run.scheduler.begin_rollout()
                seen: list[tuple[Any, ...]] | None = [] if is_watched else None
                self._step_all(seen)
                if seen is not None and not self._call_back(seen):
                    return False
                finished = self._timesteps >= end_timestep or self._episodes >= end_episode
                if finished or time.perf_counter() > deadline:
                    return True
        finally:
            run.model.set_counters(run.budget, self._timesteps, self._episodes)

    def _step_all(self, seen: list[tuple[Any, ...]] | None) -> None:
        """Step each environment and learn from it. `seen` gets what the VecEnv would have returned."""
        run, model, positions = self._run, self._run.model, self._run.episodes.positions
        if self._is_sparse:
            run.make_room()
        if run.agent is not self._bound_agent:
            self._bound_agent = run.agent
            _, learn_from = _kernels(run.rule, run.is_plain_python)
            self._learn = entry_point(learn_from, run.agent, run.rates, *_EXAMPLE_ARGUMENTS)
        timesteps, episodes, n_done = self._timesteps, self._episodes, 0
        originals = None
        if not self._stepper.are_direct:
            self._stepper.send([self._actions[position.action] for position in positions])
            originals = self._normalizer and self._normalizer.get_original_reward()
        for index, env in enumerate(self._stepper.envs):
            position = positions[index]
            action = self._actions[position.action]
            observation, reward, terminated, truncated, info = env.step(action)
            reward, truncated, row = float(reward), truncated and not terminated, self._row_of(observation)
            if not terminated and (mask := self._stepper.mask(index, info, truncated)) is not None:
                store_mask(mask, run.agent.legal[row], may_be_empty=truncated)
            position.action = self._learn(
                run.agent,
                run.rates,
                timesteps,
                episodes,
                index,
                position.row,
                reward,
                row,
                terminated,
                truncated,
            )
            if position.action < 0:
                raise failure(position.action, timesteps + index + 1, reward)
            position.row = row
            position.length += 1
            position.episode_return += reward if originals is None else originals.item(index)
            if seen is not None:
                # The environment may go on to change its info in place.
                info = {
                    name: copy.copy(value) if type(value) is np.ndarray else value
                    for name, value in info.items()
                }
                info |= {"TimeLimit.truncated": bool(truncated)}
            if terminated or truncated:
                n_done += 1
                info = info if seen is not None else {**info, "TimeLimit.truncated": bool(truncated)}
                model.note_episode(position.episode_return, position.length, timesteps + len(positions), info)
                if seen is not None:
                    info["terminal_observation"] = copy.deepcopy(observation)
                positions[index] = self._begin_episode(index, *env.reset())
                observation = positions[index].first_observation
            if seen is not None:
                seen.append((action, observation, reward, terminated or truncated, info))
        self._timesteps, self._episodes = timesteps + len(positions), episodes + n_done

    def _begin_episode(self, index: int, observation: Any, info: Info) -> Position:
        run, row = self._run, self._row_of(observation)
        if (mask := self._stepper.mask(index, info)) is not None:
            store_mask(mask, run.agent.legal[row])
        if explores := len(run.starts) > 0:
            state = int(draw_start(run.starts, run.agent.random_state))
            place(inner_envs(run.venv)[index].unwrapped, state)
            row = observation = self._observations.item(state)
        timesteps, episodes = self._timesteps, self._episodes
        first_action, _ = _kernels(run.rule, run.is_plain_python)
        return Position(
            row, first_action(run.agent, run.rates, timesteps, episodes, index, row, explores), observation
        )

    @cached_property
    def _observations(self) -> NDArray[np.int32]:
        return certain_task(self._run.venv).mdp.observations

    @cached_property
    def _fingerprint(self) -> Callable[[], list[Any]]:
        return fingerprinter(self._run.venv)

    def _call_back(self, seen: list[tuple[Any, ...]]) -> bool:
        run, model = self._run, self._run.model
        model.set_counters(run.budget, self._timesteps, self._episodes)
        actions, observations, rewards, dones, infos = zip(*seen, strict=True)
        # An evaluation on the training environment leaves it in the midst of another episode.
        before = self._fingerprint()
        going_on = run.call_back(
            {
                "actions": np.array(actions),
                "new_obs": batched(model.observation_space, observations),
                "rewards": np.array(rewards, np.float32),
                "dones": np.array(dones, np.bool_),
                "infos": list(infos),
            }
        )
        if self._fingerprint() != before:
            self.begin_episodes()
        if any(dones):
            run.scheduler.end_rollout()
        return going_on
