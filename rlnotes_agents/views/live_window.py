"""The live view's window: its keys and mouse, and how fast it lets the agents learn."""

import math
import time
from collections.abc import Sequence

from rlnotes_agents.common.budget import UNLIMITED
from rlnotes_agents.common.envs.models import inner_envs, is_plain_vec_env
from rlnotes_agents.tabular.sarsa_lambda import SarsaLambda
from rlnotes_agents.views.frame_callback import FrameCallback, TimeSlice
from rlnotes_agents.views.live_layout import LiveLayout
from rlnotes_agents.views.panel import ARROWS, LAYERS, NUMBERS, TRACES, WEDGES
from rlnotes_envs.grid_env import GridEnv
from rlnotes_envs.rendering.canvas import FAINT, NORMAL, SMALL, Key, draw_keys, say
from rlnotes_envs.rendering.window import Input, Window

SPEEDS = (1, 4, 15, 60, 300, 2000, 20_000, 200_000, 2_000_000, math.inf)
FRAME_SECONDS = 1 / 33
# Learning gets at least this many times as long as a frame took to draw.
LEAST_LEARNING = 1.5
LAYER_KEYS = {"v": WEDGES, "n": NUMBERS, "a": ARROWS, "t": TRACES}
BRUSH_KEYS = {"w": ("#", "wall"), "p": ("X", "pit"), "g": ("G", "goal")}
FLOOR = "."


class LiveWindow:
    """:param speed: Steps a second."""

    def __init__(self, callbacks: Sequence[FrameCallback], speed: float) -> None:
        self.window, self.speed = Window("rlnotes: learning", takes_input=True), speed
        self.layout, self.layers, self.brush = LiveLayout(callbacks), set(LAYERS), "w"
        self.is_paused, self.n_edits = False, 0
        self.n_frames = self._steps_asked = 0
        self._steps_owed, self._started = 0.0, time.perf_counter()
        self._stroke: str | None = None
        grids = [env for callback in callbacks for env in _editable(callback)]
        # One stroke draws on all the maps, so they must be the same.
        self._grids = (
            grids if all(map(_editable, callbacks)) and len({env.rows for env in grids}) == 1 else []
        )

    def next_slice(self) -> TimeSlice | None:
        """Show frames until some steps are due. None once the window is closed."""
        while self.show():
            now, due = time.perf_counter(), self._started + FRAME_SECONDS
            if self._steps_asked:
                self._steps_asked -= 1
                return TimeSlice(1)
            if not self.is_paused and self._steps_owed >= 1:
                steps, self._steps_owed = (
                    int(min(self._steps_owed, UNLIMITED)),
                    self._steps_owed % 1 if self.speed < math.inf else 0,
                )
                return TimeSlice(steps, max(due, now + LEAST_LEARNING * (now - self._started)))
        return None

    def show(self) -> bool:
        """One frame, when its time has come. False if the window is closed."""
        self.window.wait(self._started + FRAME_SECONDS - time.perf_counter())
        before, self._started = self._started, time.perf_counter()
        for given in self.window.take_input():
            self._answer(given)
        if not (self.is_paused or self._are_finished()):
            self._steps_owed += self.speed * min(self._started - before, 0.25)
        surface, side = self.layout.draw(self.layers), self.layout.side
        say(surface, self._status(), NORMAL, room=side.width, bottomleft=(side.left, side.bottom - 22))
        if self._grids:
            brush = f"The mouse draws: {BRUSH_KEYS[self.brush][1]}"
            say(surface, brush, SMALL, FAINT, side.width, bottomleft=side.bottomleft)
        draw_keys(surface, *self._keys())
        self.window.show(surface)
        self.n_frames += 1
        return not self.window.closed

    def close(self) -> None:
        self.window.close()

    def _are_finished(self) -> bool:
        return all(callback.is_finished for callback in self.layout.callbacks)

    def _status(self) -> str:
        if self._are_finished():
            return "Finished" + ". Draw on the map to go on" * bool(self._grids)
        speed = (
            "Full speed"
            if self.speed == math.inf
            else f"Up to {self.speed:,.0f} step{'s' * (self.speed != 1)} a second"
        )
        return "Paused" if self.is_paused else speed

    def _keys(self) -> list[list[Key]]:
        speed_keys = [
            ("Space", "go on" if self.is_paused else "pause"),
            ("Right", "one step"),
            ("Up", "faster"),
            ("Down", "slower"),
            ("F", "full speed"),
            ("Esc", "close"),
        ]
        if not any(panel.wedges for panel in self.layout.panels):
            return [speed_keys]
        panels = self.layout.panels
        is_used = {
            NUMBERS: any(panel.wedges and panel.wedges.has_room_for_numbers for panel in panels),
            TRACES: any(isinstance(panel.callback.model, SarsaLambda) for panel in panels),
        }
        layers = [
            (key.upper(), f"{'hide' if name in self.layers else 'show'} {name}")
            for key, name in LAYER_KEYS.items()
            if is_used.get(name, True)
        ]
        drawing = [
            *((key.upper(), name) for key, (_, name) in BRUSH_KEYS.items()),
            ("Click", "draw"),
            ("Right click", "erase"),
        ]
        return [speed_keys, layers + drawing * bool(self._grids)]

    def _answer(self, given: Input) -> None:
        match given.name:
            case "space":
                self.is_paused = not self.is_paused
            case "right":
                self.is_paused, self._steps_asked = True, self._steps_asked + 1
            case "up":
                self.speed = min((each for each in SPEEDS if each > self.speed), default=math.inf)
            case "down":
                self.speed, self._steps_owed = (
                    max((each for each in SPEEDS if each < self.speed), default=1),
                    0,
                )
            case "f":
                self.speed, self.is_paused = math.inf, False
            case key if key in LAYER_KEYS:
                self.layers ^= {LAYER_KEYS[key]}
            case key if key in BRUSH_KEYS:
                self.brush = key
            case "click" | "right click" | "drag" if self._grids:
                self._paint(given)
            case "release" if self._stroke:
                self._stroke = None
                self.layout.renew_optimum()

    def _paint(self, given: Input) -> None:
        """A click on what the brush would draw erases it, as a right click does."""
        states = (panel.wedges.state_at(given.point) for panel in self.layout.panels if panel.wedges)
        if (state := next((each for each in states if each is not None), None)) is None:
            return
        letter, there = BRUSH_KEYS[self.brush][0], self._grids[0].letter_at(state)
        if given.name != "drag":
            self._stroke = FLOOR if given.name == "right click" or there == letter else letter
        if self._stroke and there not in ("S", self._stroke):
            for env in self._grids:
                env.set_cell(state, self._stroke)
            for callback in self.layout.callbacks:
                getattr(callback.model, "notice_new_task", lambda: None)()
            self.n_edits += 1


def _editable(callback: FrameCallback) -> list[GridEnv]:
    venv = callback.training_env.unwrapped
    cores = [env.unwrapped for env in inner_envs(venv)] if is_plain_vec_env(venv) else []
    return [core for core in cores if isinstance(core, GridEnv) and core.is_editable]
