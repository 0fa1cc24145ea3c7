"""Each rule's arithmetic, on both drivers."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor

from benchmarks.tabular_scores import solves
from rlnotes_agents import DoubleQLearning, MonteCarlo, QLearning, Sarsa, SarsaLambda, evaluate_exact
from tests.helpers import (
    CLIFF,
    GRID,
    LINE,
    MAZE,
    Recorder,
    both_drivers,
    callback_for,
    every_tabular_agent,
    optimal_values_by_linear_program,
    random_mdps,
    task,
)

# Only the step to the right is legal, so the walk is straight whatever ε is.
ONE_WAY_LINE = [{1: [(1, cell + 1, float(cell == 4), cell == 4)]} for cell in range(5)] + [
    {0: [(1, 5, 0, True)]}
]


@every_tabular_agent
@both_drivers
def test_a_time_limit_is_not_an_end(agent_class, driver):
    model = agent_class(
        env=task([[[(1, 0, 1, False)]] * 2], time_limit=5), gamma=0.9, learning_rate=0.5, seed=0
    )
    assert model.learn(4000, callback_for(driver)).q_table == pytest.approx(10, abs=1e-3)
    assert set(model.history.lengths) == {5}


@every_tabular_agent
@both_drivers
def test_an_end_is_not_bootstrapped(agent_class, driver):
    model = agent_class(env=LINE, initial_q=100, learning_rate=1, epsilon=1, seed=0)
    model.learn(total_episodes=1, callback=callback_for(driver))
    assert getattr(model, "tables", model.q_table)[..., 4, 1].min() == 1


@every_tabular_agent
@pytest.mark.parametrize("wrap", [lambda venv: venv, VecMonitor])
def test_the_update_uses_the_last_observation_of_an_episode(agent_class, wrap):
    table = [[[(1, 1, 0, False)]] * 2] * 2
    venv = wrap(DummyVecEnv([lambda: gym.Wrapper(task(table, time_limit=1))] * 2))
    model = agent_class(env=venv, initial_q=[[0, 0], [8, 8]], learning_rate=1, gamma=0.5, epsilon=1, seed=0)
    assert model.learn(40).q_table[0].tolist() == [4, 4]


@every_tabular_agent
def test_ties_are_random_while_learning_and_fixed_when_deterministic(agent_class):
    model = agent_class(env=CLIFF, learning_rate=0, epsilon=0, seed=0).learn(200_000)
    assert model.visits[36] / model.visits[36].sum() == pytest.approx([0.25] * 4, abs=0.01)
    assert {int(model.predict(36, deterministic=True)[0]) for _ in range(20)} == {0}


@both_drivers
def test_exploration_is_uniform_over_the_legal_actions(driver):
    table = [[[(1, 0, 0, False)]] * 4]
    env = task(table, legal=[[True, False, True, True]])
    model = QLearning(env=env, initial_q=[[0, 9, 1, 0]], learning_rate=0, epsilon=0.3, seed=0)
    assert model.learn(30_000, callback_for(driver)).visits[0] / 30_000 == pytest.approx(
        [0.1, 0, 0.8, 0.1], abs=0.01
    )
    assert model.visits[0, 1] == 0


def replayed(rule, transitions, shape, n_envs=1, alpha=0.5, gamma=0.9, decay=0.0, cap=1.0):
    """The textbook's updates over whole tables, on recorded steps. a′ is an environment's next action."""
    q, traces = np.zeros(shape), np.zeros((n_envs, *shape))
    for index in range(len(transitions) - n_envs):
        state, action, reward, next_state, ended = transitions[index]
        future = q[next_state].max() if rule == "max" else q[next_state, transitions[index + n_envs][1]]
        own = traces[index % n_envs]
        own[state, action] = min(own[state, action] + 1, cap)
        q += alpha * (reward + gamma * future * (not ended) - q[state, action]) * own
        own *= 0 if ended else gamma * decay
    return q


@pytest.mark.parametrize(
    ("agent_class", "own_settings", "textbook"),
    [
        (QLearning, {}, {"rule": "max"}),
        (Sarsa, {}, {"rule": "taken"}),
        (SarsaLambda, {"trace_decay": 0.8}, {"rule": "taken", "decay": 0.8}),
        (
            SarsaLambda,
            {"trace_decay": 0.5, "traces": "accumulating"},
            {"rule": "taken", "decay": 0.5, "cap": 99},
        ),
        (
            SarsaLambda,
            {"trace_decay": 0.8, "traces": "accumulating", "trace_cap": 1.5},
            {"rule": "taken", "decay": 0.8, "cap": 1.5},
        ),
    ],
)
@pytest.mark.parametrize("n_envs", [1, 3])
def test_the_table_is_the_textbooks_across_calls_and_environments(
    agent_class, own_settings, textbook, n_envs
):
    venv = make_vec_env(lambda: gym.make(MAZE).unwrapped, n_envs)
    model = agent_class(env=venv, learning_rate=0.5, gamma=0.9, epsilon=0.5, seed=0, **own_settings)
    names = ("actions", "rewards", "new_obs", "dones")
    recorder = Recorder(lambda callback: ([callback.locals[name] for name in names], model.q_table.copy()))
    for _ in range(30):
        model.learn(11 * n_envs, recorder, reset_num_timesteps=False)
    transitions, states = [], [0] * n_envs
    for columns, _ in recorder.seen:
        transitions += zip(states, *columns, strict=True)
        states = columns[2]
    expected = replayed(transitions=transitions, shape=(16, 4), n_envs=n_envs, **textbook)
    assert recorder.seen[-2][1] == pytest.approx(expected, abs=1e-6)


@both_drivers
def test_traces_along_a_straight_walk(driver):
    model = SarsaLambda(env=task(ONE_WAY_LINE), learning_rate=0.5, gamma=0.9, trace_decay=0.8)
    model.learn(total_episodes=1, callback=callback_for(driver))
    assert model.q_table[:5, 1] == pytest.approx([0.13436928, 0.186624, 0.2592, 0.36, 0.5])


@both_drivers
def test_a_time_limit_clears_the_traces(driver):
    # One step per episode. A trace that outlived its episode would credit state 0 with state 1's reward.
    env = task(
        [[[(1, 2, 0, False)]] * 2, [[(1, 2, 1, False)]] * 2, [[(1, 2, 0, False)]] * 2], 1, start=[0.5, 0.5, 0]
    )
    model = SarsaLambda(env=env, trace_decay=1, learning_rate=0.5, seed=0).learn(500, callback_for(driver))
    assert model.state_values() == pytest.approx([0, 1, 0], abs=0)


def test_sarsa_lambda_at_zero_is_sarsa():
    traced = SarsaLambda(env=CLIFF, trace_decay=0, epsilon=Sarsa.default_epsilon, seed=3).learn(50_000)
    assert np.array_equal(traced.q_table, Sarsa(env=CLIFF, seed=3).learn(50_000).q_table)


@every_tabular_agent
@both_drivers
def test_a_forbidden_action_is_left_out_of_the_target(agent_class, driver):
    env = task([[[(1, 1, 0, False)]] * 2, [[(1, 1, 2, True)]] * 2], legal=[[True, False], [True, False]])
    model = agent_class(env=env, initial_q=[[0, 0], [2, 50]], learning_rate=1, gamma=0.5, seed=0)
    assert model.learn(100, callback_for(driver)).q_table[0, 0] == 1
    assert model.predict(1, deterministic=True)[0] == model.greedy_policy()[1] == 0
    assert model.state_values()[1] == 2


@both_drivers
def test_one_over_n_is_the_mean_of_the_targets(driver):
    env = task([[[(1, 0, 3, True)]] * 2], legal=[[True, False]], reward_noise=1.0)
    model = QLearning(env=env, learning_rate="1/n", initial_q=99, seed=0).learn(500, callback_for(driver))
    assert model.q_table[0, 0] == pytest.approx(model.history.returns.mean())


@settings(max_examples=10)
@given(random_mdps())
def test_q_learning_converges_to_the_optimal_values(mdp):
    model = QLearning(env=task(mdp), gamma=0.8, epsilon=1, seed=0).learn(2_000_000)
    assert model.state_values() == pytest.approx(optimal_values_by_linear_program(mdp, 0.8), abs=0.15)


@pytest.mark.parametrize(
    "env_id",
    [LINE, MAZE, CLIFF, GRID, "rlnotes/WindyGrid-v0", "rlnotes/DynaMaze-v0", "Taxi-v4", "CliffWalking-v1"],
)
def test_q_learning_with_its_defaults_has_no_regret(env_id):
    assert evaluate_exact(QLearning(env=env_id, seed=0).learn(1e6)).regret == 0


@every_tabular_agent
@pytest.mark.parametrize("seed", range(3))
def test_with_its_defaults_each_rule_gets_past_the_cliff(agent_class, seed):
    """The top row, which is the longest way without a detour, takes 17 steps."""
    steps = 1e7 if agent_class in (DoubleQLearning, MonteCarlo) else 1e6
    assert evaluate_exact(agent_class(env=CLIFF, seed=seed).learn(steps)).episode_return >= -17


@every_tabular_agent
def test_a_loop_of_short_calls_learns_in_each_and_solves_the_task(agent_class):
    # These two need far more steps on the cliff.
    env_id, least = (MAZE, 1) if agent_class in (DoubleQLearning, MonteCarlo) else (CLIFF, -17)
    model = agent_class(env=env_id, seed=0, **{"learning_rate": "1/n"} if agent_class is MonteCarlo else {})
    for call in range(20):
        before = model.q_table.copy()
        model.learn(2000 if env_id == CLIFF else 100, reset_num_timesteps=False)
        assert not np.array_equal(before, model.q_table) or evaluate_exact(model).regret == 0, call
    assert evaluate_exact(model).episode_return >= least


@pytest.mark.parametrize("seed", range(3))
def test_monte_carlos_default_rate_finds_the_way_past_the_cliff_in_twenty_calls(seed):
    model = MonteCarlo(env=CLIFF, seed=seed)
    for _ in range(20):
        model.learn(250_000, reset_num_timesteps=False)
    assert evaluate_exact(model).episode_return >= -17


def test_diverging_traces_stop_the_run_while_the_table_is_finite():
    model = SarsaLambda(env=CLIFF, traces="accumulating", trace_decay=1, gamma=1, learning_rate=1, seed=0)
    with pytest.raises(FloatingPointError, match="diverged at step"):
        model.learn(1e6)
    assert np.isfinite(model.q_table).all()


@pytest.mark.parametrize("change", ["environment", "table"])
def test_the_default_rate_follows_a_change_after_a_long_run(change):
    model = QLearning(env=gym.make(GRID, layout=["S...G", ".....", "....."], step_reward=-1), seed=0).learn(
        1e7
    )
    if change == "table":
        model.q_table[:] = 0
    else:
        model.set_env(gym.make(GRID, layout=["S..#G", "...#.", "....."], step_reward=-1))
    assert evaluate_exact(model.learn(1e5)).regret == 0


def test_copied_parameters_are_not_washed_out_by_the_default_rate():
    pupil = QLearning(env="FrozenLake-v1", epsilon=0.1, seed=0)
    pupil.set_parameters(QLearning(env="FrozenLake-v1", seed=0).learn(2e6).get_parameters())
    assert evaluate_exact(pupil.learn(5000, reset_num_timesteps=False)).regret < 0.02


@pytest.mark.parametrize(
    ("agent_class", "env_id"),
    [
        *((MonteCarlo, env_id) for env_id in (CLIFF, GRID, "rlnotes/JumpGrid-v0", "rlnotes/WindyGrid-v0")),
        (SarsaLambda, "rlnotes/JumpGrid-v0"),
        (DoubleQLearning, "FrozenLake8x8-v1"),
    ],
)
def test_the_defaults_shed_what_early_play_taught(agent_class, env_id):
    assert solves(agent_class(env=env_id, seed=0).learn(1e7), env_id)
