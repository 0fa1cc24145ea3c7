"""Build any agent, ours, SB3's or a user's, in an environment that is wrapped as it needs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import stable_baselines3 as sb3
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecNormalize

import rlnotes_agents
from rlnotes_agents import TabularAgent
from rlnotes_agents.common.arguments import argument_names
from rlnotes_agents.common.base_agent import BaseAgent
from rlnotes_agents.common.envs.models import Env
from rlnotes_agents.common.tables.agent import QTableBase
from rlnotes_envs import BinObservations
from rlnotes_envs.checks import flag, whole_number
from rlnotes_zoo.names import SB3_AGENTS
from rlnotes_zoo.settings_files import as_arguments

ACTION_CHOICES, USUAL_BINS, MOST_ENVS = 5, 10, 1024


class Blueprint(NamedTuple):
    agent_class: Any
    new_env: Callable[[], Env]
    settings: dict[str, Any]
    """As in the zoo's files: the agent's arguments, and `n_envs`, `normalize` and `bins`."""

    def make_env(self) -> Env:
        """With bins where the agent cannot take real numbers."""
        env, is_table = self.new_env(), issubclass(self.agent_class, TabularAgent)
        if is_table and isinstance(env.observation_space, gym.spaces.Box):
            env = BinObservations(env, self.settings.get("bins", USUAL_BINS))
        elif "bins" in self.settings:
            raise ValueError("bins is for training a table on real-valued observations.")
        if (is_table or issubclass(self.agent_class, sb3.DQN)) and isinstance(
            env.action_space, gym.spaces.Box
        ):
            env = gym.wrappers.DiscretizeAction(env, ACTION_CHOICES)
        return env

    def make_vec_env(self) -> VecEnv:
        def make() -> Env:
            env = self.make_env()
            return env if issubclass(self.agent_class, QTableBase) else Monitor(env)

        venv = DummyVecEnv([make] * whole_number("n_envs", self.settings.get("n_envs", 1), 1, MOST_ENVS))
        if flag("normalize", self.settings.get("normalize", False)):
            return VecNormalize(venv, gamma=self.settings.get("gamma", 0.99))
        return venv

    def make_agent(self, seed: int | None) -> Any:
        arguments, venv = as_arguments(self.settings), self.make_vec_env()
        if isinstance(venv.observation_space, gym.spaces.Dict):
            arguments.setdefault("policy", "MultiInputPolicy")
        elif not issubclass(self.agent_class, BaseAgent):
            arguments.setdefault("policy", next(iter(self.agent_class.policy_aliases)))
        return self.agent_class(env=venv, seed=seed, **arguments)


def class_named(agent: str) -> Any:
    return getattr(sb3, agent.removeprefix("SB3-")) if agent in SB3_AGENTS else getattr(rlnotes_agents, agent)


def setting_names(agent_class: type) -> list[str]:
    """What a blueprint's settings may hold."""
    own = [name for name in argument_names(agent_class) if name not in ("env", "seed", "_init_setup_model")]
    if issubclass(agent_class, TabularAgent):
        return [*own, "n_envs", "bins"]
    return [*own, "n_envs", *(["normalize"] if "max_grad_norm" in own or "tau" in own else [])]
