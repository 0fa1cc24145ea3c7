"""The spaces that a table takes, and the wrapper to use for any other."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from rlnotes_agents.common.envs.models import Env
from rlnotes_agents.common.envs.vec_env import batched
from rlnotes_agents.common.tables.rows import Space, is_countable, parts_of
from rlnotes_envs.binning import NO_BOUND


def check_table_spaces(observation_space: Space, action_space: Space) -> None:
    if not is_countable(observation_space):
        raise TypeError(
            f"A table needs observations made of whole numbers, not {observation_space}. "
            + _advice_on_observations(observation_space)
        )
    if not isinstance(action_space, spaces.Discrete):
        raise TypeError(
            f"A table needs Discrete actions, not {action_space}. {_advice_on_actions(action_space)}"
        )


def as_vec_env(*envs: Env) -> VecEnv:
    """With none of SB3's wrappers. A table reads an image in any order, and keeps its own `history`."""
    is_nested = any(part.shape is None for part in _named_parts(envs[0].observation_space).values())
    return _NestedVecEnv(list(envs)) if is_nested else DummyVecEnv([iter(envs).__next__] * len(envs))


class _NestedVecEnv(DummyVecEnv):
    """A DummyVecEnv for a Dict or a Tuple within another, which SB3's buffers cannot hold."""

    def __init__(self, envs: list[Env]) -> None:
        self.envs, count = envs, len(envs)
        VecEnv.__init__(self, count, envs[0].observation_space, envs[0].action_space)
        self.buf_dones, self.buf_rews = np.zeros(count, np.bool_), np.zeros(count, np.float32)
        self.buf_infos, self.metadata, self._observations = [{}] * count, envs[0].metadata, [None] * count

    def _save_obs(self, env_idx: int, obs: Any) -> None:
        self._observations[env_idx] = obs

    def _obs_from_buf(self) -> Any:
        return batched(self.observation_space, self._observations)


def _named_parts(space: Space) -> dict[Any, Space]:
    if isinstance(space, spaces.Dict):
        return dict(space.spaces)
    return dict(enumerate(space.spaces)) if isinstance(space, spaces.Tuple) else {}


def _holds_numbers(space: Space) -> bool:
    return all(isinstance(part, spaces.Box) or is_countable(part) for part in parts_of(space))


def _advice_on_observations(space: Space) -> str:
    parts, code, remark = _named_parts(space), "env", ""
    kept = {name: part for name, part in parts.items() if _holds_numbers(part)}
    if not (kept or _holds_numbers(space)):
        return (
            "Write a function f that numbers them below some n, and use "
            "`gymnasium.wrappers.TransformObservation(env, f, gymnasium.spaces.Discrete(n))`."
        )
    if kept != parts:
        code = f"gymnasium.wrappers.FilterObservation(env, {list(kept)})"
        remark = f" That hides {[name for name in parts if name not in kept]} from the agent."
    numbers = spaces.Tuple(kept.values()) if parts else space
    if not is_countable(numbers):
        boxes = [
            part for part in parts_of(numbers) if isinstance(part, spaces.Box) and not is_countable(part)
        ]
        if all(max(-float(box.low.min()), float(box.high.max())) < NO_BOUND for box in boxes):
            code = f"rlnotes_envs.BinObservations({code}, bins=10)"
        else:
            code = f"rlnotes_envs.BinObservations({code}, bins=10, low=-1, high=1)"
            remark += " Set low and high to the range that matters, for all components or for each."
    return f"Use `{code}`.{remark}"


def _advice_on_actions(space: Space) -> str:
    if isinstance(space, spaces.Box) and space.is_bounded():
        return "Use `gymnasium.wrappers.DiscretizeAction(env, bins=5)`."
    if isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary) and len(space.shape) == 1:
        sizes = space.nvec.tolist() if isinstance(space, spaces.MultiDiscrete) else [2] * space.shape[0]
        start = getattr(space, "start", np.zeros(1, int)).tolist()
        return (
            f"Use `gymnasium.wrappers.TransformAction(env, lambda a: "
            f"numpy.add(numpy.unravel_index(a, {sizes}), {start}), "
            f"gymnasium.spaces.Discrete({math.prod(sizes)}))`."
        )
    return (
        "Make a list of the actions to choose from, and use `gymnasium.wrappers.TransformAction(env, "
        "lambda a: actions[a], gymnasium.spaces.Discrete(len(actions)))`."
    )
