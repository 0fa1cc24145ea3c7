"""The count that people make: dead stones are judged, by playing the position out many times."""

import random
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from rlnotes_envs.games.board_game import Array, BoardGame
from rlnotes_envs.games.go_board import (
    BLACK,
    EMPTY,
    NEXT_STONE,
    WHITE,
    action_at,
    count_area,
    is_eye,
    is_legal,
    is_self_atari,
    is_stone,
    neighbours,
    owner,
    point_at,
    with_liberties_of,
)
from rlnotes_envs.games.go_record import position
from rlnotes_envs.games.rules import ONGOING

N_PLAYOUTS = 64
DEAD_SHARE = 0.55
"""A group is dead if the other player ends up with its points in this share of the playouts."""
REPLY_SHARE = 0.9


class Count(NamedTuple):
    """The first three are boards."""

    owners: Array
    """1 for Black's, −1 for White's, and 0 for nobody's."""
    is_dead: Array
    is_in_seki: Array
    playout_leads: Array
    """Black's area less White's, at the end of each playout."""

    @property
    def lead(self) -> int:
        """Black's area less White's, before komi."""
        return int(self.owners.sum())


def judge(go: BoardGame, board: Array) -> Count:
    """It depends on the stones alone. Each player moves first in half of the playouts."""
    # Python indexes a list several times as fast as an array.
    starts, chooser = [position(go, board, mover).tolist() for mover in (0, 1)], random.Random(0)
    ends = np.array([_play_out(go, starts[n % 2].copy(), chooser) for n in range(N_PLAYOUTS)])
    # In a seki, neither player ever fills the liberties that they share.
    beside_shared = ndimage.binary_dilation((ends == 0).mean(axis=0) > 0.5)
    is_dead, is_in_seki = np.zeros((2, *go.shape), bool)
    for colour, other, others_sign in ((BLACK, WHITE, -1), (WHITE, BLACK, 1)):
        lost = (ends == others_sign).mean(axis=0)
        for enclosure in regions(board != other):
            for group in regions(enclosure & (board == colour)):
                # Random moves let weak stones live too often, so it counts if the land around them is lost.
                share = max(lost[group].mean(), (lost[group].mean() + lost[enclosure].mean()) / 2)
                is_dead[group] = share >= DEAD_SHARE
                is_in_seki[group] = share < DEAD_SHARE and beside_shared[group].any()
    return Count(owners_without(go, board, is_dead), is_dead, is_in_seki, ends.sum(axis=(1, 2)))


def regions(points: Array) -> list[Array]:
    """Each connected part of a board of booleans, as such a board."""
    labels, n_regions = ndimage.label(points)
    return [labels == label for label in range(1, n_regions + 1)]


def owners_without(go: BoardGame, board: Array, is_dead: Array) -> Array:
    return _owners(go, position(go, np.where(is_dead, EMPTY, board), 0).tolist())


def _owners(go: BoardGame, state: Any) -> Array:
    count_area(state)
    return np.reshape([owner(state, point_at(state, *cell)) for cell in np.ndindex(go.shape)], go.shape)


def _play_out(go: BoardGame, state: Any, chooser: random.Random) -> Array:
    order, point = [point_at(state, *cell) for cell in np.ndindex(go.shape)], 0
    chooser.shuffle(order)
    while go.result(state) == ONGOING:
        colour = BLACK + state[-1]
        point = next(
            (each for each in _candidates(state, point, order, chooser) if _is_sound(state, each, colour)), 0
        )
        go.play(state, action_at(state, point) if point else go.n_cells)
    return _owners(go, state)


def _candidates(state: Any, last: int, order: list[int], chooser: random.Random) -> Iterator[int]:
    """An atari or a reply beside the last move, and then any point. Uniform moves lose live groups."""
    if last and chooser.random() < REPLY_SHARE:
        for stone in (last, *neighbours(state, last)):
            if is_stone(state, stone) and not (found := with_liberties_of(state, stone, (0, 0, 0, 0)))[1]:
                yield found[0]
        if beside := _empty_neighbours(state, last):
            chooser.shuffle(beside)
            yield _vital_point(state, max(beside, key=lambda point: len(_empty_neighbours(state, point))))
    first = chooser.randrange(len(order))
    for point in order[first:] + order[:first]:
        if state[point] == EMPTY:
            yield _vital_point(state, point)
            yield point


def _empty_neighbours(state: Any, point: int) -> list[int]:
    return [other for other in neighbours(state, point) if state[other] == EMPTY]


def _vital_point(state: Any, point: int) -> int:
    """Of a point and its neighbours, the one with most room. In an eye space, it decides on two eyes."""
    return max(
        [point, *_empty_neighbours(state, point)], key=lambda each: len(_empty_neighbours(state, each))
    )


def _is_sound(state: Any, point: int, colour: int) -> bool:
    """A self-atari would throw a seki away, unless the stones that it gives up leave only one eye."""
    if not is_legal(state, point, colour) or is_eye(state, point, colour):
        return False
    if not is_self_atari(state, point, colour):
        return True
    stones = {point}
    for stone in neighbours(state, point):
        while state[stone] == colour and stone not in stones:
            stones.add(stone)
            stone = state[stone + NEXT_STONE]
    # A killing shape (nakade) is a stone with its neighbours, and perhaps one more that completes a square.
    links = [len(stones.intersection(neighbours(state, stone))) for stone in stones]
    return len(stones) <= 1 + max(links) + (sum(links) >= 2 * len(stones))
