"""Go by the Tromp–Taylor rules, but with no suicide: area scoring, and positional superko."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from rlnotes_envs.checks import number, whole_number
from rlnotes_envs.games.board_game import Array, BoardGame
from rlnotes_envs.games.go_board import (
    BEFORE_LAST,
    BLACK,
    COLUMN_STEP,
    CONTACTS,
    DOUBLE_KOMI,
    DOUBLE_LEAD,
    EMPTY,
    GROUP,
    KO,
    LAST,
    MOVES_LEFT,
    NEXT_STONE,
    PRIME,
    SIZE,
    WHITE,
    action_at,
    add_stone,
    captures,
    count_area,
    empty_board,
    is_eye,
    is_legal,
    is_self_atari,
    is_stone,
    neighbours,
    owner,
    point_at,
    remove_group,
    with_liberties_of,
)
from rlnotes_envs.games.go_record import GoRecord
from rlnotes_envs.games.go_sgf import read_sgf
from rlnotes_envs.games.rules import ONGOING, Area, Mask, square_symmetries

if TYPE_CHECKING:
    from rlnotes_envs.rendering import Frame

LETTERS = "ABCDEFGHJKLMNOPQRST"
LARGEST_KOMI = 400
STONES, FEW_LIBERTIES, LEGAL, CAPTURING, SELF_ATARI, LATEST, IS_WHITE, HAS_PASSED, ONES = (
    0,
    2,
    8,
    9,
    10,
    11,
    13,
    14,
    15,
)
"""Where each kind of plane begins. The mover's stones come first, and so do their 1, 2 and 3 liberties."""


def is_over(state: Array) -> bool:
    passing = state[SIZE] * state[SIZE]
    return state[MOVES_LEFT] == 0 or (state[LAST] == passing and state[BEFORE_LAST] == passing)  # type: ignore[no-any-return]


class Go(BoardGame):
    """Action row × size + column places a stone, with rows from the top. Action size² passes.

    :param komi: The points that White gets for moving second: a whole number, or a half.
    """

    pieces = "stones"
    n_planes = ONES + 1

    def __init__(self, size: int = 9, komi: float = 7.5) -> None:
        self.size = size = whole_number("size", size, 2, len(LETTERS))
        self.komi = number("komi", komi, -LARGEST_KOMI, LARGEST_KOMI)
        if not (2 * self.komi).is_integer():
            raise ValueError(f"komi must be a whole number or a half, not {komi}.")
        self.shape, n_cells = (size, size), size * size
        self.n_actions, self.pass_action = n_cells + 1, n_cells
        self.longest_game = max(5 * n_cells, 100)
        self.n_values = [3] * n_cells + [2, n_cells + 1, n_cells + 2, n_cells + 2]
        self.symmetries = square_symmetries(size, has_pass=True)
        self._start = start = empty_board(size)
        start[[DOUBLE_KOMI, MOVES_LEFT, LAST, BEFORE_LAST]] = (
            2 * self.komi,
            self.longest_game,
            n_cells + 1,
            n_cells + 1,
        )
        self._points = np.ravel(point_at(start, *np.indices(self.shape)))

    def start(self) -> Array:
        return self._start.copy()

    @staticmethod
    def legal_moves(state: Array, mask: Mask) -> None:
        size = state[SIZE]
        for row in range(size):
            for column in range(size):
                mask[row * size + column] = is_legal(state, point_at(state, row, column), BLACK + state[-1])
        mask[size * size] = True

    @staticmethod
    def play(state: Array, action: int) -> None:
        size, colour = state[SIZE], BLACK + state[-1]
        state[KO] = 0
        if action != size * size:
            point, n_captured, captured = point_at(state, action // size, action % size), 0, 0
            add_stone(state, point, colour)
            for other in neighbours(state, point):
                if state[other] == BLACK + WHITE - colour and state[state[other + GROUP] + CONTACTS] == 0:
                    n_captured, captured = n_captured + remove_group(state, other), other
            if n_captured == 1 and state[point + NEXT_STONE] == point and state[point + CONTACTS] == 1:
                state[KO] = captured
        state[BEFORE_LAST], state[LAST] = state[LAST], action
        state[MOVES_LEFT] -= 1
        state[-1] ^= 1
        if is_over(state):
            count_area(state)

    @staticmethod
    def result(state: Array) -> int:
        return int(np.sign(state[DOUBLE_LEAD] * (1 - 2 * state[-1]))) if is_over(state) else ONGOING

    def repetition_key(self, state: Array) -> bytes:
        return self.board(state).tobytes()

    @staticmethod
    def random_move(state: Array, uniform: float) -> int:
        """It fills no eye of its own, and passes only when nothing else is left, so that a rollout ends.

        Steps of any one length visit all of a prime number of places. The start and the length are random.
        """
        prime, colour, first = state[PRIME], BLACK + state[-1], point_at(state, 0, 0)
        place = int(uniform * prime)
        stride = 1 + int((uniform * prime - place) * (prime - 1))
        for _ in range(prime):
            point = first + place * COLUMN_STEP
            if point < len(state) - 1 and is_legal(state, point, colour) and not is_eye(state, point, colour):
                return action_at(state, point)
            place += stride - prime * (place + stride >= prime)
        return state[SIZE] * state[SIZE]  # type: ignore[no-any-return]

    @staticmethod
    def sensible_moves(state: Array, mask: Mask) -> None:
        """No eye of one's own. A pass only after a pass, or when every other move is a self-atari."""
        size, colour, has_safe_move = state[SIZE], BLACK + state[-1], False
        for row in range(size):
            for column in range(size):
                point = point_at(state, row, column)
                if is_legal(state, point, colour) and not is_eye(state, point, colour):
                    mask[row * size + column] = True
                    has_safe_move = has_safe_move or not is_self_atari(state, point, colour)
        mask[size * size] = state[LAST] == size * size or not has_safe_move

    @staticmethod
    def planes(state: Array, out: NDArray[np.float32]) -> None:
        size, colour = state[SIZE], BLACK + state[-1]
        for row in range(size):
            for column in range(size):
                point, action, here = point_at(state, row, column), row * size + column, out[:, row, column]
                if is_stone(state, point):
                    side, found = int(state[point] != colour), with_liberties_of(state, point, (0, 0, 0, 0))
                    here[STONES + side] = 1
                    if not found[3]:
                        here[FEW_LIBERTIES + 3 * side + int(found[1] != 0) + int(found[2] != 0)] = 1
                elif is_legal(state, point, colour):
                    here[LEGAL], here[CAPTURING] = 1, captures(state, point, colour)
                    here[SELF_ATARI] = is_self_atari(state, point, colour)
                here[LATEST], here[LATEST + 1] = state[LAST] == action, state[BEFORE_LAST] == action
                here[IS_WHITE], here[HAS_PASSED], here[ONES] = state[-1], state[LAST] == size * size, 1

    @staticmethod
    def auxiliary_target(state: Array, out: NDArray[np.float32]) -> None:
        """Who owns each point."""
        for row in range(state[SIZE]):
            for column in range(state[SIZE]):
                out[row, column] = owner(state, point_at(state, row, column)) * (1 - 2 * state[-1])

    def score(self, state: Array) -> float:
        """Black's area less White's and the komi, with every stone on the board alive."""
        count_area(counted := state.copy())
        return counted.item(DOUBLE_LEAD) / 2  # type: ignore[no-any-return]

    def board(self, state: Array) -> Array:
        return state[self._points].reshape(self.shape)  # type: ignore[no-any-return]

    def observe(self, state: Array, player: int) -> Array:
        """The stones, the player's colour, the ko point, the last move and the one before."""
        stones = np.array([EMPTY, BLACK + player, WHITE - player])[state[self._points]]
        ko = action_at(state, state[KO]) if state[KO] else self.n_cells
        return np.append(stones, [player, ko, state[LAST], state[BEFORE_LAST]])

    def state_of(self, observation: Array) -> Array:
        """The observation does not count the moves, so only those whose stones are left count as made."""
        state, (*stones, player, ko, last, before_last) = self.start(), observation.tolist()
        for point, stone in zip(self._points.tolist(), stones, strict=True):
            if stone:
                add_stone(state, point, BLACK + player if stone == 1 else WHITE - player)
                state[MOVES_LEFT] -= 1
        state[[KO, LAST, BEFORE_LAST, -1]] = (
            self._points[ko] if ko < self.n_cells else 0,
            last,
            before_last,
            player,
        )
        if is_over(state):
            count_area(state)
        return state

    def why_impossible(self, state: Array) -> str | None:
        for action, point in enumerate(self._points.tolist()):
            if is_stone(state, point) and state[state[point + GROUP] + CONTACTS] == 0:
                return f"the group at {self.action_name(action)} has no liberty"
        return None

    def action_name(self, action: int) -> str:
        row, column = divmod(action, self.size)
        return "pass" if action == self.pass_action else f"{LETTERS[column]}{self.size - row}"

    def action_named(self, name: str) -> int | None:
        """The reverse of `action_name`, in either case."""
        return next(
            (each for each in range(self.n_actions) if self.action_name(each).upper() == name.upper()), None
        )

    @classmethod
    def read_sgf(cls, path: str | os.PathLike[str]) -> list[GoRecord]:
        """The main line of each game in the file, whatever its size."""
        return read_sgf(path, cls)

    def read_records(self, path: Path) -> list[list[tuple[Array, int]]]:
        """From an SGF file, or from all those in a folder."""
        games = []
        for file in sorted(path.rglob("*.[sS][gG][fF]")) if path.is_dir() else [path]:
            for count, record in enumerate(self.read_sgf(file), 1):
                if (size := record.go.shape[0]) != self.size:
                    raise ValueError(
                        f"{file}, game {count}: its board is {size}×{size}, not {self.size}×{self.size}."
                    )
                games.append(record.states_and_actions())
        return games

    def text(self, state: Array) -> str:
        rows = [" ".join(map(self.symbol, row)) for row in self.board(state).tolist()]
        numbered = [f"{self.size - index:2} {row}" for index, row in enumerate(rows)]
        return "\n".join([*numbered, "   " + " ".join(LETTERS[: self.size])])

    def picture(self, state: Array, previous: Array | None = None) -> Frame:
        from rlnotes_envs.rendering.goban import paint_goban

        return paint_goban(self.board(state), state.item(LAST), LETTERS)

    def action_area(self, state: Array, action: int) -> Area | None:
        """The picture has a rim one point wide, for the coordinates."""
        if action == self.pass_action:
            return None
        (row, column), width = divmod(action, self.size), self.size + 2
        return (column + 1) / width, (row + 1) / width, (column + 2) / width, (row + 2) / width
