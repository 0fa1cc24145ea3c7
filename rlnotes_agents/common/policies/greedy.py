"""Greedy and ε-greedy choices from batches of action values."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def legal_values(values: NDArray[Any], legal: NDArray[np.bool_]) -> NDArray[Any]:
    """The values, with −∞ for each forbidden action."""
    return np.where(legal, values, -np.inf)


def epsilon_greedy(values: NDArray[Any], legal: NDArray[np.bool_], epsilon: float) -> NDArray[np.float64]:
    """Each action's probability: ε is shared by the legal actions, and the rest by the best of them."""
    allowed = legal_values(values, legal)
    best = legal & (allowed == allowed.max(axis=-1, keepdims=True))
    exploring = legal / legal.sum(axis=-1, keepdims=True)
    return np.asarray(epsilon * exploring + (1 - epsilon) * best / best.sum(axis=-1, keepdims=True))


def greedy_actions(values: NDArray[Any], legal: NDArray[np.bool_] | None) -> NDArray[np.int64]:
    """The first of the best legal actions."""
    return (values if legal is None else legal_values(values, legal)).argmax(-1)


def epsilon_greedy_actions(
    values: NDArray[Any], legal: NDArray[np.bool_] | None, epsilon: float, generator: np.random.Generator
) -> NDArray[np.int64]:
    """For each row, with probability ε any legal action, and otherwise a best one."""
    actions = greedy_actions(values, legal)
    for row in range(len(actions)):
        if generator.random() < epsilon:
            choices = range(values.shape[1]) if legal is None else np.flatnonzero(legal[row])
            actions[row] = choices[int(generator.random() * len(choices))]
    return actions


def random_actions(
    count: int, n_actions: int, legal: NDArray[np.bool_] | None, generator: np.random.Generator
) -> NDArray[np.int64]:
    return epsilon_greedy_actions(np.zeros((count, n_actions)), legal, 1.0, generator)


def sample(probabilities: NDArray[np.float64], generator: np.random.Generator) -> NDArray[np.intp]:
    totals = probabilities.cumsum(axis=-1)
    drawn = generator.random((*totals.shape[:-1], 1)) * totals[..., -1:]
    return np.asarray((totals > drawn).argmax(axis=-1))


def as_masks(action_masks: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """A user's masks for values of this shape: one mask for each observation, or one for all."""
    masks = np.asarray(action_masks, dtype=np.bool_)
    if masks.shape[-1:] != shape[-1:] or masks.size not in (shape[-1], np.prod(shape)):
        raise ValueError(f"action_masks must be shaped {shape}, not {masks.shape}.")
    if not masks.any(axis=-1).all():
        raise ValueError("An action mask forbids every action. It must allow at least one.")
    return np.broadcast_to(masks.reshape(shape if masks.size > shape[-1] else -1), shape)
