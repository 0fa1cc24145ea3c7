"""The replay buffer that a DQN's settings ask for."""

import math
from typing import Any

import numpy as np
import stable_baselines3 as sb3
from gymnasium import spaces
from stable_baselines3.common import buffers

from rlnotes_agents.common.memory import check_memory
from rlnotes_agents.deep.prioritized_replay import PrioritizedDictReplayBuffer, PrioritizedReplayBuffer
from rlnotes_agents.deep.replay import DictReplayBuffer, ReplayBuffer

# An action, a reward, two flags, and a priority with its share of the tree.
_BYTES_BESIDES_OBSERVATIONS = 20 + 96


def make_buffer(model: Any, size: int, n_envs: int) -> buffers.ReplayBuffer:
    space, settings = model.observation_space, dict(model.replay_buffer_kwargs)
    is_dict = isinstance(space, spaces.Dict)
    parts = space.values() if isinstance(space, spaces.Dict) else [space]
    observation_bytes = sum(math.prod(part.shape or ()) * np.dtype(part.dtype).itemsize for part in parts)
    check_memory(
        f"A replay buffer of {size:,} transitions",
        size * ((1 if model.optimize_memory_usage else 2) * observation_bytes + _BYTES_BESIDES_OBSERVATIONS),
        "Lower buffer_size.",
    )
    kind: type[buffers.ReplayBuffer] | None = model.replay_buffer_class
    if kind in (None, buffers.ReplayBuffer, buffers.DictReplayBuffer, buffers.NStepReplayBuffer):
        uniform, prioritized = (
            (DictReplayBuffer, PrioritizedDictReplayBuffer)
            if is_dict
            else (ReplayBuffer, PrioritizedReplayBuffer)
        )
        kind = prioritized if model.prioritized else uniform
    assert kind is not None
    if model.prioritized and not issubclass(kind, PrioritizedReplayBuffer):
        raise TypeError(f"prioritized=True needs a PrioritizedReplayBuffer, and {kind.__name__} is none.")
    if issubclass(kind, ReplayBuffer):
        settings = {"n_steps": model.n_steps, "gamma": model.gamma} | settings
    elif model.n_steps > 1:
        raise TypeError(f"n_steps needs one of our replay buffers, and {kind.__name__} is none.")
    if issubclass(kind, sb3.HerReplayBuffer):
        settings["env"] = model.env
    return kind(
        size,
        space,
        model.action_space,
        device="cpu",
        n_envs=n_envs,
        optimize_memory_usage=model.optimize_memory_usage,
        **settings,
    )
