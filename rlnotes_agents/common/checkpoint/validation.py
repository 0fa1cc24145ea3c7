"""Checks of what a checkpoint holds besides settings. A file can say anything."""

import threading
import types
import typing
from annotationlib import Format, get_annotations
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from rlnotes_agents.common.budget import UNLIMITED
from rlnotes_agents.common.checkpoint.archive import CheckpointError
from rlnotes_agents.common.checkpoint.declarations import declared, is_ours
from rlnotes_envs.checks import number, whole_number

# A policy makes some layers twice, or makes one and replaces it.
WEIGHTS_BUILT_PER_SAVED, SPARE_WEIGHTS = 4, 10_000_000


def check_state(agent_class: type, attributes: Mapping[str, Any]) -> None:
    """An attribute that a class of ours declares must be what its annotation says. An `int` is a count."""
    annotations: dict[str, Any] = {}
    for ancestor in filter(is_ours, reversed(agent_class.__mro__)):
        annotations |= get_annotations(ancestor, format=Format.FORWARDREF)
    for name in [*declared(agent_class, "saved_attributes"), *declared(agent_class, "learned_attributes")]:
        if name in attributes and name in annotations:
            kinds, value = _classes_in(annotations[name]), attributes[name]
            if not isinstance(value, (*kinds, int) if float in kinds else kinds):
                raise TypeError(f"{name} cannot be {value!r:.80}")
            if int in kinds and isinstance(value, int):
                whole_number(name, value, 0, 2 * UNLIMITED)
    number("The progress remaining", attributes.get("_current_progress_remaining", 1), 0, 1)
    if not isinstance(attributes.get("verbose", 0), int | float):
        raise TypeError("verbose must be a number")
    for name in ("n_envs", "_stats_window_size"):
        whole_number(name, attributes.get(name, 1), 1)
    if attributes.get("seed") is not None:
        whole_number("seed", attributes["seed"])


def _classes_in(annotation: Any) -> tuple[type, ...]:
    origin = typing.get_origin(annotation) or annotation
    if origin in (types.UnionType, typing.Union):
        return tuple(kind for member in typing.get_args(annotation) for kind in _classes_in(member))
    # A checkpoint keeps a named tuple as a plain one.
    if isinstance(origin, type) and issubclass(origin, tuple):
        return (tuple,)
    return (origin,) if isinstance(origin, type) and origin is not Any else (object,)


def check_fit(agent: Any, states: Mapping[str, Any], learned: Mapping[str, Any], must_be_all: bool) -> None:
    """Before `set_parameters` changes anything."""
    for name in states:
        if "." not in name and getattr(agent, name, None) is None:
            raise CheckpointError(
                f"These parameters hold a {name}, and this agent has none. Build it in __init__ or "
                f'_setup_model, or give load() one to fill: custom_objects={{"{name}": ...}}.'
            )
    for name, value in learned.items():
        if isinstance(own := getattr(agent, name, None), np.ndarray) and np.shape(value) != own.shape:
            raise ValueError(
                f"These parameters do not fit: {name} is shaped {np.shape(value)} there, and "
                f"{own.shape} in this agent. Nothing was changed."
            )
    if "policy" in states and next(agent.policy.parameters(), None) is not None:
        check_weights_fit(states["policy"], agent.policy.state_dict(), must_be_all)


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
    left = SPARE_WEIGHTS + WEIGHTS_BUILT_PER_SAVED * sum(map(_count, parameters.values()))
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
    if not isinstance(state, dict):
        return 0
    tensors = [each for each in state.values() if isinstance(each, torch.Tensor)]
    return sum(each.untyped_storage().nbytes() // each.element_size() for each in tensors)
