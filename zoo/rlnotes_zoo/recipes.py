"""All that it takes to build an agent and its environment again, as data."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import gymnasium as gym

from rlnotes_envs.checks import whole_number
from rlnotes_zoo.blueprints import Blueprint, class_named
from rlnotes_zoo.names import FAMILIES
from rlnotes_zoo.settings_files import tuned_settings

USUAL_STEPS = {"tabular": 1_000_000, "planning": 1_000_000, "deep": 100_000, "search": 100_000}
# Each of these agents' steps is a whole search.
USUAL_SEARCHES = {"MCTS": 1000, "Expectimax": 100}


@dataclass(frozen=True)
class Recipe:
    agent: str
    env_id: str
    env_settings: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    """As in the zoo's files: the agent's arguments, and `n_timesteps`, `n_envs` and `normalize`."""
    seed: int | None = None

    @classmethod
    def tuned(
        cls,
        agent: str,
        env_id: str,
        env_settings: dict[str, Any],
        overrides: dict[str, Any],
        seed: int | None,
    ) -> "Recipe":
        """The zoo's settings where it has some, and else the agent's defaults."""
        usual = {"n_timesteps": usual_steps(agent)}
        settings = usual | tuned_settings(agent, env_id, is_required=False) | overrides
        seed = settings.pop("seed", seed)
        return cls(agent, env_id, env_settings, settings, seed)

    @property
    def agent_class(self) -> Any:
        return class_named(self.agent)

    @property
    def n_timesteps(self) -> int:
        return whole_number("The number of steps", self.settings["n_timesteps"], 1)

    @property
    def blueprint(self) -> Blueprint:
        return Blueprint(self.agent_class, partial(gym.make, self.env_id, **self.env_settings), self.settings)

    def make_agent(self) -> Any:
        return self.blueprint.make_agent(self.seed)


def usual_steps(agent: str) -> int:
    family = next((name for name, agents in FAMILIES.items() if agent in agents), "deep")
    return USUAL_SEARCHES.get(agent, USUAL_STEPS[family])
