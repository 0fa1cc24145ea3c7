import copy
import pickle
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as check_env_for_sb3

from rlnotes_envs.screen import Screen
from tests.helpers import OUR_IDS

every_task = pytest.mark.parametrize("env_id", OUR_IDS)


@every_task
def test_passes_both_checkers_without_a_warning(env_id, invisible_display, monkeypatch):
    monkeypatch.setattr(Screen, "wait", lambda *_: None)
    check_env(gym.make(env_id).unwrapped)
    check_env_for_sb3(gym.make(env_id))


@every_task
def test_has_a_time_limit_that_make_can_change(env_id):
    assert gym.make(env_id).spec.max_episode_steps >= 9
    for limit in (3, 50_000):
        assert gym.make(env_id, max_episode_steps=limit).spec.max_episode_steps == limit


@every_task
def test_copies_go_on_as_the_original_does_also_after_rendering(env_id):
    env = gym.make(env_id, render_mode="rgb_array")
    env.reset(seed=1)
    frame = env.render()
    twins = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    assert all(np.array_equal(twin.render(), frame) for twin in twins)
    expected = env.step(0)[:4]
    np.testing.assert_equal([twin.step(0)[:4] for twin in twins], [expected] * 2)


@every_task
def test_takes_actions_in_each_form_and_refuses_others(env_id):
    env = gym.make(env_id)
    results = []
    for action in (0, np.int32(0), np.array(0)):
        env.reset(seed=0)
        results.append(env.step(action)[:4])
    np.testing.assert_equal(results, [results[0]] * 3)
    for action in (-1, env.action_space.n, 0.5, "up"):
        with pytest.raises(ValueError, match="integer from 0 to"):
            env.unwrapped.step(action)


@every_task
def test_offers_masks_in_both_conventions(env_id):
    env = gym.make(env_id)
    _, info = env.reset(seed=0)
    assert env.unwrapped.action_masks()[env.action_space.sample(mask=info["action_mask"])]


@every_task
def test_runs_under_make_vec(env_id):
    envs = gym.make_vec(env_id, 2)
    envs.reset(seed=0)
    assert envs.observation_space.contains(envs.step(np.zeros(2, int))[0])


def test_human_mode_with_no_display_suggests_rgb_array(no_display):
    with pytest.raises(RuntimeError, match="rgb_array"):
        gym.make(OUR_IDS[0], render_mode="human").reset()


def test_making_a_task_loads_nothing_heavy():
    code = (
        "import sys, gymnasium as gym; gym.make('rlnotes_envs:rlnotes/CliffWalk-v0').reset(); "
        "print({'torch', 'numba', 'pygame', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
