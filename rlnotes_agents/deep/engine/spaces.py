"""The spaces that a deep agent can work with."""

from typing import Any

import numpy as np
from gymnasium import spaces

_FLAT = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


def check_observations(space: spaces.Space[Any]) -> None:
    for part in space.values() if isinstance(space, spaces.Dict) else [space]:
        is_nested = isinstance(part, spaces.MultiDiscrete) and part.nvec.ndim > 1
        if not isinstance(part, _FLAT) or is_nested or np.any(getattr(part, "start", 0)):
            raise TypeError(
                "A network needs Box, MultiBinary, or flat Discrete or MultiDiscrete observations that start "
                f"at 0, or a Dict of these, not {space}. "
                "Wrap the environment in gymnasium.wrappers.FlattenObservation."
            )


def check_actions(agent: str, space: spaces.Space[Any], takes_continuous: bool) -> None:
    if isinstance(space, spaces.Box) and takes_continuous:
        if not space.is_bounded():
            raise TypeError(f"SB3 needs finite bounds on continuous actions, not {space}. Narrow the Box.")
    elif not isinstance(space, spaces.Discrete) or space.start != 0:
        others = "Box actions, or " if takes_continuous else ""
        wrapper = "DiscretizeAction" if isinstance(space, spaces.Box) else "TransformAction"
        raise TypeError(
            f"{agent} needs {others}Discrete actions that start at 0, not {space}. "
            f"Wrap the environment in gymnasium.wrappers.{wrapper}."
        )
