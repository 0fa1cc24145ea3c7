"""Threads for work that runs without Python's lock: compiled searches, and torch."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from threading import Event
from typing import TypeVar

import psutil
import torch

from rlnotes_agents.common.base_agent import BLOCK_SECONDS
from rlnotes_agents.common.threads import torch_threads

Job = TypeVar("Job")
Done = TypeVar("Done")


def n_cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else psutil.cpu_count() or 1


@contextmanager
def workers() -> Iterator[ThreadPoolExecutor]:
    """Torch gets one thread in each, since whole searches share out better than single products do."""
    with torch_threads(1), ThreadPoolExecutor(n_cores(), "rlnotes", torch.set_num_threads, (1,)) as pool:
        yield pool


def side_by_side(work: Callable[[Job], Done], jobs: list[Job], stop: Event) -> list[Done]:
    """Long jobs, which must end once `stop` is set. Ctrl-C sets it."""
    with workers() as pool:
        try:
            futures = [pool.submit(work, job) for job in jobs]
            # On Windows, Ctrl-C does not end a wait.
            while wait(futures, BLOCK_SECONDS).not_done:
                pass
        except BaseException:
            stop.set()
            raise
    return [future.result() for future in futures]
