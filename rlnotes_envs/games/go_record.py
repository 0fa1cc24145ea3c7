"""A game of Go as programs and records know it: stones are set up, and either colour moves at any time."""

import math
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from rlnotes_envs.games.board_game import Array, BoardGame
from rlnotes_envs.games.go_board import (
    BEFORE_LAST,
    BLACK,
    DOUBLE_KOMI,
    KO,
    LAST,
    MOVES_LEFT,
    WHITE,
    is_legal,
    point_at,
)
from rlnotes_envs.games.rules import MOST_MOVES, Mask


class GoStep(NamedTuple):
    player: int
    action: int | None
    """None where stones were set up."""
    state: Array
    """The one that follows."""


class GoRecord:
    """Player 0 is Black. Unlike in the environment, play can go on after two passes.

    :param go: The rules, for the size.
    :param komi: Any number.
    """

    def __init__(self, go: BoardGame, komi: float) -> None:
        self.go, self.komi = go, komi
        self.steps = [GoStep(0, None, go.start())]
        self.handicap = 0
        self.names = ["", ""]
        self.result = ""
        """As SGF writes it: B+3.5, W+R, or 0 for a draw."""

    @property
    def board(self) -> Array:
        """0 is empty, 1 black and 2 white."""
        return self.go.board(self.steps[-1].state)

    @property
    def mover(self) -> int:
        """Whose turn it is, if the players take turns."""
        return self.go.mover(self.steps[-1].state)

    @property
    def moves(self) -> list[tuple[int, int]]:
        """The player and the action, for each."""
        return [(player, action) for player, action, _ in self.steps if action is not None]

    def state_for(self, player: int, after_step: int = -1) -> Array:
        """An unfinished state with this player to move, and with a komi that gives the same winner."""
        state, passing, no_move = self.steps[after_step].state.copy(), self.go.n_cells, self.go.n_cells + 1
        if state[-1] != player:
            state[[KO, LAST, BEFORE_LAST, -1]] = 0, no_move, no_move, player
        if state[LAST] == state[BEFORE_LAST] == passing:
            state[BEFORE_LAST] = no_move
        komi = min(max(self.komi, -self.go.n_cells - 1), self.go.n_cells + 1)
        state[[DOUBLE_KOMI, MOVES_LEFT]] = math.floor(komi) + math.ceil(komi), self.go.longest_game
        return state

    def mask_for(self, player: int) -> Mask:
        """The legal actions, under positional superko."""
        go, state = self.go, self.state_for(player)
        mask, seen = go.mask(state), self._boards_so_far()
        for action in np.flatnonzero(mask[:-1]).tolist():
            mask[action] = go.repetition_key(go.after(state, action)) not in seen
        return mask

    def states_and_actions(self) -> list[tuple[Array, int]]:
        """Each move, with the state that it was made in."""
        return [
            (self.state_for(player, before), action)
            for before, (player, action, _) in enumerate(self.steps[1:])
            if action is not None
        ]

    def play(self, player: int, action: int, superko: bool = False) -> None:
        """A ko is never taken back at once. A record made under other rules may have longer cycles."""
        go, state = self.go, self.state_for(player)
        if action != go.pass_action:
            point = point_at(state, *divmod(action, go.shape[0]))
            if not is_legal(state, point, BLACK + player):
                cause = "is taken" if state[point] else "retakes a ko" if point == state[KO] else "is suicide"
                raise ValueError(f"{go.action_name(action)} {cause}")
        go.play(state, action)
        if superko and action != go.pass_action and go.repetition_key(state) in self._boards_so_far():
            raise ValueError(f"{go.action_name(action)} brings back an earlier board")
        self._add(GoStep(player, action, state))

    def set_up(self, board: Array, mover: int) -> None:
        state = position(self.go, board, mover)
        if reason := self.go.why_impossible(state):
            raise ValueError(reason)
        self._add(GoStep(mover, None, state))

    def give_handicap(self, actions: list[int]) -> None:
        board = np.zeros(self.go.n_cells, int)
        board[actions] = BLACK
        self.set_up(board, 1)
        self.handicap = len(actions)

    def undo(self) -> bool:
        """Whether there was a move to take back. Stones that were set up stay."""
        if can_undo := self.steps[-1].action is not None:
            self.steps.pop()
        return can_undo

    def _boards_so_far(self) -> set[Hashable]:
        return {self.go.repetition_key(step.state) for step in self.steps}

    def _add(self, step: GoStep) -> None:
        if len(self.steps) > MOST_MOVES:
            raise ValueError(f"a game has at most {MOST_MOVES:,} moves")
        self.steps.append(step)


def position(go: BoardGame, board: Array, mover: int) -> Array:
    """The state with these stones, and no past."""
    stones = np.array([0, BLACK + mover, WHITE - mover])[board]
    return go.state_of(np.append(stones, [mover, go.n_cells, go.n_cells + 1, go.n_cells + 1]))


def result_of(lead: float) -> str:
    """Black's lead, as SGF and GTP write it."""
    return f"{'B' if lead > 0 else 'W'}+{abs(lead):g}" if lead else "0"


def fixed_handicap(size: int) -> list[list[int]]:
    """GTP's placements: the actions for 2 stones, for 3, and so on. A board below 7×7 has none."""
    if size < 7:
        return []
    low, middle = 3 if size >= 13 else 2, size // 2
    high = size - 1 - low
    corners = [(high, low), (low, high), (low, low), (high, high)]
    rim, centre = [*corners, (middle, low), (middle, high), (high, middle), (low, middle)], (middle, middle)
    placements = [corners[:2], corners[:3], corners]
    if size % 2 and size > 7:
        placements += [[*corners, centre], rim[:6], [*rim[:6], centre], rim, [*rim, centre]]
    return [[row * size + column for row, column in each] for each in placements]


def handicap_stones(size: int, count: int) -> list[int]:
    """The fixed placement as far as it goes. Each further stone is the farthest from those and the edge."""
    stones = ([[], *fixed_handicap(size)[: max(count - 1, 0)]])[-1]
    cells = np.indices((size, size)).reshape(2, -1).T
    to_edge = np.minimum(cells + 1, size - cells).min(axis=1)
    while len(stones) < count:
        to_stones = [np.hypot(*(cells - cells[stone]).T) for stone in stones]
        stones.append(int(np.min([to_edge, *to_stones], axis=0).argmax()))
    return stones
