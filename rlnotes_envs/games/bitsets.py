"""A `Game` as a `BoardGame`, whose state is [mine, theirs, mover]."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rlnotes_envs.games.board_game import MINE, THEIRS, Array, BoardGame
from rlnotes_envs.games.game import Game
from rlnotes_envs.games.rules import Mask

MARKS = np.array([[MINE, THEIRS], [THEIRS, MINE]])
"""For the two sets of a state, as the mover sees them and as the other does."""


class BitsetRules(BoardGame):
    n_planes = 2

    def __init__(self, game: type[Game]) -> None:
        game.check_members()
        self.game, self.name, self.key, self.settings = game, game.__name__, game.key, {}
        self.shape, self.n_actions, self.longest_game = game.shape, game.n_actions, game.longest_game
        self.pieces, self.symmetries, self.n_features = game.pieces, game.symmetries, game.n_features
        self.cell_bits, self._cell_values = game.cell_bits, 1 << np.array(game.cell_bits, np.int64)
        for rule in _on_arrays(game):
            # Errors, and the compiler's cache, must know whose code this runs.
            rule.__module__, rule.__qualname__ = game.__module__, f"{game.__name__}.{rule.__name__}"
            setattr(self, rule.__name__, rule)

    def start(self) -> Array:
        return np.zeros(3, np.int64)

    def mask(self, state: Array) -> Mask:
        return _as_mask(self.game.legal_moves(state.item(0), state.item(1)), self.n_actions).copy()

    def after(self, state: Array, action: int) -> Array:
        """In Python, ints are quicker to reckon with than an array's entries."""
        mine, theirs, mover = state.tolist()
        mine, theirs = self.game.play(mine, theirs, int(action))
        return np.array([theirs, mine, 1 - mover], np.int64)

    def board(self, state: Array) -> Array:
        return self.observe(state, 0).reshape(self.shape)

    def observe(self, state: Array, player: int) -> Array:
        return np.asarray(MARKS[player ^ state.item(2)].dot(np.sign(state[:2, None] & self._cell_values)))

    def state_of(self, observation: Array) -> Array:
        return self.states_of(observation)[0][0]

    def states_of(self, observations: ArrayLike) -> tuple[list[Array], bool]:
        """A board does not say who began, which only its picture needs. The count of stones is a guess."""
        flat, is_batch = self._as_rows(observations)
        sides = zip(*(((flat == mark) @ self._cell_values).tolist() for mark in (MINE, THEIRS)), strict=True)
        states = [[mine, theirs, theirs.bit_count() > mine.bit_count()] for mine, theirs in sides]
        return list(np.array(states, np.int64)), is_batch

    def _what_is_observed(self) -> str:
        marks = "0 for empty, 1 for the player to move and 2 for the other"
        return f"A board of {self.name} is {self.n_cells} numbers: {marks}"

    def why_impossible(self, state: Array) -> str | None:
        return self.game.why_impossible(state.item(0), state.item(1))

    def __eq__(self, other: object) -> bool:
        return other is self

    def __hash__(self) -> int:
        return id(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return bitset_rules, (self.game,)


def bitset_rules(game: type[Game]) -> BitsetRules:
    return _bitset_rules(game, game.legal_moves, game.play, game.result, game.features)  # type: ignore[arg-type]


@cache
def _bitset_rules(game: type[Game], *rules: object) -> BitsetRules:
    """:param rules: A rule that was replaced makes a new game."""
    return BitsetRules(game)


@lru_cache(maxsize=2**12)
def _as_mask(moves: int, n_actions: int) -> Mask:
    return np.array([moves >> action & 1 for action in range(n_actions)], np.bool_)


def _on_arrays(game: type[Game]) -> list[Callable[..., Any]]:
    moves_of, position_after, result_of, features_of = game.legal_moves, game.play, game.result, game.features
    n_actions, (rows, columns), bits = game.n_actions, game.shape, np.array(game.cell_bits)

    def legal_moves(state: Array, mask: Mask) -> None:
        moves = moves_of(int(state[0]), int(state[1]))
        for action in range(n_actions):
            mask[action] = moves >> action & 1 != 0

    def play(state: Array, action: int) -> None:
        state[1], state[0] = position_after(int(state[0]), int(state[1]), int(np.int64(action)))
        state[2] ^= 1

    def result(state: Array) -> int:
        return result_of(int(state[0]), int(state[1]))

    def random_move(state: Array, uniform: float) -> int:
        moves = moves_of(int(state[0]), int(state[1]))
        if n_actions <= 8:
            guess = int(uniform * n_actions)
            if moves >> guess & 1:
                return guess
            uniform = uniform * n_actions - guess
        # It counts, where a branch would be mispredicted.
        count = seen = chosen = 0
        for action in range(n_actions):
            count += moves >> action & 1
        wanted = int(uniform * count)
        for action in range(n_actions):
            seen += moves >> action & 1
            chosen += seen <= wanted
        return chosen

    def planes(state: Array, out: NDArray[np.float32]) -> None:
        for side in range(2):
            for row in range(rows):
                for column in range(columns):
                    out[side, row, column] = state[side] >> bits[row * columns + column] & 1

    def features(state: Array, out: NDArray[np.float32]) -> None:
        features_of(int(state[0]), int(state[1]), out)

    return [legal_moves, play, result, random_move, planes, features]
