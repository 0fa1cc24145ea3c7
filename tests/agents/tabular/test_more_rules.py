"""Monte Carlo, n steps, two tables, a learned model, and the mean reward."""

from operator import attrgetter

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor

from rlnotes_agents import (
    CheckpointError,
    DoubleQLearning,
    DynaQ,
    ExpectedSarsa,
    MonteCarlo,
    NStepSarsa,
    QLearning,
    Sarsa,
    SarsaLambda,
    evaluate_exact,
    optimal_action_values,
    policy_action_values,
)
from rlnotes_agents.tabular.monte_carlo import LONGEST_EPISODE
from tests.helpers import (
    CLIFF,
    GRID,
    MAZE,
    TABULAR_AGENTS,
    Recorder,
    both_drivers,
    callback_for,
    random_mdps,
    task,
)

ACCESS, BLACKJACK = "rlnotes/AccessControl-v0", "rlnotes/Blackjack-v0"
FIRST_ONLY = [[True, False]]


def line(rewards, states=None, time_limit=None):
    """A walk with no choice, on which `states` is what the agent sees."""
    last = len(rewards) - 1
    table = [[[(1, step + 1, reward, step == last)]] * 2 for step, reward in enumerate(rewards)]
    table.append([[(1, last + 1, 0, True)]] * 2)
    return task(table, time_limit, legal=FIRST_ONLY * len(table), observations=states)


@both_drivers
@pytest.mark.parametrize(("every_visit", "expected"), [(False, -3), (True, -2.5)])
def test_first_and_every_visit(driver, every_visit, expected):
    env = line([-1, -1, -1], [0, 0, 1, 2])
    model = MonteCarlo(env=env, learning_rate="1/n", gamma=1, every_visit=every_visit, initial_q=7)
    assert model.learn(total_episodes=3, callback=callback_for(driver)).q_table[:2, 0] == pytest.approx(
        [expected, -1]
    )
    assert model.visits[0, 0] == (6 if every_visit else 3)


@both_drivers
def test_at_a_time_limit_a_return_ends_in_the_table(driver):
    model = MonteCarlo(env=line([1, 2, 3], time_limit=2), gamma=0.5, initial_q=8)
    model.learn(total_episodes=1, callback=callback_for(driver))
    assert model.q_table[:2, 0].tolist() == [1 + 0.5 * 2 + 0.25 * 8, 2 + 0.5 * 8]


def test_an_endless_episode_is_cut():
    model = MonteCarlo(env=task([[[(1, 0, 1, False)]] * 2], legal=FIRST_ONLY), gamma=0.9)
    assert model.learn(LONGEST_EPISODE * 2.5).q_table[0, 0] == pytest.approx(10)


@pytest.mark.parametrize("env_id", [CLIFF, "FrozenLake-v1"])
def test_exploring_starts_try_every_pair_that_can_come_up_on_both_drivers(env_id):
    def trained(callback):
        venv = make_vec_env(env_id, 2, env_kwargs={"max_episode_steps": 1})
        return MonteCarlo(env=venv, exploring_starts=True, epsilon=0, seed=0).learn(3000, callback)

    compiled, stepwise = trained(None), trained(Recorder())
    assert np.array_equal(compiled.q_table, stepwise.q_table)
    assert np.count_nonzero(compiled.visits) == 4 * (37 if env_id == CLIFF else 11)
    with pytest.raises(ValueError, match="exploring_starts needs a task with a model"):
        MonteCarlo(env="Blackjack-v1", exploring_starts=True).learn(1)


def test_monte_carlo_learns_blackjack():
    model = MonteCarlo(env=BLACKJACK, seed=0).learn(total_episodes=1e6)
    assert evaluate_exact(model).episode_return >= -0.05


def test_monte_carlo_learns_gymnasiums_blackjack():
    model = MonteCarlo(env="Blackjack-v1", seed=0).learn(total_episodes=20_000)
    # A random player loses about 0.39 a hand.
    assert model.history.returns[-8000:].mean() > -0.17
    assert model.predict(([20, 11], [10, 10], [0, 0]), deterministic=True)[0].tolist() == [0, 1]


@both_drivers
@pytest.mark.parametrize(("time_limit", "expected"), [(None, [4, 5.5, 5, 4]), (3, [4, 5.5, 7, 8])])
def test_n_step_returns_and_their_tail(driver, time_limit, expected):
    model = NStepSarsa(
        env=line([1, 2, 3, 4], None, time_limit), n_steps=2, gamma=0.5, initial_q=8, learning_rate=1
    )
    assert model.learn(total_episodes=1, callback=callback_for(driver)).q_table[:4, 0].tolist() == expected


@pytest.mark.parametrize(
    ("agent_class", "own", "twin"),
    [(NStepSarsa, {"n_steps": 1}, Sarsa), (DynaQ, {"planning_steps": 0}, QLearning)],
)
def test_the_smallest_setting_gives_the_one_step_rule(agent_class, own, twin, monkeypatch):
    monkeypatch.setattr(agent_class, "auto_schedule", twin.auto_schedule)

    def trained(kind, **settings):
        return kind(env=gym.make(GRID, slip=0.2, max_episode_steps=20), seed=3, **settings).learn(20_000)

    assert np.array_equal(trained(agent_class, **own).q_table, trained(twin).q_table)


@both_drivers
def test_expected_sarsas_target(driver):
    env = task([[[(1, 1, 1, False)]] * 4] * 2, 1, legal=[[1, 0, 0, 0], [1, 1, 1, 0]])
    model = ExpectedSarsa(
        env=env, initial_q=[[0] * 4, [3, 6, 9, 50]], epsilon=0.3, gamma=0.5, learning_rate=1
    )
    assert model.learn(1, callback_for(driver)).q_table[0, 0] == pytest.approx(1 + 0.5 * (0.7 * 9 + 0.3 * 6))


def test_one_table_chooses_and_the_other_values():
    outcomes = set()
    for seed in range(12):
        env = task([[[(1, 1, 0, False)]] * 2] * 2, 1, legal=[[1, 0], [1, 1]])
        model = DoubleQLearning(env=env, initial_q=[[0, 0], [5.5, 3.5]], gamma=1, learning_rate=1, seed=seed)
        model.tables[:, 1] = [[1, 5], [10, 2]]
        outcomes.add(tuple(model.learn(1).tables[:, 0, 0]))
    assert outcomes == {(2, 0), (0, 1)}


def test_planning_finds_the_way_in_far_fewer_steps():
    def steps(n):
        arguments = {"planning_steps": n, "learning_rate": 0.1, "epsilon": 0.1, "gamma": 0.95}
        models = [DynaQ(env="rlnotes/DynaMaze-v0", seed=seed, **arguments) for seed in range(10)]
        return np.mean([model.learn(total_episodes=6).history.lengths[3:] for model in models])

    assert steps(50) < 25 < 100 < steps(0)


def test_dyna_q_remembers_how_often_each_outcome_came_also_in_its_checkpoint():
    table = [[[(0.25, 1, 8, True), (0.75, 2, 0, True)]] * 2, [], []]
    model = DynaQ(env=task(table, legal=FIRST_ONLY * 3), learning_rate=0, seed=0).learn(2000)
    model.save("dyna")
    loaded = DynaQ.load("dyna", task(table, legal=FIRST_ONLY * 3), learning_rate=2e-4, planning_steps=100_000)
    assert loaded.learn(1).q_table[0, 0] == pytest.approx(model.history.returns.mean(), abs=0.1)
    model.learned_model.outcomes["next_state"] = 3
    model.save("dyna")
    with pytest.raises(CheckpointError, match="do not fit"):
        DynaQ.load("dyna")


def test_both_tables_and_the_mean_reward_are_saved():
    double = DoubleQLearning(env=MAZE, seed=0).learn(500)
    endless = Sarsa(env=ACCESS, average_reward=True, seed=0).learn(500)
    double.save("double")
    endless.save("endless")
    assert np.array_equal(DoubleQLearning.load("double").tables, double.tables)
    assert Sarsa.load("endless").mean_reward == endless.mean_reward > 0


@pytest.mark.parametrize("agent_class", TABULAR_AGENTS)
@settings(max_examples=4)
@given(random_mdps())
def test_with_a_falling_rate_each_converges_to_what_theory_says(agent_class, mdp):
    model = agent_class(env=task(mdp), gamma=0.8, epsilon=1, seed=0).learn(500_000)
    is_off_policy = agent_class in (QLearning, DoubleQLearning, DynaQ)
    expected = optimal_action_values(mdp, 0.8) if is_off_policy else policy_action_values(mdp, "uniform", 0.8)
    often = model.visits > 10_000
    assert model.q_table[often] == pytest.approx(expected[often], abs=0.2)


@pytest.mark.parametrize("agent_class", [Sarsa, SarsaLambda, MonteCarlo, NStepSarsa])
def test_with_one_action_they_predict(agent_class):
    model = agent_class(env="rlnotes/RandomWalk-v0", gamma=1, seed=0).learn(1e6)
    assert model.state_values()[1:6] == pytest.approx(np.arange(1, 6) / 6, abs=0.02)


@both_drivers
@pytest.mark.parametrize("agent_class", [QLearning, Sarsa])
def test_two_steps_of_the_average_reward_form(agent_class, driver):
    env = task([[[(1, 1, 4, False)]] * 2, [[(1, 0, 0, False)]] * 2], legal=FIRST_ONLY * 2)
    model = agent_class(env=env, average_reward=True, average_reward_step=0.25, learning_rate=0.5)
    # δ = 4, and then δ = 0 − 1 + 2.
    assert model.learn(2, callback_for(driver)).q_table[:, 0].tolist() == [2, 0.5]
    assert model.mean_reward == 1.25


@pytest.mark.parametrize("agent_class", [QLearning, Sarsa])
def test_the_average_reward_form_earns_nearly_the_best(agent_class):
    score = evaluate_exact(agent_class(env=ACCESS, average_reward=True, seed=0).learn(2e6))
    assert score.optimal == pytest.approx(2.7476, abs=5e-5)
    assert score.value >= 0.98 * 2.7476


def test_a_changed_rule_does_not_fall_back_on_its_parents_other_form():
    class Own(QLearning):
        @staticmethod
        def update(agent, step):
            pass

    with pytest.raises(TypeError, match="its own update_without_end"):
        Own(env=ACCESS, average_reward=True).learn(1)


@pytest.mark.parametrize("agent_class", TABULAR_AGENTS)
def test_as_plain_python_a_rule_gives_the_same_table(agent_class):
    plain, compiled = (agent_class(env=MAZE, compiled=each, seed=0).learn(300) for each in (False, True))
    assert np.array_equal(plain.q_table, compiled.q_table)


@both_drivers
@pytest.mark.parametrize("agent_class", [MonteCarlo, NStepSarsa])
@pytest.mark.parametrize("how", ["a new run", "a checkpoint", "a reset"])
def test_an_abandoned_episode_ends_as_at_a_time_limit(agent_class, driver, how):
    env = line([1, 2, 3, 4])
    model = agent_class(env=env, gamma=0.5, initial_q=8, learning_rate=1).learn(2, callback_for(driver))
    if how == "a checkpoint":
        model.save("model")
        model = agent_class.load("model", env)
    elif how == "a reset":
        env.reset()
    model.learn(0, reset_num_timesteps=how == "a new run").learn(0)
    assert model.q_table[:3, 0].tolist() == [1 + 0.5 * 2 + 0.25 * 8, 2 + 0.5 * 8, 8]
    assert model.visits[:3, 0].tolist() == [1, 1, 0]


def test_monte_carlo_learns_from_every_short_call():
    model = MonteCarlo(env=CLIFF, seed=0)
    for _ in range(200):
        model.learn(50)
    assert model.q_table[36].max() < -1
    assert model.q_table[36].argmin() == 1  # Into the cliff.


@pytest.mark.parametrize(
    ("agent_class", "settings", "name"),
    [
        (DoubleQLearning, {}, "tables"),
        (Sarsa, {"average_reward": True}, "mean_reward"),
        (DynaQ, {}, "learned_model.outcomes"),
    ],
)
@pytest.mark.parametrize("through_a_file", [False, True])
def test_set_parameters_copies_all_that_was_learned(agent_class, settings, name, through_a_file):
    teacher, pupil = (agent_class(env=MAZE, seed=seed, **settings).learn(30 + 500 * seed) for seed in (1, 0))
    teacher.save("teacher")
    pupil.set_parameters("teacher" if through_a_file else teacher.get_parameters())
    assert np.array_equal(*map(attrgetter(name), (pupil.learn(0, reset_num_timesteps=False), teacher)))


@pytest.mark.parametrize("agent_class", TABULAR_AGENTS)
def test_without_a_discount_the_greedy_policy_arrives(agent_class):
    model = agent_class(env="rlnotes/DynaMaze-v0", gamma=1, seed=0).learn(500_000)
    model.save("model")
    for each in (model, agent_class.load("model", "rlnotes/DynaMaze-v0")):
        assert evaluate_exact(each).episode_return == pytest.approx(1)
        assert np.array_equal(each.predict(np.arange(54), deterministic=True)[0], each.greedy_policy())


def test_without_a_discount_noise_does_not_make_circling_look_best():
    # Along the lake's top row, "up" is as good as any action, and never arrives.
    for seed in range(10):
        assert evaluate_exact(QLearning(env="FrozenLake-v1", gamma=1, seed=seed).learn(1e6)).value > 0.75


def test_without_a_discount_staying_is_kept_where_leaving_is_worse():
    table = [[[(1, 1, -1, True)], [(1, 0, 0, False)]], []]
    assert QLearning(env=task(table, 5), gamma=1, compiled=False, seed=0).learn(100).greedy_policy()[0] == 1


def test_an_observation_that_changes_in_place_keeps_its_value_at_a_time_limit():
    place = np.zeros(1, np.int64)

    def in_place(state):
        place[:] = state
        return place

    # Rewards of 0 and then 1 for ever are worth 1 and 2.
    env = task([[[(1, 1, 0, False)]] * 2, [[(1, 1, 1, False)]] * 2], 2, legal=FIRST_ONLY * 2)
    env = gym.wrappers.TransformObservation(env, in_place, gym.spaces.Box(0, 1, (1,), np.int64))
    model = QLearning(env=VecMonitor(DummyVecEnv([lambda: env])), gamma=0.5, learning_rate=1).learn(100)
    assert model.q_table[:, 0] == pytest.approx([1, 2])
