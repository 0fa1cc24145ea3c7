import numpy as np
import pytest

from rlnotes_agents import QLearning, TabularAgent
from rlnotes_agents.tabular.rules import best_value, uniform
from tests.helpers import CLIFF, MAZE, both_drivers, callback_for

BONUS = 0.0


def agent_with(rule, env=MAZE, **settings):
    return type("Own", (TabularAgent,), {"update": staticmethod(rule)})(env=env, seed=0, **settings)


@both_drivers
def test_a_copied_rule_runs_as_the_original(driver):
    class Copy(TabularAgent):
        @staticmethod
        def update(agent, step):
            q, s, a = agent.q, step.state, step.action
            future = 0.0 if step.terminated else best_value(agent, step.next_state)
            q[s, a] += step.alpha * (step.reward + agent.gamma * future - q[s, a])

    own = Copy(env=CLIFF, seed=0).learn(3000, callback_for(driver))
    assert np.array_equal(own.q_table, QLearning(env=CLIFF, seed=0).learn(3000).q_table)


def test_a_rule_may_call_plain_helpers_and_make_arrays():
    def future(agent, step):
        return 0.0 if step.terminated else np.max(agent.q[step.next_state] + 0.0)

    def rule(agent, step):
        q, s, a = agent.q, step.state, step.action
        q[s, a] += step.alpha * (step.reward + agent.gamma * future(agent, step) - q[s, a])

    assert np.array_equal(
        agent_with(rule).learn(3000).q_table, QLearning(env=MAZE, seed=0).learn(3000).q_table
    )


def test_a_changed_constant_is_never_run_stale(monkeypatch):
    def rule(agent, step):
        agent.q[0, 0] = BONUS + extra[0]

    extra = np.zeros(1)
    assert agent_with(rule).learn(1).q_table[0, 0] == 0
    monkeypatch.setitem(globals(), "BONUS", 5.0)
    assert agent_with(rule).learn(1).q_table[0, 0] == 5
    extra[0] = 1
    assert agent_with(rule).learn(1).q_table[0, 0] == 6


@both_drivers
def test_an_index_out_of_range_is_an_error(driver):
    def swapped(agent, step):
        agent.q[step.action, step.state] += 1

    with pytest.raises(IndexError):
        agent_with(swapped, CLIFF).learn(10, callback_for(driver))


def test_a_rule_that_cannot_be_compiled_points_at_its_line():
    def rule(agent, step):
        agent.q[0, 0] = step.done

    line = rule.__code__.co_firstlineno + 1
    with pytest.raises(
        TypeError, match=rf"test_own_rules.py., line {line}\n.*step.done\nUnknown attribute 'done' of Step\n"
    ):
        agent_with(rule).learn(1)


def test_a_forgotten_staticmethod():
    with pytest.raises(TypeError, match="@staticmethod"):
        type("Own", (TabularAgent,), {"update": lambda agent, step: None})(env=MAZE).learn(1)


def test_a_rules_random_numbers_follow_the_seed():
    def unseeded(agent, step):
        agent.q[0, 0] = np.random.random()  # noqa: NPY002

    def seeded(agent, step):
        agent.q[0, 0] += uniform(agent)

    with pytest.raises(TypeError, match="uniform"):
        agent_with(unseeded).learn(1)
    totals = [agent_with(seeded).learn(10_000).q_table[0, 0] for _ in range(2)]
    assert totals[0] == totals[1] == pytest.approx(5000, abs=100)


def test_uncompiled_a_rule_is_ordinary_python():
    seen = []
    agent_with(lambda agent, step: seen.append(step._asdict()), compiled=False).learn(3)
    assert [step["reward"] for step in seen] == [0, 0, 0]


@pytest.mark.parametrize("compiled", [True, False])
def test_a_difference_of_states_can_be_negative(compiled):
    def rule(agent, step):
        agent.q[0, 0] = min(agent.q[0, 0], step.next_state - step.state)

    assert agent_with(rule, epsilon=1, compiled=compiled).learn(200).q_table[0, 0] == -4


def test_an_index_given_to_a_helper_is_checked_too():
    with pytest.raises(IndexError):
        agent_with(lambda agent, step: best_value(agent, step.next_state + 16)).learn(10)


def test_settings_that_cannot_be_compiled_are_named():
    model = agent_with(lambda agent, step: None)
    model.rule_settings = lambda: {"caution": 1}
    with pytest.raises(TypeError, match=r"rule_settings\(\) must return a tuple"):
        model.learn(1)
