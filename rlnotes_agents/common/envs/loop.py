"""The loop between an agent and its environments: act, step, call back, observe. It knows no algorithm."""

import copy
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.preprocessing import get_obs_shape

from rlnotes_agents.common.base_agent import BLOCK_SECONDS
from rlnotes_agents.common.budget import Budget
from rlnotes_agents.common.callbacks import CallbackScheduler
from rlnotes_agents.common.envs.vec_env import (
    Info,
    VecEnvStepper,
    batched,
    fingerprint,
    fingerprinter,
    store_mask,
)
from rlnotes_envs.mdp import LARGEST_REWARD

Masks = NDArray[np.bool_] | None
"""The legal actions, with a row for each observation. None where every action is legal."""


class Transition(NamedTuple):
    """One step of all the environments, with a row for each."""

    observations: Any
    legal: Masks
    actions: NDArray[Any]
    rewards: NDArray[np.float32]
    next_observations: Any
    """Where an episode is done, its last observation."""
    next_legal: Masks
    terminated: NDArray[np.bool_]
    dones: NDArray[np.bool_]
    """Terminated, or truncated by a time limit."""
    infos: list[Info]
    ends_run: bool = False
    """The call of `learn` ends here, or a callback has used the environments."""
    unnormalized: Any = None
    """Under VecNormalize, the transition as the environments gave it."""


@dataclass
class EpisodesUnderWay:
    """One in each environment. They outlast a call of `learn`."""

    returns: list[float]
    lengths: list[int]
    legal: Masks
    unnormalized_observations: Any
    unobserved: Transition | None = None
    """The step at which a callback stopped the run. The agent gets it if the run goes on."""
    fingerprint: list[Any] = field(default_factory=list)


class EnvironmentLoop:
    """For a `BaseAgent` that has these, besides `episodes_under_way`, which is None at first:

    - `begin_episodes()`: all episodes start anew, so no step follows from the ones before.
    - `act(observations, legal)`: an action for each environment. A `Box` action is clipped on its way there.
    - `observe(transition)`: take in what came of it.

    :param act: Stands in for the agent's own.
    """

    def __init__(
        self,
        agent: Any,
        budget: Budget,
        scheduler: CallbackScheduler,
        act: Callable[[Any, Masks], NDArray[Any]] | None = None,
    ) -> None:
        self._agent, self._budget, self._scheduler, self._act = agent, budget, scheduler, act
        self._stepper, self._normalizer = VecEnvStepper(agent.env), agent.get_vec_normalize_env()
        self._n_actions = int(getattr(agent.action_space, "n", 0))
        self._box = agent.action_space if isinstance(agent.action_space, spaces.Box) else None
        self._none_done = np.zeros(agent.n_envs, np.bool_)
        self._none_done.flags.writeable = False

    @contextmanager
    def running(self, afresh: bool) -> Iterator[EnvironmentLoop]:
        """For one call of `learn`. One that an error cuts short leaves no episodes to go on with."""
        agent = self._agent
        episodes, agent.episodes_under_way = agent.episodes_under_way, None
        can_go_on = episodes and agent.last_observations is not None
        if afresh or not can_go_on or episodes.fingerprint != fingerprint(agent.env):
            self._begin_episodes()
        else:
            self._episodes: EpisodesUnderWay = episodes
        self._fingerprint = fingerprinter(agent.env)  # Some counters exist only after a reset.
        yield self
        self._episodes.fingerprint, agent.episodes_under_way = fingerprint(agent.env), self._episodes

    def advance(self, end_timestep: int, end_count: int) -> bool:
        """Up to a timestep or a `log_count`, or for one block. False if a callback says to stop."""
        agent, scheduler = self._agent, self._scheduler
        deadline, is_watched = time.perf_counter() + BLOCK_SECONDS, not scheduler.is_idle
        if unobserved := self._episodes.unobserved:
            self._episodes.unobserved = None
            agent.observe(unobserved)
        while True:
            if is_watched:
                scheduler.begin_rollout()
            episodes = self._episodes
            actions = (self._act or agent.act)(agent.last_observations, episodes.legal)
            if type(actions) is not np.ndarray:
                actions = np.atleast_1d(actions)
            transition, observations = self._step(actions)
            going_on, was_disturbed = (
                self._call_back(transition, observations) if is_watched else (True, False)
            )
            agent.last_observations = observations
            is_far_enough = agent.num_timesteps >= end_timestep or time.perf_counter() > deadline
            has_ended = is_far_enough or transition.dones is not self._none_done
            if was_disturbed or (has_ended and agent.has_spent(self._budget)):
                transition = transition._replace(ends_run=True)
            if going_on:
                agent.observe(transition)
            else:
                episodes.unobserved = transition
            if was_disturbed:
                self._begin_episodes()
            if has_ended or not going_on or agent.log_count >= end_count:
                return going_on

    def _begin_episodes(self) -> None:
        agent, firsts, legal = self._agent, self._stepper.reset(), None
        for index, (_, info) in enumerate(firsts):
            legal = self._with_mask(legal, index, self._stepper.mask(index, info))
        agent.last_observations = batched(agent.observation_space, [observation for observation, _ in firsts])
        unnormalized = (normalizer := last_normalizer(agent)) and normalizer.get_original_obs()
        self._episodes = EpisodesUnderWay([0.0] * len(firsts), [0] * len(firsts), legal, unnormalized)
        agent.begin_episodes()

    def _step(self, actions: NDArray[Any]) -> tuple[Transition, Any]:
        """The transition, and the observations to act on next."""
        agent, stepper, episodes = self._agent, self._stepper, self._episodes
        taken = self._taken = actions if self._box is None else clipped(actions, self._box)
        timesteps, next_legal, own_rewards = agent.num_timesteps + len(actions), None, None
        if not stepper.are_direct:
            stepper.send(taken)
            own_rewards = self._normalizer and self._normalizer.get_original_reward()
        observations, rewards, infos, firsts = [], [], [], {}
        terminals = dones = self._none_done
        for index, env in enumerate(stepper.envs):
            observation, reward, terminated, truncated, info = env.step(taken[index])
            if not abs(reward := float(reward)) <= LARGEST_REWARD:
                step = agent.num_timesteps + index + 1
                raise ValueError(
                    f"The environment gave the reward {reward} at step {step:,}. It must be finite."
                )
            episodes.returns[index] += reward if own_rewards is None else own_rewards.item(index)
            episodes.lengths[index] += 1
            info = {**info, "TimeLimit.truncated": bool(truncated and not terminated)}
            if not terminated and (mask := stepper.mask(index, info, truncated)) is not None:
                next_legal = self._with_mask(next_legal, index, mask, truncated)
            if terminated or truncated:
                # The reset may overwrite them.
                observation, info = copy.deepcopy((observation, info))
                info["terminal_observation"] = observation
                terminals, dones = terminals.copy(), dones.copy()
                terminals[index], dones[index] = terminated, True
                agent.note_episode(episodes.returns[index], episodes.lengths[index], timesteps, info)
                episodes.returns[index], episodes.lengths[index] = 0.0, 0
                firsts[index] = env.reset()
            observations.append(observation)
            rewards.append(reward)
            infos.append(info)

        following = batched(agent.observation_space, observations)
        transition = Transition(
            agent.last_observations, episodes.legal, actions, np.array(rewards, np.float32),
            following, next_legal, terminals, dones, infos,
        )  # fmt: skip
        episodes.legal = next_legal
        if firsts:
            episodes.legal = copy.copy(next_legal)
            for index, (observation, info) in firsts.items():
                observations[index] = observation
                episodes.legal = self._with_mask(episodes.legal, index, stepper.mask(index, info))
            following = batched(agent.observation_space, observations)
        if episodes.unnormalized_observations is not None:
            transition = transition._replace(unnormalized=self._unnormalized(transition, own_rewards))
        agent.set_counters(self._budget, timesteps, agent.num_episodes + len(firsts))
        return transition, following

    def _with_mask(self, legal: Masks, index: int, mask: Any, may_be_empty: bool = False) -> Masks:
        """`legal`, with this environment's mask in its row."""
        if legal is None:
            if mask is None or not self._n_actions or np.count_nonzero(mask) == np.size(mask):
                return None
            legal = np.ones((len(self._stepper.envs), self._n_actions), np.bool_)
        store_mask(True if mask is None else mask, legal[index], may_be_empty)
        return legal

    def _unnormalized(self, transition: Transition, rewards: Any) -> Transition:
        episodes, normalizer, dones = self._episodes, self._normalizer, transition.dones
        observations = episodes.unnormalized_observations
        following = episodes.unnormalized_observations = normalizer.get_original_obs()
        if dones is not self._none_done:
            following, lasts = (
                copy.deepcopy(following),
                normalizer.unnormalize_obs(transition.next_observations),
            )
            is_dict = isinstance(lasts, dict)
            for own, last in (
                [(following[key], lasts[key]) for key in lasts] if is_dict else [(following, lasts)]
            ):
                own[dones] = last[dones]
        return transition._replace(observations=observations, rewards=rewards, next_observations=following)

    def _call_back(self, transition: Transition, observations: Any) -> tuple[bool, bool]:
        """Whether to go on, and whether an evaluation has used the training environments."""
        callback, before = self._scheduler.callback, self._fingerprint()
        # Of what an environment may change in place later, a callback gets a copy.
        transition.infos[:] = [info if len(info) == 1 else copy.deepcopy(info) for info in transition.infos]
        callback.update_locals(
            {
                "actions": transition.actions,
                "clipped_actions": self._taken,
                "buffer_actions": transition.actions,
                "new_obs": observations,
                "rewards": transition.rewards,
                "dones": transition.dones,
                "infos": transition.infos,
                "replay_buffer": getattr(self._agent, "replay_buffer", None),
            }
        )
        return bool(callback.on_step()), self._fingerprint() != before


def last_normalizer(agent: Any) -> Any:
    """The agent's VecNormalize, unless a wrapper around it, such as a frame stack, reshapes what it gives."""
    normalizer = agent.get_vec_normalize_env()
    is_last = normalizer and get_obs_shape(normalizer.observation_space) == get_obs_shape(
        agent.observation_space
    )
    return normalizer if is_last else None


def clipped(actions: NDArray[Any], box: spaces.Box) -> NDArray[Any]:
    """A flat action or a batch of them, in the space's shape and within its bounds."""
    shaped = actions.reshape(*actions.shape[:-1], *box.shape)
    return np.asarray(np.minimum(np.maximum(shaped, box.low), box.high), box.dtype)
