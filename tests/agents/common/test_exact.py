import math
from unittest import mock

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sb3_contrib import MaskablePPO, RecurrentPPO
from scipy.sparse import csr_array
from stable_baselines3 import A2C, DQN
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

from rlnotes_agents import QLearning, evaluate_exact
from rlnotes_agents.common.exact import finite_horizon
from rlnotes_agents.common.exact.chains import Chain
from tests.helpers import CLIFF, GRID, LINE, MAZE, optimal_values_by_linear_program, random_mdps, task


@pytest.mark.parametrize(
    ("env_id", "gamma", "optimal"),
    [
        (LINE, 0.9, 0.6561),
        (MAZE, 0.9, 0.59049),
        (CLIFF, 0.9, -7.458134),
        (CLIFF, 1, -13),
        ("FrozenLake-v1", 1, 14 / 17),
    ],
)
def test_known_optima(env_id, gamma, optimal):
    assert evaluate_exact(QLearning(env=env_id, gamma=gamma)).optimal == pytest.approx(optimal, abs=1e-6)


@given(random_mdps(), st.sampled_from([0, 0.5, 0.99, 1]))
def test_the_optimum_is_the_linear_programs(mdp, gamma):
    score = evaluate_exact(QLearning(env=task(mdp), initial_q="random", seed=0), gamma=gamma)
    assert score.optimal == pytest.approx(optimal_values_by_linear_program(mdp, gamma) @ mdp.start, abs=1e-6)
    assert score.regret == pytest.approx(score.optimal - score.value)
    assert score.regret >= 0


def test_a_policy_that_never_ends():
    walks_into_the_wall = QLearning(env=CLIFF, gamma=0.9)
    assert evaluate_exact(walks_into_the_wall) == pytest.approx((-10, -7.458134, 2.541866, -1000))
    assert evaluate_exact(walks_into_the_wall, gamma=1) == (-math.inf, -13, math.inf, -1000)
    assert evaluate_exact(QLearning(env=MAZE, gamma=1)) == (0, 1, 1, 0)


@pytest.mark.parametrize(
    ("rewards", "value"), [((3, -1), math.inf), ((1, -3), -math.inf), ((1, -1), math.nan)]
)
def test_a_cycle_without_discount(rewards, value):
    cycle = [[[(1, 1, rewards[0], False)]], [[(1, 0, rewards[1], False)]]]
    score = evaluate_exact(QLearning(env=task(cycle, time_limit=10**9 + 1), gamma=1))
    assert score.value == pytest.approx(value, nan_ok=True)
    assert score.episode_return == 5 * 10**8 * sum(rewards) + rewards[0]


def test_the_time_limit_counts_only_for_the_episode_return():
    coin = [[[(0.5, 0, 0, False), (0.5, 0, 1, True)]]]
    assert evaluate_exact(QLearning(env=task(coin, time_limit=3), gamma=1)) == pytest.approx((1, 1, 0, 7 / 8))


@given(random_mdps(), st.integers(1, 300), st.booleans())
def test_the_return_within_a_limit_is_the_sum_over_its_steps(mdp, n_steps, never_ends):
    chain = Chain.of(mdp, mdp.legal / mdp.legal.sum(axis=1, keepdims=True))
    matrix = chain.transitions.toarray()
    if never_ends:
        matrix[-1] = np.eye(mdp.n_states)[-1]
        chain.can_end[-1] = False
    powers = sum(np.linalg.matrix_power(matrix, step) for step in range(n_steps))
    # With so little work allowed, the shortcuts are tried after a few steps.
    with mock.patch.object(finite_horizon, "MOST_WORK", 64):
        found = finite_horizon.return_within(
            chain._replace(transitions=csr_array(matrix)), mdp.start, n_steps
        )
    assert found == pytest.approx(mdp.start @ powers @ chain.rewards, rel=1e-10, abs=1e-10)


def test_a_random_walk_is_scored_without_following_each_step():
    def walk(length, limit):
        env = gym.make(GRID, layout="S" + "." * (length - 1) + "G", step_reward=-1, max_episode_steps=limit)
        return evaluate_exact(QLearning(env=env), deterministic=False).episode_return

    # From cell k, the next is 4·(k + 1) steps away on average. The last step pays +1.
    assert walk(2000, 10**12) == pytest.approx(2 - 2 * 2000 * 2001)
    assert walk(50_000, 10**7) == pytest.approx(-(10**7))


@pytest.mark.parametrize("is_ring", [False, True])
def test_a_walk_that_the_limit_may_cut_off_is_leapt_over_unless_it_goes_round(is_ring):
    layout = ["S" + "." * 11, *["." * 12] * 10, "." * 10 + "CG"]
    mdp = gym.make(GRID, layout=layout, step_reward=-1).unwrapped.mdp
    chain = Chain.of(mdp, np.full(mdp.legal.shape, 0.25))
    if is_ring:
        chain = Chain(csr_array(np.roll(np.eye(144), 1, axis=1)), np.arange(144.0), np.zeros(144, bool))
    expected, occupancy, matrix = 0, mdp.start, chain.transitions.toarray()
    for _ in range(2881):
        expected, occupancy = expected + occupancy @ chain.rewards, occupancy @ matrix
    leaps, leap = [], finite_horizon._leap
    with mock.patch.multiple(
        finite_horizon,
        MOST_WORK=64,
        STEPS_PER_LEAP=0,
        _leap=lambda *args: leaps.append(leap(*args)) or leaps[-1],
    ):
        assert finite_horizon.return_within(chain, mdp.start, 2881) == pytest.approx(expected, rel=1e-10)
    assert (leaps[-1] is None) == is_ring


def test_a_long_way_to_a_small_value_is_not_rounded_away():
    score = evaluate_exact(QLearning(env=gym.make(GRID, layout="S" + "." * 2999 + "G")))
    assert score.regret == score.optimal == pytest.approx(0.99**2999, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    "make_model",
    [
        lambda env: QLearning(env=env, epsilon=0.4, seed=0).learn(5000),
        lambda env: A2C("MlpPolicy", env, seed=0, device="cpu"),
        lambda env: MaskablePPO("MlpPolicy", env, seed=0, device="cpu"),
    ],
)
def test_the_episode_return_is_what_evaluate_policy_estimates(make_model):
    model = make_model(gym.make(MAZE, max_episode_steps=12))
    venv = make_vec_env(MAZE, 50, seed=0, env_kwargs={"max_episode_steps": 12})
    mean, deviation = evaluate_policy(model, venv, 3000, deterministic=False)
    exact = evaluate_exact(model, venv, deterministic=False).episode_return
    assert mean == pytest.approx(exact, abs=4 * deviation / np.sqrt(3000))


def test_stock_dqn_explores_with_its_epsilon():
    model = DQN("MlpPolicy", task([[[(1, 0, 1, True)], [(1, 0, 0, True)]]]), buffer_size=10, seed=0)
    model.exploration_rate = 0.5
    assert evaluate_exact(model, deterministic=False).value == 0.25 + 0.5 * evaluate_exact(model).value


@pytest.mark.parametrize(
    ("make_env", "message"),
    [
        (lambda: gym.wrappers.TransformReward(gym.make(MAZE), abs), "TransformReward may change the task"),
        (lambda: "Blackjack-v1", "no known model. Use SB3's evaluate_policy"),
        (lambda: CLIFF, "must match"),
    ],
)
def test_what_cannot_be_scored_exactly_is_refused(make_env, message):
    with pytest.raises(ValueError, match=message):
        evaluate_exact(QLearning(env=MAZE), make_env())


@pytest.mark.parametrize("deterministic", [True, False])
def test_a_recurrent_policy_is_refused(deterministic):
    class Alternating:
        gamma, exploration_rate = 0.9, 0.1

        def predict(self, observation, state=None, episode_start=None, deterministic=False):
            return np.full(len(observation), state or 0), 1 - (state or 0)

    for model in (RecurrentPPO("MlpLstmPolicy", MAZE, policy_kwargs={"lstm_hidden_size": 4}), Alternating()):
        with pytest.raises(ValueError, match="recurrent policy"):
            evaluate_exact(model, MAZE, deterministic=deterministic)
