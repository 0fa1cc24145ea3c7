"""The surface that every agent of every family shares."""

import copy
import inspect
import random
import zipfile

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import CheckpointCallback, EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.logger import configure
from stable_baselines3.common.monitor import Monitor

import rlnotes_agents
from rlnotes_agents import DQN, MCTS, Expectimax, evaluate_exact, record
from rlnotes_agents.planning import Planner
from rlnotes_agents.search import NetworkAgent
from tests.helpers import MAZE, Recorder, task

# Those that never step an environment have tests of their own.
AGENTS = [
    value
    for value in map(vars(rlnotes_agents).get, rlnotes_agents.__all__)
    if isinstance(value, type) and issubclass(value, BaseAlgorithm) and not inspect.isabstract(value)
    if not issubclass(value, NetworkAgent | Planner)
]
pytestmark = pytest.mark.parametrize("agent_class", AGENTS)
# Action 0 pays most, but is forbidden in state 1.
MASKED = [[[(1, 1, 0, False)]] * 3, [[(1, 0, 9, True)], [(1, 0, 1, True)], [(1, 0, 0, True)]]]


def make(agent_class, env=MAZE, **settings):
    early = {"learning_starts": 20} if issubclass(agent_class, DQN) else {}
    early |= {"n_simulations": 30} if agent_class is MCTS else {}
    return agent_class(env=env, seed=0, **early | settings)


def parameters(model):
    learned = [each.ravel().double() for each in model.get_parameters()["policy"].values()]
    return torch.cat([torch.tensor(model.history.lengths.tolist()), *learned])


def test_counts_steps_and_episodes_exactly(agent_class):
    model = make(agent_class)
    assert model.learn(101) is model
    assert model.num_timesteps == 101
    assert len(model.learn(total_episodes=7).history) == 7
    assert model.num_timesteps == model.history.lengths.sum() == model.history.timesteps[-1]
    assert set(model.history.returns) <= {-1, 0, 1}


def test_answers_for_one_observation_or_a_batch(agent_class):
    model, batch = make(agent_class).learn(100), np.arange(2)
    assert (model.predict(0)[0].shape, model.predict(batch)[0].shape) == ((), (2,))
    probabilities = model.action_probabilities(batch)
    assert probabilities.sum(axis=1) == pytest.approx([1, 1])
    assert model.action_probabilities(1) == pytest.approx(probabilities[1])
    assert probabilities[0, model.predict(0, deterministic=True)[0]] == probabilities[0].max()
    assert model.predict(batch, action_masks=[0, 0, 1, 0])[0].tolist() == [2, 2]
    if hasattr(model, "q_values"):
        assert model.q_values(batch)[1] == pytest.approx(model.q_values(1), abs=1e-6)


def test_one_seed_gives_one_run_whatever_looks_on(agent_class):
    def look(callback):
        return callback.model.predict(0), np.random.random()  # noqa: NPY002

    assert torch.equal(
        *(parameters(make(agent_class).learn(200, callback)) for callback in (None, Recorder(look)))
    )


def test_a_copy_goes_on_as_the_original_does(agent_class):
    model = make(agent_class).learn(150)
    twin = copy.deepcopy(model)
    assert torch.equal(*(parameters(each.learn(150, reset_num_timesteps=False)) for each in (model, twin)))


def test_never_takes_a_forbidden_action(agent_class):
    env = task(MASKED, 10, legal=[[True] * 3, [False, True, True]])
    model = make(agent_class, env).learn(600)
    assert model.history.returns.max() == 1
    model.save("model")
    returns, _ = evaluate_policy(
        agent_class.load("model"), Monitor(env), 50, False, return_episode_rewards=True
    )
    assert max(returns) <= 1


def test_a_checkpoint_is_data_and_the_run_goes_on(agent_class):
    def global_states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002

    schedule = {} if agent_class is Expectimax else {"learning_rate": lambda left: 0.001 * (1 + left)}
    model = make(agent_class, **schedule).learn(300)
    model.save("model")
    with zipfile.ZipFile("model.zip") as archive:
        assert b":serialized:" not in archive.read("data")
    before = global_states()
    loaded = agent_class.load("model", gym.make(MAZE))
    assert global_states() == before
    torch.testing.assert_close(parameters(loaded), parameters(model), rtol=0, atol=0)
    assert np.array_equal(loaded.history.returns, model.history.returns)
    assert np.array_equal(
        loaded.action_probabilities(np.arange(16)), model.action_probabilities(np.arange(16))
    )
    assert loaded.learn(300, reset_num_timesteps=False).num_timesteps == 600
    assert loaded.progress_remaining == 0


def test_works_with_sb3s_callbacks_logger_and_vec_envs(agent_class, capsys):
    model = make(agent_class, make_vec_env(MAZE, 2))
    model.set_logger(configure(".", ["csv"]))
    evaluation = EvalCallback(make_vec_env(MAZE), n_eval_episodes=1, eval_freq=100, log_path=".", verbose=0)
    model.learn(400, [CheckpointCallback(150, "."), evaluation], progress_bar=True).logger.close()
    assert evaluation.evaluations_timesteps == [200, 400]
    assert agent_class.load("rl_model_300_steps").num_timesteps == 300
    assert {"rollout/ep_rew_mean", "time/fps", "eval/mean_reward"} <= set(pd.read_csv("progress.csv"))
    assert "100%" in capsys.readouterr().err


def test_is_scored_exactly_and_recorded(agent_class):
    model = make(agent_class, gamma=0.9).learn(50)
    assert evaluate_exact(model).optimal == pytest.approx(0.59049)
    assert evaluate_exact(model, deterministic=False).regret >= 0
    assert record(model, path="walk.gif", max_steps=2).stat().st_size > 0


def test_names_the_usual_slips(agent_class):
    with pytest.raises(TypeError, match="Did you mean 'gamma'"):
        agent_class(env=MAZE, gama=0.9)
    with pytest.raises(TypeError, match="env=env"):
        agent_class(gym.make(MAZE))
    with pytest.raises(ValueError, match="gamma must be from 0 to 1"):
        agent_class(env=MAZE, gamma=2)
