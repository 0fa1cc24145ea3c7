"""The trained agent that a command's words mean."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym

from rlnotes_agents.common.checkpoint.archive import agent_in
from rlnotes_zoo import shipped
from rlnotes_zoo.configuration import RunConfig, env_arguments, environment_from
from rlnotes_zoo.names import FAMILIES, OUR_AGENTS, agent_named, family_of, short
from rlnotes_zoo.run_folder import RunFolder
from rlnotes_zoo.user_code import names_code

NEED_NO_TRAINING = {"MCTS", "Expectimax", *FAMILIES["planning"]}


class Found(NamedTuple):
    model: Any
    env: gym.Env[Any, Any]
    source: str


def find(who: str, env_name: str | None, typed: dict[str, Any], settings: dict[str, Any]) -> Found:
    """A run's folder; a checkpoint; or an agent's name, for its latest run here, or else the one that ships.

    :param typed: The environment's settings.
    :param settings: Saved settings to change.
    """
    path = Path(who).expanduser()
    env_id, env_settings = environment_from(env_name, typed) if env_name else (None, typed)
    folder = RunFolder(path if path.is_dir() else path.parent)
    if path.is_dir() or (path == folder.model_file and folder.settings_file.exists()):
        saved = folder.config()
        if path.is_file() and (names_code(saved.agent) or (names_code(saved.env) and env_id is None)):
            raise ValueError(
                f"{who} needs your own code, and a checkpoint imports none. Name its run's folder."
            )
        return _from_run(folder, env_id, env_settings, settings)
    is_file = not names_code(who) and (path.is_file() or path.suffix == ".zip" or len(path.parts) > 1)
    if is_file and not path.exists():
        raise FileNotFoundError(f"There is no run or checkpoint at {who}.")
    agent = agent_in(path) if is_file else agent_named(who)
    if is_file and agent not in OUR_AGENTS:
        raise ValueError(
            f"{who} holds your own {agent}, and a checkpoint imports nothing. "
            "Name its run's folder, or load it in Python."
        )
    if env_name is None or env_id is None:
        raise ValueError(f"Name the environment too, after {who}.")
    config = RunConfig(agent, env_id, env_settings, settings, seed=0)
    if is_file:
        return Found(
            config.agent_class.load(path, config.make_env(), **config.arguments()), config.make_env(), who
        )
    needs_training = NEED_NO_TRAINING.isdisjoint(each.__name__ for each in config.agent_class.__mro__)
    latest = RunFolder.latest(agent, env_id, env_settings)
    # An agent that has to be trained may also be tried with other settings than it had.
    if latest := latest or (
        RunFolder.latest(agent, *environment_from(env_name, {})) if needs_training else None
    ):
        return _from_run(latest, env_id, env_settings, settings)
    if (agent, env_id) in shipped.all_shipped() and (needs_training or not (env_settings or settings)):
        model = shipped.load_trained(agent, env_id, **config.arguments())
        return Found(model, config.make_env(), f"the trained {agent} that ships with rlnotes")
    if needs_training:
        words = [agent if names_code(agent) else short(agent), env_name]
        words += [word for key, value in typed.items() for word in ("--env-set", f"{key}={value}")]
        raise ValueError(
            f"There is no trained {agent} for {env_name}, with this --env-set or none. "
            f"Make one with: rlnotes train {shlex.join(words)}"
        )
    model = config.make_agent()
    return Found(
        model.learn() if family_of(type(model)) == "planning" else model, config.make_env(), f"a new {agent}"
    )


def _from_run(
    folder: RunFolder, env_id: str | None, env_settings: dict[str, Any], settings: dict[str, Any]
) -> Found:
    config = folder.runnable_config(env_id)
    config = replace(config, env_settings=config.env_settings | env_arguments(config.env, env_settings))
    model = folder.load(config, **replace(config, settings=settings).arguments())
    return Found(model, config.make_env(), str(folder.path))
