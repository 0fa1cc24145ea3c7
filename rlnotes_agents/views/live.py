"""Watch agents learn: `LiveView`, `watch_learning` and `record_learning`. pygame is loaded only when used."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rlnotes_agents.planning.agent import UnboundedError
from rlnotes_agents.views import movies
from rlnotes_agents.views.episodes import SECONDS_ON_LAST_FRAME
from rlnotes_agents.views.equations import Equation
from rlnotes_agents.views.feed import Feed, Turn
from rlnotes_agents.views.relay import Runner, runners_for
from rlnotes_envs.checks import flag, number, whole_number

if TYPE_CHECKING:
    from rlnotes_agents.views.studio import Studio


class LiveView(Feed):
    """A callback that shows any SB3 agent learning, in a window. Closing it ends the learning.

    :param speed: Steps a second at first. By default, full speed.
    :param hold: Keep the window open at the end, until the user closes it.
    """

    def __init__(self, speed: float | None = None, hold: bool = False) -> None:
        super().__init__(self._show)
        self.speed, self.hold = _as_speed(speed), flag("hold", hold)
        self.studio: Studio | None = None

    def _show(self) -> Turn | None:
        from rlnotes_agents.views.studio import Studio

        self.studio = self.studio or Studio([self], self.speed)
        return self.studio.next_turn()

    def _on_training_start(self) -> None:
        if self.studio:  # It is an earlier run's.
            self.studio.window.close()
            self.studio = None
        super()._on_training_start()

    def _on_training_end(self) -> None:
        super()._on_training_end()
        assert self.studio is not None
        while self.studio.show() and self.hold:
            pass
        self.speed = self.studio.speed
        self.studio.window.close()


def watch_learning(
    models: Any, total_timesteps: float, *, speed: float | None = 60, hold: bool = True
) -> None:
    """Train up to four agents side by side, in a window, just as their own `learn` would.

    :param models: An agent, a list of them, or a dict from captions to agents; each with its own environment.
    :param speed: Steps a second at first, or None for full speed.
    :param hold: Keep the window open at the end. A change to the map then starts as many steps again.
    """
    from rlnotes_agents.views.studio import Studio

    total, first_speed = whole_number("total_timesteps", total_timesteps, 1), _as_speed(speed)
    with runners_for(models) as runners:
        for runner in runners:
            runner.start(total)
        studio = Studio([runner.feed for runner in runners], first_speed)
        try:
            while _play_a_frame(studio, runners, total, hold):
                pass
        finally:
            studio.window.close()


def record_learning(
    models: Any, total_timesteps: float, path: str | os.PathLike[str], *, n_frames: int = 60, fps: float = 6
) -> Path:
    """Train as `watch_learning` does, with no window, and write a .gif or .mp4 of it. Returns its path.

    The frames are closest together at the start, where most changes.
    """
    from rlnotes_agents.views.stage import Stage
    from rlnotes_envs.rendering.canvas import as_frame

    total, seconds = whole_number("total_timesteps", total_timesteps, 1), 1 / number("fps", fps, 0.01)
    count = np.arange(whole_number("n_frames", n_frames, 2, 10_000))

    def shots() -> Iterator[movies.Shot]:
        with runners_for(models) as runners:
            for runner in runners:
                runner.start(total)
            stage = Stage([runner.feed for runner in runners], is_timed=False)
            ends = np.maximum(np.ceil(total * (count / count[-1]) ** 3), count)
            for end in ends[1:]:
                yield movies.Shot(as_frame(stage.draw()), seconds)
                for runner in runners:
                    left = math.ceil((end - runner.model.num_timesteps) / runner.model.n_envs)
                    runner.take_turn(Turn(max(left, 1)))
                if not any(runner.is_running for runner in runners):
                    break
            for runner in runners:
                while runner.is_running:
                    runner.take_turn(Turn())
            yield movies.Shot(as_frame(stage.draw()), SECONDS_ON_LAST_FRAME)

    return movies.write(shots(), path, fps)


def _play_a_frame(studio: Studio, runners: list[Runner], total: int, hold: bool) -> bool:
    running = [runner for runner in runners if runner.is_running]
    n_edits = studio.n_edits
    turn = studio.next_turn() if running else None
    if turn is None and (running or not (studio.show() and hold)):
        return False
    for runner in runners:
        if studio.n_edits > n_edits and not runner.is_running:
            runner.start(total, reset_num_timesteps=False)
    for index, runner in enumerate(running):
        assert turn is not None
        now = time.perf_counter()
        try:
            runner.take_turn(Turn(turn.steps, now + (turn.deadline - now) / (len(running) - index)))
        except UnboundedError:
            if not studio.n_edits:
                raise
            # The map may be half drawn.
            runner.feed.is_finished = True
            runner.feed.equation = Equation(
                "On this map, the values at γ = 1 are not finite.", "Draw on to plan again."
            )
    return True


def _as_speed(speed: float | None) -> float:
    return math.inf if speed is None else number("speed", speed, 1)
