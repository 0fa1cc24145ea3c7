"""A table's latest update, as its equation and then with the numbers filled in."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.envs.vec_env import first_of
from rlnotes_agents.common.policies.greedy import legal_values
from rlnotes_agents.tabular.agent import TabularAgent
from rlnotes_agents.tabular.double_q_learning import DoubleQLearning
from rlnotes_agents.tabular.dyna_q import DynaQ
from rlnotes_agents.tabular.expected_sarsa import ExpectedSarsa
from rlnotes_agents.tabular.monte_carlo import MonteCarlo
from rlnotes_agents.tabular.n_step_sarsa import NStepSarsa
from rlnotes_agents.tabular.q_learning import QLearning
from rlnotes_agents.tabular.rules import NOT_CHOSEN, Agent, step_size
from rlnotes_agents.tabular.sarsa import Sarsa
from rlnotes_agents.tabular.sarsa_lambda import SarsaLambda
from rlnotes_envs.rendering.numbers import as_number

# Copying a larger table for every frame would hold up the learning.
MOST_ENTRIES = 500_000
_BEST, _TAKEN, _EXPECTED = "max Q(s',·)", "Q(s',a')", "Σ π(a'|s')·Q(s',a')"
_FUTURES = {
    QLearning.update: _BEST,
    DynaQ.update: _BEST,
    Sarsa.update: _TAKEN,
    SarsaLambda.update: _TAKEN,
    ExpectedSarsa.update: _EXPECTED,
}
_RETURNS = {
    MonteCarlo.update: "G is the return that followed",
    NStepSarsa.update: "G is the n-step return",
    DoubleQLearning.update: "the other table values s'",
}


class Equation(NamedTuple):
    rule: str
    numbers: str
    pair: tuple[int, int] | None = None


class TableSnapshot(NamedTuple):
    """The agent just before a step."""

    q: NDArray[np.float64]
    """For Double Q-learning, both tables."""
    state: int
    learning_rate: float
    epsilon: float
    mean_reward: float

    @classmethod
    def of(cls, model: TabularAgent, observation: Any) -> TableSnapshot | None:
        if model.q_table.size > MOST_ENTRIES:
            return None
        q = model.tables if isinstance(model, DoubleQLearning) else model.q_table[None]
        rate, state = (
            model.lr_schedule(model.learning_rate_progress_remaining),
            model.policy.rows.of_one(observation),
        )
        return cls(q.copy(), state, rate, model.exploration_rate, getattr(model, "mean_reward", 0.0))


def equation_of(model: TabularAgent, before: TableSnapshot, step: dict[str, Any]) -> Equation | None:
    """For the first environment's step, which a callback's locals describe. None if nothing was learned."""
    agent, s, a = step["agent"], before.state, int(step["actions"][0] - model.action_space.start)
    if (form := _FUTURES.get(model.update)) is None:
        return _from_change(model, agent, before)
    q, info, is_done = before.q[0], step["infos"][0], step["dones"][0]
    reached = model.policy.rows.of_one(info["terminal_observation"] if is_done else first_of(step["new_obs"]))
    values, legal = q[reached], agent.legal[reached]
    if is_done and not info["TimeLimit.truncated"]:
        future = 0.0
    elif form != _TAKEN:
        share = before.epsilon if form == _EXPECTED else 0
        future = (1 - share) * legal_values(values, legal).max() + share * values[legal].mean()
    elif is_done or agent.next_actions[0] == NOT_CHOSEN:
        return None  # That a′ has made way for the next episode's first action.
    else:
        future = values[agent.next_actions[0]]
    alpha, reward, old = step_size(agent, before.learning_rate, s, a), float(step["rewards"][0]), q[s, a]
    if getattr(model, "average_reward", False):
        target, rule = reward - before.mean_reward + future, f"r − mean r + {form}"
        numbers = f"{_text(reward)} − {_term(before.mean_reward)} + {_term(future)}"
    else:
        target, rule = reward + agent.gamma * future, f"r + γ·{form}"
        numbers = f"{_text(reward)} + {agent.gamma:g} × {_term(future)}"
    if model.update is SarsaLambda.update:
        return Equation(
            f"δ = {rule} − Q(s,a), and each Q += α·δ·trace",
            f"δ = {numbers} − {_term(old)} = {_text(target - old)}, "
            f"and {_pair(s, a)} is now {_text(agent.q[s, a])}",
            (s, a),
        )
    rule = f"Q(s,a) += α·({rule} − Q(s,a))" + (
        f", also on {model.planning_steps} remembered steps" if isinstance(model, DynaQ) else ""
    )
    return Equation(rule, _filled_in(s, a, old, alpha, numbers, old + alpha * (target - old)), (s, a))


def change_between(earlier: TableSnapshot, later: TableSnapshot) -> Equation | None:
    """For a rule that learns in bursts, which a frame's last step seldom catches."""
    changes = abs(later.q - earlier.q)
    table, s, a = map(int, np.unravel_index(changes.argmax(), changes.shape))
    if changes[table, s, a] == 0:
        return None
    return _plain_change(s, a, earlier.q[table, s, a], later.q[table, s, a])


def _plain_change(s: int, a: int, old: float, new: float) -> Equation:
    return Equation(
        "The largest recent change", f"{_pair(s, a)} went from {_text(old)} to {_text(new)}", (s, a)
    )


def _from_change(model: TabularAgent, agent: Agent, before: TableSnapshot) -> Equation | None:
    """Where the target is no function of one step, the largest change of an entry tells it."""
    after = model.tables if isinstance(model, DoubleQLearning) else model.q_table[None]
    changes = abs(after - before.q)
    if not changes.any():
        return None
    table, s, a = map(int, np.unravel_index(changes.argmax(), changes.shape))
    old, new, remark = before.q[table, s, a], after[table, s, a], _RETURNS.get(model.update)
    if remark is None or getattr(model, "every_visit", False) or model.n_envs > 1:
        return _plain_change(s, a, old, new)
    alpha = step_size(agent, before.learning_rate, s, a)
    return Equation(
        f"Q(s,a) += α·(G − Q(s,a)), where {remark}",
        _filled_in(s, a, old, alpha, _text(old + (new - old) / alpha), new),
        (s, a),
    )


def _filled_in(s: int, a: int, old: float, alpha: float, target: str, new: float) -> str:
    return f"{_pair(s, a)} = {_text(old)} + {as_number(alpha)} × ({target} − {_term(old)}) = {_text(new)}"


def _pair(state: int, action: int) -> str:
    return f"Q({state},{action})"


def _text(value: float) -> str:
    return as_number(value, 4)


def _term(value: float) -> str:
    return f"({_text(value)})" if value < 0 else _text(value)
