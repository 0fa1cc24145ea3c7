"""A policy on a grid, as text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from rlnotes_agents.common.envs.models import Env, first_env
from rlnotes_envs.grid_env import GridEnv, grid_text
from rlnotes_envs.grid_model import COMPASS, DOWN, LEFT, RIGHT, UP, Move
from rlnotes_envs.tasks import cliff_walk


def as_arrows(actions: Sequence[int], env: Env | VecEnv) -> str:
    """An arrow for each cell's action. Cells that nobody acts from keep the map's letter."""
    core = first_env(env).unwrapped
    if (found := map_of(core)) is None:
        raise TypeError(
            f"Arrows need a grid, and {type(core).__name__} is none. See greedy_policy() for the actions."
        )
    rows, arrows = _lake(core) if hasattr(core, "desc") else found[0], [move.arrow for move in found[1]]
    letters = "".join(rows)
    if len(letters) != len(actions) or max(actions) >= len(arrows):
        raise ValueError(
            f"The policy, with {len(actions)} states, is not one for this map of {len(letters)}."
        )
    cells = (
        arrows[action] if letter in "S.F" else letter for letter, action in zip(letters, actions, strict=True)
    )
    return grid_text(cells, len(rows[0]), core.numbers if isinstance(core, GridEnv) else {})


def map_of(core: Any) -> tuple[tuple[str, ...], tuple[Move, ...]] | None:
    """The rows, in our letters, and the moves of one of our grids or of Gymnasium's."""
    if isinstance(core, GridEnv):
        return core.rows, core.moves
    kinds = {
        kind.__name__ for kind in type(core).__mro__ if kind.__module__.startswith("gymnasium.envs.toy_text")
    }
    if "FrozenLakeEnv" in kinds:
        return tuple(row.replace("F", ".").replace("H", "X") for row in _lake(core)), (LEFT, DOWN, RIGHT, UP)
    return (cliff_walk.ROWS, COMPASS) if "CliffWalkingEnv" in kinds else None


def _lake(core: Any) -> tuple[str, ...]:
    return tuple(row.tobytes().decode() for row in np.asarray(core.desc))
