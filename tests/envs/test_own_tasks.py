import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given

from rlnotes_envs import TabularEnv, from_table, register_task
from tests.helpers import random_mdps, task

FORK = {
    0: {0: [(0.25, 1, 1.0, False), (0.75, 2, 0.0, False)], 1: [(1.0, 0, -3.0, False)]},
    1: {1: [(1, 2, 5, False)]},
    2: {},
}


def test_a_registered_table_is_a_whole_environment(invisible_display):
    register_task("mine/Fork-v0", FORK, max_episode_steps=7)
    env = gym.make("mine/Fork-v0")
    check_env(env.unwrapped)
    assert env.spec.max_episode_steps == 7
    assert env.unwrapped.P[1][1] == [(1.0, 2, 5.0, True)]


def test_an_action_left_out_is_masked_and_harmless():
    env = task(FORK, start=1)
    assert env.reset()[1]["action_mask"].tolist() == [0, 1]
    assert env.step(0)[:3] == (1, -3.0, False)


def test_outcomes_and_noise_follow_the_model():
    env = task(FORK, reward_noise=2.0)
    env.reset(seed=0)
    states, rewards = np.array([(env.reset(), env.step(0)[:2])[1] for _ in range(8000)]).T
    assert np.mean(states == 1) == pytest.approx(0.25, abs=0.02)
    assert rewards[states == 2].mean() == pytest.approx(0, abs=0.1)
    assert rewards[states == 2].std() == pytest.approx(2, abs=0.1)


def test_states_that_look_alike():
    env = task([[[(1, 1, 0, False)]], [[(1, 1, 0, True)]]], observations=[0, 0])
    assert (env.observation_space.n, env.reset()[0], env.step(0)[0], env.state) == (1, 0, 0, 1)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({0: {0: [(0.5, 0, 0, False)]}}, "State 0, action 0: the probabilities add up to 0.5"),
        ({0: {0: [(1, 3, 0, False)]}}, "a next state must be from 0 to 0"),
        ({0: {0: [(1, 0, float("nan"), False)]}}, "reward must be finite"),
        ({0: {0: [(1, 0, 0)]}}, "expected a list of"),
        ({1: {0: [(1, 0, 0, False)]}}, "no state 0"),
        ({0: {1: [(1, 0, 0, False)]}}, "No state has action 0"),
        ({"a": {}}, "Number each state"),
        ({}, "empty"),
    ],
)
def test_a_bad_table_says_where_and_why(table, message):
    with pytest.raises(ValueError, match=message):
        from_table(table)


@given(random_mdps())
def test_a_model_survives_the_trip_through_its_table(mdp):
    assert from_table(TabularEnv(mdp).P, mdp.start, legal=mdp.legal).same_as(mdp)
