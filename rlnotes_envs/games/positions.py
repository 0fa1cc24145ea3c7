"""Between a position's bits and the boards, masks and lists of moves that users see."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rlnotes_envs.checks import as_action
from rlnotes_envs.games.game import Game
from rlnotes_envs.games.rules import DRAW, LOSS, ONGOING, WIN, Rules

Function = TypeVar("Function", bound=Callable[..., Any])
Position = tuple[int, int]
EMPTY, MINE, THEIRS = 0, 1, 2
START = (0, 0)
_ENDINGS = {WIN: "the player to move has won", LOSS: "the player to move has lost", DRAW: "it is a draw"}


def remembered(function: Function) -> Function:
    """`functools.cache`, which mypy would not let take a class."""
    return cast(Function, cache(function))


@remembered
def _cell_values(game: type[Game]) -> NDArray[np.int64]:
    return np.array([1 << bit for bit in game.cell_bits], np.int64)


@remembered
def _action_values(game: type[Game]) -> NDArray[np.int64]:
    return np.array([1 << action for action in range(game.n_actions)], np.int64)


def board_of(game: type[Game], position: Position) -> NDArray[np.int64]:
    """Row by row from the top: 0 is empty, 1 the player to move, and 2 the other."""
    cells = _cell_values(game)
    return np.asarray((cells & position[0] != 0) + THEIRS * (cells & position[1] != 0))


def positions_of(game: type[Game], boards: ArrayLike) -> tuple[list[Position], bool]:
    """The position of a board, flat or in rows, or those of a batch; and whether it was a batch."""
    cells, given = _cell_values(game), np.asarray(boards)
    is_batch = given.shape not in (cells.shape, game.shape) or given.shape == (1, len(cells))
    fits = given.shape[is_batch:] in (cells.shape, game.shape) and given.dtype.kind in "iuf"
    if fits:
        flat = given.reshape(-1, len(cells))
        mine, theirs = flat == MINE, flat == THEIRS
        if np.count_nonzero(mine | theirs) == np.count_nonzero(flat):
            return list(zip((mine @ cells).tolist(), (theirs @ cells).tolist(), strict=True)), is_batch
    raise ValueError(
        f"A board of {game.__name__} is {len(cells)} numbers: 0 for empty, 1 for the player to move and "
        f"2 for the other. This is not: {boards!r}"
    )


def as_mask(game: type[Game], moves: ArrayLike) -> NDArray[np.bool_]:
    """From a set of actions as bits, or from an array of such sets."""
    return np.asarray(np.asarray(moves, np.int64)[..., None] & _action_values(game) != 0)


def mask_of(game: type[Game], position: Position) -> NDArray[np.bool_]:
    return np.asarray(_action_values(game) & game.legal_moves(*position) != 0)


def masks_of(game: type[Game] | Rules, boards: ArrayLike) -> NDArray[np.bool_]:
    """A row for each board. Where no move is left, all actions pass."""
    if isinstance(game, Rules):
        return game.masks_of(boards)
    return as_mask(game, [game.legal_moves(*position) or -1 for position in positions_of(game, boards)[0]])


def actions_of(game: type[Game], position: Position) -> list[int]:
    moves = game.legal_moves(*position)
    actions = [action for action in range(game.n_actions) if moves >> action & 1]
    if not actions:
        raise ValueError(f"{game.__name__} has no legal move at {position}, although its result is ONGOING.")
    return actions


def after(game: type[Game], position: Position, action: int) -> Position:
    """The position for the other player."""
    mine, theirs = game.play(*position, action)
    return theirs, mine


def replay(game: type[Game], moves: Iterable[Any]) -> list[Position]:
    """The start, and the position after each move."""
    positions = [START]
    for number, move in enumerate(moves, 1):
        action, position = as_action(move, game.n_actions), positions[-1]
        if (result := game.result(*position)) != ONGOING:
            raise ValueError(f"Move {number} comes after the end of the game: {_ENDINGS[result]}.")
        if action not in actions_of(game, position):
            raise ValueError(
                f"Move {number}, action {action}, is illegal. Legal are {actions_of(game, position)}."
            )
        positions.append(after(game, position, action))
    return positions


def check_playable(game: type[Game], position: Position) -> None:
    if reason := game.why_impossible(*position):
        raise ValueError(f"This position is impossible: {reason}.")
    if (result := game.result(*position)) != ONGOING:
        raise ValueError(f"This game is finished: {_ENDINGS[result]}.")
