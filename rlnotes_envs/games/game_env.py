"""The one Gymnasium environment for board games."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from rlnotes_envs.checks import as_action, one_of, refuse_unknown
from rlnotes_envs.drawn_env import DrawnEnv
from rlnotes_envs.games import positions
from rlnotes_envs.games.players import Player
from rlnotes_envs.games.positions import START, Position
from rlnotes_envs.games.rules import LOSS, ONGOING, WIN, Game
from rlnotes_envs.games.trial import try_out
from rlnotes_envs.grid_env import grid_text

if TYPE_CHECKING:
    from rlnotes_envs.rendering import Frame

Board = NDArray[np.int64]


class GameEnv(DrawnEnv[Board]):
    """A step is the agent's move and the opponent's reply. The end pays +1, 0 or −1. An illegal move loses.

    :param opponent: "random", "perfect", an agent, or a function of the board and, if it wants, the mask.
        From a list, one is drawn for each episode.
    :param plays: Whether the agent moves "first", "second", or either at "random".
    """

    metadata = {**DrawnEnv.metadata, "render_fps": 1}  # noqa: RUF012

    def __init__(
        self, game: type[Game], opponent: Any = "random", plays: str = "first", render_mode: str | None = None
    ) -> None:
        if not (isinstance(game, type) and issubclass(game, Game)):
            raise TypeError(f"Expected a subclass of Game, not {game!r}.")
        try_out(game)
        super().__init__(game.__name__, render_mode)
        self.game, self.opponent = game, opponent
        self.plays = one_of("plays", plays, ("first", "second", "random"))
        self.observation_space = gym.spaces.MultiDiscrete([3] * len(game.cell_bits))
        self.action_space = gym.spaces.Discrete(game.n_actions)  # type: ignore[assignment]
        self.position: Position = START
        """The agent's stones and the opponent's."""
        self._agent_began, self._is_over, self._latest_cells = True, False, 0

    @property
    def opponent(self) -> Any:
        """It can be assigned, and plays from the next episode on."""
        return self._opponent

    @opponent.setter
    def opponent(self, opponent: Any) -> None:
        mix = opponent if isinstance(opponent, list | tuple) and opponent else [opponent]
        self._players = [Player(self.game, each) for each in mix]
        self._opponent = opponent

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Board, dict[str, Any]]:
        """`options={"moves": [...]}` starts after those actions, with the agent to move."""
        refuse_unknown("reset's options", options or {}, ["moves"])
        super().reset(seed=seed)
        self._player = self._players[int(self.np_random.random() * len(self._players))]
        if options and options["moves"] is not None:
            moves = list(options["moves"])
        elif self.plays == "second" or (self.plays == "random" and self.np_random.random() < 0.5):
            moves = [self._player.move(START, self.np_random)]
        else:
            moves = []
        *earlier, position = positions.replay(self.game, moves)
        positions.check_playable(self.game, position)
        self.position, self._agent_began, self._is_over = position, len(moves) % 2 == 0, False
        self._latest_cells = position[1] & ~earlier[-1][0] if earlier else 0
        self._show()
        return self._board(), self._info()

    def step(self, action: int) -> tuple[Board, float, bool, bool, dict[str, Any]]:
        game, action = self.game, as_action(action, self.game.n_actions)
        if self._is_over:
            raise gym.error.ResetNeeded("The game is over. Call reset().")
        if not positions.is_legal(game, self.position, action):
            return self._outcome(LOSS, illegal_move=True)
        view = positions.after(game, self.position, action)
        self._move_to(view[::-1])
        if (result := game.result(*view)) != ONGOING:
            return self._outcome(-result)
        self._show()
        reply = self._player.move(view, self.np_random)
        if not positions.is_legal(game, view, reply):
            return self._outcome(WIN, opponent_illegal_move=True)
        self._move_to(positions.after(game, view, reply))
        return self._outcome(game.result(*self.position))

    def action_masks(self) -> NDArray[np.bool_]:
        return positions.mask_of(self.game, self.position)

    def _move_to(self, position: Position) -> None:
        self._latest_cells = position[0] & ~self.position[0] | position[1] & ~self.position[1]
        self.position = position

    def _outcome(self, result: int, **remarks: bool) -> tuple[Board, float, bool, bool, dict[str, Any]]:
        self._is_over = result != ONGOING
        self._show()
        info = self._info() | {"illegal_move": False} | remarks
        return self._board(), float(result) if self._is_over else 0.0, self._is_over, False, info

    def _board(self) -> Board:
        return positions.board_of(self.game, self.position)

    def _board_by_turn(self) -> Board:
        """1 for the player who began, and 2 for the other."""
        return positions.board_of(self.game, self.position if self._agent_began else self.position[::-1])

    def _paint(self) -> Frame:
        from rlnotes_envs.rendering.board import paint_board

        latest = positions.board_of(self.game, (self._latest_cells, 0)) > 0
        return paint_board(
            self._board_by_turn().reshape(self.game.shape), latest.reshape(self.game.shape), self.game.pieces
        )

    def _as_text(self) -> str:
        return grid_text((".XO"[cell] for cell in self._board_by_turn()), self.game.shape[1]) + "\n"
