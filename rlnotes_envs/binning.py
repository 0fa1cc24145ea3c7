"""Let a table learn a task whose observations are real numbers."""

from bisect import bisect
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


class BinObservations(gym.ObservationWrapper[NDArray[np.int64], Any, Any], gym.utils.RecordConstructorArgs):
    """Turns each number of a Box into the index of its bin, from 0. The outer bins reach to infinity.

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
        if not isinstance(space, gym.spaces.Box):
            raise TypeError(f"BinObservations needs Box observations, not {space}.")
        usual = USUAL_BOUNDS.get(type(env.unwrapped).__name__)
        is_usual = usual is not None and space == env.unwrapped.observation_space
        bounds = (-usual, usual) if usual is not None and is_usual else (space.low, space.high)
        counts = [whole_number("bins", each, 1, MOST_BINS) for each in _per_component("bins", bins, space)]
        lows = _per_component("low", bounds[0] if low is None else low, space)
        highs = _per_component("high", bounds[1] if high is None else high, space)
        for index, (least, most) in enumerate(zip(lows, highs, strict=True)):
            is_constant = least == most == space.low.flat[index] == space.high.flat[index]
            if not (-NO_BOUND < least < most < NO_BOUND or is_constant):
                raise ValueError(
                    f"Component {index} reaches from {least:g} to {most:g}. "
                    "Give a finite low= below a finite high=."
                )
        self._borders = [
            np.linspace(least, most, count + 1)[1:-1].tolist()
            for least, most, count in zip(lows, highs, counts, strict=True)
        ]
        self.observation_space = gym.spaces.MultiDiscrete(counts)

    def observation(self, observation: Any) -> NDArray[np.int64]:
        numbers = np.ravel(observation).tolist()
        if any(number != number for number in numbers):
            raise ValueError(f"The observation {observation} holds NaN, which is in no bin.")
        return np.array(list(map(bisect, self._borders, numbers)), np.int64)


def _per_component(name: str, values: ArrayLike, space: gym.spaces.Box) -> list[Any]:
    given = np.ravel(values)
    if given.dtype.kind not in "iuf" or len(given) not in (1, space.low.size):
        raise ValueError(
            f"{name} must be one number, or one for each of {space.low.size} components, not {values!r}."
        )
    return list(np.broadcast_to(given, space.low.size).tolist())
