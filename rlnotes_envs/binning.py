"""Let a table learn a task whose observations are real numbers."""

from bisect import bisect
from collections.abc import Callable
from itertools import islice
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray

from rlnotes_envs.checks import whole_number

MOST_BINS = 100_000
# Some environments write the largest float32 for infinity.
NO_BOUND = 1e30
# CartPole's space has no bounds on its speeds, and twice the position and angle at which it ends.
USUAL_BOUNDS = {"CartPoleEnv": np.array([2.4, 2.0, 0.21, 2.0])}


class BinObservations(gym.ObservationWrapper[Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Turns each number of a Box into the index of its bin, from 0. The outer bins reach to infinity.

    In a Dict or a Tuple it bins the real numbers, and leaves whole ones as they are.
    Gymnasium's DiscretizeObservation takes no bounds, and so refuses CartPole.

    :param bins: How many equal bins lie from `low` to `high`: one number, or one for each component.
    :param low: As is `high`: by default the space's own.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        bins: ArrayLike = 10,
        low: ArrayLike | None = None,
        high: ArrayLike | None = None,
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, bins=bins, low=low, high=high)
        gym.ObservationWrapper.__init__(self, env)
        space = env.observation_space
        boxes: list[Any] = []
        _with_boxes_changed(space, space, lambda box: boxes.append(box) or box)  # type: ignore[func-returns-value]
        if not boxes:
            raise TypeError(f"BinObservations needs Box observations, or real ones as a part, not {space}.")
        own_low, own_high = np.hstack([(box.low.ravel(), box.high.ravel()) for box in boxes])
        usual = USUAL_BOUNDS.get(type(env.unwrapped).__name__)
        is_usual = usual is not None and space == env.unwrapped.observation_space
        bounds = (-usual, usual) if usual is not None and is_usual else (own_low, own_high)
        counts = [
            whole_number("bins", each, 1, MOST_BINS) for each in _per_component("bins", bins, len(own_low))
        ]
        lows = _per_component("low", bounds[0] if low is None else low, len(own_low))
        highs = _per_component("high", bounds[1] if high is None else high, len(own_low))
        for index, (least, most) in enumerate(zip(lows, highs, strict=True)):
            is_constant = least == most == own_low[index] == own_high[index]
            if not (-NO_BOUND < least < most < NO_BOUND or is_constant):
                raise ValueError(
                    f"Component {index} reaches from {least:g} to {most:g}. "
                    "Give a finite low= below a finite high=."
                )
        self._borders = [
            np.linspace(least, most, count + 1)[1:-1].tolist()
            for least, most, count in zip(lows, highs, counts, strict=True)
        ]
        self._unbinned_space, sizes = space, iter(counts)
        self.observation_space = _with_boxes_changed(
            space, space, lambda box: gym.spaces.MultiDiscrete(list(islice(sizes, box.low.size)))
        )

    def observation(self, observation: Any) -> Any:
        borders = iter(self._borders)

        def binned(values: Any) -> NDArray[np.int64]:
            numbers = np.ravel(values).tolist()
            if any(number != number for number in numbers):
                raise ValueError(f"The observation {observation} holds NaN, which is in no bin.")
            return np.array([bisect(next(borders), number) for number in numbers], np.int64)

        return _with_boxes_changed(self._unbinned_space, observation, binned)


def _with_boxes_changed(space: Any, value: Any, change: Callable[[Any], Any], name: Any = None) -> Any:
    """:param value: An observation, or the space itself."""
    if isinstance(space, gym.spaces.Box):
        is_real = np.issubdtype(space.dtype, np.floating) and name != "action_mask"
        return change(value) if name is None or is_real else value
    if not isinstance(space, gym.spaces.Dict | gym.spaces.Tuple):
        return value
    names: Any = space.keys() if isinstance(space, gym.spaces.Dict) else range(len(space))
    parts = {key: _with_boxes_changed(space[key], value[key], change, key) for key in names}
    whole: Any = parts if isinstance(space, gym.spaces.Dict) else tuple(parts.values())
    return type(space)(whole) if value is space else whole


def _per_component(name: str, values: ArrayLike, size: int) -> list[Any]:
    given = np.ravel(values)
    if given.dtype.kind not in "iuf" or len(given) not in (1, size):
        raise ValueError(f"{name} must be one number, or one for each of {size} components, not {values!r}.")
    return list(np.broadcast_to(given, size).tolist())
