"""Search on a `FiniteMDP`: its simulator, and a graph in which a state has one node."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from rlnotes_agents.common.compiled.kernels import inlined, read_only
from rlnotes_agents.common.compiled.randomness import RandomState, as_uniform, random_bits
from rlnotes_agents.common.exact.bellman import NEARLY_UNDISCOUNTED
from rlnotes_agents.common.tables.rows import Rows
from rlnotes_agents.search.engine.compiling import part_of, with_methods
from rlnotes_agents.search.engine.tree import NO_NODE, ROOT, UNPROVEN, Tree
from rlnotes_envs import FiniteMDP, sampling

LONGEST_WALK, USUAL_WALK = 10_000, 1000
NEGLIGIBLE_DISCOUNT = 0.001
# An action that always ends the episode, for no more than another gives. Visits to it would be wasted.
PROVEN_NO_BETTER = -1

pick = inlined(sampling.pick)


def horizon_of(gamma: float, time_limit: int | None) -> int:
    fading = math.log(NEGLIGIBLE_DISCOUNT) / math.log(max(gamma, 1e-9)) if gamma < 1 else math.inf
    return math.ceil(min(fading, time_limit or USUAL_WALK, LONGEST_WALK))


class Dynamics(NamedTuple):
    """The arrays of a `FiniteMDP`, and γ."""

    offsets: NDArray[np.int64]
    probabilities: NDArray[np.float64]
    cumulative: NDArray[np.float64]
    next_states: NDArray[np.int32]
    rewards: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    legal: NDArray[np.bool_]
    discount: float


class _TaskState(NamedTuple):
    dynamics: Dynamics
    slots: NDArray[np.int64]
    state: NDArray[np.int64]
    actions: NDArray[np.int64]
    random_state: RandomState


@with_methods
class TaskSimulator(_TaskState):
    """The outcome of a step is the next state."""

    is_compiled = is_shipped = True

    def load(self, slot: int) -> None:
        self.state[0] = self.slots[slot]

    def save(self, slot: int) -> None:
        self.slots[slot] = self.state[0]

    def legal_actions(self) -> NDArray[np.int64]:
        return part_of(self.actions, 0, self.list_actions())

    def list_actions(self) -> int:
        legal, count = self.dynamics.legal[self.state[0]], 0
        for action in range(len(legal)):
            self.actions[count] = action
            count += legal[action]
        return count

    def random_action(self, uniform: float) -> int:
        actions = self.legal_actions()
        return actions[int(uniform * len(actions))]  # type: ignore[no-any-return]

    def step(self, action: int) -> tuple[float, float, int]:
        mdp, pair = self.dynamics, self.state[0] * len(self.actions) + action
        chance = as_uniform(random_bits(self.random_state))
        outcome = pick(mdp.cumulative, mdp.offsets[pair], mdp.offsets[pair + 1], chance)
        self.state[0] = mdp.next_states[outcome]
        return mdp.rewards[outcome], 0.0 if mdp.terminated[outcome] else mdp.discount, self.state[0]

    def rollout_features(self, action: int) -> tuple[int, bool, bool]:
        return self.state[0] * len(self.actions) + action, False, False


class PlainTaskSimulator(TaskSimulator):
    is_compiled = False


class StateValues(NamedTuple):
    dynamics: Dynamics
    node_of_state: NDArray[np.uint32]
    values: NDArray[np.float64]
    """NaN for a state that no simulation has reached."""
    turn: NDArray[np.int64]


@with_methods
class StateGraph(Tree):
    """A state has one node, however it is reached, and an edge's mean gives way to a Bellman backup.

    With a node for each path, or with means over all that was tried, a task's loops would keep the values
    far from the true ones (Keller and Helmert, 2013).
    """

    def child(self, edge: Any, outcome: int) -> int:
        return self.model.node_of_state[outcome]  # type: ignore[no-any-return]

    def link(self, edge: Any, node: int) -> None:
        self.model.node_of_state[self.nodes[node].outcome] = node

    def likeliest_child(self, node: int, edge: Any) -> int:
        state = likeliest_next_state(self.model.dynamics, self.nodes[node].outcome, edge.action)
        return NO_NODE if state is None else self.child(edge, state)

    def note_returns(self, at_leaf: float, at_root: float) -> None:
        model, last = self.model, self.steps[self.depth[0] - 1]
        leaf = model.node_of_state[last.outcome]
        if last.discount != 0 and (leaf == NO_NODE or self.nodes[leaf].visits == 0):
            model.values[last.outcome] = at_leaf
        for step in self.path()[::-1]:
            # What one path finds also changes the nodes beside it, so each of those gets its turn.
            model.turn[0] = model.turn[0] - 1 if model.turn[0] > ROOT else self.usage[0].n_nodes - 1
            self.back_up_bellman(model.turn[0])
            self.back_up_bellman(np.int64(step.node))  # type: ignore[arg-type]

    def back_up_bellman(self, node: int) -> None:
        """Q is the expectation over those outcomes that end the episode, or whose state has a value."""
        model, mdp, usage, state = self.model, self.model.dynamics, self.usage[0], self.nodes[node].outcome
        best = best_going_on = -np.inf
        for edge in self.edges_of(node):
            pair, total, chance, always_ends = state * mdp.legal.shape[1] + edge.action, 0.0, 0.0, True
            for outcome in range(mdp.offsets[pair], mdp.offsets[pair + 1] if edge.visits else 0):
                later = 0.0 if mdp.terminated[outcome] else model.values[mdp.next_states[outcome]]
                always_ends &= mdp.terminated[outcome]
                if not math.isnan(later):
                    total += mdp.probabilities[outcome] * (mdp.rewards[outcome] + mdp.discount * later)
                    chance += mdp.probabilities[outcome]
            if chance > 0:
                edge.value, edge.proof = total / chance, PROVEN_NO_BETTER if always_ends else UNPROVEN
                best, usage.lowest = max(best, edge.value), min(usage.lowest, edge.value)
                best_going_on = best_going_on if always_ends else max(best_going_on, edge.value)
        for edge in self.edges_of(node):
            edge.proof = UNPROVEN if edge.value > best_going_on else edge.proof
        if best > -np.inf:
            model.values[state], usage.highest = best, max(usage.highest, best)


class TaskProblem:
    usual_simulations, usual_exploration = 3000, 1.4

    def __init__(self, mdp: FiniteMDP, time_limit: int | None, gamma: float) -> None:
        self.mdp, self.n_actions, self.n_rollout_weights = mdp, mdp.n_actions, mdp.legal.size
        self.horizon = horizon_of(gamma, time_limit)
        self._settings = mdp, time_limit, gamma
        arrays = (read_only(getattr(mdp, name)) for name in Dynamics._fields[:-1])
        # At γ = 1, walking into a wall would tie with walking to the goal.
        self.dynamics = Dynamics._make([*arrays, min(float(gamma), NEARLY_UNDISCOUNTED)])

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy's arrays could be written to, and numba would compile for those anew."""
        return TaskProblem, self._settings

    def states_of(self, observation: Any) -> tuple[list[int], bool]:
        states = Rows(spaces.Discrete(self.mdp.n_states)).of(observation)
        return states.ravel().tolist(), states.ndim > 0

    def masks_of(self, states: Sequence[int]) -> NDArray[np.bool_]:
        return self.mdp.legal[list(states)]

    def seed_of(self, state: int) -> int:
        return state

    def new_slots(self, states: Sequence[int], n_slots: int = 0) -> NDArray[np.int64]:
        return np.array([*states, *[0] * (n_slots - len(states))], np.int64)

    def simulator(self, slots: NDArray[np.int64], compiled: bool, random_state: RandomState) -> TaskSimulator:
        state, actions = np.zeros(1, np.int64), np.empty(self.n_actions, np.int64)
        return (TaskSimulator if compiled else PlainTaskSimulator)(
            self.dynamics, slots, state, actions, random_state
        )

    def graph_from(self, tree: Tree, root_state: int) -> StateGraph:
        """A new tree's arrays, as a graph."""
        node_of_state, values = np.zeros(self.mdp.n_states, np.uint32), np.full(self.mdp.n_states, np.nan)
        node_of_state[root_state], tree.nodes[ROOT].outcome = ROOT, root_state
        model = StateValues(self.dynamics, node_of_state, values, np.zeros(1, np.int64))
        return StateGraph._make([*tree[:-1], model])


def likeliest_next_state(mdp: Dynamics, state: int, action: int) -> int | None:
    """None if the likeliest outcome is an end."""
    pair = state * mdp.legal.shape[1] + action
    outcome = mdp.offsets[pair] + mdp.probabilities[mdp.offsets[pair] : mdp.offsets[pair + 1]].argmax()
    return None if mdp.terminated[outcome] else int(mdp.next_states[outcome])
