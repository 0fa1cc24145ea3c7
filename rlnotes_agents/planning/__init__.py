"""Dynamic programming: agents that work out their table from a task's model."""

from rlnotes_agents.planning.engine.agent import Planner
from rlnotes_agents.planning.engine.answers import (
    backup,
    best_average_reward,
    optimal_action_values,
    optimal_policy,
    optimal_values,
    policy_action_values,
    policy_values,
)
from rlnotes_agents.planning.engine.undiscounted import UnboundedError
from rlnotes_agents.planning.policy_iteration import PolicyIteration
from rlnotes_agents.planning.value_iteration import ValueIteration

__all__ = [
    "Planner",
    "PolicyIteration",
    "UnboundedError",
    "ValueIteration",
    "backup",
    "best_average_reward",
    "optimal_action_values",
    "optimal_policy",
    "optimal_values",
    "policy_action_values",
    "policy_values",
]
