"""What a search needs to know of a game or a task, as compiled functions with one shape for both.

A game is a task whose discount is −1: what is good for the next player is as bad for this one.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.compiled.kernels import inlined, read_only
from rlnotes_agents.common.compiled.randomness import RandomState, as_uniform, random_bits
from rlnotes_agents.search.compiled_games import CompiledGame
from rlnotes_agents.search.tree import NO_NODE, ROOT, Tree
from rlnotes_envs import FiniteMDP, sampling
from rlnotes_envs.games import ONGOING, WIN

pick = inlined(sampling.pick)


class Space(NamedTuple):
    """Each function first takes `model`, the data that it needs."""

    name: str
    is_shipped: bool
    n_actions: int
    options: Callable[..., int]
    """(model, first, second): something from which `allows` can tell the legal actions."""
    allows: Callable[..., bool]
    """(model, options, action)"""
    step: Callable[..., tuple[int, int, float, bool, int]]
    """(model, random_state, first, second, action): the next position, the reward, the end, the outcome."""
    node_after: Callable[..., int]
    """(model, edge, first): the node that this edge has led to, or NO_NODE."""
    link: Callable[..., None]
    """(model, edge, first, node)"""
    revalue: Callable[..., None]
    """(model, tree, move, discount, future): renew the edge's value, given what followed the move."""
    features: Callable[..., tuple[int, bool, bool]]
    """(model, first, second, action): for rollouts, an index, whether it wins, whether it blocks."""


@cache
def game_space(game: CompiledGame) -> Space:
    legal_moves, play, result = game.legal_moves, game.play, game.result

    def options(model: Any, mine: int, theirs: int) -> int:
        return legal_moves(mine, theirs)

    def allows(model: Any, moves: int, action: int) -> bool:
        return moves >> action & 1 != 0

    def step(
        model: Any, random_state: RandomState, mine: int, theirs: int, action: int
    ) -> tuple[int, int, float, bool, int]:
        mine, theirs = play(mine, theirs, np.int64(action))
        outcome = result(theirs, mine)
        return (
            np.int64(theirs),
            np.int64(mine),
            0.0 if outcome == ONGOING else -float(outcome),
            outcome != ONGOING,
            0,
        )  # type: ignore[return-value]

    def node_after(model: Any, edge: Any, mine: int) -> int:
        return edge.child  # type: ignore[no-any-return]

    def link(model: Any, edge: Any, mine: int, node: int) -> None:
        edge.child = node

    def revalue(model: Any, tree: Tree, move: Any, discount: float, future: float) -> None:
        edge = tree.edges[move.edge]
        edge.value += (move.reward + discount * future - edge.value) / edge.visits

    @inlined
    def wins(mine: int, theirs: int, action: int) -> bool:
        mine, theirs = play(mine, theirs, np.int64(action))
        return -result(theirs, mine) == WIN

    def features(model: Any, mine: int, theirs: int, action: int) -> tuple[int, bool, bool]:
        blocks = legal_moves(theirs, mine) >> action & 1 != 0 and wins(theirs, mine, action)
        return action, wins(mine, theirs, action), blocks

    functions: tuple[Callable[..., Any], ...] = (options, allows, step, node_after, link, revalue, features)
    return Space._make([game.name, game.is_shipped, game.n_actions, *map(inlined, functions)])


class TaskModel(NamedTuple):
    offsets: NDArray[np.int64]
    cumulative: NDArray[np.float64]
    next_states: NDArray[np.int32]
    rewards: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    legal: NDArray[np.bool_]
    node_of_state: NDArray[np.uint32]
    state_values: NDArray[np.float64]
    outcome_visits: NDArray[np.int64]
    turn: NDArray[np.int64]


def task_model(mdp: FiniteMDP, root_state: int) -> TaskModel:
    """For one search."""
    node_of_state = np.zeros(mdp.n_states, np.uint32)
    node_of_state[root_state] = ROOT
    fixed: list[Any] = [mdp.offsets, mdp.cumulative, mdp.next_states, mdp.rewards, mdp.terminated, mdp.legal]
    own = (node_of_state, np.zeros(mdp.n_states), np.zeros(len(mdp.rewards), np.int64), np.zeros(1, np.int64))
    return TaskModel._make([*map(read_only, fixed), *own])


@cache
def task_space(n_actions: int) -> Space:
    """A state has one node, however it is reached. With a node for each path, a task's loops would make the
    tree too large for its values ever to come near the true ones."""

    def options(model: TaskModel, state: int, _: int) -> int:
        return state

    def allows(model: TaskModel, state: int, action: int) -> bool:
        return model.legal[state, action]  # type: ignore[no-any-return]

    def step(
        model: TaskModel, random_state: RandomState, state: int, _: int, action: int
    ) -> tuple[Any, int, float, bool, int]:
        pair, chance = state * n_actions + action, as_uniform(random_bits(random_state))
        outcome = pick(model.cumulative, model.offsets[pair], model.offsets[pair + 1], chance)
        return (
            np.int64(model.next_states[outcome]),
            0,
            model.rewards[outcome],
            model.terminated[outcome],
            outcome,
        )

    def node_after(model: TaskModel, edge: Any, state: int) -> int:
        return model.node_of_state[state]  # type: ignore[no-any-return]

    def link(model: TaskModel, edge: Any, state: int, node: int) -> None:
        model.node_of_state[state] = node

    @inlined
    def refresh(model: TaskModel, tree: Tree, node: Any, discount: float) -> None:
        """An edge is a chance node: the mean over the outcomes drawn so far, each at its state's best."""
        best = -np.inf
        for index in range(node.first_edge, node.first_edge + node.n_edges):
            edge, total, count = tree.edges[index], 0.0, 0
            pair = node.first * n_actions + edge.action
            for outcome in range(model.offsets[pair], model.offsets[pair + 1]):
                later = 0.0 if model.terminated[outcome] else model.state_values[model.next_states[outcome]]
                total += model.outcome_visits[outcome] * (model.rewards[outcome] + discount * later)
                count += model.outcome_visits[outcome]
            if count:
                edge.value = total / count
                best, tree.bounds[0] = max(best, edge.value), min(tree.bounds[0], edge.value)
        if best > -np.inf:
            model.state_values[node.first], tree.bounds[1] = best, max(tree.bounds[1], best)

    def revalue(model: TaskModel, tree: Tree, move: Any, discount: float, future: float) -> None:
        reached = model.next_states[move.outcome]
        child = model.node_of_state[reached]
        if not model.terminated[move.outcome] and (child == NO_NODE or tree.nodes[child].visits == 0):
            model.state_values[reached] = future
        model.outcome_visits[move.outcome] += 1
        # What one path finds also changes the nodes beside it, so each of those gets its turn.
        model.turn[0] = model.turn[0] - 1 if model.turn[0] > ROOT else tree.sizes[0] - 1
        refresh(model, tree, tree.nodes[model.turn[0]], discount)
        refresh(model, tree, tree.nodes[move.node], discount)

    def features(model: TaskModel, state: int, _: int, action: int) -> tuple[int, bool, bool]:
        return state * n_actions + action, False, False

    functions: tuple[Callable[..., Any], ...] = (options, allows, step, node_after, link, revalue, features)
    return Space._make([f"task{n_actions}", True, n_actions, *map(inlined, functions)])
