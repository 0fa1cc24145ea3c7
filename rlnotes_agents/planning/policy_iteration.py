from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.envs.models import TaskLike
from rlnotes_agents.common.exact.bellman import (
    NEARLY_UNDISCOUNTED,
    action_values,
    as_probabilities,
    digest_of,
    improved,
    policy_values,
)
from rlnotes_agents.common.exact.chains import Vector
from rlnotes_agents.common.exact.ties import break_ties
from rlnotes_agents.planning.engine.agent import Planner
from rlnotes_agents.planning.engine.rollout_values import values_by_rollouts
from rlnotes_agents.planning.engine.undiscounted import prefer, undiscounted_action_values
from rlnotes_envs import FiniteMDP
from rlnotes_envs.checks import one_of, whole_number

MOST_ROLLOUTS = 10_000_000
ITERATIONS_PER_ERROR = 5


class PolicyIteration(Planner):
    """Policy iteration: find the policy's values, act greedily in them, and repeat until nothing changes.

    V = V^π;  π(s) = argmax Σ p(s′,r|s,a)·(r + γ·V(s′))    (Sutton and Barto, section 4.3)

    :param evaluation: "exact" solves the Bellman equations. "monte_carlo" averages rollouts in the model.
    :param n_rollouts: From each state, for "monte_carlo".
    """

    step_name = "iteration"
    saved_attributes = ()

    def __init__(
        self,
        policy: Any = "TabularPolicy",
        env: TaskLike | None = None,
        *,
        evaluation: Literal["exact", "monte_carlo"] = "exact",
        n_rollouts: int = 1000,
        **kwargs: Any,
    ) -> None:
        self.evaluation, self.n_rollouts = evaluation, n_rollouts
        super().__init__(policy, env, **kwargs)

    def iterations(self, mdp: FiniteMDP) -> Iterator[bool]:
        # Without any discount, a first policy that never ends would make all actions equally bad.
        gamma, policy, tried = min(self.gamma, NEARLY_UNDISCOUNTED), self.greedy_policy(), set[bytes]()
        while True:
            # Policy evaluation.
            values, errors = self.evaluate(mdp, policy, gamma)
            self.q_table[:] = action_values(mdp, values, gamma)

            # Policy improvement. An action stays unless another is clearly better (exercise 4.4). Noise alone
            # would change some action for ever, so each iteration asks for a clearer gain.
            errors *= len(tried) / ITERATIONS_PER_ERROR
            tried.add(digest_of(policy))
            policy = improved(mdp, policy, self.q_table, values, errors)
            is_stable = digest_of(policy) in tried

            # Of equal actions, the table prefers one toward an end. So does the second policy, or else news
            # of a goal would spread by one cell in an iteration.
            break_ties(mdp, self.q_table)
            if len(tried) == 1 or (is_stable and not errors.any()):
                policy = self.greedy_policy()
            if is_stable and self.gamma == 1:
                exact = undiscounted_action_values(mdp, policy)
                self.q_table[:] = prefer(mdp, self.q_table, policy) if errors.any() else exact
            yield is_stable

    def evaluate(self, mdp: FiniteMDP, policy: NDArray[np.intp], gamma: float) -> tuple[Vector, Vector]:
        """V of the policy, and its standard errors."""
        if self.evaluation == "monte_carlo":
            return values_by_rollouts(
                mdp, policy, gamma, int(self.n_rollouts), self._generator, self.compiled
            )
        return policy_values(mdp, as_probabilities(policy, mdp.n_actions), gamma), np.zeros(mdp.n_states)

    def _check_settings(self) -> None:
        super()._check_settings()
        one_of("evaluation", self.evaluation, ("exact", "monte_carlo"))
        whole_number("n_rollouts", self.n_rollouts, 2, MOST_ROLLOUTS)
