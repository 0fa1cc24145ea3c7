"""Tuned settings: a file for each agent in hyperparams/, in RL Zoo's format, read as data."""

import ast
import copy
from functools import cache
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import yaml
from stable_baselines3.common.utils import LinearSchedule
from torch import nn

from rlnotes_zoo.names import SB3_AGENTS

_FOLDER = files("rlnotes_zoo") / "hyperparams"
NOT_THE_AGENTS = ("n_timesteps", "n_envs", "normalize", "bins", "noise_type", "noise_std")


@cache
def tuned_tasks(agent: str) -> dict[str, dict[str, Any]]:
    """The agent's settings, by the environment's id. Those of SB3's agents are RL Zoo3's."""
    file = _FOLDER / f"{agent}.yml"
    if agent in SB3_AGENTS:
        # Importing RL Zoo3 would change Gymnasium.
        if (spec := find_spec("rl_zoo3")) is None or spec.origin is None:
            raise ModuleNotFoundError(
                f'RL Zoo3 has the tuned settings of {agent}: pip install "rlnotes[rl-zoo]".'
            )
        file = Path(spec.origin).with_name("hyperparams") / f"{agent.removeprefix('SB3-').lower()}.yml"
    return dict(yaml.safe_load(file.read_text("utf-8"))) if file.is_file() else {}


def tuned_settings(agent: str, env_id: str, is_required: bool = True) -> dict[str, Any]:
    if env_id not in tuned_tasks(agent) and is_required:
        agents = sorted(file.name.removesuffix(".yml") for file in _FOLDER.iterdir())
        known = "; ".join(f"{name} on {', '.join(tuned_tasks(name))}" for name in agents)
        raise ValueError(f"There are no tuned settings for {agent} on {env_id}. There are for {known}.")
    settings = copy.deepcopy(tuned_tasks(agent).get(env_id, {}))
    if wrappers := [key for key in settings if key.endswith(("_wrapper", "_stack", "_class"))]:
        raise ValueError(f"The tuned {agent} on {env_id} needs {wrappers[0]}, which only RL Zoo3 can build.")
    return settings


def as_arguments(settings: dict[str, Any]) -> dict[str, Any]:
    """Those for the agent's constructor. "lin_0.1" falls from 0.1 to 0 in a straight line."""
    arguments = {key: value for key, value in settings.items() if key not in NOT_THE_AGENTS}
    for name, value in arguments.items():
        if isinstance(value, str) and value.startswith("lin_"):
            try:
                arguments[name] = LinearSchedule(float(value.removeprefix("lin_")), 0, 1)
            except ValueError:
                raise ValueError(f"A schedule for {name} is like lin_0.1, not {value}.") from None
        elif isinstance(value, str) and name.endswith("_kwargs"):
            arguments[name] = read_dict(name, value)
        elif isinstance(value, list) and name == "train_freq":
            arguments[name] = tuple(value)
    return arguments


def read_dict(name: str, source: str) -> dict[str, Any]:
    try:
        return dict(_value_of(ast.parse(source, mode="eval").body))
    except ValueError, TypeError, SyntaxError, AttributeError:
        raise ValueError(
            f"{name} must be like dict(net_arch=[64], activation_fn=nn.ReLU), not {source}."
        ) from None


def _value_of(node: ast.expr) -> Any:
    """RL Zoo runs such a string as Python. We read literals, `dict(...)` and the names of torch's layers."""
    match node:
        case ast.Call(func=ast.Name(id="dict"), args=[]):
            return {keyword.arg: _value_of(keyword.value) for keyword in node.keywords}
        case ast.Attribute(value=ast.Name(id="nn")):
            return getattr(nn, node.attr)
    return ast.literal_eval(node)
