import random as random_module
import re
from random import random

import numpy as np
import pytest
from numpy.random import rand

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


def test_a_rule_that_cannot_be_compiled_runs_as_python_and_says_why(capsys):
    seen = []

    def rule(agent, step):
        agent.q[0, 0] += len(step._asdict())
        seen.append(step.state)

    assert agent_with(rule, verbose=1).learn(3).q_table[0, 0] == 30
    assert len(seen) == 3
    assert re.search(
        r"in plain Python, because .*rule cannot be compiled.\n.*own_rules.py., line", capsys.readouterr().out
    )


def test_a_slip_in_a_rule_points_at_its_line(capsys):
    def rule(agent, step):
        agent.q[0, 0] = step.done

    with pytest.raises(AttributeError, match="done"):
        agent_with(rule, verbose=1).learn(1)
    line = rule.__code__.co_firstlineno + 1
    assert re.search(
        rf"line {line}\n.*step.done\nUnknown attribute 'done' of Step\n", capsys.readouterr().out
    )


def test_an_edit_of_one_of_our_rules_is_treated_as_a_users_rule(monkeypatch):
    def edited(agent, step):
        agent.q[step.action, step.state] += np.zeros(2).sum()

    edited.__module__ = QLearning.__module__
    monkeypatch.setattr(QLearning, "update", staticmethod(edited))
    with pytest.raises(IndexError):
        QLearning(env=CLIFF).learn(10)


def test_a_forgotten_staticmethod():
    with pytest.raises(TypeError, match="@staticmethod"):
        type("Own", (TabularAgent,), {"update": lambda agent, step: None})(env=MAZE).learn(1)


def test_a_rules_random_numbers_follow_the_seed_compiled_or_not(capsys):
    def rule(agent, step):
        for column, number in enumerate((uniform(agent), random(), rand(), np.random.random())):  # noqa: NPY002
            agent.q[0, column] += number

    def totals(seed, **settings):
        model = agent_with(rule, **settings)
        model.set_random_seed(seed)
        return [model.learn(1000).q_table[0].tolist() for _ in range(2)]

    before = random_module.getstate()
    first, second = totals(1, verbose=1)
    assert "compiled driver" in capsys.readouterr().out
    assert [first, second] == totals(1) == totals(1, compiled=False)
    assert first == pytest.approx([500] * 4, abs=40)
    assert len({*first, *totals(2)[0]}) == 8
    assert not np.isclose(np.multiply(first, 2), second).any()
    assert random_module.getstate() == before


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


def test_settings_that_cannot_be_compiled_are_named(capsys):
    model = agent_with(lambda agent, step: agent.q.fill(agent.settings["caution"]), verbose=1)
    model.rule_settings = lambda: {"caution": 1}
    assert model.learn(1).q_table.all()
    assert "because rule_settings() returns more than numbers" in capsys.readouterr().out
