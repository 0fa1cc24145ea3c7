"""What the three policy-gradient agents share. Each ascends Σ w·∇log π(a|s), with a weight w of its own."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from stable_baselines3 import A2C
from stable_baselines3.common import policies
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.type_aliases import GymEnv, Schedule
from torch import Tensor

from rlnotes_agents.common.descent import Descent
from rlnotes_agents.common.policies.distributions import Gaussian, Softmax
from rlnotes_agents.common.policies.greedy import legal_values
from rlnotes_agents.common.tape import Taped
from rlnotes_agents.common.vector_driver import Masks
from rlnotes_agents.deep.agent import DeepAgent
from rlnotes_agents.deep.policies import ActorCriticPolicy
from rlnotes_envs.checks import number

_UNUSED_POLICY_METHODS = ("forward", "evaluate_actions", "get_distribution", "_get_action_dist_from_latent")


class Experience(NamedTuple):
    """Steps to learn from, as arrays or as tensors, with a row for each."""

    observations: Any
    legal: Any
    actions: Any
    returns: Any


class PolicyGradient(DeepAgent, OnPolicyAlgorithm):
    """A softmax policy for Discrete actions, or a Gaussian one for a Box.

    :param ent_coef: The weight of a bonus for the policy's entropy.
    :param vf_coef: The weight of the critic's squared error.
    """

    policy_aliases: ClassVar[dict[str, type[policies.BasePolicy]]] = A2C.policy_aliases | {
        "MlpPolicy": ActorCriticPolicy
    }
    takes_continuous_actions = True

    def __init__(
        self,
        policy: Any,
        env: GymEnv | str | None,
        learning_rate: float | Schedule | str,
        *,
        gamma: float = 0.99,
        ent_coef: float = 0.0,
        vf_coef: float = 0.5,
        max_grad_norm: float = 0.5,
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
            stats_window_size=stats_window_size,
            tensorboard_log=tensorboard_log,
            policy_kwargs=dict(policy_kwargs or {}),
            verbose=verbose,
            seed=seed,
            device=device,
            _init_setup_model=_init_setup_model,
        )

    @abstractmethod
    def weights_and_errors(self, features: Tensor, experience: Experience) -> tuple[Tensor, Tensor | None]:
        """Each step's weight w, and the critic's error there, given the features for the critic."""

    def compute_loss(
        self, experience: Experience, share: float | Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The loss, its terms for the policy and the critic, and the critic's errors.

        :param share: What each step counts for in the policy's term.
        """
        features = self.policy.extract_features(experience.observations)
        for_actor, for_critic = features if isinstance(features, tuple) else (features, features)
        outputs = self._actor_outputs(for_actor)
        weights, errors = self.weights_and_errors(for_critic, experience)
        log_probabilities = self._distribution.log_probability(outputs, experience.legal, experience.actions)
        loss = policy_loss = torch.dot(weights.detach() * -share, log_probabilities)
        if self.ent_coef:
            loss = (
                loss - (self.ent_coef * share) * self._distribution.entropy(outputs, experience.legal).sum()
            )
        if errors is None:
            return loss, policy_loss, torch.zeros(()), weights
        value_loss = torch.dot(errors, errors) / len(errors)
        return loss.add(value_loss, alpha=self.vf_coef), policy_loss, value_loss, errors

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: ArrayLike | None = None,
    ) -> tuple[NDArray[Any], Any]:
        """An action drawn from the policy or, if deterministic, the likeliest one."""
        outputs, distribution = self._outputs(self._actor, observation), self._distribution
        legal = self._legal_at(observation, action_masks, outputs.shape)
        if deterministic:
            return distribution.for_environment(distribution.mode(outputs, legal)), state
        return distribution.for_environment(
            distribution.sample(outputs, legal, self._predict_generator)
        ), state

    def action_probabilities(
        self, observation: Any, action_masks: ArrayLike | None = None
    ) -> NDArray[np.float64]:
        if not isinstance(self._distribution, Softmax):
            raise TypeError("Continuous actions have no probabilities. See model.policy.get_distribution().")
        logits = self._outputs(self._actor, observation).astype(np.float64)
        return softmax(legal_values(logits, self._legal_at(observation, action_masks, logits.shape)), axis=-1)

    def dump_logs(self, iteration: int = 0) -> None:
        self.logger.record("time/iterations", self._n_updates, exclude="tensorboard")
        if isinstance(self._distribution, Gaussian):
            self.logger.record("train/std", self.policy.log_std.exp().mean().item())
        super().dump_logs()

    @property
    def log_count(self) -> int:
        return self._n_updates

    def _descend(self, experience: Experience, share: float) -> NDArray[np.float32]:
        """One update. Returns the critic's errors."""
        self._set_learning_rate()
        arguments = (self.ent_coef, self.vf_coef, share, *experience)
        _, policy_loss, value_loss, errors = self._descent.step(*arguments, max_norm=self.max_grad_norm)
        self._n_updates += 1
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self.logger.record("train/policy_loss", float(policy_loss))
        self.logger.record("train/value_loss", float(value_loss))
        return errors

    def _actor(self, observations: Any) -> Tensor:
        return self._actor_outputs(self._features(observations, self.policy.pi_features_extractor))

    def _actor_outputs(self, features: Tensor) -> Tensor:
        return self.policy.action_net(self.policy.mlp_extractor.forward_actor(features))  # type: ignore[no-any-return]

    def _state_values(self, features: Tensor) -> Tensor:
        return self.policy.value_net(self.policy.mlp_extractor.forward_critic(features)).view(-1)  # type: ignore[no-any-return]

    def _features(self, observations: Any, extractor: Any) -> Tensor:
        """One extractor's features, where the policy's own method would run both."""
        return super(policies.ActorCriticPolicy, self.policy).extract_features(observations, extractor)

    def _act(self, observations: Any, legal: Masks) -> NDArray[Any]:
        self._note_masks(observations, legal)
        return self._distribution.sample(self._forward(observations)[0], legal, self._generator)

    def _for_environment(self, actions: NDArray[Any]) -> NDArray[Any]:
        return self._distribution.for_environment(actions)

    def _learn_from_rollout(self) -> None:
        self.train()

    def _setup_model(self) -> None:
        self._check_settings()
        for name in _UNUSED_POLICY_METHODS:
            if getattr(self.policy_class, name, None) is not getattr(policies.ActorCriticPolicy, name):
                raise TypeError(
                    f"The policy must be an ActorCriticPolicy that keeps SB3's {name}(). Give it your own "
                    "features extractor or mlp_extractor instead."
                )
        if self.policy_kwargs.get("use_sde"):
            raise ValueError("These agents have no gSDE. Leave use_sde out of policy_kwargs.")
        self.set_random_seed(self.seed)
        self.policy = self.policy_class(
            self.observation_space, self.action_space, self.lr_schedule, **self.policy_kwargs
        )  # type: ignore[assignment]
        self._adapt_policy()
        self._place_policy()
        space = self.action_space
        self._distribution = Gaussian(self.policy, space) if isinstance(space, spaces.Box) else Softmax()

    def _adapt_policy(self) -> None:
        """Change a new policy's layers, before it is moved to its device."""

    def _check_settings(self) -> None:
        super()._check_settings()
        self.ent_coef, self.vf_coef = number("ent_coef", self.ent_coef, 0), number("vf_coef", self.vf_coef, 0)

    def _prepare_tapes(self) -> None:
        self._forward = Taped(torch.no_grad()(lambda observations: [self._actor(observations)]), self.policy)
        # The coefficients are arguments only so that a change of either makes a new tape.
        self._descent = Descent(
            self.policy,
            lambda ent_coef, vf_coef, share, *steps: self.compute_loss(Experience(*steps), share),
            self._methods_in_loss(),
        )

    def _methods_in_loss(self) -> list[Any]:
        return [self.compute_loss, self.weights_and_errors]

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_distribution", "_rollout"]


def joined(batches: Sequence[Any]) -> Any:
    """Batches of observations or actions, end to end."""
    if isinstance(batches[0], dict):
        return {key: joined([batch[key] for batch in batches]) for key in batches[0]}
    return np.concatenate(batches)


def joined_masks(masks: Sequence[Masks]) -> Masks:
    example = next((mask for mask in masks if mask is not None), None)
    return (
        None
        if example is None
        else joined([np.ones_like(example) if mask is None else mask for mask in masks])
    )
