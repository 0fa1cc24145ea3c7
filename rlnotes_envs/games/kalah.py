"""Kalah, the best-known mancala game, with six pits a side and four seeds in each."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from rlnotes_envs.games.board_game import Array, BoardGame, as_rows
from rlnotes_envs.games.rules import ONGOING, Area, Mask

if TYPE_CHECKING:
    from rlnotes_envs.rendering import Frame

# A side is six pits and then its store. The state is player 0's side, player 1's, and the mover.
PITS, SIDE, MOVER = 6, 7, 14
N_SEEDS = 48
# Seeds go round 13 places, since they skip the other player's store.
LAP = 2 * SIDE - 1
COUNTS_TOLD_APART = 15


def seeds_in_pits(state: Array, first: int) -> int:
    total = 0
    for pit in range(PITS):
        total += state[first + pit]
    return total


class Kalah(BoardGame):
    """The action is one of the mover's pits, from 0 to 5, which is beside the mover's store."""

    shape = (2, SIDE)
    n_actions = PITS
    longest_game = 1000
    pieces = "numbers"
    n_values = N_SEEDS + 1
    n_planes = COUNTS_TOLD_APART + 3

    def start(self) -> Array:
        return np.array(([N_SEEDS // (2 * PITS)] * PITS + [0]) * 2 + [0], np.int16)

    @staticmethod
    def legal_moves(state: Array, mask: Mask) -> None:
        for pit in range(PITS):
            mask[pit] = state[SIDE * state[MOVER] + pit] > 0

    @staticmethod
    def play(state: Array, action: int) -> None:
        mine, theirs = SIDE * state[MOVER], SIDE - SIDE * state[MOVER]
        seeds, state[mine + action] = state[mine + action], 0
        last = action
        for _ in range(seeds):
            last = last + 1 if last < LAP - 1 else 0
            state[mine + last if last < SIDE else theirs + last - SIDE] += 1
        if last < PITS and state[mine + last] == 1 and state[theirs + PITS - 1 - last] > 0:
            state[mine + PITS] += 1 + state[theirs + PITS - 1 - last]
            state[mine + last] = state[theirs + PITS - 1 - last] = 0
        state[MOVER] ^= last != PITS

    @staticmethod
    def result(state: Array) -> int:
        """When a side's pits are empty, each player keeps the seeds on their side."""
        mine, theirs = SIDE * state[MOVER], SIDE - SIDE * state[MOVER]
        my_seeds = seeds_in_pits(state, mine)
        if my_seeds and seeds_in_pits(state, theirs):
            return ONGOING
        return int(np.sign(my_seeds + state[mine + PITS] - N_SEEDS // 2))

    @staticmethod
    def random_move(state: Array, uniform: float) -> int:
        # It counts, where a branch would be mispredicted.
        mine, count, seen, chosen = SIDE * state[MOVER], 0, 0, 0
        for pit in range(PITS):
            count += state[mine + pit] > 0
        wanted = int(uniform * count)
        for pit in range(PITS):
            seen += state[mine + pit] > 0
            chosen += seen <= wanted
        return chosen

    @staticmethod
    def planes(state: Array, out: NDArray[np.float32]) -> None:
        """For each pit: its count, one-hot; whether it gives another turn; and what it would capture.

        For each store: its lead, also as a row of steps, and its count. The mover's side is the first row.
        """
        for side in range(2):
            own = SIDE * (side ^ state[MOVER])
            other, (turns, captures, counts) = SIDE - own, (-3, -2, -1)
            for pit in range(PITS):
                seeds = state[own + pit]
                last = (pit + seeds) % LAP
                out[min(seeds, COUNTS_TOLD_APART - 1), side, pit] = 1
                out[turns, side, pit], out[counts, side, pit] = last == PITS, seeds / 8
                if 0 < seeds <= LAP and last < PITS and (last == pit or state[own + last] == 0):
                    out[captures, side, pit] = (state[other + PITS - 1 - last] + (last <= pit)) / 4
            lead = state[own + PITS] - state[other + PITS]
            for step in range(COUNTS_TOLD_APART):
                out[step, side, PITS] = lead > step
            out[turns, side, PITS] = state[own + PITS] > N_SEEDS // 2
            out[captures, side, PITS], out[counts, side, PITS] = lead / 8, state[own + PITS] / 16

    @staticmethod
    def auxiliary_target(state: Array, out: NDArray[np.float32]) -> None:
        """The margin, in every cell."""
        mine = SIDE * state[MOVER]
        margin = np.tanh((seeds_in_pits(state, mine) + state[mine + PITS] - N_SEEDS // 2) / 8)
        for place in range(2 * SIDE):
            out[place // SIDE, place % SIDE] = margin

    def observe(self, state: Array, player: int) -> Array:
        """The player's pits and store, and then the other's."""
        sides = self.board(state).astype(np.int64)
        return (sides[::-1] if player else sides).ravel()

    def state_of(self, observation: Array) -> Array:
        return np.append(observation, 0).astype(np.int16)

    def why_impossible(self, state: Array) -> str | None:
        total = state[:MOVER].sum()
        return None if total == N_SEEDS else f"it has {total} seeds, not {N_SEEDS}"

    def player_name(self, player: int, in_text: bool = False) -> str:
        return "the upper row, sowing to the left" if player else "the lower row, sowing to the right"

    def text(self, state: Array) -> str:
        below, above = ([*map(str, side[:PITS]), f"[{side[PITS]}]"] for side in self.board(state).tolist())
        return as_rows([above[::-1], ["", *below]])

    def picture(self, state: Array, previous: Array | None = None) -> Frame:
        from rlnotes_envs.rendering.pits import paint_pits

        sides = self.board(state)
        return paint_pits(sides, sides != self.board(state if previous is None else previous))

    def action_area(self, state: Array, action: int) -> Area | None:
        column, row = (PITS - action, 0) if state[MOVER] else (1 + action, 1)
        return column / (PITS + 2), row / 2, (column + 1) / (PITS + 2), (row + 1) / 2
