from collections.abc import Iterator
from itertools import count
from typing import Any

from stable_baselines3.common.type_aliases import GymEnv

from rlnotes_agents.common.budget import UNLIMITED
from rlnotes_agents.common.exact.bellman import Sweeps, optimal_actions
from rlnotes_agents.common.exact.chains import always_ends
from rlnotes_agents.common.policies.greedy import legal_values
from rlnotes_agents.planning.agent import Planner, undiscounted_action_values
from rlnotes_envs import FiniteMDP
from rlnotes_envs.checks import flag, number

# Without a discount, sweeps need not converge. After this many, an exact solution says whether they would.
PATIENCE = 5000


class ValueIteration(Planner):
    """Value iteration: sweep the optimality backup over all states.

    Q(s,a) = Σ p(s′,r|s,a)·(r + γ·V(s′));  V(s) = max Q(s,·)    (Sutton and Barto, section 4.4)

    :param tolerance: It has converged once a sweep changes no value by more than this share of it.
    :param in_place: Use each new value at once, and sweep backwards and forwards in turn, which converges
        sooner. Otherwise d sweeps look just d steps ahead. By default, it is in place only when `learn`
        is given no number.
    """

    def __init__(
        self,
        policy: Any = "TabularPolicy",
        env: GymEnv | str | None = None,
        *,
        tolerance: float = 1e-11,
        in_place: bool | None = None,
        **kwargs: Any,
    ) -> None:
        self.tolerance, self.in_place = tolerance, in_place
        super().__init__(policy, env, **kwargs)

    def _sweeps(self, mdp: FiniteMDP) -> Iterator[bool]:
        in_place = self._total_timesteps >= UNLIMITED if self.in_place is None else self.in_place
        values = self.state_values()
        if in_place and self.gamma < 1 and not values.any():
            values += _least_value(mdp, self.gamma)
        sweeps = Sweeps(mdp, values, in_place, self.q_table)
        for number_done in count(1):
            is_moving = sweeps.sweep(float(self.gamma), float(self.tolerance))
            if self.gamma == 1 and (
                number_done == PATIENCE if is_moving else not always_ends(mdp, self.greedy_policy())
            ):
                actions = optimal_actions(mdp, 1)
                self.q_table[:], is_moving = undiscounted_action_values(mdp, actions), False
                self._insist_on(actions)
            yield not is_moving

    def _check_settings(self) -> None:
        super()._check_settings()
        number("tolerance", self.tolerance, 1e-14, 1)
        if self.in_place is not None:
            flag("in_place", self.in_place)


def _least_value(mdp: FiniteMDP, gamma: float) -> float:
    """No V* is lower. From below, good news crosses a map in a few sweeps; from above, it waits for γ."""
    return float(min(legal_values(mdp.expected_rewards, mdp.legal).max(axis=1).min(), 0) / (1 - gamma))
