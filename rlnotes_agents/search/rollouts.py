"""The rollout policy: uniform, or a softmax over a few features that is fitted by imitation."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.compiled.kernels import inlined, kernel
from rlnotes_agents.common.compiled.randomness import RandomState, as_index, as_uniform, random_bits
from rlnotes_agents.search.spaces import Space

# The first two weights are for a move that wins at once, and for one that takes the other's winning move.
WINS, BLOCKS, N_TACTICS = 0, 1, 2
LARGEST_WEIGHT = 20.0


class Rollouts(NamedTuple):
    is_learned: bool
    strengths: NDArray[np.float64]
    """e to the power of each weight."""
    totals: NDArray[np.float64]
    """Room for a number for each action."""


def rollouts_with(weights: NDArray[np.float64], n_actions: int) -> Rollouts:
    is_learned = bool(np.count_nonzero(weights))
    return Rollouts(is_learned, _strengths(weights) if is_learned else weights, np.empty(n_actions))


def fit_rollouts(
    space: Space,
    model: Any,
    weights: NDArray[np.float64],
    examples: Iterable[tuple[tuple[int, int], int]],
    rate: float,
) -> list[float]:
    """A step for each position and the action taken there. Returns how likely each action was."""
    step, policy = _imitation_for(space), Rollouts(True, _strengths(weights), np.empty(space.n_actions))
    return [step(model, policy, weights, *position, int(action), rate) for position, action in examples]


def _strengths(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(np.exp(weights.clip(-LARGEST_WEIGHT, LARGEST_WEIGHT)))


@cache
def _running_totals(space: Space) -> Callable[..., float]:
    n_actions, options, allows, features = space.n_actions, space.options, space.allows, space.features

    @inlined
    def running_totals(model: Any, policy: Rollouts, first: int, second: int) -> float:
        choices, total = options(model, first, second), 0.0
        for action in range(n_actions):
            if allows(model, choices, action):
                index, wins, blocks = features(model, first, second, action)
                tactics = (policy.strengths[WINS] if wins else 1.0) * (
                    policy.strengths[BLOCKS] if blocks else 1.0
                )
                total += policy.strengths[N_TACTICS + index] * tactics
            policy.totals[action] = total
        return total

    return running_totals


@cache
def move_chooser_for(space: Space) -> Callable[..., int]:
    n_actions, options, allows = space.n_actions, space.options, space.allows
    running_totals = _running_totals(space)

    @inlined
    def choose(model: Any, policy: Rollouts, random_state: RandomState, first: int, second: int) -> int:
        """An action, or `n_actions` if there is none. It counts, where a branch would be mispredicted."""
        bits, chosen = random_bits(random_state), 0
        if policy.is_learned:
            drawn = as_uniform(bits) * running_totals(model, policy, first, second)
            for action in range(n_actions):
                chosen += policy.totals[action] <= drawn
            return chosen
        choices = options(model, first, second)
        guess = int(as_uniform(bits) * n_actions)
        if n_actions <= 8 and allows(model, choices, guess):
            return guess
        count = seen = 0
        for action in range(n_actions):
            count += allows(model, choices, action)
        wanted = as_index(bits, count)
        for action in range(n_actions):
            seen += allows(model, choices, action)
            chosen += seen <= int(wanted)
        return chosen

    return choose


@cache
def rollout_for(space: Space) -> Callable[..., float]:
    n_actions, step, choose = space.n_actions, space.step, move_chooser_for(space)

    @inlined
    def rollout(
        model: Any,
        policy: Rollouts,
        random_state: RandomState,
        first: int,
        second: int,
        discount: float,
        depth: int,
    ) -> float:
        """The return of playing on, for the player to move."""
        total, weight = 0.0, 1.0
        for _ in range(depth):
            action = choose(model, policy, random_state, first, second)
            if action == n_actions:
                break
            first, second, reward, ended, _ = step(model, random_state, first, second, action)
            total += weight * reward
            weight *= discount
            if ended:
                break
        return total

    return rollout


@cache
def _imitation_for(space: Space) -> Callable[..., float]:
    n_actions, features, running_totals = space.n_actions, space.features, _running_totals(space)

    def imitate(
        model: Any,
        policy: Rollouts,
        weights: NDArray[np.float64],
        first: int,
        second: int,
        chosen: int,
        rate: float,
    ) -> float:
        """A step up ∇log π(chosen), which is its features less the mean ones. Returns π(chosen)."""
        total, before, likelihood = running_totals(model, policy, first, second), 0.0, 0.0
        for action in range(n_actions):
            chance, before = (policy.totals[action] - before) / total, policy.totals[action]
            likelihood = chance if action == chosen else likelihood
            if chance > 0 or action == chosen:
                index, wins, blocks = features(model, first, second, action)
                for place, is_active in ((N_TACTICS + index, True), (WINS, wins), (BLOCKS, blocks)):
                    weight = weights[place] + is_active * rate * ((action == chosen) - chance)
                    weights[place] = min(max(weight, -LARGEST_WEIGHT), LARGEST_WEIGHT)
                    policy.strengths[place] = np.exp(weights[place])
        return likelihood

    return kernel(imitate, variant=space.name, cache=space.is_shipped)
