"""Prioritised experience replay (Schaul et al., 2016), in its proportional form."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from stable_baselines3.common.vec_env import VecNormalize

from rlnotes_agents.deep.engine.sum_tree import SumTree
from rlnotes_agents.deep.replay import Batch, DictReplayBuffer, Indices, ReplayBuffer
from rlnotes_envs.checks import number


class PrioritizedReplayBuffer(ReplayBuffer):
    """Draws a transition in proportion to p = (|δ| + ε)^α, and weights its loss by (N·P)^−β.

    :param alpha: 0 is uniform replay.
    :param beta: Where β starts. It rises to 1, which undoes the bias of the drawing, by the end of a run.
    :param epsilon: Keeps a transition with no error from never being drawn.
    """

    def __init__(
        self, *args: Any, alpha: float = 0.6, beta: float = 0.4, epsilon: float = 0.001, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        if self.optimize_memory_usage:
            raise ValueError("Prioritised replay needs optimize_memory_usage=False.")
        self.alpha, self.beta = number("alpha", alpha, 0, 1), number("beta", beta, 0, 1)
        self.epsilon = number("epsilon", epsilon, 1e-12)
        self.is_updated, self._pos_at_first_draw = False, None
        self.tree = SumTree(self.buffer_size * self.n_envs)

    def add(self, *args: Any, **kwargs: Any) -> None:
        """A new transition gets the top priority, so that it is soon replayed."""
        first = self.pos * self.n_envs
        super().add(*args, **kwargs)
        self.tree.set_to_top(first, self.n_envs)

    def draw(self, count: int, generator: np.random.Generator) -> Indices:
        """One from each of `count` equal parts of the total priority."""
        if not self.is_updated:
            self._check_that_priorities_are_kept()
        return self.tree.find((np.arange(count) + generator.random(count)) / count)

    def gather(self, indices: Indices, env: VecNormalize | None = None) -> Batch:
        beta = self.beta + (1 - self.beta) * self.progress
        # Dividing by the largest weight in the buffer cancels N and the total.
        weights = (self.tree.least / self.tree.priorities.take(indices)) ** beta
        return super().gather(indices, env)._replace(weights=weights.astype(np.float32)[:, None])

    def update_priorities(self, indices: Indices, td_errors: ArrayLike) -> None:
        self.is_updated = True
        self.tree.set(indices, (np.abs(td_errors, dtype=np.float64).ravel() + self.epsilon) ** self.alpha)

    def reset(self) -> None:
        super().reset()
        self.tree = SumTree(self.tree.capacity)

    def _check_that_priorities_are_kept(self) -> None:
        if self._pos_at_first_draw not in (None, self.pos):
            raise TypeError(
                "Nothing updates this buffer's priorities, so replay would be uniform. SB3's train() and "
                "sample() know nothing of them: use rlnotes' DQN, or the buffer's draw(), gather() and "
                "update_priorities()."
            )
        self._pos_at_first_draw = self.pos  # type: ignore[assignment]


class PrioritizedDictReplayBuffer(PrioritizedReplayBuffer, DictReplayBuffer):
    pass
