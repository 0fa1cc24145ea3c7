"""One search, a simulation after another, in slices that are short enough for Ctrl-C and a deadline."""

import math
import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.base_agent import BLOCK_SECONDS
from rlnotes_agents.search.agent import SearchAgent
from rlnotes_agents.search.engine.compiling import compilable_steps, kernel_for
from rlnotes_agents.search.engine.environments import EnvironmentProblem
from rlnotes_agents.search.engine.results import Query
from rlnotes_agents.search.engine.rollout_policy import rollout_policy_with
from rlnotes_agents.search.engine.tasks import TaskProblem
from rlnotes_agents.search.engine.tree import ROOT, Tree, new_tree, room_for

# A simulation costs at most about its horizon times the number of actions.
FIRST_WORK = 100_000


def grow_tree(
    agent: SearchAgent,
    query: Query,
    simulate: Callable[..., int],
    edge: np.dtype[Any],
    settings: Any,
    rollout_weights: NDArray[np.float64],
    n_simulations: int,
    max_megabytes: float,
) -> Tree:
    """:param simulate: (tree, simulator, rollout policy, settings, random state, n) runs n simulations."""
    problem, subtree = agent.problem, query.subtree
    n_kept = subtree.n_nodes if subtree and subtree.fits(edge, query.legal) else 0
    n_nodes = problem.mdp.n_states if isinstance(problem, TaskProblem) else n_kept + n_simulations + 1
    room = room_for(min(n_nodes, n_kept + n_simulations + 1), problem.n_actions, edge, max_megabytes)
    tree = new_tree(query.legal.nonzero()[0].tolist(), room, edge, problem.horizon)
    if isinstance(problem, TaskProblem):
        tree = problem.graph_from(tree, query.state)
    elif subtree and n_kept:
        subtree.copy_to(tree, query.legal, min(n_kept, room[0] - ROOT), agent.compiled)

    simulator = problem.simulator(problem.new_slots([query.state]), agent.compiled, query.random_state)
    policy = rollout_policy_with(rollout_weights, problem.n_actions)
    arguments = (tree, simulator, policy, settings, query.random_state)
    if steps := compilable_steps(simulator, agent.verbose, (simulate, (*arguments, 0))):
        simulate = kernel_for(simulator, steps[0].function, steps)
    if agent.seconds is not None:
        simulate(*arguments, 0)  # Compiling is no part of the time to think.
    is_environment = isinstance(problem, EnvironmentProblem)
    with (
        query.state.copies.own_random_numbers(int(query.random_state[0])) if is_environment else nullcontext()
    ):
        first_slice = (
            1 if agent.seconds is not None else max(FIRST_WORK // (problem.horizon * problem.n_actions), 4)
        )
        in_slices(
            lambda n: simulate(*arguments, n), n_simulations, deadline_after(agent.seconds), first_slice
        )
    return tree


def deadline_after(seconds: float | None) -> float:
    return math.inf if seconds is None else time.perf_counter() + seconds


def in_slices(work: Callable[[int], int], amount: int, deadline: float, first_slice: int) -> bool:
    """Whether the work came to its end in time. `work(n)` does n units, or fewer if it finishes."""
    size = first_slice
    while amount > 0:
        size, started = min(size, amount), time.perf_counter()
        if work(size) < size:
            return True
        amount, now = amount - size, time.perf_counter()
        if now >= deadline:
            return amount == 0
        seconds = min(BLOCK_SECONDS, deadline - now)
        size = max(int(size * min(seconds / max(now - started, 1e-9), 64)), 1)
    return True
