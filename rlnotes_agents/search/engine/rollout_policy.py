"""A fast policy for rollouts: a softmax over a few features, which is fitted by imitation."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rlnotes_agents.common.compiled.kernels import inlined
from rlnotes_agents.search.engine.compiling import kernel_for, with_methods
from rlnotes_agents.search.engine.simulator import Simulator

# The first two weights are for a move that wins at once, and for one that takes the other's winning move.
WINS, BLOCKS, N_TACTICS = 0, 1, 2
LARGEST_WEIGHT = 20.0


@with_methods
class RolloutPolicy(NamedTuple):
    is_learned: bool
    strengths: NDArray[np.float64]
    """e to the power of each weight."""
    totals: NDArray[np.float64]
    """Room for a number for each action."""

    def draw_action(self, simulator: Simulator, uniform: float) -> int:
        """It counts, where a branch would be mispredicted."""
        actions = simulator.legal_actions()
        drawn, chosen = uniform * self.add_up(simulator, actions), 0
        for index in range(len(actions) - 1):
            chosen += self.totals[index] <= drawn
        return actions[chosen]  # type: ignore[no-any-return]

    def add_up(self, simulator: Simulator, actions: NDArray[np.int64]) -> float:
        """Fill `totals` with the running sum of the actions' strengths."""
        total = 0.0
        for index in range(len(actions)):
            own, wins, blocks = simulator.rollout_features(actions[index])
            tactics = (self.strengths[WINS] if wins else 1.0) * (self.strengths[BLOCKS] if blocks else 1.0)
            total += self.strengths[N_TACTICS + own] * tactics
            self.totals[index] = total
        return total


def rollout_policy_with(weights: NDArray[np.float64], n_actions: int) -> RolloutPolicy:
    is_learned = bool(np.count_nonzero(weights))
    return RolloutPolicy(is_learned, _strengths(weights) if is_learned else weights, np.empty(n_actions))


def fit_rollout_policy(
    weights: NDArray[np.float64], simulator: Any, n_actions: int, actions: ArrayLike, rate: float
) -> float:
    """A gradient step for each slot's state and the action taken there. Returns their mean likelihood."""
    policy = RolloutPolicy(True, _strengths(weights), np.empty(n_actions))
    taken = np.array(actions, np.int64)
    return float(kernel_for(simulator, _imitate)(policy, weights, simulator, taken, float(rate)) / len(taken))


def _strengths(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(np.exp(weights.clip(-LARGEST_WEIGHT, LARGEST_WEIGHT)))


@inlined
def _imitate(
    policy: RolloutPolicy, weights: NDArray[np.float64], simulator: Simulator, taken: Any, rate: float
) -> float:
    """∇log π(a) is a's features less the mean ones."""
    likelihoods = 0.0
    for slot in range(len(taken)):
        simulator.load(slot)
        actions = simulator.legal_actions()
        total, before = policy.add_up(simulator, actions), 0.0
        for index in range(len(actions)):
            chance, before = (policy.totals[index] - before) / total, policy.totals[index]
            is_taken = 1.0 if actions[index] == taken[slot] else 0.0
            likelihoods += is_taken * chance
            own, wins, blocks = simulator.rollout_features(actions[index])
            for place, is_active in ((N_TACTICS + own, True), (WINS, wins), (BLOCKS, blocks)):
                weight = weights[place] + is_active * rate * (is_taken - chance)
                weights[place] = min(max(weight, -LARGEST_WEIGHT), LARGEST_WEIGHT)
                policy.strengths[place] = np.exp(weights[place])
    return likelihoods
