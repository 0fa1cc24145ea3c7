"""A replay buffer in the checkpoint format: its filled rows, as data."""

from collections.abc import Callable
from enum import Enum
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.buffers import ReplayBuffer

from rlnotes_agents.common.checkpoint import archive
from rlnotes_agents.common.checkpoint.archive import Checkpoint, CheckpointError, File
from rlnotes_agents.deep.prioritized_replay import PrioritizedReplayBuffer
from rlnotes_envs.checks import flag, whole_number

KIND = "ReplayBuffer"
# As in SB3, so that a buffer saved under its model's name does not replace it. The file is no pickle.
SUFFIX = ".pkl"
# The agent that loads the buffer supplies these.
_SETTINGS = (
    "env",
    "device",
    "tree",
    "n_steps",
    "gamma",
    "alpha",
    "beta",
    "epsilon",
    "progress",
    "is_updated",
    "_pos_at_first_draw",
)
_SHAPES = ("buffer_size", "n_envs", "obs_shape", "action_dim")


def write_buffer(file: File, buffer: ReplayBuffer) -> None:
    # With optimize_memory_usage, the latest next observation stands a row further on.
    n_rows = buffer.size() + 1

    def filled(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: filled(part) for key, part in value.items()}
        return value[:n_rows] if _has_rows(value, buffer) else value

    contents = {
        name: filled(value)
        for name, value in vars(buffer).items()
        if name not in _SETTINGS and not isinstance(value, Enum)
    }
    if isinstance(buffer, PrioritizedReplayBuffer):
        contents["priorities"] = buffer.tree.priorities[: buffer.size() * buffer.n_envs]
    archive.write(file, Checkpoint(KIND, contents, {}), SUFFIX)


def read_buffer(file: File, make_buffer: Callable[[int, int], ReplayBuffer]) -> ReplayBuffer:
    """:param make_buffer: Gives an empty buffer of the agent's kind, for a size and `n_envs`."""
    contents = archive.read(file, KIND, {}, suffix=SUFFIX).attributes
    try:
        buffer = make_buffer(contents["buffer_size"] * contents["n_envs"], contents["n_envs"])
        for name in ("observation_space", "action_space", "optimize_memory_usage"):
            if contents[name] != getattr(buffer, name):
                raise CheckpointError(
                    f"{archive.name_of(file)} has the {name} {contents[name]}, "
                    f"and the agent has {getattr(buffer, name)}."
                )
        _fill(buffer, contents)
        _check_indices(buffer)
    except CheckpointError:
        raise
    except (ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise archive.damaged(file, error) from error
    return buffer


def _fill(buffer: Any, contents: dict[str, Any]) -> None:
    priorities = contents.pop("priorities", None)
    buffer.pos = whole_number("pos", contents.pop("pos"), 0, buffer.buffer_size - 1)
    buffer.full = flag("full", contents.pop("full"))
    if "next_legal" in contents:
        buffer.next_legal = np.ones((buffer.buffer_size, *contents["next_legal"].shape[1:]), np.bool_)
    for name in contents.keys() & vars(buffer).keys():
        own, saved = getattr(buffer, name), contents[name]
        parts = [(own[key], saved[key]) for key in own] if isinstance(own, dict) else [(own, saved)]
        if parts and all(_has_rows(part, buffer) for part, _ in parts):
            for part, rows in parts:
                if len(rows) < buffer.size() or rows.shape[1:] != part.shape[1:]:
                    raise ValueError(f"Its {name} are shaped {rows.shape}")
                part[: len(rows)] = rows
        elif name not in _SHAPES:
            setattr(buffer, name, saved)
    if isinstance(buffer, PrioritizedReplayBuffer):
        count = buffer.size() * buffer.n_envs
        buffer.tree.set(np.arange(count), np.ones(count) if priorities is None else priorities)


def _check_indices(buffer: Any) -> None:
    for name in ("actions", "observations", "next_observations"):
        space = buffer.action_space if name == "actions" else buffer.observation_space
        if isinstance(space, spaces.Discrete) and hasattr(buffer, name):
            indices = getattr(buffer, name)[: buffer.size()]
            if ((indices < 0) | (indices >= space.n)).any():
                raise ValueError(f"Its {name} are not all in {space}")


def _has_rows(value: object, buffer: ReplayBuffer) -> bool:
    return isinstance(value, np.ndarray) and value.shape[:2] == (buffer.buffer_size, buffer.n_envs)
