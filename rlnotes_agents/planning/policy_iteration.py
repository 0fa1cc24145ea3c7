import hashlib
from collections.abc import Iterator
from typing import Any, Literal

from stable_baselines3.common.type_aliases import GymEnv

from rlnotes_agents.common.exact.bellman import (
    NEARLY_UNDISCOUNTED,
    action_values,
    as_probabilities,
    improved,
    policy_values,
)
from rlnotes_agents.planning.agent import Planner, undiscounted_action_values
from rlnotes_agents.planning.rollout_values import values_by_rollouts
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

    def __init__(
        self,
        policy: Any = "TabularPolicy",
        env: GymEnv | str | None = None,
        *,
        evaluation: Literal["exact", "monte_carlo"] = "exact",
        n_rollouts: int = 1000,
        **kwargs: Any,
    ) -> None:
        self.evaluation, self.n_rollouts = evaluation, n_rollouts
        super().__init__(policy, env, **kwargs)

    def _sweeps(self, mdp: FiniteMDP) -> Iterator[bool]:
        # Without any discount, a first policy that never ends would make all actions equally bad.
        gamma, actions, tried = min(self.gamma, NEARLY_UNDISCOUNTED), self.greedy_policy(), set[bytes]()
        while True:
            if self.evaluation == "exact":
                values, errors = policy_values(mdp, as_probabilities(actions, mdp.n_actions), gamma), None
            else:
                values, errors = values_by_rollouts(
                    mdp, actions, gamma, int(self.n_rollouts), self._generator
                )
                # Noise alone would change some action for ever, so each iteration asks for a clearer gain.
                errors *= len(tried) / ITERATIONS_PER_ERROR
            self.q_table[:] = action_values(mdp, values, gamma)
            tried.add(hashlib.sha256(actions.tobytes()).digest())
            actions = improved(mdp, actions, self.q_table, values, errors)
            is_stable = hashlib.sha256(actions.tobytes()).digest() in tried
            if is_stable and self.gamma == 1:
                exact = undiscounted_action_values(mdp, actions)
                self.q_table[:] = exact if errors is None else self.q_table
                self._insist_on(actions)
            yield is_stable

    def _check_settings(self) -> None:
        super()._check_settings()
        one_of("evaluation", self.evaluation, ("exact", "monte_carlo"))
        whole_number("n_rollouts", self.n_rollouts, 2, MOST_ROLLOUTS)
