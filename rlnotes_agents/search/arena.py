"""A match between any two players, with a confidence interval on its score."""

import math
from statistics import NormalDist
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rlnotes_agents.common.envs.games import game_of
from rlnotes_envs.checks import number, whole_number
from rlnotes_envs.games import DRAW, LOSS, ONGOING, WIN, Game
from rlnotes_envs.games.players import Player
from rlnotes_envs.games.positions import START, Position, after, is_legal
from rlnotes_envs.games.trial import try_out

OPENING_ATTEMPTS = 1000


class Match(NamedTuple):
    """From the first player's view."""

    wins: int
    draws: int
    losses: int
    score: float
    """The share of the points, with half a point for a draw."""
    low: float
    high: float


def arena(
    game: Any,
    player: Any,
    opponent: Any,
    n_games: int = 100,
    *,
    opening_moves: int = 2,
    seed: int = 0,
    confidence: float = 0.95,
) -> Match:
    """Play each of `n_games` / 2 random openings twice, once with each colour. An illegal move loses.

    :param game: An environment, its id, or a `Game`.
    :param player: As is `opponent`: an agent, a function of the board, "random" or "perfect".
    """
    rules = (
        game
        if isinstance(game, type) and issubclass(game, Game)
        else game_of(gym.make(game) if isinstance(game, str) else game)
    )
    if rules is None:
        raise TypeError(f"The first argument must be a game, its environment or its id, not {game!r}.")
    if (n_games := whole_number("n_games", n_games, 2)) % 2:
        raise ValueError(f"n_games must be even, so that both players get each colour, not {n_games}.")
    opening_moves, confidence = (
        whole_number("opening_moves", opening_moves),
        number("confidence", confidence, 0, 0.9999),
    )
    try_out(rules)
    players = Player(rules, player), Player(rules, opponent)
    for_openings, for_moves = np.random.default_rng(seed).spawn(2)
    results = []
    for _ in range(n_games // 2):
        opening = _opening(rules, opening_moves, for_openings)
        results += [
            _play(rules, opening, players, for_moves),
            -_play(rules, opening, players[::-1], for_moves),
        ]
    score = (sum(results) / n_games + 1) / 2
    counts = (results.count(WIN), results.count(DRAW), results.count(LOSS))
    return Match(*counts, score, *_wilson_interval(score, n_games // 2, confidence))


def _opening(game: type[Game], n_moves: int, generator: np.random.Generator) -> Position:
    anybody = Player(game, "random")
    for _ in range(OPENING_ATTEMPTS):
        position = START
        for _ in range(n_moves):
            position = after(game, position, anybody.move(position, generator))
            if game.result(*position) != ONGOING:
                break
        else:
            return position
    raise ValueError(f"A game of {game.__name__} is over within {n_moves} moves. Lower opening_moves.")


def _play(
    game: type[Game], position: Position, players: tuple[Player, ...], generator: np.random.Generator
) -> int:
    """The result for `players[0]`, who is to move."""
    for ply in range(game.longest_game):
        sign, action = (-1) ** ply, players[ply % 2].move(position, generator)
        if not is_legal(game, position, action):
            return int(sign * LOSS)
        position = after(game, position, action)
        if (result := game.result(*position)) != ONGOING:
            return int(-sign * result)
    return DRAW


def _wilson_interval(score: float, n_openings: int, confidence: float) -> tuple[float, float]:
    """An opening's two games are not independent, so they count as one. That errs on the wide side."""
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    centre = (score * n_openings + z**2 / 2) / (n_openings + z**2)
    reach = z * math.sqrt(score * (1 - score) * n_openings + z**2 / 4) / (n_openings + z**2)
    return max(centre - reach, 0.0), min(centre + reach, 1.0)
