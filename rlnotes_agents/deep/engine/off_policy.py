"""The base of DQN: SB3's settings for exploration and replay, and the replay buffer that they describe."""

import inspect
import io
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np
import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray
from stable_baselines3.common.type_aliases import GymEnv, Schedule, TrainFreq, TrainFrequencyUnit
from stable_baselines3.common.utils import FloatSchedule, LinearSchedule, get_parameters_by_name
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from torch import Tensor

from rlnotes_agents.common.checkpoint.archive import File
from rlnotes_agents.common.envs.loop import Masks, Transition, last_normalizer
from rlnotes_agents.common.policies.greedy import epsilon_greedy, greedy_actions, random_actions, sample
from rlnotes_agents.common.policies.predicting import mask_argument
from rlnotes_agents.common.schedules import SampledSchedule
from rlnotes_agents.deep.dueling import as_dueling, make_dueling
from rlnotes_agents.deep.engine.agent import DeepAgent, overrides
from rlnotes_agents.deep.engine.buffer_choice import make_buffer
from rlnotes_agents.deep.engine.buffer_files import read_buffer, write_buffer
from rlnotes_agents.deep.prioritized_replay import PrioritizedReplayBuffer
from rlnotes_agents.deep.replay import Batch, Indices, ReplayBuffer, batch_of
from rlnotes_envs.checks import flag, number, whole_number

_LEAST_VALUES = {
    **dict.fromkeys(("buffer_size", "batch_size", "n_steps", "target_update_interval"), 1),
    **{"learning_starts": 0, "gradient_steps": -1},
}


class _PolicysNetwork:
    """A network that is assigned to the agent becomes the policy's, and so is the one that is saved.

    With no `__get__`, it is read as any attribute is.
    """

    def __init__(self, name: str, statistics: str) -> None:
        self._name, self._statistics = name, statistics

    def __set__(self, agent: Any, network: Any) -> None:
        setattr(agent.policy, self._name, network := getattr(network, "_orig_mod", network))
        vars(agent).update(
            {self._name: network, self._statistics: get_parameters_by_name(network, ["running_"])}
        )


class OffPolicyAgent(DeepAgent, sb3.DQN):
    """It has a Q-network and a target network, an ε that follows a schedule, and a replay buffer."""

    defaults: ClassVar[dict[str, Any]] = {}
    """For SB3's arguments."""
    takes_continuous_actions = False
    default_log_interval = 4
    saved_attributes = ("_n_calls", "_rollout_steps", "_rollout_episodes", "_assigned_epsilon")

    action_space: spaces.Discrete[np.int64]
    q_net: Any = _PolicysNetwork("q_net", "batch_norm_stats")
    q_net_target: Any = _PolicysNetwork("q_net_target", "batch_norm_stats_target")
    batch_norm_stats: list[Tensor]
    batch_norm_stats_target: list[Tensor]
    replay_buffer: Any
    train_freq: Any
    _n_calls: int
    _rollout_steps: int = 0
    _rollout_episodes: int = 0
    _assigned_epsilon: float | None = None
    _exploration: tuple[Any, Any] = (None, None)

    def __init__(
        self,
        policy: Any = "MlpPolicy",
        env: GymEnv | str | None = None,
        *args: Any,
        dueling: bool = False,
        prioritized: bool = False,
        epsilon: float | Schedule | None = None,
        **kwargs: Any,
    ) -> None:
        self._refuse_unknown(kwargs)
        self.dueling, self.prioritized, self.epsilon = dueling, prioritized, epsilon
        compiled = kwargs.pop("compiled", True)
        given = inspect.signature(sb3.DQN).bind(policy, env, *args, **kwargs).arguments
        if "target_update_interval" in given or "tau" in given:  # Their defaults suit only each other.
            given = {"target_update_interval": 128, "tau": 1.0} | given
        super().__init__(**self.defaults | given, compiled=compiled)

    def store(self, transition: Transition) -> None:
        """In the replay buffer. As in SB3, it holds what VecNormalize was given."""
        buffer = self.replay_buffer
        observations, _, actions, rewards, following, next_legal, _, dones, infos, _, _ = (
            transition.unnormalized or transition
        )
        if isinstance(observations, dict):  # SB3's buffers reshape the entries of the dicts that they get.
            observations, following = dict(observations), dict(following)
        if next_legal is None:
            buffer.add(observations, following, actions, rewards, dones, infos)
        elif isinstance(buffer, ReplayBuffer):
            buffer.add(observations, following, actions, rewards, dones, infos, next_legal=next_legal)
        else:
            raise TypeError(
                f"The environment masks actions, which {type(buffer).__name__} cannot store. "
                "Subclass rlnotes_agents.deep.replay.ReplayBuffer."
            )

    def gradient_steps_due(self, transition: Transition) -> int:
        """`gradient_steps` after every `train_freq` steps or episodes, once `learning_starts` are stored."""
        if type(self.train_freq) is not TrainFreq:
            self._check_settings()
        frequency, unit = self.train_freq
        self._rollout_steps = n_steps = self._rollout_steps + 1
        if unit is TrainFrequencyUnit.EPISODE:
            self._rollout_episodes += int(transition.dones.sum())
        if (self._rollout_episodes if unit is TrainFrequencyUnit.EPISODE else n_steps) < frequency:
            return 0
        self._rollout_steps = self._rollout_episodes = 0
        self.end_rollout()
        # After a load the buffer is empty, however many steps have been counted.
        has_enough = self.replay_buffer.full or self.replay_buffer.pos * self.n_envs >= self.learning_starts
        if not has_enough or self.num_timesteps <= self.learning_starts:
            return 0
        return self.gradient_steps if self.gradient_steps >= 0 else n_steps * self.n_envs

    def sample(self, batch_size: int) -> tuple[Indices | None, Batch]:
        """A batch from the replay buffer, and where its transitions stand in it."""
        buffer, normalizer = self.replay_buffer, last_normalizer(self)
        if not isinstance(buffer, ReplayBuffer) or overrides(buffer, "sample", ReplayBuffer):
            return None, batch_of(buffer.sample(batch_size, env=normalizer), self.gamma)
        settings = self.replay_buffer_kwargs
        buffer.gamma, buffer.n_steps = (
            settings.get("gamma", self.gamma),
            settings.get("n_steps", self.n_steps),
        )
        buffer.progress = 1 - self._current_progress_remaining
        indices = buffer.draw(batch_size, self._generator)
        return indices, buffer.batch_at(indices, normalizer)

    def update_priorities(self, indices: Indices | None, td_errors: Any) -> None:
        if np.size(td_errors) != np.size(indices) or td_errors is None:  # type: ignore[arg-type]
            raise ValueError(
                "For prioritised replay, compute_loss() must return the loss and each transition's TD error."
            )
        self.replay_buffer.update_priorities(indices, td_errors)

    @property
    def exploration_schedule(self) -> Schedule:
        """It follows `epsilon`, or else SB3's three settings. To assign it is to assign `epsilon`."""
        settings = (
            self.epsilon,
            self.exploration_initial_eps,
            self.exploration_final_eps,
            self.exploration_fraction,
        )
        if settings != self._exploration[0]:
            if self.epsilon is not None:
                SampledSchedule.of("epsilon", self.epsilon, high=1)
                schedule: Schedule = FloatSchedule(
                    self.epsilon if callable(self.epsilon) else float(self.epsilon)
                )
            else:
                start, end = (
                    number(name, getattr(self, name), 0, 1)
                    for name in ("exploration_initial_eps", "exploration_final_eps")
                )
                schedule = LinearSchedule(
                    start, end, max(number("exploration_fraction", settings[3], 0), 1e-12)
                )
            if self._exploration[0] is not None:
                self._assigned_epsilon = None
            self._exploration = settings, schedule
        return self._exploration[1]  # type: ignore[no-any-return]

    @exploration_schedule.setter
    def exploration_schedule(self, schedule: Schedule) -> None:
        self.epsilon = schedule

    @property
    def exploration_rate(self) -> float:
        """ε. A value that is assigned to it holds until `epsilon` or a setting of the schedule changes."""
        schedule = self.exploration_schedule
        return (
            schedule(self._current_progress_remaining)
            if self._assigned_epsilon is None
            else self._assigned_epsilon
        )

    @exploration_rate.setter
    def exploration_rate(self, epsilon: float) -> None:
        if hasattr(self, "policy"):  # SB3's constructor assigns a placeholder.
            self.exploration_schedule  # noqa: B018 - takes up earlier changes, which would undo this one
            self._assigned_epsilon = number("exploration_rate", epsilon, 0, 1)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: ArrayLike | None = None,
    ) -> tuple[NDArray[np.int64], Any]:
        """The action for an observation or a batch: ε-greedy or, if deterministic, the best legal one."""
        values = self.q_values(observation)
        legal = self._legal_at(observation, action_masks, values.shape)
        if self._has_own_predict():
            chosen = self._policy_prediction(observation, deterministic, action_masks)
            values = np.asarray(chosen[..., None] == np.arange(values.shape[-1]), np.float32)
        if deterministic:
            return greedy_actions(values, legal), state
        return sample(epsilon_greedy(values, legal, self.exploration_rate), self._predict_generator)[
            ()
        ], state

    def q_values(self, observation: Any) -> NDArray[np.float32]:
        return self.outputs_for(observation, self.q_net)

    def action_probabilities(
        self, observation: Any, action_masks: ArrayLike | None = None
    ) -> NDArray[np.float64]:
        """The chance that `predict` gives each action when it is not deterministic."""
        values = self.q_values(observation)
        return epsilon_greedy(
            values, self._legal_at(observation, action_masks, values.shape), self.exploration_rate
        )

    def dump_logs(self) -> None:
        self.logger.record("rollout/exploration_rate", self.exploration_rate)
        super().dump_logs()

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

    def begin_episodes(self) -> None:
        self._rollout_steps = self._rollout_episodes = 0
        if isinstance(self.replay_buffer, ReplayBuffer):
            self.replay_buffer.cut_episodes()

    def _has_own_predict(self) -> bool:
        return overrides(self.policy, "_predict", DQNPolicy) or overrides(self.q_net, "_predict", QNetwork)

    def _choose_act(self) -> Callable[[Any, Masks], NDArray[Any]] | None:
        """SB3's DQN explores through `predict`. So does ours, where that is overridden and `act` is not."""
        definers = [
            vars(each) for each in (self, *type(self).__mro__) if {"act", "predict"} & vars(each).keys()
        ]
        is_ours = self.act.__module__.startswith("rlnotes_agents.")
        if "act" in definers[0] and not (is_ours and self._has_own_predict()):
            return None

        def act_by_predict(observations: Any, legal: Masks) -> NDArray[Any]:
            if self.num_timesteps < self.learning_starts:
                return random_actions(self.n_envs, int(self.action_space.n), legal, self._generator)
            if legal is not None and not mask_argument(self, legal):
                raise TypeError("The environment masks actions, so your predict() must take action_masks.")
            return self.predict(observations, **mask_argument(self, legal))[0]

        return act_by_predict

    def _driving(self, *args: Any) -> Any:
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
        return super()._driving(*args)

    def _setup_model(self) -> None:
        self.replay_buffer_kwargs = dict(self.replay_buffer_kwargs)
        super()._setup_model()
        if self.env is not None and self.replay_buffer is None:
            self.replay_buffer = make_buffer(self, self.buffer_size, self.n_envs)
        self._create_aliases()

    def _adapt_policy(self) -> None:
        if self.dueling:
            make_dueling(self.policy)

    def _check_settings(self) -> None:
        super()._check_settings()
        for name, least in _LEAST_VALUES.items():
            setattr(self, name, whole_number(name, getattr(self, name), least))
        number("tau", self.tau, 0, 1)
        self.exploration_schedule  # noqa: B018 - it checks its settings
        given = self.train_freq
        frequency, unit = given if isinstance(given, tuple | list) else (given, "step")
        self.train_freq = whole_number("train_freq", frequency, 1), getattr(unit, "value", unit)
        self._convert_train_freq()
        switches = flag("dueling", self.dueling), flag("prioritized", self.prioritized)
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

    def _schedule_names(self) -> tuple[str, ...]:
        return ("learning_rate", "epsilon")


def only_legal(q_values: Tensor, legal: Tensor | None) -> Tensor:
    """With −∞ for each forbidden action, so that a maximum leaves it out."""
    return q_values if legal is None else q_values.where(legal, -torch.inf)
