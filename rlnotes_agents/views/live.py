"""Watch agents learn: `LiveView`, `watch_learning` and `record_learning`. pygame is loaded only when used."""

import math
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rlnotes_agents.planning import UnboundedError
from rlnotes_agents.views import movies
from rlnotes_agents.views.episodes import SECONDS_ON_LAST_FRAME
from rlnotes_agents.views.equations import Equation
from rlnotes_agents.views.frame_callback import FrameCallback, TimeSlice
from rlnotes_agents.views.learning_threads import LearningThread, learning_threads
from rlnotes_envs.checks import flag, number, whole_number

if TYPE_CHECKING:
    from rlnotes_agents.views.live_window import LiveWindow


class LiveView(FrameCallback):
    """A callback that shows any SB3 agent learning, in a window. Closing it ends the learning.

    :param speed: Steps a second at first. By default, full speed.
    :param hold: Keep the window open at the end, until the user closes it.
    """

    def __init__(self, speed: float | None = None, hold: bool = False) -> None:
        super().__init__(self._show)
        self.speed, self.hold = _as_speed(speed), flag("hold", hold)
        self.live_window: LiveWindow | None = None

    def _show(self) -> TimeSlice | None:
        from rlnotes_agents.views.live_window import LiveWindow

        self.live_window = self.live_window or LiveWindow([self], self.speed)
        return self.live_window.next_slice()

    def _on_training_start(self) -> None:
        if self.live_window:  # It is an earlier run's.
            self.live_window.close()
            self.live_window = None
        super()._on_training_start()

    def _on_training_end(self) -> None:
        super()._on_training_end()
        assert self.live_window is not None
        while self.live_window.show() and self.hold:
            pass
        self.speed = self.live_window.speed
        self.live_window.close()


def watch_learning(
    models: Any, total_timesteps: float, *, speed: float | None = 60, hold: bool = True
) -> None:
    """Train up to four agents side by side, in a window, just as their own `learn` would.

    :param models: An agent, a list of them, or a dict from captions to agents; each with its own environment.
    :param speed: Steps a second at first, or None for full speed.
    :param hold: Keep the window open at the end. A change to the map then starts as many steps again.
    """
    from rlnotes_agents.views.live_window import LiveWindow

    total, first_speed = whole_number("total_timesteps", total_timesteps, 1), _as_speed(speed)
    with learning_threads(models) as threads:
        for thread in threads:
            thread.start(total)
        live_window = LiveWindow([thread.callback for thread in threads], first_speed)
        try:
            while _play_a_frame(live_window, threads, total, hold):
                pass
        finally:
            live_window.close()


def record_learning(
    models: Any, total_timesteps: float, path: str | os.PathLike[str], *, n_frames: int = 60, fps: float = 6
) -> Path:
    """Train as `watch_learning` does, with no window, and write a .gif or .mp4 of it. Returns its path.

    The frames are closest together at the start, where most changes.
    """
    from rlnotes_agents.views.live_layout import LiveLayout
    from rlnotes_envs.rendering.canvas import as_frame

    total, seconds = whole_number("total_timesteps", total_timesteps, 1), 1 / number("fps", fps, 0.01)
    count = np.arange(whole_number("n_frames", n_frames, 2, 10_000))

    def timed_frames() -> Iterator[movies.TimedFrame]:
        with learning_threads(models) as threads:
            for thread in threads:
                thread.start(total)
            layout = LiveLayout([thread.callback for thread in threads], is_timed=False)
            ends = np.maximum(np.ceil(total * (count / count[-1]) ** 3), count)
            for end in ends[1:]:
                yield movies.TimedFrame(as_frame(layout.draw()), seconds)
                for thread in threads:
                    left = math.ceil((end - thread.model.num_timesteps) / thread.model.n_envs)
                    thread.run_slice(TimeSlice(max(left, 1)))
                if not any(thread.is_running for thread in threads):
                    break
            for thread in threads:
                while thread.is_running:
                    thread.run_slice(TimeSlice())
            yield movies.TimedFrame(as_frame(layout.draw()), SECONDS_ON_LAST_FRAME)

    return movies.write(timed_frames(), path, fps)


def _play_a_frame(live_window: LiveWindow, threads: list[LearningThread], total: int, hold: bool) -> bool:
    running = [thread for thread in threads if thread.is_running]
    n_edits = live_window.n_edits
    time_slice = live_window.next_slice() if running else None
    if time_slice is None and (running or not (live_window.show() and hold)):
        return False
    for thread in threads:
        if live_window.n_edits > n_edits and not thread.is_running:
            thread.start(total, reset_num_timesteps=False)
    for index, thread in enumerate(running):
        assert time_slice is not None
        now = time.perf_counter()
        try:
            thread.run_slice(
                TimeSlice(time_slice.steps, now + (time_slice.deadline - now) / (len(running) - index))
            )
        except UnboundedError:
            if not live_window.n_edits:
                raise
            # The map may be half drawn.
            thread.callback.is_finished = True
            thread.callback.equation = Equation(
                "On this map, the values at γ = 1 are not finite.", "Draw on to plan again."
            )
    return True


def _as_speed(speed: float | None) -> float:
    return math.inf if speed is None else number("speed", speed, 1)
