"""`rlnotes rl-zoo`: RL Zoo3 has no hook for plugins, so this adds our agents to its tables and starts it."""

import argparse
import re
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from rlnotes_zoo.configuration import usual_steps
from rlnotes_zoo.names import FAMILIES, OUR_AGENTS, class_named, short
from rlnotes_zoo.search_spaces import SPACES, as_settings, sampler_for
from rlnotes_zoo.settings_files import tuned_tasks

# RL Zoo3's "dqn" stays SB3's, which its own logs and settings are for.
ALGOS = {"rlnotes_dqn" if agent == "DQN" else short(agent): agent for agent in OUR_AGENTS}
COMMANDS = ("train", "enjoy")


@cache
def register() -> None:
    """For a script that calls RL Zoo3 itself."""
    try:
        from rl_zoo3 import exp_manager, hyperparams_opt, utils
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f'{error}. For RL Zoo3: pip install "rlnotes[rl-zoo]".') from None
    for algo, agent in ALGOS.items():
        utils.ALGOS[algo] = class_named(agent)
        if agent in SPACES:
            hyperparams_opt.HYPERPARAMS_SAMPLER[algo] = sampler_for(agent)
            hyperparams_opt.HYPERPARAMS_CONVERTER[algo] = as_settings
    _extend(exp_manager.ExperimentManager)


def _extend(manager: Any) -> None:
    import optuna

    objective, read_schedules = manager.objective, manager._preprocess_schedules  # noqa: SLF001

    def pruning_objective(self: Any, trial: Any) -> Any:
        """RL Zoo3 prunes a trial for the errors that SB3 raises on NaN, and ends the study for any other."""
        try:
            return objective(self, trial)
        except FloatingPointError as error:
            raise optuna.TrialPruned(str(error)) from error

    def read_rates(settings: dict[str, Any]) -> Any:
        """RL Zoo3 takes any text for a schedule such as lin_0.1."""
        rate = settings.get("learning_rate")
        words = (
            {"learning_rate": settings.pop("learning_rate")}
            if isinstance(rate, str) and "_" not in rate
            else {}
        )
        return read_schedules(settings) | words

    manager.objective, manager._preprocess_schedules = pruning_objective, staticmethod(read_rates)  # noqa: SLF001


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
        # RL Zoo3 runs each value as Python.
        options = [re.sub(r"^(learning_rate:)(1/n|auto|lin_.*)$", r"\1'\2'", each) for each in options]
        sys.argv = [f"rlnotes rl-zoo {command}", *defaults, *options]
        getattr(import_module(f"rl_zoo3.{command}"), command)()
    return None


def _settings_of(agent: str) -> dict[str, Any]:
    agent_class = class_named(agent)
    usual = {"policy": next(iter(agent_class.policy_aliases)), "n_timesteps": usual_steps(agent_class)}
    if agent in FAMILIES["tabular"]:
        usual["env_wrapper"] = "rlnotes_zoo.configuration.discretized"
    return {"default": usual} | {env_id: usual | settings for env_id, settings in tuned_tasks(agent).items()}
