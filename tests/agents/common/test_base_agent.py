from pathlib import Path

import gymnasium as gym
import pandas as pd
import pytest
from stable_baselines3.common.callbacks import CallbackList
from stable_baselines3.common.logger import configure

from rlnotes_agents import DQN, QLearning
from rlnotes_agents.common.callbacks import CallbackScheduler, ScheduledCallback
from rlnotes_envs import from_table
from tests.helpers import MAZE, task

ONE_STEP = [[[(1, 0, 1, True)]]]


class OldStep(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 1.0, False, {}


class OldReset(OldStep):
    def reset(self):
        return 0


@pytest.mark.parametrize("agent_class", [QLearning, DQN])
@pytest.mark.parametrize("env_class", [OldStep, OldReset])
@pytest.mark.parametrize("wrap", [lambda env: env, lambda env: gym.wrappers.TimeLimit(env, 5)])
def test_an_environment_written_for_gym_is_named_as_such(agent_class, env_class, wrap):
    with pytest.raises(TypeError, match=r"old Gym API.*five values"):
        agent_class(env=wrap(env_class()), seed=0).learn(5)


def test_a_wrong_first_argument_is_blamed_for_what_it_is():
    with pytest.raises(ValueError, match=r"whatever the observations are, or write QLearning\(env=env\)"):
        QLearning("MultiInputPolicy", MAZE)
    with pytest.raises(ValueError, match=r"no policy 'MLP'\. Use 'MlpPolicy'"):
        DQN("MLP", MAZE)
    for env in ("Taxi-v3", from_table(ONE_STEP)):
        with pytest.raises(TypeError, match="you gave an environment"):
            QLearning(env)


def test_a_bare_model_will_do_for_an_environment():
    QLearning(env=from_table(ONE_STEP), learning_rate=0.5).learn(1).save("model")
    assert QLearning.load("model", from_table(ONE_STEP)).learn(1).q_table[0, 0] == 0.75


@pytest.mark.parametrize(
    ("make", "log_interval", "gap"),
    [(QLearning, 10, 10), (lambda env: DQN(env=env, learning_starts=2000), "auto", 4)],
)
def test_files_get_each_row_that_sb3_would_write(make, log_interval, gap, capsys):
    model = make(env=task(ONE_STEP))
    model.set_logger(configure(".", ["stdout", "log", "csv"]))
    model.learn(1600, log_interval=log_interval).logger.close()
    assert pd.read_csv("progress.csv")["time/episodes"].tolist() == list(range(gap, 1601, gap))
    assert Path("log.txt").read_text().count("total_timesteps") == 1600 // gap
    assert 1 <= capsys.readouterr().out.count("total_timesteps") < 100


def test_a_callback_is_scheduled_while_its_steps_are_those_that_it_scheduled():
    class EveryTenth(ScheduledCallback):
        def steps_until_due(self):
            return 10 - self.n_calls % 10

        def _on_step(self):
            return True

    class Counting(EveryTenth):
        def _on_step(self):
            return True

    def is_scheduled(kind):
        return CallbackScheduler(CallbackList([kind()]), 1).unknown is None

    assert is_scheduled(EveryTenth)
    assert is_scheduled(type("Renamed", (EveryTenth,), {}))
    assert not is_scheduled(type("Ours", (Counting,), {"__module__": "rlnotes_agents.views"}))
