"""Learn from any environment, a step at a time."""

import copy
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.base_agent import BLOCK_SECONDS
from rlnotes_agents.common.compiled.kernels import entry_point, kernel
from rlnotes_agents.common.compiled.user_code import Compilable
from rlnotes_agents.common.envs.models import inner_envs, task_of
from rlnotes_agents.common.envs.vec_env import Info, VecEnvStepper, batched, fingerprinter, store_mask
from rlnotes_agents.tabular.rules import Agent, Index, choose
from rlnotes_agents.tabular.run import Run
from rlnotes_agents.tabular.starts import draw_start, place
from rlnotes_agents.tabular.stepping import (
    BAD_REWARD,
    DIVERGED,
    Rates,
    close_step,
    failure,
    is_usable,
    open_step,
    rates_at,
)

# Only their types count: the counters, the environment, the state, the reward, the next state, and two flags.
_EXAMPLE_ARGUMENTS = (0, 0, 0, 0, 0.0, 0, True, True)


@dataclass(slots=True)
class Lane:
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
        agent.next_actions[env] = choose(agent, Index(state), epsilon)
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
        self._lanes = VecEnvStepper(run.venv)
        self._row_of = model.policy.rows.of_one
        self._masks = model.policy.mask_table
        space = model.action_space
        self._actions = list(np.arange(space.start, space.start + space.n))
        self._bound_agent: Agent | None = None

    def begin_episodes(self) -> None:
        model, firsts = self._run.model, self._lanes.reset()
        if all(self._lanes.mask(index, info) is None for index, (_, info) in enumerate(firsts)):
            self._masks[~self._masks] = True  # They were another environment's.
        lanes: list[Lane] = []
        self._run.begin_episodes(StepwiseDriver, lanes)
        lanes += [self._new_lane(index, *first) for index, first in enumerate(firsts)]
        model._last_obs = batched(model.observation_space, [lane.first_observation for lane in lanes])

    def advance(self, end_timestep: int, end_episode: int) -> bool:
        run, model = self._run, self._run.model
        is_watched = not run.scheduler.is_idle
        deadline = time.perf_counter() + BLOCK_SECONDS
        while True:
            run.scheduler.begin_rollout()
            seen: list[tuple[Any, ...]] | None = [] if is_watched else None
            self._step_all(seen)
            if seen is not None and not self._call_back(seen):
                return False
            finished = model.num_timesteps >= end_timestep or model._episode_num >= end_episode
            if finished or time.perf_counter() > deadline:
                model.count(run.budget, model.num_timesteps, model._episode_num)
                return True

    def _step_all(self, seen: list[tuple[Any, ...]] | None) -> None:
        """Step each environment and learn from it. `seen` gets what the VecEnv would have returned."""
        run, model, lanes = self._run, self._run.model, self._run.episodes.lanes
        if run.agent is not self._bound_agent:
            self._bound_agent = run.agent
            _, learn_from = _kernels(run.rule, run.is_plain_python)
            self._learn = entry_point(learn_from, run.agent, run.rates, *_EXAMPLE_ARGUMENTS)
        timesteps, episodes, n_stopped = model.num_timesteps, model._episode_num, 0
        if not self._lanes.are_direct:
            self._lanes.send([self._actions[lane.action] for lane in lanes])
        for index, env in enumerate(self._lanes.envs):
            lane = lanes[index]
            action = self._actions[lane.action]
            observation, reward, terminated, truncated, info = env.step(action)
            reward, truncated, row = float(reward), truncated and not terminated, self._row_of(observation)
            if not terminated and (mask := self._lanes.mask(index, info, truncated)) is not None:
                store_mask(mask, self._masks[row], may_be_empty=truncated)
            lane.action = self._learn(
                run.agent, run.rates, timesteps, episodes, index, lane.row, reward, row, terminated, truncated
            )
            if lane.action < 0:
                raise failure(lane.action, timesteps + index + 1, reward)
            lane.row = row
            lane.length += 1
            lane.episode_return += reward
            if seen is not None:
                info = {**info, "TimeLimit.truncated": bool(truncated)}
            if terminated or truncated:
                n_stopped += 1
                model.note_episode(lane.episode_return, lane.length, timesteps + len(lanes), info)
                if seen is not None:
                    info["terminal_observation"] = copy.copy(observation)
                lanes[index] = self._new_lane(index, *env.reset())
                observation = lanes[index].first_observation
            if seen is not None:
                seen.append((action, observation, reward, terminated or truncated, info))
        model.num_timesteps, model._episode_num = timesteps + len(lanes), episodes + n_stopped

    def _new_lane(self, index: int, observation: Any, info: Info) -> Lane:
        run, row = self._run, self._row_of(observation)
        if (mask := self._lanes.mask(index, info)) is not None:
            store_mask(mask, self._masks[row])
        if explores := len(run.starts) > 0:
            state = int(draw_start(run.starts, run.agent.random_state))
            place(inner_envs(run.venv)[index].unwrapped, state)
            row = observation = self._observations.item(state)
        timesteps, episodes = run.model.num_timesteps, run.model._episode_num
        first_action, _ = _kernels(run.rule, run.is_plain_python)
        return Lane(
            row, first_action(run.agent, run.rates, timesteps, episodes, index, row, explores), observation
        )

    @cached_property
    def _observations(self) -> NDArray[np.int32]:
        return task_of(self._run.venv).mdp.observations

    @cached_property
    def _fingerprint(self) -> Callable[[], list[Any]]:
        return fingerprinter(self._run.venv)

    def _call_back(self, seen: list[tuple[Any, ...]]) -> bool:
        run, model = self._run, self._run.model
        model.count(run.budget, model.num_timesteps, model._episode_num)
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
