from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.type_aliases import GymEnv, Schedule
from torch import Tensor

from rlnotes_agents.common.vector_driver import Masks
from rlnotes_agents.deep.bootstrapping import ActorCritic
from rlnotes_agents.deep.policy_gradient import Experience, joined, joined_masks
from rlnotes_agents.deep.q_critic import DiscreteQ, give_q_critic
from rlnotes_envs.checks import number


class QActorCritic(ActorCritic):
    """A step's weight is a critic's Q(s,a), which learns from Sarsa's target: r + γ·Q(s′,a′).

    :param n_steps: The steps of each environment between updates.
    :param gae_lambda: At 0 the target is Sarsa's, and above 0 its λ-return over those steps.
    :param actor_rate_share: The actor's share of the learning rate. It believes whatever the critic says,
        so it must learn more slowly.
    """

    auto_rate = (0.003, 0.0001, 300_000)

    def critic(self, features: Tensor, actions: Tensor | None) -> Tensor:
        latent = self.policy.mlp_extractor.forward_critic(features)
        return self.policy.value_net(latent, actions).view(-1)  # type: ignore[no-any-return]

    def weights_and_errors(self, features: Tensor, experience: Experience) -> tuple[Tensor, Tensor]:
        values = self.critic(features, experience.actions)
        return values, experience.returns - values

    def __init__(
        self,
        policy: Any = "MlpPolicy",
        env: GymEnv | str | None = None,
        learning_rate: float | Schedule | Literal["auto"] = "auto",
        n_steps: int = 32,
        *,
        gamma: float = 0.98,
        gae_lambda: float = 0.0,
        max_grad_norm: float = np.inf,
        actor_rate_share: float = 0.05,
        **kwargs: Any,
    ) -> None:
        self.n_steps, self.gae_lambda, self.actor_rate_share = n_steps, gae_lambda, actor_rate_share
        super().__init__(policy, env, learning_rate, gamma=gamma, max_grad_norm=max_grad_norm, **kwargs)

    def q_values(self, observation: Any) -> NDArray[np.float32]:
        """The critic's value of each discrete action."""
        policy, head = self.policy, self.policy.value_net
        if not isinstance(head, DiscreteQ):
            raise TypeError("Continuous actions have no row of values.")

        def all_actions(observations: Any) -> Any:
            features = self._features(observations, policy.vf_features_extractor)
            return head.all_actions(policy.mlp_extractor.forward_critic(features))

        return self._outputs(all_actions, observation)

    def _next_actions(self, steps: Any, next_observations: Any) -> NDArray[Any]:
        """a′ is the action taken next, so the last one is chosen now, before the update."""
        self._committed: NDArray[Any] | None = super()._act(self._last_obs, self._last_legal)
        actions: NDArray[Any] = joined([*steps.actions[1:], self._committed])
        # At a time limit nothing is taken next, so the policy says what would have been.
        if (cut := joined(steps.stopped) & ~joined(steps.terminated)).any():
            legal = joined_masks(steps.next_legal)
            actions[cut] = self._distribution.sample(
                self._forward(next_observations)[0], legal, self._generator
            )[cut]
        return actions

    def _act(self, observations: Any, legal: Masks) -> NDArray[Any]:
        committed, self._committed = self._committed, None
        return super()._act(observations, legal) if committed is None else committed

    def _forget_episodes(self) -> None:
        super()._forget_episodes()
        self._committed = None

    def _adapt_policy(self) -> None:
        give_q_critic(self.policy)

    def _set_learning_rate(self) -> None:
        super()._set_learning_rate()
        self.policy.optimizer.param_groups[0]["lr"] *= self.actor_rate_share

    def _check_settings(self) -> None:
        super()._check_settings()
        number("actor_rate_share", self.actor_rate_share, 0)
