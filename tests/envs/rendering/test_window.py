import os
import signal
import subprocess
import sys
import time

import numpy as np
import pygame
import pytest

from rlnotes_envs.rendering.window import Window, has_display

FRAME = np.random.default_rng(0).integers(256, size=(40, 60, 3), dtype=np.uint8)


@pytest.fixture(autouse=True)
def dummy_driver(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    yield
    pygame.quit()


def opened():
    window = Window("test")
    window.show(FRAME)
    return window


def on_screen(window):
    return pygame.surfarray.array3d(window._native.get_surface()).swapaxes(0, 1)


def send(window, event_type, **attributes):
    pygame.event.post(pygame.Event(event_type, window=window._native, **attributes))


def run_python(code, **variables):
    inherited = {
        k: v for k, v in os.environ.items() if not k.startswith(("SDL_", "PYGAME_")) and "DISPLAY" not in k
    }
    return subprocess.run(
        [sys.executable, "-c", code], env=inherited | variables, capture_output=True, text=True, timeout=30
    )


def test_it_shows_the_frame_without_starting_the_mixer():
    assert has_display()
    assert np.array_equal(on_screen(opened()), FRAME)
    assert pygame.mixer.get_init() is None


def test_a_huge_frame_is_shrunk_to_the_desktop_in_proportion():
    window = opened()
    desktop_width, _ = pygame.display.get_desktop_sizes()[0]
    window.show(np.zeros((desktop_width // 5, 2 * desktop_width, 3), dtype=np.uint8))
    height, width, _ = on_screen(window).shape
    assert desktop_width / 2 < width <= desktop_width
    assert width / height == pytest.approx(10, rel=0.02)


@pytest.mark.parametrize(
    ("event_type", "key", "closes"),
    [
        (pygame.WINDOWCLOSE, None, True),
        (pygame.KEYDOWN, pygame.K_ESCAPE, True),
        (pygame.KEYDOWN, pygame.K_a, False),
    ],
)
def test_each_window_gets_its_own_events(event_type, key, closes):
    first, second = opened(), opened()
    send(first, event_type, key=key)
    second.show(FRAME[::-1])
    assert (first.closed, second.closed) == (closes, False)
    assert np.array_equal(on_screen(second), FRAME[::-1])


def test_waiting_lasts_until_the_time_is_up_or_the_window_is_closed():
    window = opened()
    began = time.monotonic()
    window.wait(0.05)
    assert time.monotonic() - began >= 0.05
    send(window, pygame.WINDOWCLOSE)
    window.wait(20)
    assert time.monotonic() - began < 10


def test_a_closed_window_stays_closed():
    window = opened()
    window.close()
    window.close()
    window.show(FRAME)
    assert window.closed
    assert window._native is None


@pytest.mark.parametrize("stop", [pygame.quit, pygame.display.quit])
@pytest.mark.parametrize("restart", [False, True])
def test_windows_survive_when_other_code_stops_pygame(stop, restart):
    kept, dropped = opened(), opened()
    stop()
    if restart:
        pygame.display.init()
        pygame.display.set_mode((10, 10))
    dropped.close()
    kept.wait(0.001)
    kept.show(FRAME)
    assert not kept.closed
    assert np.array_equal(on_screen(kept), FRAME)


@pytest.mark.skipif(sys.platform != "linux", reason="Only on Linux does the environment name the display")
def test_without_a_display_the_error_suggests_another_way():
    result = run_python(
        "from rlnotes_envs.rendering.window import *; print(has_display()); Window('test')",
        XDG_RUNTIME_DIR="",
    )
    assert result.stdout == "False\n"
    assert "NoDisplayError" in result.stderr
    assert 'render_mode="rgb_array"' in result.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="Needs POSIX signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signals_still_end_the_process(number):
    code = f"""
import signal, numpy
from rlnotes_envs.rendering.window import Window
signal.signal(signal.SIGINT, signal.default_int_handler)
window = Window("test")
window.show(numpy.zeros((8, 8, 3), "uint8"))
signal.raise_signal({number:d})
window.wait(2)
"""
    assert run_python(code, SDL_VIDEODRIVER="dummy").returncode == -number


def test_the_package_itself_loads_no_pygame():
    assert (
        run_python("import sys, rlnotes_envs.rendering; print('pygame' in sys.modules)").stdout == "False\n"
    )
