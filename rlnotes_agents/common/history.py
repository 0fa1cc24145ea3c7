"""The record of an agent's latest episodes."""

from typing import Any, Literal

import numpy as np
from gymnasium.wrappers import RecordEpisodeStatistics
from numpy.typing import ArrayLike, NDArray
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecEnv,
    VecEnvWrapper,
    VecMonitor,
    unwrap_vec_normalize,
)

from rlnotes_agents.common.compiled.kernels import read_only

CAPACITY = 1_000_000
_MONITORS: tuple[Any, ...] = Monitor, RecordEpisodeStatistics
Monitored = Literal["task", "normalized"] | None


def what_is_monitored(venv: VecEnv) -> Monitored:
    """Which rewards the figures in `info["episode"]` add up. The outermost monitor writes them."""
    while isinstance(venv, VecEnvWrapper):
        if isinstance(venv, VecMonitor):
            normalizer = unwrap_vec_normalize(venv)
            return "normalized" if normalizer is not None and normalizer.norm_reward else "task"
        venv = venv.venv
    # Other libraries' VecEnvs need not answer this.
    if not isinstance(venv, DummyVecEnv | SubprocVecEnv):
        return None
    return "task" if any(all(venv.env_is_wrapped(kind)) for kind in _MONITORS) else None


class History:
    """The latest million finished episodes, oldest first. Arrays that it has given out never change."""

    def __init__(self) -> None:
        self._columns: list[NDArray[Any]] = [np.empty(0, kind) for kind in (np.float64, np.int64, np.int64)]
        self._end = 0
        self._was_shared = False

    @property
    def returns(self) -> NDArray[np.float64]:
        """Each episode's sum of rewards, undiscounted."""
        return self._column(0)

    @property
    def lengths(self) -> NDArray[np.int64]:
        return self._column(1)

    @property
    def timesteps(self) -> NDArray[np.int64]:
        """The agent's `num_timesteps` when each episode finished."""
        return self._column(2)

    def append(self, episode_return: float, length: int, timestep: int) -> None:
        end = self._make_room(1)
        returns, lengths, timesteps = self._columns
        returns[end], lengths[end], timesteps[end] = episode_return, length, timestep
        self._end = end + 1

    def extend(self, returns: ArrayLike, lengths: ArrayLike, timesteps: ArrayLike) -> None:
        count = np.size(returns)
        end = self._make_room(count)
        for column, values in zip(self._columns, (returns, lengths, timesteps), strict=True):
            column[end : end + count] = values
        self._end = end + count

    def latest(self, count: int) -> History:
        """A history of the last `count` episodes alone."""
        part, kept = History(), min(len(self), count)
        part.extend(*(column[self._end - kept : self._end] for column in self._columns))
        return part

    def __len__(self) -> int:
        return min(self._end, CAPACITY)

    def __repr__(self) -> str:
        return f"History({len(self):,} episodes)"

    def _column(self, index: int) -> NDArray[Any]:
        self._was_shared = True
        return read_only(self._columns[index][self._end - len(self) : self._end])

    def _make_room(self, count: int) -> int:
        """The index from which `count` episodes can be written."""
        if self._end + count <= len(self._columns[0]):
            return self._end
        kept = len(self)
        size = max(kept + count, min(16 * (kept + count), CAPACITY * 3 // 2))
        for index, column in enumerate(self._columns):
            # Fresh memory is slow to touch, so a column that nobody has seen is used again.
            if self._was_shared or size > len(column):
                self._columns[index] = np.empty(size, column.dtype)
            self._columns[index][:kept] = column[self._end - kept : self._end]
        self._end, self._was_shared = kept, False
        return kept
