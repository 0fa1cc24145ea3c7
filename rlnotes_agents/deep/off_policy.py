"""What DQN needs around its loss: the replay buffer, the target network, and the timing of updates."""

import io
from functools import partial
from typing import Any, ClassVar

import stable_baselines3 as sb3
import torch
from numpy.typing import NDArray
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import TrainFrequencyUnit
from stable_baselines3.common.utils import get_parameters_by_name
from stable_baselines3.common.vec_env import VecEnv

from rlnotes_agents.common.checkpoint.archive import File
from rlnotes_agents.common.vector_driver import Transition
from rlnotes_agents.deep.agent import DeepAgent
from rlnotes_agents.deep.buffer_choice import make_buffer
from rlnotes_agents.deep.buffer_files import read_buffer, write_buffer
from rlnotes_agents.deep.dueling import as_dueling, make_dueling
from rlnotes_agents.deep.epsilon_greedy import EpsilonGreedyAgent
from rlnotes_agents.deep.policies import DQNPolicy
from rlnotes_agents.deep.prioritized_replay import PrioritizedReplayBuffer
from rlnotes_agents.deep.replay import Batch, ReplayBuffer, Slots
from rlnotes_envs.checks import number, whole_number


class ReplayAgent(EpsilonGreedyAgent):
    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = sb3.DQN.policy_aliases | {"MlpPolicy": DQNPolicy}
    unused_hooks = (*DeepAgent.unused_hooks, "_store_transition", "_sample_action")
    default_log_interval = 4

    dueling: bool
    prioritized: bool
    _rollout_steps = 0
    _rollout_episodes = 0

    def save_replay_buffer(self, path: File) -> None:
        """As data, and atomically."""
        if self.replay_buffer is None:
            raise ValueError("This agent was loaded with no environment, so it has no replay buffer.")
        write_buffer(path, self.replay_buffer)

    def load_replay_buffer(self, path: File, truncate_last_traj: bool = True) -> None:
        self.replay_buffer = read_buffer(path, partial(make_buffer, self))
        self.buffer_size, self._last_obs = self.replay_buffer.buffer_size * self.replay_buffer.n_envs, None
        if truncate_last_traj and isinstance(self.replay_buffer, sb3.HerReplayBuffer):
            self.replay_buffer.truncate_last_trajectory()

    def _setup_model(self) -> None:
        self.replay_buffer_kwargs, self.policy_kwargs = (
            dict(self.replay_buffer_kwargs),
            dict(self.policy_kwargs),
        )
        self._check_settings()
        self.set_random_seed(self.seed)
        if self.env is not None and self.replay_buffer is None:
            self.replay_buffer = make_buffer(self, self.buffer_size, self.n_envs)
        self.policy = self.policy_class(
            self.observation_space, self.action_space, self.lr_schedule, **self.policy_kwargs
        )  # type: ignore[assignment]
        if self.dueling:
            make_dueling(self.policy)
        self._place_policy()
        self._create_aliases()
        self.batch_norm_stats = get_parameters_by_name(self.q_net, ["running_"])
        self.batch_norm_stats_target = get_parameters_by_name(self.q_net_target, ["running_"])

    def _check_settings(self) -> None:
        super()._check_settings()
        for name, least in (
            *(("buffer_size", 1), ("batch_size", 1), ("n_steps", 1), ("target_update_interval", 1)),
            *(("learning_starts", 0), ("gradient_steps", -1)),
        ):
            setattr(self, name, whole_number(name, getattr(self, name), least))
        number("tau", self.tau, 0, 1)
        self.train_freq = tuple(self.train_freq) if isinstance(self.train_freq, list) else self.train_freq
        self._convert_train_freq()
        self._frequency, unit = self.train_freq  # type: ignore[misc]
        self._counts_steps = unit == TrainFrequencyUnit.STEP
        whole_number("train_freq", self._frequency, 1)
        switches = self.dueling, self.prioritized
        if vars(self).setdefault("_built_as", switches) != switches:
            raise ValueError(
                "dueling and prioritized are fixed when an agent is built. Set them back, or build a new one."
            )

    def _adapted(self, parameters: dict[str, Any]) -> dict[str, Any]:
        if self.dueling and "policy" in parameters:
            parameters = parameters | {"policy": as_dueling(parameters["policy"], self.policy)}
        return super()._adapted(parameters)

    def _adopt(self, venv: VecEnv) -> None:
        super()._adopt(venv)
        self.replay_buffer = make_buffer(self, self.buffer_size, self.n_envs)

    def _prepare_tapes(self) -> None:
        if self.replay_buffer is None:
            self.replay_buffer = make_buffer(self, self.buffer_size, self.n_envs)
        if self.prioritized and not isinstance(self.replay_buffer, PrioritizedReplayBuffer):
            # Another agent's has been assigned.
            write_buffer(copy := io.BytesIO(), self.replay_buffer)
            self.load_replay_buffer(copy)
        if self.replay_buffer.n_envs != self.n_envs:
            raise ValueError(
                f"The replay buffer is for {self.replay_buffer.n_envs} environments, not {self.n_envs}."
            )
        self.replay_buffer.device = self.device
        self._follow_settings()
        super()._prepare_tapes()
        self._weights = [list(network.parameters()) for network in (self.q_net_target, self.q_net)]

    def _follow_settings(self) -> None:
        """Take up what the user or a callback has assigned."""
        self._update_exploration_schedule()
        if isinstance(self.replay_buffer, ReplayBuffer):
            for name in {"gamma", "n_steps"} - self.replay_buffer_kwargs.keys():
                setattr(self.replay_buffer, name, getattr(self, name))

    def _remember(self, transition: Transition) -> bool:
        assert self.replay_buffer is not None
        observations, next_observations, rewards = self._without_normalization(transition)
        masks = {}
        if transition.next_legal is not None:
            if not isinstance(self.replay_buffer, ReplayBuffer):
                raise TypeError(
                    f"The environment masks actions, which {type(self.replay_buffer).__name__} cannot store. "
                    "Subclass rlnotes_agents.deep.replay.ReplayBuffer."
                )
            masks["next_legal"] = transition.next_legal
        if isinstance(observations, dict):  # SB3's buffers reshape the entries of the dicts that they get.
            observations, next_observations = dict(observations), dict(next_observations)
        self.replay_buffer.add(
            observations,
            next_observations,
            transition.actions,
            rewards,
            transition.stopped,
            transition.infos,
            **masks,
        )
        self._on_step()
        self._rollout_steps += 1
        if self._counts_steps:
            return self._rollout_steps >= self._frequency
        self._rollout_episodes += int(transition.stopped.sum())
        return self._rollout_episodes >= self._frequency

    def _without_normalization(self, transition: Transition) -> tuple[Any, Any, NDArray[Any]]:
        """The buffer keeps what VecNormalize was given, and normalises it by the latest statistics."""
        normalizer = self._vec_normalize_env
        if normalizer is None:
            return transition.observations, transition.next_observations, transition.rewards
        observations, self._last_original_obs = self._last_original_obs, normalizer.get_original_obs()
        following: Any = normalizer.get_original_obs()
        if (stopped := transition.stopped).any():
            lasts: Any = normalizer.unnormalize_obs(transition.next_observations)
            for own, last in (
                zip(following.values(), lasts.values(), strict=True)
                if isinstance(lasts, dict)
                else [(following, lasts)]
            ):
                own[stopped] = last[stopped]
        return observations, following, normalizer.get_original_reward()

    def _on_step(self) -> None:
        self._n_calls += 1
        if self._n_calls % max(self.target_update_interval // self.n_envs, 1) == 0:
            with torch.no_grad():
                for target, online in zip(*self._weights, strict=True):
                    target.lerp_(online, self.tau)
                for target, online in zip(self.batch_norm_stats_target, self.batch_norm_stats, strict=True):
                    target.copy_(online)
        self.exploration_rate = self.exploration_schedule(self._current_progress_remaining)

    def _learn_from_rollout(self) -> None:
        assert self.replay_buffer is not None
        updates = self.gradient_steps if self.gradient_steps >= 0 else self._rollout_steps * self.n_envs
        self._rollout_steps = self._rollout_episodes = 0
        self._follow_settings()
        # After a load the buffer is empty, however many steps have been counted.
        has_enough = self.replay_buffer.full or self.replay_buffer.pos * self.n_envs >= self.learning_starts
        if updates and has_enough and self.num_timesteps > self.learning_starts:
            self.train(gradient_steps=updates, batch_size=self.batch_size)
            if isinstance(self.replay_buffer, PrioritizedReplayBuffer) and not self.replay_buffer.is_updated:
                raise TypeError(
                    "Your train() or sample() leaves the priorities as they are, so replay would be uniform. "
                    "Use the buffer's draw(), gather() and update_priorities(), or replace targets() instead."
                )

    def _forget_episodes(self) -> None:
        self._rollout_steps = self._rollout_episodes = 0
        if self._vec_normalize_env is not None:
            self._last_original_obs = self._vec_normalize_env.get_original_obs()
        if isinstance(self.replay_buffer, ReplayBuffer):
            self.replay_buffer.cut_episodes()

    def _draw_batch(self, size: int) -> tuple[Slots | None, Batch]:
        buffer = self.replay_buffer
        if isinstance(buffer, ReplayBuffer) and type(buffer).sample is ReplayBuffer.sample:
            slots = buffer.draw(size, self._generator)
            return slots, buffer.gather(slots, self._vec_normalize_env)
        assert buffer is not None
        drawn = buffer.sample(size, env=self._vec_normalize_env)
        discounts = (1 - drawn.dones) * (self.gamma if drawn.discounts is None else drawn.discounts)
        tensors = (
            drawn.observations,
            drawn.actions.long(),
            drawn.rewards,
            drawn.next_observations,
            discounts,
        )
        return None, Batch(*(part if isinstance(part, dict) else part.cpu().numpy() for part in tensors))

    def _excluded_save_params(self) -> list[str]:
        derived = ["_built_as", "_weights", "batch_norm_stats", "batch_norm_stats_target"]
        return [*super()._excluded_save_params(), *derived]
