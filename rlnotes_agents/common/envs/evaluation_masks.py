"""Give an agent the legal actions while an `EvalCallback` scores it. SB3's `evaluate_policy` passes none."""

import copy
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback, CallbackList, EvalCallback
from stable_baselines3.common.vec_env import VecEnv, unwrap_vec_normalize

from rlnotes_agents.common.envs.models import is_plain_vec_env
from rlnotes_agents.common.envs.vec_env import MASK, Info, VecEnvStepper, observes_masks, store_mask
from rlnotes_envs.checks import signature_of


@contextmanager
def masks_in_evaluations(model: Any, callback: BaseCallback) -> Iterator[None]:
    """For the length of a `learn` call, once the callbacks have been given their model."""
    with ExitStack() as stack:
        for member in _all_of(callback):
            if isinstance(member, EvalCallback) and _takes_masks(model):
                stack.callback(vars(member).update, model=model, eval_env=member.eval_env)
                if member.eval_env is model.env and is_plain_vec_env(model.env):
                    member.eval_env = copy.copy(model.env)  # Training steps it directly while it is plain.
                member.model = _MaskedModel(model, stack.enter_context(_watched(member.eval_env)))  # type: ignore[assignment]
        yield


class _Watch:
    """The observations that a VecEnv gave last, and the legal actions there."""

    def __init__(self, venv: VecEnv) -> None:
        self._venv, self._step, self._reset = venv, venv.step, venv.reset
        self._stepper, self._normalizer = VecEnvStepper(venv), unwrap_vec_normalize(venv)
        self.observations: Any = None
        self._infos: list[Info] = []

    def reset(self) -> Any:
        self.observations = self._reset()
        self._infos = list(self._venv.unwrapped.reset_infos)
        return self.observations

    def step(self, actions: Any) -> Any:
        self.observations, _, dones, infos = result = self._step(actions)
        firsts = self._venv.unwrapped.reset_infos
        self._infos = [
            first if done else info for first, done, info in zip(firsts, dones, infos, strict=True)
        ]
        return result

    def masks(self, n_actions: int) -> Any:
        infos = self._infos
        if observes_masks(self._venv.observation_space):
            raw = self._normalizer.get_original_obs() if self._normalizer else self.observations
            infos = [{MASK: mask, **info} for mask, info in zip(raw[MASK], infos, strict=True)]
        masks = self._stepper.masks_now(infos)
        if all(mask is None for mask in masks):
            return None
        legal = np.ones((len(masks), n_actions), np.bool_)
        for mask, row in zip(masks, legal, strict=True):
            store_mask(True if mask is None else mask, row)
        return legal


class _MaskedModel:
    """Stands in for a model, in all but `predict`."""

    def __init__(self, model: Any, watch: _Watch) -> None:
        vars(self).update(_model=model, _watch=watch)

    def predict(self, observation: Any, *args: Any, **kwargs: Any) -> Any:
        if observation is self._watch.observations and kwargs.get("action_masks") is None:
            kwargs["action_masks"] = self._watch.masks(int(self._model.action_space.n))
        return self._model.predict(observation, *args, **kwargs)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._model)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._model, name, value)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._model.__reduce_ex__(protocol)


@contextmanager
def _watched(venv: VecEnv) -> Iterator[_Watch]:
    """A wrapper would not do: SB3 copies a normaliser only to a VecEnv that is wrapped in the same way."""
    watch = _Watch(venv)
    own: dict[str, Any] = {name: vars(venv)[name] for name in ("step", "reset") if name in vars(venv)}
    vars(venv).update(step=watch.step, reset=watch.reset)
    try:
        yield watch
    finally:
        del vars(venv)["step"], vars(venv)["reset"]
        vars(venv).update(own)


def _takes_masks(model: Any) -> bool:
    is_discrete = isinstance(model.action_space, spaces.Discrete)
    return is_discrete and "action_masks" in signature_of(model.predict).parameters


def _all_of(callback: BaseCallback) -> Iterator[BaseCallback]:
    yield callback
    children = (
        callback.callbacks if isinstance(callback, CallbackList) else [getattr(callback, "callback", None)]
    )
    for child in children:
        if isinstance(child, BaseCallback):
            yield from _all_of(child)
