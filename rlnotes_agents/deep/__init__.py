"""Agents that learn with a neural network: an algorithm in a file each."""

from rlnotes_agents.deep.advantage_actor_critic import AdvantageActorCritic
from rlnotes_agents.deep.dqn import DQN, DoubleDQN, DuelingDQN, PrioritizedDQN
from rlnotes_agents.deep.prioritized_replay import PrioritizedDictReplayBuffer, PrioritizedReplayBuffer
from rlnotes_agents.deep.q_actor_critic import QActorCritic
from rlnotes_agents.deep.reinforce import REINFORCE

__all__ = [
    "DQN",
    "REINFORCE",
    "AdvantageActorCritic",
    "DoubleDQN",
    "DuelingDQN",
    "PrioritizedDQN",
    "PrioritizedDictReplayBuffer",
    "PrioritizedReplayBuffer",
    "QActorCritic",
]
