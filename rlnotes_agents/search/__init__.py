"""Agents that plan with a game's rules, a task's model, or copies of an environment."""

from rlnotes_agents.search.agent import SearchAgent, SearchPolicy
from rlnotes_agents.search.alphago import AlphaGo
from rlnotes_agents.search.alphazero import AlphaZero
from rlnotes_agents.search.arena import Match, arena
from rlnotes_agents.search.engine.network_agent import NetworkAgent
from rlnotes_agents.search.engine.results import SearchResult
from rlnotes_agents.search.expectimax import Expectimax
from rlnotes_agents.search.mcts import MCTS

__all__ = [
    "MCTS",
    "AlphaGo",
    "AlphaZero",
    "Expectimax",
    "Match",
    "NetworkAgent",
    "SearchAgent",
    "SearchPolicy",
    "SearchResult",
    "arena",
]
