"""Gather whole episodes from environments that finish at different times."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.vector_driver import Masks, Transition
from rlnotes_agents.deep.policy_gradient import joined, joined_masks

LONGEST_EPISODE = 1_000_000


class WholeEpisodes:
    def __init__(self, n_envs: int) -> None:
        self._under_way: list[list[Any]] = [[] for _ in range(n_envs)]
        self._finished: list[list[Any]] = []

    def add(self, transition: Transition) -> int:
        """Returns how many finished episodes are waiting."""
        step = transition[:4]
        for env, stopped in enumerate(transition.stopped.tolist()):
            episode = self._under_way[env]
            episode.append(step if len(self._under_way) == 1 else [_row(part, env) for part in step])
            if stopped:
                self._finished.append(episode)
                self._under_way[env] = []
            elif len(episode) >= LONGEST_EPISODE:
                raise ValueError(
                    f"An episode has run for {LONGEST_EPISODE:,} steps, and REINFORCE learns only "
                    "when one stops. Give the environment a time limit, or use an actor-critic."
                )
        return len(self._finished)

    def take(self) -> tuple[Any, Masks, NDArray[Any], list[NDArray[np.float32]]]:
        """The finished episodes' observations, masks and actions, end to end, and each one's rewards."""
        episodes, self._finished = self._finished, []
        observations, legal, actions, _ = zip(
            *(step for episode in episodes for step in episode), strict=True
        )
        rewards = [joined([step[3] for step in episode]) for episode in episodes]
        return joined(observations), joined_masks(legal), joined(actions), rewards


def _row(batch: Any, env: int) -> Any:
    if isinstance(batch, dict):
        return {key: _row(part, env) for key, part in batch.items()}
    return None if batch is None else batch[env : env + 1]
