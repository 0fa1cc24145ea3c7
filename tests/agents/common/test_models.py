"""What the planners accept, the searches, the scores and the Bellman functions accept too."""

import random

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.env_util import make_vec_env

from rlnotes_agents import Expectimax, ValueIteration, evaluate_exact, optimal_values, policy_values
from rlnotes_agents.common.envs.models import UnknownTaskError, certain_task, find_task
from rlnotes_envs import from_table
from tests.helpers import GRID, MAZE


def coin_table(chance=0.5, scale=1):
    """At γ = 0.5, V = 2 + V / 4 = 8/3 by action 1."""
    return {
        0: {0: [(1, 1, scale, True)], 1: [(chance, 1, 4 * scale, True), (1 - chance, 0, 0, False)]},
        1: {},
    }


class Coin(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)
    n_steps = 0

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        Coin.n_steps += 1
        _, state, reward, terminated = coin_table()[0][action][action and random.randrange(2)]
        return state, reward, terminated, False, {}


def with_table(env, table):
    env.P = table
    return env


@pytest.mark.parametrize(
    ("make", "value"),
    [
        (lambda: from_table(coin_table()), 8 / 3),
        (lambda: with_table(Coin(), coin_table()), 8 / 3),
        (lambda: make_vec_env(lambda: with_table(gym.Wrapper(Coin()), coin_table()), 2), 8 / 3),
        (lambda: with_table(gym.wrappers.TransformReward(Coin(), lambda r: 3 * r), coin_table(scale=3)), 8),
    ],
)
def test_a_model_serves_wherever_it_stands(make, value):
    env = make()
    model = ValueIteration(env=env, gamma=0.5).learn()
    assert model.start_value == pytest.approx(value)
    assert evaluate_exact(model, env)[:3] == evaluate_exact(model)[:3] == pytest.approx((value, value, 0))
    assert optimal_values(env, 0.5)[0] == policy_values(env, model, 0.5)[0] == pytest.approx(value)
    assert Expectimax(env=env, gamma=0.5, depth=20).q_values(0).max() == pytest.approx(value)


def test_a_table_is_tried_once_until_it_changes_and_the_trial_leaves_no_trace():
    env, state = gym.wrappers.TimeLimit(with_table(Coin(), coin_table()), 7), random.getstate()
    assert find_task(env).time_limit == 7
    assert random.getstate() == state
    n_steps = Coin.n_steps
    evaluate_exact(ValueIteration(env=env).learn())
    assert Coin.n_steps == n_steps
    env.unwrapped.P[0][0][0] = (1, 1, 2, True)
    with pytest.raises(UnknownTaskError, match="in state 0, action 0 gave state 1, reward 1 "):
        find_task(env)


def test_a_tried_table_never_takes_the_place_of_the_steps():
    with pytest.raises(UnknownTaskError, match="no known model"):
        certain_task(with_table(Coin(), coin_table()))


def test_a_wrong_probability_is_found():
    with pytest.raises(UnknownTaskError, match=r"P gives it the probability 0\.7"):
        find_task(with_table(Coin(), coin_table(chance=0.7)))
    # No state of this map is visited often.
    real, stated = (gym.make(GRID, layout=["S" * 20] * 20, slip=slip) for slip in (0.4, 0.2))
    with pytest.raises(UnknownTaskError, match="outcomes with the probability"):
        find_task(with_table(gym.Wrapper(real), stated.unwrapped.P))
    assert find_task(with_table(gym.Wrapper(real), real.unwrapped.P)).mdp.same_as(real.unwrapped.mdp)


def test_a_wrapper_around_the_table_may_change_the_task():
    with pytest.raises(UnknownTaskError, match="TransformReward may change"):
        find_task(gym.wrappers.TransformReward(with_table(Coin(), coin_table()), abs))


def test_a_random_start_is_exact_only_where_it_is_stated():
    class Either(Coin):
        def reset(self, *, seed=None, options=None):
            self.state = random.randrange(2)
            return self.state, {}

        def step(self, action):
            return self.state, self.state, True, False, {}

    env = with_table(Either(), [[[(1, state, state, True)]] * 2 for state in range(2)])
    with pytest.warns(UserWarning, match="no initial_state_distrib"):
        assert evaluate_exact(ValueIteration(env=env)).value == pytest.approx(0.5, abs=0.04)
    env.initial_state_distrib = np.array([0.5, 0.5])
    assert evaluate_exact(ValueIteration(env=env)).value == 0.5
    env.initial_state_distrib = [0.9, 0.1]
    with pytest.raises(UnknownTaskError, match="does not follow its initial_state_distrib"):
        find_task(env)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (
            np.zeros((4, 4), int),
            r"16 actions, or probabilities shaped \(16, 4\), not an array shaped \(4, 4\)",
        ),
        (np.full((4, 16), 0.25), r"not an array shaped \(4, 16\)"),
        ([[1], [0.5, 0.5]], "differ in length"),
        ({0: 1}, r"not \{0: 1\}"),
        ([0.5] * 16, "an action from 0 to 3"),
    ],
)
def test_a_policy_of_the_wrong_shape_is_named(policy, message):
    with pytest.raises(ValueError, match=message):
        policy_values(MAZE, policy, 0.9)


def test_an_agent_for_another_task_is_no_policy():
    with pytest.raises(ValueError, match="must match"):
        policy_values(MAZE, ValueIteration(env="FrozenLake8x8-v1"), 0.9)
