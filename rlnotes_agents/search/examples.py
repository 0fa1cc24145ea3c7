"""The latest moves of self-play, and batches of them for a network."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.search.inputs import Encoder


class Batch(NamedTuple):
    """As arrays or as tensors, with a row for each example."""

    inputs: Any
    legal: Any
    actions: Any
    policies: Any
    values: Any


def batch_of(encoder: Encoder, examples: NDArray[Any], generator: np.random.Generator) -> Batch:
    """Each example under one of the game's symmetries."""
    positions, action_images = encoder.random_images(np.ascontiguousarray(examples["position"]), generator)
    rows, policies = np.arange(len(examples)), np.empty(action_images.shape, np.float32)
    policies[rows[:, None], action_images] = examples["policy"]
    actions, values = action_images[rows, examples["action"]], np.ascontiguousarray(examples["value"])
    return Batch(*encoder.inputs_of(positions), actions, policies, values)


class Examples:
    """A ring, in which a new example replaces the oldest."""

    def __init__(self, kind: np.dtype[Any], capacity: int) -> None:
        self._ring, self._end, self._size = np.empty(capacity, kind), 0, 0

    def add(self, examples: NDArray[Any]) -> None:
        kept = examples[-len(self._ring) :]
        self._ring[np.arange(self._end, self._end + len(kept)) % len(self._ring)] = kept
        self._end, self._size = self._end + len(kept), min(self._size + len(kept), len(self._ring))

    def latest(self, count: int) -> NDArray[Any]:
        """The oldest first."""
        return self._at(np.arange(self._end - min(count, len(self)), self._end))

    def sample(self, count: int, among_latest: int, generator: np.random.Generator) -> NDArray[Any]:
        return self._at(generator.integers(self._end - min(among_latest, len(self)), self._end, count))

    def __len__(self) -> int:
        return self._size

    def _at(self, places: NDArray[np.int64]) -> NDArray[Any]:
        return self._ring.take(places % len(self._ring))
