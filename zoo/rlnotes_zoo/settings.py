"""Agents with the zoo's tuned settings."""

from typing import Any

from rlnotes_agents.common.base_agent import BaseAgent
from rlnotes_zoo.configuration import RunConfig
from rlnotes_zoo.settings_files import tuned_settings

__all__ = ["tuned_agent", "tuned_settings"]


def tuned_agent(agent: str, env_id: str, **overrides: Any) -> tuple[BaseAgent, int]:
    """An untrained agent with the zoo's settings, and the timesteps that they were tuned for."""
    settings = tuned_settings(agent, env_id) | overrides
    config = RunConfig(agent, env_id, seed=settings.pop("seed", None), settings=settings)
    return config.make_agent(), config.n_timesteps
