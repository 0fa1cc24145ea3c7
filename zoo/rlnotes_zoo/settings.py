"""Tuned settings: a file for each agent in hyperparams/, in RL Zoo's format, read as data."""

import ast
from importlib.resources import files
from typing import Any

import yaml
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv, VecNormalize
from torch import nn

import rlnotes_agents
from rlnotes_agents.common.agent import BaseAgent


def tuned_settings(agent: str, env_id: str) -> dict[str, Any]:
    folder = files("rlnotes_zoo") / "hyperparams"
    everything = {
        file.name.removesuffix(".yml"): yaml.safe_load(file.read_text("utf-8")) for file in folder.iterdir()
    }
    if env_id not in everything.get(agent, ()):
        known = "; ".join(f"{name} on {', '.join(tasks)}" for name, tasks in sorted(everything.items()))
        raise ValueError(f"There are no tuned settings for {agent} on {env_id}. There are for {known}.")
    return dict(everything[agent][env_id])


def tuned_agent(agent: str, env_id: str, **overrides: Any) -> tuple[BaseAgent, int]:
    """An untrained agent with the zoo's settings, and the timesteps that they were tuned for."""
    settings = tuned_settings(agent, env_id) | overrides
    n_timesteps = int(settings.pop("n_timesteps"))
    venv: VecEnv = make_vec_env(env_id, settings.pop("n_envs", 1))
    if settings.pop("normalize", False):
        venv = VecNormalize(venv, gamma=settings.get("gamma", 0.99))
    if isinstance(rate := settings.get("learning_rate"), str) and rate.startswith("lin_"):
        settings["learning_rate"] = LinearSchedule(float(rate.removeprefix("lin_")), 0, 1)
    if isinstance(source := settings.get("policy_kwargs"), str):
        settings["policy_kwargs"] = _value_of(ast.parse(source, mode="eval").body)
    return getattr(rlnotes_agents, agent)(env=venv, **settings), n_timesteps


def _value_of(node: ast.expr) -> Any:
    """RL Zoo runs such a string as Python. We read literals, `dict(...)` and the names of torch's layers."""
    match node:
        case ast.Call(func=ast.Name(id="dict"), args=[]):
            return {keyword.arg: _value_of(keyword.value) for keyword in node.keywords}
        case ast.Attribute(value=ast.Name(id="nn")):
            return getattr(nn, node.attr)
    return ast.literal_eval(node)
