"""What the two actor-critics share: every few steps, returns that end in the critic's estimate."""

from abc import abstractmethod
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rlnotes_agents.common.tape import Taped
from rlnotes_agents.common.vector_driver import Transition
from rlnotes_agents.deep.policy_gradient import Experience, PolicyGradient, joined, joined_masks
from rlnotes_agents.deep.returns import lambda_returns
from rlnotes_envs.checks import flag, number, whole_number


class ActorCritic(PolicyGradient):
    """:param average_reward: For tasks without end: no discount, and each reward less the mean reward R̄.
    :param average_reward_step: β, in R̄ += β·δ.
    """

    learns_from_cut_rollouts = True

    def __init__(
        self, *args: Any, average_reward: bool = False, average_reward_step: float = 0.01, **kwargs: Any
    ) -> None:
        self.average_reward, self.average_reward_step = average_reward, average_reward_step
        self.mean_reward = 0.0
        super().__init__(*args, **kwargs)

    @abstractmethod
    def critic(self, features: Tensor, actions: Tensor | None) -> Tensor:
        """The critic's estimate for each row."""

    def train(self) -> None:
        steps: Any = Transition(*zip(*self._rollout, strict=True))
        self._rollout: list[Transition] = []
        next_observations, stopped = joined(steps.next_observations), np.array(steps.stopped)
        [next_values] = self._estimate(next_observations, self._next_actions(steps, next_observations))
        next_values = np.where(steps.terminated, 0, next_values.reshape(stopped.shape))
        rewards, gamma = np.array(steps.rewards), self.gamma
        if self.average_reward:
            rewards, gamma = rewards - self.mean_reward, 1
        returns = lambda_returns(rewards, next_values, stopped, gamma, self.gae_lambda).ravel()
        experience = Experience(
            joined(steps.observations), joined_masks(steps.legal), joined(steps.actions), returns
        )
        errors = self._descend(experience, share=1 / len(returns))
        if self.average_reward:
            self.mean_reward += self.average_reward_step * float(errors.mean())
            self.logger.record("train/mean_reward", self.mean_reward)

    def _next_actions(self, steps: Any, next_observations: Any) -> NDArray[Any] | None:
        """For a critic that needs them. `steps` is a Transition with a sequence in each field."""
        return None

    def _remember(self, transition: Transition) -> bool:
        self._rollout.append(transition)
        return len(self._rollout) >= self.n_steps

    def _forget_episodes(self) -> None:
        self._rollout = []

    def _check_settings(self) -> None:
        super()._check_settings()
        self.n_steps = whole_number("n_steps", self.n_steps, 1)
        number("gae_lambda", self.gae_lambda, 0, 1)
        flag("average_reward", self.average_reward)
        number("average_reward_step", self.average_reward_step, 0, 1)

    def _prepare_tapes(self) -> None:
        @torch.no_grad()
        def estimate(observations: Any, actions: Tensor | None) -> list[Tensor]:
            return [self.critic(self._features(observations, self.policy.vf_features_extractor), actions)]

        super()._prepare_tapes()
        self._estimate = Taped(estimate, self.policy, [self.critic])

    def _methods_in_loss(self) -> list[Any]:
        return [*super()._methods_in_loss(), self.critic]

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_estimate"]
