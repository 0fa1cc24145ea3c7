"""From the short names that people type to agents and environments. It loads no torch."""

import difflib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import gymnasium as gym

import rlnotes_envs  # noqa: F401 - it registers the tasks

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
    """Without a namespace, a version, punctuation or capitals."""
    return re.sub(r"^.*/|-v\d+$|[-_ ]", "", name.lower())


def agent_named(name: str, known: Iterable[str] = OUR_AGENTS) -> str:
    agents = {short(agent): agent for agent in known}
    if short(name) not in agents:
        if short(name) in map(short, SB3_AGENTS):
            raise ValueError(f"{name} is SB3's own agent, which only `rlnotes watch` and `compare` take.")
        raise ValueError(f"There is no agent {name!r}. {nearest(name, agents)}")
    return agents[short(name)]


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
    if short(name) in ids and name.lower().removeprefix("rlnotes/").count("/") == 0:
        return ids[short(name)], {}
    if path.is_file() or path.suffix.lower() in (".txt", ".map"):
        from rlnotes_envs.grid_map import read_map

        return GRID_WORLD, {"layout": read_map(path)}
    if ":" in name:  # Gymnasium imports the module before the colon.
        return name, {}
    everything = {short(spec.id): spec.id for spec in ranked}
    raise ValueError(f"There is no environment or map file {name!r}. {nearest(name, everything)}")


def our_environments() -> list[str]:
    return [env_id for env_id in gym.registry if env_id.startswith("rlnotes/")]


def nearest(name: str, known: dict[str, str], command: str = "rlnotes list") -> str:
    close = difflib.get_close_matches(short(name), known, n=1) or [
        each for each in known if name and short(name) in each
    ]
    return f"Did you mean {known[close[0]]}?" if close else f"`{command}` shows the names."
