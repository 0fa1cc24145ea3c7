"""A game's rules, made callable from compiled code."""

from collections.abc import Callable
from typing import Any, NamedTuple

from numba import int64

from rlnotes_agents.common.compiled.user_code import compilable
from rlnotes_envs.games import Game

POSITION = (int64, int64)


class CompiledGame(NamedTuple):
    name: str
    is_shipped: bool
    n_actions: int
    legal_moves: Callable[[int, int], int]
    play: Callable[[int, int, Any], tuple[int, int]]
    result: Callable[[int, int], int]


def compiled_game(game: type[Game]) -> CompiledGame:
    rules = [
        compilable(game.legal_moves, lambda: POSITION),
        compilable(game.play, lambda: (*POSITION, int64)),
        compilable(game.result, lambda: POSITION),
    ]
    is_shipped = game.__module__.startswith("rlnotes_envs.") and all(rule.is_shipped for rule in rules)
    return CompiledGame._make([game.__name__, is_shipped, game.n_actions, *(rule.function for rule in rules)])
