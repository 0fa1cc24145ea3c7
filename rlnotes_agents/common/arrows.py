"""A policy on a grid, as text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from rlnotes_agents.common.known_tasks import Env, first_env
from rlnotes_envs.grid_env import GridEnv, grid_text


def as_arrows(actions: Sequence[int], env: Env | VecEnv) -> str:
    """An arrow for each cell's action. Cells that nobody acts from keep the map's letter."""
    rows, arrows = _map_and_arrows(first_env(env).unwrapped)
    letters = "".join(rows)
    if len(letters) != len(actions) or max(actions) >= len(arrows):
        raise ValueError(
            f"The policy, with {len(actions)} states, is not one for this map of {len(letters)}."
        )
    cells = (
        arrows[action] if letter in "S.F" else letter for letter, action in zip(letters, actions, strict=True)
    )
    return grid_text(cells, len(rows[0]))


def _map_and_arrows(env: Any) -> tuple[Sequence[str], Sequence[str]]:
    from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv

    if isinstance(env, GridEnv):
        return env.rows, [move.arrow for move in env.moves]
    if isinstance(env, FrozenLakeEnv):
        return [row.tobytes().decode() for row in np.asarray(env.desc)], "←↓→↑"
    if isinstance(env, CliffWalkingEnv):
        from rlnotes_envs.tasks.cliff_walk import ROWS

        return ROWS, "↑→↓←"
    raise TypeError(
        f"Arrows need a grid, and {type(env).__name__} is none. See greedy_policy() for the actions."
    )
