"""Step the environments for an agent that acts, remembers and trains."""

from __future__ import annotations

import copy
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.base_agent import BLOCK_SECONDS
from rlnotes_agents.common.budget import Budget
from rlnotes_agents.common.callbacks import CallbackScheduler
from rlnotes_agents.common.envs.vec_env import Info, VecEnvStepper, batched, fingerprinter, store_mask
from rlnotes_envs.mdp import LARGEST_REWARD

if TYPE_CHECKING:
    from rlnotes_agents.common.stepping_agent import SteppingAgent

Masks = NDArray[np.bool_] | None


class Transition(NamedTuple):
    """One step of all the environments. A mask is None where every action is legal."""

    observations: Any
    legal: Masks
    actions: NDArray[Any]
    rewards: NDArray[np.float32]
    next_observations: Any
    """Where an episode stopped, its last observation."""
    next_legal: Masks
    terminated: NDArray[np.bool_]
    stopped: NDArray[np.bool_]
    """By an end or by a time limit."""
    infos: list[Info]


@dataclass
class Episodes:
    """The episodes under way, one in each environment. They outlast a call of `learn`."""

    returns: list[float]
    lengths: list[int]
    fingerprint: list[Any] = field(default_factory=list)


class VectorDriver:
    episodes: Episodes

    def __init__(self, model: SteppingAgent, budget: Budget, scheduler: CallbackScheduler) -> None:
        assert model.env is not None
        self._model, self._venv, self._budget, self._scheduler = model, model.env, budget, scheduler
        self._lanes = VecEnvStepper(model.env)
        self._n_actions = int(getattr(model.action_space, "n", 0))

    def begin_episodes(self) -> None:
        model, firsts = self._model, self._lanes.reset()
        legal = None
        for index, (_, info) in enumerate(firsts):
            legal = self._with_mask(legal, index, info)
        model._last_obs = batched(model.observation_space, [observation for observation, _ in firsts])
        model._last_legal = legal
        self.episodes = Episodes([0.0] * len(firsts), [0] * len(firsts))
        model._forget_episodes()

    def advance(self, end_timestep: int, end_episode: int) -> bool:
        """Returns after each episode and each update too, since logs count those."""
        model, scheduler = self._model, self._scheduler
        deadline, episodes, is_watched = (
            time.perf_counter() + BLOCK_SECONDS,
            model._episode_num,
            not scheduler.is_idle,
        )
        while True:
            scheduler.begin_rollout()
            transition, taken = self._step(model._act(model._last_obs, model._last_legal))
            going_on, was_disturbed = self._call_back(transition, taken) if is_watched else (True, False)
            is_due = model._remember(transition)
            is_due |= model.learns_from_cut_rollouts and (was_disturbed or model.has_spent(self._budget))
            if is_due and going_on:
                scheduler.end_rollout()
                model._end_rollout()
            if was_disturbed:
                self.begin_episodes()
            is_far_enough = model.num_timesteps >= end_timestep or model._episode_num > episodes
            if is_due or is_far_enough or not going_on or time.perf_counter() > deadline:
                return going_on

    def _step(self, actions: NDArray[Any]) -> tuple[Transition, NDArray[Any]]:
        model, episodes, taken = self._model, self.episodes, self._model._for_environment(actions)
        timesteps, next_legal = model.num_timesteps + len(actions), None
        results, firsts = [], {}
        self._lanes.send(taken)
        normalizer = model.get_vec_normalize_env()
        originals = None if normalizer is None else normalizer.get_original_reward()
        for index, env in enumerate(self._lanes.envs):
            observation, reward, terminated, truncated, info = env.step(taken[index])
            reward, stopped = float(reward), terminated or truncated
            if not abs(reward) <= LARGEST_REWARD:
                step = model.num_timesteps + index + 1
                raise ValueError(
                    f"The environment gave the reward {reward} at step {step:,}. It must be finite."
                )
            episodes.returns[index] += reward if originals is None else originals.item(index)
            episodes.lengths[index] += 1
            info = {**info, "TimeLimit.truncated": bool(truncated and not terminated)}
            if not terminated:
                next_legal = self._with_mask(next_legal, index, info, stopped)
            if stopped:
                observation = info["terminal_observation"] = copy.deepcopy(observation)
                model.note_episode(episodes.returns[index], episodes.lengths[index], timesteps, info)
                episodes.returns[index], episodes.lengths[index] = 0.0, 0
                firsts[index] = env.reset()
            results.append((observation, reward, terminated, stopped, info))

        observations, rewards, ends, stops, infos = zip(*results, strict=True)
        space = model.observation_space
        transition = Transition(
            *(model._last_obs, model._last_legal, actions, np.array(rewards, np.float32)),
            *(batched(space, observations), next_legal, np.array(ends, np.bool_), np.array(stops, np.bool_)),
            list(infos),
        )
        model._last_obs, model._last_legal = transition.next_observations, next_legal
        if firsts:
            model._last_obs = batched(
                space, [firsts.get(i, (each,))[0] for i, each in enumerate(observations)]
            )
            model._last_legal = copy.copy(next_legal)
            for index, (_, info) in firsts.items():
                model._last_legal = self._with_mask(model._last_legal, index, info)
        model.count(self._budget, timesteps, model._episode_num + len(firsts))
        return transition, taken

    def _with_mask(self, legal: Masks, index: int, info: Info, stopped: bool = False) -> Masks:
        """`legal`, with this environment's mask in its row."""
        mask = self._lanes.mask(index, info, stopped) if self._n_actions else None
        if legal is None:
            if mask is None or np.count_nonzero(mask) == np.size(mask):
                return None
            legal = np.ones((len(self._lanes.envs), self._n_actions), np.bool_)
        store_mask(True if mask is None else mask, legal[index], may_be_empty=stopped)
        return legal

    @cached_property
    def _fingerprint(self) -> Callable[[], list[Any]]:
        return fingerprinter(self._venv)

    def _call_back(self, transition: Transition, taken: NDArray[Any]) -> tuple[bool, bool]:
        """Whether to go on, and whether an evaluation has used the training environment."""
        model, callback = self._model, self._scheduler.callback
        before = self._fingerprint()
        callback.update_locals(
            {
                "actions": transition.actions,
                "clipped_actions": taken,
                "buffer_actions": transition.actions,
                "new_obs": model._last_obs,
                "rewards": transition.rewards,
                "dones": transition.stopped,
                "infos": transition.infos,
                "replay_buffer": getattr(model, "replay_buffer", None),
            }
        )
        return bool(callback.on_step()), self._fingerprint() != before
