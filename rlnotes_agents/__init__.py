"""Textbook agents that subclass Stable-Baselines3. Importing them registers the `rlnotes/...` tasks too."""

from rlnotes_agents.common.checkpoint import CheckpointError
from rlnotes_agents.common.exact import ExactScore, evaluate_exact
from rlnotes_agents.common.table_policy import TabularPolicy
from rlnotes_agents.deep.advantage_actor_critic import AdvantageActorCritic
from rlnotes_agents.deep.dqn import DQN, DoubleDQN, DuelingDQN, PrioritizedDQN
from rlnotes_agents.deep.prioritized_replay import PrioritizedDictReplayBuffer, PrioritizedReplayBuffer
from rlnotes_agents.deep.q_actor_critic import QActorCritic
from rlnotes_agents.deep.reinforce import REINFORCE
from rlnotes_agents.tabular.agent import TabularAgent
from rlnotes_agents.tabular.q_learning import QLearning
from rlnotes_agents.tabular.sarsa import Sarsa
from rlnotes_agents.tabular.sarsa_lambda import SarsaLambda
from rlnotes_agents.views.episodes import record, watch

__all__ = [
    "DQN",
    "REINFORCE",
    "AdvantageActorCritic",
    "CheckpointError",
    "DoubleDQN",
    "DuelingDQN",
    "ExactScore",
    "PrioritizedDQN",
    "PrioritizedDictReplayBuffer",
    "PrioritizedReplayBuffer",
    "QActorCritic",
    "QLearning",
    "Sarsa",
    "SarsaLambda",
    "TabularAgent",
    "TabularPolicy",
    "evaluate_exact",
    "record",
    "watch",
]
