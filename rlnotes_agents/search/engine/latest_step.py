"""What an environment has last shown, which tells a search whether an observation is its present one."""

import copy
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.monitor import Monitor

from rlnotes_agents.common.envs.models import Env, UnknownTaskError


class LatestStep:
    """Notes what an environment's `reset` and `step` return, since it cannot be asked afterwards.

    The user holds the environment itself, so a wrapper around it would see none of their calls.
    """

    def __init__(self, env: Env) -> None:
        self.env, self.is_over, self.has_missed_info = env, False, False
        self.observation: Any = None
        self.mask: Any = None

    @classmethod
    def of(cls, env: Env) -> LatestStep:
        while isinstance(env, Monitor):
            env = env.env
        known = getattr(vars(env).get("step"), "__self__", None)
        if not isinstance(known, cls):
            if not vars(env).keys().isdisjoint(("step", "reset")):
                raise UnknownTaskError(f"{type(env).__name__}'s step() or reset() has been replaced")
            known = cls(env)
            vars(env).update(step=known.step, reset=known.reset)
        return known

    def reset(self, *args: Any, **kwargs: Any) -> Any:
        returned = type(self.env).reset(self.env, *args, **kwargs)
        self.note(returned[0], returned[-1], False)
        return returned

    def step(self, action: Any) -> Any:
        returned = type(self.env).step(self.env, action)
        self.note(returned[0], returned[-1], any(returned[2:-1]))
        return returned

    def note(self, observation: Any, info: dict[str, Any] | None, is_over: bool) -> None:
        """:param info: None if it came before the agent was made."""
        self.observation, self.is_over = flat(self.env.observation_space, observation), is_over
        self.mask, self.has_missed_info = copy.copy(mask_in(observation, info or {})), info is None


def mask_in(observation: Any, info: dict[str, Any]) -> Any:
    return (
        observation.get("action_mask")
        if isinstance(observation, dict) and "action_mask" in observation
        else info.get("action_mask")
    )


def flat(space: spaces.Space[Any], observation: Any) -> NDArray[Any]:
    """Gymnasium's own `flatten` would make a large Discrete space one-hot."""
    if isinstance(space, spaces.Dict):
        return np.concatenate([flat(part, observation[key]) for key, part in space.items()])
    if isinstance(space, spaces.Tuple):
        return np.concatenate(list(map(flat, space, observation)))
    return np.array(observation, space.dtype).ravel()
