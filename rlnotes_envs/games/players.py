"""Anything that can take a side: "random", "perfect", a function or an agent."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from rlnotes_envs.checks import as_action
from rlnotes_envs.games.positions import START, Position, actions_of, after, board_of, mask_of, remembered
from rlnotes_envs.games.rules import ONGOING, Game

MOST_CELLS_TO_SOLVE = 12


class Player:
    def __init__(self, game: type[Game], who: Any) -> None:
        self._game, self._who = game, who
        self._is_agent = hasattr(who, "predict") and not isinstance(who, type)
        if isinstance(who, str) and who in ("random", "perfect"):
            if who == "perfect" and len(game.cell_bits) > MOST_CELLS_TO_SOLVE:
                raise ValueError(f'{game.__name__} is too large for a "perfect" player. Use MCTS(env=...).')
            try:
                if who == "perfect":
                    solved_value(game, START)
            except RecursionError:
                raise ValueError(
                    f'Positions of {game.__name__} repeat, so it has no "perfect" player.'
                ) from None
        elif self._is_agent:
            if (own := getattr(who, "game", None)) and own.key != game.key:
                raise ValueError(f"This agent plans with the rules of {own.key}, not {game.key}.")
            self._takes_mask = "action_masks" in inspect.signature(who.predict).parameters
            if (
                n_actions := getattr(getattr(who, "action_space", None), "n", game.n_actions)
            ) != game.n_actions:
                raise ValueError(f"This agent has {n_actions} actions, and {game.__name__} {game.n_actions}.")
        elif callable(who) and not isinstance(who, type):
            self._takes_mask = _takes_two(who)
        else:
            raise TypeError(
                f'A player is "random", "perfect", a function of the board or an agent, not {who!r}.'
            )

    def move(self, position: Position, generator: np.random.Generator) -> int:
        """An action, which may be illegal. The player sees the board with its own stones as 1."""
        game, who = self._game, self._who
        if isinstance(who, str):
            actions = actions_of(game, position) if who == "random" else best_actions(game, position)
            return actions[int(generator.random() * len(actions))]
        board, masks = board_of(game, position), [mask_of(game, position)] if self._takes_mask else []
        if not self._is_agent:
            return as_action(who(board, *masks), game.n_actions)
        keywords = {"action_masks": masks[0]} if masks else {}
        return as_action(who.predict(board, deterministic=True, **keywords)[0], game.n_actions)


@remembered
def best_actions(game: type[Game], position: Position) -> list[int]:
    """All actions that keep the best result, in a small game."""
    best = solved_value(game, position)
    return [
        action
        for action in actions_of(game, position)
        if -solved_value(game, after(game, position, action)) == best
    ]


@remembered
def solved_value(game: type[Game], position: Position) -> int:
    """The result of perfect play, for the player to move."""
    if (result := game.result(*position)) != ONGOING:
        return result
    return max(-solved_value(game, after(game, position, action)) for action in actions_of(game, position))


def _takes_two(function: Callable[..., Any]) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return sum(each.default is each.empty and each.kind < each.VAR_POSITIONAL for each in parameters) == 2
