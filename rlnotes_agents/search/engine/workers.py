"""Threads for work that runs without Python's lock: compiled searches, and torch."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from threading import Event
from typing import Any

import psutil
import torch

from rlnotes_agents.common.base_agent import BLOCK_SECONDS
from rlnotes_agents.common.threads import torch_threads


class InThisThread(Executor):
    """For code that runs as Python, where threads gain nothing and would hinder a debugger."""

    def submit[Done](self, function: Callable[..., Done], /, *args: Any, **kwargs: Any) -> Future[Done]:
        future: Future[Done] = Future()
        future.set_result(function(*args, **kwargs))
        return future


def n_cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else psutil.cpu_count() or 1


@contextmanager
def workers(uses_threads: bool) -> Iterator[Executor]:
    """Torch gets one thread in each, since whole searches share out better than single products do."""
    pool = (
        ThreadPoolExecutor(n_cores(), "rlnotes", torch.set_num_threads, (1,))
        if uses_threads
        else InThisThread()
    )
    with torch_threads(1), pool:
        yield pool


def side_by_side[Job, Done](
    work: Callable[[Job], Done], jobs: list[Job], stop: Event, uses_threads: bool
) -> list[Done]:
    """Long jobs, which must end once `stop` is set. Ctrl-C sets it."""
    if len(jobs) == 1 or not uses_threads:
        with torch_threads(1):
            return list(map(work, jobs))
    with workers(True) as pool:
        try:
            futures = [pool.submit(work, job) for job in jobs]
            # On Windows, Ctrl-C does not end a wait.
            while wait(futures, BLOCK_SECONDS).not_done:
                pass
        except BaseException:
            stop.set()
            raise
    return [future.result() for future in futures]
