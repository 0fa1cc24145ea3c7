"""All that it takes to build an agent and its environment again, as data."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import stable_baselines3
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecNormalize

import rlnotes_agents
from rlnotes_agents.common.table_agent import TableAgent
from rlnotes_envs import BinObservations
from rlnotes_envs.checks import flag, whole_number
from rlnotes_zoo.names import FAMILIES, SB3_AGENTS
from rlnotes_zoo.settings_files import as_arguments, tuned_settings

USUAL_STEPS = {"tabular": 1_000_000, "planning": 1_000_000, "deep": 100_000, "search": 100_000}
# Each of these agents' steps is a whole search.
USUAL_SEARCHES = {"MCTS": 1000, "Expectimax": 100}
ACTION_CHOICES, MOST_ENVS = 5, 1024
_WORDS = {"true": True, "false": False, "none": None, "null": None}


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
        family = next((name for name, agents in FAMILIES.items() if agent in agents), "deep")
        usual = {"n_timesteps": USUAL_SEARCHES.get(agent, USUAL_STEPS[family])}
        settings = usual | tuned_settings(agent, env_id, is_required=False) | overrides
        seed = settings.pop("seed", seed)
        return cls(agent, env_id, env_settings, settings, seed)

    @property
    def agent_class(self) -> Any:
        return getattr(stable_baselines3 if self.agent in SB3_AGENTS else rlnotes_agents, self.agent)

    @property
    def n_timesteps(self) -> int:
        return whole_number("The number of steps", self.settings["n_timesteps"], 1)

    def make_env(self) -> gym.Env[Any, Any]:
        """With bins where the agent cannot take real numbers."""
        env = gym.make(self.env_id, **self.env_settings)
        is_learner = self.agent in FAMILIES["tabular"]
        if is_learner and isinstance(env.observation_space, gym.spaces.Box):
            env = BinObservations(env, self.settings.get("bins", 10))
        elif "bins" in self.settings:
            raise ValueError("bins is for training a table on real-valued observations.")
        if (is_learner or "DQN" in self.agent) and isinstance(env.action_space, gym.spaces.Box):
            env = gym.wrappers.DiscretizeAction(env, ACTION_CHOICES)
        return env

    def make_vec_env(self) -> VecEnv:
        def make() -> gym.Env[Any, Any]:
            env = self.make_env()
            return env if issubclass(self.agent_class, TableAgent) else Monitor(env)

        venv = DummyVecEnv([make] * whole_number("n_envs", self.settings.get("n_envs", 1), 1, MOST_ENVS))
        if flag("normalize", self.settings.get("normalize", False)):
            return VecNormalize(venv, gamma=self.settings.get("gamma", 0.99))
        return venv

    def make_agent(self) -> Any:
        arguments = as_arguments(self.settings)
        arguments.pop("bins", None)
        if self.agent in SB3_AGENTS:
            arguments.setdefault("policy", "MlpPolicy")
        return self.agent_class(env=self.make_vec_env(), seed=self.seed, **arguments)


def read_pairs(option: str, pairs: Iterable[str] | None) -> dict[str, Any]:
    """From `key=value` words. A value is a Python literal, true, false or none, or else text."""
    found = {}
    for pair in pairs or ():
        key, sign, text = (part.strip() for part in pair.partition("="))
        if not (key and sign):
            raise ValueError(f"{option} takes key=value, not {pair!r}.")
        try:
            found[key.replace("-", "_")] = ast.literal_eval(text)
        except (ValueError, SyntaxError):
            found[key.replace("-", "_")] = _WORDS.get(text.lower(), text)
    return found
