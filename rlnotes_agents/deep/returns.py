"""The returns that policy-gradient agents learn from."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.compiled.kernels import kernel

NEWEST_BATCH_SHARE = 0.05


def lambda_returns(
    rewards: NDArray[Any], next_values: NDArray[Any], stopped: NDArray[np.bool_], gamma: float, decay: float
) -> NDArray[np.float32]:
    """G = r + γ·((1 − λ)·V(s′) + λ·G′), with a row for each step and a column for each environment.

    At λ = 0 this is the one-step target, and at λ = 1 the sum of the rewards up to the last row or the
    episode's stop, followed by the value there. `next_values` must be 0 after an end.
    """
    returns = np.array(rewards, np.float64)
    _accumulate(
        returns, np.array(next_values, np.float64), np.array(stopped, np.bool_), float(gamma), float(decay)
    )
    return returns.astype(np.float32)


@kernel
def _accumulate(
    returns: NDArray[np.float64],
    next_values: NDArray[np.float64],
    stopped: NDArray[np.bool_],
    gamma: float,
    decay: float,
) -> None:
    n_steps, n_envs = returns.shape
    for step in range(n_steps - 1, -1, -1):
        for env in range(n_envs):
            future = next_values[step, env]
            if step + 1 < n_steps and not stopped[step, env]:
                future += decay * (returns[step + 1, env] - future)
            returns[step, env] += gamma * future


class RunningScale(NamedTuple):
    """The mean and spread of recent batches. One batch's own would erase the return of a one-step episode."""

    mean: float = 0.0
    variance: float = 0.0
    n_batches: int = 0

    def including(self, returns: NDArray[np.float32]) -> "RunningScale":
        share = max(1 / (self.n_batches + 1), NEWEST_BATCH_SHARE)
        shift = float(returns.mean()) - self.mean
        variance = (1 - share) * (self.variance + share * shift**2) + share * float(returns.var())
        return RunningScale(self.mean + share * shift, variance, self.n_batches + 1)

    def normalized(self, returns: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.asarray((returns - self.mean) / (self.variance**0.5 + 1e-8), np.float32)
