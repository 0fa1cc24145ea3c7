"""A match between any two players, with a confidence interval on its score."""

import math
from contextlib import closing
from statistics import NormalDist
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from rlnotes_agents.common.envs.games import rules_of
from rlnotes_envs.checks import number, whole_number
from rlnotes_envs.games import DRAW, LOSS, ONGOING, WIN, Rules, as_rules
from rlnotes_envs.games.players import Player
from rlnotes_envs.games.playthrough import Playthrough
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

    :param game: An environment, its id, or anything that `register_game` takes.
    :param player: As is `opponent`: an agent, a function of the board, a `GTPEngine`, "random" or "perfect".
    """
    game = gym.make(game) if isinstance(game, str) else game
    rules = rules_of(game) if isinstance(game, gym.Env | VecEnv) else as_rules(game)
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
    with closing(players[0]), closing(players[1]):
        for _ in range(n_games // 2):
            opening = _opening(rules, opening_moves, for_openings)
            results += [
                _play(Playthrough(rules, for_moves, opening), players, for_moves),
                -_play(Playthrough(rules, for_moves, opening), players[::-1], for_moves),
            ]
    score = (sum(results) / n_games + 1) / 2
    counts = (results.count(WIN), results.count(DRAW), results.count(LOSS))
    return Match(*counts, score, *_wilson_interval(score, n_games // 2, confidence))


def _opening(rules: Rules, n_moves: int, generator: np.random.Generator) -> list[int]:
    anybody = Player(rules, "random")
    for _ in range(OPENING_ATTEMPTS):
        game = Playthrough(rules, generator)
        while game.result_for(0) == ONGOING:
            if game.n_moves == n_moves:
                return game.moves
            game.play(anybody.move(game, generator))
    raise ValueError(f"A game of {rules.name} is over within {n_moves} moves. Lower opening_moves.")


def _play(game: Playthrough, players: tuple[Player, ...], generator: np.random.Generator) -> int:
    """The result for `players[0]`, who is to move."""
    first = game.mover
    while (result := game.result_for(first)) == ONGOING:
        is_second = game.mover != first
        if (action := game.counts_as(players[is_second].move(game, generator))) is None:
            return WIN if is_second else LOSS
        game.play(action)
    return result


def _wilson_interval(score: float, n_openings: int, confidence: float) -> tuple[float, float]:
    """An opening's two games are not independent, so they count as one. That errs on the wide side."""
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    centre = (score * n_openings + z**2 / 2) / (n_openings + z**2)
    reach = z * math.sqrt(score * (1 - score) * n_openings + z**2 / 4) / (n_openings + z**2)
    return max(centre - reach, 0.0), min(centre + reach, 1.0)
