"""A task's whole model, as sparse arrays."""

import hashlib
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# VecEnvs carry rewards as float32.
LARGEST_REWARD = float(np.finfo(np.float32).max)
PROBABILITY_TOLERANCE = 1e-6
_PER_OUTCOME = ("probabilities", "next_states", "rewards", "terminated", "reward_noise")
_ARRAYS = ("offsets", *_PER_OUTCOME, "legal", "start", "observations")


class FiniteMDP:
    """A finite Markov decision process, which never changes once it is built.

    The outcomes of all state-action pairs lie end to end, pair `state * n_actions + action` at the
    indices from `offsets[pair]` up to `offsets[pair + 1]`. `from_table` and `from_arrays` build one.

    :param outcome_counts: How many outcomes each pair has, shaped (states, actions).
    :param probabilities: Per outcome, as are `next_states`, `rewards` and `terminated`.
    :param start: The first state, or the probability of each state being the first.
    :param legal: Which actions each state allows; all by default. A forbidden action has outcomes too,
        for agents that ignore masks.
    :param reward_noise: The standard deviation of a normal noise on the reward, per outcome or for all.
    :param observations: What the agent sees in each state, where some states look alike.
    """

    def __init__(
        self,
        outcome_counts: ArrayLike,
        probabilities: ArrayLike,
        next_states: ArrayLike,
        rewards: ArrayLike,
        terminated: ArrayLike,
        *,
        start: ArrayLike = 0,
        legal: ArrayLike = True,
        reward_noise: ArrayLike = 0.0,
        observations: ArrayLike | None = None,
    ) -> None:
        counts = np.asarray(outcome_counts)
        if counts.ndim != 2 or counts.size == 0 or counts.min() < 1:
            raise ValueError("outcome_counts must be shaped (states, actions), with every count at least 1.")
        self.n_states: int = counts.shape[0]
        self.n_actions: int = counts.shape[1]
        self.offsets = _frozen("outcome_counts", np.append(0, counts.cumsum()), np.int64, (counts.size + 1,))

        per_outcome = (int(self.offsets[-1]),)
        self.probabilities = _frozen("probabilities", probabilities, np.float64, per_outcome)
        self.next_states = _frozen("next_states", next_states, np.int32, per_outcome)
        self.rewards = _frozen("rewards", rewards, np.float64, per_outcome)
        self.terminated = _frozen("terminated", terminated, np.bool_, per_outcome)
        self.reward_noise = _frozen("reward_noise", reward_noise, np.float32, per_outcome)
        self.legal = _frozen("legal", legal, np.bool_, counts.shape)
        self.start = _frozen("start", self._start_distribution(start), np.float64, (self.n_states,))
        seen = np.arange(self.n_states) if observations is None else observations
        self.observations = _frozen("observations", seen, np.int32, (self.n_states,))
        self.n_observations = int(self.observations.max()) + 1
        self._check_outcomes()
        self._check_states()

    @cached_property
    def cumulative(self) -> NDArray[np.float64]:
        """Each outcome's probability plus those of its pair's earlier outcomes."""
        totals = self.probabilities.copy()
        positions, ends = self.offsets[:-1] + 1, self.offsets[1:]
        while (unfinished := positions < ends).any():
            positions, ends = positions[unfinished], ends[unfinished]
            totals[positions] += totals[positions - 1]
            positions += 1
        return totals

    @cached_property
    def start_states(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.start)

    @cached_property
    def start_cumulative(self) -> NDArray[np.float64]:
        return np.cumsum(self.start[self.start_states])

    @cached_property
    def legal_by_observation(self) -> NDArray[np.bool_]:
        """The action masks, with a row per observation."""
        masks = np.ones((self.n_observations, self.n_actions), dtype=np.bool_)
        masks[self.observations] = self.legal
        return masks

    @cached_property
    def is_deterministic(self) -> bool:
        """Whether each pair has one outcome, with no noise on its reward."""
        return len(self.probabilities) == self.legal.size and not self.reward_noise.any()

    @cached_property
    def is_fully_observed(self) -> bool:
        return np.array_equal(self.observations, np.arange(self.n_states))

    @cached_property
    def expected_rewards(self) -> NDArray[np.float64]:
        """The mean reward of each pair, shaped (states, actions)."""
        return self.sum_per_pair(self.probabilities * self.rewards)

    @cached_property
    def transition_matrix(self) -> csr_array[np.float64]:
        """The chance of going on from each pair (a row) to each state. What a row lacks of 1 is an end."""
        from scipy.sparse import csr_array

        going_on = self.probabilities * ~self.terminated
        matrix = csr_array(
            (going_on, self.next_states.copy(), self.offsets.copy()), shape=(self.legal.size, self.n_states)
        )
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return matrix

    def sum_per_pair(self, per_outcome: NDArray[np.float64]) -> NDArray[np.float64]:
        """Add up a number per outcome into an array shaped (states, actions)."""
        return np.add.reduceat(per_outcome, self.offsets[:-1]).reshape(self.n_states, self.n_actions)

    def is_final(self, state: int) -> bool:
        """Whether episodes only end there, and every action stays, as in toy_text's goals and holes."""
        return bool(self.final_states[state])

    @cached_property
    def final_states(self) -> NDArray[np.bool_]:
        """`is_final`, for all states."""
        firsts = self.offsets[:: self.n_actions]
        sources = np.repeat(np.arange(self.n_states, dtype=np.int32), np.diff(firsts))
        stays = np.logical_and.reduceat(self.terminated & (self.next_states == sources), firsts[:-1])
        stays[self.next_states[~self.terminated & (self.probabilities > 0)]] = False
        return np.asarray(stays & (self.start == 0))

    @cached_property
    def digest(self) -> str:
        """Equal for two models only if they describe the same task, outcome for outcome."""
        hashed = hashlib.sha256(repr(self).encode())
        for name in _ARRAYS:
            hashed.update(np.ascontiguousarray(getattr(self, name)).data)
        return hashed.hexdigest()

    def same_as(self, other: FiniteMDP) -> bool:
        return self is other or self.digest == other.digest

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # Gymnasium copies an environment's arguments once per wrapper.
        return self

    def __repr__(self) -> str:
        return f"FiniteMDP({self.n_states} states, {self.n_actions} actions)"

    def _start_distribution(self, start: ArrayLike) -> NDArray[np.float64]:
        given = np.asarray(start)
        if given.ndim == 0:
            given = np.arange(self.n_states) == given
        if given.shape != (self.n_states,) or not (
            (given >= 0).all() and abs(given.sum() - 1) <= PROBABILITY_TOLERANCE
        ):
            raise ValueError(
                f"start must be a state from 0 to {self.n_states - 1}, "
                f"or {self.n_states} probabilities that add up to 1."
            )
        return given.astype(np.float64)

    def _check_outcomes(self) -> None:
        inside = (self.next_states >= 0) & (self.next_states < self.n_states)
        noise = self.reward_noise
        for values, valid, rule in (
            (self.probabilities, self.probabilities >= 0, "a probability must be from 0 to 1"),
            (self.next_states, inside, f"a next state must be from 0 to {self.n_states - 1}"),
            (
                self.rewards,
                (self.rewards >= -LARGEST_REWARD) & (self.rewards <= LARGEST_REWARD),
                "a reward must be finite as a float32",
            ),
            (noise, np.isfinite(noise) & (noise >= 0), "the reward's noise must be finite and at least 0"),
        ):
            if not valid.all():
                outcome = valid.argmin()
                pair = int(np.searchsorted(self.offsets, outcome, side="right")) - 1
                raise ValueError(f"{self._name_pair(pair)}: {rule}, not {values[outcome]}.")
        totals = self.sum_per_pair(self.probabilities).ravel()
        worst = int(abs(totals - 1).argmax())
        if abs(totals[worst] - 1) > PROBABILITY_TOLERANCE:
            raise ValueError(
                f"{self._name_pair(worst)}: the probabilities add up to {totals[worst]:g}, not 1."
            )

    def _check_states(self) -> None:
        stuck = np.flatnonzero(~self.legal.any(axis=1))
        if stuck.size:
            raise ValueError(f"State {stuck[0]} has no legal action. Allow one, even where episodes end.")
        if self.observations.min() < 0 or self.n_observations > self.n_states:
            raise ValueError(f"observations must be from 0 to {self.n_states - 1}.")
        if not np.array_equal(self.legal_by_observation[self.observations], self.legal):
            raise ValueError("States that look alike must allow the same actions.")

    def _name_pair(self, pair: int) -> str:
        return "State {}, action {}".format(*divmod(pair, self.n_actions))


def _frozen(name: str, values: ArrayLike, dtype: type[np.generic], shape: tuple[int, ...]) -> NDArray[Any]:
    """A read-only copy of `values`, or of one value repeated. An array that is read-only already is kept."""
    given = np.asarray(values)
    if given.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold numbers.")
    if given.ndim and given.shape != shape:
        raise ValueError(f"{name} must be shaped {shape}, not {given.shape}.")
    if given.dtype == dtype and given.ndim and given.flags.owndata and not given.flags.writeable:
        return given
    array = np.zeros(shape, dtype)
    if given.ndim == 0 and given == 0:  # Memory that is never written costs nothing.
        array.flags.writeable = False
        return array
    with np.errstate(invalid="ignore", over="ignore"):
        array[...] = given
    if array.dtype.kind != "f" and not (array == given).all():
        raise ValueError(f"{name} must hold {'booleans' if dtype is np.bool_ else 'whole numbers'}.")
    array.flags.writeable = False
    return array
