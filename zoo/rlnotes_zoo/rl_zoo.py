"""`rlnotes rl-zoo`: RL Zoo3 has no hook for plugins, so this adds our agents to its tables and starts it."""

import argparse
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from rlnotes_zoo.blueprints import class_named
from rlnotes_zoo.names import OUR_AGENTS, short
from rlnotes_zoo.recipes import usual_steps
from rlnotes_zoo.search_spaces import SPACES, as_settings, sampler_for
from rlnotes_zoo.settings_files import tuned_tasks

# RL Zoo3's "dqn" stays SB3's, which its own logs and settings are for.
ALGOS = {"rlnotes_dqn" if agent == "DQN" else short(agent): agent for agent in OUR_AGENTS}
COMMANDS = ("train", "enjoy")


def register() -> None:
    """For a script that calls RL Zoo3 itself."""
    try:
        from rl_zoo3 import hyperparams_opt, utils
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f'{error}. For RL Zoo3: pip install "rlnotes[rl-zoo]".') from None
    for algo, agent in ALGOS.items():
        utils.ALGOS[algo] = class_named(agent)
        if agent in SPACES:
            hyperparams_opt.HYPERPARAMS_SAMPLER[algo] = sampler_for(agent)
            hyperparams_opt.HYPERPARAMS_CONVERTER[algo] = as_settings


def launch(words: list[str]) -> None:
    if not words or words[0] not in COMMANDS:
        usage = "Give train or enjoy, and then RL Zoo3's own options: rlnotes rl-zoo train --help"
        if words and words[0] not in ("-h", "--help"):
            raise ValueError(usage)
        return print(f"{usage}\nOur agents, for --algo: {', '.join(ALGOS)}")
    command, *options = words
    register()
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--algo")
    parser.add_argument("-optimize", "--optimize-hyperparameters", action="store_true")
    given, _ = parser.parse_known_args(options)
    if given.algo == "dqn":
        print("This is SB3's DQN. Ours is --algo rlnotes_dqn.", file=sys.stderr)
    with TemporaryDirectory() as folder:
        # These come first, so that the user's own win.
        defaults = []
        if (agent := ALGOS.get(given.algo)) and command == "enjoy":
            defaults = ["--folder", "logs"]
        elif agent:
            if given.optimize_hyperparameters and agent not in SPACES:
                raise ValueError(f"{agent} has nothing to tune.")
            (settings := Path(folder, f"{agent}.yml")).write_text(
                yaml.safe_dump(_settings_of(agent)), "utf-8"
            )
            defaults = ["--conf-file", str(settings)]
        sys.argv = [f"rlnotes rl-zoo {command}", *defaults, *options]
        getattr(import_module(f"rl_zoo3.{command}"), command)()
    return None


def _settings_of(agent: str) -> dict[str, Any]:
    usual = {"policy": next(iter(class_named(agent).policy_aliases)), "n_timesteps": usual_steps(agent)}
    return {"default": usual} | {env_id: usual | settings for env_id, settings in tuned_tasks(agent).items()}
