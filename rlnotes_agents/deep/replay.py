"""SB3's replay buffers, with action masks, and with transitions that can be looked up by their slot."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common import buffers
from stable_baselines3.common.type_aliases import DictReplayBufferSamples, ReplayBufferSamples
from stable_baselines3.common.vec_env import VecNormalize

from rlnotes_agents.common.tape import as_tensors

Slots = NDArray[np.int64]


class Batch(NamedTuple):
    """Transitions, as arrays or as tensors. Each number is a column with a row for each transition."""

    observations: Any
    actions: Any
    rewards: Any
    """Over n steps, their discounted sum."""
    next_observations: Any
    discounts: Any
    """What the next state's value counts for: γⁿ, or 0 after an end."""
    next_legal: Any = None
    weights: Any = None


class ReplayBuffer(buffers.ReplayBuffer):
    """The transition of environment e in row r has the slot r × n_envs + e."""

    next_legal: NDArray[np.bool_] | None = None

    def __init__(self, *args: Any, n_steps: int = 1, gamma: float = 0.99, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if n_steps > 1 and self.optimize_memory_usage:
            raise ValueError("n_steps above 1 needs optimize_memory_usage=False.")
        self.n_steps, self.gamma = n_steps, gamma

    def add(self, *args: Any, next_legal: NDArray[np.bool_] | None = None, **kwargs: Any) -> None:
        if next_legal is not None and self.next_legal is None:
            self.next_legal = np.ones((self.buffer_size, *next_legal.shape), np.bool_)
        if self.next_legal is not None:
            self.next_legal[self.pos] = True if next_legal is None else next_legal
        self.timeouts[self.pos] = 0  # SB3 leaves the old mark if it does not handle timeouts.
        super().add(*args, **kwargs)

    def cut_episodes(self) -> None:
        """The next transitions will not follow from the latest ones."""
        if self.size():
            latest = self.pos - 1
            if self.optimize_memory_usage:
                self.dones[latest] = 1  # As in SB3: its next observation is about to be overwritten.
            else:
                self.timeouts[latest] = np.maximum(self.timeouts[latest], 1 - self.dones[latest])

    def draw(self, count: int, generator: np.random.Generator) -> Slots:
        if not self.size():
            raise ValueError("The replay buffer is empty.")
        # With optimize_memory_usage, the row at `pos` has lost its observation to the latest transition.
        skips_a_row = self.full and self.optimize_memory_usage
        slots = (generator.random(count) * ((self.size() - skips_a_row) * self.n_envs)).astype(np.int64)
        return (slots + (self.pos + 1) * self.n_envs) % self.rewards.size if skips_a_row else slots

    def gather(self, slots: Slots, env: VecNormalize | None = None) -> Batch:
        lasts, discounts = slots, self.gamma
        rewards = self._normalize_reward(self.rewards.take(slots), env)
        if self.n_steps > 1:
            lasts, rewards, discounts = self._look_ahead(slots, env)
        if self.optimize_memory_usage:
            next_observations = _rows(self.observations, (lasts + self.n_envs) % self.rewards.size)
        else:
            next_observations = _rows(self.next_observations, lasts)
        goes_on = self.dones.take(lasts) <= self.timeouts.take(lasts)
        return Batch(
            self._normalize_obs(_rows(self.observations, slots), env),
            _rows(self.actions, slots).astype(np.int64, copy=False),
            rewards[:, None],
            self._normalize_obs(next_observations, env),
            (goes_on * np.float32(discounts))[:, None],
            None if self.next_legal is None else _rows(self.next_legal, lasts),
        )

    def sample(self, batch_size: int, env: VecNormalize | None = None) -> Any:
        """As SB3's, and like it drawn with NumPy's global generator."""
        generator = np.random.default_rng(np.random.randint(2**31))  # noqa: NPY002
        batch = Batch._make(
            as_tensors(part, self.device) for part in self.gather(self.draw(batch_size, generator), env)
        )
        samples = DictReplayBufferSamples if isinstance(batch.observations, dict) else ReplayBufferSamples
        dones, discounts = (batch.discounts == 0).float(), batch.discounts if self.n_steps > 1 else None
        return samples(
            batch.observations, batch.actions, batch.next_observations, dones, batch.rewards, discounts
        )

    def _look_ahead(self, slots: Slots, env: VecNormalize | None) -> tuple[Slots, Any, Any]:
        """Follow each transition for n steps, or until its episode or the record of it stops."""
        ahead = (slots[:, None] + self.n_envs * np.arange(self.n_steps)) % self.rewards.size
        is_latest = ahead // self.n_envs == (self.pos - 1) % self.buffer_size
        stops = (self.dones.take(ahead) + self.timeouts.take(ahead) > 0) | is_latest
        stops[:, -1] = True
        last_steps = stops.argmax(axis=1)
        powers = np.float32(self.gamma) ** np.arange(self.n_steps + 1, dtype=np.float32)
        counted = np.arange(self.n_steps) <= last_steps[:, None]
        rewards = (self._normalize_reward(self.rewards.take(ahead), env) * counted) @ powers[:-1]
        return ahead[np.arange(len(slots)), last_steps], rewards, powers[last_steps + 1]


class DictReplayBuffer(ReplayBuffer, buffers.DictReplayBuffer):
    pass


def _rows(stored: Any, slots: Slots) -> Any:
    if isinstance(stored, dict):
        return {key: _rows(part, slots) for key, part in stored.items()}
    return stored.reshape(-1, *stored.shape[2:]).take(slots, axis=0)
