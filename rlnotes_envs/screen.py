"""When a frame of "human" mode is shown: each at the frame rate, or a glimpse now and then."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rlnotes_envs.rendering import Frame
    from rlnotes_envs.rendering.window import Window

SECONDS_BETWEEN_GLIMPSES = 1 / 30
# However long a frame takes to draw, glimpses get no more than this share of the time.
GLIMPSE_TIME_SHARE = 0.05


class Screen:
    """A window that opens at its first frame."""

    def __init__(self, title: str, frames_per_second: float) -> None:
        self.title = title
        self.frames_per_second = frames_per_second
        self.hurried = False
        self._window: Window | None = None
        self._next_frame_time = 0.0

    @property
    def closed(self) -> bool:
        """Whether the user has closed the window."""
        return self._window is not None and self._window.closed

    def show(self, draw: Callable[[], Frame]) -> None:
        """Show a frame when its time has come. A hurried screen skips the frame where it would wait."""
        if (self.hurried and time.perf_counter() < self._next_frame_time) or self.closed:
            return
        if self._window is None:
            from rlnotes_envs.rendering.window import Window

            self._window = Window(self.title)
            self._window.show(draw())  # The first frame's set-up must not count as drawing time.
        if not self.hurried:
            self.wait(self._next_frame_time - time.perf_counter())
        started = time.perf_counter()
        self._window.show(draw())
        if self.hurried:
            interval = max(SECONDS_BETWEEN_GLIMPSES, (time.perf_counter() - started) / GLIMPSE_TIME_SHARE)
        else:
            interval = 1 / self.frames_per_second
        self._next_frame_time = started + interval

    def wait(self, seconds: float) -> None:
        if self._window is not None and seconds > 0:
            self._window.wait(seconds)

    def close(self) -> None:
        """Close the window. The next frame opens a new one."""
        if self._window is not None:
            self._window.close()
        self._window = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_window": None}
