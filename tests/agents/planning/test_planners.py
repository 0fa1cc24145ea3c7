from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

from rlnotes_agents import (
    Expectimax,
    PolicyIteration,
    ValueIteration,
    backup,
    best_average_reward,
    evaluate_exact,
    optimal_action_values,
    optimal_policy,
    optimal_values,
    policy_action_values,
    policy_values,
)
from rlnotes_envs import from_arrays
from tests.helpers import (
    CLIFF,
    GRID,
    LINE,
    MAZE,
    TASK_IDS,
    Recorder,
    optimal_values_by_linear_program,
    random_mdps,
    task,
)

both = pytest.mark.parametrize("planner", [ValueIteration, PolicyIteration])


@given(random_mdps(n_actions=3), st.sampled_from([0, 0.5, 0.95, 1]))
def test_the_planners_agree_with_each_other_and_with_a_linear_program(mdp, gamma):
    expected = pytest.approx(optimal_values_by_linear_program(mdp, gamma), abs=1e-6)
    models = [
        ValueIteration(env=task(mdp), gamma=gamma, in_place=in_place).learn() for in_place in (True, False)
    ]
    for model in (*models, PolicyIteration(env=task(mdp), gamma=gamma).learn()):
        assert model.has_converged
        assert model.state_values() == expected
        assert policy_values(mdp, model, gamma) == expected
    assert optimal_values(mdp, gamma) == expected
    assert optimal_action_values(mdp, gamma).max(axis=1) == expected
    assert policy_action_values(mdp, optimal_policy(mdp, gamma), gamma).max(axis=1) == expected


@both
@pytest.mark.parametrize("env_id", [*TASK_IDS, "FrozenLake-v1", "Taxi-v4", "CliffWalking-v1"])
def test_has_no_regret_with_or_without_a_discount(planner, env_id):
    if "ShortCorridor" in env_id:
        with pytest.raises(ValueError, match="look alike"):
            planner(env=env_id)
        return
    assert evaluate_exact(planner(env=env_id).learn()).regret == pytest.approx(0, abs=1e-9)
    if "JumpGrid" in env_id or "AccessControl" in env_id:
        with pytest.raises(ValueError, match="grow without bound"):
            planner(env=env_id, gamma=1).learn()
    else:
        assert evaluate_exact(planner(env=env_id, gamma=1).learn()).regret == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize("evaluation", ["exact", "monte_carlo"])
def test_policy_iteration_gets_past_a_first_policy_that_never_ends(evaluation):
    model = PolicyIteration(env=CLIFF, gamma=1, evaluation=evaluation).learn()
    assert model.state_values()[36] == pytest.approx(-13)
    assert evaluate_exact(model).episode_return == -13


@both
def test_values_that_fall_for_ever_or_swing_are_errors(planner):
    with pytest.raises(ValueError, match="fall without bound: from state 3"):
        planner(env=gym.make(GRID, layout="SG#S", step_reward=-1), gamma=1).learn()
    with pytest.raises(ValueError, match="have no limit"):
        planner(env=task([[[(1, 1, 1, False)]], [[(1, 0, -1, False)]]]), gamma=1).learn(1e9)


@both
def test_a_walled_off_cell_is_no_error_without_a_discount(planner):
    model = planner(env=gym.make(GRID, layout="S.G#.", step_reward=-1), gamma=1).learn()
    assert model.state_values() == pytest.approx([0, 1, 0, 0, 0])
    assert model.num_timesteps < 10
    assert evaluate_exact(model) == (0, 0, 0, 0)
    pays_for_ever = [[[(1, 0, 2, True)]], [[(1, 1, 1, False)]], [[(1, 0, 3, False)]]]
    assert planner(env=task(pays_for_ever), gamma=1).learn().state_values() == pytest.approx([2, 0, 5])


def test_a_cell_that_is_walled_off_later_loses_its_value():
    env = gym.make(GRID, layout="GS..", step_reward=-1)
    model = ValueIteration(env=env, gamma=1).learn()
    env.unwrapped.set_cell(2, "#")
    assert model.learn().state_values() == pytest.approx([0, 1, 0, 0])


def serpentine(side):
    """For a side of 4k + 1. The goal is (side + 1)² / 2 − 2 steps away."""
    rows = [
        ("." * side, "#" * (side - 1) + ".", "." * side, "." + "#" * (side - 1))[row % 4]
        for row in range(side)
    ]
    return ["S" + rows[0][1:], *rows[1:-1], rows[-1][:-1] + "G"]


@pytest.mark.parametrize(
    ("layout", "settings", "gamma", "episode_return"),
    [
        ("S" + "." * 3299 + "G", {"step_reward": -1}, 0.99, -3298),
        # A step comes nearer with the chance 0.8.
        ("S" + "." * 3299 + "G", {"step_reward": -1, "slip": 0.2}, 0.99, 2 - 3300 / 0.8),
        (serpentine(81), {"step_reward": -1}, 0.99, -3358),
        (["S" + "." * 199, *["." * 200] * 198, "." * 199 + "G"], {"step_reward": -1}, 0.9, -396),
        # The goal's value is too small for a float. The pit ties with the way there, and is nearer.
        ("XS" + "." * 1500 + "G", {"pit_reward": 0}, 0.5, 1),
        ("XS" + "." * 99 + "G", {"step_reward": -1, "pit_reward": -2}, 0.5, -98),
        ("S...G", {}, 1, 1),
    ],
    ids=range(7),
)
def test_among_tied_actions_a_plan_heads_for_the_goal(layout, settings, gamma, episode_return):
    env = gym.make(GRID, layout=layout, **settings)
    models = [planner(env=env, gamma=gamma).learn() for planner in (PolicyIteration, ValueIteration)]
    assert models[0].num_timesteps <= 3
    models[1].save("plan")
    by_hand = ValueIteration(env=env, gamma=gamma)
    by_hand.q_table = np.eye(4)[optimal_policy(env, gamma)]
    for model in (*models, ValueIteration.load("plan"), by_hand):
        for deterministic in (True, False):
            score = evaluate_exact(model, env, deterministic=deterministic)
            assert (score.regret, score.episode_return) == (0, pytest.approx(episode_return))


def test_a_plan_heads_for_a_far_goal_that_pays_for_ever():
    left, right = np.eye(200)[np.arange(-1, 199).clip(0)], np.eye(200)[np.arange(1, 201).clip(0, 199)]
    mdp = from_arrays([left, right], [-1] * 199 + [1])
    assert optimal_policy(mdp, 0.5).all()
    for planner in (PolicyIteration, ValueIteration):
        assert planner(env=mdp, gamma=0.5).learn().greedy_policy().all()


@given(
    st.lists(st.sampled_from([*"......##XCG", 5, -3, 0]), min_size=19, max_size=19),
    st.fixed_dictionaries(
        {
            "step_reward": st.sampled_from([0, -1]),
            "slip": st.sampled_from([0, 0.2]),
            "reward_on": st.sampled_from(["entry", "exit"]),
        }
    ),
    st.sampled_from([0.5, 0.99, 1]),
)
def test_on_any_map_the_planners_find_the_optimum_or_say_that_it_is_unbounded(cells, settings, gamma):
    env = gym.make(GRID, layout=np.reshape(["S", *cells], (4, 5)), **settings)
    optimal = optimal_values(env, gamma)[0]
    for planner in (ValueIteration, PolicyIteration):
        if np.isfinite(optimal):
            model = planner(env=env, gamma=gamma).learn()
            assert (model.start_value, evaluate_exact(model).value) == pytest.approx((optimal,) * 2, abs=1e-6)
        else:
            with pytest.raises(ValueError, match="fall without bound"):
                planner(env=env, gamma=gamma).learn()


def test_sweeps_that_are_not_in_place_head_for_the_goal_too():
    env = gym.make(GRID, layout="S" + "." * 99 + "G", step_reward=-1)
    assert evaluate_exact(ValueIteration(env=env, gamma=0.5).learn(1000)).episode_return == -98


@both
def test_near_ties_on_a_slippery_floor_come_to_an_end(planner):
    env = gym.make(GRID, layout=["S" + "." * 39, *["." * 40] * 38, "." * 39 + "G"], slip=0.2)
    model = planner(env=env, gamma=1).learn()
    assert evaluate_exact(model) == pytest.approx((1, 1, 0, 1), abs=1e-8)


@pytest.mark.parametrize(
    "make",
    [ValueIteration, partial(PolicyIteration, evaluation="monte_carlo", n_rollouts=3, gamma=0.5, seed=0)],
)
def test_plain_python_gives_the_same_table(make):
    plain, compiled = (make(env="FrozenLake-v1", compiled=flag).learn(5) for flag in (False, True))
    assert np.array_equal(plain.q_table, compiled.q_table)


def test_plain_python_runs_the_sweep_that_one_reads(monkeypatch):
    monkeypatch.setattr("rlnotes_agents.planning.value_iteration.action_value", lambda *_: 7.0)
    assert ValueIteration(env=MAZE, compiled=False).learn().start_value == 7


def test_a_loaded_planner_draws_the_numbers_that_were_next():
    model = PolicyIteration(env="FrozenLake-v1", evaluation="monte_carlo", n_rollouts=20, seed=0).learn(1)
    model.save("plan")
    assert np.array_equal(
        PolicyIteration.load("plan", "FrozenLake-v1").learn(2).q_table, model.learn(2).q_table
    )


def test_monte_carlo_evaluation_comes_near_the_best_policy():
    model = PolicyIteration(env="FrozenLake-v1", evaluation="monte_carlo", n_rollouts=5000, seed=0).learn()
    assert evaluate_exact(model).regret < 0.02
    assert model.state_values() == pytest.approx(optimal_values("FrozenLake-v1", 0.99), abs=0.04)


def test_d_sweeps_look_d_steps_ahead_also_over_several_calls():
    model, values = ValueIteration(env="FrozenLake-v1"), np.zeros(16)
    for _ in range(6):
        values = backup("FrozenLake-v1", values, 0.99).max(axis=1)
        assert model.learn(1, reset_num_timesteps=False).state_values() == pytest.approx(values)
    assert (model.num_timesteps, model.has_converged) == (6, False)
    ahead = Expectimax(env="FrozenLake-v1", depth=6).q_values(9)
    assert ValueIteration(env="FrozenLake-v1").learn(6).q_values(9) == pytest.approx(ahead)


def test_a_far_goals_tiny_value_still_reaches_the_start():
    model = ValueIteration(env=gym.make(LINE, length=3000), gamma=0.9, in_place=False).learn()
    assert model.state_values()[0] == pytest.approx(0.9**2998, rel=1e-9, abs=0)


@both
def test_works_with_sb3s_tools_and_checkpoints(planner, capsys):
    recorder = Recorder(lambda callback: callback.num_timesteps)
    model = planner(env=make_vec_env("Taxi-v4", 2), verbose=1, seed=0)
    model.learn(callback=[recorder, CheckpointCallback(2, ".")], progress_bar=True)
    assert recorder.seen == list(range(1, model.num_timesteps + 1))
    assert "total_timesteps" in capsys.readouterr().out
    assert planner.load("rl_model_2_steps", "Taxi-v4").learn().q_table == pytest.approx(model.q_table)
    model.save("taxi")
    assert evaluate_policy(planner.load("taxi"), make_vec_env("Taxi-v4", seed=0), 20)[0] > 4
    with pytest.raises(TypeError, match="plays no episodes"):
        model.learn(total_episodes=5)


class Coin(gym.Env):
    """A user's own environment, with a table as in toy_text."""

    observation_space = action_space = gym.spaces.Discrete(2)

    def __init__(self, bonus=0):
        self.bonus = bonus
        self.P = {0: {0: [(1, 1, 1, True)], 1: [(0.5, 1, 4, True), (0.5, 0, 0, False)]}, 1: {}}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        _, state, reward, ended = self.P[0][action][self.np_random.integers(action + 1)]
        return state, reward + self.bonus, ended, False, {}


@both
def test_plans_on_any_table_that_describes_its_environment(planner):
    assert planner(env=Coin(), gamma=0.5).learn().state_values()[0] == pytest.approx(8 / 3)
    for env, reason in (
        (Coin(bonus=1), "does not follow its table P: in state 0"),
        (gym.make("Blackjack-v1"), "BlackjackEnv has no known model"),
        (gym.make("CartPole-v1"), "CartPoleEnv has no known model"),
        (gym.make("Taxi-v4", fickle_passenger=True), "fickle"),
        (gym.wrappers.TransformReward(gym.make(MAZE), abs), "TransformReward may change"),
    ):
        with pytest.raises(ValueError, match=reason):
            planner(env=env)


def test_frozen_lakes_best_chance():
    model = ValueIteration(env="FrozenLake-v1", gamma=1).learn()
    assert model.state_values()[0] == pytest.approx(0.8235, abs=5e-5)
    assert ValueIteration(env="FrozenLake-v1", gamma=1).learn(100).state_values()[0] == pytest.approx(
        0.7442, abs=5e-5
    )


def test_the_best_average_reward_is_that_of_the_best_loop():
    assert best_average_reward("rlnotes/JumpGrid-v0") == pytest.approx(10 / 5)
    assert best_average_reward(MAZE) == 0


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ("random", "'uniform'"),
        ([0] * 5, "16 actions"),
        ([4] * 16, "from 0 to 3"),
        ([[0.5] * 4] * 16, "add up to 1"),
    ],
)
def test_a_wrong_policy_is_named(policy, message):
    with pytest.raises(ValueError, match=message):
        policy_values(MAZE, policy, 0.9)


def test_noisy_evaluation_comes_to_an_end_among_many_ties():
    model = PolicyIteration(env="rlnotes/Gambler-v0", gamma=1, evaluation="monte_carlo", seed=0).learn(100)
    assert model.has_converged
    assert evaluate_exact(model).regret < 0.03


def test_values_that_fall_to_zero_converge():
    env = gym.make(GRID, layout="S..G")
    model = ValueIteration(env=env).learn()
    env.unwrapped.set_cell(2, "#")
    # 0.99 to this power is below the tolerance.
    assert model.learn().num_timesteps < 2600
    assert model.start_value == pytest.approx(0, abs=1e-8)


def test_a_tables_start_is_where_reset_begins():
    class Later(Coin):
        def reset(self, *, seed=None, options=None):
            return 1, {}

        def step(self, action):
            return 1, 3, False, False, {}

    env = Later()
    env.P[1] = {0: [(1, 1, 3, False)]}
    assert best_average_reward(env) == pytest.approx(3)
