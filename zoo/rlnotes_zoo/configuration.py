"""A run's configuration: all that it takes to build any agent and its environment."""

import copy
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np
import stable_baselines3 as sb3
from gymnasium.envs.registration import EnvSpec, load_env_creator
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.noise import NormalActionNoise, OrnsteinUhlenbeckActionNoise
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from rlnotes_agents.common.arguments import argument_names
from rlnotes_agents.common.base_agent import BaseAgent
from rlnotes_agents.common.envs.models import Env
from rlnotes_agents.common.tables.rows import is_countable, parts_of
from rlnotes_agents.common.tables.spaces import as_vec_env
from rlnotes_envs import BinObservations
from rlnotes_envs.checks import flag, number, one_of, whole_number
from rlnotes_envs.grid_map import read_map
from rlnotes_zoo.names import GRID_WORLD, class_named, environment_named, family_of, name_of, spec_named
from rlnotes_zoo.pairs import with_booleans
from rlnotes_zoo.settings_files import as_arguments, read_dict, tuned_settings

ACTION_CHOICES, USUAL_BINS, MOST_ENVS = 5, 10, 1024
# Each step of MCTS or Expectimax is a whole search.
USUAL_STEPS = {"MCTS": 1000, "Expectimax": 100, "tabular": 1_000_000, "planning": 1_000_000, None: 100_000}
_NOISES = {"normal": NormalActionNoise, "ornstein-uhlenbeck": OrnsteinUhlenbeckActionNoise}


@dataclass(frozen=True)
class RunConfig:
    agent: Any
    """A name or a class."""
    env: Any
    """An id or `file.py:Name`; an EnvSpec; an environment, or a function that makes one."""
    env_settings: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    """As in the zoo's files: the agent's arguments, and `n_timesteps`, `n_envs`, `normalize` and `bins`."""
    seed: int | None = None

    @classmethod
    def tuned(
        cls, agent: str, env_id: str, env_settings: dict[str, Any], changes: dict[str, Any], seed: int | None
    ) -> RunConfig:
        """The zoo's settings where it has some, and else the agent's defaults."""
        agent_class = class_named(agent)
        tuned = tuned_settings(name_of(agent_class), env_id, False) if family_of(agent_class) else {}
        settings = {"n_timesteps": usual_steps(agent_class)} | tuned | changes
        seed = settings.pop("seed", seed)
        return cls(agent, env_id, env_settings, settings, seed)

    @property
    def agent_class(self) -> Any:
        return class_named(self.agent) if isinstance(self.agent, str) else self.agent

    @property
    def n_timesteps(self) -> int:
        return whole_number("The number of steps", self.settings["n_timesteps"], 1)

    def make_env(self) -> Env:
        env, bins = make_env(self.env, self.env_settings), self.settings.get("bins")
        if family_of(self.agent_class) == "tabular":
            return discretized(env, bins)
        if bins is not None:
            raise ValueError("bins is for training a table on real-valued observations.")
        return _with_discrete_actions(env) if issubclass(self.agent_class, sb3.DQN) else env

    def make_vec_env(self) -> VecEnv:
        def make() -> Env:
            # Our agents count their episodes themselves. A second Monitor would hide the first's.
            env = self.make_env()
            return env if is_wrapped(env, Monitor) or is_table(self.agent_class) else Monitor(env)

        n_envs = whole_number("n_envs", self.settings.get("n_envs", 1), 1, MOST_ENVS)
        venv = as_vec_env(*(make() for _ in range(n_envs)))
        given = with_booleans(self.settings).get("normalize", False)
        options = read_dict("normalize", str(given)) if "norm_" in str(given) else {}
        if options or flag("normalize", given):
            return VecNormalize(venv, gamma=self.settings.get("gamma", 0.99), **options)
        return venv

    def arguments(self) -> dict[str, Any]:
        return as_arguments(with_booleans(self.settings, self.agent_class))

    def make_agent(self) -> Any:
        arguments, venv, policies = self.arguments(), self.make_vec_env(), self.agent_class.policy_aliases
        if isinstance(venv.observation_space, gym.spaces.Dict) and "MultiInputPolicy" in policies:
            arguments.setdefault("policy", "MultiInputPolicy")
        elif not issubclass(self.agent_class, BaseAgent):
            arguments.setdefault("policy", next(iter(policies)))
        if "noise_type" in self.settings or "noise_std" in self.settings:
            noise = _NOISES[one_of("noise_type", self.settings.get("noise_type", "normal"), _NOISES)]
            zeros = np.zeros(venv.action_space.shape or ())
            sigma = number("noise_std", self.settings.get("noise_std"), 0)
            arguments["action_noise"] = noise(zeros, zeros + sigma)
        return self.agent_class(env=venv, **{"seed": self.seed} | arguments)


def environment_from(name: str, settings: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The id and the arguments that a person means. They hold a map itself, since its file may change."""
    env_id, from_name = environment_named(name)
    return env_id, env_arguments(env_id, from_name | settings)


def env_arguments(env: Any, settings: dict[str, Any]) -> dict[str, Any]:
    if env == GRID_WORLD and "layout" in settings:
        settings = settings | {"layout": read_map(settings["layout"])}
    creator = spec_named(env).entry_point if isinstance(env, str) else env
    return with_booleans(settings, load_env_creator(creator) if isinstance(creator, str) else creator)


def make_env(source: Any, settings: dict[str, Any]) -> Env:
    if isinstance(source, gym.Env):
        return copy.deepcopy(source)
    source = spec_named(source) if isinstance(source, str) else source
    return gym.make(source, **settings) if isinstance(source, EnvSpec) else source(**settings)


def discretized(env: Env, bins: Any = None) -> Env:
    """For a table: real-valued observations in bins, and a few choices for each real-valued action."""
    boxes = (part for part in parts_of(env.observation_space) if isinstance(part, gym.spaces.Box))
    if bins is not None or not all(map(is_countable, boxes)):
        env = BinObservations(env, USUAL_BINS if bins is None else bins)
    return _with_discrete_actions(env)


def _with_discrete_actions(env: Env) -> Env:
    is_real = isinstance(env.action_space, gym.spaces.Box)
    return gym.wrappers.DiscretizeAction(env, ACTION_CHOICES) if is_real else env


def is_table(agent_class: type) -> bool:
    return family_of(agent_class) in ("tabular", "planning")


def usual_steps(agent_class: type) -> int:
    kinds = (*(each.__name__ for each in agent_class.__mro__), family_of(agent_class), None)
    return next(USUAL_STEPS[kind] for kind in kinds if kind in USUAL_STEPS)


def setting_names(agent_class: type) -> list[str]:
    """What a configuration's settings may hold."""
    own = [name for name in argument_names(agent_class) if name not in ("env", "seed", "_init_setup_model")]
    family, noise = family_of(agent_class), ["noise_type", "noise_std"] if "action_noise" in own else []
    extra = ["bins"] if family == "tabular" else ["normalize", *noise] if family in ("deep", None) else []
    return [*own, "n_envs", *extra]
