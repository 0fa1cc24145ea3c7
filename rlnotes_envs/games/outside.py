"""What the games of other libraries share: an observation that is their own tensor, and the player."""

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from rlnotes_envs.games.rules import GAMES, Rules, State

WHAT_FITS = "rlnotes plays zero-sum games for two players, of turns and perfect information."


class OutsideRules(Rules):
    """The tensor is not always the whole state, nor from the player's side, so a search needs the state."""

    def __init__(self, name: str, key: str, n_actions: int, tensor_shape: tuple[int, ...]) -> None:
        """:param tensor_shape: Taken for planes, rows and columns if it has three axes."""
        self.name, self.key, self.n_actions = name, key, n_actions
        size = int(np.prod(tensor_shape))
        n_planes, rows, columns = tensor_shape if len(tensor_shape) == 3 else (size, 1, 1)
        self.n_planes, self.shape = n_planes + 1, (rows, columns)
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (size + 1,), np.float32)
        GAMES[key] = self

    def tensor(self, state: State, player: int) -> NDArray[np.float32]:
        """Flat, plane by plane."""
        raise NotImplementedError

    def observe(self, state: State, player: int) -> NDArray[np.float32]:
        return np.append(self.tensor(state, player), np.float32(player))

    def planes(self, state: State, out: NDArray[np.float32]) -> None:
        out[-1] = player = self.mover(state)
        out[:-1] = self.tensor(state, player).reshape(out[:-1].shape)
