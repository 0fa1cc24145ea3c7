import gc
import signal

import gymnasium as gym
import pytest
import torch
from hypothesis import HealthCheck, settings

# Each core already runs a worker.
torch.set_num_threads(1)
# Compiling makes millions of objects, and collecting them so often takes a good share of the time.
gc.set_threshold(100_000)
# A script starts its background jobs with Ctrl-C ignored, and the tests that press it would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "quick",
    max_examples=40,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def own_folder_and_registry(tmp_path, monkeypatch):
    import rlnotes_envs  # noqa: F401 - its ids must outlast the test

    monkeypatch.chdir(tmp_path)
    registered = set(gym.registry)
    yield
    for env_id in set(gym.registry) - registered:
        del gym.registry[env_id]


@pytest.fixture
def no_display(monkeypatch):
    import pygame

    pygame.display.quit()
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def invisible_display(monkeypatch):
    import pygame

    pygame.display.quit()
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    yield
    pygame.display.quit()
