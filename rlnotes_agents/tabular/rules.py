"""What an update rule is given, and the functions that it can call."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.compiled.kernels import checked
from rlnotes_agents.common.compiled.randomness import RandomState, as_index, as_uniform, random_bits

NOT_CHOSEN = 0xFFFFFFFF
# Unsigned, so that indexing needs no test for a negative number.
Index = np.uint32
# Signed, so that a difference can be negative. Made from an `Index`, it still needs no such test.
as_int = cast(Callable[[Any], int], np.int64)


class Agent(NamedTuple):
    """The agent, as compiled code sees it. Its tables are indexed by [state, action]."""

    q: NDArray[np.float64]
    legal: NDArray[np.bool_]
    visits: NDArray[np.int64]
    gamma: float
    settings: Any
    """What the class's `rule_settings` returns."""
    memory: Any
    """What the class's `rule_memory` returns."""
    by_visits: tuple[float, float, float]
    """For `step_size`. Zeros where visits don't count."""
    random_state: RandomState
    next_actions: NDArray[np.uint32]
    """For the drivers. A rule calls `next_action`."""
    model: Any
    """For the drivers. Where each pair has led, if that is needed to break ties."""
    has_masks: bool
    """False where every action is known to be legal."""


class Step(NamedTuple):
    """What has just happened in one of the environments. A state here is a row of the table."""

    env: int
    state: int
    action: int
    reward: float
    next_state: int
    terminated: bool
    """The task has ended, so the next state is worth nothing."""
    truncated: bool
    """Time has run out, but the next state keeps its value."""
    alpha: float
    """The step size for this state and action."""
    epsilon: float
    learning_rate: float
    """The step size by the schedule, which a seldom visited pair may exceed. See `step_size`."""


@checked
def best_value(agent: Agent, state: int) -> float:
    """max Q(state, ·), over the legal actions."""
    best = -np.inf
    for action in range(agent.q.shape[1]):
        best = max(best, _value_if_legal(agent, agent.q, state, action))
    return best


@checked
def is_legal(agent: Agent, state: int, action: int) -> bool:
    return not agent.has_masks or agent.legal[state, action]


@checked
def _value_if_legal(agent: Agent, q: NDArray[np.float64], state: int, action: int) -> float:
    value: float = q[state, action]
    return value if is_legal(agent, state, action) else -np.inf


@checked
def expected_value(agent: Agent, state: int, epsilon: float) -> float:
    """Σ π(a|state)·Q(state, a), for the ε-greedy policy π."""
    total, count = 0.0, 0
    for action in range(agent.q.shape[1]):
        total += agent.q[state, action] if is_legal(agent, state, action) else 0.0
        count += is_legal(agent, state, action)
    return (1 - epsilon) * best_value(agent, state) + epsilon / count * total


@checked
def next_action(agent: Agent, step: Step) -> int:
    """Choose the action in the next state now, before the update. It is the one that will be taken."""
    if agent.next_actions[step.env] == NOT_CHOSEN:
        agent.next_actions[step.env] = choose(agent, step.next_state, step.epsilon)
    return as_int(agent.next_actions[step.env])


@checked
def uniform(agent: Agent) -> float:
    """A number in [0, 1), from the generator that the agent's seed sets."""
    return as_uniform(random_bits(agent.random_state))


@checked
def step_size(agent: Agent, learning_rate: float, state: int, action: int, more_visits: float = 0.0) -> float:
    """α for any pair that has been visited. It falls from `first` to a half in `halving` visits."""
    first, least_halving, halving_per_rate = agent.by_visits
    if first == 0:
        return learning_rate
    halving = least_halving + halving_per_rate * learning_rate
    by_visits: float = first * halving / (halving + (agent.visits[state, action] - 1) + more_visits)
    return max(by_visits, learning_rate)


@checked
def choose(agent: Agent, state: int, epsilon: float) -> int:
    """An ε-greedy choice among the legal actions, with ties broken at random."""
    n_actions = agent.q.shape[1]
    bits = random_bits(agent.random_state)
    if as_uniform(bits) < epsilon:
        choice = as_int(as_index(bits, n_actions))
        if is_legal(agent, state, choice):
            return choice
        return _any_action_worth(agent, agent.q, state, -np.inf)
    return best_action(agent, agent.q, state)


@checked
def best_action(agent: Agent, q: NDArray[np.float64], state: int) -> int:
    """argmax q(state, ·) over the legal actions, with ties broken at random."""
    choice, best, runner_up = Index(0), -np.inf, -np.inf
    for action in range(agent.q.shape[1]):
        value = _value_if_legal(agent, q, state, action)
        choice = Index(action) if value > best else choice
        runner_up = max(runner_up, min(best, value))
        best = max(best, value)
    return as_int(choice) if best > runner_up else _any_action_worth(agent, q, state, best)


@checked
def _any_action_worth(agent: Agent, q: NDArray[np.float64], state: int, least: float) -> int:
    n_actions = agent.q.shape[1]
    count = 0
    for action in range(n_actions):
        count += is_legal(agent, state, action) & (q[state, action] >= least)
    wanted = as_index(random_bits(agent.random_state), count)
    # Counting, where stopping at the wanted action would be a branch that no processor can predict.
    seen, choice = 0, 0
    for action in range(n_actions - 1):
        seen += is_legal(agent, state, action) & (q[state, action] >= least)
        choice += seen <= wanted
    return as_int(Index(choice))
