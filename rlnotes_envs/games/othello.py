"""Othello. Each side's discs are the 64 bits of an integer, so that one shift moves along all lines."""

import numpy as np
from numpy.typing import NDArray

from rlnotes_envs.games.board_game import Array, BoardGame
from rlnotes_envs.games.rules import ONGOING, Mask, square_symmetries

MINE, THEIRS, MOVES, MOVER = range(4)
SIZE, PASS = 8, 64
STEPS = (1, SIZE - 1, SIZE, SIZE + 1)
# A disc in the first or last column cannot be enclosed sideways, so no line wraps around the edge.
INNER_COLUMNS = 0x7E7E_7E7E_7E7E_7E7E
CELL_BITS = np.int64(1) << np.arange(64, dtype=np.int64)


def back(cells: int, step: int) -> int:
    """A shift to the right that does not copy the sign bit."""
    return cells >> step & 0x7FFF_FFFF_FFFF_FFFF >> step - 1


def runs_from(cells: int, theirs: int, step: int) -> tuple[int, int]:
    """Their unbroken lines of discs that begin beside these cells, going forward and going back."""
    enclosable = theirs if step == SIZE else theirs & INNER_COLUMNS
    forward, backward = cells << step & enclosable, back(cells, step) & enclosable
    for _ in range(SIZE - 3):
        forward |= forward << step & enclosable
        backward |= back(backward, step) & enclosable
    return forward, backward


def moves_of(mine: int, theirs: int) -> int:
    ends = 0
    for step in STEPS:
        forward, backward = runs_from(mine, theirs, step)
        ends |= forward << step | back(backward, step)
    return ends & ~(mine | theirs)


def count(cells: int) -> int:
    """The bits that are set, added up in ever wider fields."""
    sign_bit = cells < 0
    cells = (cells & 0x5555_5555_5555_5555) + (cells >> 1 & 0x1555_5555_5555_5555)
    cells = (cells & 0x3333_3333_3333_3333) + (cells >> 2 & 0x3333_3333_3333_3333)
    cells = cells + (cells >> 4) & 0x0F0F_0F0F_0F0F_0F0F
    for width in (8, 16, 32):
        cells += cells >> width
    return (cells & 0x7F) + sign_bit


class Othello(BoardGame):
    """The action is the cell, from 0 at the top left to 63. Action 64 passes, when no cell is legal."""

    shape = (SIZE, SIZE)
    n_actions, pass_action = PASS + 1, PASS
    longest_game = 120
    pieces = "stones"
    n_planes = 4
    symmetries = square_symmetries(SIZE, has_pass=True)

    def start(self) -> Array:
        board = np.zeros(64, np.int64)
        board[[28, 35]], board[[27, 36]] = 1, 2
        return self.state_of(board)

    @staticmethod
    def legal_moves(state: Array, mask: Mask) -> None:
        moves = state[MOVES]
        for cell in range(64):
            mask[cell] = moves >> cell & 1 != 0
        mask[PASS] = moves == 0

    @staticmethod
    def play(state: Array, action: int) -> None:
        mine, theirs = state[MINE], state[THEIRS]
        if action != PASS:
            placed, flipped = CELL_BITS[action], 0
            for step in STEPS:
                forward, backward = runs_from(placed, theirs, step)
                flipped |= forward * (forward << step & mine != 0)
                flipped |= backward * (back(backward, step) & mine != 0)
            mine, theirs = mine | placed | flipped, theirs & ~flipped
        state[MINE], state[THEIRS], state[MOVES] = theirs, mine, moves_of(theirs, mine)
        state[MOVER] ^= 1

    @staticmethod
    def result(state: Array) -> int:
        if state[MOVES] or moves_of(state[THEIRS], state[MINE]):
            return ONGOING
        return int(np.sign(count(state[MINE]) - count(state[THEIRS])))

    @staticmethod
    def random_move(state: Array, uniform: float) -> int:
        moves = state[MOVES]
        if not moves:
            return PASS
        # Halve the range that holds the wanted move, six times.
        wanted, cell = int(uniform * count(moves)), 0
        for width in (32, 16, 8, 4, 2, 1):
            below = count(moves >> cell & (1 << width) - 1)
            is_above = wanted >= below
            cell, wanted = cell + width * is_above, wanted - below * is_above
        return cell

    @staticmethod
    def planes(state: Array, out: NDArray[np.float32]) -> None:
        """Each side's discs, and where each could move."""
        sets = (state[MINE], state[THEIRS], state[MOVES], moves_of(state[THEIRS], state[MINE]))
        for plane in range(4):
            for cell in range(64):
                out[plane, cell // SIZE, cell % SIZE] = sets[plane] >> cell & 1

    @staticmethod
    def auxiliary_target(state: Array, out: NDArray[np.float32]) -> None:
        """Whose disc each cell holds."""
        for cell in range(64):
            out[cell // SIZE, cell % SIZE] = (state[MINE] >> cell & 1) - (state[THEIRS] >> cell & 1)

    def board(self, state: Array) -> Array:
        return self.observe(state, 0).reshape(self.shape)

    def observe(self, state: Array, player: int) -> Array:
        mine, theirs = state[[MINE, THEIRS] if player == state[MOVER] else [THEIRS, MINE]]
        return np.asarray((CELL_BITS & mine != 0) + 2 * (CELL_BITS & theirs != 0))

    def state_of(self, observation: Array) -> Array:
        """A board does not say who began, which only its picture needs. The count of discs is a guess."""
        mine, theirs = CELL_BITS[observation == 1].sum(), CELL_BITS[observation == 2].sum()
        return np.array([mine, theirs, moves_of(mine, theirs), np.count_nonzero(observation) % 2], np.int64)

    def why_impossible(self, state: Array) -> str | None:
        return None if self.board(state)[3:5, 3:5].all() else "one of the four cells in the middle is empty"
