"""What a Markov chain with rewards pays within a time limit."""

import math
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from rlnotes_agents.common.compiled.kernels import kernel
from rlnotes_agents.common.exact.chains import Chain, Vector, endless_classes, solve

# Transitions followed in one compiled call.
MOST_WORK = 5_000_000
ROUNDING = 1e-15
NEGLIGIBLE_CHANCE = 1e-30
# An error of e⁻³⁵ is lost in rounding.
LOG_OF_ERROR = -35
# A leap costs about as many steps of a walk that has spread everywhere, and may misplace this much chance.
STEPS_PER_LEAP, LEAP_TOLERANCE, LARGEST_BASIS = 1000, 1e-8, 40


def return_within(chain: Chain, start: Vector, n_steps: int) -> float:
    """The expected sum of the first `n_steps` rewards.

    It follows the chance of each state step by step. If that takes long, it asks whether a solve will do,
    and else leaps ahead.
    """
    matrix, occupancy = chain.transitions, start.copy()
    arrays = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data, chain.rewards
    scratch = np.zeros(len(start)), *np.empty((2, len(start)), np.int64)
    total, step, work = 0.0, 0, MOST_WORK // 1024 + 1
    marked, marked_total, marked_step, next_leap = start, total, step, 0
    while step < n_steps:
        gained, n_taken = _advance(arrays, occupancy, scratch, n_steps - step, min(work, MOST_WORK))
        total, step, work = total + gained, step + n_taken, 2 * work
        # Brent's test for a cycle. Once the occupancy repeats, whole periods can be added up at once.
        if np.abs(occupancy - marked).sum() < ROUNDING * (step - marked_step):
            periods = (n_steps - step) // (step - marked_step)
            total += periods * (total - marked_total)
            step += periods * (step - marked_step)
        if step >= 2 * marked_step:
            marked, marked_total, marked_step = occupancy.copy(), total, step
        if step < n_steps and MOST_WORK < work <= 2 * MOST_WORK:
            for shortcut in (_if_settled_in_time, _if_nothing_changes_in_time):
                if (rest := shortcut(chain, occupancy, n_steps - step)) is not None:
                    return total + rest
        n_pairs = min(3 * step, n_steps - step) // 2
        is_slow = 2 * n_pairs * MOST_WORK > STEPS_PER_LEAP * n_taken * matrix.nnz
        if work > MOST_WORK and step >= next_leap and is_slow:
            next_leap = 4 * step
            if leap := _leap(chain, occupancy, n_pairs):
                total, occupancy, step = total + leap[0], leap[1], step + 2 * n_pairs
    return total


def _leap(chain: Chain, start: Vector, n_pairs: int) -> tuple[float, Vector] | None:
    """The rewards of so many pairs of steps, and the occupancy after them, if that changes smoothly.

    It then stays in a small rational Krylov subspace, where the steps are a small matrix that can be squared.
    Steps go in pairs since a walk on a grid changes between odd and even cells.
    """
    matrix, basis, vector = chain.transitions @ chain.transitions, np.zeros((0, len(start))), start
    system = splu(sparse.csc_array(sparse.eye_array(len(start)) - math.exp(-10 / n_pairs) * matrix.T))
    for size in range(1, LARGEST_BASIS + 1):
        for _ in range(2):  # Gram-Schmidt needs a second pass for its rounding errors.
            vector = vector - basis @ vector @ basis
        basis = np.vstack([basis, vector / (np.linalg.norm(vector) or 1)])
        vector = system.solve(basis[-1])
        if size % 10:
            continue
        moved = basis @ matrix
        power, rewards = moved @ basis.T, basis @ (chain.rewards + chain.transitions @ chain.rewards)
        first = weights = np.eye(size)[0] * np.linalg.norm(start)
        total, residuals, samples = 0.0, moved - power @ basis, [first]
        with np.errstate(all="ignore"):
            for bit in reversed(f"{n_pairs:b}"):
                if bit == "1":
                    total, weights = total + weights @ rewards, weights @ power
                samples += [first @ power, weights]
                power, rewards = power @ power, rewards + power @ rewards
            # No step makes an earlier error larger, so the errors at most add up.
            if all(n_pairs * abs(each @ residuals).sum() < LEAP_TOLERANCE for each in samples):
                return float(total), np.maximum(weights @ basis, 0)
    return None


def _if_settled_in_time(chain: Chain, start: Vector, n_steps: int) -> float | None:
    """The return, if the episode is all but sure to have ended, or to be stuck where all steps pay alike."""
    classes, is_endless = endless_classes(chain)
    _, first_of_class = np.unique(classes, return_index=True)
    if (chain.rewards != chain.rewards[first_of_class[classes]])[is_endless].any():
        return None
    gains, passing = np.where(is_endless, chain.rewards, 0.0), ~is_endless
    if not passing.any():
        return n_steps * float(start @ gains)
    transitions, rewards, _ = chain.part(passing)
    # Chernoff's bound: P(passing after n steps) ≤ z⁻ⁿ·Σ zᵗ·P(passing after t), if that sum exists.
    log_z = min(-3 * LOG_OF_ERROR / n_steps, 1)
    sums = solve(math.exp(log_z) * transitions, np.ones(len(rewards)))
    if not ((sums > 0).all() and start[passing] @ sums < math.exp(n_steps * log_z + LOG_OF_ERROR)):
        return None
    if gains.any():
        gains[passing] = solve(transitions, np.asarray(chain.transitions @ gains)[passing])
    return n_steps * float(start @ gains) + float(
        start[passing] @ solve(transitions, rewards - gains[passing])
    )


def _if_nothing_changes_in_time(chain: Chain, start: Vector, n_steps: int) -> float | None:
    """The return, if the episode is all but sure to stay among states that pay alike, far from any end."""
    usual = chain.rewards[start.argmax()]
    is_unusual = chain.can_end | (chain.rewards != usual)
    # A visit within n steps counts at least e⁻ᵏ at a discount of e^(−k/n).
    k = -LOG_OF_ERROR
    visits = start @ solve(
        sparse.csr_array(math.exp(-k / n_steps) * chain.transitions), is_unusual.astype(float)
    )
    return float(n_steps * usual * start.sum()) if abs(visits) < math.exp(LOG_OF_ERROR - k) else None


@kernel
def _advance(chain: Any, occupancy: Vector, scratch: Any, most_steps: int, work: int) -> tuple[float, int]:
    """Move the occupancy on, until the work is spent. Gives the rewards and the number of steps.

    Only occupied states are looked at, so a long way costs its length and not its square.
    """
    (offsets, next_states, probabilities, rewards), (arriving, occupied, entered) = chain, scratch
    total, n_steps, n_occupied = 0.0, 0, 0
    for state in range(len(occupancy)):
        if occupancy[state]:
            occupied[n_occupied], n_occupied = state, n_occupied + 1
    while n_steps < most_steps and work > 0:
        n_entered, reward = 0, 0.0
        for state in occupied[:n_occupied]:
            chance, occupancy[state] = occupancy[state], 0.0
            reward += chance * rewards[state]
            for entry in range(offsets[state], offsets[state + 1]):
                next_state, flow = next_states[entry], chance * probabilities[entry]
                if flow > NEGLIGIBLE_CHANCE:
                    if not arriving[next_state]:
                        entered[n_entered], n_entered = next_state, n_entered + 1
                    arriving[next_state] += flow
            work -= 1 + offsets[state + 1] - offsets[state]
        for state in entered[:n_entered]:
            occupancy[state], arriving[state] = arriving[state], 0.0
        occupied, entered, n_occupied = entered, occupied, n_entered
        total, n_steps = total + reward, n_steps + 1 if n_occupied else most_steps
    return total, n_steps
