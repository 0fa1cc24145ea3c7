"""Textbook agents that subclass Stable-Baselines3. Importing them registers the `rlnotes/...` tasks too."""

from rlnotes_agents.common.checkpoint import CheckpointError
from rlnotes_agents.common.exact import ExactScore, evaluate_exact
from rlnotes_agents.common.table_policy import TabularPolicy
from rlnotes_agents.deep.advantage_actor_critic import AdvantageActorCritic
from rlnotes_agents.deep.dqn import DQN, DoubleDQN, DuelingDQN, PrioritizedDQN
from rlnotes_agents.deep.prioritized_replay import PrioritizedDictReplayBuffer, PrioritizedReplayBuffer
from rlnotes_agents.deep.q_actor_critic import QActorCritic
from rlnotes_agents.deep.reinforce import REINFORCE
from rlnotes_agents.search.agent import SearchPolicy
from rlnotes_agents.search.arena import Match, arena
from rlnotes_agents.search.expectimax import Expectimax
from rlnotes_agents.search.mcts import MCTS
from rlnotes_agents.search.results import SearchResult
from rlnotes_agents.tabular.agent import TabularAgent
from rlnotes_agents.tabular.q_learning import QLearning
from rlnotes_agents.tabular.sarsa import Sarsa
from rlnotes_agents.tabular.sarsa_lambda import SarsaLambda
from rlnotes_agents.views.episodes import record, watch

__all__ = [
    "DQN",
    "MCTS",
    "REINFORCE",
    "AdvantageActorCritic",
    "CheckpointError",
    "DoubleDQN",
    "DuelingDQN",
    "ExactScore",
    "Expectimax",
    "Match",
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
    "arena",
    "evaluate_exact",
    "record",
    "watch",
]
