"""A learning curve of a fixed size, however many episodes there are."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from stable_baselines3.common.callbacks import BaseCallback

from rlnotes_agents.common.history import History
from rlnotes_zoo.comparing.experiment import Budget

MOST_POINTS = {"episode": 1000, "timestep": 100}


def points_of(budget: Budget) -> NDArray[np.int64]:
    """The last episode or timestep of each stretch."""
    count = min(budget.amount, MOST_POINTS[budget.unit])
    return -(-np.arange(1, count + 1) * budget.amount // count)


class Tally(History):
    """Stands in for an agent's history, which would forget all but the latest million episodes."""

    def __init__(self, budget: Budget) -> None:
        super().__init__()
        self._counts_episodes, self._points = budget.unit == "episode", points_of(budget)
        self._sums = np.zeros((3, len(self._points)))
        self.n_episodes = 0

    def append(self, episode_return: float, length: int, timestep: int) -> None:
        self.extend([episode_return], [length], [timestep])

    def extend(self, returns: ArrayLike, lengths: ArrayLike, timesteps: ArrayLike) -> None:
        count, size = np.size(returns), len(self._points)
        when = self.n_episodes + np.arange(1, count + 1) if self._counts_episodes else timesteps
        stretches = self._points.searchsorted(np.asarray(when))
        for sums, weights in zip(self._sums, (None, returns, lengths), strict=True):
            sums += np.bincount(stretches, weights, size)[:size]
        self.n_episodes += count

    def curves(self) -> NDArray[np.float64]:
        """The mean returns and lengths. A stretch in which no episode ended repeats the one before it."""
        counts, size = self._sums[0], len(self._points)
        if not counts.any():
            return np.full((2, size), np.nan)
        latest = np.maximum.accumulate(np.where(counts > 0, np.arange(size), np.flatnonzero(counts)[0]))
        return np.asarray(self._sums[1:, latest] / counts[latest])


class Tallying(BaseCallback):
    """For an agent with no history. It also stops one that would finish a rollout beyond its budget."""

    def __init__(self, tally: Tally, last_timestep: int) -> None:
        super().__init__()
        self._tally, self._last_timestep = tally, last_timestep

    def _on_step(self) -> bool:
        infos: list[dict[str, Any]] = self.locals["infos"]
        for figures in filter(None, (info.get("episode") for info in infos)):
            self._tally.append(figures["r"], figures["l"], self.num_timesteps)
        return self.num_timesteps < self._last_timestep + len(infos)
