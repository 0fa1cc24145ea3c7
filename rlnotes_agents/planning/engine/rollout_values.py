"""A policy's values, as the mean returns of rollouts in the model."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.compiled.kernels import inlined, kernel, read_only
from rlnotes_agents.common.compiled.randomness import RandomState, as_uniform, random_bits
from rlnotes_agents.common.exact.chains import Vector
from rlnotes_envs import FiniteMDP, sampling

NEGLIGIBLE_DISCOUNT = 1e-6
FEWEST_STEPS_ALLOWED, STEPS_PER_STATE = 2000, 2
STEPS_PER_CALL = 5_000_000

pick = inlined(sampling.pick)


def values_by_rollouts(
    mdp: FiniteMDP,
    actions: NDArray[np.intp],
    gamma: float,
    n_rollouts: int,
    generator: np.random.Generator,
    compiled: bool,
) -> tuple[Vector, Vector]:
    """The values and their standard errors. A reward's noise is left out, since its mean is 0."""
    fading = math.log(NEGLIGIBLE_DISCOUNT) / math.log(max(gamma, 1e-9))
    horizon = math.ceil(min(fading, max(FEWEST_STEPS_ALLOWED, STEPS_PER_STATE * mdp.n_states)))
    n_rollouts = 1 if len(mdp.probabilities) == mdp.legal.size else n_rollouts
    pairs = np.arange(mdp.n_states) * mdp.n_actions + actions
    model = tuple(map(read_only, (mdp.offsets, mdp.cumulative, mdp.next_states, mdp.rewards, mdp.terminated)))
    sums, random_state = np.zeros((2, mdp.n_states)), generator.integers(2**64, size=2, dtype=np.uint64)
    total, size = mdp.n_states * n_rollouts, max(STEPS_PER_CALL // horizon, 1)
    roll_out = _compiled_roll_out if compiled else _roll_out
    for first in range(0, total, size):
        roll_out(model, pairs, gamma, horizon, first, min(first + size, total), sums, random_state)
    means, squares = sums / n_rollouts
    return means, np.sqrt(np.maximum(squares - means**2, 0) / n_rollouts)


def _roll_out(
    model: Any,
    pairs: Any,
    gamma: float,
    horizon: int,
    first: int,
    end: int,
    sums: Any,
    random_state: RandomState,
) -> None:
    offsets, cumulative, next_states, rewards, terminated = model
    for rollout in range(first, end):
        start = state = rollout % len(pairs)
        total, weight = 0.0, 1.0
        for _ in range(horizon):
            pair, chance = pairs[state], as_uniform(random_bits(random_state))
            outcome = pick(cumulative, offsets[pair], offsets[pair + 1], chance)
            total, weight, state = total + weight * rewards[outcome], weight * gamma, next_states[outcome]
            if terminated[outcome]:
                break
        sums[0, start] += total
        sums[1, start] += total**2


_compiled_roll_out = kernel(_roll_out)
