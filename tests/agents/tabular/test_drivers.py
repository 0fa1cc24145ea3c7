"""Which driver runs, and that the choice never shows in the result."""

import _thread
import copy
import os
import subprocess
import sys
import threading

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from hypothesis import given
from hypothesis import strategies as st
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3.common.callbacks import CheckpointCallback, EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecMonitor

from rlnotes_agents import MonteCarlo, QLearning, Sarsa, SarsaLambda
from rlnotes_envs.tasks.treasure_line import TreasureLine
from tests.helpers import (
    CLIFF,
    GRID,
    LINE,
    MAZE,
    TABULAR_AGENTS,
    TASK_IDS,
    Recorder,
    both_drivers,
    callback_for,
    every_tabular_agent,
    random_mdps,
    task,
)


def assert_same_run(one, other):
    assert np.array_equal(one.q_table, other.q_table)
    assert np.array_equal(one.history.timesteps, other.history.timesteps)
    assert one.history.returns == pytest.approx(other.history.returns, abs=1e-5)


@pytest.mark.parametrize(
    ("agent_class", "env_id"),
    [
        *((Sarsa, env_id) for env_id in [*TASK_IDS, "CliffWalking-v1", "Taxi-v4"]),
        *((agent_class, env_id) for agent_class in TABULAR_AGENTS for env_id in (CLIFF, "FrozenLake-v1")),
    ],
)
def test_both_drivers_give_the_same_table(agent_class, env_id, capsys):
    compiled = agent_class(env=env_id, seed=1, verbose=1).learn(5000)
    assert "compiled driver" in capsys.readouterr().out
    stepwise = agent_class(env=env_id, seed=1, verbose=1).learn(5000, Recorder())
    assert "stepwise driver, because the callback Recorder" in capsys.readouterr().out
    assert_same_run(compiled, stepwise)


@given(random_mdps(noise=True), st.sampled_from(TABULAR_AGENTS), st.integers(1, 3), st.booleans())
def test_both_drivers_agree_on_any_model(mdp, agent_class, n_envs, counts_episodes):
    def trained(callback):
        venv = DummyVecEnv([lambda: task(mdp, time_limit=4)] * n_envs)
        model = agent_class(env=venv, learning_rate=lambda remaining: 0.1 + remaining / 2, seed=5)
        return model.learn(
            callback=callback, **{"total_episodes" if counts_episodes else "total_timesteps": 200}
        )

    assert_same_run(trained(None), trained(Recorder()))


@pytest.mark.parametrize("env_id", [CLIFF, "Taxi-v4"])
def test_the_loop_for_long_runs_gives_the_same_table(env_id, monkeypatch):
    usual = QLearning(env=env_id, seed=1).learn(5000)
    monkeypatch.setattr("rlnotes_agents.tabular.drivers.compiled.STEPS_WORTH_UNROLLING", 0)
    assert_same_run(QLearning(env=env_id, seed=1).learn(5000), usual)


def test_both_drivers_agree_in_a_run_with_more_steps_than_ticks():
    runs = [
        Sarsa(env=gym.make(GRID, slip=0.3, step_reward=-0.1), seed=0).learn(35_001, callback)
        for callback in (None, Recorder())
    ]
    assert_same_run(*runs)


def test_a_subprocess_gives_the_same_table_and_its_masks():
    venv = make_vec_env(
        "Taxi-v4", 2, vec_env_cls=SubprocVecEnv, vec_env_kwargs={"start_method": "forkserver"}
    )
    remote = Sarsa(env=venv, seed=0).learn(1500)
    venv.close()
    assert_same_run(remote, Sarsa(env=make_vec_env("Taxi-v4", 2), seed=0).learn(1500))


@every_tabular_agent
@both_drivers
def test_two_calls_give_the_table_of_one(agent_class, driver):
    def agent():
        return agent_class(env=gym.make(GRID, slip=0.2), learning_rate=0.3, epsilon=0.2, seed=2)

    split = agent().learn(1234, callback_for(driver))
    twin = copy.deepcopy(split)
    for model in (split, twin):
        assert_same_run(
            model.learn(766, callback_for(driver), reset_num_timesteps=False), agent().learn(2000)
        )


@every_tabular_agent
@both_drivers
def test_exactly_as_many_steps_or_episodes_as_asked(agent_class, driver):
    model = agent_class(env=MAZE, seed=0)
    assert model.learn(1001, callback_for(driver)).num_timesteps == 1001
    assert model.visits.sum() == 1001 or agent_class is MonteCarlo
    assert len(model.learn(total_episodes=7, callback=callback_for(driver)).history) == 7
    assert model.num_timesteps == model.history.lengths.sum() == model.history.timesteps[-1]
    assert model.learn(0).num_timesteps == 0


@both_drivers
def test_using_the_environment_in_between_leaves_no_false_transition(driver):
    env = gym.make(CLIFF, max_episode_steps=150)
    model = QLearning(env=env, learning_rate=1, gamma=0, epsilon=1, seed=0)
    for _ in range(30):
        evaluation = EvalCallback(
            Monitor(env), eval_freq=70, n_eval_episodes=1, deterministic=False, verbose=0
        )
        model.learn(100, [evaluation, *filter(None, [callback_for(driver)])], reset_num_timesteps=False)
        env.reset()
    visited = model.visits > 0
    assert np.array_equal(model.q_table[visited], env.unwrapped.mdp.expected_rewards[visited])


class Generous(TreasureLine):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, 7 * reward, *rest


def patched():
    env = gym.make(LINE)
    step = env.unwrapped.step
    env.unwrapped.step = lambda action: (lambda result: (result[0], 7 * result[1], *result[2:]))(step(action))
    return env


@pytest.mark.parametrize(
    ("make_env", "pair", "value"),
    [
        (lambda: wrappers.TransformReward(gym.make(LINE), lambda reward: 7 * reward), (4, 1), 7),
        (lambda: wrappers.TransformAction(gym.make(LINE), lambda action: 1 - action, None), (4, 0), 1),
        (lambda: wrappers.TransformObservation(gym.make(LINE), lambda cell: 5 - cell, None), (1, 1), 1),
        (Generous, (4, 1), 7),
        (patched, (4, 1), 7),
    ],
)
def test_the_agent_learns_what_it_is_given_and_not_the_bare_model(make_env, pair, value):
    assert QLearning(env=make_env(), learning_rate=1, seed=0).learn(500).q_table[pair] == value


def test_an_edit_of_a_toy_text_table_is_seen():
    env = gym.make("FrozenLake-v1", is_slippery=False)
    model = QLearning(env=env, learning_rate=1, epsilon=1, seed=0).learn(20_000)
    env.unwrapped.P[14][2][0] = (1.0, 15, 5.0, True)
    assert model.learn(20_000).q_table[14, 2] == 5


def test_a_changed_time_limit_is_seen():
    env = gym.make(CLIFF)
    assert env.spec.max_episode_steps == 1000
    env._max_episode_steps = 5
    assert set(QLearning(env=env).learn(100).history.lengths) == {5}


class OwnCheckpoints(CheckpointCallback):
    pass


@pytest.mark.parametrize(
    ("make_env", "make_callback", "verdict"),
    [
        (lambda: make_vec_env(CLIFF, 2), None, "compiled"),
        (lambda: CLIFF, lambda: CheckpointCallback(5, "."), "compiled"),
        (lambda: CLIFF, lambda: OwnCheckpoints(5, "."), "callback OwnCheckpoints"),
        (lambda: gym.make("Taxi-v4", fickle_passenger=True), None, "fickle"),
        (lambda: "Blackjack-v1", None, "no known model"),
        (lambda: wrappers.RecordEpisodeStatistics(gym.make(CLIFF)), None, "RecordEpisodeStatistics"),
        (lambda: VecMonitor(DummyVecEnv([lambda: gym.make(CLIFF)])), None, "VecMonitor"),
        (lambda: DummyVecEnv([lambda: gym.make(GRID), lambda: gym.make(GRID, slip=0.1)]), None, "differ"),
    ],
)
def test_the_agent_says_which_driver_and_why(make_env, make_callback, verdict, capsys):
    QLearning(env=make_env(), verbose=1).learn(10, make_callback and make_callback())
    assert verdict in capsys.readouterr().out


class Echo(gym.Env):
    """Pays 1 for the action that a random observation's first component asks for."""

    def __init__(self, space):
        self.observation_space, self.action_space = space, spaces.Discrete(2, start=-1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.observation = self.observation_space.sample()
        return self.observation, {}

    def step(self, action):
        first = self.observation[0] if isinstance(self.observation, tuple) else self.observation
        return self.observation, float(action + 1 == np.ravel(first)[0] % 2), True, False, {}


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(4, start=-2),
        spaces.MultiDiscrete([2, 3], start=[5, -1]),
        spaces.MultiDiscrete([[2, 2], [1, 2]]),
        spaces.MultiBinary(3),
        spaces.Tuple([spaces.Discrete(2, start=1), spaces.Discrete(3)]),
        spaces.Tuple([spaces.MultiBinary(2), spaces.Discrete(2)]),
    ],
)
@pytest.mark.parametrize("wrap", [lambda venv: venv, VecMonitor])
def test_every_countable_space_is_learned_saved_and_evaluated(space, wrap):
    venv = wrap(DummyVecEnv([lambda: Echo(copy.deepcopy(space))] * 2))
    QLearning(env=venv, epsilon=1, seed=0).learn(400, Recorder()).save("echo")
    assert evaluate_policy(QLearning.load("echo"), venv, 30, warn=False) == (1, 0)


def test_evaluate_policy_works_on_blackjack():
    model = QLearning(env="Blackjack-v1", seed=0).learn(15_000)
    # A random player loses about 0.39 a hand.
    assert evaluate_policy(model, Monitor(gym.make("Blackjack-v1")), 2000)[0] > -0.2
    assert model.predict((21, 10, 0), deterministic=True)[0] == 0


@pytest.mark.parametrize("wrap", [lambda venv: venv, VecMonitor])
def test_a_wrappers_masks_overrule_the_environments(wrap):
    venv = wrap(DummyVecEnv([lambda: ActionMasker(gym.make(MAZE), lambda env: np.array([0, 1, 1, 0]))]))
    model = SarsaLambda(env=venv, seed=0).learn(500)
    assert model.visits[:, [0, 3]].sum() == 0
    assert model.action_probabilities(0)[[0, 3]].tolist() == [0, 0]


@every_tabular_agent
@pytest.mark.parametrize("reward", [float("nan"), float("inf"), 1e39])
def test_a_bad_reward_names_the_step_and_poisons_nothing(agent_class, reward):
    rewards = iter([0.0] * 16 + [reward])
    model = agent_class(env=wrappers.TransformReward(gym.make(CLIFF), lambda _: next(rewards)))
    with pytest.raises(ValueError, match="at step 17"):
        model.learn(100)
    assert not model.q_table.any()


def test_ctrl_c_leaves_a_usable_model():
    model = QLearning(env=CLIFF, seed=0).learn(10)
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        model.learn(1e13, reset_num_timesteps=False)
    assert model.num_timesteps == model.visits.sum() > 10
    assert model.learn(10, reset_num_timesteps=False).num_timesteps == model.visits.sum()


def test_the_rule_gives_the_same_table_as_plain_python():
    code = (
        "from rlnotes_agents import SarsaLambda; "
        f"SarsaLambda(env='{CLIFF}', seed=0).learn(300).q_table.tofile('table')"
    )
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True)
    assert np.array_equal(np.fromfile("table"), SarsaLambda(env=CLIFF, seed=0).learn(300).q_table.ravel())


def test_a_users_callback_that_plays_in_the_training_environment_leaves_no_false_transition():
    def play(callback):
        if callback.n_calls % 50 == 0:
            callback.training_env.reset()

    env = gym.make(CLIFF)
    model = QLearning(env=env, learning_rate=1, gamma=0, epsilon=1, seed=0).learn(3000, Recorder(play))
    visited = model.visits > 0
    assert np.array_equal(model.q_table[visited], env.unwrapped.mdp.expected_rewards[visited])
