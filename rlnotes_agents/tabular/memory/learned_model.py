"""What an agent remembers of its task: each pair's different outcomes, their counts and mean rewards."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.compiled.kernels import inlined, kernel, record_type
from rlnotes_agents.common.compiled.randomness import RandomState, as_index, as_uniform, random_bits
from rlnotes_agents.tabular.rules import Index, Step, as_int

OUTCOMES_PER_PAIR, SPARE_OUTCOMES = 16, 1_000_000
MOST_OUTCOMES = 2**32 - 1
NONE = 0  # Outcome 0 is left unused.
N_OUTCOMES, N_PAIRS, N_STEPS = range(3)
OUTCOME = record_type(
    *(("state", "u4"), ("action", "u4"), ("next_state", "u4"), ("terminated", "?")),
    *(("reward", "f8"), ("count", "i8")),
    ("next", "u4"),
    ("total", "i8"),  # In a pair's first outcome: the sum of the pair's counts.
)


class Memory(NamedTuple):
    outcomes: NDArray[Any]
    """A linked list for each pair."""
    firsts: NDArray[np.uint32]
    """Where each pair's list begins."""
    tried: NDArray[np.uint32]
    """The beginnings of all lists so far."""
    sizes: NDArray[np.int64]


class LearnedModel:
    def __init__(self, shape: tuple[int, ...], outcomes: NDArray[Any] | None = None) -> None:
        """:param outcomes: As a file holds them. Compiled code trusts the links, so they are made anew."""
        n_pairs = math.prod(shape)
        room = min(2 * shape[0] * n_pairs, OUTCOMES_PER_PAIR * n_pairs + SPARE_OUTCOMES, MOST_OUTCOMES - 1)
        # Memory that is never written costs nothing.
        firsts, tried = np.zeros(shape, np.uint32), np.zeros(n_pairs, np.uint32)
        self.memory = Memory(np.zeros(1 + room, OUTCOME), firsts, tried, np.array([1, 0, 0]))
        if outcomes is not None:
            outcomes = outcomes.astype(OUTCOME)
            fits = np.maximum(outcomes["state"], outcomes["next_state"]) < shape[0]
            if not (fits & (outcomes["action"] < shape[1]) & (outcomes["count"] > 0)).all():
                raise ValueError("The remembered steps do not fit the table.")
            _add_all(self.memory, outcomes)

    def forget(self) -> None:
        self.memory.firsts[self.outcomes["state"], self.outcomes["action"]] = NONE
        self.outcomes[:], self.memory.sizes[:] = 0, (1, 0, 0)

    @property
    def outcomes(self) -> NDArray[Any]:
        return self.memory.outcomes[1 : self.memory.sizes[N_OUTCOMES]]


@inlined
def remember(memory: Memory, step: Step) -> None:
    _add(memory, step, 1)


@inlined
def steps_per_pair(memory: Memory) -> float:
    return float(memory.sizes[N_STEPS] / memory.sizes[N_PAIRS])


@inlined
def recall(memory: Memory, random_state: RandomState) -> tuple[int, int, float, int, bool]:
    """Any pair that was tried, and an outcome as likely as it has been."""
    bits = random_bits(random_state)
    outcome = memory.outcomes[memory.tried[as_index(bits, memory.sizes[N_PAIRS])]]
    drawn = as_uniform(bits) * outcome.total
    while outcome.next != NONE and drawn >= outcome.count:
        drawn, outcome = drawn - outcome.count, memory.outcomes[outcome.next]
    state, action, next_state = as_int(outcome.state), as_int(outcome.action), as_int(outcome.next_state)
    return state, action, outcome.reward, next_state, outcome.terminated


@inlined
def _add(memory: Memory, step: Any, count: int) -> None:
    """The last places are kept for new pairs, so a full memory only misses further outcomes of old ones."""
    outcomes, sizes = memory.outcomes, memory.sizes
    place, last = memory.firsts[step.state, step.action], Index(NONE)
    while place != NONE and (
        outcomes[place].next_state != step.next_state or outcomes[place].terminated != step.terminated
    ):
        place, last = outcomes[place].next, place
    if place == NONE:
        place = Index(sizes[N_OUTCOMES])
        if last == NONE:
            memory.firsts[step.state, step.action] = memory.tried[sizes[N_PAIRS]] = place
            sizes[N_PAIRS] += 1
        elif place + len(memory.tried) - sizes[N_PAIRS] < len(outcomes):
            outcomes[last].next = place
        else:
            return
        new, sizes[N_OUTCOMES] = outcomes[place], place + 1
        new.state, new.action, new.next_state, new.terminated = (
            step.state,
            step.action,
            step.next_state,
            step.terminated,
        )
    outcome = outcomes[place]
    outcome.count += count
    sizes[N_STEPS] += count
    outcome.reward += (step.reward - outcome.reward) * (count / outcome.count)
    outcomes[memory.firsts[step.state, step.action]].total += count


@kernel
def _add_all(memory: Memory, outcomes: NDArray[Any]) -> None:
    for outcome in outcomes:
        _add(memory, outcome, outcome.count)
