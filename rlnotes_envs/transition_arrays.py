"""A FiniteMDP from the arrays that pymdptoolbox takes."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rlnotes_envs.mdp import FiniteMDP

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def from_arrays(P: Any, R: Any, start: ArrayLike = 0, *, legal: ArrayLike = True) -> FiniteMDP:
    """Build a model from transition matrices and rewards, as pymdptoolbox has them.

    A state that no action leaves, and in which none pays, ends the episode.

    :param P: `P[a][s, s′]`: an array shaped (A, S, S), or a list of A matrices, dense or sparse.
    :param R: What a step pays: `R[s]` for leaving a state, `R[s, a]`, or `R[a][s, s′]` in the form of `P`.
    :param start: The first state, or the probability of each state being the first.
    :param legal: Which actions each state allows, shaped (S, A); all by default.
    """
    shape = _shape_of("P", P)
    if len(shape) != 3 or shape[1] != shape[2] or 0 in shape:
        is_state_first = len(shape) == 3 and shape[0] == shape[2] > 0
        hint = " If it is P[s, a, s′], pass np.transpose(P, (1, 0, 2))." if is_state_first else ""
        raise ValueError(f"P must be shaped (A, S, S), a square matrix for each action, not {shape}.{hint}")
    n_actions, n_states, _ = shape
    transitions = _by_pair(P)
    counts = np.diff(transitions.indptr)
    if not counts.all():
        state, action = divmod(int(counts.argmin()), n_actions)
        raise ValueError(
            f"State {state}, action {action}: the probabilities add up to 0, not 1. Where an episode ends or "
            f"an action is not allowed, let it stay: P[{action}][{state}, {state}] = 1."
        )
    pairs, next_states = np.repeat(np.arange(len(counts)), counts), transitions.indices
    states = pairs // n_actions
    rewards = _rewards(R, pairs, next_states, n_states, n_actions)
    is_absorbing = np.bincount(states, (next_states != states) | (rewards != 0)) == 0
    return FiniteMDP(
        counts.reshape(n_states, n_actions),
        transitions.data,
        next_states,
        rewards,
        is_absorbing[next_states],
        start=start,
        legal=legal,
    )


def _rewards(
    given: Any, pairs: NDArray[Any], next_states: NDArray[Any], n_states: int, n_actions: int
) -> NDArray[np.float64]:
    """For each outcome."""
    shape = _shape_of("R", given)
    if shape == (n_actions, n_states, n_states):
        return np.asarray(_by_pair(given)[pairs, next_states])
    if shape not in ((n_states,), (n_states, n_actions)):
        hints = {
            (n_actions, n_states): " If it is R[a, s], pass np.transpose(R).",
            (n_states, n_actions, n_states): " If it is R[s, a, s′], pass np.transpose(R, (1, 0, 2)).",
        }
        raise ValueError(
            f"With {n_states} states and {n_actions} actions, R must be shaped ({n_states},), "
            f"({n_states}, {n_actions}) or ({n_actions}, {n_states}, {n_states}), not {shape}."
            + hints.get(shape, "")
        )
    # pymdptoolbox reads a list of arrays as one for each action.
    if shape == (n_actions, n_states) != (1, 1) and _is_list(given) and isinstance(given[0], np.ndarray):
        raise ValueError(
            "R is a list of arrays, and there are as many states as actions, so each could be a state's or "
            "an action's. Pass np.array(R) for R[s, a], or np.transpose(R) for R[a, s]."
        )
    table = np.array(given.toarray() if hasattr(given, "toarray") else list(np.asarray(given)), np.float64)
    return np.asarray(np.broadcast_to(table.reshape(n_states, -1), (n_states, n_actions)).ravel()[pairs])


def _shape_of(name: str, given: Any) -> tuple[int, ...]:
    if _is_list(given) and len(given):
        shapes = {_shape_of(name, part) for part in given} if not np.isscalar(given[0]) else {()}
        if len(shapes) > 1:
            raise ValueError(f"The parts of {name} differ in shape: {min(shapes)} and {max(shapes)}.")
        if shapes != {()}:
            return len(given), *shapes.pop()
    try:
        array = given if hasattr(given, "toarray") else np.asarray(list(given) if _is_list(given) else given)
    except ValueError:
        raise ValueError(f"The parts of {name} differ in shape.") from None
    if array.dtype.kind not in "biuf":
        hint = " For toy_text's table, use from_table()." if isinstance(given, dict) else ""
        raise TypeError(f"{name} must hold numbers, as an array or a list of matrices.{hint}")
    return tuple(array.shape)


def _is_list(given: Any) -> bool:
    is_array_of_objects = isinstance(given, np.ndarray) and given.dtype == object and given.ndim > 0
    return isinstance(given, list | tuple) or is_array_of_objects


def _by_pair(matrices: Any) -> csr_array[np.float64]:
    """The actions' matrices as one, with the row `state * n_actions + action`."""
    from scipy import sparse

    blocks: list[Any] = [each if sparse.issparse(each) else np.asarray(each, np.float64) for each in matrices]
    stacked: Any = sparse.vstack([sparse.csr_array(each) for each in blocks], "csr", np.float64)
    rows = np.arange(stacked.shape[0]).reshape(len(blocks), -1).T.ravel()
    matrix: csr_array[np.float64] = sparse.csr_array(stacked)[rows]
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix
