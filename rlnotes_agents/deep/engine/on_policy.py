"""The base of the policy-gradient agents: SB3's actor-critic policy, taken apart for their losses."""

from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from stable_baselines3 import A2C
from stable_baselines3.common.distributions import CategoricalDistribution, DiagGaussianDistribution
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
from stable_baselines3.common.type_aliases import GymEnv, Schedule
from torch import Tensor
from torch.distributions import Distribution

from rlnotes_agents.common.envs.loop import clipped
from rlnotes_agents.common.policies.greedy import legal_values
from rlnotes_agents.deep.engine.agent import DeepAgent, overrides
from rlnotes_agents.deep.engine.distributions import GaussianActions, SoftmaxActions
from rlnotes_envs.checks import flag, number, whole_number

_UNUSED_POLICY_METHODS = (
    "forward",
    "evaluate_actions",
    "get_distribution",
    "predict_values",
    "_get_action_dist_from_latent",
)


class OnPolicyAgent(DeepAgent, OnPolicyAlgorithm):
    """A softmax policy for Discrete actions, or a Gaussian one for a Box, with a critic.

    :param ent_coef: The weight of a bonus for the policy's entropy.
    :param vf_coef: The weight of the critic's squared error.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = A2C.policy_aliases
    takes_continuous_actions = True
    saved_attributes = ()

    def __init__(
        self,
        policy: Any,
        env: GymEnv | str | None,
        learning_rate: float | Schedule | str = "auto",
        *,
        gamma: float = 0.99,
        ent_coef: float = 0.0,
        vf_coef: float = 0.5,
        max_grad_norm: float = 0.5,
        compiled: bool = True,
        stats_window_size: int = 100,
        tensorboard_log: str | None = None,
        policy_kwargs: dict[str, Any] | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: torch.device | str = "auto",
        _init_setup_model: bool = True,
        **unknown: Any,
    ) -> None:
        self._refuse_unknown(unknown)
        super().__init__(
            policy,
            env,
            learning_rate=learning_rate,
            n_steps=getattr(self, "n_steps", 1),
            gamma=gamma,
            gae_lambda=getattr(self, "gae_lambda", 1.0),
            ent_coef=ent_coef,
            vf_coef=vf_coef,
            max_grad_norm=max_grad_norm,
            use_sde=False,
            sde_sample_freq=-1,
            compiled=compiled,
            stats_window_size=stats_window_size,
            tensorboard_log=tensorboard_log,
            policy_kwargs=policy_kwargs,
            verbose=verbose,
            seed=seed,
            device=device,
            _init_setup_model=_init_setup_model,
        )

    def actor(self, observations: Any) -> Tensor:
        """A softmax's logits, or a Gaussian's means."""
        return self._actor_head(features_of(self.policy, observations)[0])

    def critic(self, observations: Any, *actions: Tensor) -> Tensor:
        """V(s) for each row or, of a critic that takes actions, Q(s,a)."""
        return self._critic_head(features_of(self.policy, observations)[1], *actions)

    def actor_and_critic(
        self, observations: Any, legal: Tensor | None, *actions: Tensor
    ) -> tuple[Distribution, Tensor]:
        """π(·|s) and the critic's values, from one pass through the layers that they share."""
        for_actor, for_critic = features_of(self.policy, observations)
        return self.action_distribution.of(self._actor_head(for_actor), legal), self._critic_head(
            for_critic, *actions
        )

    def record_losses(self, policy_loss: Any, value_loss: Any) -> None:
        self.logger.record("train/policy_loss", float(policy_loss))
        self.logger.record("train/value_loss", float(value_loss))

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: ArrayLike | None = None,
    ) -> tuple[NDArray[Any], Any]:
        """An action drawn from the policy or, if deterministic, the likeliest one."""
        if overrides(self.policy, "_predict", ActorCriticPolicy):
            return self._policy_prediction(observation, deterministic, action_masks), state
        outputs, pi = self.outputs_for(observation, self.actor), self.action_distribution
        if isinstance(pi, GaussianActions):
            drawn = outputs if deterministic else pi.sample(outputs, None, self._predict_generator)
            return clipped(drawn, self.action_space), state  # type: ignore[arg-type]
        legal = self._legal_at(observation, action_masks, outputs.shape)
        return pi.mode(outputs, legal) if deterministic else pi.sample(
            outputs, legal, self._predict_generator
        ), state

    def action_probabilities(
        self, observation: Any, action_masks: ArrayLike | None = None
    ) -> NDArray[np.float64]:
        if isinstance(self.action_distribution, GaussianActions):
            raise TypeError("Continuous actions have no probabilities. See model.policy.get_distribution().")
        logits = self.outputs_for(observation, self.actor).astype(np.float64)
        return softmax(legal_values(logits, self._legal_at(observation, action_masks, logits.shape)), axis=-1)

    def dump_logs(self, iteration: int = 0) -> None:
        self.logger.record("time/iterations", self._n_updates, exclude="tensorboard")
        if isinstance(self.action_distribution, GaussianActions):
            self.logger.record("train/std", self.policy.log_std.exp().mean().item())
        if getattr(self, "average_reward", False):
            self.logger.record("train/mean_reward", self.mean_reward)  # type: ignore[attr-defined]
        super().dump_logs()

    @property
    def log_count(self) -> int:
        return self._n_updates

    def _actor_head(self, features: Tensor) -> Tensor:
        return self.policy.action_net(self.policy.mlp_extractor.forward_actor(features))  # type: ignore[no-any-return]

    def _critic_head(self, features: Tensor, *actions: Tensor) -> Tensor:
        return self.policy.value_net(self.policy.mlp_extractor.forward_critic(features), *actions).view(-1)  # type: ignore[no-any-return]

    def _setup_model(self) -> None:
        for name in _UNUSED_POLICY_METHODS:
            if getattr(self.policy_class, name, None) is not getattr(ActorCriticPolicy, name):
                raise TypeError(
                    f"The policy must be an ActorCriticPolicy that keeps SB3's {name}(). Give it your own "
                    "features extractor or mlp_extractor, or override the agent's actor(), critic() and "
                    "actor_and_critic()."
                )
        if self.policy_kwargs.get("use_sde"):
            raise ValueError("These agents have no gSDE. Leave use_sde out of policy_kwargs.")
        super()._setup_model()
        if type(self.policy.action_dist) not in (CategoricalDistribution, DiagGaussianDistribution):
            raise TypeError(
                "A policy's own action_dist would be ignored. Set the agent's action_distribution."
            )
        is_box = isinstance(self.action_space, spaces.Box)
        self.action_distribution = GaussianActions(self.policy) if is_box else SoftmaxActions()

    def _check_settings(self) -> None:
        super()._check_settings()
        self.ent_coef, self.vf_coef = number("ent_coef", self.ent_coef, 0), number("vf_coef", self.vf_coef, 0)


def features_of(policy: ActorCriticPolicy, observations: Any) -> tuple[Tensor, Tensor]:
    """For the actor and for the critic."""
    features = policy.extract_features(observations)
    return features if isinstance(features, tuple) else (features, features)


def check_bootstrapping(agent: Any) -> None:
    """The settings that the actor-critics share."""
    agent.n_steps = whole_number("n_steps", agent.n_steps, 1)
    number("gae_lambda", agent.gae_lambda, 0, 1)
    flag("average_reward", agent.average_reward)
    number("average_reward_step", agent.average_reward_step, 0, 1)
