"""Between a FiniteMDP and toy_text's form of it: `table[state][action]` is a list of outcomes."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rlnotes_envs.mdp import FiniteMDP

Outcome = tuple[float, int, float, bool]
Table = Mapping[int, Any] | Sequence[Any]


def from_table(
    table: Table,
    start: ArrayLike = 0,
    *,
    legal: ArrayLike = True,
    reward_noise: ArrayLike = 0.0,
    observations: ArrayLike | None = None,
) -> FiniteMDP:
    """Build a model from dicts or lists of (probability, next state, reward, terminated).

    An action that a state leaves out is masked there. An agent that takes it anyway stays where it is,
    for the table's lowest reward, or 0 if that is lower. A state with no action at all ends the episode.
    """
    states = _numbered(table, "The table", "state")
    missing = set(range(len(states))) - set(states)
    if missing:
        raise ValueError(
            f"The table has no state {min(missing)}. Number the states from 0; one with no actions is {{}}."
        )
    rows = [_numbered(states[state], f"State {state}", "action") for state in range(len(states))]
    given = {
        (state, action): outcomes
        for state, row in enumerate(rows)
        for action, entry in row.items()
        if (outcomes := _outcomes(entry, state, action))
    }
    if not given:
        raise ValueError("The table is empty. It needs at least one state with an action.")
    actions = {action for _, action in given}
    if len(actions) <= max(actions):
        unused = min(set(range(len(actions) + 1)) - actions)
        raise ValueError(f"No state has action {unused}. Number the actions from 0, with no gap.")

    if (allowed := np.asarray(legal)).dtype.kind not in "biuf":
        raise TypeError(f"legal must be True or False for each state and action, not {legal!r}.")
    listed = np.zeros((len(rows), len(actions)), dtype=np.bool_)
    listed[tuple(zip(*given, strict=True))] = True
    ends = np.asarray(~listed.any(axis=1))
    penalty = min(0.0, *(reward for outcomes in given.values() for _, _, reward, _ in outcomes))
    pairs = [
        given.get((state, action))
        or [(1.0, float(state), 0.0 if ends[state] else penalty, float(ends[state]))]
        for state in range(len(rows))
        for action in range(len(actions))
    ]
    probabilities, next_states, rewards, terminated = np.array([row for pair in pairs for row in pair]).T
    return FiniteMDP(
        np.reshape([len(pair) for pair in pairs], listed.shape),
        probabilities,
        next_states,
        rewards,
        np.where(np.isin(next_states, np.flatnonzero(ends)), True, terminated),
        start=start,
        legal=(listed | ends[:, None]) & (allowed != 0),
        reward_noise=reward_noise,
        observations=observations,
    )


def to_table(mdp: FiniteMDP) -> dict[int, dict[int, list[Outcome]]]:
    """A copy of the model in toy_text's form."""
    columns = (mdp.probabilities, mdp.next_states, mdp.rewards, mdp.terminated)
    outcomes = list(zip(*(column.tolist() for column in columns), strict=True))
    pairs = (outcomes[first:end] for first, end in pairwise(mdp.offsets.tolist()))
    return {state: {action: next(pairs) for action in range(mdp.n_actions)} for state in range(mdp.n_states)}


def _numbered(entries: object, owner: str, noun: str) -> Mapping[int, Any]:
    if isinstance(entries, list | tuple):
        return dict(enumerate(entries))
    if isinstance(entries, np.ndarray):
        raise TypeError(f"{owner} is an array. For a matrix of probabilities, use from_arrays(P, R).")
    if not isinstance(entries, Mapping):
        raise TypeError(f"{owner} must be a dict or a list with an entry per {noun}, not {entries!r}.")
    for key in entries:
        if not isinstance(key, int | np.integer) or key < 0:
            raise ValueError(f"{owner} has the {noun} {key!r}. Number each {noun} from 0.")
    return entries


def _outcomes(outcomes: Any, state: int, action: int) -> list[tuple[float, ...]]:
    try:
        return [(float(chance), float(to), float(reward), float(end)) for chance, to, reward, end in outcomes]
    except TypeError, ValueError:
        raise ValueError(
            f"State {state}, action {action}: expected a list of "
            f"(probability, next state, reward, terminated), not {outcomes!r}."
        ) from None
