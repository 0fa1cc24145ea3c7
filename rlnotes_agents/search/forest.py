"""Searches that run side by side, so that one call of the network serves them all."""

import math
import time
from collections.abc import Callable
from threading import Event

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rlnotes_agents.common.memory import check_memory
from rlnotes_agents.search.guided import ENTRY, SEARCH, WAITING_LEAF, Evaluations, Trees, advance_for, tree_at
from rlnotes_agents.search.inputs import Encoder
from rlnotes_agents.search.puct import Guidance
from rlnotes_agents.search.results import SearchResult, result_at
from rlnotes_agents.search.rollouts import Rollouts, rollouts_with
from rlnotes_agents.search.tree import GUIDED_EDGE, MOVE, NODE, ROOT, bytes_per_node

TREES_PER_FOREST = 256
MOST_REMEMBERED = 2**18
# torch prepares a product anew for each size of batch, so large batches come in few sizes.
ROWS_PER_SIZE = 16

Evaluator = Callable[[NDArray[np.float32]], NDArray[np.float32]]


class Forest:
    """:param lifetime: For how many calls of `grow` an output of the network may be used again."""

    def __init__(
        self, encoder: Encoder, settings: Guidance, n_trees: int, n_nodes: int, lifetime: int = 1
    ) -> None:
        game, self._settings, self._advance = encoder.game, settings, advance_for(encoder)
        n_actions, slots = game.n_actions, (n_trees, settings.leaf_batch)
        check_memory(
            "The tree", n_trees * n_nodes * bytes_per_node(n_actions, GUIDED_EDGE), "Lower max_megabytes."
        )
        self.trees = Trees(
            searches=np.zeros(n_trees, SEARCH),
            nodes=np.empty((n_trees, ROOT + n_nodes), NODE),
            edges=np.empty((n_trees, n_nodes * n_actions), GUIDED_EDGE),
            sizes=np.empty((n_trees, 2), np.int64),
            leaves=np.empty(slots, WAITING_LEAF),
            leaf_outputs=np.empty((*slots, n_actions + 1), np.float32),
            paths=np.empty((*slots, game.longest_game), MOVE),
            noise=np.zeros((n_trees, n_actions)),
            root_outputs=np.empty((n_trees, n_actions + 1), np.float32),
            bounds=np.zeros(2),
        )
        n_rows = math.prod(slots)
        n_entries = min(1 << (2 * n_trees * settings.n_simulations * lifetime).bit_length(), MOST_REMEMBERED)
        self._known = Evaluations(
            inputs=np.zeros((n_rows, encoder.n_inputs), np.float32),
            outputs=np.empty((n_rows, n_actions + 1), np.float32),
            entries=np.zeros(n_entries, ENTRY),
            remembered=np.empty((n_entries, n_actions + 1), np.float32),
            now=0,
            lifetime=lifetime,
        )
        self._uniform = rollouts_with(np.zeros(0), n_actions)

    def grow(
        self,
        evaluate: Evaluator,
        positions: ArrayLike,
        legal: NDArray[np.bool_],
        random_states: ArrayLike = 0,
        rollouts: Rollouts | None = None,
        seconds: float | None = None,
        stop: Event | None = None,
    ) -> None:
        """Search each position with a new tree."""
        searches, deadline = self.trees.searches, math.inf
        searches["position"], searches["moves"] = positions, legal @ (1 << np.arange(legal.shape[1]))
        searches["random_state"], searches["n_simulations"], searches["n_waiting"] = random_states, 0, 0
        self.trees.sizes[:] = ROOT, 0
        known = self._known = self._known._replace(now=self._known.now + 1)
        settings = self._settings
        while not (stop and stop.is_set()):
            n_rows, are_over = self._advance(self.trees, known, settings, rollouts or self._uniform)
            if are_over:
                return
            if n_rows:
                n_rows += -n_rows % ROWS_PER_SIZE if n_rows > ROWS_PER_SIZE else 0
                known.outputs[:n_rows] = evaluate(known.inputs[:n_rows])
            if seconds is not None:
                # The clock starts after the first call, which may have had to compile.
                deadline = min(deadline, time.perf_counter() + seconds)
                if time.perf_counter() > deadline:
                    settings = settings._replace(n_simulations=min(settings.n_simulations, 1))

    def result(self, index: int) -> SearchResult:
        n_actions = self.trees.noise.shape[1]
        found = result_at(tree_at(self.trees, index, 0), ROOT, n_actions, by_value=False)
        assert found is not None
        return found
