"""The two kinds of stochastic policy, over what the actor's network gives."""

import math
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.policies import ActorCriticPolicy
from torch import Tensor

from rlnotes_agents.common.policies.greedy import legal_values
from rlnotes_agents.common.vector_driver import Masks

_HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)
# Finite, so that a forbidden action adds 0 to the entropy and not NaN.
_FORBIDDEN = -1e30


class Softmax:
    """Over the logits of the legal actions."""

    def sample(self, logits: NDArray[Any], legal: Masks, generator: np.random.Generator) -> NDArray[np.int64]:
        return self.mode(logits + generator.gumbel(size=logits.shape), legal)

    def mode(self, logits: NDArray[Any], legal: Masks) -> NDArray[np.int64]:
        return np.asarray((logits if legal is None else legal_values(logits, legal)).argmax(axis=-1))

    def for_environment(self, actions: NDArray[Any]) -> NDArray[Any]:
        return actions

    def log_probability(self, logits: Tensor, legal: Tensor | None, actions: Tensor) -> Tensor:
        return log_softmax(logits, legal).gather(1, actions[:, None])[:, 0]

    def entropy(self, logits: Tensor, legal: Tensor | None) -> Tensor:
        logs = log_softmax(logits, legal)
        return -(logs.exp() * logs).sum(dim=1)


class Gaussian:
    """Around the network's means, with a learned deviation for each component."""

    def __init__(self, policy: ActorCriticPolicy, space: spaces.Box) -> None:
        self._policy, self._space = policy, space

    def sample(
        self, means: NDArray[Any], legal: Masks, generator: np.random.Generator
    ) -> NDArray[np.float32]:
        deviations = np.exp(self._policy.log_std.numpy(force=True))
        return np.asarray(means + deviations * generator.standard_normal(means.shape, np.float32))

    def mode(self, means: NDArray[Any], legal: Masks) -> NDArray[np.float32]:
        return means

    def for_environment(self, actions: NDArray[Any]) -> NDArray[Any]:
        """The environment gets an action within its bounds. The agent learns from the one that it drew."""
        space = self._space
        shaped = actions.reshape(*actions.shape[:-1], *space.shape)
        return np.asarray(np.minimum(np.maximum(shaped, space.low), space.high), space.dtype)

    def log_probability(self, means: Tensor, legal: Tensor | None, actions: Tensor) -> Tensor:
        log_std = self._policy.log_std
        distances = (actions - means) * torch.exp(-log_std)
        return (-0.5 * distances * distances - (log_std + _HALF_LOG_TWO_PI)).sum(dim=1)

    def entropy(self, means: Tensor, legal: Tensor | None) -> Tensor:
        return (self._policy.log_std + (0.5 + _HALF_LOG_TWO_PI)).sum().expand(len(means))


def log_softmax(logits: Tensor, legal: Tensor | None) -> Tensor:
    return (logits if legal is None else logits.where(legal, _FORBIDDEN)).log_softmax(dim=1)


def masked_logits(logits: Tensor, legal: Tensor | None) -> Tensor:
    """A softmax over these gives a forbidden action no probability."""
    return logits if legal is None else logits.where(legal, _FORBIDDEN)
