"""Searches side by side. Each runs until it must wait for the network, so that one call serves them all."""

import math
import time
from collections.abc import Callable
from functools import cache
from threading import Event
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.compiled.graphs.capture import CapturedForward
from rlnotes_agents.common.compiled.kernels import inlined, kernel, record_type
from rlnotes_agents.search.engine.compiling import compilable_steps, kernel_for
from rlnotes_agents.search.engine.evaluator import Evaluator, run_at, runner_address
from rlnotes_agents.search.engine.games import GameProblem
from rlnotes_agents.search.engine.results import SearchResult, result_at
from rlnotes_agents.search.engine.rollout_policy import RolloutPolicy
from rlnotes_agents.search.engine.simulator import Simulator, copy_into
from rlnotes_agents.search.engine.tree import (
    NO_NODE,
    PATH_STEP,
    ROOT,
    Tree,
    copy_subtree,
    restrict_root,
    tree_arrays,
)

# A tree whose leaves need no network would otherwise never give Ctrl-C a turn.
SIMULATIONS_PER_CALL = 200
MOST_BYTES_REMEMBERED = 2**24
# torch prepares a product anew for each size of batch, so large batches come in few sizes.
ROWS_PER_SIZE = 16

PROGRESS = record_type(("n_simulations", "i8"), ("n_waiting", "i8"))
WAITING_LEAF = record_type(("row", "i8"), ("key", "u8"))
NO_ROW = -1


class SearchSteps(NamedTuple):
    """An algorithm's part of a simulation, before and after the network has seen its leaf."""

    edge: np.dtype[Any]
    select: Callable[..., None]
    """(tree, simulator, settings)"""
    finish: Callable[..., None]
    """(tree, simulator, rollout policy, settings, random state, the network's logits and value)"""
    settings: Any
    rollout_policy: RolloutPolicy


class Trees(NamedTuple):
    """Each array but the blank edge has a row for each tree, and the last four one for each of its leaves."""

    nodes: NDArray[Any]
    edges: NDArray[Any]
    blank_edge: NDArray[Any]
    usage: NDArray[Any]
    progress: NDArray[Any]
    random_states: NDArray[np.uint64]
    steps: NDArray[Any]
    depths: NDArray[np.int64]
    leaves: NDArray[Any]
    leaf_outputs: NDArray[np.float32]


class Evaluations(NamedTuple):
    """The network's batch, and a table of its earlier outputs, under a hash of their inputs."""

    inputs: NDArray[np.float32]
    outputs: NDArray[np.float32]
    hash_factors: NDArray[np.uint64]
    keys: NDArray[np.uint64]
    remembered: NDArray[np.float32]
    instructions: NDArray[np.int64]
    runner: int = 0
    """Unless 0, where the function is that gets from the inputs to the outputs by those instructions."""


class Stopping(NamedTuple):
    n_simulations: int
    solve: bool
    wants_quickest_win: bool


@inlined
def tree_at(trees: Trees, index: int, leaf: int) -> Tree:
    nodes, edges, usage = trees.nodes[index], trees.edges[index], trees.usage[index]
    return Tree(
        nodes, edges, trees.blank_edge, usage, trees.steps[index, leaf], trees.depths[index, leaf], ()
    )


class BatchedSearch:
    """:param slots: The roots' states come first. Then each tree needs `leaf_batch` slots for its leaves."""

    def __init__(
        self,
        problem: GameProblem,
        steps: SearchSteps,
        slots: NDArray[Any],
        leaf_batch: int,
        room: tuple[int, int],
        n_remembered: int,
        compiled: bool,
        verbose: int,
    ) -> None:
        n_trees, self._n_actions = len(slots) // (1 + leaf_batch), problem.n_actions
        leaves, n_outputs = (n_trees, leaf_batch), problem.n_actions + 1
        self.trees = trees = Trees._make(
            [
                *tree_arrays((n_trees,), room, steps.edge),
                np.zeros(n_trees, PROGRESS),
                np.zeros((n_trees, 2), np.uint64),
                np.empty((*leaves, min(problem.horizon, room[0])), PATH_STEP),
                np.zeros((*leaves, 1), np.int64),
                np.empty(leaves, WAITING_LEAF),
                np.zeros((*leaves, n_outputs), np.float32),
            ]
        )
        simulator, tree = problem.simulator(slots, compiled), tree_at(trees, 0, 0)
        self._policy = policy = steps.rollout_policy._replace(totals=np.empty(problem.n_actions))
        for_finish = (
            tree,
            simulator,
            policy,
            steps.settings,
            trees.random_states[0],
            trees.leaf_outputs[0, 0],
        )
        found = compilable_steps(
            simulator, verbose, (steps.select, (tree, simulator, steps.settings)), (steps.finish, for_finish)
        )
        if found:
            advance = _advance_with(*(each.function for each in found))
            self._advance = kernel_for(simulator, advance, found)
        else:
            self._advance = _advance_with(steps.select, steps.finish)
        self._simulator, self._settings, self._is_compiled = simulator, steps.settings, bool(found)

        # The table changes no result. In Python, hashing would cost more than the network does.
        n_entries = 1 << min(2 * n_remembered, MOST_BYTES_REMEMBERED // (4 * n_outputs)).bit_length()
        n_rows = -(-n_trees * leaf_batch // ROWS_PER_SIZE) * ROWS_PER_SIZE
        self._evaluations = Evaluations(
            np.zeros((n_rows, problem.n_inputs), np.float32),
            np.empty((n_rows, n_outputs), np.float32),
            _hash_factors(problem.n_inputs),
            np.zeros(n_entries if found else 0, np.uint64),
            np.empty((n_entries, n_outputs), np.float32),
            np.empty((0, 0), np.int64),
        )

    def use_captured(self, program: CapturedForward | None) -> None:
        """For a single tree, whose batches are so small that a call of torch would be most of the work."""
        if self._is_compiled and program is not None and program.instructions is not None:
            [inputs], [outputs] = program.inputs, program.outputs
            self._evaluations = self._evaluations._replace(
                inputs=inputs, outputs=outputs, instructions=program.instructions, runner=runner_address()
            )

    def begin(self, evaluate: Evaluator, legal: NDArray[np.bool_]) -> None:
        """Give each empty tree its root, and leave every root only the edges that `legal` allows."""
        self._evaluations.keys[:] = 0
        self.simulate(evaluate, Stopping(0, False, False))
        (_compiled_restrict_roots if self._is_compiled else _restrict_roots)(self.trees, legal)

    def simulate(
        self, evaluate: Evaluator, stopping: Stopping, seconds: float | None = None, stop: Event | None = None
    ) -> None:
        batch, deadline = self._evaluations, math.inf if seconds is None else time.perf_counter() + seconds
        self.trees.progress["n_simulations"] = 0
        while not (stop and stop.is_set()):
            n_rows, are_over = self._advance(
                self.trees, batch, self._simulator, self._policy, self._settings, stopping
            )
            if are_over:
                return
            if n_rows:
                rows = slice(n_rows + (-n_rows % ROWS_PER_SIZE if n_rows > ROWS_PER_SIZE else 0))
                batch.outputs[rows] = evaluate(batch.inputs[rows])[:, : batch.outputs.shape[1]]
            if seconds is not None and time.perf_counter() > deadline:
                stopping = stopping._replace(n_simulations=min(stopping.n_simulations, 1))

    def root_edges(self, legal: NDArray[np.bool_]) -> NDArray[Any]:
        """A copy, with a row for each tree and an entry for each action. An illegal action's is all 0."""
        edges = np.zeros(legal.shape, self.trees.edges.dtype)
        edges[legal] = self.trees.edges[_places_of(legal)]
        return edges

    def root_values(self) -> NDArray[np.float64]:
        """The network's own."""
        return self.trees.nodes["value"][:, ROOT]

    def set_root_priors(self, legal: NDArray[np.bool_], priors: NDArray[np.float64]) -> None:
        self.trees.edges["prior"][_places_of(legal)] = priors[legal]

    def keep_subtrees(self, actions: NDArray[np.int64], most_nodes: int) -> None:
        """The first trees move on, each to what lies below its action. After −1, or an end, nothing does."""
        new_places = np.empty(self.trees.nodes.shape[1], np.uint32)
        keep = _compiled_keep_subtrees if self._is_compiled else _keep_subtrees
        keep(self.trees, np.ascontiguousarray(actions, np.int64), most_nodes, new_places)

    def result(self, index: int) -> SearchResult:
        return result_at(tree_at(self.trees, index, 0), ROOT, self._n_actions, by_value=False)


def _places_of(legal: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """A root's edges come first in its tree, in the order of their actions."""
    return legal.nonzero()[0], (legal.cumsum(axis=1) - 1)[legal]


@cache
def _advance_with(
    select: Callable[..., None], finish: Callable[..., None]
) -> Callable[..., tuple[int, bool]]:
    @inlined
    def advance(
        trees: Trees,
        batch: Evaluations,
        simulator: Simulator,
        policy: RolloutPolicy,
        settings: Any,
        stopping: Stopping,
    ) -> tuple[int, bool]:
        """Returns how many rows of inputs now wait for the network, and whether all searches are over.

        A remembered leaf waits for the rest of its batch too, so that no tree depends on what others found.
        """
        n_trees, leaf_batch = trees.leaves.shape
        n_rows, are_over = 0, True
        for index in range(n_trees):
            progress, first_row, first_slot = trees.progress[index], n_rows, n_trees + index * leaf_batch
            pause_at = progress.n_simulations + SIMULATIONS_PER_CALL
            while n_rows == first_row and progress.n_simulations <= pause_at:
                for leaf in range(progress.n_waiting):
                    tree, outputs = tree_at(trees, index, leaf), trees.leaf_outputs[index, leaf]
                    _collect(batch, trees.leaves[index, leaf], outputs)
                    if not tree.is_at_an_end():
                        simulator.load(first_slot + leaf)
                    finish(tree, simulator, policy, settings, trees.random_states[index], outputs)
                progress.n_waiting = 0
                has_root = trees.usage[index, 0].n_nodes > ROOT
                for leaf in range(leaf_batch if has_root else 1):
                    tree = tree_at(trees, index, leaf)
                    if has_root and _is_over(tree, progress, stopping):
                        break
                    simulator.load(index)
                    tree.begin_path()
                    if has_root:
                        select(tree, simulator, settings)
                        progress.n_simulations += 1
                    trees.leaves[index, leaf].row = NO_ROW
                    if not tree.is_at_an_end():
                        simulator.save(first_slot + leaf)
                        simulator.encode(batch.inputs[n_rows])
                        n_rows += _ask(
                            batch, n_rows, trees.leaves[index, leaf], trees.leaf_outputs[index, leaf]
                        )
                    progress.n_waiting += 1
                if progress.n_waiting == 0:
                    break
                if n_rows and batch.runner and run_at(batch.runner, batch.instructions):
                    n_rows *= not math.isfinite(batch.outputs[:n_rows].sum())  # Torch then names the cause.
            are_over &= progress.n_waiting == 0
        return n_rows, are_over

    return advance


@inlined
def _is_over(tree: Tree, progress: Any, stopping: Stopping) -> bool:
    is_solved = stopping.solve and tree.is_solved(stopping.wants_quickest_win)
    return is_solved or progress.n_simulations >= stopping.n_simulations


@inlined
def _ask(batch: Evaluations, row: int, leaf: Any, outputs: NDArray[np.float32]) -> int:
    """Find the outputs for a row of inputs in the table, or else wait for them. Returns the rows taken."""
    if len(batch.keys):
        words, key = batch.inputs[row].view(np.uint32), np.uint64(1)
        for index in range(len(words)):
            key += np.uint64(words[index] ^ (words[index] >> np.uint32(23))) * batch.hash_factors[index]
        leaf.key = key
        if batch.keys[_entry_of(batch, key)] == key:
            copy_into(outputs, batch.remembered[_entry_of(batch, key)])
            return 0
    leaf.row = row
    return 1


@inlined
def _collect(batch: Evaluations, leaf: Any, outputs: NDArray[np.float32]) -> None:
    if leaf.row != NO_ROW:
        copy_into(outputs, batch.outputs[leaf.row])
        if len(batch.keys):
            batch.keys[_entry_of(batch, leaf.key)] = leaf.key
            copy_into(batch.remembered[_entry_of(batch, leaf.key)], outputs)


@inlined
def _entry_of(batch: Evaluations, key: np.uint64) -> np.uint64:
    return (key >> np.uint64(32)) & np.uint64(len(batch.keys) - 1)


@cache
def _hash_factors(n_inputs: int) -> NDArray[np.uint64]:
    return np.random.default_rng(0).integers(2**64, size=n_inputs, dtype=np.uint64)


def _restrict_roots(trees: Trees, legal: NDArray[np.bool_]) -> None:
    for index in range(len(legal)):
        restrict_root(tree_at(trees, index, 0), legal[index])


def _keep_subtrees(trees: Trees, actions: NDArray[np.int64], most_nodes: int, new_places: Any) -> None:
    for index in range(len(actions)):
        tree, child = tree_at(trees, index, 0), NO_NODE
        for edge in tree.edges_of(ROOT):
            child = np.int64(edge.child) if edge.action == actions[index] else child  # type: ignore[assignment]
        copy_subtree(tree, child, tree, most_nodes, new_places)


_compiled_restrict_roots, _compiled_keep_subtrees = kernel(_restrict_roots), kernel(_keep_subtrees)
