import copy

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from rlnotes_agents import DQN, PrioritizedReplayBuffer
from rlnotes_agents.views.playback import Playback

CART_POLE = "CartPole-v1"


@pytest.fixture
def old():
    model = sb3.DQN("MlpPolicy", CART_POLE, buffer_size=300, seed=0).learn(200)
    model.save("old")
    return model


def test_a_dueling_agent_takes_sb3s_weights_and_buffer(old):
    new = DQN(env=CART_POLE, dueling=True, prioritized=True, learning_starts=100)
    new.set_parameters("old")
    observations = old.replay_buffer.observations[:200, 0]
    assert new.q_values(observations) == pytest.approx(
        old.q_net(torch.tensor(observations)).detach().numpy(), abs=1e-6
    )
    new.replay_buffer = old.replay_buffer
    new.learn(120)
    assert isinstance(new.replay_buffer, PrioritizedReplayBuffer)
    assert np.array_equal(new.replay_buffer.observations[20:200, 0], observations[20:])
    assert len(set(new.replay_buffer.tree.priorities)) > 10


def test_weights_that_do_not_fit_change_nothing(old):
    new = DQN(env=CART_POLE, policy_kwargs={"net_arch": [64, 32]})
    before = copy.deepcopy(new.policy.state_dict())
    with pytest.raises(ValueError, match=r"is \(64, 64\) there, and \(32, 64\) in this agent"):
        new.set_parameters("old")
    assert all(weights.equal(before[name]) for name, weights in new.policy.state_dict().items())


@pytest.mark.parametrize("env", [None, CART_POLE])
def test_a_recording_shows_the_agent_what_its_vec_env_would(env):
    venv = VecNormalize(VecFrameStack(make_vec_env(CART_POLE), 3))
    model, seen = DQN(env=venv, seed=0).learn(50), []
    model.predict = lambda observation, *_, **__: (seen.append(observation.copy()) or np.array(0), None)
    Playback(model, env and gym.make(env), seed=5, max_steps=4).all_returns()
    venv.training = False
    venv.seed(5)
    expected = [venv.reset()[0], *(venv.step([0])[0][0] for _ in range(3))]
    assert np.array(seen) == pytest.approx(np.array(expected))
