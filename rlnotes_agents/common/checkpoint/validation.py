"""Checks of what a checkpoint holds besides settings. A file can say anything."""

import math
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from gymnasium import spaces

from rlnotes_agents.common.budget import UNLIMITED
from rlnotes_agents.common.history import History
from rlnotes_envs import FiniteMDP
from rlnotes_envs.checks import number, whole_number

# Each whole number, with its least value.
_COUNTS = {
    **dict.fromkeys(
        ("num_timesteps", "_episode_num", "_n_updates", "_n_calls", "_rollout_steps", "verbose"), 0
    ),
    **dict.fromkeys(("_rollout_episodes", "_fixed_seed", "seed"), 0),
    **dict.fromkeys(("n_envs", "_stats_window_size", "_time_limit"), 1),
}
_MAY_BE_NONE = ("seed", "_time_limit")
_KINDS: dict[str, Any] = {
    "history": History,
    "observation_space": spaces.Space,
    "action_space": spaces.Space,
    "policy_kwargs": dict,
    "tensorboard_log": str | None,
    "ep_info_buffer": deque | None,
    "ep_success_buffer": deque | None,
    "_generator": np.random.Generator,
    "_predict_generator": np.random.Generator,
    "_game_name": str | None,
    "_mask_table": np.ndarray | None,
    "mdp": FiniteMDP | None,
    "mean_reward": float | int,
}
# A policy makes some layers twice, or makes one and replaces it.
WEIGHTS_BUILT_PER_SAVED, SPARE_WEIGHTS = 4, 10_000_000


def check_state(attributes: Mapping[str, Any]) -> None:
    for name, value in attributes.items():
        if name in _COUNTS and not (value is None and name in _MAY_BE_NONE):
            if not isinstance(value, int):
                raise TypeError(f"{name} must be a whole number, not {value!r:.80}")
            whole_number(name, value, _COUNTS[name], math.inf if name == "seed" else 2 * UNLIMITED)
        elif not isinstance(value, _KINDS.get(name, object)):
            raise TypeError(f"{name} cannot be {value!r:.80}")
    number("The progress remaining", attributes.get("_current_progress_remaining", 1), 0, 1)


def check_weights_fit(given: Mapping[str, Any], own: Mapping[str, Any], must_be_all: bool) -> None:
    """torch finds a misfit only after it has copied the layers before it."""
    for name in {**given, **own} if must_be_all else given.keys() & own.keys():
        shapes = [tuple(np.shape(each[name])) if name in each else "missing" for each in (given, own)]
        if shapes[0] != shapes[1]:
            raise ValueError(
                f"These weights do not fit: {name} is {shapes[0]} there, and {shapes[1]} in this agent. "
                "Give it the same policy_kwargs and spaces. Nothing was changed."
            )


@contextmanager
def no_more_weights_than(parameters: dict[str, Any]) -> Iterator[None]:
    """A few bytes can describe a network of any size. A layer is refused before its memory is touched."""
    left = SPARE_WEIGHTS + WEIGHTS_BUILT_PER_SAVED * _count(parameters.get("policy"))
    thread = threading.current_thread()

    def take(module: torch.nn.Module, name: str, weights: torch.Tensor | None) -> None:
        nonlocal left
        if (
            weights is not None
            and threading.current_thread() is thread
            and (left := left - weights.numel()) < 0
        ):
            raise ValueError("The settings describe a larger network than the file holds")

    with torch.nn.modules.module.register_module_parameter_registration_hook(take):
        yield


def _count(state: Any) -> int:
    tensors = [each for each in dict(state or {}).values() if isinstance(each, torch.Tensor)]
    return sum(each.untyped_storage().nbytes() // each.element_size() for each in tensors)
