"""A callback that lets an agent learn from one frame to the next, and notes what there is to show."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.budget import UNLIMITED
from rlnotes_agents.common.callbacks import ScheduledCallback
from rlnotes_agents.common.envs.models import Env, first_env
from rlnotes_agents.common.envs.vec_env import first_of
from rlnotes_agents.planning import Planner
from rlnotes_agents.search import NetworkAgent
from rlnotes_agents.tabular.agent import TabularAgent
from rlnotes_agents.tabular.memory.traces import Traces
from rlnotes_agents.views.equations import Equation, TableSnapshot, change_between, equation_of

MOST_POINTS, POINTS_FILLED_IN, MOST_TRACES = 600, 100, 300
# The steps a second that a time slice counts on, at least. Its deadline cuts it short if that is too many.
LEAST_STEPS_PER_SECOND = 10_000


class TimeSlice(NamedTuple):
    """An agent may learn for this many steps, but not past the deadline."""

    steps: int = UNLIMITED
    deadline: float = np.inf


class FrameCallback(ScheduledCallback):
    """A time slice's last step is taken alone, so that its update can be told.

    :param next_slice: Called between the slices. None ends the learning.
    """

    def __init__(self, next_slice: Callable[[], TimeSlice | None], name: str | None = None) -> None:
        super().__init__()
        self._next_slice, self.name = next_slice, name
        self.equation: Equation | None = None
        self.traces: list[tuple[int, int, float]] = []
        self.observations: Any = None
        """A batch, whose first is the one on show."""
        self.action: Any = None
        self.is_finished = False
        self._points: list[tuple[float, float]] = []
        self._before: TableSnapshot | None = None
        self._steps_per_second = 0.0

    @property
    def env(self) -> Env:
        return first_env(self.training_env)

    @property
    def curve(self) -> NDArray[np.float64]:
        return np.array(self._points, np.float64).reshape(-1, 2)

    @property
    def curve_name(self) -> str:
        if isinstance(self.model, Planner):
            return "The value of the start"
        measure = "length of a game" if isinstance(self.model, NetworkAgent) else "return"
        return f"Mean {measure}, last {self._n_averaged} episodes"

    @property
    def _n_averaged(self) -> int:
        return getattr(self.model.ep_info_buffer, "maxlen", None) or 1

    def steps_until_due(self) -> int:
        return max(self._due - self.n_calls, 1)

    def _on_training_start(self) -> None:
        self.name, self.is_finished = self.name or type(self.model).__name__, False
        self.equation = None
        self._points = [point for point in self._points if point[0] <= self.model.num_timesteps]
        # SB3's own agents have no public name for these, and show from their first step on.
        self.observations = getattr(self.model, "last_observations", None)
        self._begin_slice()

    def _on_step(self) -> bool:
        if self._slice is None:
            return False
        if self.n_calls < self._due and (self._is_last_step or time.perf_counter() < self._slice.deadline):
            return True
        self.observations = self.locals.get("new_obs")
        if not self._is_last_step:
            self._plan()
            return True
        self._note_step()
        return self._begin_slice()

    def _on_training_end(self) -> None:
        self.is_finished, self.observations = True, self.locals.get("new_obs", self.observations)
        self._add_point()

    def _begin_slice(self) -> bool:
        self._slice, self._due = self._next_slice(), self.n_calls + 1
        if self._slice is not None:
            self._started, self._first_call = time.perf_counter(), self.n_calls
            self._plan()
        return self._slice is not None

    def _plan(self) -> None:
        assert self._slice is not None
        now, taken = time.perf_counter(), self.n_calls - self._first_call
        if taken:
            self._steps_per_second = taken / (now - self._started)
        in_time = max(self._steps_per_second, LEAST_STEPS_PER_SECOND) * (self._slice.deadline - now)
        ahead = int(min(self._slice.steps - taken - 1, in_time))
        self._is_last_step = ahead < 1 or now > self._slice.deadline - 0.001
        self._due = self.n_calls + (1 if self._is_last_step else ahead)
        if self._is_last_step and isinstance(self.model, TabularAgent):
            earlier, self._before = self._before, TableSnapshot.of(self.model, first_of(self.observations))
            if earlier and self._before and taken:
                self.equation = change_between(earlier, self._before) or self.equation

    def _note_step(self) -> None:
        step = self.locals
        self.action = step["actions"][0] if "actions" in step else None
        if isinstance(self.model, TabularAgent):
            self.equation = (self._before and equation_of(self.model, self._before, step)) or self.equation
            if isinstance(memory := step["agent"].memory, Traces):
                self.traces = memory.entries[0, : memory.counts[0]][-MOST_TRACES:].tolist()
        self._add_point()

    def _add_point(self) -> None:
        model, key = self.model, "l" if isinstance(self.model, NetworkAgent) else "r"
        if isinstance(model, Planner):
            height = model.start_value
        elif model.ep_info_buffer:
            height = sum(info[key] for info in model.ep_info_buffer) / len(model.ep_info_buffer)
        else:
            return
        points, step = self._points, model.num_timesteps
        points += self._points_between(points[-1][0] if points else 0, step)
        # The newest point moves on until it is a pixel or so past the one before.
        if len(points) > 1 and points[-1][0] - points[-2][0] < step / MOST_POINTS:
            points.pop()
        points.append((step, height))
        if len(points) > 2 * MOST_POINTS:
            self._points = [*{at * MOST_POINTS // step: (at, y) for at, y in points}.values()]

    def _points_between(self, first: float, last: int) -> list[tuple[float, float]]:
        """At full speed, one frame can be most of a run."""
        count = int(POINTS_FILLED_IN * (last - first) / max(last, 1))
        if count < 2 or not (history := getattr(self.model, "history", None)):
            return []
        steps, window = np.linspace(first, last, count + 1)[1:-1], self._n_averaged
        heights = history.lengths if isinstance(self.model, NetworkAgent) else history.returns
        ends = history.timesteps.searchsorted(steps.astype(np.int64), "right").tolist()
        return [
            (step, heights[max(end - window, 0) : end].mean())
            for step, end in zip(steps, ends, strict=True)
            if end
        ]
