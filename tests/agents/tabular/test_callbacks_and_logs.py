from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from stable_baselines3 import DQN
from stable_baselines3.common import callbacks
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import configure
from stable_baselines3.common.monitor import Monitor, load_results
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rlnotes_agents import QLearning, Sarsa
from tests.helpers import CLIFF, LINE, MAZE, Recorder, both_drivers, callback_for


def with_driver(driver, *others):
    return [*others, *filter(None, [callback_for(driver)])]


@pytest.mark.parametrize("n_envs", [1, 3])
def test_periodic_callbacks_fire_when_they_would_under_sb3(n_envs):
    def firings(model, folder):
        event, after_evaluation = (Recorder(lambda callback: callback.num_timesteps) for _ in range(2))
        evaluation = callbacks.EvalCallback(
            Monitor(gym.make(MAZE)), None, after_evaluation, n_eval_episodes=1, eval_freq=70, verbose=0
        )
        periodic = [evaluation, callbacks.EveryNTimesteps(100, event)]
        everything = [callbacks.CheckpointCallback(110, folder), callbacks.CallbackList(periodic)]
        model.learn(300, everything).learn(450, everything, reset_num_timesteps=False)
        files = sorted(path.name for path in Path(folder).iterdir())
        return event.seen, after_evaluation.seen, event.n_calls, evaluation.n_calls, files

    stock = DQN("MlpPolicy", make_vec_env(MAZE, n_envs), train_freq=1, learning_starts=1000, buffer_size=1000)
    assert firings(QLearning(env=make_vec_env(MAZE, n_envs)), "ours") == firings(stock, "theirs")


@pytest.mark.parametrize("env_id", [MAZE, "Taxi-v4", "FrozenLake-v1"])
def test_an_events_child_sees_the_same_step_on_both_drivers(env_id):
    def look(callback):
        step = callback.locals
        infos = [{**info, "episode": info.get("episode", {}).get("l")} for info in step["infos"]]
        return [step[name] for name in ("actions", "new_obs", "rewards", "dones")], infos

    def seen(driver):
        child = Recorder(look)
        Sarsa(env=make_vec_env(env_id, 2), seed=0).learn(
            2000, with_driver(driver, callbacks.EveryNTimesteps(10, child))
        )
        return child.seen

    np.testing.assert_equal(seen("compiled"), seen("stepwise"))


@both_drivers
@pytest.mark.parametrize("n_envs", [1, 3])
def test_stop_on_max_episodes(driver, n_envs):
    stop = callbacks.StopTrainingOnMaxEpisodes(50)
    model = QLearning(env=make_vec_env(MAZE, n_envs), seed=0).learn(1e6, with_driver(driver, stop))
    assert 50 * n_envs <= len(model.history) == stop.n_episodes < 51 * n_envs
    assert model.history.timesteps[50 * n_envs - 1] == model.num_timesteps


def test_stop_on_reward_threshold_keeps_the_best_model():
    stop = callbacks.StopTrainingOnRewardThreshold(-13)
    evaluation = callbacks.EvalCallback(
        Monitor(gym.make(CLIFF)),
        stop,
        n_eval_episodes=1,
        eval_freq=20_000,
        best_model_save_path=".",
        verbose=0,
    )
    model = QLearning(env=CLIFF, epsilon=0.1, seed=0).learn(1e7, evaluation)
    assert model.num_timesteps < 1e6
    assert evaluation.best_mean_reward == -13
    assert np.array_equal(QLearning.load("best_model").q_table, model.q_table)


def test_stop_on_no_improvement():
    stop = callbacks.StopTrainingOnNoModelImprovement(3)
    evaluation = callbacks.EvalCallback(Monitor(gym.make(LINE)), None, stop, eval_freq=1000, verbose=0)
    assert QLearning(env=LINE, seed=0).learn(1e6, evaluation).num_timesteps == 5000


def test_a_users_callback_sees_every_step_and_can_stop():
    recorder = Recorder(lambda callback: callback.num_timesteps)
    model = QLearning(env=MAZE).learn(
        100, [recorder, callbacks.ConvertCallback(lambda *_: len(recorder.seen) < 37)]
    )
    assert recorder.seen == list(range(1, 38))
    assert model.num_timesteps == 37


def test_each_episode_is_a_rollout():
    class Rollouts(Recorder):
        marks = ""

        def _on_rollout_start(self):
            self.marks += "("

        def _on_rollout_end(self):
            self.marks += ")"

    QLearning(env=MAZE).learn(total_episodes=3, callback=(rollouts := Rollouts()))
    assert rollouts.marks == "()()()"


@both_drivers
def test_a_callback_can_change_a_setting(driver):
    def freeze(callback):
        callback.model.learning_rate = 0
        return callback.model.q_table.copy()

    child = Recorder(freeze)
    model = QLearning(env=CLIFF, seed=0).learn(
        1000, with_driver(driver, callbacks.EveryNTimesteps(300, child))
    )
    assert np.array_equal(model.q_table, child.seen[0])


@pytest.mark.parametrize("unit", ["total_timesteps", "total_episodes"])
def test_schedules_follow_the_unit_and_never_go_back(unit):
    model = QLearning(env=gym.make(CLIFF, max_episode_steps=1), epsilon=lambda remaining: remaining**2)
    recorder = Recorder(lambda callback: model.exploration_rate)
    model.learn(callback=recorder, **{unit: 10}).learn(
        callback=recorder, reset_num_timesteps=False, **{unit: 5}
    )
    assert recorder.seen == pytest.approx([(1 - done / 10) ** 2 for done in range(1, 11)] + [0] * 5)


def test_the_compiled_driver_follows_a_schedule():
    # Action 0 stays the greedy one, so the others are taken with chance ¾·ε, and ε averages ⅓.
    model = QLearning(
        env=CLIFF, initial_q=np.tile([1, 0, 0, 0], (48, 1)), learning_rate=0, epsilon=lambda left: left**2
    )
    assert model.learn(1e6).visits[:, 1:].sum() / 1e6 == pytest.approx(0.25, abs=0.003)


@both_drivers
def test_monitor_files_hold_every_episode_in_order(driver):
    venv = make_vec_env(MAZE, 2, monitor_dir="logs")
    model = QLearning(env=venv, seed=0).learn(6000, callback_for(driver))
    assert sum(venv.env_method("get_total_steps")) == 6000
    assert sorted(load_results("logs").l) == sorted(model.history.lengths)
    venv.close()
    single = QLearning(env=Monitor(gym.make(CLIFF), "single/0"), seed=0).learn(30_000, callback_for(driver))
    single.env.close()
    assert load_results("single").r.tolist() == single.history.returns.tolist()
    assert single.env.env_method("get_episode_lengths")[0] == single.history.lengths.tolist()


@both_drivers
def test_csv_logs_come_at_the_interval_under_sb3s_keys(driver):
    model = QLearning(env=MAZE, seed=0)
    model.set_logger(configure("logs", ["csv"]))
    model.learn(total_episodes=300, log_interval=10, callback=callback_for(driver)).logger.close()
    log = pd.read_csv("logs/progress.csv")
    assert log["time/episodes"].tolist() == list(range(10, 301, 10))
    assert log["time/total_timesteps"].tolist() == model.history.timesteps[9::10].tolist()
    assert log["rollout/ep_rew_mean"].iloc[-1] == pytest.approx(model.history.returns[-100:].mean())
    assert {"rollout/ep_len_mean", "rollout/exploration_rate", "time/fps"} <= set(log)


def test_a_long_run_floods_neither_tensorboard_nor_the_terminal(capsys):
    model = QLearning(env=LINE, tensorboard_log="board", verbose=1).learn(3e6)
    model.logger.close()
    points = EventAccumulator("board/QLearning_1").Reload().Scalars("rollout/ep_rew_mean")
    assert 90 <= len(points) < len(model.history) / 100 / 10
    assert points[-1].step == 3e6
    assert 1 <= capsys.readouterr().out.count("ep_rew_mean") < len(points) / 2


def test_log_every_n_timesteps():
    model = QLearning(env=MAZE)
    model.set_logger(configure("logs", ["csv"]))
    model.learn(1000, callbacks.LogEveryNTimesteps(300), log_interval=None).logger.close()
    assert pd.read_csv("logs/progress.csv")["time/total_timesteps"].tolist() == [300, 600, 900]


@pytest.mark.parametrize("budget", [{"total_timesteps": 100_000}, {"total_episodes": 500}])
def test_the_progress_bar_reaches_its_end(budget, capsys):
    QLearning(env=MAZE).learn(progress_bar=True, **budget)
    assert "100%" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore:rich is experimental")
def test_sb3s_own_progress_bar_counts_every_step():
    QLearning(env=MAZE).learn(50_000, bar := callbacks.ProgressBarCallback())
    assert bar.pbar.n == 50_000
