"""Textbook agents that subclass Stable-Baselines3. Importing them registers the `rlnotes/...` tasks too."""

from rlnotes_agents.common.checkpoint import CheckpointError
from rlnotes_agents.common.exact import ExactScore, evaluate_exact
from rlnotes_agents.common.table_policy import TabularPolicy
from rlnotes_agents.deep.advantage_actor_critic import AdvantageActorCritic
from rlnotes_agents.deep.dqn import DQN, DoubleDQN, DuelingDQN, PrioritizedDQN
from rlnotes_agents.deep.prioritized_replay import PrioritizedDictReplayBuffer, PrioritizedReplayBuffer
from rlnotes_agents.deep.q_actor_critic import QActorCritic
from rlnotes_agents.deep.reinforce import REINFORCE
from rlnotes_agents.planning.answers import (
    backup,
    best_average_reward,
    optimal_action_values,
    optimal_policy,
    optimal_values,
    policy_action_values,
    policy_values,
)
from rlnotes_agents.planning.policy_iteration import PolicyIteration
from rlnotes_agents.planning.value_iteration import ValueIteration
from rlnotes_agents.search.agent import SearchPolicy
from rlnotes_agents.search.alphago import AlphaGo
from rlnotes_agents.search.alphazero import AlphaZero
from rlnotes_agents.search.arena import Match, arena
from rlnotes_agents.search.expectimax import Expectimax
from rlnotes_agents.search.mcts import MCTS
from rlnotes_agents.search.results import SearchResult
from rlnotes_agents.tabular.agent import TabularAgent
from rlnotes_agents.tabular.double_q_learning import DoubleQLearning
from rlnotes_agents.tabular.dyna_q import DynaQ
from rlnotes_agents.tabular.expected_sarsa import ExpectedSarsa
from rlnotes_agents.tabular.monte_carlo import MonteCarlo
from rlnotes_agents.tabular.n_step_sarsa import NStepSarsa
from rlnotes_agents.tabular.q_learning import QLearning
from rlnotes_agents.tabular.sarsa import Sarsa
from rlnotes_agents.tabular.sarsa_lambda import SarsaLambda
from rlnotes_agents.views.episodes import record, watch
from rlnotes_agents.views.figures import plot_curves, plot_policy, plot_tree, plot_values
from rlnotes_agents.views.live import LiveView, record_learning, watch_learning
from rlnotes_agents.views.playing import play

__all__ = [
    "DQN",
    "MCTS",
    "REINFORCE",
    "AdvantageActorCritic",
    "AlphaGo",
    "AlphaZero",
    "CheckpointError",
    "DoubleDQN",
    "DoubleQLearning",
    "DuelingDQN",
    "DynaQ",
    "ExactScore",
    "ExpectedSarsa",
    "Expectimax",
    "LiveView",
    "Match",
    "MonteCarlo",
    "NStepSarsa",
    "PolicyIteration",
    "PrioritizedDQN",
    "PrioritizedDictReplayBuffer",
    "PrioritizedReplayBuffer",
    "QActorCritic",
    "QLearning",
    "Sarsa",
    "SarsaLambda",
    "SearchPolicy",
    "SearchResult",
    "TabularAgent",
    "TabularPolicy",
    "ValueIteration",
    "arena",
    "backup",
    "best_average_reward",
    "evaluate_exact",
    "optimal_action_values",
    "optimal_policy",
    "optimal_values",
    "play",
    "plot_curves",
    "plot_policy",
    "plot_tree",
    "plot_values",
    "policy_action_values",
    "policy_values",
    "record",
    "record_learning",
    "watch",
    "watch_learning",
]
