"""Steps gathered for an on-policy update, and the returns that follow from them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.envs.loop import Transition
from rlnotes_envs.checks import number

LONGEST_EPISODE = 1_000_000
NEWEST_BATCH_SHARE = 0.05
Moments = tuple[float, float, int]
"""A mean, a variance, and how many batches they have seen."""


class Rollout(NamedTuple):
    """A `Transition`'s fields, with a row for each step of each environment. In a loss, they are tensors."""

    observations: Any
    legal: Any
    actions: Any
    rewards: Any
    next_observations: Any
    next_legal: Any
    terminated: Any
    dones: Any


def concatenate(parts: Sequence[Transition | Rollout]) -> Rollout:
    """End to end. Of transitions, the row of step t in environment e is t × n_envs + e."""
    observations, legal, actions, rewards, following, next_legal, terminated, dones, *_ = zip(
        *parts, strict=True
    )
    return Rollout(
        *(
            _observations(observations),
            _masks(legal, rewards),
            np.concatenate(actions),
            np.concatenate(rewards),
        ),
        *(
            _observations(following),
            _masks(next_legal, rewards),
            np.concatenate(terminated),
            np.concatenate(dones),
        ),
    )


def _observations(batches: Sequence[Any]) -> Any:
    if isinstance(batches[0], dict):
        return {key: np.concatenate([batch[key] for batch in batches]) for key in batches[0]}
    return np.concatenate(batches)


def _masks(batches: Sequence[Any], rewards: Sequence[Any]) -> Any:
    if not (given := [each for each in batches if each is not None]):
        return None
    shapes = [(len(each), given[0].shape[1]) for each in rewards]
    return np.concatenate(
        [
            np.ones(shape, np.bool_) if each is None else each
            for each, shape in zip(batches, shapes, strict=True)
        ]
    )


def lambda_returns(
    targets: NDArray[Any], next_values: NDArray[Any], dones: NDArray[Any], decay: float, n_envs: int
) -> NDArray[np.float32]:
    """G = r + γ·V(s′) + γλ·(G′ − V(s′)), for the rows of a rollout (Sutton and Barto, section 12.1).

    At λ = 0 these are the one-step `targets`. At λ = 1 each is the sum of the rewards up to the rollout's or
    the episode's last step, followed by the value there.

    :param decay: γλ.
    """
    returns, values, is_done = targets.tolist(), next_values.tolist(), dones.tolist()
    for row in reversed(range(len(returns) - n_envs)):
        if not is_done[row]:
            returns[row] += decay * (returns[row + n_envs] - values[row])
    return np.array(returns, np.float32)


class EpisodeBuffer:
    """Whole episodes, from environments that finish at different times."""

    def __init__(self, n_envs: int) -> None:
        self.complete: list[Rollout] = []
        self._under_way: list[list[Any]] = [[] for _ in range(n_envs)]

    def add(self, transition: Transition) -> None:
        step = transition[: len(Rollout._fields)]
        for env, done in enumerate(transition.dones.tolist()):
            episode = self._under_way[env]
            episode.append(step if len(self._under_way) == 1 else [_row(part, env) for part in step])
            if done:
                self.complete.append(concatenate(episode))
                episode.clear()
            elif len(episode) >= LONGEST_EPISODE:
                raise ValueError(
                    f"An episode has run for {LONGEST_EPISODE:,} steps, and REINFORCE learns only "
                    "when one is done. Give the environment a time limit, or use an actor-critic."
                )

    def take_complete(self) -> list[Rollout]:
        episodes, self.complete = self.complete, []
        return episodes


def _row(batch: Any, env: int) -> Any:
    if isinstance(batch, dict):
        return {key: _row(part, env) for key, part in batch.items()}
    return None if batch is None else batch[env : env + 1]


def check_moments(moments: Moments) -> None:
    """A checkpoint can say anything."""
    for name, value, least in zip(("mean", "variance", "count"), moments, (-math.inf, 0, 0), strict=True):
        number(f"The returns' {name}", value, least)


def normalized(returns: NDArray[np.float32], moments: Moments) -> tuple[NDArray[np.float32], Moments]:
    """By the moments of recent batches. This one's alone would erase a one-step episode's return."""
    mean, variance, n_batches = moments
    share, shift = max(1 / (n_batches + 1), NEWEST_BATCH_SHARE), float(returns.mean()) - mean
    variance = (1 - share) * (variance + share * shift**2) + share * float(returns.var())
    mean += share * shift
    return np.asarray((returns - mean) / (variance**0.5 + 1e-8), np.float32), (mean, variance, n_batches + 1)
