"""Agents that plan with a game's rules or a task's model."""

from rlnotes_agents.search.agent import SearchPolicy
from rlnotes_agents.search.alphago import AlphaGo
from rlnotes_agents.search.alphazero import AlphaZero
from rlnotes_agents.search.arena import Match, arena
from rlnotes_agents.search.expectimax import Expectimax
from rlnotes_agents.search.mcts import MCTS
from rlnotes_agents.search.results import SearchResult

__all__ = ["MCTS", "AlphaGo", "AlphaZero", "Expectimax", "Match", "SearchPolicy", "SearchResult", "arena"]
