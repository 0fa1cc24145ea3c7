"""The latest moves of self-play, and batches of them for a network."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rlnotes_agents.common.compiled.kernels import record_type
from rlnotes_agents.common.memory import check_memory
from rlnotes_agents.search.engine.games import GameProblem
from rlnotes_envs.games.bitsets import BitsetRules


class ExampleBatch(NamedTuple):
    """A row for each example."""

    inputs: Tensor
    legal: Tensor
    actions: Tensor
    policies: Tensor
    values: Tensor
    auxiliary: Tensor
    """The game's own target for each cell. It has no columns if the game gives none."""


def example_type(problem: GameProblem) -> np.dtype[Any]:
    """A state, the move made there and what it led to, and the targets.

    In place of another library's state stand its inputs and its mask.
    """
    if problem.has_arrays:
        state = (problem.rules.start().dtype, (len(problem.rules.start()),))
    else:
        state = (np.float32, (problem.n_inputs + problem.n_actions,))
    n_cells = int(np.prod(problem.rules.shape)) if problem.rules.auxiliary_target else 0
    return record_type(
        ("state", state),
        ("action", "i4"),
        ("reward", "f4"),
        ("discount", "f4"),
        ("value", "f4"),
        ("policy", ("f4", (problem.n_actions,))),
        ("auxiliary", ("f2", (n_cells,))),
    )


def stored_states(problem: GameProblem, slots: NDArray[Any], compiled: bool) -> NDArray[Any]:
    return slots if problem.has_arrays else np.hstack(problem.encode(slots, compiled))


class Batcher:
    """Makes a batch of examples, each under one of the game's symmetries."""

    def __init__(
        self, problem: GameProblem, generator: np.random.Generator, compiled: bool, device: Any
    ) -> None:
        self._problem, self._generator, self._compiled, self._device = problem, generator, compiled, device
        rules = problem.rules
        images = [(range(int(np.prod(rules.shape))), range(rules.n_actions)), *rules.symmetries]
        self._cell_images, self._action_images = (
            np.array([list(each) for each in part]) for part in zip(*images, strict=True)
        )
        self._cell_sources, self._action_sources = self._cell_images.argsort(), self._action_images.argsort()

    def __call__(self, examples: NDArray[Any]) -> ExampleBatch:
        problem, rules, n_rows = self._problem, self._problem.rules, len(examples)
        chosen, states = (
            self._generator.integers(len(self._cell_images), size=n_rows),
            examples["state"].copy(),
        )
        cells, actions = (
            torch.from_numpy(each[chosen]) for each in (self._cell_sources, self._action_sources)
        )
        if isinstance(rules, BitsetRules):
            # Its features are no planes, so they must be found anew from the stones' images.
            bits = np.array(rules.cell_bits)
            stones = states[:, :2, None] >> bits & 1
            states[:, :2] = (stones << bits[self._cell_images[chosen]][:, None]).sum(axis=2)
        if problem.has_arrays:
            inputs, legal = map(torch.from_numpy, problem.encode(states, self._compiled))
        else:
            inputs, legal = (
                torch.from_numpy(states[:, : problem.n_inputs]),
                torch.from_numpy(states[:, problem.n_inputs :] != 0),
            )
        if rules.symmetries and not isinstance(rules, BitsetRules):
            planes = inputs[:, : rules.n_planes * cells.shape[1]].view(n_rows, rules.n_planes, -1)
            planes[:], legal = planes.gather(2, cells[:, None].expand_as(planes)), legal.gather(1, actions)
        policies, values, auxiliary = (
            torch.from_numpy(examples[name].astype(np.float32)) for name in ("policy", "value", "auxiliary")
        )
        taken = torch.from_numpy(self._action_images[chosen, examples["action"]])
        auxiliary = auxiliary.gather(1, cells) if auxiliary.shape[1] else auxiliary
        columns = (inputs, legal, taken, policies.gather(1, actions), values, auxiliary)
        return ExampleBatch._make(column.to(self._device) for column in columns)


class ExampleBuffer:
    """A ring, in which a new example replaces the oldest. It takes memory as it fills."""

    def __init__(self, kind: np.dtype[Any], capacity: int) -> None:
        self._ring, self._capacity, self._end, self._size = np.empty(1, kind), capacity, 0, 0

    def add(self, examples: NDArray[Any]) -> None:
        if len(self._ring) < min(self._size + len(examples), self._capacity):
            length = min(2 * (self._size + len(examples)), self._capacity)
            check_memory("The examples", length * self._ring.itemsize, "Lower buffer_size.")
            earlier, self._ring, self._end = (
                self.latest(self._size),
                np.empty(length, self._ring.dtype),
                self._size,
            )
            self._ring[: self._size] = earlier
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
