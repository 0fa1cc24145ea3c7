"""From the short names that people type to agents and environments. It loads no torch."""

import copy
import difflib
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

import rlnotes_envs
from rlnotes_envs.games import BoardGame, Game
from rlnotes_zoo.user_code import attribute_of, module_in, names_code

FAMILIES = {
    "tabular": (
        "QLearning",
        "Sarsa",
        "SarsaLambda",
        "ExpectedSarsa",
        "DoubleQLearning",
        "NStepSarsa",
        "DynaQ",
        "MonteCarlo",
    ),
    "planning": ("ValueIteration", "PolicyIteration"),
    "deep": (
        "DQN",
        "DoubleDQN",
        "DuelingDQN",
        "PrioritizedDQN",
        "REINFORCE",
        "QActorCritic",
        "AdvantageActorCritic",
    ),
    "search": ("Expectimax", "MCTS", "AlphaGo", "AlphaZero"),
}
OUR_AGENTS = tuple(agent for agents in FAMILIES.values() for agent in agents)
SB3_AGENTS = ("A2C", "DDPG", "PPO", "SAC", "SB3-DQN", "TD3")
GRID_WORLD = "rlnotes/GridWorld-v0"


def short(name: str) -> str:
    """Without a module, a namespace, a version, punctuation or capitals."""
    return re.sub(r"^.*[/:]|-v\d+$|[-_ ]", "", name.lower())


def agent_named(name: str, known: Iterable[str] = OUR_AGENTS) -> str:
    if names_code(name):
        return name.removeprefix("./")
    agents = {short(agent): agent for agent in known}
    if short(name) not in agents:
        if short(name) in map(short, SB3_AGENTS):
            raise ValueError(f"{name} is SB3's own agent, which only `rlnotes watch` and `compare` take.")
        raise ValueError(f"There is no agent {name!r}. {nearest(name, agents)}")
    return agents[short(name)]


def class_named(agent: str) -> Any:
    """Of one of ours, one of SB3's, or `file.py:Name`."""
    if agent in OUR_AGENTS:
        return getattr(import_module("rlnotes_agents"), agent)
    import stable_baselines3 as sb3

    found = attribute_of(*module_in(agent)) if names_code(agent) else getattr(sb3, agent.removeprefix("SB3-"))
    if not (isinstance(found, type) and issubclass(found, sb3.common.base_class.BaseAlgorithm)):
        raise TypeError(f"{agent} is no agent: it must be a subclass of one of ours or of SB3's.")
    return found


def name_of(agent_class: type) -> str:
    return "SB3-DQN" if agent_class is class_named("SB3-DQN") else agent_class.__name__


def family_of(agent_class: type) -> str | None:
    """That of its nearest ancestor among ours. None for SB3's."""
    folders = (re.match(r"rlnotes_agents\.(\w+)", each.__module__) for each in agent_class.__mro__)
    return next((folder[1] for folder in folders if folder and folder[1] in FAMILIES), None)


def environment_named(name: str) -> tuple[str, dict[str, Any]]:
    """The id and its arguments. A short name means our own task, or else the latest version."""
    by_full_name = {env_id.lower(): env_id for env_id in gym.registry}
    if name.lower() in by_full_name:
        return by_full_name[name.lower()], {}
    ranked = sorted(
        gym.registry.values(),
        key=lambda spec: (spec.namespace == "rlnotes", not spec.namespace, spec.version or 0),
    )
    has_version = re.search(r"-v(\d+)$", name.lower())
    ids = {
        short(spec.id): spec.id for spec in ranked if not has_version or spec.version == int(has_version[1])
    }
    path = Path(name).expanduser()
    if short(name) in ids and not re.search("[/:]", name.lower().removeprefix("rlnotes/")):
        return ids[short(name)], {}
    if (path.is_file() and path.suffix != ".py") or path.suffix.lower() in (".txt", ".map"):
        return GRID_WORLD, {"layout": path}
    if names_code(name):
        return name.removeprefix("./"), {}
    everything = {short(spec.id): spec.id for spec in ranked}
    raise ValueError(f"There is no environment or map file {name!r}. {nearest(name, everything)}")


def spec_named(env_id: str) -> EnvSpec:
    """After a colon stands an id that the module registers, or an environment, a task or a game in it."""
    if not names_code(env_id):
        return gym.spec(env_id)
    module, name = module_in(env_id)
    ids = [each for each in gym.registry if name in (each, each.rpartition("-v")[0])]
    if ids and not hasattr(module, name):
        return gym.spec(ids[-1])
    found = attribute_of(module, name)
    if isinstance(found, gym.Env):
        return EnvSpec(name, partial(copy.deepcopy, found))
    if callable(found) and not _makes_a_game(found):
        return EnvSpec(name, found)
    is_task = isinstance(found, rlnotes_envs.FiniteMDP | dict | list)
    (rlnotes_envs.register_task if is_task else rlnotes_envs.register_game)(f"users/{name}", found)
    return gym.registry.pop(f"users/{name}")


@cache
def _makes_a_game(make: Callable[..., Any]) -> bool:
    """Only a call can tell a function for PettingZoo from one for Gymnasium."""
    if isinstance(make, type) and issubclass(make, gym.Env | Game | BoardGame):
        return not issubclass(make, gym.Env)
    with suppress(TypeError):  # It may need the settings.
        return hasattr(make(), "agent_iter")
    return False


def our_environments() -> list[str]:
    return [env_id for env_id in gym.registry if env_id.startswith("rlnotes/")]


def nearest(name: str, known: dict[str, str], command: str = "rlnotes list") -> str:
    close = difflib.get_close_matches(short(name), known, n=1) or [
        each for each in known if name and short(name) in each
    ]
    return f"Did you mean {known[close[0]]}?" if close else f"`{command}` shows the names."
