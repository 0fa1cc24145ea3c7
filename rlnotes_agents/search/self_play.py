"""AlphaZero's games against itself: a search with noise in each, a move, and targets for the network."""

from __future__ import annotations

import math
from concurrent.futures import Executor
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from rlnotes_agents.common.budget import Budget
from rlnotes_agents.common.policies.distributions import Softmax
from rlnotes_agents.search.forest import TREES_PER_FOREST, Forest
from rlnotes_agents.search.games_in_play import GamesInPlay, Round, joined
from rlnotes_agents.search.inputs import encoder_of
from rlnotes_agents.search.networks import Evaluator, Network
from rlnotes_agents.search.policy_targets import POLICY_TARGETS, Roots, completed_values, with_proofs

if TYPE_CHECKING:
    from rlnotes_agents.search.alphazero import AlphaZero

# A position searched for one move comes up again for the next. The network changes little in that time.
MOVES_TO_REMEMBER = 6
# Dirichlet's α times the number of legal moves: about 10 in AlphaZero's chess, shogi and Go.
NOISE_CONCENTRATION = 10.0
# Each of the games side by side should be followed by several more, which a better network plays.
FEWEST_MOVES_EACH, FEWEST_GAMES_EACH = 100, 8


class SelfPlay:
    """Each group of games has its own trees and generator, so the number of cores changes nothing."""

    def __init__(self, model: AlphaZero, budget: Budget) -> None:
        self._model, self._player = model, model._search_network().quick_copy()
        fewest = FEWEST_GAMES_EACH if budget.counts_episodes else FEWEST_MOVES_EACH
        n_games = min(int(model.n_games), max((budget.end - budget.first) // fewest, 1))
        sizes = [len(part) for part in np.array_split(range(n_games), math.ceil(n_games / TREES_PER_FOREST))]
        if sizes != list(map(len, model._games)):
            seeds = model._generator.integers(2**63, size=len(sizes))
            model._games = [
                GamesInPlay(model._game, size, np.random.default_rng(seed))
                for size, seed in zip(sizes, seeds, strict=True)
            ]
        settings = model._guidance()._replace(
            n_simulations=int(model.training_simulations),
            root_noise=float(model.root_noise),
            leaf_batch=1,
            wants_quickest_win=False,
        )
        encoder, n_nodes = encoder_of(model._game), settings.n_simulations + 1
        self._forests = [Forest(encoder, settings, size, n_nodes, MOVES_TO_REMEMBER) for size in sizes]

    def copy_weights(self, network: Network) -> None:
        self._player.load_state_dict(network.layers.state_dict())

    def play(self, pool: Executor, n_moves: int) -> Round:
        """A move in each game, or in the first `n_moves` of them."""
        moves = []
        for games, forest in zip(self._model._games, self._forests, strict=True):
            if n_moves > 0:
                moves.append(pool.submit(self._move, games, forest, n_moves))
            n_moves -= len(games)
        return joined([each.result() for each in moves])

    def _move(self, games: GamesInPlay, forest: Forest, n_moves: int) -> Round:
        model = self._model
        games.begin(model.opening_moves)
        legal = games.legal
        noise = games.generator.gamma(legal * (NOISE_CONCENTRATION / legal.sum(axis=1, keepdims=True)))
        forest.trees.noise[:] = noise / noise.sum(axis=1, keepdims=True)
        forest.grow(Evaluator(self._player), games.positions, legal)

        roots = _roots_of(forest, legal)
        logits = with_proofs(POLICY_TARGETS[model.policy_target](roots), roots)
        policies, actions = softmax(logits, axis=1), Softmax().sample(logits, None, games.generator)
        values = (policies * completed_values(roots)).sum(axis=1)
        return games.play(actions[:n_moves], policies[:n_moves], values[:n_moves], model.trace_decay)


def _roots_of(forest: Forest, legal: NDArray[np.bool_]) -> Roots:
    """A root's edges come first in its tree, in the order of their actions."""
    edges = forest.trees.edges[np.arange(len(legal))[:, None], np.maximum(legal.cumsum(axis=1) - 1, 0)]
    visits, values, proofs = (np.where(legal, edges[name], 0) for name in ("visits", "value", "proof"))
    outputs = forest.trees.root_outputs.astype(np.float64)
    logits = np.where(legal, outputs[:, :-1], -np.inf)
    return Roots(logits, visits.astype(np.float64), values, proofs, np.tanh(outputs[:, -1]))
