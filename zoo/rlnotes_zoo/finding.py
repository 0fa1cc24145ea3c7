"""The trained agent that a command's words mean."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym

from rlnotes_agents.common.checkpoint.archive import agent_in
from rlnotes_zoo import shipped
from rlnotes_zoo.names import FAMILIES, agent_named, environment_named, short
from rlnotes_zoo.recipes import Recipe
from rlnotes_zoo.run_folder import NEEDS_NORMALIZER, RunFolder

NEED_NO_TRAINING = ("MCTS", "Expectimax", *FAMILIES["planning"])


class Found(NamedTuple):
    model: Any
    env: gym.Env[Any, Any]
    source: str


def find(who: str, env_name: str | None, env_settings: dict[str, Any], settings: dict[str, Any]) -> Found:
    """A run's folder; a checkpoint; or an agent's name, for its latest run here, or else the one that ships.

    :param settings: Saved settings to change.
    """
    path, (env_id, from_name) = (
        Path(who).expanduser(),
        environment_named(env_name) if env_name else (None, {}),
    )
    env_settings = from_name | env_settings
    folder = RunFolder(path if path.is_dir() else path.parent)
    if path.is_dir() or (path == folder.model_file and (path.parent / "settings.json").exists()):
        return _from_run(folder, env_id, env_settings, settings)
    is_file = path.is_file() or path.suffix == ".zip" or len(path.parts) > 1
    if is_file and not path.exists():
        raise FileNotFoundError(f"There is no run or checkpoint at {who}.")
    agent = agent_named(agent_in(path) if is_file else who)
    if env_id is None:
        raise ValueError(f"Name the environment too, after {who}.")
    recipe = Recipe(agent, env_id, env_settings, settings, seed=0)
    if is_file:
        loaded = recipe.agent_class.load(path, recipe.blueprint.make_env(), **settings)
        if NEEDS_NORMALIZER in vars(loaded):
            raise ValueError(
                f"{who} learned from normalised observations. Name its run's folder, which has the means."
            )
        return Found(loaded, recipe.blueprint.make_env(), who)
    latest = RunFolder.latest(agent, env_id, env_settings)
    # An agent that has to be trained may also be tried with other settings than it had.
    if latest := latest or (
        None if agent in NEED_NO_TRAINING else RunFolder.latest(agent, env_id, from_name)
    ):
        return _from_run(latest, env_id, env_settings, settings)
    is_another_plan = agent in NEED_NO_TRAINING and (env_settings or settings)
    if (agent, env_id) in shipped.all_shipped() and not is_another_plan:
        return Found(
            shipped.load_trained(agent, env_id, **settings),
            recipe.blueprint.make_env(),
            f"the trained {agent} that ships with rlnotes",
        )
    if agent not in NEED_NO_TRAINING:
        raise ValueError(
            f"There is no trained {agent} for {env_name}, with this --env-set or none. "
            f"Make one with: rlnotes train {short(agent)} {env_name}"
        )
    model: Any = recipe.make_agent()
    return Found(
        model.learn() if agent in FAMILIES["planning"] else model,
        recipe.blueprint.make_env(),
        f"a new {agent}",
    )


def _from_run(
    folder: RunFolder, env_id: str | None, env_settings: dict[str, Any], settings: dict[str, Any]
) -> Found:
    recipe = folder.recipe()
    kept = recipe.env_settings if env_id in (None, recipe.env_id) else {}
    recipe = replace(recipe, env_id=env_id or recipe.env_id, env_settings=kept | env_settings)
    return Found(folder.load(recipe, **settings), recipe.blueprint.make_env(), str(folder.path))
