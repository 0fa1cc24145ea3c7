"""The game behind an environment, and the masks that its rules or a task's model give."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecEnv

from rlnotes_agents.common.envs.models import (
    Env,
    UnknownTaskError,
    certain_task,
    check_methods,
    inner_envs,
    unchanged_core,
)
from rlnotes_envs.games import Rules
from rlnotes_envs.games.game_env import GameEnv
from rlnotes_envs.games.lookup import rules_with_key


def rules_of(env: Env | VecEnv) -> Rules | None:
    """The rules that an environment plays by, or None if it is no game of ours."""
    envs = inner_envs(env)
    if not isinstance(envs[0].unwrapped, GameEnv):
        return None
    games = set()
    for each in envs:
        core: Any = unchanged_core(each)
        check_methods(type(core), GameEnv)
        games.add(core.rules)
    if len(games) > 1:
        raise UnknownTaskError("the environments differ from one another")
    return games.pop()  # type: ignore[no-any-return]


def rules_named(key: str) -> Rules:
    if (rules := rules_with_key(key)) is None:
        raise UnknownTaskError(
            f"This agent plays your own game {key}. Import the module that defines it first, or register it."
        )
    return rules


def known_masks(env: Env | VecEnv) -> tuple[Rules | None, NDArray[np.bool_] | None]:
    """The game whose rules give an observation's mask, or a mask for each observation, or neither."""
    try:
        if rules := rules_of(env):
            return rules if rules.observation_fixes_state else None, None
        return None, certain_task(env).mdp.legal_by_observation
    except UnknownTaskError:
        return None, None
