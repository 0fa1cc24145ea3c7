"""An OpenSpiel game, whose states are OpenSpiel's own."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlnotes_envs.games.outside import WHAT_FITS, OutsideRules
from rlnotes_envs.games.rules import CHANCE, ONGOING, Mask, State


class OpenSpielRules(OutsideRules):
    def __init__(self, game: Any) -> None:
        kind = game.get_type()
        if reason := _why_unfit(game):
            raise ValueError(f"OpenSpiel's {kind.short_name} {reason}. {WHAT_FITS}")
        self._game, self._has_tensor = game, kind.provides_observation_tensor
        self.longest_game = game.max_game_length()
        self.has_chance = kind.chance_mode.name != "DETERMINISTIC"
        shape = game.observation_tensor_shape() if self._has_tensor else [game.max_history_length()]
        super().__init__(kind.short_name, f"OpenSpiel/{game}", game.num_distinct_actions(), tuple(shape))

    def start(self) -> State:
        return self._game.new_initial_state()

    def copy(self, state: State) -> State:
        return state.clone()

    def mover(self, state: State) -> int:
        """OpenSpiel's number for chance is ours, and a finished game has a lower one."""
        player: int = state.current_player()
        return player if player >= CHANCE else 0

    def legal_actions(self, state: State) -> list[int]:
        return state.legal_actions()  # type: ignore[no-any-return]

    def legal_moves(self, state: State, mask: Mask) -> None:
        mask[state.legal_actions()] = True

    def random_move(self, state: State, uniform: float) -> int:
        actions: list[int] = state.legal_actions()
        return actions[int(uniform * len(actions))]

    def chance_outcomes(self, state: State) -> list[tuple[int, float]]:
        return state.chance_outcomes()  # type: ignore[no-any-return]

    def play(self, state: State, action: int) -> None:
        state.apply_action(action)

    def result(self, state: State) -> int:
        if not state.is_terminal():
            return ONGOING
        first, second = state.returns()
        return int(first > second) - int(first < second)

    def tensor(self, state: State, player: int) -> NDArray[np.float32]:
        """For a game that has none, the actions so far, and then −1."""
        if self._has_tensor:
            return np.array(state.observation_tensor(player), np.float32)
        history = state.history()
        return np.array(history + [-1] * (self._game.max_history_length() - len(history)), np.float32)

    def text(self, state: State) -> str:
        return str(state).rstrip()

    def describe(self, state: State, action: int) -> str:
        return str(state.action_to_string(state.current_player(), action))


def _why_unfit(game: Any) -> str | None:
    kind = game.get_type()
    if game.num_players() != 2:
        return f"has {game.num_players()} player{'s' * (game.num_players() != 1)}"
    if kind.dynamics.name != "SEQUENTIAL":
        return "has simultaneous moves"
    if kind.information.name != "PERFECT_INFORMATION":
        return "hides information from a player"
    if kind.utility.name not in ("ZERO_SUM", "CONSTANT_SUM"):
        return "is not zero-sum"
    if kind.chance_mode.name == "SAMPLED_STOCHASTIC":
        return "draws its own random numbers, and does not list the outcomes"
    return None
