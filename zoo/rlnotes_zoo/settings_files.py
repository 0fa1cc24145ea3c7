"""Tuned settings: a file for each agent in hyperparams/, in RL Zoo's format, read as data."""

import ast
import copy
from functools import cache
from importlib.resources import files
from typing import Any

import yaml
from stable_baselines3.common.utils import LinearSchedule
from torch import nn

_FOLDER = files("rlnotes_zoo") / "hyperparams"


@cache
def tuned_tasks(agent: str) -> dict[str, dict[str, Any]]:
    """The agent's settings, by the environment's id."""
    file = _FOLDER / f"{agent}.yml"
    return dict(yaml.safe_load(file.read_text("utf-8"))) if file.is_file() else {}


def tuned_settings(agent: str, env_id: str, is_required: bool = True) -> dict[str, Any]:
    if env_id not in tuned_tasks(agent) and is_required:
        agents = sorted(file.name.removesuffix(".yml") for file in _FOLDER.iterdir())
        known = "; ".join(f"{name} on {', '.join(tuned_tasks(name))}" for name in agents)
        raise ValueError(f"There are no tuned settings for {agent} on {env_id}. There are for {known}.")
    return copy.deepcopy(tuned_tasks(agent).get(env_id, {}))


def as_arguments(settings: dict[str, Any]) -> dict[str, Any]:
    """Those for the agent's constructor. "lin_0.1" falls from 0.1 to 0 in a straight line."""
    arguments = {
        key: value
        for key, value in settings.items()
        if key not in ("n_timesteps", "n_envs", "normalize", "bins")
    }
    for name in ("learning_rate", "epsilon"):
        if isinstance(text := arguments.get(name), str) and text.startswith("lin_"):
            try:
                arguments[name] = LinearSchedule(float(text.removeprefix("lin_")), 0, 1)
            except ValueError:
                raise ValueError(f"A schedule for {name} is like lin_0.1, not {text}.") from None
    if isinstance(source := arguments.get("policy_kwargs"), str):
        try:
            arguments["policy_kwargs"] = _value_of(ast.parse(source, mode="eval").body)
        except (ValueError, SyntaxError, AttributeError):
            raise ValueError(
                f"policy_kwargs must be like dict(net_arch=[64], activation_fn=nn.ReLU), not {source}."
            ) from None
    return arguments


def _value_of(node: ast.expr) -> Any:
    """RL Zoo runs such a string as Python. We read literals, `dict(...)` and the names of torch's layers."""
    match node:
        case ast.Call(func=ast.Name(id="dict"), args=[]):
            return {keyword.arg: _value_of(keyword.value) for keyword in node.keywords}
        case ast.Attribute(value=ast.Name(id="nn")):
            return getattr(nn, node.attr)
    return ast.literal_eval(node)
