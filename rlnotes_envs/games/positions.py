"""A `Game`'s position as the pair of ints that its rules take, which can be a key or go in a set."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rlnotes_envs.games.bitsets import bitset_rules
from rlnotes_envs.games.game import Game

Position = tuple[int, int]
START = (0, 0)


def as_state(position: Position) -> NDArray[np.int64]:
    return np.array([*position, 0], np.int64)


def board_of(game: type[Game], position: Position) -> NDArray[np.int64]:
    """Row by row from the top: 0 is empty, 1 the player to move, and 2 the other."""
    return bitset_rules(game).observe(as_state(position), 0)


def positions_of(game: type[Game], boards: ArrayLike) -> tuple[list[Position], bool]:
    """The position of a board, or those of a batch; and whether it was a batch."""
    states, is_batch = bitset_rules(game).states_of(boards)
    return [(state.item(0), state.item(1)) for state in states], is_batch


def actions_of(game: type[Game], position: Position) -> list[int]:
    moves = game.legal_moves(*position)
    return [action for action in range(game.n_actions) if moves >> action & 1]


def after(game: type[Game], position: Position, action: int) -> Position:
    """The position for the other player."""
    mine, theirs = game.play(*position, action)
    return theirs, mine


def replay(game: type[Game], moves: Iterable[Any]) -> list[Position]:
    """The start, and the position after each move."""
    return [(state.item(0), state.item(1)) for state in bitset_rules(game).replay(moves)]


def check_playable(game: type[Game], position: Position) -> None:
    bitset_rules(game).check_playable(as_state(position))
