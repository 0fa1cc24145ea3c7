"""Step a VecEnv as so many Gymnasium environments, each with its true last observation and its masks."""

import copy
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Protocol

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv, VecEnvWrapper

from rlnotes_agents.common.envs.models import Env, inner_envs, is_plain_vec_env, layers
from rlnotes_agents.common.envs.stand_ins import TIME_LIMIT
from rlnotes_envs.masks import OffersMasks

Info = dict[str, Any]
StepResult = tuple[Any, Any, bool, bool, Info]
MASK = "action_mask"
_WHOLE_NUMBERS = (int, np.integer)
_OLD_STEP = re.compile(r"values to unpack \(expected 5, got 4\)")
_OLD_RESET = re.compile(r"reset\(\) got an unexpected keyword|to unpack \(expected 2|cannot unpack non-iter")


class SubEnvironment(Protocol):
    @property
    def step(self) -> Callable[[Any], StepResult]: ...
    def reset(self) -> tuple[Any, Info]: ...


class VecEnvStepper:
    """Call `send` with all the actions. Then `step` each of `envs`, and `reset` those that are done.

    A DummyVecEnv's environments are stepped directly, because its deep copies of each observation and
    info take longer than a small task's step. So an environment's next `step` or `reset` may overwrite the
    observation, the info and the mask that it gave: copy what must last.
    """

    def __init__(self, venv: VecEnv) -> None:
        self.venv = venv
        self.are_direct = is_plain_vec_env(venv)
        self._innermost = None if self.are_direct else _Innermost(venv.unwrapped)
        self._replayed = [_ReplayedEnv() for _ in range(venv.num_envs)]
        self.envs: Sequence[SubEnvironment] = (
            [_DirectEnv(venv, index) for index in range(venv.num_envs)] if self.are_direct else self._replayed
        )
        self._mask_methods = self._find_mask_methods()
        self._fetched_masks: list[Any] | None = None

    def reset(self) -> list[tuple[Any, Info]]:
        with old_api_explained(_OLD_RESET):
            observations = self._through_wrappers("reset")
        self._fetched_masks, infos = None, self.venv.unwrapped.reset_infos
        if not all(isinstance(info, dict) for info in infos):
            raise _old_api_error("reset() returned no info")
        if self.are_direct:
            _copy_masks_to_infos(self.venv.observation_space, observations, infos)
        firsts = list(zip(unbatched(copy.deepcopy(observations)), infos, strict=True))
        for env, first in zip(self._replayed, firsts, strict=True):
            env.first = first
        return firsts

    def send(self, actions: Sequence[Any] | NDArray[Any]) -> None:
        if self.are_direct:
            return
        with old_api_explained():
            observations, rewards, dones, infos = self._through_wrappers("step", np.array(actions))
        self._fetched_masks = None
        rows, reset_infos = unbatched(copy.deepcopy(observations)), self.venv.unwrapped.reset_infos
        results = zip(rows, rewards.tolist(), dones.tolist(), infos, reset_infos, strict=True)
        for env, result in zip(self._replayed, results, strict=True):
            env.take(*result)

    def mask(self, index: int, info: Info, done: bool = False) -> ArrayLike | None:
        """The legal actions that go with this info, if the environment tells them.

        A wrapper's `action_masks()` comes first. Then come `info["action_mask"]`, `obs["action_mask"]` and
        the environment's own `action_masks()`.
        """
        method, overrules_info = self._mask_methods[index]
        if method is None or (not overrules_info and MASK in info):
            return info.get(MASK)
        # A VecEnv that is not stepped directly has begun the next episode already.
        return info.get(MASK) if done and not self.are_direct else method()

    def masks_now(self, infos: Sequence[Info]) -> list[ArrayLike | None]:
        """Each environment's `mask`, after somebody else has stepped the VecEnv."""
        self._fetched_masks = None
        return [self.mask(index, info) for index, info in enumerate(infos)]

    def _through_wrappers(self, method: str, *arguments: Any) -> Any:
        if self._innermost is None:
            return getattr(self.venv, method)(*arguments)
        with self._innermost.inserted(self.venv) as outermost:
            return getattr(outermost, method)(*arguments)

    def _find_mask_methods(self) -> list[tuple[Callable[[], ArrayLike] | None, bool]]:
        """For each environment, its `action_masks` if it has one, and whether that is a wrapper's."""
        if self.are_direct:
            return [_mask_method(env) for env in inner_envs(self.venv)]
        if not self.venv.has_attr("action_masks"):
            return [(None, False)] * self.venv.num_envs
        wrapped = self.venv.env_is_wrapped(OffersMasks)  # type: ignore[arg-type]
        return [(partial(self._fetch_mask, index), flag) for index, flag in enumerate(wrapped)]

    def _fetch_mask(self, index: int) -> Any:
        if self._fetched_masks is None:
            self._fetched_masks = self.venv.env_method("action_masks")
        return self._fetched_masks[index]


class _DirectEnv:
    """One of a DummyVecEnv's environments. After the first step, `step` is the environment's own."""

    def __init__(self, venv: Any, index: int) -> None:
        self._venv, self._index, self._env = venv, index, venv.envs[index]
        self._observes_masks = observes_masks(venv.observation_space)
        self.step: Callable[[Any], StepResult] = self._checked_step

    def reset(self) -> tuple[Any, Info]:
        observation, info = self._env.reset()
        if self._observes_masks:
            info = {MASK: observation[MASK], **info}
        self._venv.reset_infos[self._index] = info
        return observation, info

    def _checked_step(self, action: Any) -> StepResult:
        self.step = self._step_with_mask if self._observes_masks else self._env.step
        with old_api_explained():
            observation, reward, terminated, truncated, info = self.step(action)
        return observation, reward, terminated, truncated, info

    def _step_with_mask(self, action: Any) -> StepResult:
        observation, reward, terminated, truncated, info = self._env.step(action)
        return observation, reward, terminated, truncated, {MASK: observation[MASK], **info}


class _ReplayedEnv:
    """One environment's share of a VecEnv's step."""

    first: tuple[Any, Info] | None = None
    """The observation to act on next, with the info of the latest reset."""

    def take(self, observation: Any, reward: float, done: bool, info: Info, reset_info: Info) -> None:
        truncated = done and bool(info.get("TimeLimit.truncated"))
        last = info.get("terminal_observation") if done else observation
        if last is None:
            last = self.first[0] if self.first else observation
            if truncated:
                warnings.warn(
                    'This VecEnv reports a time limit without info["terminal_observation"]. '
                    "The observation before it stands in.",
                    stacklevel=1,
                )
        self._result, self.first = (
            (last, reward, done and not truncated, truncated, info),
            (observation, reset_info),
        )

    def step(self, action: Any) -> StepResult:
        return self._result

    def reset(self) -> tuple[Any, Info]:
        assert self.first is not None
        return self.first


class _Innermost(VecEnvWrapper):
    """Goes under a user's VecEnv wrappers for the length of a call, to keep what they could not get back.

    SB3's two VecEnvs reset an environment before they copy its last observation and info, and so lose
    those that it changes in place. This steps them as they do, but copies first.
    """

    def __init__(self, venv: VecEnv) -> None:
        super().__init__(venv)
        self._kind = next((kind for kind in (DummyVecEnv, SubprocVecEnv) if _steps_as(venv, kind)), None)
        self._has_mask_method = self._kind is not None and venv.has_attr("action_masks")

    @contextmanager
    def inserted(self, outermost: VecEnv) -> Iterator[VecEnv]:
        """Gives the VecEnv to call."""
        if outermost is self.venv:
            yield self
            return
        above: Any = outermost
        while above.venv is not self.venv:
            above = above.venv
        above.venv = self
        try:
            yield outermost
        finally:
            above.venv = self.venv

    def reset(self) -> Any:
        observations = self.venv.reset()
        self.venv.reset_infos = list(self.venv.reset_infos)
        _copy_masks_to_infos(self.observation_space, observations, self.venv.reset_infos)
        return observations

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        result = self._step_and_reset() if self._kind else self.venv.step(self._actions)
        observations, rewards, dones, infos = result
        if observes_masks(self.observation_space):
            infos, reset_infos = list(infos), list(self.venv.reset_infos)
            for index, observation in enumerate(unbatched(observations)):
                last = infos[index].get("terminal_observation", observation) if dones[index] else observation
                infos[index] = {MASK: last[MASK], **infos[index]}
                if dones[index]:
                    reset_infos[index] = {MASK: observation[MASK], **reset_infos[index]}
            self.venv.reset_infos = reset_infos
        return observations, rewards, dones, infos

    def _step_and_reset(self) -> Any:
        venv, results = self.venv, self._step_each()
        observations, rewards, dones, infos = [], [], [], []
        for index, (observation, reward, terminated, truncated, info) in enumerate(results):
            info["TimeLimit.truncated"] = truncated and not terminated
            if terminated or truncated:
                info["terminal_observation"] = observation
            if self._has_mask_method and info["TimeLimit.truncated"]:
                is_overruled = venv.env_is_wrapped(OffersMasks, index)[0]  # type: ignore[arg-type]
                if is_overruled or not (MASK in info or observes_masks(self.observation_space)):
                    info[MASK] = np.array(venv.env_method("action_masks", indices=index)[0])
            observations.append(observation)
            rewards.append(reward)
            dones.append(terminated or truncated)
            infos.append(info)
        if ended := [index for index, done in enumerate(dones) if done]:
            venv.reset_infos = list(venv.reset_infos)
            for index, first in zip(ended, venv.env_method("reset", indices=ended), strict=True):
                observations[index], venv.reset_infos[index] = first
        reward_type = np.float32 if self._kind is DummyVecEnv else np.float64
        rewards_array = np.array(rewards, reward_type).reshape(len(rewards))
        return batched(self.observation_space, observations), rewards_array, np.array(dones, np.bool_), infos

    def _step_each(self) -> list[StepResult]:
        venv: Any = self.venv
        if self._kind is DummyVecEnv:
            return [_copied(env.step(action)) for env, action in zip(venv.envs, self._actions, strict=True)]
        # What `env_method` sends, which cannot give each worker an argument of its own.
        for remote, action in zip(venv.remotes, self._actions, strict=True):
            remote.send(("env_method", ("step", (action,), {})))
        return [remote.recv() for remote in venv.remotes]


def _copied(result: StepResult) -> StepResult:
    observation, reward, terminated, truncated, info = result
    return copy.deepcopy(observation), reward, terminated, truncated, copy.deepcopy(info)


def _steps_as(venv: VecEnv, kind: type[VecEnv]) -> bool:
    names = ("step", "step_async", "step_wait")
    return all(getattr(getattr(venv, name), "__func__", None) is getattr(kind, name) for name in names)


def _mask_method(env: Env) -> tuple[Callable[[], ArrayLike] | None, bool]:
    for layer in layers(env):
        if method := getattr(layer, "action_masks", None):
            return method, layer is not env.unwrapped
    return None, False


def observes_masks(space: spaces.Space[Any]) -> bool:
    """Whether the legal actions are in `obs["action_mask"]`, as PettingZoo has them."""
    return isinstance(space, spaces.Dict) and MASK in space.spaces


def _copy_masks_to_infos(space: spaces.Space[Any], observations: Any, infos: list[Info]) -> None:
    if observes_masks(space):
        infos[:] = [{MASK: mask, **info} for mask, info in zip(observations[MASK], infos, strict=True)]


@contextmanager
def old_api_explained(symptom: re.Pattern[str] = _OLD_STEP) -> Iterator[None]:
    """The first wrapper to unpack the result fails, so only its message shows the cause."""
    try:
        yield
    except (TypeError, ValueError) as error:
        if symptom.search(str(error)):
            raise _old_api_error(str(error)) from error
        raise


def _old_api_error(symptom: str) -> TypeError:
    return TypeError(
        f"The environment seems to be written for the old Gym API ({symptom}). step() must return five "
        "values, (obs, reward, terminated, truncated, info), and not the old four. "
        "reset(seed=None, options=None) must return (obs, info)."
    )


def unbatched(observations: Any) -> Any:
    if isinstance(observations, tuple):
        return zip(*map(unbatched, observations), strict=True)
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
