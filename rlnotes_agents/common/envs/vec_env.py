"""Step a VecEnv as so many Gymnasium environments, each with its true last observation and its masks."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv

from rlnotes_agents.common.envs.models import Env, inner_envs, is_plain_vec_env, layers
from rlnotes_agents.common.envs.stand_ins import TIME_LIMIT
from rlnotes_envs.masks import OffersMasks

Info = dict[str, Any]
_WHOLE_NUMBERS = (int, np.integer)


class Lane(Protocol):
    def step(self, action: Any) -> tuple[Any, Any, bool, bool, Info]: ...
    def reset(self) -> tuple[Any, Info]: ...


class VecEnvStepper:
    """Call `send` with all the actions. Then `step` each of `envs`, and `reset` those whose episode stopped.

    A DummyVecEnv's environments are stepped directly, because its deep copies of each observation and
    info take longer than a small task's step.
    """

    def __init__(self, venv: VecEnv) -> None:
        self.venv = venv
        self.are_direct = is_plain_vec_env(venv)
        self.envs: Sequence[Lane] = (
            inner_envs(venv) if self.are_direct else [_Replay() for _ in range(venv.num_envs)]
        )
        self._mask_methods = self._find_mask_methods()
        self._fetched_masks: list[Any] | None = None

    def reset(self) -> list[tuple[Any, Info]]:
        observations = self.venv.reset()
        self._fetched_masks = None
        return list(zip(unbatched(observations), self.venv.unwrapped.reset_infos, strict=True))

    def send(self, actions: Sequence[Any] | NDArray[Any]) -> None:
        if self.are_direct:
            return
        observations, rewards, dones, infos = self.venv.step(np.array(actions))
        self._fetched_masks = None
        firsts = self.venv.unwrapped.reset_infos
        results = zip(unbatched(observations), rewards.tolist(), dones.tolist(), infos, firsts, strict=True)
        for lane, result in zip(self.envs, results, strict=True):
            lane.result = result  # type: ignore[attr-defined]

    def mask(self, lane: int, info: Info, stopped: bool = False) -> ArrayLike | None:
        """The legal actions that go with this info, if the environment tells them.

        A wrapper's `action_masks()` comes first, then `info["action_mask"]`, then the environment's method.
        """
        method, overrules_info = self._mask_methods[lane]
        if method is None or (not overrules_info and "action_mask" in info):
            return info.get("action_mask")
        # Another VecEnv has begun the next episode already.
        return None if stopped and not self.are_direct else method()

    def _find_mask_methods(self) -> list[tuple[Callable[[], ArrayLike] | None, bool]]:
        """For each environment, its `action_masks` if it has one, and whether that is a wrapper's."""
        if self.are_direct:
            return [_mask_method(env) for env in inner_envs(self.venv)]
        if not self.venv.has_attr("action_masks"):
            return [(None, False)] * self.venv.num_envs
        wrapped = self.venv.env_is_wrapped(OffersMasks)  # type: ignore[arg-type]
        return [(partial(self._fetch_mask, lane), flag) for lane, flag in enumerate(wrapped)]

    def _fetch_mask(self, lane: int) -> Any:
        if self._fetched_masks is None:
            self._fetched_masks = self.venv.env_method("action_masks")
        return self._fetched_masks[lane]


def _mask_method(env: Env) -> tuple[Callable[[], ArrayLike] | None, bool]:
    for layer in layers(env):
        if method := getattr(layer, "action_masks", None):
            return method, layer is not env.unwrapped
    return None, False


class _Replay:
    """One environment's share of a VecEnv's step."""

    result: tuple[Any, float, bool, Info, Info]

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, Info]:
        observation, reward, done, info, _ = self.result
        if not done:
            return observation, reward, False, False, info
        truncated = bool(info.get("TimeLimit.truncated"))
        return info["terminal_observation"], reward, not truncated, truncated, info

    def reset(self) -> tuple[Any, Info]:
        return self.result[0], self.result[4]


def unbatched(observations: Any) -> Any:
    if isinstance(observations, tuple):
        return zip(*observations, strict=True)
    if isinstance(observations, dict):
        return (dict(zip(observations, row, strict=True)) for row in unbatched(tuple(observations.values())))
    return observations


def first_of(observations: Any) -> Any:
    return next(iter(unbatched(observations)))


def batched(space: spaces.Space[Any], observations: Sequence[Any]) -> Any:
    """The observations as a VecEnv returns them."""
    if space.shape is not None:
        return np.array(observations, space.dtype)
    if isinstance(space, spaces.Dict):
        return {key: batched(part, [each[key] for each in observations]) for key, part in space.items()}
    assert isinstance(space, spaces.Tuple)
    return tuple(map(batched, space.spaces, zip(*observations, strict=True)))


def store_mask(mask: ArrayLike, target: NDArray[np.bool_], may_be_empty: bool = False) -> None:
    """Copy an environment's mask into `target`, which stays as it was if the mask makes no sense."""
    given = np.asarray(mask)
    n_legal = np.count_nonzero(given)
    if n_legal == 0:
        if may_be_empty:
            return
        raise ValueError("The action mask forbids every action, in an episode that has not ended.")
    if n_legal == given.size:
        # This holds for any set of actions, also where a wrapper has changed their number.
        target.fill(True)
    elif given.shape == target.shape:
        target[:] = given
    else:
        raise ValueError(
            f"The action mask is shaped {given.shape}, and there are {len(target)} actions. "
            "A wrapper that changes the actions needs an action_masks() method of its own."
        )


def fingerprint(venv: VecEnv) -> list[Any]:
    """The counters of the environments and their wrappers, which change if somebody steps or resets them."""
    return fingerprinter(venv)()


def fingerprinter(venv: VecEnv) -> Callable[[], list[Any]]:
    """`fingerprint`, quick enough for every step."""
    places = [
        (layer, name)
        for env in getattr(venv.unwrapped, "envs", ())
        for layer in layers(env)
        for name in (vars(layer) if isinstance(layer, (TIME_LIMIT, Monitor)) else ("n_resets", "s"))
        if isinstance(vars(layer).get(name), _WHOLE_NUMBERS)
    ]
    return lambda: [getattr(layer, name) for layer, name in places]
