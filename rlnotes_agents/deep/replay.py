"""SB3's replay buffers, with action masks, and with transitions that can be looked up by their index."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common import buffers
from stable_baselines3.common.type_aliases import DictReplayBufferSamples, ReplayBufferSamples
from stable_baselines3.common.vec_env import VecNormalize

from rlnotes_agents.common.tensors import as_tensors

Indices = NDArray[np.int64]


class Batch(NamedTuple):
    """Transitions, with a row for each. In a loss they are tensors, and elsewhere arrays."""

    observations: Any
    """s: as the policy takes them, so a dict for a Dict space."""
    actions: Any
    """a: a column of integers."""
    rewards: Any
    """r: a column. Over n steps, their discounted sum."""
    next_observations: Any
    """s′: n steps on, or where the episode was done."""
    discounts: Any
    """What the value of s′ counts for, as a column: γⁿ, or 0 where s′ is terminal."""
    next_legal: Any = None
    """The legal actions in s′, or None if all always are."""
    weights: Any = None
    """With prioritised replay, a column of importance-sampling weights."""


class ReplayBuffer(buffers.ReplayBuffer):
    """The transition of environment e in row r has the index r × n_envs + e."""

    next_legal: NDArray[np.bool_] | None = None
    progress = 0.0
    """The share of the run that is done."""
    _drawn: tuple[Any, Any] = (None, None)

    def __init__(self, *args: Any, n_steps: int = 1, gamma: float = 0.99, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if n_steps > 1 and self.optimize_memory_usage:
            raise ValueError("n_steps above 1 needs optimize_memory_usage=False.")
        self.n_steps, self.gamma = n_steps, gamma

    def add(
        self, obs: Any, next_obs: Any, action: Any, reward: Any, done: Any, infos: Any, next_legal: Any = None
    ) -> None:
        row = self.pos
        if next_legal is not None and self.next_legal is None:
            self.next_legal = np.ones((self.buffer_size, *next_legal.shape), np.bool_)
        if self.next_legal is not None:
            self.next_legal[row] = True if next_legal is None else next_legal
        self.timeouts[row] = 0  # SB3 leaves the old mark if it does not handle timeouts.
        is_usual = type(obs) is type(action) is type(done) is np.ndarray and not any(done.tolist())
        if not is_usual or self.optimize_memory_usage or self.action_dim > 1:
            return super().add(obs, next_obs, action, reward, done, infos)
        # The same for the commonest step, in a third of the time.
        observations, following = self.observations, self.next_observations
        if obs.ndim < observations.ndim - 1:
            observations, following = observations[..., 0], following[..., 0]
        observations[row], following[row], self.rewards[row], self.dones[row] = obs, next_obs, reward, 0
        self.actions[row, :, 0] = action.ravel()
        self.pos = (row + 1) % self.buffer_size
        self.full |= self.pos == 0
        return None

    def cut_episodes(self) -> None:
        """The next transitions will not follow from the latest ones."""
        if self.size():
            latest = self.pos - 1
            if self.optimize_memory_usage:
                self.dones[latest] = 1  # As in SB3: its next observation is about to be overwritten.
            else:
                self.timeouts[latest] = np.maximum(self.timeouts[latest], 1 - self.dones[latest])

    def draw(self, count: int, generator: np.random.Generator) -> Indices:
        if not self.size():
            raise ValueError("The replay buffer is empty.")
        # With optimize_memory_usage, the row at `pos` has lost its observation to the latest transition.
        skips_a_row = self.full and self.optimize_memory_usage
        indices = (generator.random(count) * ((self.size() - skips_a_row) * self.n_envs)).astype(np.int64)
        return (indices + (self.pos + 1) * self.n_envs) % self.rewards.size if skips_a_row else indices

    def gather(self, indices: Indices, env: VecNormalize | None = None) -> Batch:
        lasts, discounts = indices, self.gamma
        rewards = self._normalize_reward(self.rewards.take(indices), env)
        if self.n_steps > 1:
            lasts, rewards, discounts = self._look_ahead(indices, env)
        if self.optimize_memory_usage:
            next_observations = _rows(self.observations, (lasts + self.n_envs) % self.rewards.size)
        else:
            next_observations = _rows(self.next_observations, lasts)
        goes_on = self.dones.take(lasts) <= self.timeouts.take(lasts)
        return Batch(
            self._normalize_obs(_rows(self.observations, indices), env),
            _rows(self.actions, indices).astype(np.int64, copy=False),
            rewards[:, None],
            self._normalize_obs(next_observations, env),
            (goes_on * np.float32(discounts))[:, None],
            None if self.next_legal is None else _rows(self.next_legal, lasts),
        )

    def batch_at(self, indices: Indices, env: VecNormalize | None = None) -> Batch:
        """`gather`, with whatever a subclass's `_get_samples` changes."""
        batch = self.gather(indices, env)
        if type(self)._get_samples is ReplayBuffer._get_samples:  # noqa: SLF001 - SB3's extension point
            return batch
        changed = batch_of(self._samples_at(indices, env), self.gamma)
        return changed._replace(next_legal=batch.next_legal, weights=batch.weights)

    def sample(self, batch_size: int, env: VecNormalize | None = None) -> Any:
        """As SB3's, and like it drawn with NumPy's global generator."""
        generator = np.random.default_rng(np.random.randint(2**31))  # noqa: NPY002
        return self._samples_at(self.draw(batch_size, generator), env)

    def _samples_at(self, indices: Indices, env: VecNormalize | None) -> Any:
        rows = indices // self.n_envs
        self._drawn = rows, indices
        try:
            return self._get_samples(rows, env)
        finally:
            del self._drawn

    def _get_samples(self, batch_inds: NDArray[Any], env: VecNormalize | None = None) -> Any:
        """As SB3's, which is given rows. Of those that `draw` chose, it knows the environments too."""
        rows, indices = self._drawn
        if rows is not batch_inds:
            indices = batch_inds * self.n_envs + np.random.randint(self.n_envs, size=len(batch_inds))  # noqa: NPY002
        batch = as_tensors(self.gather(indices, env), self.device)
        samples = DictReplayBufferSamples if isinstance(batch.observations, dict) else ReplayBufferSamples
        dones, discounts = (batch.discounts == 0).float(), batch.discounts if self.n_steps > 1 else None
        return samples(
            batch.observations, batch.actions, batch.next_observations, dones, batch.rewards, discounts
        )

    def _look_ahead(self, indices: Indices, env: VecNormalize | None) -> tuple[Indices, Any, Any]:
        """Follow each transition for n steps, or until its episode or the record of it stops."""
        ahead = (indices[:, None] + self.n_envs * np.arange(self.n_steps)) % self.rewards.size
        is_latest = ahead // self.n_envs == (self.pos - 1) % self.buffer_size
        stops = (self.dones.take(ahead) + self.timeouts.take(ahead) > 0) | is_latest
        stops[:, -1] = True
        last_steps = stops.argmax(axis=1)
        powers = np.float32(self.gamma) ** np.arange(self.n_steps + 1, dtype=np.float32)
        counted = np.arange(self.n_steps) <= last_steps[:, None]
        rewards = (self._normalize_reward(self.rewards.take(ahead), env) * counted) @ powers[:-1]
        return ahead[np.arange(len(indices)), last_steps], rewards, powers[last_steps + 1]


class DictReplayBuffer(ReplayBuffer, buffers.DictReplayBuffer):
    pass


def batch_of(samples: Any, gamma: float) -> Batch:
    """From what SB3's buffers return."""

    def array(part: Any) -> Any:
        return (
            {key: array(each) for key, each in part.items()}
            if isinstance(part, dict)
            else part.numpy(force=True)
        )

    discounts = (1 - samples.dones) * (gamma if samples.discounts is None else samples.discounts)
    parts = (
        samples.observations,
        samples.actions.long(),
        samples.rewards,
        samples.next_observations,
        discounts,
    )
    return Batch(*map(array, parts))


def _rows(stored: Any, indices: Indices) -> Any:
    if isinstance(stored, dict):
        return {key: _rows(part, indices) for key, part in stored.items()}
    return stored.reshape(-1, *stored.shape[2:]).take(indices, axis=0)
