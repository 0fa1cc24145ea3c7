"""`BoardGame`: the base for a game whose state is a NumPy array."""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray

from rlnotes_envs.checks import refuse_unknown, signature_of
from rlnotes_envs.games.rules import GAMES, Area, Rules, name_in_checkpoints

if TYPE_CHECKING:
    from rlnotes_envs.rendering import Frame

Array = NDArray[Any]
EMPTY, MINE, THEIRS = 0, 1, 2
COLOURS = {"marks": ("X", "O"), "discs": ("red", "yellow"), "stones": ("black", "white")}


class BoardGame(Rules):
    """A state is a flat array of integers, whose last entry is the player to move, 0 or 1.

    A subclass gives `shape`, `n_actions`, `start` and three static methods, which search agents compile:
    `legal_moves(state, mask)`, `play(state, action)` and `result(state)`. They see only the state, so `start`
    puts into it any setting that they need. The constructor's arguments are the game's settings.

    The other members assume that the state begins with the cells, row by row from the top: 0 for empty, 1 for
    a piece of player 0, and 2 for one of player 1. For another layout, give `board`, `observe`, `state_of`
    and `planes`.
    """

    observation_fixes_state = True
    pieces: Literal["marks", "discs", "stones", "numbers"] = "marks"
    """How cells are drawn. With "numbers" a cell holds a count, and belongs to nobody."""
    n_values: int | Sequence[int] = 3
    """Every entry of an observation is at least 0 and below this, or below its own entry of this."""
    settings: dict[str, Any]
    """The constructor's arguments that differ from their defaults."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        game = super().__new__(cls)
        _, *parameters = signature_of(cls.__init__).parameters.values()
        defaults = {each.name: each.default for each in parameters}
        if all(each.kind != each.VAR_KEYWORD for each in parameters):
            refuse_unknown(cls.__name__, kwargs, ["opponent", "plays", "render_mode", *defaults])
        given = dict(zip(defaults, args, strict=False)) | kwargs
        game.settings = {
            name: value
            for name, value in given.items()
            if name not in defaults or not np.array_equal(value, defaults[name])
        }
        return game

    def __init__(self) -> None:
        """A subclass takes its settings here: numbers, text, or lists of these."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        GAMES[name_in_checkpoints(cls)] = cls

    @cached_property
    def name(self) -> str:  # type: ignore[override]
        return type(self).__name__

    @cached_property
    def key(self) -> str:  # type: ignore[override]
        settings = json.dumps(self.settings, sort_keys=True, default=_as_plain_data) if self.settings else ""
        return name_in_checkpoints(type(self)) + settings

    @cached_property
    def n_cells(self) -> int:
        return self.shape[0] * self.shape[1]

    @cached_property
    def observation_space(self) -> gym.spaces.MultiDiscrete:  # type: ignore[override]
        return gym.spaces.MultiDiscrete(np.broadcast_to(self.n_values, len(self.observe(self.start(), 0))))

    @cached_property
    def n_planes(self) -> int:  # type: ignore[override]
        return 3 + len(self.start()) - self.n_cells

    @staticmethod
    def planes(state: Array, out: NDArray[np.float32]) -> None:
        """The mover's pieces, the other's, the cells as they are, and a plane for each further entry."""
        n_planes, rows, columns = out.shape
        for row in range(rows):
            for column in range(columns):
                cell = state[row * columns + column]
                out[0, row, column], out[1, row, column] = cell == 1 + state[-1], cell == 2 - state[-1]
                out[2, row, column] = cell
                for plane in range(3, n_planes):
                    out[plane, row, column] = state[rows * columns + plane - 3]

    def mover(self, state: Array) -> int:
        return state.item(-1)  # type: ignore[no-any-return]

    def board(self, state: Array) -> Array:
        """The cells, in rows."""
        return state[: self.n_cells].reshape(self.shape)

    def observe(self, state: Array, player: int) -> Array:
        """The state, with the player's own pieces as 1, and the player as its last entry."""
        observation = self._seen_by(player, state.astype(np.int64))
        observation[-1] = player
        return observation

    def state_of(self, observation: Array) -> Array:
        """The state in which the player who sees this is to move."""
        return self._seen_by(observation[-1], observation.astype(self._state_type))

    def states_of(self, observations: ArrayLike) -> tuple[list[Array], bool]:
        rows, is_batch = self._as_rows(observations)
        return [self.state_of(row) for row in rows], is_batch

    def _as_rows(self, observations: ArrayLike) -> tuple[Array, bool]:
        """A board may come flat or in rows, alone or in a batch."""
        limits, given = self.observation_space.nvec, np.asarray(observations)
        shapes = [limits.shape, self.shape] if len(limits) == self.n_cells else [limits.shape]
        is_batch = given.shape not in shapes or given.shape == (1, len(limits))
        if given.shape[is_batch:] in shapes and given.dtype.kind in "iuf":
            flat = given.reshape(-1, len(limits))
            is_whole = given.dtype.kind != "f" or (flat == flat.round()).all()
            if is_whole and ((flat >= 0) & (flat < limits)).all():
                return flat.astype(np.int64, copy=False), is_batch
        raise ValueError(f"{self._what_is_observed()}. This is not: {observations!r}")

    def _what_is_observed(self) -> str:
        size = len(self.observation_space.nvec)
        return f"An observation of {self.name} is {size} whole numbers, from 0 and below {self.n_values}"

    def player_name(self, player: int, in_text: bool = False) -> str:
        if self.pieces == "numbers":
            return super().player_name(player)
        return COLOURS["marks" if in_text else self.pieces][player]

    def text(self, state: Array) -> str:
        return as_rows([[self.symbol(cell) for cell in row] for row in self.board(state).tolist()])

    def symbol(self, cell: int) -> str:
        return str(cell) if self.pieces == "numbers" else ".XO"[cell]

    def picture(self, state: Array, previous: Array | None = None) -> Frame:
        from rlnotes_envs.rendering.board import paint_board

        board, before = self.board(state), self.board(state if previous is None else previous)
        placed = (board != before) & (before == EMPTY)
        return paint_board(board, placed if placed.any() else board != before, self.pieces)

    def action_area(self, state: Array, action: int) -> Area | None:
        """An action is taken for a cell if there is one for each cell, or else for a column."""
        (rows, columns), n_moves = self.shape, self.n_actions - (self.pass_action is not None)
        if action == self.pass_action or n_moves not in (self.n_cells, columns):
            return None
        row, column = divmod(action - (self.pass_action is not None and self.pass_action < action), columns)
        return (
            column / columns,
            row / rows,
            (column + 1) / columns,
            (row + 1) / rows if n_moves > columns else 1,
        )

    @cached_property
    def _state_type(self) -> np.dtype[Any]:
        return np.asarray(self.start()).dtype  # type: ignore[no-any-return]

    def _seen_by(self, player: int, state: Array) -> Array:
        if player and self.pieces != "numbers":
            cells = state[: self.n_cells]
            cells[:] = np.where((cells == MINE) | (cells == THEIRS), MINE + THEIRS - cells, cells)
        return state


def as_rows(cells: Sequence[Sequence[str]]) -> str:
    width = max(len(cell) for row in cells for cell in row)
    return "\n".join(" ".join(cell.rjust(width) for cell in row).rstrip() for row in cells)


def _as_plain_data(setting: Any) -> Any:
    if isinstance(setting, np.ndarray | np.generic):
        return setting.tolist()
    raise TypeError(
        f"A game's settings are numbers, text or lists, which a checkpoint can hold: not {setting!r}."
    )
