"""The two kinds of stochastic policy π(·|s), over what the actor's network gives.

A loss gets torch's distribution. Actions are drawn in NumPy, from the agent's own generator.
"""

import math
from bisect import bisect
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.policies import ActorCriticPolicy
from torch import Tensor
from torch.distributions import Categorical, Distribution, Independent, Normal

from rlnotes_agents.common.envs.loop import Masks
from rlnotes_agents.common.policies.distributions import masked_logits
from rlnotes_agents.common.policies.greedy import greedy_actions

FEW_ACTIONS = 16


class SoftmaxActions:
    """Over the logits of the legal actions."""

    def of(self, logits: Tensor, legal: Tensor | None) -> Distribution:
        return Categorical(logits=masked_logits(logits, legal), validate_args=False)

    def sample(self, logits: NDArray[Any], legal: Masks, generator: np.random.Generator) -> NDArray[Any]:
        """With Gumbel noise on the logits, the largest is a draw from their softmax."""
        if legal is None and logits.ndim == 2 and len(logits) == 1 and logits.size <= FEW_ACTIONS:
            [row] = logits.tolist()  # For so few numbers, Python is quicker than NumPy.
            largest = max(row)
            totals = list(accumulate([math.exp(logit - largest) for logit in row]))
            return np.array([bisect(totals, generator.random() * totals[-1], hi=len(row) - 1)])
        return greedy_actions(logits + generator.gumbel(size=logits.shape), legal)

    def mode(self, logits: NDArray[Any], legal: Masks) -> NDArray[Any]:
        return greedy_actions(logits, legal)


class GaussianActions:
    """Around the network's means, with a learned deviation for each component."""

    def __init__(self, policy: ActorCriticPolicy) -> None:
        self._policy = policy

    def of(self, means: Tensor, legal: Tensor | None) -> Distribution:
        return Independent(
            Normal(means, self._policy.log_std.exp(), validate_args=False), 1, validate_args=False
        )

    def sample(self, means: NDArray[Any], legal: Masks, generator: np.random.Generator) -> NDArray[Any]:
        deviations = np.exp(self._policy.log_std.numpy(force=True))
        return np.asarray(means + deviations * generator.standard_normal(means.shape, np.float32))

    def mode(self, means: NDArray[Any], legal: Masks) -> NDArray[Any]:
        return means
