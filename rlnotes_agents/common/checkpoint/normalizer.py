"""A run's `VecNormalize` as data, so that a loaded agent sees observations as it did while it learned."""

import functools
import weakref
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecNormalize, unwrap_vec_normalize

from rlnotes_agents.common.arguments import check_not_reset_pair

NORMALIZER = "_normalizer"
SETTINGS = (
    "training",
    "norm_obs",
    "norm_reward",
    "clip_obs",
    "clip_reward",
    "gamma",
    "epsilon",
    "norm_obs_keys",
)
# The arrays that any VecNormalize has given out, by id, for as long as they live.
_normalized: weakref.WeakValueDictionary[int, np.ndarray[Any, Any]] = weakref.WeakValueDictionary()


def as_data(normalizer: VecNormalize) -> dict[str, Any]:
    return {
        "settings": {name: getattr(normalizer, name) for name in SETTINGS},
        "observation_space": normalizer.venv.observation_space,
        "statistics": {
            name: [each.mean, each.var, each.count] for name, each in _statistics(normalizer).items()
        },
    }


def from_data(data: dict[str, Any], venv: VecEnv | None = None) -> VecNormalize:
    """Around `venv`, or around nothing, for an agent that only predicts."""
    if venv is None:
        venv = DummyVecEnv([lambda: _Spaces(data["observation_space"])])
    normalizer = VecNormalize(venv, **data["settings"])
    fill_if_unused(normalizer, data)
    return normalizer


def fill_if_unused(venv: VecEnv, data: dict[str, Any]) -> None:
    """A normaliser that the user has loaded or run keeps its own statistics."""
    normalizer = unwrap_vec_normalize(venv)
    own = {} if normalizer is None else _statistics(normalizer)
    if all(each.count < 1 for each in own.values()):
        for name in own.keys() & data["statistics"].keys():
            mean, var, count = data["statistics"][name]
            shape = own[name].mean.shape
            own[name].mean, own[name].var = (
                np.array(each, np.float64).reshape(shape) for each in (mean, var)
            )
            own[name].count = float(count)


def normalize_once(normalizer: VecNormalize, observation: Any) -> Any:
    """An observation that came from a VecNormalize, or is a row of one that did, is left as it is."""
    check_not_reset_pair(observation)
    if any(id(part) in _normalized or id(part.base) in _normalized for part in _arrays_in(observation)):
        return observation
    return normalizer.normalize_obs(observation if isinstance(observation, dict) else np.asarray(observation))


def note_normalized(observation: Any) -> None:
    for part in _arrays_in(observation):
        _normalized[id(part)] = part


class _Spaces(gym.Env[Any, Any]):
    def __init__(self, observation_space: gym.Space[Any]) -> None:
        self.observation_space, self.action_space = observation_space, gym.spaces.Discrete(1)


def _statistics(normalizer: VecNormalize) -> dict[str, RunningMeanStd]:
    observations: Any = normalizer.obs_rms if normalizer.norm_obs else {}
    parts = observations if isinstance(observations, dict) else {"": observations}
    return {"returns": normalizer.ret_rms} | {f"observations {key}": each for key, each in parts.items()}


def _arrays_in(observation: Any) -> list[np.ndarray[Any, Any]]:
    parts = observation.values() if isinstance(observation, dict) else [observation]
    return [part for part in parts if isinstance(part, np.ndarray)]


def _noting_results(normalize_obs: Any) -> Any:
    @functools.wraps(normalize_obs)
    def noting(self: VecNormalize, obs: Any) -> Any:
        result = normalize_obs(self, obs)
        if self.norm_obs:
            note_normalized(result)
        return result

    return noting


# Programs such as RL Zoo3's `enjoy` load an agent with no environment, and then hand it what their own
# VecNormalize gives. Nothing in such an array says that it is normalised already, so SB3's method notes it.
VecNormalize.normalize_obs = _noting_results(VecNormalize.normalize_obs)  # type: ignore[method-assign]
