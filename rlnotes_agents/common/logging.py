"""When a run writes its logs. At every `log_interval` episodes it would write thousands a second."""

import math
import sys
import time
from typing import Protocol

from stable_baselines3.common.logger import HumanOutputFormat, KVWriter, Logger

from rlnotes_agents.common.budget import UNLIMITED, Budget, units_spent

ENTRIES_PER_RUN = 100
UNTHINNED_EPISODES = 1000
SECONDS_BETWEEN_PRINTS = 1.0


class Logged(Protocol):
    num_timesteps: int

    @property
    def num_episodes(self) -> int: ...

    @property
    def log_count(self) -> int: ...

    @property
    def logger(self) -> Logger: ...

    def dump_logs(self) -> None: ...


class LogScheduler:
    """Logs are written at multiples of `log_interval` episodes. The terminal gets one a second, and the last.

    :param may_thin_files: Past the first thousand episodes, a file's entries are also a hundredth of the
        run or a second apart.
    """

    def __init__(self, model: Logged, budget: Budget, log_interval: int | None, may_thin_files: bool) -> None:
        self._thins = may_thin_files or all(map(_is_terminal, model.logger.output_formats))
        self._model = model
        self._budget = budget
        self._interval = log_interval if model.logger.output_formats else None
        self._gap = math.ceil((budget.end - budget.first) / ENTRIES_PER_RUN)
        self._printed_time = self._written_time = time.perf_counter()
        self._written_timestep = self._printed_timestep = model.num_timesteps
        self._due_episode: int | None = None
        self._wait()

    def next_stop(self) -> tuple[int, int]:
        """The timestep and the episode, at either of which `update` must be called."""
        if self._interval is None:
            return UNLIMITED, UNLIMITED
        if self._due_episode is not None:
            return UNLIMITED, self._due_episode
        unit = self._budget.first + self._quiet_until
        return (UNLIMITED, unit) if self._budget.counts_episodes else (unit, UNLIMITED)

    def update(self) -> None:
        if self._interval is None:
            return
        episodes = self._model.log_count
        if self._due_episode is not None and episodes < self._due_episode:
            return
        now = time.perf_counter()
        if self._due_episode is None and (self._spent() >= self._quiet_until or now > self._written_time + 1):
            earliest = episodes if self._budget.counts_episodes else episodes + 1
            self._due_episode = math.ceil(earliest / self._interval) * self._interval
        if self._due_episode is not None and episodes >= self._due_episode:
            self._write(to_files=True, to_terminal=now >= self._printed_time + SECONDS_BETWEEN_PRINTS)
            self._wait()

    def finish(self) -> None:
        if self._interval is not None:
            timestep = self._model.num_timesteps
            self._write(timestep > self._written_timestep, timestep > self._printed_timestep)

    def _spent(self) -> int:
        return units_spent(self._budget, self._model.num_timesteps, self._model.num_episodes)

    def _wait(self) -> None:
        self._quiet_until = self._spent() + self._gap
        self._due_episode = None
        if self._interval is not None:
            following = (self._model.log_count // self._interval + 1) * self._interval
            if following <= UNTHINNED_EPISODES or not self._thins:
                self._due_episode = following

    def _write(self, to_files: bool, to_terminal: bool) -> None:
        logger, now, timestep = self._model.logger, time.perf_counter(), self._model.num_timesteps
        outputs = logger.output_formats
        logger.output_formats = [
            output for output in outputs if (to_terminal if _is_terminal(output) else to_files)
        ]
        try:
            if logger.output_formats:
                self._model.dump_logs()
        finally:
            logger.output_formats = outputs
        self._written_time, self._written_timestep = now, timestep
        if to_terminal:
            self._printed_time, self._printed_timestep = now, timestep


def _is_terminal(output: KVWriter) -> bool:
    """log.txt has the terminal's format."""
    return isinstance(output, HumanOutputFormat) and output.file in (sys.stdout, sys.stderr)
