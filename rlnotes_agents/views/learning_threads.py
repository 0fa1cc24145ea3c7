"""Agents that learn in turns. Each `learn` has a thread of its own, and only one runs at a time."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any

import numpy as np
import torch

from rlnotes_agents.common.envs.models import first_env
from rlnotes_agents.common.threads import torch_threads
from rlnotes_agents.views.frame_callback import FrameCallback, TimeSlice
from rlnotes_agents.views.reading import captioned_agents

MOST_AGENTS = 4


class LearningThread:
    """Agents that draw from the global generators get them back as they left them."""

    def __init__(self, model: Any, name: str) -> None:
        self.model, self.callback = model, FrameCallback(self._wait_for_slice, name)
        self._slices, self._reports = SimpleQueue[TimeSlice | None](), SimpleQueue[BaseException | None]()
        self._thread: threading.Thread | None = None
        self._generators, self._has_slice = _global_generators(), False

    def start(self, total_timesteps: Any, **arguments: Any) -> None:
        """Runs up to the first step."""

        def learn() -> None:
            try:
                self.model.learn(total_timesteps, callback=self.callback, **arguments)
            except BaseException as error:
                self._thread = None
                self._reports.put(error)
            else:
                self._thread = None
                self._reports.put(None)

        self._thread = threading.Thread(target=learn, name="rlnotes-learner", daemon=True)
        self._has_slice = True
        _restore(*self._generators)
        self._thread.start()
        self._wait_for_report()

    @property
    def is_running(self) -> bool:
        return self._thread is not None

    def run_slice(self, time_slice: TimeSlice | None) -> None:
        if self._has_slice:  # Ctrl-C came during its last one.
            self._wait_for_report()
        if self.is_running:
            self._has_slice = True
            _restore(*self._generators)
            self._slices.put(time_slice)
            self._wait_for_report()

    def _wait_for_report(self) -> None:
        error = self._reports.get()
        self._generators, self._has_slice = _global_generators(), False
        if error is not None:
            raise error

    def _wait_for_slice(self) -> TimeSlice | None:
        self._reports.put(None)
        return self._slices.get()


@contextmanager
def learning_threads(models: Any) -> Iterator[list[LearningThread]]:
    """:param models: An agent, a list of them, or a dict from captions to agents."""
    named = captioned_agents(models)
    if not 1 <= len(named) <= MOST_AGENTS:
        raise ValueError(f"There is room for 1 to {MOST_AGENTS} agents, not {len(named)}.")
    for _, model in named:
        if not hasattr(model, "learn") or getattr(model, "env", None) is None:
            raise TypeError(f"Expected an agent with an environment, such as Sarsa(env=env), not {model!r}.")
    cores = [id(first_env(model.env).unwrapped) for _, model in named]
    if len(set(cores)) < len(cores):
        raise ValueError("Agents that learn side by side each need an environment of their own.")
    threads = [LearningThread(model, name) for name, model in named]
    # The runs overlap, so each may put back a count of threads that another had set.
    with torch_threads(torch.get_num_threads()):
        try:
            yield threads
        finally:
            for thread in threads:
                thread.run_slice(None)


def _global_generators() -> tuple[Any, Any, torch.Tensor]:
    return random.getstate(), np.random.get_state(), torch.get_rng_state()  # noqa: NPY002


def _restore(python: Any, numpy: Any, torchs: torch.Tensor) -> None:
    random.setstate(python)
    np.random.set_state(numpy)  # noqa: NPY002
    torch.set_rng_state(torchs)
