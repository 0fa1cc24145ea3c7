"""How a DQN acts: ε-greedily in its network's values."""

from typing import Any

import numpy as np
import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray
from stable_baselines3.common.type_aliases import Schedule
from stable_baselines3.common.utils import FloatSchedule, LinearSchedule

from rlnotes_agents.common.policies.greedy import epsilon_greedy, legal_values, sample
from rlnotes_agents.common.policies.predicting import mask_argument
from rlnotes_agents.common.schedules import SampledSchedule
from rlnotes_agents.common.tape import Taped
from rlnotes_agents.common.vector_driver import Masks
from rlnotes_agents.deep.agent import DeepAgent
from rlnotes_envs.checks import number


class EpsilonGreedyAgent(DeepAgent, sb3.DQN):
    takes_continuous_actions = False
    action_space: spaces.Discrete[np.int64]
    epsilon: float | Schedule | None

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: ArrayLike | None = None,
    ) -> tuple[NDArray[np.int64], Any]:
        """The action for an observation or a batch: ε-greedy or, if deterministic, the best legal one."""
        if not deterministic:
            return sample(
                self.action_probabilities(observation, action_masks), self._predict_generator
            ), state
        values = self.q_values(observation)
        legal = self._legal_at(observation, action_masks, values.shape)
        return np.asarray(legal_values(values, legal).argmax(axis=-1)), state

    def q_values(self, observation: Any) -> NDArray[np.float32]:
        return self._outputs(self.q_net, observation)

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

    def _act(self, observations: Any, legal: Masks) -> NDArray[np.int64]:
        self._note_masks(observations, legal)
        is_warming_up = self.num_timesteps < self.learning_starts
        if self._follows_own_predict and not is_warming_up:
            if legal is not None and not mask_argument(self, legal):
                raise TypeError("The environment masks actions, so your predict() must take action_masks.")
            return self.predict(observations, **mask_argument(self, legal))[0]
        epsilon, random = 1 if is_warming_up else self.exploration_rate, self._generator.random
        explorers = [index for index in range(self.n_envs) if random() < epsilon]
        if len(explorers) == self.n_envs:
            actions = np.empty(self.n_envs, np.int64)
        else:
            [values] = self._forward(observations)
            actions = (values if legal is None else legal_values(values, legal)).argmax(axis=1)
        for index in explorers:
            choices = range(self.action_space.n) if legal is None else np.flatnonzero(legal[index])
            actions[index] = choices[int(random() * len(choices))]
        return actions

    def _update_exploration_schedule(self) -> None:
        """Only when its settings have changed, since SB3's users also assign the schedule itself."""
        if vars(self).get("exploration_schedule") is not vars(self).get("_made_schedule"):
            self.epsilon = self.exploration_schedule
        settings = (
            self.epsilon,
            self.exploration_initial_eps,
            self.exploration_final_eps,
            self.exploration_fraction,
        )
        if vars(self).get("_scheduled_exploration") != settings:
            self._scheduled_exploration = settings
            if self.epsilon is not None:
                SampledSchedule.of("epsilon", self.epsilon, high=1)
                self.exploration_schedule = FloatSchedule(self.epsilon)
            else:
                fraction = max(number("exploration_fraction", self.exploration_fraction, 0), 1e-12)
                self.exploration_schedule = LinearSchedule(*settings[1:3], fraction)
            self._made_schedule = self.exploration_schedule
            self.exploration_rate = self.exploration_schedule(self._current_progress_remaining)

    def _check_settings(self) -> None:
        super()._check_settings()
        for name in ("exploration_initial_eps", "exploration_final_eps"):
            number(name, getattr(self, name), 0, 1)
        self._update_exploration_schedule()

    def _prepare_tapes(self) -> None:
        self.exploration_rate = self.exploration_schedule(self._current_progress_remaining)
        self._forward = Taped(torch.no_grad()(lambda observations: [self.q_net(observations)]), self.policy)
        self._follows_own_predict = not type(self).predict.__module__.startswith("rlnotes_agents.")

    def _schedule_names(self) -> tuple[str, ...]:
        return ("learning_rate", "epsilon")

    def _excluded_save_params(self) -> list[str]:
        derived = ["exploration_schedule", "_scheduled_exploration", "_made_schedule", "_follows_own_predict"]
        return [*super()._excluded_save_params(), *derived]
