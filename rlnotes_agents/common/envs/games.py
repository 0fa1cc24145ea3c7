"""The game behind an environment, and the masks that its rules or a task's model give."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecEnv

from rlnotes_agents.common.envs.models import (
    Env,
    UnknownTaskError,
    check_methods,
    inner_envs,
    task_of,
    unchanged_core,
)
from rlnotes_envs.games.game_env import GameEnv
from rlnotes_envs.games.rules import GAMES, Game


def game_of(env: Env | VecEnv) -> type[Game] | None:
    """The rules that an environment plays by, or None if it is no game of ours."""
    envs = inner_envs(env)
    if not isinstance(envs[0].unwrapped, GameEnv):
        return None
    games = set()
    for each in envs:
        core: Any = unchanged_core(each)
        check_methods(type(core), GameEnv)
        games.add(core.game)
    if len(games) > 1:
        raise UnknownTaskError("the environments differ from one another")
    return games.pop()  # type: ignore[no-any-return]


def game_named(name: str) -> type[Game]:
    if name not in GAMES:
        raise UnknownTaskError(
            f"This agent plays your own game {name}. Import the module that defines it first."
        )
    return GAMES[name]


def known_masks(env: Env | VecEnv) -> tuple[type[Game] | None, NDArray[np.bool_] | None]:
    """The game whose rules give an observation's mask, or a mask for each observation, or neither."""
    try:
        game = game_of(env)
        return game, None if game else task_of(env).mdp.legal_by_observation
    except UnknownTaskError:
        return None, None
