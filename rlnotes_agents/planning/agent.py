from rlnotes_agents.planning import Planner, UnboundedError

__all__ = ["Planner", "UnboundedError"]
