"""What a VecEnv's wrappers do to an observation, done to that of a single environment."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import (
    StackedObservations,
    VecEnvWrapper,
    VecFrameStack,
    VecNormalize,
    VecTransposeImage,
)

from rlnotes_agents.common.envs.vec_env import batched, first_of

Step = Callable[[Any], Any]


def wrappers_of(env: object) -> list[VecEnvWrapper]:
    """Those that change observations, from the inside out."""
    if not isinstance(env, VecEnvWrapper):
        return []
    changes = isinstance(env, VecFrameStack | VecNormalize | VecTransposeImage)
    return [*wrappers_of(env.venv), *[env] * changes]


def steps_for_an_episode(wrappers: list[VecEnvWrapper]) -> list[Step]:
    return [_step_of(wrapper) for wrapper in wrappers]


def _step_of(wrapper: Any) -> Step:
    if isinstance(wrapper, VecNormalize):
        return wrapper.normalize_obs
    if isinstance(wrapper, VecTransposeImage):
        return wrapper.transpose_observations
    stack, space = wrapper.stacked_obs, wrapper.venv.observation_space
    return partial(_stacked, StackedObservations(1, stack.n_stack, space, _order_of(stack)), space)


def _order_of(stack: Any) -> Any:
    if parts := getattr(stack, "sub_stacked_observations", None):
        return {key: _order_of(part) for key, part in parts.items()}
    return "first" if stack.channels_first else "last"


def _stacked(stack: StackedObservations[Any], space: Any, observation: Any) -> Any:
    observations, _ = stack.update(batched(space, [observation]), np.zeros(1, np.bool_), [{}])
    return first_of(observations)
