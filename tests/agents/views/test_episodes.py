from pathlib import Path

import gymnasium as gym
import imageio.v2 as imageio
import numpy as np
import pygame
import pytest
from PIL import Image, ImageSequence
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import EveryNTimesteps
from stable_baselines3.common.monitor import Monitor

from rlnotes_agents import MCTS, QLearning, Sarsa, record, watch
from rlnotes_agents.views.playback import Playback
from rlnotes_envs.rendering import window
from tests.helpers import CLIFF, GRID, LINE, Recorder, callback_for


@pytest.fixture
def walker():
    return QLearning(env=LINE, seed=0).learn(5000)


def durations(path):
    with Image.open(path) as gif:
        return [frame.info["duration"] for frame in ImageSequence.Iterator(gif)]


def test_a_gif_has_a_frame_for_each_state_of_the_walk(walker):
    assert durations(record(walker, gym.make(LINE), "walk")) == [250] * 5 + [1500]
    env = gym.make(LINE, render_mode="rgb_array")
    env.reset()
    with Image.open("walk.gif") as gif:
        assert np.abs(np.array(gif.convert("RGB"), int) - env.render()).mean() < 3


def test_an_mp4(walker):
    with imageio.get_reader(record(walker, None, "walk.mp4", fps=2)) as video:
        assert video.count_frames() == 5 + 3


def test_agents_side_by_side_for_as_long_as_the_slowest(walker):
    path = record({"trained": walker, "untrained": Sarsa(env=LINE)}, LINE, "both.gif", max_steps=8)
    assert len(durations(path)) == 9


@pytest.mark.parametrize("env_id", ["CartPole-v1", "FrozenLake-v1"])
def test_a_stock_agent_on_gymnasiums_tasks_also_after_they_have_drawn(env_id):
    env = Monitor(gym.make(env_id, render_mode="rgb_array"), "log")
    env.reset()
    env.render()
    assert durations(record(PPO("MlpPolicy", env, device="cpu", seed=0), env, "stock.gif", max_steps=3))
    assert env.total_steps == 0
    env.close()


def test_recording_never_changes_a_run():
    def table(records):
        model = Sarsa(env=gym.make(GRID, slip=0.3), seed=0).learn(500)
        if records:
            record(model, None, "walk.gif", deterministic=False, max_steps=5)
        return model.learn(500, reset_num_timesteps=False).q_table

    assert np.array_equal(table(True), table(False))


def test_an_unknown_suffix_is_refused(walker):
    with pytest.raises(ValueError, match=r"\.gif or \.mp4"):
        record(walker, None, "walk.png")
    assert not list(Path().iterdir())


def test_watch_plays_whole_episodes(walker, invisible_display, monkeypatch):
    monkeypatch.setattr(window.Window, "wait", lambda *_: None)
    assert watch(walker, gym.make(LINE), n_episodes=2) == [1, 1]


def test_watch_with_no_display_suggests_record(walker, no_display):
    with pytest.raises(RuntimeError, match="record"):
        watch(walker)


@pytest.mark.parametrize("driver", ["compiled", "stepwise"])
def test_a_window_changes_nothing_that_is_learned(driver, invisible_display):
    env = gym.make(CLIFF, render_mode="human")
    shown = QLearning(env=env, seed=0).learn(20_000, callback_for(driver))
    env.close()
    assert np.array_equal(shown.q_table, QLearning(env=CLIFF, seed=0).learn(20_000).q_table)


@pytest.mark.parametrize("driver", ["compiled", "stepwise"])
def test_closing_the_window_stops_training_and_keeps_the_table(driver, invisible_display):
    def close(callback):
        for native in window._owners:
            pygame.event.post(pygame.event.Event(pygame.WINDOWCLOSE, window=native))

    callbacks = [EveryNTimesteps(5000, Recorder(close)), *filter(None, [callback_for(driver)])]
    model = QLearning(env=gym.make(CLIFF, render_mode="human"), seed=0).learn(1e12, callbacks)
    assert model.num_timesteps == model.visits.sum() >= 5000
    assert model.q_table.any()


def test_a_search_that_copies_its_environment_plans_on_the_one_that_is_played():
    model = MCTS(env=gym.make("CartPole-v1", max_episode_steps=3), n_simulations=2, seed=0)
    venv = model.env
    assert Playback(model, seed=0).all_returns() == [3]
    assert model.env is venv
